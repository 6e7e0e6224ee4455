//! A turn of a job, as it is stored. Add fields with defaults, and rename nothing.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use threadwright_host::Person;
use threadwright_shelf::Sha;
use threadwright_worker::Setback;

use super::{Span, State};

/// One stretch of work, from the queue to a last message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Turn {
    pub number: u32,
    pub purpose: Purpose,
    pub by: Option<Person>,
    pub queued_at: DateTime<Utc>,
    pub replay: Option<Replay>,
    pub command: Option<CommandState>,
    /// If so, resuming must not run it again.
    pub command_succeeded: bool,
    /// Starts since the last finished step, to notice a job that crashes the host.
    pub starts: u32,
    pub repairs: u32,
    pub worked: Duration,
    pub account: Option<Account>,
    /// Set once the work is over, and only saving and telling are left.
    pub ending: Option<Ending>,
    /// Who wrote while it was ending, so that another turn follows.
    pub follow_up: Option<Person>,
    pub ended_at: Option<DateTime<Utc>>,
    /// Of the plugins that wait to hear how it ends.
    pub tickets: Vec<String>,
    /// Whether it shows no progress, and says nothing if it comes to nothing.
    pub is_quiet: bool,
    /// Set while it waits in the queue for its agent's login to work again.
    pub pause: Option<Pause>,
    /// Why it last paused and how often in a row, since its agent last took a step.
    pub pauses: Option<(String, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub why: String,
    pub until: DateTime<Utc>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Purpose {
    Worker,
    Command,
    /// An update, a stack or a revert.
    Replay,
    #[default]
    Checks,
}

impl Turn {
    pub fn needs_worker(&self) -> bool {
        self.purpose == Purpose::Worker
    }

    /// When it may go on, if it is paused and that time has not come. A Stop ends a pause.
    pub fn paused_until(&self) -> Option<DateTime<Utc>> {
        Some(self.pause.as_ref()?.until).filter(|until| self.ending.is_none() && *until > Utc::now())
    }

    pub fn pause_for(&mut self, why: String, wait: Duration) {
        self.pause = Some(Pause { why, until: Utc::now() + wait });
    }

    /// Whether it ends with a report rather than the usual last message.
    pub fn reports(&self) -> bool {
        matches!(self.purpose, Purpose::Replay | Purpose::Checks)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CommandState {
    Waiting,
    Started,
}

/// Commits to put on top of the branch's fresh tip.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Replay {
    /// Those still to go.
    pub parts: Vec<Part>,
    /// The tip that they go on, once fetched.
    pub base: Option<Sha>,
    /// Where the parts so far have brought the workspace.
    pub reached: Option<Sha>,
    /// Whether the first part's conflicts are with the worker.
    pub conflicted: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    pub job: i64,
    pub span: Span,
    /// If set, the span is undone by one commit with this message.
    pub revert: Option<String>,
    /// If set, the span's tip is merged in, as the branch of this name.
    #[serde(default)]
    pub merge: Option<String>,
}

/// Words that are not the host's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Account {
    Worker(String),
    Output(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Done,
    Failed(Failure),
    Cancelled(Person),
}

impl Ending {
    pub fn state(&self) -> State {
        match self {
            Self::Done => State::Done,
            Self::Failed(_) => State::Failed,
            Self::Cancelled(_) => State::Cancelled,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub why: String,
    /// What a program printed.
    pub output: Option<String>,
    /// Whether a provider's limit or outage is the cause, so that a later try may work.
    #[serde(default)]
    pub is_passing: bool,
    /// What an outside agent's passing failure is, which decides whether the job pauses.
    #[serde(skip)]
    pub setback: Option<Setback>,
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
