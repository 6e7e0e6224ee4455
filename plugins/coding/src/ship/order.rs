//! Jobs that may land only after others.

use rusqlite::Connection;
use serde_json::json;
use threadwright_host::{Button, ButtonStyle, Message, Result, Tx};

use super::report::update_button;
use crate::model::{Job, PushTrouble};

/// A pull request that is open, or was closed unmerged, has landed nothing.
fn has_landed(sql: &Connection, job: &Job) -> Result<bool> {
    if !job.is_shipped() || job.pull().is_some() {
        return Ok(false);
    }
    let query = "SELECT detail ->> '$.pull_request.state' = 'merged' FROM audit
                 WHERE action = 'job.followed' AND detail ->> 'job' = ? ORDER BY id DESC LIMIT 1";
    Ok(job.goal.ended_pulls == 0 || sql.query_row(query, [job.id], |row| row.get(0)).unwrap_or(false))
}

/// The jobs that must still land before this one, or before one that it stacks.
pub(crate) fn waits_for(sql: &Connection, job: &Job) -> Result<Vec<i64>> {
    let mut before = job.after.clone();
    for (place, part) in job.stacked().iter().enumerate() {
        let is_below = |id: &i64| job.stacked()[..place].iter().any(|below| below.job == *id);
        before.extend(Job::load(sql, part.job)?.after.into_iter().filter(|id| !is_below(id)));
    }
    before.sort_unstable();
    before.dedup();
    let mut waiting = Vec::new();
    for id in before {
        if !has_landed(sql, &Job::load(sql, id)?)? {
            waiting.push(id);
        }
    }
    Ok(waiting)
}

/// Why the job cannot be pushed yet.
pub(super) fn obstacle(sql: &Connection, job: &Job) -> Result<Option<String>> {
    let waiting = waits_for(sql, job)?;
    Ok((!waiting.is_empty())
        .then(|| format!("It lands only after {}. `job_order` changes that.", named(&waiting))))
}

/// The open jobs that land only after this one.
pub(crate) fn followers(sql: &Connection, id: i64) -> Result<Vec<Job>> {
    let clauses = "WHERE id IN (SELECT id FROM jobs WHERE active UNION SELECT id FROM jobs WHERE unshipped)
                   AND ? IN (SELECT value FROM json_each(record, '$.after')) ORDER BY id";
    Job::select(sql, clauses, [id])
}

/// Whether `job` would have to land before itself, were it to wait for `other`.
pub(crate) fn is_circular(sql: &Connection, job: i64, other: i64) -> Result<bool> {
    let mut reached = vec![other];
    let mut next = 0;
    while let Some(&id) = reached.get(next) {
        let before = Job::load(sql, id)?.after;
        let new: Vec<_> = before.into_iter().filter(|id| !reached.contains(id)).collect();
        reached.extend(new);
        next += 1;
    }
    Ok(reached.contains(&job))
}

/// Tells each job that waited for these, and now waits for none, that it is next.
pub(super) fn tell_followers(tx: &Tx<'_>, landed: &[i64]) -> Result<()> {
    let mut told = Vec::new();
    for id in landed {
        for job in followers(tx, *id)? {
            let is_next = !job.is_active() && job.shippable().is_some() && waits_for(tx, &job)?.is_empty();
            let Some(thread) = job.own_thread().filter(|_| is_next && !told.contains(&job.id)) else {
                continue;
            };
            let button = match job.push_trouble() {
                Some(PushTrouble::Behind) => update_button(job.id),
                _ => {
                    Button::command("Report", "repo_report", json!({ "job": job.id })).style(ButtonStyle::Go)
                }
            };
            let message = Message::new(format!("Job {id} has landed, so job {} can go next.", job.id));
            let message = message.data(json!({ "job": job.id, "landed": id })).button(button);
            tx.post(thread, message.tag(job.buttons_tag()))?;
            told.push(job.id);
        }
    }
    Ok(())
}

/// Such as "jobs 3 and 5".
pub(crate) fn named(jobs: &[i64]) -> String {
    crate::words::numbered("job", jobs)
}
