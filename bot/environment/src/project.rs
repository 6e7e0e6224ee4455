//! One folder with a manifest, and what has been worked out about it so far.

use serde_json::Value;

use crate::ci::Job;
use crate::shell::{Command, quote};
use crate::tree::join;
use crate::{Check, CheckKind, Environment, Requirement, Toolchain, Tree, versions};

/// Names given to its methods are relative to its folder, and commands start there.
pub(crate) struct Project<'a> {
    pub tree: &'a Tree,
    pub jobs: &'a [Job],
    pub folder: String,
    /// The first of its ecosystem's manifests that it has.
    pub manifest: &'a str,
    /// The extensions of its source files, separated by spaces.
    pub extensions: &'static str,
    /// Whether its commands also cover the projects of the same kind below it.
    pub is_workspace: bool,
    /// One command to a step.
    pub setup: Vec<String>,
    /// All but the setup.
    pub found: Environment,
}

impl<'a> Project<'a> {
    pub fn path(&self, name: &str) -> String {
        join(&self.folder, name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.tree.has(&self.path(name))
    }

    /// The command that runs one of its scripts. The `#!` line counts, since without its `-e` a failure would pass.
    pub fn script_command(&self, name: &str) -> String {
        if self.tree.is_executable(&self.path(name)) {
            return format!("./{name}");
        }
        let first_line = self.text(name).lines().next().unwrap_or("");
        let interpreter = first_line.strip_prefix("#!").unwrap_or("bash");
        interpreter.split_whitespace().chain([name]).map(quote).collect::<Vec<_>>().join(" ")
    }

    pub fn has_folder(&self, name: &str) -> bool {
        self.tree.under(&self.path(name)).next().is_some()
    }

    pub fn text(&self, name: &str) -> &'a str {
        self.tree.text(&self.path(name))
    }

    pub fn data(&self, name: &str) -> Value {
        self.tree.data(&self.path(name))
    }

    pub fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.tree.under(&self.folder)
    }

    /// What CI runs in this folder.
    pub fn ci_commands(&self) -> impl Iterator<Item = &'a Command> + use<'a> {
        let folder = self.folder.clone();
        self.jobs.iter().flat_map(|job| &job.commands).filter(move |command| command.folder == folder)
    }

    pub fn has_tests(&self) -> bool {
        self.found.checks.iter().any(|check| check.kind == CheckKind::Test)
    }

    /// A requirement that the file `name` states.
    pub fn stated(&self, version: Option<&str>, name: &str) -> Option<Toolchain> {
        Some(Toolchain { version: version?.parse().ok()?, source: self.path(name) })
    }

    /// A lowest version that the file `name` states.
    pub fn at_least(&self, version: Option<&str>, name: &str) -> Option<Toolchain> {
        self.stated(Some(&format!(">={}", version?)), name)
    }

    /// Asks for a toolchain at the version in use, as far as the manifest allows it.
    pub fn need(&mut self, tool: &str, allowed: Option<Toolchain>) {
        let toolchain = match (versions::in_use(self, tool), allowed) {
            (Some(in_use), Some(allowed)) => narrow(in_use, allowed),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => Toolchain { version: Requirement::any(), source: self.path(self.manifest) },
        };
        self.need_exactly(tool, toolchain);
    }

    /// Asks for a toolchain at this version, whatever other files say.
    pub fn need_exactly(&mut self, tool: &str, toolchain: Toolchain) {
        self.found.toolchains.insert(tool.to_owned(), toolchain);
    }

    pub fn install(&mut self, command: impl Into<String>) {
        self.setup.push(command.into());
    }

    /// Counts those of the files that exist among the setup's inputs.
    pub fn add_inputs<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) {
        let paths: Vec<_> =
            names.into_iter().filter(|name| self.has(name)).map(|name| self.path(name)).collect();
        self.found.inputs.extend(paths);
    }

    pub fn check(&mut self, kind: CheckKind, name: &str, run: impl Into<String>) {
        self.found.checks.push(Check { name: name.to_owned(), run: run.into(), kind });
    }

    pub fn set(&mut self, variable: &str, value: &str) {
        self.found.env.insert(variable.to_owned(), value.to_owned());
    }

    pub fn note(&mut self, sentence: impl Into<String>) {
        self.found.notes.push(sentence.into());
    }
}

/// Tools enforce what the manifest allows, so that wins where the two disagree.
pub(crate) fn narrow(in_use: Toolchain, allowed: Toolchain) -> Toolchain {
    match in_use.version.intersect(&allowed.version) {
        Some(version) => Toolchain { version, source: in_use.source },
        None => allowed,
    }
}
