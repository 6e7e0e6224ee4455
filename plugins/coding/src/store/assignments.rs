//! The keys under which assignments were given, so that giving one again finds the first.

use rusqlite::{Connection, OptionalExtension, params};
use threadwright_host::{Result, Tx};

pub(crate) fn find(sql: &Connection, key: &str) -> Result<Option<i64>> {
    let mut query = sql.prepare_cached("SELECT job FROM errands WHERE key = ?")?;
    Ok(query.query_row([key], |row| row.get(0)).optional()?)
}

pub(crate) fn add(tx: &Tx<'_>, key: &str, id: i64) -> Result<()> {
    tx.execute("INSERT INTO errands VALUES (?, ?)", params![key, id])?;
    Ok(())
}
