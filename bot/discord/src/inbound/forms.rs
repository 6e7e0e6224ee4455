//! Forms, for a command's arguments and a choice's note. Each carries all its state, so it outlives a restart.
//!
//! serenity knows neither menus nor files in a form, so forms are written and read as plain JSON.

use std::collections::HashMap;

use serde_json::{Map, Value, json};
use serenity::all::{Attachment, InteractionId, MessageId};
use threadwright_host::{Arg, ArgKind, Caller, Choice, Command};

use super::commands::FILE;
use crate::render::{one_line, width};

const COMMAND: &str = "command:";
const ABOUT: &str = "about:";
const ATTACHED: &str = "attached:";
const NOTE: &str = "note:";
/// The id of the input that goes on where the one before it is full.
const CONTINUED: &str = "+";
const MOST_INPUTS: usize = 5;
const MOST_FILES: usize = 10;
/// So many suggestions may not be all.
const FULL_MENU: usize = 25;
const LONGEST_LABEL: usize = 45;
const LONGEST_HINT: usize = 100;
const LONGEST_VALUE: usize = 4000;

mod kind {
    pub const MENU: u8 = 3;
    pub const TEXT: u8 = 4;
    pub const LABEL: u8 = 18;
    pub const FILES: u8 = 19;
}

/// What came with a call, beside its arguments.
#[derive(Clone, Copy)]
pub(super) enum About {
    /// The message that was right-clicked.
    Message(MessageId),
    /// The file of this slash command.
    Attachment(InteractionId),
}

/// What a submitted form asks for.
pub(super) enum Submitted {
    Command { name: String, args: Value, about: Option<About>, files: Vec<Attachment> },
    Note { button: String, note: String },
}

/// A call that a form completes.
pub(super) struct Draft<'a> {
    pub command: &'a Command,
    pub caller: &'a Caller,
    pub given: &'a Map<String, Value>,
    /// What autocomplete would have shown, by argument.
    pub offers: HashMap<&'a str, Vec<String>>,
    pub about: Option<About>,
    /// Whether the optional arguments could not be typed, so that the form offers as many as fit.
    pub is_blank: bool,
}

/// Whether a slash command may lack this argument, which a form then asks for.
pub(super) fn asks_for(arg: &Arg) -> bool {
    arg.kind() == ArgKind::LongText || arg.may_be_implied() || (arg.is_listed() && arg.is_required())
}

pub(super) fn takes_files(command: &Command) -> bool {
    command.reads_files() && command.args().iter().all(|arg| arg.name() != FILE)
}

impl Draft<'_> {
    /// The form, with the arguments so far filled in, if one can hold them.
    pub fn form(&self) -> Option<Value> {
        let all = self.command.args();
        let is_needed = |arg: &&Arg| arg.is_required() || self.value(arg).is_some();
        let mut asked: Vec<&Arg> = all.iter().filter(is_needed).collect();
        let mut spare = MOST_INPUTS.checked_sub(asked.len())?;
        let optional = all.iter().filter(|arg| self.is_blank && !is_needed(arg));
        asked.extend(optional.take(spare));
        spare = MOST_INPUTS - asked.len();
        let has_files = spare > 0 && self.about.is_none() && takes_files(self.command);
        spare -= usize::from(has_files);

        let mut inputs = Vec::new();
        for arg in asked {
            let label = arg.name()[..1].to_uppercase() + &arg.name()[1..].replace('_', " ");
            let value = self.value(arg);
            if value.as_deref().is_some_and(|value| width(value) > LONGEST_VALUE) {
                return None;
            }
            inputs.push(labelled(&label, self.input(arg, value.as_deref())));
            if value.is_none() && arg.kind() == ArgKind::LongText && spare > 0 {
                spare -= 1;
                inputs.push(continuation(&format!("{label}, continued"), arg.name()));
            }
        }
        let files =
            json!({ "type": kind::FILES, "custom_id": FILE, "max_values": MOST_FILES, "required": false });
        inputs.extend(has_files.then(|| labelled("Screenshots or files", files)));

        let name = self.command.name();
        let title = format!("/{name}");
        Some(match self.about {
            Some(About::Message(id)) => {
                form(&format!("{ABOUT}{id}:{name}"), self.command.message_label()?, &inputs)
            }
            Some(About::Attachment(id)) => form(&format!("{ATTACHED}{id}:{name}"), &title, &inputs),
            None => form(&format!("{COMMAND}{name}"), &title, &inputs),
        })
    }

    fn offered(&self, arg: &Arg) -> &[String] {
        self.offers.get(arg.name()).map_or(&[], Vec::as_slice)
    }

    fn value(&self, arg: &Arg) -> Option<String> {
        let as_typed = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let typed = self.given.get(arg.name()).map(as_typed).filter(|it| !it.trim().is_empty());
        let only = self.offered(arg).first().filter(|_| self.offered(arg).len() == 1).cloned();
        typed.or_else(|| arg.implied_for(self.caller).or(only).filter(|_| arg.is_required()))
    }

    fn input(&self, arg: &Arg, value: Option<&str>) -> Value {
        let offered = self.offered(arg);
        let is_menu = arg.is_listed()
            && (1..FULL_MENU).contains(&offered.len())
            && offered.iter().all(|it| width(it) <= LONGEST_HINT)
            && value.is_none_or(|value| offered.iter().any(|it| it == value));
        if is_menu {
            let option =
                |it: &String| json!({ "label": it, "value": it, "default": Some(it.as_str()) == value });
            let options: Vec<Value> = offered.iter().map(option).collect();
            return json!({
                "type": kind::MENU, "custom_id": arg.name(), "options": options, "required": arg.is_required(),
            });
        }
        let hint = match offered {
            [] if arg.kind() == ArgKind::Flag => format!("yes or no: {}", arg.description()),
            [] => arg.description().to_owned(),
            values => format!("Such as {}", values.join(", ")),
        };
        let is_long = matches!(arg.kind(), ArgKind::LongText | ArgKind::Json);
        let mut input = text_input(arg.name(), is_long, arg.is_required(), Some(&hint));
        if let Some(value) = value {
            input["value"] = value.into();
        }
        input
    }
}

/// A form for the note of the choice on this button.
pub(super) fn for_note(button: &str, choice: &Choice, prompt: &str) -> Value {
    let input = labelled(prompt, text_input("note", true, choice.needs_note, None));
    form(&format!("{NOTE}{button}"), &choice.label, &[input])
}

/// A form for the text that the command on this button lacks. The press is made again with it, so the
/// button's own arguments cannot be changed and a button retired meanwhile does nothing.
pub(super) fn for_words(button: &str, label: &str, prompt: &str, is_long: bool) -> Value {
    let inputs = match is_long {
        true => {
            vec![labelled(prompt, text_input("note", true, true, None)), continuation("Continued", "note")]
        }
        false => vec![labelled("Which one?", text_input("note", false, true, Some(prompt)))],
    };
    form(&format!("{NOTE}{button}"), label, &inputs)
}

fn text_input(name: &str, is_long: bool, is_required: bool, hint: Option<&str>) -> Value {
    let style = if is_long { 2 } else { 1 };
    let mut input = json!({ "type": kind::TEXT, "custom_id": name, "style": style, "required": is_required });
    if let Some(hint) = hint {
        input["placeholder"] = one_line(hint, LONGEST_HINT).into();
    }
    input
}

fn continuation(label: &str, name: &str) -> Value {
    labelled(label, text_input(&format!("{name}{CONTINUED}"), true, false, Some("If the box above is full")))
}

fn labelled(label: &str, input: Value) -> Value {
    json!({ "type": kind::LABEL, "label": one_line(label, LONGEST_LABEL), "component": input })
}

fn form(id: &str, title: &str, inputs: &[Value]) -> Value {
    json!({ "custom_id": id, "title": one_line(title, LONGEST_LABEL), "components": inputs })
}

/// The text of each input and the choice in each menu by name, with continuations joined on.
fn values(data: &Value) -> Vec<(&str, String)> {
    let mut values: Vec<(&str, String)> = Vec::new();
    let inputs = data["components"].as_array().into_iter().flatten().map(|label| &label["component"]);
    for input in inputs.filter(|input| input["type"] != kind::FILES) {
        let name = input["custom_id"].as_str().unwrap_or_default();
        let text = input["value"].as_str().or(input["values"][0].as_str()).unwrap_or_default();
        match values.last_mut() {
            Some((_, before)) if name.ends_with(CONTINUED) => {
                // A full box was cut wherever it ran out, perhaps within a word.
                if width(before) < LONGEST_VALUE && !text.is_empty() {
                    before.push('\n');
                }
                *before += text;
            }
            _ => values.push((name, text.to_owned())),
        }
    }
    values
}

/// `data` is that of the interaction, as Discord sent it.
pub(super) fn read(data: &Value) -> Option<Submitted> {
    let id = data["custom_id"].as_str()?;
    let mut values = values(data);
    if let Some(button) = id.strip_prefix(NOTE) {
        let note = values.pop().map(|(_, note)| note).unwrap_or_default();
        return Some(Submitted::Note { button: button.to_owned(), note });
    }
    let numbered = |prefix: &str| id.strip_prefix(prefix)?.split_once(':');
    let (about, name) = match (numbered(ABOUT), numbered(ATTACHED)) {
        (Some((message, name)), _) => (Some(About::Message(message.parse().ok()?)), name),
        (_, Some((interaction, name))) => (Some(About::Attachment(interaction.parse().ok()?)), name),
        _ => (None, id.strip_prefix(COMMAND)?),
    };
    let files = data["resolved"]["attachments"].as_object().into_iter().flat_map(Map::values);
    let files = files.map(|file| serde_json::from_value(file.clone()).ok()).collect::<Option<_>>()?;
    Some(Submitted::Command { name: name.to_owned(), args: values.into_iter().collect(), about, files })
}

/// The longest thing typed, if it would be a chore to type again.
pub(super) fn worth_keeping(data: &Value) -> Option<String> {
    values(data).into_iter().map(|(_, text)| text).max_by_key(String::len).filter(|text| text.len() > 200)
}
