//! What was read from a stream, in any format, and whether it is an answer that can be used.

use serde_json::{Value, json};

use super::{Fault, FaultKind, OnText, Request};
use crate::{Answer, Opaque, ToolCall};

/// Gathers one answer from its frames.
pub(super) trait Reader: Send {
    fn read(&mut self, frame: &Value, on_text: OnText<'_>);

    /// Whether the format's last frame has come. Some servers keep the connection open after it.
    fn is_over(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>) -> Reply;
}

/// Why the model stopped: by its own choice, or for this fault.
pub(super) type Ending = Result<(), Fault>;

#[derive(Default)]
pub(super) struct Reply {
    /// What it says to people.
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The answer in the provider's own terms, in order.
    pub blocks: Vec<Value>,
    /// `None` if the stream merely stopped.
    pub ending: Option<Ending>,
}

impl Reply {
    pub fn into_answer(mut self, request: &Request) -> Result<Answer, Fault> {
        let is_blank = self.text.trim().is_empty();
        match self.ending {
            // Most of a summary serves better than none.
            Some(Err(fault)) if fault.kind == FaultKind::CutOff && !request.shown && !is_blank => {}
            Some(Err(fault)) => return Err(fault),
            _ => {}
        }
        self.calls.retain(|_| request.shown);
        if self.calls.is_empty() && is_blank {
            return Err(Fault::new(FaultKind::Empty, "the answer was empty"));
        }
        let has_mark = !request.tools.is_empty() && has_call_mark(&self.text);
        if self.calls.is_empty() && (has_mark || is_call_as_text(&self.text, &request.tools)) {
            return Err(Fault::new(FaultKind::CallAsText, "a tool call came as plain text"));
        }
        Ok(Answer {
            text: self.text,
            calls: self.calls,
            opaque: self.blocks.into_iter().map(Opaque).collect(),
            prefix: Some(request.prefix.clone()),
            ..Answer::default()
        })
    }
}

pub(super) fn cut_off() -> Ending {
    Err(Fault::new(FaultKind::CutOff, "the answer hit the token limit"))
}

pub(super) fn stopped_early(reason: &str) -> Ending {
    Err(Fault::new(FaultKind::Passing, format!("the model stopped early: {reason}")))
}

pub(super) fn refused(words: impl Into<String>) -> Ending {
    Err(Fault::new(FaultKind::Refused, words))
}

/// No arguments at all are an empty object. Text that is no JSON object stays text, to be quoted back.
pub(super) fn tool_call(id: &str, name: &str, arguments: &Value) -> ToolCall {
    let arguments = match arguments {
        Value::Null => json!({}),
        Value::String(text) => parse_object(text).unwrap_or_else(|| arguments.clone()),
        other => other.clone(),
    };
    ToolCall { name: name.trim().into(), arguments, id: id.into(), ..ToolCall::default() }
}

fn parse_object(text: &str) -> Option<Value> {
    match serde_json::from_str(if text.trim().is_empty() { "{}" } else { text }).ok()? {
        Value::Null => Some(json!({})),
        // Some servers encode them twice.
        Value::String(inner) => serde_json::from_str(&inner).ok().map(Value::Object),
        value => Some(value).filter(Value::is_object),
    }
}

/// Whether a line starts as a call does, outside the code fences in which one might be quoted.
fn has_call_mark(words: &str) -> bool {
    let mut is_fenced = false;
    words.lines().map(str::trim_start).any(|line| {
        is_fenced ^= line.starts_with("```") || line.starts_with("~~~");
        !is_fenced && ["<tool_call>", "<function=", "[TOOL_CALLS]"].iter().any(|mark| line.starts_with(mark))
    })
}

/// Whether the words end in a call of one of these tools, in a notation that the server should have parsed.
/// Such calls are often broken JSON, so nothing is parsed here either.
fn is_call_as_text(words: &str, tools: &[String]) -> bool {
    let squeezed: String = words.split_whitespace().collect::<String>().replace('\'', "\"");
    let has = |piece: &str| squeezed.contains(piece);
    let has_arguments = ["\"arguments\":", "\"parameters\":", "\"args\":"].into_iter().any(has);
    let is_named = |tool: &String| {
        let as_json = ["name", "tool", "function"].iter().any(|key| has(&format!("\"{key}\":\"{tool}\"")));
        let marks =
            ["<function=", "<tool_call>", "[TOOL_CALLS]", "<invokename=\"", "functions.", "tool▁sep｜>"];
        as_json && has_arguments || marks.iter().any(|mark| has(&format!("{mark}{tool}")))
    };
    squeezed.trim_end_matches("```").ends_with(['}', ']', '>']) && tools.iter().any(is_named)
}
