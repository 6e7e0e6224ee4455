//! A state folder that holds only what differs from a snapshot. The kernel's overlayfs shows the two as one.
//!
//! Such a folder has a link named `snapshot`. Its `workspace`, `home` and `tmp` are the upper layers.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, XattrFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{chdir, getegid, geteuid};
use rustix::thread::UnshareFlags;

use crate::checkpoint::FOLDERS;
use crate::tree;

pub const LINK: &str = "snapshot";
/// The kernel's own.
const WORK: &str = "work";
/// A folder with both of the marks by which an overlay deletes. A careless copy of a state folder loses them.
pub const MARKS: &str = "marks";
const OPAQUE: &str = "user.overlay.opaque";

pub fn lies_on_snapshot(state: &Path) -> bool {
    state.join(LINK).is_symlink()
}

/// Makes a new state folder, which lacks only its link to be an overlay.
pub fn create(state: &Path) -> io::Result<()> {
    let marks = state.join(MARKS);
    fs::create_dir_all(&marks)?;
    rustix::fs::setxattr(&marks, OPAQUE, b"y", XattrFlags::empty())?;
    hide(&marks.join("hidden"))
}

/// The snapshot that a state folder lies on, if it does. It fails if the two would not show the right files.
pub fn snapshot_of(state: &Path) -> io::Result<Option<PathBuf>> {
    let marks = state.join(MARKS);
    if !lies_on_snapshot(state) {
        let has_lost_link = marks.exists() && state.join("workspace").exists();
        return if has_lost_link { Err(copied_without("its links")) } else { Ok(None) };
    }
    let snapshot = state.join(LINK).canonicalize().map_err(|error| {
        io::Error::other(format!(
            "the snapshot that holds its other files is missing ({error}). Put the data folder's `snapshots` \
             back, or discard the job"
        ))
    })?;
    let is_marked = File::open(&marks).is_ok_and(|folder| is_opaque(&folder.into()));
    if !is_marked || !marks.join("hidden").exists() {
        return Err(copied_without("the marks of its deleted files"));
    }
    Ok(Some(snapshot))
}

fn copied_without(what: &str) -> io::Error {
    io::Error::other(format!(
        "it was copied without {what}. Copy the data folder again with `cp -a`, restore a backup, or discard the job"
    ))
}

/// Whether a state folder is an overlay that has lost its snapshot, link or marks, so that no sandbox starts on it.
pub fn is_broken_overlay(state: &Path) -> bool {
    snapshot_of(state).is_err()
}

/// Removes what the kernel leaves of a mount. It refuses the next one, and its owner cannot read or copy it.
pub fn clear_work(state: &Path) -> io::Result<()> {
    tree::remove(&state.join(WORK))
}

/// Hides the snapshot's file or folder at this path of an upper layer.
pub fn hide(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Whether a folder of an upper layer hides the snapshot's folder of the same name.
pub fn is_opaque(folder: &OwnedFd) -> bool {
    let mut value = [0];
    rustix::fs::fgetxattr(folder, OPAQUE, &mut value).is_ok() && value == *b"y"
}

/// The mounts of one sandbox. Bubblewrap could make them only from version 0.10, and then each end of a sandbox
/// would wait until the whole disk is synced.
pub struct Overlays {
    state: CString,
    /// Each folder, with its options.
    mounts: Vec<(CString, CString)>,
    /// The files that give a user namespace its ids, with their contents. Root needs none.
    id_maps: Vec<(CString, String)>,
}

impl Overlays {
    pub fn prepare(state: &Path, is_root: bool) -> io::Result<Self> {
        clear_work(state)?;
        let mut mounts = Vec::new();
        for name in FOLDERS {
            fs::create_dir_all(state.join(WORK).join(name))?;
            let layers = format!("lowerdir={LINK}/{name},upperdir={name},workdir={WORK}/{name}");
            mounts
                .push((CString::new(name)?, CString::new(format!("{layers},userxattr,volatile,index=off"))?));
        }
        let to_itself = |id: u32| format!("{id} {id} 1");
        let id_maps = match is_root {
            true => Vec::new(),
            false => vec![
                (c"/proc/self/setgroups".into(), "deny".to_owned()),
                (c"/proc/self/uid_map".into(), to_itself(geteuid().as_raw())),
                (c"/proc/self/gid_map".into(), to_itself(getegid().as_raw())),
            ],
        };
        Ok(Self { state: CString::new(state.as_os_str().as_bytes())?, mounts, id_maps })
    }

    /// Mounts each overlay on its own upper folder, for this process and its children alone. It allocates nothing,
    /// since it runs between `fork` and `exec`.
    #[allow(unsafe_code)]
    pub fn mount(&self) -> rustix::io::Result<()> {
        let user = if self.id_maps.is_empty() { UnshareFlags::empty() } else { UnshareFlags::NEWUSER };
        // SAFETY: the table of descriptors is not among what is unshared.
        unsafe { rustix::thread::unshare_unsafe(user | UnshareFlags::NEWNS)? };
        for (path, text) in &self.id_maps {
            let file = rustix::fs::open(path.as_c_str(), OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
            rustix::io::write(file, text.as_bytes())?;
        }
        mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        chdir(self.state.as_c_str())?;
        for (folder, options) in &self.mounts {
            let flags = MountFlags::NOSUID | MountFlags::NODEV;
            mount(c"overlay", folder.as_c_str(), c"overlay", flags, options.as_c_str())?;
        }
        chdir(c"/")
    }
}
