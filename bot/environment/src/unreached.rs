//! What a check never gets to once one of its tests has failed.
//!
//! A test that fails already can be excused only in a check that goes on to its end. In `a && b` it would hide `b`.

use crate::Tree;
use crate::ci::Makefile;
use crate::ecosystems::node::{Scripts, TEST_RUNNERS};
use crate::shell::{self, Command};
use crate::text::{has_word, is_among, pattern};
use crate::tree::{join, name_of};

/// How many calls of scripts and make targets to follow. They may call each other in a circle.
const MOST_CALLS: usize = 100;

/// Programs whose ending says nothing of the code.
const HOUSEKEEPING: &str = ". source set export unset trap exit echo printf cat tee ls rm rimraf mkdir cp mv \
    ln touch chmod true : [ [[ test if elif fi done esac { }";

/// Words in the names of programs that may be given a test's file, but do not run it.
const BUILDERS: &str = "cc cxx gcc g clang cmake tsc eslint prettier ruff flake8 black isort mypy pip";

const TEST_WORDS: &str = "test tests spec check runtests pytest unittest ctest rspec bats nextest prove";

/// Options that make a runner stop at its first failure.
const STOPPING_OPTIONS: &str =
    "--bail --exitfirst --maxfail --fail-fast --failfast -failfast --stop-on-failure";

/// Commands that stop at the first part that fails, and the options that make each go on.
const STOP_UNLESS_TOLD: [(&str, &str); 6] = [
    ("cargo test", "--no-fail-fast"),
    ("cargo nextest", "--no-fail-fast"),
    ("make", "-k --keep-going"),
    ("turbo", "--continue"),
    ("lerna", "--no-bail"),
    ("yarn workspaces", ""),
];

/// How pytest, pnpm and Maven say that they stopped, whichever setting told them to.
const SAYS_IT_STOPPED: &str =
    r"^!+ .*stopping after \d+ failures|ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL|^\[INFO\] .+ \.* ?SKIPPED$";

/// What a failing test keeps from running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreached {
    /// A later command.
    Step(String),
    /// The tests after it, since the runner stops at a failure.
    OtherTests,
}

/// What `check` may have left undone, given that a test failed in it and that it printed `output`.
pub fn unreached(tree: &Tree, check: &str, output: &str) -> Option<Unreached> {
    let mut walk = Walk { tree, calls_left: MOST_CALLS, steps: Vec::new() };
    walk.add_script(check, "");
    // Where no step looks like tests, any of them may be.
    let first_test = walk.steps.iter().position(may_run_tests).unwrap_or(0);
    if let Some(later) = walk.steps.get(first_test + 1) {
        return Some(Unreached::Step(later.words.join(" ")));
    }
    let stops =
        walk.steps.last().is_some_and(stops_at_a_failure) || pattern(SAYS_IT_STOPPED).is_match(output);
    stops.then_some(Unreached::OtherTests)
}

/// Lists the programs that a check comes down to, in their order.
struct Walk<'a> {
    tree: &'a Tree,
    calls_left: usize,
    steps: Vec<Command>,
}

impl Walk<'_> {
    fn add_script(&mut self, script: &str, folder: &str) {
        for command in shell::commands(script, folder) {
            if is_among(&command.words[0], HOUSEKEEPING) {
                continue;
            }
            let before = self.steps.len();
            if self.calls_left > 0 {
                self.calls_left -= 1;
                self.add_script(&self.called_by(&command), &command.folder);
            }
            if self.steps.len() == before {
                self.steps.push(command);
            }
        }
    }

    /// The text of the make targets, package scripts or shell script that a command runs.
    fn called_by(&self, command: &Command) -> String {
        if is_among(&command.words[0], "make $(MAKE)") {
            let makefile = Makefile::of(self.tree, &command.folder);
            let text_of = |target: &String| {
                let before = makefile.prerequisites(target).into_iter().map(|name| format!("make {name}\n"));
                before.chain([makefile.recipe(target)]).collect::<String>()
            };
            return command.words[1..].iter().map(text_of).collect();
        }
        let package = self.tree.data(&join(&command.folder, "package.json"));
        let scripts = Scripts::of(&package);
        let names = scripts.called_by(command).into_iter().flat_map(|name| scripts.with_hooks(name));
        let texts: Vec<_> = names.filter_map(|name| scripts.text(name)).collect();
        if !texts.is_empty() {
            return texts.join("\n");
        }
        command.program().map_or("", |path| self.tree.text(&join(&command.folder, path))).to_owned()
    }
}

fn may_run_tests(step: &Command) -> bool {
    let mut operands = step.words.iter().filter(|word| !word.starts_with('-') || *word == "--test");
    !has_word(name_of(&step.words[0]), BUILDERS)
        && operands.any(|word| has_word(word, TEST_WORDS) || is_among(name_of(word), TEST_RUNNERS))
}

fn stops_at_a_failure(step: &Command) -> bool {
    let has_option = |options: &str| {
        step.words.iter().any(|word| is_among(word.split('=').next().unwrap_or(word), options))
    };
    has_option(STOPPING_OPTIONS)
        || STOP_UNLESS_TOLD.iter().any(|(start, going_on)| step.starts_with(start) && !has_option(going_on))
}
