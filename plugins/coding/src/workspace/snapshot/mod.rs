//! Snapshots: a sandbox's folders as `setup` and `warm` left them on upstream's newest commit, before any worker.
//!
//! A repository has at most one, and one spare: a private copy that is made in the background, which the next job
//! or check takes with a rename. Without `setup` or `warm` there is only a spare, which is a plain checkout. All
//! this is a cache. Whatever fails here, the job starts from nothing instead.

mod label;
mod observed;
mod restore;
mod spare;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use threadwright_host::Error;
use threadwright_shelf::{Repo, RepoName, Sha};
use threadwright_worker::sandbox::{self, Backend};
use tokio::sync::OwnedMutexGuard;

pub(crate) use observed::UsedFiles;
pub(crate) use restore::Restored;

use crate::config::RepoConfig;
use crate::context::Core;
use crate::live::Slot;
use crate::model::{Failure, Job};
use crate::workspace::recipe::RepoEnvironment;
use label::Label;

/// A job's turn to make the snapshot, for which later jobs wait.
pub(crate) type SnapshotLock = OwnedMutexGuard<()>;

fn slot(core: &Core, repo: &RepoName) -> Arc<Slot> {
    core.snapshots.slot(repo, || core.cache_folder(repo))
}

/// `None` if someone else is making one.
pub(crate) fn begin_making(core: &Core, repo: &RepoName) -> Option<SnapshotLock> {
    Arc::clone(&slot(core, repo).making).try_lock_owned().ok()
}

/// A job's right to its repository's snapshots.
#[derive(Clone)]
pub(crate) struct SnapshotCache {
    core: Core,
    repo: Repo,
    slot: Arc<Slot>,
    config: Arc<RepoConfig>,
    recipe: RepoEnvironment,
    fingerprint: String,
}

impl SnapshotCache {
    /// `None` for a stranger's code and for readers, since a snapshot holds private files and tokens.
    pub async fn open(core: &Core, job: &Job, recipe: &RepoEnvironment) -> Option<Self> {
        let config = Arc::new(recipe.added_to(&core.repo_config(&job.repo)));
        // Only there do a sandbox's folders lie on this disk, and have the same paths in every job.
        let is_local = core.crew().ok()?.sandboxes().backend() == Backend::Bubblewrap;
        if job.is_untrusted || job.is_reader() || !config.snapshots || !is_local {
            return None;
        }
        Some(Self {
            core: core.clone(),
            repo: core.repo(&job.repo).ok()?,
            slot: slot(core, &job.repo),
            fingerprint: label::fingerprint(core, job, recipe).await.ok()?,
            recipe: recipe.clone(),
            config,
        })
    }

    pub fn has_steps(&self) -> bool {
        label::has_steps(&self.config, &self.recipe)
    }

    /// Whether a snapshot of this commit would add anything.
    pub async fn lacks(&self, commit: Sha) -> bool {
        let label = Label::matching(&self.slot.snapshot.read().await, &self.fingerprint).await;
        self.has_steps() && !label.is_some_and(|label| label.is_current_for(commit))
    }

    /// Returns once whoever is making one has made it or given up, or has taken longer than a check may.
    pub async fn until_made(&self) {
        let _goes_on_regardless =
            tokio::time::timeout(self.config.check_timeout, self.slot.making.lock()).await;
    }

    /// Makes the snapshot of a stopped sandbox that ran only `setup` and `warm`, on upstream's `commit`.
    pub async fn capture(
        &self,
        folder: &Path,
        commit: Sha,
        from: &Restored,
        used: Option<UsedFiles>,
    ) -> Result<(), Failure> {
        let spare = self.slot.spare.lock().await;
        let snapshot = self.slot.snapshot.write().await;
        let now = SystemTime::now();
        let earlier = from.label.as_ref();
        if Label::matching(&snapshot, &self.fingerprint).await.is_some_and(|it| it.is_current_for(commit)) {
            return Ok(());
        }
        let label = Label {
            commit,
            fingerprint: self.fingerprint.clone(),
            made: now,
            set_up: earlier.filter(|_| from.is_set_up).map_or(now, |earlier| earlier.set_up),
            line_began: earlier.map_or(now, |earlier| earlier.line_began),
            used,
        };
        discard(&spare).await?;
        discard(&snapshot).await?;
        build(&snapshot, &label, async |draft| Ok(sandbox::copy_state(folder, draft).await?)).await
    }
}

fn draft_of(folder: &Path) -> PathBuf {
    folder.with_extension("draft")
}

/// Fills a draft, which becomes `folder` only once it is whole.
async fn build(
    folder: &Path,
    label: &Label,
    fill: impl AsyncFnOnce(PathBuf) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let draft = draft_of(folder);
    sandbox::remove_state(&draft).await?;
    if let Err(failure) = fill(draft.clone()).await {
        sandbox::remove_state(&draft).await?;
        return Err(failure);
    }
    label.write(&draft).await?;
    Ok(tokio::fs::rename(&draft, folder).await?)
}

/// Takes a folder out of use in one step, and then removes it, along with any draft that a crash left.
async fn discard(folder: &Path) -> Result<(), Failure> {
    let draft = draft_of(folder);
    sandbox::remove_state(&draft).await?;
    if folder.exists() {
        tokio::fs::rename(folder, &draft).await?;
        sandbox::remove_state(&draft).await?;
    }
    Ok(())
}

/// Removes all of a repository's caches. No snapshot or spare is made until the guard is dropped.
pub(crate) async fn remove_caches(
    core: &Core,
    repo: &RepoName,
) -> threadwright_host::Result<OwnedMutexGuard<PathBuf>> {
    let slot = slot(core, repo);
    let spare = Arc::clone(&slot.spare).lock_owned().await;
    let snapshot = slot.snapshot.write().await;
    // These first, or a crash could leave half of one under its label.
    for folder in [&*spare, &*snapshot] {
        discard(folder).await.map_err(|failure| Error::fault(failure.why))?;
    }
    sandbox::remove_state(core.cache_folder(repo)).await.map_err(Error::fault)?;
    Ok(spare)
}

pub(crate) async fn sweep_hourly(core: Core) -> threadwright_host::Result<()> {
    loop {
        for repo in core.shelf()?.list() {
            sweep(&core, repo.name()).await;
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

/// Removes a repository's snapshot and spare if they are old or turned off, and any drafts.
async fn sweep(core: &Core, repo: &RepoName) {
    let slot = slot(core, repo);
    let spare = slot.spare.lock().await;
    let snapshot = slot.snapshot.write().await;
    for folder in [&*spare, &*snapshot] {
        let is_wanted =
            core.repo_config(repo).snapshots && Label::read(folder).await.is_some_and(|it| !it.is_expired());
        let removed = match is_wanted {
            true => sandbox::remove_state(draft_of(folder)).await.map_err(Failure::from),
            false => discard(folder).await,
        };
        if let Err(failure) = removed {
            tracing::warn!("an old snapshot of {repo} was not removed: {}", failure.why);
        }
    }
}
