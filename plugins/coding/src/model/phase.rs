//! How far a job's latest turn has come, and how it ended.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use threadwright_host::Person;
use threadwright_worker::RetryableFailure;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// It waits for a slot.
    Queued,
    /// It waits for its agent's login to work again.
    Paused(Pause),
    /// From the fetch to the worker's last word, cards included.
    Working,
    /// The work is over, and its files are being made into commits.
    Saving(Outcome),
    /// The work is done and saved. Checks, a review and the report are left.
    Checking,
    Ended(Outcome),
}

impl Phase {
    /// How the work ended, once it has.
    pub fn outcome(&self) -> Option<&Outcome> {
        match self {
            Self::Queued | Self::Paused(_) | Self::Working => None,
            Self::Checking => Some(&Outcome::Done),
            Self::Saving(outcome) | Self::Ended(outcome) => Some(outcome),
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self.outcome()? {
            Outcome::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    pub fn stopped_by(&self) -> Option<&Person> {
        match self.outcome()? {
            Outcome::Stopped(by) => Some(by),
            _ => None,
        }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.outcome(), Some(Outcome::Done))
    }

    /// When it may go on, if it is paused and that time has not come. A clock that was set back ends a pause.
    pub fn paused_until(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        match self {
            Self::Paused(pause) if (pause.since..pause.until).contains(&now) => Some(pause.until),
            _ => None,
        }
    }

    pub fn state(&self) -> State {
        match self {
            Self::Queued | Self::Paused(_) => State::Queued,
            Self::Working | Self::Saving(_) | Self::Checking => State::Running,
            Self::Ended(Outcome::Done) => State::Done,
            Self::Ended(Outcome::Failed(_)) => State::Failed,
            Self::Ended(Outcome::Stopped(_)) => State::Cancelled,
        }
    }
}

/// A phase as scripts see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub why: String,
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Done,
    Failed(Failure),
    Stopped(Person),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub why: String,
    /// What a program printed.
    pub output: Option<String>,
    /// Whether a provider's limit or outage is the cause, so that a later try may work.
    pub is_passing: bool,
    /// What an outside agent's passing failure is, which decides whether the job pauses.
    #[serde(skip)]
    pub setback: Option<RetryableFailure>,
}

impl Failure {
    pub fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), output: None, is_passing: false, setback: None }
    }

    pub fn with_output(why: impl Into<String>, output: impl Into<String>) -> Self {
        Self { output: Some(output.into()), ..Self::new(why) }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}
