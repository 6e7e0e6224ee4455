//! A command to run inside, and what came of it.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::Exit;

pub(crate) type OutputCallback = Box<dyn FnMut(&[u8]) + Send + Sync>;

/// A command for [`Sandbox::run`](crate::Sandbox::run) or [`Sandbox::spawn`](crate::Sandbox::spawn).
#[must_use]
pub struct Command {
    pub(crate) argv: Vec<OsString>,
    pub(crate) cwd: PathBuf,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) stdin: Vec<u8>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) merge_output: bool,
    pub(crate) output_limit: usize,
    pub(crate) on_output: Option<OutputCallback>,
}

impl Command {
    /// A program, looked up on the sandbox's `PATH`. It starts in the workspace, with no timeout.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self {
            argv: vec![program.into()],
            cwd: PathBuf::new(),
            env: Vec::new(),
            stdin: Vec::new(),
            timeout: None,
            merge_output: false,
            output_limit: 1 << 20,
            on_output: None,
        }
    }

    /// A script for bash. Further arguments become `$1`, `$2` and so on.
    ///
    /// It is not on the shell's command line, where its own `pgrep -f` or `pkill -f` would find it.
    pub fn bash(script: impl AsRef<str>) -> Self {
        let shell = Self::new("bash").args(["-c", r#"eval "$_0""#, "bash"]);
        shell.env("_0", format!("unset _0; {}", script.as_ref()))
    }

    /// Adds an argument.
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.argv.push(arg.into());
        self
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.argv.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets the folder to start in. A relative one starts at the workspace.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = folder.into();
        self
    }

    /// Sets a variable for this command alone.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets several variables for this command alone.
    pub fn envs(mut self, pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.env.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Sets what the command reads. For `spawn`, this comes before what is written to the process.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    /// Kills the command, with the processes that it started, once it has run for this long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Sends standard error to standard output, in the order written.
    pub fn merge_output(mut self) -> Self {
        self.merge_output = true;
        self
    }

    /// Sets how many bytes of each stream are kept: half from its start, half from its end. 1 MiB by default.
    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = bytes;
        self
    }

    /// Calls back with each piece of either stream as it arrives. Pieces may split lines and characters.
    /// An earlier callback is still called.
    pub fn on_output(mut self, mut callback: impl FnMut(&[u8]) + Send + Sync + 'static) -> Self {
        let mut earlier = self.on_output.take();
        self.on_output = Some(Box::new(move |bytes| {
            earlier.iter_mut().for_each(|earlier| earlier(bytes));
            callback(bytes);
        }));
        self
    }
}

/// What came of a command.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Output {
    /// How it ended.
    pub exit: Exit,
    /// Its standard output, and standard error too if they were merged.
    pub stdout: Captured,
    /// Its standard error.
    pub stderr: Captured,
}

impl Output {
    /// Whether the command exited with code 0.
    pub fn success(&self) -> bool {
        self.exit.success()
    }
}

/// The start and the end of a stream.
#[derive(Clone)]
pub struct Captured {
    limit: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted: u64,
}

impl Captured {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, head: Vec::new(), tail: VecDeque::new(), omitted: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(self.limit / 2 - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.limit - self.limit / 2);
        self.tail.drain(..excess);
        self.omitted += excess as u64;
    }

    /// How many bytes were left out of the middle.
    pub fn omitted(&self) -> u64 {
        self.omitted
    }

    /// The bytes that were kept: the whole stream, if none were omitted.
    pub fn bytes(&self) -> Vec<u8> {
        let (first, second) = self.tail.as_slices();
        [&self.head, first, second].concat()
    }

    /// The stream as text, with a line that counts the omitted bytes in their place.
    pub fn text(&self) -> String {
        let bytes = self.bytes();
        if self.omitted == 0 {
            return String::from_utf8_lossy(&bytes).into_owned();
        }
        let (head, tail) = bytes.split_at(self.head.len());
        let head = String::from_utf8_lossy(head);
        let tail = String::from_utf8_lossy(tail);
        format!("{head}\n[... {} bytes omitted ...]\n{tail}", self.omitted)
    }
}

impl fmt::Debug for Captured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Captured;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn keeps_the_start_and_the_end(pieces in any::<Vec<Vec<u8>>>(), limit in 0..4000usize) {
            let mut captured = Captured::new(limit);
            pieces.iter().for_each(|piece| captured.push(piece));
            let mut expected = pieces.concat();
            let omitted = expected.len().saturating_sub(limit);
            if omitted > 0 {
                expected.drain(limit / 2..limit / 2 + omitted);
            }
            prop_assert_eq!((captured.bytes(), captured.omitted()), (expected, omitted as u64));
        }
    }
}
