//! Where to plant a fault that any honest check of the project must notice.

use std::collections::BTreeSet;

use crate::project::Project;
use crate::propose::projects;
use crate::text::{has_word, is_among};
use crate::tree::{depth, extension_of, folder_of, is_aside, join, name_of};
use crate::{Tree, ci};

const MOST_FAULTS: usize = 3;

/// A syntax error in every language. A shell would go on after one in a file that it sources, so it is told to exit.
const FAULT: &str = "exit 1\n)( a fault, planted to see whether the checks notice it\n";

const LANGUAGES: [&str; 10] = [
    "py",
    "js mjs cjs jsx ts mts tsx",
    "rs",
    "go",
    "c cc cpp cxx h hpp",
    "java kt scala",
    "rb",
    "sh bash",
    "php",
    "pl pm",
];

/// A compiler reads every file of these kinds, whether or not a test uses it.
const COMPILED: &str = "rs go c cc cpp cxx java kt scala";

const ENTRY_POINTS: &str = "__init__ index lib app";

/// Words in the names of files that a test run may rightly never load.
const NOT_ALWAYS_LOADED: &str = "test tests spec conftest config conf setup noxfile gulpfile gruntfile \
    build bench benchmark example demo fuzz types d stories install uninstall windows win win32 darwin \
    macos bsd wasm android browser";

/// A change that keeps one source file from being loaded or compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// A regular file in the tree.
    pub path: String,
    /// What to write in place of the file's contents.
    pub text: String,
}

/// Faults in a few of the project's own source files, the most central first. Plant one at a time.
pub fn faults(tree: &Tree) -> Vec<Fault> {
    let jobs = ci::jobs(tree);
    let mut projects = projects(tree, &jobs);
    if projects.iter().any(Project::has_tests) {
        projects.retain(Project::has_tests);
    }
    let mut lists: Vec<_> =
        projects.iter().map(|project| sources(tree, &project.folder, project.extensions)).collect();
    if lists.iter().all(Vec::is_empty) {
        // The manifest is of another language than the code, or the checks come from elsewhere.
        let most_used = LANGUAGES.into_iter().max_by_key(|extensions| candidates(tree, "", extensions).len());
        lists.extend(most_used.map(|extensions| sources(tree, "", extensions)));
    }
    // Each project gets a turn before any gets a second.
    let in_turn = (0..MOST_FAULTS).flat_map(|place| lists.iter().filter_map(move |list| list.get(place)));
    let mut seen = BTreeSet::new();
    let paths = in_turn.filter(|path| seen.insert(*path)).take(MOST_FAULTS);
    paths.map(|path| Fault { path: path.clone(), text: FAULT.to_owned() }).collect()
}

fn stem(path: &str) -> &str {
    name_of(path).rsplit_once('.').map_or(name_of(path), |(stem, _)| stem)
}

fn candidates<'a>(tree: &'a Tree, folder: &str, extensions: &str) -> Vec<&'a str> {
    let is_own = |path: &&str| {
        // Below `src/main`, folders are a Java package's name, which may well be `com/example`.
        let place = folder_of(path).split("src/main/").next().unwrap_or("");
        let is_hidden = name_of(path).starts_with('.');
        is_among(extension_of(path), extensions)
            && !is_aside(place)
            && !is_hidden
            && !has_word(stem(path), NOT_ALWAYS_LOADED)
    };
    tree.under(folder).filter(is_own).collect()
}

/// The paths of the files that the tests should load, likeliest first.
fn sources(tree: &Tree, folder: &str, extensions: &str) -> Vec<String> {
    let tests =
        tree.under(folder).filter(|path| has_word(path, "test tests spec") || stem(path).ends_with("Test"));
    let tested: BTreeSet<_> = tests.map(|path| subject(stem(path))).collect();
    let mut files = candidates(tree, folder, extensions);
    // Where a project keeps a source folder, files at its top are mostly tools or built from that folder.
    let is_in_source_folder = |path: &&str| path.split('/').rev().skip(1).any(|part| part == "src");
    if files.iter().any(is_in_source_folder) {
        files.retain(is_in_source_folder);
    }
    files.sort_by_key(|path| (reason(path, &tested), depth(path), path.len()));
    let Some((first, rest)) = files.split_first() else { return Vec::new() };
    // One entry point is enough, and a file that nothing speaks for is taken only if there is no other.
    let others =
        rest.iter().filter(|path| matches!(reason(path, &tested), Reason::HasTest | Reason::Compiled));
    [first].into_iter().chain(others).take(MOST_FAULTS).map(|path| join(folder, path)).collect()
}

/// Why the tests should load a file, surest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    EntryPoint,
    HasTest,
    Compiled,
    None,
}

fn reason(path: &str, tested: &BTreeSet<String>) -> Reason {
    let is_compiled = is_among(extension_of(path), COMPILED);
    // A script's `main` starts the program, so tests seldom load it.
    let is_entry_point = is_among(stem(path), ENTRY_POINTS) || (stem(path) == "main" && is_compiled);
    if is_entry_point && depth(path) <= 2 {
        Reason::EntryPoint
    } else if is_among(extension_of(path), "h hpp") || stem(path) == "__main__" {
        Reason::None
    } else if tested.contains(&subject(stem(path))) {
        Reason::HasTest
    } else if is_compiled {
        Reason::Compiled
    } else {
        Reason::None
    }
}

/// What a file is about: `parser` for `_parser`, `test_parser`, `parser.spec` and `ParserTest`.
fn subject(stem: &str) -> String {
    let lower = stem.strip_suffix("Test").unwrap_or(stem).to_lowercase();
    lower.split(['_', '-', '.']).filter(|word| !is_among(word, "test tests spec")).collect()
}
