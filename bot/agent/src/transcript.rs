//! The stored, append-only record of a conversation. Names here are a stored format: add optional
//! fields, and rename or remove nothing. Unknown fields are ignored on reading.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Api, Image, Money};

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
            | Self::Discarded { reason: text, .. } => *text = redact(text),
            Self::Intent { .. } => {}
            Self::Assistant(answer) => {
                answer.text = redact(&answer.text);
                for call in &mut answer.calls {
                    call.name = redact(&call.name);
                    redact_json(&mut call.arguments, redact);
                }
                // Signed text cannot be edited, so a block that holds a secret goes whole.
                answer.opaque.retain(|Opaque(block)| {
                    let mut readable = ["text", "summary"].iter().filter_map(|name| block[name].as_str());
                    readable.all(|text| redact(text) == text)
                });
            }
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
    /// Signatures and reasoning that only the same model gets back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub opaque: Vec<Opaque>,
    /// What it cost.
    pub spend: Spend,
    /// The provider turned down the pictures from the entry with this index up to here. They stay left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) unseen_from: Option<usize>,
}

/// A provider's signature or block of reasoning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
