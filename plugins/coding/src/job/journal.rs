//! What a job's worker said, was told and was refused.

use rusqlite::{Connection, params};
use threadwright_host::{Json, Result, Tx};
use threadwright_worker::agent::{Entry, Steering};

use super::Job;
use crate::attachments::Attachment;

/// How the host's own notes to a worker begin.
pub(crate) const FROM_THE_HOST: &str = "From the host:";

pub(crate) fn transcript(sql: &Connection, job: i64) -> Result<Vec<Entry>> {
    let mut query = sql.prepare_cached("SELECT entry FROM job_transcript WHERE job = ? ORDER BY id")?;
    let entries = query.query_map([job], |row| Ok(row.get::<_, Json<Entry>>(0)?.0))?;
    Ok(entries.collect::<Result<_, _>>()?)
}

/// What people told the worker after its task.
pub(crate) fn later_requests(sql: &Connection, job: i64) -> Result<Vec<String>> {
    let from_people = |entry| match entry {
        Entry::User { id: Some(_), text, .. } if !text.starts_with(FROM_THE_HOST) => Some(text),
        _ => None,
    };
    Ok(transcript(sql, job)?.into_iter().filter_map(from_people).collect())
}

pub(crate) fn record(tx: &Tx<'_>, job: i64, entry: &Entry) -> Result<()> {
    tx.prepare_cached("INSERT INTO job_transcript (job, entry) VALUES (?, ?)")?
        .execute(params![job, Json(entry)])?;
    if let Some(taken) = entry.steering_id() {
        tx.execute("DELETE FROM job_inbox WHERE job = ? AND id = CAST(? AS INTEGER)", params![job, taken])?;
    }
    Ok(())
}

/// Leaves a message, already redacted, for the worker's next step.
pub(crate) fn tell(tx: &Tx<'_>, job: i64, text: &str) -> Result<()> {
    tell_with(tx, job, text, &[])
}

pub(crate) fn tell_with(tx: &Tx<'_>, job: i64, text: &str, files: &[Attachment]) -> Result<()> {
    let mut insert = tx.prepare_cached("INSERT INTO job_inbox (job, text, files) VALUES (?, ?, ?)")?;
    insert.execute(params![job, text, Json(files)])?;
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
    let mut query = sql.prepare_cached("SELECT 1 FROM job_inbox WHERE job = ? AND instr(text, ?) != 1")?;
    Ok(query.exists(params![job, FROM_THE_HOST])?)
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
