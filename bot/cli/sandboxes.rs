//! Reads `[sandbox]`, and gives the sandboxes their cluster.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_cluster::{ClusterBackend, NomadConfig, TokenSource};
use threadwright_host::{Config, ConfigError, Host, SecretSource};
use threadwright_sandbox::{Backend, SandboxConfig, Sandboxes};

/// What a worker can reach and use.
#[derive(Clone, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct SandboxSection {
    #[schemars(flatten)]
    sandbox: SandboxConfig,
    #[schemars(default)]
    pub nomad: NomadConfig,
}

/// The table that [`SandboxConfig`] passes over.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ClusterTable {
    nomad: NomadConfig,
}

pub(crate) fn read(config: &Config) -> Result<SandboxSection, ConfigError> {
    let mut sandbox: SandboxConfig = config.section("sandbox")?;
    sandbox.resolve_paths(config.folder());
    let ClusterTable { mut nomad } = config.section("sandbox")?;
    for file in nomad.ca_file.iter_mut().chain(&mut nomad.token_file) {
        *file = config.resolve(file);
    }
    match nomad.problem().filter(|_| sandbox.backend == Backend::Nomad) {
        Some((key, fix)) => Err(config.error_at(&["sandbox", "nomad", key], fix)),
        None => Ok(SandboxSection { sandbox, nomad }),
    }
}

pub(crate) fn make(host: &Host, section: SandboxSection, hidden: Vec<PathBuf>) -> Sandboxes {
    let token = section.nomad.token_source().map(|source| token_reader(host.clone(), source));
    let cluster = ClusterBackend::nomad(section.nomad, section.sandbox.limits, token);
    // The caches of repositories, beside it, all have a `+` in their names.
    let downloads = host.data_dir().join("caches/downloads");
    Sandboxes::new(section.sandbox, hidden, downloads).with_remote(cluster)
}

fn token_reader(host: Host, source: SecretSource) -> TokenSource {
    let read = move || host.secret("the Nomad token", &source).map_err(|error| error.to_string());
    // Reading it teaches the redactor.
    let _value = read();
    Arc::new(read)
}
