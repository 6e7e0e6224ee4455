//! How other plugins give assignments, and hear how they end.

use chrono::Utc;
use rusqlite::{OptionalExtension, params};
use serde_json::{Value, json};
use threadwright_host::{Caller, Error, PlaceId, Result, Tx};
use threadwright_usage::Work;

use crate::context::Core;
use crate::model::{
    self, Event, Job, LastWords, Outcome, Owner, Purpose, Refusal, ReplayStep, Request, Staff, Target, Terms,
};
use crate::service::requests;
use crate::{turn, words};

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
    pub staff: Staff,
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
            staff: Staff::default(),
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
    /// A provider is down or at its limit, as this says. [`Errands::resume`] may work later.
    Limited(String),
    /// Someone stopped it.
    Stopped,
}

/// The service. Ask for it with `registry.require::<Errands>()`.
///
/// It does not check who is asking: see [`Host::permits_unheld`](threadwright_host::Host::permits_unheld).
pub struct Errands(pub(crate) Core);

impl Errands {
    /// Queues an assignment, unless one with this key exists, and returns its number: a job's, if it writes. It
    /// waits for a slot however long the queue is. The caller pays, and its cards go to the caller's place.
    pub async fn start(&self, key: &str, caller: &Caller, errand: Errand) -> Result<i64> {
        let (core, key) = (&self.0, key.to_owned());
        let find = |sql: &rusqlite::Connection, key: &str| {
            Ok(sql.query_row("SELECT job FROM errands WHERE key = ?", [key], |row| row.get(0)).optional()?)
        };
        let known = key.clone();
        if let Some(id) = core.host.read(move |sql| find(sql, &known)).await? {
            return Ok(id);
        }
        let writes = errand.writes;
        let person = caller.person.clone();
        let starter = core.clone();
        let mut job = self.draft(caller, errand).await?;
        let store = move |tx: &Tx<'_>| {
            if let Some(id) = find(tx, &key)? {
                return Ok(id);
            }
            job.id = if writes { Job::next_id(tx)? } else { Job::next_reader_id(tx)? };
            requests::check_on_shelf(&starter, tx, &job)?;
            let request = Request::Begin(Purpose::Worker);
            starter.apply(tx, &mut job, Event::Ask { by: person.clone(), ticket: None, request })?;
            tx.execute("INSERT INTO errands VALUES (?, ?)", params![key, job.id])?;
            let action = if writes { "job.started" } else { "assignment.started" };
            tx.audit(Some(&person), action, json!({ "job": job.id, "repo": job.repo, "for": key }))?;
            Ok(job.id)
        };
        core.host.write(store).await
    }

    /// Fails as [`Self::start`] would, for an unknown model or a skill that cannot load, but starts nothing.
    pub async fn check(&self, caller: &Caller, errand: Errand) -> Result<()> {
        self.draft(caller, errand).await.map(drop)
    }

    async fn draft(&self, caller: &Caller, errand: Errand) -> Result<Job> {
        let Errand { repo, task, label, writes, looks_at, staff, mut tools, schema, is_for_a_person, within } =
            errand;
        let (core, repo) = (&self.0, self.0.repo(repo)?.name().clone());
        if let Some(Err(problem)) = schema.as_ref().map(jsonschema::validator_for) {
            return Err(Error::user(format!("The schema is not a valid JSON Schema: {problem}.")));
        }
        if let Some(tools) = tools.as_mut().filter(|_| schema.is_some()) {
            tools.push(turn::ANSWER_TOOL.to_owned());
        }
        core.host.check_disk()?;
        core.check_sandbox().await?;
        staff.check(core, &repo)?;
        let work = model::Work::Task { text: core.redact(&task) };
        let mut job = Job::new(repo, work, caller.person.clone(), Utc::now());
        // It counts to the limit of the channel, whichever thread it speaks in.
        let channel = caller.venue.channel.as_ref().map_or_else(|| caller.place.clone(), PlaceId::channel);
        job.thread.place = Some(caller.place.clone());
        job.thread.origin = Some(channel);
        job.worker.staff = staff;
        let label = words::first_line(&core.redact(&label), 60);
        let mut terms = Terms { label, writes, tools, schema, within, is_for_a_person, ..Terms::default() };
        if let Some(id) = looks_at {
            let other = core.job(id).await?;
            if writes || other.repo != job.repo {
                return Err(Error::user(format!(
                    "Only a read-only assignment in {} can look at job {id}.",
                    other.repo
                )));
            }
            let span = other.saved().ok_or_else(|| other.explain(Refusal::NothingToShip))?;
            terms.subject = Some(ReplayStep::rebase(id, span));
            job.target = other.target.map(|target| Target { base: span.base, ..target });
            job.is_untrusted = other.is_untrusted;
            job.goal.branch = other.goal.branch;
        }
        job.owner = Owner::Caller(Box::new(terms));
        core.extensions.admit(&job).await?;
        Ok(job)
    }

    /// Waits until an assignment is at rest.
    pub async fn end_of(&self, id: i64) -> Result<ErrandEnd> {
        let mut turn_ended = self.0.queue.watch_turn_ends();
        let job = loop {
            match self.0.job(id).await? {
                job if !job.is_active() || job.terms().is_none() => break job,
                _ => tokio::select! {
                    _ = turn_ended.changed() => {}
                    () = self.0.host.stopping() => return Err(Error::NotRunning),
                },
            }
        };
        let Some(terms) = job.terms() else {
            return Ok(ErrandEnd::Failed(format!("A person has taken it over, as job {id}.")));
        };
        Ok(match (job.phase().outcome().cloned(), terms.answer.clone(), job.turn.account.clone()) {
            (Some(Outcome::Stopped(_)), ..) => ErrandEnd::Stopped,
            (Some(Outcome::Failed(failure)), ..) if failure.is_passing => ErrandEnd::Limited(failure.why),
            (Some(Outcome::Failed(failure)), ..) => ErrandEnd::Failed(failure.why),
            (_, Some(answer), _) => ErrandEnd::Done(answer),
            (_, None, Some(LastWords::Worker(account))) => ErrandEnd::Done(account.into()),
            _ => ErrandEnd::Failed("It ended with no result.".to_owned()),
        })
    }
}
