//! How a changed file is named, in lists and above its diff.

use threadwright_jobs::{ChangeSet, FileChange, FileKind, FileStatus};

use crate::words::{Ink, Words, number};

const PLAIN_FILE: u32 = 0o100_644;

pub(super) struct File {
    pub index: usize,
    pub href: String,
    pub status: &'static str,
    pub folder: Words,
    pub name: Words,
    /// Its old name, its mode and the like.
    pub remark: Words,
    pub added: String,
    pub removed: String,
}

/// Names one diff: the same commit shows another once its base differs.
pub(super) fn edition(changes: &ChangeSet) -> String {
    format!("{}..{}", changes.base.map(|base| base.short()).unwrap_or_default(), changes.tip)
}

impl File {
    pub fn new(changes: &ChangeSet, index: usize, ink: &Ink) -> Self {
        let file = &changes.files[index];
        let path = ink.redact(&file.path);
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let signed =
            |sign: char, lines| if lines > 0 { format!("{sign}{}", number(lines)) } else { String::new() };
        Self {
            index,
            href: format!("?view=diff&at={}&file={index}#file-{index}", edition(changes)),
            status: match file.status {
                FileStatus::Added => "added",
                FileStatus::Deleted => "deleted",
                FileStatus::Renamed => "renamed",
                _ => "modified",
            },
            folder: ink.words(folder),
            name: ink.words(name),
            remark: ink.words(&remark(file)),
            added: signed('+', file.added),
            removed: signed('−', file.removed),
        }
    }
}

fn remark(file: &FileChange) -> String {
    let nature = |mode| match mode {
        0o100_755 => "executable",
        0o120_000 => "symlink",
        0o160_000 => "submodule",
        _ => "plain file",
    };
    let mode = match (file.old_mode, file.new_mode) {
        (Some(old), Some(new)) if old != new => Some(format!("{} → {}", nature(old), nature(new))),
        (old, new) => new.or(old).filter(|mode| *mode != PLAIN_FILE).map(|mode| nature(mode).to_owned()),
    };
    let kind = match file.kind {
        FileKind::Text => None,
        FileKind::Binary if file.status == FileStatus::Deleted => Some("binary".to_owned()),
        FileKind::Binary => Some(format!("binary, {} bytes", number(file.size))),
        _ => Some("too large to compare".to_owned()),
    };
    let from = file.old_path.as_ref().map(|old| format!("from {old}"));
    [from, mode, kind].into_iter().flatten().collect::<Vec<_>>().join(" · ")
}
