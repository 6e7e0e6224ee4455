//! Takes a repository off the shelf, with all that the bot knows about it.

use threadwright_host::{Error, Result, Tx};
use threadwright_shelf::RepoName;

use crate::context::Core;
use crate::environment;
use crate::model::{Event, Job};
use crate::store::{grants, removals};
use crate::workspace::{cleanup, snapshot};

/// Gives up its jobs and settings. From here on it takes no new work.
pub(crate) fn begin(core: &Core, tx: &Tx<'_>, repo: &RepoName) -> Result<Vec<i64>> {
    removals::begin(tx, repo)?;
    let mut jobs = Job::select(tx, "WHERE repo = ?", [repo.key()])?;
    jobs.retain(|job| !job.is_removed());
    for job in &mut jobs {
        core.apply(tx, job, Event::RepoRemoved)?;
    }
    // Another repository may take the name, and must not inherit trust.
    environment::forget(tx, repo)?;
    tx.execute("DELETE FROM test_results WHERE repo = ?", [repo.key()])?;
    tx.execute("DELETE FROM shipping WHERE repo = ?", [repo.key()])?;
    tx.execute("DELETE FROM grants WHERE scope = ?", [grants::for_repo(repo)])?;
    Ok(jobs.iter().map(|job| job.id).collect())
}

/// Removes its files. If that fails, it stays on the shelf and can be removed again.
pub(crate) async fn finish(core: &Core, repo: &RepoName, jobs: &[i64]) -> Result<()> {
    let outcome = remove_files(core, repo).await;
    let name = repo.clone();
    core.host.write_retrying(move |tx| removals::end(tx, &name)).await?;
    for id in jobs {
        cleanup::close(core, *id).await;
    }
    outcome
}

async fn remove_files(core: &Core, repo: &RepoName) -> Result<()> {
    core.environments.halt(repo).await;
    let _no_snapshots = snapshot::remove_caches(core, repo).await?;
    match core.shelf()?.remove(repo).await {
        Ok(()) | Err(threadwright_shelf::Error::UnknownRepo { .. }) => Ok(()),
        Err(error) => Err(Error::user(error)),
    }
}

/// Finishes the removals that a crash cut off.
pub(crate) async fn reconcile(core: &Core) -> Result<()> {
    for repo in core.host.read(removals::unfinished).await? {
        if let Err(error) = finish(core, &repo, &[]).await {
            tracing::warn!(%error, "{repo} was not removed");
        }
    }
    Ok(())
}
