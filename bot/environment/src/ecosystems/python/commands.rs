//! The commands that a Python project's CI and tox run, with whatever launches them taken off.

use serde_json::Value;

use crate::project::Project;
use crate::shell::{self, Command};
use crate::text::{entries, has_word, is_among, items, pattern, strings};
use crate::tree::name_of;

/// What may stand before a tool's own name.
const LAUNCHERS: &str = "uv uvx poetry pdm pipenv pipx hatch python python3 coverage xvfb-run";
const TOOLS: &str = "pytest unittest ruff flake8 black isort mypy ty pip tox nox manage.py runtests.py";

/// The tool that a command runs and its arguments: `pytest -x` for `uv run --frozen python -m pytest -x`.
pub(super) fn unwrapped(command: &Command) -> Option<Command> {
    // A script may put a folder before each tool, as in `${PREFIX}ruff`.
    let program = |word: &str| name_of(word.rsplit('}').next().unwrap_or(word)).replace("pip3", "pip");
    let first = program(&command.words[0]);
    let is_launched = is_among(&first, LAUNCHERS)
        && !command.words.get(1).is_some_and(|word| is_among(word, "sync install add tool"));
    let is_tool = |place: &usize| {
        let is_value =
            *place > 0 && is_among(&command.words[place - 1], "--with --group --only-group --extra --from");
        !is_value && is_among(&program(&command.words[*place]), TOOLS)
    };
    let start = (0..if is_launched { command.words.len() } else { 1 }).find(is_tool)?;
    let mut words = command.words[start..].to_vec();
    if !words[0].ends_with(".py") {
        words[0] = program(&words[0]);
    }
    Some(Command { folder: command.folder.clone(), words })
}

/// tox's environments by name. The one that all inherit from has the empty name.
pub(super) fn tox_environments(project: &Project<'_>, pyproject: &Value) -> Vec<(String, Value)> {
    let mut found = Vec::new();
    for (section, settings) in entries(&project.data("tox.ini")) {
        if let Some(name) = section.strip_prefix("testenv") {
            found.push((name.trim_start_matches(':').to_owned(), settings.clone()));
        }
    }
    for file in [&project.data("tox.toml"), &pyproject["tool"]["tox"]] {
        found.extend(file.get("env_run_base").map(|base| (String::new(), base.clone())));
        found.extend(entries(&file["env"]).map(|(name, settings)| (name.clone(), settings.clone())));
    }
    found
}

/// CI's commands, and then those of tox's environments for tests, lint and types.
pub(super) fn known(project: &Project<'_>, pyproject: &Value) -> Vec<Command> {
    let mut commands: Vec<_> = project.ci_commands().cloned().collect();
    let condition_or_arguments = pattern(r"^[\w,!.{}-]+:\s+|\{posargs\}|\{posargs:([^{}]*)\}");
    for (name, settings) in tox_environments(project, pyproject) {
        if !name.is_empty() && !has_word(&name, "lint style type types typing typecheck mypy flake8 ruff") {
            continue;
        }
        for command in items(&settings["commands"]) {
            let line = match command.as_str() {
                Some(line) => condition_or_arguments.replace_all(line, "$1").into_owned(),
                None => strings(command).iter().map(|word| shell::quote(word) + " ").collect(),
            };
            commands.extend(shell::commands(&line, &project.folder));
        }
    }
    commands.iter().filter_map(unwrapped).collect()
}
