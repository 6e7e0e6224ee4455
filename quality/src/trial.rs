//! One task, from a new bot and repository to the hidden test's verdict.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};
use toml::Table;

use crate::bot::Bot;
use crate::task::Task;
use crate::{Arguments, Result};

const REPO: &str = "quality/task";
/// All that is taken from a config. The rest could reach real repositories, chats and schedules.
const SECTIONS: [&str; 5] = ["models", "workers", "sandbox", "policy", "budgets"];

#[derive(Serialize)]
pub struct Trial {
    pub task: String,
    pub passed: bool,
    /// In a few words.
    pub outcome: &'static str,
    /// What the bot said of a task that did not pass.
    pub detail: Option<String>,
    /// From the request to the job's last message.
    pub seconds: f64,
    pub cards: u32,
    /// As the bot reports it, or null if no model was called.
    pub usage: Value,
}

impl Trial {
    pub fn run(task: &Task, arguments: &Arguments) -> Result<Self> {
        let folder = TempDir::with_prefix("threadwright-quality-")?;
        let config = write_config(arguments, folder.path())?;
        let mut bot = Bot::start(&arguments.bot()?, config.path())?;
        bot.run("repo_add", json!({ "source": task.publish(folder.path())?, "name": REPO }))?;

        let (request, start) =
            (json!({ "repo": REPO, "task": task.request, "worker": arguments.worker }), Instant::now());
        let ended = bot.job("repo_task", request, Duration::from_secs(arguments.seconds))?;
        let seconds = start.elapsed().as_secs_f64();
        let (outcome, evidence) = match ended["data"]["state"].as_str() {
            Some("done") if ended["data"]["sha"].is_null() => ("changed nothing", Some(ended.clone())),
            Some("done") => judge(&mut bot, task)?,
            Some("cancelled") => ("out of time", Some(ended.clone())),
            _ => ("job failed", Some(ended.clone())),
        };
        Ok(Self {
            task: task.name.clone(),
            passed: evidence.is_none(),
            outcome,
            detail: evidence.and_then(|event| Some(event["text"].as_str()?.into())),
            seconds,
            cards: bot.cards,
            usage: ended["data"]["usage"].clone(),
        })
    }
}

/// Ships the job's commits, and runs the hidden test on them in a sandbox of its own. Gives what the bot
/// said, unless it passed.
fn judge(bot: &mut Bot, task: &Task) -> Result<(&'static str, Option<Value>)> {
    bot.approves = true;
    let report = bot.run("repo_report", json!({ "repo": REPO }))?;
    let pushed = bot.try_run("repo_push", json!({ "repo": REPO, "sha": report["sha"] }))?;
    if pushed["ok"] != true {
        return Ok(("not shippable", Some(pushed)));
    }
    let judged =
        bot.job("repo_run", json!({ "repo": REPO, "command": task.judge() }), Duration::from_mins(5))?;
    Ok(if judged["data"]["state"] == "done" { ("passed", None) } else { ("tests failed", Some(judged)) })
}

fn write_config(arguments: &Arguments, folder: &Path) -> Result<NamedTempFile> {
    let (mut config, mut home) = (Table::new(), folder.to_owned());
    if let Some(path) = &arguments.config {
        let text = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
        config = text.parse().map_err(|error| format!("{}: {error}", path.display()))?;
        config.retain(|section, _| SECTIONS.contains(&section));
        // Beside the original, so that its relative paths mean the same.
        home = std::path::absolute(path)?.with_file_name("");
    }
    let mut repo = arguments.model.as_ref().map_or(json!({}), |model| json!({ "model": model }));
    // Only the hidden test judges, so no environment is to be proposed.
    repo["checks"] = json!([]);
    let coding = json!({ "owner_repos": [REPO], "repos": { REPO: repo } });
    config.extend(Table::try_from(json!({ "data_dir": folder.join("data"), "coding": coding }))?);
    let file = tempfile::Builder::new().prefix(".quality-").suffix(".toml").tempfile_in(&home);
    let mut file =
        file.map_err(|error| format!("A copy of the config cannot be put in {}: {error}", home.display()))?;
    file.write_all(config.to_string().as_bytes())?;
    Ok(file)
}
