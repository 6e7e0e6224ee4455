//! Exact copies of a stopped sandbox's folders, from which other sandboxes start warm.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use threadwright_support::disk_space;

use crate::state::{State, blocking};
use crate::{Error, Result, tree};

/// A copy never takes the last of the disk, which the store needs more.
const LEFT_FREE: u64 = 1 << 30;

/// Makes the new state folder `to` as a copy of `from`, with times, modes and links. No link is followed.
///
/// Files share their blocks where the file system can. No sandbox may be using `from`, and since others will
/// read the copy, no worker may ever have. After an error, remove what there is of `to`.
pub async fn copy_state(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    let from = from.as_ref().to_owned();
    let to = to.as_ref().to_owned();
    blocking(move || copy(&from, &to).map_err(Error::host("copy", &from))).await
}

/// Removes a stopped sandbox's home and temporary folder, so that its next start has new ones.
pub async fn keep_workspace_only(state: impl AsRef<Path>) -> Result<()> {
    let state = state.as_ref().to_owned();
    blocking(move || {
        let state = State::lock(&state)?;
        [state.home(), state.tmp()]
            .iter()
            .try_for_each(|it| tree::remove(it).map_err(Error::host("remove", it)))
    })
    .await
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let reading = File::open(from)?;
    reading.lock_shared()?;
    let mut copier = Copier { keeps_owners: rustix::process::geteuid().is_root(), linked: HashMap::new() };
    let copied = to.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| {
        if disk_space(to.parent().unwrap_or(from))?.free < tree::measure(from)?.saturating_add(LEFT_FREE) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        copier.entry(from, to, &fs::metadata(from)?)
    });
    reading.unlock().and(copied)
}

struct Copier {
    keeps_owners: bool,
    /// Where each file with several names was first copied to.
    linked: HashMap<u64, PathBuf>,
}

impl Copier {
    fn entry(&mut self, from: &Path, to: &Path, metadata: &Metadata) -> io::Result<()> {
        if metadata.is_symlink() {
            symlink(fs::read_link(from)?, to)?;
        } else if metadata.is_dir() {
            fs::DirBuilder::new().mode(0o700).create(to)?;
            for entry in fs::read_dir(from)? {
                let entry = entry?;
                self.entry(&entry.path(), &to.join(entry.file_name()), &entry.metadata()?)?;
            }
        } else if metadata.is_file() {
            if metadata.nlink() > 1 {
                match self.linked.entry(metadata.ino()) {
                    Entry::Occupied(first) => return fs::hard_link(first.get(), to),
                    Entry::Vacant(first) => drop(first.insert(to.to_owned())),
                }
            }
            let mut source = File::open(from)?;
            let mut copy = File::create_new(to)?;
            // Between files this is `copy_file_range`, which makes a reflink where the file system has them.
            io::copy(&mut source, &mut copy)?;
        } else {
            return Ok(());
        }
        self.describe_like(to, metadata)
    }

    /// Build tools take a file whose time has changed for a new one.
    fn describe_like(&self, path: &Path, metadata: &Metadata) -> io::Result<()> {
        if self.keeps_owners {
            lchown(path, Some(metadata.uid()), Some(metadata.gid()))?;
        }
        if !metadata.is_symlink() {
            fs::set_permissions(path, Permissions::from_mode(metadata.mode() & 0o777))?;
        }
        let time = Timespec { tv_sec: metadata.mtime(), tv_nsec: metadata.mtime_nsec() };
        let times = Timestamps { last_access: time, last_modification: time };
        Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
    }
}
