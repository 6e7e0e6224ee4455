//! One repository's way through the bot: add, accept, a trivial job, and a job that breaks a source file.

use std::fmt;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use threadwright_bench::{Bot, Result};

use crate::folder::Repository;

const TRIVIAL_FILE: &str = "a-trivial-change.txt";

#[derive(Clone, Copy, PartialEq)]
pub enum Checks {
    Passed,
    Failed,
    NotRun,
}

pub struct Job {
    pub checks: Checks,
    /// The file that it was meant to change.
    file: String,
    /// What else its commit holds, such as a rewritten lock file.
    strays: Vec<String>,
    time: Duration,
}

pub struct Trial {
    pub is_proven: bool,
    /// How many tests passed, or why it is not proven.
    verdict: String,
    presses: usize,
    until_card: Duration,
    pub trivial: Job,
    pub breaking: Job,
}

/// Answers the cards of one repository as its owner would, and counts the presses.
struct Owner<'a> {
    bot: &'a mut Bot,
    repo: &'a str,
    presses: usize,
}

impl Trial {
    pub async fn run(bot: &mut Bot, repo: &Repository) -> Result<Self> {
        let source = repo.main_source()?;
        let began = Instant::now();
        let added = bot.run("repo_add", json!({ "source": repo.path, "name": repo.name })).await?;
        if added["preparing"] != true {
            return Err("no project was found in it".into());
        }
        let mut owner = Owner { bot, repo: &repo.name, presses: 0 };
        let card = owner.wait(|event| event["event"] == "card" && event["kind"] == "environment").await?;
        let until_card = began.elapsed();
        let is_proven = card["data"]["proven"] == true;
        let verdict = if is_proven {
            format!("Proven, {} passed", card["data"]["tests"]["passed"])
        } else {
            explain(&card);
            format!("Not proven: {}", cell(card["data"]["why"].as_str().unwrap_or_default()))
        };
        owner.press(&card, "approve").await?;

        let trivial = owner.job(TRIVIAL_FILE, "echo 'A trivial change.' >", Checks::Passed).await?;
        let breaking = owner.job(&source, "sed -i '1i )( this is no program' --", Checks::Failed).await?;
        Ok(Self { is_proven, verdict, presses: owner.presses, until_card, trivial, breaking })
    }
}

impl Owner<'_> {
    /// On the way, allows submodules and declines all else, so that nothing but the registries is reached.
    async fn wait(&mut self, test: impl Fn(&Value) -> bool) -> Result<Value> {
        loop {
            let event = self.bot.wait(|event| test(event) || event["event"] == "card").await?;
            if test(&event) {
                return Ok(event);
            }
            explain(&event);
            self.press(&event, if event["kind"] == "submodule" { "approve" } else { "decline" }).await?;
        }
    }

    async fn press(&mut self, card: &Value, choice: &str) -> Result {
        self.presses += 1;
        self.bot.send(json!({ "card": card["card"], "choice": choice })).await
    }

    /// Runs `command` with `file` as its last word, and waits for the report.
    async fn job(&mut self, file: &str, command: &str, expected: Checks) -> Result<Job> {
        let began = Instant::now();
        let command = format!("{command} '{}'", file.replace('\'', r"'\''"));
        let number =
            self.bot.run("repo_run", json!({ "repo": self.repo, "command": command })).await?["job"].take();
        let is_last = |event: &Value| {
            event["event"] == "message"
                && event["data"]["job"] == number
                && event["data"]["state"].is_string()
        };
        let last = self.wait(is_last).await?;
        let time = began.elapsed();
        // A job that failed before it made a commit has no report.
        let report = self.bot.run("repo_report", json!({ "repo": self.repo, "job": number })).await;
        let report = report.unwrap_or_default();
        let list = |name: &str| report[name].as_array().cloned().unwrap_or_default();
        let outcomes = list("checks");
        let checks = if outcomes.iter().any(|outcome| outcome["passed"] != true) {
            Checks::Failed
        } else if outcomes.iter().any(|outcome| outcome["setup"] != true) {
            Checks::Passed
        } else {
            Checks::NotRun
        };
        if checks != expected {
            explain(&last);
        }
        let paths = list("files").into_iter().filter_map(|file| Some(file["path"].as_str()?.to_owned()));
        let strays = paths.filter(|path| path != file).collect();
        Ok(Job { checks, file: file.to_owned(), strays, time })
    }
}

/// Shows, apart from the table, what the bot said where things did not go smoothly.
fn explain(event: &Value) {
    eprintln!("\n{}", event["text"].as_str().unwrap_or_default());
    let outputs = event["files"].as_array().into_iter().flatten().filter_map(|file| file["text"].as_str());
    outputs
        .for_each(|text| eprintln!("{}", &text[text.floor_char_boundary(text.len().saturating_sub(3000))..]));
}

/// Text that fits in a table's cell.
pub fn cell(text: &str) -> String {
    text.chars().take(200).map(|letter| if "|\n".contains(letter) { ' ' } else { letter }).collect()
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.checks {
            Checks::Passed => "Passed",
            Checks::Failed => "Failed",
            Checks::NotRun => "Not checked",
        };
        write!(formatter, "{verdict}, {} s", self.time.as_secs())?;
        if !self.strays.is_empty() {
            write!(formatter, ", **also commits** {}", cell(&self.strays.join(", ")))?;
        }
        Ok(())
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verdict, presses, until_card, trivial, breaking, .. } = self;
        let seconds = until_card.as_secs();
        write!(formatter, "{verdict} | {presses} | {seconds} s | {trivial} | `{}`: {breaking}", breaking.file)
    }
}
