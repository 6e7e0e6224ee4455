//! The tool loop. Its whole state is the transcript, so resuming is the same as going on.

use crate::history::{self, Turn};
use crate::models::Link;
use crate::provider::Request;
use crate::text::{clip, one_line};
use crate::transcript::redact_json;
use crate::{AgentError, Driver, Entry, Event, Model, Prepared, Steering, ToolCall, ToolDefinition};
use crate::{ToolResult, Usage, compact, retry, sight};

const INTERRUPTED: &str = "This call was interrupted and its outcome is unknown: it may have done all, \
part or none of its work. It was not run again. Check the current state before repeating it.";
const NOT_RUN: &str = "This call was not run, because a person stopped the work first.";
/// Each overflow in a row halves the window that compaction plans for.
const MOST_OVERFLOWS: u32 = 4;

/// One stretch of work by a model: from a transcript, new or not, to a final answer.
#[derive(Clone)]
pub struct Run {
    model: Model,
    account: String,
    system: String,
    tools: Vec<ToolDefinition>,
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

    /// Sets the system prompt. Changing it in the course of a transcript loses the provider's cache.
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
        self.redact(&mut entries, driver);
        sight::replay(&mut entries);
        let mut state = State { run: &self, link: &self.model.first, driver, entries, unseen_from: None };
        state.take_up().await?;
        let mut fallbacks = self.model.fallbacks.iter();
        let mut overflows = 0;
        loop {
            state.run_open_calls().await?;
            state.take_steering().await?;
            if let Some(text) = history::final_text(&state.entries) {
                let mut usage = Usage::default();
                state.entries.iter().filter_map(|entry| entry.spend()?.usage).for_each(|used| usage += used);
                return Ok(Outcome { text, usage });
            }
            history::check_progress(&state.entries)?;
            match state.step(overflows).await {
                Ok(()) => overflows = 0,
                Err(AgentError::ContextFull { .. }) if overflows < MOST_OVERFLOWS && state.has_steps() => {
                    overflows += 1;
                }
                Err(AgentError::Rejected { .. } | AgentError::ContextFull { .. })
                    if state.drop_pictures() =>
                {
                    overflows = 0
                }
                Err(error @ (AgentError::Unavailable { .. } | AgentError::Quota { .. })) => {
                    let Some(next) = fallbacks.next() else { return Err(error) };
                    let (from, to) = (state.link.name.clone(), next.name.clone());
                    driver.event(Event::Fallback { from, to, cause: error.to_string() });
                    (state.link, overflows) = (next, 0);
                }
                Err(error) => return Err(error),
            }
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

/// The only way into the transcript.
pub(crate) async fn record(
    driver: &dyn Driver,
    entries: &mut Vec<Entry>,
    mut entry: Entry,
) -> Result<(), AgentError> {
    entry.redact(&|text| driver.redact(text));
    driver.record(&entry).await.map_err(AgentError::Record)?;
    if let Some(spend) = entry.spend() {
        driver.event(Event::Usage(spend.clone()));
    }
    entries.push(entry);
    Ok(())
}

struct State<'a> {
    run: &'a Run,
    link: &'a Link,
    driver: &'a dyn Driver,
    entries: Vec<Entry>,
    /// Stored with the next answer and no sooner, since the pictures may not have been at fault.
    unseen_from: Option<usize>,
}

impl State<'_> {
    async fn record(&mut self, entry: Entry) -> Result<(), AgentError> {
        record(self.driver, &mut self.entries, entry).await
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
        for (call, _) in history::open_calls(&self.entries) {
            let verdict = match self.run.malformed(&call) {
                Some(reason) => Prepared::Refuse(reason),
                None => self.driver.prepare(&call).await,
            };
            let result = match verdict {
                Prepared::Refuse(reason) => ToolResult::error(reason),
                Prepared::Done(result) => result,
                Prepared::Go => {
                    self.record(Entry::Intent { key: call.key }).await?;
                    self.driver.execute(&call).await
                }
            };
            self.settle(&call, result).await?;
        }
        Ok(())
    }

    async fn settle(&mut self, call: &ToolCall, result: ToolResult) -> Result<(), AgentError> {
        // A byte for each token of the window is about a third of it. Redacting comes first, since
        // half a secret would not be recognised.
        let text = clip(&self.driver.redact(&result.text), self.link.config.context_window as usize);
        self.record(Entry::Result { key: call.key, text, is_error: result.is_error, images: result.images })
            .await
    }

    async fn take_steering(&mut self) -> Result<(), AgentError> {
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

    /// Leaves out pictures that may have had a request turned down. False if there are none.
    fn drop_pictures(&mut self) -> bool {
        let Some(from) = sight::suspects(&self.entries) else { return false };
        sight::hide(&mut self.entries[from..]);
        self.unseen_from = Some(from.min(self.unseen_from.unwrap_or(from)));
        true
    }

    fn has_steps(&self) -> bool {
        history::turns(&self.entries).iter().any(|turn| matches!(turn, Turn::Step(_)))
    }

    /// Gets the model's next answer into the transcript.
    async fn step(&mut self, overflows: u32) -> Result<(), AgentError> {
        let (run, config) = (self.run, &self.link.config);
        if history::messages(&self.entries).next().is_none() {
            return Err(AgentError::NoTask);
        }
        self.driver.before_model_call().await.map_err(AgentError::Halted)?;
        // That may have taken hours.
        self.take_steering().await?;
        let tools = run.tools.iter().map(ToolDefinition::bytes);
        if overflows > 0 || compact::is_due(&self.entries, run.system.len() + tools.sum::<usize>(), config) {
            self.compact(overflows).await?;
            self.driver.before_model_call().await.map_err(AgentError::Halted)?;

            self.take_steering().await?;
        }
        let mut request = Request::new(config, &run.system, &run.tools, &history::turns(&self.entries));
        request.thinking = run.model.thinking;
        let mut answer =
            retry::ask(self.link, &request, &run.account, self.driver, &mut self.entries).await?;
        let last_key = history::calls(&self.entries).next_back().map_or(0, |call| call.key);
        answer.calls.iter_mut().zip(last_key + 1..).for_each(|(call, key)| call.key = key);
        answer.unseen_from = self.unseen_from.take();
        self.record(Entry::Assistant(answer)).await
    }

    async fn compact(&mut self, overflows: u32) -> Result<(), AgentError> {
        let config = &self.link.config;
        let mut tokens = config.context_window as usize;
        if overflows > 0 {
            // The real window is smaller than the configured one, and than what was just sent.
            let sent: usize = history::turns(&self.entries).iter().map(Turn::bytes).sum();
            tokens = (tokens.min(sent / crate::text::BYTES_PER_TOKEN) >> (overflows - 1)).max(512);
        }
        let Some(plan) = compact::plan(&self.entries, tokens) else {
            return Ok(());
        };
        self.driver.event(Event::Compacting);
        let mut request = Request::aside(config, compact::SYSTEM, plan.request);
        request.thinking = self.run.model.thinking;
        let answer =
            retry::ask(self.link, &request, &self.run.account, self.driver, &mut self.entries).await?;
        self.record(Entry::Summary { text: answer.text, keep_from: plan.keep_from, spend: answer.spend })
            .await
    }
}
