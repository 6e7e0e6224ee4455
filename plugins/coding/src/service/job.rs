//! One job, as other plugins see it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use chrono::{DateTime, Utc};
use threadwright_host::{Message, Person, Result, Text};

use super::change::{self, Change, Recent};
use crate::context::Core;
use crate::model::{self, Delivery, Job, State, Work};
use crate::store::journal;
use crate::{turn, words};

/// A job at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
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
    /// What it is doing, while it runs.
    pub activity: Option<Activity>,
    /// Its open cards.
    pub cards: Vec<Message>,
    /// How long its latest turn has worked.
    pub worked: Duration,
    /// The tokens of all its turns.
    pub tokens: u64,
    /// Its saved commits, and the evidence on them.
    pub change: Option<Change>,
    /// Why it failed, or why its commits cannot be read.
    pub failure: Option<Failure>,
    /// What is unusual about how its commits were saved, as sentences.
    pub notes: Vec<String>,
    /// What was refused in its latest turn, and why.
    pub refused: Vec<(String, String)>,
    /// What its worker can reach beyond the workspace.
    pub exposure: Text,
    /// The last words of its latest turn, which are not the host's.
    pub account: Option<Account>,
    /// "blocked" or "met pushback", if the worker's account says so. Such a job is no success.
    pub objection: Option<&'static str>,
    /// Differs once the job, its evidence or its transcript does. Compare it; do not store it.
    pub revision: u64,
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
#[non_exhaustive]
pub struct Activity {
    /// Such as "Checking".
    pub phase: String,
    /// Its last few steps, a line each.
    pub steps: Vec<String>,
}

/// What went wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The host's sentence.
    pub why: String,
    /// What a program printed.
    pub output: Option<String>,
}

/// Words that are not the host's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Account {
    /// What the worker says that it did.
    Worker(String),
    /// What the job's command printed.
    Output(String),
}

pub(super) async fn view(core: &Core, recent: &Recent, id: i64) -> Result<Option<JobView>> {
    let reader = core.clone();
    let stored = core.host.read(move |sql| {
        let Some(job) = Job::find(sql, id)? else { return Ok(None) };
        let entries: i64 =
            sql.query_row("SELECT count(*) FROM job_transcript WHERE job = ?", [id], |row| row.get(0))?;
        Ok(Some((journal::refusals(sql, &job)?, turn::exposure(&reader, sql, &job)?, entries, job)))
    });
    let Some((refused, exposure, entries, mut job)) = stored.await? else { return Ok(None) };
    let mut cards = core.host.open_cards().await?;
    cards.retain(|card| card.message.data["job"] == id);
    let now = core.queue.live(id).filter(|_| job.is_active()).map(|live| live.now());
    let stored_time = std::mem::take(&mut job.turn.worked);
    let worked = now.as_ref().map_or(stored_time, |now| now.worked());
    let activity = now.map(|now| Activity { phase: now.phase.to_owned(), steps: now.steps.into() });
    let mut failure =
        job.phase().failure().map(|it| Failure { why: it.why.clone(), output: it.output.clone() });
    let change = change::of(core, recent, &job).await.unwrap_or_else(|error| {
        failure = Some(Failure { why: format!("Its commits cannot be read. {error}"), output: None });
        None
    });

    // The clock counts only as far as it is shown, or a running job would differ at every look.
    let mut revision = DefaultHasher::new();
    (serde_json::to_string(&job)?, words::span_of_time(worked), &activity, entries).hash(&mut revision);
    change.as_ref().and_then(|it| Some(&it.review.as_ref()?.findings)).hash(&mut revision);
    cards.iter().for_each(|card| card.id.hash(&mut revision));
    change.as_ref().map(|it| (it.changes.base, it.is_reported, &it.obstacle, &it.checks)).hash(&mut revision);

    Ok(Some(JobView {
        id,
        repo: job.repo.to_string(),
        request: match &job.work {
            Work::Task { text } => text.clone(),
            Work::Command { command, .. } => format!("$ {command}"),
            _ => job.summary(str::to_owned),
        },
        stage: stage(&job),
        objection: job.objection_in_words(),
        asker: job.asker,
        created_at: job.created_at,
        activity,
        cards: cards.into_iter().map(|card| card.message).collect(),
        worked,
        tokens: job.worker.tokens,
        change,
        failure,
        notes: job.notes.iter().map(|note| note.sentence().to_owned()).collect(),
        refused,
        exposure,
        account: job.turn.account.map(|account| match account {
            model::LastWords::Worker(text) => Account::Worker(text),
            model::LastWords::Output(text) => Account::Output(text),
        }),
        revision: revision.finish(),
    }))
}

fn stage(job: &Job) -> Stage {
    match (job.state(), job.delivery()) {
        (State::Queued, _) => Stage::Queued,
        (State::Running, _) => Stage::Running,
        (_, Delivery::Shipped(_)) => Stage::Shipped,
        (_, Delivery::Discarded(_)) => Stage::Discarded,
        (_, Delivery::Removed) => Stage::Removed,
        (State::Done, _) => Stage::Done,
        (State::Failed, _) => Stage::Failed,
        (State::Cancelled, _) => Stage::Stopped,
    }
}
