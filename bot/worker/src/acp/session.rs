//! Starts an agent's process and opens its session: the earlier one if it can be had, or else a new one.

use std::path::PathBuf;
use std::time::Duration;

use humantime_serde::re::humantime::format_duration;
use serde_json::Value;
use threadwright_sandbox::{Command, Process};
use tokio::sync::mpsc;

use super::AgentFailure;
use super::presets::{self, Reach};
use super::protocol::{Abilities, Heard, LONGEST_MESSAGE, Link, Refusal, Setting};
use super::stretch::Stretch;

/// How long an agent has to put its session away, or to exit once its output has ended.
const EXIT_WAIT: Duration = Duration::from_secs(5);
/// A loaded session's history may still be arriving when the load is answered.
const REPLAY_GAP: Duration = Duration::from_millis(200);
const LONGEST_ID: u64 = 1000;

pub(super) struct Session {
    pub link: Link,
    pub id: String,
    pub abilities: Abilities,
    /// Whether the agent remembers the work so far.
    pub is_loaded: bool,
}

impl Stretch<'_> {
    /// Starts the agent and has it work. `None` means that it must be started again.
    pub async fn run_agent(&self) -> Result<Option<String>, AgentFailure> {
        let login = self.brief.hire.is_login_inside.then(|| self.agent().login_for_sandbox()).transpose();
        let login = login.map_err(|why| self.agent().failure(format_args!("is not logged in: {why}.")))?;
        let (mut process, meta) = self.spawn(login).await.map_err(|error| {
            self.agent().failure(format_args!(
                "could not be started. {error} If it needs files beyond its installation, add them to \
                 `sandbox.read_only`."
            ))
        })?;
        let pipes = process.take_stdin().zip(process.take_stdout());
        let work = async {
            let no_pipes = || self.agent().failure("could not be connected to. Resume starts it again.");
            let (input, output) = pipes.ok_or_else(no_pipes)?;
            let (link, mut heard) = Link::open(input, output).await.ok_or_else(no_pipes)?;
            let session = self.open_in_time(link, &mut heard, &meta, &process).await?;
            self.converse(&session, &mut heard, &process).await
        };
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome,
            // Its last words may still be on their way, and a process that it left may hold its output open.
            () = async { drop(process.wait().await); tokio::time::sleep(EXIT_WAIT).await } => {
                Err(self.gone(&process).await)
            }
        };
        if outcome.is_ok() {
            let _killed_otherwise = tokio::time::timeout(EXIT_WAIT, process.wait()).await;
        }
        outcome
    }

    async fn spawn(&self, login: Option<String>) -> threadwright_sandbox::Result<(Process, Value)> {
        let hire = &self.brief.hire;
        let config = &self.agent().config;
        let sandbox = self.at.sandbox;
        let url = format!("http://127.0.0.1:{}", self.port);
        let upstream = hire.upstreams.first();
        let reach = Reach {
            url: &url,
            key: self.gateway.key(),
            api: upstream.map(|upstream| upstream.api()),
            model: upstream.and_then(|upstream| upstream.full_id()).or(config.login_model.as_deref()),
            context_window: upstream.and_then(|upstream| upstream.context_window()),
            effort: upstream.and_then(|upstream| upstream.effort()),
            has_login: self.agent().has_login(),
        };
        let mut launch = presets::launch(config.preset, &reach);
        launch.files.extend(config.preset.map(|preset| (preset.instructions(), self.standing_prompt())));
        for (path, text) in &launch.files {
            sandbox.write_file(sandbox.home_path().join(path), text).await?;
        }
        let fill = |text: &String| {
            text.replace("{url}", &url)
                .replace("{key}", reach.key)
                .replace("{model}", reach.model.unwrap_or_default())
        };
        let mut programs = hire.programs.iter();
        let mut command = Command::new(programs.next().cloned().unwrap_or_default())
            .args(programs)
            .args(config.command.iter().skip(1).map(fill))
            .envs(self.at.supervisor.granted().await)
            .envs(launch.env)
            .envs(config.env.iter().map(|(name, value)| (name, fill(value))))
            .output_limit(4_000);
        match (&login, &config.login_env, &config.login_path) {
            (Some(login), Some(variable), _) => command = command.env(variable, login),
            (Some(login), _, Some(path)) => {
                _ = sandbox.write_file(sandbox.home_path().join(path), login).await?
            }
            _ => {}
        }
        Ok((sandbox.spawn(command).await?, launch.meta))
    }

    pub fn standing_prompt(&self) -> String {
        let names: Vec<_> = self.tools.iter().map(|tool| format!("`{}`", tool.name)).collect();
        let server = super::mcp::NAME;
        match names.is_empty() {
            true => self.brief.prompt.clone(),
            false => format!(
                "{}\n\nThe MCP server `{server}` has the host's tools: {}.",
                self.brief.prompt,
                names.join(", ")
            ),
        }
    }

    async fn open_in_time(
        &self,
        link: Link,
        heard: &mut mpsc::Receiver<Heard>,
        meta: &Value,
        process: &Process,
    ) -> Result<Session, AgentFailure> {
        let agent = self.agent();
        let limit = self.agent().config.start_timeout;
        let open = async {
            let session = tokio::select! {
                session = self.open(link, meta) => session?,
                never = ignore(heard) => match never {},
            };
            while session.is_loaded
                && matches!(tokio::time::timeout(REPLAY_GAP, heard.recv()).await, Ok(Some(_)))
            {}
            Ok(session)
        };
        match tokio::time::timeout(limit, open).await {
            Ok(Ok(session)) => Ok(session),
            Ok(Err(refusal)) => Err(self.explain(&refusal, "as it started", process).await),
            Err(_) => Err(agent
                .failure(format_args!(
                    "did not start within {}. Check that its `command` speaks the Agent Client Protocol, or raise \
                     `start_timeout` under `[workers.{}]`.",
                    format_duration(limit),
                    agent.name
                ))
                .printed(process.stderr().text())),
        }
    }

    async fn open(&self, link: Link, meta: &Value) -> Result<Session, Refusal> {
        let sandbox = self.at.sandbox;
        let abilities = link.initialize().await?;
        let workspace = sandbox.workspace_path();
        let key = self.gateway.key();
        let setting = Setting { workspace, port: self.port, key, abilities, meta };
        let earlier = sandbox.read_file(self.session_file(), LONGEST_ID).await.ok();
        let mut id = earlier.and_then(|file| String::from_utf8(file.bytes).ok()).unwrap_or_default();
        let may_load = abilities.loads && !id.is_empty() && self.journal.lock().await.has_worked();
        let is_loaded = may_load && link.load_session(&id, &setting).await.is_ok();
        if !is_loaded {
            id = link.new_session(&setting).await?;
        }
        if let Some(mode) = &self.agent().config.mode {
            link.set_mode(&id, mode).await?;
        }
        Ok(Session { link, id, abilities, is_loaded })
    }

    /// It lies in the home, so that it lasts just as long as the agent's own record of the session.
    fn session_file(&self) -> PathBuf {
        self.at
            .sandbox
            .home_path()
            .join(".threadwright/sessions")
            .join(self.agent().name.replace(['/', '.'], "_"))
    }

    /// Call this once the agent has shown that it got a prompt: a session without one is not worth loading.
    pub async fn remember(&self, session: &Session) {
        if let Err(error) = self.at.sandbox.write_file(self.session_file(), &session.id).await {
            tracing::warn!(%error, "an agent's session will not be loaded again");
        }
    }

    pub async fn explain(&self, refusal: &Refusal, doing: &str, process: &Process) -> AgentFailure {
        match self.gateway.trouble() {
            _ if refusal.is_closed => self.gone(process).await,
            Some(trouble) => self.agent().troubled(trouble),
            None => self.agent().refused(refusal, doing),
        }
    }

    async fn gone(&self, process: &Process) -> AgentFailure {
        let what = match tokio::time::timeout(EXIT_WAIT, process.wait()).await {
            Ok(Ok(exit)) => format!("exited before it was done ({exit}). Resume starts it again."),
            Ok(Err(error)) => return AgentFailure::new(error.to_string()),
            Err(_) => format!(
                "closed its output, or sent a message that is not text or is over {} MiB. Resume starts it again.",
                LONGEST_MESSAGE >> 20
            ),
        };
        self.agent().failure(what).printed(process.stderr().text())
    }
}

/// What an agent sends as it starts is the history that it replays.
async fn ignore(heard: &mut mpsc::Receiver<Heard>) -> std::convert::Infallible {
    while heard.recv().await.is_some() {}
    std::future::pending().await
}
