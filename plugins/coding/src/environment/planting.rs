//! Plants faults in a project's source, to see whether its tests notice.

use std::path::Path;
use std::time::Duration;

use threadwright_environment::{CheckKind, Fault, faults};

use super::trial::Tried;
use super::workbench::Workbench;
use crate::evidence::tree::from_files;
use crate::model::Failure;
use crate::workspace::Checkout;
use crate::workspace::recipe::RepoEnvironment;

const MOST_FAULTS: usize = 3;
const PHASE: &str = "Seeing whether the tests notice a planted fault";

pub(super) struct Noticed {
    pub path: String,
    /// The files whose faults the tests did not notice.
    pub missed: Vec<String>,
    /// Whether the tests saw it only after a new setup, as they do where that installs a copy of the project.
    pub needs_setup: bool,
}

/// What one run of the tests came to.
struct Round {
    is_red: bool,
    output: String,
}

/// `checkout` has run `checks`, which hold. It is stopped when this returns.
pub(super) async fn plant(
    bench: &Workbench,
    checkout: Checkout,
    recipe: &RepoEnvironment,
    checks: &[Tried],
) -> Result<Noticed, Failure> {
    let mut faults = from_files(&bench.repo, bench.commit, faults).await?;
    faults.truncate(MOST_FAULTS);
    let Some(first) = faults.first() else {
        return Err(Failure::new("Tests ran, but no source file was found in which to plant a fault."));
    };
    let mut noticed = None;
    let mut missed = Vec::new();
    for fault in &faults {
        if is_noticed_in_place(bench, &checkout, checks, fault).await? {
            noticed.get_or_insert(fault.path.clone());
        } else {
            missed.push(fault.path.clone());
        }
    }
    checkout.sandbox.stop().await;
    if let Some(path) = noticed {
        return Ok(Noticed { path, missed, needs_setup: false });
    }

    let (checkout, _) = bench.check_out(recipe, &checkout.toolchains).await?;
    let is_noticed = is_noticed_from_clean(bench, &checkout, recipe, checks, first).await;
    checkout.sandbox.stop().await;
    if is_noticed? {
        return Ok(Noticed { path: first.path.clone(), missed: Vec::new(), needs_setup: true });
    }
    Err(Failure::new(format!(
        "Tests ran, but stayed green with a fault planted in `{}`. They would pass a job that broke it.",
        first.path
    )))
}

async fn is_noticed_in_place(
    bench: &Workbench,
    checkout: &Checkout,
    checks: &[Tried],
    fault: &Fault,
) -> Result<bool, Failure> {
    let sound = bench.replace(checkout, &fault.path, fault.text.clone().into()).await?;
    let round = run_tests(bench, checkout, checks).await?;
    bench.replace(checkout, &fault.path, sound).await?;
    // Red that does not name the file may have another cause, so it must go away with the fault.
    Ok(round.is_red && (names(&round.output, fault) || !run_tests(bench, checkout, checks).await?.is_red))
}

async fn is_noticed_from_clean(
    bench: &Workbench,
    checkout: &Checkout,
    recipe: &RepoEnvironment,
    checks: &[Tried],
    fault: &Fault,
) -> Result<bool, Failure> {
    bench.replace(checkout, &fault.path, fault.text.clone().into()).await?;
    checkout.start_services().await?;
    if let Some(setup) = &recipe.setup {
        let (step, _) = bench.run(checkout, PHASE, setup, bench.config.check_timeout).await?;
        if !step.exit_ok {
            return Ok(names(&step.log, fault));
        }
    }
    Ok(run_tests(bench, checkout, checks).await?.is_red)
}

/// Runs the tests and what may build for them. Only tests count: a linter would notice any fault of this kind.
async fn run_tests(bench: &Workbench, checkout: &Checkout, checks: &[Tried]) -> Result<Round, Failure> {
    let mut output = String::new();
    for check in checks.iter().filter(|check| !matches!(check.kind, Some(CheckKind::Lint | CheckKind::Types)))
    {
        let limit = bench.config.check_timeout.min(check.time * 5 + Duration::from_mins(5));
        let (step, _) = bench.run(checkout, PHASE, &check.command, limit).await?;
        let holds = step.exit_ok || check.known.as_ref().is_some_and(|known| known.explain(&step).is_some());
        if !holds {
            output += &step.log;
            if check.tests_passed() > 0 {
                return Ok(Round { is_red: true, output });
            }
        }
    }
    Ok(Round { is_red: false, output })
}

fn names(output: &str, fault: &Fault) -> bool {
    Path::new(&fault.path).file_name().is_some_and(|name| output.contains(&*name.to_string_lossy()))
}
