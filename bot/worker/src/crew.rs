//! What all workers share: the models, the sandboxes and the shell rules.

use std::sync::Arc;

use parking_lot::Mutex;
use threadwright_agent::Models;
use threadwright_policy::{Policy, PolicyConfig, PolicyError, Rule};
use threadwright_sandbox::{Backend, Sandboxes};

use crate::Agents;

/// What all workers share. The host offers it to plugins as a service.
pub struct Crew {
    models: Models,
    agents: Agents,
    sandboxes: Sandboxes,
    rules: Mutex<(PolicyConfig, Arc<Policy>)>,
}

impl Crew {
    /// Checks the rules, whose default verdicts follow the sandboxes' backend.
    pub fn new(models: Models, sandboxes: Sandboxes, rules: PolicyConfig) -> Result<Self, PolicyError> {
        let policy = Policy::new(&rules, sandboxes.backend() != Backend::None)?;
        Ok(Self {
            models,
            agents: Agents::default(),
            sandboxes,
            rules: Mutex::new((rules, Arc::new(policy))),
        })
    }

    /// Adds the outside agents.
    #[must_use]
    pub fn with_agents(self, agents: Agents) -> Self {
        Self { agents, ..self }
    }

    /// The configured outside agents.
    pub fn agents(&self) -> &Agents {
        &self.agents
    }

    /// The configured models.
    pub fn models(&self) -> &Models {
        &self.models
    }

    /// What starts sandboxes.
    pub fn sandboxes(&self) -> &Sandboxes {
        &self.sandboxes
    }

    /// Whether the kernel confines workers.
    pub fn is_sandboxed(&self) -> bool {
        self.sandboxes.backend() != Backend::None
    }

    /// The shell rules as they stand now.
    pub fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.rules.lock().1)
    }

    /// Adds a plugin's rule, after checking its examples. Call it when the plugin starts.
    pub fn add_rule(&self, rule: Rule) -> Result<(), PolicyError> {
        let mut rules = self.rules.lock();
        let mut config = rules.0.clone();
        config.rules.push(rule);
        let policy = Policy::new(&config, self.is_sandboxed())?;
        *rules = (config, Arc::new(policy));
        Ok(())
    }
}
