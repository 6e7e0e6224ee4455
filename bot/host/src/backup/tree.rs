//! Takes a still copy of a folder that is in use, as hard links.
//!
//! Git and the host replace a file by renaming another over it, so a link keeps it as it was.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

const MOST_PASSES: usize = 10;

/// A file that goes during a pass may have been merged into a new one, as git's packs are. The next pass finds that.
pub(super) fn link(from: &Path, to: &Path) -> io::Result<()> {
    for _ in 0..MOST_PASSES {
        if fs::symlink_metadata(from).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Ok(());
        }
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        if pass(from, to)? {
            return Ok(());
        }
    }
    Err(io::Error::other("it keeps changing; try again in a moment"))
}

/// Adds what `to` lacks, and says whether all that was listed was still there.
fn pass(from: &Path, to: &Path) -> io::Result<bool> {
    match add(from, to) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        outcome => outcome,
    }
}

fn add(from: &Path, to: &Path) -> io::Result<bool> {
    let metadata = fs::symlink_metadata(from)?;
    if !metadata.is_dir() {
        match fs::symlink_metadata(to) {
            Ok(_) => {}
            Err(_) if metadata.is_symlink() => std::os::unix::fs::symlink(fs::read_link(from)?, to)?,
            Err(_) if metadata.is_file() => {
                fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))?
            }
            Err(_) => {}
        }
        return Ok(true);
    }
    fs::create_dir_all(to)?;
    fs::set_permissions(to, metadata.permissions())?;
    let mut names =
        fs::read_dir(from)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    // Git writes objects before the refs that name them, so they are taken after.
    names.sort_by_key(|name| name == "objects" || name == "lfs");
    names.iter().try_fold(true, |is_whole, name| Ok(pass(&from.join(name), &to.join(name))? && is_whole))
}
