//! Reads what test runners print, to learn whether tests really ran.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

/// What a test runner said about its run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestRun {
    /// How many tests passed.
    pub passed: usize,
    /// How many failed. A runner may count more than it names.
    pub failed: usize,
    /// The names of those that failed, sorted.
    pub failing: Vec<String>,
}

/// One runner's output, as patterns.
///
/// `counts` are added up over all their matches, by the groups `passed`, `failed`, `errors`, `skipped` and `total`.
/// A group that holds no number counts as one. In `names`, the first group names a test that failed.
struct Format {
    counts: &'static [&'static str],
    names: &'static [&'static str],
}

/// Runners of other programs, which may show those programs' own output too.
const DRIVERS: &[Format] = &[
    // CTest
    Format {
        counts: &[r"^\d+% tests passed(?:, (?<failed>\d+) tests? failed)? out of (?<total>\d+)"],
        names: &[concat!(
            r"^\s+\d+ - (.+) \(",
            r"(?:Failed|Timeout|SEGFAULT|Not Run|Subprocess \w+|ILLEGAL|NUMERICAL|Exception)\)",
        )],
    },
    // Meson
    Format {
        counts: &[r"^Ok: +(?<passed>\d+) *$", r"^(?:Fail|Timeout|Unexpected Pass): +(?<failed>\d+) *$"],
        names: &[r"^ *\d+/\d+ (.+?) +(?:FAIL|TIMEOUT|ERROR|UNEXPECTEDPASS) +\d"],
    },
    // Automake
    Format {
        counts: &[r"^# PASS: +(?<passed>\d+)$", r"^# (?:FAIL|ERROR): +(?<failed>\d+)$"],
        names: &[r"^(?:FAIL|ERROR): (\S+)$"],
    },
];

const TAP_FAILURE: &str = r"^ *not ok \d+ (?:- )?([^#\n]+?)(?: in \d+ms| # (?:time|in ).*)?$";

/// One check may run several of these.
const RUNNERS: &[Format] = &[
    // pytest
    Format {
        counts: &[
            concat!(
                r"^(?:=+ )?(?:(?<failed>\d+) failed, )?(?:(?<passed>\d+) passed, )?",
                r"(?:\d+ [a-z ]+, )*?(?<errors>\d+) errors?(?:, \d+ [a-z ]+)* in [\d.]+ ?s",
            ),
            concat!(
                r"^(?:=+ )?(?:(?<failed>\d+) failed(?:, )?)?",
                r"(?:(?<passed>\d+) passed)?(?:, \d+ [a-df-z][a-z ]+)* in [\d.]+ ?s",
            ),
        ],
        names: &[r"^(?:FAILED|ERROR) ([^\s(\[]+(?:\[.*?\])?)(?: - .*)?$"],
    },
    // unittest
    Format {
        counts: &[concat!(
            r"^Ran (?<total>\d+) tests? in .*\s+(?:OK|FAILED)",
            r"(?: \((?:failures=(?<failed>\d+),? ?)?(?:errors=(?<errors>\d+),? ?)?(?:skipped=(?<skipped>\d+))?)?",
        )],
        names: &[r"^(?:FAIL|ERROR): (\S+ \(\S+\))"],
    },
    // Vitest
    Format {
        counts: &[r"^ +Tests  (?:(?<failed>\d+) failed(?: \| )?)?(?:(?<passed>\d+) passed)?.*\(\d+\)$"],
        names: &[r"^ FAIL  (.+?)(?: \[ .* \])?$"],
    },
    // Jest
    Format {
        counts: &[concat!(
            r"^Tests: +(?:(?<failed>\d+) failed, )?",
            r"(?:\d+ (?:skipped|todo), )*(?:(?<passed>\d+) passed, )?\d+ total",
        )],
        names: &[r"^  ● (.+)\n\n +(?:expect|thrown|[A-Z])", r"^FAIL (\S+).*\n  ● Test suite failed to run"],
    },
    // Mocha
    Format {
        counts: &[r"^ +(?<passed>\d+) passing \(", r"^ +(?<failed>\d+) failing$"],
        names: &[r"^  \d+\) (.+(?:\n {7,}.+)*?):\n {5}\S"],
    },
    // AVA
    Format {
        counts: &[r"^  (?<passed>\d+) tests? passed$", r"^  (?<failed>\d+) tests? failed$"],
        names: &[r"^  ✘ \[fail\]: (.+?)(?: Error thrown in test| Rejected promise returned by test)?$"],
    },
    // Node's own runner, and tape
    Format {
        counts: &[r"^[ℹ#] pass +(?<passed>\d+)$", r"^[ℹ#] (?:fail|cancelled) +(?<failed>\d+)$"],
        names: &[r"^test at .*\n✖ (.+?)(?: \([\d.]+ms\))?$", TAP_FAILURE],
    },
    // Bun
    Format {
        counts: &[r"^ +(?<passed>\d+) pass$", r"^ +(?<failed>\d+) fail$"],
        names: &[r"^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$"],
    },
    // Cargo and nextest
    Format {
        counts: &[
            r"^test result: \w+\. (?<passed>\d+) passed; (?<failed>\d+) failed",
            concat!(
                r"^ +Summary \[.*\] [\d/]+ tests? run: (?<passed>\d+) passed",
                r"(?: \(.*?\))?(?:, (?<failed>\d+) failed)?",
            ),
        ],
        names: &[r"^test (.+?)(?: \(line \d+\))? \.\.\. FAILED$", r"^ +FAIL \[.*?\] (?:\(.*?\) )?(.+)$"],
    },
    // Go, with `-v`
    Format { counts: &[r"^--- (?:(?<passed>PASS)|(?<failed>FAIL)): "], names: &[r"^--- FAIL: (\S+)"] },
    // Maven's Surefire
    Format {
        counts: &[concat!(
            r"^(?:\[\w+\] )?Tests run: (?<total>\d+), Failures: ",
            r"(?<failed>\d+), Errors: (?<errors>\d+), Skipped: (?<skipped>\d+)$",
        )],
        names: &[r"^(?:\[ERROR\] )?(\S+) +(?:-- )?Time elapsed: .*<<< (?:FAILURE|ERROR)!"],
    },
    // Gradle, when it logs each test
    Format {
        counts: &[r"^[^>\s].* > .+ (?:(?<passed>PASSED)|(?<failed>FAILED))$"],
        names: &[r"^([^>\s].* > .+) FAILED$"],
    },
    // RSpec and Jasmine
    Format {
        counts: &[
            r"^(?<total>\d+) (?:examples?|specs?), (?<failed>\d+) failures?(?:, (?<skipped>\d+) pending)?",
        ],
        names: &[r"^rspec \S+ # (.+)$"],
    },
    // Minitest and test-unit
    Format {
        counts: &[concat!(
            r"^(?<total>\d+) (?:runs|tests), \d+ assertions, ",
            r"(?<failed>\d+) failures, (?<errors>\d+) errors, (?<skipped>\d+) ",
        )],
        names: &[r"(?:Failure|Error):\n(\S+#.+?)(?: \[.*\])?:$", r"^(?:Failure|Error): (\S+\(\S+\))"],
    },
    // GoogleTest
    Format {
        counts: &[r"^\[  PASSED  \] (?<passed>\d+) tests?", r"^\[  FAILED  \] (?<failed>\d+) tests?"],
        names: &[r"^\[  FAILED  \] ([\w/]+\.[\w/]+)"],
    },
];

/// Looser forms, each believed only if nothing above it was found.
const LAST_RESORTS: &[Format] = &[
    // TAP with no summary, as Bats prints it
    Format {
        counts: &[r"^(?:(?<passed>ok)|(?<failed>not ok)) \d+(?: [^#\n]*(?:#[^ ].*|# (?:time|in ).*)?)?$"],
        names: &[TAP_FAILURE],
    },
    // Go without `-v`, which shows only packages
    Format { counts: &[r"^(?<passed>ok) +\t\S+\t(?:[\d.]+s|\(cached\))(?:\tcoverage.*)?$"], names: &[] },
    // Unity, and Bats at a terminal
    Format {
        counts: &[concat!(
            r"(?i)^(?<total>\d+) tests?,? (?<failed>\d+) failures?",
            r"(?:,? (?<skipped>\d+) (?:ignored|skipped))?",
        )],
        names: &[r"^\S+:\d+:(\w+):FAIL", r"^ ✗ (.+)$"],
    },
    // A harness of the project's own
    Format {
        counts: &[
            r"(?i)\b(?<passed>\d+) (?:tests? )?passed(?:[^:]|$)",
            r"(?i)\b(?<failed>\d+) (?:tests? )?failed(?:[^:]|$)",
            r"(?i)\bpassed: +(?<passed>\d+)\b",
            r"(?i)\bfailed: +(?<failed>\d+)\b",
        ],
        names: &[r"^FAIL(?:ED)?:? +(\D.*?)(?: \(at line \d+\))?$"],
    },
];

struct Reader {
    counts: Vec<Regex>,
    names: Vec<Regex>,
}

fn readers(formats: &[Format]) -> Vec<Reader> {
    // ASCII classes compile many times faster than Unicode's.
    let compile = |sources: &[&str]| {
        sources
            .iter()
            .map(|source| pattern(&source.replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]")))
            .collect()
    };
    formats
        .iter()
        .map(|format| Reader { counts: compile(format.counts), names: compile(format.names) })
        .collect()
}

static READERS: LazyLock<[Vec<Reader>; 3]> = LazyLock::new(|| [DRIVERS, RUNNERS, LAST_RESORTS].map(readers));

/// Colours, carriage returns, and the label that pnpm, Turborepo or Bun puts before each line of a test script.
static DECORATION: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r"\x1b\[[0-9;?]*[A-Za-z]|\r", r"^(?:[@.a-z][^ \n]* |[@a-z][^ :\n]*:)test(?::[^ \n]+)?:(?: |$)"]
        .map(pattern)
});

impl Reader {
    /// `None` if the output is not in this format.
    fn read(&self, output: &str) -> Option<TestRun> {
        let mut summaries = self.counts.iter().flat_map(|counts| counts.captures_iter(output)).peekable();
        summaries.peek()?;
        let mut run = TestRun::default();
        for found in summaries {
            let count = |group: &str| {
                found.name(group).map_or(0, |text| text.as_str().parse::<u32>().unwrap_or(1) as usize)
            };
            let failed = count("failed") + count("errors");
            run.failed += failed;
            run.passed += count("passed") + count("total").saturating_sub(failed + count("skipped"));
        }
        if run.failed > 0 {
            let names = self
                .names
                .iter()
                .flat_map(|names| names.captures_iter(output))
                .filter_map(|found| found.get(1));
            run.failing =
                names.map(|name| name.as_str().split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        }
        Some(run)
    }
}

/// Reads a check's output. `None` means that it shows no test that ran.
pub fn read_test_output(output: &str) -> Option<TestRun> {
    let output = DECORATION
        .iter()
        .fold(output.to_owned(), |text, decoration| decoration.replace_all(&text, "").into_owned());
    let read = |reader: &Reader| reader.read(&output);
    let [drivers, runners, last_resorts] = &*READERS;
    let mut runs: Vec<_> = drivers.iter().filter_map(read).collect();
    if runs.is_empty() {
        runs.extend(runners.iter().filter_map(read));
    }
    if runs.is_empty() {
        runs.push(last_resorts.iter().find_map(read)?);
    }
    let failing: BTreeSet<_> = runs.iter().flat_map(|run| run.failing.iter().cloned()).collect();
    let whole = TestRun {
        passed: runs.iter().map(|run| run.passed).sum(),
        failed: runs.iter().map(|run| run.failed).sum(),
        failing: failing.into_iter().collect(),
    };
    (whole.passed + whole.failed > 0).then_some(whole)
}
