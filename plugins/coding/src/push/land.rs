//! The push itself, and what is stored about its outcome.

use serde_json::json;
use threadwright_host::{Call, Error, Message, Reply, Result, Text, Tone, Tx};
use threadwright_shelf::PushError;

use super::{RULE, pinned, pushable};
use crate::core::Core;
use crate::job::{Fate, Job, Shipped, Span};
use crate::pull::{self, Mode, Published};
use crate::report::{self, Report, Stored};
use crate::{Moment, upkeep};

pub(super) async fn run(core: Core, call: Call) -> Result<Reply> {
    let (id, call_id, checker) = (pinned(&call)?, call.id(), core.clone());
    let begin = core.host.write(move |tx| {
        let (report, mut job) = pushable(&checker, tx, id)?;
        job.pushing = Some(call_id);
        job.save(tx).map(|()| (report, job))
    });
    let (report, job) = begin.await?;
    if report.pull.as_ref().is_some_and(|plan| plan.number.is_some()) && pull::is_closed(&core, &job).await {
        let why = "Its pull request is no longer open. Nothing was pushed. Make a new report.".to_owned();
        return refuse(&core, &call, report, Refused { why, is_stale: true, needs_update: false }).await;
    }
    let outcome = match pull::commits(&core, &job, report.pull.as_ref()).await {
        Ok(commits) => commits.push(&report.request()).await,
        Err(error) => return refuse(&core, &call, report, Refused::plain(error)).await,
    };
    match outcome {
        Ok(_) => land(&core, &call, report).await,
        Err(PushError::UnknownOutcome(cause)) => ask_remote(&core, &call, report, &job, &cause).await,
        Err(error) => {
            let needs_update =
                matches!(error, PushError::TipChanged { .. } | PushError::NotFastForward { .. });
            let is_stale = needs_update
                || matches!(
                    error,
                    PushError::DestinationChanged { .. } | PushError::DefaultBranchChanged { .. }
                );
            refuse(&core, &call, report, Refused { why: error.to_string(), is_stale, needs_update }).await
        }
    }
}

/// Settles a push that was in flight when the host died. It is never sent again.
pub(super) async fn recover(core: Core, call: Call) -> Result<Reply> {
    let id = pinned(&call)?;
    let report = core.host.read(move |sql| Stored::load(sql, id)).await?.report;
    let job = core.job(report.job).await?;
    if job.pushing != Some(call.id()) {
        return Err(Error::user(
            "The bot restarted before the push began, so nothing was pushed. Push again.",
        ));
    }
    ask_remote(&core, &call, report, &job, "The bot restarted.").await
}

async fn ask_remote(core: &Core, call: &Call, report: Report, job: &Job, cause: &str) -> Result<Reply> {
    let landed = async {
        pull::commits(core, job, report.pull.as_ref())
            .await?
            .landed(&report.branch, report.span.tip)
            .await
            .map_err(Error::user)
    };
    let why = match landed.await {
        Ok(true) => return land(core, call, report).await,
        Ok(false) => {
            format!("The push was cut off, and the remote says that it did not land. Push again. {cause}")
        }
        Err(error) => format!(
            "The push was cut off, and whether it landed is unknown. `repo_report` finds out once the remote answers. {error}"
        ),
    };
    refuse(core, call, report, Refused::plain(why)).await
}

#[derive(Clone)]
struct Refused {
    why: String,
    /// Whether the report no longer describes the remote.
    is_stale: bool,
    needs_update: bool,
}

impl Refused {
    fn plain(why: impl ToString) -> Self {
        Self { why: why.to_string(), is_stale: false, needs_update: false }
    }
}

/// Stores an outcome with the call's result. The job would stay locked if a full disk could make that fail.
async fn conclude(
    core: &Core,
    call: &Call,
    store: impl FnOnce(&Tx<'_>) -> Result<Reply> + Clone + Send + 'static,
) -> Result<Reply> {
    loop {
        match call.commit(store.clone()).await {
            Err(Error::DiskFull) => tokio::time::sleep(std::time::Duration::from_secs(1)).await,
            outcome => {
                core.queue.wake();
                return outcome;
            }
        }
    }
}

async fn refuse(core: &Core, call: &Call, report: Report, refused: Refused) -> Result<Reply> {
    let (by, teller) = (call.caller().person.clone(), core.clone());
    conclude(core, call, move |tx| {
        let job = Job::change(tx, report.job, |job| job.pushing = None)?;
        let facts = json!({ "job": job.id, "repo": job.repo, "sha": report.span.tip, "branch": report.branch, "why": refused.why });
        tx.audit(Some(&by), "push.refused", facts.clone())?;
        let mut message = Message::new(Text::prose(&refused.why)).title(format!("Not pushed: job {} · {}", job.id, job.repo));
        if report.pull.is_none() && refused.why.to_lowercase().contains("protected branch") {
            message = pull::offer(&teller, &job.repo, Mode::PullRequest, &format!("`{}` is protected.", report.branch), message);
        }
        if refused.is_stale {
            report::supersede(tx, job.id, &refused.why.replace(" Nothing was pushed.", ""))?;
        }
        if refused.needs_update {
            message = message.button(report::update_button(job.id)).tag(job.buttons_tag());
        }
        Ok(Reply::failure(message.data(facts)))
    })
    .await
}

async fn land(core: &Core, call: &Call, report: Report) -> Result<Reply> {
    let (teller, caller, approver, id) =
        (core.clone(), call.caller().clone(), call.approver(RULE).cloned(), report.job);
    let is_work_tree = core.repo(&report.repo).is_ok_and(|repo| repo.is_work_tree());
    let job = core.job(id).await?;
    let published = Published::after(core, &job, &report).await;
    let mut stacked = job.stacked().to_vec();
    stacked.retain(|part| !report.left_out.contains(&part.job));
    let ids: Vec<_> = stacked.iter().map(|part| part.job).chain([id]).collect();
    let reply = conclude(core, call, move |tx| {
        published.store(&teller, tx, &report, Some(&caller.place))?;
        let job = Job::change(tx, id, |job| job.pushing = None)?;
        if let Some(saved) = job.saved {
            mark_shipped(tx, id, &report.branch, saved, if report.pull.is_some() { "It has been pushed." } else { "It has landed." })?;
        }
        for part in &stacked {
            mark_shipped(tx, part.job, &report.branch, part.span, &format!("Landed as part of job {id}."))?;
        }
        let mut facts = json!({
            "job": id, "repo": report.repo, "sha": report.span.tip, "base": report.span.base, "branch": report.branch,
            "destination": report.destination, "previous_tip": report.expected_tip, "asked_by": job.asker.id,
            "pushed_by": caller.person.id, "approved_by": approver.as_ref().map(|person| &person.id),
        });
        if let Some(pull) = &published.pull {
            facts["pull_request"] = json!(pull);
        }
        tx.audit(Some(&caller.person), "push.landed", facts.clone())?;
        tx.emit("push.landed", facts.clone())?;
        let mut text = Text::new().code(&report.branch).plain(" is now at ").code(report.span.tip.to_string());
        text = text.plain(format!(" ({}).", report.totals)).line();
        text = match &approver {
            Some(person) => text.plain("Approved by ").person(person).plain("."),
            None if report.pull.is_some() => text.plain("Pushed by ").person(&caller.person).plain(", as the config allows."),
            None => text.plain("Pushed by ").person(&caller.person).plain(" under the owner policy."),
        };
        text = published.show(&report, text);
        if is_work_tree {
            text = text.line().plain("Your files are untouched. To take it, run this in ").code(&report.destination);
            text = text.block("sh", format!("git merge {}", report.branch));
        }
        let message = Message::new(text).title(format!("Pushed: job {id} · {}", report.repo)).tone(Tone::Good).data(facts);
        let message = teller.worded(Moment::Landed, message);
        teller.copy_to_results(tx, &job, &caller.place, &message)?;
        if let Some(thread) = job.reachable_place(tx)?.filter(|thread| **thread != caller.place) {
            tx.post(thread, message.clone())?;
        }
        Ok(Reply::new(message))
    })
    .await?;
    for id in ids {
        upkeep::close(core, id).await;
    }
    Ok(reply)
}

/// Notes that a job's commits are upstream, unless it has made others since.
pub(crate) fn mark_shipped(tx: &Tx<'_>, id: i64, branch: &str, span: Span, why: &str) -> Result<()> {
    let mut job = Job::load(tx, id)?;
    if job.saved != Some(span) || job.state == crate::job::State::Running {
        return Ok(());
    }
    report::supersede(tx, id, why)?;
    tx.retire(&job.buttons_tag(), why)?;
    (job.fate, job.shipped) = (Fate::Shipped, Some(Shipped { branch: branch.to_owned(), span }));
    if !job.workspace.has_strays && !job.workspace.unsaved {
        job.release_workspace();
    }
    if job.is_active() {
        job.reopen();
    }
    job.save(tx)
}
