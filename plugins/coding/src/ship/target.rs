//! Which branch a job ships to, and where that branch stands.

use threadwright_host::Result;
use threadwright_shelf::{Error, Head, Repo, Sha};

use crate::context::Core;
use crate::model::Job;
use crate::ship::pull::{self, Plan};

/// The branch that a revision names, if it names one.
pub(crate) async fn branch_named(repo: &Repo, revision: &str) -> Result<Option<String>, Error> {
    let refs = repo.mirrored_refs().await?;
    let spellings = [Some(revision), revision.strip_prefix("refs/heads/"), revision.strip_prefix("origin/")];
    Ok(spellings
        .into_iter()
        .flatten()
        .find(|name| refs.contains_key(&format!("refs/heads/{name}")))
        .map(str::to_owned))
}

/// Where a job ships, as of the last fetch.
pub(crate) struct Route {
    pub branch: String,
    /// Where `branch` stands, if it exists.
    pub tip: Option<Sha>,
    /// The commit that new work should start from.
    pub start: Option<Sha>,
    /// Where the branch that the work is finally for stands.
    pub goal: Option<Sha>,
}

/// Fetch the mirror first. A fork that `plan` names is fetched here.
pub(crate) async fn route(core: &Core, head: &Head, job: &Job, plan: Option<&Plan>) -> Result<Route> {
    let commits = pull::commits(core, job, plan).await?;
    let find = async {
        let repo = commits.repo();
        let (goal_name, goal) = match &job.goal.branch {
            // Work for a branch that is gone must not slip onto the default one.
            Some(branch) => match repo.branch_tip(branch).await? {
                None => return Err(Error::UnknownRevision(branch.clone())),
                tip => (branch.clone(), tip),
            },
            None => (head.branch.clone(), head.tip),
        };
        let branch = match (&job.goal.pull_branch, plan) {
            (Some(proposal), _) => proposal.branch.clone(),
            (None, Some(_)) => pull::new_branch(job),
            // A push to a branch that someone has checked out would disturb their files.
            (None, None) if repo.is_work_tree() => format!("threadwright/job-{}", job.id),
            (None, None) => return Ok(Route { branch: goal_name, tip: goal, start: goal, goal }),
        };
        let tip = match plan.is_some_and(|plan| plan.fork.is_some()) {
            true => commits.fetch_ref(&format!("refs/heads/{branch}")).await?,
            false => repo.branch_tip(&branch).await?,
        };
        if tip.is_none() && job.goal.pull_branch.is_some() {
            return Err(Error::UnknownRevision(branch));
        }
        Ok(Route { branch, tip, start: tip.or(goal), goal })
    };
    find.await.map_err(threadwright_host::Error::user)
}
