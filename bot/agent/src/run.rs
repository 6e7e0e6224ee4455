//! The tool loop. Its whole state is the transcript, so resuming is the same as going on.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;

use crate::history::{self, Repeats};
use crate::models::Link;
use crate::provider::FaultKind;
use crate::retry::Stop;
use crate::text::{clip, one_line};
use crate::transcript::redact_json;
use crate::{AgentError, Driver, Entry, Event, Model, Prepared, Steering, ToolCall, ToolDefinition};
use crate::{ToolResult, Usage, seal, sight};

const INTERRUPTED: &str = "This call was interrupted and its outcome is unknown: it may have done all, \
part or none of its work. It was not run again. Check the current state before repeating it.";
const NOT_RUN: &str = "This call was not run, because a person stopped the work first.";
const NOT_KEPT: &str = "The host restarted before this call had its result. Part of the call looks like a secret \
and was not stored, so it cannot run now. Check the current state, then make it again with the real value.";
const SHOWN_REDACTED: &str = "(The call was taken exactly as you wrote it. Part of it looks like a secret, and is \
hidden only in what you and people are shown.)";
/// Answers that cannot be used are paid for, and seldom change after this many in a row.
const MOST_UNUSABLE_ANSWERS: u32 = 3;

/// One stretch of work by a model: from a transcript, new or not, to a final answer.
#[derive(Clone)]
pub struct Run {
    pub(crate) model: Model,
    pub(crate) account: String,
    pub(crate) system: String,
    pub(crate) tools: Vec<ToolDefinition>,
    task: String,
    stopped_earlier: bool,
}

/// How a run ended well.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The model's final answer. Never empty.
    pub text: String,
    /// The tokens that providers reported over the whole transcript, earlier runs included.
    pub usage: Usage,
}

impl Run {
    /// `account` names who pays, and is stored with every model call.
    pub fn new(model: &Model, account: impl Into<String>) -> Self {
        Self {
            model: model.clone(),
            account: account.into(),
            system: String::new(),
            tools: Vec::new(),
            task: String::new(),
            stopped_earlier: false,
        }
    }

    /// Sets the system prompt. Changing it in the course of a transcript loses the provider's cache,
    /// and the model's earlier thinking.
    pub fn system(self, prompt: impl Into<String>) -> Self {
        Self { system: prompt.into(), ..self }
    }

    /// Sets the tools.
    pub fn tools(self, tools: impl IntoIterator<Item = ToolDefinition>) -> Self {
        Self { tools: tools.into_iter().collect(), ..self }
    }

    /// Sets the first message, which is recorded unless the transcript has one already.
    pub fn task(self, text: impl Into<String>) -> Self {
        Self { task: text.into(), ..self }
    }

    /// Says that a person stopped the earlier run, so the calls that it never started are not run.
    pub fn stopped_earlier(self, stopped: bool) -> Self {
        Self { stopped_earlier: stopped, ..self }
    }

    /// Goes on from `entries` until the model gives a final answer and no steering waits.
    /// To cancel, drop the future at any point: whatever was recorded can be resumed.
    pub async fn run(mut self, mut entries: Vec<Entry>, driver: &dyn Driver) -> Result<Outcome, AgentError> {
        let written = seal::written_arguments(&self.model, &entries);
        self.redact(&mut entries, driver);
        sight::replay(&mut entries);
        let mut state = State { run: &self, link: &self.model.first, driver, entries, written };
        state.take_up().await?;
        let mut fallbacks = self.model.fallbacks.iter();
        let mut unusable = 0;
        loop {
            state.run_open_calls().await?;
            state.take_steering().await?;
            if let Some(text) = history::final_text(&state.entries) {
                let mut usage = Usage::default();
                state.entries.iter().filter_map(|entry| entry.spend()?.usage).for_each(|used| usage += used);
                return Ok(Outcome { text, usage });
            }
            if let Some(warning) = Repeats::of(&state.entries).map_or(Ok(None), Repeats::warning)? {
                state.note(&warning).await?;
            }
            let fault = match state.step().await {
                Ok(()) => {
                    unusable = 0;
                    continue;
                }
                Err(Stop::Error(error)) => return Err(error),
                Err(Stop::Fault(fault)) => fault,
            };
            unusable += 1;
            if let Some(advice) = advice(fault.kind).filter(|_| unusable < MOST_UNUSABLE_ANSWERS) {
                driver.event(Event::Retrying {
                    cause: fault.detail,
                    delay: Duration::ZERO,
                    attempt: unusable,
                });
                state.note(advice).await?;
                continue;
            }
            let has_cure = matches!(fault.kind, FaultKind::Passing | FaultKind::Quota | FaultKind::Refused);
            let error = fault.explain(&state.link.name);
            let Some(next) = fallbacks.next().filter(|_| has_cure) else { return Err(error) };
            let from = state.link.name.clone();
            driver.event(Event::Fallback { from, to: next.name.clone(), cause: error.to_string() });
            state.link = next;
            unusable = 0;
        }
    }

    /// Stored entries are redacted again, since a secret may have become known after they were written.
    fn redact(&mut self, entries: &mut [Entry], driver: &dyn Driver) {
        let redact = |text: &str| driver.redact(text);
        entries.iter_mut().for_each(|entry| entry.redact(&redact));
        self.system = redact(&self.system);
        for tool in &mut self.tools {
            tool.description = redact(&tool.description);
            redact_json(&mut tool.schema, &redact);
        }
    }

    /// Why a call cannot be handed to the driver.
    fn malformed(&self, call: &ToolCall) -> Option<String> {
        if !self.tools.iter().any(|tool| tool.name == call.name) {
            let names: Vec<_> = self.tools.iter().map(|tool| tool.name.as_str()).collect();
            let name = one_line(&call.name);
            return Some(format!("There is no tool named `{name}`. The tools are: {}.", names.join(", ")));
        }
        let sent = call.arguments.as_str().map_or_else(|| call.arguments.to_string(), Into::into);
        (!call.arguments.is_object()).then(|| {
            format!(
                "Nothing was run: the arguments must be one valid JSON object. You sent: {}",
                one_line(&sent)
            )
        })
    }
}

/// What the model is told of an answer that could not be used.
fn advice(kind: FaultKind) -> Option<&'static str> {
    match kind {
        FaultKind::CutOff => Some(
            "your last answer hit the output limit. All of it was dropped, and none of its calls ran. Go on in \
             smaller steps: think less at once, and write a long file in several parts.",
        ),
        FaultKind::Empty => Some(
            "your last turn held neither a valid tool call nor a final answer. Make your next call, or if you \
             have finished, give your final answer now.",
        ),
        FaultKind::CallAsText => Some(
            "your last answer held a tool call written as text, so nothing ran. Make it as a real tool call. If \
             you have finished, say so in plain words.",
        ),
        _ => None,
    }
}

pub(crate) struct State<'a> {
    pub run: &'a Run,
    pub link: &'a Link,
    pub driver: &'a dyn Driver,
    /// Redacted, as they are stored and sent.
    pub entries: Vec<Entry>,
    /// The arguments of open calls as the model wrote them, by key. Only these ever run.
    pub written: HashMap<u64, Value>,
}

impl State<'_> {
    /// The only way into the transcript.
    pub async fn record(&mut self, mut entry: Entry) -> Result<(), AgentError> {
        entry.redact(&|text| self.driver.redact(text));
        self.driver.record(&entry).await.map_err(AgentError::Record)?;
        if let Some(spend) = entry.spend() {
            self.driver.event(Event::Usage(spend.clone()));
        }
        self.entries.push(entry);
        Ok(())
    }

    /// Tells the model something, unless it has been told just that since its last answer.
    async fn note(&mut self, text: &str) -> Result<(), AgentError> {
        let note = Entry::Note { text: text.into() };
        let mut unanswered = self.entries.iter().rev().take_while(|entry| entry.answer().is_none());
        if unanswered.any(|entry| *entry == note) { Ok(()) } else { self.record(note).await }
    }

    /// Records the task of a new transcript, and closes the calls of an old one that must not run.
    async fn take_up(&mut self) -> Result<(), AgentError> {
        if history::messages(&self.entries).next().is_none() && !self.run.task.trim().is_empty() {
            self.record(Entry::user(&self.run.task)).await?;
        }
        for (call, started) in history::open_calls(&self.entries) {
            if started {
                self.settle(&call, ToolResult::error(INTERRUPTED)).await?;
                self.driver.event(Event::Interrupted(call));
            } else if self.run.stopped_earlier {
                self.settle(&call, ToolResult::error(NOT_RUN)).await?;
            }
        }
        Ok(())
    }

    async fn run_open_calls(&mut self) -> Result<(), AgentError> {
        for (stored, _) in history::open_calls(&self.entries) {
            let result = match (self.run.malformed(&stored), self.written.remove(&stored.key)) {
                (Some(reason), _) => ToolResult::error(reason),
                (None, None) => ToolResult::error(NOT_KEPT),
                (None, Some(arguments)) => {
                    let call = ToolCall { arguments, is_redacted: false, sealed: None, ..stored.clone() };
                    let mut result = self.run_call(&call).await?;
                    // Or else the model would read its own call, and set about mending what is not broken.
                    if stored.is_redacted {
                        result.text = format!("{}\n{SHOWN_REDACTED}", result.text);
                    }
                    result
                }
            };
            self.settle(&stored, result).await?;
        }
        Ok(())
    }

    async fn run_call(&mut self, call: &ToolCall) -> Result<ToolResult, AgentError> {
        Ok(match self.driver.prepare(call).await {
            Prepared::Refuse(reason) => ToolResult::error(reason),
            Prepared::Done(result) => result,
            Prepared::Go => {
                self.record(Entry::Intent { key: call.key }).await?;
                self.driver.execute(call).await
            }
        })
    }

    async fn settle(&mut self, call: &ToolCall, result: ToolResult) -> Result<(), AgentError> {
        // A byte for each token of the window is about a third of it. Redacting comes first, since
        // half a secret would not be recognised.
        let text = clip(&self.driver.redact(&result.text), self.link.config.context_window as usize);
        self.record(Entry::Result { key: call.key, text, is_error: result.is_error, images: result.images })
            .await
    }

    pub async fn take_steering(&mut self) -> Result<(), AgentError> {
        for Steering { id, text, images } in self.driver.steering().await {
            if !self.entries.iter().any(|entry| entry.steering_id() == Some(&id)) {
                self.record(Entry::User { id: Some(id), text, images }).await?;
            }
        }
        if !self.link.config.vision {
            sight::hide(&mut self.entries);
        }
        Ok(())
    }
}
