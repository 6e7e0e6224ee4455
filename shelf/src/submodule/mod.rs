//! Submodules: which a commit has, and their mirrors, which lie within that of the repository that they serve.

mod address;
mod locate;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use git2::{FileMode, Oid, Repository, Tree};
use sha2::{Digest, Sha256};

pub use locate::SubmoduleSource;

use crate::bare::{self, Scratch, optional, with_repo};
use crate::error::At;
use crate::fetch::run_fetch;
use crate::git::Invocation;
use crate::remote::Target;
use crate::repo::{Metadata, REMOTE};
use crate::upstream::Upstream;
use crate::{JobRepo, Repo, Result, Sha};

pub(crate) const FOLDER: &str = "modules";

/// A link in a commit, with what its `.gitmodules` says of it. None of this can be trusted.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Submodule {
    /// Its name in git's config.
    pub name: String,
    /// Where it is checked out.
    pub path: String,
    /// The commit that it points to.
    pub commit: Sha,
    /// Whether a recursive clone leaves it out, by `update = none`.
    pub is_skipped: bool,
    url: String,
}

impl Submodule {
    /// Whether `.gitmodules` gives both the same URL. That is not shown, since it may hold a password.
    pub fn has_url_of(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

/// The commit that a tree links to at a path.
pub(crate) fn link_at(tree: &Tree<'_>, path: &Path) -> Option<Oid> {
    let entry = tree.get_path(path).ok()?;
    (entry.filemode() == i32::from(FileMode::Commit)).then(|| entry.id())
}

/// `config` is a `git config` in the repository at `dir`.
async fn list(dir: &Path, config: Invocation, commit: Sha) -> Result<Vec<Submodule>> {
    let read = move |repo: &Repository| {
        bare::read_file(repo, &bare::commit(repo, commit)?.tree()?, ".gitmodules", bare::MAX_BLOB)
    };
    let Some(file) = with_repo(dir, read).await? else { return Ok(Vec::new()) };
    // With `--blob`, git would stumble over a byte order mark.
    let config = config.args(["--no-includes", "-z", "--list", "--file", "-"]);
    let text = config.input(file.bytes, dir)?.run().await?.text();
    with_repo(dir, move |repo| {
        let mut sections = BTreeMap::<&str, BTreeMap<&str, &str>>::new();
        for (key, value) in text.split('\0').filter_map(|entry| entry.split_once('\n')) {
            if let Some((name, key)) = key.strip_prefix("submodule.").and_then(|key| key.rsplit_once('.')) {
                sections.entry(name).or_default().insert(key, value);
            }
        }
        let tree = bare::commit(repo, commit)?.tree()?;
        let read = |(name, settings): (&str, BTreeMap<&str, &str>)| {
            let path = settings.get("path")?.trim_end_matches('/');
            Some(Submodule {
                name: name.to_owned(),
                path: path.to_owned(),
                commit: Sha(link_at(&tree, Path::new(path))?),
                is_skipped: settings.get("update") == Some(&"none"),
                url: (*settings.get("url")?).to_owned(),
            })
        };
        Ok(sections.into_iter().filter_map(read).collect())
    })
    .await
}

impl JobRepo {
    /// The submodules of one of the job's commits, or of the mirror's. A link that `.gitmodules` lacks is none.
    pub async fn submodules(&self, commit: Sha) -> Result<Vec<Submodule>> {
        list(&self.dir, self.git("config"), commit).await
    }

    /// The commit that `commit` links to at a path, whether or not that is a submodule.
    pub async fn link_at(&self, commit: Sha, path: &str) -> Result<Option<Sha>> {
        let path = PathBuf::from(path);
        with_repo(&self.dir, move |repo| Ok(link_at(&bare::commit(repo, commit)?.tree()?, &path).map(Sha)))
            .await
    }
}

impl Repo {
    /// Like [`JobRepo::submodules`], as for the submodules of a submodule.
    pub async fn submodules(&self, commit: Sha) -> Result<Vec<Submodule>> {
        list(self.path(), self.git("config"), commit).await
    }

    /// Holds the mirrors of its submodules at any depth, to mount read-only. The folder always exists.
    pub fn submodules_dir(&self) -> PathBuf {
        self.path().join(FOLDER)
    }

    /// The mirror of a submodule, if it has been made.
    pub fn submodule_mirror(&self, source: &SubmoduleSource) -> Option<Self> {
        self.open_submodule_mirror(&folder_name(source))
    }

    /// Mirrors a submodule with the host's credentials, unless that has been done. Every later job of this
    /// repository can read it, so first ask a person if it is not [`SubmoduleSource::is_own`].
    pub async fn mirror_submodule(&self, source: &SubmoduleSource) -> Result<Self> {
        let _one_at_a_time = self.inner.adding_submodule.lock().await;
        if let Some(mirror) = self.submodule_mirror(source) {
            return Ok(mirror);
        }
        let context = &self.inner.context;
        let upstream = Upstream { url: source.address.clone(), push_url: None, is_work_tree: false };
        let scratch = Scratch::new(&context.dir)?;
        let metadata = Self::draft(context, &scratch, self.name().clone(), upstream, &mut |_| {}).await?;
        let name = folder_name(source);
        let dir = self.submodules_dir().join(&name);
        let _only_if_its_record_was_damaged = fs::remove_dir_all(&dir);
        fs::rename(scratch.path(), &dir).at(&dir)?;
        let mirror = Self::new(context.clone(), dir, metadata);
        Ok(self.inner.submodule_mirrors.lock().entry(name).or_insert(mirror).clone())
    }

    /// Whether the mirror holds a commit.
    pub async fn has_commit(&self, commit: Sha) -> Result<bool> {
        with_repo(self.path(), move |repo| Ok(optional(repo.find_commit(commit.0))?.is_some())).await
    }

    /// Whether the mirror of any submodule holds a commit.
    pub(crate) async fn has_linked_commit(&self, commit: Sha) -> Result<bool> {
        for mirror in self.with_submodule_mirrors()?.iter().skip(1) {
            if mirror.has_commit(commit).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Asks upstream for a commit that no branch or tag leads to, as `git submodule update` does. A server may hand
    /// out what was purged, so the commit must be one that upstream itself links to.
    pub async fn fetch_commit(&self, commit: Sha) -> Result<()> {
        let _no_other_fetch = self.inner.fetching.lock().await;
        run_fetch(self.remote_git("fetch", &Target::Fetch), REMOTE, &[&commit.to_string()], &mut |_| {}).await
    }

    /// This mirror, and then its submodules'.
    pub(crate) fn with_submodule_mirrors(&self) -> Result<Vec<Self>> {
        let names = bare::names_in(&self.submodules_dir())?;
        let others = names.iter().filter_map(|name| self.open_submodule_mirror(name));
        Ok([self.clone()].into_iter().chain(others).collect())
    }

    fn open_submodule_mirror(&self, name: &str) -> Option<Self> {
        let mut mirrors = self.inner.submodule_mirrors.lock();
        if !mirrors.contains_key(name) {
            let dir = self.submodules_dir().join(name);
            let metadata = Metadata::read(&dir).ok()?;
            mirrors.insert(name.to_owned(), Self::new(self.inner.context.clone(), dir, metadata));
        }
        mirrors.get(name).cloned()
    }
}

fn folder_name(source: &SubmoduleSource) -> String {
    hex::encode(&Sha256::digest(&source.address)[..16])
}
