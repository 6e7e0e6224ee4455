//! Exact copies of a stopped sandbox's folders.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};
use threadwright_support::disk_space;

use crate::checkpoint::FOLDERS;
use crate::tree;

/// A copy never takes the last of the disk, which the store needs more.
const LEFT_FREE: u64 = 1 << 30;

pub fn check_room(folder: &Path, bytes: u64) -> io::Result<()> {
    if disk_space(folder)?.free < bytes.saturating_add(LEFT_FREE) {
        return Err(io::ErrorKind::StorageFull.into());
    }
    Ok(())
}

/// Makes the new state folder `to`, with times, modes and links. No link is followed.
pub fn copy_folders(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    fs::set_permissions(to, Permissions::from_mode(0o700))?;
    check_room(to, tree::measure(from)?)?;
    let mut copier = Copier { keeps_owners: rustix::process::geteuid().is_root(), linked: HashMap::new() };
    FOLDERS.iter().try_for_each(|name| {
        let folder = from.join(name);
        copier.entry(&folder, &to.join(name), &fs::symlink_metadata(&folder)?)
    })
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
