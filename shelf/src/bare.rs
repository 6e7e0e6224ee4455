//! The host's bare repositories on disk: making, reading and tidying them.

use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use git2::{ErrorCode, ObjectType, Repository};
use threadwright_support::text::shorten;

use crate::error::At;
use crate::text::escape_line;
use crate::{Error, Result, Sha};

/// Names the temporary files and folders that [`sweep`] may remove. Git's own start the same way.
const TEMPORARY: &str = "tmp_";

/// Git objects are unpacked whole in memory, so larger ones are never read.
pub(crate) const MAX_BLOB: usize = 16 << 20;

/// The start of a file in a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileContent {
    /// No more than the limit asked for, and empty for a file above both that limit and 16 MiB.
    pub bytes: Vec<u8>,
    /// The size of the whole file.
    pub size: u64,
}

impl FileContent {
    /// Whether the file is longer than `bytes`.
    pub fn is_cut(&self) -> bool {
        self.size > self.bytes.len() as u64
    }
}

/// Lays out a bare repository, or completes one. `git init` would apply the operator's templates, hash and ref
/// format. HEAD stays unborn for good: git-lfs takes a server address from `HEAD:.lfsconfig`.
pub(crate) fn init(dir: &Path) -> Result<()> {
    for folder in ["objects/info", "objects/pack", "refs/heads", "refs/tags", "lfs/objects"] {
        fs::create_dir_all(dir.join(folder)).at(dir)?;
    }
    let config =
        "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n[lfs]\n\tstorage = lfs\n";
    for (name, text) in [("config", config), ("HEAD", "ref: refs/threadwright/unborn\n")] {
        if !dir.join(name).exists() {
            write_whole(&dir.join(name), text.as_bytes())?;
        }
    }
    Ok(())
}

/// Lets the object folder `objects` read from `lender`.
pub(crate) fn borrow(objects: &Path, lender: &Path) -> Result<()> {
    write_if_changed(&objects.join("info/alternates"), &[lender.as_os_str().as_bytes(), b"\n"].concat())
}

/// Like [`write_whole`], and makes the file's folder.
pub(crate) fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path)).at(path)?;
    write_whole(path, bytes)
}

/// Sorted. A folder that is missing has none.
pub(crate) fn names_in(dir: &Path) -> Result<Vec<String>> {
    if !dir.exists() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>).at(dir)?;
    let mut names: Vec<_> =
        entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    Ok(names)
}

pub(crate) fn is_temporary(name: &str) -> bool {
    // The mirror of a repository such as tmp_files/app starts the same way.
    name.starts_with(TEMPORARY) && !name.ends_with(".git")
}

/// Replaces a file in one step that survives a power cut.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = temporary_file(path.parent().unwrap_or(path))?;
    file.write_all(bytes).at(path)?;
    keep(file, path)
}

pub(crate) fn temporary_file(dir: &Path) -> Result<tempfile::NamedTempFile> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new()
        .prefix(TEMPORARY)
        .permissions(fs::Permissions::from_mode(0o644))
        .tempfile_in(dir)
        .at(dir)
}

pub(crate) fn keep(file: tempfile::NamedTempFile, path: &Path) -> Result<()> {
    file.as_file().sync_all().at(path)?;
    file.persist(path).map(drop).map_err(|error| error.error).at(path)
}

/// A folder that is removed when dropped, unless it has been renamed.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        Ok(Self(tempfile::Builder::new().prefix(TEMPORARY).tempdir_in(parent).at(parent)?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A git that was signalled a moment ago may still add a file.
        for _ in 0..10 {
            if fs::remove_dir_all(&self.0).is_ok() || !self.0.exists() {
                return;
            }
        }
    }
}

/// Removes the lock files and temporary files that a killed process left in a repository before `before`.
pub(crate) fn sweep(dir: &Path, before: SystemTime) {
    let is_lock = |name: &str| name.ends_with(".lock");
    let is_either = |name: &str| is_temporary(name) || is_lock(name) || name == "packed-refs.new";
    for folder in ["", "objects/pack", "objects/info", "lfs"] {
        remove_matching(&dir.join(folder), &is_either, before, false);
    }
    remove_matching(&dir.join("refs"), &is_lock, before, true);
}

/// Like [`sweep`], for only what a fetch writes: other work on the mirror may be under way.
pub(crate) fn sweep_fetch(dir: &Path, before: SystemTime) {
    remove_matching(dir, &|name| name.starts_with("packed-refs."), before, false);
    remove_matching(&dir.join("objects/pack"), &|name| name.starts_with(TEMPORARY), before, false);
    for folder in ["refs/heads", "refs/tags"] {
        remove_matching(&dir.join(folder), &|name| name.ends_with(".lock"), before, true);
    }
}

fn remove_matching(dir: &Path, matches: &dyn Fn(&str) -> bool, before: SystemTime, recurse: bool) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else { continue };
        if matches(&entry.file_name().to_string_lossy()) && metadata.modified().is_ok_and(|at| at <= before) {
            let removed = if metadata.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            if let Err(error) = removed {
                tracing::warn!(path = %path.display(), %error, "cannot remove a leftover");
            }
        } else if recurse && metadata.is_dir() {
            remove_matching(&path, matches, before, true);
        }
    }
}

/// Runs file work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Storage(error.to_string()))?
}

/// Runs libgit2 work on the repository in `dir`.
pub(crate) async fn with_repo<T: Send + 'static>(
    dir: &Path,
    work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
) -> Result<T> {
    let dir = dir.to_owned();
    blocking(move || work(&Repository::open_bare(dir)?)).await
}

/// Turns "not found" into `None`.
pub(crate) fn optional<T>(result: Result<T, git2::Error>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}

pub(crate) fn commit(repo: &Repository, sha: Sha) -> Result<git2::Commit<'_>> {
    optional(repo.find_commit(sha.0))?.ok_or(Error::UnknownCommit(sha))
}

pub(crate) fn ref_target(repo: &Repository, name: &str) -> Result<Option<Sha>> {
    Ok(optional(repo.refname_to_id(name))?.map(Sha))
}

/// `prefix` and `name` joined, if that makes a valid ref.
pub(crate) fn ref_name(prefix: &str, name: &str) -> Result<String> {
    let full = format!("{prefix}{name}");
    let is_plain = !name.starts_with('-') && name != "HEAD" && !name.chars().any(char::is_control);
    if is_plain && git2::Reference::is_valid_name(&full) {
        return Ok(full);
    }
    Err(Error::BadRefName(shorten(&escape_line(name.as_bytes()), 100)))
}

/// Reads a regular file of a tree. Symbolic links are not followed.
pub(crate) fn read_file(
    repo: &Repository,
    tree: &git2::Tree<'_>,
    path: &str,
    limit: usize,
) -> Result<Option<FileContent>> {
    if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Ok(None);
    }
    let Some(entry) = optional(tree.get_path(Path::new(path)))? else { return Ok(None) };
    if entry.kind() != Some(ObjectType::Blob) || entry.filemode() == i32::from(git2::FileMode::Link) {
        return Ok(None);
    }
    let (size, _) = repo.odb()?.read_header(entry.id())?;
    let mut bytes = Vec::new();
    if size <= MAX_BLOB.max(limit) {
        bytes.extend(repo.find_blob(entry.id())?.content().iter().take(limit));
    }
    Ok(Some(FileContent { bytes, size: size as u64 }))
}

/// A regular file in a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedFile {
    /// From the repository's root. No part of it is `.` or `..`.
    pub path: String,
    /// Whether it may be run.
    pub is_executable: bool,
}

/// Leaves out links, submodules, and names that are not UTF-8 or could lead out of a folder.
pub(crate) fn list_files(repo: &Repository, at: Sha, folder: &str, most: usize) -> Result<Vec<ListedFile>> {
    let root = commit(repo, at)?.tree()?;
    let start = match folder {
        "" => Some((String::new(), root.id())),
        _ => optional(root.get_path(Path::new(folder)))?
            .filter(|entry| entry.kind() == Some(ObjectType::Tree))
            .map(|entry| (format!("{folder}/"), entry.id())),
    };
    let mut folders = std::collections::VecDeque::from_iter(start);
    let mut files = Vec::new();
    // Trees can share subtrees, so a few objects could stand for any number of folders.
    for _ in 0..most.saturating_mul(4) {
        let Some((prefix, tree)) = folders.pop_front().filter(|_| files.len() < most) else { break };
        for entry in &repo.find_tree(tree)? {
            let name = std::str::from_utf8(entry.name_bytes()).unwrap_or_default();
            match entry.filemode() {
                _ if matches!(name, "" | "." | "..") || name.contains('/') => {}
                0o040_000 => folders.push_back((format!("{prefix}{name}/"), entry.id())),
                mode @ (0o100_644 | 0o100_755) => {
                    files.push(ListedFile {
                        path: format!("{prefix}{name}"),
                        is_executable: mode == 0o100_755,
                    });
                }
                _ => {}
            }
        }
    }
    files.truncate(most);
    Ok(files)
}
