//! The host folder that holds one assignment's workspace, home and temporary files.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::checkpoint::FOLDERS;
use crate::{Error, Result, overlay, tree};

/// A sandbox that was dropped, not stopped, needs a moment to go.
const RELEASE_WAIT: Duration = Duration::from_secs(2);

/// Removes a state folder, following no link, whatever modes the worker left. That it is missing is no error.
pub async fn remove_state(state: impl AsRef<Path>) -> Result<()> {
    let state = state.as_ref().to_owned();
    blocking(move || {
        let _unused = if state.is_dir() { Some(State::lock(&state)?) } else { None };
        tree::remove(&state).map_err(Error::host("remove", &state))
    })
    .await
}

/// The bytes of disk that a state folder takes, following no link.
pub async fn measure_state(state: impl AsRef<Path>) -> Result<u64> {
    let state = state.as_ref().to_owned();
    blocking(move || tree::measure(&state).map_err(Error::host("measure", &state))).await
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => Err(Error::Ended(crate::Ended::Stopped)),
    }
}

/// A state folder that nothing else is using.
pub(crate) struct State {
    root: PathBuf,
    lock: File,
}

impl State {
    pub fn lock(root: &Path) -> Result<Self> {
        let root = fs::canonicalize(root).map_err(Error::host("open", root))?;
        let lock = File::open(&root).map_err(Error::host("open", &root))?;
        let started = Instant::now();
        // A file system without locks is let through.
        while let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            if started.elapsed() > RELEASE_WAIT {
                return Err(Error::Invalid(format!("A sandbox is using {}. Stop it first.", root.display())));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Self { root, lock })
    }

    /// Makes what is missing. A host that is root names the `owner` that the worker's folders must have.
    pub fn prepare(root: &Path, owner: Option<u32>) -> Result<Self> {
        fs::create_dir_all(root).map_err(Error::host("create", root))?;
        let state = Self::lock(root)?;
        fs::set_permissions(root, Permissions::from_mode(0o700)).map_err(Error::host("protect", root))?;
        let snapshot = overlay::snapshot_of(root).map_err(Error::host("open", root))?;
        for layer in snapshot.iter().chain([&state.root]) {
            for folder in FOLDERS.map(|name| layer.join(name)) {
                prepare_folder(&folder, owner).map_err(Error::host("prepare", &folder))?;
            }
        }
        Ok(state)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_overlay(&self) -> bool {
        overlay::lies_on_snapshot(&self.root)
    }

    pub fn workspace(&self) -> PathBuf {
        self.root.join("workspace")
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // Closing is not enough while a child that is about to `exec` shares the descriptor.
        let _ = self.lock.unlock();
    }
}

fn prepare_folder(folder: &Path, owner: Option<u32>) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let metadata = fs::symlink_metadata(folder)?;
    if !metadata.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    fs::set_permissions(folder, Permissions::from_mode(0o755))?;
    match owner {
        Some(owner) if metadata.uid() != owner => tree::give_to(folder, owner),
        _ => Ok(()),
    }
}
