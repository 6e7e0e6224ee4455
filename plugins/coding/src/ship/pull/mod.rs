//! Shipping by pull request, and following what becomes of a push on its forge. Without a forge for the remote,
//! only the branch is pushed.

pub(crate) mod access;
pub(crate) mod auto_fix;
mod describe;
pub(crate) mod follow;
mod mode;
mod news;
mod offer;
mod publish;
pub(crate) mod quote;
pub(crate) mod replies;
pub(crate) mod start;
mod template;

use serde::{Deserialize, Serialize};
use threadwright_forge::{Forges, Project, Pull, PullState};
use threadwright_host::{Error, Result, Text};
use threadwright_shelf::{JobRepo, RepoName};

pub(crate) use access::lend_tokens;
pub(crate) use offer::{Barrier, with_proposal};
pub(crate) use publish::Published;

use crate::config::Mode;
use crate::context::Core;
use crate::model::{Job, PullBranch, PullLink};

impl PullLink {
    fn of(pull: &Pull) -> Self {
        Self { number: pull.number, url: pull.url.clone() }
    }

    pub fn show(&self) -> Text {
        Text::new().link(format!("Pull request #{}", self.number), &self.url)
    }
}

/// What a report says of the pull request that its push is for. A stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// The branch that is asked to take the change.
    pub into: String,
    pub fork: Option<String>,
    pub is_own: bool,
    pub number: Option<u64>,
    pub has_forge: bool,
    /// The issue that a new pull request closes.
    #[serde(default)]
    pub closes: Option<u64>,
}

impl Plan {
    pub fn sentence(&self) -> String {
        match self.number {
            Some(number) => format!("This adds to pull request #{number} into `{}`.", self.into),
            None if self.has_forge => {
                let closing =
                    self.closes.map(|issue| format!(", which closes issue #{issue}")).unwrap_or_default();
                format!("This is for a pull request into `{}`{closing}.", self.into)
            }
            None => format!("This only pushes a branch, for you to merge into `{}`.", self.into),
        }
    }
}

/// The repository on its forge, if config has that forge.
pub(crate) fn project(core: &Core, repo: &RepoName) -> Result<Option<Project>> {
    let Some(forges) = core.host.service::<Forges>() else { return Ok(None) };
    forges.project(core.repo(repo)?.url()).map_err(Error::user)
}

/// The job's commits, talking to the plan's fork if it has one.
pub(crate) async fn commits(core: &Core, job: &Job, plan: Option<&Plan>) -> Result<JobRepo> {
    let commits = core.commits_of(job).await?;
    match plan.and_then(|plan| plan.fork.as_ref()) {
        Some(url) => commits.at_fork(url).map_err(Error::user),
        None => Ok(commits),
    }
}

/// The name of the job's next branch. It is not one that another data folder's job of this number has.
pub(crate) fn new_branch(job: &Job) -> String {
    let mark = (job.created_at.timestamp_millis() + i64::from(job.goal.ended_pulls)) & 0xf_ffff;
    format!("threadwright/job-{}-{mark:05x}", job.id)
}

/// The job's pull request as it stands, if it has one and the forge answers. A push does not wait for a forge's API.
async fn current_pull(core: &Core, job: &Job) -> Option<Pull> {
    let number = job.pull()?.number;
    let pull = project(core, &job.repo).ok()??.pull(number).await;
    pull.inspect_err(|error| tracing::warn!(%error, "a pull request could not be read")).ok()
}

pub(crate) async fn is_closed(core: &Core, job: &Job) -> bool {
    current_pull(core, job).await.is_some_and(|pull| pull.state != PullState::Open)
}

/// Has the job let go of a pull request that has ended or a branch that is gone, and follow one that was pointed at
/// another branch. Fetch first.
pub(crate) async fn refresh(core: &Core, job: &Job) -> Result<Job> {
    let Some(proposal) = &job.goal.pull_branch else { return Ok(job.clone()) };
    let repo = core.repo(&job.repo)?;
    let pull = current_pull(core, job).await;
    let is_gone =
        proposal.fork.is_none() && repo.branch_tip(&proposal.branch).await.map_err(Error::user)?.is_none();
    let has_ended = is_gone || pull.as_ref().is_some_and(|pull| pull.state != PullState::Open);
    let goal = pull.map(|pull| Some(pull.base).filter(|base| *base != repo.default_branch()));
    core.change(job.id, move |job| {
        job.goal.branch = goal.unwrap_or(job.goal.branch.take());
        if has_ended {
            job.goal.end_pull();
        }
    })
    .await
}

/// How the job would ship by pull request, or `None` if it ships directly. With `may_fork`, the bot's fork is made
/// if it is needed; without, nothing is sent and the plan names no new fork.
pub(crate) async fn plan(core: &Core, job: &Job, may_fork: bool) -> Result<Option<Plan>> {
    let into = job.goal.branch.clone().unwrap_or(core.repo(&job.repo)?.default_branch());
    let mode = Mode::of(core, &job.repo).await?;
    if job.goal.pull_branch.is_none() && mode == Mode::Direct {
        return Ok(None);
    }
    let project = project(core, &job.repo)?;
    let plan = Plan {
        into,
        fork: None,
        is_own: true,
        number: None,
        has_forge: project.is_some(),
        closes: job.goal.issue,
    };
    Ok(Some(match (&job.goal.pull_branch, project) {
        (Some(PullBranch { fork, is_own, pull, .. }), _) => Plan {
            fork: fork.clone(),
            is_own: *is_own,
            number: pull.as_ref().map(|pull| pull.number),
            ..plan
        },
        _ if mode != Mode::Fork || !may_fork => plan,
        (None, Some(project)) => {
            Plan { fork: Some(project.fork().await.map_err(Error::user)?.git_url()), ..plan }
        }
        (None, None) => return Err(no_forge(&job.repo)),
    }))
}

pub(crate) async fn uses_fork(core: &Core, job: &Job) -> Result<bool> {
    Ok(match &job.goal.pull_branch {
        Some(branch) => branch.fork.is_some(),
        None => Mode::of(core, &job.repo).await? == Mode::Fork,
    })
}

pub(crate) fn no_forge(repo: &RepoName) -> Error {
    Error::user(format!(
        "That needs the forge of {repo}. Add it to the config under `[forges]`, with a token."
    ))
}
