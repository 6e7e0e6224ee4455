//! Git inside a sandbox: commits in, and commits out.

use std::path::Path;

use threadwright_shelf::{JobRepo, Repo, Rewrite, Sha};
use threadwright_worker::sandbox::{self, Spec};

use super::Checkout;
use super::steps::{Replayed, Steps};
use crate::model::{CommitRange, Failure, Job, ReplayStep, Work};

const LARGEST_BUNDLE: u64 = 2 << 30;

/// Shows a sandbox what it may read of a mirror. Git finds each folder by the way from the others.
pub(super) fn mount_mirror(spec: Spec, repo: &Repo) -> Spec {
    spec.mount(repo.objects_dir(), "/shelf/objects")
        .mount(repo.lfs_objects_dir(), "/shelf/lfs/objects")
        .mount(repo.view_dir(), "/shelf/origin.git")
        .mount(repo.submodules_dir(), "/shelf/modules")
}

/// Shows a sandbox what the host holds for its job alone.
pub(super) fn mount_job(spec: Spec, commits: &JobRepo) -> Spec {
    spec.mount(commits.packs_dir(), "/shelf/job/objects/pack")
        .mount(commits.lfs_objects_dir(), "/shelf/job/lfs/objects")
}

fn base_of(job: &Job) -> Option<Sha> {
    job.target.as_ref()?.base
}

impl Checkout {
    pub fn steps(&self, job: &Job) -> Steps<'_> {
        let steps = Steps::new(&self.core, &self.config, self.commits.repo(), &self.sandbox);
        steps.for_job(job.id, base_of(job), &self.commits)
    }

    /// Makes the workspace a repository that borrows the mirror's objects, and says whether it was none.
    pub async fn attach(&self, job: &Job) -> Result<bool, Failure> {
        self.steps(job).attach().await
    }

    /// Attaches a workspace that was in use, and says whether its `.git` had to be made again.
    pub async fn reattach(&self, job: &Job) -> Result<bool, Failure> {
        if !self.attach(job).await? {
            return Ok(false);
        }
        let base = base_of(job);
        let saved = job.saved().filter(|span| span.base == base);
        self.obtain(job, base).await?;
        if let Some(span) = saved {
            self.bring(job, &self.commits, span).await?;
        }
        if let Some(commit) = saved.map(|span| span.tip).or(base) {
            self.steps(job).restore(commit).await?;
        }
        Ok(true)
    }

    /// Puts an attached workspace at `span`'s tip, or with no span at the job's base. Returns a sentence on each
    /// submodule that it lacks.
    pub async fn check_out(&self, job: &Job, span: Option<CommitRange>) -> Result<Vec<String>, Failure> {
        match self.check_out_files(job, span).await? {
            Some(commit) => self.place_submodules(job, &self.commits, commit).await,
            None => Ok(Vec::new()),
        }
    }

    /// Leaves out submodules, and returns the commit.
    pub(super) async fn check_out_files(
        &self,
        job: &Job,
        span: Option<CommitRange>,
    ) -> Result<Option<Sha>, Failure> {
        let steps = self.steps(job);
        let repo = self.commits.repo();
        steps.copy_refs(repo).await?;
        let Some(target) = &job.target else { return Ok(None) };
        let commit = span.map(|span| span.tip).or(target.base);
        let check_out = async || {
            self.obtain(job, span.map_or(target.base, |span| span.base)).await?;
            if let Some(base) = target.base {
                steps.set_upstream(&target.branch, base).await?;
            }
            if let Some(span) = span {
                self.bring(job, &self.commits, span).await?;
            }
            match commit {
                Some(commit) => steps.check_out(commit).await,
                None => Ok(()),
            }
        };
        if let Err(failure) = check_out().await {
            // Only a checkout reads every file, so it may be the first to come upon damage.
            if repo.verify().await.is_ok() {
                return Err(failure);
            }
            repo.fetch().await?;
            check_out().await?;
        }
        Ok(commit)
    }

    /// Puts a workspace that stands at another job's base at that job's tip.
    pub async fn look_at(&self, job: &Job, part: &ReplayStep) -> Result<(), Failure> {
        let source = self.bring_part(job, part).await?;
        self.steps(job).check_out(part.span.tip).await?;
        self.place_submodules(job, &source, part.span.tip).await.map(drop)
    }

    async fn source_of(&self, part: &ReplayStep) -> Result<JobRepo, Failure> {
        Ok(self.core.commits_of(&self.core.job(part.job).await?).await?)
    }

    /// Returns the repository that the part came from.
    async fn bring_part(&self, job: &Job, part: &ReplayStep) -> Result<JobRepo, Failure> {
        let source = self.source_of(part).await?;
        for pointer in source.changes(part.span.base, part.span.tip, 0).await?.lfs_pointers {
            let object = source.lfs_objects_dir().join(pointer.object_path());
            if !self.commits.has_lfs_object(&pointer) && object.exists() {
                self.commits.store_lfs_object(&pointer.oid, pointer.size, &object).await?;
            }
        }
        self.obtain_from(job, &source, part.span.base).await?;
        self.bring(job, &source, part.span).await?;
        Ok(source)
    }

    /// Has a base commit ready for a checkout, with its LFS objects and the job's own.
    pub async fn obtain(&self, job: &Job, commit: Option<Sha>) -> Result<(), Failure> {
        self.obtain_from(job, &self.commits, commit).await
    }

    async fn obtain_from(&self, job: &Job, from: &JobRepo, mut commit: Option<Sha>) -> Result<(), Failure> {
        let repo = self.commits.repo();
        // A fork's commits, and those that upstream has dropped, come as a bundle from where they leave the mirror.
        if let Some(tip) = commit
            && !repo.has_commit(tip).await?
        {
            commit = match repo.branch_tip(job.goal.branch.as_ref().unwrap_or(&repo.default_branch())).await?
            {
                Some(goal) => from.merge_base(tip, goal).await?,
                None => None,
            };
            self.bring(job, from, CommitRange { base: commit, tip }).await?;
        }
        let own = self.commits.lfs_objects_dir();
        let mut in_use = std::fs::read_dir(&own).is_ok_and(|mut entries| entries.next().is_some());
        if let Some(commit) = commit {
            in_use |= self.commits.repo().fetch_lfs(commit).await?;
        }
        if in_use {
            self.steps(job).use_lfs(&own).await?;
        }
        Ok(())
    }

    pub(super) async fn bring(&self, job: &Job, from: &JobRepo, span: CommitRange) -> Result<(), Failure> {
        // A job's app may be starting while its turn runs.
        let outside = tempfile::NamedTempFile::new_in(&self.folder)?.into_temp_path();
        let inside = self.sandbox.tmp_path().join("threadwright-in.bundle");
        if from.export_bundle(span.base, span.tip, &outside).await? {
            self.sandbox.copy_in(&outside, &inside, u64::MAX).await?;
            self.steps(job).take_bundle(&inside, span.tip).await?;
        }
        Ok(())
    }

    /// Puts a part's commits on top of `onto`.
    pub async fn replay(&self, job: &Job, part: &ReplayStep, onto: Sha) -> Result<Replayed, Failure> {
        if let Some(name) = &part.merge {
            // The host may have rewritten the job's commits since the workspace made them.
            if let Some(saved) = job.saved().filter(|saved| saved.tip == onto) {
                self.bring(job, &self.commits, saved).await?;
            }
            self.obtain(job, Some(part.span.tip)).await?;
            return self.steps(job).merge(onto, part.span.tip, name).await;
        }
        self.bring_part(job, part).await?;
        self.steps(job).rebase(onto, part.span, part.revert.as_deref()).await
    }

    /// Moves submodules to where a replay on `base` has left their links, whichever side those came from.
    pub async fn follow_links(&self, job: &Job, part: &ReplayStep, base: Sha) -> Result<(), Failure> {
        self.place_submodules(job, &self.commits, base).await?;
        self.place_submodules(job, &self.source_of(part).await?, part.span.tip).await.map(drop)
    }

    /// Takes the job's commits out to the host, with their LFS objects. Also says whether others are left.
    pub async fn take_out(&self, job: &Job) -> Result<(Option<CommitRange>, bool), Failure> {
        let outside = self.transfer_file();
        let inside = self.sandbox.tmp_path().join("threadwright-out.bundle");
        let bundled = self.steps(job).bundle(&inside).await?;
        if !bundled.has_commits {
            return Ok((None, bundled.has_strays));
        }
        self.sandbox.copy_out(&inside, &outside, LARGEST_BUNDLE).await?;
        let span = self.tidy(job, self.commits.import_bundle(&outside).await?).await?;
        if let Some(span) = span {
            self.take_out_lfs(span, &outside).await?;
        }
        tokio::fs::remove_file(&outside).await?;
        Ok((span, bundled.has_strays))
    }

    /// What is left of the commits without extensions' private paths and links that lead nowhere.
    async fn tidy(&self, job: &Job, tip: Sha) -> Result<Option<CommitRange>, Failure> {
        let config = self.core.config();
        let base = base_of(job);
        // Adopted commits are a person's.
        let kept = job.saved().filter(|_| matches!(job.work, Work::Adopted { .. })).map(|span| span.tip);
        let how = Rewrite::new(&config.author_name, &config.author_email);
        let tip = self.commits.tidy(base, tip, kept, &self.core.extensions.private_paths(), &how).await?;
        Ok(tip.filter(|tip| Some(*tip) != base).map(|tip| CommitRange { base, tip }))
    }

    /// What is missing or wrong here is named by the report, and refuses the push.
    async fn take_out_lfs(&self, span: CommitRange, outside: &Path) -> Result<(), Failure> {
        let pointers = self.commits.changes(span.base, span.tip, 0).await?.lfs_pointers;
        for pointer in pointers {
            if self.commits.has_lfs_object(&pointer) {
                continue;
            }
            let object = Path::new(".git/lfs/objects").join(pointer.object_path());
            match self.sandbox.copy_out(object, outside, pointer.size).await {
                Ok(_) => {}
                Err(sandbox::Error::NotFound(_) | sandbox::Error::TooLarge { .. }) => continue,
                Err(error) => return Err(error.into()),
            }
            match self.commits.store_lfs_object(&pointer.oid, pointer.size, outside).await {
                Ok(()) | Err(threadwright_shelf::Error::LfsMismatch(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}
