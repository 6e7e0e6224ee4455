//! Which of a job's reports still stands. It has at most one.

use rusqlite::{OptionalExtension, params};
use threadwright_host::{Result, Tx};

/// Marks a report's messages and its push cards.
pub(crate) fn tag(report: i64) -> String {
    format!("report:{report}")
}

/// Makes a job's report unusable, and says why on it and on its cards.
pub(crate) fn supersede(tx: &Tx<'_>, job: i64, why: &str) -> Result<()> {
    let update = "UPDATE reports SET superseded = ? WHERE job = ? AND superseded IS NULL RETURNING id";
    match tx.prepare_cached(update)?.query_row(params![why, job], |row| row.get(0)).optional()? {
        Some(report) => tx.retire(&tag(report), why),
        None => Ok(()),
    }
}
