//! Assignments that plugins give: one worker, with no thread or messages of its own.
//!
//! Each is stored and run as a job is, so it has the same slots, cards, budgets and recovery. One that writes is
//! a job, with a number and reports. One that only reads is in no list.

use async_trait::async_trait;
use serde_json::{Value, json};
use threadwright_host::{Button, Caller, Person, Result};
use threadwright_usage::Work;

use crate::{Review, Sha, WorkerChoice};

/// An assignment to give. It only reads, unless `writes` is set.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Errand {
    /// The repository.
    pub repo: String,
    /// What to do.
    pub task: String,
    /// What its cards call it.
    pub label: String,
    /// Whether it gets a job's workspace, setup, network and checks, and ends with a job's commits.
    pub writes: bool,
    /// For one that reads: the job whose commits it sees, rather than the default branch.
    pub looks_at: Option<i64>,
    /// Who works on it.
    pub staff: WorkerChoice,
    /// The only tools that it has, by name.
    pub tools: Option<Vec<String>>,
    /// The JSON Schema of its result. Without one, the result is its last message.
    pub schema: Option<Value>,
    /// Whether a person reads its last message, rather than a program.
    pub is_for_a_person: bool,
    /// The larger work whose budget it shares.
    pub within: Option<Work>,
}

impl Errand {
    /// An assignment that reads a repository's default branch.
    pub fn new(repo: impl Into<String>, task: impl Into<String>, label: impl Into<String>) -> Self {
        Self {
            repo: repo.into(),
            task: task.into(),
            label: label.into(),
            writes: false,
            looks_at: None,
            staff: WorkerChoice::default(),
            tools: None,
            schema: None,
            is_for_a_person: false,
            within: None,
        }
    }
}

/// How an assignment ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ErrandEnd {
    /// Its result: the value that fits its schema, or else its last message. These are the worker's words.
    Done(Value),
    /// Why it failed.
    Failed(String),
    /// A provider is down or at its limit, as this says. [`ErrandService::resume`] may work later.
    Limited(String),
    /// Someone stopped it.
    Stopped,
}

/// Where an assignment stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrandState {
    /// It waits for a slot.
    Queued,
    /// It is at work.
    Working,
    /// It waits for a card.
    Waiting,
    /// It has ended.
    AtRest,
}

/// The service. Ask for it with `registry.require::<Errands>()`.
pub type Errands = dyn ErrandService;

/// It does not check who is asking: see [`Host::permits_unheld`](threadwright_host::Host::permits_unheld).
#[async_trait]
pub trait ErrandService: Send + Sync {
    /// Queues an assignment, unless one with this key exists, and returns its number: a job's, if it writes. It
    /// waits for a slot however long the queue is. The caller pays, and its cards go to the caller's place.
    async fn start(&self, key: &str, caller: &Caller, errand: Errand) -> Result<i64>;

    /// Fails as [`Self::start`] would, for an unknown model or a skill that cannot load, but starts nothing.
    async fn check(&self, caller: &Caller, errand: Errand) -> Result<()>;

    /// Waits until an assignment is at rest.
    async fn end_of(&self, id: i64) -> Result<ErrandEnd>;

    /// Where an assignment stands now.
    async fn state(&self, id: i64) -> Result<ErrandState>;

    /// Stops an assignment and keeps its work. When this returns, nothing of it is running.
    async fn stop(&self, id: i64, by: &Person) -> Result<()>;

    /// [Stops](Self::stop) all the assignments with these keys, but for any that a person has taken over as a job.
    async fn dismiss(&self, keys: Vec<String>, by: &Person) -> Result<()>;

    /// All that people asked of a job, as one text for a reviewer: the task, later messages, answers and the plan.
    async fn asked_of(&self, job: i64) -> Result<String>;

    /// Makes these a job's latest findings, which people can then name by their numbers. It starts no work.
    async fn record_findings(&self, job: i64, reviewed: Sha, findings: Vec<String>) -> Result<()>;

    /// Has an assignment that failed or was stopped go on with its history, or start over if retention has removed
    /// that. Any other is left as it is.
    async fn resume(&self, id: i64) -> Result<()>;
}

impl Review {
    /// Under this name a button carries the findings that its message shows, which a later review does not change.
    pub const FINDINGS_PIN: &str = "coding.findings";

    /// "Fix these", and a choice among several. The message must number the findings from 1, in this order.
    pub fn fix_buttons(job: i64, reviewed: Sha, findings: &[String]) -> Vec<Button> {
        let button = |label, args| {
            Button::command(label, "job_fix_findings", args)
                .pin(Self::FINDINGS_PIN, json!([reviewed, findings]))
        };
        let all = (!findings.is_empty()).then(|| button("Fix these", json!({ "job": job, "which": "all" })));
        let some = (findings.len() > 1).then(|| button("Choose which", json!({ "job": job })));
        all.into_iter().chain(some).collect()
    }
}
