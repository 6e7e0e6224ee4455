//! A worker's summary of its work. What it says later, to the host, is added to that and does not replace it.

use threadwright_worker::agent::Entry;

use crate::words::account::ADDED_LATER;

/// All of the worker's last messages since a person set it to work, ending with `latest`.
///
/// `from_people` has the places of the entries that people wrote.
/// The stretch of work that has just ended began at entry `began`. A person who wrote during it has not yet been shown
/// what the worker said before that, so such a message starts nothing anew.
pub(crate) fn of(transcript: &[Entry], from_people: &[usize], began: usize, latest: &str) -> String {
    let is_answer = |entry: &Entry| matches!(entry, Entry::Assistant(_));
    let is_work = |entry: &Entry| matches!(entry, Entry::Assistant(answer) if !answer.calls.is_empty());
    let request_before = |end: usize| from_people.iter().copied().rfind(|place| *place < end);
    let first_answer = began + transcript.iter().skip(began).take_while(|entry| !is_answer(entry)).count();
    let request = match request_before(first_answer) {
        // It may lie before `began`, if a restart came between the request and the first answer.
        Some(request) if !transcript.iter().take(first_answer).skip(request).any(is_answer) => request,
        // The host set it going, so the summary is that of the latest request that led to any work.
        _ => {
            let last_work = transcript.iter().take(first_answer).rposition(is_work).unwrap_or(first_answer);
            request_before(last_work).unwrap_or(0)
        }
    };
    let last_messages = transcript.iter().skip(request).filter_map(|entry| match entry {
        Entry::Assistant(answer) if answer.calls.is_empty() => Some(answer.text.trim()),
        _ => None,
    });
    let mut messages: Vec<_> = last_messages.chain([latest.trim()]).filter(|text| !text.is_empty()).collect();
    messages.dedup();
    messages.join(ADDED_LATER)
}
