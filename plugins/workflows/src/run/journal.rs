//! What a run's script asked for, and how each request ended. This is stored: add fields with defaults, and
//! rename nothing.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use threadwright_host::rusqlite::{Connection, OptionalExtension, params};
use threadwright_host::{Json, Result, Tx};

use crate::engine::{Options, Request};
use crate::view::words::line;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Step {
    /// The run, the fingerprint, and how often the script had asked the same before. It is the errand's key too.
    pub key: String,
    /// What people call the agent. A look at a job has none.
    pub number: Option<i64>,
    pub label: String,
    pub phase: String,
    pub writes: bool,
    pub errand: Option<i64>,
    pub end: Option<End>,
    /// "blocked" or "met pushback", if it writes and its account says so.
    pub objection: Option<String>,
    /// Its place among the run's endings. A replay tells the script of them in this order.
    pub order: i64,
    /// Whether the script, once edited, no longer asks for it.
    pub is_dropped: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum End {
    Done,
    Failed(String),
    Skipped,
}

/// A digest of all that reaches the agent. Its label and phase do not, so renaming them costs nothing.
pub(crate) fn fingerprint(request: &Request) -> String {
    let mut inputs = match request {
        Request::Job(job) => json!({ "job": job }),
        Request::Agent { prompt, options } => {
            let Options { label: _, phase: _, repo, model, worker, skills, tools, write, change, schema } =
                &**options;
            json!([prompt, repo, model, worker, skills, tools, write, change, schema])
        }
    };
    inputs.sort_all_objects();
    hex::encode(&Sha256::digest(inputs.to_string())[..16])
}

impl Step {
    pub fn all(sql: &Connection, run: i64) -> Result<Vec<Self>> {
        let mut query = sql.prepare_cached("SELECT record FROM workflow_steps WHERE run = ? ORDER BY id")?;
        let steps = query.query_map([run], |row| row.get(0).map(|Json(step)| step))?;
        Ok(steps.collect::<Result<_, _>>()?)
    }

    /// The agents that the script asks for.
    pub fn agents(sql: &Connection, run: i64) -> Result<Vec<Self>> {
        let mut steps = Self::all(sql, run)?;
        steps.retain(|step| step.number.is_some() && !step.is_dropped);
        Ok(steps)
    }

    fn find(sql: &Connection, key: &str) -> Result<Option<Self>> {
        let mut query = sql.prepare_cached("SELECT record FROM workflow_steps WHERE key = ?")?;
        Ok(query.query_row([key], |row| row.get(0).map(|Json(step)| step)).optional()?)
    }

    /// What was asked, and the value that the script got.
    pub fn contents(sql: &Connection, key: &str) -> Result<(Request, Value)> {
        let mut query = sql.prepare_cached("SELECT request, value FROM workflow_steps WHERE key = ?")?;
        let (Json(request), Json(value)) = query.query_row([key], |row| row.try_into())?;
        Ok((request, value))
    }

    /// Notes a request, or that it has been made again.
    pub fn ask(tx: &Tx<'_>, run: i64, key: &str, request: &Request) -> Result<()> {
        let mut step =
            Self::find(tx, key)?.unwrap_or_else(|| Self { key: key.to_owned(), ..Self::default() });
        if let Request::Agent { prompt, options } = request {
            step.label =
                line(options.label.as_deref().filter(|it| !it.trim().is_empty()).unwrap_or(prompt), 60);
            step.phase = line(&options.phase, 60);
            step.writes = options.write;
            if step.number.is_none() {
                let count = "SELECT count(record ->> 'number') + 1 FROM workflow_steps WHERE run = ?";
                step.number = Some(tx.prepare_cached(count)?.query_row([run], |row| row.get(0))?);
            }
        }
        step.is_dropped = false;
        let upsert = "INSERT INTO workflow_steps (run, key, record, request) VALUES (?1, ?2, ?3, ?4)
                      ON CONFLICT (key) DO UPDATE SET record = ?3";
        tx.prepare_cached(upsert)?.execute(params![run, key, Json(&step), Json(request)])?;
        Ok(())
    }

    pub fn change(tx: &Tx<'_>, key: &str, change: impl FnOnce(&mut Self)) -> Result<()> {
        let Some(mut step) = Self::find(tx, key)? else { return Ok(()) };
        change(&mut step);
        tx.prepare_cached("UPDATE workflow_steps SET record = ? WHERE key = ?")?
            .execute(params![Json(step), key])?;
        Ok(())
    }

    /// Stores how it ended, unless it has ended already.
    pub fn finish(tx: &Tx<'_>, run: i64, key: &str, end: End, value: &Value) -> Result<()> {
        if Self::find(tx, key)?.is_none_or(|step| step.end.is_some()) {
            return Ok(());
        }
        let next = "SELECT max(record ->> 'order') + 1 FROM workflow_steps WHERE run = ?";
        let order = tx.prepare_cached(next)?.query_row([run], |row| row.get(0))?;
        tx.prepare_cached("UPDATE workflow_steps SET value = ? WHERE key = ?")?
            .execute(params![Json(value), key])?;
        Self::change(tx, key, |step| {
            step.end = Some(end);
            step.order = order;
            step.objection = value["objection"].as_str().filter(|_| step.writes).map(str::to_owned);
        })
    }

    /// Whether its errand may be at work though nobody will take its answer, unless the script is waiting for it.
    pub fn may_be_at_work(&self) -> bool {
        matches!(self.end, None | Some(End::Skipped))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.end, Some(End::Failed(_)))
    }

    pub fn fell_short(&self) -> bool {
        self.has_failed() || self.objection.is_some()
    }

    /// What a script that awaits it is told, if it was skipped.
    pub fn skip_notice(&self) -> String {
        format!("{} was skipped.", self.name())
    }

    pub fn name(&self) -> String {
        format!("Agent {} ({})", self.number.unwrap_or_default(), self.label)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn of(prompt: &str, options: Value) -> String {
        fingerprint(
            &serde_json::from_value(json!({ "agent": { "prompt": prompt, "options": options } })).unwrap(),
        )
    }

    #[test]
    fn every_input_changes_the_fingerprint_and_names_do_not() {
        let inputs = [
            json!({}),
            json!({ "repo": "a" }),
            json!({ "model": "a" }),
            json!({ "worker": "a" }),
            json!({ "skills": ["a"] }),
            json!({ "tools": ["a"] }),
            json!({ "tools": [] }),
            json!({ "write": true }),
            json!({ "change": { "job": 1, "repo": "a", "sha": "1" } }),
            json!({ "change": { "job": 1, "repo": "a", "sha": "2" } }),
            json!({ "schema": {} }),
        ];
        let all: HashSet<_> =
            ["a", "b"].iter().flat_map(|prompt| inputs.clone().map(|it| of(prompt, it))).collect();
        assert_eq!(all.len(), 2 * inputs.len());
        assert_eq!(of("a", json!({ "label": "x", "phase": "y" })), of("a", json!({})));
    }

    /// Stored journals are found by it, so a run that spans an upgrade would otherwise pay again.
    #[test]
    fn fingerprints_never_change() {
        assert_eq!(
            of("a", json!({ "schema": { "type": "object", "required": [] } })),
            "37e946bbf2618d94d7aa5213ad4279c7"
        );
    }
}
