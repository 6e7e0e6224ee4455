//! Taking the data directory, and bringing its store up to date.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, params};

use super::{Reserve, Store, Work};
use crate::{Error, Host, Result};

pub(crate) const FILE_NAME: &str = "threadwright.db";
pub(crate) const HOST_MIGRATIONS: &[&str] = &[
    include_str!("0001_host.sql"),
    include_str!("0002_results.sql"),
    include_str!("0003_guests.sql"),
    include_str!("0004_card_tags.sql"),
    include_str!("0005_threads.sql"),
    include_str!("0006_shown.sql"),
    include_str!("0007_audit.sql"),
];

/// A child that a killed host had just forked holds the lock until it execs.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

impl Store {
    pub(crate) fn open(host: &Host) -> Result<Self> {
        let folder = host.data_dir();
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

        host.check_store_is_there()?;

        // Opening takes some room, which on a full disk only the last host's reserve can give.
        let mut reserve = Reserve::new(folder);
        let had_spare = reserve.release_spare();
        reserve.release_log_room();
        let (writer, reader) = connect_both(folder, &host.plugins().migrations).map_err(|error| {
            if had_spare {
                reserve.keep_spare();
            }
            match error {
                Error::Store(error) => Error::Start(format!(
                    "The store {} cannot be opened ({error}). Check that you can write it and that its disk has \
                     room, or restore it from a backup.",
                    folder.join(FILE_NAME).display()
                )),
                error => error,
            }
        })?;
        reserve.renew();
        let reserve = Arc::new(Mutex::new(reserve));

        let (writer, writing) = serve("store-writer", writer, Some(Arc::clone(&reserve)))?;
        let (reader, reading) = serve("store-reader", reader, None)?;
        let threads = vec![writing, reading];
        Ok(Self { writer, reader, threads, reserve, _lock: lock })
    }
}

/// Starts a thread that does the work which is sent to it, in order.
fn serve(
    name: &str,
    mut sql: Connection,
    reserve: Option<Arc<Mutex<Reserve>>>,
) -> Result<(mpsc::Sender<Work>, std::thread::JoinHandle<()>)> {
    let (sender, queue) = mpsc::channel::<Work>();
    let thread = std::thread::Builder::new().name(name.to_owned()).spawn(move || {
        for work in queue {
            if let Some(reserve) = &reserve {
                reserve.lock().renew();
            }
            work(&mut sql);
        }
    })?;
    Ok((sender, thread))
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

pub(super) fn applied_steps(sql: &Connection, plugin: &str) -> rusqlite::Result<u32> {
    let query = "SELECT coalesce(max(version), 0) FROM migrations WHERE plugin = ?";
    sql.query_row(query, [plugin], |row| row.get(0))
}

/// All steps of all plugins apply in one transaction, so a store is never half upgraded.
pub(crate) fn migrate(sql: &mut Connection, migrations: &[(String, &[&str])]) -> Result<()> {
    let tx = sql.transaction()?;
    tx.execute_batch(
        "CREATE TABLE IF NOT EXISTS migrations (plugin TEXT PRIMARY KEY, version INTEGER NOT NULL)",
    )?;
    for (plugin, steps) in migrations {
        let applied = applied_steps(&tx, plugin)?;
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
