//! The lines that a script reads.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::json;
use threadwright_host::surface::{Delivery, Kind};
use threadwright_host::{CardState, Message};

use super::input::{Echo, Subject};
use super::lines::{Button, Content, Event, File, Settlement};
use crate::session::View;

pub(super) struct Events;

impl View for Events {
    fn show(&self, delivery: &Delivery, receipt: &str, is_edit: bool) -> String {
        let event = match &delivery.kind {
            Kind::Progress => Event::Progress,
            Kind::Card { id, kind, choices, state: CardState::Open } => {
                Event::Card { card: id.to_string(), kind: kind.clone(), choices: choices.clone() }
            }
            Kind::Card { id, kind, state, .. } => settled(id.to_string(), kind.clone(), state),
            _ if is_edit => Event::Edited,
            Kind::Result { request, command, ok, .. } => {
                let sender = serde_json::from_str(request).unwrap_or_default();
                Event::Result { command: command.clone(), ok: *ok, sender }
            }
            _ => Event::Message,
        };
        let place = delivery.place.as_str().to_owned();
        line(event, Some(Content { place, receipt: Some(receipt.to_owned()), ..content(&delivery.message) }))
    }
}

pub(super) fn ready() -> String {
    line(Event::Ready, None)
}

/// A refused command gets its one `result`, and any other refused line an `error`.
pub(super) fn refusal(echo: Echo, why: &str) -> String {
    let Echo { sender, place, line: number, subject } = echo;
    let event = match subject {
        Some(Subject::Command(command)) => Event::Result { command, ok: false, sender },
        Some(Subject::Card(card)) => Event::Error { ok: false, sender, card: Some(card), button: None },
        Some(Subject::Button(button)) => Event::Error { ok: false, sender, card: None, button: Some(button) },
        None => Event::Error { ok: false, sender, card: None, button: None },
    };
    let content =
        Content { text: why.to_owned(), data: json!({}), place, line: Some(number), ..Content::default() };
    line(event, Some(content))
}

fn content(message: &Message) -> Content {
    let body = message.text.to_string();
    let parts: Vec<&str> = message.title.iter().chain([&body]).map(String::as_str).collect();
    let buttons =
        message.buttons.iter().map(|button| Button { id: button.id.clone(), label: button.label.clone() });
    Content {
        text: parts.join("\n").trim_end().to_owned(),
        data: if message.data.is_null() { json!({}) } else { message.data.clone() },
        title: message.title.clone(),
        buttons: buttons.collect(),
        files: message.files.iter().map(file).collect(),
        ..Content::default()
    }
}

fn file(file: &threadwright_host::File) -> File {
    let lossy = str::from_utf8(&file.bytes).is_err();
    File {
        name: file.name.clone(),
        text: String::from_utf8_lossy(&file.bytes).into_owned(),
        lossy,
        base64: lossy.then(|| BASE64_STANDARD.encode(&file.bytes)),
    }
}

fn settled(card: String, kind: String, state: &CardState) -> Event {
    let (state, answer) = match state {
        CardState::Answered(answer) => (Settlement::Answered, Some(answer)),
        CardState::Expired => (Settlement::Expired, None),
        _ => (Settlement::Void, None),
    };
    Event::CardSettled {
        card,
        kind,
        state,
        choice: answer.map(|answer| answer.choice.clone()),
        user: answer.map(|answer| answer.by.id.clone()),
        note: answer.and_then(|answer| answer.note.clone()),
    }
}

/// `event` comes first, for whoever reads along.
#[derive(Serialize)]
struct OutputLine {
    #[serde(flatten)]
    event: Event,
    #[serde(flatten)]
    content: Option<Content>,
}

/// JSON allows a few characters that terminals obey or that some languages split lines at, so those are escaped too.
fn line(event: Event, content: Option<Content>) -> String {
    let mut line = String::new();
    for c in json!(OutputLine { event, content }).to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => {
                line.push_str(&format!("\\u{:04x}", u32::from(c)))
            }
            _ => line.push(c),
        }
    }
    line + "\n"
}
