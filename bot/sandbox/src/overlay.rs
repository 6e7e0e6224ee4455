//! A state folder that holds only what differs from a snapshot. The kernel's overlayfs shows the two as one.
//!
//! Such a folder has a link named `snapshot`. Its `workspace`, `home` and `tmp` are the upper layers.

use std::ffi::CString;
use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};
use rustix::process::{chdir, getegid, geteuid};
use rustix::thread::UnshareFlags;

use crate::checkpoint::FOLDERS;
use crate::tree;

pub const LINK: &str = "snapshot";
/// The kernel's own.
const WORK: &str = "work";

pub fn lies_on_snapshot(state: &Path) -> bool {
    state.join(LINK).is_symlink()
}

/// The snapshot that a state folder lies on, if it does.
pub fn snapshot_of(state: &Path) -> io::Result<Option<PathBuf>> {
    if !lies_on_snapshot(state) {
        return Ok(None);
    }
    state.join(LINK).canonicalize().map(Some).map_err(|error| {
        let why = format!(
            "the snapshot that holds its other files is missing ({error}). Put the data folder's `snapshots` \
             back, or start a new job"
        );
        io::Error::other(why)
    })
}

/// Hides the snapshot's file or folder at this path of an upper layer.
pub fn hide(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Whether a folder of an upper layer hides the snapshot's folder of the same name.
pub fn is_opaque(folder: &OwnedFd) -> bool {
    let mut value = [0];
    rustix::fs::fgetxattr(folder, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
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
        // A volatile mount leaves a mark there that refuses the next.
        tree::remove(&state.join(WORK))?;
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
