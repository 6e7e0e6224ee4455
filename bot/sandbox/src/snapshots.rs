//! Snapshots: a stopped sandbox's folders, from which other sandboxes start warm.
//!
//! A sandbox gets an overlay on one where the machine can make that, and otherwise a copy. A snapshot stays for as
//! long as some link leads to it: its owner's, or that of an overlay. It notes where each of them is.

use std::fs::{self, File};
use std::io;
use std::io::ErrorKind::{PermissionDenied, Unsupported};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags};
use threadwright_support::relative_path;

use crate::checkpoint::{FOLDERS, LayerStore};
use crate::copy::{check_room, copy_folders};
use crate::state::{State, blocking};
use crate::{Backend, Command, Error, Result, Sandboxes, Spec, overlay, tree};

/// In a snapshot, a link back to each link that leads there.
const HOLDERS: &str = "holders";

/// The snapshots in one folder, which must be on the same disk as the state folders.
#[derive(Clone)]
pub struct Snapshots {
    sandboxes: Sandboxes,
    folder: PathBuf,
}

impl Sandboxes {
    /// The snapshots in this folder, which is made when it is first needed.
    pub fn snapshots(&self, folder: impl Into<PathBuf>) -> Snapshots {
        Snapshots { sandboxes: self.clone(), folder: folder.into() }
    }

    /// Gives a state folder all of its files, if it is an overlay that cannot be mounted any more.
    pub(crate) async fn flatten_if_needed(&self, state: &Path) -> Result<()> {
        let snapshot = overlay::snapshot_of(state).map_err(Error::host("open", state))?;
        let Some(snapshot) = snapshot else { return Ok(()) };
        let Some(folder) = snapshot.parent() else { return Ok(()) };
        // That takes much disk, so trouble that may pass is no reason for it.
        if !matches!(self.snapshots(folder).lasting_obstacle().await, Ok(Some(_))) {
            return Ok(());
        }
        let state = state.to_owned();
        blocking(move || {
            // Its files are there twice for a while: packed, and unpacked.
            let check = || check_room(&state, 2 * (tree::measure(&snapshot)? + tree::measure(&state)?));
            check().map_err(Error::host("copy the snapshot's files into", &state))?;
            LayerStore::open(&state).map(drop)
        })
        .await
    }
}

impl Snapshots {
    /// `None` if sandboxes get overlays. The first call finds out by starting one.
    pub async fn why_no_overlays(&self) -> Option<String> {
        self.lasting_obstacle().await.unwrap_or_else(|passing| Some(passing.to_string()))
    }

    /// An error is trouble that may pass, such as a full disk. It is not remembered.
    async fn lasting_obstacle(&self) -> Result<Option<String>> {
        let find_out = async || {
            let Err(error) = Box::pin(self.try_an_overlay()).await else { return Ok(None) };
            let lasts = match &error {
                Error::Host { source, .. } => matches!(source.kind(), Unsupported | PermissionDenied),
                Error::Unavailable { .. } => Box::pin(self.sandboxes.check()).await.is_ok(),
                error => matches!(error, Error::Invalid(_) | Error::Inside(_)),
            };
            let why = match error {
                _ if !lasts => return Err(error),
                Error::Unavailable { cause, .. } => format!("A trial failed: {cause}."),
                error => error.to_string(),
            };
            tracing::info!("snapshots are copied, since overlays do not work here. {why}");
            Ok(Some(why))
        };
        self.sandboxes.why_no_overlays.get_or_try_init(find_out).await.cloned()
    }

    async fn try_an_overlay(&self) -> Result<()> {
        let ptrace_scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        if !self.sandboxes.config.overlays || self.sandboxes.backend() != Backend::Bubblewrap {
            return Err(Error::Invalid("They are off under `[sandbox]` in the config.".into()));
        } else if matches!(ptrace_scope.trim(), "2" | "3") {
            // The helper could not read which folder a command renames.
            return Err(Error::Invalid("`kernel.yama.ptrace_scope` is over 1.".into()));
        }
        let _no_removal = self.locked(File::lock_shared)?;
        let state = self.new_path();
        let snapshot = self.new_path();
        let prepare = || {
            FOLDERS.iter().try_for_each(|name| fs::create_dir_all(snapshot.join(name).join("folder")))?;
            overlay::create(&state)?;
            hold(&snapshot, &state.join(overlay::LINK))
        };
        prepare().map_err(Error::host("prepare", &state))?;
        let run = async {
            let sandbox = self.sandboxes.start_as_it_is(Spec::new(&state)).await?;
            let output = sandbox.run(Command::bash("rmdir folder && mkdir folder").merge_output()).await;
            sandbox.stop().await;
            output
        };
        let output = run.await;
        let _the_next_sweep_does = [&state, &snapshot].map(|folder| tree::remove(folder));
        match output? {
            output if output.success() => Ok(()),
            output => Err(Error::Inside(output.stdout.text())),
        }
    }

    /// Makes a snapshot of `state`, with the new link `link` leading to it. `state` goes on as it was.
    ///
    /// It must be no overlay, and no sandbox may be using it. Since others will read it, no worker may ever have.
    pub async fn keep(&self, state: &Path, link: &Path) -> Result<()> {
        let has_overlays = self.why_no_overlays().await.is_none();
        let snapshots = self.clone();
        let state = state.to_owned();
        let link = link.to_owned();
        blocking(move || {
            let _no_removal = snapshots.locked(File::lock_shared)?;
            let _unused = State::lock(&state)?;
            let snapshot = snapshots.new_path();
            let keep = || match overlay::snapshot_of(&state)? {
                Some(_) => Err(io::Error::other("it lies on a snapshot itself")),
                None if has_overlays => exchange_for_overlay(&state, &snapshot),
                None => copy_folders(&state, &snapshot),
            };
            keep().and_then(|()| hold(&snapshot, &link)).map_err(Error::host("keep a snapshot of", &state))
        })
        .await
    }

    /// Makes the new state folder `state` an overlay on the snapshot that `link` leads to.
    /// Call it only if [`Self::why_no_overlays`] has nothing to say.
    pub async fn overlay(&self, link: &Path, state: &Path) -> Result<()> {
        self.fill(link, state, |snapshot, state| {
            overlay::create(state)?;
            hold(snapshot, &state.join(overlay::LINK))
        })
        .await
    }

    /// Makes the new state folder `state` a copy of the snapshot that `link` leads to, with times, modes and links.
    /// Files share their blocks where the file system can. After an error, remove what there is of `state`.
    pub async fn copy(&self, link: &Path, state: &Path) -> Result<()> {
        self.fill(link, state, copy_folders).await
    }

    async fn fill(&self, link: &Path, state: &Path, how: fn(&Path, &Path) -> io::Result<()>) -> Result<()> {
        let snapshots = self.clone();
        let link = link.to_owned();
        let state = state.to_owned();
        blocking(move || {
            let _no_removal = snapshots.locked(File::lock_shared)?;
            link.canonicalize()
                .and_then(|snapshot| how(&snapshot, &state))
                .map_err(Error::host("fill", &state))
        })
        .await
    }

    /// Removes each snapshot that no link leads to, and what a crash left half made.
    pub async fn remove_unused(&self) -> Result<()> {
        let snapshots = self.clone();
        blocking(move || {
            let find = || -> io::Result<Vec<PathBuf>> {
                let entries = fs::read_dir(&snapshots.folder)?.collect::<io::Result<Vec<_>>>()?;
                Ok(entries.iter().map(fs::DirEntry::path).filter(|path| !is_held(path)).collect())
            };
            // Once nothing leads to a snapshot, nothing ever will. So only the search needs the lock.
            let lock = snapshots.locked(File::lock)?;
            let unused = find().map_err(Error::host("list", &snapshots.folder))?;
            drop(lock);
            unused.iter().try_for_each(|path| tree::remove(path).map_err(Error::host("remove", path)))
        })
        .await
    }

    fn new_path(&self) -> PathBuf {
        self.folder.join(uuid::Uuid::new_v4().simple().to_string())
    }

    fn locked(&self, lock: fn(&File) -> io::Result<()>) -> Result<Lock> {
        let open = || {
            fs::create_dir_all(&self.folder)?;
            let folder = File::open(&self.folder)?;
            lock(&folder).map(|()| Lock(folder))
        };
        open().map_err(Error::host("lock", &self.folder))
    }
}

struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is about to `exec` shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Removes a stopped sandbox's home and temporary folder, so that its next start has new ones.
pub async fn keep_workspace_only(state: impl AsRef<Path>) -> Result<()> {
    let root = state.as_ref().to_owned();
    blocking(move || {
        let _unused = State::lock(&root)?;
        let empty = |name: &str| {
            let folder = root.join(name);
            tree::remove(&folder)?;
            let Some(snapshot) = overlay::snapshot_of(&root)? else { return Ok(()) };
            fs::create_dir(&folder)?;
            fs::read_dir(snapshot.join(name))?
                .try_for_each(|entry| overlay::hide(&folder.join(entry?.file_name())))
        };
        ["home", "tmp"].into_iter().try_for_each(empty).map_err(Error::host("empty", &root))
    })
    .await
}

/// In one step, `state` becomes the snapshot and an empty overlay on it takes its place. No file is copied.
fn exchange_for_overlay(state: &Path, snapshot: &Path) -> io::Result<()> {
    let state = state.canonicalize()?;
    overlay::create(snapshot)?;
    let snapshot = snapshot.canonicalize()?;
    // Each link is written for the place where it will be.
    symlink(relative_path(&state, &snapshot), snapshot.join(overlay::LINK))?;
    note_holder(&state, relative_path(&snapshot.join(HOLDERS), &state.join(overlay::LINK)))?;
    Ok(rustix::fs::renameat_with(CWD, &state, CWD, &snapshot, RenameFlags::EXCHANGE)?)
}

/// Makes `link` lead to `snapshot`, which stays until the link goes. Links are relative, so that the data folder can
/// be moved.
fn hold(snapshot: &Path, link: &Path) -> io::Result<()> {
    let snapshot = snapshot.canonicalize()?;
    let (folder, name) = link.parent().zip(link.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let folder = folder.canonicalize()?;
    note_holder(&snapshot, relative_path(&snapshot.join(HOLDERS), &folder.join(name)))?;
    symlink(relative_path(&folder, &snapshot), link)
}

fn note_holder(snapshot: &Path, way_to_link: PathBuf) -> io::Result<()> {
    let holders = snapshot.join(HOLDERS);
    fs::create_dir_all(&holders)?;
    symlink(way_to_link, holders.join(uuid::Uuid::new_v4().simple().to_string()))
}

/// Also forgets the links that are gone, or lead elsewhere. In doubt, it is held.
fn is_held(snapshot: &Path) -> bool {
    let is_gone = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
    let holders = match fs::read_dir(snapshot.join(HOLDERS)) {
        Ok(holders) => holders,
        Err(error) => return !is_gone(error),
    };
    let real = snapshot.canonicalize().ok();
    let holds = |holder: &fs::DirEntry| match holder.path().canonicalize() {
        Ok(end) => real.as_ref().is_none_or(|real| end == *real),
        Err(error) => !is_gone(error),
    };
    let (held_by, stale): (Vec<_>, Vec<_>) = holders.flatten().partition(holds);
    stale.iter().for_each(|holder| _ = fs::remove_file(holder.path()));
    !held_by.is_empty()
}
