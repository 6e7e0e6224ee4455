//! Small repositories of our own, and what is proposed for each.

mod causes;
mod ci;
mod compiled;
mod faults;
mod findings;
mod layout;
mod node;
mod output;
mod parting;
mod python;
mod results;
mod unreached;
mod versions;

use threadwright_environment::{Environment, Tree, propose};

type Files<'a> = &'a [(&'a str, &'a str)];

/// Gives the tree only the texts that it asks for, as the bot does.
fn tree(files: Files<'_>) -> Tree {
    let mut tree = Tree::new(files.iter().map(|(path, _)| *path));
    for wanted in tree.wanted_paths() {
        let texts = files.iter().filter(|(path, _)| *path == wanted);
        texts.for_each(|(path, text)| tree.insert(*path, text));
    }
    tree
}

fn lines(environment: &Environment) -> Vec<String> {
    let tools = environment.toolchains.iter().map(|(name, tool)| format!("{name} {}", tool.version));
    let mut lines = vec![format!("tools: {}", tools.collect::<Vec<_>>().join(", ")).trim().to_owned()];
    let setup = environment.setup.lines().filter(|line| *line != "set -e");
    lines.extend(setup.map(|line| format!("setup: {line}")));
    for check in &environment.checks {
        let kind = format!("{:?}", check.kind).to_lowercase();
        lines.push(format!("{kind}: {}", check.run.replace(". .venv/bin/activate && ", "(venv) ")));
    }
    lines.extend(environment.notes.iter().map(|note| format!("note: {note}")));
    lines
}

/// Compares the toolchains, setup, checks and notes, one to a line.
#[track_caller]
fn check(files: Files<'_>, expected: &str) -> Environment {
    let environment = propose(&tree(files)).unwrap_or_default();
    let expected: Vec<_> = expected.lines().map(str::trim).collect();
    let found = lines(&environment);
    assert!(found == expected, "found:\n{}\n\nexpected:\n{}", found.join("\n"), expected.join("\n"));
    environment
}

/// A workflow with one job, whose other keys are `job` and whose steps run these lines.
fn workflow(job: &str, runs: &[&str]) -> String {
    let steps: String = runs.iter().map(|run| format!("      - run: {run:?}\n")).collect();
    format!("on: [push]\njobs:\n  test:\n    runs-on: ubuntu-latest\n    {job}\n    steps:\n{steps}")
}

const WORKFLOW: &str = ".github/workflows/ci.yml";
