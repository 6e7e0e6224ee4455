//! A schedule as it is stored.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use threadwright_host::rusqlite::{Connection, OptionalExtension, params};
use threadwright_host::{Caller, Json, Result, Text, Tx};

use crate::rule::{Plan, Rule, Time};
use crate::zone::Zone;

pub(crate) const MIGRATIONS: &[&str] =
    &["CREATE TABLE schedules (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL)"];
const KEY_PREFIX: &str = "schedule:";
const LONGEST_SHOWN: usize = 120;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Schedule {
    pub id: i64,
    /// Whose it is, and where it speaks.
    pub creator: Caller,
    /// The command as it was typed.
    pub line: String,
    pub command: String,
    pub args: Value,
    /// The rule as it was typed.
    pub when: String,
    pub rule: Rule,
    pub zone: String,
    pub plan: Plan,
    pub state: State,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct State {
    /// How many runs have begun.
    pub runs: u64,
    pub run: Option<Run>,
    pub last_run: Option<Time>,
    /// Slots that came while the latest run was going on.
    pub skipped: u64,
    /// How many runs in a row have failed.
    pub failures: u32,
    pub is_paused: bool,
    /// It is kept only until its run is over.
    pub is_cancelled: bool,
}

/// A run that is going on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Run {
    /// Its call has no result yet, though quick work may have `ended` already: well or not.
    Calling { is_held: bool, ended: Option<bool> },
    /// Its call has started work that goes on. `waited` counts only time in which the bot ran.
    Lasting { job: Option<i64>, waited: Duration },
}

impl Schedule {
    pub fn all(sql: &Connection) -> Result<Vec<Self>> {
        let mut query = sql.prepare_cached("SELECT body FROM schedules ORDER BY id")?;
        Ok(query.query_map([], |row| row.get(0).map(|Json(schedule)| schedule))?.collect::<Result<_, _>>()?)
    }

    /// Those that people know of.
    pub fn standing(sql: &Connection) -> Result<Vec<Self>> {
        Ok(Self::all(sql)?.into_iter().filter(|schedule| !schedule.state.is_cancelled).collect())
    }

    pub fn find(sql: &Connection, id: i64) -> Result<Option<Self>> {
        let row = sql.query_row("SELECT body FROM schedules WHERE id = ?", [id], |row| row.get(0));
        Ok(row.optional()?.map(|Json(schedule)| schedule))
    }

    /// The schedule whose latest run has this key.
    pub fn running_as(sql: &Connection, key: &str) -> Result<Option<Self>> {
        let Some(id) = Self::id_in(key) else { return Ok(None) };
        Ok(Self::find(sql, id)?.filter(|schedule| schedule.key() == key))
    }

    pub fn id_in(key: &str) -> Option<i64> {
        key.strip_prefix(KEY_PREFIX)?.split(':').next()?.parse().ok()
    }

    /// Names its latest run, as the call's key and as its ticket.
    pub fn key(&self) -> String {
        format!("{KEY_PREFIX}{}:{}", self.id, self.state.runs)
    }

    pub fn insert(&mut self, tx: &Tx<'_>) -> Result<()> {
        self.id =
            tx.query_row("INSERT INTO schedules (body) VALUES ('') RETURNING id", [], |row| row.get(0))?;
        self.save(tx)
    }

    /// Stores it, or deletes it if nothing more will come of it.
    pub fn save(&self, tx: &Tx<'_>) -> Result<()> {
        match self.state.run.is_none() && (self.state.is_cancelled || self.plan.next.is_none()) {
            true => tx.execute("DELETE FROM schedules WHERE id = ?", [self.id])?,
            false => {
                tx.execute("UPDATE schedules SET body = ? WHERE id = ?", params![Json(self), self.id])?
            }
        };
        Ok(())
    }

    pub fn tz(&self) -> Zone {
        Zone::stored(&self.zone).unwrap_or(Zone::UTC)
    }

    /// The slot that it will act on.
    pub fn next(&self) -> Option<Time> {
        self.plan.next.filter(|_| !self.state.is_paused && !self.state.is_cancelled)
    }

    pub fn begin_run(&mut self, now: Time) {
        let state = &mut self.state;
        state.runs += 1;
        state.last_run = Some(now);
        state.skipped = 0;
        state.run = Some(Run::Calling { is_held: false, ended: None });
    }

    pub fn is_calling(&self) -> bool {
        matches!(self.state.run, Some(Run::Calling { is_held: false, .. }))
    }

    pub fn is_of(&self, caller: &Caller) -> bool {
        self.creator.person.id == caller.person.id
    }

    /// The tag of messages whose buttons act on it.
    pub fn tag(&self) -> String {
        format!("{KEY_PREFIX}{}", self.id)
    }

    /// Its command, in one line.
    pub fn short_line(&self) -> String {
        threadwright_host::words::first_line(&self.line, LONGEST_SHOWN)
    }

    /// Such as "Schedule 3, `repo_list`,".
    pub fn heading(&self) -> Text {
        Text::from(format!("Schedule {}, ", self.id)).code(self.short_line()).plain(",")
    }
}
