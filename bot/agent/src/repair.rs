//! What is tried when a provider turns a request down, and what is remembered of it. No I/O.
//!
//! A refusal's words only order the ladder and point at fields. Each repair is tried alone first, so that no more
//! is given up than must be.

use std::collections::VecDeque;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::provider::{Fault, FaultKind, Request};
use crate::{Api, Entry, ModelConfig, history};

/// What some servers of chat completions refuse without naming it.
const EXTRAS: [&str; 3] = ["stream_options", "prompt_cache_key", "reasoning_effort"];
/// A message of this many bytes is not too long for anyone.
const SHORT_MESSAGE: usize = 2000;

/// What made a provider take a request. It is stored with the answer and no sooner, since a repair that does not
/// help was not needed. A stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Repairs {
    /// What the provider had said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// Pictures are left out, from the entry with this index up to here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unseen_from: Option<usize>,
    /// Likewise, the output of calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld_from: Option<usize>,
    /// The indexes of people's messages that are not sent as they were written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cut_messages: Vec<usize>,
    /// How many bytes of each are sent. With no number, a note takes its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_to: Option<usize>,
    /// All earlier thinking is left out.
    #[serde(skip_serializing_if = "Not::not")]
    pub without_thinking: bool,
    /// This model gets the shape of history that the strictest servers want.
    #[serde(skip_serializing_if = "Not::not")]
    pub strict_history: bool,
    /// This model is not sent these optional fields.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without_fields: Vec<String>,
}

/// What all repairs so far mean for one model's requests.
#[derive(Default)]
pub(crate) struct LeaveOut {
    /// The thinking of answers before this index.
    pub thinking_before: usize,
    pub is_strict: bool,
    pub fields: Vec<String>,
}

impl LeaveOut {
    pub fn new(entries: &[Entry], config: &ModelConfig, trying: &Repairs) -> Self {
        let answers = entries.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.answer()?)));
        let stored = answers.filter(|(_, it)| it.is_from(config)).map(|(index, it)| (index, &it.repairs));
        let mut all = Self::default();
        let mut was_without_thinking = false;
        for (index, repairs) in stored.chain([(entries.len(), trying)]) {
            if repairs.without_thinking {
                // A server that refuses it twice running takes no thinking at all.
                let before = if was_without_thinking { usize::MAX } else { index };
                all.thinking_before = all.thinking_before.max(before);
            }
            was_without_thinking = repairs.without_thinking;
            all.is_strict |= repairs.strict_history;
            all.fields.extend_from_slice(&repairs.without_fields);
        }
        all
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rung {
    Thinking,
    /// Without a field that the latest refusal names.
    Field,
    Strict,
    NewPictures,
    AllPictures,
    /// All of the above.
    Together,
    /// Every step gives way to a summary.
    Summary,
    /// Without the output of the latest calls, which is all that is new since the provider last took a request.
    NewOutput,
    /// A summary that is written without the steps' contents.
    Outline,
    /// The bare list of steps in their place, which costs no call.
    StepList,
    /// Unanswered messages are clipped to this fraction of the longest: 2 is a half.
    ShorterMessages(usize),
    /// Without the unanswered messages but the latest, which may be the same wish in other words.
    EarlierMessages,
    AllMessages,
}

/// The repairs that are left to try for one refused request.
pub(crate) struct Ladder {
    rungs: VecDeque<Rung>,
    refusal: String,
    /// Fields that refusals have named. They stay out on every later rung.
    fields: Vec<String>,
}

impl Ladder {
    pub fn new(fault: &Fault, entries: &[Entry], config: &ModelConfig) -> Self {
        use Rung::*;
        let pictures = [NewPictures, AllPictures];
        let shapes = [Thinking, Field, Strict];
        let drastic = [Together, Summary, NewOutput, Outline];
        let messages =
            [ShorterMessages(2), ShorterMessages(8), ShorterMessages(64), EarlierMessages, AllMessages];
        // Then the key and the server have worked, and what is new is the history.
        let has_answered = has_answered(entries, config);
        let rungs = match (fault.kind, fault.status) {
            (FaultKind::Rejected, _) if fault.detail.contains("image") => {
                [&pictures[..], &shapes, &drastic, &messages].concat()
            }
            (FaultKind::Rejected, _) => [&shapes[..], &pictures, &drastic, &messages].concat(),
            (FaultKind::BadKey, Some(403)) if has_answered => {
                [&shapes[..], &pictures, &drastic, &messages].concat()
            }
            // It may be an outage, so no summary is paid for.
            (FaultKind::Passing, Some(500)) if has_answered && fault.attempts > config.retries => {
                [&shapes[..], &pictures, &[Together, NewOutput, StepList], &messages].concat()
            }
            (FaultKind::Picture, _) => pictures.into(),
            (FaultKind::Overflow, _) => [&pictures[..], &messages].concat(),
            // Whether to go on after a filter has objected is for a person to say.
            (FaultKind::Refused, _) if !history::unanswered(entries).is_empty() => {
                vec![NewOutput, EarlierMessages]
            }
            _ => Vec::new(),
        };
        Self { rungs: rungs.into(), refusal: fault.detail.clone(), fields: Vec::new() }
    }

    /// What to try now that `refused` has met with `refusal`. It may be no different from an earlier try.
    pub fn next(
        &mut self,
        entries: &[Entry],
        config: &ModelConfig,
        refused: &Request,
        refusal: &str,
    ) -> Option<(Rung, Repairs)> {
        let rung = self.rungs.pop_front()?;
        let is_new = |field: &&str| !self.fields.iter().any(|known| known == field);
        if rung == Rung::Field
            && let Some(field) = refused.fields_named_in(refusal).find(is_new)
        {
            self.fields.push(field.into());
            // Servers name one field at a time.
            self.rungs.push_front(Rung::Field);
        }
        let latest_answer = entries.iter().rposition(|entry| entry.answer().is_some()).unwrap_or(0);
        let mut repairs = Repairs {
            refusal: Some(self.refusal.clone()),
            without_fields: self.fields.clone(),
            ..Repairs::default()
        };
        match rung {
            Rung::Field | Rung::Summary | Rung::Outline | Rung::StepList => {}
            Rung::ShorterMessages(fraction) => {
                repairs.cut_messages = history::unanswered(entries);
                let texts = repairs.cut_messages.iter().flat_map(|&at| history::messages(&entries[at..=at]));
                let longest = texts.map(|(text, _)| text.len()).max().unwrap_or(0);
                // The first try then fills about a third of the window at most.
                let whole = longest.min(2 * config.context_window as usize);
                repairs.cut_to = Some((whole / fraction).max(SHORT_MESSAGE));
            }
            Rung::EarlierMessages => {
                repairs.cut_messages = history::unanswered(entries);
                repairs.cut_messages.pop();
            }
            Rung::AllMessages => repairs.cut_messages = history::unanswered(entries),
            Rung::Thinking => repairs.without_thinking = true,
            Rung::Strict => repairs.strict_history = true,
            Rung::NewPictures => repairs.unseen_from = Some(latest_answer),
            Rung::AllPictures => repairs.unseen_from = Some(0),
            Rung::NewOutput => repairs.withheld_from = Some(latest_answer),
            Rung::Together => {
                repairs.without_thinking = true;
                repairs.strict_history = true;
                repairs.unseen_from = Some(0);
                // A server that has answered before has taken these fields.
                if config.api == Api::OpenAi && !has_answered(entries, config) {
                    repairs
                        .without_fields
                        .extend(EXTRAS.into_iter().filter(|it| refused.has(it)).map(Into::into));
                }
            }
        }
        Some((rung, repairs))
    }
}

fn has_answered(entries: &[Entry], config: &ModelConfig) -> bool {
    entries.iter().filter_map(Entry::answer).any(|it| it.is_from(config))
}
