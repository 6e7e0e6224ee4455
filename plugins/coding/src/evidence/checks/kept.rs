//! Results that are kept for each commit and environment, so that a base is run once for all of its jobs.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use threadwright_environment::{Run, names_tests, only_lints};
use threadwright_host::{Json, Result, Tx};
use threadwright_shelf::Sha;

use super::running::{Checker, Purpose, Ran};
use crate::assignment::Interrupt;

/// So many runs of each of a repository's checks are kept.
const MOST_KEPT: i64 = 40;

/// This is stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Kept {
    /// How it ended, in words.
    pub status: String,
    pub run: Run,
}

impl From<&Ran> for Kept {
    fn from(ran: &Ran) -> Self {
        Self { status: ran.step.status.clone(), run: ran.run() }
    }
}

impl Checker<'_> {
    /// What to run for the sake of `wanted`: those, and what comes before them and may build what they need.
    pub fn leading_to(&self, wanted: &[String]) -> Vec<String> {
        let end = self.commands.iter().rposition(|it| wanted.contains(it)).map_or(0, |last| last + 1);
        self.commands[..end].iter().filter(|it| wanted.contains(it) || !only_lints(it)).cloned().collect()
    }

    /// A digest of all that a check's result depends on, but the commit.
    fn conditions(&self, command: &String) -> String {
        let all = json!([self.recipe, self.job.is_untrusted, self.leading_to(std::slice::from_ref(command))]);
        hex::encode(Sha256::digest(all.to_string()))
    }

    /// By command, what is kept for a commit.
    pub async fn kept_for(&self, commit: Option<Sha>) -> Result<BTreeMap<String, Kept>> {
        let Some(commit) = commit else { return Ok(BTreeMap::new()) };
        let repo = self.job.repo.clone();
        let keys: Vec<_> = self.commands.iter().map(|it| (it.clone(), self.conditions(it))).collect();
        let find = move |sql: &Connection| {
            let mut query = sql.prepare_cached(
                "SELECT record FROM test_results WHERE repo = ? AND sha = ? AND conditions = ?",
            )?;
            let mut found = BTreeMap::new();
            for (command, conditions) in keys {
                let key = params![repo.key(), commit.to_string(), conditions];
                let kept: Option<Json<Kept>> = query.query_row(key, |row| row.get(0)).optional()?;
                found.extend(kept.map(|Json(kept)| (command, kept)));
            }
            Ok(found)
        };
        self.runner.core.host.read(find).await
    }

    /// A failure with no results may be the network's, so it is never kept.
    pub async fn keep(&self, commit: Sha, checks: impl IntoIterator<Item = &Ran>) -> Result<()> {
        let is_lasting = |ran: &&Ran| ran.step.exit_ok || ran.collected.results.is_some();
        let row = |ran: &Ran| (ran.command.clone(), self.conditions(&ran.command), Kept::from(ran));
        let rows: Vec<_> = checks.into_iter().filter(is_lasting).map(row).collect();
        if rows.is_empty() {
            return Ok(());
        }
        let repo = self.job.repo.clone();
        let store = move |tx: &Tx<'_>| {
            for (command, conditions, kept) in rows {
                let has_results = kept.run.results.is_some();
                tx.execute(
                    "INSERT OR REPLACE INTO test_results VALUES (?, ?, ?, ?, ?, ?)",
                    params![repo.key(), commit.to_string(), conditions, command, has_results, Json(kept)],
                )?;
                tx.execute(
                    "DELETE FROM test_results WHERE rowid IN (SELECT rowid FROM test_results
                     WHERE repo = ? AND command = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                    params![repo.key(), command, MOST_KEPT],
                )?;
            }
            Ok(())
        };
        self.runner.core.host.write_retrying(store).await
    }

    /// Whether a check that gave no results may give some on the base, which a job could have silenced.
    pub async fn may_give_results(&self, command: &str) -> Result<bool> {
        let key = (self.job.repo.key().to_owned(), command.to_owned());
        let query = "SELECT max(has_results) FROM test_results WHERE repo = ? AND command = ?";
        let has_given = move |sql: &Connection| Ok(sql.query_row(query, key, |row| row.get(0))?);
        let has_given: Option<bool> = self.runner.core.host.read(has_given).await?;
        Ok(has_given.unwrap_or_else(|| names_tests(command)))
    }

    /// Runs on the base those of `wanted` that `known` lacks, adds them, and says whether setup works there.
    pub async fn complete_base(
        &self,
        known: &mut BTreeMap<String, Kept>,
        wanted: &[String],
        tries_setup: bool,
    ) -> Result<bool, Interrupt> {
        let missing: Vec<_> = wanted.iter().filter(|it| !known.contains_key(*it)).cloned().collect();
        let Some(base) = self.span.base.filter(|_| tries_setup || !missing.is_empty()) else {
            return Ok(true);
        };
        self.runner.live.phase("Checking the base, to compare");
        let series = self.run(None, &self.leading_to(&missing), Purpose::Base).await?;
        self.keep(base, &series.checks).await?;
        known.extend(missing.into_iter().map(|command| (command, Kept::default())));
        known.extend(series.checks.iter().map(|ran| (ran.command.clone(), ran.into())));
        Ok(series.has_set_up())
    }
}
