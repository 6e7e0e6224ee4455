//! Reads `[sandbox]`, and gives a cluster its token.

use std::path::PathBuf;

use threadwright_host::{Config, ConfigError, Host, SecretSource};
use threadwright_sandbox::{Backend, SandboxConfig, Sandboxes};

pub(crate) fn read(config: &Config) -> Result<SandboxConfig, ConfigError> {
    let mut sandbox: SandboxConfig = config.section("sandbox")?;
    sandbox.resolve_paths(config.folder());
    match sandbox.nomad.problem().filter(|_| sandbox.backend == Backend::Nomad) {
        Some((key, fix)) => Err(config.error_at(&["sandbox", "nomad", key], fix)),
        None => Ok(sandbox),
    }
}

pub(crate) fn make(host: &Host, config: SandboxConfig, hidden: Vec<PathBuf>) -> Sandboxes {
    let (variable, file) = (config.nomad.token_env.clone(), config.nomad.token_file.clone());
    let Some(source) = variable.map(SecretSource::Env).or(file.map(SecretSource::File)) else {
        return Sandboxes::new(config, hidden);
    };
    let host = host.clone();
    let token = move || host.secret("the Nomad token", &source).map_err(|error| error.to_string());
    // Reading it teaches the redactor.
    let _value = token();
    Sandboxes::with_token(config, hidden, token)
}
