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
    rules: Arc<Mutex<Rules>>,
}

struct Rules {
    configured: PolicyConfig,
    of_plugins: Vec<Rule>,
    policy: Arc<Policy>,
}

impl Rules {
    fn new(
        configured: PolicyConfig,
        of_plugins: Vec<Rule>,
        sandboxes: &Sandboxes,
    ) -> Result<Self, PolicyError> {
        let mut all = configured.clone();
        all.rules.extend(of_plugins.iter().cloned());
        let policy = Arc::new(Policy::new(&all, sandboxes.backend() != Backend::None)?);
        Ok(Self { configured, of_plugins, policy })
    }
}

impl Crew {
    /// Checks the rules, whose default verdicts follow the sandboxes' backend.
    pub fn new(models: Models, sandboxes: Sandboxes, rules: PolicyConfig) -> Result<Self, PolicyError> {
        let rules = Arc::new(Mutex::new(Rules::new(rules, Vec::new(), &sandboxes)?));
        Ok(Self { models, agents: Agents::default(), sandboxes, rules })
    }

    /// A crew for a new config, with the same sandboxes. The new rules bind this one's workers too, at once.
    pub fn renewed(&self, models: Models, rules: PolicyConfig) -> Result<Self, PolicyError> {
        let mut current = self.rules.lock();
        *current = Rules::new(rules, current.of_plugins.clone(), &self.sandboxes)?;
        let agents = self.agents.clone();
        let sandboxes = self.sandboxes.clone();
        Ok(Self { models, agents, sandboxes, rules: Arc::clone(&self.rules) })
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
        Arc::clone(&self.rules.lock().policy)
    }

    /// Adds a plugin's rule, after checking its examples. Call it when the plugin starts.
    pub fn add_rule(&self, rule: Rule) -> Result<(), PolicyError> {
        let mut rules = self.rules.lock();
        let of_plugins = rules.of_plugins.iter().cloned().chain([rule]).collect();
        *rules = Rules::new(rules.configured.clone(), of_plugins, &self.sandboxes)?;
        Ok(())
    }
}
