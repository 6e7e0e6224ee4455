//! The real bot, over `chat --json`, with nobody at the keyboard.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::Result;

/// For anything but a job.
const PATIENCE: Duration = Duration::from_mins(5);
const NO_ANSWER: &str = "Nobody is here to ask. Use your own judgement.";

pub struct Bot {
    process: Child,
    input: ChildStdin,
    output: Receiver<Value>,
    /// Events that came while another was awaited.
    early: VecDeque<Value>,
    /// Whether holds are approved, as they are for the runner's own commands and never for a worker's.
    pub approves: bool,
    /// How many cards the worker has raised.
    pub cards: u32,
}

impl Bot {
    pub fn start(program: &Path, config: &Path) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(["chat", "--json", "--config"]).arg(config).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command
            .spawn()
            .map_err(|error| format!("{}: {error}. `quality/run` builds it.", program.display()))?;
        let (input, lines) =
            process.stdin.take().zip(process.stdout.take()).ok_or("The bot has no pipes.")?;
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let events = BufReader::new(lines).lines().map_while(std::io::Result::ok);
            events
                .filter_map(|line| serde_json::from_str(&line).ok())
                .try_for_each(|event| sender.send(event))
        });
        let mut bot = Self { process, input, output, early: VecDeque::new(), approves: false, cards: 0 };
        bot.wait(PATIENCE, |event| event["event"] == "ready")?.ok_or("The bot did not start in time.")?;
        Ok(bot)
    }

    /// The result of a command, whether or not it is `ok`.
    pub fn try_run(&mut self, command: &str, args: Value) -> Result<Value> {
        writeln!(self.input, "{}", json!({ "command": command, "args": args }))?;
        let result =
            self.wait(PATIENCE, |event| event["event"] == "result" && event["command"] == command)?;
        Ok(result.ok_or_else(|| format!("The bot did not answer `{command}`."))?)
    }

    /// The data of a command that must work.
    pub fn run(&mut self, command: &str, args: Value) -> Result<Value> {
        let mut result = self.try_run(command, args)?;
        if result["ok"] != true {
            return Err(format!("`{command}` failed: {}", result["text"].as_str().unwrap_or_default()).into());
        }
        Ok(result["data"].take())
    }

    /// Starts a job and gives its last message. It is stopped if it takes longer than `limit`.
    pub fn job(&mut self, command: &str, args: Value, limit: Duration) -> Result<Value> {
        let job = self.run(command, args)?["job"].take();
        let ends = |event: &Value| {
            event["event"] == "message" && event["data"]["job"] == job && event["data"]["state"].is_string()
        };
        if let Some(ended) = self.wait(limit, ends)? {
            return Ok(ended);
        }
        self.try_run("job_cancel", json!({ "job": job }))?;
        Ok(self.wait(PATIENCE, ends)?.ok_or("A job could not be stopped.")?)
    }

    /// `None` if the time runs out.
    fn wait(&mut self, limit: Duration, fits: impl Fn(&Value) -> bool) -> Result<Option<Value>> {
        if let Some(at) = self.early.iter().position(&fits) {
            return Ok(self.early.remove(at));
        }
        let start = Instant::now();
        loop {
            match self.output.recv_timeout(limit.saturating_sub(start.elapsed())) {
                Ok(event) if fits(&event) => return Ok(Some(event)),
                Ok(card) if card["event"] == "card" => self.answer(&card)?,
                Ok(event) => self.early.push_back(event),
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err("The bot ended. Its reason is above.".into());
                }
            }
        }
    }

    fn answer(&mut self, card: &Value) -> Result<()> {
        self.cards += u32::from(!self.approves);
        let (choice, note) = match card["kind"].as_str() {
            Some("hold") if self.approves => ("approve", None),
            Some("question") => ("answer", Some(NO_ANSWER)),
            Some("budget") => ("stop", None),
            _ => ("decline", Some(NO_ANSWER)),
        };
        Ok(writeln!(self.input, "{}", json!({ "card": card["card"], "choice": choice, "note": note }))?)
    }
}

/// Its data is thrown away, and its sandboxes end with it.
impl Drop for Bot {
    fn drop(&mut self) {
        let _already_gone = self.process.kill();
        let _status = self.process.wait();
    }
}
