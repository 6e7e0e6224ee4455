//! An agent that is ready to work: its program is found, and it has a model or a login.

use std::path::PathBuf;
use std::sync::Arc;

use threadwright_agent::Models;
use threadwright_agent::gateway::Upstream;
use threadwright_sandbox::{HostPattern, Spec};
use threadwright_support::SecretSource;

use super::login;
use super::presets::Preset;
use super::{Agent, AgentFailure, install};

/// An agent with all that it needs for a stretch of work.
#[derive(Clone)]
pub struct ResolvedAgent {
    pub(super) agent: Arc<Agent>,
    pub(super) programs: Vec<PathBuf>,
    /// Where the gateway leads. The first is the agent's own model; with none, it goes to its vendor itself.
    pub(super) upstreams: Vec<Upstream>,
    /// Whether the sandbox is given its login.
    pub(super) is_login_inside: bool,
}

impl Agent {
    /// Finds its program, and its login or model. `model` is for an agent whose section names neither.
    pub fn resolve(self: &Arc<Self>, models: &Models, model: &str) -> Result<ResolvedAgent, AgentFailure> {
        let programs = install::find(self).map_err(AgentFailure::new)?;
        let mut hire = ResolvedAgent {
            agent: Arc::clone(self),
            programs,
            upstreams: Vec::new(),
            is_login_inside: false,
        };
        let Some(source) = &self.login else {
            let names = self.config.other_models.iter().map(String::as_str);
            for name in [self.config.model.as_deref().unwrap_or(model)].into_iter().chain(names) {
                hire.upstreams.push(self.upstream(models, name).map_err(AgentFailure::new)?);
            }
            return Ok(hire);
        };
        let logged_out = |why| {
            AgentFailure::new(format!(
                "Worker `{}` is not logged in: {why}. {}",
                self.name,
                self.how_to_log_in()
            ))
        };
        let login = login::read(source).map_err(logged_out)?;
        if self.config.preset != Some(Preset::Claude) {
            return Ok(ResolvedAgent { is_login_inside: true, ..hire });
        }
        if login.starts_with('{') || !login.bytes().all(|c| c.is_ascii_graphic()) {
            return Err(logged_out(format!("{source} must hold the token alone, on one line")));
        }
        let upstream = Upstream::anthropic_login(&self.name, self.config.login_url.as_deref(), &login);
        hire.upstreams.push(upstream.map_err(AgentFailure::new)?);
        Ok(hire)
    }

    fn upstream(&self, models: &Models, model: &str) -> Result<Upstream, String> {
        let name = &self.name;
        let model = models.get(model).map_err(|error| {
            format!("Worker `{name}` needs a model, or `login_env` or `login_file` for a login of its own. {error}")
        })?;
        match self.config.preset.and_then(Preset::api) {
            Some((api, spelled)) if api != model.config().api => Err(format!(
                "Worker `{name}` needs a model with `api = \"{spelled}\"`, which `{}` is not. Set `model` under \
                 `[workers.{name}]` to one that is.",
                model.name()
            )),
            _ => Upstream::of(&model),
        }
    }

    pub(super) fn how_to_log_in(&self) -> String {
        let run =
            self.config.preset.map_or("Log in".to_owned(), |preset| format!("Run `{}`", preset.login()));
        match &self.login {
            Some(source @ SecretSource::Env(_)) => {
                format!("{run}, put the token in {source}, and restart the bot.")
            }
            Some(source) if self.config.preset == Some(Preset::Claude) => {
                format!("{run}, and put the token in {source}.")
            }
            Some(source) => format!("{run} on this machine, so that {source} holds the login."),
            None => format!(
                "Under `[workers.{}]`, pass it the gateway's `{{url}}` and `{{key}}` in `env`, or set `login_env` or \
                 `login_file`.",
                self.name
            ),
        }
    }
}

impl ResolvedAgent {
    /// The agent.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Adds what it needs to a sandbox: its installation, the host's port, and the hosts that it reaches itself.
    pub fn equip(&self, spec: Spec) -> Spec {
        self.programs.iter().fold(spec, Spec::program).host_port().allow(self.hosts())
    }

    fn hosts(&self) -> impl Iterator<Item = HostPattern> {
        let config = &self.agent.config;
        let vendor = config.preset.filter(|_| self.is_login_inside).map_or(&[][..], Preset::hosts);
        vendor.iter().filter_map(|host| host.parse().ok()).chain(config.hosts.clone())
    }

    /// What people should know of it, in a sentence or two.
    pub fn disclosure(&self) -> String {
        let name = &self.agent.name;
        let mut said = match (self.is_login_inside, self.agent.has_login()) {
            (true, _) => {
                format!("Worker: `{name}`. Its login is inside the sandbox, where any command can read it.")
            }
            (false, true) => format!("Worker: `{name}`, on its own login, which stays outside the sandbox."),
            (false, false) => format!("Worker: `{name}`."),
        };
        let hosts: Vec<_> = self.hosts().map(|host| host.to_string()).collect();
        if !hosts.is_empty() {
            said += &format!(" It may reach {}.", hosts.join(", "));
        }
        said
    }
}
