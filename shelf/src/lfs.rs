//! Git LFS in both directions. The server is always the remote's own: see `bare::init` on `.lfsconfig`.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid, Repository};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use threadwright_support::text::shorten;

use crate::bare::{self, MAX_BLOB, blocking, with_repo};
use crate::bundle::open_untrusted;
use crate::diagnose::diagnose;
use crate::error::At;
use crate::git::Invocation;
use crate::remote::Target;
use crate::repo::REMOTE;
use crate::text::{escape_line, escape_path};
use crate::{Error, JobRepo, PushError, Repo, Result, Sha, holders};

/// git-lfs takes nothing this long for a pointer.
const MAX_POINTER: usize = 1024;
/// Object ids on one command line.
const UPLOAD_BATCH: usize = 500;
const VERSIONS: &[&str] =
    &["https://git-lfs.github.com/spec/v1", "https://hawser.github.com/spec/v1", "http://git-media.io/v/2"];

/// A file whose content is kept in LFS.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LfsPointer {
    /// Where the pointer was first seen, escaped like [`FileChange::path`](crate::FileChange::path).
    pub path: String,
    /// The SHA-256 of the content, as 64 lowercase hexadecimal digits.
    pub oid: String,
    /// The size of the content in bytes.
    pub size: u64,
}

impl LfsPointer {
    /// Where git-lfs keeps the content, below an `lfs/objects` folder.
    pub fn object_path(&self) -> PathBuf {
        object_path(&self.oid)
    }

    fn is_in(&self, objects: &Path) -> bool {
        fs::metadata(objects.join(self.object_path())).is_ok_and(|file| file.len() == self.size)
    }
}

fn object_path(oid: &str) -> PathBuf {
    [oid.get(..2).unwrap_or(""), oid.get(2..4).unwrap_or(""), oid].iter().collect()
}

fn is_oid(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// The blob as a pointer, if it is one that has content.
pub(crate) fn read_pointer(repo: &Repository, blob: Oid, path: &[u8]) -> Result<Option<LfsPointer>> {
    if repo.odb()?.read_header(blob)?.0 >= MAX_POINTER {
        return Ok(None);
    }
    let blob = repo.find_blob(blob)?;
    let text = String::from_utf8_lossy(blob.content());
    let field = |key: &str| text.trim().lines().find_map(|line| line.strip_prefix(key));
    let is_pointer =
        text.trim().starts_with("version ") && field("version ").is_some_and(|v| VERSIONS.contains(&v));
    Ok(match (field("oid sha256:"), field("size ").and_then(|size| size.parse().ok())) {
        (Some(oid), Some(size @ 1..)) if is_pointer && is_oid(oid) => {
            Some(LfsPointer { path: escape_path(path), oid: oid.to_owned(), size })
        }
        _ => None,
    })
}

/// Whether any `.gitattributes` of the commit turns LFS on and, if so, its pointers.
fn pointers_in(repo: &Repository, commit: Sha) -> Result<Option<Vec<LfsPointer>>> {
    let mut blobs = Vec::new();
    let mut uses_lfs = false;
    let mut trees = vec![bare::commit(repo, commit)?.tree_id()];
    let mut seen = HashSet::new();
    while let Some(tree) = trees.pop() {
        let tree = repo.find_tree(tree)?;
        if let Some(attributes) = bare::read_file(repo, &tree, ".gitattributes", MAX_BLOB)? {
            let text = String::from_utf8_lossy(&attributes.bytes);
            uses_lfs |= text.lines().any(|line| !line.starts_with('#') && line.contains("filter=lfs"));
        }
        for entry in tree.iter().filter(|entry| seen.insert(entry.id())) {
            match entry.kind() {
                Some(ObjectType::Tree) => trees.push(entry.id()),
                Some(ObjectType::Blob) => blobs.push(entry.id()),
                _ => {}
            }
        }
    }
    let pointers = blobs.into_iter().filter_map(|blob| read_pointer(repo, blob, b"").transpose());
    uses_lfs.then(|| pointers.collect()).transpose()
}

/// Makes git-lfs transfer just what it is asked to.
///
/// The store is that of the repository it runs in. Setting `lfs.storage` here would also move the store of a
/// remote that is a folder, and an upload would then succeed without sending anything.
fn exactly(lfs: Invocation) -> Invocation {
    lfs.set("lfs.fetchinclude", "")
        .set("lfs.fetchexclude", "")
        .set("lfs.fetchrecentalways", "false")
        .set("lfs.allowincompletepush", "false")
        .set("lfs.locksverify", "false")
}

async fn upload(push: Invocation, target: &Target, pointers: &[LfsPointer]) -> Result<()> {
    let push = push.args(["--object-id", "--", target.remote()]);
    let output = push.args(pointers.iter().map(|p| &p.oid)).run().await?;
    // When a server answers 422, git-lfs says so and reports success.
    if output.stderr.contains("Uploading failed") {
        return Err(diagnose("lfs push", &output));
    }
    Ok(())
}

impl Repo {
    /// Downloads a commit's LFS objects into [`Repo::lfs_objects_dir`], and returns whether it uses LFS.
    ///
    /// No process runs unless something is missing. A server named in the repository's `.lfsconfig` is ignored.
    pub async fn fetch_lfs(&self, commit: Sha) -> Result<bool> {
        let Some(pointers) = with_repo(self.path(), move |repo| pointers_in(repo, commit)).await? else {
            return Ok(false);
        };
        let _one_at_a_time = self.inner.fetching_lfs.lock().await;
        let objects = self.lfs_objects_dir();
        if !blocking(move || Ok(pointers.iter().all(|pointer| pointer.is_in(&objects)))).await? {
            let fetch = exactly(self.remote_git("lfs fetch", &Target::Fetch));
            fetch.args(["--", REMOTE, &commit.to_string()]).run().await?;
        }
        Ok(true)
    }

    /// Moves the content that `tip` does not point to out to the mirror's holders. What is needed again is
    /// fetched again.
    pub(crate) async fn purge_lfs(&self, tip: Option<Sha>) -> Result<()> {
        let _no_download = self.inner.fetching_lfs.lock().await;
        let mirror = self.clone();
        with_repo(self.path(), move |repo| {
            let objects = mirror.lfs_objects_dir();
            let mut stored = HashSet::new();
            for first in bare::names_in(&objects)? {
                for second in bare::names_in(&objects.join(&first))? {
                    stored.extend(bare::names_in(&objects.join(&first).join(second))?);
                }
            }
            if let Some(tip) = tip.filter(|_| !stored.is_empty()) {
                pointers_in(repo, tip)?.iter().flatten().for_each(|pointer| _ = stored.remove(&pointer.oid));
            }
            let jobs = mirror.holders()?;
            for path in stored.iter().filter(|name| is_oid(name)).map(|oid| object_path(oid)) {
                let file = objects.join(&path);
                jobs.iter().try_for_each(|job| holders::give(&file, &job.join("lfs/objects").join(&path)))?;
                fs::remove_file(&file).at(&file)?;
            }
            Ok(())
        })
        .await
    }
}

impl JobRepo {
    /// The job's own LFS objects, for giving to a fresh workspace. The folder always exists.
    pub fn lfs_objects_dir(&self) -> PathBuf {
        self.dir.join("lfs/objects")
    }

    /// Whether the job or the mirror holds a pointer's content.
    pub fn has_lfs_object(&self, pointer: &LfsPointer) -> bool {
        pointer.is_in(&self.lfs_objects_dir()) || pointer.is_in(&self.repo.lfs_objects_dir())
    }

    /// Downloads into the job's store what neither it nor the mirror holds of a commit's LFS content, as after
    /// [`JobRepo::fetch_ref`]. Returns whether the commit uses LFS.
    pub async fn fetch_lfs(&self, commit: Sha) -> Result<bool> {
        let Some(mut pointers) = with_repo(&self.dir, move |repo| pointers_in(repo, commit)).await? else {
            return Ok(false);
        };
        pointers.retain(|pointer| !self.has_lfs_object(pointer));
        if !pointers.is_empty() {
            self.request_lfs(&pointers, &self.fetch_target().await?).await?;
        }
        Ok(true)
    }

    /// Copies an untrusted regular file into the job's LFS store, if it has exactly this hash and size.
    pub async fn store_lfs_object(&self, oid: &str, size: u64, file: &Path) -> Result<()> {
        if !is_oid(oid) {
            return Err(Error::LfsMismatch(shorten(&escape_line(oid.as_bytes()), 70)));
        }
        let oid = oid.to_owned();
        let file = file.to_owned();
        let store = self.dir.join("lfs");
        blocking(move || {
            // The copy is what gets hashed, since the original could change meanwhile.
            let mut copy = bare::temporary_file(&store)?;
            let mut hash = Sha256::new();
            let copied =
                io::copy(&mut open_untrusted(&file)?.take(size.saturating_add(1)), &mut copy).at(&file)?;
            copy.rewind().and_then(|()| io::copy(&mut copy, &mut hash)).at(&store)?;
            if copied != size || hex::encode(hash.finalize()) != oid {
                return Err(Error::LfsMismatch(oid));
            }
            let path = store.join("objects").join(object_path(&oid));
            fs::create_dir_all(path.parent().unwrap_or(&store)).at(&store)?;
            bare::keep(copy, &path)
        })
        .await
    }

    /// Makes sure that the destination has the content of every pointer.
    pub(crate) async fn upload_lfs(
        &self,
        pointers: Vec<LfsPointer>,
        target: &Target,
    ) -> Result<(), PushError> {
        let own = self.lfs_objects_dir();
        let mirrored = self.repo.lfs_objects_dir();
        let (stored, rest): (Vec<_>, Vec<_>) = pointers.into_iter().partition(|pointer| pointer.is_in(&own));
        let (shared, absent): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(|pointer| pointer.is_in(&mirrored));
        if !absent.is_empty() {
            self.download_lfs(&absent).await?;
        }
        for batch in [stored, absent].concat().chunks(UPLOAD_BATCH) {
            upload(self.lfs_git("lfs push", target)?, target, batch).await?;
        }
        for batch in shared.chunks(UPLOAD_BATCH) {
            upload(exactly(self.repo.remote_git("lfs push", target)), target, batch).await?;
        }
        Ok(())
    }

    /// A git-lfs command on the job's store, with the mirror's remote.
    fn lfs_git(&self, action: &'static str, target: &Target) -> Result<Invocation> {
        let mut lfs = exactly(target.define(self.git(action)).talking_to(self.repo.address(target)));
        let config = git2::Config::open(&self.repo.path().join("config"))?;
        for key in ["url", "pushurl"].map(|key| format!("remote.{REMOTE}.{key}")) {
            if let Some(url) = bare::optional(config.get_string(&key))? {
                lfs = lfs.set(&key, url);
            }
        }
        Ok(lfs)
    }

    /// git-lfs cannot ask whether a server has an object, but it can fetch those of a commit made for the purpose.
    async fn request_lfs(&self, pointers: &[LfsPointer], from: &Target) -> Result<()> {
        let wanted = pointers.to_vec();
        let commit = with_repo(&self.dir, move |repo| {
            let mut tree = repo.treebuilder(None)?;
            for LfsPointer { oid, size, .. } in wanted {
                let text = format!("version {}\noid sha256:{oid}\nsize {size}\n", VERSIONS[0]);
                tree.insert(oid, repo.blob(text.as_bytes())?, git2::FileMode::Blob.into())?;
            }
            let author = git2::Signature::now("Threadwright", "threadwright@localhost")?;
            Ok(repo.commit(
                None,
                &author,
                &author,
                "Wanted LFS objects",
                &repo.find_tree(tree.write()?)?,
                &[],
            )?)
        })
        .await?;
        self.lfs_git("lfs fetch", from)?
            .args(["--", from.remote(), &commit.to_string()])
            .run()
            .await
            .map(drop)
    }

    async fn download_lfs(&self, pointers: &[LfsPointer]) -> Result<(), PushError> {
        match self.request_lfs(pointers, &Target::Fetch).await {
            Ok(()) | Err(Error::Git { .. } | Error::NotFound(_)) => {}
            Err(error) => return Err(error.into()),
        }
        let missing: Vec<_> =
            pointers.iter().filter(|p| !p.is_in(&self.lfs_objects_dir())).cloned().collect();
        if missing.is_empty() { Ok(()) } else { Err(PushError::LfsObjectsMissing(missing)) }
    }
}
