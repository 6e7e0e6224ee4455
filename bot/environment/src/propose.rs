//! Finds a repository's projects, and puts their needs together.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;

use crate::ci::{self, Job};
use crate::ecosystems::{BUILD_SYSTEMS, Ecosystem, LANGUAGES, LAST_RESORTS};
use crate::project::Project;
use crate::shell::{is_literal, quote};
use crate::text::is_among;
use crate::tree::{depth, folder_of, is_aside, name_of};
use crate::{Environment, Tree, services};

const DEEPEST_PROJECT: usize = 2;
const MOST_FOLDERS: usize = 8;

/// The environment that the files describe, or `None` if they hold no project of a known kind.
pub fn propose(tree: &Tree) -> Option<Environment> {
    let jobs = ci::jobs(tree);
    let projects = projects(tree, &jobs);
    if projects.is_empty() {
        return None;
    }
    let mut environment = Environment::default();
    if !projects.iter().any(Project::has_tests) {
        environment.notes.push("No tests were found.".into());
    }
    let mut setup = Vec::new();
    for project in projects {
        if project.folder.is_empty() {
            setup.extend(project.setup.iter().cloned());
        } else if !project.setup.is_empty() {
            setup.push(format!("(cd {} && {})", quote(&project.folder), project.setup.join(" && ")));
        }
        merge(&mut environment, project);
    }
    if setup.len() > 1 {
        setup.insert(0, "set -e".into());
    }
    environment.setup = setup.join("\n");
    environment.inputs.sort();
    environment.inputs.dedup();
    environment.checks.sort_by_key(|check| check.kind);
    services::add(&mut environment, &jobs);
    environment.notes.extend(system_packages_note(&jobs));
    Some(environment)
}

/// The projects that have something to install or to check.
pub(crate) fn projects<'a>(tree: &'a Tree, jobs: &'a [Job]) -> Vec<Project<'a>> {
    let mut found: Vec<Project<'a>> = Vec::new();
    for ecosystem in &LANGUAGES {
        let mut of_this_kind = Vec::new();
        for folder in folders(tree, ecosystem) {
            let is_in_ci = jobs.iter().flat_map(|job| &job.commands).any(|command| command.folder == folder);
            let covers = |outer: &Project<'_>| {
                is_within(folder, &outer.folder) && (outer.is_workspace || (outer.has_tests() && !is_in_ci))
            };
            if of_this_kind.len() < MOST_FOLDERS && !of_this_kind.iter().any(covers) {
                of_this_kind.push(read(tree, jobs, ecosystem, folder));
            }
        }
        found.extend(of_this_kind);
    }
    // Beside a language's own tests, a build system only builds a part of that project, or wraps its commands.
    for ecosystem in &BUILD_SYSTEMS {
        for folder in folders(tree, ecosystem) {
            let covers = |outer: &Project<'_>| {
                is_within(folder, &outer.folder)
                    && (outer.has_tests() || (outer.is_workspace && outer.folder != folder))
            };
            if found.len() < MOST_FOLDERS && !found.iter().any(covers) {
                found.push(read(tree, jobs, ecosystem, folder));
            }
        }
    }
    if !found.iter().any(Project::has_tests) {
        let guesses = LAST_RESORTS.iter().map(|ecosystem| read(tree, jobs, ecosystem, ""));
        found.extend(guesses.filter(Project::has_tests).take(1));
    }
    found.retain(|project| {
        !project.found.checks.is_empty() || (project.folder.is_empty() && !project.setup.is_empty())
    });
    found
}

/// The folders with one of an ecosystem's manifests, outer ones first.
fn folders<'a>(tree: &'a Tree, ecosystem: &Ecosystem) -> BTreeSet<&'a str> {
    let manifests = tree
        .paths()
        .filter(|path| depth(path) <= DEEPEST_PROJECT && ecosystem.manifests.contains(&name_of(path)));
    manifests.map(folder_of).filter(|folder| !is_aside(folder)).collect()
}

fn is_within(folder: &str, outer: &str) -> bool {
    outer.is_empty()
        || folder.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn read<'a>(tree: &'a Tree, jobs: &'a [Job], ecosystem: &Ecosystem, folder: &str) -> Project<'a> {
    let mut project = Project {
        tree,
        jobs,
        folder: folder.to_owned(),
        manifest: "",
        extensions: ecosystem.extensions,
        is_workspace: false,
        setup: Vec::new(),
        found: Environment::default(),
    };
    project.manifest = ecosystem.manifests.iter().find(|name| project.has(name)).unwrap_or(&"");
    (ecosystem.read)(&mut project);
    project
}

fn merge(environment: &mut Environment, project: Project<'_>) {
    for (tool, toolchain) in project.found.toolchains {
        match environment.toolchains.entry(tool.clone()) {
            Entry::Vacant(entry) => _ = entry.insert(toolchain),
            Entry::Occupied(entry) if entry.get().version == toolchain.version => {}
            Entry::Occupied(entry) => {
                let first = entry.into_mut();
                match first.version.intersect(&toolchain.version) {
                    Some(version) => first.version = version,
                    None => environment.notes.push(format!(
                        "{} asks for {tool} {}, but gets {}, as {} says.",
                        toolchain.source, toolchain.version, first.version, first.source
                    )),
                }
            }
        }
    }
    for mut check in project.found.checks {
        if !project.folder.is_empty() {
            check.name = format!("{}: {}", project.folder, check.name);
            check.run = format!("cd {} && {}", quote(&project.folder), check.run);
        }
        while environment.checks.iter().any(|other| other.name == check.name) {
            check.name = format!("{} ({})", check.name, project.manifest);
        }
        environment.checks.push(check);
    }
    if let Some(mut preview) = project.found.preview.filter(|_| environment.preview.is_none()) {
        if !project.folder.is_empty() {
            preview.run = format!("cd {} && {}", quote(&project.folder), preview.run);
        }
        environment.preview = Some(preview);
    }
    environment.inputs.extend(project.found.inputs);
    environment.env.extend(project.found.env);
    environment.notes.extend(project.found.notes);
}

fn system_packages_note(jobs: &[Job]) -> Option<String> {
    let installs = jobs.iter().flat_map(|job| &job.commands).filter(|command| {
        command.words.iter().take(2).any(|word| is_among(word, "apt apt-get")) && command.has("install")
    });
    let words =
        installs.flat_map(|command| command.words.iter().skip_while(|word| *word != "install").skip(1));
    let packages: BTreeSet<_> =
        words.filter(|word| is_literal(word) && word.starts_with(char::is_alphanumeric)).collect();
    let names: Vec<_> = packages.into_iter().map(String::as_str).take(12).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Its CI installs system packages: {}. If a check needs one, install it on this machine.",
            names.join(", ")
        )
    })
}
