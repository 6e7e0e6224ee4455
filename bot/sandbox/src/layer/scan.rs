//! Finds what has changed in a folder, and writes it as a layer.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::{Change, Record, Time, open_below, open_root};
use crate::overlay;

/// File times move in ticks of up to this, so a second change within one would not show.
const TICK: Duration = Duration::from_millis(12);
const LONGEST_PATH: usize = 4000;

/// What a folder held, with each folder before its contents.
pub type FolderIndex = BTreeMap<PathBuf, FileStamp>;

/// What shows that a file, link or folder has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileStamp {
    /// Its kind and permissions.
    pub mode: u32,
    /// In bytes.
    pub size: u64,
    inode: (u64, u64),
    modified: Time,
    changed: Time,
    /// If not, it may change again and keep this stamp.
    pub is_settled: bool,
}

impl FileStamp {
    #[allow(clippy::unnecessary_cast, reason = "the types differ from one processor to another")]
    fn of(stat: &Stat, settled_before: Time) -> Self {
        let changed = (stat.st_ctime as i64, stat.st_ctime_nsec as i64);
        Self {
            mode: stat.st_mode,
            size: stat.st_size as u64,
            inode: (stat.st_dev as u64, stat.st_ino as u64),
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed,
            is_settled: changed < settled_before,
        }
    }

    /// Whether it is a regular file.
    pub fn is_file(&self) -> bool {
        self.kind() == FileType::RegularFile
    }

    fn is_folder(&self) -> bool {
        self.kind() == FileType::Directory
    }

    /// Whether `index` has it at `path`, surely unchanged.
    pub fn is_in(&self, index: &FolderIndex, path: &Path) -> bool {
        self.is_settled && index.get(path) == Some(self)
    }

    fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.mode)
    }

    /// The owner's permissions that reading it takes.
    fn permissions_to_read(&self) -> u32 {
        if self.kind() == FileType::Directory { 0o500 } else { 0o400 }
    }
}

/// Some of the entries of one folder, with all that is below them.
pub struct LayerSource {
    root: OwnedFd,
    /// What shows through, if it is an overlay.
    snapshot: Option<OwnedFd>,
    tops: Vec<OsString>,
    /// `None` for a worker's files, which are all taken. A mount has paths that are left out.
    hidden: Option<Vec<PathBuf>>,
}

impl LayerSource {
    /// A worker's folders. What their owner may not read is made readable, since it would else be lost.
    pub fn of_state(root: &Path) -> io::Result<Self> {
        let tops = crate::checkpoint::FOLDERS.map(Into::into).into();
        let snapshot = overlay::snapshot_of(root)?.as_deref().map(open_root).transpose()?;
        Ok(Self { root: open_root(root)?, snapshot, tops, hidden: None })
    }

    /// `name` in `folder`, less what a sandbox on this machine could not read. All paths are real ones.
    pub(crate) fn of_mount(folder: &Path, name: &OsStr, hidden: &[PathBuf]) -> io::Result<Self> {
        let hidden = hidden.iter().filter_map(|path| Some(path.strip_prefix(folder).ok()?.to_owned()));
        let tops = vec![name.to_owned()];
        Ok(Self { root: open_root(folder)?, snapshot: None, tops, hidden: Some(hidden.collect()) })
    }

    /// Like [`scan`](Self::scan), after a moment in which all earlier changes settle.
    pub fn settle_and_scan(&self) -> io::Result<FolderIndex> {
        std::thread::sleep(TICK);
        self.scan()
    }

    /// Lists what it holds now.
    pub fn scan(&self) -> io::Result<FolderIndex> {
        let settled = SystemTime::now().duration_since(UNIX_EPOCH + TICK).unwrap_or_default();
        let settled = (settled.as_secs() as i64, settled.subsec_nanos().into());
        let is_root = rustix::process::geteuid().is_root();
        let mut index = FolderIndex::new();
        let mut unlisted = vec![(PathBuf::new(), self.snapshot.as_ref())];
        while let Some((below, snapshot)) = unlisted.pop() {
            let open = |root| unless_gone(open_below(root, &below, OFlags::DIRECTORY));
            let own = open(&self.root)?;
            let snapshot = snapshot.filter(|_| !own.as_ref().is_some_and(overlay::is_opaque));
            let folders = [own, snapshot.map(open).transpose()?.flatten()];
            let names = if below.as_os_str().is_empty() { self.tops.clone() } else { names_in(&folders)? };
            for name in names {
                // What an overlay has deleted is marked by a device, and so is left out below.
                let Some(stat) = first_stat(&folders, &name)? else { continue };
                let path = below.join(name);
                let stamp = FileStamp::of(&stat, settled);
                let is_private = is_root && stamp.mode & 0o004 == 0;
                if !matches!(stamp.kind(), FileType::Directory | FileType::RegularFile | FileType::Symlink)
                    || path.as_os_str().len() > LONGEST_PATH
                    || self.hidden.as_ref().is_some_and(|hidden| is_private || hidden.contains(&path))
                {
                    continue;
                }
                if self.hidden.is_none()
                    && stamp.mode & stamp.permissions_to_read() != stamp.permissions_to_read()
                {
                    self.make_readable(&path, &stamp)?;
                }
                if stamp.kind() == FileType::Directory {
                    unlisted.push((path.clone(), snapshot));
                }
                index.insert(path, stamp);
            }
        }
        Ok(index)
    }

    fn make_readable(&self, path: &Path, stamp: &FileStamp) -> io::Result<()> {
        let Some(handle) = self.open(path, OFlags::PATH)? else { return Ok(()) };
        let mode = Mode::from_raw_mode(stamp.mode & 0o777 | stamp.permissions_to_read());
        Ok(fs::chmod(format!("/proc/self/fd/{}", handle.as_raw_fd()), mode)?)
    }

    fn open(&self, path: &Path, flags: OFlags) -> io::Result<Option<OwnedFd>> {
        match (unless_gone(open_below(&self.root, path, flags))?, &self.snapshot) {
            (None, Some(snapshot)) => unless_gone(open_below(snapshot, path, flags)),
            (own, _) => Ok(own),
        }
    }

    /// `None` if no file is there any more.
    pub fn open_file(&self, path: &Path) -> io::Result<Option<File>> {
        let file = self.open(path, OFlags::NONBLOCK)?.map(File::from);
        Ok(file.filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file())))
    }

    /// Writes what turns `old` into `new`, and takes out of `new` what has gone in the meantime.
    pub fn write_layer(
        &self,
        old: &FolderIndex,
        new: &mut FolderIndex,
        sink: &mut dyn Write,
    ) -> io::Result<()> {
        let mut gone = Vec::new();
        for (path, stamp) in new.iter().filter(|(path, stamp)| !stamp.is_in(old, path)) {
            if !self.write_entry(path, stamp, sink)? {
                gone.push(path.clone());
            }
        }
        gone.iter().for_each(|path| _ = new.remove(path));
        let is_folder = |path: &Path| new.get(path).is_some_and(|stamp| stamp.kind() == FileType::Directory);
        for path in old.keys().filter(|path| !new.contains_key(*path)) {
            if path.parent().is_some_and(|parent| parent.as_os_str().is_empty() || is_folder(parent)) {
                Record { path: path.into(), mode: 0, modified: (0, 0), change: Change::Removed }
                    .write(sink)?;
            }
        }
        Ok(())
    }

    /// Completes a layer from `old` to `written` with the git objects that came while it was being written.
    ///
    /// A ref is read later than it was listed, and may name one of them. Git writes an object before what names it.
    pub fn write_new_objects(
        &self,
        old: &FolderIndex,
        written: &mut FolderIndex,
        sink: &mut dyn Write,
    ) -> io::Result<()> {
        let is_gits = |path: &Path| path.iter().any(|part| part == ".git");
        if written.iter().all(|(path, stamp)| !is_gits(path) || stamp.is_in(old, path)) {
            return Ok(());
        }
        let is_object =
            |path: &Path| path.iter().skip_while(|part| *part != ".git").any(|part| part == "objects");
        let mut now = self.scan()?;
        now.retain(|path, stamp| stamp.is_folder() || is_object(path));
        let mut known = written.clone();
        known.retain(|path, _| now.contains_key(path));
        self.write_layer(&known, &mut now, sink)?;
        written.extend(now);
        Ok(())
    }

    /// Says whether it was still there.
    fn write_entry(&self, path: &Path, stamp: &FileStamp, sink: &mut dyn Write) -> io::Result<bool> {
        let record =
            |change| Record { path: path.into(), mode: stamp.mode, modified: stamp.modified, change };
        match stamp.kind() {
            FileType::Directory => record(Change::Folder).write(sink)?,
            FileType::Symlink => {
                let Some(link) = self.open(path, OFlags::PATH | OFlags::NOFOLLOW)? else { return Ok(false) };
                let Some(target) = unless_gone(fs::readlinkat(link, c"", Vec::new()))? else {
                    return Ok(false);
                };
                record(Change::Link(OsString::from_vec(target.into_bytes()))).write(sink)?;
            }
            _ => {
                let Some(file) = self.open_file(path)? else { return Ok(false) };
                let size = file.metadata()?.len();
                record(Change::File(size)).write(sink)?;
                // One that shrinks meanwhile is padded. Its stamp has changed, so the next layer has it right.
                io::copy(&mut file.chain(io::repeat(0)).take(size), sink)?;
            }
        }
        Ok(true)
    }
}

fn names_in(folders: &[Option<OwnedFd>]) -> io::Result<Vec<OsString>> {
    let mut names = BTreeSet::new();
    for folder in folders.iter().flatten() {
        for entry in unless_gone(Dir::read_from(folder))?.into_iter().flatten() {
            let Some(entry) = unless_gone(entry)? else { break };
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            names.extend((name != "." && name != "..").then(|| name.to_owned()));
        }
    }
    Ok(names.into_iter().collect())
}

fn first_stat(folders: &[Option<OwnedFd>], name: &OsStr) -> io::Result<Option<Stat>> {
    let stat = |folder| unless_gone(fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)).transpose();
    folders.iter().flatten().find_map(stat).transpose()
}

/// Other processes go on changing the folder.
fn unless_gone<T>(result: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS | Errno::NXIO) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
