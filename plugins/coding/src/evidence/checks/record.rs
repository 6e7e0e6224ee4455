//! The stored results of checks, and how they are shown.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use threadwright_environment::Findings;
use threadwright_host::{Json, Message, Result, Text, Tx};
use threadwright_shelf::Sha;

use crate::context::Core;
use crate::evidence::lines;
use crate::model::Job;
use crate::words;
use crate::workspace::recipe::RepoEnvironment;

const LINES_SHOWN: usize = 8;

/// A stored format: add fields, and rename nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CheckRun {
    pub outcomes: Vec<Outcome>,
    /// How many checks had no changed file in their paths.
    pub out_of_scope: usize,
    /// Whether this is only the verdict, and the tests are yet to be compared with the base's.
    pub is_replay_due: bool,
    /// Whether the base's tests could not be run to their end on the job's code.
    pub is_replay_incomplete: bool,
    /// Whether the job changes a program, and no test that passes now failed before.
    pub lacks_a_test: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Outcome {
    pub command: String,
    pub is_setup: bool,
    pub exit_ok: bool,
    pub status: String,
    pub time: Duration,
    /// The head and tail of a failure's output.
    pub log: String,
    /// Whether it fails there too, and nothing shows that the job made it worse.
    pub fails_on_base: bool,
    /// Whether all that is wrong with it is tests that fail on the base too.
    pub fails_as_on_base: bool,
    /// If it fails there too but not known to be alike, the reason.
    pub not_compared: Option<String>,
    /// The tests that failed, if it counts as passed since an owner accepted it with those failing.
    pub known_failures: Vec<String>,
    /// Whether it failed, and then passed.
    pub is_flaky: bool,
    /// Why its result files could not be read.
    pub unread: Option<String>,
    pub tests: Findings,
    /// The tests that the job broke, each with its own output.
    pub broken_output: String,
}

/// The results for a commit under the recipe and conditions that are in force now.
pub(crate) fn stored(core: &Core, sql: &Connection, job: &Job, sha: Sha) -> Result<Option<CheckRun>> {
    let recipe = RepoEnvironment::in_force(core, sql, &job.repo)?;
    let mut query =
        sql.prepare_cached("SELECT record FROM check_runs WHERE job = ? AND sha = ? AND recipe = ?")?;
    let found =
        query.query_row(params![job.id, sha.to_string(), Json(recipe)], |row| row.get(0)).optional()?;
    Ok(found.map(|Json(run)| run))
}

/// Whether the commit that the job would ship has failed them.
pub(crate) fn have_failed(core: &Core, sql: &Connection, job: &Job) -> Result<bool> {
    let Some(span) = job.shippable() else { return Ok(false) };
    Ok(stored(core, sql, job, span.tip)?.is_some_and(|run| !run.has_passed()))
}

impl Outcome {
    /// The start of what the first broken test said, or else the end of the check's output.
    fn excerpt(&self) -> String {
        let first_test = self.broken_output.split("\nFAILED ").nth(1).unwrap_or_default();
        let said: Vec<_> =
            first_test.lines().skip(1).filter(|it| !it.trim().is_empty()).take(LINES_SHOWN).collect();
        words::last_lines(&if said.is_empty() { self.log.clone() } else { said.join("\n") }, LINES_SHOWN)
    }

    fn for_worker(&self) -> String {
        if !self.broken_output.is_empty() {
            let broken = words::count(self.tests.broken.count, "test");
            return format!(
                "\n\n$ {}\nYour commits break {broken}:\n{}",
                self.command,
                self.broken_output.trim_end()
            );
        }
        let end = &self.log[self.log.ceil_char_boundary(self.log.len().saturating_sub(8_000))..];
        format!("\n\n$ {}\n{}\n[{}]", self.command, end.trim_end(), self.status)
    }
}

impl CheckRun {
    pub(super) fn store(&self, tx: &Tx<'_>, job: i64, sha: Sha, recipe: &RepoEnvironment) -> Result<()> {
        let values = params![job, sha.to_string(), Json(recipe), Json(self)];
        Ok(tx.execute("INSERT OR REPLACE INTO check_runs VALUES (?, ?, ?, ?)", values).map(drop)?)
    }

    pub fn failed(&self) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().filter(|outcome| !outcome.exit_ok)
    }

    pub fn has_passed(&self) -> bool {
        self.failed().next().is_none()
    }

    /// Whether nothing fails but tests that fail on the base too.
    pub fn fails_only_as_the_base(&self) -> bool {
        self.failed().all(|outcome| outcome.fails_as_on_base)
    }

    /// What to tell the worker, if it broke something.
    pub(super) fn repair_request(&self) -> Option<String> {
        let broken = self.failed().filter(|outcome| !outcome.fails_on_base).map(Outcome::for_worker);
        let broken = Some(broken.collect::<String>()).filter(|broken| !broken.is_empty())?;
        Some(format!(
            "From the host: on a clean checkout of your commits, this fails. Fix the cause and commit.{broken}"
        ))
    }

    /// What to tell a worker that a person has asked to fix the failures, whoever caused them.
    pub fn failures_for_worker(&self) -> String {
        let failures: String = self.failed().map(Outcome::for_worker).collect();
        format!("From the host: on a clean checkout of your commits, this fails.{failures}")
    }

    /// Adds a line for each check and what its tests say to the text, and the logs of failures to the message.
    pub fn show(&self, mut text: Text, message: Message, base: &str) -> (Text, Message) {
        text = text.line().strong(match self.has_passed() {
            true if self.outcomes.is_empty() => "No check applies",
            true => "Checks passed",
            false => "Checks failed",
        });
        for outcome in self.outcomes.iter().filter(|outcome| !outcome.is_setup || !outcome.exit_ok) {
            let (mark, blame) = match (outcome.exit_ok, outcome.fails_on_base) {
                (true, _) => ("✓ ", ""),
                (false, true) => ("✗ ", "; fails on the base too"),
                (false, false) => ("✗ ", "; this job broke it"),
            };
            let setup = if outcome.is_setup { "setup, so no check ran: " } else { "" };
            let facts = format!(" {setup}{}, {}{blame}", outcome.status, words::span_of_time(outcome.time));
            text = text.line().plain(mark).code(words::first_line(&outcome.command, 60)).plain(facts);
            if !outcome.known_failures.is_empty() {
                text = text
                    .plain("; only tests that failed already: ")
                    .then(words::names(&outcome.known_failures));
            }
        }
        text = lines::show(text, &self.lines(base));
        // The likeliest cause. The attached file has the rest.
        let unexplained = self.failed().filter(|outcome| !outcome.fails_as_on_base);
        if let Some(failure) = unexplained.min_by_key(|outcome| outcome.fails_on_base) {
            text = match failure.excerpt() {
                end if end.is_empty() => text.line().plain("It printed nothing."),
                end => text.block("", end),
            };
        }
        if self.out_of_scope > 0 {
            text = text.line().plain(format!(
                "{} not run: no changed file is in its paths.",
                words::count(self.out_of_scope, "check")
            ));
        }
        let logs: Vec<_> = self
            .failed()
            .map(|it| format!("$ {}\n{}\n[{}]\n", it.command, it.log.trim_end(), it.status))
            .collect();
        (text, if logs.is_empty() { message } else { message.file("failed-checks.txt", logs.join("\n")) })
    }

    pub fn data(&self) -> Vec<CheckData<'_>> {
        let checks = self.outcomes.iter().map(|outcome| CheckData {
            command: &outcome.command,
            setup: outcome.is_setup,
            passed: outcome.exit_ok,
            status: &outcome.status,
            seconds: outcome.time.as_secs_f64(),
            fails_on_base: outcome.fails_on_base,
            known_failures: &outcome.known_failures,
            flaky: outcome.is_flaky,
        });
        checks.collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CheckData<'a> {
    /// What ran.
    pub command: &'a str,
    /// Whether this is the setup, and not a check.
    pub setup: bool,
    /// Whether it passed.
    pub passed: bool,
    /// How it ended, in words.
    pub status: &'a str,
    /// How long it took.
    pub seconds: f64,
    /// Whether it fails on the base too, and nothing shows that the job made it worse.
    pub fails_on_base: bool,
    /// The tests that failed, if it counts as passed because an owner accepted those failures.
    pub known_failures: &'a [String],
    /// Whether it failed, and then passed.
    pub flaky: bool,
}
