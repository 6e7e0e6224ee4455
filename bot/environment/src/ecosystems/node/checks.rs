//! Which of a package's scripts are its checks.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Manager;
use super::scripts::{MANAGERS, Scripts};
use crate::CheckKind;
use crate::project::Project;
use crate::shell::{self, quote};
use crate::text::{has_word, is_among};
use crate::tree::{folder_of, is_aside};

/// The usual names for each sort of check. Of each row, the first that a package has is taken.
const USUAL_NAMES: [(CheckKind, &str); 4] = [
    (CheckKind::Build, BUILD_NAMES),
    (CheckKind::Lint, "lint lint:check check:lint eslint"),
    (CheckKind::Lint, "format:check check:format fmt:check prettier:check check-format"),
    (
        CheckKind::Types,
        "typecheck type-check check:types check:type check-types test:types lint:types types tsc",
    ),
];
const BUILD_NAMES: &str = "build compile";
const TEST_NAMES: &str = "test test:unit test:ci test-ci test:run unit tests";

const LINTERS: &str = "eslint xo standard semistandard oxlint biome prettier jshint tslint";
const TYPE_CHECKERS: &str = "tsc tsd vue-tsc";
pub(crate) const TEST_RUNNERS: &str = "vitest jest mocha ava tap tape uvu jasmine c8 nyc borp";
const BROWSER_RUNNERS: &str = "playwright cypress karma wdio docker";

/// Whether a script exists, ends by itself, mends nothing and needs no browser.
fn is_check<'a>(scripts: &Scripts<'a>, name: &'a str) -> bool {
    scripts.text(name).is_some()
        && !scripts.uses(name, "--fix --write --watch --watchAll")
        && !scripts.uses(name, BROWSER_RUNNERS)
}

fn kind_of(name: &str) -> Option<CheckKind> {
    if has_word(name, "fix watch dev release publish deploy docs e2e perf bench size commit commits") {
        None
    } else if has_word(name, "typecheck type types tsc") {
        Some(CheckKind::Types)
    } else if has_word(name, "lint eslint check") {
        Some(CheckKind::Lint)
    } else {
        has_word(name, "test tests").then_some(CheckKind::Test)
    }
}

/// Adds the test script, the lints and type checks that CI runs, and the usual others that none of those calls.
pub(super) fn add_checks(project: &mut Project<'_>, manager: Manager, package: &Value, members: &[&str]) {
    let scripts = Scripts::of(package);
    let in_ci = project.ci_commands().flat_map(|command| scripts.called_by(command));
    let in_ci: Vec<_> = in_ci.filter_map(|name| Some((kind_of(name)?, name))).collect();
    let mut covered = BTreeSet::new();

    let tests_in_ci = in_ci.iter().filter(|(kind, _)| *kind == CheckKind::Test).map(|(_, name)| *name);
    let test = TEST_NAMES.split(' ').chain(tests_in_ci).find(|name| is_check(&scripts, name));
    match test.map(|name| (name, split(&scripts, manager, name))) {
        Some((_, Some(steps))) => {
            for step in steps {
                covered.extend(step.script.into_iter().flat_map(|name| scripts.reached_from(name)));
                add(project, step.kind, &step.name, &step.run);
            }
        }
        Some((name, None)) => {
            covered.extend(scripts.reached_from(name));
            add(project, CheckKind::Test, name, &run(manager, name));
        }
        None if scripts.uses("test", BROWSER_RUNNERS) => {
            project.note(format!(
                "The test script of {} needs a browser or Docker, so it is left out.",
                project.path("package.json")
            ));
        }
        None => add_for_members(project, manager, members, CheckKind::Test, "test"),
    }

    let first_of = |names: &'static str| names.split(' ').find(|name| is_check(&scripts, name));
    let usual = USUAL_NAMES.into_iter().filter_map(|(kind, names)| Some((kind, first_of(names)?)));
    for (kind, name) in in_ci.iter().copied().chain(usual) {
        if kind != CheckKind::Test && is_check(&scripts, name) && !covered.contains(name) {
            covered.extend(scripts.reached_from(name));
            add(project, kind, name, &run(manager, name));
        }
    }
    for (kind, names) in USUAL_NAMES {
        if first_of(names).is_none() {
            add_for_members(project, manager, members, kind, names.split(' ').next().unwrap_or(names));
        }
    }
}

fn run(manager: Manager, script: &str) -> String {
    format!("{} run {}", manager.name, quote(script))
}

fn add(project: &mut Project<'_>, kind: CheckKind, name: &str, run: &str) {
    // Test runners take `CI` to mean: do not watch, and write no snapshots.
    let prefix = if kind == CheckKind::Test { "CI=true " } else { "" };
    project.check(kind, name, format!("{prefix}{run}"));
}

/// Runs a script that the root lacks in each member of the workspace that has it.
fn add_for_members(
    project: &mut Project<'_>,
    manager: Manager,
    members: &[&str],
    kind: CheckKind,
    script: &str,
) {
    let own = members.iter().filter(|path| !is_aside(folder_of(path)));
    if !own.map(|path| project.data(path)).any(|package| is_check(&Scripts::of(&package), script)) {
        return;
    }
    let run = match manager.name {
        "npm" => format!("npm run {script} --workspaces --if-present"),
        "pnpm" if kind == CheckKind::Test => format!("pnpm --recursive --if-present --no-bail run {script}"),
        "pnpm" => format!("pnpm --recursive --if-present run {script}"),
        "yarn" if manager.is_modern_yarn => {
            format!("yarn workspaces foreach --all --topological run {script}")
        }
        // Yarn 1 fails on a member that lacks the script, and npm reads the same list of members.
        "yarn" => format!("npm run {script} --workspaces --if-present"),
        _ => format!("bun run --filter '*' {script}"),
    };
    add(project, kind, script, &run);
}

struct Step<'a> {
    kind: CheckKind,
    name: String,
    run: String,
    script: Option<&'a str>,
}

/// Takes a test script such as `eslint . && vitest && tsd` apart, so that a step that fails hides no other.
fn split<'a>(scripts: &Scripts<'a>, manager: Manager, name: &str) -> Option<Vec<Step<'a>>> {
    let text = scripts.text(name)?;
    if scripts.with_hooks(name).len() > 1 || text.contains([';', '|', '$', '>']) {
        return None;
    }
    let mut steps: Vec<Step<'a>> = Vec::new();
    for part in text.split("&&").map(str::trim) {
        let called = scripts.called_by(shell::commands(part, "").first()?);
        if called.is_empty() {
            steps.push(program_step(manager, part)?);
        }
        for script in &called {
            // A step of no known kind may prepare for the tests, unless it comes after them.
            let follows_tests = steps.iter().any(|step| step.kind == CheckKind::Test);
            let kind = kind_of_step(scripts, script).or(follows_tests.then_some(CheckKind::Test))?;
            let is_as_written = called.len() == 1 && is_among(part.split(' ').next()?, MANAGERS);
            let run = if is_as_written { part.to_owned() } else { run(manager, script) };
            steps.push(Step { kind, name: (*script).to_owned(), run, script: Some(script) });
        }
    }
    let first_test = steps.iter().position(|step| step.kind == CheckKind::Test)?;
    let has_lint = steps.iter().any(|step| step.kind == CheckKind::Lint);
    (has_lint || first_test + 1 < steps.len()).then_some(steps)
}

fn kind_of_step<'a>(scripts: &Scripts<'a>, script: &'a str) -> Option<CheckKind> {
    let by_runner = scripts.uses(script, TEST_RUNNERS).then_some(CheckKind::Test);
    let as_build = is_among(script, BUILD_NAMES).then_some(CheckKind::Build);
    kind_of(script).or(by_runner).or(as_build)
}

/// A step that runs one of the package's tools, which only the package manager puts on `PATH`.
fn program_step<'a>(manager: Manager, text: &str) -> Option<Step<'a>> {
    let program = text.split(' ').next()?;
    let kinds =
        [(LINTERS, CheckKind::Lint), (TYPE_CHECKERS, CheckKind::Types), (TEST_RUNNERS, CheckKind::Test)];
    let (kind, launcher) = match kinds.into_iter().find(|(programs, _)| is_among(program, programs)) {
        Some((_, kind)) if manager.name == "npm" => (kind, "npx --no-install ".to_owned()),
        Some((_, kind)) if manager.name == "pnpm" => (kind, "pnpm exec ".to_owned()),
        Some((_, kind)) => (kind, format!("{} run ", manager.name)),
        None if text.starts_with("node --test") => (CheckKind::Test, String::new()),
        None => return None,
    };
    Some(Step { kind, name: program.to_owned(), run: format!("{launcher}{text}"), script: None })
}
