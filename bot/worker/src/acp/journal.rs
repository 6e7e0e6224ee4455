//! The transcript of an outside agent: kept as it works, and read to go on after a break.

use serde_json::Value;
use threadwright_agent::gateway::entries;
use threadwright_agent::{AgentError, DriverError, Entry, Image, Steering, ToolCall, ToolResult};

use super::activity;
use crate::Supervisor;
use crate::output::Bounded;

/// What an agent says between two calls is cut off here.
const LONGEST_TEXT: usize = 100_000;
const LONGEST_ARGUMENTS: usize = 200_000;
const LONGEST_RECAP: usize = 40_000;

pub(super) struct Journal<'a> {
    supervisor: &'a dyn Supervisor,
    entries: Vec<Entry>,
    /// What the agent has said since the last entry.
    text: String,
}

impl<'a> Journal<'a> {
    pub fn new(supervisor: &'a dyn Supervisor, entries: Vec<Entry>) -> Self {
        Self { supervisor, entries, text: String::new() }
    }

    async fn record(&mut self, entry: Entry) -> Result<(), DriverError> {
        let entry = entries::redacted(entry, &|text| self.supervisor.redact(text));
        self.supervisor.record(&entry).await?;
        self.entries.push(entry);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn has_heard(&self, message: &Steering) -> bool {
        self.entries.iter().any(|entry| entry.steering_id() == Some(&message.id))
    }

    pub async fn told(&mut self, text: &str) -> Result<(), DriverError> {
        self.record(Entry::user(text)).await
    }

    pub async fn steered(&mut self, message: Steering) -> Result<(), DriverError> {
        self.record(entries::steered(message)).await
    }

    pub fn says(&mut self, more: &str) {
        if self.text.len() < LONGEST_TEXT {
            self.text += more;
        }
    }

    pub fn saying(&self) -> &str {
        self.text.trim()
    }

    fn take_text(&mut self) -> String {
        let mut text = self.supervisor.redact(std::mem::take(&mut self.text).trim());
        if text.len() > LONGEST_TEXT {
            text.truncate(text.floor_char_boundary(LONGEST_TEXT));
            text += " [cut]";
        }
        text
    }

    /// Records the words with which the agent ended its turn, or else `otherwise`, if there is one.
    pub async fn end_turn(&mut self, otherwise: Option<&str>) -> Result<(), DriverError> {
        match Some(self.take_text()).filter(|text| !text.is_empty()).or(otherwise.map(Into::into)) {
            Some(text) => self.record(entries::said(text, None)).await,
            None => Ok(()),
        }
    }

    /// Records a call with the words before it, and returns it whole.
    pub async fn call(&mut self, name: &str, arguments: Value) -> Result<ToolCall, DriverError> {
        let call = entries::call(self.calls().next_back().map_or(0, |call| call.key) + 1, name, arguments);
        let mut stored = call.clone();
        let whole = call.arguments.to_string();
        if whole.len() > LONGEST_ARGUMENTS {
            stored.arguments = serde_json::json!({ "too_long": bounded(&whole) });
        }
        let text = self.take_text();
        self.record(entries::said(text, Some(stored))).await?;
        Ok(call)
    }

    pub async fn begin(&mut self, key: u64) -> Result<(), DriverError> {
        self.record(entries::intent(key)).await
    }

    pub async fn settle(&mut self, key: u64, mut result: ToolResult) -> Result<(), DriverError> {
        result.text = bounded(&result.text);
        self.record(entries::result(key, result)).await
    }

    fn calls(&self) -> impl DoubleEndedIterator<Item = &ToolCall> {
        self.entries.iter().flat_map(|entry| match entry {
            Entry::Assistant(answer) => answer.calls.as_slice(),
            _ => &[],
        })
    }

    /// The calls with no result, each with whether it was started.
    pub fn open_calls(&self) -> Vec<(ToolCall, bool)> {
        entries::open_calls(&self.entries)
    }

    pub fn check_progress(&self) -> Result<(), AgentError> {
        entries::check_progress(&self.entries)
    }

    pub fn has_worked(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::Assistant(_)))
    }

    /// The agent's last words, if they ended a turn.
    pub fn last_words(&self) -> Option<&str> {
        let latest = self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Assistant(answer) => Some(answer),
            _ => None,
        });
        latest.filter(|answer| answer.calls.is_empty()).map(|answer| answer.text.as_str())
    }

    fn answered(&self) -> usize {
        self.entries.iter().rposition(|entry| matches!(entry, Entry::Assistant(_))).map_or(0, |at| at + 1)
    }

    /// The messages since the agent last did anything, which it may never have got.
    pub fn unanswered(&self) -> Vec<(String, Vec<Image>)> {
        let told = self.entries[self.answered()..].iter().filter_map(|entry| match entry {
            Entry::User { text, images, .. } => Some((text.clone(), images.clone())),
            _ => None,
        });
        told.collect()
    }

    /// The work before those messages, for an agent that has lost its memory of it. The task is kept whole.
    pub fn recap(&self) -> String {
        let mut lines = Vec::new();
        for entry in &self.entries[..self.answered()] {
            match entry {
                Entry::User { text, .. } => lines.push(format!("You were told: {text}")),
                Entry::Assistant(answer) => {
                    lines.extend((!answer.text.is_empty()).then(|| format!("You said: {}", answer.text)));
                    let called = |call: &ToolCall| {
                        format!("You called: {}", activity::summary(&call.name, &call.arguments))
                    };
                    lines.extend(answer.calls.iter().map(called));
                }
                Entry::Result { text, is_error: true, .. } => {
                    lines.push(format!("That failed: {}", crate::tools::short_line(text)));
                }
                _ => {}
            }
        }
        let (task, rest) =
            lines.split_first().map_or(("", String::new()), |(task, rest)| (task, rest.join("\n")));
        let from = rest.ceil_char_boundary(rest.len().saturating_sub(LONGEST_RECAP));
        format!("{task}\n{}{}", if from > 0 { "[steps left out] " } else { "" }, &rest[from..])
    }
}

pub(super) fn bounded(text: &str) -> String {
    let mut bounded = Bounded::default();
    bounded.push(text.as_bytes());
    bounded.text()
}
