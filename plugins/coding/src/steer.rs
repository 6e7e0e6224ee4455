//! Words for a job's worker: they steer it before its next step, or have it go on after it has ended.

use serde_json::json;
use threadwright_host::{Caller, Error, Result, Tx, Upload};

use crate::core::Core;
use crate::job::{Job, Purpose, State};
use crate::{attachments, queue};

pub(crate) const ANSWERED_IN_THREAD: &str = "Answered by a message in the thread.";
const LONGEST_MESSAGE: usize = 100_000;

pub(crate) fn check_length(text: &str) -> Result<()> {
    if text.chars().count() > LONGEST_MESSAGE {
        return Err(Error::user(format!("It has over {LONGEST_MESSAGE} characters. Shorten it.")));
    }
    Ok(())
}

/// Stores a person's words for the worker, and sees to it that one will read them. Wake the queue afterwards.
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
    job.staff.check(core, &job.repo)?;
    job.add_requester(&by.person);
    let resolves_conflicts = job.turn.replay.as_ref().is_some_and(|replay| replay.conflicted);
    if !job.is_active() {
        core.host.check_disk()?;
        // A stack or a revert that never came about is tried again, or the worker would start on the bare base.
        let never_replayed =
            job.turn.purpose == Purpose::Replay && job.state != State::Done && job.saved.is_none();
        queue::enqueue(
            core,
            tx,
            &mut job,
            by,
            if never_replayed { Purpose::Replay } else { Purpose::Worker },
        )?;
    } else {
        job.turn.tickets.extend(by.ticket.clone().filter(|ticket| !job.turn.tickets.contains(ticket)));
        if (job.turn.needs_worker() || resolves_conflicts) && job.turn.ending.is_none() {
            tx.void_cards(&job.questions_tag(), ANSWERED_IN_THREAD)?;
        }
    }
    if !job.turn.needs_worker() || job.turn.ending.is_some() {
        job.turn.follow_up = Some(by.person.clone());
    }
    let text = core.redact(text);
    tx.audit(Some(&by.person), "job.message", json!({ "job": id, "text": text }))?;
    attachments::deliver(tx, &mut job, &text, files)?;
    job.save(tx)?;
    Ok(job)
}
