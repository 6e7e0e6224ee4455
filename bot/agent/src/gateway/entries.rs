//! Transcript entries for an agent that runs its own loop. They carry no cost, which is on the
//! [`PendingUsage`](super::PendingUsage).

use serde_json::Value;

use crate::{AgentError, Answer, Entry, Steering, ToolCall, ToolResult, history};

/// A message from a person.
pub fn steered(Steering { id, text, images }: Steering) -> Entry {
    Entry::User { id: Some(id), text, images }
}

/// A call. `key` counts a transcript's calls from 1.
pub fn call(key: u64, name: &str, arguments: Value) -> ToolCall {
    ToolCall { key, name: name.to_owned(), arguments, ..ToolCall::default() }
}

/// The agent's words, and the call that followed them unless they ended its turn.
pub fn said(text: String, call: Option<ToolCall>) -> Entry {
    Entry::Assistant(Answer { text, calls: call.into_iter().collect(), ..Answer::default() })
}

/// A call is about to run.
pub fn intent(key: u64) -> Entry {
    Entry::Intent { key }
}

/// What came of a call. Its pictures are left out, as no model reads this transcript.
pub fn result(key: u64, ToolResult { text, is_error, .. }: ToolResult) -> Entry {
    Entry::Result { key, text, is_error, images: Vec::new() }
}

/// The entry without secrets.
pub fn redacted(mut entry: Entry, redact: &dyn Fn(&str) -> String) -> Entry {
    entry.redact(redact);
    entry
}

/// The calls with no result yet, each with whether it was started.
pub fn open_calls(entries: &[Entry]) -> Vec<(ToolCall, bool)> {
    history::open_calls(entries)
}

/// Fails when the latest call has failed too often, with no success and no word from a person since.
pub fn check_progress(entries: &[Entry]) -> Result<(), AgentError> {
    history::check_progress(entries)
}
