//! Reads a chat completion, and keeps it as the one message that will go back.

use serde_json::{Map, Value, json};

use super::calls::Calls;
use crate::provider::reply::{Ending, Reader, Reply, cut_off, refused, stopped_early};
use crate::provider::{Fault, FaultKind, OnText, append, list, text};

/// Servers have several names for reasoning, and each wants its own back. Some send it under two at once.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

#[derive(Default)]
pub(in crate::provider) struct Stream {
    content: String,
    refusal: String,
    reasoning: Map<String, Value>,
    details: Vec<Value>,
    calls: Calls,
    /// Whether words or calls have come in pieces.
    has_deltas: bool,
    has_calls: bool,
    /// Whether the server counted any output, which may be reasoning that it does not show.
    has_output_tokens: bool,
    /// Whether the finish reason says that there are calls.
    promises_calls: bool,
    ending: Option<Ending>,
}

impl Stream {
    fn delta(&mut self, delta: &Value, on_text: OnText<'_>) {
        // Mistral's reasoning models send a list of parts.
        let parts = list(&delta["content"]).iter().filter(|part| part["type"] == "text");
        for words in parts.map(|part| &part["text"]).chain([&delta["content"]]).map(text) {
            self.content.push_str(words);
            on_text(words);
        }
        self.refusal.push_str(text(&delta["refusal"]));
        let named = REASONING_FIELDS.into_iter().find(|field| !text(&delta[field]).is_empty());
        if let Some(field) = named {
            append(self.reasoning.entry(field).or_insert(Value::Null), text(&delta[field]));
        }
        if let Some(signature) = delta.get("reasoning_opaque").filter(|it| it.is_string()) {
            self.reasoning.insert("reasoning_opaque".into(), signature.clone());
        }
        list(&delta["reasoning_details"]).iter().for_each(|piece| self.detail(piece));
        self.has_calls |= !list(&delta["tool_calls"]).is_empty() || delta["function_call"].is_object();
        list(&delta["tool_calls"]).iter().for_each(|piece| self.calls.read(piece));
        if delta["function_call"].is_object() && list(&delta["tool_calls"]).is_empty() {
            self.calls.read(&json!({"function": delta["function_call"]}));
        }
    }

    /// Readable details arrive in pieces and are signed as a whole.
    fn detail(&mut self, piece: &Value) {
        let continues = |last: &&mut Value| {
            let is_open = text(&last["signature"]).is_empty() || text(&piece["text"]).is_empty();
            last["type"] == piece["type"]
                && last["index"] == piece["index"]
                && piece["data"].is_null()
                && is_open
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            self.details.extend(piece["type"].is_string().then(|| piece.clone()));
            return;
        };
        for field in ["text", "summary", "signature"] {
            if let Some(more) = piece[field].as_str() {
                append(&mut last[field], more);
            }
        }
    }
}

impl Reader for Stream {
    fn read(&mut self, frame: &Value, on_text: OnText<'_>) {
        let choice = &frame["choices"][0];
        if choice["delta"].is_object() {
            self.delta(&choice["delta"], on_text);
            self.has_deltas = self.has_calls || !self.content.is_empty();
        } else if choice["message"].is_object() && !self.has_deltas {
            // The whole answer, from a server that does not stream.
            self.delta(&choice["message"], on_text);
            self.ending = Some(Ok(()));
        }
        let usages = [&frame["usage"], &choice["usage"], &frame["x_groq"]["usage"]];
        self.has_output_tokens |= usages.iter().any(|usage| usage["completion_tokens"].as_u64() > Some(0));
        self.promises_calls |= matches!(text(&choice["finish_reason"]), "tool_calls" | "function_call");
        // A later "stop" does not undo a cut.
        if !matches!(self.ending, Some(Err(_))) {
            self.ending = ending(text(&choice["finish_reason"])).or(self.ending.take());
        }
    }

    fn finish(mut self: Box<Self>) -> Reply {
        let has_reasoning = !self.reasoning.is_empty() || !self.details.is_empty();
        let has_output =
            self.has_output_tokens || self.has_calls || has_reasoning || !self.content.is_empty();
        let mut message = json!({"role": "assistant", "content": self.content});
        if !self.details.is_empty() {
            // OpenRouter repeats in that field what its details hold.
            self.reasoning.remove("reasoning");
            message["reasoning_details"] = self.details.into();
        }
        self.reasoning.into_iter().for_each(|(field, value)| message[field] = value);
        let (calls, came): (Vec<_>, Vec<_>) = self.calls.finish().unzip();
        if !came.is_empty() {
            message["tool_calls"] = came.into();
        }
        let ending = self.ending;
        let ending = match ending {
            _ if !self.refusal.is_empty() => Some(refused(self.refusal)),
            Some(Err(fault)) if fault.kind == FaultKind::CutOff && !has_output => {
                Some(Err(Fault::new(FaultKind::Overflow, "the context window left no room for an answer")))
            }
            Some(Ok(())) if self.promises_calls && calls.is_empty() => {
                Some(Err(Fault::new(FaultKind::Empty, "the server lost the answer's tool call")))
            }
            ending => ending,
        };
        Reply { text: without_thinking(&self.content).into(), calls, blocks: vec![message], ending }
    }
}

/// Servers have many words for a proper end, so it is the others that are listed.
fn ending(reason: &str) -> Option<Ending> {
    let lowercase = reason.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| lowercase.contains(word));
    Some(match &lowercase[..] {
        "" | "null" => return None,
        _ if says(&["context"]) => Err(Fault::new(FaultKind::Overflow, reason)),
        _ if says(&["length", "max_tokens", "max_output"]) => cut_off(),
        _ if says(&["filter", "sensitive", "safety", "refusal", "recitation"]) => refused(reason),
        _ if says(&["malformed"]) => Err(Fault::new(FaultKind::Empty, reason)),
        _ if says(&["error", "abort", "cancel", "timeout", "resource"]) => stopped_early(reason),
        _ => Ok(()),
    })
}

/// A server with no parser for reasoning leaves it in the text. Its template may have written the opening tag.
fn without_thinking(content: &str) -> &str {
    let is_opened = content.trim_start().starts_with("<think>");
    match content.split_once(if is_opened { "</think>" } else { "\n</think>\n" }) {
        Some((before, rest)) if is_opened || !before.contains("<think>") => rest.trim_start(),
        None if is_opened => "",
        _ => content,
    }
}
