//! Getting a job's report, or its commits.

use serde_json::json;
use threadwright_host::{Call, Command, Error, Message, Reply, Result, Share, Text, Tier};
use threadwright_shelf::BUNDLE_REF;

use super::guarded;
use crate::context::access::{self, Right};
use crate::context::{Core, companions, subject};
use crate::model::{Job, Request};
use crate::service::requests;
use crate::ship::{handover, report};

const LARGEST_ATTACHMENT: u64 = 8 << 20;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let report = Command::new(
        "repo_report",
        "Show exactly what pushing a job would land",
        Tier::Owner,
        core.with(report),
    )
    .arg(subject::typed_repo_arg(core).optional())
    .arg(subject::job_arg(core, |job| !job.is_active() && job.shippable().is_some()))
    .first_step(3, "shows what changed, as the job's last message does. Press Push there to land it");
    let export = Command::new(
        "job_export",
        "Get a job's commits as a git bundle for your own clone",
        Tier::Owner,
        core.with(export),
    )
    .arg(subject::job_arg(core, |job| job.saved().is_some()))
    .private();
    [report, export].map(|command| guarded(core, Right::Watch, command.routine().repeatable())).into()
}

/// The job that is named, or the thread's, or the repository's latest unshipped one.
async fn job_to_report(core: &Core, call: &Call) -> Result<Job> {
    let named =
        call.args().text("repo").map(|repo| core.repo(repo)).transpose()?.map(|repo| repo.name().clone());
    if call.args().integer("job").is_some() || subject::job_if_any(core, call).await?.is_some() {
        let job = subject::job(core, call).await?;
        return match named.filter(|repo| *repo != job.repo) {
            Some(repo) => {
                Err(Error::user(format!("Job {} is not a job of {repo}. `job_list` shows them.", job.id)))
            }
            None => Ok(job),
        };
    }
    let named = named.or(core.config().binding(call.caller()).map(|binding| binding.repo.clone()));
    let mut repos: Vec<_> = core.shelf()?.list().iter().map(|repo| repo.name().clone()).collect();
    repos.retain(|repo| {
        named.as_ref().is_none_or(|named| named == repo) && access::may_list(core, call, repo)
    });
    let [repo] = &repos[..] else { return Err(Error::user("Say which `repo`. `repo_list` shows them.")) };
    let name = repo.clone();
    let mut jobs = core.host.read(move |sql| Job::open_in(sql, &name)).await?;
    jobs.retain(|job| (job.is_active() && !job.is_reader()) || job.shippable().is_some());
    jobs.retain(|job| companions::may_be_shown(core, job, call.caller()));
    jobs.sort_by_key(|job| (job.shippable().is_some(), job.id));
    jobs.pop().ok_or_else(|| {
        Error::user(format!("{repo} has nothing to ship. `repo_task` or `repo_run` makes a change."))
    })
}

async fn report(core: Core, call: Call) -> Result<Reply> {
    let job = job_to_report(&core, &call).await?;
    subject::check_at_rest(&job)?;
    let turn = job.turn.number;
    let job = with_peoples_commits(&core, &call, job).await?;
    let draft = report::draft(&core, &job, report::Remote::Ask).await?;
    let place = call.caller().place.clone();
    call.commit(move |tx| {
        let job = Job::load(tx, job.id)?;
        let message = draft.publish(&core, tx, &job)?;
        if job.turn.number == turn {
            core.copy_to_results(tx, &job, &place, &message)?;
        } else if job.own_thread() == Some(&place) {
            // The turn that took up people's commits has just ended with this report.
            return Ok(Reply::new(message.repetition()));
        }
        Ok(Reply::new(message))
    })
    .await
}

/// Has the job take up and check what people have pushed to its shared branch, and waits for that.
async fn with_peoples_commits(core: &Core, call: &Call, job: Job) -> Result<Job> {
    if job.shippable().is_none() || job.workspace.unsaved || handover::incoming(core, &job).await?.is_none() {
        return Ok(job);
    }
    let mut caller = call.caller().clone();
    // The result of this call is all that its caller waits for.
    caller.ticket = None;
    let asker = core.clone();
    let begin = core.host.write(move |tx| {
        let mut job = Job::load(tx, job.id)?;
        requests::ask(&asker, tx, &mut job, &caller, Request::Check).map(|()| job)
    });
    let job = begin.await?;
    let job = requests::until_turn_is_over(core, job.id, job.turn.number).await?;
    subject::check_at_rest(&job).map(|()| job)
}

async fn export(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    let span = job
        .saved()
        .or(job.before_update())
        .ok_or_else(|| Error::user(format!("Job {} has no saved commits ({}).", job.id, job.standing())))?;
    let name = format!("job-{}.bundle", job.id);
    let path = core.job_folder(job.id).join(&name);
    core.commits_of(&job).await?.export_bundle(span.base, span.tip, &path).await.map_err(Error::user)?;
    let text = Text::from("In an up-to-date clone, this makes a branch of the job's commits:")
        .block("sh", format!("git fetch {name} {BUNDLE_REF}:job-{}", job.id))
        .plain("On the bot's machine the file is ")
        .code(path.display().to_string());
    let mut message = Message::new(text)
        .title(job.title())
        .data(json!({ "job": job.id, "sha": span.tip, "path": path, "ref": BUNDLE_REF }));
    if tokio::fs::metadata(&path).await?.len() > LARGEST_ATTACHMENT {
        message.text = message.text.line().plain("It is too large to attach.");
        return Ok(Reply::new(message));
    }
    Ok(Reply::new(message.file(name, tokio::fs::read(&path).await?)))
}
