//! What the tests say, as lines that chat, the web page and a pull request all show.

use serde_json::{Value, json};
use threadwright_environment::{Findings, Names};
use threadwright_host::Tone;
use threadwright_jobs::Line;

use super::record::CheckRun;
use crate::words::{self, count};

const WEAKENED: &str = "Changed, skipped or removed to make way for this job's code";
const REMOVED_UNTRIED: &str = "Removed, and could not be tried on this job's code";
const UNPARTED: &str = "Changes assertions in tests that cannot be separated from the code";
const LOST_RESULTS: &str = "A check passes with no test results, though it gives some on the base.";
const NOT_REPLAYED: &str = "The base's tests were not run on this job's code.";

fn naming(tone: Tone, words: impl Into<String>, names: &Names) -> Option<Line> {
    (!names.is_empty()).then(|| Line {
        names: names.first.clone(),
        count: names.count,
        ..Line::new(tone, words)
    })
}

/// Such as "412 pass. This job broke 2 and fixed 1. 1 fails on main too."
fn totals(tests: &Findings, base: &str) -> Option<String> {
    let do_so =
        |number: usize, one: &str, many: &str| format!("{number} {}", if number == 1 { one } else { many });
    let mut text = format!("{}.", do_so(tests.passed?, "passes", "pass"));
    match (tests.broken.count, tests.fixed.count) {
        (0, 0) => {}
        (broken, 0) => text += &format!(" This job broke {broken}."),
        (0, fixed) => text += &format!(" This job fixed {fixed}."),
        (broken, fixed) => text += &format!(" This job broke {broken} and fixed {fixed}."),
    }
    if !tests.failing_on_base.is_empty() {
        text += &format!(" {} on {base} too.", do_so(tests.failing_on_base.count, "fails", "fail"));
    }
    Some(text)
}

impl CheckRun {
    /// The findings of all its checks together.
    pub fn tests(&self) -> Findings {
        let mut all = Findings::default();
        self.outcomes.iter().for_each(|outcome| all.add(&outcome.tests));
        all
    }

    /// `base` is the name of the branch that the job began on.
    pub fn lines(&self, base: &str) -> Vec<Line> {
        let tests = self.tests();
        let how = if tests.did_not_load_before { " (some did not build or load there)" } else { "" };
        let lines = [
            totals(&tests, base).map(|totals| Line::new(Tone::Neutral, totals)),
            naming(Tone::Bad, "Broken", &tests.broken),
            naming(Tone::Attention, format!("Failing on {base} too"), &tests.failing_on_base),
            naming(Tone::Attention, format!("Failing, with no result from {base}"), &tests.failing),
            naming(Tone::Good, "Fixed", &tests.fixed),
            naming(Tone::Good, format!("New; failed before{how}, passes now"), &tests.new_failing_before),
            naming(Tone::Good, "Changed; failed before, passes now", &tests.changed_failing_before),
            naming(
                Tone::Neutral,
                format!("New, and passing on {base}'s code too"),
                &tests.new_passing_before,
            ),
            naming(
                Tone::Neutral,
                format!("New, but not run on {base}, since tests and code cannot be separated"),
                &tests.new_untried,
            ),
            naming(Tone::Neutral, "Removed", &tests.removed),
            naming(Tone::Neutral, "Now skipped", &tests.skipped),
            self.lacks_a_test
                .then(|| Line::new(Tone::Neutral, "No test failed before this change, so none shows a fix.")),
        ];
        let mut lines: Vec<_> = lines.into_iter().flatten().chain(self.warnings()).collect();
        for outcome in &self.outcomes {
            let check = words::first_line(&outcome.command, 40).replace('`', "'");
            if outcome.fails_on_base && !outcome.fails_as_on_base && !outcome.is_setup {
                let why = outcome.not_compared.as_deref().unwrap_or("there are no per-test results");
                lines.push(Line::new(
                    Tone::Attention,
                    format!("The two failures of `{check}` could not be compared: {why}."),
                ));
            }
        }
        lines.extend(self.doubts());
        lines
    }

    /// What deserves a second look, though the checks may pass.
    pub fn warnings(&self) -> Vec<Line> {
        let mut lines =
            Vec::from_iter(naming(Tone::Attention, "Flaky, failing in one of two runs", &self.tests().flaky));
        for outcome in &self.outcomes {
            let check = words::first_line(&outcome.command, 40).replace('`', "'");
            if outcome.is_flaky && outcome.tests.flaky.is_empty() {
                lines.push(Line::new(
                    Tone::Attention,
                    format!("`{check}` is flaky: it failed, and then passed."),
                ));
            }
            if let Some(why) = &outcome.unread {
                lines.push(Line::new(
                    Tone::Attention,
                    format!("`{check}` has no per-test results, since {why}."),
                ));
            }
        }
        lines
    }

    /// Why passing checks may mean less than they did on the base. Each forces a card.
    pub fn doubts(&self) -> Vec<Line> {
        let tests = self.tests();
        let lines = [
            naming(Tone::Bad, WEAKENED, &tests.weakened),
            tests.lost_results.then(|| Line::new(Tone::Bad, LOST_RESULTS)),
            naming(Tone::Attention, REMOVED_UNTRIED, &tests.removed_untried),
            naming(Tone::Attention, UNPARTED, &tests.unparted),
            (self.is_replay_due || self.is_replay_incomplete)
                .then(|| Line::new(Tone::Attention, NOT_REPLAYED)),
        ];
        lines.into_iter().flatten().collect()
    }

    /// What a report's `data.tests` holds. It is null if no check gives results or has findings.
    pub fn tests_data(&self) -> Value {
        let tests = self.tests();
        if tests == Findings::default() {
            return Value::Null;
        }
        let new = [
            (&tests.new_failing_before, Some(true)),
            (&tests.new_passing_before, Some(false)),
            (&tests.new_untried, None),
        ];
        let new = new.into_iter().flat_map(|(names, fails_on_base)| {
            names.first.iter().map(move |name| json!({ "name": name, "fails_on_base": fails_on_base }))
        });
        let lists = [
            ("broken", &tests.broken),
            ("fixed", &tests.fixed),
            ("failing_on_base", &tests.failing_on_base),
            ("failing", &tests.failing),
            ("removed", &tests.removed),
            ("weakened", &tests.weakened),
            ("skipped", &tests.skipped),
            ("flaky", &tests.flaky),
            ("changed_failing_before", &tests.changed_failing_before),
        ];
        let mut data = json!({ "passed": tests.passed, "new": new.collect::<Vec<_>>(), "counts": {} });
        for (field, names) in lists {
            data[field] = json!(names.first);
            data["counts"][field] = json!(names.count);
        }
        data
    }

    /// Its verdict in a sentence or two, for while the rest is still being found out.
    pub fn first_verdict(&self, base: &str) -> String {
        let failed = self.failed().count();
        let checks = if failed == 0 {
            "Checks passed.".to_owned()
        } else {
            format!("{} failed.", count(failed, "check"))
        };
        [Some(checks), totals(&self.tests(), base)].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
