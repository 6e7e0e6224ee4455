//! Lets go of snapshots. One that a job's workspace lies on stays until that goes.

use std::path::Path;
use std::time::Duration;

use threadwright_host::{Error, Result};
use threadwright_shelf::RepoName;
use threadwright_worker::sandbox;

use super::label::Label;
use super::{SnapshotLock, all, slot};
use crate::context::Core;

/// Takes a repository's snapshot out of use. The caller holds the link's lock.
pub(super) async fn unlink(core: &Core, link: &Path) -> Result<()> {
    if link.is_symlink() {
        tokio::fs::remove_file(link).await?;
        let remover = core.clone();
        core.host.spawn(async move { remove_unused(&remover).await });
    }
    // Anything else there would be in the next link's way.
    sandbox::remove_state(link).await.map_err(Error::fault)
}

/// What fails is tried again by the next sweep.
pub(crate) async fn remove_unused(core: &Core) {
    let _one_at_a_time = core.snapshots.removing.lock().await;
    if let Ok(all) = all(core)
        && let Err(error) = all.remove_unused().await
    {
        tracing::warn!(%error, "an old snapshot was not removed");
    }
}

/// The bytes of disk that a repository's snapshot takes.
pub(crate) async fn size_of(core: &Core, repo: &RepoName) -> Option<u64> {
    let snapshot = slot(core, repo).link.read().await.canonicalize().ok()?;
    sandbox::measure_state(snapshot).await.ok()
}

/// Removes all of a repository's caches. Nobody begins a snapshot until the guard is dropped.
pub(crate) async fn remove_caches(core: &Core, repo: &RepoName) -> Result<SnapshotLock> {
    let slot = slot(core, repo);
    let making = slot.making.clone().lock_owned().await;
    let link = slot.link.write().await;
    sandbox::remove_state(core.cache_folder(repo)).await.map_err(Error::fault)?;
    drop(link);
    remove_unused(core).await;
    Ok(making)
}

/// Removes the snapshots that are old or turned off, and what a crash left.
pub(crate) async fn sweep_hourly(core: Core) -> Result<()> {
    loop {
        for repo in core.shelf()?.list() {
            if let Err(error) = sweep(&core, repo.name()).await {
                tracing::warn!(%error, "an old snapshot of {} was not removed", repo.name());
            }
        }
        remove_unused(&core).await;
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

async fn sweep(core: &Core, repo: &RepoName) -> Result<()> {
    let slot = slot(core, repo);
    let Ok(_making) = slot.making.try_lock() else { return Ok(()) };
    let link = slot.link.write().await;
    let is_fresh = Label::read(&link).await.is_some_and(|label| !label.is_expired());
    if !(is_fresh && core.repo_config(repo).snapshots) {
        sandbox::remove_state(core.cache_folder(repo)).await.map_err(Error::fault)?;
    }
    Ok(())
}
