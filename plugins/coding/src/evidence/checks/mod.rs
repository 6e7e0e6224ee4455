//! Checks that the host runs: the operator's commands, on a clean checkout of one commit, in a new sandbox.

mod record;

use std::time::Duration;

use serde_json::json;
use threadwright_host::Tx;
use threadwright_worker::sandbox::{self, Command};

pub(crate) use record::{CheckRun, Outcome, have_failed, stored};

use crate::assignment::{Interrupt, Runner};
use crate::model::{CommitRange, Event, Failure, Job, Work};
use crate::store::journal;
use crate::words;
use crate::workspace::Checkout;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::snapshot::{Restored, SnapshotCache};
use crate::workspace::step::{Printed, Step};

/// Runs the checks that this commit has not had, and says whether the worker was sent back to repair it.
pub(crate) async fn judge(runner: &Runner<'_>, job: &Job, span: CommitRange) -> Result<bool, Interrupt> {
    let core = runner.core;
    let (reader, owner) = (core.clone(), job.clone());
    let known =
        core.host.read(move |sql| stored(&reader, sql, &owner, span.tip)).await.map_err(Failure::from)?;
    let recipe = RepoEnvironment::of(core, &job.repo).await.map_err(Failure::from)?;
    if recipe.checks.is_empty() || known.is_some() {
        return Ok(false);
    }
    let (run, recipe) = check_unchanged(runner, job, span).await?;
    let may_repair = job.turn.needs_worker()
        && matches!(job.work, Work::Task { .. })
        && job.turn.repairs < core.repo_config(&job.repo).repairs;
    let repair = run.repair_request().filter(|_| may_repair);
    let id = job.id;
    let sender = core.clone();
    let store = move |tx: &Tx<'_>| {
        run.store(tx, id, span.tip, &recipe)?;
        tx.audit(None, "job.checked", json!({ "job": id, "sha": span.tip, "passed": run.has_passed() }))?;
        let mut job = Job::load(tx, id)?;
        job.turn.starts = 0;
        let Some(request) = repair.filter(|_| job.phase().is_done()) else {
            return job.save(tx).map(|()| false);
        };
        journal::tell(tx, id, &request)?;
        sender.apply(tx, &mut job, Event::SendBack).map(|()| true)
    };
    Ok(core.host.write_retrying(store).await.map_err(Failure::from)?)
}

/// Runs the checks, and again if their settings changed meanwhile: nobody could say what that result holds for.
async fn check_unchanged(
    runner: &Runner<'_>,
    job: &Job,
    span: CommitRange,
) -> Result<(CheckRun, RepoEnvironment), Interrupt> {
    for _ in 0..3 {
        runner.unless_cut(Box::pin(runner.bring_toolchains(job))).await?;
        let recipe = RepoEnvironment::of(runner.core, &job.repo).await.map_err(Failure::from)?;
        let run = check(runner, job, span, &recipe).await?;
        if RepoEnvironment::of(runner.core, &job.repo).await.map_err(Failure::from)? == recipe {
            return Ok((run, recipe));
        }
    }
    let why = "The repository's settings or private files changed each time that the checks ran. `job_check` tries again.";
    Err(Failure::new(why).into())
}

async fn check(
    runner: &Runner<'_>,
    job: &Job,
    span: CommitRange,
    recipe: &RepoEnvironment,
) -> Result<CheckRun, Interrupt> {
    let in_scope = async {
        let changes = runner.core.commits_of(job).await?.changes(span.base, span.tip, 0).await?;
        let paths = || changes.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let mut commands = Vec::new();
        for check in &recipe.checks {
            let scope = check.scope()?;
            if check.paths.is_empty() || paths().any(|path| scope.is_match(path)) {
                commands.push(check.run.clone());
            }
        }
        Ok::<_, Failure>(commands)
    };
    let commands = in_scope.await?;
    let mut run = CheckRun { outcomes: Vec::new(), out_of_scope: recipe.checks.len() - commands.len() };
    if commands.is_empty() {
        return Ok(run);
    }
    runner.live.phase("Checking");
    let job = job.based_on(span.base);
    run.outcomes = in_clean_checkout(runner, &job, Some(span), recipe, &commands).await?;
    let failed: Vec<_> = run.failed().filter(|it| !it.is_setup).map(|it| it.command.clone()).collect();
    if !run.has_passed() && span.base.is_some() {
        runner.live.phase("Checking the base, to compare");
        let on_base = in_clean_checkout(runner, &job, None, recipe, &failed).await?;
        let cannot_set_up = on_base.iter().any(|it| it.is_setup && !it.exit_ok);
        for outcome in run.outcomes.iter_mut().filter(|it| !it.exit_ok) {
            let fails_alike = |it: &Outcome| it.command == outcome.command && !it.exit_ok;
            outcome.fails_on_base = cannot_set_up || on_base.iter().any(fails_alike);
        }
    }
    Ok(run)
}

/// Runs setup, unless a snapshot stands for it, and then the commands at a span's tip, or with none at the job's
/// base. Nothing here comes from the worker's sandbox: not its home, its caches or its ignored files.
async fn in_clean_checkout(
    runner: &Runner<'_>,
    job: &Job,
    span: Option<CommitRange>,
    recipe: &RepoEnvironment,
    commands: &[String],
) -> Result<Vec<Outcome>, Interrupt> {
    let folder = runner.core.job_folder(job.id).join("sandbox-checks");
    sandbox::remove_state(&folder).await.map_err(Failure::from)?;
    let snapshots = SnapshotCache::open(runner.core, job, recipe).await;
    let restored = match &snapshots {
        Some(snapshots) => snapshots.restore(job, span, &folder).await?,
        None => Restored::default(),
    };
    snapshots.iter().for_each(SnapshotCache::replenish);
    let checkout =
        Checkout::start(runner.core, job, runner.describe(job, &folder).await?.disposable()).await?;
    let steps = async {
        checkout.take_over(job, span, &restored).await?;
        if restored.is_set_up {
            checkout.steps(job).forget_setup().await?;
        } else {
            keep_downloads_only(&checkout).await?;
        }

        checkout.place_files(job).await?;
        checkout.start_services().await?;
        let mut outcomes = Vec::new();
        let setup = recipe.setup.iter().filter(|_| !restored.is_set_up);
        for (command, is_setup) in setup.map(|it| (it, true)).chain(commands.iter().map(|it| (it, false))) {
            let outcome = Outcome { is_setup, ..run_one(runner, &checkout, recipe, command).await? };
            let ends_here = is_setup && !outcome.exit_ok;
            outcomes.push(outcome);
            if ends_here {
                break;
            }
        }
        Ok(outcomes)
    };
    let outcomes = runner.unless_cut(Box::pin(steps)).await;
    checkout.sandbox.stop().await;
    if let Err(error) = sandbox::remove_state(&folder).await {
        tracing::warn!(%error, "a checkout for checks was left behind");
    }
    outcomes
}

async fn keep_downloads_only(checkout: &Checkout) -> Result<(), Failure> {
    let command = Command::bash(include_str!("downloads_only.sh")).cwd(checkout.sandbox.home_path());
    let output = checkout.sandbox.run(command).await?;
    match output.success() {
        true => Ok(()),
        false => Err(Failure::with_output("The download cache could not be used.", output.stderr.text())),
    }
}

async fn run_one(
    runner: &Runner<'_>,
    checkout: &Checkout,
    recipe: &RepoEnvironment,
    command: &str,
) -> Result<Outcome, Failure> {
    runner.live.step(format!("check: {}", words::first_line(&runner.core.redact(command), 90)));
    let before = runner.live.now().worked();
    let limit = runner.live.after_working(checkout.config.check_timeout);
    let printed = Printed::default();
    let mut step = match Step::run(runner.core, &checkout.sandbox, command, &printed, limit).await {
        Ok(step) => step,
        Err(sandbox::Error::Ended(ended)) if !matches!(ended, sandbox::Ended::NodeLost { .. }) => Step {
            exit_ok: false,
            status: "its sandbox ended".to_owned(),
            log: ended.to_string(),
            tests: None,
        },
        Err(error) => return Err(error.into()),
    };
    let time = Duration::from_millis(runner.live.now().worked().saturating_sub(before).as_millis() as u64);
    let mut known_failures = Vec::new();
    if let Some(known) = recipe.known_failures.get(command).filter(|_| !step.exit_ok) {
        step.read_tests(runner.core, &printed).await;
        known_failures = known.explain(&step).unwrap_or_default().to_vec();
    }
    let exit_ok = step.exit_ok || !known_failures.is_empty();
    Ok(Outcome {
        command: command.to_owned(),
        is_setup: false,
        exit_ok,
        status: step.status,
        time,
        log: if exit_ok { String::new() } else { step.log },
        fails_on_base: false,
        known_failures,
    })
}
