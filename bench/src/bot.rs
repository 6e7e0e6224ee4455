//! The real binary, driven over `chat --json`.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::{Result, Stage};

/// Long enough for a cold build.
const PATIENCE: Duration = Duration::from_hours(1);

/// A running bot. Dropping it kills it.
pub struct Bot {
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    unclaimed: Vec<Value>,
}

impl Bot {
    /// Starts it in a stage's folder, and adds these repositories.
    pub async fn start(stage: &Stage, repos: &[&str]) -> Result<Self> {
        let started = Self::start_as(stage.threadwright(&["chat", "--json"])?, repos).await;
        Ok(started.map_err(|error| format!("{error}\n{}", stage.log()))?)
    }

    /// Like [`Self::start`], for a `chat --json` command of the caller's.
    pub async fn start_as(mut command: Command, repos: &[&str]) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("the bot has no pipes")?;
        let mut bot = Self { child, input, output: BufReader::new(output).lines(), unclaimed: Vec::new() };
        bot.wait(|event| event["event"] == "ready").await?;
        for repo in repos {
            bot.run("repo_add", json!({ "source": repo })).await?;
        }
        Ok(bot)
    }

    /// Its process id.
    pub fn pid(&self) -> Result<u32> {
        Ok(self.child.id().ok_or("the bot has ended")?)
    }

    /// The first event that passes the test. A card is an error, since nobody is there to answer it.
    pub async fn wait(&mut self, test: impl Fn(&Value) -> bool) -> Result<Value> {
        if let Some(index) = self.unclaimed.iter().position(&test) {
            return Ok(self.unclaimed.remove(index));
        }
        loop {
            let line = tokio::time::timeout(PATIENCE, self.output.next_line()).await??;
            let event: Value = serde_json::from_str(&line.ok_or("the bot has ended")?)?;
            match event["event"].as_str() {
                _ if test(&event) => return Ok(event),
                Some("card") => return Err(format!("the bot asks: {}", event["text"]).into()),
                Some("progress") => {}
                _ => self.unclaimed.push(event),
            }
        }
    }

    /// Writes one line, and waits for nothing.
    pub async fn send(&mut self, line: Value) -> Result {
        Ok(self.input.write_all(format!("{line}\n").as_bytes()).await?)
    }

    /// Runs a command, which must succeed, and returns its `data`.
    pub async fn run(&mut self, command: &str, args: Value) -> Result<Value> {
        self.send(json!({ "command": command, "args": args })).await?;
        let mut result = self.wait(|event| event["event"] == "result").await?;
        if result["ok"] != true {
            return Err(format!("{command} failed: {}", result["text"]).into());
        }
        Ok(result["data"].take())
    }

    /// Starts a task, and returns its job's number.
    pub async fn begin(&mut self, repo: &str, task: &str) -> Result<Value> {
        Ok(self.run("repo_task", json!({ "repo": repo, "task": task })).await?["job"].take())
    }

    /// Waits for a job's last message, which must say that it is done.
    pub async fn done(&mut self, job: &Value) -> Result<Value> {
        let last = self.wait(|event| {
            event["event"] == "message" && event["data"]["job"] == *job && event["data"]["state"].is_string()
        });
        let last = last.await?;
        if last["data"]["state"] != "done" {
            return Err(format!("job {job} did not end well: {}", last["text"]).into());
        }
        Ok(last)
    }

    /// Runs a task to its end.
    pub async fn task(&mut self, repo: &str, task: &str) -> Result<Value> {
        let job = self.begin(repo, task).await?;
        self.done(&job).await
    }
}
