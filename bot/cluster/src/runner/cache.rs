//! A node's large read-only files, by their digest, kept from one sandbox to the next.
//!
//! No sandbox sees this folder. A file gets in only if it has the digest that it is named by, and gets out only to
//! a sandbox for which the host names that digest, so one job can neither read nor change another's through it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::digest::{Digest, copy_and_digest};

const DRAFT: &str = "draft-";

pub struct Cache {
    pub folder: PathBuf,
    size: u64,
}

impl Cache {
    pub fn open(folder: PathBuf, size: u64) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let metadata = fs::metadata(&folder)?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o077 != 0 {
            return Err(io::Error::other("it must belong to the runner's user, with mode 700"));
        }
        Ok(Self { folder, size })
    }

    fn path(&self, digest: &Digest, mode: u32) -> PathBuf {
        self.folder.join(format!("{}-{mode:o}", hex::encode(digest)))
    }

    /// Puts the file at `to`. If it lacks it, that is a [`io::ErrorKind::NotFound`].
    pub fn take(&self, digest: &Digest, mode: u32, to: &Path) -> io::Result<()> {
        let path = self.path(digest, mode);
        File::open(&path)?.set_modified(SystemTime::now())?;
        link_or_copy(&path, to)
    }

    /// Puts `data` at `to`, and keeps it if it is what the digest says.
    pub fn keep(&self, digest: &Digest, mode: u32, data: &mut dyn Read, to: &Path) -> io::Result<()> {
        let mut draft = tempfile::Builder::new().prefix(DRAFT).tempfile_in(&self.folder)?;
        let is_genuine = copy_and_digest(data, &mut draft)? == *digest;
        draft.as_file().set_permissions(Permissions::from_mode(mode))?;
        link_or_copy(draft.path(), to)?;
        if is_genuine {
            draft.as_file().sync_all()?;
            draft.persist(self.path(digest, mode))?;
        }
        self.trim()
    }

    /// Removes its own files that were used longest ago. A sandbox that has one keeps its link or copy.
    fn trim(&self) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            let name = entry.file_name().to_string_lossy().into_owned();
            let used = metadata.modified()?;
            let is_abandoned =
                name.starts_with(DRAFT) && used.elapsed().is_ok_and(|age| age.as_secs() > 3600);
            if is_abandoned {
                let _ = fs::remove_file(entry.path());
            } else if is_cached_file(&name) {
                files.push((used, metadata.len(), entry.path()));
            }
        }
        files.sort();
        let mut size = 0;
        for (_, length, path) in files.into_iter().rev() {
            size += length;
            if size > self.size {
                // Another runner may have been first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn is_cached_file(name: &str) -> bool {
    name.split_once('-').is_some_and(|(digest, _)| digest.len() == 64 && hex::decode(digest).is_ok())
}

fn link_or_copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_what_matches_its_digest_and_fits() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path().join("cache"), 10).unwrap();
        let mut count = 0;
        fs::write(cache.folder.join("operators-notes"), [0; 99]).unwrap();
        let digest = |text: &str| copy_and_digest(&mut text.as_bytes(), &mut io::sink()).unwrap();
        let mut place = || {
            count += 1;
            folder.path().join(count.to_string())
        };
        cache.keep(&digest("first"), 0o644, &mut &b"first"[..], &place()).unwrap();
        cache.keep(&digest("other"), 0o644, &mut &b"wrong"[..], &place()).unwrap();
        assert!(cache.take(&digest("other"), 0o644, &place()).is_err());
        let taken = place();
        cache.take(&digest("first"), 0o644, &taken).unwrap();
        File::open(&taken).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

        cache.keep(&digest("second"), 0o644, &mut &b"second"[..], &place()).unwrap();
        assert!(cache.take(&digest("first"), 0o644, &place()).is_err());
        cache.take(&digest("second"), 0o644, &place()).unwrap();
        assert_eq!(fs::read_to_string(taken).unwrap(), "first");
        assert!(cache.folder.join("operators-notes").exists());

        fs::set_permissions(&cache.folder, Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::open(cache.folder, 10).is_err());
    }
}
