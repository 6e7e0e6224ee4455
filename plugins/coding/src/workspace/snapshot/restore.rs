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
}

impl SnapshotCache {
    /// Fills `folder`, which must not exist, at `span`'s tip or the job's base. [`Checkout::take_over`] comes next.
    pub async fn restore(
        &self,
        job: &Job,
        span: Option<CommitRange>,
        folder: &Path,
    ) -> Result<Restored, Failure> {
        match Box::pin(self.try_restore(job, span, folder)).await {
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
    ) -> Result<Restored, Failure> {
        let Some(commit) = commit_of(job, span) else { return Ok(Restored::default()) };
        let Some((label, reuse)) = self.take(job, commit, folder).await? else {
            return Ok(Restored::default());
        };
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
        Ok(Restored { label: Some(label), is_set_up })
    }

    /// Moves the spare to `folder`, or else copies the snapshot there, if it is of any use for `commit`.
    async fn take(&self, job: &Job, commit: Sha, folder: &Path) -> Result<Option<(Label, Reuse)>, Failure> {
        let spare = self.slot.spare.lock().await;
        if let Some(label) = Label::matching(&spare, &self.fingerprint).await {
            // Also if its commit is gone from the mirror, or it would keep a good one from being made.
            let Ok(Some(reuse)) = self.reuse(job, &label, commit).await else {
                return super::discard(&spare).await.map(|()| None);
            };
            tokio::fs::create_dir_all(self.core.job_folder(job.id)).await?;
            tokio::fs::rename(&*spare, folder).await?;
            return Ok(Some((label, reuse)));
        }
        drop(spare);
        let snapshot = self.slot.snapshot.read().await;
        let Some(label) = Label::matching(&snapshot, &self.fingerprint).await else { return Ok(None) };
        let Some(reuse) = self.reuse(job, &label, commit).await? else { return Ok(None) };
        self.copy(&snapshot, folder, label.commit).await?;
        Ok(Some((label, reuse)))
    }

    async fn reuse(&self, job: &Job, label: &Label, commit: Sha) -> Result<Option<Reuse>, Failure> {
        let changes = match label.commit == commit {
            true => Vec::new(),
            false => self.core.commits_of(job).await?.changed_paths(label.commit, commit).await?,
        };
        Ok(Some(label.reuse(&self.config, &self.recipe, &changes)).filter(|reuse| *reuse != Reuse::Nothing))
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
