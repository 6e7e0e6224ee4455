//! One mirror: what is known about it, and reading from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use git2::ErrorCode;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::bare::{self, optional, ref_name, with_repo};
use crate::error::At;
use crate::fetch::Fetching;
use crate::git::Invocation;
use crate::shelf::Context;
use crate::text::{escape_line, scrub, shorten};
use crate::upstream::Upstream;
use crate::{Error, FileContent, RepoName, Result, Sha};

/// Not `origin`, for which an operator's global config may hold refspecs, URLs or `mirror`.
pub(crate) const REMOTE: &str = "threadwright";
const METADATA_FILE: &str = "threadwright.json";
const PINS: &str = "refs/threadwright/pins/";

/// Stored inside each mirror, so that one rename adds or removes both.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Metadata {
    pub name: RepoName,
    pub default_branch: String,
    #[serde(flatten)]
    pub upstream: Upstream,
}

impl Metadata {
    /// Makes an empty mirror in `dir`.
    pub fn create(dir: &Path, name: RepoName, upstream: Upstream) -> Result<Self> {
        bare::init(dir)?;
        let mut config = git2::Config::open(&dir.join("config"))?;
        config.set_str(&format!("remote.{REMOTE}.url"), &upstream.url)?;
        if let Some(push_url) = &upstream.push_url {
            config.set_str(&format!("remote.{REMOTE}.pushurl"), push_url)?;
        }
        Ok(Self { name, default_branch: "main".to_owned(), upstream })
    }

    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(METADATA_FILE);
        fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).at(&path)
    }

    pub fn write(&self, dir: &Path) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(self).map_err(Into::into).at(dir)?;
        bare::write_whole(&dir.join(METADATA_FILE), &bytes)
    }
}

/// A bare mirror of one upstream. Clones of a `Repo` share their state.
#[derive(Debug, Clone)]
pub struct Repo {
    pub(crate) inner: Arc<Inner>,
}

#[derive(Debug)]
pub(crate) struct Inner {
    pub context: Arc<Context>,
    dir: PathBuf,
    name: RepoName,
    upstream: Upstream,
    pub default_branch: Mutex<String>,
    pub fetches_started: AtomicU64,
    pub fetching: tokio::sync::Mutex<Fetching>,
    pub fetching_lfs: tokio::sync::Mutex<()>,
}

impl Repo {
    pub(crate) fn new(context: Arc<Context>, dir: PathBuf, metadata: Metadata) -> Self {
        let inner = Inner {
            context,
            dir,
            name: metadata.name,
            upstream: metadata.upstream,
            default_branch: Mutex::new(metadata.default_branch),
            fetches_started: AtomicU64::new(0),
            fetching: tokio::sync::Mutex::default(),
            fetching_lfs: tokio::sync::Mutex::default(),
        };
        Self { inner: Arc::new(inner) }
    }

    pub(crate) fn metadata(&self, default_branch: String) -> Metadata {
        Metadata { name: self.name().clone(), default_branch, upstream: self.inner.upstream.clone() }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.inner.dir
    }

    pub(crate) fn git(&self, action: &'static str) -> Invocation {
        self.inner.context.git.bare(self.path(), action)
    }

    /// The name as first given.
    pub fn name(&self) -> &RepoName {
        &self.inner.name
    }

    /// The URL or path that is mirrored. It holds no credentials.
    pub fn url(&self) -> &str {
        &self.inner.upstream.url
    }

    /// Whether the upstream is somebody's work tree. Ship to a new branch there: a push to a checked-out branch
    /// is refused. Its default branch is whichever one is checked out.
    pub fn is_work_tree(&self) -> bool {
        self.inner.upstream.is_work_tree
    }

    /// The default branch as of the last fetch. In an empty repository it does not exist yet.
    pub fn default_branch(&self) -> String {
        self.inner.default_branch.lock().clone()
    }

    /// The mirror's git objects, to mount read-only and name in a workspace's `objects/info/alternates`.
    pub fn objects_dir(&self) -> PathBuf {
        self.path().join("objects")
    }

    /// The mirror's LFS objects, to mount read-only. The folder always exists.
    pub fn lfs_objects_dir(&self) -> PathBuf {
        self.path().join("lfs/objects")
    }

    /// The tip of a branch as of the last fetch, or `None` if there is no such branch.
    pub async fn branch_tip(&self, branch: &str) -> Result<Option<Sha>> {
        let name = ref_name("refs/heads/", branch)?;
        with_repo(self.path(), move |repo| bare::ref_target(repo, &name)).await
    }

    /// The commit meant by a branch, a tag, or a full or abbreviated id. A full id wins, then a branch.
    pub async fn resolve(&self, revision: &str) -> Result<Sha> {
        let revision =
            if revision.trim() == "HEAD" { self.default_branch() } else { revision.trim().to_owned() };
        with_repo(self.path(), move |repo| {
            let shown = || shorten(&escape_line(scrub(&revision).as_bytes()), 100);
            let mut id = revision.parse::<Sha>().ok();
            let names = [
                ("refs/heads/", Some(revision.as_str())),
                ("refs/tags/", Some(revision.as_str())),
                ("refs/heads/", revision.strip_prefix("refs/heads/")),
                ("refs/tags/", revision.strip_prefix("refs/tags/")),
                ("refs/heads/", revision.strip_prefix("origin/")),
            ];
            for name in names.into_iter().filter_map(|(prefix, name)| ref_name(prefix, name?).ok()) {
                if id.is_none() {
                    id = bare::ref_target(repo, &name)?;
                }
            }
            let is_prefix =
                (4..40).contains(&revision.len()) && revision.bytes().all(|b| b.is_ascii_hexdigit());
            let object = match id {
                Some(id) => optional(repo.find_object(id.0, None))?,
                None if is_prefix => match repo.find_object_by_prefix(&revision, None) {
                    Err(error) if error.code() == ErrorCode::Ambiguous => {
                        return Err(Error::AmbiguousRevision(shown()));
                    }
                    other => optional(other)?,
                },
                None => None,
            };
            let commit = object.and_then(|object| object.peel_to_commit().ok());
            commit.map(|commit| Sha(commit.id())).ok_or_else(|| Error::UnknownRevision(shown()))
        })
        .await
    }

    /// Up to `limit` bytes of a regular file in a commit, or `None` if there is no such file.
    pub async fn read_file(&self, commit: Sha, path: &str, limit: usize) -> Result<Option<FileContent>> {
        let path = path.to_owned();
        with_repo(self.path(), move |repo| {
            bare::read_file(repo, &bare::commit(repo, commit)?.tree()?, &path, limit)
        })
        .await
    }

    /// Up to `most` of the regular files at any depth under a folder of a commit. `""` is the root.
    pub async fn list_files(&self, commit: Sha, folder: &str, most: usize) -> Result<Vec<crate::ListedFile>> {
        let folder = folder.trim_matches('/').to_owned();
        with_repo(self.path(), move |repo| bare::list_files(repo, commit, &folder, most)).await
    }

    /// Keeps a commit and its history in the mirror, whatever upstream does. `key` is a job's id or the like.
    pub async fn pin(&self, key: &str, commit: Sha) -> Result<()> {
        let name = ref_name(PINS, key)?;
        with_repo(self.path(), move |repo| {
            repo.reference(&name, bare::commit(repo, commit)?.id(), true, "pin")?;
            Ok(())
        })
        .await
    }

    /// Drops a pin, if it is there.
    pub async fn unpin(&self, key: &str) -> Result<()> {
        let name = ref_name(PINS, key)?;
        // Deleting a ref locks `packed-refs`, as pruning does.
        let _no_fetch = self.inner.fetching.lock().await;
        with_repo(self.path(), move |repo| match optional(repo.find_reference(&name))? {
            Some(mut pin) => Ok(pin.delete()?),
            None => Ok(()),
        })
        .await
    }

    /// Merges the packs that fetches leave, if there are more than 50. No object is dropped, so it is safe while
    /// jobs run; fetches wait for it. The shelf never does this by itself.
    pub async fn compact(&self) -> Result<()> {
        let _no_fetch = self.inner.fetching.lock().await;
        let files = fs::read_dir(self.objects_dir().join("pack")).at(self.path())?.flatten();
        if files.filter(|file| file.path().extension().is_some_and(|end| end == "pack")).count() > 50 {
            self.git("repack").args(["-a", "-d", "-q", "--keep-unreachable"]).run().await?;
        }
        Ok(())
    }
}
