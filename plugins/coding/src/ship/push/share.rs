//! `job_share`: puts a reported commit on a branch of the job's own, under the rules of any other push.

use rusqlite::Connection;
use serde_json::json;
use threadwright_host::{
    Call, Command, Error, Hold, Message, Registry, Reply, Result, Share, Text, Tier, Tone,
};
use threadwright_shelf::{JobRepo, PushRequest};

use super::{is_exempt, pinned, with_approvers};
use crate::context::access::{self, Right};
use crate::context::{Core, subject};
use crate::model::{Job, Refusal, SharedBranch};
use crate::ship::handover;
use crate::ship::report::{Flag, REPORT_PIN, Report, Stored};
use crate::store::reports;

const COMMAND: &str = "job_share";
const RULE: &str = "coding.share";
const BRANCH_PIN: &str = "branch";

pub(super) fn register(core: &Core, registry: &mut Registry) {
    let about = "Put a job's commits on a branch of their own, for people to go on by hand";
    let command = Command::new(COMMAND, about, Tier::Owner, core.with(share))
        .arg(subject::job_arg(core, |job| !job.is_active() && job.shippable().is_some()))
        .routine_if(|call| call.caller().acts_on_own_words())
        .under("jobs")
        .prepare(core.with(prepare))
        .repeatable();
    registry.command(access::guarded(core, Right::Ship, command));
    registry.hold_rule(RULE, core.with(hold));
}

/// Pins the report and the branch, so that the card and the push are about the same thing.
async fn prepare(core: Core, call: Call) -> Result<Call> {
    let job = subject::job(&core, &call).await?;
    subject::check_at_rest(&job)?;
    let tip = job.shippable().ok_or_else(|| job.explain(Refusal::NothingToShip))?.tip;
    let id = job.id;
    let report = core.host.read(move |sql| {
        let stored = Stored::of_job(sql, id)?;
        let stored = stored.ok_or_else(|| {
            Error::user(format!(
                "Job {id} has no current report, so nothing was shared. `repo_report` makes one."
            ))
        })?;
        shareable(sql, stored.id).map(|_| stored.id)
    });
    let report = report.await?;
    // A branch is never rewritten, so commits that were rebased since get a new one.
    let commits = core.commits_of(&job).await?;
    let branch = match job.handover.shared {
        Some(shared) if commits.is_ancestor(shared.seen, tip).await.map_err(Error::user)? => shared.branch,
        _ => format!("threadwright/shared-{id}-{}", tip.short()),
    };
    Ok(call.pin(REPORT_PIN, report).pin(BRANCH_PIN, branch))
}

/// Failed checks and a branch that has moved are reasons to go on by hand, so neither stands in the way.
fn shareable(sql: &Connection, id: i64) -> Result<(Report, Job)> {
    let Stored { report, superseded, .. } = Stored::load(sql, id)?;
    let job = Job::load(sql, report.job)?;
    let is_someone_elses = report.pull.as_ref().is_some_and(|plan| plan.fork.is_some() && !plan.is_own);
    let reasons = [
        superseded,
        job.check_push(report.span.tip).err().map(|refusal| job.explain(refusal).to_string()),
        (job.is_untrusted || is_someone_elses).then(|| {
            "The job continues someone else's pull request. `job_export` gives its commits.".to_owned()
        }),
        // A forge would make it the default branch.
        report
            .span
            .base
            .is_none()
            .then(|| "The repository is empty. `job_export` gives the commits.".to_owned()),
        report.flags.iter().find(|flag| flag.kind.refuses_push()).map(Flag::sentence),
    ];
    match reasons.into_iter().flatten().next() {
        Some(why) => Err(Error::user(format!("Nothing was shared. {why}"))),
        None => Ok((report, job)),
    }
}

async fn pinned_share(core: &Core, call: &Call) -> Result<(Report, Job, String)> {
    let id = pinned(call)?;
    let (report, job) = core.host.read(move |sql| shareable(sql, id)).await?;
    let branch = call.pinned(BRANCH_PIN).and_then(|branch| branch.as_str());
    Ok((report, job, branch.ok_or_else(|| Error::fault("the share names no branch"))?.to_owned()))
}

async fn hold(core: Core, call: Call) -> Result<Option<Hold>> {
    if call.command() != COMMAND {
        return Ok(None);
    }
    let (report, job, branch) = pinned_share(&core, &call).await?;
    let caller = call.caller();
    let concerns: Vec<_> =
        report.flags.iter().filter(|flag| flag.kind.forces_card()).map(Flag::sentence).collect();
    let target = Report { branch: branch.clone(), ..report.clone() };
    let needs_card = !caller.acts_on_own_words()
        || !concerns.is_empty()
        || core.repo_config(&job.repo).second_approver
        || !is_exempt(&core, &target, &caller.person);
    if !needs_card {
        return Ok(None);
    }
    let mut text = Text::new().person(&caller.person).plain(format!(" asks to share job {}: ", job.id));
    text = text.plain(job.summary(|text| core.redact(text)));
    text = text.line().plain("Commit ").code(report.span.tip.to_string());
    text = text.line().plain("To ").code(&branch).plain(" at ").code(&report.destination);
    text = text.line().plain(&report.totals);
    // CI may run on any branch, so every flag counts here.
    text = crate::ship::report::with_flags(text, &report, None);
    let data = json!({
        "job": job.id, "repo": job.repo, "sha": report.span.tip, "base": report.span.base, "branch": branch,
        "destination": report.destination, "concerns": concerns,
    });
    let title = format!("Share on a branch of {}?", job.repo);
    let (text, approvers) = with_approvers(&core, text, job, &caller.person);
    let message = Message::new(text).title(title).data(data).tag(reports::tag(pinned(&call)?));
    Ok(Some(Hold::card("push", message, approvers)))
}

/// It can run again after a crash, since a branch that has the commit is left as it is.
async fn share(core: Core, call: Call) -> Result<Reply> {
    let (report, job, branch) = pinned_share(&core, &call).await?;
    let fork = report.pull.as_ref().and_then(|plan| plan.fork.clone());
    let commits = handover::commits_at(&core, &job, fork.as_deref()).await?;
    let tip = report.span.tip;
    let remote = handover::fetch_tip(&commits, &branch, fork.is_some()).await?;
    // An attempt that was cut off after its push has moved the branch itself.
    let was_pushed =
        remote == Some(tip) && job.handover.shared.as_ref().is_some_and(|shared| shared.branch == branch);
    if !was_pushed {
        handover::check_none_left_behind(&core, &job).await?;
    }
    check_base(&commits, &job, &report).await?;
    let is_there = match remote {
        Some(remote) => commits.is_ancestor(tip, remote).await.map_err(Error::user)?,
        None => false,
    };
    if !is_there {
        let request = PushRequest::new(tip, &branch, &report.destination, remote, &report.default_branch);
        commits.push(&request).await.map_err(Error::user)?;
    }
    let shared = SharedBranch { branch, fork, seen: tip };
    let message = job.mark(announcement(&commits, &job, &report, &shared));
    let by = call.caller().clone();
    let approver = call.approver(RULE).map(|person| person.id.clone());
    call.commit_retrying(move |tx| {
        let job = Job::change(tx, job.id, |job| {
            job.handover.shared = Some(shared);
            // Its worker must go on from the commits that people have, which the host may have rewritten.
            job.workspace.checked_out &= job.is_active() || job.workspace.unsaved;
        })?;
        let mut facts = message.data.clone();
        facts["approved_by"] = json!(approver);
        tx.audit(Some(&by.person), "job.shared", facts)?;
        if let Some(thread) = job.reachable_place(tx)?.filter(|thread| **thread != by.place) {
            tx.post(thread, message.clone())?;
        }
        Ok(Reply::new(message))
    })
    .await
}

/// A new branch carries all that is below its base, which someone may have taken off the remote on purpose.
async fn check_base(commits: &JobRepo, job: &Job, report: &Report) -> Result<()> {
    let is_published = job.goal.pull_branch.is_some() || report.started_elsewhere;
    let Some(base) = report.span.base.filter(|_| !is_published) else { return Ok(()) };
    let goal = job.goal.branch.as_ref().unwrap_or(&report.default_branch);
    for branch in [goal, &report.branch] {
        if let Some(tip) = commits.repo().branch_tip(branch).await.map_err(Error::user)?
            && commits.is_ancestor(base, tip).await.map_err(Error::user)?
        {
            return Ok(());
        }
    }
    Err(Error::user(format!(
        "Nothing was shared: `{goal}` no longer has the job's base. Run `job_update` first."
    )))
}

fn announcement(commits: &JobRepo, job: &Job, report: &Report, shared: &SharedBranch) -> Message {
    let branch = &shared.branch;
    let checkout = match &shared.fork {
        Some(_) => format!("git fetch {} {branch} && git switch -c {branch} FETCH_HEAD", report.destination),
        None if commits.repo().is_work_tree() => format!("git switch {branch}"),
        None => format!("git fetch origin && git switch {branch}"),
    };
    let text = Text::from("In your clone:").block("sh", &checkout).then(Text::prose(
        "Push your commits to that branch. The job's next turn or `repo_report` takes them up.",
    ));
    Message::new(text).title(format!("Shared: job {} · {}", job.id, job.repo)).tone(Tone::Good).data(json!({
        "job": job.id, "repo": job.repo, "sha": shared.seen, "branch": branch, "destination": report.destination,
        "checkout": checkout,
    }))
}
