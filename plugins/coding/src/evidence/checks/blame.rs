//! Who is to blame for a check that fails: the job, the base, or nobody can tell.

use threadwright_environment::{Findings, Tree, Unreached, unreached};

use super::kept::Kept;
use super::record::Outcome;
use super::running::{Checker, Ran};
use crate::evidence::tree::from_files;
use crate::words;

/// The worker is shown the output of so many broken tests.
const MOST_OUTPUTS: usize = 10;
/// How pytest, Vitest and Jest say that a run fails for more than its tests.
const OTHER_FAILURES: [&str; 5] = [
    "FAIL Required test coverage",
    "Unhandled Error",
    "Unhandled Rejection",
    "does not meet global threshold",
    "coverage threshold for",
];

impl Checker<'_> {
    /// `base` is how the same check ran on the base, if it has.
    pub async fn outcome(&self, ran: &Ran, base: Option<&Kept>) -> Outcome {
        let tests = Findings::compare(&ran.run(), base.map(|base| &base.run));
        // A test that the job broke counts whatever the exit code, which a pipe can hide.
        let exit_ok = (ran.step.exit_ok || !ran.excused.is_empty()) && tests.broken.is_empty();
        let mut outcome = Outcome {
            command: ran.command.clone(),
            exit_ok,
            status: ran.step.status.clone(),
            time: ran.time,
            log: if exit_ok { String::new() } else { ran.step.log.clone() },
            known_failures: if exit_ok { ran.excused.clone() } else { Vec::new() },
            is_flaky: ran.is_flaky,
            unread: ran.collected.problem.clone(),
            broken_output: output_of_broken(ran, &tests),
            tests,
            ..Outcome::default()
        };
        let has_lost_results = |base: &Kept| base.run.results.is_some() && ran.collected.results.is_none();
        if let Some(base) = base.filter(|base| !exit_ok && !base.run.exit_ok && !has_lost_results(base))
            && outcome.tests.broken.is_empty()
        {
            outcome.fails_on_base = true;
            outcome.not_compared = self.why_not_compared(ran, base, &outcome.tests).await;
            outcome.fails_as_on_base = outcome.not_compared.is_none();
        }
        outcome
    }

    /// `None` if all that is wrong with the run is tests that fail on the base too.
    async fn why_not_compared(&self, ran: &Ran, base: &Kept, tests: &Findings) -> Option<String> {
        let (Some(results), Some(base_results)) = (&ran.collected.results, &base.run.results) else {
            return Some("there are no per-test results".to_owned());
        };
        let why = match () {
            () if results.is_cut_short || base_results.is_cut_short => "its runner crashed".to_owned(),
            () if tests.failing_on_base.is_empty() && tests.flaky.is_empty() => {
                "it names no test that fails".to_owned()
            }
            () if !tests.failing.is_empty() || tests.passed == Some(0) => {
                "its tests do not get to run".to_owned()
            }
            () if ran.step.status != base.status => format!("on the base it ends with {}", base.status),
            () if OTHER_FAILURES.iter().any(|it| ran.step.log.contains(it)) => {
                "more than its tests fail".to_owned()
            }
            () if !tests.removed.is_empty() => "some of the base's tests did not run".to_owned(),
            () => match self.unreached(ran).await? {
                Unreached::Step(step) => format!("it may never get to `{}`", words::first_line(&step, 60)),
                Unreached::OtherTests => "it stops at a failing test, so the rest never run".to_owned(),
            },
        };
        Some(why)
    }

    /// What a failing test may keep the check from doing.
    async fn unreached(&self, ran: &Ran) -> Option<Unreached> {
        let check = ran.command.clone();
        let output = ran.step.log.clone();
        if ran.collected.are_own {
            // Its scripts are a harness of its own, whose steps cannot be told from its tests.
            let stops_at_a_failure = check.contains("&&") || check.contains("set -e");
            return unreached(&Tree::default(), &check, &output).filter(|_| stops_at_a_failure);
        }
        let repo = self.runner.core.repo(&self.job.repo).ok();
        let Some((repo, base)) = repo.zip(self.span.base) else { return Some(Unreached::OtherTests) };
        let read = from_files(&repo, base, move |tree| unreached(tree, &check, &output));
        read.await.unwrap_or(Some(Unreached::OtherTests))
    }
}

fn output_of_broken(ran: &Ran, tests: &Findings) -> String {
    let Some(results) = &ran.collected.results else { return String::new() };
    let tell = |(place, name): (usize, &String)| match results.outputs.get(name) {
        Some(output) if place < MOST_OUTPUTS && !output.is_empty() => format!("\nFAILED {name}\n{output}\n"),
        _ => format!("\nFAILED {name}"),
    };
    tests.broken.first.iter().enumerate().map(tell).collect()
}
