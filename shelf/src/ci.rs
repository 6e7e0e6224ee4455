//! Whether a push starts CI, judged from the repository's files. In doubt, it does.

use std::path::Path;

use git2::{Repository, Tree};
use regex::Regex;
use serde_json::Value;

use crate::Result;
use crate::bare::{self, optional};
use crate::text::escape_path;

const WORKFLOW_FOLDERS: &[&str] = &[".github/workflows", ".gitea/workflows", ".forgejo/workflows"];
const MAX_WORKFLOW: usize = 256 << 10;

/// Systems that build every push unless told otherwise. Their rules are not read.
const OTHER_SYSTEMS: &str = ".gitlab-ci.yml .circleci/config.yml .travis.yml .drone.yml .woodpecker.yml \
    .woodpecker.yaml .woodpecker .buildkite .cirrus.yml .build.yml .builds Jenkinsfile azure-pipelines.yml \
    bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.yaml .semaphore/semaphore.yml";

/// The files in `tree` that start CI when `branch` is pushed.
pub(crate) fn triggered_by_push(repo: &Repository, tree: &Tree<'_>, branch: &str) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for folder in WORKFLOW_FOLDERS {
        let Some(entry) = optional(tree.get_path(Path::new(folder)))? else { continue };
        let Ok(workflows) = repo.find_tree(entry.id()) else { continue };
        for entry in &workflows {
            let name = String::from_utf8_lossy(entry.name_bytes());
            if (name.ends_with(".yml") || name.ends_with(".yaml"))
                && let Some(file) = bare::read_file(repo, &workflows, &name, MAX_WORKFLOW)?
                && runs_on_push(&String::from_utf8_lossy(&file.bytes), branch)
            {
                files.push(format!("{folder}/{}", escape_path(entry.name_bytes())));
            }
        }
    }
    let present = OTHER_SYSTEMS.split_whitespace().filter(|path| tree.get_path(Path::new(path)).is_ok());
    files.extend(present.map(str::to_owned));
    Ok(files)
}

fn runs_on_push(workflow: &str, branch: &str) -> bool {
    let block = trigger_block(workflow);
    // Anchors can make a few lines expand without bound, and so can depth.
    let is_tame = block.matches('&').count() <= 2 && block.len() <= 16 << 10;
    let document = is_tame.then(|| serde_saphyr::from_str::<Value>(&block).ok()).flatten();
    let Some(document) = document.filter(Value::is_object) else {
        return workflow.contains("push");
    };
    let on = &document["on"];
    if !on.is_object() {
        return strings(on).contains(&"push");
    }
    let push = &on["push"];
    let has = |key: &str| push.get(key).is_some();
    if has("branches") {
        selects(&strings(&push["branches"]), branch)
    } else if has("branches-ignore") {
        !selects(&strings(&push["branches-ignore"]), branch)
    } else {
        on.get("push").is_some() && !has("tags") && !has("tags-ignore")
    }
}

/// The top-level `on:` key with what is indented below it.
fn trigger_block(workflow: &str) -> String {
    let is_on = |line: &&str| line.split(':').next().is_some_and(|key| key.trim_matches(['"', '\'']) == "on");
    let mut lines = workflow.trim_start_matches('\u{feff}').lines().skip_while(|line| !is_on(line));
    let first = lines.next();
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '#', '-', ']', '}']));
    first.into_iter().chain(rest).collect::<Vec<_>>().join("\n")
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

/// The last pattern that matches decides; one that starts with `!` says no.
fn selects(patterns: &[&str], branch: &str) -> bool {
    let last = patterns.iter().rfind(|pattern| matches(pattern.trim_start_matches('!'), branch));
    last.is_some_and(|pattern| !pattern.starts_with('!'))
}

/// In workflow filters `*` stops at a slash, `**` does not, and `?`, `+` and `[]` are as in a regex.
fn matches(pattern: &str, branch: &str) -> bool {
    let piece = |piece: &str| piece.split('*').map(escape_literal).collect::<Vec<_>>().join("[^/]*");
    let regex = pattern.split("**").map(piece).collect::<Vec<_>>().join(".*");
    Regex::new(&format!("^{regex}$")).map_or(true, |regex| regex.is_match(branch))
}

fn escape_literal(text: &str) -> String {
    text.chars()
        .map(|c| if "?+[]-".contains(c) { c.to_string() } else { regex::escape(&c.to_string()) })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn push_triggers() {
        for (workflow, expected) in [
            ("on: push", true),
            ("name: x\r\n\"on\": [pull_request, push]\r\njobs: {}", true),
            ("on:\n- push\n", true),
            ("on:\n  push:\n  pull_request:\n", true),
            ("on:\n  push:\n    paths: ['src/**']", true),
            ("on:\n  push:\n    branches: [dev, 'ma*']\n    tags: [v1]", true),
            ("on:\n  push:\n    branches-ignore: [dev]", true),
            ("on:\n  push:\n    branches: ['**', '!main']", false),
            ("on:\n  push:\n    branches: ['release/**', 'm.in']", false),
            ("on:\n  push:\n    branches-ignore:\n      - main", false),
            ("on:\n  push:\n    tags: ['v*']", false),
            ("on:\n  # push:\n  pull_request:\njobs:\n  push:\n    steps: []", false),
            ("on: workflow_dispatch\njobs:\n  a:\n    run: git push", false),
        ] {
            assert_eq!(super::runs_on_push(workflow, "main"), expected, "{workflow}");
        }
    }
}
