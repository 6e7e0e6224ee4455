//! Which branch a job ships to, and where that branch stands.

use threadwright_shelf::{Error, Head, Repo};

use crate::job::{Job, Target};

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

/// The job's branch, with the commit that work for it should now start from. Fetch first.
pub(crate) async fn fresh(repo: &Repo, head: &Head, job: &Job) -> Result<Target, Error> {
    let followed = match &job.branch {
        // Work for a branch that is gone must not slip onto the default one.
        Some(branch) => match repo.branch_tip(branch).await? {
            None => return Err(Error::UnknownRevision(branch.clone())),
            base => Target { branch: branch.clone(), base },
        },
        None => Target { branch: head.branch.clone(), base: head.tip },
    };
    if !repo.is_work_tree() {
        return Ok(followed);
    }
    // A push to a branch that someone has checked out would disturb their files.
    let branch = format!("threadwright/job-{}", job.id);
    Ok(Target { base: repo.branch_tip(&branch).await?.or(followed.base), branch })
}
