//! A run as it is stored. These types are a stored format: add fields with defaults, and rename nothing.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use threadwright_host::rusqlite::{Connection, Params, params};
use threadwright_host::{Caller, Error, Json, Person, PlaceId, Result, Tx};
use threadwright_jobs::WorkerChoice;

use crate::engine::Failure;
use crate::library::Script;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    pub id: i64,
    pub name: String,
    /// What it is about, in a line.
    pub subject: String,
    pub args: Value,
    /// Those that it is about or has asked for.
    pub repos: BTreeSet<String>,
    /// Whose authority every agent has.
    pub caller: Caller,
    /// What its agents inherit.
    pub staff: WorkerChoice,
    pub thread: PlaceId,
    /// What the thread is under.
    pub channel: PlaceId,
    pub created_at: DateTime<Utc>,
    pub state: State,
    /// Whether its agents are stopped and its result is out, since it left [`State::Running`].
    pub is_settled: bool,
    /// Counts people's resumes. Each has the script start over.
    pub pass: u32,
    /// Counts its delivered results.
    pub endings: u32,
    /// While this is set, no agent starts.
    pub wait: Option<Wait>,
    /// How often it has waited since an agent last finished.
    pub waits: u32,
    /// Of the plugins that wait to hear how it ends.
    pub tickets: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Running,
    Paused(Person),
    Stopped(Person),
    Done(Value),
    Failed(Failure),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Wait {
    #[serde(default)]
    pub since: DateTime<Utc>,
    pub until: DateTime<Utc>,
    pub why: String,
}

impl Wait {
    /// It is over too if the clock has been set back to before it began.
    pub fn left(&self, now: DateTime<Utc>) -> std::time::Duration {
        (self.until - now).to_std().ok().filter(|_| self.since <= now).unwrap_or_default()
    }
}

impl Run {
    pub fn select(sql: &Connection, clauses: &'static str, values: impl Params) -> Result<Vec<Self>> {
        let mut query = sql.prepare_cached(&format!("SELECT record FROM workflow_runs {clauses}"))?;
        let runs = query.query_map(values, |row| row.get(0).map(|Json(run)| run))?;
        Ok(runs.collect::<Result<_, _>>()?)
    }

    pub fn load(sql: &Connection, id: i64) -> Result<Self> {
        let found = Self::select(sql, "WHERE id = ?", [id])?.pop();
        found.ok_or_else(|| Error::user(format!("There is no run {id}. `workflow_list` shows them.")))
    }

    pub fn active(sql: &Connection) -> Result<Vec<Self>> {
        Self::select(sql, "WHERE active", [])
    }

    pub fn save(&self, tx: &Tx<'_>) -> Result<()> {
        let upsert = "INSERT INTO workflow_runs VALUES (?1, ?2, ?3, ?4)
                      ON CONFLICT (id) DO UPDATE SET active = ?3, record = ?4";
        tx.prepare_cached(upsert)?.execute(params![self.id, self.thread, !self.is_settled, Json(self)])?;
        Ok(())
    }

    pub fn script(&self, sql: &Connection) -> Result<Script> {
        let query = "SELECT script FROM workflow_scripts WHERE run = ? ORDER BY id DESC";
        Ok(sql.query_row(query, [self.id], |row| row.get(0).map(|Json(script)| script))?)
    }

    pub fn set_script(&self, tx: &Tx<'_>, script: &Script) -> Result<()> {
        tx.execute(
            "INSERT INTO workflow_scripts (run, script) VALUES (?, ?)",
            params![self.id, Json(script)],
        )?;
        Ok(())
    }

    /// Its last `most` lines, oldest first.
    pub fn log(&self, sql: &Connection, most: u32) -> Result<Vec<String>> {
        let mut query =
            sql.prepare_cached("SELECT text FROM workflow_log WHERE run = ? ORDER BY line DESC LIMIT ?")?;
        let mut lines: Vec<String> =
            query.query_map(params![self.id, most], |row| row.get(0))?.collect::<Result<_, _>>()?;
        lines.reverse();
        Ok(lines)
    }

    /// Whether this pass of the script is the one that should be running.
    pub fn is_in_pass(&self, pass: u32) -> bool {
        matches!(self.state, State::Running) && self.pass == pass
    }

    pub fn has_ended(&self) -> bool {
        !matches!(self.state, State::Running | State::Paused(_))
    }

    pub fn leave(&mut self, state: State) {
        self.state = state;
        self.is_settled = false;
        self.wait = None;
    }

    /// Where it stands, for people.
    pub fn standing(&self) -> &'static str {
        match (&self.state, self.is_settled) {
            (State::Running, _) if self.wait.is_some() => "waiting",
            (State::Running, _) => "running",
            (State::Paused(_), true) => "paused",
            (State::Paused(_), false) => "pausing",
            (State::Stopped(_), true) => "stopped",
            (State::Stopped(_), false) => "stopping",
            (_, false) => "ending",
            (State::Done(_), _) => "done",
            (State::Failed(_), _) => "failed",
        }
    }

    /// Where it stands, for scripts, in the words that jobs use.
    pub fn state_name(&self) -> &'static str {
        match self.standing() {
            "stopped" => "cancelled",
            other => other,
        }
    }

    /// Marks the buttons that resume it.
    pub fn buttons_tag(&self) -> String {
        format!("run:{}:buttons", self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_when_its_time_comes_or_the_clock_is_set_back() {
        let at = |second| DateTime::from_timestamp(second, 0).unwrap();
        let wait = Wait { since: at(5000), until: at(5060), why: String::new() };
        assert_eq!([5000, 5045, 5061, 1400].map(|now| wait.left(at(now)).as_secs()), [60, 15, 0, 0]);
    }
}
