//! What a job's worker said, was told and was refused.

use rusqlite::{Connection, OptionalExtension, params};
use threadwright_host::{Json, Result, Tx};
use threadwright_worker::agent::{Entry, Steering};

use crate::model::{Attachment, Job};

/// All that retention removes of a job.
pub(super) const TABLES: [&str; 7] = [
    "job_transcript",
    "job_prompts",
    "job_inbox",
    "job_refusals",
    "job_pictures",
    "job_pages",
    "comparisons",
];

pub(crate) fn transcript(sql: &Connection, job: i64) -> Result<Vec<Entry>> {
    let mut query = sql.prepare_cached("SELECT entry FROM job_transcript WHERE job = ? ORDER BY id")?;
    let entries = query.query_map([job], |row| Ok(row.get::<_, Json<Entry>>(0)?.0))?;
    Ok(entries.collect::<Result<_, _>>()?)
}

/// The places in the transcript of what people told the worker.
pub(crate) fn places_from_people(sql: &Connection, job: i64) -> Result<Vec<usize>> {
    let mut query = sql.prepare_cached("SELECT from_person FROM job_transcript WHERE job = ? ORDER BY id")?;
    let authors = query.query_map([job], |row| row.get(0))?.collect::<Result<Vec<bool>, _>>()?;
    Ok((0..authors.len()).filter(|place| authors[*place]).collect())
}

/// Adds an entry to the transcript. One that was waiting in the inbox leaves it.
pub(crate) fn record(tx: &Tx<'_>, job: i64, entry: &Entry) -> Result<()> {
    let take = "DELETE FROM job_inbox WHERE job = ? AND id = CAST(? AS INTEGER) RETURNING from_person";
    let from_person = match entry.steering_id() {
        Some(id) => tx.query_row(take, params![job, id], |row| row.get(0)).optional()?.unwrap_or(false),
        None => false,
    };
    let insert = "INSERT INTO job_transcript (job, entry, from_person) VALUES (?, ?, ?)";
    tx.prepare_cached(insert)?.execute(params![job, Json(entry), from_person])?;
    if from_person && !has_unheard(tx, job)? {
        Job::change(tx, job, |job| job.turn.messages_heard())?;
    }
    Ok(())
}

/// Leaves a note of the host's, already redacted, for the worker's next step.
pub(crate) fn tell(tx: &Tx<'_>, job: i64, text: &str) -> Result<()> {
    tx.prepare_cached("INSERT INTO job_inbox (job, text) VALUES (?, ?)")?.execute(params![job, text])?;
    Ok(())
}

/// Leaves a person's words, already redacted, for the worker's next step.
pub(crate) fn pass_on(tx: &Tx<'_>, job: i64, text: &str, files: &[Attachment]) -> Result<()> {
    let insert = "INSERT INTO job_inbox (job, text, files, from_person) VALUES (?, ?, ?, 1)";
    tx.prepare_cached(insert)?.execute(params![job, text, Json(files)])?;
    Ok(())
}

pub(crate) fn inbox(sql: &Connection, job: i64) -> Result<Vec<(Steering, Vec<Attachment>)>> {
    let mut query = sql.prepare_cached("SELECT id, text, files FROM job_inbox WHERE job = ? ORDER BY id")?;
    let waiting = query.query_map([job], |row| {
        let (id, text, Json(files)): (i64, String, _) = row.try_into()?;
        Ok((Steering::new(id.to_string(), text), files))
    })?;
    Ok(waiting.collect::<Result<_, _>>()?)
}

/// Whether a person's message waits. The host's own notes are no reason to start a worker.
pub(crate) fn has_unheard(sql: &Connection, job: i64) -> Result<bool> {
    Ok(sql.prepare_cached("SELECT 1 FROM job_inbox WHERE job = ? AND from_person")?.exists([job])?)
}

/// Notes a refused action once, and says whether it is new.
pub(crate) fn refuse(tx: &Tx<'_>, job: &Job, key: &str, what: &str, why: &str) -> Result<bool> {
    let mut insert = tx.prepare_cached("INSERT OR IGNORE INTO job_refusals VALUES (?, ?, ?, ?, ?)")?;
    Ok(insert.execute(params![job.id, key, job.turn.number, what, why])? == 1)
}

/// What was refused in the job's latest turn, and why.
pub(crate) fn refusals(sql: &Connection, job: &Job) -> Result<Vec<(String, String)>> {
    let mut query =
        sql.prepare_cached("SELECT what, why FROM job_refusals WHERE job = ? AND turn = ? ORDER BY rowid")?;
    let refused = query.query_map(params![job.id, job.turn.number], |row| row.try_into())?;
    Ok(refused.collect::<Result<_, _>>()?)
}
