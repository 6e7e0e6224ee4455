//! A repository's setup and checks: from the config, or else as an owner accepted them in chat.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use threadwright_host::{Json, Result, Text, Tx};
use threadwright_shelf::RepoName;

use crate::config::Check;
use crate::core::Core;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recipe {
    pub setup: Option<String>,
    pub checks: Vec<Check>,
}

impl Recipe {
    pub async fn of(core: &Core, repo: &RepoName) -> Result<Self> {
        let (reader, repo) = (core.clone(), repo.clone());
        core.host.read(move |sql| Self::in_force(&reader, sql, &repo)).await
    }

    pub fn in_force(core: &Core, sql: &Connection, repo: &RepoName) -> Result<Self> {
        let (config, accepted) = (core.repo_config(repo), Self::accepted(sql, repo)?);
        let setup = config.setup.clone().or(accepted.setup).filter(|setup| !setup.trim().is_empty());
        Ok(Self { setup, checks: config.checks.clone().unwrap_or(accepted.checks) })
    }

    pub fn accepted(sql: &Connection, repo: &RepoName) -> Result<Self> {
        let mut query = sql.prepare_cached("SELECT record FROM recipes WHERE repo = ?")?;
        Ok(query
            .query_row([repo.key()], |row| row.get(0))
            .optional()?
            .map(|Json(recipe)| recipe)
            .unwrap_or_default())
    }

    pub fn accept(&self, tx: &Tx<'_>, repo: &RepoName) -> Result<()> {
        tx.execute("INSERT OR REPLACE INTO recipes VALUES (?, ?)", params![repo.key(), Json(self)])?;
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn show(&self) -> Text {
        let mut text = Text::new();
        if let Some(setup) = &self.setup {
            text = text.strong("Setup").block("sh", setup);
        }
        if !self.checks.is_empty() {
            text = text.strong("Checks").block("sh", self.check_lines());
        }
        text
    }

    pub fn check_lines(&self) -> String {
        self.checks.iter().map(|check| check.run.as_str()).collect::<Vec<_>>().join("\n")
    }
}
