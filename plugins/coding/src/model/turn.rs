//! What a job keeps of its latest turn.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use threadwright_host::Person;
use threadwright_jobs::LastWords;
use threadwright_shelf::Sha;

use super::{HandedIn, ReplayStep};

/// One stretch of work, from the queue to a last message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Turn {
    pub number: u32,
    pub purpose: Purpose,
    pub by: Option<Person>,
    pub queued_at: DateTime<Utc>,
    pub replay: Option<Replay>,
    /// The tip of a bundle or a patch that it has yet to take up.
    #[serde(default)]
    pub import: Option<Sha>,
    pub command: Option<CommandState>,
    /// If so, resuming must not run it again.
    pub command_succeeded: bool,
    /// Starts since the last finished step, to notice a job that crashes the host.
    pub starts: u32,
    pub repairs: u32,
    pub worked: Duration,
    pub account: Option<LastWords>,
    pub ended_at: Option<DateTime<Utc>>,
    /// Whether it shows no progress, and says nothing if it comes to nothing.
    pub is_quiet: bool,
    /// Why it last paused and how often in a row, since its agent last took a step.
    pub pauses: Option<(String, u32)>,
    /// Of the plugins that wait to hear how it ends.
    pub tickets: Vec<String>,
    /// Of those whose messages the worker has yet to hear. They wait for the turn in which it does.
    pub(super) message_tickets: Vec<String>,
    /// Who wrote when no worker was listening, so that another turn follows.
    pub(super) follow_up: Option<Person>,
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

    /// Whether it ends with a report rather than the usual last message.
    pub fn reports(&self) -> bool {
        matches!(self.purpose, Purpose::Replay | Purpose::Checks)
    }

    pub fn has_follow_up(&self) -> bool {
        self.follow_up.is_some()
    }

    /// Notes that the worker has heard every message, so that this turn's end answers them.
    pub fn messages_heard(&mut self) {
        self.tickets.append(&mut self.message_tickets);
    }

    pub(super) fn add_message_ticket(&mut self, ticket: String) {
        self.tickets.retain(|known| *known != ticket);
        if !self.message_tickets.contains(&ticket) {
            self.message_tickets.push(ticket);
        }
    }

    /// Whether a worker takes part, for the task or for conflicts.
    pub(super) fn has_listener(&self) -> bool {
        self.needs_worker() || self.replay.as_ref().is_some_and(|replay| replay.conflicted)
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
pub(crate) struct Replay {
    /// Those still to go.
    pub parts: Vec<ReplayStep>,
    /// The tip that they go on, once fetched.
    pub base: Option<Sha>,
    /// Where the parts so far have brought the workspace.
    pub reached: Option<Sha>,
    /// Whether the first part's conflicts are with the worker.
    pub conflicted: bool,
    #[serde(default)]
    pub handed_in: Option<HandedIn>,
}
