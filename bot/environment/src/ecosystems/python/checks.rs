//! A Python project's tests, linters and type checker.

use std::collections::BTreeSet;

use serde_json::Value;

use super::commands;
use super::dependencies::{Dependencies, pre_commit_hook};
use crate::CheckKind;
use crate::project::Project;
use crate::shell::{Command, quote};
use crate::text::{has_word, is_among};
use crate::tree::{depth, folder_of, is_aside, name_of};

/// Activating the environment also puts the project's own programs on `PATH`.
const ACTIVATE: &str = ". .venv/bin/activate";

/// Each tool as it starts a command, with a word without which it would change files.
const STATIC_CHECKS: [(CheckKind, &str, &str); 7] = [
    (CheckKind::Lint, "ruff check", "check"),
    (CheckKind::Lint, "ruff format", "--check --diff"),
    (CheckKind::Lint, "flake8", "flake8"),
    (CheckKind::Lint, "black", "--check --diff"),
    (CheckKind::Lint, "isort", "--check --check-only"),
    (CheckKind::Types, "mypy", "mypy"),
    (CheckKind::Types, "ty check", "check"),
];

/// Adds the checks, and returns the packages that they need.
pub(super) fn add(
    project: &mut Project<'_>,
    pyproject: &Value,
    dependencies: &Dependencies,
) -> BTreeSet<String> {
    let known = commands::known(project, pyproject);
    let mut tools = BTreeSet::new();
    for (kind, name, harmless) in STATIC_CHECKS {
        let is_harmless = |command: &&Command| {
            command.words.iter().any(|word| is_among(word, harmless)) && !command.has("--fix")
        };
        let as_run = known
            .iter()
            .filter(|command| command.starts_with(name))
            .filter(is_harmless)
            .find_map(Command::line);
        if let Some(run) = as_run.or_else(|| as_configured(project, pyproject, name)) {
            // Ruff's settings can make even `check` rewrite files.
            let run = if name == "ruff check" { run.replacen(name, "ruff check --no-fix", 1) } else { run };
            project.check(kind, name, format!("{ACTIVATE} && {run}"));
            tools.extend(name.split(' ').next().map(str::to_owned));
        }
    }

    let settings =
        ["pyproject.toml", "tox.ini", "setup.cfg", "pytest.ini"].map(|name| project.text(name)).concat();
    let pytest = known.iter().find(|command| command.starts_with("pytest"));
    let prefers_pytest = pytest.is_some() || dependencies.mentions("pytest") || project.has("conftest.py");
    if let Some(run) = other_runner(project, &known).filter(|_| !prefers_pytest) {
        project.check(CheckKind::Test, "test", format!("{ACTIVATE} && python {run}"));
    } else if let Some(paths) = test_paths(project) {
        let paths = if settings.contains("testpaths") { BTreeSet::new() } else { paths };
        let selection = pytest
            .into_iter()
            .flat_map(|command| command.values("-m"))
            .filter(|marks| marks.starts_with("not "));
        let arguments = selection.flat_map(|marks| ["-m", marks]).chain(paths);
        let arguments: String = arguments.map(|word| format!(" {}", quote(word))).collect();
        project.check(CheckKind::Test, "pytest", format!("{ACTIVATE} && python -m pytest{arguments}"));
        tools.insert("pytest".into());
        if settings
            .split("addopts")
            .skip(1)
            .any(|rest| rest.split("\n\n").next().is_some_and(|it| it.contains("--cov")))
        {
            tools.insert("pytest-cov".into());
        }
    }
    tools
}

/// The command for a tool that no known command runs, if its settings or a pre-commit hook show it to be in use.
fn as_configured(project: &Project<'_>, pyproject: &Value, name: &str) -> Option<String> {
    let has_hook = |ids: &str| pre_commit_hook(project, ids).is_some();
    let has_ruff =
        pyproject["tool"].get("ruff").is_some() || project.has("ruff.toml") || project.has(".ruff.toml");
    match name {
        "ruff check" if has_ruff || has_hook("ruff ruff-check") => Some("ruff check".into()),
        "ruff format" if has_hook("ruff-format") => Some("ruff format --check".into()),
        "flake8" if has_hook("flake8") || project.has(".flake8") => {
            Some("flake8 --extend-exclude .venv".into())
        }
        "black" if has_hook("black") => Some("black --check .".into()),
        "mypy" => {
            let files = ["mypy.ini", ".mypy.ini", "setup.cfg"].map(|name| project.data(name)["mypy"].take());
            let settings =
                files.iter().chain([&pyproject["tool"]["mypy"]]).find(|settings| settings.is_object())?;
            if settings["ignore_errors"] == true {
                return None;
            }
            if settings.get("files").or(settings.get("packages")).is_some() {
                return Some("mypy".into());
            }
            let mut packages = project
                .files()
                .filter(|path| depth(path) == 1 && name_of(path) == "__init__.py")
                .map(folder_of);
            let package = packages.find(|folder| !is_aside(folder));
            Some(format!(
                "mypy {}",
                quote(if project.has_folder("src") { "src" } else { package.unwrap_or(".") })
            ))
        }
        _ => None,
    }
}

/// What follows `python` for a project that tests with unittest or Django's runner.
fn other_runner(project: &Project<'_>, known: &[Command]) -> Option<String> {
    let as_run = known.iter().find_map(|command| match name_of(&command.words[0]) {
        "unittest" => Some(format!("-m {}", command.line()?)),
        "runtests.py" => command.line(),
        "manage.py" if command.has("test") => command.line(),
        _ => None,
    });
    as_run.or(project.has("manage.py").then(|| "manage.py test".into()))
}

/// Where the tests are, so that pytest collects none from examples, benchmarks or submodules.
fn test_paths<'a>(project: &Project<'a>) -> Option<BTreeSet<&'a str>> {
    let mut paths = BTreeSet::new();
    for path in project.files().filter(|path| is_test_file(name_of(path))) {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        let first_aside = folders.find(|folder| is_aside(folder));
        match first_aside {
            Some(folder)
                if has_word(name_of(folder), "test tests testing") && !folder.starts_with(['.', '-']) =>
            {
                paths.insert(folder)
            }
            Some(_) => continue,
            // pytest finds a file of these names only when it is named.
            None if is_among(name_of(path), "test.py tests.py") => paths.insert(path),
            None => paths.insert(path.split_once('/').map_or(".", |(top, _)| top)),
        };
    }
    (!paths.is_empty()).then_some(paths)
}

fn is_test_file(name: &str) -> bool {
    let Some(stem) = name.strip_suffix(".py") else { return false };
    stem.starts_with("test_") || stem.ends_with("_test") || is_among(stem, "test tests")
}
