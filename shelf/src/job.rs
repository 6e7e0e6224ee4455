//! The host-owned repository that holds one job's commits, out of other jobs' sight.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::bare::{self, blocking, with_repo};
use crate::error::At;
use crate::git::Invocation;
use crate::{BUNDLE_REF, FileContent, Repo, Result, Sha, history};

/// One job's bare repository. It reads the mirror's objects and never adds to them. Delete its folder to
/// discard it.
#[derive(Debug, Clone)]
pub struct JobRepo {
    pub(crate) repo: Repo,
    pub(crate) dir: PathBuf,
    /// The URL that stands in for the upstream; see [`JobRepo::at_fork`].
    pub(crate) fork: Option<String>,
}

impl Repo {
    /// Opens the job repository at `path`, creating it if need be. No worker may be able to write there.
    pub async fn job(&self, path: impl AsRef<Path>) -> Result<JobRepo> {
        let repo = self.clone();
        let dir = path.as_ref().to_owned();
        blocking(move || {
            bare::init(&dir)?;
            let dir = dir.canonicalize().at(&dir)?;
            // Done at every opening, since the data folder may have been moved.
            bare::borrow(&dir.join("objects"), &repo.objects_dir())?;
            bare::sweep(&dir, repo.inner.context.opened);
            Ok(JobRepo { repo, dir, fork: None })
        })
        .await
    }
}

impl JobRepo {
    /// The mirror that this repository borrows from.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// The job's own packs, with what upstream dropped since it was pinned. Mount it read-only, as the `pack` of an
    /// object folder that the job's workspaces borrow from.
    pub fn packs_dir(&self) -> PathBuf {
        self.dir.join("objects/pack")
    }

    /// The commit imported last, if any. Earlier ones stay readable.
    pub async fn tip(&self) -> Result<Option<Sha>> {
        with_repo(&self.dir, |repo| bare::ref_target(repo, BUNDLE_REF)).await
    }

    /// Whether `descendant` is `ancestor` or has it in its history.
    pub async fn is_ancestor(&self, ancestor: Sha, descendant: Sha) -> Result<bool> {
        with_repo(&self.dir, move |repo| history::is_ancestor(repo, ancestor, descendant)).await
    }

    /// Up to `most` commits from `tip` down, newest first, without merges.
    pub async fn latest_commits(&self, tip: Sha, most: usize) -> Result<Vec<crate::Commit>> {
        with_repo(&self.dir, move |repo| history::latest(repo, tip, most)).await
    }

    /// The best common ancestor of two commits, or `None` if their histories are unrelated.
    pub async fn merge_base(&self, one: Sha, other: Sha) -> Result<Option<Sha>> {
        with_repo(&self.dir, move |repo| history::merge_base(repo, one, other)).await
    }

    /// Whether merging two commits would stop at a conflict.
    pub async fn conflict(&self, one: Sha, other: Sha) -> Result<bool> {
        with_repo(&self.dir, move |repo| history::conflict(repo, one, other)).await
    }

    /// The newest commit that `tip` adds to `base` and that changes this path, not counting merges.
    pub async fn last_to_change(&self, base: Option<Sha>, tip: Sha, path: &str) -> Result<Option<Sha>> {
        let path = path.to_owned();
        with_repo(&self.dir, move |repo| history::last_to_change(repo, base, tip, &path)).await
    }

    /// Like [`Repo::read_file`], for the job's commits too.
    pub async fn read_file(&self, commit: Sha, path: &str, limit: usize) -> Result<Option<FileContent>> {
        let path = path.to_owned();
        with_repo(&self.dir, move |repo| {
            bare::read_file(repo, &bare::commit(repo, commit)?.tree()?, &path, limit)
        })
        .await
    }

    pub(crate) fn git(&self, action: &'static str) -> Invocation {
        self.repo.inner.context.git.bare(&self.dir, action)
    }

    /// Lets a command that runs in the mirror, under the mirror's config, read the job's objects.
    pub(crate) fn lend_objects(&self, invocation: Invocation) -> Invocation {
        // Quoted, since a colon would split the path in two.
        let mut quoted = vec![b'"'];
        for &byte in self.dir.join("objects").as_os_str().as_bytes() {
            quoted.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
            quoted.push(byte);
        }
        quoted.push(b'"');
        invocation.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", std::ffi::OsString::from_vec(quoted))
    }

    /// Makes `tip` the job's tip, and gives it a ref of its own so that a later import cannot orphan it.
    pub(crate) async fn record_tip(&self, tip: Sha) -> Result<()> {
        with_repo(&self.dir, move |repo| {
            for name in [&format!("refs/threadwright/imports/{tip}"), BUNDLE_REF] {
                repo.reference(name, tip.0, true, "import")?;
            }
            Ok(())
        })
        .await
    }
}
