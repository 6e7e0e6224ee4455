//! Test results, one by one: how they are read, and what several runs of them say about a change.

mod findings;
mod junit;
mod printed;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use findings::{Findings, Names, Run};
pub use junit::BadResults;

const LONGEST_NAME: usize = 500;
/// So much of the start of a failed test's output is kept.
const LONGEST_OUTPUT: usize = 4_000;

/// How one test ended, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It failed, or could not be set up.
    Failed,
    /// It failed, and then passed.
    Flaky,
    /// It passed.
    Passed,
    /// It was not run.
    Skipped,
}

impl Status {
    fn has_passed(self) -> bool {
        matches!(self, Self::Flaky | Self::Passed)
    }
}

struct Case {
    name: String,
    status: Status,
    output: String,
}

/// What one run of a check said of each test.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResults {
    /// By name.
    pub tests: BTreeMap<String, Status>,
    /// Whether the runner crashed, so that some tests never ran.
    pub is_cut_short: bool,
    /// What each failed test said. It is not stored.
    #[serde(skip)]
    pub outputs: BTreeMap<String, String>,
}

impl TestResults {
    /// Reads JUnit XML documents. `None` if there are none.
    pub fn from_junit<'a>(documents: impl IntoIterator<Item = &'a str>) -> Result<Option<Self>, BadResults> {
        let cases = documents.into_iter().map(junit::read).collect::<Result<Vec<_>, _>>()?;
        Ok((!cases.is_empty()).then(|| Self::of(cases.into_iter().flatten().collect(), false)))
    }

    /// Reads the output of cargo, Go or CTest, which write no JUnit unless their command says so.
    pub fn from_output(output: &str) -> Option<Self> {
        printed::read(output)
    }

    /// Tests of one name are numbered, the failed first, so that their order does not matter.
    fn of(mut cases: Vec<Case>, is_cut_short: bool) -> Self {
        cases.iter_mut().for_each(|case| case.name.truncate(start_of(&case.name, LONGEST_NAME).len()));
        cases.sort_by(|one, other| (&one.name, one.status).cmp(&(&other.name, other.status)));
        let mut results = Self { is_cut_short, ..Self::default() };
        for namesakes in cases.chunk_by(|one, other| one.name == other.name) {
            for (number, case) in (1..).zip(namesakes) {
                let name = if number == 1 { case.name.clone() } else { format!("{} ({number})", case.name) };
                if case.status == Status::Failed {
                    let output = case.output.trim();
                    results.outputs.insert(name.clone(), start_of(output, LONGEST_OUTPUT).to_owned());
                }
                results.tests.insert(name, case.status);
            }
        }
        results
    }

    /// These, with each failed test that passed in a later run marked as flaky. That run may have left some out.
    pub fn and_again(mut self, later: &Self) -> Self {
        for (name, status) in &mut self.tests {
            if *status == Status::Failed && later.status(name).is_some_and(Status::has_passed) {
                *status = Status::Flaky;
            }
        }
        // It got further, since nothing stopped it.
        for (name, status) in &later.tests {
            self.tests.entry(name.clone()).or_insert(*status);
        }
        self.outputs = later.outputs.clone().into_iter().chain(self.outputs).collect();
        Self { is_cut_short: later.is_cut_short, ..self }
    }

    /// The names of those that failed.
    pub fn failed(&self) -> impl Iterator<Item = &String> {
        self.tests.iter().filter(|(_, status)| **status == Status::Failed).map(|(name, _)| name)
    }

    /// Whether this test failed.
    pub fn has_failed(&self, name: &str) -> bool {
        self.status(name) == Some(Status::Failed)
    }

    /// The same, with every name and output passed through `redact`.
    pub fn redacted(self, redact: impl Fn(&str) -> String) -> Self {
        // One call for them all is much quicker, and nearly always finds nothing.
        let names = self.tests.keys().map(String::as_str).collect::<Vec<_>>().join("\n");
        let tests = match redact(&names) == names {
            true => self.tests,
            false => self.tests.into_iter().map(|(name, status)| (redact(&name), status)).collect(),
        };
        let outputs = self.outputs.into_iter().map(|(name, output)| (redact(&name), redact(&output)));
        Self { tests, outputs: outputs.collect(), ..self }
    }

    fn status(&self, name: &str) -> Option<Status> {
        self.tests.get(name).copied()
    }
}

/// A cut falls between words if it can, since half a secret would not be redacted.
fn start_of(text: &str, most: usize) -> &str {
    let start = &text[..text.floor_char_boundary(most)];
    start
        .rsplit_once(char::is_whitespace)
        .filter(|_| start.len() < text.len())
        .map_or(start, |(whole, _)| whole)
}
