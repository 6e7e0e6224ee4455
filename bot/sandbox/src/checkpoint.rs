//! A state folder whose sandboxes run elsewhere: it holds layers, numbered, that the host does not look into.
//!
//! While the `checkpoint` folder exists, it is what counts, and any worker's folders beside it are leftovers.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use threadwright_support::disk_space;

use crate::layer::{FolderIndex, LayerSource, LayerTarget};
use crate::state::State;
use crate::{Error, Result, overlay, tree};

pub const FOLDERS: [&str; 3] = ["workspace", "home", "tmp"];
const CHECKPOINT: &str = "checkpoint";
const WHOLE: &str = "whole";
const PART: &str = "part";
const CATCH_UP_PASSES: usize = 3;
/// A layer counts as at least this, which bounds their number.
const LEAST_SIZE: u64 = 64 << 10;

/// The layers of a state folder, which nothing else may use meanwhile.
pub struct LayerStore {
    folder: PathBuf,
    /// The newest whole layer and those after it.
    layers: Vec<PathBuf>,
    size: u64,
    _lock: State,
}

impl LayerStore {
    /// Makes what is missing. The files that a sandbox on this machine left become the first layer.
    pub(crate) fn open(root: &Path) -> Result<Self> {
        fs::create_dir_all(root).map_err(Error::host("create", root))?;
        let lock = State::lock(root)?;
        let folder = root.join(CHECKPOINT);
        let open = || {
            fs::set_permissions(root, Permissions::from_mode(0o700))?;
            if !folder.exists() {
                pack(root, root)?;
            }
            remove_folders(root)?;
            let layers = layers_in(&folder)?;
            let sizes = layers.iter().map(|layer| Ok(fs::metadata(layer)?.len().max(LEAST_SIZE)));
            io::Result::Ok((sizes.sum::<io::Result<u64>>()?, layers))
        };
        let (size, layers) = open().map_err(Error::host("prepare", root))?;
        Ok(Self { folder, layers, size, _lock: lock })
    }

    /// The bytes that its layers count as.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Reads all of its layers, in order.
    pub fn reader(&self) -> impl Read + Send + use<> {
        LayerReader::new(self.layers.clone())
    }

    /// Keeps a layer, wholly or not at all. Passing `bound` in all is a [`io::ErrorKind::FileTooLarge`].
    pub fn add(&mut self, is_whole: bool, layer: &mut dyn Read, bound: u64) -> io::Result<()> {
        let kept = if is_whole { 0 } else { self.size };
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        // A sparse file costs its node nothing, and must not take the disk from other jobs here.
        let room = disk_space(&self.folder)?.free / 2;
        let most = bound.saturating_sub(kept).min(room);
        let size = io::copy(&mut layer.take(most.saturating_add(1)), &mut draft)?;
        if kept + size.max(LEAST_SIZE) > bound {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if size > room {
            let why = "they would take over half of its free disk";
            return Err(io::Error::new(io::ErrorKind::StorageFull, why));
        }
        draft.as_file().sync_all()?;
        let last = self.layers.last().and_then(|layer| layer.file_stem()?.to_str()?.parse::<u64>().ok());
        let path = layer_path(&self.folder, last.map_or(0, |last| last + 1), is_whole);
        draft.persist(&path)?;
        File::open(&self.folder)?.sync_all()?;
        if is_whole {
            self.layers.drain(..).try_for_each(fs::remove_file)?;
        }
        self.layers.push(path);
        self.size = kept + size.max(LEAST_SIZE);
        Ok(())
    }
}

/// Turns a state folder that was last used on a cluster back into plain folders, for a sandbox on this machine.
pub fn unpack_checkpoint(root: &Path) -> Result<()> {
    let folder = root.join(CHECKPOINT);
    if !folder.exists() {
        return Ok(());
    }
    let _lock = State::lock(root)?;
    let unpack = || {
        remove_folders(root)?;
        LayerTarget::of_state(root)?.apply(&mut BufReader::new(LayerReader::new(layers_in(&folder)?)))?;
        rustix::fs::syncfs(File::open(root)?)?;
        let spent = folder.with_extension("draft");
        tree::remove(&spent)?;
        fs::rename(&folder, &spent)?;
        tree::remove(&spent)
    };
    unpack().map_err(Error::host("unpack the checkpoint in", root))
}

/// Makes `to` a state folder that holds, as plain files, what `from` holds now. The next sandbox on it unpacks them.
///
/// A sandbox may be using `from`, whose links are not followed. This blocks.
pub fn pack_state(from: &Path, to: &Path) -> Result<()> {
    let checkpoint = from.join(CHECKPOINT);
    let copy = to.join(CHECKPOINT);
    let copy_layers = || {
        tree::remove(&copy)?;
        fs::create_dir_all(&copy)?;
        for entry in fs::read_dir(&checkpoint)? {
            let path = entry?.path();
            let is_layer = path.extension().is_some_and(|kind| kind == WHOLE || kind == PART);
            if is_layer && let Some(name) = path.file_name() {
                fs::copy(&path, copy.join(name))?;
            }
        }
        Ok(())
    };
    // A whole layer that comes meanwhile replaces those before it.
    let packed = if checkpoint.exists() {
        copy_layers().or_else(|_: io::Error| copy_layers())
    } else {
        pack(from, to)
    };
    packed.map_err(Error::host("copy", from))
}

fn pack(root: &Path, to: &Path) -> io::Result<()> {
    let draft = to.join(CHECKPOINT).with_extension("draft");
    tree::remove(&draft)?;
    // Half a draft may hold the last of the disk.
    write_draft(root, to, &draft).inspect_err(|_| _ = tree::remove(&draft))?;
    fs::rename(draft, to.join(CHECKPOINT))
}

fn write_draft(root: &Path, to: &Path, draft: &Path) -> io::Result<()> {
    fs::create_dir_all(draft)?;
    if FOLDERS.iter().chain([&overlay::LINK]).any(|folder| root.join(folder).exists()) {
        if root == to {
            FOLDERS.iter().try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
        }
        let source = LayerSource::of_state(root)?;
        let mut layer = BufWriter::new(File::create(layer_path(draft, 0, true))?);
        let mut written = source.scan()?;
        source.write_layer(&FolderIndex::new(), &mut written, &mut layer)?;
        if root != to {
            catch_up(&source, written, &mut layer)?;
        }
        layer.flush()?;
        layer.get_ref().sync_all()?;
    }
    Ok(())
}

/// Adds what a sandbox that is running has changed meanwhile. If it never holds still, its repository is at least
/// whole.
fn catch_up(source: &LayerSource, mut written: FolderIndex, layer: &mut dyn Write) -> io::Result<()> {
    for _ in 0..CATCH_UP_PASSES {
        let mut now = source.settle_and_scan()?;
        if now == written && now.values().all(|stamp| stamp.is_settled) {
            return Ok(());
        }
        source.write_layer(&written, &mut now, layer)?;
        written = now;
    }
    source.write_new_objects(&FolderIndex::new(), &mut written, layer)
}

fn remove_folders(root: &Path) -> io::Result<()> {
    // In this order, what a crash leaves is not taken for a broken overlay.
    FOLDERS
        .iter()
        .chain(&[overlay::LINK, overlay::MARKS])
        .try_for_each(|folder| tree::remove(&root.join(folder)))
}

fn layer_path(folder: &Path, number: u64, is_whole: bool) -> PathBuf {
    folder.join(format!("{number:012}.{}", if is_whole { WHOLE } else { PART }))
}

/// Those that count, in order. Drafts and replaced layers that a crash left are removed.
fn layers_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    let is_a = |kind: &str, path: &PathBuf| path.extension().is_some_and(|extension| extension == kind);
    let first = paths.iter().rposition(|path| is_a(WHOLE, path)).unwrap_or(0);
    let (layers, drafts): (Vec<_>, Vec<_>) =
        paths.split_off(first).into_iter().partition(|path| is_a(WHOLE, path) || is_a(PART, path));
    paths.into_iter().chain(drafts).try_for_each(fs::remove_file)?;
    Ok(layers)
}

/// Layers as one run of records, with one open at a time.
struct LayerReader {
    rest: std::vec::IntoIter<PathBuf>,
    open: Option<File>,
}

impl LayerReader {
    fn new(layers: Vec<PathBuf>) -> Self {
        Self { rest: layers.into_iter(), open: None }
    }
}

impl Read for LayerReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.open.as_mut().map_or(Ok(0), |file| file.read(buffer))?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let Some(next) = self.rest.next() else { return Ok(0) };
            self.open = Some(File::open(next)?);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(root: &Path) -> String {
        io::read_to_string(LayerStore::open(root).unwrap().reader()).unwrap()
    }

    #[test]
    fn a_layer_that_is_cut_or_too_large_changes_nothing_and_a_whole_one_replaces_all() {
        let root = tempfile::tempdir().unwrap();
        let mut store = LayerStore::open(root.path()).unwrap();
        let bound = 3 * LEAST_SIZE;
        store.add(true, &mut &b"one "[..], bound).unwrap();
        store.add(false, &mut &b"two"[..], bound).unwrap();
        for is_whole in [false, true] {
            let endless = store.add(is_whole, &mut io::repeat(0), bound);
            assert_eq!(endless.unwrap_err().kind(), io::ErrorKind::FileTooLarge);
            let mut cut = b"half".chain(LayerReader::new(vec![root.path().join("missing")]));
            assert!(store.add(is_whole, &mut cut, bound).is_err());
        }
        drop(store);
        assert_eq!(stored(root.path()), "one two");

        LayerStore::open(root.path()).unwrap().add(true, &mut &b"three"[..], bound).unwrap();
        assert_eq!(fs::read_dir(root.path().join(CHECKPOINT)).unwrap().count(), 1);
        assert_eq!(stored(root.path()), "three");
    }
}
