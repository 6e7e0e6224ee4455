//! Puts the parts together. Nothing on disk is changed here.

use std::collections::BTreeMap;
use std::sync::Arc;

use threadwright_agent::{ModelConfig, Models};
use threadwright_chat::Chat;
use threadwright_coding::Coding;
use threadwright_discord::DiscordConfig;
use threadwright_forge::Forge;
use threadwright_host::{Config, ConfigError, Error, Host, Plugin, Registry, Result, SecretSource};
use threadwright_knowledge::Knowledge;
use threadwright_mcp::Mcp;
use threadwright_policy::PolicyError;
use threadwright_schedule::Schedules;
use threadwright_skills::Skills;
use threadwright_usage::Usage;
use threadwright_web::Web;
use threadwright_workflows::Workflows;

use threadwright_worker::{AgentConfig, Agents, Crew};

use crate::sandboxes;

pub(crate) struct Bot {
    pub host: Host,
    pub crew: Arc<Crew>,
    pub discord: DiscordConfig,
}

impl Bot {
    pub fn wire(config: Config, others: &[&dyn Plugin]) -> Result<Self> {
        let discord = config.section("discord")?;
        let stock: [&dyn Plugin; 11] = [
            &Workers,
            &Usage::default(),
            &Forge::default(),
            &Coding::default(),
            &Web::default(),
            &Skills::default(),
            &Knowledge::default(),
            &Workflows::default(),
            &Mcp::default(),
            &Schedules::default(),
            &Chat::default(),
        ];
        let host = Host::new(config, &[&stock[..], others].concat())?;
        let crew = host.service().ok_or_else(|| Error::fault("no plugin provides the workers"))?;
        Ok(Self { host, crew, discord })
    }
}

/// Owns the sections of the parts that are no plugins, and provides the [`Crew`].
struct Workers;

impl Plugin for Workers {
    fn name(&self) -> &str {
        "workers"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let (host, config) = (registry.host().clone(), registry.host().config());
        let discord =
            registry.settings::<DiscordConfig>("discord", |config| config.section("discord"))?.get();
        let models = registry.settings("models", read_models)?.get();
        let rules = registry
            .settings("policy", |config| config.section::<threadwright_policy::PolicyConfig>("policy"))?
            .get();
        let sandbox = registry.settings("sandbox", sandboxes::read)?.get();

        let agents = registry.settings("workers", read_workers)?.get();

        models.keys().iter().chain(&agents.secrets()).for_each(|key| host.redactor().learn(key));
        let mut hidden = vec![config.path().to_owned(), host.data_dir().to_owned()];
        hidden.extend(models.key_files().iter().cloned().chain(Coding::private_files(&config)?));
        hidden.extend(Forge::private_files(&config)?);
        hidden.extend(Mcp::private_files(&config)?);
        hidden.extend(agents.private_files());
        for source in discord.secret_sources() {
            // Learnt on every surface, though only `serve` needs it to be there.
            let _value = host.secret("a secret of [discord]", &source);
            if let SecretSource::File(path) = source {
                hidden.push(config.resolve(&path));
            }
        }
        let crew = Crew::new(
            (*models).clone(),
            sandboxes::make(&host, (*sandbox).clone(), hidden),
            (*rules).clone(),
        );
        let crew = crew.map_err(|error| match error {
            PolicyError::ProtectedPath { .. } => config.error_at(&["policy", "protected_paths"], error),
            _ => config.error_at(&["policy", "rules"], error),
        })?;
        registry.provide(Arc::new(crew.with_agents((*agents).clone())));
        Ok(())
    }
}

fn read_models(config: &Config) -> Result<Models, ConfigError> {
    let sections: BTreeMap<String, ModelConfig> = config.section("models")?;
    Models::new(sections, config.folder(), |name| std::env::var(name).ok()).map_err(|error| match &error {
        threadwright_agent::ConfigError::Invalid { name, .. } => config.error_at(&["models", name], &error),
        _ => config.error_at(&["models"], error),
    })
}

fn read_workers(config: &Config) -> Result<Agents, ConfigError> {
    let sections: BTreeMap<String, AgentConfig> = config.section("workers")?;
    Agents::new(sections, config.folder()).map_err(|error| config.error_at(&["workers", &error.name], &error))
}
