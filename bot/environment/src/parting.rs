//! Parts a change into its tests and its code, so that each can be tried with the other side's.

use crate::text::{has_word, is_among};
use crate::tree::{extension_of, folder_of, name_of};

const TEST_FOLDERS: &str = "test tests __tests__ e2e testdata __snapshots__ __mocks__";
const SOURCE_EXTENSIONS: &str = "c cc cpp cxx h hpp cs go java kt scala rs py rb php swift ex exs \
    js mjs cjs jsx ts mts cts tsx vue svelte sh bash";
const LINTERS: &str = "lint eslint prettier ruff flake8 black isort mypy clippy fmt vet typecheck rubocop";
const TEST_WORDS: &str = "test tests pytest unittest ctest rspec bats nextest vitest jest mocha reports";

/// Whether a file is a test, or exists for tests alone, by the usual names.
pub fn is_test_file(path: &str) -> bool {
    let name = name_of(path);
    let (stem, endings) = name.split_once('.').unwrap_or((name, ""));
    let has_test_ending = endings.split('.').any(|ending| is_among(ending, "test spec test-d snap bats"));
    let ends_as_test = ["_test", "_tests", "-test", "Test", "Tests"].iter().any(|it| stem.ends_with(it));
    // In Rust and Go such a name means nothing.
    let starts_as_test =
        ["test_", "test-"].iter().any(|it| stem.starts_with(it)) && !is_among(endings, "rs go");
    let is_rspec = name.ends_with("_spec.rb") || path.starts_with("spec/") || path.starts_with("specs/");
    let is_named_so = ends_as_test || starts_as_test || is_among(stem, "test tests conftest");
    let is_in_test_folder =
        folder_of(path).split('/').any(|part| is_among(&part.to_lowercase(), TEST_FOLDERS));
    is_in_test_folder
        || is_rspec
        || (has_test_ending && endings != "spec")
        || (is_named_so && is_source_file(path))
}

fn is_source_file(path: &str) -> bool {
    is_among(extension_of(path), SOURCE_EXTENSIONS)
}

/// Whether a check's command says that it runs tests.
pub fn names_tests(command: &str) -> bool {
    has_word(command, TEST_WORDS) && !command.starts_with("test ") && !only_lints(command)
}

/// Whether a check's command names a linter and no test runner, so that no later check needs it.
pub fn only_lints(command: &str) -> bool {
    has_word(command, LINTERS) && !has_word(command, &format!("build {}", TEST_WORDS.replace(" tests", "")))
}

/// A file that a change adds, alters or deletes.
#[derive(Clone, Debug, Default)]
pub struct ChangedFile {
    /// From the repository's root.
    pub path: String,
    /// Its text on the base, if it is there. Only that of a Rust file is read, and others may be empty.
    pub before: Option<String>,
    /// The same after the change.
    pub after: Option<String>,
}

/// What to put into a commit: a path, and its text, or `None` for the other commit's file or lack of one.
pub type Graft = (String, Option<String>);

/// A change, parted.
#[derive(Clone, Debug, Default)]
pub struct Parting {
    /// Put into the base, these give the change's tests on the base's code.
    pub onto_base: Vec<Graft>,
    /// Put into the change, these give the base's tests on the change's code.
    pub onto_tip: Vec<Graft>,
    /// Whether anything but tests changes.
    pub changes_code: bool,
    /// Whether that includes a program's source.
    pub changes_source: bool,
    /// Whether a test of the base may now be another, rather than only have new ones beside it.
    pub may_alter_tests: bool,
    /// Rust files with tests among their code, from which an assertion is gone.
    pub(crate) unparted: Vec<String>,
    /// The changed Rust files, each with the part that stays with the code.
    code: Vec<(String, String)>,
}

impl Parting {
    /// Parts a change by its files' names, and a Rust file at its closing module of tests.
    pub fn of(files: impl IntoIterator<Item = ChangedFile>) -> Self {
        let mut parting = Self::default();
        for file in files {
            match is_test_file(&file.path) {
                true => parting.add_test_file(file),
                false => parting.add_code_file(file),
            }
        }
        parting
    }

    fn add_test_file(&mut self, file: ChangedFile) {
        // Runners load these by themselves, and they can change any test.
        let is_loaded_by_all = has_word(&file.path, "conftest mocks setup init config");
        self.may_alter_tests |= file.before.is_some() || is_loaded_by_all;
        // The code declares a new Rust file, and would not build without it.
        if file.before.is_some() || extension_of(&file.path) != "rs" {
            self.onto_tip.push((file.path.clone(), None));
        }
        self.onto_base.push((file.path, None));
    }

    fn add_code_file(&mut self, file: ChangedFile) {
        let path = file.path;
        let is_rust = extension_of(&path) == "rs";
        let mut differs = true;
        let mut code = file.after.as_deref().unwrap_or_default();
        if let (true, Some(before), Some(after)) = (is_rust, &file.before, &file.after) {
            let (old_code, old_tests) = split_rust(before);
            let (new_code, new_tests) = split_rust(after);
            if old_tests != new_tests {
                self.may_alter_tests |= !old_tests.is_empty();
                self.onto_base.push((path.clone(), Some(format!("{old_code}\n{new_tests}"))));
                self.onto_tip.push((path.clone(), Some(format!("{new_code}\n{old_tests}"))));
                differs = old_code != new_code;
            }
            if loses_an_assertion(old_code, new_code) {
                self.unparted.push(path.clone());
            }
            code = new_code;
        }
        self.changes_code |= differs;
        self.changes_source |= differs && is_source_file(&path);
        self.code.push((path, code.to_owned()));
    }

    /// The files in which tests change.
    pub fn test_files(&self) -> impl Iterator<Item = &String> {
        self.onto_base.iter().map(|(path, _)| path)
    }

    /// Whether a test of this name seems to stand in the changed code, and so cannot be run without it.
    pub(crate) fn is_in_code(&self, test: &str) -> bool {
        let function = format!("fn {}(", test.rsplit("::").next().unwrap_or(test));
        self.code.iter().any(|(path, code)| test.contains(path.as_str()) || code.contains(&function))
    }
}

/// Whether Rust code with tests or examples among it no longer has one of its assertions.
fn loses_an_assertion(before: &str, after: &str) -> bool {
    let has_tests = before.contains("test]");
    let assertions = |text: &str| -> Vec<String> {
        let is_a_tests =
            |statement: &&str| has_tests || statement.contains("///") || statement.contains("//!");
        let asserted = text.split(';').filter(is_a_tests).filter_map(|it| it.split_once(" assert"));
        let asserted =
            asserted.filter(|(_, rest)| ["!", "_eq!", "_ne!"].iter().any(|it| rest.starts_with(it)));
        asserted.map(|(_, rest)| rest.split_whitespace().collect()).collect()
    };
    let kept = assertions(after);
    assertions(before).iter().any(|assertion| !kept.contains(assertion))
}

/// A Rust file's code, and the `#[cfg(test)]` module that ends it, if one does.
fn split_rust(text: &str) -> (&str, &str) {
    let text = text.trim_end();
    let Some(start) = text.rfind("\n#[cfg(test)]") else { return (text, "") };
    let (code, tests) = text.split_at(start);
    let mut outermost =
        tests.lines().filter(|line| line.starts_with(|c: char| c.is_alphabetic() || c == '}'));
    let is_module = outermost.next().is_some_and(|line| line.contains("mod ") && line.ends_with('{'));
    let closes_at_the_end = !tests.trim_end_matches('}').contains("\n}\n") && !tests.contains("\n}\r\n");
    if is_module && closes_at_the_end && tests.ends_with("\n}") {
        (code.trim_end(), tests)
    } else {
        (text, "")
    }
}
