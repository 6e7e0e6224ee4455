//! A job's pictures, the host's and the worker's, and the pages that its worker wants pictures of.

use rusqlite::{Connection, OptionalExtension, params};
use threadwright_host::{Result, Tx};

/// So many of the latest that a worker posted are kept.
const MOST_POSTED: i64 = 10;

/// Only a picture that the worker posted has a caption.
pub(crate) fn add(tx: &Tx<'_>, job: i64, caption: Option<&str>, bytes: &[u8]) -> Result<i64> {
    tx.execute(
        "INSERT INTO job_pictures (job, caption, bytes) VALUES (?, ?, ?)",
        params![job, caption, bytes],
    )?;
    let id = tx.last_insert_rowid();
    tx.execute(
        "DELETE FROM job_pictures WHERE id IN (SELECT id FROM job_pictures
         WHERE job = ? AND caption IS NOT NULL ORDER BY id DESC LIMIT -1 OFFSET ?)",
        [job, MOST_POSTED],
    )?;
    Ok(id)
}

pub(crate) fn bytes(sql: &Connection, job: i64, id: i64) -> Result<Option<Vec<u8>>> {
    let mut query = sql.prepare_cached("SELECT bytes FROM job_pictures WHERE job = ? AND id = ?")?;
    Ok(query.query_row([job, id], |row| row.get(0)).optional()?)
}

/// The id and caption of each that the worker posted.
pub(crate) fn posted(sql: &Connection, job: i64) -> Result<Vec<(i64, String)>> {
    let mut query = sql.prepare_cached(
        "SELECT id, caption FROM job_pictures WHERE job = ? AND caption IS NOT NULL ORDER BY id",
    )?;
    Ok(query.query_map([job], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

/// Removes those that the host took.
pub(crate) fn remove_hosts(tx: &Tx<'_>, job: i64) -> Result<()> {
    Ok(tx.execute("DELETE FROM job_pictures WHERE job = ? AND caption IS NULL", [job]).map(drop)?)
}

pub(crate) fn pages(sql: &Connection, job: i64) -> Result<Vec<String>> {
    let mut query = sql.prepare_cached("SELECT path FROM job_pages WHERE job = ? ORDER BY rowid")?;
    Ok(query.query_map([job], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

pub(crate) fn set_pages(tx: &Tx<'_>, job: i64, paths: &[String]) -> Result<()> {
    tx.execute("DELETE FROM job_pages WHERE job = ?", [job])?;
    for path in paths {
        tx.execute("INSERT OR IGNORE INTO job_pages VALUES (?, ?)", params![job, path])?;
    }
    Ok(())
}
