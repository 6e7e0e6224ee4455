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
/// Where the data folder is a volume of its own.
const LOST_AND_FOUND: &str = "lost+found";
const LEFT_OUT: [&str; 4] = ["lock", "reserve", DRAFT, LOST_AND_FOUND];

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

fn leave_out(files: &[PathBuf], data: &Path, draft: &Path) -> io::Result<()> {
    let data = data.canonicalize()?;
    let copies =
        files.iter().filter_map(|file| Some(draft.join(file.canonicalize().ok()?.strip_prefix(&data).ok()?)));
    copies.filter(|copy| copy.is_file()).try_for_each(fs::remove_file)
}

impl Host {
    /// Writes a backup to a new file that only its owner may read, and returns its size. The host need not be
    /// started, and another may be running. `secret_files` are left out, should any be in the data folder. This blocks.
    pub fn back_up(&self, file: &Path, secret_files: &[PathBuf]) -> Result<u64> {
        let data = self.data_dir();
        let file = std::path::absolute(file)?;
        if let Some(damage) = self.find_damage() {
            return Err(Error::user(format!("No backup was written. {damage}")));
        }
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
        if !folder.try_exists().unwrap_or(true) {
            return Err(Error::user(format!("There is no folder {}. Make it first.", folder.display())));
        }
        if folder
            .canonicalize()
            .map_err(|error| cannot("write in", folder, &error))?
            .starts_with(data.canonicalize()?)
        {
            return Err(Error::user("A backup in the data folder would be lost with it. Put it elsewhere."));
        }
        let output = tempfile::Builder::new()
            .prefix("threadwright-")
            .suffix(".partial")
            .tempfile_in(folder)
            .map_err(|error| cannot("write in", folder, &error.kind()))?;
        let one_at_a_time = File::open(data)?;
        one_at_a_time.lock()?;

        let draft = data.join(DRAFT);
        let _left_by_a_crash = fs::remove_dir_all(&draft);
        let written = self.stage(&draft).and_then(|()| {
            leave_out(secret_files, data, &draft)?;
            self.pack(&draft, output.as_file()).map_err(|error| cannot("write", &file, &error))
        });
        let _tried_again_by_the_next = fs::remove_dir_all(&draft);
        written?;
        let output = output.persist_noclobber(&file).map_err(|error| cannot("write", &file, &error.error))?;
        File::open(folder)?.sync_all()?;
        Ok(output.metadata()?.len())
    }

    fn stage(&self, draft: &Path) -> Result<()> {
        let from = self.data_dir().to_owned();
        let copy = draft.join(FILE_NAME);
        fs::create_dir(draft).map_err(|error| cannot("write in", &from, &error))?;
        let live = Connection::open_with_flags(from.join(FILE_NAME), OpenFlags::SQLITE_OPEN_READ_ONLY);
        live.and_then(|live| live.execute("VACUUM INTO ?", [copy.to_string_lossy().as_ref()]))
            .map_err(|error| cannot("copy the store in", &from, &error))?;
        // Plugins read the copy, and the store may be an earlier release's that this one has not opened yet.
        let mut store = Connection::open(copy)?;
        crate::store::migrate(&mut store, &self.plugins().migrations)?;
        let backup = Backup { store, from, to: draft.to_owned() };

        let stagers = &self.plugins().backups;
        stagers.iter().try_for_each(|(_, stage)| stage(&backup))?;
        for entry in fs::read_dir(&backup.from)? {
            let name = entry?.file_name();
            let text = name.to_string_lossy();
            let mut left_out = stagers.iter().flat_map(|(folders, _)| *folders).chain(&LEFT_OUT);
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
