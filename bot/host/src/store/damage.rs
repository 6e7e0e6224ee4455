//! Whether the store is there, and whole.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::FILE_NAME;
use super::reserve::SPARE_NAME;
use crate::{Error, Host, Result};

const FIX: &str = "Stop the bot, move the data folder aside, and `threadwright restore` a backup. \
                              The old folder still has every job's commits and files.";
/// A store of up to this many bytes is checked afresh for everyone who asks.
const SMALL_STORE: u64 = 32 << 20;
/// The check of a larger one stands for this many times as long as it took.
const REST_FACTOR: u32 = 100;
/// How long a query that ran into damage counts. No check can tell that a record's content is wrong.
const FAILURE_STANDS: Duration = Duration::from_mins(10);

/// What is known of the store's state, and until when that stands.
#[derive(Clone)]
pub(crate) struct Verdict {
    damage: Option<String>,
    until: Instant,
}

/// Whether an error shows that what is stored is not what was written.
fn is_damage(error: &rusqlite::Error) -> bool {
    matches!(error, rusqlite::Error::FromSqlConversionFailure(..))
        || matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

/// What to add to a store error's own words.
pub(crate) fn advice(error: &rusqlite::Error) -> String {
    if is_damage(error) { format!(". It is damaged. {FIX}") } else { String::new() }
}

/// The first fault in the store's pages or indexes.
pub(crate) fn check_pages(store: &Connection) -> Result<(), String> {
    match store.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0)) {
        Ok(verdict) if verdict == "ok" => Ok(()),
        Ok(damage) => Err(damage.lines().last().unwrap_or_default().to_owned()),
        Err(error) => Err(error.to_string()),
    }
}

fn columns(sql: &Connection) -> rusqlite::Result<BTreeSet<String>> {
    let mut query = sql.prepare(
        "SELECT tables.name || '.' || columns.name \
         FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
         WHERE tables.type = 'table'",
    )?;
    query.query_map([], |row| row.get(0))?.collect()
}

/// A column that the store's migrations have made, and that it no longer has.
fn missing_column(store: &Connection, migrations: &[(String, &[&str])]) -> rusqlite::Result<Option<String>> {
    let model = Connection::open_in_memory()?;
    for (plugin, steps) in migrations {
        let applied = super::open::applied_steps(store, plugin)?;
        // A newer build may have dropped anything.
        let Some(applied) = steps.get(..applied as usize) else { continue };
        applied.iter().try_for_each(|step| model.execute_batch(step))?;
    }
    Ok(columns(&model)?.difference(&columns(store)?).next().cloned())
}

fn open_to_read(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

/// The size comes first: on opening an empty file, SQLite deletes the log beside it.
fn is_blank(path: &Path) -> bool {
    match path.metadata() {
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        Ok(file) if file.len() == 0 => true,
        Ok(_) => {
            let has_tables =
                open_to_read(path).and_then(|sql| sql.prepare("SELECT 1 FROM sqlite_schema")?.exists([]));
            matches!(has_tables, Ok(false))
        }
    }
}

impl Host {
    /// Fails if the data folder has been used and its store is gone. To start as new would bury what it holds.
    pub(crate) fn check_store_is_there(&self) -> Result<()> {
        let folder = self.data_dir();
        let has_content =
            |name: &&str| folder.join(name).read_dir().is_ok_and(|mut list| list.next().is_some());
        let mut folders = self.plugins().stored_folders.iter().copied();
        let sign = folders.find(has_content).or(folder.join(SPARE_NAME).exists().then_some(SPARE_NAME));
        let path = folder.join(FILE_NAME);
        match sign {
            Some(sign) if is_blank(&path) => Err(Error::Start(format!(
                "The store {} is {}, but its folder has been used: it holds `{sign}`. Nothing was changed. Put the \
                 file back, or move the folder aside and then `threadwright restore` a backup or start as new.",
                path.display(),
                if path.exists() { "empty" } else { "missing" },
            ))),
            _ => Ok(()),
        }
    }

    /// Reads all of the store, and says what is wrong with it. The host need not be started. This blocks.
    pub(crate) fn find_damage(&self) -> Option<String> {
        if let Err(error) = self.check_store_is_there() {
            return Some(error.to_string());
        }
        let path = self.data_dir().join(FILE_NAME);
        // A first start has yet to fill it.
        if is_blank(&path) {
            return None;
        }
        let store = match open_to_read(&path) {
            Ok(store) => store,
            Err(error) => return Some(format!("The store cannot be opened ({error}). Check who owns it.")),
        };
        let damage =
            check_pages(&store).err().or_else(|| match missing_column(&store, &self.plugins().migrations) {
                Ok(column) => column.map(|column| format!("`{column}` is missing")),
                Err(error) => Some(error.to_string()),
            });
        damage.map(|damage| self.describe_damage(&damage))
    }

    fn describe_damage(&self, damage: &dyn std::fmt::Display) -> String {
        format!("The store {} is damaged ({damage}). {FIX}", self.data_dir().join(FILE_NAME).display())
    }

    pub(super) fn note_failure(&self, error: &rusqlite::Error) {
        let mut verdict = self.0.store_verdict.lock();
        if is_damage(error) {
            let damage = Some(self.describe_damage(error));
            *verdict = Some(Verdict { damage, until: Instant::now() + FAILURE_STANDS });
        } else {
            // It is still a reason to look again.
            verdict.take_if(|known| known.damage.is_none());
        }
    }

    /// What is wrong with the store, and the fix. A large one is read through only now and then, or after a query
    /// has failed, so this may be asked often.
    pub async fn store_damage(&self) -> Option<String> {
        let known = self.0.store_verdict.lock().clone();
        if let Some(verdict) = known.filter(|verdict| verdict.until > Instant::now()) {
            return verdict.damage;
        }
        let host = self.clone();
        let check = tokio::task::spawn_blocking(move || {
            let began = Instant::now();
            let damage = host.find_damage();
            if host.data_dir().join(FILE_NAME).metadata().is_ok_and(|file| file.len() > SMALL_STORE) {
                let until = Instant::now() + began.elapsed() * REST_FACTOR;
                let mut verdict = host.0.store_verdict.lock();
                verdict.take_if(|known| known.until <= began);
                verdict.get_or_insert(Verdict { damage: damage.clone(), until });
            }
            damage
        });
        check.await.unwrap_or_else(|error| Some(format!("The store could not be checked: {error}")))
    }
}
