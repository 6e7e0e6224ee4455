//! Brings a mirror up to date, one fetch at a time.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use crate::bare::{self, blocking, with_repo};
use crate::diagnose::diagnose;
use crate::error::At;
use crate::git::Invocation;
use crate::packing::PURGED;
use crate::process::OnProgress;
use crate::remote::{Target, is_mirrored};
use crate::repo::{Metadata, REMOTE};
use crate::{Error, Repo, RepoName, Result, Sha};

/// The default branch and where it stands.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// The default branch's name.
    pub branch: String,
    /// Its tip, or `None` in an empty repository.
    pub tip: Option<Sha>,
}

/// What the holder of a mirror's fetch lock knows.
#[derive(Debug, Default)]
pub(crate) struct Fetching {
    /// The number of the last fetch that finished, and its result if that can be shared.
    last: Option<(u64, Result<Head>)>,
    /// The last fetch failed or was dropped, so it may have left lock files.
    unfinished: bool,
    pub removed: bool,
}

impl Fetching {
    pub fn check_present(&self, name: &RepoName) -> Result<()> {
        if self.removed { Err(Error::UnknownRepo { name: name.to_string(), nearest: None }) } else { Ok(()) }
    }
}

impl Repo {
    /// The default branch and its tip, as of the last fetch.
    pub async fn head(&self) -> Result<Head> {
        let branch = self.default_branch();
        Ok(Head { tip: self.branch_tip(&branch).await?, branch })
    }

    /// Updates branches, tags and the default branch from upstream, dropping those that are gone.
    ///
    /// Callers that arrive together share a fetch, but never one that began before their call. When nothing has
    /// changed, this takes one git command.
    ///
    /// What upstream has dropped leaves the mirror: see [`JobRepo::pin`](crate::JobRepo::pin). A mirror that turns
    /// out to be damaged is fetched whole.
    pub async fn fetch(&self) -> Result<Head> {
        let head = self.shared_fetch().await?;
        for mirror in self.with_submodule_mirrors()?.iter().filter(|mirror| mirror.is_known_damaged()) {
            mirror.shared_fetch().await?;
        }
        Ok(head)
    }

    async fn shared_fetch(&self) -> Result<Head> {
        let started_before_call = self.inner.fetches_started.load(Ordering::SeqCst);
        let mut fetching = self.inner.fetching.lock().await;
        fetching.check_present(self.name())?;
        match fetching.last.as_ref().filter(|(number, _)| *number > started_before_call) {
            Some((_, Ok(head))) => return Ok(head.clone()),
            // Waiting out a hanging remote once for each caller would take hours.
            Some((_, Err(error))) => return Err(copy_of(error)),
            None => {}
        }
        let number = self.inner.fetches_started.fetch_add(1, Ordering::SeqCst) + 1;
        if std::mem::replace(&mut fetching.unfinished, true) {
            bare::sweep_fetch(self.path(), SystemTime::now());
        }
        let result = self.update_and_record().await;
        fetching.unfinished = result.is_err();
        fetching.last = match &result {
            Ok(head) => Some((number, Ok(head.clone()))),
            Err(error @ (Error::TimedOut { .. } | Error::Unreachable(_))) => {
                Some((number, Err(copy_of(error))))
            }
            Err(_) => None,
        };
        result
    }

    async fn update_and_record(&self) -> Result<Head> {
        let head = self.update_or_mend().await?;
        if head.branch != self.default_branch() || Metadata::read(self.path()).is_err() {
            let metadata = self.metadata(head.branch.clone());
            let repo = self.clone();
            blocking(move || {
                metadata.write(repo.path())?;
                *repo.inner.default_branch.lock() = metadata.default_branch;
                Ok(())
            })
            .await?;
        }
        Ok(head)
    }

    async fn update_or_mend(&self) -> Result<Head> {
        if !self.is_known_damaged() {
            let outcome = self.update(&mut |_| {}).await;
            let is_suspect =
                matches!(outcome, Err(Error::Git { .. } | Error::Storage(_) | Error::UnknownCommit(_)));
            if !is_suspect || self.find_damage().await?.is_none() {
                return outcome;
            }
        }
        self.fetch_anew().await?;
        self.update(&mut |_| {}).await
    }

    pub(crate) async fn update(&self, on_progress: OnProgress<'_>) -> Result<Head> {
        let (remote, mirrored) = tokio::try_join!(self.advertisement(&Target::Fetch), self.mirrored_refs())?;
        let purged = self.path().join(PURGED);
        if remote.refs != mirrored {
            // Taken away first, since a fetch that is cut off can leave objects to which nothing leads.
            let was_purged = std::fs::remove_file(&purged).is_ok();
            let refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
            let fetch = self.remote_git("fetch", &Target::Fetch).arg("--prune");
            run_fetch(fetch, REMOTE, &refspecs, on_progress).await?;
            if was_purged && (mirrored.is_empty() || !self.has_dropped(mirrored.into_values()).await?) {
                std::fs::write(&purged, "").at(&purged)?;
            }
        }
        let branch = self.default_branch_of(&Target::Fetch, &remote).await?;
        let tip = self.branch_tip(&branch).await?;
        if let Some(tip) = tip {
            with_repo(self.path(), move |repo| Ok(bare::commit(repo, tip)?.tree().map(drop)?)).await?;
        }
        // On this thread, as in `Repo::draft`.
        self.write_view(&branch)?;
        if !purged.exists() {
            self.purge(tip).await?;
        }
        Ok(Head { tip, branch })
    }

    /// Upstream's branches and tags as of the last fetch, by full name.
    pub async fn mirrored_refs(&self) -> Result<BTreeMap<String, Sha>> {
        with_repo(self.path(), mirrored_refs).await
    }
}

pub(crate) fn mirrored_refs(repo: &git2::Repository) -> Result<BTreeMap<String, Sha>> {
    let mut refs = BTreeMap::new();
    for reference in repo.references()? {
        let reference = reference?;
        let name = String::from_utf8_lossy(reference.name_bytes());
        if let Some(id) = reference.target().filter(|_| is_mirrored(&name)) {
            refs.insert(name.into_owned(), Sha(id));
        }
    }
    Ok(refs)
}

fn copy_of(error: &Error) -> Error {
    match error {
        Error::TimedOut { action, after } => Error::TimedOut { action, after: *after },
        Error::Unreachable(detail) => Error::Unreachable(detail.clone()),
        other => Error::Git { action: "fetch", detail: other.to_string() },
    }
}

/// Runs a `git fetch` that brings what the refspecs name and nothing else.
pub(crate) async fn run_fetch(
    fetch: Invocation,
    from: impl AsRef<std::ffi::OsStr>,
    refspecs: &[&str],
    on_progress: OnProgress<'_>,
) -> Result<()> {
    // Well-known projects have old commits that fail strict checks.
    run_fetch_as_set(fetch.set("fetch.fsckObjects", "false"), from, refspecs, on_progress).await
}

/// Like [`run_fetch`], for a caller that has set `fetch.fsckObjects`.
pub(crate) async fn run_fetch_as_set(
    fetch: Invocation,
    from: impl AsRef<std::ffi::OsStr>,
    refspecs: &[&str],
    on_progress: OnProgress<'_>,
) -> Result<()> {
    let output = fetch
        // Only `index-pack` reports progress to a pipe, and silence counts as a stall.
        .set("fetch.unpackLimit", "1")
        .set("fetch.writeCommitGraph", "false")
        .set("fetch.pruneTags", "false")
        .args([
            "--progress",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--refmap=",
            "--",
        ])
        .arg(from)
        .args(refspecs)
        .run_with(on_progress)
        .await?;
    // Git skips the refs of a shallow source with a warning, and reports success.
    match diagnose("fetch", &output) {
        Error::Shallow => Err(Error::Shallow),
        _ => Ok(()),
    }
}
