//! An environment that has yet to be tried, and how one is read from a commit.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use threadwright_environment::{CheckKind, Environment, propose};
use threadwright_host::{Error, Result};
use threadwright_shelf::{Repo, Sha};

use crate::config::Service;
use crate::evidence::tree::from_files;
use crate::workspace::recipe::RepoEnvironment;

/// Settings that installers read. A job may add one, so they count as inputs though the repository has none yet.
const SETTINGS: [&str; 11] = [
    "*.cfg",
    "*.toml",
    ".*rc",
    ".*rc.yml",
    ".pnpmfile.*",
    ".yarn",
    "go.work",
    "package.json",
    "patches",
    "pnpm-workspace.yaml",
    "setup.py",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Candidate {
    pub recipe: RepoEnvironment,
    /// By command, the kinds of the checks that were worked out. A check that someone gave is never left out.
    pub kinds: BTreeMap<String, CheckKind>,
    /// Sentences for its card.
    pub notes: Vec<String>,
}

impl Candidate {
    /// What a commit's files describe, if they hold a project.
    pub async fn read(repo: &Repo, commit: Sha) -> Result<Option<Self>> {
        Ok(from_files(repo, commit, propose).await?.map(Self::from))
    }

    /// Differs whenever its versions, tools or commands do.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(self.recipe.data().to_string()))
    }
}

impl From<Environment> for Candidate {
    fn from(found: Environment) -> Self {
        let file_name = |path: &String| globset::escape(path.rsplit('/').next().unwrap_or(path));
        let inputs: BTreeSet<_> =
            found.inputs.iter().map(file_name).chain(SETTINGS.map(String::from)).collect();
        let services = found.services.into_iter().map(|it| Service { run: it.run, ready: Some(it.ready) });
        let recipe = RepoEnvironment {
            setup: Some(found.setup.trim().to_owned()).filter(|setup| !setup.is_empty()),
            checks: found.checks.iter().map(|check| check.run.clone().into()).collect(),
            toolchains: found.toolchains.into_iter().map(|(name, wanted)| (name, wanted.version)).collect(),
            setup_inputs: (!found.inputs.is_empty()).then(|| inputs.into_iter().collect()),
            services: services.collect(),
            env: found.env,
            preview: found.preview,
            ..RepoEnvironment::default()
        };
        let kinds = found.checks.into_iter().map(|check| (check.run, check.kind)).collect();
        Self { recipe, kinds, notes: found.notes }
    }
}

/// The tip of the default branch, as last fetched.
pub(super) async fn newest(repo: &Repo) -> Result<Option<Sha>> {
    repo.branch_tip(&repo.default_branch()).await.map_err(Error::user)
}

/// What the default branch's files ask for, untried.
pub(crate) async fn proposed_for(repo: &Repo) -> Result<Option<RepoEnvironment>> {
    let Some(commit) = newest(repo).await? else { return Ok(None) };
    Ok(Candidate::read(repo, commit).await?.map(|candidate| candidate.recipe))
}
