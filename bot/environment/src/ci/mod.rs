//! What the project's own CI and devcontainer say: commands, versions and services.

mod devcontainer;
mod gitlab;
mod makefile;
mod workflows;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

pub(crate) use makefile::Makefile;

use crate::Tree;
use crate::shell::{self, Command};
use crate::text::{is_among, pattern};
use crate::tree::{join, name_of};

/// How far to follow a command into the make targets and scripts that it calls.
const DEEPEST_CALL: usize = 2;
const MOST_COMMANDS: usize = 500;

static SETTING: LazyLock<Regex> = LazyLock::new(|| pattern(r"-D ?(\w+)(?::BOOL)?=(\w*)"));

/// One job of a CI service, or the making of a devcontainer.
#[derive(Debug, Default)]
pub(crate) struct Job {
    /// The file that defines it.
    pub source: String,
    /// Each is followed by the commands of the make targets or the script that it calls.
    pub commands: Vec<Command>,
    /// Toolchains by name, each with one version as it was written. A matrix gives several.
    pub versions: Vec<(&'static str, String)>,
    /// Each `-DNAME=VALUE` in its scripts, even one that only goes into a variable.
    pub settings: Vec<(String, String)>,
    pub containers: Vec<Container>,
    pub env: BTreeMap<String, String>,
}

/// A server that runs beside a job.
#[derive(Debug)]
pub(crate) struct Container {
    pub image: String,
    pub port: Option<u16>,
    pub env: BTreeMap<String, String>,
}

/// The jobs that judge a change on Linux, and last the devcontainer.
pub(crate) fn jobs(tree: &Tree) -> Vec<Job> {
    let mut jobs = workflows::jobs(tree);
    jobs.extend(gitlab::jobs(tree));
    jobs.extend(devcontainer::job(tree));
    jobs
}

impl Job {
    pub fn is_devcontainer(&self) -> bool {
        self.source.ends_with("devcontainer.json")
    }

    fn add_script(&mut self, tree: &Tree, script: &str, folder: &str, depth: usize) {
        let settings = SETTING.captures_iter(script).map(|found| (found[1].to_owned(), found[2].to_owned()));
        self.settings.extend(settings);
        for command in shell::commands(script, folder) {
            if self.commands.len() >= MOST_COMMANDS {
                return;
            }
            let called = if depth < DEEPEST_CALL { called_script(tree, &command) } else { String::new() };
            let folder = command.folder.clone();
            self.commands.push(command);
            if !called.is_empty() {
                self.add_script(tree, &called, &folder, depth + 1);
            }
        }
    }

    /// Notes the toolchain that an image such as `python:3.12-slim` stands for.
    fn add_image(&mut self, image: &str) {
        let Some((name, tag)) = name_of(image).split_once(':') else { return };
        let tool = match name {
            "node" | "javascript-node" | "typescript-node" => "node",
            "python" => "python",
            "ruby" => "ruby",
            "java" | "openjdk" | "eclipse-temurin" => "java",
            _ => return,
        };
        // A devcontainer's tag may start with the image's own version, as in `1-3.12-bookworm`.
        let numbered =
            tag.split('-').take_while(|part| part.starts_with(|letter: char| letter.is_ascii_digit()));
        self.versions.extend(numbered.last().map(|version| (tool, version.to_owned())));
    }
}

fn called_script(tree: &Tree, command: &Command) -> String {
    if command.starts_with("make") {
        let makefile = Makefile::of(tree, &command.folder);
        return command.words[1..].iter().map(|target| makefile.recipe(target)).collect();
    }
    let program = command.words.iter().find(|word| !is_among(word, "bash sh"));
    program.map(|program| tree.text(&join(&command.folder, program)).to_owned()).unwrap_or_default()
}
