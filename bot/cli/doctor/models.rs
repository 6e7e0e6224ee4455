//! Asks each model for a word, and looks for each outside agent.

use std::time::Duration;

use async_trait::async_trait;
use threadwright_agent::{Driver, DriverError, Entry, Event, Models, Prepared, Run, ToolCall, ToolResult};
use threadwright_host::{Finding, Redactor};
use tokio::sync::mpsc;

use crate::wiring::Bot;

const PATIENCE: Duration = Duration::from_secs(90);

pub(super) async fn examine(bot: &Bot) -> Vec<Finding> {
    let (models, agents) = (bot.crew.models(), bot.crew.agents());
    let asked = models.names().map(async |name| Finding::of(format!("Model {name}"), ask(bot, name).await));
    let mut findings = futures::future::join_all(asked).await;
    if let (Err(error), true) = (models.get(Models::DEFAULT), findings.is_empty()) {
        let lost = if agents.stand_in().is_some() {
            "chat does not work"
        } else {
            "`repo_task` and chat do not work"
        };
        findings.push(Finding::warning("Model", format!("{lost}. {error}")));
    }
    for agent in agents.iter() {
        let hired = agent.hire(models, Models::DEFAULT);
        let has = if agent.has_login() { "a login, which only a job can try" } else { "a model" };
        findings.push(Finding::of(
            format!("Worker {}", agent.name()),
            hired.map(|_| format!("it is installed, and has {has}")),
        ));
    }
    findings
}

async fn ask(bot: &Bot, name: &str) -> Result<String, String> {
    let model = bot.crew.models().get(name).map_err(|error| error.to_string())?;
    let (trouble, mut troubles) = mpsc::unbounded_channel();
    let probe = Probe { redactor: bot.host.redactor(), trouble };
    let run = Run::new(&model, "doctor").task("This is a test of the connection. Answer with the word: ok");
    let fix = "Check its `base_url`, its account, and this machine's network.";
    tokio::select! {
        biased;
        Some(cause) = troubles.recv() => Err(format!("{}. {fix}", cause.trim_end_matches('.'))),
        outcome = run.run(Vec::new(), &probe) => {
            outcome.map(|_| format!("{} answers", model.config().model)).map_err(|error| error.to_string())
        }
        () = tokio::time::sleep(PATIENCE) => Err(format!("no answer came in {} s. {fix}", PATIENCE.as_secs())),
    }
}

/// Keeps nothing, and reports the first failure rather than waiting out retries and fallbacks.
struct Probe<'a> {
    redactor: &'a Redactor,
    trouble: mpsc::UnboundedSender<String>,
}

#[async_trait]
impl Driver for Probe<'_> {
    async fn record(&self, _: &Entry) -> Result<(), DriverError> {
        Ok(())
    }

    async fn prepare(&self, _: &ToolCall) -> Prepared {
        Prepared::Go
    }

    async fn execute(&self, _: &ToolCall) -> ToolResult {
        ToolResult::error("There are no tools.")
    }

    fn redact(&self, text: &str) -> String {
        self.redactor.redact(text)
    }

    fn event(&self, event: Event) {
        if let Event::Retrying { cause, .. } | Event::Fallback { cause, .. } = event {
            let _only_the_first_is_read = self.trouble.send(cause);
        }
    }
}
