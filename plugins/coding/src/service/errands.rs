//! The [`ErrandService`]: giving assignments, watching them, and stopping them.

use async_trait::async_trait;
use chrono::Utc;
use futures::future::try_join_all;
use serde_json::json;
use threadwright_host::{Caller, Error, Person, PlaceId, Result, Tx};
use threadwright_jobs::{Entry, Errand, ErrandEnd, ErrandService, ErrandState, Sha};

use crate::context::{Core, asked, companions};
use crate::evidence::review;
use crate::model::{
    self, Event, Findings, Job, LastWords, Outcome, Owner, Plan, Purpose, Refusal, ReplayStep, Request,
    State, Target, Terms,
};
use crate::service::requests;
use crate::store::{assignments, journal};
use crate::{turn, words};

#[async_trait]
impl ErrandService for Core {
    async fn start(&self, key: &str, caller: &Caller, errand: Errand) -> Result<i64> {
        start(self, key, draft(self, caller, errand)).await
    }

    async fn check(&self, caller: &Caller, errand: Errand) -> Result<()> {
        draft(self, caller, errand).await.map(drop)
    }

    async fn end_of(&self, id: i64) -> Result<ErrandEnd> {
        let mut turn_ended = self.queue.watch_turn_ends();
        let job = loop {
            match self.job(id).await? {
                job if !job.is_active() || job.terms().is_none() => break job,
                _ => tokio::select! {
                    _ = self.host.wait_for_work(turn_ended.changed()) => {}
                    () = self.host.stopping() => return Err(Error::NotRunning),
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

    async fn state(&self, id: i64) -> Result<ErrandState> {
        let is_active = self.job(id).await?.is_active();
        Ok(match self.queue.live(id) {
            _ if !is_active => ErrandState::AtRest,
            None => ErrandState::Queued,
            Some(live) if live.is_waiting() => ErrandState::Waiting,
            Some(_) => ErrandState::Working,
        })
    }

    async fn stop(&self, id: i64, by: &Person) -> Result<()> {
        requests::stop(self, id, by.clone()).await
    }

    async fn dismiss(&self, keys: Vec<String>, by: &Person) -> Result<()> {
        // As a write, it comes after any start that was dropped on its way to the store.
        let find = move |tx: &Tx<'_>| {
            let mut jobs = Vec::new();
            for key in keys {
                let Some(id) = assignments::find(tx, &key)? else { continue };
                jobs.extend(Job::find(tx, id)?.filter(|job| job.is_active() && job.terms().is_some()));
            }
            Ok(jobs)
        };
        let mut jobs = self.host.write_retrying(find).await?;
        // Those in the queue go first, or they would take the slots that the others free.
        jobs.sort_by_key(|job| job.state() != State::Queued);
        try_join_all(jobs.iter().map(|job| self.stop(job.id, by))).await.map(drop)
    }

    async fn asked_of(&self, job: i64) -> Result<String> {
        self.host.read(move |sql| asked::everything(sql, job)).await
    }

    async fn record_findings(&self, job: i64, reviewed: Sha, findings: Vec<String>) -> Result<()> {
        let findings = Findings::new(reviewed, findings.iter().map(|finding| self.redact(finding)));
        self.host.write_retrying(move |tx| review::record_findings(tx, job, findings)).await
    }

    async fn resume(&self, id: i64) -> Result<()> {
        // One whose stop was cut short by a crash would otherwise end as stopped after this.
        let job = self.job(id).await?;
        if let (Some(by), Some(_)) = (job.phase().stopped_by(), job.terms()) {
            self.stop(id, by).await?;
        }
        let core = self.clone();
        let again = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            if !job.may_retry() {
                return Ok(());
            }
            // It is about to hear that a person stopped its calls, and might take that as the end.
            let is_unanswered = job.terms().is_some_and(|terms| terms.answer.is_none());
            if job.worker.was_stopped && is_unanswered && is_amid_calls(&journal::transcript(tx, id)?) {
                journal::tell(tx, id, "From the host: that was only a pause. Go on.")?;
            }
            core.apply(tx, &mut job, Event::Retry)
        };
        self.host.write_retrying(again).await
    }
}

/// Queues an assignment, unless one with this key exists. Then `draft` is not even made.
pub(crate) async fn start(core: &Core, key: &str, draft: impl Future<Output = Result<Job>>) -> Result<i64> {
    let key = key.to_owned();
    let known = key.clone();
    if let Some(id) = core.host.read(move |sql| assignments::find(sql, &known)).await? {
        return Ok(id);
    }
    let mut job = draft.await?;
    let starter = core.clone();
    let store = move |tx: &Tx<'_>| {
        if let Some(id) = assignments::find(tx, &key)? {
            return Ok(id);
        }
        job.id = if job.is_reader() { Job::next_reader_id(tx)? } else { Job::next_id(tx)? };
        requests::check_on_shelf(&starter, tx, &job)?;
        let by = job.asker.clone();
        starter.apply(
            tx,
            &mut job,
            Event::Ask { by, ticket: None, request: Request::Begin(Purpose::Worker) },
        )?;
        assignments::add(tx, &key, job.id)?;
        if let Some(earlier) = job.terms().and_then(|terms| terms.follows) {
            if !assignments::copy_transcript(tx, earlier, job.id)? {
                return Err(Error::user(
                    "That question's history was removed under `retention.transcripts`. Ask it as a new question.",
                ));
            }
            journal::pass_on(tx, job.id, &job.task(), &[])?;
        }
        let action = if job.is_reader() { "assignment.started" } else { "job.started" };
        tx.audit(Some(&job.asker), action, json!({ "job": job.id, "repo": job.repo, "for": key }))?;
        Ok(job.id)
    };
    core.host.write(store).await
}

pub(crate) async fn draft(core: &Core, caller: &Caller, errand: Errand) -> Result<Job> {
    let Errand {
        repo, task, label, writes, looks_at, staff, mut tools, schema, is_for_a_person, within, ..
    } = errand;
    let repo = core.repo(repo)?.name().clone();
    if let Some(Err(problem)) = schema.as_ref().map(jsonschema::validator_for) {
        return Err(Error::user(format!("The schema is not a valid JSON Schema: {problem}.")));
    }
    if let Some(tools) = tools.as_mut().filter(|_| schema.is_some()) {
        tools.push(turn::ANSWER_TOOL.to_owned());
    }
    tools.iter_mut().for_each(|tools| tools.push(Plan::TOOL.to_owned()));
    core.host.check_disk()?;
    core.check_sandbox().await?;
    core.check_worker(&staff, &repo)?;
    let work = model::Work::Task { text: core.redact(&task) };
    let mut job = Job::new(repo, work, caller.person.clone(), Utc::now());
    // It counts to the limit of the channel, whichever thread it speaks in.
    let channel = caller.venue.channel.as_ref().map_or_else(|| caller.place.clone(), PlaceId::channel);
    job.thread.place = Some(caller.place.clone());
    job.thread.origin = Some(channel);
    job.thread.is_private = caller.venue.is_private;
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
    job.planning.is_required = writes && core.repo_config(&job.repo).plan;
    job.companions = companions::usual_unconfined(core, &job, caller).filter(|_| looks_at.is_none());
    job.owner = Owner::Caller(Box::new(terms));
    core.extensions.admit(&job).await?;
    Ok(job)
}

fn is_amid_calls(transcript: &[Entry]) -> bool {
    let mut results = 0;
    for entry in transcript.iter().rev() {
        match entry {
            Entry::Assistant(answer) => return results < answer.calls.len(),
            Entry::Result { .. } => results += 1,
            _ => {}
        }
    }
    false
}
