//! Git inside a sandbox: commits in, steps of `workspace.sh`, and commits out.

use std::path::Path;
use std::time::Duration;

use threadwright_shelf::{JobRepo, Sha};
use threadwright_worker::sandbox::{self, Command, Exit, Output};

use super::Site;
use crate::config::RepoConfig;
use crate::core::Core;
use crate::model::{Failure, Job, Part, Span};

const SCRIPT: &str = concat!(include_str!("snapshot/snapshot.sh"), include_str!("workspace.sh"));
const STEP_LIMIT: Duration = Duration::from_mins(20);
const LARGEST_BUNDLE: u64 = 2 << 30;
const CONFLICTS: Exit = Exit::Code(3);

pub(crate) enum Replayed {
    Cleanly,
    /// With conflicts in these files, one a line.
    Conflicts(String),
}

fn text_of(sha: Option<Sha>) -> String {
    sha.map(|sha| sha.to_string()).unwrap_or_default()
}

pub(super) fn branch_of(job: &Job) -> String {
    format!("threadwright/job-{}", job.id)
}

/// A step of the script, which still needs `MIRROR`, `BRANCH` and `BASE`.
pub(super) fn script(core: &Core, config: &RepoConfig, step: &str, args: &[&str]) -> Command {
    let private: Vec<_> = config.files.keys().cloned().collect();
    Command::bash(SCRIPT)
        .arg(step)
        .args(args)
        .env("PRIVATE", private.join("\n"))
        .env("ASIDE", core.extensions.private_paths().join("\n"))
        .output_limit(16_000)
        .timeout(STEP_LIMIT)
}

/// As git's `packed-refs` has them.
pub(super) fn packed(refs: impl IntoIterator<Item = (String, Sha)>) -> String {
    refs.into_iter().map(|(name, sha)| format!("{sha} {name}\n")).collect()
}

impl Site {
    fn inside(&self, mounted: &Path) -> String {
        self.sandbox.mount_path(mounted).as_deref().unwrap_or(mounted).display().to_string()
    }

    fn step(&self, job: &Job, step: &str, args: &[&str]) -> Command {
        script(&self.core, &self.config, step, args)
            .env("MIRROR", self.inside(&self.commits.repo().objects_dir()))
            .env("BRANCH", branch_of(job))
            .env("BASE", text_of(job.target.as_ref().and_then(|target| target.base)))
    }

    pub async fn try_git(&self, job: &Job, step: &str, args: &[&str]) -> Result<Output, Failure> {
        Ok(self.sandbox.run(self.step(job, step, args)).await?)
    }

    /// Runs a step of the script, and returns what it printed.
    pub async fn git(&self, job: &Job, step: &str, args: &[&str]) -> Result<String, Failure> {
        succeeded(step, &self.try_git(job, step, args).await?)
    }

    /// Makes the workspace a repository that borrows the mirror's objects, and says whether it was none.
    pub async fn attach(&self, job: &Job) -> Result<bool, Failure> {
        Ok(self.git(job, "attach", &[]).await?.trim() == "new")
    }

    /// Attaches a workspace that was in use, and says whether its `.git` had to be made again.
    pub async fn reattach(&self, job: &Job) -> Result<bool, Failure> {
        if !self.attach(job).await? {
            return Ok(false);
        }
        let base = job.target.as_ref().and_then(|target| target.base);
        let saved = job.saved().filter(|span| span.base == base);
        self.obtain(job, base).await?;
        if let Some(span) = saved {
            self.bring(job, &self.commits, span).await?;
        }
        if let Some(commit) = saved.map(|span| span.tip).or(base) {
            self.git(job, "restore", &[&commit.to_string()]).await?;
        }
        Ok(true)
    }

    /// Upstream's branches and tags, under the names that a clone gives them.
    pub(super) async fn upstream_refs(&self) -> Result<impl Iterator<Item = (String, Sha)>, Failure> {
        let refs = self.commits.repo().mirrored_refs().await?.into_iter();
        Ok(refs.map(|(name, sha)| (name.replacen("refs/heads/", "refs/remotes/origin/", 1), sha)))
    }

    /// Puts an attached workspace at `span`'s tip, or with no span at the job's base.
    pub async fn check_out(&self, job: &Job, span: Option<Span>) -> Result<(), Failure> {
        let refs = packed(self.upstream_refs().await?);
        succeeded("refs", &self.sandbox.run(self.step(job, "refs", &[]).stdin(refs)).await?)?;
        let Some(target) = &job.target else { return Ok(()) };
        self.obtain(job, span.map_or(target.base, |span| span.base)).await?;
        if let Some(base) = target.base {
            self.git(job, "upstream", &[&target.branch, &base.to_string()]).await?;
        }

        if let Some(span) = span {
            self.bring(job, &self.commits, span).await?;
        }
        if let Some(commit) = span.map(|span| span.tip).or(target.base) {
            self.git(job, "checkout", &[&commit.to_string()]).await?;
        }
        Ok(())
    }

    /// Puts a workspace that stands at another job's base at that job's tip.
    pub async fn look_at(&self, job: &Job, part: &Part) -> Result<(), Failure> {
        self.bring_part(job, part).await?;
        self.git(job, "checkout", &[&part.span.tip.to_string()]).await.map(drop)
    }

    async fn bring_part(&self, job: &Job, part: &Part) -> Result<(), Failure> {
        let source = self.core.commits_of(&self.core.job(part.job).await?).await?;
        for pointer in source.changes(part.span.base, part.span.tip, 0).await?.lfs_pointers {
            let object = source.lfs_objects_dir().join(pointer.object_path());
            if !self.commits.has_lfs_object(&pointer) && object.exists() {
                self.commits.store_lfs_object(&pointer.oid, pointer.size, &object).await?;
            }
        }
        self.obtain(job, part.span.base).await?;
        self.bring(job, &source, part.span).await
    }

    /// Has a base commit ready for a checkout, with its LFS objects and the job's own.
    pub async fn obtain(&self, job: &Job, mut commit: Option<Sha>) -> Result<(), Failure> {
        let repo = self.commits.repo();
        // A fork's commits are not in the mirror, so they come as a bundle from where they leave it.
        if let Some(tip) = commit
            && repo.resolve(&tip.to_string()).await.is_err()
        {
            commit = match repo.branch_tip(job.goal.branch.as_ref().unwrap_or(&repo.default_branch())).await?
            {
                Some(goal) => self.commits.merge_base(tip, goal).await?,
                None => None,
            };
            self.bring(job, &self.commits, Span { base: commit, tip }).await?;
        }
        let own = self.commits.lfs_objects_dir();
        let mut in_use = std::fs::read_dir(&own).is_ok_and(|mut entries| entries.next().is_some());
        if let Some(commit) = commit {
            in_use |= self.commits.repo().fetch_lfs(commit).await?;
        }
        if in_use {
            self.git(job, "lfs", &[&self.inside(&own)]).await?;
        }
        Ok(())
    }

    pub(super) async fn bring(&self, job: &Job, from: &JobRepo, span: Span) -> Result<(), Failure> {
        let (outside, inside) =
            (self.transfer_file(), self.sandbox.tmp_path().join("threadwright-in.bundle"));
        if from.export_bundle(span.base, span.tip, &outside).await? {
            self.sandbox.copy_in(&outside, &inside, u64::MAX).await?;
            tokio::fs::remove_file(&outside).await?;
            self.git(job, "take", &[&inside.display().to_string(), &span.tip.to_string()]).await?;
        }
        Ok(())
    }

    /// Puts a part's commits on top of `onto`.
    pub async fn replay(&self, job: &Job, part: &Part, onto: Sha) -> Result<Replayed, Failure> {
        if let Some(name) = &part.merge {
            // The host may have rewritten the job's commits since the workspace made them.
            if let Some(saved) = job.saved().filter(|saved| saved.tip == onto) {
                self.bring(job, &self.commits, saved).await?;
            }
            self.obtain(job, Some(part.span.tip)).await?;
            return replayed(
                "merge",
                &self.try_git(job, "merge", &[&onto.to_string(), &part.span.tip.to_string(), name]).await?,
            );
        }
        self.bring_part(job, part).await?;
        let (onto, from, tip) = (onto.to_string(), text_of(part.span.base), part.span.tip.to_string());
        let output =
            self.try_git(job, "replay", &[&onto, &from, &tip, part.revert.as_deref().unwrap_or("")]).await?;
        replayed("replay", &output)
    }

    /// Takes the job's commits out to the host, with their LFS objects. Also says whether others are left.
    pub async fn take_out(&self, job: &Job) -> Result<(Option<Span>, bool), Failure> {
        let (outside, inside) =
            (self.transfer_file(), self.sandbox.tmp_path().join("threadwright-out.bundle"));
        let said = self.git(job, "bundle", &[&inside.display().to_string()]).await?;
        let has_strays = said.lines().any(|word| word == "strays");
        if !said.lines().any(|word| word == "bundled") {
            return Ok((None, has_strays));
        }
        self.sandbox.copy_out(&inside, &outside, LARGEST_BUNDLE).await?;
        let tip = self.commits.import_bundle(&outside).await?;
        let base = job.target.as_ref().and_then(|target| target.base);
        for pointer in self.commits.changes(base, tip, 0).await?.lfs_pointers {
            if !self.commits.has_lfs_object(&pointer) {
                // What is missing or wrong here is named by the report, and refuses the push.
                let object = Path::new(".git/lfs/objects").join(pointer.object_path());
                match self.sandbox.copy_out(object, &outside, pointer.size).await {
                    Ok(_) => {
                        match self.commits.store_lfs_object(&pointer.oid, pointer.size, &outside).await {
                            Ok(()) | Err(threadwright_shelf::Error::LfsMismatch(_)) => {}
                            Err(error) => return Err(error.into()),
                        }
                    }
                    Err(sandbox::Error::NotFound(_) | sandbox::Error::TooLarge { .. }) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        tokio::fs::remove_file(&outside).await?;
        Ok(((Some(tip) != base).then_some(Span { base, tip }), has_strays))
    }
}

fn replayed(step: &str, output: &Output) -> Result<Replayed, Failure> {
    match output.exit {
        CONFLICTS => Ok(Replayed::Conflicts(output.stdout.text())),
        _ => succeeded(step, output).map(|_| Replayed::Cleanly),
    }
}

pub(super) fn succeeded(step: &str, output: &Output) -> Result<String, Failure> {
    if output.success() {
        return Ok(output.stdout.text());
    }
    let why = format!("Git failed in the workspace ({step}: {}).", output.exit);
    Err(Failure::with_output(why, output.stderr.text()))
}
