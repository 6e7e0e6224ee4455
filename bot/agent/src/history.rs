//! Reads a transcript: what the model should see, and what is left to do. No I/O.

use std::collections::HashMap;

use crate::text::{BYTES_PER_TOKEN, clip, one_line};
use crate::{AgentError, Answer, Entry, Image, ToolCall};

/// How many times the same step fails before the model is warned.
const MOST_REPEATS: usize = 5;
/// A step that fails with new output each time may be watching something that takes this long.
const MOST_POLLS: usize = 50;
/// How much of the latest summarised message from a person is kept word for word.
const KEPT_MESSAGE_BYTES: usize = 8000;

/// What a picture counts as. Providers scale pictures down, so the size of its file says little.
const PICTURE_BYTES: usize = 2000 * BYTES_PER_TOKEN;

/// A piece of history. A call and its result are one piece, so nothing can part them.
pub(crate) enum Turn<'a> {
    User(String, &'a [Image]),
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
    pub images: &'a [Image],
}

impl Turn<'_> {
    pub fn bytes(&self) -> usize {
        const FRAMING: usize = 60;
        match self {
            Self::User(text, images) => text.len() + FRAMING + images.len() * PICTURE_BYTES,
            Self::Step(step) => {
                let size = |it: &Settled| {
                    it.call.arguments.to_string().len()
                        + it.text.len()
                        + 2 * FRAMING
                        + it.images.len() * PICTURE_BYTES
                };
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
    let mut said = messages(&entries[..keep_from]);
    let mut turns: Vec<_> =
        said.next().map(|(task, images)| Turn::User(task.into(), images)).into_iter().collect();
    let mut note = format!("Your earlier steps were replaced by this summary of them:\n\n{summary}");
    if let Some((latest, _)) = said.next_back() {
        let latest = clip(latest, KEPT_MESSAGE_BYTES);
        note += &format!("\n\nThe user's latest message during those steps:\n\n{latest}");
    }
    turns.push(Turn::User(note, &[]));
    turns.extend(turns_from(entries, keep_from));
    turns
}

fn turns_from<'a>(entries: &'a [Entry], start: usize) -> Vec<Turn<'a>> {
    let results = results(&entries[start..]);
    let turn = |(index, entry): (usize, &'a Entry)| match entry {
        Entry::User { .. } => message(entry).map(|(text, images)| Turn::User(text.into(), images)),
        Entry::Note { text } => Some(Turn::User(format!("From the host: {text}"), &[])),
        Entry::Assistant(answer) => {
            let settled = answer.calls.iter().filter_map(|call| {
                results.get(&call.key).map(|&(text, is_error, images)| Settled {
                    call,
                    text,
                    is_error,
                    images,
                })
            });
            Some(Turn::Step(Step { index, answer, results: settled.collect() }))
        }
        _ => None,
    };
    entries.iter().enumerate().skip(start).filter_map(turn).collect()
}

fn results(entries: &[Entry]) -> HashMap<u64, (&str, bool, &[Image])> {
    let results = entries.iter().filter_map(|entry| match entry {
        Entry::Result { key, text, is_error, images } => {
            Some((*key, (text.as_str(), *is_error, &images[..])))
        }
        _ => None,
    });
    results.collect()
}

/// What people said and showed.
pub(crate) fn messages(entries: &[Entry]) -> impl DoubleEndedIterator<Item = (&str, &[Image])> {
    entries.iter().filter_map(message)
}

/// The places of the messages that came after the latest answer. The task is never one of them.
pub(crate) fn unanswered(entries: &[Entry]) -> Vec<usize> {
    let latest_answer = entries.iter().rposition(|entry| entry.answer().is_some());
    let places = (0..entries.len()).filter(|&at| message(&entries[at]).is_some());
    places.skip(1).filter(|&at| Some(at) > latest_answer).collect()
}

fn message(entry: &Entry) -> Option<(&str, &[Image])> {
    match entry {
        Entry::User { text, images, .. } if !text.trim().is_empty() => Some((text, images)),
        Entry::User { images, .. } if !images.is_empty() => Some(("(A picture, with no words.)", images)),
        _ => None,
    }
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

/// The latest step, if it failed, and how often it has, with no success and no word from a person since.
pub(crate) struct Repeats {
    tool: String,
    detail: String,
    times: usize,
    /// How many of those times it failed in the very same words.
    alike: usize,
}

impl Repeats {
    pub fn of(entries: &[Entry]) -> Option<Self> {
        let spoken = entries.iter().rposition(|entry| message(entry).is_some()).unwrap_or(0);
        let turns = turns_from(entries, spoken);
        let steps = turns.iter().rev().filter_map(|turn| match turn {
            Turn::Step(step) => Some(step),
            Turn::User(..) => None,
        });
        let failing: Vec<_> = steps
            .map_while(|step| Some((step.answer, step.results.iter().find(|it| it.is_error)?)))
            .collect();
        let (latest, failure) = failing.first()?;
        fn asked(answer: &Answer) -> impl Iterator<Item = (&String, &serde_json::Value)> {
            answer.calls.iter().map(|call| (&call.name, &call.arguments))
        }
        let same = || failing.iter().filter(|(earlier, _)| asked(earlier).eq(asked(latest)));
        Some(Self {
            tool: one_line(&failure.call.name),
            detail: one_line(failure.text),
            times: same().count(),
            alike: same().filter(|(_, earlier)| earlier.text == failure.text).count(),
        })
    }

    /// What the model should be told now, if anything. An error once telling it has not helped.
    pub fn warning(self) -> Result<Option<String>, AgentError> {
        if self.is_stuck() {
            return Err(self.error());
        }
        Ok(self.times.is_multiple_of(MOST_REPEATS).then(|| {
            format!(
                "the same `{}` call has now failed {} times, and the work will be stopped if that goes on. Try \
                 another way. If you are waiting for something, wait for it inside one call.",
                self.tool, self.times
            )
        }))
    }

    fn is_stuck(&self) -> bool {
        self.alike >= 2 * MOST_REPEATS || self.times >= MOST_POLLS
    }

    fn error(self) -> AgentError {
        AgentError::Repeating { tool: self.tool, times: self.times, detail: self.detail }
    }
}

/// Fails when the latest step has failed too often. This is for an agent that cannot be warned between steps.
pub(crate) fn check_progress(entries: &[Entry]) -> Result<(), AgentError> {
    let stuck = Repeats::of(entries).filter(Repeats::is_stuck);
    stuck.map_or(Ok(()), |repeats| Err(repeats.error()))
}
