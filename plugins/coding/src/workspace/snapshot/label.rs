//! What a snapshot was made from, and so how much of it a commit may reuse.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use threadwright_shelf::{ChangedPath, RepoName, Sha};

use super::UsedFiles;
use crate::config::{RepoConfig, scope_of};
use crate::context::Core;
use crate::model::Failure;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::toolchains;

/// Beside the sandbox's folders, so that no sandbox sees it.
const FILE: &str = "label.json";
/// Setup also reads registries and the host's toolchains, which change without a commit.
const SETUP_LASTS: Duration = Duration::from_hours(24);
/// Build folders only grow, so a line of snapshots, each made from the last, ends after this long.
const LINE_LASTS: Duration = Duration::from_hours(7 * 24);

/// A change to one of these makes setup run again, whatever `setup_inputs` lists.
const ALWAYS_INPUTS: &[&str] = &[
    "*.lock",
    "*.lockb",
    "*.lockfile",
    "*-lock.*",
    "*.lock.json",
    ".githooks",
    ".gitignore",
    "go.sum",
    "npm-shrinkwrap.json",
    "requirements*.txt",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Label {
    pub commit: Sha,
    /// What [`fingerprint`] said.
    pub fingerprint: String,
    pub made: SystemTime,
    pub set_up: SystemTime,
    pub line_began: SystemTime,
    /// What setup was seen to use, if that is known.
    pub used: Option<UsedFiles>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reuse {
    All,
    /// Tracked files and cargo's build folders. Setup runs again.
    Builds,
    Nothing,
}

fn is_within(limit: Duration, since: SystemTime) -> bool {
    since.elapsed().is_ok_and(|age| age < limit)
}

fn touches(changes: &[ChangedPath], patterns: &[impl AsRef<str>]) -> bool {
    !changes.is_empty()
        && scope_of(patterns).map_or(true, |scope| changes.iter().any(|change| scope.is_match(&change.path)))
}

impl Label {
    pub async fn read(link: &Path) -> Option<Self> {
        let folder = Some(link).filter(|link| link.is_symlink())?;
        serde_json::from_slice(&tokio::fs::read(folder.join(FILE)).await.ok()?).ok()
    }

    /// The label, if what it stands on may be used.
    pub async fn matching(folder: &Path, fingerprint: &str) -> Option<Self> {
        Self::read(folder).await.filter(|label| label.fingerprint == fingerprint && !label.is_expired())
    }

    pub async fn write(&self, folder: &Path) -> io::Result<()> {
        tokio::fs::write(folder.join(FILE), serde_json::to_vec(self)?).await
    }

    pub fn is_expired(&self) -> bool {
        // Once the clock is set back, its files would look newer than any change.
        !is_within(LINE_LASTS, self.line_began) || self.made.elapsed().is_err()
    }

    pub fn is_current_for(&self, commit: Sha) -> bool {
        self.commit == commit && is_within(SETUP_LASTS, self.set_up)
    }

    /// `changes` lead from the label's commit to the one that is wanted.
    pub fn reuse(&self, config: &RepoConfig, recipe: &RepoEnvironment, changes: &[ChangedPath]) -> Reuse {
        if touches(changes, &[".gitattributes"]) || changes.iter().any(|change| change.is_submodule) {
            // Files that did not change would now be checked out differently.
            return Reuse::Nothing;
        }
        // Build tools follow a link and see its target's old time, and cargo keeps what an old `build.rs` made.
        let hides_a_break = changes.iter().any(|change| change.is_link) || touches(changes, &["build.rs"]);
        if hides_a_break && has_steps(config, recipe) {
            return Reuse::Nothing;
        }
        let deletes = changes.iter().any(|change| change.is_deleted);
        let used = self.used.as_ref();
        let changes_what_was_used = changes.iter().any(|change| used.is_none_or(|used| used.include(change)));
        let holds = match &config.setup_inputs {
            _ if !has_steps(config, recipe) => !touches(changes, &[".githooks"]),
            // What setup did to a server is in no snapshot.
            None if !config.services.is_empty() || !config.forward.is_empty() => false,
            None => {
                let is_unseen = |change| used.is_some_and(|used| used.are_blind_to(change));
                changes.iter().all(is_unseen) && !touches(changes, ALWAYS_INPUTS)
            }
            // Few build tools remove what they made of a source that is gone.
            Some(_) if config.warm.is_some() && deletes => false,
            // A list that was worked out cannot name every file that setup needs.
            Some(_) if recipe.setup_inputs.is_some() && (deletes || changes_what_was_used) => false,
            Some(inputs) => !touches(changes, inputs) && !touches(changes, ALWAYS_INPUTS),
        };
        let is_fresh = !has_steps(config, recipe) || is_within(SETUP_LASTS, self.set_up);
        if holds && is_fresh { Reuse::All } else { Reuse::Builds }
    }
}

/// Whether there is more to a snapshot than a checkout.
pub(super) fn has_steps(config: &RepoConfig, recipe: &RepoEnvironment) -> bool {
    recipe.setup.is_some() || config.warm.is_some()
}

/// Stands for all that setup is given besides the commit, the contents of private files and tokens included.
pub(super) async fn fingerprint(
    core: &Core,
    name: &RepoName,
    recipe: &RepoEnvironment,
) -> Result<String, Failure> {
    let config = recipe.added_to(&core.repo_config(name));
    let repo = core.repo(name)?;
    let RepoConfig { warm, env, files, registries, services, forward, .. } = &config;
    // Snapshots are not synced to disk, so one from before a power cut could have holes.
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let private = core.extensions.private_paths();
    let settings = (&recipe.setup, warm, env, files, registries, services, forward, private);
    let mut hash = Sha256::new();
    hash.update(format!("{:?} {settings:?}", (env!("CARGO_PKG_VERSION"), boot, repo.url())));
    hash.update(toolchains::at_hand(core, &recipe.toolchains).await?.fingerprint());
    for file in files.values() {
        hash.update(Sha256::digest(tokio::fs::read(core.host.config().resolve(file)).await?));
    }
    for source in registries.iter().filter_map(|registry| registry.source()) {
        hash.update(Sha256::digest(core.host.secret("a registry's token", &source)?));
    }
    Ok(hex::encode(hash.finalize()))
}
