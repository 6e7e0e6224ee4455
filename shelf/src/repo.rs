//! One mirror: what is known about it, and reading from it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use git2::ErrorCode;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use threadwright_support::text::shorten;

use crate::bare::{self, Scratch, optional, ref_name, with_repo};
use crate::error::At;
use crate::fetch::Fetching;
use crate::git::Invocation;
use crate::packing::PURGED;
use crate::process::OnProgress;
use crate::shelf::Context;
use crate::text::{escape_line, scrub};
use crate::upstream::Upstream;
use crate::{Error, FileContent, RepoName, Result, Sha, holders, submodule};

/// Not `origin`, for which an operator's global config may hold refspecs, URLs or `mirror`.
pub(crate) const REMOTE: &str = "threadwright";
const METADATA_FILE: &str = "threadwright.json";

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
        fs::create_dir(dir.join(submodule::FOLDER)).at(dir)?;
        fs::write(dir.join(PURGED), "").at(dir)?;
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
    pub upstream: Upstream,
    /// The folder that lists the jobs which build on it. A submodule's mirror shares its repository's.
    pub holders: PathBuf,
    pub default_branch: Mutex<String>,
    pub fetches_started: AtomicU64,
    pub fetching: tokio::sync::Mutex<Fetching>,
    pub fetching_lfs: tokio::sync::Mutex<()>,
    /// Held while objects leave the mirror. Take `fetching` first.
    pub packing: tokio::sync::Mutex<()>,
    pub adding_submodule: tokio::sync::Mutex<()>,
    pub submodule_mirrors: Mutex<BTreeMap<String, Repo>>,
}

impl Repo {
    pub(crate) fn new(context: Arc<Context>, dir: PathBuf, metadata: Metadata) -> Self {
        let top = dir.ancestors().find(|folder| folder.parent() == Some(&context.dir)).unwrap_or(&dir);
        let inner = Inner {
            holders: top.join(holders::FOLDER),
            context,
            dir,
            name: metadata.name,
            upstream: metadata.upstream,
            default_branch: Mutex::new(metadata.default_branch),
            fetches_started: AtomicU64::new(0),
            fetching: tokio::sync::Mutex::default(),
            fetching_lfs: tokio::sync::Mutex::default(),
            packing: tokio::sync::Mutex::default(),
            adding_submodule: tokio::sync::Mutex::default(),
            submodule_mirrors: Mutex::default(),
        };
        Self { inner: Arc::new(inner) }
    }

    /// Fills a scratch folder with a whole mirror, for the caller to rename.
    pub(crate) async fn draft(
        context: &Arc<Context>,
        scratch: &Scratch,
        name: RepoName,
        upstream: Upstream,
        on_progress: OnProgress<'_>,
    ) -> Result<Metadata> {
        // These few small writes stay on this thread: a blocking task would outlive a dropped future, and put
        // the folder back.
        let metadata = Metadata::create(scratch.path(), name, upstream)?;
        let draft = Self::new(context.clone(), scratch.path().to_owned(), metadata);
        let metadata = draft.metadata(draft.update(on_progress).await?.branch);
        metadata.write(scratch.path())?;
        Ok(metadata)
    }

    /// Makes the folders that sandboxes mount, where an earlier release did not, or they were lost.
    pub(crate) fn complete(&self) -> Result<()> {
        bare::init(self.path())?;
        fs::create_dir_all(self.submodules_dir()).at(self.path())?;
        if self.view_dir().exists() { Ok(()) } else { self.write_view(&self.default_branch()) }
    }

    pub(crate) fn metadata(&self, default_branch: String) -> Metadata {
        Metadata { name: self.name().clone(), default_branch, upstream: self.inner.upstream.clone() }
    }

    /// The mirror's folder, which holds those that may be mounted. Never mount it whole.
    pub fn path(&self) -> &Path {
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
        self.with_commit(commit, move |repo| {
            bare::read_file(repo, &bare::commit(repo, commit)?.tree()?, &path, limit)
        })
        .await
    }

    /// Up to `most` of the regular files at any depth under a folder of a commit. `""` is the root.
    pub async fn list_files(&self, commit: Sha, folder: &str, most: usize) -> Result<Vec<crate::ListedFile>> {
        let folder = folder.trim_matches('/').to_owned();
        self.with_commit(commit, move |repo| bare::list_files(repo, commit, &folder, most)).await
    }

    /// Upstream may have dropped a commit that a job still stands on. The host then reads that job's copy.
    async fn with_commit<T: Send + 'static>(
        &self,
        commit: Sha,
        work: impl FnOnce(&git2::Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mirror = self.clone();
        with_repo(self.path(), move |repo| {
            let objects = repo.odb()?;
            if !objects.exists(commit.0) {
                for job in mirror.holders()? {
                    objects.add_disk_alternate(&job.join("objects").to_string_lossy())?;
                }
            }
            work(repo)
        })
        .await
    }
}
