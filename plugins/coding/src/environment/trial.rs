//! Tries a candidate. It is proven if setup works from clean, tests really run, and a planted fault turns them red.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use threadwright_environment::{CheckKind, Requirement, Unreached, cause_of_failure, unreached};
use threadwright_toolchains::Provided;

use super::candidate::Candidate;
use super::planting;
use super::workbench::Workbench;
use crate::evidence::preview::app;
use crate::evidence::tree::from_files;
use crate::model::Failure;
use crate::words;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::snapshot::UsedFiles;
use crate::workspace::step::{KnownFailures, Step};
use crate::workspace::{Checkout, toolchains};

/// How a candidate fared. This is stored: add fields with defaults, and rename nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Trial {
    /// What an owner is offered.
    pub recipe: RepoEnvironment,
    /// Why it is not proven, if it is not.
    pub shortfall: Option<Failure>,
    /// The exact version of each toolchain.
    pub versions: BTreeMap<String, String>,
    /// Set once setup has worked.
    pub setup_time: Option<Duration>,
    pub check_time: Duration,
    pub tests_passed: usize,
    /// The file whose fault turned the tests red.
    pub noticed: Option<String>,
    pub left_out: Vec<String>,
    pub refused_hosts: Vec<String>,
    /// Sentences for its card.
    pub notes: Vec<String>,
}

/// One check, as it ran on the untouched commit.
pub(super) struct Tried {
    pub command: String,
    /// `None` if someone gave it.
    pub kind: Option<CheckKind>,
    pub time: Duration,
    pub known: Option<KnownFailures>,
    /// Why its few failing tests cannot be excused.
    unreached: Option<Unreached>,
    step: Step,
}

impl Tried {
    fn holds(&self) -> bool {
        self.step.exit_ok || self.known.is_some()
    }

    /// How many tests passed in it, if it is a working run of tests.
    pub fn tests_passed(&self) -> usize {
        let may_test = matches!(self.kind, None | Some(CheckKind::Test));
        self.step.tests.as_ref().filter(|_| may_test && self.holds()).map_or(0, |tests| tests.passed)
    }

    /// Sentences on what its failing tests hide, if they hide anything.
    fn what_is_hidden(&self) -> String {
        match &self.unreached {
            Some(Unreached::Step(step)) => format!(
                " While a test fails, it may never get to `{}`. Mend the tests, or make each step a check of its own.",
                words::first_line(step, 80)
            ),
            Some(Unreached::OtherTests) => {
                " It stops at a failing test, so the rest never run. Mend the tests, or have it go on."
                    .to_owned()
            }
            None => String::new(),
        }
    }

    fn quoted(&self) -> String {
        format!("`{}`", words::first_line(&self.command, 80))
    }
}

impl Trial {
    pub async fn of(bench: &Workbench, candidate: &Candidate) -> Self {
        let recipe = candidate.recipe.clone().under(&bench.config);
        let mut trial = Self { recipe, notes: candidate.notes.clone(), ..Self::default() };
        // Until a fault has shown that checks see the source without it, setup runs for every check.
        let inputs = trial.recipe.setup_inputs.take();
        trial.recipe.known_failures.clear();
        match Box::pin(trial.prove(bench, candidate)).await {
            Ok(true) => trial.recipe.setup_inputs = inputs,
            Ok(false) => {}
            Err(failure) => trial.shortfall = Some(failure),
        }
        trial.refused_hosts = bench.gate.take_refused();
        if bench.withholds && !trial.is_proven() {
            let note = "A proof gets none of the config's private files, registries, forwards or secret variables. \
                        Jobs do.";
            trial.notes.push(note.to_owned());
        }
        trial
    }

    /// One that could not be carried out.
    pub fn untried(candidate: &Candidate, why: &str) -> Self {
        let recipe = RepoEnvironment { setup_inputs: None, ..candidate.recipe.clone() };
        Self { recipe, shortfall: Some(Failure::new(why)), ..Self::default() }
    }

    pub fn is_proven(&self) -> bool {
        self.shortfall.is_none()
    }

    /// Says whether a check may skip setup where none of its inputs has changed.
    async fn prove(&mut self, bench: &Workbench, candidate: &Candidate) -> Result<bool, Failure> {
        if self.recipe.setup.is_none() && self.recipe.checks.is_empty() {
            return Err(Failure::new(
                "Its files do not say how it is built or tested, in any way that the bot knows. \
                 `repo_checks` sets its setup and checks by hand.",
            ));
        }
        let mut making = bench.offer_to_share().filter(|_| self.recipe.setup.is_some());
        let toolchains = self.bring_toolchains(bench).await?;
        loop {
            let (mut checkout, missing) = bench.check_out(&self.recipe, &toolchains).await?;
            self.notes.retain(|note| !missing.contains(note));
            self.notes.extend(missing);
            checkout.start_services().await?;
            let (set_up, used) = UsedFiles::during(&checkout.sandbox, self.set_up(bench, &checkout)).await;
            set_up?;
            let may_skip_setup = self.recipe.setup.is_some()
                && self.recipe.services.is_empty()
                && !bench.holds_own_code(&checkout).await?;
            // What setup did to a server is in no snapshot.
            if making.is_some() && checkout.config.services.is_empty() {
                checkout = bench.share(checkout, &self.recipe, used).await?;
            }
            drop(making.take());

            let tried = self.run_checks(bench, &checkout, candidate).await?;
            self.try_preview(bench, &checkout).await;
            let lacks_a_build = tried.iter().any(|it| it.kind == Some(CheckKind::Build) && !it.holds());
            let kept = self.weigh(tried)?;
            if lacks_a_build {
                // The tests may have leaned on what it half built.
                checkout.sandbox.stop().await;
                continue;
            }
            let noticed = planting::plant(bench, checkout, &self.recipe, &kept).await?;
            self.notes
                .extend(noticed.missed.iter().map(|path| format!("The tests missed a fault in `{path}`.")));
            self.noticed = Some(noticed.path);
            return Ok(may_skip_setup && noticed.missed.is_empty() && !noticed.needs_setup);
        }
    }

    /// A version that cannot be had gives way to any other, unless the config asks for it.
    async fn bring_toolchains(&mut self, bench: &Workbench) -> Result<Provided, Failure> {
        let show = |line: &str| drop(bench.status.begin("Installing toolchains", line));
        let wanted = &mut self.recipe.toolchains;
        let lacks = |provided: &Provided, name: &String, version: &Requirement| {
            let is_there =
                provided.tools.iter().any(|tool| tool.name == *name && version.fits(&tool.version));
            !is_there && !bench.config.toolchains.contains_key(name)
        };
        let mut provided = toolchains::provide(&bench.core, wanted, &show).await?;
        if !provided.problems.is_empty() {
            self.notes.extend(provided.problems.clone());
            for (name, version) in wanted.iter_mut().filter(|(name, version)| lacks(&provided, name, version))
            {
                let stand_in = provided.tools.iter().find(|tool| tool.name == name);
                *version =
                    stand_in.and_then(|tool| tool.version.parse().ok()).unwrap_or_else(Requirement::any);
            }
            provided = toolchains::provide(&bench.core, wanted, &show).await?;
        }
        if !provided.problems.is_empty() {
            wanted.retain(|name, version| !lacks(&provided, name, version));
            provided = toolchains::provide(&bench.core, wanted, &show).await?;
        }
        self.versions =
            provided.tools.iter().map(|tool| (tool.name.to_string(), tool.version.clone())).collect();
        if !provided.problems.is_empty() {
            self.notes.retain(|note| !provided.problems.contains(note));
            return Err(Failure::new(provided.problems.join(" ")));
        }
        Ok(provided)
    }

    async fn set_up(&mut self, bench: &Workbench, checkout: &Checkout) -> Result<(), Failure> {
        let Some(setup) = &self.recipe.setup else {
            self.setup_time = Some(Duration::ZERO);
            return Ok(());
        };
        let (step, time) = bench.run(checkout, "Setting up", setup, bench.config.check_timeout).await?;
        if !step.exit_ok {
            return Err(Failure::with_output(
                format!("Setup failed ({}).{}", step.status, hint(&step)),
                step.log,
            ));
        }
        self.setup_time = Some(time);
        Ok(())
    }

    /// Leaves out a preview that does not start, unless the config asks for it.
    async fn try_preview(&mut self, bench: &Workbench, checkout: &Checkout) {
        let Some(preview) = self.recipe.preview.as_ref().filter(|_| bench.config.preview.is_none()) else {
            return;
        };
        bench.status.begin("Starting the web app", &format!("$ {}", preview.run));
        if let Err(failure) = app::serve(&bench.core, &checkout.sandbox, preview).await {
            self.notes.push(format!("The web app is left out: {}", failure.why));
            self.recipe.preview = None;
        }
    }

    async fn run_checks(
        &self,
        bench: &Workbench,
        checkout: &Checkout,
        candidate: &Candidate,
    ) -> Result<Vec<Tried>, Failure> {
        let mut tried = Vec::new();
        for check in &self.recipe.checks {
            let (step, time) =
                bench.run(checkout, "Running the checks", &check.run, bench.config.check_timeout).await?;
            let kind = candidate.kinds.get(&check.run).copied().filter(|_| bench.config.checks.is_none());
            let known = KnownFailures::of(&step).filter(|_| matches!(kind, None | Some(CheckKind::Test)));
            let unreached = match known {
                Some(_) => unreached_in(bench, &check.run, &step).await?,
                None => None,
            };
            let known = known.filter(|_| unreached.is_none());
            tried.push(Tried { command: check.run.clone(), kind, time, known, unreached, step });
        }
        Ok(tried)
    }

    /// Leaves out the checks that cannot pass and that the rest can do without, and returns the rest.
    fn weigh(&mut self, tried: Vec<Tried>) -> Result<Vec<Tried>, Failure> {
        self.tests_passed = tried.iter().map(Tried::tests_passed).sum();
        let is_spare = |it: &Tried| match it.kind {
            Some(CheckKind::Lint | CheckKind::Types) => true,
            Some(CheckKind::Build | CheckKind::Test) => self.tests_passed > 0,
            None => false,
        };
        let (left_out, kept): (Vec<_>, Vec<_>) =
            tried.into_iter().partition(|it| !it.holds() && is_spare(it));
        for it in left_out {
            self.notes.push(format!(
                "{} is left out: it fails on the untouched code ({}).{}",
                it.quoted(),
                it.step.status,
                it.what_is_hidden()
            ));
            self.recipe.checks.retain(|check| check.run != it.command);
            self.left_out.push(it.command);
        }
        self.check_time = kept.iter().map(|it| it.time).sum();
        self.recipe.known_failures =
            kept.iter().filter_map(|it| Some((it.command.clone(), it.known.clone()?))).collect();

        if let Some(failed) = kept.iter().find(|it| !it.holds()) {
            let counted = failed.step.tests.as_ref().filter(|tests| tests.failed > 0).map(|tests| {
                format!(" {} failed and {} passed.", words::count(tests.failed, "test"), tests.passed)
            });
            let why = format!(
                "{} fails on the untouched code ({}).{}{}",
                failed.quoted(),
                failed.step.status,
                counted.unwrap_or_else(|| hint(&failed.step)),
                failed.what_is_hidden()
            );
            return Err(Failure::with_output(why, failed.step.log.clone()));
        }
        if self.tests_passed > 0 {
            return Ok(kept);
        }
        Err(match kept.iter().rfind(|it| matches!(it.kind, None | Some(CheckKind::Test))) {
            Some(silent) => Failure::with_output(
                format!("{} passes, but its output shows no test that ran.", silent.quoted()),
                silent.step.log.clone(),
            ),
            None if kept.is_empty() => Failure::new("No tests were found, and no other check passes."),
            None => Failure::new("No tests were found. Its other checks pass."),
        })
    }
}

async fn unreached_in(bench: &Workbench, check: &str, step: &Step) -> Result<Option<Unreached>, Failure> {
    let check = check.to_owned();
    let output = words::without_colour(&step.log);
    Ok(from_files(&bench.repo, bench.commit, move |tree| unreached(tree, &check, &output)).await?)
}

/// A sentence on the cause of a step's failure, if its output shows one.
fn hint(step: &Step) -> String {
    cause_of_failure(&words::without_colour(&step.log)).map(|cause| format!(" {cause}")).unwrap_or_default()
}
