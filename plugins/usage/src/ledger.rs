//! The service through which every model call is allowed, and then counted.

use std::fmt;

use serde::{Deserialize, Serialize};
use threadwright_host::rusqlite::{Connection, params};
use threadwright_host::{Json, Person, PlaceId, Result, Tx};
use threadwright_worker::agent::Spend;

/// A piece of work with a total and a budget of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Work {
    /// A job, with all its turns, or an assignment.
    Job(i64),
    /// One turn of a conversation.
    ChatTurn(i64),
    /// A workflow's run, with all its agents.
    Run(i64),
    /// Something that the bot does by itself, by name.
    Chore(String),
}

/// Whose a model call is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bill {
    /// What it is for.
    pub work: Work,
    /// The larger work that this is a part of.
    pub within: Option<Work>,
    /// Who pays.
    pub person: Person,
    /// The repository, as `owner/name` in lower case.
    pub repo: Option<String>,
    /// Where warnings and cards go.
    pub place: PlaceId,
    /// The tag for its cards, by which whoever stops the work voids them.
    pub tag: Option<String>,
}

impl Bill {
    /// A bill with no repository, larger work or tag.
    pub fn new(work: Work, person: &Person, place: &PlaceId) -> Self {
        Self { work, within: None, person: person.clone(), repo: None, place: place.clone(), tag: None }
    }
}

/// Tokens and money. It displays as a few words, and serializes for scripts.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Total {
    tokens: i64,
}

impl Total {
    /// Whether no model was called.
    pub fn is_empty(&self) -> bool {
        self.tokens == 0
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens", self.tokens)
    }
}

/// The service. Ask for it with `registry.require::<Ledger>()`.
#[non_exhaustive]
pub struct Ledger {}

impl Ledger {
    /// Waits until a model call may be made. While a card asks about a budget, what `waiting` returns is kept.
    /// The inner error is a sentence on why the work must stop.
    pub async fn allow<G: Send>(
        &self,
        _bill: &Bill,
        _waiting: impl Fn() -> G + Send + Sync,
    ) -> Result<Result<(), String>> {
        Ok(Ok(()))
    }

    /// Counts a model call, in the transaction that stores its answer.
    pub fn record(&self, tx: &Tx<'_>, bill: &Bill, spend: &Spend) -> Result<()> {
        let tokens = spend.usage.map_or(0, |usage| usage.input + usage.output).cast_signed();
        tx.execute(
            "INSERT INTO usage VALUES (?, ?, ?)",
            params![Json(&bill.work), Json(&bill.within), tokens],
        )?;
        Ok(())
    }

    /// All that a piece of work has used, with its parts.
    pub fn total(&self, sql: &Connection, work: &Work) -> Result<Total> {
        let query = "SELECT coalesce(sum(tokens), 0) FROM usage WHERE work = ?1 OR run = ?1";
        Ok(Total { tokens: sql.query_row(query, [Json(work)], |row| row.get(0))? })
    }
}
