//! Compares two trees. Contents are compared as plain buffers, which no attribute or driver can reach.

use std::ops::Range;

use git2::{Delta, DiffDelta, DiffFile, DiffFindOptions, DiffOptions, FileMode, Repository, Tree};
use serde::{Deserialize, Serialize};

use crate::bare::MAX_BLOB;
use crate::text::{escape_invalid, escape_path};
use crate::{Result, Sha, trees};

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileStatus {
    /// It is new.
    Added,
    /// Its content, mode or type changed.
    Modified,
    /// It is gone.
    Deleted,
    /// It moved, perhaps with changes.
    Renamed,
}

/// Whether a file's lines could be compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileKind {
    /// Its lines are counted and shown.
    Text,
    /// Its new content, or the content deleted, has a NUL byte in the first 8,000.
    Binary,
    /// It is, or was, larger than 16 MiB.
    TooLarge,
}

/// One changed file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// Its path, with invalid bytes, hidden characters and backslashes escaped.
    pub path: String,
    /// Its path before a rename.
    pub old_path: Option<String>,
    /// What happened to it.
    pub status: FileStatus,
    /// Whether its lines could be compared.
    pub kind: FileKind,
    /// Its git mode before, such as `0o100644`, `0o100755`, `0o120000` (a link) or `0o160000` (a submodule).
    pub old_mode: Option<u32>,
    /// Its git mode after.
    pub new_mode: Option<u32>,
    /// The id of its content after the change.
    pub content: Option<Sha>,
    /// Its size in bytes after the change.
    pub size: u64,
    /// Lines added.
    pub added: u64,
    /// Lines removed.
    pub removed: u64,
    /// Its bytes within the change set's patch: short or empty if the patch was cut.
    pub patch_range: Range<usize>,
}

pub(crate) struct Diff {
    pub files: Vec<FileChange>,
    pub patch: Patch,
}

/// Text that stops growing, between two lines, when it reaches its limit.
pub(crate) struct Patch {
    pub text: String,
    pub is_cut: bool,
    limit: usize,
    is_full: bool,
}

impl Patch {
    fn push(&mut self, line: impl FnOnce() -> String) {
        if !self.is_full {
            let line = line();
            self.is_full = self.text.len() + line.len() > self.limit;
            if self.is_full { self.is_cut = true } else { self.text.push_str(&line) }
        }
    }
}

pub(crate) fn between(
    repo: &Repository,
    old: Option<&Tree<'_>>,
    new: &Tree<'_>,
    limit: usize,
) -> Result<Diff> {
    let mut diff = trees::compare(repo, old, new)?;
    // Looking for inexact renames reads whole files.
    let mut has_huge = false;
    for delta in diff.deltas() {
        has_huge |= size(repo, &delta.old_file())?.max(size(repo, &delta.new_file())?) > MAX_BLOB;
    }
    diff.find_similar(Some(
        DiffFindOptions::new().renames(true).rename_limit(1000).exact_match_only(has_huge),
    ))?;
    let mut patch = Patch { text: String::new(), is_cut: false, limit, is_full: false };
    let files = diff.deltas().map(|delta| describe(repo, &delta, &mut patch)).collect::<Result<_>>()?;
    Ok(Diff { files, patch })
}

fn describe(repo: &Repository, delta: &DiffDelta<'_>, patch: &mut Patch) -> Result<FileChange> {
    let old = delta.old_file();
    let new = delta.new_file();
    let path = |file: &DiffFile<'_>| escape_path(file.path_bytes().unwrap_or_default());
    let mode = |file: &DiffFile<'_>| (!file.id().is_zero()).then(|| u32::from(file.mode()));
    let status = match delta.status() {
        Delta::Added => FileStatus::Added,
        Delta::Deleted => FileStatus::Deleted,
        Delta::Renamed => FileStatus::Renamed,
        _ => FileStatus::Modified,
    };
    let new_size = size(repo, &new)?;
    let mut file = FileChange {
        path: path(&new),
        old_path: (status == FileStatus::Renamed).then(|| path(&old)),
        status,
        kind: FileKind::Text,
        old_mode: mode(&old),
        new_mode: mode(&new),
        content: (!new.id().is_zero()).then(|| Sha(new.id())),
        size: new_size as u64,
        added: 0,
        removed: 0,
        patch_range: patch.text.len()..patch.text.len(),
    };
    patch.push(|| header(&file));
    if new_size.max(size(repo, &old)?) > MAX_BLOB {
        file.kind = FileKind::TooLarge;
        patch.is_cut |= old.id() != new.id();
        patch.push(|| "File too large to compare\n".to_owned());
    } else {
        compare(&content(repo, &old)?, &content(repo, &new)?, &mut file, patch)?;
    }
    file.patch_range.end = patch.text.len();
    Ok(file)
}

fn header(file: &FileChange) -> String {
    let mut text = format!("diff --git a/{} b/{}\n", file.old_path.as_ref().unwrap_or(&file.path), file.path);
    text += &match (file.old_mode, file.new_mode) {
        (None, Some(new)) => format!("new file mode {new:o}\n"),
        (Some(old), None) => format!("deleted file mode {old:o}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        _ => String::new(),
    };
    if let Some(old_path) = &file.old_path {
        text += &format!("rename from {old_path}\nrename to {}\n", file.path);
    }
    text
}

fn compare(old: &[u8], new: &[u8], file: &mut FileChange, patch: &mut Patch) -> Result<()> {
    let side = |mode: Option<u32>, name: String| mode.map_or_else(|| "/dev/null".to_owned(), |_| name);
    let from = side(file.old_mode, format!("a/{}", file.old_path.as_ref().unwrap_or(&file.path)));
    let to = side(file.new_mode, format!("b/{}", file.path));
    // Text that replaces a binary file is still shown.
    if (if new.is_empty() { old } else { new }).iter().take(8000).any(|&byte| byte == 0) {
        file.kind = FileKind::Binary;
    }
    if old == new {
        return Ok(());
    }
    if file.kind == FileKind::Binary {
        patch.push(|| format!("Binary files {from} and {to} differ\n"));
        return Ok(());
    }
    patch.push(|| format!("--- {from}\n+++ {to}\n"));
    let mut options = DiffOptions::new();
    options.force_text(true).indent_heuristic(true);
    git2::Patch::from_buffers(old, None, new, None, Some(&mut options))?.print(&mut |_, _, line| {
        let origin = line.origin();
        file.added += u64::from(origin == '+');
        file.removed += u64::from(origin == '-');
        match origin {
            'F' => {}
            '+' | '-' | ' ' => patch.push(|| format!("{origin}{}", escape_invalid(line.content()))),
            _ => patch.push(|| escape_invalid(line.content())),
        }
        true
    })?;
    Ok(())
}

fn size(repo: &Repository, file: &DiffFile<'_>) -> Result<usize> {
    if file.id().is_zero() || file.mode() == FileMode::Commit {
        return Ok(0);
    }
    Ok(repo.odb()?.read_header(file.id())?.0)
}

fn content(repo: &Repository, file: &DiffFile<'_>) -> Result<Vec<u8>> {
    Ok(match file.mode() {
        _ if file.id().is_zero() => Vec::new(),
        FileMode::Commit => format!("Subproject commit {}\n", file.id()).into_bytes(),
        _ => repo.find_blob(file.id())?.content().to_vec(),
    })
}
