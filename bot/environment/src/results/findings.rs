//! What the runs of one check say about a change.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Status, TestResults};
use crate::Parting;

/// So many names of a list are kept.
const MOST_NAMES: usize = 200;

/// One run of a check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Whether the check succeeded.
    pub exit_ok: bool,
    /// `None` if it gave none.
    pub results: Option<TestResults>,
}

impl Run {
    fn status(&self, name: &str) -> Option<Status> {
        self.results.as_ref()?.status(name)
    }

    /// Whether it failed and shows no test, as when nothing compiles.
    fn has_crashed(&self) -> bool {
        !self.exit_ok && self.results.is_none()
    }

    fn failed(&self) -> impl Iterator<Item = &String> {
        self.results.iter().flat_map(TestResults::failed)
    }

    fn tests(&self) -> impl Iterator<Item = (&String, Status)> {
        self.results.iter().flat_map(|results| &results.tests).map(|(name, status)| (name, *status))
    }
}

/// The first of some tests' names, and how many there are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Names {
    /// Up to 200.
    pub first: Vec<String>,
    /// Of them all.
    pub count: usize,
}

impl Names {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn push(&mut self, name: &str) {
        self.count += 1;
        if self.first.len() < MOST_NAMES {
            self.first.push(name.to_owned());
        }
    }

    /// A test that two checks run is named once.
    fn add(&mut self, other: &Self) {
        let known: BTreeSet<_> = self.first.iter().cloned().collect();
        other.first.iter().filter(|name| !known.contains(*name)).for_each(|name| self.push(name));
        self.count += other.count - other.first.len();
    }
}

/// How a change's tests compare with its base's. This is stored: add fields, and rename nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    /// How many tests pass. `None` if the check gives no results.
    pub passed: Option<usize>,
    /// They fail, and pass on the base or are new.
    pub broken: Names,
    /// They pass, and fail on the base.
    pub fixed: Names,
    /// They fail on both.
    pub failing_on_base: Names,
    /// They fail, and the base gives no results to compare with.
    pub failing: Names,
    /// They failed in one run and passed in another.
    pub flaky: Names,
    /// The base has them, and the change does not.
    pub removed: Names,
    /// The base runs them, and the change skips them.
    pub skipped: Names,
    /// As the base has them they fail on the change's code, or they are skipped and that could not be tried.
    pub weakened: Names,
    /// They are removed, and could not be tried on the change's code.
    pub removed_untried: Names,
    /// Files whose assertions change, in tests that cannot be parted from their code.
    pub unparted: Names,
    /// They are new and pass, and fail on the base's code.
    pub new_failing_before: Names,
    /// They are new, and pass on the base's code too.
    pub new_passing_before: Names,
    /// They are new, and could not be tried on the base's code.
    pub new_untried: Names,
    /// They were changed and pass, and so changed they fail on the base's code. With no results, these are files.
    pub changed_failing_before: Names,
    /// Whether new tests failed on the base's code only by not building or loading there.
    pub did_not_load_before: bool,
    /// Whether the check passes with no results, though it gives some on the base.
    pub lost_results: bool,
}

impl Findings {
    /// Compares a run on the change with one on its base, if there was one.
    pub fn compare(tip: &Run, base: Option<&Run>) -> Self {
        let mut found = Self::default();
        let on_base = base.and_then(|base| base.results.as_ref());
        let Some(results) = &tip.results else {
            found.lost_results = tip.exit_ok && on_base.is_some_and(|it| !it.tests.is_empty());
            return found;
        };
        found.passed = Some(results.tests.values().filter(|status| status.has_passed()).count());
        for (name, status) in tip.tests() {
            let before = on_base.and_then(|it| it.status(name));
            let was_never_reached = before.is_none() && base.is_some_and(|it| !it.exit_ok && is_partial(it));
            match (status, before) {
                (Status::Failed, Some(Status::Failed)) => found.failing_on_base.push(name),
                (Status::Failed, _) if was_never_reached => found.failing.push(name),
                (Status::Failed, _) => found.broken.push(name),
                (Status::Flaky, _) => found.flaky.push(name),
                (Status::Passed, Some(Status::Failed)) => found.fixed.push(name),
                (Status::Skipped, Some(before)) if before != Status::Skipped => found.skipped.push(name),
                _ => {}
            }
        }
        if let Some(base) = base.filter(|_| !is_partial(tip)) {
            gone(tip, base).for_each(|name| found.removed.push(name));
        }
        found
    }

    /// Adds what the change's tests did on the base's code. `before` is `None` if they could not be run there.
    pub fn note_tests_on_base(&mut self, tip: &Run, base: &Run, before: Option<&Run>, parting: &Parting) {
        if tip.results.is_none() || base.results.is_none() {
            if tip.exit_ok && base.exit_ok && before.is_some_and(|it| !it.exit_ok) {
                parting.test_files().for_each(|path| self.changed_failing_before.push(path));
            }
            return;
        }
        let unloaded = before.map(|before| unloaded(before, tip)).unwrap_or_default();
        for (name, _) in tip.tests().filter(|(_, status)| status.has_passed()) {
            let has_not_loaded = || match before {
                Some(before) if before.has_crashed() => !parting.is_in_code(name),
                _ => unloaded.iter().any(|group| is_in_group(name, group)),
            };
            match (base.status(name), before.and_then(|it| it.status(name))) {
                (Some(Status::Passed | Status::Skipped), Some(Status::Failed)) => {
                    self.changed_failing_before.push(name);
                }
                (Some(_), _) => {}
                // The base's own run ended before it got here.
                (None, _) if is_partial(base) || base.failed().any(|group| is_in_group(name, group)) => {}
                (None, Some(Status::Failed)) => self.new_failing_before.push(name),
                (None, Some(Status::Passed | Status::Flaky)) => self.new_passing_before.push(name),
                (None, None) if has_not_loaded() => {
                    self.did_not_load_before = true;
                    self.new_failing_before.push(name);
                }
                (None, _) => self.new_untried.push(name),
            }
        }
    }

    /// Adds what the base's tests did on the change's code. `after` is `None` if they could not be run there.
    pub fn note_base_tests(&mut self, tip: &Run, base: &Run, after: Option<&Run>, parting: &Parting) {
        parting.unparted.iter().for_each(|path| self.unparted.push(path));
        // With all of its tests passing, it failed for something else, such as the coverage that new tests give.
        let shows_no_test = |run: &Run| !run.exit_ok && run.tests().next().is_none();
        if after.is_some_and(shows_no_test) && !shows_no_test(tip) && !shows_no_test(base) {
            parting.test_files().for_each(|path| self.weakened.push(path));
            return;
        }
        let failing = after.into_iter().flat_map(Run::failed);
        let made_way = |name: &&String| !matches!(tip.status(name), Some(Status::Failed | Status::Flaky));
        let weakened: BTreeSet<_> = failing.filter(made_way).filter(|_| !is_partial(tip)).collect();
        weakened.iter().for_each(|name| self.weakened.push(name));
        let fixed_by_its_own_change = self.fixed.first.extract_if(.., |name| weakened.contains(name)).count();
        self.fixed.count -= fixed_by_its_own_change;
        if tip.results.is_none() || is_partial(tip) {
            return;
        }

        let unloaded = after.map(|after| unloaded(after, base)).unwrap_or_default();
        let is_untried = |name: &&String| {
            let is_named_already = unloaded.iter().any(|group| is_in_group(name, group));
            !is_named_already && matches!(after.and_then(|it| it.status(name)), None | Some(Status::Skipped))
        };
        let ran_on_base = base.tests().filter(|(_, status)| *status != Status::Skipped).map(|(name, _)| name);
        let skipped = ran_on_base.filter(|name| tip.status(name) == Some(Status::Skipped));
        skipped.filter(is_untried).for_each(|name| self.weakened.push(name));
        let new = tip.tests().filter(|(name, status)| status.has_passed() && base.status(name).is_none());
        let new: BTreeSet<_> = new.map(|(name, _)| essence(name)).collect();
        let has_moved = |name: &&String| new.contains(&essence(name));
        gone(tip, base)
            .filter(is_untried)
            .filter(|name| !has_moved(name))
            .for_each(|name| self.removed_untried.push(name));
    }

    /// Whether a test shows that the change mends something.
    pub fn has_a_test_that_failed_before(&self) -> bool {
        [&self.fixed, &self.new_failing_before, &self.changed_failing_before].iter().any(|it| !it.is_empty())
    }

    /// Adds another check's findings.
    pub fn add(&mut self, other: &Self) {
        self.passed = self.passed.into_iter().chain(other.passed).reduce(|one, other| one + other);
        self.broken.add(&other.broken);
        self.fixed.add(&other.fixed);
        self.failing_on_base.add(&other.failing_on_base);
        self.failing.add(&other.failing);
        self.flaky.add(&other.flaky);
        self.removed.add(&other.removed);
        self.skipped.add(&other.skipped);
        self.weakened.add(&other.weakened);
        self.removed_untried.add(&other.removed_untried);
        self.unparted.add(&other.unparted);
        self.new_failing_before.add(&other.new_failing_before);
        self.new_passing_before.add(&other.new_passing_before);
        self.new_untried.add(&other.new_untried);
        self.changed_failing_before.add(&other.changed_failing_before);
        self.did_not_load_before |= other.did_not_load_before;
        self.lost_results |= other.lost_results;
    }
}

/// Whether a run may have left tests out by accident: it crashed, or it failed with none that passed.
fn is_partial(run: &Run) -> bool {
    let is_cut_short = run.results.as_ref().is_some_and(|results| results.is_cut_short);
    let has_failed_to_load = run.failed().any(|name| !name.contains("::"));
    let none_passed = !run.tests().any(|(_, status)| status.has_passed());
    is_cut_short || run.has_crashed() || (!run.exit_ok && none_passed && has_failed_to_load)
}

/// The tests that ran on the base and are not in the change, unless their file fails to load there.
fn gone<'a>(tip: &'a Run, base: &'a Run) -> impl Iterator<Item = &'a String> {
    let unloaded_on_tip = unloaded(tip, base);
    let is_gone = move |(name, status): &(&String, Status)| {
        let loads_now = || *status == Status::Failed && tip.tests().any(|(test, _)| is_in_group(test, name));
        *status != Status::Skipped
            && tip.status(name).is_none()
            && !unloaded_on_tip.iter().any(|group| is_in_group(name, group))
            && !loads_now()
    };
    base.tests().filter(is_gone).map(|(name, _)| name)
}

/// A file or package that does not load is one failure under its own name, which a working run lacks.
fn unloaded<'a>(run: &'a Run, working: &Run) -> Vec<&'a String> {
    run.failed().filter(|name| working.status(name).is_none()).collect()
}

fn is_in_group(test: &str, group: &str) -> bool {
    test.strip_prefix(group).is_some_and(|rest| rest.starts_with("::") || rest.starts_with('.'))
}

/// What stays of a test's name when it moves to another file, or has a date or an id in it.
fn essence(name: &str) -> String {
    let own = name.split('[').next().and_then(|it| it.rsplit("::").next()).unwrap_or(name);
    let own = own.split_once(".rs - ").map_or(own, |(_, documented)| documented);
    let words = own.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.contains(char::is_numeric));
    words.collect()
}
