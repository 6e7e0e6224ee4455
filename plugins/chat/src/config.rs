//! The `[chat]` section.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use threadwright_host::{Audience, Caller, Config, ConfigError, Id, Tier};
use threadwright_jobs::WorkerChoice;
use threadwright_worker::agent::{Models, Thinking};

/// The agent of every place that no other names.
const DEFAULT_AGENT: &str = "default";

/// The agent that answers when someone mentions the bot, replies to it or sends it a direct message.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct ChatConfig {
    /// Who may talk to it. `{}` turns chat off.
    pub may_chat: Audience,
    /// Agents for particular channels. The one named `default` answers everywhere else. Work that an agent starts
    /// inherits its `model`, `thinking`, `worker` and `skills`. The repository's config gives the rest.
    agents: BTreeMap<String, Agent>,
}

impl Default for ChatConfig {
    fn default() -> Self {
        Self { may_chat: Audience::tier(Tier::Admin), agents: BTreeMap::new() }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Agent {
    #[serde(skip)]
    pub name: String,
    /// Where it answers, threads included. Every agent but `default` needs some.
    channels: Vec<Id>,
    /// Text that is added to the standing prompt.
    pub prompt: String,
    /// The `[models.NAME]` that it talks with.
    #[schemars(extend("default" = Models::DEFAULT))]
    model: Option<String>,
    /// How hard the model thinks. Unset: as the model's section says.
    pub thinking: Option<Thinking>,
    /// The `[workers.NAME]` that does the jobs that it starts.
    worker: Option<String>,
    /// Skills that those jobs get.
    skills: Vec<String>,
}

impl Agent {
    pub fn model(&self) -> &str {
        self.model.as_deref().unwrap_or(Models::DEFAULT)
    }

    /// What the jobs that it starts inherit.
    pub fn staff(&self) -> WorkerChoice {
        let mut staff = WorkerChoice::default();
        staff.model = self.model.clone();
        staff.thinking = self.thinking;
        staff.worker = self.worker.clone();
        staff.carried_skills = self.skills.clone();
        staff
    }
}

impl ChatConfig {
    pub fn parse(config: &Config) -> Result<Self, ConfigError> {
        let chat: Self = config.section("chat")?;
        let mut served = BTreeMap::new();
        for (name, agent) in &chat.agents {
            let wrong =
                |key: &str, problem: String| Err(config.error_at(&["chat", "agents", name, key], problem));
            let named = [("model", &agent.model, Models::DEFAULT), ("worker", &agent.worker, "builtin")];
            for (key, value, always_there) in named {
                let known: BTreeMap<String, IgnoredAny> = config.section(&format!("{key}s"))?;
                if let Some(value) =
                    value.as_ref().filter(|it| *it != always_there && !known.contains_key(*it))
                {
                    return wrong(
                        key,
                        format!("there is no `[{key}s.{value}]`. Add it, or name another {key}."),
                    );
                }
            }
            if agent.channels.is_empty() && name != DEFAULT_AGENT {
                let fix =
                    format!("List them, or call it `{DEFAULT_AGENT}` to have it answer everywhere else.");
                return wrong("channels", format!("the agent `{name}` has no `channels`. {fix}"));
            }
            for channel in agent.channels.iter().map(Id::as_str) {
                if let Some(other) = served.insert(channel, name).filter(|other| *other != name) {
                    return wrong(
                        "channels",
                        format!("`{other}` has the channel {channel} too. Give it to one agent."),
                    );
                }
            }
        }
        Ok(chat)
    }

    pub fn agent_for(&self, caller: &Caller) -> Agent {
        let serving =
            |here| self.agents.iter().find(|(_, agent)| agent.channels.iter().any(|id| id.as_str() == here));
        match caller.channels().find_map(serving).or(self.agents.get_key_value(DEFAULT_AGENT)) {
            Some((name, agent)) => Agent { name: name.clone(), ..agent.clone() },
            None => Agent { name: DEFAULT_AGENT.to_owned(), ..Agent::default() },
        }
    }
}
