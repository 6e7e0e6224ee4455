//! Finds model keys and installed agents, and writes their sections.

use std::path::Path;

use serde_json::json;
use threadwright_agent::{ModelConfig, Models};
use threadwright_host::{Error, Result};
use threadwright_worker::{AgentConfig, Agents};

use crate::output::say;

const PROVIDERS: [(&str, &str); 4] = [
    ("anthropic", "ANTHROPIC_API_KEY"),
    ("openai", "OPENAI_API_KEY"),
    ("gemini", "GEMINI_API_KEY"),
    ("openrouter", "OPENROUTER_API_KEY"),
];
const PRESETS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

pub(super) fn detect() -> Result<String> {
    let mut text = String::new();
    let mut found = Vec::new();
    for (provider, variable) in PROVIDERS {
        let Some(config) = usual_model(variable) else { continue };
        let name = if found.is_empty() { Models::DEFAULT } else { provider };
        say(format!("{variable} is set, so the model `{name}` is {}.", config.model))?;
        text += &format!("\n[models.{name}]\n");
        // A JSON string is TOML too.
        let fields = json!(config);
        for key in ["api", "base_url", "model", "key_env"] {
            text.extend(
                Some(&fields[key]).filter(|value| !value.is_null()).map(|value| format!("{key} = {value}\n")),
            );
        }
        found.push((name.to_owned(), config));
    }
    if found.is_empty() {
        let variables = PROVIDERS.map(|(_, variable)| variable).join(", ");
        say(format!(
            "No model key was found. For `repo_task` and chat, set one of these before you start: {variables}."
        ))?;
    }

    let models =
        Models::new(found.clone(), Path::new("/"), |name| std::env::var(name).ok()).map_err(Error::user)?;
    let agents = Agents::new(PRESETS.map(|name| (name.to_owned(), AgentConfig::default())), Path::new("/"));
    for agent in agents.map_err(Error::user)?.iter().filter(|agent| agent.is_installed()) {
        let name = agent.name();
        // A login is never taken up unasked, since its vendor's terms apply.
        match found.iter().find(|(model, _)| agent.resolve(&models, model).is_ok()) {
            Some((model, _)) => {
                say(format!("{name} is installed, so a task can name it as its worker."))?;
                text += &format!("\n[workers.{name}]\nmodel = \"{model}\"\n");
            }
            None => {
                say(format!(
                    "{name} is installed, but has no key. docs/guides/agents.md says how to give it one, or a login."
                ))?;
                text += &format!(
                    "\n# It needs a model or a login; see docs/guides/agents.md.\n#[workers.{name}]\n"
                );
            }
        }
    }
    Ok(text)
}

/// The model that this variable selects when a config names none.
fn usual_model(variable: &str) -> Option<ModelConfig> {
    let only = |name: &str| std::env::var(name).ok().filter(|_| name == variable);
    Some(Models::new([], Path::new("/"), only).ok()?.get(Models::DEFAULT).ok()?.config().clone())
}
