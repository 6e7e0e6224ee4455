//! Runs one command of setup or of the checks, and reads what its tests said.

use serde::{Deserialize, Serialize};
use threadwright_environment::{TestRun, read_test_output};
use threadwright_worker::sandbox::{self, Command, Exit, Sandbox};

use crate::context::Core;
use crate::live::{KEPT_BYTES, Printed};

/// Errors are usually at the end, so the tail of a log gets most of the room.
const LOG_HEAD: usize = 8_000;
const LOG_TAIL: usize = 22_000;

/// How a command ended.
pub(crate) struct Step {
    pub exit_ok: bool,
    /// Whether it came to its end by itself, rather than by a signal or a limit.
    pub has_exited: bool,
    pub status: String,
    /// The head and tail of its output, redacted.
    pub log: String,
    /// `None` if they have not been read, or the output shows none.
    pub tests: Option<TestRun>,
}

impl Step {
    /// Runs a script until it exits or `limit` resolves.
    pub async fn run(
        core: &Core,
        sandbox: &Sandbox,
        script: &str,
        printed: &Printed,
        limit: impl Future<Output = ()>,
    ) -> Result<Self, sandbox::Error> {
        Self::run_command(core, sandbox, Command::bash(script), printed, limit).await
    }

    pub async fn run_command(
        core: &Core,
        sandbox: &Sandbox,
        command: Command,
        printed: &Printed,
        limit: impl Future<Output = ()>,
    ) -> Result<Self, sandbox::Error> {
        let sink = printed.clone();
        let command = command.merge_output().output_limit(0).on_output(move |bytes| sink.push(bytes));
        let exit = tokio::select! {
            output = sandbox.run(command) => output?.exit,
            () = limit => Exit::TimedOut,
        };
        let log = head_and_tail(core.redact(&printed.end(KEPT_BYTES)));
        let has_exited = matches!(exit, Exit::Code(_));
        Ok(Self { exit_ok: exit.success(), has_exited, status: exit.to_string(), log, tests: None })
    }

    pub fn of_ended_sandbox(why: &sandbox::Ended) -> Self {
        let status = "its sandbox ended".to_owned();
        Self { exit_ok: false, has_exited: false, status, log: why.to_string(), tests: None }
    }

    /// Fills in `tests` from all that was printed. That is slow enough to need a thread of its own.
    pub async fn read_tests(&mut self, core: &Core, printed: &Printed) {
        let core = core.clone();
        let printed = printed.clone();
        let read =
            tokio::task::spawn_blocking(move || read_test_output(&core.redact(&printed.end(KEPT_BYTES))));
        self.tests = read.await.unwrap_or_default();
    }
}

fn head_and_tail(output: String) -> String {
    if output.len() <= LOG_HEAD + LOG_TAIL {
        return output;
    }
    let head = &output[..output.floor_char_boundary(LOG_HEAD)];
    let tail = &output[output.ceil_char_boundary(output.len() - LOG_TAIL)..];
    format!("{head}\n[{} bytes left out]\n{tail}", output.len() - head.len() - tail.len())
}

/// How a test suite failed on the untouched default branch, when its environment was proven.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct KnownFailures {
    pub failing: Vec<String>,
    failed: usize,
    passed: usize,
    status: String,
}

impl KnownFailures {
    /// `None` unless the step failed with a few named tests among many that passed.
    pub fn of(step: &Step) -> Option<Self> {
        let tests = step.tests.as_ref().filter(|tests| !step.exit_ok && !tests.failing.is_empty())?;
        let few = (tests.passed / 10).clamp(3, 50).min(tests.passed);
        (step.has_exited && tests.failed.max(tests.failing.len()) <= few).then(|| Self {
            failing: tests.failing.clone(),
            failed: tests.failed,
            passed: tests.passed,
            status: step.status.clone(),
        })
    }

    /// The tests that failed in a step, if they are all that is wrong with it, and are all among these.
    pub fn explain<'a>(&self, step: &'a Step) -> Option<&'a [String]> {
        let tests = step.tests.as_ref().filter(|tests| !tests.failing.is_empty())?;
        let are_known = tests.failing.iter().all(|name| self.failing.contains(name));
        let fixed = self.failing.len().saturating_sub(tests.failing.len());
        // A suite that crashes halfway names no new failure, but passes fewer.
        let is_no_worse =
            tests.failed + fixed <= self.failed.max(self.failing.len()) && tests.passed >= self.passed;
        (are_known && is_no_worse && step.status == self.status).then_some(&tests.failing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(status: &str, passed: usize, failed: usize, failing: &[&str]) -> Step {
        let failing = failing.iter().map(|name| (*name).to_owned()).collect();
        let tests = Some(TestRun { passed, failed, failing });
        Step {
            exit_ok: false,
            has_exited: status != "timed out",
            status: status.to_owned(),
            log: String::new(),
            tests,
        }
    }

    #[test]
    fn known_failures_explain_only_a_run_that_is_no_worse() {
        let known = KnownFailures::of(&step("exit code 1", 40, 2, &["a", "b"])).unwrap();
        let cases = [
            (step("exit code 1", 40, 2, &["a", "b"]), true),
            (step("exit code 1", 45, 1, &["a"]), true),
            (step("exit code 1", 40, 2, &["a", "c"]), false),
            (step("exit code 1", 40, 2, &["a"]), false),
            (step("exit code 1", 40, 3, &["a", "b"]), false),
            (step("exit code 1", 12, 2, &["a", "b"]), false),
            (step("exit code 1", 42, 0, &[]), false),
            (step("timed out", 40, 2, &["a", "b"]), false),
        ];
        for (number, (step, expected)) in cases.iter().enumerate() {
            assert_eq!(known.explain(step).is_some(), *expected, "case {number}");
        }
    }

    #[test]
    fn many_or_unnamed_failures_are_not_taken_as_known() {
        let steps = [
            step("exit code 1", 0, 1, &["a"]),
            step("exit code 1", 20, 4, &["a", "b", "c", "d"]),
            step("exit code 1", 20, 1, &[]),
            step("timed out", 20, 1, &["a"]),
        ];
        assert!(steps.iter().all(|step| KnownFailures::of(step).is_none()));
    }
}
