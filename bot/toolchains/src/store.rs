//! The folder of installed toolchains. Only the host writes it.
//!
//! A toolchain is a folder `NAME-VERSION` and a record `NAME-VERSION.json`. The record is written last and removed
//! first, so a folder without one is a leftover. Whoever uses a toolchain holds a shared lock on its record, and
//! sets the record's time. Whoever changes the store holds the lock on `lock`.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::catalog::RECIPES;

/// Where sandboxes see the store's toolchains.
const INSIDE: &str = "/toolchains";
const SCRATCH: &str = "scratch";
const INDEXES: &str = "indexes";

#[derive(Clone)]
pub struct Store {
    pub folder: PathBuf,
    /// What stands for `folder` in a sandbox. Installed files hold this path.
    pub inside: PathBuf,
}

/// What one installation is.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub version: String,
    /// The interpreter that it is tied to, if any.
    pub tied_to: String,
    /// The path that it was built for.
    pub inside: PathBuf,
    pub installed: SystemTime,
}

/// A whole toolchain, which stays as long as `lock` is open.
pub struct Entry {
    pub version: String,
    pub host: PathBuf,
    pub inside: PathBuf,
    pub lock: Arc<File>,
}

/// The right to change the store.
pub struct Writer {
    pub store: Store,
    /// Installers inherit it, so one that outlives a killed host still keeps the next from starting.
    pub lock: File,
}

impl Store {
    pub fn new(folder: PathBuf, is_confined: bool) -> Self {
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        Self { inside: if is_confined { INSIDE.into() } else { folder.clone() }, folder }
    }

    pub fn record(&self, name: &str, version: &str, tied_to: &str) -> Record {
        // A store may be used with a sandbox at one time and without at another.
        let variant = match (self.inside == Path::new(INSIDE), tied_to) {
            (true, "") => String::new(),
            _ => {
                let text = format!("{}\n{tied_to}", self.inside.display());
                format!(
                    "-{}",
                    hex::encode(&ring::digest::digest(&ring::digest::SHA256, text.as_bytes()).as_ref()[..4])
                )
            }
        };
        Record {
            name: name.into(),
            version: version.into(),
            tied_to: tied_to.into(),
            inside: self.inside.join(format!("{name}-{version}{variant}")),
            installed: SystemTime::now(),
        }
    }

    pub fn folder_of(&self, record: &Record) -> PathBuf {
        self.folder.join(record.inside.file_name().unwrap_or_default())
    }

    /// The installations of one toolchain, the earliest first.
    pub fn installed(&self, name: &str, tied_to: &str) -> Vec<Record> {
        let read = |path: PathBuf| serde_json::from_slice::<Record>(&fs::read(path).ok()?).ok();
        let mut records: Vec<_> = self.children().filter(|path| is_record(path)).filter_map(read).collect();
        records.retain(|record| {
            record.name == name && record.tied_to == tied_to && record.inside.starts_with(&self.inside)
        });
        records.sort_by_key(|record| record.installed);
        records
    }

    /// `None` if it is being removed, or has been.
    pub fn open(&self, record: &Record) -> Option<Entry> {
        let host = self.folder_of(record);
        let lock = File::open(record_of(&host)).ok()?;
        lock.try_lock_shared().ok()?;
        if lock.metadata().ok()?.nlink() == 0 || !host.is_dir() {
            return None;
        }
        Some(Entry {
            version: record.version.clone(),
            host,
            inside: record.inside.clone(),
            lock: lock.into(),
        })
    }

    /// `None` while another has it.
    pub fn try_write(&self) -> io::Result<Option<Writer>> {
        fs::create_dir_all(&self.folder)?;
        let lock = File::options().read(true).append(true).create(true).open(self.folder.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Writer { store: self.clone(), lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn children(&self) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

impl Entry {
    pub fn note_use(&self) {
        // Failing that, it is only collected sooner, and installed again.
        let _ = self.lock.set_modified(SystemTime::now());
    }
}

impl Writer {
    /// For downloads. Nothing in it outlasts one install, since a killed one may leave it damaged.
    pub fn scratch(&self) -> PathBuf {
        self.store.folder.join(SCRATCH)
    }

    /// conda-forge's list of packages, which is large.
    pub fn indexes(&self) -> PathBuf {
        self.store.folder.join(INDEXES)
    }

    /// Removes all that an install leaves besides a whole toolchain. This blocks.
    pub fn tidy(&self) -> io::Result<()> {
        let is_toolchain = |path: &Path| {
            let name = path.file_name().and_then(|name| name.to_str()?.split_once('-'));
            name.is_some_and(|(name, _)| RECIPES.iter().any(|recipe| recipe.name == name))
        };
        for folder in self.store.children().filter(|path| path.is_dir()) {
            if folder == self.scratch() || is_toolchain(&folder) && !record_of(&folder).exists() {
                fs::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }

    /// Makes way for a new installation, where someone has damaged or removed a part of the last.
    pub fn forget(&self, record: &Record) -> io::Result<()> {
        match fs::remove_file(record_of(&self.store.folder_of(record))) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Declares a toolchain whole, once all of it is on the disk. This blocks.
    pub fn commit(&self, record: &Record) -> io::Result<()> {
        let draft = self.scratch().join("record");
        fs::write(&draft, serde_json::to_vec(record)?)?;
        rustix::fs::syncfs(&self.lock)?;
        fs::rename(draft, record_of(&self.store.folder_of(record)))
    }

    /// Removes the toolchains that nothing holds and nothing has used lately, and returns their names. This blocks.
    pub fn collect(&self, unused_for: Duration) -> io::Result<Vec<String>> {
        let is_old = |path: &Path| {
            let used = fs::metadata(path).and_then(|metadata| metadata.modified());
            used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age >= unused_for))
        };
        let mut removed = Vec::new();
        for path in self.store.children().filter(|path| is_record(path)) {
            let record = File::open(&path)?;
            if is_old(&path) && record.try_lock().is_ok() {
                fs::remove_file(&path)?;
                removed.extend(path.file_stem().map(|name| name.to_string_lossy().into_owned()));
            }
        }
        if is_old(&self.indexes()) {
            fs::remove_dir_all(self.indexes())?;
        }
        // No record may come back, after a power cut, for a folder that is half gone.
        File::open(&self.store.folder)?.sync_all()?;
        self.tidy().map(|()| removed)
    }
}

fn record_of(folder: &Path) -> PathBuf {
    folder.with_added_extension("json")
}

fn is_record(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}
