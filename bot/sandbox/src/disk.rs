//! The part of the disk that no sandbox may take.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::FallocateFlags;
use threadwright_support::disk_space;

const LARGEST_RESERVE: u64 = 256 << 20;
const BALLAST: u64 = 16 << 20;

/// What is kept from one sandbox.
pub(crate) struct Reserve {
    /// The sandbox is stopped when less than this is free.
    pub floor: u64,
    /// No watch outruns every writer. This nameless file's blocks come free when the sandbox ends, whatever it took.
    _ballast: Option<File>,
}

impl Reserve {
    pub fn take(folder: &Path) -> io::Result<Self> {
        let disk = disk_space(folder)?;
        let ballast_size = BALLAST.min(disk.free / 2);
        // Some file systems cannot set blocks aside, and are left to the watch.
        let ballast = tempfile::tempfile_in(folder)
            .ok()
            .filter(|file| rustix::fs::fallocate(file, FallocateFlags::empty(), 0, ballast_size).is_ok());
        // On a disk that is nearly full already, a sandbox must still be able to save work or delete files.
        let floor = LARGEST_RESERVE.min(disk.total / 10).min((disk.free - ballast_size) / 2);
        Ok(Self { floor, _ballast: ballast })
    }
}
