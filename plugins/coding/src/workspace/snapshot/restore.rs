//! Starts a workspace from a snapshot: restore first and check out after, so that changed files are newer.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use threadwright_shelf::Sha;
use threadwright_worker::sandbox;

use super::SnapshotCache;
use super::label::{Label, Reuse};
use crate::model::{CommitRange, Failure, Job};
use crate::workspace::{self, Checkout};

/// What a new workspace starts with.
#[derive(Debug, Default)]
pub(crate) struct Restored {
    /// Of the snapshot that it came from, if any.
    pub(super) label: Option<Label>,
    /// Whether it is as setup would leave it.
    pub is_set_up: bool,
    /// If so, no snapshot can be made of it.
    pub is_overlay: bool,
}

impl SnapshotCache {
    /// Fills `folder`, which must not exist, at `span`'s tip or the job's base. [`Checkout::take_over`] comes next.
    /// `is_making` says that it is this job's turn to make the next snapshot.
    pub async fn restore(
        &self,
        job: &Job,
        span: Option<CommitRange>,
        folder: &Path,
        is_making: bool,
    ) -> Result<Restored, Failure> {
        match Box::pin(self.try_restore(job, span, folder, is_making)).await {
            Ok(restored) => Ok(restored),
            Err(Failure { why, output, .. }) => {
                tracing::info!(output, "starting without the snapshot: {why}");
                sandbox::remove_state(folder).await?;
                Ok(Restored::default())
            }
        }
    }

    async fn try_restore(
        &self,
        job: &Job,
        span: Option<CommitRange>,
        folder: &Path,
        is_making: bool,
    ) -> Result<Restored, Failure> {
        let Some(commit) = commit_of(job, span) else { return Ok(Restored::default()) };
        let link = self.slot.link.read().await;
        let Some(label) = Label::matching(&link, &self.fingerprint).await else {
            drop(link);
            return self.drop_if_outdated().await.map(|()| Restored::default());
        };
        let reuse = self.reuse(job, &label, commit).await?;
        let becomes_the_next = is_making && (reuse != Reuse::All || self.config.warm.is_some());
        let is_overlay = !becomes_the_next && self.has_overlays().await;
        if reuse == Reuse::Nothing || !(is_overlay || self.has_steps()) {
            return Ok(Restored::default());
        } else if is_overlay {
            self.all.overlay(&link, folder).await?;
        } else {
            self.all.copy(&link, folder).await?;
            self.settle(folder).await?;
        }
        drop(link);
        if label.commit != commit || span.is_some() || reuse != Reuse::All {
            if self.has_steps() {
                after_the_second_of(label.made).await;
            }
            let checkout =
                Checkout::start(&self.core, job, workspace::describe_bare(&self.core, job, folder).await?)
                    .await?;
            let moved = checkout.move_on(job, span, (label.commit, commit), reuse).await;
            checkout.sandbox.stop().await;
            moved?;
        }
        if reuse != Reuse::All {
            sandbox::keep_workspace_only(folder).await?;
        }
        // A service may make files, which must be noted as setup's are.
        let is_set_up = reuse == Reuse::All && (self.has_steps() || self.config.services.is_empty());
        Ok(Restored { label: Some(label), is_set_up, is_overlay })
    }

    /// It may hold a private file or a token that the config no longer gives.
    async fn drop_if_outdated(&self) -> Result<(), Failure> {
        let link = self.slot.link.write().await;
        if Label::matching(&link, &self.fingerprint).await.is_none() {
            super::removal::unlink(&self.core, &link).await?;
        }
        Ok(())
    }

    pub(super) async fn reuse(&self, job: &Job, label: &Label, commit: Sha) -> Result<Reuse, Failure> {
        let changes = match label.commit == commit {
            true => Vec::new(),
            false => self.core.commits_of(job).await?.changed_paths(label.commit, commit).await?,
        };
        Ok(label.reuse(&self.config, &self.recipe, &changes))
    }
}

fn commit_of(job: &Job, span: Option<CommitRange>) -> Option<Sha> {
    span.map(|span| span.tip).or(job.target.as_ref()?.base)
}

/// Some tools, Python among them, compare times in whole seconds. The margin is for the file system's coarse clock.
async fn after_the_second_of(time: SystemTime) {
    let second = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let next = UNIX_EPOCH + Duration::from_secs(second) + Duration::from_millis(1020);
    if let Ok(wait) = next.duration_since(SystemTime::now()) {
        tokio::time::sleep(wait).await;
    }
}

impl Checkout {
    async fn move_on(
        &self,
        job: &Job,
        span: Option<CommitRange>,
        (from, to): (Sha, Sha),
        reuse: Reuse,
    ) -> Result<(), Failure> {
        if reuse != Reuse::All {
            self.steps(job).undo_setup().await?;
            return self.check_out_files(job, span).await.map(drop);
        }
        self.steps(job).forget_refs(from).await?;
        self.obtain(job, span.map_or(Some(to), |span| span.base)).await?;
        if let Some(span) = span {
            self.bring(job, &self.commits, span).await?;
        }
        self.steps(job).advance(from, to).await
    }

    /// Puts a new workspace at `span`'s tip or the job's base. One that was restored lacks only its refs.
    /// Returns a sentence on each submodule that could not be checked out.
    pub async fn take_over(
        &self,
        job: &Job,
        span: Option<CommitRange>,
        from: &Restored,
    ) -> Result<Vec<String>, Failure> {
        let commit = commit_of(job, span);
        if let Some(commit) = commit {
            // Its refs must stay good for as long as it is in use.
            self.commits.pin(commit).await?;
        }
        let (Some(_), Some(commit), Some(target)) = (&from.label, commit, &job.target) else {
            self.attach(job).await?;
            return self.check_out(job, span).await;
        };
        self.steps(job).claim(self.commits.repo(), &target.branch, commit).await?;
        self.place_submodules(job, &self.commits, commit).await
    }
}
