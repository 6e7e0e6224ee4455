//! The `[workers.NAME]` sections of the config file.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_agent::gateway::Upstream;
use threadwright_sandbox::HostPattern;
use threadwright_support::SecretSource;
use threadwright_support::schema::DurationText;

use super::login;
use super::presets::Preset;

/// An outside coding agent that can do jobs in place of the built-in worker. It reaches its model through the bot's
/// gateway, so that the real key stays outside the sandbox.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct AgentConfig {
    /// Ready settings for a known agent. Unset: `NAME`, if that is one.
    pub(super) preset: Option<Preset>,
    /// The program and its arguments. The program is looked for on the bot's `PATH`, unless it has a `/`. Unset: the
    /// preset's.
    pub(super) command: Vec<String>,
    /// The Node that runs the program, if that is a script. The project's own commands keep theirs. Unset: the one
    /// beside the program, or on the `PATH`.
    pub(super) node: Option<PathBuf>,
    /// Variables for the agent. Put no secret here. Here and in arguments, `{url}`, `{key}` and `{model}` stand for the
    /// gateway's address, a placeholder key and the model's name.
    pub(super) env: BTreeMap<String, String>,
    /// The agent's mode to choose, such as one in which it asks before it acts. Unset: the preset's.
    pub(super) mode: Option<String>,
    /// The `[models.NAME]` that the gateway leads to. Unset: the task's, the repository's, or `default`.
    pub(super) model: Option<String>,
    /// More models that the agent may ask for, such as a small one for side tasks.
    pub(super) other_models: Vec<String>,
    /// Hosts that its sandbox reaches without a card, also when it only answers a question.
    #[schemars(with = "Vec<String>", extend("default" = []))]
    pub(super) hosts: Vec<HostPattern>,
    /// The environment variable that holds the agent's own login, to use in place of a model's key.
    pub(super) login_env: Option<String>,
    /// A file that holds the login, in place of `login_env`.
    pub(super) login_file: Option<PathBuf>,
    /// Where in its home the agent reads `login_file`. Unset: the preset's.
    pub(super) login_path: Option<PathBuf>,
    /// The vendor's name for the model to use on that login. Unset: the agent chooses.
    pub(super) login_model: Option<String>,
    /// For `claude`, where the gateway sends the login. For `codex`, where the bot renews it. Unset: the vendor's.
    pub(super) login_url: Option<String>,
    /// The pause after an expired login, or a usage limit with no known end. It grows to four times this.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub(super) login_retry: Duration,
    /// How long the agent may take until it is ready for a task.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub(super) start_timeout: Duration,
    /// How long it may be silent with no model call or card to wait for. While a command runs, it gets six times this.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub(super) stall_timeout: Duration,
}

impl Default for AgentConfig {
    fn default() -> Self {
        Self {
            preset: None,
            command: Vec::new(),
            node: None,
            env: BTreeMap::new(),
            mode: None,
            model: None,
            other_models: Vec::new(),
            hosts: Vec::new(),
            login_env: None,
            login_file: None,
            login_path: None,
            login_model: None,
            login_url: None,
            login_retry: Duration::from_mins(15),
            start_timeout: Duration::from_mins(2),
            stall_timeout: Duration::from_mins(5),
        }
    }
}

impl AgentConfig {
    /// Never quotes a value that could be a login.
    fn check(&self) -> Result<(), &'static str> {
        let has_login = self.login_env.is_some() || self.login_file.is_some();
        let stays_outside = has_login && self.preset == Some(Preset::Claude);
        let is_renewed = self.login_file.is_some() && self.preset == Some(Preset::Codex);
        let is_variable = |name: &String| {
            !name.is_empty()
                && name.bytes().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == b'_')
        };
        let is_in_home = |path: &PathBuf| {
            path.file_name().is_some() && path.components().all(|part| matches!(part, Component::Normal(_)))
        };
        let times = [self.login_retry, self.start_timeout, self.stall_timeout];
        Err(if self.command.first().is_none_or(|program| program.trim().is_empty()) {
            "give a `command`, such as [\"my-agent\", \"--acp\"], or a `preset`: \"claude\", \"codex\", \"opencode\" or \"gemini\"."
        } else if self.login_env.is_some() && self.login_file.is_some() {
            "it has both `login_env` and `login_file`. Keep one."
        } else if !self.login_env.iter().all(is_variable) {
            "`login_env` must be the name of an environment variable, in capitals, not the login itself."
        } else if has_login && (self.model.is_some() || !self.other_models.is_empty()) {
            "it has both a login and a model with a key. Keep one; `login_model` names a model for a login."
        } else if !has_login && (self.login_model.is_some() || self.login_path.is_some()) {
            "`login_model` and `login_path` need `login_env` or `login_file`."
        } else if self.login_url.is_some() && !(stays_outside || is_renewed) {
            "`login_url` is only for the preset \"claude\" with a login, or \"codex\" with a `login_file`."
        } else if self
            .login_url
            .as_deref()
            .is_some_and(|url| Upstream::anthropic_login("", Some(url), "").is_err())
        {
            "`login_url` must look like https://example.test/v1."
        } else if self.login_file.is_some()
            && !stays_outside
            && !self.login_path.as_ref().is_some_and(is_in_home)
        {
            "`login_path` must say where in its home the agent reads `login_file`, such as \".my-agent/auth.json\"."
        } else if self.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            "a name under `env` is empty or has a `=`."
        } else if times.iter().any(|time| time.is_zero() || *time > Duration::from_hours(24 * 30)) {
            "`login_retry`, `start_timeout` and `stall_timeout` must be above zero and at most 30 days."
        } else {
            return Ok(());
        })
    }
}

/// A section that contradicts itself or lacks something.
#[derive(Clone, Debug, thiserror::Error)]
#[error("[workers.{name}]: {problem}")]
#[non_exhaustive]
pub struct SectionError {
    /// The section's name.
    pub name: String,
    problem: &'static str,
}

/// A configured outside agent. Whether it can work is for [`hire`](Self::hire) to find out.
#[derive(Debug)]
pub struct Agent {
    pub(super) name: String,
    pub(super) config: AgentConfig,
    pub(super) login: Option<SecretSource>,
}

impl Agent {
    /// Its name in the config.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its program is on this machine.
    pub fn is_installed(&self) -> bool {
        super::install::find(self).is_ok()
    }

    /// Says what to do, if its installation is older than the version that is tested.
    pub fn outdated(&self) -> Option<String> {
        super::install::outdated(self)
    }

    /// Whether it works on a login of its own, rather than a model's key.
    pub fn has_login(&self) -> bool {
        self.login.is_some()
    }

    /// The secrets in its login as that is now, for the host to redact.
    pub fn secrets(&self) -> Vec<String> {
        self.login.iter().flat_map(login::secrets).collect()
    }
}

/// Every configured outside agent.
#[derive(Clone, Debug, Default)]
pub struct Agents(BTreeMap<String, Arc<Agent>>);

impl Agents {
    /// The name of the worker that is no outside agent.
    pub const BUILT_IN: &str = "builtin";

    /// Checks the sections. Programs and logins are looked for when they are needed.
    pub fn new(
        sections: impl IntoIterator<Item = (String, AgentConfig)>,
        config_dir: &Path,
    ) -> Result<Self, SectionError> {
        let resolve = |path: &Path| match (path.strip_prefix("~"), std::env::var_os("HOME")) {
            (Ok(rest), Some(home)) => Path::new(&home).join(rest),
            _ => config_dir.join(path),
        };
        let mut agents = BTreeMap::new();
        for (name, mut config) in sections {
            config.preset = config.preset.or_else(|| Preset::named(&name));
            if let Some(preset) = config.preset {
                preset.fill_in(&mut config);
            }
            let taken =
                (name == Self::BUILT_IN).then_some("that is the built-in worker's name. Choose another.");
            if let Some(problem) = taken.or(config.check().err()) {
                return Err(SectionError { name, problem });
            }
            if let Some(program) = config.command.first_mut().filter(|program| program.contains('/')) {
                *program = resolve(Path::new(program)).to_string_lossy().into_owned();
            }
            config.node = config.node.as_deref().map(resolve);
            let file = config.login_file.as_deref().map(resolve);
            let login = SecretSource::from_keys(config.login_env.as_deref(), file.as_deref());
            agents.insert(name.clone(), Arc::new(Agent { name, config, login }));
        }
        Ok(Self(agents))
    }

    /// The agent of that name.
    pub fn get(&self, name: &str) -> Option<&Arc<Agent>> {
        self.0.get(name)
    }

    /// All of them, by name.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Agent>> {
        self.0.values()
    }

    /// The agent that works where none is named and no model is set up: the only one with a login.
    pub fn stand_in(&self) -> Option<&Arc<Agent>> {
        let mut with_login = self.iter().filter(|agent| agent.has_login());
        with_login.next().filter(|_| with_login.next().is_none())
    }

    /// The secrets in every login, for the host to redact.
    pub fn secrets(&self) -> Vec<String> {
        self.iter().flat_map(|agent| agent.secrets()).collect()
    }

    /// Every login file, for the host to hide from sandboxes.
    pub fn private_files(&self) -> Vec<PathBuf> {
        let file = |agent: &Arc<Agent>| match &agent.login {
            Some(SecretSource::File(path)) => Some(path.clone()),
            _ => None,
        };
        self.iter().filter_map(file).collect()
    }
}
