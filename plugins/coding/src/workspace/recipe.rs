//! A repository's environment as jobs get it: from the config, or else as an owner accepted it in chat.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use threadwright_environment::{Preview, Requirement};
use threadwright_host::{Json, Result, Tx};
use threadwright_shelf::RepoName;

use super::conditions::conditions;
use super::step::KnownFailures;
use crate::config::{Check, RepoConfig, Service};
use crate::context::Core;

/// Its JSON is the key of a stored check result, so what is unset stays out of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RepoEnvironment {
    pub setup: Option<String>,
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub toolchains: BTreeMap<String, Requirement>,
    /// The patterns of the files that setup reads, where a proof has shown that it can be skipped for others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup_inputs: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<Preview>,
    /// By a check's command, the tests that failed already when it was accepted.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub known_failures: BTreeMap<String, KnownFailures>,
    /// A digest of all else that the checks run with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<String>,
    /// Whether it is a proposal that no owner has accepted yet. It has no checks then, and its failures stop no job.
    #[serde(skip)]
    pub is_provisional: bool,
}

impl RepoEnvironment {
    /// What a sandbox gets: the recipe in force, or with none, the proposal that waits for an owner.
    pub async fn of(core: &Core, repo: &RepoName) -> Result<Self> {
        let reader = core.clone();
        let repo = repo.clone();
        let read = move |sql: &Connection| {
            let config = reader.repo_config(&repo);
            let is_settled = config.is_set_up_by_hand() || !Self::accepted(sql, &repo)?.is_empty();
            let waiting = if is_settled { None } else { Self::provisional(sql, &repo)? };
            match waiting {
                Some(proposal) => Ok(Self { is_provisional: true, ..proposal.under(&config) }),
                None => Self::in_force(&reader, sql, &repo),
            }
        };
        core.host.read(read).await
    }

    /// What judges a commit. A check result or a report holds only while this stays equal.
    pub fn in_force(core: &Core, sql: &Connection, repo: &RepoName) -> Result<Self> {
        let mut recipe = Self::accepted(sql, repo)?.under(&core.repo_config(repo));
        if !recipe.checks.is_empty() {
            recipe.conditions = conditions(core, sql, repo, &recipe)?;
        }
        Ok(recipe)
    }

    pub fn accepted(sql: &Connection, repo: &RepoName) -> Result<Self> {
        let mut query = sql.prepare_cached("SELECT record FROM recipes WHERE repo = ?")?;
        Ok(query
            .query_row([repo.key()], |row| row.get(0))
            .optional()?
            .map(|Json(recipe)| recipe)
            .unwrap_or_default())
    }

    /// The part of a repository's latest attempt at an environment that jobs get.
    fn provisional(sql: &Connection, repo: &RepoName) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Attempt {
            provisional: Option<RepoEnvironment>,
        }
        let mut query = sql.prepare_cached("SELECT record FROM preparations WHERE repo = ?")?;
        let attempt: Option<Json<Attempt>> = query.query_row([repo.key()], |row| row.get(0)).optional()?;
        Ok(attempt.and_then(|Json(attempt)| attempt.provisional))
    }

    pub fn accept(&self, tx: &Tx<'_>, repo: &RepoName) -> Result<()> {
        tx.execute("INSERT OR REPLACE INTO recipes VALUES (?, ?)", params![repo.key(), Json(self)])?;
        Ok(())
    }

    /// The same, but that the config wins wherever it speaks.
    pub fn under(mut self, config: &RepoConfig) -> Self {
        // What setup did to a server is in no snapshot.
        let has_servers = !config.services.is_empty() || !config.forward.is_empty();
        if config.setup.is_some() || config.setup_inputs.is_some() || has_servers {
            self.setup_inputs = None;
        }
        if !config.services.is_empty() {
            self.services.clear();
        }
        self.setup = config.setup.clone().or(self.setup).filter(|setup| !setup.trim().is_empty());
        self.checks = config.checks.clone().unwrap_or(self.checks);
        self.preview = config.preview.clone().or(self.preview);
        self.toolchains.extend(config.toolchains.clone());
        self.env.retain(|name, _| !config.env.contains_key(name));
        self
    }

    /// The config with what this adds to it. Call [`Self::under`] first.
    pub fn added_to(&self, config: &RepoConfig) -> RepoConfig {
        let mut config = config.clone();
        config.services.extend(self.services.clone());
        config.env.extend(self.env.clone());
        config.setup_inputs = config.setup_inputs.or(self.setup_inputs.clone());
        config
    }

    /// The same with nothing that judges a commit.
    pub fn without_checks(&self) -> Self {
        Self { checks: Vec::new(), known_failures: BTreeMap::new(), preview: None, ..self.clone() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// All that it would run or set, under headings.
    pub fn parts(&self) -> Vec<(&'static str, String)> {
        let toolchains = self.toolchains.iter().map(|(name, version)| match version.is_any() {
            true => name.clone(),
            false => format!("{name} {version}"),
        });
        let variables = self.env.iter().map(|(name, value)| format!("{name}={value}"));
        let services = self.services.iter().map(|service| match &service.ready {
            Some(ready) => format!("{}\n# ready once this succeeds:\n{ready}", service.run),
            None => service.run.clone(),
        });
        let checks = self.checks.iter().map(|check| check.run.as_str());
        let preview = self.preview.as_ref().map(|it| format!("{}\n# on port {}", it.run, it.port));
        let parts = [
            ("Toolchains", toolchains.collect::<Vec<_>>().join(", ")),
            ("Variables", variables.collect::<Vec<_>>().join("\n")),
            ("Services", services.collect::<Vec<_>>().join("\n")),
            ("Setup", self.setup.clone().unwrap_or_default()),
            ("Checks", checks.collect::<Vec<_>>().join("\n")),
            ("Preview", preview.unwrap_or_default()),
        ];
        parts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }

    pub fn data(&self) -> Value {
        let checks: Vec<_> = self.checks.iter().map(|check| &check.run).collect();
        json!({
            "toolchains": self.toolchains, "setup": self.setup, "checks": checks,
            "services": self.services, "env": self.env, "preview": self.preview,
        })
    }
}
