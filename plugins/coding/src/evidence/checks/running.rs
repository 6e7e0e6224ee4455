//! Runs setup and checks on a clean checkout of one commit.

use std::collections::BTreeMap;
use std::time::Duration;

use threadwright_environment::Run;
use threadwright_worker::sandbox::{self, Command};

use super::kept::Kept;
use super::results::{Collected, Collector, Options};
use crate::assignment::{Interrupt, Runner};
use crate::live::Printed;
use crate::model::{CommitRange, Failure, Job};
use crate::words;
use crate::workspace::Checkout;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::step::Step;

/// Why commands are run, which says what is worth a second run.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    /// On the job's commit. It has what is known of the base already.
    Verdict(&'a BTreeMap<String, Kept>),
    Base,
    /// The job's tests on the base's code, where failures are expected.
    TestsOnBase,
    BaseTestsOnJob,
}

/// One command, as it last ran.
pub(super) struct Ran {
    pub command: String,
    pub step: Step,
    pub time: Duration,
    pub collected: Collected,
    /// Whether it failed, and then passed.
    pub is_flaky: bool,
    /// The tests that failed, if an owner accepted the check with those failing.
    pub excused: Vec<String>,
}

impl Ran {
    pub fn run(&self) -> Run {
        Run { exit_ok: self.step.exit_ok, results: self.collected.results.clone() }
    }

    fn failed_tests(&self) -> Vec<&String> {
        self.collected.results.iter().flat_map(|results| results.failed()).collect()
    }

    fn is_worth_a_second_run(&self, purpose: Purpose<'_>) -> bool {
        let failed = self.failed_tests();
        let may_differ = match purpose {
            Purpose::Verdict(base) => {
                let on_base = base.get(&self.command).and_then(|kept| kept.run.results.as_ref());
                let is_known = |name: &&String| on_base.is_some_and(|it| it.has_failed(name));
                self.excused.is_empty() && (failed.is_empty() || !failed.iter().all(is_known))
            }
            Purpose::Base | Purpose::BaseTestsOnJob => !failed.is_empty(),
            Purpose::TestsOnBase => false,
        };
        !self.step.exit_ok && self.step.has_exited && may_differ
    }
}

pub(super) struct Series {
    /// `None` if there is none, or a snapshot stands for it.
    pub setup: Option<Ran>,
    /// Empty if setup failed.
    pub checks: Vec<Ran>,
}

impl Series {
    pub fn has_set_up(&self) -> bool {
        self.setup.as_ref().is_none_or(|setup| setup.step.exit_ok)
    }
}

/// The checks of one job's commits.
pub(super) struct Checker<'a> {
    pub runner: &'a Runner<'a>,
    /// Based on the span's base.
    pub job: Job,
    pub span: CommitRange,
    pub recipe: &'a RepoEnvironment,
    /// Those that the changed files call for, in their order.
    pub commands: Vec<String>,
}

impl Checker<'_> {
    /// Runs at a span's tip, or with none at the base.
    pub async fn run(
        &self,
        span: Option<CommitRange>,
        commands: &[String],
        purpose: Purpose<'_>,
    ) -> Result<Series, Interrupt> {
        let clean = self.runner.start_clean(&self.job, span, self.recipe).await?;
        let checkout = &clean.checkout;
        let steps = async {
            let mut series = Series { setup: None, checks: Vec::new() };
            let needs_setup = clean.fill().await?;
            if let Some(setup) = self.recipe.setup.as_ref().filter(|_| needs_setup) {
                series.setup = Some(self.run_once(checkout, setup, Vec::new(), &Printed::default()).await?);
            }
            if series.has_set_up() {
                let collector = Collector::install(self.runner.core, checkout).await?;
                for command in commands {
                    series.checks.push(self.run_check(checkout, &collector, command, purpose).await?);
                }
            }
            Ok(series)
        };
        let series = self.runner.unless_cut(Box::pin(steps)).await;
        clean.remove().await;
        series
    }

    async fn run_check(
        &self,
        checkout: &Checkout,
        collector: &Collector<'_>,
        command: &str,
        purpose: Purpose<'_>,
    ) -> Result<Ran, Failure> {
        let is_replay = matches!(purpose, Purpose::TestsOnBase | Purpose::BaseTestsOnJob);
        let options = if is_replay { Options::GoingOn } else { Options::Results };
        let first = self.run_and_collect(checkout, collector, command, options).await?;
        if !first.is_worth_a_second_run(purpose) || !collector.undo().await {
            return Ok(first);
        }
        // If no test failed, the host's own options may be the cause.
        let options = if first.failed_tests().is_empty() { Options::None } else { options };
        let mut second = self.run_and_collect(checkout, collector, command, options).await?;
        if !second.step.exit_ok && second.collected.results.is_none() {
            return Ok(first);
        }
        second.is_flaky = second.step.exit_ok;
        second.collected.results = match (first.collected.results, second.collected.results) {
            (Some(earlier), Some(later)) => Some(earlier.and_again(&later)),
            (earlier, later) => earlier.or(later),
        };
        Ok(second)
    }

    async fn run_and_collect(
        &self,
        checkout: &Checkout,
        collector: &Collector<'_>,
        command: &str,
        options: Options,
    ) -> Result<Ran, Failure> {
        // If an earlier check has ended the sandbox, running this one says so.
        let variables = collector.begin(options).await.unwrap_or_default();
        let printed = Printed::default();
        let mut ran = self.run_once(checkout, command, variables, &printed).await?;
        if ran.step.has_exited {
            ran.collected = collector.collect(&printed).await?;
        }
        if let Some(known) = self.recipe.known_failures.get(command).filter(|_| !ran.step.exit_ok) {
            ran.step.read_tests(self.runner.core, &printed).await;
            ran.excused = known.explain(&ran.step).unwrap_or_default().to_vec();
        }
        Ok(ran)
    }

    async fn run_once(
        &self,
        checkout: &Checkout,
        command: &str,
        variables: Vec<(String, String)>,
        printed: &Printed,
    ) -> Result<Ran, Failure> {
        let Runner { core, live, .. } = self.runner;
        live.step(format!("check: {}", words::first_line(&core.redact(command), 90)));
        let before = live.now().worked();
        let limit = live.after_working(checkout.config.check_timeout);
        let script = Command::bash(command).envs(variables);
        let run = Step::run_command(core, &checkout.sandbox, script, printed, limit);
        let step = match live.showing(printed, run).await {
            Ok(step) => step,
            Err(sandbox::Error::Ended(ended)) if !matches!(ended, sandbox::Ended::NodeLost { .. }) => {
                Step::of_ended_sandbox(&ended)
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Ran {
            command: command.to_owned(),
            step,
            time: Duration::from_millis(live.now().worked().saturating_sub(before).as_millis() as u64),
            collected: Collected::default(),
            is_flaky: false,
            excused: Vec::new(),
        })
    }
}
