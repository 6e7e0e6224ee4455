//! Which of a package's scripts are its checks.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Manager;
use crate::CheckKind;
use crate::project::Project;
use crate::shell::{self, Command, quote};
use crate::text::{entries, has_word, is_among};
use crate::tree::{folder_of, is_aside};

/// The usual names for each sort of check. Of each row, the first that a package has is taken.
const USUAL_NAMES: [(CheckKind, &str); 4] = [
    (CheckKind::Build, "build compile"),
    (CheckKind::Lint, "lint lint:check check:lint eslint"),
    (CheckKind::Lint, "format:check check:format fmt:check prettier:check check-format"),
    (
        CheckKind::Types,
        "typecheck type-check check:types check:type check-types test:types lint:types types tsc",
    ),
];
const TEST_NAMES: &str = "test test:unit test:ci test-ci test:run unit tests";

const LINTERS: &str = "eslint xo standard semistandard oxlint biome prettier jshint tslint";
const TYPE_CHECKERS: &str = "tsc tsd vue-tsc";
const TEST_RUNNERS: &str = "vitest jest mocha ava tap tape uvu jasmine c8 nyc borp";
const BROWSER_RUNNERS: &str = "playwright cypress karma wdio docker";

struct Scripts<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Scripts<'a> {
    fn of(package: &'a Value) -> Self {
        let all =
            entries(&package["scripts"]).filter_map(|(name, text)| Some((name.as_str(), text.as_str()?)));
        Self(all.filter(|(_, text)| !text.trim().is_empty() && !is_placeholder(text)).collect())
    }

    /// The script that a command such as `npm run lint` or `yarn lint` runs.
    fn called_by(&self, command: &Command) -> Option<&'a str> {
        let (manager, rest) = command.words.split_first()?;
        let name = rest.iter().find(|word| *word != "run" && !word.starts_with('-'))?;
        let (name, _) = self.0.get_key_value(name.as_str())?;
        is_among(manager, "npm pnpm yarn bun").then_some(name)
    }

    /// A script, its hooks, and all that they call in turn.
    fn reached_from(&self, name: &'a str) -> BTreeSet<&'a str> {
        let mut reached = BTreeSet::new();
        let mut waiting = vec![name];
        while let Some(name) = waiting.pop() {
            if reached.insert(name) {
                let hooks =
                    ["pre", "post"].map(|when| self.0.get_key_value(format!("{when}{name}").as_str()));
                waiting.extend(hooks.into_iter().flatten().map(|(hook, _)| *hook));
                waiting.extend(self.commands(name).iter().filter_map(|command| self.called_by(command)));
            }
        }
        reached
    }

    fn commands(&self, name: &str) -> Vec<Command> {
        shell::commands(self.0.get(name).unwrap_or(&""), "")
    }

    fn uses(&self, name: &'a str, words: &str) -> bool {
        let commands = self.reached_from(name).into_iter().flat_map(|name| self.commands(name));
        commands.flat_map(|command| command.words).any(|word| is_among(&word, words))
    }

    /// Whether a script exists, ends by itself, mends nothing and needs no browser.
    fn is_check(&self, name: &'a str) -> bool {
        self.0.contains_key(name)
            && !self.uses(name, "--fix --write --watch --watchAll")
            && !self.uses(name, BROWSER_RUNNERS)
    }
}

fn is_placeholder(script: &str) -> bool {
    let commands = shell::commands(script, "");
    !commands.is_empty() && commands.iter().all(|command| is_among(&command.words[0], "echo exit true"))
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
    let in_ci = project.ci_commands().filter_map(|command| scripts.called_by(command));
    let in_ci: Vec<_> = in_ci.filter_map(|name| Some((kind_of(name)?, name))).collect();
    let mut covered = BTreeSet::new();

    let tests_in_ci = in_ci.iter().filter(|(kind, _)| *kind == CheckKind::Test).map(|(_, name)| *name);
    let test = TEST_NAMES.split(' ').chain(tests_in_ci).find(|name| scripts.is_check(name));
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

    let first_of = |names: &'static str| names.split(' ').find(|name| scripts.is_check(name));
    let usual = USUAL_NAMES.into_iter().filter_map(|(kind, names)| Some((kind, first_of(names)?)));
    for (kind, name) in in_ci.iter().copied().chain(usual) {
        if kind != CheckKind::Test && scripts.is_check(name) && !covered.contains(name) {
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
    if !own.map(|path| project.data(path)).any(|package| Scripts::of(&package).is_check(script)) {
        return;
    }
    let run = match manager.name {
        "npm" => format!("npm run {script} --workspaces --if-present"),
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

/// Takes a test script such as `eslint . && vitest` apart, so that a lint that fails cannot keep the tests from running.
fn split<'a>(scripts: &Scripts<'a>, manager: Manager, name: &str) -> Option<Vec<Step<'a>>> {
    let has_hook =
        ["pre", "post"].iter().any(|when| scripts.0.contains_key(format!("{when}{name}").as_str()));
    let text = scripts.0.get(name)?;
    if has_hook || text.contains([';', '|', '$', '>']) {
        return None;
    }
    let steps =
        text.split("&&").map(|text| step(scripts, manager, text.trim())).collect::<Option<Vec<_>>>()?;
    let has_tests = steps.iter().any(|step| step.kind == CheckKind::Test);
    (has_tests && steps.first()?.kind == CheckKind::Lint).then_some(steps)
}

fn step<'a>(scripts: &Scripts<'a>, manager: Manager, text: &str) -> Option<Step<'a>> {
    if let Some(script) = scripts.called_by(shell::commands(text, "").first()?) {
        let kind = kind_of(script).or(scripts.uses(script, TEST_RUNNERS).then_some(CheckKind::Test))?;
        return Some(Step { kind, name: script.to_owned(), run: text.to_owned(), script: Some(script) });
    }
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
