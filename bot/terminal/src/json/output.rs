//! The lines that a script reads.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use threadwright_host::surface::{Delivery, Kind};
use threadwright_host::{CardState, File, Message};

use crate::session::View;

pub(super) struct Events;

impl View for Events {
    fn show(&self, delivery: &Delivery, receipt: &str, is_edit: bool) -> String {
        let (event, particulars) = match &delivery.kind {
            Kind::Progress => ("progress", Value::Null),
            Kind::Card { id, kind, choices, state: CardState::Open } => {
                ("card", json!({ "card": id.to_string(), "kind": kind, "choices": choices }))
            }
            Kind::Card { id, kind, state, .. } => {
                ("card_settled", merged(json!({ "card": id.to_string(), "kind": kind }), settlement(state)))
            }
            _ if is_edit => ("edited", Value::Null),
            Kind::Result { request, command, ok, .. } => {
                let echo = serde_json::from_str(request).unwrap_or_default();
                ("result", merged(json!({ "command": command, "ok": ok }), echo))
            }
            _ => ("message", Value::Null),
        };
        let whereabouts = json!({ "place": delivery.place, "ref": receipt });
        line(event, merged(merged(content(&delivery.message), whereabouts), particulars))
    }
}

pub(super) fn ready() -> String {
    "{\"event\":\"ready\"}\n".to_owned()
}

/// A refused command gets its one `result`, and any other refused line an `error`.
pub(super) fn refusal(echo: Map<String, Value>, why: &str) -> String {
    let event = if echo.contains_key("command") { "result" } else { "error" };
    line(event, merged(json!({ "ok": false, "text": why, "data": {} }), Value::Object(echo)))
}

fn content(message: &Message) -> Value {
    let body = message.text.to_string();
    let parts: Vec<&str> = message.title.iter().chain([&body]).map(String::as_str).collect();
    let data = if message.data.is_null() { json!({}) } else { message.data.clone() };
    let mut content = json!({ "text": parts.join("\n").trim_end(), "data": data });
    if let Some(title) = &message.title {
        content["title"] = json!(title);
    }
    if !message.buttons.is_empty() {
        let buttons = message.buttons.iter().map(|button| json!({ "id": button.id, "label": button.label }));
        content["buttons"] = buttons.collect();
    }
    if !message.files.is_empty() {
        content["files"] = message.files.iter().map(file).collect();
    }
    content
}

fn file(file: &File) -> Value {
    match str::from_utf8(&file.bytes) {
        Ok(text) => json!({ "name": file.name, "text": text }),
        Err(_) => json!({
            "name": file.name, "text": String::from_utf8_lossy(&file.bytes), "lossy": true,
            "base64": BASE64_STANDARD.encode(&file.bytes),
        }),
    }
}

fn settlement(state: &CardState) -> Value {
    match state {
        CardState::Answered(answer) => {
            json!({ "state": "answered", "choice": answer.choice, "user": answer.by.id, "note": answer.note })
        }
        CardState::Expired => json!({ "state": "expired" }),
        _ => json!({ "state": "void" }),
    }
}

fn merged(mut fields: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut fields, more) {
        fields.extend(more.into_iter().filter(|(_, value)| !value.is_null()));
    }
    fields
}

/// `event` comes first, for whoever reads along. JSON allows a few characters that terminals obey or that
/// some languages split lines at, so those are escaped as well.
fn line(event: &str, fields: Value) -> String {
    let mut line = format!("{{\"event\":\"{event}\",");
    for c in fields.to_string().chars().skip(1) {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => {
                line.push_str(&format!("\\u{:04x}", u32::from(c)))
            }
            _ => line.push(c),
        }
    }
    line + "\n"
}
