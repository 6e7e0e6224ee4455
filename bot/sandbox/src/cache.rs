//! Per-repository download caches. They are published from a sandbox that ran only the operator's `setup`, and
//! each new home gets its own copy, so no worker writes what another reads.

use std::fs::{self, File, FileTimes, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::state::{State, blocking};
use crate::{Error, Result, tree};

/// Downloads, and build caches that are keyed by content: no settings,
/// no credentials, and none of cargo's unpacked sources, which it never checks.
const DOWNLOADS: &[&str] = &[
    ".bun/install/cache",
    ".cache/ccache",
    ".cache/composer/files",
    ".cache/go-build",
    ".cache/node/corepack",
    ".cache/pip",
    ".cache/pnpm",
    ".cache/pypoetry/artifacts",
    ".cache/uv",
    ".cache/yarn",
    ".cargo/git/db",
    ".cargo/registry/cache",
    ".cargo/registry/index",
    ".gradle/caches/build-cache-1",
    ".gradle/caches/modules-2",
    ".local/share/pnpm/store",
    ".m2/repository",
    ".npm/_cacache",
    ".nuget/packages",
    ".yarn/berry/cache",
    "go/pkg/mod/cache/download",
];
const CURRENT: &str = "current";

/// Replaces the contents of the folder `cache` with the download caches in a stopped sandbox's home.
///
/// Give only a sandbox that ran nothing but the operator's `setup` on the upstream base. A sandbox that is
/// being seeded meanwhile gets all of the old cache or all of the new.
pub async fn publish_cache(state: impl AsRef<Path>, cache: impl AsRef<Path>) -> Result<()> {
    let state = state.as_ref().to_owned();
    let cache = cache.as_ref().to_owned();
    blocking(move || {
        let state = State::lock(&state)?;
        publish(&state.home(), &cache).map_err(Error::host("publish the download cache", &cache))
    })
    .await
}

fn publish(home: &Path, cache: &Path) -> io::Result<()> {
    fs::create_dir_all(cache)?;
    let one_publisher = File::create(cache.join("publishing.lock"))?;
    one_publisher.lock()?;
    let next = cache.join("next");
    let current = cache.join(CURRENT);
    let old = cache.join("old");
    tree::remove(&next)?;
    tree::remove(&old)?;
    fs::create_dir(&next)?;
    for folder in DOWNLOADS.iter().map(Path::new) {
        let is_real_folder =
            |part: &Path| fs::symlink_metadata(home.join(part)).is_ok_and(|meta| meta.is_dir());
        if folder.ancestors().all(is_real_folder) {
            copy(&home.join(folder), &next.join(folder))?;
        }
    }
    let no_readers = File::open(cache)?;
    no_readers.lock()?;
    if current.exists() {
        fs::rename(&current, &old)?;
    }
    fs::rename(&next, &current)?;
    no_readers.unlock()?;
    tree::remove(&old)
}

/// Makes `home`, which does not exist yet, as a copy of the cache.
pub(crate) fn seed(cache: &Path, home: &Path) -> io::Result<()> {
    let Ok(reading) = File::open(cache) else { return Ok(()) };
    reading.lock_shared()?;
    if !cache.join(CURRENT).exists() {
        return Ok(());
    }
    let draft = home.with_extension("draft");
    tree::remove(&draft)?;
    copy(&cache.join(CURRENT), &draft)?;
    fs::rename(&draft, home)
}

/// Copies a folder that nothing is changing. Links are copied as links, and special files left out.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let from = entry.path();
        let to = to.join(entry.file_name());
        let metadata = entry.metadata()?;
        let times = FileTimes::new().set_modified(metadata.modified()?);
        if metadata.is_symlink() {
            symlink(fs::read_link(&from)?, &to)?;
        } else if metadata.is_dir() {
            copy(&from, &to)?;
            File::open(&to)?.set_times(times)?;
        } else if metadata.is_file() {
            let mut file = File::create_new(&to)?;
            // Between files this is `copy_file_range`, which shares blocks where the file system can.
            io::copy(&mut File::open(&from)?, &mut file)?;
            file.set_permissions(Permissions::from_mode(metadata.permissions().mode() & 0o755))?;
            file.set_times(times)?;
        }
    }
    Ok(())
}
