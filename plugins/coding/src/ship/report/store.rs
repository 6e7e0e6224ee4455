//! Reports in the store. A job has at most one that is not superseded.

use rusqlite::{Connection, Params, params};
use serde_json::json;
use threadwright_host::{Error, Json, Result, Tx};
use threadwright_shelf::RepoName;

use super::Report;
use crate::store::reports::supersede;

#[derive(Clone)]
pub(crate) struct Stored {
    pub id: i64,
    pub report: Report,
    /// Why it can no longer be pushed.
    pub superseded: Option<String>,
}

impl Stored {
    /// Newest first.
    fn select(sql: &Connection, condition: &'static str, values: impl Params) -> Result<Vec<Self>> {
        let mut query = sql.prepare_cached(&format!(
            "SELECT reports.id, reports.record, superseded FROM reports JOIN jobs ON jobs.id = job
             WHERE {condition} ORDER BY reports.id DESC"
        ))?;
        let rows = query.query_map(values, |row| {
            Ok(Self { id: row.get(0)?, report: row.get::<_, Json<Report>>(1)?.0, superseded: row.get(2)? })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub fn load(sql: &Connection, id: i64) -> Result<Self> {
        Self::select(sql, "reports.id = ?", [id])?
            .pop()
            .ok_or_else(|| Error::fault(format!("there is no report {id}")))
    }

    pub fn of_job(sql: &Connection, job: i64) -> Result<Option<Self>> {
        Ok(Self::select(sql, "job = ? AND superseded IS NULL", [job])?.pop())
    }

    pub fn starting_with(sql: &Connection, repo: &RepoName, digits: &str) -> Result<Vec<Self>> {
        let condition = match digits.len() {
            // So few digits would match every report that there has been.
            ..4 => {
                "job IN (SELECT id FROM jobs WHERE unshipped) AND +repo = ?1 AND superseded IS NULL
                 AND substr(sha, 1, length(?2)) = ?2"
            }
            _ => "+repo = ?1 AND sha >= ?2 AND sha < ?2 || 'g'",
        };
        Self::select(sql, condition, [repo.key(), digits])
    }
}

impl Report {
    /// Asking twice gives one report, so that a card for the first stays good.
    pub(super) fn store(&self, tx: &Tx<'_>) -> Result<i64> {
        if let Some(same) = Stored::of_job(tx, self.job)?.filter(|latest| latest.report == *self) {
            return Ok(same.id);
        }
        supersede(tx, self.job, "A newer report has replaced this one.")?;
        let values = params![self.job, self.span.tip.to_string(), Json(self)];
        tx.execute("INSERT INTO reports (job, sha, record) VALUES (?, ?, ?)", values)?;
        let id = tx.last_insert_rowid();
        tx.audit(None, "job.reported", json!({ "job": self.job, "report": id, "push": self.request() }))?;
        Ok(id)
    }
}
