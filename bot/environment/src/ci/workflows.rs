//! Workflows of GitHub Actions, which Gitea and Forgejo also run.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Container, Job};
use crate::Tree;
use crate::requirement::numbers;
use crate::shell::is_literal;
use crate::text::{capture, entries, has_word, items, scalar, strings};
use crate::tree::{is_workflow, join, name_of};

const CHANGE_EVENTS: [&str; 4] = ["push", "pull_request", "merge_group", "workflow_call"];
const OTHER_PURPOSES: &str =
    "release publish deploy docs pages codeql nightly benchmark benchmarks bench perf fuzz";
const MAIN_PURPOSES: &str = "ci test tests";

/// The inputs of setup actions that name a toolchain's version.
const VERSION_INPUTS: [(&str, &str); 5] = [
    ("node-version", "node"),
    ("bun-version", "bun"),
    ("python-version", "python"),
    ("java-version", "java"),
    ("ruby-version", "ruby"),
];

pub(super) fn jobs(tree: &Tree) -> Vec<Job> {
    let mut paths: Vec<_> =
        tree.paths().filter(|path| is_workflow(path) && !is_for_other_purpose(name_of(path))).collect();
    paths.sort_by_key(|path| !has_word(name_of(path), MAIN_PURPOSES));
    let mut jobs = Vec::new();
    for path in paths {
        let workflow = tree.data(path);
        if !runs_on_changes(&workflow["on"]) {
            continue;
        }
        for (name, job) in entries(&workflow["jobs"]) {
            let machine = job["runs-on"].as_str().unwrap_or("");
            if !is_for_other_purpose(name) && !has_word(machine, "windows macos") {
                jobs.push(read_job(tree, path, &workflow, job));
            }
        }
    }
    jobs
}

fn is_for_other_purpose(name: &str) -> bool {
    has_word(name, OTHER_PURPOSES) && !has_word(name, MAIN_PURPOSES)
}

fn runs_on_changes(events: &Value) -> bool {
    let listed = strings(events);
    CHANGE_EVENTS.iter().any(|event| events.get(event).is_some() || listed.iter().any(|name| name == event))
}

fn read_job(tree: &Tree, path: &str, workflow: &Value, job: &Value) -> Job {
    let mut read = Job { source: path.to_owned(), ..Job::default() };
    read.env.extend(literals(&workflow["env"]));
    read.env.extend(literals(&job["env"]));
    for step in items(&job["steps"]) {
        read.env.extend(literals(&step["env"]));
        let places = [step, &job["defaults"]["run"], &workflow["defaults"]["run"]];
        let folder = places.iter().find_map(|place| place["working-directory"].as_str()).unwrap_or("");
        read.add_script(tree, step["run"].as_str().unwrap_or(""), &join("", folder), 0);

        let is_pnpm = step["uses"].as_str().is_some_and(|action| action.starts_with("pnpm/"));
        for (input, tool) in VERSION_INPUTS.into_iter().chain(is_pnpm.then_some(("version", "pnpm"))) {
            let mut versions = expand(&step["with"][input], &job["strategy"]["matrix"], &read.env);
            // Dependencies often have no builds yet for a preview, which is then the newest of a matrix.
            versions.retain(|version| !has_word(version, "dev nightly ea"));
            if step["with"]["allow-prereleases"] == true && versions.len() > 1 {
                let newest = versions.iter().filter_map(|version| numbers(version)).max();
                versions.retain(|version| numbers(version) != newest);
            }
            read.versions.extend(versions.into_iter().map(|version| (tool, version)));
        }
    }
    read.add_image(job["container"].as_str().or(job["container"]["image"].as_str()).unwrap_or(""));
    for (_, service) in entries(&job["services"]) {
        let ports = strings(&service["ports"]);
        read.containers.push(Container {
            image: service["image"].as_str().unwrap_or("").to_owned(),
            port: ports.first().and_then(|ports| ports.split(':').next()?.parse().ok()),
            env: literals(&service["env"]),
        });
    }
    read
}

/// The variables whose values need nothing filled in.
pub(super) fn literals(env: &Value) -> BTreeMap<String, String> {
    let all = entries(env).filter_map(|(name, value)| Some((name.clone(), scalar(value)?)));
    all.filter(|(_, value)| is_literal(value)).collect()
}

/// The values that an input takes over the whole matrix.
fn expand(input: &Value, matrix: &Value, env: &BTreeMap<String, String>) -> Vec<String> {
    let Some(text) = scalar(input) else { return Vec::new() };
    if let Some(key) = capture(r"matrix\.([\w-]+)", &text) {
        let included = items(&matrix["include"]).filter_map(|row| scalar(&row[key]));
        // A matrix that another job computes may hold any version.
        let listed = if matrix[key].is_string() || matrix.is_string() {
            vec!["*".into()]
        } else {
            strings(&matrix[key])
        };
        return listed.into_iter().chain(included).collect();
    }
    match capture(r"env\.(\w+)", &text) {
        Some(name) => env.get(name).cloned().into_iter().collect(),
        None => text.lines().map(str::to_owned).collect(),
    }
}
