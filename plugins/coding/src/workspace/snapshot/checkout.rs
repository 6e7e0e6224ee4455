//! The snapshot of a repository that has no setup: a plain checkout. It saves time only where there are overlays.

use std::time::Duration;

use threadwright_shelf::{Repo, Sha};
use threadwright_worker::sandbox;

use super::label::Reuse;
use super::{Restored, SnapshotCache};
use crate::context::Core;
use crate::model::{Failure, Job};
use crate::workspace::recipe::RepoEnvironment;

/// Whoever takes longer is most likely a proof that is installing, and a job had better make its own checkout.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// Makes it in the background, so that not even a repository's first job waits for a checkout.
pub(crate) fn check_out_ahead(core: &Core, repo: Repo) {
    let maker = core.clone();
    core.host.spawn(async move {
        let make = async {
            let recipe = RepoEnvironment::of(&maker, repo.name()).await.ok()?;
            let snapshots = SnapshotCache::of_repo(&maker, repo.name(), &recipe).await?;
            let newest = repo.head().await.ok()?.tip?;
            snapshots.check_out_if_needed(newest, None).await;
            Some(())
        };
        tokio::select! {
            () = maker.host.stopping() => {}
            _ = Box::pin(make) => {}
        }
    });
}

impl SnapshotCache {
    /// Makes one of upstream's `newest` commit, unless there is one that `job` can start from.
    pub async fn check_out_if_needed(&self, newest: Sha, job: Option<&Job>) {
        let will_do = async || match (self.label().await, job) {
            (Some(label), Some(job)) => {
                self.reuse(job, &label, newest).await.is_ok_and(|it| it == Reuse::All)
            }
            (label, _) => label.is_some(),
        };
        if self.has_steps() || !self.has_overlays().await || will_do().await {
            return;
        }
        let Ok(_making) = tokio::time::timeout(LONGEST_WAIT, self.slot.making.lock()).await else { return };
        if !will_do().await
            && let Err(Failure { why, output, .. }) = Box::pin(self.check_out(newest)).await
        {
            tracing::info!(output, "{} has no snapshot: {why}", self.repo.name());
        }
    }

    async fn check_out(&self, commit: Sha) -> Result<(), Failure> {
        self.core.repo(self.repo.name())?;
        let draft = self.core.cache_folder(self.repo.name()).join("draft");
        sandbox::remove_state(&draft).await?;
        let make = async {
            let uses_lfs = self.repo.fetch_lfs(commit).await?;
            let sandbox = self.start(&draft).await?;
            let checked_out = self.steps(&sandbox).check_out_for_all(commit, uses_lfs).await;
            sandbox.stop().await;
            checked_out?;
            self.capture(&draft, commit, &Restored::default(), None).await
        };
        let made = make.await;
        sandbox::remove_state(&draft).await?;
        made
    }
}
