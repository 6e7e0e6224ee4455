//! Snapshots: a sandbox's folders as `setup` and `warm` left them on upstream's newest commit, before any worker.
//!
//! A repository has one at a time, on which jobs and checks get an overlay, or else a copy. An older one stays while
//! an overlay lies on it. Whatever fails here, the job starts from nothing instead.

mod checkout;
mod label;
mod observed;
mod removal;
mod restore;

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use threadwright_shelf::{Repo, RepoName, Sha};
use threadwright_worker::sandbox::{Backend, Sandbox, Snapshots};
use tokio::sync::OwnedMutexGuard;

pub(crate) use checkout::check_out_ahead;
pub(crate) use observed::UsedFiles;
pub(crate) use removal::{remove_caches, remove_unused, size_of, sweep_hourly};
pub(crate) use restore::Restored;

use crate::config::RepoConfig;
use crate::context::Core;
use crate::live::Slot;
use crate::model::{Failure, Job};
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::steps::Steps;
use label::Label;

/// A job's turn to make the snapshot, for which later jobs wait.
pub(crate) type SnapshotLock = OwnedMutexGuard<()>;

fn slot(core: &Core, repo: &RepoName) -> Arc<Slot> {
    core.snapshots.slot(repo, || core.cache_folder(repo))
}

/// Those of all repositories.
pub(crate) fn all(core: &Core) -> threadwright_host::Result<Snapshots> {
    Ok(core.crew()?.sandboxes().snapshots(core.host.data_dir().join("snapshots")))
}

/// `None` if someone else is making one.
pub(crate) fn begin_making(core: &Core, repo: &RepoName) -> Option<SnapshotLock> {
    Arc::clone(&slot(core, repo).making).try_lock_owned().ok()
}

/// A job's right to its repository's snapshots.
#[derive(Clone)]
pub(crate) struct SnapshotCache {
    core: Core,
    all: Snapshots,
    repo: Repo,
    slot: Arc<Slot>,
    config: Arc<RepoConfig>,
    recipe: RepoEnvironment,
    fingerprint: String,
}

impl SnapshotCache {
    /// `None` for a stranger's code and for readers, since a snapshot holds private files and tokens.
    pub async fn open(core: &Core, job: &Job, recipe: &RepoEnvironment) -> Option<Self> {
        if job.is_untrusted || job.is_reader() {
            return None;
        }
        Self::of_repo(core, &job.repo, recipe).await
    }

    async fn of_repo(core: &Core, name: &RepoName, recipe: &RepoEnvironment) -> Option<Self> {
        let config = Arc::new(recipe.added_to(&core.repo_config(name)));
        // Only there do a sandbox's folders lie on this disk, and have the same paths in every job.
        let is_local = core.crew().ok()?.sandboxes().backend() == Backend::Bubblewrap;
        if !config.snapshots || !is_local {
            return None;
        }
        Some(Self {
            core: core.clone(),
            all: all(core).ok()?,
            repo: core.repo(name).ok()?,
            slot: slot(core, name),
            fingerprint: label::fingerprint(core, name, recipe).await.ok()?,
            recipe: recipe.clone(),
            config,
        })
    }

    pub fn has_steps(&self) -> bool {
        label::has_steps(&self.config, &self.recipe)
    }

    /// Whether a snapshot of this commit would add anything.
    pub async fn lacks(&self, commit: Sha) -> bool {
        self.has_steps() && !self.label().await.is_some_and(|label| label.is_current_for(commit))
    }

    async fn label(&self) -> Option<Label> {
        Label::matching(&self.slot.link.read().await, &self.fingerprint).await
    }

    async fn has_overlays(&self) -> bool {
        self.all.why_no_overlays().await.is_none()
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
        self.settle(folder).await?;
        let link = self.slot.link.write().await;
        // The repository may have been removed meanwhile.
        self.core.repo(self.repo.name())?;
        if Label::matching(&link, &self.fingerprint).await.is_some_and(|it| it.is_current_for(commit)) {
            return Ok(());
        }
        let now = SystemTime::now();
        let earlier = from.label.as_ref();
        let label = Label {
            commit,
            fingerprint: self.fingerprint.clone(),
            made: now,
            set_up: earlier.filter(|_| from.is_set_up).map_or(now, |earlier| earlier.set_up),
            line_began: earlier.map_or(now, |earlier| earlier.line_began),
            used,
        };
        removal::unlink(&self.core, &link).await?;
        self.all.keep(folder, &link).await?;
        // Last, since nobody uses a snapshot that has none.
        Ok(label.write(&link).await?)
    }

    /// Readies git's own files for being shared, or after being copied.
    async fn settle(&self, folder: &Path) -> Result<(), Failure> {
        let sandbox = self.start(folder).await?;
        let settled = self.steps(&sandbox).settle().await;
        sandbox.stop().await;
        settled
    }

    /// Starts a sandbox that is no job's.
    async fn start(&self, folder: &Path) -> Result<Sandbox, Failure> {
        Ok(self.core.crew()?.sandboxes().start(super::with_mirror(&self.repo, folder)).await?)
    }

    fn steps<'a>(&self, sandbox: &'a Sandbox) -> Steps<'a> {
        Steps::new(&self.core, &self.config, &self.repo, sandbox)
    }
}
