//! Answers each review thread that a worker was given, once its fix is pushed.

use rusqlite::params;
use threadwright_forge::{Project, Thread};
use threadwright_host::{Json, Result, Tx};

use crate::context::Core;
use crate::model::{CommitRange, Job, State};

/// Notes that the job's next push answers this thread, up to the comment with this id.
pub(crate) fn expect(
    tx: &Tx<'_>,
    job: i64,
    pull: u64,
    thread: &str,
    path: Option<&str>,
    comment: &str,
) -> Result<()> {
    let row = params![job, thread, pull.cast_signed(), path, comment];
    let insert = "INSERT INTO handed_threads VALUES (?1, ?2, ?3, ?4, ?5, NULL)
                  ON CONFLICT DO UPDATE SET comment = ?5 WHERE span IS NULL";
    tx.execute(insert, row)?;
    Ok(())
}

pub(super) fn note_push(tx: &Tx<'_>, job: i64, span: CommitRange) -> Result<()> {
    tx.execute(
        "UPDATE handed_threads SET span = ? WHERE job = ? AND span IS NULL",
        params![Json(span), job],
    )?;
    Ok(())
}

/// If the worker changed nothing, its fix was dropped or the pull request has ended, a later push is no answer.
pub(super) fn forget_unanswered(tx: &Tx<'_>, job: &Job) -> Result<()> {
    if job.pull().is_none() || job.is_discarded() || (job.state() == State::Done && !job.is_unshipped()) {
        tx.execute("DELETE FROM handed_threads WHERE job = ? AND span IS NULL", [job.id])?;
    }
    Ok(())
}

/// Sends what is due, and returns why any reply was given up on. One that may work later stays due.
pub(super) async fn send(core: &Core, project: &Project, job: &Job) -> Result<Option<String>> {
    let id = job.id;
    let due = core.host.read(move |sql| {
        let query =
            "SELECT thread, pull, path, comment, span FROM handed_threads WHERE job = ? AND span IS NOT NULL";
        let mut query = sql.prepare_cached(query)?;
        let rows = query.query_map([id], |row| row.try_into())?;
        Ok(rows.collect::<Result<Vec<(String, i64, Option<String>, String, Json<CommitRange>)>, _>>()?)
    });
    let mut refusal = None;
    for (thread, pull, path, comment, Json(span)) in due.await? {
        let text = answer(core, job, span, path.as_deref()).await;
        let key = Thread::key_up_to(&span.tip.to_string(), &comment);
        match project.reply(pull.cast_unsigned(), &thread, &key, &text).await {
            Err(error) if error.is_passing() => break,
            outcome => refusal = outcome.err().map(|error| error.to_string()).or(refusal),
        }
        let delete = "DELETE FROM handed_threads WHERE job = ? AND thread = ?";
        core.host.write_retrying(move |tx| Ok(tx.execute(delete, params![id, thread])?)).await?;
    }
    Ok(refusal)
}

/// The host knows which commit changed the file, and claims no more than that.
async fn answer(core: &Core, job: &Job, span: CommitRange, path: Option<&str>) -> String {
    let find =
        async || core.commits_of(job).await.ok()?.last_to_change(span.base, span.tip, path?).await.ok();
    match find().await {
        Some(Some(commit)) => format!("Addressed in {commit}."),
        Some(None) => {
            format!("The fix for this review is pushed as {}. It leaves this file as it was.", span.tip)
        }
        None => format!("The fix for this review is pushed as {}.", span.tip),
    }
}
