//! What a worker needs from whoever gave it its assignment.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use threadwright_agent::{DriverError, Entry, Event, Steering};
use threadwright_policy::Assessment;

/// Keeps a worker's transcript and speaks to people for it.
///
/// Each `key` names one call and is the same after a restart, so asking again must give the stored answer.
/// A refusal is an `Err` with a sentence on why, which the worker is told.
#[async_trait]
pub trait Supervisor: Send + Sync {
    /// Appends to the transcript, durably.
    async fn record(&self, entry: &Entry) -> Result<(), DriverError>;

    /// Removes secrets from text that is about to be stored, sent or shown.
    fn redact(&self, text: &str) -> String;

    /// Asks whether a call that the rules hold may run.
    async fn approve(&self, _call: &HeldCall<'_>) -> Result<(), String> {
        Err(NOBODY.to_owned())
    }

    /// Asks whether a call of a [`HostTool`](crate::HostTool) that is held may run.
    async fn confirm(
        &self,
        _key: &str,
        _tool: &str,
        _arguments: &Value,
        _reason: &str,
    ) -> Result<(), String> {
        Err(NOBODY.to_owned())
    }

    /// Waits until a model call may be paid for. The error says why the work must end.
    async fn before_model_call(&self) -> Result<(), String> {
        Ok(())
    }

    /// Is told of a call that the rules refuse outright.
    async fn denied(&self, _call: &HeldCall<'_>) {}

    /// Puts the worker's question to a person, and returns their answer.
    async fn ask(&self, _key: &str, _question: &str, _options: &[String]) -> Result<String, String> {
        Err(NOBODY.to_owned())
    }

    /// Asks whether the worker may have a secret from now on.
    async fn grant(&self, _key: &str, _secret: &Secret, _reason: &str) -> Result<(), String> {
        Err(NOBODY.to_owned())
    }

    /// The granted secrets, as variables for each command.
    async fn granted(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The messages that wait for the worker.
    async fn steering(&self) -> Vec<Steering> {
        Vec::new()
    }

    /// Returns after this much time, not counting any that is spent waiting for a person.
    async fn after_working(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    /// Is told, in a line, what the worker starts to do.
    fn step(&self, _line: &str) {}

    /// Is told an outside agent's whole plan, a line for each item, whenever it changes.
    fn plan(&self, _lines: Vec<String>) {}

    /// Is told how the model is getting on.
    fn event(&self, _event: Event) {}
}

const NOBODY: &str = "Nobody can be asked here.";

/// A call that the rules hold or refuse.
#[derive(Debug)]
#[non_exhaustive]
pub struct HeldCall<'a> {
    /// Names the call.
    pub key: &'a str,
    /// The tool: `bash`, `read`, `write` or `edit`.
    pub tool: &'a str,
    /// The call in a line.
    pub summary: String,
    /// All of it: the command, or the path and what would be written.
    pub whole: String,
    /// What the rules make of it.
    pub assessment: Assessment,
}

/// A secret that a worker may ask for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Secret {
    /// The variable that holds it once granted.
    pub name: String,
    /// What it is for.
    pub description: String,
}

impl Secret {
    /// A secret with this variable name and purpose.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into() }
    }
}
