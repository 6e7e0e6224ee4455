//! Stopping, resuming, updating and discarding a job.

use serde_json::json;
use threadwright_host::{
    Approvers, Arg, Call, Caller, Command, Error, Hold, Message, Reply, Result, Share, Text, Tier, Tx,
};

use super::guarded;
use super::start::under_way;
use crate::context::access::{self, Right};
use crate::context::{Core, subject};
use crate::evidence::checks;
use crate::model::{Event, Job, Request};
use crate::service::requests;
use crate::ship::report::FIX_PIN;
use crate::store::{journal, reports};
use crate::workspace::cleanup;
use crate::workspace::recipe::RepoEnvironment;

pub(super) const DISCARD_RULE: &str = "coding.discard";
const TURN_PIN: &str = "turn";

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let ships = |job: &Job| !job.is_active() && job.shippable().is_some();
    let cancel = Command::new("job_cancel", "Stop a job and keep its work", Tier::Owner, core.with(cancel))
        .arg(subject::job_arg(core, Job::is_active))
        .urgent()
        .routine()
        .recover(core.with(async |core, call| stop(&core, &call, subject::job(&core, &call).await?).await));
    let resume = Command::new(
        "job_resume",
        "Continue a failed, stopped or discarded job",
        Tier::Owner,
        core.with(resume),
    )
    .arg(subject::job_arg(core, |job| job.is_unfinished() || job.is_discarded()));
    let update = Command::new(
        "job_update",
        "Bring a job up to its branch's new tip, check it and report it",
        Tier::Owner,
        core.with(update),
    )
    .arg(subject::job_arg(core, |job| {
        !job.is_active() && (job.shippable().is_some() || job.goal.pull_branch.is_some())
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
    .arg(subject::job_arg(core, |job| !job.is_removed()))
    .with_files();
    let discard = Command::new("job_discard", "Drop a job's unshipped work", Tier::Owner, core.with(discard))
        .arg(subject::job_arg(core, |job| !job.is_active() && job.is_unshipped()))
        .prepare(core.with(async |core, call| {
            let job = subject::job(&core, &call).await?;
            subject::check_at_rest(&job).map(|()| call.pin(TURN_PIN, job.turn.number))
        }));
    let working = [resume, update, check, amend]
        .map(|command| command.needs_disk().routine())
        .into_iter()
        .chain([discard]);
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
    requests::stop(core, job.id, call.caller().person.clone()).await?;
    let text = format!("{} is stopped. Nothing of it is running, and its work is kept.", job.name());
    let message = Message::new(text).data(json!({ "job": job.id, "stopped": true }));
    // In its own thread, the job's last message has just said so.
    let was_told = job.own_thread() == Some(&call.caller().place);
    Ok(Reply::new(if was_told { message.repetition() } else { message }))
}

/// Changes the call's job and stores the result together.
async fn change(
    core: &Core,
    call: &Call,
    act: impl FnOnce(&Core, &Tx<'_>, Job, &Caller) -> Result<Reply> + Send + 'static,
) -> Result<Reply> {
    let id = subject::job(core, call).await?.id;
    let core = core.clone();
    let caller = call.caller().clone();
    call.commit(move |tx| act(&core, tx, Job::load(tx, id)?, &caller)).await
}

async fn resume(core: Core, call: Call) -> Result<Reply> {
    change(&core, &call, |core, tx, mut job, caller| {
        requests::ask(core, tx, &mut job, caller, Request::Resume)?;
        under_way(&job, caller, "goes on")
    })
    .await
}

async fn update(core: Core, call: Call) -> Result<Reply> {
    change(&core, &call, |core, tx, mut job, caller| {
        requests::ask(core, tx, &mut job, caller, Request::Update)?;
        under_way(&job, caller, "is being updated")
    })
    .await
}

async fn check(core: Core, call: Call) -> Result<Reply> {
    change(&core, &call, |core, tx, mut job, caller| {
        requests::ask(core, tx, &mut job, caller, Request::Check)?;
        if RepoEnvironment::in_force(core, tx, &job.repo)?.checks.is_empty() {
            return Err(Error::user(format!("{} has no checks. `repo_checks` sets them.", job.repo)));
        }
        under_way(&job, caller, "is being checked")
    })
    .await
}

async fn amend(core: Core, call: Call) -> Result<Reply> {
    let note = call.required("note")?.to_owned();
    let material = call.material();
    let is_fix = call.pinned(FIX_PIN).is_some();
    change(&core, &call, move |core, tx, job, caller| {
        reports::supersede(tx, job.id, &format!("{} requested changes.", caller.person.name))?;
        if let Some(span) = job.shippable().filter(|_| is_fix)
            && let Some(run) = checks::stored(core, tx, &job, span.tip)?
        {
            journal::tell(tx, job.id, &run.failures_for_worker())?;
        }
        let job = requests::pass_on(core, tx, job.id, caller, &note, &material.files)?;
        tx.post(
            job.place()?,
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
    let is_at_stake = job.workspace.holds_work();
    Ok(is_at_stake
        .then(|| Hold::card("hold", message, Approvers::named(access::ANSWERERS, job.repo.as_str()))))
}

async fn discard(core: Core, call: Call) -> Result<Reply> {
    let id = subject::job(&core, &call).await?.id;
    let turn = serde_json::from_value(call.pinned(TURN_PIN).cloned().unwrap_or_default())?;
    let reply = change(&core, &call, move |core, tx, mut job, caller| {
        let undo = if job.shippable().is_some() { " `job_resume` brings its commits back." } else { "" };
        core.apply(tx, &mut job, Event::Discard { by: caller.person.clone(), turn })?;
        let facts = json!({ "job": id, "sha": job.saved().map(|span| span.tip) });
        tx.audit(Some(&caller.person), "job.discarded", facts)?;
        let text = Text::prose(&format!("Job {id} is discarded.{undo}"));
        Ok(Reply::new(Message::new(text).data(json!({ "job": id }))))
    })
    .await?;
    cleanup::close(&core, id).await;
    Ok(reply)
}
