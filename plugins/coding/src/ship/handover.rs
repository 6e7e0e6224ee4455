//! What people have pushed to a job's shared branch.

use threadwright_host::{Error, Result};
use threadwright_shelf::{JobRepo, Sha};

use crate::context::Core;
use crate::model::Job;

/// The job's commits, talking to this fork or else to upstream.
pub(super) async fn commits_at(core: &Core, job: &Job, fork: Option<&str>) -> Result<JobRepo> {
    let commits = core.commits_of(job).await?;
    fork.map_or(Ok(commits.clone()), |url| commits.at_fork(url)).map_err(Error::user)
}

/// Asks the remote where a branch stands, and keeps that commit for the job.
pub(super) async fn fetch_tip(commits: &JobRepo, branch: &str, is_in_fork: bool) -> Result<Option<Sha>> {
    let fetch = async {
        commits.repo().fetch().await?;
        if is_in_fork {
            return commits.fetch_ref(&format!("refs/heads/{branch}")).await;
        }
        let Some(tip) = commits.repo().branch_tip(branch).await? else { return Ok(None) };
        commits.pin(tip).await.map(|()| Some(tip))
    };
    fetch.await.map_err(Error::user)
}

/// The tip of the job's shared branch, if people have added to it or taken from it since the job last saw it.
pub(crate) async fn incoming(core: &Core, job: &Job) -> Result<Option<Sha>> {
    let Some(shared) = &job.handover.shared else { return Ok(None) };
    let commits = commits_at(core, job, shared.fork.as_deref()).await?;
    let Some(tip) = fetch_tip(&commits, &shared.branch, shared.fork.is_some()).await? else {
        return Ok(None);
    };
    Ok((tip != shared.seen).then_some(tip))
}

/// Fails if a push of this job would leave behind what people have pushed for it, or for a job that it stacks.
pub(super) async fn check_none_left_behind(core: &Core, job: &Job) -> Result<()> {
    for id in job.stacked().iter().map(|part| part.job).chain([job.id]) {
        let job = core.job(id).await?;
        if !job.is_shipped() && incoming(core, &job).await?.is_some() {
            return Err(Error::user(format!(
                "People have pushed to the shared branch of job {id}. Nothing was pushed. `repo_report` takes up \
                 their commits."
            )));
        }
    }
    Ok(())
}
