//! Runs a script in QuickJS, in a process of its own: some built-in functions never look at an interrupt, so only
//! the kernel can stop them.
//!
//! The two sides take turns. The script runs until it can only wait, and is then told how one request ended. So
//! the same outcomes in the same order always make it do the same.

mod interpreter;
mod memory;
mod request;

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

pub use interpreter::run_interpreter_if_asked;
pub(crate) use request::{Options, Request};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use threadwright_host::{Error, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::config::WorkflowsConfig;

const ARGUMENT: &str = "--workflow-interpreter";
/// Of a result or an agent's answer, as JSON.
pub(crate) const LARGEST_VALUE: usize = 500_000;
const LONGEST_LINE: u64 = 2 << 20;

/// The first line that the interpreter reads.
#[derive(Serialize, Deserialize)]
struct Setup {
    source: String,
    /// Without them, the script is only compiled.
    args: Option<Value>,
    memory: u64,
    seconds: u64,
}

/// A line that the interpreter writes.
#[derive(Serialize, Deserialize)]
enum Said {
    Request(Box<Request>),
    Log(String),
    Idle,
    Done(Value),
    Threw(String),
    OutOfMemory,
}

/// Why a script ended without a result.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    /// The host's sentence.
    pub why: String,
    /// Words that are not the host's.
    pub quoted: Option<String>,
}

impl Failure {
    pub fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), quoted: None }
    }
}

/// What a script did until it could only wait.
#[derive(Default)]
pub(crate) struct Stretch {
    /// Each with the id by which it is answered.
    pub requests: Vec<(usize, Request)>,
    pub log: Vec<String>,
    pub end: Option<Result<Value, Failure>>,
}

/// A running script. Dropping it ends its process.
pub(crate) struct Engine {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    config: WorkflowsConfig,
    requests: usize,
}

/// What keeps a script from compiling, with its line.
pub(crate) async fn mistake_in(source: &str, config: &WorkflowsConfig) -> Result<Option<String>> {
    let end = Engine::start(source, None, config).await?.stretch().await?.end;
    Ok(end.and_then(Result::err).map(|failure| failure.quoted.unwrap_or(failure.why)))
}

impl Engine {
    pub async fn start(source: &str, args: Option<Value>, config: &WorkflowsConfig) -> Result<Self> {
        if !interpreter::is_available() {
            return Err(Error::user("This program's `main` must call `run_interpreter_if_asked` first."));
        }
        let mut command = Command::new("/proc/self/exe");
        command.arg0("threadwright").arg(ARGUMENT).env_clear().env("TZ", "UTC0").current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // In a group of its own, Ctrl-C at the terminal does not reach it.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let (input, output) =
            child.stdin.take().zip(child.stdout.take()).ok_or_else(|| Error::fault("a pipe is missing"))?;
        let mut engine =
            Self { child, input, output: BufReader::new(output), config: config.clone(), requests: 0 };
        let memory = config.memory.as_u64();
        let seconds = config.running_time.as_secs();
        engine.tell(&Setup { source: source.to_owned(), args, memory, seconds }).await?;
        Ok(engine)
    }

    /// If the interpreter is gone, the next stretch says why.
    pub async fn tell(&mut self, what: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(what)? + "\n";
        let _maybe_gone = self.input.write_all(line.as_bytes()).await;
        Ok(())
    }

    pub async fn stretch(&mut self) -> Result<Stretch> {
        let mut stretch = Stretch::default();
        while stretch.end.is_none() {
            let mut line = Vec::new();
            (&mut self.output).take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
            let over = |limit: String, key: &str| {
                Some(Err(Failure::new(format!(
                    "The script {limit}. Mend it, or raise `{key}` under `[workflows]`."
                ))))
            };
            match serde_json::from_slice(&line) {
                Ok(Said::Idle) => break,
                Ok(Said::Log(line)) => stretch.log.push(line),
                Ok(Said::Request(_)) if self.requests >= self.config.agents => {
                    stretch.end =
                        over(format!("asked for more than {} agents", self.config.agents), "agents");
                }
                Ok(Said::Request(request)) => {
                    stretch.requests.push((self.requests, *request));
                    self.requests += 1;
                }
                Ok(Said::Done(value)) => stretch.end = Some(Ok(value)),
                Ok(Said::Threw(error)) => {
                    stretch.end =
                        Some(Err(Failure { quoted: Some(error), ..Failure::new("The script failed:") }));
                }
                Ok(Said::OutOfMemory) => {
                    stretch.end =
                        over(format!("needed more than {} of memory", self.config.memory), "memory");
                }
                Err(_) => {
                    self.child.start_kill()?;
                    let status = self.child.wait().await?;
                    let seconds = self.config.running_time.as_secs();
                    stretch.end = match status.signal() == Some(Signal::XCPU.as_raw()) {
                        true => over(format!("computed for more than {seconds} s"), "running_time"),
                        false => {
                            Some(Err(Failure::new(format!("The script's interpreter ended ({status})."))))
                        }
                    };
                }
            }
        }
        Ok(stretch)
    }
}
