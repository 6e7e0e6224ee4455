//! `job_import`: a person hands a job their own commits, as a bundle or as patches.

use serde_json::json;
use threadwright_host::{Call, Command, Error, Reply, Result, Share, Tier, Upload};
use threadwright_shelf::{JobRepo, Sha};

use super::guarded;
use super::start::under_way;
use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::model::{Job, Request};
use crate::service::requests;

const NO_FILE: &str = "Attach a git bundle or a patch. On Discord, choose `job_import` under `/more` with no \
arguments, and its form takes the file. At the terminal, `attach PATH` comes first.";

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let about = "Add your own commits to a job, from an attached git bundle or patch";
    let import = Command::new("job_import", about, Tier::Owner, core.with(import))
        .arg(subject::job_arg(core, |job| !job.is_active() && !job.is_removed()))
        .with_files();
    vec![guarded(core, Right::Start, import.routine().needs_disk().repeatable())]
}

async fn import(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    subject::check_at_rest(&job)?;
    let mut files = call.material().files;
    files.retain(|file| !file.name.ends_with("0000-cover-letter.patch"));
    if files.is_empty() {
        return Err(Error::user(NO_FILE));
    }
    // That is the order of a series from `git format-patch`.
    files.sort_by(|one, other| one.name.cmp(&other.name));
    let commits = core.commits_of(&job).await?;
    let head = commits.repo().fetch().await.map_err(Error::user)?;
    let own = job.saved().map(|span| span.tip).or(job.target.as_ref().and_then(|target| target.base));
    let start =
        own.or(head.tip).ok_or_else(|| Error::user(format!("{} has no commits to build on.", job.repo)))?;
    let mut tip = start;
    for file in &files {
        let read = commit_file(&core, &call, &commits, file, tip, files.len() == 1).await;
        tip = read.map_err(|why| Error::user(format!("`{}` was not imported. {why}", file.name)))?;
    }
    match commits.merge_base(start, tip).await.map_err(Error::user)? {
        None => {
            return Err(Error::user(format!(
                "Those commits share no history with {}. Make them on top of the bundle from `job_export`.",
                job.repo
            )));
        }
        Some(shared) if shared == tip => {
            return Err(Error::user(format!("Job {} has those commits already.", job.id)));
        }
        Some(shared) if shared != start => check_only_adds(&core, &commits, &job, shared, tip).await?,
        Some(_) => {}
    }
    commits.pin(start).await.map_err(Error::user)?;
    let caller = call.caller().clone();
    call.commit(move |tx| {
        let mut job = Job::load(tx, job.id)?;
        requests::ask(&core, tx, &mut job, &caller, Request::Import(tip))?;
        tx.audit(Some(&caller.person), "job.imported", json!({ "job": job.id, "sha": tip }))?;
        under_way(&job, &caller, "takes up your commits")
    })
    .await
}

/// Fails if `tip` has another version of a commit of the job's above `fork`. Rebased on the original, an
/// amended commit would lose what was taken out of it.
async fn check_only_adds(core: &Core, commits: &JobRepo, job: &Job, fork: Sha, tip: Sha) -> Result<()> {
    let Some(span) = job.shippable() else { return Ok(()) };
    let bots_email = core.config().author_email.clone();
    let find = async {
        let repo = commits.repo();
        let goal = repo.branch_tip(job.goal.branch.as_ref().unwrap_or(&repo.default_branch())).await?;
        let ours = commits.changes(span.base, span.tip, 0).await?.commits;
        for commit in commits.changes(Some(fork), tip, 0).await?.commits {
            let mut handed_in = job.handover.taken.iter().chain(&job.handover.imported);
            let is_unchanged = handed_in.any(|it| it.sha == commit.sha);
            let is_upstream = match goal {
                Some(goal) => commits.is_ancestor(commit.sha, goal).await?,
                None => false,
            };
            let is_a_version =
                commit.author_email == bots_email || ours.iter().any(|it| it.subject == commit.subject);
            if is_a_version && !is_unchanged && !is_upstream {
                return Ok(Some(commit.sha));
            }
        }
        Ok::<_, threadwright_shelf::Error>(None)
    };
    match find.await.map_err(Error::user)? {
        Some(sha) => Err(Error::user(format!(
            "Nothing was imported: `{}` is another version of one of the job's commits. Make your changes as new \
             commits on top of a fresh `job_export`, or amend on a branch from `job_share`.",
            sha.short()
        ))),
        None => Ok(()),
    }
}

/// Returns the tip of the commits that a file holds, or that it makes on top of `onto`.
async fn commit_file(
    core: &Core,
    call: &Call,
    commits: &JobRepo,
    file: &Upload,
    onto: Sha,
    is_alone: bool,
) -> Result<Sha> {
    let path = core.host.upload_path(file);
    let bytes = tokio::fs::read(&path).await?;
    if bytes.starts_with(b"# v2 git bundle") || bytes.starts_with(b"# v3 git bundle") {
        if !is_alone {
            return Err(Error::user("Send a bundle by itself."));
        }
        return commits.import_persons_bundle(&path).await.map_err(Error::user);
    }
    let config = core.config();
    let author = (call.caller().person.name.as_str(), config.author_email.as_str());
    let subject = format!("Apply {}", file.name);
    commits.apply_patch(onto, &bytes, author, &subject).await.map_err(Error::user)
}
