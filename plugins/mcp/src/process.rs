//! A server that is a program. It runs in a process group that ends with the bot, however the bot ends.

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use threadwright_host::{Error, Host, Result};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::config::ServerConfig;

/// All that a server gets of the bot's environment.
const INHERITED: [&str; 7] = ["PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR"];
/// Leads the group, and ends it when its input closes, which the kernel sees to even after `kill -9`.
const WARDEN: &str = "trap '' TERM; read -r _; kill -TERM 0; sleep 2; kill -KILL 0";
const KEPT_BYTES: usize = 2_000;
const KEPT_LINES: usize = 6;
const LAST_BREATH: Duration = Duration::from_secs(1);

/// Dropping it ends the server and all that it started.
pub(crate) struct Process {
    child: Child,
    _warden: Child,
    complaints: Arc<Mutex<VecDeque<u8>>>,
    reader: JoinHandle<()>,
}

impl Process {
    pub fn start(host: &Host, config: &ServerConfig) -> Result<(Self, (ChildStdout, ChildStdin))> {
        let (program, arguments) = config.command.split_first().ok_or_else(|| Error::fault("no command"))?;
        let base = host.config();
        let folder = config.folder.as_ref().map_or(base.folder().to_owned(), |folder| base.resolve(folder));
        let inherited = INHERITED.map(|name| Some((name, std::env::var_os(name)?)));
        let mut command =
            Command::new(if program.contains('/') { base.resolve(program.as_ref()) } else { program.into() });
        command
            .args(arguments)
            .current_dir(&folder)
            .env_clear()
            .envs(inherited.into_iter().flatten())
            .envs(&config.env);
        for (name, secret) in &config.secrets {
            command.env(name, host.secret(&format!("the secret `{name}`"), &secret.0)?);
        }

        let mut warden = Command::new("/bin/sh");
        warden.args(["-c", WARDEN]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let warden = warden
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = warden.id().ok_or_else(|| Error::fault("a server's warden ended at once"))?;
        command
            .process_group(group.cast_signed())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| {
            Error::user(format!(
                "`{program}` cannot be started in `{}` ({error}). Check `command` and `folder`.",
                folder.display()
            ))
        })?;
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Error::fault("a server has no pipes"));
        };
        let complaints = Arc::default();
        let reader = tokio::spawn(keep_tail(errors, Arc::clone(&complaints)));
        Ok((Self { child, _warden: warden, complaints, reader }, (output, input)))
    }

    pub async fn exited(&mut self) {
        let _told_by_last_words = self.child.wait().await;
    }

    /// How it ended, if it has, and the end of its standard error.
    pub async fn last_words(mut self) -> (Option<String>, String) {
        let status = timeout(LAST_BREATH, self.child.wait()).await.ok().and_then(Result::ok);
        if status.is_some() {
            let _a_child_has_the_pipe = timeout(LAST_BREATH, &mut self.reader).await;
        }
        let bytes = Vec::from(self.complaints.lock().clone());
        let text = String::from_utf8_lossy(&bytes);
        // The first line may be cut, and half a secret would not be redacted.
        let lines: Vec<&str> = text.lines().skip(usize::from(bytes.len() == KEPT_BYTES)).collect();
        (
            status.map(|status| format!("It ended ({status}).")),
            lines[lines.len().saturating_sub(KEPT_LINES)..].join("\n"),
        )
    }
}

async fn keep_tail(mut errors: ChildStderr, tail: Arc<Mutex<VecDeque<u8>>>) {
    let mut buffer = vec![0; 8192];
    while let Ok(length @ 1..) = errors.read(&mut buffer).await {
        let mut tail = tail.lock();
        tail.extend(&buffer[..length]);
        let surplus = tail.len().saturating_sub(KEPT_BYTES);
        tail.drain(..surplus);
    }
}
