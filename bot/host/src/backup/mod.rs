//! Backups: one archive of the store, the config and the data folder's files, taken while the bot may be running.
//!
//! The store is copied first. Files are made before the store names them, so all that the copy names is there.

mod restore;
mod tree;

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use rusqlite::{Connection, OpenFlags};

pub use restore::Archive;

use crate::store::FILE_NAME;
use crate::{Error, Host, Result};

/// An archive begins with this file, which holds its format's number, and then the config.
const MARK: &str = "threadwright-backup";
const FORMAT: &str = "1";
const CONFIG: &str = "config.toml";
const DATA: &str = "data";
/// Within the data folder, so that files get there as hard links.
const DRAFT: &str = ".backup";
const OF_THIS_RUN: [&str; 2] = ["lock", "reserve"];

pub(crate) type Stager = Box<dyn Fn(&Backup) -> Result<()> + Send + Sync>;

/// A backup that is being put together. Paths start at the data folder.
pub struct Backup {
    store: Connection,
    from: PathBuf,
    to: PathBuf,
}

impl Backup {
    /// The backup's own copy of the store, which may be changed to suit what is left out.
    pub fn store(&self) -> &Connection {
        &self.store
    }

    /// Where a path is in the data folder.
    pub fn source(&self, path: impl AsRef<Path>) -> PathBuf {
        self.from.join(path)
    }

    /// Where to write what the backup is to have at a path.
    pub fn target(&self, path: impl AsRef<Path>) -> PathBuf {
        self.to.join(path)
    }

    /// Adds a file, or a folder with all that is in it, if it is there. Never give a folder that a worker writes.
    pub fn keep(&self, path: impl AsRef<Path>) -> Result<()> {
        let source = self.source(&path);
        tree::link(&source, &self.target(&path)).map_err(|error| cannot("copy", &source, &error))
    }
}

fn cannot(verb: &str, path: &Path, error: &dyn std::fmt::Display) -> Error {
    Error::user(format!(
        "Could not {verb} {} ({error}). Check that this is the bot's user, and that the disk has room.",
        path.display()
    ))
}

impl Host {
    /// Writes a backup to a new file that only its owner may read, and returns its size. The host need not be
    /// started, and another may be running. This blocks.
    pub fn back_up(&self, file: &Path) -> Result<u64> {
        let (data, file) = (self.data_dir(), std::path::absolute(file)?);
        if !data.join(FILE_NAME).exists() {
            return Err(Error::user(format!(
                "There is no store in {} yet. Check `data_dir`.",
                data.display()
            )));
        }
        let folder = file.parent().unwrap_or(data);
        if file.exists() {
            return Err(Error::user(format!("{} exists already. Give a new file's name.", file.display())));
        }
        if folder
            .canonicalize()
            .map_err(|error| cannot("write in", folder, &error))?
            .starts_with(data.canonicalize()?)
        {
            return Err(Error::user("A backup in the data folder would be lost with it. Put it elsewhere."));
        }
        let output = tempfile::NamedTempFile::new_in(folder)
            .map_err(|error| cannot("write in", folder, &error.kind()))?;
        let one_at_a_time = File::open(data)?;
        one_at_a_time.lock()?;

        let draft = data.join(DRAFT);
        let _left_by_a_crash = fs::remove_dir_all(&draft);
        let written = self.stage(&draft).and_then(|()| {
            self.pack(&draft, output.as_file()).map_err(|error| cannot("write", &file, &error))
        });
        let _tried_again_by_the_next = fs::remove_dir_all(&draft);
        written?;
        let output = output.persist_noclobber(&file).map_err(|error| cannot("write", &file, &error.error))?;
        File::open(folder)?.sync_all()?;
        Ok(output.metadata()?.len())
    }

    fn stage(&self, draft: &Path) -> Result<()> {
        let (from, copy) = (self.data_dir().to_owned(), draft.join(FILE_NAME));
        fs::create_dir(draft).map_err(|error| cannot("write in", &from, &error))?;
        let live = Connection::open_with_flags(from.join(FILE_NAME), OpenFlags::SQLITE_OPEN_READ_ONLY);
        live.and_then(|live| live.execute("VACUUM INTO ?", [copy.to_string_lossy().as_ref()]))
            .map_err(|error| cannot("copy the store in", &from, &error))?;
        let backup = Backup { store: Connection::open(copy)?, from, to: draft.to_owned() };

        let stagers = &self.plugins().backups;
        stagers.iter().try_for_each(|(_, stage)| stage(&backup))?;
        for entry in fs::read_dir(&backup.from)? {
            let name = entry?.file_name();
            let text = name.to_string_lossy();
            let mut left_out =
                stagers.iter().flat_map(|(folders, _)| *folders).chain(&OF_THIS_RUN).chain([&DRAFT]);
            if !text.starts_with(FILE_NAME) && !left_out.any(|other| *other == text) {
                backup.keep(&name)?;
            }
        }
        Ok(())
    }

    fn pack(&self, draft: &Path, output: &File) -> io::Result<()> {
        let mut archive = tar::Builder::new(GzEncoder::new(BufWriter::new(output), Compression::fast()));
        archive.follow_symlinks(false);
        archive.sparse(false);
        for (name, text) in [(MARK, FORMAT), (CONFIG, self.config().text())] {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o600);
            header.set_mtime(chrono::Utc::now().timestamp().unsigned_abs());
            archive.append_data(&mut header, name, text.as_bytes())?;
        }
        archive.append_dir_all(DATA, draft)?;
        archive.into_inner()?.finish()?.into_inner()?.sync_all()
    }
}
