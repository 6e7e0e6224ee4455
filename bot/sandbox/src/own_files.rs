//! Tells cheaply that nothing has changed in a workspace, where that is an overlay.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags};

use crate::overlay;
use crate::state::blocking;

const MOST_ENTRIES: usize = 64;
const LARGEST_FILE: u64 = 256 << 10;
/// A worker's links are not followed, and its pipes not waited for.
const READING: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// The mode and content of all that a workspace holds beyond its snapshot. If two are equal, so was the workspace.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct OwnFiles(BTreeMap<PathBuf, (u32, Vec<u8>)>);

impl OwnFiles {
    /// `None` unless it is an overlay with a few small files of its own, which has deleted nothing.
    pub async fn of(state: &Path) -> Option<Self> {
        let workspace = overlay::lies_on_snapshot(state).then(|| state.join("workspace"))?;
        let read = move || {
            let mut files = Self::default();
            files.add_all(&fs::open(workspace, READING, Mode::empty()).ok()?, Path::new(""))?;
            Some(files)
        };
        blocking(move || Ok(read())).await.ok()?
    }

    fn add_all(&mut self, folder: &OwnedFd, path: &Path) -> Option<()> {
        for entry in Dir::read_from(folder).ok()? {
            let entry = entry.ok()?;
            let name = entry.file_name();
            if matches!(name.to_bytes(), b"." | b"..") {
                continue;
            }
            let mode = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?.st_mode;
            let kind = FileType::from_raw_mode(mode);
            if !matches!(kind, FileType::Directory | FileType::RegularFile) || self.0.len() == MOST_ENTRIES {
                return None;
            }
            let opened = fs::openat(folder, name, READING, Mode::empty()).ok()?;
            let path = path.join(std::ffi::OsStr::from_bytes(name.to_bytes()));
            if kind == FileType::Directory {
                self.0.insert(path.clone(), (mode, vec![overlay::is_opaque(&opened).into()]));
                self.add_all(&opened, &path)?;
            } else {
                let mut content = Vec::new();
                let size = File::from(opened).take(LARGEST_FILE).read_to_end(&mut content).ok()?;
                (size < LARGEST_FILE as usize).then(|| self.0.insert(path, (mode, content)))?;
            }
        }
        Some(())
    }
}
