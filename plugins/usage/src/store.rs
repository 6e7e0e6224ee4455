//! The ledger's tables.

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use threadwright_host::rusqlite::{Connection, OptionalExtension, ToSql, params};
use threadwright_host::{CardId, Json, PlaceId, Result, Tx};

use crate::bill::work_name;
use crate::config::Limit;
use crate::total::COLUMNS;
use crate::{Bill, Total, Work};

pub(crate) const MIGRATIONS: &[&str] =
    &[include_str!("0001_usage.sql"), include_str!("0002_weighed.sql"), include_str!("0003_names.sql")];

pub(crate) fn add_line(tx: &Tx<'_>, day: NaiveDate, bill: &Bill, model: &str, call: &Total) -> Result<()> {
    let run = bill.within.as_ref().map(Work::key).unwrap_or_default();
    let repo = bill.repo.as_deref().unwrap_or_default();
    let key = params![day, bill.work.key(), run, bill.person.id, repo, model, bill.person.name];
    if let Some(name) = &bill.name {
        tx.prepare_cached("INSERT OR REPLACE INTO usage_names VALUES (?, ?)")?
            .execute([&bill.work.key(), name])?;
    }
    add(tx, "usage_lines", key, call)
}

/// What people call the work with this key.
pub(crate) fn name_of(sql: &Connection, key: &str) -> Result<String> {
    let mut query = sql.prepare_cached("SELECT name FROM usage_names WHERE work = ?")?;
    Ok(query.query_row([key], |row| row.get(0)).optional()?.unwrap_or_else(|| work_name(key)))
}

pub(crate) fn add_total(tx: &Tx<'_>, scope: &str, call: &Total) -> Result<()> {
    add(tx, "usage_totals", params![scope], call)
}

fn add(tx: &Tx<'_>, table: &'static str, key: &[&dyn ToSql], call: &Total) -> Result<()> {
    let counts = call.values();
    let values: Vec<_> = key.iter().copied().chain(counts.iter().map(|count| count as &dyn ToSql)).collect();
    let marks = vec!["?"; values.len()].join(", ");
    let sums = COLUMNS.map(|column| format!("{column} = {column} + excluded.{column}")).join(", ");
    tx.prepare_cached(&format!("INSERT INTO {table} VALUES ({marks}) ON CONFLICT DO UPDATE SET {sums}"))?
        .execute(&*values)?;
    Ok(())
}

pub(crate) fn total(sql: &Connection, scope: &str) -> Result<Total> {
    let mut query =
        sql.prepare_cached(&format!("SELECT {} FROM usage_totals WHERE scope = ?", COLUMNS.join(", ")))?;
    Ok(query.query_row([scope], Total::read).optional()?.unwrap_or_default())
}

/// What has been said and decided about one budget.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    /// What owners have raised it to.
    pub raised: Limit,
    /// The limit that people were last warned of.
    pub warned: Option<Limit>,
    /// How many cards it has had.
    pub cards: u32,
    pub question: Option<Question>,
    /// An owner chose Stop, which stands for all the work that shares it.
    pub stopped: bool,
}

/// A budget's open card.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Question {
    pub card: CardId,
    pub place: PlaceId,
    /// The key of the work that opened it.
    pub asker: String,
    /// What a yes raises the limit to.
    pub offer: Limit,
    /// Whether a Stop stands for later work too.
    pub is_shared: bool,
}

impl State {
    pub fn load(sql: &Connection, scope: &str) -> Result<Self> {
        let mut query = sql.prepare_cached("SELECT state FROM usage_budgets WHERE scope = ?")?;
        Ok(query.query_row([scope], |row| Ok(row.get::<_, Json<Self>>(0)?.0)).optional()?.unwrap_or_default())
    }

    pub fn save(&self, tx: &Tx<'_>, scope: &str) -> Result<()> {
        let asker = self.question.as_ref().map(|question| &question.asker);
        tx.execute(
            "INSERT OR REPLACE INTO usage_budgets VALUES (?, ?, ?)",
            params![scope, asker, Json(self)],
        )?;
        Ok(())
    }
}

/// The scopes on which this work has opened a card.
pub(crate) fn asked_by(sql: &Connection, work: &Work) -> Result<Vec<String>> {
    let mut query = sql.prepare_cached("SELECT scope FROM usage_budgets WHERE asker = ?")?;
    Ok(query.query_map([work.key()], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Takes back every Stop, and says whether there was one.
pub(crate) fn reopen(tx: &Tx<'_>) -> Result<bool> {
    let update = "UPDATE usage_budgets SET state = json_remove(state, '$.stopped') WHERE state ->> 'stopped'";
    Ok(tx.execute(update, [])? > 0)
}
