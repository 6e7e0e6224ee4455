//! Reads a transcript: what the model should see, and what is left to do. No I/O.

use std::collections::HashMap;

use crate::text::{clip, one_line};
use crate::{AgentError, Answer, Entry, ToolCall};

/// How many times the same failing step is put up with.
const MOST_REPEATS: usize = 5;
/// How much of the latest summarised message from a person is kept word for word.
const KEPT_MESSAGE_BYTES: usize = 8000;

/// A piece of history. A call and its result are one piece, so nothing can part them.
pub(crate) enum Turn<'a> {
    User(String),
    Step(Step<'a>),
}

pub(crate) struct Step<'a> {
    /// The answer's place in the transcript.
    pub index: usize,
    pub answer: &'a Answer,
    pub results: Vec<Settled<'a>>,
}

pub(crate) struct Settled<'a> {
    pub call: &'a ToolCall,
    pub text: &'a str,
    pub is_error: bool,
}

impl Turn<'_> {
    pub fn bytes(&self) -> usize {
        const FRAMING: usize = 60;
        match self {
            Self::User(text) => text.len() + FRAMING,
            Self::Step(step) => {
                let size = |it: &Settled| it.call.arguments.to_string().len() + it.text.len() + 2 * FRAMING;
                step.answer.text.len() + FRAMING + step.results.iter().map(size).sum::<usize>()
            }
        }
    }
}

/// The history that the model sees. Between summaries, a longer transcript only adds to it.
pub(crate) fn turns(entries: &[Entry]) -> Vec<Turn<'_>> {
    let summary = entries.iter().rev().find_map(|entry| match entry {
        Entry::Summary { text, keep_from, .. } => Some((text, (*keep_from).min(entries.len()))),
        _ => None,
    });
    let Some((summary, keep_from)) = summary else {
        return turns_from(entries, 0);
    };
    let mut said = user_texts(&entries[..keep_from]);
    let mut turns: Vec<_> = said.next().map(|task| Turn::User(task.into())).into_iter().collect();
    let mut note = format!("Your earlier steps were replaced by this summary of them:\n\n{summary}");
    if let Some(latest) = said.next_back() {
        let latest = clip(latest, KEPT_MESSAGE_BYTES);
        note += &format!("\n\nThe user's latest message during those steps:\n\n{latest}");
    }
    turns.push(Turn::User(note));
    turns.extend(turns_from(entries, keep_from));
    turns
}

fn turns_from<'a>(entries: &'a [Entry], start: usize) -> Vec<Turn<'a>> {
    let results = results(&entries[start..]);
    let turn = |(index, entry): (usize, &'a Entry)| match entry {
        Entry::User { text, .. } if !text.trim().is_empty() => Some(Turn::User(text.clone())),
        Entry::Assistant(answer) => {
            let settled = answer.calls.iter().filter_map(|call| {
                results.get(&call.key).map(|&(text, is_error)| Settled { call, text, is_error })
            });
            Some(Turn::Step(Step { index, answer, results: settled.collect() }))
        }
        _ => None,
    };
    entries.iter().enumerate().skip(start).filter_map(turn).collect()
}

fn results(entries: &[Entry]) -> HashMap<u64, (&str, bool)> {
    let results = entries.iter().filter_map(|entry| match entry {
        Entry::Result { key, text, is_error } => Some((*key, (text.as_str(), *is_error))),
        _ => None,
    });
    results.collect()
}

pub(crate) fn user_texts(entries: &[Entry]) -> impl DoubleEndedIterator<Item = &str> {
    entries.iter().filter_map(|entry| match entry {
        Entry::User { text, .. } if !text.trim().is_empty() => Some(text.as_str()),
        _ => None,
    })
}

pub(crate) fn calls(entries: &[Entry]) -> impl DoubleEndedIterator<Item = &ToolCall> {
    entries.iter().filter_map(Entry::answer).flat_map(|answer| &answer.calls)
}

/// The calls with no result yet, each with whether it was started.
pub(crate) fn open_calls(entries: &[Entry]) -> Vec<(ToolCall, bool)> {
    let results = results(entries);
    let open = calls(entries).filter(|call| !results.contains_key(&call.key));
    open.map(|call| (call.clone(), entries.contains(&Entry::Intent { key: call.key }))).collect()
}

/// The final answer, if nothing was said after it.
pub(crate) fn final_text(entries: &[Entry]) -> Option<String> {
    match turns(entries).pop()? {
        Turn::Step(step) if step.answer.calls.is_empty() => Some(step.answer.text.clone()),
        _ => None,
    }
}

/// Fails when the latest step has failed too often, with no success and no word from a person since.
pub(crate) fn check_progress(entries: &[Entry]) -> Result<(), AgentError> {
    let turns = turns_from(entries, 0);
    let mut failing = turns.iter().rev().map_while(|turn| match turn {
        Turn::Step(step) => step.results.iter().find(|it| it.is_error).map(|failure| (step.answer, failure)),
        Turn::User(_) => None,
    });
    let Some((latest, failure)) = failing.next() else {
        return Ok(());
    };
    fn asked(answer: &Answer) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        answer.calls.iter().map(|call| (&call.name, &call.arguments))
    }
    let times = 1 + failing.filter(|(earlier, _)| asked(earlier).eq(asked(latest))).count();
    if times < MOST_REPEATS {
        return Ok(());
    }
    Err(AgentError::Repeating { tool: one_line(&failure.call.name), times, detail: one_line(failure.text) })
}
