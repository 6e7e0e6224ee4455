//! Walks folders that a worker wrote. No link is followed, and each step is relative to an open folder.

use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, Dir, FileType, Gid, Mode, OFlags, ResolveFlags, Stat, Uid};
use rustix::io::Errno;
use rustix::path::Arg;

/// Each level holds a descriptor.
const DEEPEST: usize = 128;
/// Smaller files are counted without a further call to learn whether they are mounted.
const WORTH_ASKING: u64 = 1 << 20;
const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

fn names(folder: &OwnedFd) -> io::Result<Vec<CString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        let entry = entry?;
        if !matches!(entry.file_name().to_bytes(), b"." | b"..") {
            names.push(entry.file_name().to_owned());
        }
    }
    Ok(names)
}

/// Opens a folder for emptying, whatever its mode was.
fn open_writable(parent: BorrowedFd, name: impl Arg) -> rustix::io::Result<OwnedFd> {
    let handle = fs::openat(parent, name, FOLDER | OFlags::PATH, Mode::empty())?;
    if fs::fstat(&handle)?.st_mode & 0o700 != 0o700 {
        fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), Mode::RWXU)?;
    }
    fs::openat(&handle, c".", FOLDER, Mode::empty())
}

/// Removes a file, link or folder of any depth. That it is missing is no error.
pub fn remove(path: &Path) -> io::Result<()> {
    let top = match open_writable(CWD, path) {
        Ok(top) => top,
        Err(Errno::NOENT) => return Ok(()),
        Err(Errno::NOTDIR | Errno::LOOP) => return std::fs::remove_file(path),
        Err(error) => return Err(error.into()),
    };
    while empty(&top, &top, 0)? {}
    std::fs::remove_dir(path)
}

/// Folders that lie too deep are moved up into `top`; returns whether any were.
fn empty(folder: &OwnedFd, top: &OwnedFd, depth: usize) -> io::Result<bool> {
    let mut moved = false;
    for name in names(folder)? {
        match fs::unlinkat(folder, &name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => continue,
            Err(Errno::ISDIR) => {}
            Err(error) => return Err(error.into()),
        }
        let child = open_writable(folder.as_fd(), &name)?;
        if depth < DEEPEST {
            moved |= empty(&child, top, depth + 1)?;
            fs::unlinkat(folder, &name, AtFlags::REMOVEDIR)?;
        } else {
            let unique = format!("deep-{}-{:?}", fs::fstat(&child)?.st_ino, std::time::Instant::now());
            fs::renameat(folder, &name, top, unique)?;
            moved = true;
        }
    }
    Ok(moved)
}

type Visitor<'a> = dyn FnMut(&OwnedFd, &CStr, &Stat) -> io::Result<()> + 'a;

/// What the host has mounted in a worker's folder is not the worker's. Linux before 5.6 cannot tell.
fn open_unless_mounted(parent: &OwnedFd, name: &CStr) -> rustix::io::Result<OwnedFd> {
    match fs::openat2(parent, name, FOLDER, Mode::empty(), ResolveFlags::NO_XDEV) {
        Err(Errno::NOSYS | Errno::PERM) => fs::openat(parent, name, FOLDER, Mode::empty()),
        opened => opened,
    }
}

fn is_mounted(parent: &OwnedFd, name: &CStr) -> bool {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    fs::openat2(parent, name, flags, Mode::empty(), ResolveFlags::NO_XDEV)
        .is_err_and(|error| error == Errno::XDEV)
}

/// Visits what lies below `folder`, passing over mounts and what vanishes or cannot be opened.
fn visit(folder: &OwnedFd, depth: usize, visitor: &mut Visitor) -> io::Result<()> {
    for name in names(folder).unwrap_or_default() {
        let Ok(stat) = fs::statat(folder, &name, AtFlags::SYMLINK_NOFOLLOW) else { continue };
        visitor(folder, &name, &stat)?;
        if FileType::from_raw_mode(stat.st_mode) == FileType::Directory
            && depth < DEEPEST
            && let Ok(child) = open_unless_mounted(folder, &name)
        {
            visit(&child, depth + 1, visitor)?;
        }
    }
    Ok(())
}

/// The bytes of disk that a folder's contents take. A file with several names counts once.
pub fn measure(path: &Path) -> io::Result<u64> {
    let mut bytes = 0;
    let mut linked = HashSet::new();
    visit(&fs::open(path, FOLDER, Mode::empty())?, 0, &mut |folder, name, stat| {
        let size = stat.st_blocks as u64 * 512;
        let is_foreign = size >= WORTH_ASKING && is_mounted(folder, name);
        if !is_foreign && (stat.st_nlink == 1 || linked.insert(stat.st_ino)) {
            bytes += size;
        }
        Ok(())
    })?;
    Ok(bytes)
}

/// Gives a folder and its contents to the user and group `id`: the folder last, as the sign that all is done.
pub fn give_to(path: &Path, id: u32) -> io::Result<()> {
    let top = fs::open(path, FOLDER, Mode::empty())?;
    let uid = Uid::from_raw(id);
    let gid = Gid::from_raw(id);
    visit(&top, 0, &mut |folder, name, _| {
        Ok(fs::chownat(folder, name, Some(uid), Some(gid), AtFlags::SYMLINK_NOFOLLOW)?)
    })?;
    Ok(fs::fchown(&top, Some(uid), Some(gid))?)
}
