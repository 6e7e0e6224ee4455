//! The fields of the lines. `docs/reference/json.md` is generated from these types and their comments.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::session::MAIN;

/// A line from a script. Each field is read as any value, so that a wrong one gets an error that names it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InputLine {
    /// Runs this command. One `result` answers it. If the command waits for a card, that comes after the card.
    #[schemars(with = "String")]
    pub(super) command: Option<Value>,
    /// The command's arguments, by name.
    #[schemars(with = "Map<String, Value>")]
    pub(super) args: Option<Value>,
    /// Answers this card. A `card_settled` or an `error` follows.
    #[schemars(with = "String")]
    pub(super) card: Option<Value>,
    /// One of the card's `choices`.
    #[schemars(with = "String")]
    pub(super) choice: Option<Value>,
    /// Presses the button with this `id`. Its command's `result`, a `card_settled` or an `error` follows.
    #[schemars(with = "String")]
    pub(super) button: Option<Value>,
    /// A reason or a written answer for a card, or the words that a button asks for.
    #[schemars(with = "String")]
    pub(super) note: Option<Value>,
    /// Says this in `place`. Whatever listens there answers, or an `error` follows.
    #[schemars(with = "String")]
    pub(super) text: Option<Value>,
    /// Up to 20 paths of files, of 25 MiB each. They go with `text`, or with a command that takes files.
    #[schemars(with = "Vec<String>")]
    pub(super) files: Option<Value>,
    /// Who speaks. This is not checked: whoever writes to standard input can be anyone, and can send any file that
    /// the bot can read.
    #[schemars(with = "String", extend("default" = threadwright_host::Person::LOCAL))]
    pub(super) user: Option<Value>,
    /// The ids of their roles.
    #[schemars(with = "Vec<String>")]
    pub(super) roles: Option<Value>,
    /// Where they speak: any name, or a job's place.
    #[schemars(with = "String", extend("default" = MAIN))]
    pub(super) place: Option<Value>,
    /// Comes back on the line's `result` or `error`, even after a restart.
    pub(super) id: Option<Value>,
}

/// The kind of a line for a script, and the fields that only this kind has.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The first line, once the bot has started. It has no other field.
    Ready,
    /// A command has ended or was refused.
    Result {
        /// The command's name.
        command: String,
        /// Whether it succeeded.
        ok: bool,
        /// Who asked.
        #[serde(flatten)]
        sender: Sender,
    },
    /// Any other line was refused.
    Error {
        /// Always `false`.
        ok: bool,
        /// Who asked.
        #[serde(flatten)]
        sender: Sender,
        /// The line's `card`, if it had one.
        #[serde(skip_serializing_if = "Option::is_none")]
        card: Option<String>,
        /// The line's `button`, if it had one.
        #[serde(skip_serializing_if = "Option::is_none")]
        button: Option<String>,
    },
    /// The bot says something.
    Message,
    /// A status is posted or changes. Versions may be skipped.
    Progress,
    /// A card opens. It comes again at each start while it is open.
    Card {
        /// Its number.
        card: String,
        /// What it asks, such as `push`.
        kind: String,
        /// The answers that it takes.
        choices: Vec<String>,
    },
    /// A card closes. One that is answered before it is printed appears only as this.
    CardSettled {
        /// Its number.
        card: String,
        /// What it asked.
        kind: String,
        /// How it closed. A void card no longer applies.
        state: Settlement,
        /// The answer, if it got one.
        #[serde(skip_serializing_if = "Option::is_none")]
        choice: Option<String>,
        /// Who answered.
        #[serde(skip_serializing_if = "Option::is_none")]
        user: Option<String>,
        /// What they wrote with it.
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
    /// A message or a result changes, as when its buttons are taken away.
    Edited,
}

/// What tells a script which of its lines is answered. It is stored with the call, so it outlasts a restart.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Sender {
    /// The line's `user`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) user: Option<String>,
    /// The line's `id`, if it had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) id: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Settlement {
    Answered,
    Expired,
    Void,
}

/// The fields of every event but `ready`.
#[derive(Default, Serialize, JsonSchema)]
pub struct Content {
    /// All that it says, as plain text.
    pub(super) text: String,
    /// The same facts for scripts, or `{}`.
    #[schemars(with = "Map<String, Value>")]
    pub(super) data: Value,
    /// The heading that `text` starts with, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) title: Option<String>,
    /// Its buttons, if any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) buttons: Vec<Button>,
    /// Its attachments, if any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) files: Vec<File>,
    /// Where it was said.
    pub(super) place: String,
    /// Names the message. Later versions of it have the same one.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub(super) receipt: Option<String>,
    /// The number of a refused line, from 1. It comes in place of `ref`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) line: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Button {
    /// What to send as `button`.
    pub id: String,
    /// What it says.
    pub label: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct File {
    /// Its file name.
    pub name: String,
    /// Its content.
    pub text: String,
    /// Present if the file is not UTF-8, so that `text` is not exact.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub lossy: bool,
    /// The exact bytes of such a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
}
