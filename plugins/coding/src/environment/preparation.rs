//! One attempt to settle a repository's environment, as it is stored. Add fields with defaults, and rename nothing.

use chrono::{DateTime, Utc};
use rusqlite::{Connection, Params, params};
use serde::{Deserialize, Serialize};
use threadwright_host::{Caller, CardId, Json, Result, Tx};
use threadwright_shelf::{RepoName, Sha};

use super::candidate::Candidate;
use super::trial::Trial;
use crate::workspace::recipe::RepoEnvironment;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Preparation {
    /// Names its card, its progress and its worker. No other attempt ever has it.
    #[serde(skip)]
    pub(super) id: i64,
    pub(super) repo: RepoName,
    /// Who asked, and where its messages go.
    pub(super) caller: Caller,
    pub began: DateTime<Utc>,
    pub(super) stage: Stage,
    pub(super) origin: Origin,
    /// The commit that it is tried on, and later the newest that was looked at for changes.
    pub(super) commit: Sha,
    /// The digest of what that commit's files describe.
    pub(super) described: Option<String>,
    pub(super) candidate: Candidate,
    /// How the candidate fared, once it has been tried.
    pub(super) trial: Option<Trial>,
    /// What jobs get until an owner decides. It never holds a worker's words.
    pub provisional: Option<RepoEnvironment>,
    /// Whether an owner has approved an environment here, so that upstream's changes to it are offered.
    pub(super) follows_upstream: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// `starts` counts the tries that a crash cut off.
    Proving {
        starts: u32,
    },
    Offered {
        card: CardId,
    },
    Repairing,
    Closed,
}

/// Where a candidate comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    Request,
    UpstreamChange,
    Worker,
}

impl Stage {
    pub const UNTRIED: Self = Self::Proving { starts: 0 };
}

impl Preparation {
    /// An attempt on what a commit's files describe, or with `None` on nothing.
    pub(super) fn new(repo: &RepoName, caller: &Caller, commit: Sha, found: Option<Candidate>) -> Self {
        let mut caller = caller.clone();
        // Nothing reports back on it.
        caller.ticket = None;
        let provisional = found
            .as_ref()
            .map(|found| RepoEnvironment { setup_inputs: None, ..found.recipe.without_checks() });
        Self {
            id: 0,
            repo: repo.clone(),
            caller,
            began: Utc::now(),
            stage: Stage::UNTRIED,
            origin: Origin::Request,
            commit,
            described: found.as_ref().map(Candidate::digest),
            candidate: found.unwrap_or_default(),
            trial: None,
            provisional,
            follows_upstream: false,
        }
    }

    pub(super) fn select(sql: &Connection, clauses: &'static str, values: impl Params) -> Result<Vec<Self>> {
        let mut query = sql.prepare_cached(&format!("SELECT id, record FROM preparations {clauses}"))?;
        let found = query.query_map(values, |row| {
            let Json(record) = row.get(1)?;
            Ok(Self { id: row.get(0)?, ..record })
        })?;
        Ok(found.collect::<Result<_, _>>()?)
    }

    /// A repository's latest attempt.
    pub fn find(sql: &Connection, repo: &RepoName) -> Result<Option<Self>> {
        Ok(Self::select(sql, "WHERE repo = ?", [repo.key()])?.pop())
    }

    /// The attempt with this id, unless another has taken its place.
    pub(super) fn by_id(sql: &Connection, id: i64) -> Result<Option<Self>> {
        Ok(Self::select(sql, "WHERE id = ?", [id])?.pop())
    }

    /// Those that are being proven or repaired, oldest first.
    pub(super) fn under_way(sql: &Connection) -> Result<Vec<Self>> {
        let clauses =
            "WHERE record ->> 'stage' = 'repairing' OR record -> '$.stage.proving' IS NOT NULL ORDER BY id";
        Self::select(sql, clauses, [])
    }

    /// Stores it as a new attempt, in place of the repository's last.
    pub fn begin(mut self, tx: &Tx<'_>) -> Result<()> {
        if let Some(last) = Self::find(tx, &self.repo)? {
            last.withdraw_card(tx, "The environment is being worked out again.")?;
            self.follows_upstream |= last.follows_upstream;
        }
        let insert = "INSERT OR REPLACE INTO preparations (repo, record) VALUES (?, ?)";
        Ok(tx.execute(insert, params![self.repo.key(), Json(&self)]).map(drop)?)
    }

    pub(super) fn save(&self, tx: &Tx<'_>) -> Result<()> {
        let update = "UPDATE preparations SET record = ? WHERE id = ?";
        Ok(tx.execute(update, params![Json(self), self.id]).map(drop)?)
    }

    /// Ends it. Jobs get only what is accepted from here on.
    pub(super) fn close(&mut self, tx: &Tx<'_>) -> Result<()> {
        self.stage = Stage::Closed;
        self.provisional = None;
        self.trial = None;
        self.save(tx)
    }

    pub(super) fn withdraw_card(&self, tx: &Tx<'_>, why: &str) -> Result<()> {
        match self.stage {
            Stage::Offered { card } => tx.void_card(card, why),
            _ => Ok(()),
        }
    }

    pub(super) fn key(&self) -> String {
        format!("environment:{}", self.id)
    }
}
