//! Starting the bot, and waiting for what it does.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::bot::Mode;

pub const PATIENCE: Duration = Duration::from_secs(60);

const CONFIG: &str = r#"
[tiers]
admin = { roles = ["300"] }
member = { users = ["400"] }
"#;

pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Replaces what differs from run to run.
pub fn steady(text: &str) -> String {
    let mut filtered = String::new();
    for (index, piece) in text.split("open until ").enumerate() {
        let rest = piece.trim_start_matches(|c: char| index > 0 && "0123456789-: UTC".contains(c));
        filtered += &if index == 0 { rest.to_owned() } else { format!("open until [time]{rest}") };
    }
    filtered
}

/// A folder with a config, in which the bot can be run again and again.
pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("config.toml"), CONFIG).unwrap();
        Self(folder)
    }

    pub fn command(&self, mode: Mode) -> Command {
        let mut command = crate::bot::command(mode);
        command.current_dir(self.0.path()).env("TERM", "xterm").env_remove("NO_COLOR");
        command.stdin(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// All that is printed for this input.
    pub fn pipe(&self, mode: Mode, input: impl AsRef<[u8]>) -> String {
        let mut script = Script::of(&mut self.command(mode));
        script.send(input);
        steady(&script.finish().join("\n"))
    }

    pub fn json(&self) -> Script {
        let mut script = Script::of(&mut self.command(Mode::Json));
        assert_eq!(script.line(), r#"{"event":"ready"}"#);
        script
    }
}

pub struct Process(pub Child);

impl Process {
    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
    }

    pub fn ends_cleanly(&mut self) {
        wait_until("the process to end", || self.0.try_wait().unwrap().is_some());
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _may_have_ended = (self.0.kill(), self.0.wait());
    }
}

/// The bot on pipes. Dropping it is `kill -9`.
pub struct Script {
    pub process: Process,
    lines: Receiver<String>,
}

impl Script {
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stderr.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { process: Process(child), lines }
    }

    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        self.process.0.stdin.as_mut().unwrap().write_all(input.as_ref()).unwrap();
    }

    pub fn say(&mut self, line: Value) {
        self.send(format!("{line}\n"));
    }

    pub fn line(&mut self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("another line of output")
    }

    /// The next line, which must be this event.
    #[track_caller]
    pub fn next(&mut self, event: &str) -> Value {
        let line: Value = serde_json::from_str(&self.line()).unwrap();
        assert_eq!(line["event"], event, "{line}");
        line
    }

    /// Ends the input, and gives the rest of the output.
    pub fn finish(mut self) -> Vec<String> {
        self.process.0.stdin.take();
        self.process.ends_cleanly();
        self.lines.iter().collect()
    }
}
