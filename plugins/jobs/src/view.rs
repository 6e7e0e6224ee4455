//! One job, as other plugins see it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use threadwright_host::{Message, Person, Text, Tone};

use crate::Change;

/// A job at one moment.
#[derive(Clone, Debug)]
pub struct JobView {
    /// Its number.
    pub id: i64,
    /// Its repository, as `owner/name`.
    pub repo: String,
    /// All that was asked for. A command starts with `$ `.
    pub request: String,
    /// Who asked.
    pub asker: Person,
    /// When they asked.
    pub created_at: DateTime<Utc>,
    /// Where it stands.
    pub stage: Stage,
    /// What people should know first. Every surface shows the same.
    pub verdict: Verdict,
    /// What it is doing, while it runs.
    pub activity: Option<Activity>,
    /// Its open cards.
    pub cards: Vec<Message>,
    /// How long all its turns have worked.
    pub worked: Duration,
    /// The tokens of all its turns.
    pub tokens: u64,
    /// Its saved commits, and the evidence on them.
    pub change: Option<Change>,
    /// Why it failed, or why its commits cannot be read.
    pub failure: Option<Failure>,
    /// What deserves a second look beside its change's flags, as sentences.
    pub notes: Vec<String>,
    /// What was refused in its latest turn, and why.
    pub refused: Vec<(String, String)>,
    /// What its worker can reach beyond the workspace.
    pub exposure: Text,
    /// The last words of its latest turn, which are not the host's.
    pub account: Option<LastWords>,
    /// The id and caption of each picture that its worker posted.
    pub posted_pictures: Vec<(i64, String)>,
    /// "blocked" or "met pushback", if the worker's account says so. Such a job is no success.
    pub objection: Option<&'static str>,
    /// Differs once the job, its evidence or its transcript does. Compare it; do not store it.
    pub revision: u64,
}

/// Whether anything speaks against pushing a job. It never says that the change is right, and what a worker says can
/// only count against it.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// Its colour.
    pub tone: Tone,
    /// A few words.
    pub headline: String,
    /// What to do, with code in backticks.
    pub advice: String,
}

/// Where a job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// It waits for a slot.
    Queued,
    /// It is at work, or waits for a card.
    Running,
    /// Its work is finished, and not shipped.
    Done,
    /// Its work broke off.
    Failed,
    /// A person stopped it.
    Stopped,
    /// Its commits are upstream.
    Shipped,
    /// A person gave it up.
    Discarded,
    /// Its repository was taken off the shelf.
    Removed,
}

/// What a running job is doing.
#[derive(Clone, Debug, Hash)]
pub struct Activity {
    /// Such as "Checking".
    pub phase: String,
    /// Its last few steps, a line each.
    pub steps: Vec<String>,
}

/// What went wrong.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The host's sentence.
    pub why: String,
    /// What a program printed.
    pub output: Option<String>,
}

/// Words that are not the host's. They are stored in this shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LastWords {
    /// What the worker says that it did.
    Worker(String),
    /// What the job's command printed.
    Output(String),
}

/// One thing that happened to a job.
#[derive(Clone, Debug)]
pub struct Happening {
    /// When.
    pub at: DateTime<Utc>,
    /// Whether it was good or bad news.
    pub tone: Tone,
    /// What, and who did it.
    pub text: Text,
}
