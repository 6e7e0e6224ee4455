//! The push itself, and what is stored about its outcome.

use std::time::Duration;

use threadwright_host::{Call, Error, Reply, Result, Tx};
use threadwright_shelf::PushError;

use super::news::{Landed, Refused};
use super::{RULE, pinned, pushable};
use crate::context::Core;
use crate::model::{Delivery, Event, Job, Landing, PushTrouble, ReplayStep};
use crate::ship::pull::{self, Published};
use crate::ship::report::{Report, Stored};
use crate::ship::{handover, order};
use crate::store::reports;
use crate::workspace::cleanup;

const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub(super) async fn run(core: Core, call: Call) -> Result<Reply> {
    let id = pinned(&call)?;
    let call_id = call.id();
    let locker = core.clone();
    let begin = core.host.write(move |tx| {
        let (report, mut job) = pushable(&locker, tx, id)?;
        locker.apply(tx, &mut job, Event::PushBegan { call: call_id, tip: report.span.tip })?;
        Ok((report, job))
    });
    let (report, job) = begin.await?;
    let outcome = push(&core, &call, report, &job).await;
    unlock_after(&core, &call, job.id, outcome).await
}

/// Settles a push that was in flight when the host died. It is never sent again.
pub(super) async fn recover(core: Core, call: Call) -> Result<Reply> {
    let id = pinned(&call)?;
    let report = core.host.read(move |sql| Stored::load(sql, id)).await?.report;
    let job = core.job(report.job).await?;
    if !matches!(job.delivery(), Delivery::Pushing { call: pusher, .. } if pusher == call.id()) {
        return Err(Error::user(
            "The bot restarted before the push began, so nothing was pushed. Push again.",
        ));
    }
    let outcome = ask_remote(&core, &call, report, &job, "The bot restarted.").await;
    unlock_after(&core, &call, job.id, outcome).await
}

/// The call does not end while its job is locked, so a lock always has a call that a restart recovers.
async fn unlock_after(core: &Core, call: &Call, job: i64, outcome: Result<Reply>) -> Result<Reply> {
    let cause = match outcome {
        Ok(_) | Err(Error::NotRunning) => return outcome,
        Err(cause) => cause,
    };
    loop {
        match core.send(job, Event::PushFailed { call: call.id() }).await {
            Ok(_) => break,
            Err(Error::NotRunning) => return Err(Error::NotRunning),
            Err(error) => tracing::error!(job, %error, "a job is still locked for its push"),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    Err(Error::user(format!(
        "The outcome of the push could not be stored. `repo_report` finds out whether it landed. {cause}"
    )))
}

async fn push(core: &Core, call: &Call, report: Report, job: &Job) -> Result<Reply> {
    if report.pull.as_ref().is_some_and(|plan| plan.number.is_some()) && pull::is_closed(core, job).await {
        let why = "Its pull request is no longer open. Nothing was pushed. `repo_report` makes a new report.";
        return refuse(core, call, report, Refused { is_stale: true, ..Refused::plain(why) }).await;
    }
    if let Err(why) = handover::check_none_left_behind(core, job).await {
        return refuse(core, call, report, Refused::plain(why)).await;
    }
    let fork_advice = pull::access::sync_fork(core, report.pull.as_ref()).await;
    let outcome = match pull::commits(core, job, report.pull.as_ref()).await {
        Ok(commits) => commits.push(&report.request()).await,
        Err(error) => return refuse(core, call, report, Refused::plain(error)).await,
    };
    match outcome {
        Ok(_) => land(core, call, report).await,
        Err(PushError::UnknownOutcome(cause)) => ask_remote(core, call, report, job, &cause).await,
        Err(error) => {
            let mut refused = Refused::of(&error);
            if !refused.is_stale && report.pull.is_none() {
                refused.barrier = pull::Barrier::behind(core, &job.repo, &report.branch, &refused.why).await;
            }
            refused.why.extend(fork_advice.map(|advice| format!("\n{advice}")));
            refuse(core, call, report, refused).await
        }
    }
}

async fn ask_remote(core: &Core, call: &Call, report: Report, job: &Job, cause: &str) -> Result<Reply> {
    let has_landed = async {
        let commits = pull::commits(core, job, report.pull.as_ref()).await?;
        commits.landed(&report.branch, report.span.tip).await.map_err(Error::user)
    };
    let why = match has_landed.await {
        Ok(true) => return land(core, call, report).await,
        Ok(false) => {
            format!("The push was cut off, and the remote says that it did not land. Push again. {cause}")
        }
        Err(error) => format!(
            "The push was cut off, and whether it landed is unknown. `repo_report` finds out once the remote \
             answers. {error}"
        ),
    };
    refuse(core, call, report, Refused::plain(why)).await
}

async fn refuse(core: &Core, call: &Call, report: Report, refused: Refused) -> Result<Reply> {
    let by = call.caller().person.clone();
    let event = Event::PushFailed { call: call.id() };
    let core = core.clone();
    let store = move |tx: &Tx<'_>| {
        let mut job = Job::load(tx, report.job)?;
        let trouble = if refused.needs_update { PushTrouble::Behind } else { PushTrouble::Refused };
        job.push_trouble = Some((report.span.tip, trouble));
        core.apply(tx, &mut job, event)?;
        if refused.is_stale {
            reports::supersede(tx, job.id, &refused.why.replace(" Nothing was pushed.", ""))?;
        } else if let Some(stored) = Stored::of_job(tx, job.id)? {
            tx.mark_failed(&reports::tag(stored.id), "Its push did not go through.")?;
        }
        let message = refused.message(&core, &job, &report);
        tx.audit(Some(&by), "push.refused", message.data.clone())?;
        Ok(Reply::failure(job.mark(message)))
    };
    call.commit_retrying(store).await
}

async fn land(core: &Core, call: &Call, report: Report) -> Result<Reply> {
    let job = core.job(report.job).await?;
    let mut stacked = job.stacked().to_vec();
    stacked.retain(|part| !report.left_out.contains(&part.job));
    let ids: Vec<_> = stacked.iter().map(|part| part.job).chain([job.id]).collect();
    let landed = Landed {
        published: Published::after(core, &job, &report).await,
        caller: call.caller().clone(),
        approver: call.approver(RULE).cloned(),
        report,
    };
    let teller = core.clone();
    let store = move |tx: &Tx<'_>| {
        let job = mark_landed(&teller, tx, &landed, &stacked)?;
        landed.announce(&teller, tx, &job).map(Reply::new)
    };
    let reply = call.commit_retrying(store).await?;
    for id in ids {
        cleanup::close(core, id).await;
    }
    Ok(reply)
}

fn mark_landed(core: &Core, tx: &Tx<'_>, landed: &Landed, stacked: &[ReplayStep]) -> Result<Job> {
    let report = &landed.report;
    landed.published.store(core, tx, report, Some(&landed.caller.place))?;
    let mut job = Job::load(tx, report.job)?;
    let event = |span, how| Event::Landed { branch: report.branch.clone(), span, how };
    if let Some(span) = job.saved() {
        let how = if report.pull.is_some() { Landing::ForPullRequest } else { Landing::Direct };
        core.apply(tx, &mut job, event(span, how))?;
    }
    for part in stacked {
        core.apply(tx, &mut Job::load(tx, part.job)?, event(part.span, Landing::InStack(job.id)))?;
    }
    if report.pull.is_none() {
        mark_others_behind(tx, report)?;
    }
    let ids: Vec<_> = stacked.iter().map(|part| part.job).chain([job.id]).collect();
    order::tell_followers(tx, &ids)?;
    Ok(job)
}

/// Notes on the branch's other jobs that it has moved, so that a board offers them Update and not Push.
fn mark_others_behind(tx: &Tx<'_>, landed: &Report) -> Result<()> {
    for mut job in Job::open_in(tx, &landed.repo)? {
        let is_for_that_branch = job.target.as_ref().is_some_and(|target| target.branch == landed.branch);
        if let Some(span) =
            job.shippable().filter(|span| is_for_that_branch && span.base != Some(landed.span.tip))
        {
            if let Some(stored) = Stored::of_job(tx, job.id)?.filter(|it| !it.report.is_behind(&job)) {
                tx.mark_failed(
                    &reports::tag(stored.id),
                    "Its branch has moved since. Run `job_update` first.",
                )?;
            }
            job.push_trouble = Some((span.tip, PushTrouble::Behind));
            job.save(tx)?;
        }
    }
    Ok(())
}
