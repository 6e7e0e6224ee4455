//! What people and plugins ask of a job: a turn, words for its worker, or a Stop.

use serde_json::json;
use threadwright_host::{Caller, Error, Person, Result, Tx, Upload, Via};

use crate::context::{Core, attachments, companions};
use crate::hooks::Wording;
use crate::model::{Event, Job, Request, State};
use crate::store::removals;

const LONGEST_MESSAGE: usize = 100_000;

/// Applies a request. If that queues a turn, the job gets a thread under the caller's place unless it has one here.
pub(crate) fn ask(core: &Core, tx: &Tx<'_>, job: &mut Job, by: &Caller, request: Request) -> Result<()> {
    let was_active = job.is_active();
    if matches!(request, Request::Begin(_)) && !job.stacked().is_empty() {
        job.companions = companions::of_stack(core, tx, job, by)?;
    }
    core.apply(tx, job, Event::Ask { by: by.person.clone(), ticket: by.ticket.clone(), request })?;
    if was_active {
        return Ok(());
    }
    check_on_shelf(core, tx, job)?;
    check_queue_length(core, tx)?;
    if job.reachable_place(tx)?.is_none() {
        open_thread(core, tx, job, by)?;
    }
    Ok(())
}

/// A removal ends only once the repository is gone, so one of the two tests sees it.
pub(crate) fn check_on_shelf(core: &Core, tx: &Tx<'_>, job: &Job) -> Result<()> {
    removals::check_none(tx, &job.repo)?;
    core.repo(&job.repo).map(drop)
}

fn check_queue_length(core: &Core, tx: &Tx<'_>) -> Result<()> {
    let most = core.config().limits.queue;
    if Job::count_active(tx)? <= most {
        return Ok(());
    }
    let active = Job::active(tx)?;
    let queued = active.iter().filter(|job| job.state() == State::Queued && job.terms().is_none());
    if queued.count() > most {
        return Err(Error::user(format!(
            "The queue is full ({most} jobs). Wait, stop some, or raise `queue` under `[coding.limits]`."
        )));
    }
    Ok(())
}

fn open_thread(core: &Core, tx: &Tx<'_>, job: &mut Job, by: &Caller) -> Result<()> {
    // Threads do not nest, so a job asked for in another job's thread goes beside it.
    let beside = Job::in_place(tx, &by.place)?.and_then(|other| other.thread.origin);
    let parent = beside.unwrap_or(by.place.clone());
    let mut title = format!("{} #{}: {}", job.repo, job.id, job.summary(|text| core.redact(text)));
    if let Some(wording) = core.host.service::<dyn Wording>() {
        title = wording.thread(job.repo.as_str(), job.id, title);
    }
    job.thread.is_private = by.venue.is_private;
    let is_confined = core.repo_config(&job.repo).is_confined() || companions::reads_confined(core, job);
    let may_move = !by.venue.is_private && !is_confined;
    let home = match core.config().jobs_channel.as_ref().filter(|_| may_move) {
        Some(channel) => tx.configured_channel(channel.as_str())?,
        None => parent.clone(),
    };
    job.thread.place = Some(tx.thread_for(by, &home, &format!("job-{}", job.id), &title)?);
    job.thread.origin = Some(parent);
    job.turn.is_quiet = by.via == Via::Schedule;
    job.save(tx)
}

pub(crate) fn check_length(text: &str) -> Result<()> {
    if text.chars().count() > LONGEST_MESSAGE {
        return Err(Error::user(format!("It has over {LONGEST_MESSAGE} characters. Shorten it.")));
    }
    Ok(())
}

/// Stores a person's words for the worker, and sees to it that one will read them.
pub(crate) fn pass_on(
    core: &Core,
    tx: &Tx<'_>,
    id: i64,
    by: &Caller,
    text: &str,
    files: &[Upload],
) -> Result<Job> {
    let mut job = Job::load(tx, id)?;
    check_length(text)?;
    companions::check_may_steer(core, &job, &by.person)?;
    core.check_worker(&job.worker.staff, &job.repo)?;
    if !job.is_active() {
        core.host.check_disk()?;
    }
    ask(core, tx, &mut job, by, Request::Message)?;
    let text = core.redact(text);
    tx.audit(Some(&by.person), "job.message", json!({ "job": id, "text": text }))?;
    attachments::deliver(tx, &mut job, &text, files)?;
    job.save(tx)?;
    Ok(job)
}

/// Stops a job, and returns only once its turn is over, and with it every process of its sandbox.
pub(crate) async fn stop(core: &Core, id: i64, by: Person) -> Result<()> {
    let turn = core.send(id, Event::Stop(by)).await?.turn.number;
    until_turn_is_over(core, id, turn).await.map(drop)
}

pub(crate) async fn until_turn_is_over(core: &Core, id: i64, turn: u32) -> Result<Job> {
    let mut turn_ended = core.queue.watch_turn_ends();
    let mut job = core.job(id).await?;
    while job.is_active() && job.turn.number == turn {
        tokio::select! {
            _ = turn_ended.changed() => job = core.job(id).await?,
            () = core.host.stopping() => return Err(Error::NotRunning),
        }
    }
    Ok(job)
}
