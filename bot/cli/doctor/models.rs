//! Has each model call a tool and answer its result, and looks for each outside agent.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use threadwright_agent::{
    Driver, DriverError, Entry, Event, Model, Models, Prepared, Run, ToolCall, ToolDefinition, ToolResult,
};
use threadwright_host::{Finding, Redactor};
use tokio::sync::mpsc;

use crate::wiring::Bot;

const PATIENCE: Duration = Duration::from_secs(90);
const TASK: &str = "This is a test of the connection. Call the tool `look_up` with the name `status`, and then answer \
with the word that it returns.";

pub(super) async fn examine(bot: &Bot) -> Vec<Finding> {
    let models = bot.crew.models();
    let agents = bot.crew.agents();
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
        let hired = agent.resolve(models, Models::DEFAULT);
        let has = if agent.has_login() { "a login, which only a job can try" } else { "a model" };
        findings.push(Finding::of(
            format!("Worker {}", agent.name()),
            hired.map(|_| format!("it is installed, and has {has}")),
        ));
        findings.extend(
            agent.outdated().map(|advice| Finding::warning(format!("Worker {}", agent.name()), advice)),
        );
    }
    findings
}

async fn ask(bot: &Bot, name: &str) -> Result<String, String> {
    let model = bot.crew.models().get(name).map_err(|error| error.to_string())?;
    let (trouble, mut troubles) = mpsc::unbounded_channel();
    let probe = Probe { redactor: bot.host.redactor(), trouble, was_called: AtomicBool::new(false) };
    let schema =
        json!({ "type": "object", "properties": { "name": { "type": "string" } }, "required": ["name"] });
    let tool = ToolDefinition::new("look_up", "Returns the word that is stored under a name.", schema);
    let run = Run::new(&model, "doctor").tools(vec![tool]).task(TASK);
    let fix = "Check its `base_url`, its account, and this machine's network.";
    tokio::select! {
        biased;
        Some(cause) = troubles.recv() => Err(format!("{}. {fix}", cause.trim_end_matches('.'))),
        outcome = run.run(Vec::new(), &probe) => {
            outcome.map_err(|error| error.to_string())?;
            verdict(&model, probe.was_called.load(Ordering::Relaxed))
        }
        () = tokio::time::sleep(PATIENCE) => Err(format!("no answer came in {} s. {fix}", PATIENCE.as_secs())),
    }
}

fn verdict(model: &Model, has_called: bool) -> Result<String, String> {
    let name = &model.config().model;
    if !has_called {
        return Err(format!(
            "{name} answers, but did not call the tool that it was told to, so it cannot work. Use a model that calls \
             tools, and a server that parses them, as llama.cpp does with `--jinja`."
        ));
    }
    Ok(match model.config().price {
        Some(price) => format!(
            "{name} answers, and calls tools. A million tokens cost ${} in and ${} out",
            price.input, price.output
        ),
        None => format!("{name} answers, and calls tools. It has no known `price`"),
    })
}

/// Keeps nothing, and reports the first failure rather than waiting out retries and fallbacks.
struct Probe<'a> {
    redactor: &'a Redactor,
    trouble: mpsc::UnboundedSender<String>,
    was_called: AtomicBool,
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
        self.was_called.store(true, Ordering::Relaxed);
        ToolResult::ok("ready")
    }

    fn redact(&self, text: &str) -> String {
        self.redactor.redact(text)
    }

    fn event(&self, event: Event) {
        // A try with no wait is a repair, which a job would make too.
        if matches!(&event, Event::Retrying { delay, .. } if delay.is_zero()) {
            return;
        }
        if let Event::Retrying { cause, .. } | Event::Fallback { cause, .. } = event {
            let _only_the_first_is_read = self.trouble.send(cause);
        }
    }
}
