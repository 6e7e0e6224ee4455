//! A commit's files, as far as they matter here.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::text::{has_word, is_among, parse};

/// How many bytes of a wanted file to read. Lock files are wanted only for their first lines, so a cut text is fine.
pub const LONGEST_TEXT: usize = 256 << 10;

const MOST_TEXTS: usize = 300;
const DEEPEST_TEXT: usize = 3;

const WANTED_NAMES: &str = "package.json pnpm-lock.yaml yarn.lock .nvmrc .node-version pyproject.toml \
    setup.py \
    setup.cfg tox.ini tox.toml hatch.toml pytest.ini mypy.ini .mypy.ini poetry.lock Pipfile .python-version \
    .pre-commit-config.yaml Cargo.toml rust-toolchain rust-toolchain.toml go.mod CMakeLists.txt meson.build \
    meson.options meson_options.txt Makefile GNUmakefile makefile pom.xml build.gradle build.gradle.kts \
    gradle-wrapper.properties .java-version Gemfile .ruby-version .tool-versions mise.toml .mise.toml \
    devcontainer.json .devcontainer.json .gitlab-ci.yml test.sh run-tests.sh run_tests.sh run.sh";

/// Any of these words in a folder's name shows that it holds something other than the project itself.
const ASIDE_WORDS: &str = "example examples test tests testing testdata e2e fixtures mocks benches \
    benchmarks fuzzing vendor vendored third thirdparty 3rdparty";

/// These show it only as a whole name, and not below `src`.
const ASIDE_NAMES: &str = "sample samples demo demos doc docs documentation website site spec specs \
    bench benchmark perf fuzz external extern deps subprojects contrib template templates script \
    scripts tools playground dist build target venv node_modules";

/// Whether [`Tree`] needs this file's text as well as its path.
pub fn wanted(path: &str) -> bool {
    let is_script = ["script", "scripts", "ci", ".ci"].contains(&folder_of(path))
        && has_word(name_of(path), "test tests check lint install ci");
    let is_known =
        is_among(name_of(path), WANTED_NAMES) || is_requirements(path) || path.ends_with(".gemspec");
    is_workflow(path)
        || is_script
        || (is_known && depth(path) <= DEEPEST_TEXT && !path.contains("node_modules/"))
}

/// The regular files of one commit. Leave symlinks and submodules out.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    files: BTreeMap<String, String>,
    not_executable: BTreeSet<String>,
}

impl Tree {
    /// A tree of these paths, relative to the root and with `/` between folders, with no texts yet.
    pub fn new(paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let files = paths.into_iter().map(|path| (path.into(), String::new())).collect();
        Self { files, not_executable: BTreeSet::new() }
    }

    /// Says that a file cannot be run by its path alone.
    pub fn mark_not_executable(&mut self, path: impl Into<String>) {
        self.not_executable.insert(path.into());
    }

    pub(crate) fn is_executable(&self, path: &str) -> bool {
        !self.not_executable.contains(path)
    }

    /// The paths whose texts to [`insert`](Self::insert): those that are [`wanted`], up to a few hundred.
    pub fn wanted_paths(&self) -> Vec<String> {
        let mut paths: Vec<_> = self.paths().filter(|path| wanted(path)).collect();
        paths.sort_by_key(|path| if is_workflow(path) { 1 } else { depth(path) });
        paths.into_iter().take(MOST_TEXTS).map(str::to_owned).collect()
    }

    /// Adds a file, or gives a known one its text.
    pub fn insert(&mut self, path: impl Into<String>, bytes: impl AsRef<[u8]>) {
        let text = String::from_utf8_lossy(bytes.as_ref());
        self.files.insert(path.into(), text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// The paths below a folder, relative to it. The root is the empty folder.
    pub(crate) fn under<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.files.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start))
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// Empty if there is no such file.
    pub(crate) fn text(&self, path: &str) -> &str {
        self.files.get(path).map_or("", String::as_str)
    }

    /// Null if there is no such file, or if it does not parse.
    pub(crate) fn data(&self, path: &str) -> Value {
        self.files.get(path).map(|text| parse(path, text)).unwrap_or_default()
    }
}

/// `path` as seen from `folder`, with `.` and `..` resolved.
pub(crate) fn join(folder: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub(crate) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

pub(crate) fn extension_of(path: &str) -> &str {
    name_of(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// How many folders a file lies below the root.
pub(crate) fn depth(path: &str) -> usize {
    path.matches('/').count()
}

/// Whether a folder holds examples, tests, documents, tools or other people's code.
pub(crate) fn is_aside(folder: &str) -> bool {
    let mut above_source = folder.split('/').take_while(|part| *part != "src");
    has_word(folder, ASIDE_WORDS)
        || folder.split('/').any(|part| part.starts_with(['.', '-']))
        || above_source.any(|part| is_among(&part.trim_matches('_').to_lowercase(), ASIDE_NAMES))
}

pub(crate) fn is_requirements(path: &str) -> bool {
    path.ends_with(".txt")
        && (name_of(path).contains("requirements") || name_of(folder_of(path)) == "requirements")
}

pub(crate) fn is_workflow(path: &str) -> bool {
    is_among(folder_of(path), ".github/workflows .gitea/workflows .forgejo/workflows")
        && (path.ends_with(".yml") || path.ends_with(".yaml"))
}
