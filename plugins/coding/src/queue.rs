//! Which queued jobs start, within the limits for the host, a repository, a channel and a person.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use dashmap::DashMap;
use threadwright_host::{Caller, Error, Person, Reading, Result, Tx, Via};
use tokio::sync::{Notify, watch};

use crate::Wording;
use crate::config::Limits;
use crate::core::Core;
use crate::job::{CommandState, Fate, Job, Part, Purpose, Replay, State, Turn, Work};
use crate::turn::{self, Live};

#[derive(Default)]
pub(crate) struct Queue {
    pub running: DashMap<i64, Arc<Live>>,
    pub turn_ended: watch::Sender<()>,
    changed: Notify,
}

impl Queue {
    /// Call this after a transaction that queues, stops or frees a job.
    pub fn wake(&self) {
        self.changed.notify_one();
    }
}

/// Starts a turn of a job that is at rest, opening a thread under the caller's place if it has none here.
pub(crate) fn enqueue(core: &Core, tx: &Tx<'_>, job: &mut Job, by: &Caller, purpose: Purpose) -> Result<()> {
    if job.fate == Fate::Removed {
        return Err(Error::user(format!(
            "Job {}'s repository was removed, so it cannot go on. Start a new job.",
            job.id
        )));
    }
    if job.is_reader() {
        return Err(Error::user(format!("{} is no job, so it cannot go on. Ask again.", job.name())));
    }
    if job.is_forgotten {
        return Err(Error::user(format!(
            "Job {}'s transcript was removed under `retention.transcripts`, so it cannot go on. Start a new job.",
            job.id
        )));
    }
    let (limits, active) = (&core.config().limits, Job::active(tx)?);
    if active.iter().filter(|job| job.state == State::Queued && job.errand.is_none()).count() >= limits.queue
    {
        return Err(Error::user(format!(
            "The queue is full ({} jobs). Wait, stop some, or raise `queue` under `[coding.limits]`.",
            limits.queue
        )));
    }
    if job.errand.take().is_some() {
        // A person has taken it up, so it is a job like any other from here on.
        tx.execute("DELETE FROM job_prompts WHERE job = ?", [job.id])?;
        job.place = None;
    }
    let needs_thread = job.reachable_place(tx)?.is_none();
    if needs_thread {
        // Threads do not nest, so a job asked for in another job's thread goes beside it.
        let parent = Job::in_place(tx, &by.place)?.and_then(|other| other.origin).unwrap_or(by.place.clone());
        let mut title = format!("{} #{}: {}", job.repo, job.id, job.summary(|text| core.redact(text)));
        if let Some(wording) = core.host.service::<dyn Wording>() {
            title = wording.thread(job.repo.as_str(), job.id, title);
        }
        job.place = Some(tx.thread_for(by, &parent, &format!("job-{}", job.id), &title)?);
        job.origin = Some(parent);
    }
    tx.retire(&job.buttons_tag(), "The job has gone on since.")?;
    next_turn(job, by.person.clone(), purpose);
    job.turn.tickets.extend(by.ticket.clone());
    job.turn.is_quiet = needs_thread && by.via == Via::Schedule;
    job.save(tx)
}

pub(crate) fn next_turn(job: &mut Job, by: Person, purpose: Purpose) {
    job.reopen();
    let parts = match (&job.work, job.saved) {
        (_, Some(span)) => vec![Part { job: job.id, span, revert: None, merge: None }],
        (Work::Stack { parts }, None) => parts.clone(),
        (Work::Revert { part }, None) => vec![part.clone()],
        _ => Vec::new(),
    };
    if purpose == Purpose::Replay {
        job.before_update = job.saved.filter(|_| job.proposal.is_none());
    }
    job.state = State::Queued;
    job.turn = Turn {
        number: job.turn.number + 1,
        purpose,
        by: Some(by),
        queued_at: Utc::now(),
        replay: (purpose == Purpose::Replay).then(|| Replay { parts, ..Replay::default() }),
        command: (purpose == Purpose::Command).then_some(CommandState::Waiting),
        ..Turn::default()
    };
}

/// The limit that keeps a job waiting, if any does.
fn full_limit(limits: &Limits, job: &Job, running: &[&Job]) -> Option<&'static str> {
    let person = |job: &Job| job.turn.by.as_ref().map(|person| person.id.clone());
    let reached = |limit: Option<usize>, same: &dyn Fn(&Job) -> bool| {
        limit.is_some_and(|limit| running.iter().filter(|other| same(other)).count() >= limit)
    };
    let limits = [
        ("this person", reached(limits.person, &|other| person(other) == person(job))),
        ("this channel", reached(limits.channel, &|other| other.origin == job.origin)),
        ("this repository", reached(limits.repository, &|other| other.repo == job.repo)),
        ("this host", reached(Some(limits.host), &|_| true)),
    ];
    limits.into_iter().find_map(|(whose, is_full)| is_full.then_some(whose))
}

/// The jobs that can start now, and those that wait with the limit that they wait for.
fn plan<'a>(core: &Core, active: &'a [Job]) -> (Vec<&'a Job>, Vec<(&'a Job, &'static str)>) {
    let (mut running, queued): (Vec<_>, Vec<_>) =
        active.iter().partition(|job| core.queue.running.contains_key(&job.id));
    let (config, mut starting, mut waiting) = (core.config(), Vec::new(), Vec::new());
    for job in queued.into_iter().filter(|job| job.pushing.is_none() && job.turn.paused_until().is_none()) {
        // A stopped job has only its saving left, which must not wait for a slot.
        match full_limit(&config.limits, job, &running).filter(|_| job.turn.ending.is_none()) {
            Some(whose) => waiting.push((job, whose)),
            None => {
                running.push(job);
                starting.push(job);
            }
        }
    }
    (starting, waiting)
}

pub(crate) async fn schedule(core: Core) -> Result<()> {
    let mut shown = Vec::new();
    loop {
        let active = core.host.read(Job::active).await?;
        // Before the plan, or a pause that ends in between would be missed by both.
        let pause_ends = active.iter().filter_map(|job| job.turn.paused_until()).min();
        let (starting, waiting) = plan(&core, &active);
        for job in starting {
            let live = Arc::new(Live::new(job));
            core.queue.running.insert(job.id, Arc::clone(&live));
            let (runner, id) = (core.clone(), job.id);
            core.host.spawn(async move {
                turn::run(&runner, id, &live).await;
                runner.queue.running.remove(&id);
                live.over.cancel();
                runner.queue.turn_ended.send_replace(());
                runner.queue.wake();
            });
        }
        let places: Vec<_> = waiting.iter().map(|(job, whose)| (job.id, job.turn.number, *whose)).collect();
        if places != shown {
            shown.clone_from(&places);
            let viewer = core.clone();
            let show = move |tx: &Tx<'_>| {
                for (place, (id, _, whose)) in (1..).zip(places) {
                    let job = Job::load(tx, id)?;
                    if job.is_active() {
                        turn::show_queued(&viewer, tx, &job, place, whose)?;
                    }
                }
                Ok(())
            };
            core.host.write_surely(show).await?;
        }
        // Timers stand still while a machine sleeps, so a pause is looked at now and then.
        let left =
            pause_ends.map(|at| (at - Utc::now()).to_std().unwrap_or_default().min(Duration::from_mins(1)));
        let _pause_is_over =
            tokio::time::timeout(left.unwrap_or(Duration::MAX), core.queue.changed.notified()).await;
    }
}

/// Whether some job is getting on without a person.
pub(crate) async fn is_busy(core: Core) -> Result<bool> {
    let (active, cards) = (core.host.read(Job::active).await?, core.host.open_cards().await?);
    let works = |job: &Job| {
        // Jobs that share a budget wait on one card, perhaps in another thread.
        let has_card =
            cards.iter().any(|card| Some(&card.place) == job.place.as_ref() || card.kind == "budget");
        core.queue.running.get(&job.id).is_some_and(|live| !(has_card && live.is_waiting()))
    };
    Ok(active.iter().any(works) || !plan(&core, &active).0.is_empty())
}

pub(crate) async fn readings(core: Core) -> Result<Vec<Reading>> {
    let query = "SELECT (SELECT count(*) FROM jobs WHERE active), (SELECT count(*) FROM jobs WHERE unshipped AND NOT active),
                        (SELECT max(coalesce(max(id), 0), 0) FROM jobs)";
    let (active, unshipped, all): (f64, f64, f64) =
        core.host.read(move |sql| Ok(sql.query_row(query, [], |row| row.try_into())?)).await?;
    let running = active.min(core.queue.running.len() as f64);
    Ok(vec![
        Reading::new("jobs_running", "Running jobs", running),
        Reading::new("job_slots", "Slots", core.config().limits.host as f64),
        Reading::new("jobs_queued", "Queued jobs", active - running),
        Reading::new("jobs_unshipped", "Unshipped jobs", unshipped),
        Reading::new("jobs_total", "Jobs so far", all),
        Reading::new("repositories", "Repositories", core.shelf()?.list().len() as f64),
    ])
}
