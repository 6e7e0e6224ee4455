//! The answer to a repository's needs.

use std::fmt;
use std::path::{Path, PathBuf};

use threadwright_sandbox::{Spec, ToolchainSet};

use crate::catalog::{Recipe, Source};
use crate::store::Entry;

/// The toolchains for one repository. None of them is collected while this, or a sandbox that has them, exists.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Provided {
    /// What its sandboxes get, with the runtimes that those need.
    pub tools: Vec<Tool>,
    /// Whole sentences, for people: each says what could not be had, and what is used instead.
    pub problems: Vec<String>,
    pub(crate) set: ToolchainSet,
    /// The folder of its Python, unless that is the system's.
    pub(crate) python: PathBuf,
    /// The version of the npm that came with the store's Node.js.
    pub(crate) bundled_npm: Option<String>,
}

/// One toolchain at one version. It is shown as `node 22.22.3`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tool {
    /// One of [`names`](crate::names).
    pub name: &'static str,
    /// The exact version.
    pub version: String,
    /// Whose it is.
    pub origin: Origin,
}

/// Where a toolchain is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The operator installed it.
    Machine,
    /// The host did.
    Store,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// A toolchain that is ready for use.
pub(crate) struct Found {
    pub version: String,
    /// The folder of its programs as commands see it, unless the `PATH` finds them as it is.
    pub programs: Option<PathBuf>,
    pub origin: Origin,
    /// `None` for one that has no folder of its own in the store.
    pub entry: Option<Entry>,
}

impl Found {
    pub fn stored(recipe: &Recipe, entry: Entry) -> Self {
        let programs = match recipe.source {
            Source::Runtime { .. } | Source::Npm => "bin",
            Source::Conda(_) | Source::PyPi => crate::install::PROGRAMS,
        };
        Self {
            version: entry.version.clone(),
            programs: Some(entry.inside.join(programs)),
            origin: Origin::Store,
            entry: Some(entry),
        }
    }

    pub fn tool(&self, recipe: &Recipe) -> Tool {
        Tool { name: recipe.name, version: self.version.clone(), origin: self.origin }
    }
}

impl Provided {
    /// Gives a sandbox these toolchains. The spec's own variables still have the last word.
    pub fn add_to(&self, spec: Spec) -> Spec {
        spec.toolchains(self.set.clone())
    }

    /// Text that changes whenever a toolchain's version or place does.
    pub fn fingerprint(&self) -> String {
        let tools = self.tools.iter().map(ToString::to_string);
        let folders = self.set.search_path.iter().map(|folder| folder.display().to_string());
        tools.chain(folders).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn add(&mut self, recipe: &Recipe, found: Found) {
        self.tools.push(found.tool(recipe));
        if recipe.name == "python" {
            self.python = found.programs.clone().unwrap_or_default();
        }
        // The operator's folders hold other programs too, which must not hide the store's.
        let place = if found.entry.is_some() { 0 } else { self.set.search_path.len() };
        self.set.search_path.splice(place..place, found.programs);
        let Some(entry) = found.entry else { return };
        if recipe.name == "node" {
            self.bundled_npm = npm_version(&entry.host);
        }
        self.set.env.extend(variables(recipe, &entry).into_iter().map(|(name, value)| (name.into(), value)));
        if entry.inside != entry.host {
            self.set.folders.push((entry.host, entry.inside));
        }
        self.set.locks.push(entry.lock);
    }
}

fn npm_version(node: &Path) -> Option<String> {
    let manifest = std::fs::read(node.join("lib/node_modules/npm/package.json")).ok()?;
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).ok()?;
    Some(manifest["version"].as_str()?.to_owned())
}

/// What a stored toolchain needs set, or must not take over from the operator's.
fn variables(recipe: &Recipe, entry: &Entry) -> Vec<(&'static str, String)> {
    let inside = |below: &str| entry.inside.join(below).display().to_string();
    match recipe.name {
        "node" => vec![("NODE_EXTRA_CA_CERTS", inside(crate::certificates::BUNDLE))],
        "java" if entry.host.join("lib/jvm").is_dir() => vec![("JAVA_HOME", inside("lib/jvm"))],
        "java" => vec![("JAVA_HOME", entry.inside.display().to_string())],
        "go" => {
            let mut variables = vec![("GOROOT", inside("go")), ("GOTOOLCHAIN", "local".into())];
            // This build has cgo off. Go's own has it on wherever there is a C compiler.
            if Path::new("/usr/bin/cc").exists() {
                variables.extend([("CGO_ENABLED", "1".into()), ("CC", "cc".into()), ("CXX", "c++".into())]);
            }
            variables
        }
        _ => Vec::new(),
    }
}
