//! Stopping, resuming, updating and discarding a job.

use std::time::Duration;

use serde_json::json;
use threadwright_host::{
    Approvers, Arg, Call, Caller, Command, Error, Hold, Message, Person, Reply, Result, Text, Tier, Tx,
};

use super::start::under_way;
use super::{guarded, subject};
use crate::access::{self, Right};
use crate::core::Core;
use crate::job::{Ending, Fate, Job, Purpose, State};
use crate::recipe::Recipe;
use crate::{queue, report, steer, upkeep};

pub(super) const DISCARD_RULE: &str = "coding.discard";
const TURN_PIN: &str = "turn";

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let ships = |job: &Job| !job.is_active() && job.shippable().is_some();
    let cancel = Command::new("job_cancel", "Stop a job and keep its work", Tier::Owner, core.with(cancel))
        .arg(subject::job_arg(core, Job::is_active))
        .urgent()
        .recover(core.with(async |core, call| stop(&core, &call, subject::job(&core, &call).await?).await));
    let resume = Command::new(
        "job_resume",
        "Have a failed, stopped or discarded job go on",
        Tier::Owner,
        core.with(resume),
    )
    .arg(subject::job_arg(core, |job| {
        matches!(job.state, State::Failed | State::Cancelled) || job.fate == Fate::Discarded
    }));
    let update = Command::new(
        "job_update",
        "Bring a job up to its branch's new tip, check it and report it",
        Tier::Owner,
        core.with(update),
    )
    .arg(subject::job_arg(core, |job| {
        !job.is_active() && (job.shippable().is_some() || job.proposal.is_some())
    }));
    let check = Command::new(
        "job_check",
        "Run the repository's checks on a job's commits again",
        Tier::Owner,
        core.with(check),
    )
    .arg(subject::job_arg(core, ships));
    let amend = Command::new(
        "job_amend",
        "Request changes: send a note to a job's worker",
        Tier::Owner,
        core.with(amend),
    )
    .arg(Arg::long_text("note", "What should change").redacted())
    .arg(subject::job_arg(core, |job| job.fate != Fate::Removed))
    .with_files();
    let discard = Command::new("job_discard", "Drop a job's unshipped work", Tier::Owner, core.with(discard))
        .arg(subject::job_arg(core, |job| !job.is_active() && job.is_unshipped()))
        .prepare(core.with(async |core, call| {
            let job = subject::job(&core, &call).await?;
            subject::check_at_rest(&job).map(|()| call.pin(TURN_PIN, job.turn.number))
        }));
    let working = [resume, update, check, amend].map(Command::needs_disk).into_iter().chain([discard]);
    working
        .map(|command| guarded(core, Right::Start, command.repeatable()))
        .chain([guarded(core, Right::Watch, cancel)])
        .collect()
}

async fn cancel(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    if !job.is_active() {
        return Err(Error::user(format!(
            "Job {} is not running ({}), so there is nothing to stop.",
            job.id,
            job.standing()
        )));
    }
    stop(&core, &call, job).await
}

async fn stop(core: &Core, call: &Call, job: Job) -> Result<Reply> {
    halt(core, job.id, call.caller().person.clone()).await?;
    let text = format!("{} is stopped. Nothing of it is running, and its work is kept.", job.name());
    Ok(Reply::new(Message::new(text).data(json!({ "job": job.id, "stopped": true }))))
}

/// Returns only once the job's turn is over, and with it every process of its sandbox.
pub(crate) async fn halt(core: &Core, id: i64, by: Person) -> Result<()> {
    let store = move |tx: &Tx<'_>| {
        let mut job = Job::load(tx, id)?;
        if job.is_active() {
            job.void_cards(tx, "The job was stopped.")?;
            if !matches!(job.turn.ending, Some(Ending::Failed(_) | Ending::Cancelled(_))) {
                job.turn.ending = Some(Ending::Cancelled(by));
            }
            job.turn.follow_up = None;
            job.save(tx)?;
        }
        Ok(job.turn.number)
    };
    let turn = core.host.write_surely(store).await?;
    core.queue.wake();
    loop {
        let live = core.queue.running.get(&id).map(|live| live.clone());
        let job = core.job(id).await?;
        if !job.is_active() || job.turn.number != turn {
            return Ok(());
        }
        match live {
            _ if core.host.is_stopping() => return Err(Error::NotRunning),
            Some(live) => {
                live.stop.cancel();
                live.over.cancelled().await;
            }
            None => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
}

/// Changes the call's job and stores the result together.
async fn change(
    core: &Core,
    call: &Call,
    act: impl FnOnce(&Core, &Tx<'_>, Job, &Caller) -> Result<Reply> + Send + 'static,
) -> Result<Reply> {
    let (id, actor, caller) = (subject::job(core, call).await?.id, core.clone(), call.caller().clone());
    let reply = call.commit(move |tx| act(&actor, tx, Job::load(tx, id)?, &caller)).await;
    core.queue.wake();
    reply
}

async fn resume(core: Core, call: Call) -> Result<Reply> {
    change(&core, &call, |core, tx, mut job, caller| {
        subject::check_at_rest(&job)?;
        let purpose = match (job.fate, job.state) {
            (Fate::Discarded, _) if job.saved.is_some() => Purpose::Checks,
            (Fate::Shipped, _) | (_, State::Done) => {
                return Err(Error::user(format!(
                    "Job {} is {}. `job_amend` asks its worker for more.",
                    job.id,
                    job.standing()
                )));
            }
            _ if job.turn.command_succeeded => Purpose::Checks,
            _ => job.turn.purpose,
        };
        queue::enqueue(core, tx, &mut job, caller, purpose)?;
        under_way(&job, caller, "goes on")
    })
    .await
}

fn check_shippable(job: &Job) -> Result<()> {
    subject::check_at_rest(job)?;
    job.shippable().map(drop).ok_or_else(|| report::nothing_to_ship(job))
}

async fn update(core: Core, call: Call) -> Result<Reply> {
    change(&core, &call, |core, tx, mut job, caller| {
        match job.proposal {
            Some(_) if job.fate != Fate::Discarded => subject::check_at_rest(&job)?,
            _ => check_shippable(&job)?,
        }
        if job.workspace.unsaved {
            return Err(Error::user(format!(
                "Job {} has unsaved work that an update would lose. `job_resume` it first.",
                job.id
            )));
        }
        report::supersede(tx, job.id, "The job is being updated, and gets a new report.")?;
        queue::enqueue(core, tx, &mut job, caller, Purpose::Replay)?;
        under_way(&job, caller, "is being updated")
    })
    .await
}

async fn check(core: Core, call: Call) -> Result<Reply> {
    change(&core, &call, |core, tx, mut job, caller| {
        check_shippable(&job)?;
        if Recipe::in_force(core, tx, &job.repo)?.checks.is_empty() {
            return Err(Error::user(format!("{} has no checks. `repo_checks` sets them.", job.repo)));
        }
        report::supersede(tx, job.id, "Its checks are being run, and it gets a new report.")?;
        tx.execute("DELETE FROM check_runs WHERE job = ?", [job.id])?;
        queue::enqueue(core, tx, &mut job, caller, Purpose::Checks)?;
        under_way(&job, caller, "is being checked")
    })
    .await
}

async fn amend(core: Core, call: Call) -> Result<Reply> {
    let (note, material) = (call.required("note")?.to_owned(), call.material());
    change(&core, &call, move |core, tx, job, caller| {
        let job = steer::pass_on(core, tx, job.id, caller, &note, &material.files)?;
        report::supersede(tx, job.id, &format!("{} requested changes.", caller.person.name))?;
        tx.post(
            job.thread()?,
            Message::new(Text::new().person(&caller.person).plain(" requests changes:").quote(note)),
        )?;
        under_way(&job, caller, "has your note")
    })
    .await
}

/// Saved commits can be had back, so only work that is in the workspace alone needs a card.
pub(super) async fn hold_discard(core: Core, call: Call) -> Result<Option<Hold>> {
    if call.command() != "job_discard" {
        return Ok(None);
    }
    let job = subject::job(&core, &call).await?;
    let message = Message::new(
        "Its workspace holds work that was never saved as the job's commits. That would be lost for good.",
    )
    .title(format!("Discard job {}?", job.id))
    .data(json!({ "job": job.id }));
    let is_at_stake = job.workspace.unsaved || job.workspace.has_strays;
    Ok(is_at_stake
        .then(|| Hold::card("hold", message, Approvers::named(access::ANSWERERS, job.repo.as_str()))))
}

async fn discard(core: Core, call: Call) -> Result<Reply> {
    let (id, turn) =
        (subject::job(&core, &call).await?.id, call.pinned(TURN_PIN).and_then(|turn| turn.as_u64()));
    let reply = change(&core, &call, move |_, tx, mut job, caller| {
        subject::check_at_rest(&job)?;
        if turn != Some(job.turn.number.into()) {
            return Err(Error::user(format!(
                "Job {id} has gone on since you asked, so it was not discarded. Ask again."
            )));
        }
        if !matches!(job.fate, Fate::Open) && !job.is_unshipped() {
            return Err(Error::user(format!("Job {id} has nothing to discard ({}).", job.standing())));
        }
        let why = format!("Discarded by {}.", caller.person.name);
        report::supersede(tx, id, &why)?;
        tx.retire(&job.buttons_tag(), &why)?;
        let undo = if job.shippable().is_some() { " `job_resume` brings its commits back." } else { "" };
        job.fate = if job.fate == Fate::Open { Fate::Discarded } else { job.fate };
        job.notes.retain(|note| *note != crate::job::Note::Strays);
        job.release_workspace();
        job.save(tx)?;
        tx.audit(
            Some(&caller.person),
            "job.discarded",
            json!({ "job": id, "sha": job.saved.map(|span| span.tip) }),
        )?;
        Ok(Reply::new(
            Message::new(Text::prose(&format!("Job {id} is discarded.{undo}"))).data(json!({ "job": id })),
        ))
    })
    .await?;
    upkeep::close(&core, id).await;
    Ok(reply)
}
