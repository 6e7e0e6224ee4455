//! The files that setup was seen to use, so that nobody has to list them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use threadwright_shelf::ChangedPath;
use threadwright_worker::sandbox::Sandbox;

/// What git opens to read or change its settings, as a tool that installs hooks has it do.
const GIT_SETTINGS: &[&str] = &[".git/HEAD", ".git/config", ".git/hooks/", ".git/info/"];
/// In a build folder that an earlier setup left. Cargo then opens only the sources that have changed since.
const EARLIER_BUILDS: &[&str] = &["/.cargo-lock", "/.rustc_info.json"];
/// Their readers go by the times of other files, and open those only if they are newer.
const BUILD_RULES: &[&str] = &["Makefile", "makefile", "GNUmakefile", "build.ninja", "Rakefile"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct UsedFiles(BTreeSet<String>);

impl UsedFiles {
    /// Runs `setup`, and also returns the files that it used, if all that it learnt of the commit came from those.
    pub async fn during<T>(sandbox: &Sandbox, setup: impl Future<Output = T>) -> (T, Option<Self>) {
        let (outcome, used) = sandbox.files_used_during(setup).await;
        let used = used.inspect_err(|error| tracing::info!(%error, "setup was not observed")).ok();
        let used = used.map(|paths| Self(paths.iter().map(|path| path.to_string_lossy().into()).collect()));
        (outcome, used.filter(|used| !used.0.iter().any(|path| stands_for_others(path))))
    }

    pub(super) fn include(&self, change: &ChangedPath) -> bool {
        self.0.contains(&change.path)
    }

    /// Whether setup would do the same after this change. That it looked for a file, or listed one, is not seen,
    /// so this holds only for new contents of a file that was there.
    pub(super) fn are_blind_to(&self, change: &ChangedPath) -> bool {
        change.is_edit && !self.include(change)
    }
}

/// Whether a program that opens this file can know other files without opening them.
fn stands_for_others(path: &str) -> bool {
    let is_history = path.starts_with(".git/") && !GIT_SETTINGS.iter().any(|start| path.starts_with(start));
    let is_rules =
        path.ends_with(".mk") || path.rsplit('/').next().is_some_and(|name| BUILD_RULES.contains(&name));
    is_history || is_rules || EARLIER_BUILDS.iter().any(|end| path.ends_with(end))
}
