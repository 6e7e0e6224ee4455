//! Room on the disk that is the store's own, so that Stop, Discard and a start work when all else is full.
//!
//! Space that is given up can be taken by whatever filled the disk. So the main reserve is never given up: it is
//! allocated past the end of the write-ahead log, where SQLite writes every change first. SQLite deletes that log
//! when it closes, so a spare file holds room for the next start. The spare is also the last resort while running.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{FallocateFlags, fallocate};

use super::FILE_NAME;

pub(super) const SPARE_NAME: &str = "reserve";
const SPARE_BYTES: u64 = 8 << 20;
/// Some hundreds of commands, even if none of the log can be written back and used again.
const AHEAD_OF_LOG: u64 = 8 << 20;
/// The log's room is renewed once it has used this much, and has run low when only this much is left.
const STEP: u64 = 1 << 20;
/// Left to the folders and small files that a start makes.
const LEFT_FREE: u64 = 512 << 10;

pub(crate) fn free_bytes(folder: &Path) -> io::Result<u64> {
    Ok(threadwright_support::disk_space(folder)?.free)
}

pub(super) struct Reserve {
    folder: PathBuf,
    /// How far the log can grow without asking the disk for room.
    log_room: u64,
}

impl Reserve {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), log_room: 0 }
    }

    /// Call this before each write. A file system that cannot set room aside goes without.
    pub fn renew(&mut self) {
        match self.extend_log() {
            Err(error) if error.kind() == io::ErrorKind::Unsupported => self.log_room = u64::MAX,
            Err(error) => tracing::debug!(%error, "no room was set aside for the store's log"),
            Ok(()) => {}
        }
    }

    /// Gives back the room that the log of a killed host still holds, if the start needs it.
    pub fn release_log_room(&self) {
        let release = || -> io::Result<()> {
            if free_bytes(&self.folder)? < STEP {
                let log = File::options().write(true).open(self.log_path())?;
                log.set_len(log.metadata()?.len())?;
            }
            Ok(())
        };
        if let Err(error) = release() {
            tracing::debug!(%error, "the store's log had no room to give");
        }
    }

    /// SQLite holds no lock on this file, which closing it here would drop.
    fn log_path(&self) -> PathBuf {
        self.folder.join(format!("{FILE_NAME}-wal"))
    }

    fn extend_log(&mut self) -> io::Result<()> {
        let path = self.log_path();
        let length = path.metadata()?.len();
        self.log_room = self.log_room.max(length);
        let ahead = self.log_room - length;
        if ahead > AHEAD_OF_LOG - STEP {
            return Ok(());
        }
        if ahead < STEP && free_bytes(&self.folder)? < STEP {
            self.release_spare();
        }
        let more = (AHEAD_OF_LOG - ahead).min(free_bytes(&self.folder)?.saturating_sub(LEFT_FREE));
        if free_bytes(&self.folder)? > more + 2 * SPARE_BYTES {
            self.keep_spare();
        }
        if more > 0 {
            let log = File::options().write(true).open(path)?;
            fallocate(log, FallocateFlags::KEEP_SIZE, self.log_room, more)?;
            self.log_room += more;
        }
        Ok(())
    }

    /// Makes the spare file, with as much of its size as the disk has.
    pub fn keep_spare(&self) {
        let make = || -> io::Result<()> {
            let spare = File::options().append(true).create(true).open(self.folder.join(SPARE_NAME))?;
            let size = SPARE_BYTES.min(free_bytes(&self.folder)?);
            Ok(fallocate(spare, FallocateFlags::empty(), 0, size)?)
        };
        if let Err(error) = make() {
            tracing::debug!(%error, "no disk space was set aside");
        }
    }

    /// Says whether there was any to give up.
    pub fn release_spare(&self) -> bool {
        std::fs::remove_file(self.folder.join(SPARE_NAME)).is_ok()
    }
}
