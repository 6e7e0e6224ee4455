//! Unpacks a backup into an empty data folder.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use flate2::bufread::GzDecoder;
use rusqlite::Connection;

use super::{CONFIG, DATA, DRAFT, FORMAT, LOST_AND_FOUND, MARK, cannot};
use crate::store::FILE_NAME;
use crate::store::damage::check_pages;
use crate::{Error, Result};

const LONGEST_CONFIG: u64 = 16 << 20;

/// A file that [`Host::back_up`](crate::Host::back_up) wrote.
pub struct Archive {
    path: PathBuf,
    config: String,
}

fn read(path: &Path) -> io::Result<tar::Archive<GzDecoder<BufReader<File>>>> {
    Ok(tar::Archive::new(GzDecoder::new(BufReader::new(File::open(path)?))))
}

impl Archive {
    /// Reads its beginning, and refuses any other kind of file.
    pub fn open(path: &Path) -> Result<Self> {
        let shown = path.display();
        let mut archive =
            read(path).map_err(|error| Error::user(format!("{shown} cannot be read ({error}).")))?;
        let mut entries = archive.entries()?;
        let mut next = |name: &str| {
            let entry = entries.next()?.ok().filter(|entry| *entry.path_bytes() == *name.as_bytes())?;
            io::read_to_string(entry.take(LONGEST_CONFIG)).ok()
        };
        match (next(MARK), next(CONFIG)) {
            (Some(format), _) if format != FORMAT => Err(Error::user(format!(
                "{shown} was made by a newer Threadwright. Upgrade, then try again."
            ))),
            (Some(_), Some(config)) => Ok(Self { path: path.to_owned(), config }),
            _ => Err(Error::user(format!(
                "{shown} is not a backup. Give a file that `threadwright backup` wrote."
            ))),
        }
    }

    /// The text of the config that it was made under.
    pub fn config(&self) -> &str {
        &self.config
    }

    /// Fills a data folder that is missing or empty. Unless all of the backup is sound, it stays empty.
    pub fn restore(&self, data_dir: &Path) -> Result<()> {
        let unwritable = |error: io::Error| cannot("write in", data_dir, &error);
        DirBuilder::new().recursive(true).mode(0o700).create(data_dir).map_err(unwritable)?;
        let mut present = fs::read_dir(data_dir).map_err(unwritable)?.flatten();
        if present.any(|entry| entry.file_name() != DRAFT && entry.file_name() != LOST_AND_FOUND) {
            return Err(Error::user(format!(
                "{} is not empty, and nothing in it was changed. Move it away, or set another `data_dir`.",
                data_dir.display()
            )));
        }
        let draft = data_dir.join(DRAFT);
        let _left_by_a_crash = fs::remove_dir_all(&draft);
        DirBuilder::new().mode(0o700).create(&draft).map_err(unwritable)?;
        let restored =
            self.unpack(&draft).and_then(|()| move_in(&draft.join(DATA), data_dir).map_err(unwritable));
        let _holds_nothing_needed = fs::remove_dir_all(&draft);
        restored
    }

    fn unpack(&self, draft: &Path) -> Result<()> {
        let damaged = |why: String| {
            let path = self.path.display();
            Error::user(format!(
                "{path} could not be unpacked ({why}). Check that it is whole, and that the disk has room."
            ))
        };
        let unpack = || {
            let mut archive = read(&self.path)?;
            archive.unpack(draft)?;
            // The checksum comes last.
            io::copy(&mut archive.into_inner(), &mut io::sink())
        };
        unpack().map_err(|error| damaged(error.kind().to_string()))?;
        let store = draft.join(DATA).join(FILE_NAME);
        if !store.exists() {
            return Err(damaged("it has no store".into()));
        }
        check_pages(&Connection::open(store)?).map_err(damaged)
    }
}

/// The store goes last, so that a folder which has one is whole.
fn move_in(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if name != FILE_NAME {
            fs::rename(from.join(&name), to.join(&name))?;
        }
    }
    rustix::fs::syncfs(File::open(to)?)?;
    fs::rename(from.join(FILE_NAME), to.join(FILE_NAME))?;
    File::open(to)?.sync_all()
}
