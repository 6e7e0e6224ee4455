//! Changes to a folder as a run of records. Applying layers in order makes a copy of it, with modes and times.
//!
//! Both ends take the folder to be a worker's: no link is followed, and no path leads out of it.

mod apply;
mod scan;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use serde::{Deserialize, Serialize};

pub use apply::LayerTarget;
pub use scan::{FileStamp, FolderIndex, LayerSource};

/// Two paths of the longest that the kernel takes, and a little.
const LONGEST_RECORD: usize = 16 * 1024;

/// Seconds and nanoseconds.
type Time = (i64, i64);

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    path: OsString,
    mode: u32,
    modified: Time,
    change: Change,
}

#[derive(Debug, Serialize, Deserialize)]
enum Change {
    Folder,
    /// This many bytes follow.
    File(u64),
    Link(OsString),
    Removed,
}

impl Record {
    fn write(&self, sink: &mut dyn Write) -> io::Result<()> {
        let bytes = postcard::to_stdvec(self).map_err(io::Error::other)?;
        sink.write_all(&(bytes.len() as u32).to_be_bytes())?;
        sink.write_all(&bytes)
    }

    fn read(source: &mut dyn Read) -> io::Result<Option<Self>> {
        let mut length = [0; 4];
        if source.read(&mut length[..1])? == 0 {
            return Ok(None);
        }
        source.read_exact(&mut length[1..])?;
        let length = Some(u32::from_be_bytes(length) as usize).filter(|length| *length <= LONGEST_RECORD);
        let mut bytes = vec![0; length.ok_or_else(damaged)?];
        source.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map(Some).map_err(|_| damaged())
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the stored files are damaged")
}

fn open_root(path: &Path) -> io::Result<OwnedFd> {
    Ok(fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)
}

/// An empty path is the root itself.
fn open_below(root: &OwnedFd, path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    let within = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    fs::openat2(root, path, flags | OFlags::CLOEXEC, Mode::empty(), within)
}

#[cfg(test)]
mod tests;
