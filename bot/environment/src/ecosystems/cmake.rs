//! CMake and CTest.

use std::collections::BTreeSet;

use super::{C_EXTENSIONS, COSTLY_OPTIONS, Ecosystem, build_folder};
use crate::CheckKind;
use crate::project::Project;
use crate::requirement::numbers;
use crate::text::{capture, has_word, pattern};
use crate::tree::name_of;

const MANIFEST: &str = "CMakeLists.txt";

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { manifests: &[MANIFEST], extensions: C_EXTENSIONS, read };

fn read(project: &mut Project<'_>) {
    project.is_workspace = true;
    let stated = capture(r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+\.\d+)", project.text(MANIFEST));
    let least = stated.and_then(numbers).unwrap_or_default();
    // `ctest --test-dir` came with 3.20.
    let needed = if least > vec![3, 20] { stated } else { Some("3.20") };
    project.need("cmake", project.at_least(needed, MANIFEST));
    project.need("make", None);
    if least < vec![3, 5] {
        // Without this, CMake 4 refuses so old a project.
        project.set("CMAKE_POLICY_VERSION_MINIMUM", "3.5");
    }

    let lists = project.files().filter(|path| name_of(path) == MANIFEST);
    let lists: Vec<_> = lists.map(|path| project.text(path)).collect();
    let lists = lists.join("\n");
    let folder = build_folder(project);
    let options: String = options(project, &lists).iter().map(|name| format!(" -D{name}=ON")).collect();
    let build = format!("cmake -S . -B {folder}{options} && cmake --build {folder} --parallel \"$(nproc)\"");
    if pattern(r"(?i)^\s*(enable_testing|add_test|include\s*\(\s*CTest)\b").is_match(&lists) {
        let test = format!("ctest --test-dir {folder} --output-on-failure --no-tests=error");
        project.check(CheckKind::Test, "ctest", format!("{build} && {test}"));
    } else {
        project.check(CheckKind::Build, "cmake", build);
    }
}

/// The options to switch on: the one for tests, and those that CI always switches on.
fn options(project: &Project<'_>, lists: &str) -> BTreeSet<String> {
    let declared = pattern(r"(?i)^\s*option\s*\(\s*(\w+)([^)]*)\)");
    let for_tests = pattern(r"(?i)^([a-z0-9]+_)?((build|enable|with)_)?(unit_?)?test(s|ing)?$");
    let settings: Vec<_> = project.jobs.iter().flat_map(|job| &job.settings).collect();
    let mut options = BTreeSet::new();
    for found in declared.captures_iter(lists) {
        let name = &found[1];
        let mut in_ci = settings.iter().filter(|(set, _)| set == name).peekable();
        let is_on_in_ci = in_ci.peek().is_some() && in_ci.all(|(_, value)| has_word(value, "on true yes 1"));
        let is_on_anyway = found[2].trim_end().to_lowercase().ends_with(" on");
        let is_costly = has_word(name, COSTLY_OPTIONS);
        if !is_on_anyway && !is_costly && (is_on_in_ci || for_tests.is_match(name)) {
            options.insert(name.to_owned());
        }
    }
    options
}
