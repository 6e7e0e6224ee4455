//! Paths that stay right when the folder around them is moved.

use std::path::{Path, PathBuf};

/// The way from a folder to a path. Both must be absolute, and the folder's must hold no link.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
    let up = from.iter().skip(shared).map(|_| "..".as_ref());
    up.chain(to.iter().skip(shared)).collect()
}
