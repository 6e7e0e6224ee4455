//! Skills' files on the host's disk: reading the operator's, and making the copies that sandboxes see.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::manifest;

pub(crate) const MOST_FILES: usize = 1_000;
pub(crate) const MOST_BYTES: usize = 32 << 20;
/// Deep enough for a checkout of a collection, such as `vendor/collection/skills/pdf`.
const DEEPEST_SKILL: usize = 4;

pub(crate) struct SkillFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub is_executable: bool,
}

pub(crate) fn too_large() -> io::Error {
    io::Error::other(format!("it has over {MOST_FILES} files or {} MiB", MOST_BYTES >> 20))
}

fn entries(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !matches!(entry.file_name().to_str(), Some(".git" | "node_modules")));
    entries.sort_by_key(fs::DirEntry::file_name);
    Ok(entries)
}

/// The folders that have a SKILL.md. The operator may link to them.
pub(crate) fn find(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if folder.join(manifest::FILE).is_file() {
        return vec![folder.to_owned()];
    }
    let below = entries(folder).unwrap_or_default().into_iter().filter(|_| depth < DEEPEST_SKILL);
    below.flat_map(|entry| find(&entry.path(), depth + 1)).collect()
}

/// One byte more than `limit`, if the file has it.
pub(crate) fn read_start(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A skill's files. Links inside it are left out, since a downloaded skill could point one at a secret.
pub(crate) fn read(skill: &Path) -> io::Result<Vec<SkillFile>> {
    let mut folders = vec![PathBuf::new()];
    let mut files = Vec::new();
    let mut room = MOST_BYTES;
    while let Some(folder) = folders.pop() {
        for entry in entries(&skill.join(&folder))? {
            let path = folder.join(entry.file_name());
            let facts = entry.metadata()?;
            if facts.is_dir() {
                folders.push(path);
            } else if facts.is_file() {
                let bytes = read_start(&entry.path(), room)?;
                room = room
                    .checked_sub(bytes.len())
                    .filter(|_| files.len() < MOST_FILES)
                    .ok_or_else(too_large)?;
                files.push(SkillFile { path, bytes, is_executable: facts.permissions().mode() & 0o100 != 0 });
            }
        }
    }
    Ok(files)
}

/// A folder under `copies` with these files, named by their content, so that it never changes under a job.
pub(crate) fn copy(copies: &Path, files: &[SkillFile]) -> io::Result<PathBuf> {
    let mut hash = Sha256::new();
    for file in files {
        hash.update(format!("{:?} {} {}\n", file.path, file.is_executable, file.bytes.len()));
        hash.update(&file.bytes);
    }
    let target = copies.join(format!("{:x}", hash.finalize()));
    if target.exists() {
        return Ok(target);
    }
    fs::create_dir_all(copies)?;
    let draft = tempfile::tempdir_in(copies)?;
    // When the bot is root, a sandbox can read only what every user may.
    let open_up = |path: &Path, runs: bool| {
        fs::set_permissions(path, Permissions::from_mode(if runs { 0o755 } else { 0o644 }))
    };
    open_up(draft.path(), true)?;
    for file in files {
        let path = draft.path().join(&file.path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&path, &file.bytes)?;
        open_up(&path, file.is_executable)?;
        file.path.ancestors().skip(1).try_for_each(|folder| open_up(&draft.path().join(folder), true))?;
    }
    match fs::rename(draft.path(), &target) {
        Err(error) if !target.exists() => Err(error),
        _ => Ok(target),
    }
}
