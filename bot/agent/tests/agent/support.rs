//! A driver that keeps everything in memory, and shortcuts for setting up runs.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use parking_lot::Mutex;
use scripted_model::{Api, Fault, ScriptedModel};
use serde_json::{Value, json};
use threadwright_agent::*;
use tokio::sync::Notify;

pub const SECRET: &str = "hunter2-very-secret";

pub fn models(toml: &str, dir: &Path, env: &[(&str, &str)]) -> Result<Models, ConfigError> {
    let configs: BTreeMap<String, ModelConfig> = toml::from_str(toml).unwrap();
    Models::new(configs, dir, |name| env.iter().find(|(it, _)| *it == name).map(|(_, value)| (*value).into()))
}

/// A run of "the task" by the default model of these config sections.
pub fn run_with(toml: &str) -> Run {
    let models = models(toml, Path::new("."), &[(ScriptedModel::KEY_ENV, ScriptedModel::KEY)]).unwrap();
    Run::new(&models.get(Models::DEFAULT).unwrap(), "job:1")
        .system("Be careful.")
        .tools([ToolDefinition::new("bash", "Runs a command.", json!({"type": "object"}))])
        .task("the task")
}

pub fn run(server: &ScriptedModel, api: Api, more_config: &str) -> Run {
    run_with(&format!("[default]\n{}{more_config}", server.config(api)))
}

/// A run by a model of this name.
pub fn run_as(server: &ScriptedModel, api: Api, model: &str, more_config: &str) -> Run {
    let config = server.config(api).replace("gemini-3-", "").replace("\"scripted\"", &format!("{model:?}"));
    run_with(&format!("[default]\n{config}{more_config}"))
}

/// A stream of these frames and no others.
pub fn frames(frames: impl IntoIterator<Item = Value>) -> Fault {
    Fault::Frames(frames.into_iter().map(|frame| format!("data: {frame}")).collect())
}

/// Only its first bytes are those of a PNG.
pub fn picture(number: u8) -> Image {
    Image::from_bytes(&[0x89, b'P', b'N', b'G', number]).unwrap()
}

/// Its `bash` knows a few words: `deny`, `question`, `hold`, `hang`, `fail`, `poll`, `leak`, `look`, `big N`
/// and `say TEXT`.
#[derive(Default)]
pub struct Desk {
    /// As JSON, so that every test crosses the stored format.
    stored: Mutex<Vec<String>>,
    pub prepared: Mutex<Vec<u64>>,
    pub executed: Mutex<Vec<u64>>,
    pub commands: Mutex<Vec<String>>,
    /// The keys of the calls during which a person writes.
    pub steers_at: Vec<u64>,
    pub events: Mutex<Vec<Event>>,
    pub inbox: Mutex<Vec<Steering>>,
    /// Notified when a call starts to wait for ever.
    pub stuck: Notify,
    pub holds_lifted: bool,
    pub capacity: Option<usize>,
}

impl Desk {
    pub fn holding(entries: &[Entry]) -> Self {
        let stored = entries.iter().map(|entry| serde_json::to_string(entry).unwrap()).collect();
        Self { stored: Mutex::new(stored), holds_lifted: true, ..Self::default() }
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.stored.lock().iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Runs from what is stored.
    pub async fn go(&self, run: &Run) -> Result<Outcome, AgentError> {
        run.clone().run(self.entries(), self).await
    }

    pub fn count(&self, wanted: impl Fn(&Event) -> bool) -> usize {
        self.events.lock().iter().filter(|event| wanted(event)).count()
    }

    async fn hang(&self) {
        self.stuck.notify_one();
        std::future::pending::<()>().await;
    }
}

#[async_trait]
impl Driver for Desk {
    async fn record(&self, entry: &Entry) -> Result<(), DriverError> {
        let mut stored = self.stored.lock();
        if Some(stored.len()) == self.capacity {
            return Err("the disk is full".into());
        }
        stored.push(serde_json::to_string(entry)?);
        Ok(())
    }

    async fn prepare(&self, call: &ToolCall) -> Prepared {
        self.prepared.lock().push(call.key);
        match call.arguments["command"].as_str() {
            Some("deny") => return Prepared::Refuse("An owner declined.".into()),
            Some("question") => return Prepared::Done(ToolResult::ok("blue")),
            Some(command) if command.starts_with("hold") && !self.holds_lifted => self.hang().await,
            _ => {}
        }
        Prepared::Go
    }

    async fn execute(&self, call: &ToolCall) -> ToolResult {
        let last: Entry = serde_json::from_str(self.stored.lock().last().unwrap()).unwrap();
        assert!(matches!(last, Entry::Intent { key, .. } if key == call.key));
        self.executed.lock().push(call.key);
        let command = call.arguments["command"].as_str().unwrap_or_default();
        self.commands.lock().push(command.into());
        if self.steers_at.contains(&call.key) {
            self.inbox.lock().push(Steering::new(format!("at {}", call.key), "a word from a person"));
        }
        match command.split_once(' ').unwrap_or((command, "")) {
            ("hang", _) => self.hang().await,
            ("fail", _) => return ToolResult::error("exit 1"),
            ("poll", _) => return ToolResult::error(format!("{}% built", call.key)),
            ("leak", _) => return ToolResult::ok(format!("token={SECRET}")),
            ("look", _) => return ToolResult::ok("a screenshot").images(vec![picture(9)]),
            ("big", size) => return ToolResult::ok("é".repeat(size.parse::<usize>().unwrap() / 2)),
            ("say", text) => return ToolResult::ok(text),
            _ => {}
        }
        ToolResult::ok("")
    }

    async fn steering(&self) -> Vec<Steering> {
        self.inbox.lock().clone()
    }

    fn redact(&self, text: &str) -> String {
        text.replace(SECRET, "[redacted]")
    }

    fn event(&self, event: Event) {
        self.events.lock().push(event);
    }
}
