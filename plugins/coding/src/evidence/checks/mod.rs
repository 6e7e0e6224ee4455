//! Checks that the host runs: the operator's commands, on a clean checkout of one commit, in a new sandbox.
//!
//! First comes the verdict, which needs the base only where something fails. Then comes the replay, which says what
//! the job did to the tests. Each is stored when it ends, so a restart repeats neither.

mod blame;
mod kept;
mod lines;
mod record;
mod replay;
mod results;
mod running;

use std::collections::BTreeMap;

use serde_json::json;
use threadwright_host::Tx;

pub(crate) use record::{CheckData, CheckRun, have_failed, stored};

use self::record::Outcome;
use self::running::{Checker, Purpose, Ran};
use crate::assignment::{Interrupt, Runner};
use crate::model::{self, CommitRange, Event, Failure, Job, Work};
use crate::store::journal;
use crate::workspace::recipe::RepoEnvironment;

/// By command, how the checks ran on the base.
type Known = BTreeMap<String, kept::Kept>;

/// Runs what this commit has not had, and says whether the worker was sent back to repair it.
pub(crate) async fn judge(runner: &Runner<'_>, job: &Job, span: CommitRange) -> Result<bool, Interrupt> {
    // Nobody could say what a result holds for if the settings changed while it was made.
    for _ in 0..3 {
        if let Some(is_sent_back) = Box::pin(judge_unchanged(runner, job, span)).await? {
            return Ok(is_sent_back);
        }
    }
    let why = "The repository's settings or private files changed each time that the checks ran. \
               `job_check` tries again.";
    Err(Failure::new(why).into())
}

/// `None` if the settings changed meanwhile.
async fn judge_unchanged(
    runner: &Runner<'_>,
    job: &Job,
    span: CommitRange,
) -> Result<Option<bool>, Interrupt> {
    let core = runner.core;
    let read_stored = || {
        let reader = core.clone();
        let owner = job.clone();
        core.host.read(move |sql| stored(&reader, sql, &owner, span.tip))
    };
    let is_settled = read_stored().await?.is_some_and(|run| !run.is_replay_due);
    if is_settled || RepoEnvironment::of(core, &job.repo).await?.checks.is_empty() {
        return Ok(Some(false));
    }
    runner.unless_cut(Box::pin(runner.bring_toolchains(job))).await?;
    let recipe = RepoEnvironment::of(core, &job.repo).await?;
    let has_changed = async || RepoEnvironment::of(core, &job.repo).await.map(|now| now != recipe);
    let commands = in_scope(runner, job, span, &recipe).await?;
    let checker = Checker { runner, job: job.based_on(span.base), span, recipe: &recipe, commands };
    // Whoever asks for the checks again may doubt the base's results too.
    let is_asked_for = job.turn.purpose == model::Purpose::Checks;
    let mut on_base = checker.kept_for(span.base.filter(|_| !is_asked_for)).await?;

    let mut run = match read_stored().await? {
        Some(run) => run,
        None => {
            let run = Box::pin(checker.verdict(&mut on_base)).await?;
            if has_changed().await? {
                return Ok(None);
            }
            if checker.store_verdict(run.clone()).await? {
                return Ok(Some(true));
            }
            run
        }
    };
    if run.is_replay_due {
        match Box::pin(checker.replay(&mut run, on_base)).await {
            // The verdict stands, and the push needs a card.
            Err(Interrupt::Failed(failure)) if !core.host.is_stopping() => {
                tracing::warn!(output = failure.output, "the tests were not replayed: {}", failure.why);
                run.is_replay_incomplete = true;
            }
            outcome => outcome?,
        }
        if has_changed().await? {
            return Ok(None);
        }
        checker.store_replay(CheckRun { is_replay_due: false, ..run }).await?;
    }
    Ok(Some(false))
}

/// The commands of the checks that the changed files call for.
async fn in_scope(
    runner: &Runner<'_>,
    job: &Job,
    span: CommitRange,
    recipe: &RepoEnvironment,
) -> Result<Vec<String>, Failure> {
    let changes = runner.core.commits_of(job).await?.changes(span.base, span.tip, 0).await?;
    let paths = || changes.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
    let mut commands = Vec::new();
    for check in &recipe.checks {
        let scope = check.scope()?;
        if check.paths.is_empty() || paths().any(|path| scope.is_match(path)) {
            commands.push(check.run.clone());
        }
    }
    Ok(commands)
}

impl Checker<'_> {
    async fn verdict(&self, on_base: &mut Known) -> Result<CheckRun, Interrupt> {
        let mut run =
            CheckRun { out_of_scope: self.recipe.checks.len() - self.commands.len(), ..CheckRun::default() };
        if self.commands.is_empty() {
            return Ok(run);
        }
        self.runner.live.phase("Checking");
        let series = self.run(Some(self.span), &self.commands, Purpose::Verdict(on_base)).await?;
        // What a job's commit does not give says nothing of whether a check gives results.
        self.keep(self.span.tip, series.checks.iter().filter(|ran| ran.collected.results.is_some())).await?;

        let has_failure = |ran: &&Ran| {
            let names_one = ran.collected.results.as_ref().is_some_and(|it| it.failed().next().is_some());
            names_one || (!ran.step.exit_ok && ran.excused.is_empty())
        };
        let failed: Vec<_> =
            series.checks.iter().filter(has_failure).map(|ran| ran.command.clone()).collect();
        let base_sets_up = self.complete_base(on_base, &failed, !series.has_set_up()).await?;
        if let Some(setup) = &series.setup {
            let outcome = self.outcome(setup, None).await;
            run.outcomes.push(Outcome {
                is_setup: true,
                fails_on_base: !outcome.exit_ok && !base_sets_up,
                ..outcome
            });
        }
        for ran in &series.checks {
            run.outcomes.push(self.outcome(ran, on_base.get(&ran.command)).await);
        }
        run.is_replay_due = !self.worth_replaying(&run, &self.parting().await?).await?.is_empty();
        Ok(run)
    }

    /// Says whether the worker was sent back.
    async fn store_verdict(&self, run: CheckRun) -> Result<bool, Interrupt> {
        let Self { job, span, .. } = self;
        let core = self.runner.core.clone();
        let may_repair = job.turn.needs_worker()
            && matches!(job.work, Work::Task { .. })
            && job.turn.repairs < core.repo_config(&job.repo).repairs;
        let repair = run.repair_request().filter(|_| may_repair);
        let id = job.id;
        let sha = span.tip;
        let recipe = self.recipe.clone();
        let store = move |tx: &Tx<'_>| {
            run.store(tx, id, sha, &recipe)?;
            tx.audit(None, "job.checked", json!({ "job": id, "sha": sha, "passed": run.has_passed() }))?;
            let mut job = Job::load(tx, id)?;
            job.turn.starts = 0;
            let Some(request) = repair.filter(|_| job.phase().is_done()) else {
                return job.save(tx).map(|()| false);
            };
            journal::tell(tx, id, &request)?;
            core.apply(tx, &mut job, Event::SendBack).map(|()| true)
        };
        Ok(self.runner.core.host.write_retrying(store).await?)
    }

    async fn store_replay(&self, run: CheckRun) -> Result<(), Interrupt> {
        let id = self.job.id;
        let sha = self.span.tip;
        let recipe = self.recipe.clone();
        let store = move |tx: &Tx<'_>| {
            run.store(tx, id, sha, &recipe)?;
            tx.audit(
                None,
                "job.tests_replayed",
                json!({ "job": id, "sha": sha, "tests": run.tests_data() }),
            )?;
            Job::change(tx, id, |job| job.turn.starts = 0).map(drop)
        };
        Ok(self.runner.core.host.write_retrying(store).await?)
    }
}
