//! A worker's summary of its work. What it says later, to the host, is added to that and does not replace it.

use threadwright_worker::agent::Entry;

use crate::account::ADDED_LATER;
use crate::store::journal::FROM_THE_HOST;

/// All of the worker's last messages since a person set it to work, ending with `latest`.
///
/// The stretch of work that has just ended began at entry `began`. A person who wrote during it has not yet been shown
/// what the worker said before that, so such a message starts nothing anew.
pub(crate) fn of(transcript: &[Entry], began: usize, latest: &str) -> String {
    let is_answer = |entry: &Entry| matches!(entry, Entry::Assistant(_));
    let is_request = |entry: &Entry| matches!(entry, Entry::User { id: Some(_), text, .. } if !text.starts_with(FROM_THE_HOST));
    let first_answer = began + transcript.iter().skip(began).take_while(|entry| !is_answer(entry)).count();
    let request = transcript.iter().take(first_answer).rposition(is_request).unwrap_or(0);
    let last_messages = transcript.iter().skip(request).filter_map(|entry| match entry {
        Entry::Assistant(answer) if answer.calls.is_empty() => Some(answer.text.trim()),
        _ => None,
    });
    let mut messages: Vec<_> = last_messages.chain([latest.trim()]).filter(|text| !text.is_empty()).collect();
    messages.dedup();
    messages.join(ADDED_LATER)
}
