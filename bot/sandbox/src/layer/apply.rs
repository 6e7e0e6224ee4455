//! Makes a folder what layers say. They may come from a node that lies.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags, Timespec, Timestamps};
use rustix::io::Errno;

use super::{Change, Record, Time, damaged, open_below, open_root};
use crate::checkpoint::FOLDERS;
use crate::tree;

/// Each file is made here and then moved, so that a running command sees all of it or none.
const DRAFT: &str = ".threadwright-draft";

/// A folder to which layers are applied.
pub struct LayerTarget {
    root: OwnedFd,
    is_mount: bool,
}

impl LayerTarget {
    /// A state folder, in which only a worker's folders may be touched.
    pub fn of_state(root: &Path) -> io::Result<Self> {
        Ok(Self { root: open_root(root)?, is_mount: false })
    }

    /// A mount's folder. All in it is readable, whichever user commands run as.
    pub fn of_mount(root: &Path) -> io::Result<Self> {
        Ok(Self { root: open_root(root)?, is_mount: true })
    }

    /// Makes the changes that the layers hold, in order.
    pub fn apply(&self, layers: &mut dyn Read) -> io::Result<()> {
        // A folder gets its mode and time last, since filling it needs the one and changes the other.
        let mut folders = BTreeMap::<PathBuf, (u32, Time)>::new();
        while let Some(Record { path, mode, modified, change }) = Record::read(layers)? {
            let (parent, name) = self.parent_of(path.as_ref())?;
            match change {
                Change::Folder => {
                    make_folder(&parent, name)?;
                    folders.insert(path.into(), (mode, modified));
                }
                Change::Removed => remove(&parent, name)?,
                Change::Link(target) => {
                    remove(&parent, name)?;
                    fs::symlinkat(target, &parent, name)?;
                    fs::utimensat(&parent, name, &times(modified), AtFlags::SYMLINK_NOFOLLOW)?;
                }
                Change::File(size) => {
                    let mut file = self.new_draft()?;
                    if io::copy(&mut layers.take(size), &mut file)? != size {
                        return Err(damaged());
                    }
                    fs::futimens(&file, &times(modified))?;
                    self.finish_draft(&file, mode, &parent, name)?;
                }
            }
        }
        for (path, (mode, modified)) in folders.into_iter().rev() {
            if let Ok(folder) = open_below(&self.root, &path, OFlags::DIRECTORY) {
                fs::futimens(&folder, &times(modified))?;
                let mode = if self.is_mount { 0o755 } else { mode & 0o777 | 0o500 };
                fs::fchmod(&folder, Mode::from_raw_mode(mode))?;
            }
        }
        Ok(())
    }

    /// Puts the file that `make` makes, at the path that it is given, in its place in a mount.
    pub fn put(&self, path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
        for folder in path.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev().skip(1) {
            let (parent, name) = self.parent_of(folder)?;
            make_folder(&parent, name)?;
        }
        remove(&self.root, DRAFT.as_ref())?;
        make(&path_through_descriptor(&self.root, DRAFT.as_ref()))?;
        let (parent, name) = self.parent_of(path)?;
        self.move_draft(&parent, name)
    }

    fn parent_of<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
        let is_allowed = self.is_mount || FOLDERS.iter().any(|folder| path.starts_with(folder));
        let (parent, name) =
            path.parent().zip(path.file_name()).filter(|_| is_plain && is_allowed).ok_or_else(damaged)?;
        Ok((open_below(&self.root, parent, OFlags::DIRECTORY | OFlags::PATH)?, name))
    }

    fn new_draft(&self) -> io::Result<File> {
        let create = || {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            fs::openat(&self.root, DRAFT, flags, Mode::RUSR | Mode::WUSR)
        };
        if let Ok(draft) = create() {
            return Ok(draft.into());
        }
        fs::unlinkat(&self.root, DRAFT, AtFlags::empty())?;
        Ok(create()?.into())
    }

    fn finish_draft(&self, file: &File, mode: u32, parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
        let mode = if self.is_mount { Self::mount_mode(mode) } else { mode & 0o777 | 0o400 };
        fs::fchmod(file, Mode::from_raw_mode(mode))?;
        self.move_draft(parent, name)
    }

    fn move_draft(&self, parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
        if fs::renameat(&self.root, DRAFT, parent, name).is_err() {
            remove(parent, name)?;
            fs::renameat(&self.root, DRAFT, parent, name)?;
        }
        Ok(())
    }

    /// The mode that a file with this mode gets in a mount.
    pub fn mount_mode(mode: u32) -> u32 {
        if mode & 0o111 == 0 { 0o644 } else { 0o755 }
    }
}

fn make_folder(parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    if open_below(parent, name.as_ref(), OFlags::DIRECTORY | OFlags::PATH).is_ok() {
        return Ok(());
    }
    let create = || fs::mkdirat(parent, name, Mode::from_raw_mode(0o755));
    match create() {
        Err(Errno::EXIST) => remove(parent, name).and_then(|()| Ok(create()?)),
        created => Ok(created?),
    }
}

fn remove(parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    tree::remove(&path_through_descriptor(parent, name))
}

fn path_through_descriptor(folder: &OwnedFd, name: &OsStr) -> PathBuf {
    Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name)
}

fn times((tv_sec, nanoseconds): Time) -> Timestamps {
    let time = Timespec { tv_sec, tv_nsec: nanoseconds.clamp(0, 999_999_999) as _ };
    Timestamps { last_access: time, last_modification: time }
}
