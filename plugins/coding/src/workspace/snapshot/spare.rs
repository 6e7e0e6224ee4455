//! Keeps one private copy ready, so that a job's start does not grow with its repository.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use threadwright_shelf::Sha;
use threadwright_worker::sandbox::Sandbox;

use super::label::Label;
use super::{SnapshotCache, build, discard};
use crate::model::Failure;
use crate::workspace;
use crate::workspace::steps::Steps;

/// The job that has just begun gets the machine first.
const HEAD_START: Duration = Duration::from_millis(250);

impl SnapshotCache {
    /// Has a spare made in the background, unless there is one.
    pub fn replenish(&self) {
        let snapshots = self.clone();
        self.core.host.spawn(async move {
            let make = async {
                tokio::time::sleep(HEAD_START).await;
                snapshots.make_spare().await
            };
            tokio::select! {
                () = snapshots.core.host.stopping() => {}
                made = Box::pin(make) => if let Err(failure) = made {
                    tracing::info!("{} has no spare workspace: {}", snapshots.repo.name(), failure.why);
                },
            }
        });
    }

    async fn make_spare(&self) -> Result<(), Failure> {
        // Whoever has the lock is making a spare, or will ask for one.
        let Ok(spare) = self.slot.spare.try_lock() else { return Ok(()) };
        // The repository may have been removed meanwhile.
        self.core.repo(self.repo.name())?;
        if Label::matching(&spare, &self.fingerprint).await.is_some() {
            return Ok(());
        }
        discard(&spare).await?;
        let snapshot = self.slot.snapshot.read().await;
        if let Some(label) = Label::matching(&snapshot, &self.fingerprint).await {
            return build(&spare, &label, async |draft| self.copy(&snapshot, &draft, label.commit).await)
                .await;
        }
        drop(snapshot);
        // It may hold a private file or a token that the config no longer gives.
        discard(&self.slot.snapshot.write().await).await?;
        let newest = self.repo.branch_tip(&self.repo.default_branch()).await?;
        let Some(commit) = newest.filter(|_| !self.has_steps()) else { return Ok(()) };
        let uses_lfs = self.repo.fetch_lfs(commit).await?;
        let fingerprint = self.fingerprint.clone();
        let now = SystemTime::now();
        let label = Label { commit, fingerprint, made: now, set_up: now, line_began: now, used: None };
        let snapshots = async |draft: PathBuf| {
            let sandbox = self.start(&draft).await?;
            let stocked = self.steps(&sandbox).snapshots(commit, uses_lfs).await;
            sandbox.stop().await;
            stocked
        };
        build(&spare, &label, snapshots).await
    }

    pub(super) async fn copy(&self, snapshot: &Path, folder: &Path, commit: Sha) -> Result<(), Failure> {
        threadwright_worker::sandbox::copy_state(snapshot, folder).await?;
        let sandbox = self.start(folder).await?;
        let settled = self.steps(&sandbox).settle(commit).await;
        sandbox.stop().await;
        settled
    }

    /// Starts a sandbox that is no job's.
    async fn start(&self, folder: &Path) -> Result<Sandbox, Failure> {
        Ok(self.core.crew()?.sandboxes().start(workspace::with_mirror(&self.repo, folder)).await?)
    }

    fn steps<'a>(&self, sandbox: &'a Sandbox) -> Steps<'a> {
        Steps::new(&self.core, &self.config, &self.repo, sandbox)
    }
}
