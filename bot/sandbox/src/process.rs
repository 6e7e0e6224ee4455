//! Running commands inside: to their end, or as long-lived processes with streams.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::sandbox::Link;
use crate::wire::{self, CHUNK, Channel, Item, Note, Request, Run};
use crate::{Captured, Command, Error, Exit, Output, Result, Sandbox};

/// How long a killed command may take to go before the whole sandbox is ended.
const KILL_WAIT: Duration = Duration::from_secs(60);

impl Sandbox {
    /// Runs a command until it exits. Processes that it left in the background live on, their output dropped.
    ///
    /// Dropping the future kills the command. A failing command is an `Ok`: see [`Output::exit`].
    pub async fn run(&self, command: Command) -> Result<Output> {
        let channel = self.begin(&command, !command.stdin.is_empty()).await?;
        let mut stdout = Captured::new(command.output_limit);
        let stderr = Mutex::new(Captured::new(command.output_limit));
        let output = Destination::Kept(&mut stdout);
        let kill = CancellationToken::new();
        let exit = attend(&self.link, channel, command, tokio::io::empty(), output, &stderr, &kill).await?;
        self.checkpoint().await?;
        Ok(Output { exit, stdout, stderr: stderr.into_inner() })
    }

    /// Starts a process whose input and output are streams. Dropping the [`Process`] kills it.
    pub async fn spawn(&self, command: Command) -> Result<Process> {
        let channel = self.begin(&command, true).await?;
        let ((stdin, input), (stdout, output)) = (tokio::io::duplex(CHUNK), tokio::io::duplex(CHUNK));
        let stderr = Arc::new(Mutex::new(Captured::new(command.output_limit)));
        let (kill, (publish, exit)) = (CancellationToken::new(), watch::channel(None));
        let link = self.link.clone();
        let errors = stderr.clone();
        let killed = kill.clone();
        let task = tokio::spawn(async move {
            let output = Destination::Streamed(output);
            publish.send_replace(attend(&link, channel, command, input, output, &errors, &killed).await.ok());
        });
        let link = self.link.clone();
        let _task = AbortOnDropHandle::new(task);
        Ok(Process { stdin: Some(stdin), stdout: Some(stdout), stderr, exit, kill, link, _task })
    }

    async fn begin(&self, command: &Command, has_input: bool) -> Result<Channel> {
        let words = command.argv.iter().map(|arg| arg.as_encoded_bytes());
        if words.chain(command.env.iter().map(|(_, value)| value.as_bytes())).any(|word| word.contains(&0)) {
            return Err(Error::Invalid("A command cannot contain a NUL byte.".into()));
        }
        check_env(&command.env)?;
        self.refresh_mounts().await?;
        let run = Run {
            argv: command.argv.clone(),
            cwd: self.workspace_path().join(&command.cwd).into(),
            env: self.env.clone().into_iter().chain(command.env.iter().cloned()).collect(),
            merge_output: command.merge_output,
            has_input,
        };
        let mut channel = self.link.open(Request::Run(run)).await?;
        match self.link.answer(&mut channel.receiver).await {
            Some(Item::Note(Note::Started)) => Ok(channel),
            other => Err(self.link.failure(other).await),
        }
    }
}

pub(crate) fn check_env(env: &[(String, String)]) -> Result<()> {
    match env
        .iter()
        .find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0'))
    {
        Some((name, _)) => Err(Error::Invalid(format!(
            "The variable {name:?} cannot be set: a name is not empty and has no `=`, and nothing has a NUL byte."
        ))),
        None => Ok(()),
    }
}

enum Destination<'a> {
    Kept(&'a mut Captured),
    Streamed(DuplexStream),
}

/// Moves a started command's input and output until it exits.
async fn attend(
    link: &Link,
    channel: Channel,
    command: Command,
    more_input: impl AsyncRead + Unpin,
    mut stdout: Destination<'_>,
    stderr: &Mutex<Captured>,
    kill: &CancellationToken,
) -> Result<Exit> {
    let Channel { sender, mut receiver } = channel;
    let Command { stdin, timeout, mut on_output, .. } = command;
    let mut timed_out = false;
    let feed = async {
        let _ = wire::send_stream(&sender, stdin.as_slice().chain(more_input)).await;
        std::future::pending().await
    };
    let enforce = async {
        timed_out = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), kill.cancelled()).await.is_err();
        kill.cancel();
        sender.interrupt();
        tokio::time::sleep(KILL_WAIT).await;
        None
    };
    let collect = async {
        loop {
            let item = receiver.next().await;
            if let (Some(Item::Data(bytes) | Item::ErrorData(bytes)), Some(callback)) =
                (&item, &mut on_output)
            {
                callback(bytes);
            }
            match (item, &mut stdout) {
                (Some(Item::Data(bytes)), Destination::Kept(captured)) => captured.push(&bytes),
                // A reader that has gone or stalled must not hide the end of the process or of the sandbox.
                (Some(Item::Data(bytes)), Destination::Streamed(stream)) => tokio::select! {
                    biased;
                    _ = stream.write_all(&bytes) => {}
                    () = kill.cancelled() => {}
                    _ = link.ended() => {}
                },
                (Some(Item::ErrorData(bytes)), _) => stderr.lock().push(&bytes),
                (last, _) => return last,
            }
        }
    };
    let last = tokio::select! {
        last = collect => last,
        last = enforce => last,
        last = feed => last,
    };
    match last {
        Some(Item::Note(Note::Exited(Exit::Signal(_)))) if timed_out => Ok(Exit::TimedOut),
        Some(Item::Note(Note::Exited(exit))) => Ok(exit),
        _ => Err(link.failure(None).await),
    }
}

/// A long-lived process inside a sandbox. Dropping it kills the process.
#[must_use = "dropping a Process kills it"]
pub struct Process {
    stdin: Option<DuplexStream>,
    stdout: Option<DuplexStream>,
    stderr: Arc<Mutex<Captured>>,
    exit: watch::Receiver<Option<Exit>>,
    kill: CancellationToken,
    link: Link,
    _task: AbortOnDropHandle<()>,
}

impl Process {
    /// Its standard input, the first time. Dropping or shutting it down ends the input.
    pub fn take_stdin(&mut self) -> Option<impl AsyncWrite + Send + Sync + Unpin + use<>> {
        self.stdin.take()
    }

    /// Its standard output, the first time. Read it or drop it: unread output makes the process wait.
    pub fn take_stdout(&mut self) -> Option<impl AsyncRead + Send + Sync + Unpin + use<>> {
        self.stdout.take()
    }

    /// The start and the end of its standard error so far.
    pub fn stderr(&self) -> Captured {
        self.stderr.lock().clone()
    }

    /// Kills it and the processes that it started. [`wait`](Self::wait) says when it is gone.
    pub fn kill(&self) {
        self.kill.cancel();
    }

    /// Waits for it to exit. Safe to cancel and to call again.
    pub async fn wait(&self) -> Result<Exit> {
        let exit = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
        match exit {
            Some(exit) => Ok(exit),
            None => Err(Error::Ended(self.link.ended().await)),
        }
    }
}
