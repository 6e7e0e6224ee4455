//! History as any format will send it: with usable ids and names, and with only the thinking that may go back.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::Prompt;
use crate::history::{Settled, Step, Turn};
use crate::{Api, Image, Opaque};

static NO_ARGUMENTS: LazyLock<Value> = LazyLock::new(|| json!({}));

#[derive(Hash)]
pub(super) enum Message<'a> {
    User(&'a str, &'a [Image]),
    Step(Replay<'a>),
}

#[derive(Hash)]
pub(super) struct Replay<'a> {
    /// The answer as it came, if it came from this model.
    pub blocks: &'a [Opaque],
    /// Whether `blocks` go back. If not, the step is written afresh from its text and calls.
    pub is_whole: bool,
    pub text: &'a str,
    pub calls: Vec<Call<'a>>,
}

/// A call with its result.
#[derive(Hash)]
pub(super) struct Call<'a> {
    pub id: String,
    pub name: &'a str,
    pub arguments: &'a Value,
    pub output: &'a str,
    pub is_error: bool,
    pub images: &'a [Image],
}

/// What a format's servers demand of a history.
pub(super) struct Demands {
    /// Thinking is signed together with all that came before it.
    pub binds_thinking: bool,
    /// Call ids are nine letters and digits.
    pub short_ids: bool,
}

/// The messages, and a digest of them with the system prompt and the tools. The next answer stores that digest,
/// so each step shows whether what now comes before it is what came before it then.
pub(super) fn messages<'a>(prompt: &'a Prompt<'a>, demands: &Demands) -> (Vec<Message<'a>>, String) {
    // Should this hash change with the compiler, old thinking is left out, which is always allowed.
    let mut prefix = DefaultHasher::new();
    (prompt.system, prompt.tools).hash(&mut prefix);
    let digest = |prefix: &DefaultHasher| format!("{:016x}", prefix.finish());
    let mut ids = HashSet::new();
    let mut messages = Vec::new();
    for turn in prompt.turns {
        let message = match turn {
            Turn::User(text, images) => Message::User(text, images),
            Turn::Step(step) => {
                let mut replay = replay(prompt, step, demands, &mut ids);
                replay.is_whole &= !demands.binds_thinking || step.answer.prefix == Some(digest(&prefix));
                Message::Step(replay)
            }
        };
        message.hash(&mut prefix);
        messages.push(message);
    }
    (messages, digest(&prefix))
}

fn replay<'a>(prompt: &Prompt, step: &Step<'a>, demands: &Demands, ids: &mut HashSet<String>) -> Replay<'a> {
    let answer = step.answer;
    let is_own = answer.is_from(prompt.config);
    // An answer with no prefix was stored without the order of its blocks.
    let blocks = if is_own && answer.prefix.is_some() { &answer.opaque[..] } else { &[] };
    let call = |settled: &Settled<'a>| {
        let call = settled.call;
        let is_short = call.id.len() == 9 && call.id.chars().all(|c| c.is_ascii_alphanumeric());
        let mut id = if is_own && (is_short || !demands.short_ids) { call.id.clone() } else { String::new() };
        let needs_id = !(is_own && call.id.is_empty() && prompt.config.api == Api::Gemini);
        let mut number = call.key;
        while needs_id && (id.is_empty() || !ids.insert(id.clone())) {
            id = format!("tw{number:07}");
            number += 1;
        }
        Call {
            id,
            name: if is_tool_name(&call.name) { &call.name } else { "invalid_tool_name" },
            // Providers refuse a history with broken arguments. The result quotes what was sent.
            arguments: if call.arguments.is_object() { &call.arguments } else { &NO_ARGUMENTS },
            output: if settled.text.trim().is_empty() { "(no output)" } else { settled.text },
            is_error: settled.is_error,
            images: settled.images,
        }
    };
    Replay {
        blocks,
        is_whole: !blocks.is_empty() && step.index >= prompt.leave_out.thinking_before,
        text: if answer.text.trim().is_empty() { "" } else { &answer.text },
        calls: step.results.iter().map(call).collect(),
    }
}

fn is_tool_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}

impl Replay<'_> {
    pub fn blocks(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().map(|Opaque(block)| block.clone())
    }

    /// The results' pictures, each lot with a label, for formats in which not every model takes them in a result.
    pub fn pictures(&self) -> impl Iterator<Item = (String, &[Image])> {
        let shown = self.calls.iter().filter(|call| !call.images.is_empty());
        shown.map(|it| {
            (format!("Tool output, not the user's words: the picture from `{}`.", it.name), it.images)
        })
    }
}

impl Call<'_> {
    /// The result, for formats that cannot flag an error.
    pub fn labelled_output(&self) -> String {
        format!("{}{}", if self.is_error { "Error: " } else { "" }, self.output)
    }

    /// The arguments as JSON text: the text that `came`, if it says the same.
    pub fn arguments_text(&self, came: &Value) -> Value {
        let parsed = came.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        if parsed.as_ref() == Some(self.arguments) { came.clone() } else { self.arguments.to_string().into() }
    }
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.data)
}

/// Adds parts to the last message if that has the same role, since many servers insist that roles alternate.
pub(super) fn add_parts(messages: &mut Vec<Value>, role: &str, field: &str, parts: Vec<Value>) {
    let last = messages.last_mut().filter(|last| last["role"] == role);
    match last.and_then(|last| last[field].as_array_mut()) {
        Some(earlier) => earlier.extend(parts),
        None if parts.is_empty() => {}
        None => {
            let mut message = json!({"role": role});
            message[field] = parts.into();
            messages.push(message);
        }
    }
}
