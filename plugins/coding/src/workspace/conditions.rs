//! All that checks run with besides their commit and recipe. A stored result holds only while it is the same.

use rusqlite::Connection;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use threadwright_host::Result;
use threadwright_shelf::RepoName;

use crate::config::RepoConfig;
use crate::context::Core;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::toolchains;

/// A digest, or `None` if the checks are given nothing.
pub(crate) fn conditions(
    core: &Core,
    sql: &Connection,
    repo: &RepoName,
    recipe: &RepoEnvironment,
) -> Result<Option<String>> {
    let config = core.repo_config(repo);
    let exact_toolchains =
        if recipe.toolchains.is_empty() { None } else { toolchains::last_given(sql, repo)? };
    let given = json!([of_config(core, &config), exact_toolchains, core.config().shown_paths]);
    let nothing = json!([of_config(core, &RepoConfig::default()), null, null]);
    Ok((given != nothing).then(|| hex::encode(Sha256::digest(given.to_string()))))
}

fn of_config(core: &Core, config: &RepoConfig) -> Value {
    let digest_of = |file| std::fs::read(core.host.config().resolve(file)).ok().map(Sha256::digest);
    let files: Vec<_> =
        config.files.iter().map(|(inside, file)| (inside, digest_of(file).map(hex::encode))).collect();
    // A registry's token is left out: a new one gives the same packages.
    let registries: Vec<_> =
        config.registries.iter().map(|it| (&it.url, &it.npm_scope, &it.cargo_registry)).collect();
    let forward: Vec<_> = config.forward.values().map(|forward| forward.route()).collect();
    json!([
        config.env,
        files,
        registries,
        forward,
        config.services,
        config.warm,
        config.setup_inputs,
        config.check_timeout.as_millis() as u64,
    ])
}
