//! Reads what Discord may send and serenity would refuse or drop.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Adornments of people, which the bot never shows and whose fields may be null.
const ADORNMENTS: [&str; 3] = ["avatar_decoration_data", "collectibles", "primary_guild"];
const TEXT_DISPLAY: u8 = 10;

/// A message, or anything that may hold messages.
pub(crate) fn parse<T: DeserializeOwned>(mut value: Value) -> serde_json::Result<T> {
    mend(&mut value);
    serde_json::from_value(value)
}

fn mend(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(mend),
        Value::Object(fields) => {
            fields.retain(|name, _| !ADORNMENTS.contains(&name.as_str()));
            if fields.contains_key("embeds") {
                mend_message(fields);
            }
            fields.values_mut().for_each(mend);
        }
        _ => {}
    }
}

fn mend_message(message: &mut Map<String, Value>) {
    let embeds = message.get_mut("embeds").and_then(Value::as_array_mut).into_iter().flatten();
    for embed in embeds.filter_map(Value::as_object_mut) {
        embed.retain(|name, _| !["image", "thumbnail", "video"].contains(&name.as_str()));
    }
    // A message made of components has all its text in them.
    let components = message.remove("components").unwrap_or_default();
    let text = text_of(&components);
    if !text.is_empty() {
        message.insert("content".into(), text.into());
    }
}

/// What the text displays among these components say.
pub(crate) fn text_of(components: &Value) -> String {
    let texts = components.as_array().into_iter().flatten().map(|component| match &component["content"] {
        Value::String(text) if component["type"] == TEXT_DISPLAY => text.clone(),
        _ => text_of(&component["components"]),
    });
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}
