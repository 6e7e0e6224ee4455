//! One attempt at one model call. Each wire format has a module that writes its requests and reads its answers.

mod anthropic;
mod chat;
pub(crate) mod fault;
mod frames;
mod gemini;
mod meter;
mod remote;
mod replay;
mod reply;
mod request;
mod responses;
mod surrogates;

use serde_json::Value;

pub(crate) use fault::{Fault, FaultKind};
pub(crate) use meter::Meter;
pub(crate) use remote::Remote;
pub(crate) use request::{Prompt, Request};

/// Takes each piece of an answer's text as it arrives.
pub(crate) type OnText<'a> = &'a mut (dyn FnMut(&str) + Send);

/// Servers leave fields out, or send null, where they mean nothing.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds a streamed piece to a text field, which may not be there yet.
fn append(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        _ => *field = more.into(),
    }
}
