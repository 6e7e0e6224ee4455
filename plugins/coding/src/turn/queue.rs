//! Which queued jobs start, within the limits for the host, a repository, a channel and a person.

use std::time::Duration;

use chrono::Utc;
use threadwright_host::{Reading, Result, Tx};

use crate::config::Limits;
use crate::context::Core;
use crate::live::SlotUse;
use crate::model::Job;
use crate::turn;

/// Timers stand still while a machine sleeps, so a pause is looked at this often.
const LONGEST_NAP: Duration = Duration::from_mins(1);
/// Each look reads the whole queue, so a long one is looked at less often.
const REST_FOR_EACH_WAITING: Duration = Duration::from_micros(500);

#[derive(Default)]
struct Plan<'a> {
    /// Running jobs that get their slots back.
    resuming: Vec<&'a Job>,
    starting: Vec<&'a Job>,
    waiting: Vec<Waiting>,
}

#[derive(Clone, PartialEq)]
struct Waiting {
    job: i64,
    turn: u32,
    /// Whose limit it waits for.
    limit: &'static str,
}

/// The limit that keeps a job waiting, if any does.
fn full_limit(limits: &Limits, job: &Job, holders: &[&Job]) -> Option<&'static str> {
    let reached = |limit: Option<usize>, same: &dyn Fn(&Job) -> bool| {
        limit.is_some_and(|limit| holders.iter().filter(|other| same(other)).count() >= limit)
    };
    let limits = [
        ("this person", reached(limits.person, &|other| other.payer().id == job.payer().id)),
        ("this channel", reached(limits.channel, &|other| other.thread.origin == job.thread.origin)),
        ("this repository", reached(limits.repository, &|other| other.repo == job.repo)),
        ("this bot", reached(Some(limits.host), &|_| true)),
    ];
    limits.into_iter().find_map(|(whose, is_full)| is_full.then_some(whose))
}

/// A job that waits for a person lends its slot out. Once answered, it comes before all that have not begun.
fn plan<'a>(core: &Core, active: &'a [Job]) -> Plan<'a> {
    let mut holders = Vec::new();
    let mut answered = Vec::new();
    let mut queued = Vec::new();
    for job in active {
        match core.queue.live(job.id).map(|live| live.offer_slot()) {
            Some(SlotUse::Holds) => holders.push(job),
            Some(SlotUse::Wants) => answered.push(job),
            Some(SlotUse::Lends) => {}
            None if job.is_pushing() || job.phase().paused_until(Utc::now()).is_some() => {}
            None => queued.push(job),
        }
    }
    let config = core.config();
    let mut plan = Plan::default();
    for job in answered {
        if full_limit(&config.limits, job, &holders).is_none() {
            holders.push(job);
            plan.resuming.push(job);
        }
    }
    for job in queued {
        // A job that is stopped or has failed has only its saving left, which must not wait for a slot.
        let only_saves = job.phase().outcome().is_some() && !job.phase().is_done();
        match full_limit(&config.limits, job, &holders) {
            Some(limit) if !only_saves => {
                plan.waiting.push(Waiting { job: job.id, turn: job.turn.number, limit });
            }
            _ => {
                holders.push(job);
                plan.starting.push(job);
            }
        }
    }
    plan
}

pub(crate) async fn schedule(core: Core) -> Result<()> {
    let mut shown = Vec::new();
    loop {
        // A wake comes from inside a transaction, and an empty write waits until that is committed.
        core.host.write_retrying(|_| Ok(())).await?;
        let active = core.host.read(Job::active).await?;
        // Before the plan, or a pause that ends in between would be missed by both.
        let pause_ends = active.iter().filter_map(|job| job.phase().paused_until(Utc::now())).min();
        let plan = plan(&core, &active);
        plan.resuming.iter().filter_map(|job| core.queue.live(job.id)).for_each(|live| live.return_slot());
        plan.starting.iter().for_each(|job| start(&core, job));
        show_new_places(&core, &plan.waiting, &shown).await?;
        shown = plan.waiting;
        if !shown.is_empty() {
            tokio::time::sleep(REST_FOR_EACH_WAITING * shown.len() as u32).await;
        }
        let nap = pause_ends.map(|at| (at - Utc::now()).to_std().unwrap_or_default().min(LONGEST_NAP));
        let _pause_is_over = tokio::time::timeout(nap.unwrap_or(Duration::MAX), core.queue.woken()).await;
    }
}

fn start(core: &Core, job: &Job) {
    let live = core.queue.begin_turn(job);
    let runner = core.clone();
    let id = job.id;
    core.host.spawn(async move {
        turn::run(&runner, id, &live).await;
        runner.queue.end_turn(id);
    });
}

async fn show_new_places(core: &Core, waiting: &[Waiting], shown: &[Waiting]) -> Result<()> {
    let is_new = |(place, waiting): &(usize, Waiting)| shown.get(place - 1) != Some(waiting);
    let new: Vec<_> = (1..).zip(waiting.iter().cloned()).filter(is_new).collect();
    if new.is_empty() {
        return Ok(());
    }
    let viewer = core.clone();
    let show = move |tx: &Tx<'_>| {
        for (place, waiting) in new {
            let job = Job::load(tx, waiting.job)?;
            if job.is_active() {
                turn::show_queued(&viewer, tx, &job, place, waiting.limit)?;
            }
        }
        Ok(())
    };
    core.host.write_retrying(show).await
}

/// Whether some job is getting on without a person.
pub(crate) async fn is_busy(core: Core) -> Result<bool> {
    let active = core.host.read(Job::active).await?;
    let cards = core.host.open_cards().await?;
    let works = |job: &Job| {
        // Jobs that share a budget wait on one card, perhaps in another thread.
        let has_card =
            cards.iter().any(|card| Some(&card.place) == job.thread.place.as_ref() || card.kind == "budget");
        core.queue.live(job.id).is_some_and(|live| !(has_card && live.is_waiting()))
    };
    Ok(active.iter().any(works) || !plan(&core, &active).starting.is_empty())
}

pub(crate) async fn readings(core: Core) -> Result<Vec<Reading>> {
    let query = "SELECT (SELECT count(*) FROM jobs WHERE active),
                        (SELECT count(*) FROM jobs WHERE unshipped AND NOT active),
                        (SELECT max(coalesce(max(id), 0), 0) FROM jobs)";
    let (active, unshipped, all): (f64, f64, f64) =
        core.host.read(move |sql| Ok(sql.query_row(query, [], |row| row.try_into())?)).await?;
    let running = active.min(core.queue.running() as f64);
    Ok(vec![
        Reading::new("jobs_running", "Running jobs", running),
        Reading::new("job_slots", "Slots", core.config().limits.host as f64),
        Reading::new("jobs_queued", "Queued jobs", active - running),
        Reading::new("jobs_unshipped", "Unshipped jobs", unshipped),
        Reading::new("jobs_total", "Jobs so far", all),
        Reading::new("repositories", "Repositories", core.shelf()?.list().len() as f64),
    ])
}
