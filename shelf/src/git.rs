//! The one place that runs git, in an environment where it cannot prompt or be pointed elsewhere.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{fmt, io};

use parking_lot::RwLock;
use tokio::process::Command;

use crate::diagnose::diagnose;
use crate::error::At;
use crate::process::{self, Limits, OnProgress, Output};
use crate::token::Lender;
use crate::{Error, Result};

/// Variables that choose a repository, change its history or trace secrets to the output.
const REMOVED: &str = "GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_PREFIX \
    GIT_OBJECT_DIRECTORY GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_NAMESPACE GIT_CONFIG GIT_CONFIG_PARAMETERS \
    GIT_GRAFT_FILE GIT_SHALLOW_FILE GIT_REPLACE_REF_BASE GIT_QUARANTINE_PATH GIT_CEILING_DIRECTORIES \
    GIT_DEFAULT_HASH GIT_DEFAULT_REF_FORMAT GIT_TEMPLATE_DIR GIT_ATTR_SOURCE GIT_CURL_VERBOSE GIT_TRACE \
    GIT_TRACE_CURL GIT_TRACE_PACKET GIT_TRANSFER_TRACE GIT_LFS_SKIP_PUSH GIT_LFS_PROGRESS LANGUAGE";

const FORCED: &[(&str, &str)] = &[
    ("LC_ALL", "C"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_ALLOW_PROTOCOL", "file:https:ssh"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_LFS_FORCE_PROGRESS", "1"),
];

/// Git drops `-c` settings before it starts the far side of a local transport, so a remote's hooks still run.
const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "protocol.version=2",
    "color.ui=false",
    // Git runs only where the operator pointed it, never in a folder that a checkout could have brought.
    "safe.bareRepository=all",
];

/// How a [`Shelf`](crate::Shelf) runs git.
#[derive(Clone)]
pub struct Options {
    stall_timeout: Duration,
    overall_timeout: Duration,
    env: Vec<(OsString, OsString)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            stall_timeout: Duration::from_mins(2),
            overall_timeout: Duration::from_hours(2),
            env: Vec::new(),
        }
    }
}

impl Options {
    /// Longer than any host runs, and short enough to add to a clock.
    const FOREVER: Duration = Duration::from_hours(24 * 365 * 30);

    /// How long a remote may stay silent before git is stopped. Two minutes by default.
    #[must_use]
    pub fn stall_timeout(mut self, limit: Duration) -> Self {
        self.stall_timeout = limit.min(Self::FOREVER);
        self
    }

    /// How long any one git command may take. Two hours by default.
    #[must_use]
    pub fn overall_timeout(mut self, limit: Duration) -> Self {
        self.overall_timeout = limit.min(Self::FOREVER);
        self
    }

    /// Adds a variable to git's environment, such as `GIT_CONFIG_GLOBAL` or `GIT_SSH_COMMAND`.
    #[must_use]
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The environment is left out: it may hold a token.
        f.debug_struct("Options")
            .field("stall_timeout", &self.stall_timeout)
            .field("overall_timeout", &self.overall_timeout)
            .finish_non_exhaustive()
    }
}

#[derive(Debug)]
pub(crate) struct Git {
    options: Options,
    pub lender: RwLock<Option<Lender>>,
}

impl Git {
    /// Puts ssh in batch mode, unless the operator has an ssh command of their own. That one cannot prompt
    /// either, having neither a terminal nor an askpass program.
    pub async fn new(options: Options) -> Result<Self> {
        let is_set =
            |name: &&str| std::env::var_os(name).is_some() || options.env.iter().any(|(n, _)| n == name);
        let in_env = ["GIT_SSH_COMMAND", "GIT_SSH"].iter().any(is_set);
        let git = Self { options, lender: RwLock::default() };
        let configured =
            git.within(Path::new("/"), "config").args(["--get", "core.sshCommand"]).output().await?;
        if in_env || configured.success {
            return Ok(git);
        }
        Ok(Self { options: git.options.env("GIT_SSH_COMMAND", "ssh -o BatchMode=yes"), ..git })
    }

    /// A command on one of the host's bare repositories.
    pub fn bare(&self, git_dir: &Path, action: &'static str) -> Invocation {
        let mut invocation = self.within(git_dir, action);
        invocation.command.arg("--git-dir").arg(git_dir);
        invocation
    }

    /// A command that finds its repository from a folder.
    pub fn within(&self, dir: &Path, action: &'static str) -> Invocation {
        let mut command = Command::new("git");
        command.envs(self.options.env.iter().map(|(name, value)| (name, value)));
        for name in REMOVED.split_whitespace() {
            command.env_remove(name);
        }
        command.envs(FORCED.iter().copied()).current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped());
        command.arg("-C").arg(dir).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        let limits = Limits { overall: self.options.overall_timeout, stall: None };
        let stall_timeout = self.options.stall_timeout;
        let lender = self.lender.read().clone();
        Invocation { command, action, args: Vec::new(), limits, stall_timeout, lender, remote: None }
    }
}

/// One git command, being put together.
pub(crate) struct Invocation {
    command: Command,
    action: &'static str,
    args: Vec<OsString>,
    limits: Limits,
    stall_timeout: Duration,
    lender: Option<Lender>,
    remote: Option<url::Url>,
}

impl Invocation {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    /// Overrides a setting, whatever the operator's config says.
    pub fn set(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut setting = OsString::from(format!("{key}="));
        setting.push(value);
        self.command.arg("-c").arg(setting);
        self
    }

    /// Like [`Self::set`], for a key that may hold an equals sign. The value is that of a variable.
    pub fn set_from_env(mut self, key: &str, variable: &str) -> Self {
        self.command.arg(format!("--config-env={key}={variable}"));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    /// Gives the command these bytes to read, by way of a file in `dir`.
    pub fn input(self, bytes: impl AsRef<[u8]>, dir: &Path) -> Result<Self> {
        let mut file = tempfile::tempfile_in(dir).at(dir)?;
        file.write_all(bytes.as_ref()).and_then(|()| file.rewind()).at(dir)?;
        Ok(self.stdin(file))
    }

    pub fn stdout(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Marks the command as one that talks to `url`, and so may hang or need a token.
    pub fn talking_to(mut self, url: &str) -> Self {
        self.limits.stall = Some(self.stall_timeout);
        let Ok(url) = url::Url::parse(url) else { return self };
        if url.scheme() == "http" && threadwright_support::is_loopback(&url) {
            self.command.env("GIT_ALLOW_PROTOCOL", "file:https:ssh:http");
        }
        Self { remote: Some(url).filter(|url| url.scheme().starts_with("http")), ..self }
    }

    /// Runs the command. A failure or a timeout is an error that names its cause.
    pub async fn run(self) -> Result<Output> {
        self.run_with(&mut |_| {}).await
    }

    pub async fn run_with(self, on_progress: OnProgress<'_>) -> Result<Output> {
        let action = self.action;
        let output = self.spawn(on_progress).await?;
        if output.success { Ok(output) } else { Err(diagnose(action, &output)) }
    }

    /// Runs the command and leaves its exit status to the caller.
    pub async fn output(self) -> Result<Output> {
        self.spawn(&mut |_| {}).await
    }

    async fn spawn(mut self, on_progress: OnProgress<'_>) -> Result<Output> {
        let action = self.action;
        tracing::debug!(action, "running git");
        let loan = match self.lender.take().zip(self.remote.take()) {
            Some((lender, url)) => lender.token_for(url).await,
            None => Ok(None),
        };
        if let Ok(Some(token)) = &loan {
            self = token.lend(self);
        }
        self.command.args(action.split(' ')).args(self.args);
        let result = process::run(self.command, self.limits, on_progress).await;
        let mut output = result.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::GitMissing(error),
            _ => Error::Git { action, detail: error.to_string() },
        })?;
        match loan {
            Ok(Some(token)) => token.hide(&mut output),
            // A public repository needs no token, so the lack of one matters only now.
            Err(why) if !output.success => output.stderr += &format!("\n{why}"),
            _ => {}
        }
        Ok(output)
    }
}
