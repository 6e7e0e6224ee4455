//! The stored, append-only record of a conversation. Names here are a stored format: add optional
//! fields, and rename or remove nothing. Unknown fields are ignored on reading.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::repair::Repairs;
use crate::{Api, Image, ModelConfig, Money};

/// The fields of a provider's blocks that hold no text, and could look like a key by chance.
const SIGNATURES: [&str; 6] =
    ["signature", "data", "encrypted_content", "thoughtSignature", "thought_signature", "reasoning_opaque"];

/// One line of a transcript. Store it as JSON, and hand all of them back, in order, to resume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// What a person said. The first is the task.
    #[non_exhaustive]
    User {
        /// The id of the [`Steering`](crate::Steering) message that this was.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        /// The message.
        text: String,
        /// The pictures that came with it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// A complete answer from the model.
    Assistant(Answer),
    /// A call is about to run. With no result after it, its outcome is unknown.
    #[non_exhaustive]
    Intent {
        /// The call's [`key`](ToolCall::key).
        key: u64,
    },
    /// What came of a call, whether or not it ran.
    #[non_exhaustive]
    Result {
        /// The call's [`key`](ToolCall::key).
        key: u64,
        /// What the model is told.
        text: String,
        /// Whether the call failed, was refused or was interrupted.
        #[serde(default)]
        is_error: bool,
        /// The pictures that it is shown.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// From here on, the model sees this summary in place of older steps.
    #[non_exhaustive]
    Summary {
        /// The model's summary.
        text: String,
        /// The index of the first entry that is not summarised.
        keep_from: usize,
        /// What writing it cost.
        spend: Spend,
    },
    /// The loop's own words to the model, such as that its last answer was cut off.
    #[non_exhaustive]
    Note {
        /// What the model is told.
        text: String,
    },
    /// A model call that was paid for, and whose answer could not be used.
    #[non_exhaustive]
    Discarded {
        /// Why not.
        reason: String,
        /// What it cost.
        spend: Spend,
    },
}

impl Entry {
    /// A message from a person.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { id: None, text: text.into(), images: Vec::new() }
    }

    /// The id of the steering message that this entry took, if any.
    pub fn steering_id(&self) -> Option<&str> {
        match self {
            Self::User { id, .. } => id.as_deref(),
            _ => None,
        }
    }

    /// The cost of the model call behind this entry, if any. Each call is in one entry at most.
    pub fn spend(&self) -> Option<&Spend> {
        match self {
            Self::Assistant(Answer { spend, .. })
            | Self::Summary { spend, .. }
            | Self::Discarded { spend, .. } => Some(spend),
            _ => None,
        }
    }

    pub(crate) fn answer(&self) -> Option<&Answer> {
        match self {
            Self::Assistant(answer) => Some(answer),
            _ => None,
        }
    }

    pub(crate) fn redact(&mut self, redact: &dyn Fn(&str) -> String) {
        match self {
            Self::User { text, .. }
            | Self::Result { text, .. }
            | Self::Summary { text, .. }
            | Self::Note { text }
            | Self::Discarded { reason: text, .. } => *text = redact(text),
            Self::Intent { .. } => {}
            Self::Assistant(answer) => answer.redact(redact),
        }
    }
}

pub(crate) fn redact_json(value: &mut Value, redact: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = redact(text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_json(item, redact)),
        Value::Object(fields) => {
            for (name, mut item) in std::mem::take(fields) {
                redact_json(&mut item, redact);
                fields.insert(redact(&name), item);
            }
        }
        _ => {}
    }
}

/// What the model said in one step. With no calls, it is a final answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Answer {
    /// Its words.
    pub text: String,
    /// The tools that it called, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// The answer as the provider sent it, in order, with its thinking. Only the same model gets this back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opaque: Vec<Opaque>,
    /// What it cost.
    pub spend: Spend,
    /// A digest of all that the model had been sent. Without one, `opaque` is only signatures, and stays unsent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prefix: Option<String>,
    /// What had to change before the provider took the request.
    #[serde(flatten)]
    pub(crate) repairs: Repairs,
}

impl Answer {
    pub(crate) fn is_from(&self, config: &ModelConfig) -> bool {
        self.spend.api == config.api && self.spend.model == config.model
    }

    fn redact(&mut self, redact: &dyn Fn(&str) -> String) {
        let text = redact(&self.text);
        let mut has_secret = text != self.text;
        self.text = text;
        for call in &mut self.calls {
            let written = call.arguments.clone();
            call.name = redact(&call.name);
            redact_json(&mut call.arguments, redact);
            has_secret |= call.arguments != written;
            call.is_redacted |= call.arguments != written;
        }
        self.repairs.refusal = self.repairs.refusal.as_deref().map(redact);
        // Signed blocks cannot be edited, so an answer that holds a secret keeps none.
        if has_secret || self.opaque.iter().any(|Opaque(block)| holds_secret(block, redact)) {
            self.opaque.clear();
        }
    }
}

fn holds_secret(block: &Value, redact: &dyn Fn(&str) -> String) -> bool {
    match block {
        Value::String(text) => redact(text) != *text,
        Value::Array(items) => items.iter().any(|item| holds_secret(item, redact)),
        Value::Object(fields) => fields
            .iter()
            .any(|(name, field)| !SIGNATURES.contains(&name.as_str()) && holds_secret(field, redact)),
        _ => false,
    }
}

/// One block, item or part of an answer, in its provider's own terms.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Opaque(pub(crate) Value);

/// The model's request to use a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Counts a transcript's calls from 1. Unique in it, and the same after a restart.
    pub key: u64,
    /// The tool's name.
    pub name: String,
    /// The arguments: always a JSON object by the time a driver sees them.
    pub arguments: Value,
    /// The provider's id, which may be empty or repeat.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) id: String,
    /// Whether redaction changed `arguments`. Such a call is for showing, and must never run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_redacted: bool,
    /// The arguments that redaction changed, encrypted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sealed: Option<String>,
}

/// One model call's line on the bill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spend {
    /// Who pays.
    pub account: String,
    /// The model's name in the config.
    pub name: String,
    /// The wire format.
    pub api: Api,
    /// The model's name at the provider.
    pub model: String,
    /// The tokens used. `None` when the provider did not say, which is not the same as zero.
    pub usage: Option<Usage>,
    /// The money, at the price of the time. `None` when that is unknown, which is not the same as free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Money>,
    /// Where `usage` is unknown: a guess from the size of the request and its answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Usage>,
}

/// Token counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All input tokens, cached or not.
    pub input: u64,
    /// The part of `input` that was read from the provider's cache.
    pub cache_read: u64,
    /// The part of `input` that was written to the provider's cache.
    pub cache_write: u64,
    /// Output tokens, reasoning included.
    pub output: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
    }
}
