//! One module for each kind of project.

mod cmake;
mod go;
mod java;
mod make;
mod meson;
pub(crate) mod node;
mod python;
mod ruby;
mod rust;
mod scripts;

use crate::project::Project;

pub(crate) struct Ecosystem {
    /// Any of these files makes a folder a project.
    pub manifests: &'static [&'static str],
    /// The extensions of its source files, separated by spaces.
    pub extensions: &'static str,
    /// Fills in what the project needs.
    pub read: fn(&mut Project<'_>),
}

/// Several of these may share a folder.
pub(crate) const LANGUAGES: [Ecosystem; 6] =
    [python::ECOSYSTEM, node::ECOSYSTEM, rust::ECOSYSTEM, go::ECOSYSTEM, java::ECOSYSTEM, ruby::ECOSYSTEM];

/// Tried in this order, until one has tests.
pub(crate) const BUILD_SYSTEMS: [Ecosystem; 3] = [cmake::ECOSYSTEM, meson::ECOSYSTEM, make::ECOSYSTEM];

/// Tried at the root of a repository in which no tests were found, since these need no manifest.
pub(crate) const LAST_RESORTS: [Ecosystem; 2] = [scripts::ECOSYSTEM, python::ECOSYSTEM];

const C_EXTENSIONS: &str = "c cc cpp cxx h hpp";

/// Words in the names of build options that need more than a compiler, or that make a build slow or brittle.
const COSTLY_OPTIONS: &str = "sanitize sanitizer sanitizers asan ubsan tsan msan valgrind coverage fuzz \
    fuzzing fuzzer fuzzers werror cuda tidy doc docs bench benchmark benchmarks install";

/// A folder for a build's products, outside the checkout so that none is committed.
fn build_folder(project: &Project<'_>) -> String {
    format!("~/{}", crate::shell::quote(&crate::tree::join("build", &project.folder)))
}
