//! The operator's own toolchains, as a sandbox finds them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use threadwright_sandbox::{Command, Error, Sandbox, Sandboxes, Spec, remove_state};
use tokio::sync::Mutex;

use crate::catalog::Recipe;
use crate::version;

/// So long after the operator changes a toolchain, it is noticed.
const REMEMBERED_FOR: Duration = Duration::from_mins(10);
const PATIENCE: Duration = Duration::from_mins(2);
/// On the `PATH` already. Moving them up would hide the operator's other toolchains.
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

#[derive(Clone)]
pub struct Own {
    pub version: String,
    pub programs: Option<PathBuf>,
}

/// What was last seen of each toolchain. `None` is for one that does not work in a sandbox.
#[derive(Default)]
pub struct Probes(Mutex<HashMap<&'static str, (Instant, Option<Own>)>>);

impl Probes {
    /// Those of `recipes` that work in a sandbox with no network.
    pub async fn find(
        &self,
        sandboxes: &Sandboxes,
        recipes: &[&'static Recipe],
    ) -> Result<HashMap<&'static str, Own>, Error> {
        let mut seen = self.0.lock().await;
        seen.retain(|_, (when, _)| when.elapsed() < REMEMBERED_FOR);
        let unseen: Vec<_> = recipes.iter().filter(|recipe| !seen.contains_key(recipe.name)).collect();
        if !unseen.is_empty() {
            let folder = tempfile::tempdir().map_err(|error| Error::Invalid(error.to_string()))?;
            let sandbox = sandboxes.start(Spec::new(folder.path())).await?;
            let found =
                futures::future::try_join_all(unseen.iter().map(|recipe| probe(&sandbox, recipe))).await;
            sandbox.stop().await;
            remove_state(folder.path()).await?;
            seen.extend(unseen.iter().zip(found?).map(|(recipe, own)| (recipe.name, (Instant::now(), own))));
        }
        Ok(seen.iter().filter_map(|(name, (_, own))| Some((*name, own.clone()?))).collect())
    }
}

async fn probe(sandbox: &Sandbox, recipe: &Recipe) -> Result<Option<Own>, Error> {
    let located = match recipe.locate {
        Some(script) => output(sandbox, Command::bash(script)).await?,
        None => None,
    };
    let programs =
        located.filter(|folder| folder.starts_with('/') && !SYSTEM_FOLDERS.contains(&folder.as_str()));
    let script = format!("set -o pipefail; PATH=${{1:+$1:}}$PATH; {}", recipe.probe);
    let said = output(sandbox, Command::bash(script).args(&programs)).await?;
    let version = said.as_deref().and_then(version::find_in);
    Ok(version.map(|version| Own { version, programs: programs.map(PathBuf::from) }))
}

async fn output(sandbox: &Sandbox, command: Command) -> Result<Option<String>, Error> {
    // Corepack's shims would fetch the program that they stand for.
    let output = sandbox.run(command.env("COREPACK_ENABLE_NETWORK", "0").timeout(PATIENCE)).await?;
    Ok(output.success().then(|| output.stdout.text().trim().to_owned()))
}
