//! What the loop needs from whoever runs it.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::{Entry, Image, Spend, ToolCall, schema};

/// Any failure of a driver's own.
pub type DriverError = Box<dyn std::error::Error + Send + Sync>;

/// Stores the transcript and runs the tools. The loop calls one method at a time, and any of their
/// futures may be dropped.
#[async_trait]
pub trait Driver: Send + Sync {
    /// Appends an entry durably, whole or not at all. A failure ends the run.
    async fn record(&self, entry: &Entry) -> Result<(), DriverError>;

    /// Validates a call and waits for whoever must agree to it, for hours if need be. It must be
    /// safe to repeat: after a restart it is asked again, with the same [`ToolCall::key`].
    async fn prepare(&self, call: &ToolCall) -> Prepared;

    /// Runs a call whose intent is recorded. Never called twice for one key.
    async fn execute(&self, call: &ToolCall) -> ToolResult;

    /// The messages that wait for the model, without waiting for more. Ids that the transcript has
    /// are skipped, so a message may be offered until [`record`](Self::record) has seen its id.
    async fn steering(&self) -> Vec<Steering> {
        Vec::new()
    }

    /// Waits until a model call may be paid for. An error ends the run with [`AgentError::Halted`](crate::AgentError).
    async fn before_model_call(&self) -> Result<(), String> {
        Ok(())
    }

    /// Removes secrets from text that is about to be recorded, sent or shown. Redacting twice must
    /// change nothing more. [`prepare`](Self::prepare) and [`execute`](Self::execute) get a call as the model
    /// wrote it, so they redact whatever of it they store or show.
    fn redact(&self, text: &str) -> String;

    /// Reports progress. Must not block.
    fn event(&self, _event: Event) {}
}

/// The verdict of [`Driver::prepare`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Prepared {
    /// Record the intent and execute the call.
    Go,
    /// Do not run it; the model gets this text as an error.
    Refuse(String),
    /// There is nothing left to execute, as when a person has answered a question.
    Done(ToolResult),
}

/// What a tool tells the model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolResult {
    /// The output, or what went wrong.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// Pictures to show with the text.
    pub images: Vec<Image>,
}

impl ToolResult {
    /// A call that worked.
    pub fn ok(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: false, images: Vec::new() }
    }

    /// A call that failed.
    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_error: true, images: Vec::new() }
    }

    /// Adds pictures.
    #[must_use]
    pub fn images(self, images: Vec<Image>) -> Self {
        Self { images, ..self }
    }
}

/// A tool that the model may call.
#[derive(Clone, Debug, PartialEq, Hash)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// What the model calls it.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: Value,
}

impl ToolDefinition {
    /// `schema` is the JSON Schema of the arguments. It is loosened into one object, which is all that
    /// providers take, so checking the arguments is up to [`Driver::prepare`].
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        Self { name: name.into(), description: description.into(), schema: schema::portable(schema) }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.description.len() + self.schema.to_string().len()
    }
}

/// A message from a person to a run that is under way.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Steering {
    /// Names it in the transcript.
    pub id: String,
    /// The words.
    pub text: String,
    /// The pictures that came with them.
    pub images: Vec<Image>,
}

impl Steering {
    /// `id` is stored in the message's entry, and must be unique in the transcript.
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id: id.into(), text: text.into(), images: Vec::new() }
    }

    /// Adds pictures.
    #[must_use]
    pub fn images(self, images: Vec<Image>) -> Self {
        Self { images, ..self }
    }
}

/// Progress, for display. All text is redacted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// More of the answer, in whole lines so that no secret is split. A retry starts it afresh.
    Text(String),
    /// A model call was recorded, with this cost.
    Usage(Spend),
    /// A model call failed and will be tried again.
    #[non_exhaustive]
    Retrying {
        /// What went wrong.
        cause: String,
        /// The wait before the next attempt.
        delay: Duration,
        /// How many attempts have failed.
        attempt: u32,
    },
    /// Older steps are being summarised.
    Compacting,
    /// Another model takes over for the rest of this run.
    #[non_exhaustive]
    Fallback {
        /// The model that failed.
        from: String,
        /// The model that takes over.
        to: String,
        /// What went wrong.
        cause: String,
    },
    /// An earlier run ended while this call was running. It is not run again.
    Interrupted(ToolCall),
}
