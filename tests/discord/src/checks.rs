//! Discord's limits on bodies, checked with or without the OpenAPI document, which misses several.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::message::nested;
use crate::world::{items, text};
use crate::{File, TOKEN};

type Checked<T = ()> = Result<T, String>;

fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

pub(crate) fn length(what: &str, value: &Value, allowed: RangeInclusive<usize>) -> Checked<usize> {
    let count = text(value).trim().chars().count();
    require(allowed.contains(&count), &format!("{what} has {count} characters, outside {allowed:?}"))?;
    Ok(count)
}

fn count<'a>(what: &str, value: &'a Value, allowed: RangeInclusive<usize>) -> Checked<&'a [Value]> {
    let list = items(value);
    require(allowed.contains(&list.len()), &format!("{} {what}, outside {allowed:?}", list.len()))?;
    Ok(list)
}

/// Discord ignores a field that it does not know, so a misspelt one would fail in silence.
pub(crate) fn fields(what: &str, value: &Value, known: &str) -> Checked {
    let mut keys = value.as_object().into_iter().flat_map(|it| it.keys());
    match keys.find(|key| !known.split(' ').any(|it| it == *key)) {
        Some(key) => Err(format!("{what} has the unknown field `{key}`")),
        None => Ok(()),
    }
}

pub(crate) fn message(body: &Value, files: &[File]) -> Checked {
    let known = "content embeds allowed_mentions sticker_ids components flags attachments poll \
                 message_reference nonce enforce_nonce tts";
    fields("the message", body, known)?;
    length("content", &body["content"], 0..=2000)?;
    length("the nonce", &body["nonce"], 0..=25)?;
    require(!body.to_string().contains(TOKEN), "the message holds the bot's token")?;
    mentions(&body["allowed_mentions"])?;
    let embeds = count("embeds", &body["embeds"], 0..=10)?.iter().map(embed).sum::<Checked<usize>>()?;
    require(embeds <= 6000, &format!("the embeds total {embeds} characters, over 6000"))?;
    require(files.len() <= 10, "more than 10 files")?;
    require(files.iter().map(|it| it.bytes.len()).sum::<usize>() <= 25 << 20, "the request is over 25 MiB")
}

fn mentions(allowed: &Value) -> Checked {
    fields("allowed_mentions", allowed, "parse users roles replied_user")?;
    for kind in ["users", "roles"] {
        let listed = count(kind, &allowed[kind], 0..=100)?;
        let parsed = items(&allowed["parse"]).iter().any(|it| it == kind);
        require(listed.is_empty() || !parsed, &format!("allowed_mentions both lists and parses {kind}"))?;
    }
    Ok(())
}

fn embed(embed: &Value) -> Checked<usize> {
    let known = "type title description url timestamp color footer image thumbnail author fields";
    fields("an embed", embed, known)?;
    let mut total = length("an embed's title", &embed["title"], 0..=256)?
        + length("an embed's description", &embed["description"], 0..=4096)?
        + length("an embed's footer", &embed["footer"]["text"], 0..=2048)?
        + length("an embed's author", &embed["author"]["name"], 0..=256)?;
    for field in count("fields", &embed["fields"], 0..=25)? {
        total += length("a field's name", &field["name"], 1..=256)?;
        total += length("a field's value", &field["value"], 1..=1024)?;
    }
    require(total > 0 || embed.get("image").is_some(), "an embed is empty")?;
    Ok(total)
}

/// The components of an ordinary message.
pub(crate) fn rows(rows: &[Value]) -> Checked {
    require(rows.len() <= 5, &format!("{} rows, outside 0..=5", rows.len()))?;
    require(rows.iter().all(|row| row["type"] == 1), "newer components without their flag")?;
    layout(rows)
}

/// The components of a message that has the flag for newer ones.
pub(crate) fn layout(components: &[Value]) -> Checked {
    let all = nested(components);
    require(all.len() <= 40, "more than 40 components")?;
    let mut ids = HashSet::new();
    let mut characters = 0;
    for component in all {
        let inside = &component["components"];
        match component["type"].as_u64().unwrap_or(0) {
            1 => {
                let row = count("components in a row", inside, 1..=5)?;
                require(row.len() == 1 || row.iter().all(|it| it["type"] == 2), "a menu shares its row")?;
            }
            2 => button(component)?,
            3 => menu(component)?,
            9 => {
                count("texts in a section", inside, 1..=3)?;
                require(component["accessory"].is_object(), "a section has no accessory")?;
            }
            10 => characters += length("a text", &component["content"], 1..=4000)?,
            17 => drop(count("components in a container", inside, 1..=40)?),
            other => return Err(format!("the stand-in knows no component of type {other}")),
        }
        if let Some(id) = component["custom_id"].as_str() {
            require(ids.insert(id), "two components share a custom_id")?;
        }
    }
    require(characters <= 4000, "the texts total over 4000 characters")
}

fn button(button: &Value) -> Checked {
    fields("a button", button, "type style label custom_id url disabled emoji")?;
    length("a button's label", &button["label"], 1..=80)?;
    if button["style"] != 5 {
        return length("a custom_id", &button["custom_id"], 1..=100).map(drop);
    }
    length("a button's url", &button["url"], 1..=512)?;
    require(button["custom_id"].is_null(), "a link button has a custom_id")
}

fn menu(menu: &Value) -> Checked {
    fields("a menu", menu, "type custom_id options placeholder min_values max_values disabled required")?;
    length("a menu's custom_id", &menu["custom_id"], 1..=100)?;
    length("a menu's placeholder", &menu["placeholder"], 0..=150)?;
    let mut values = HashSet::new();
    for option in count("options in a menu", &menu["options"], 1..=25)? {
        fields("an option", option, "label value description emoji default")?;
        length("an option's label", &option["label"], 1..=100)?;
        length("an option's value", &option["value"], 1..=100)?;
        require(values.insert(text(&option["value"])), "two options share a value")?;
    }
    Ok(())
}

pub(crate) fn modal(modal: &Value) -> Checked {
    fields("the modal", modal, "custom_id title components")?;
    length("the modal's title", &modal["title"], 1..=45)?;
    length("the modal's custom_id", &modal["custom_id"], 1..=100)?;
    let mut ids = HashSet::new();
    for label in count("inputs", &modal["components"], 1..=5)? {
        require(label["type"] == 18, "the stand-in knows no input outside a label")?;
        fields("a label", label, "type label description component")?;
        length("an input's label", &label["label"], 1..=45)?;
        let input = &label["component"];
        length("an input's custom_id", &input["custom_id"], 1..=100)?;
        require(ids.insert(text(&input["custom_id"])), "two inputs share a custom_id")?;
        match input["type"].as_u64() {
            Some(3) => menu(input)?,
            Some(19) => fields("a file input", input, "type custom_id min_values max_values required")?,
            _ => text_input(input)?,
        }
    }
    Ok(())
}

fn text_input(input: &Value) -> Checked {
    fields("an input", input, "type custom_id style min_length max_length required value placeholder")?;
    length("an input's value", &input["value"], 0..=4000)?;
    length("an input's placeholder", &input["placeholder"], 0..=100)?;
    require(input["max_length"].as_u64().unwrap_or(0) <= 4000, "an input's max_length is over 4000")
}

pub(crate) fn choices(choices: &Value) -> Checked<usize> {
    let one = |choice: &Value| {
        Ok(length("a choice's name", &choice["name"], 1..=100)?
            + length("a choice's value", &choice["value"], 0..=100)?)
    };
    count("choices", choices, 0..=25)?.iter().map(one).sum()
}

pub(crate) fn commands(commands: &Value) -> Checked {
    let (mut names, mut labels) = (HashSet::new(), HashSet::new());
    for command in items(commands) {
        let known = "id type name name_localizations description description_localizations options \
                     default_member_permissions dm_permission contexts integration_types nsfw handler";
        fields("a command", command, known)?;
        if command["type"] == 3 {
            length("a message command's name", &command["name"], 1..=32)?;
            length("a message command's description", &command["description"], 0..=0)?;
            count("options of a message command", &command["options"], 0..=0)?;
            require(labels.insert(text(&command["name"])), "two message commands share a name")?;
            require(labels.len() <= 15, "more than 15 message commands")?;
            continue;
        }
        let mut total = named(command, &mut names)?;
        require(names.len() <= 100, "more than 100 commands")?;
        let (mut option_names, mut optional_seen) = (HashSet::new(), false);
        for option in count("options", &command["options"], 0..=25)? {
            total += named(option, &mut option_names)? + choices(&option["choices"])?;
            let required = option["required"] == true;
            require(!(required && optional_seen), "a required option follows an optional one")?;
            optional_seen |= !required;
            let both = option["autocomplete"] == true && !items(&option["choices"]).is_empty();
            require(!both, "an option has both choices and autocomplete")?;
        }
        require(total <= 8000, "a command totals over 8000 characters")?;
    }
    Ok(())
}

fn named<'a>(value: &'a Value, taken: &mut HashSet<&'a str>) -> Checked<usize> {
    let name = text(&value["name"]);
    let fits = |c: char| (c.is_alphanumeric() && !c.is_uppercase()) || "-_'".contains(c);
    require(name.chars().all(fits), &format!("`{name}` is not a valid name"))?;
    require(taken.insert(name), &format!("`{name}` is there twice"))?;
    Ok(length("a name", &value["name"], 1..=32)? + length("a description", &value["description"], 1..=100)?)
}
