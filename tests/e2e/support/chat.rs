//! A conversation with the real binary, over `chat --json`.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::{APP, Event, patience};

pub struct Chat {
    child: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    log: File,
    /// Every event so far, and whether a wait has taken it.
    events: Vec<(Event, bool)>,
    speaker: Value,
    requests: u64,
}

impl Chat {
    pub async fn start(command: std::process::Command) -> Self {
        let (mut command, log) = (tokio::process::Command::from(command), tempfile::tempfile().unwrap());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone().unwrap());
        let mut child = command.kill_on_drop(true).spawn().unwrap();
        let (input, output) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        let mut chat =
            Self { child, input, output, log, events: Vec::new(), speaker: json!({}), requests: 0 };
        chat.wait("ready", |_| true).await;
        chat
    }

    /// Speaks as this user from now on.
    pub fn as_user(&mut self, user: &str) -> &mut Self {
        self.speaker["user"] = json!(user);
        self.speaker["roles"] = if user == "300" { json!(["300"]) } else { json!([]) };
        self
    }

    /// Speaks in this place from now on.
    pub fn go_to(&mut self, place: &Value) -> &mut Self {
        self.speaker["place"] = place.clone();
        self
    }

    /// Sends a line, and returns its id.
    pub async fn send(&mut self, mut line: Value) -> u64 {
        self.requests += 1;
        line["id"] = json!(self.requests);
        for (key, value) in self.speaker.as_object().unwrap() {
            line.as_object_mut().unwrap().entry(key).or_insert(value.clone());
        }
        self.input.write_all(format!("{line}\n").as_bytes()).await.unwrap();
        self.requests
    }

    /// The first event of these kinds that passes the test, and that no earlier wait took.
    pub async fn wait(&mut self, kinds: &str, test: impl Fn(&Event) -> bool) -> Event {
        let fits = |event: &Event| kinds.split('|').any(|kind| event["event"] == kind) && test(event);
        loop {
            if let Some((event, taken)) = self.events.iter_mut().find(|(event, taken)| !taken && fits(event))
            {
                *taken = true;
                return event.clone();
            }
            match tokio::time::timeout(patience(), self.output.next_line()).await {
                Ok(Ok(Some(line))) => self.events.push((Event(serde_json::from_str(&line).unwrap()), false)),
                _ => panic!("no {kinds} came as expected. So far:\n{}\n{}", self.transcript(), self.log()),
            }
        }
    }

    pub async fn begin(&mut self, command: &str, args: Value) -> u64 {
        self.send(json!({ "command": command, "args": args })).await
    }

    pub async fn result(&mut self, id: u64) -> Event {
        self.wait("result|error", |event| event["id"] == id).await
    }

    pub async fn run(&mut self, command: &str, args: Value) -> Event {
        let id = self.begin(command, args).await;
        self.result(id).await
    }

    pub async fn ok(&mut self, command: &str, args: Value) -> Event {
        let result = self.run(command, args).await;
        assert_eq!(result["ok"], true, "{command}: {}\n{}", result.text(), self.log());
        result
    }

    pub async fn begin_press(&mut self, message: &Event, label: &str) -> u64 {
        let button = message.list("buttons").iter().find(|button| button["label"] == label);
        self.send(json!({ "button": button.unwrap_or_else(|| panic!("no [{label}] on {message}"))["id"] }))
            .await
    }

    pub async fn press(&mut self, message: &Event, label: &str) -> Event {
        let id = self.begin_press(message, label).await;
        self.result(id).await
    }

    pub async fn card(&mut self, kind: &str) -> Event {
        self.wait("card", |card| card["kind"] == kind).await
    }

    /// Returns the settled card, or the refusal.
    pub async fn answer_with(&mut self, card: &Event, choice: &str, note: Option<&str>) -> Event {
        let id = self.send(json!({ "card": card["card"], "choice": choice, "note": note })).await;
        let settles = |event: &Event| event["event"] == "card_settled" && event["card"] == card["card"];
        self.wait("card_settled|error", |event| event["id"] == id || settles(event)).await
    }

    pub async fn answer(&mut self, card: &Event, choice: &str) -> Event {
        self.answer_with(card, choice, None).await
    }

    /// A job's next last message.
    pub async fn ended(&mut self, job: i64) -> Event {
        self.wait("message", |event| *event.data("job") == job && event.data("state").is_string()).await
    }

    pub async fn progress(&mut self, job: i64, words: &str) -> Event {
        self.wait("progress", |event| *event.data("job") == job && event.text().contains(words)).await
    }

    pub async fn start_task(&mut self, task: &str) -> i64 {
        self.ok("repo_task", json!({ "repo": APP, "task": task })).await.job()
    }

    pub async fn start_command(&mut self, command: &str) -> i64 {
        self.ok("repo_run", json!({ "repo": APP, "command": command })).await.job()
    }

    /// Runs a task in `acme/app`, and returns its last message.
    pub async fn task(&mut self, task: &str) -> Event {
        let job = self.start_task(task).await;
        self.ended(job).await
    }

    /// Runs a command in `acme/app`, and returns its last message.
    pub async fn command(&mut self, command: &str) -> Event {
        let job = self.start_command(command).await;
        self.ended(job).await
    }

    pub async fn report(&mut self, job: i64) -> Event {
        self.ok("repo_report", json!({ "job": job })).await
    }

    /// Runs a command in `acme/app`, and returns its report.
    pub async fn reported(&mut self, command: &str) -> Event {
        let job = self.command(command).await.assert_state("done").job();
        self.report(job).await
    }

    /// Presses a report's Push, which must land.
    pub async fn ship(&mut self, report: &Event) -> Event {
        let pushed = self.press(report, "Push").await;
        assert_eq!(pushed["ok"], true, "{}", pushed.text());
        pushed
    }

    pub async fn begin_push(&mut self, report: &Event) -> u64 {
        self.begin("repo_push", json!({ "repo": report.data("repo"), "sha": report.sha() })).await
    }

    /// Drops the events so far, for a conversation that is too long to keep.
    #[allow(dead_code, reason = "the load benchmark uses it")]
    pub fn forget(&mut self) {
        self.events.clear();
    }

    pub fn pid(&self) -> u32 {
        self.child.id().unwrap()
    }

    pub fn seen(&self, kind: &str) -> Vec<&Event> {
        self.events.iter().map(|(event, _)| event).filter(|event| event["event"] == kind).collect()
    }

    pub fn transcript(&self) -> String {
        self.events.iter().map(|(event, _)| format!("{}\n", event.0)).collect()
    }

    pub fn log(&self) -> String {
        let (mut log, mut text) = (&self.log, String::new());
        log.rewind().unwrap();
        log.read_to_string(&mut text).unwrap();
        text
    }

    pub async fn signal(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
        tokio::time::timeout(patience(), self.child.wait()).await.unwrap().unwrap()
    }

    pub async fn kill(&mut self) {
        self.signal(Signal::KILL).await;
    }

    pub async fn stop(&mut self) {
        assert!(self.signal(Signal::TERM).await.success(), "{}", self.log());
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        let log = self.log();
        assert!(std::thread::panicking() || !log.contains("panicked"), "{log}");
    }
}
