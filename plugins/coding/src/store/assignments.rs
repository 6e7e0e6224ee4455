//! The keys under which assignments were given, so that giving one again finds the first, and what they start with.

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

/// Has an assignment start with a copy of an earlier one's transcript. Says whether that had anything in it.
pub(crate) fn copy_transcript(tx: &Tx<'_>, from: i64, to: i64) -> Result<bool> {
    let insert = "INSERT INTO job_transcript (job, entry, from_person)
                  SELECT ?2, entry, from_person FROM job_transcript WHERE job = ?1 ORDER BY id";
    Ok(tx.execute(insert, [from, to])? > 0)
}
