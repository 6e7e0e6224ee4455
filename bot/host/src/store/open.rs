//! Taking the data directory, and bringing its store up to date.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rusqlite::{Connection, params};

use super::{Store, Work};
use crate::{Error, Result};

pub(crate) const FILE_NAME: &str = "threadwright.db";
pub(crate) const HOST_MIGRATIONS: &[&str] =
    &[include_str!("0001_host.sql"), include_str!("0002_results.sql"), include_str!("0003_guests.sql")];

/// Given up when the disk fills, so that there is room to say so.
const RESERVE_BYTES: u64 = 4 << 20;

/// A child that a killed host had just forked holds the lock until it execs.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

impl Store {
    pub(crate) fn open(folder: &Path, migrations: &[(String, &[&str])]) -> Result<Self> {
        let unusable = |error: std::io::Error| {
            Error::Start(format!(
                "The data directory {} cannot be used ({error}). Set `data_dir` to a folder that you can write.",
                folder.display()
            ))
        };
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        let lock = File::create(folder.join("lock")).map_err(unusable)?;
        let started = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(unusable(error)),
                Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::Start(format!(
                        "Another Threadwright is using {}. Stop that one, or give this one its own `data_dir`.",
                        folder.display()
                    )));
                }
            }
        }

        // Opening takes some room, which on a full disk only the last host's reserve can give.
        let reserve = folder.join("reserve");
        let _there_may_be_none = std::fs::remove_file(&reserve);
        let (writer, reader) = connect_both(folder, migrations).map_err(|error| match error {
            Error::Store(error) => Error::Start(format!(
                "The store {} cannot be opened ({error}). Check that you can write it and that its disk has \
                 room, or restore it from a backup.",
                folder.join(FILE_NAME).display()
            )),
            error => error,
        })?;

        let flags = rustix::fs::FallocateFlags::empty();
        let reserved =
            File::create(&reserve).and_then(|file| Ok(rustix::fs::fallocate(file, flags, 0, RESERVE_BYTES)?));
        if let Err(error) = reserved {
            tracing::debug!(%error, "no disk space was set aside");
            // A part of it may have been taken, and that would be the last of the disk.
            let _there_may_be_none = std::fs::remove_file(&reserve);
        }

        let mut threads = Vec::new();
        let mut serve = |name: &str, mut sql: Connection| -> Result<mpsc::Sender<Work>> {
            let (sender, queue) = mpsc::channel::<Work>();
            let thread = std::thread::Builder::new().name(name.to_owned());
            threads.push(thread.spawn(move || queue.into_iter().for_each(|work| work(&mut sql)))?);
            Ok(sender)
        };
        let (writer, reader) = (serve("store-writer", writer)?, serve("store-reader", reader)?);
        Ok(Self { writer, reader, threads, reserve, _lock: lock })
    }
}

/// The writer and the reader.
fn connect_both(folder: &Path, migrations: &[(String, &[&str])]) -> Result<(Connection, Connection)> {
    let mut writer = connect(folder)?;
    writer.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")?;
    migrate(&mut writer, migrations)?;
    let reader = connect(folder)?;
    reader.execute_batch("PRAGMA query_only = ON")?;
    Ok((writer, reader))
}

fn connect(folder: &Path) -> Result<Connection> {
    let sql = Connection::open(folder.join(FILE_NAME))?;
    sql.busy_timeout(Duration::from_secs(5))?;
    sql.set_prepared_statement_cache_capacity(64);
    Ok(sql)
}

/// All steps of all plugins apply in one transaction, so a store is never half upgraded.
fn migrate(sql: &mut Connection, migrations: &[(String, &[&str])]) -> Result<()> {
    let tx = sql.transaction()?;
    tx.execute_batch(
        "CREATE TABLE IF NOT EXISTS migrations (plugin TEXT PRIMARY KEY, version INTEGER NOT NULL)",
    )?;
    for (plugin, steps) in migrations {
        let query = "SELECT coalesce(max(version), 0) FROM migrations WHERE plugin = ?";
        let applied: u32 = tx.query_row(query, [plugin], |row| row.get(0))?;
        let Some(missing) = steps.get(applied as usize..) else {
            return Err(Error::Start(format!(
                "The store was written by a newer Threadwright (`{plugin}` is at version {applied}, and this \
                 build knows {}). Upgrade again; nothing was changed.",
                steps.len()
            )));
        };
        for (version, step) in (applied + 1..).zip(missing) {
            tx.execute_batch(step).map_err(|error| {
                Error::Start(format!(
                    "Migration {version} of `{plugin}` failed, and nothing was changed: {error}"
                ))
            })?;
            tx.execute("INSERT OR REPLACE INTO migrations VALUES (?, ?)", params![plugin, version])?;
        }
    }
    Ok(tx.commit()?)
}
