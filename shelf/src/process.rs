//! Supervises one child process: bounded output, timeouts, and no survivors.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep_until, timeout};

/// Room for the ref list of a repository with about a million refs.
const MAX_STDOUT: usize = 96 << 20;
const MAX_STDERR: usize = 64 << 10;
const MAX_LINE: usize = 4 << 10;
/// How long git gets to remove its lock files after SIGTERM, and its pipes to drain after it exits.
const GRACE: Duration = Duration::from_secs(1);

/// Ends a process group when its input closes without a line, which also happens when the host is killed.
/// Otherwise a push could go on, and land, behind the back of the restarted host.
const WATCHDOG: &str = r#"read -r _ || { kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"; }"#;

/// One reading of git's progress meter.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What git is doing, such as "Receiving objects".
    pub stage: String,
    /// How much of this stage is done.
    pub percent: u8,
}

impl Progress {
    fn parse(line: &str) -> Option<Self> {
        let (stage, rest) = line.strip_prefix("remote: ").unwrap_or(line).split_once(": ")?;
        let (percent, counts) = rest.trim_start().split_once("% (")?;
        // Without the counts, a server's "Coverage: 42% (too low)" would pass for a meter and be lost.
        let (done, total) = counts.split_once(')')?.0.split_once('/')?;
        let percent = done.parse::<u64>().and(total.parse::<u64>()).and(percent.parse()).ok()?;
        let is_plain = stage.len() < 40 && stage.chars().all(|c| c.is_ascii_alphabetic() || c == ' ');
        is_plain.then(|| Self { stage: stage.to_owned(), percent })
    }
}

pub(crate) type OnProgress<'a> = &'a mut (dyn FnMut(Progress) + Send);

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub overall: Duration,
    /// Set for commands that talk to a remote.
    pub stall: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct Output {
    pub success: bool,
    pub timed_out: Option<Duration>,
    pub stdout: Vec<u8>,
    /// The last lines, without progress meters. Not yet scrubbed.
    pub stderr: String,
}

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).trim_end_matches('\n').to_owned()
    }

    fn take_line(&mut self, line: &mut Vec<u8>, on_progress: OnProgress<'_>) {
        let text = String::from_utf8_lossy(line);
        match Progress::parse(&text) {
            Some(progress) => on_progress(progress),
            None if text.trim().is_empty() => {}
            None => self.stderr.extend([text.trim_end(), "\n"]),
        }
        line.clear();
        if self.stderr.len() > 2 * MAX_STDERR {
            // Whole lines go, so that no secret loses the prefix by which it is recognised.
            let from = self.stderr.ceil_char_boundary(MAX_STDERR);
            self.stderr.drain(..from + self.stderr[from..].find('\n').unwrap_or(0));
        }
    }
}

/// A process group that is ended when dropped, unless it finished by itself.
struct Group {
    leader: Option<Pid>,
    watchdog: Option<Child>,
}

impl Group {
    fn signal(&self, signal: Signal) {
        if let Some(leader) = self.leader {
            // The only failure is that the group is gone already.
            let _ = kill_process_group(leader, signal);
        }
    }

    fn watch(&mut self) -> io::Result<()> {
        let Some(leader) = self.leader else { return Ok(()) };
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG, "git-watchdog", &leader.as_raw_nonzero().to_string()]);
        command.current_dir("/").process_group(0);
        self.watchdog =
            Some(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        Ok(())
    }

    /// Leaves alone what git started on purpose, such as a credential cache or an ssh master.
    async fn release(mut self) {
        self.leader = None;
        if let Some(input) = self.watchdog.as_mut().and_then(|watchdog| watchdog.stdin.as_mut()) {
            let _ = input.write_all(b"\n").await;
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The watchdog's input closes next, and it follows up with SIGKILL.
        self.signal(if self.watchdog.is_some() { Signal::TERM } else { Signal::KILL });
    }
}

/// Gives the command a process group of its own, and no terminal to prompt on.
fn detach(command: &mut Command) {
    let no_terminal = Some(rustix::io::Errno::NXIO.raw_os_error());
    // A new session takes a fork of the whole host, which is slower, and a service has no terminal to lose.
    if std::fs::File::open("/dev/tty").is_err_and(|error| error.raw_os_error() == no_terminal) {
        command.process_group(0);
        return;
    }
    #[allow(unsafe_code)]
    // SAFETY: the closure makes one system call, which is async-signal-safe, and allocates nothing.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?));
    }
}

pub(crate) async fn run(
    mut command: Command,
    limits: Limits,
    on_progress: OnProgress<'_>,
) -> io::Result<Output> {
    detach(&mut command);
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let mut group = Group { leader, watchdog: None };
    if limits.stall.is_some() {
        group.watch()?;
    }

    let mut stdout = child.stdout.take();
    let mut stderr = child.stderr.take();
    let mut out_chunk = vec![0; 32 << 10];
    let mut err_chunk = vec![0; 8 << 10];
    let mut line = Vec::new();
    let mut output = Output::default();
    let started = Instant::now();
    let mut heard = started;
    let mut exited = None;
    while exited.is_none() || stdout.is_some() || stderr.is_some() {
        let deadline = match (exited, limits.stall) {
            // A daemon that git started may hold the pipes open for good.
            (Some(at), _) => at + GRACE,
            (None, Some(stall)) => (heard + stall).min(started + limits.overall),
            (None, None) => started + limits.overall,
        };
        tokio::select! {
            biased;
            count = read(&mut stdout, &mut out_chunk) => {
                output.stdout.extend_from_slice(&out_chunk[..count?]);
                if output.stdout.len() > MAX_STDOUT {
                    return Err(io::Error::other("it printed more than 96 MiB"));
                }
            }
            count = read(&mut stderr, &mut err_chunk) => {
                for &byte in &err_chunk[..count?] {
                    match byte {
                        b'\r' | b'\n' => output.take_line(&mut line, on_progress),
                        _ if line.len() < MAX_LINE => line.push(byte),
                        _ => {}
                    }
                }
            }
            status = child.wait(), if exited.is_none() => {
                output.success = status?.success();
                exited = Some(Instant::now());
            }
            () = sleep_until(deadline) => break,
        }
        heard = Instant::now();
        if heard > started + limits.overall && exited.is_none() {
            break;
        }
    }
    output.take_line(&mut line, on_progress);
    if exited.is_none() {
        output.timed_out = Some(started.elapsed());
        group.signal(Signal::TERM);
        let _ = timeout(GRACE, child.wait()).await;
        group.signal(Signal::KILL);
    }
    group.release().await;
    Ok(output)
}

/// Reads from a pipe and forgets it at its end. A forgotten pipe is never ready.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, chunk: &mut [u8]) -> io::Result<usize> {
    let Some(open) = pipe else { return std::future::pending().await };
    let count = open.read(chunk).await?;
    if count == 0 {
        *pipe = None;
    }
    Ok(count)
}
