//! Owns the config sections of the parts that are no plugins, and provides the [`Crew`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use threadwright_agent::{ModelConfig, Models};
use threadwright_discord::DiscordConfig;
use threadwright_host::{Config, ConfigError, Error, Host, Plugin, Registry, Result, SecretSource};
use threadwright_policy::{Policy, PolicyConfig, PolicyError};
use threadwright_worker::{AgentConfig, Agents, Crew};

use crate::sandboxes;

pub(crate) struct Workers;

impl Plugin for Workers {
    fn name(&self) -> &str {
        "workers"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let host = registry.host().clone();
        registry.settings_at_start::<DiscordConfig>("discord", |config| config.section("discord"))?;
        let running = host.clone();
        let models = registry.settings("models", move |config| read_models_beside(config, &running))?;
        let rules = registry.settings("policy", read_rules)?;
        let sandbox = registry.settings_at_start("sandbox", sandboxes::read)?;
        let agents = registry.settings("workers", read_workers)?;
        registry.describe_settings::<DiscordConfig>("discord");
        registry.describe_settings::<BTreeMap<String, ModelConfig>>("models");
        registry.describe_settings::<BTreeMap<String, AgentConfig>>("workers");
        registry.describe_settings::<sandboxes::SandboxSection>("sandbox");
        registry.describe_settings::<PolicyConfig>("policy");

        let hidden = guard_secrets(&host, &models.get(), &agents.get())?;
        let sandboxes = sandboxes::make(&host, (*sandbox).clone(), hidden);
        let crew =
            Crew::new((*models.get()).clone(), sandboxes, (*rules.get()).clone()).map_err(Error::user)?;
        registry.provide(Arc::new(crew.with_agents((*agents.get()).clone())));

        let renew = move || {
            let crew = host.service::<Crew>().ok_or(Error::NotRunning)?;
            crew.sandboxes().hide(&guard_secrets(&host, &models.get(), &agents.get())?);
            let crew = crew.renewed((*models.get()).clone(), (*rules.get()).clone()).map_err(Error::user)?;
            host.renew_service(Arc::new(crew.with_agents((*agents.get()).clone())));
            Ok(())
        };
        registry.on_reload(move || std::future::ready(renew()));
        Ok(())
    }
}

/// Teaches the redactor the config's secrets, and returns the paths that no sandbox may see.
pub(crate) fn guard_secrets(host: &Host, models: &Models, agents: &Agents) -> Result<Vec<PathBuf>> {
    let config = host.config();
    models.keys().iter().chain(&agents.secrets()).for_each(|key| host.redactor().learn(key));
    let mut hidden = vec![config.path().to_owned(), host.data_dir().to_owned()];
    hidden.extend(models.key_files().iter().cloned());
    hidden.extend(host.secret_files()?);
    hidden.extend(agents.private_files());
    hidden.extend(sandboxes::read(&config)?.nomad.token_file);
    for source in config.section::<DiscordConfig>("discord")?.secret_sources() {
        // Learnt on every surface, though only `serve` needs it to be there.
        let _value = host.secret("a secret of [discord]", &source);
        if let SecretSource::File(path) = source {
            hidden.push(config.resolve(&path));
        }
    }
    Ok(hidden)
}

/// A missing key stops no start, but a reload must not take away a model that works.
fn read_models_beside(config: &Config, host: &Host) -> Result<Models, ConfigError> {
    let models = read_models(config)?;
    let crew = host.service::<Crew>();
    let works_now = |name: &&str| crew.as_ref().is_some_and(|crew| crew.models().get(name).is_ok());
    let lost = models.names().filter(works_now).find_map(|name| match models.get(name) {
        Err(threadwright_agent::ConfigError::NoKey { problem, .. }) => {
            Some(config.error_at(&["models", name], format!("`{name}` would have no key: {problem}.")))
        }
        _ => None,
    });
    lost.map_or(Ok(models), Err)
}

fn read_models(config: &Config) -> Result<Models, ConfigError> {
    let sections: BTreeMap<String, ModelConfig> = config.section("models")?;
    Models::new(sections, config.folder(), |name| std::env::var(name).ok()).map_err(|error| match &error {
        threadwright_agent::ConfigError::Invalid { name, .. } => config.error_at(&["models", name], &error),
        _ => config.error_at(&["models"], error),
    })
}

/// The rules' examples are tried here, so that a reload with a wrong one changes nothing.
fn read_rules(config: &Config) -> Result<PolicyConfig, ConfigError> {
    let rules: PolicyConfig = config.section("policy")?;
    Policy::new(&rules, true).map_err(|error| match error {
        PolicyError::ProtectedPath { .. } => config.error_at(&["policy", "protected_paths"], error),
        _ => config.error_at(&["policy", "rules"], error),
    })?;
    Ok(rules)
}

fn read_workers(config: &Config) -> Result<Agents, ConfigError> {
    let sections: BTreeMap<String, AgentConfig> = config.section("workers")?;
    Agents::new(sections, config.folder()).map_err(|error| config.error_at(&["workers", &error.name], &error))
}
