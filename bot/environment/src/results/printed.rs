//! Reads each test's result from what CTest, cargo and Go print.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::{Case, Status, TestResults};
use crate::text::pattern;

pub(super) fn read(output: &str) -> Option<TestResults> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m|\x1b\(B"));
    let output = COLOUR.replace_all(output, "");
    let read = |sign: &str, reader: fn(&str) -> Option<TestResults>| {
        output.contains(sign).then(|| reader(&output))?
    };
    // CTest comes first, since it may show the output of the others.
    read("% tests passed", ctest).or_else(|| read("\nrunning ", cargo)).or_else(|| read("=== RUN ", go))
}

fn case(name: impl Into<String>, status: Status) -> Case {
    Case { name: name.into(), status, output: String::new() }
}

fn ctest(output: &str) -> Option<TestResults> {
    let result = pattern(r"^ *[0-9]+/[0-9]+ Test +#[0-9]+: (.+?) \.* *(?:Passed|\*\*\*(.+?)) +[0-9.]+ sec$");
    let mut cases: Vec<Case> = Vec::new();
    for line in output.lines().take_while(|line| !line.contains("% tests passed")) {
        if let Some(found) = result.captures(line) {
            let status = match found.get(2).map(|it| it.as_str()) {
                None => Status::Passed,
                Some("Skipped" | "Not Run (Disabled)") => Status::Skipped,
                Some(_) => Status::Failed,
            };
            cases.push(case(&found[1], status));
        } else if let Some(last) = cases.last_mut().filter(|_| !line.trim_start().starts_with("Start ")) {
            last.output.extend([line, "\n"]);
        }
    }
    (!cases.is_empty()).then(|| TestResults::of(cases, false))
}

fn cargo(output: &str) -> Option<TestResults> {
    let heading = pattern(r"^ +(?:Running .*[/\\](.+)-[0-9a-f]{16}\)?|Doc-tests (.+))$");
    let headings: Vec<_> = heading.captures_iter(output).collect();
    let parts = headings.iter().zip(heading.split(output).skip(1));
    let mut cases = Vec::new();
    let mut is_cut_short = false;
    // A program with a harness of its own names no tests, and says something only if it fails.
    let says_something = |part: &str| part.contains("\nrunning ") || part.contains("test failed, to rerun");
    for (heading, part) in parts.filter(|(_, part)| says_something(part)) {
        let program = heading.get(1).or(heading.get(2))?.as_str();
        match part.split_once("\ntest result: ") {
            Some((tests, _)) => cases.extend(cargo_program(program, tests)),
            None => {
                is_cut_short = true;
                let end = &part[part.ceil_char_boundary(part.len().saturating_sub(2_000))..];
                cases.push(Case { output: end.to_owned(), ..case(program, Status::Failed) });
            }
        }
    }
    // With `--quiet`, cargo names no program and no test.
    (!headings.is_empty()).then(|| TestResults::of(cases, is_cut_short))
}

/// Other output may stand between a test's name and its ending, so the closing list says which failed.
fn cargo_program(program: &str, output: &str) -> Vec<Case> {
    static STARTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^test (.+?) \.\.\. (ignored)?"));
    static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r" \(line [0-9]+\)"));
    let (running, details) = output.split_once("\nfailures:\n").unwrap_or((output, ""));
    let (details, failed) = details.rsplit_once("\nfailures:\n").unwrap_or(("", details));
    let failed: Vec<_> = failed.lines().map(str::trim).collect();
    let said: BTreeMap<_, _> =
        details.split("\n---- ").filter_map(|it| it.split_once(" stdout ----\n")).collect();
    let read = |found: regex::Captures<'_>| {
        let modes = [" - should panic", " - compile fail", " - compile"];
        let name = modes.iter().fold(&found[1], |name, mode| name.trim_end_matches(mode));
        let status = match () {
            () if failed.contains(&name) => Status::Failed,
            () if found.get(2).is_some() => Status::Skipped,
            () => Status::Passed,
        };
        // A documentation test keeps its name when lines above it change.
        let lasting = format!("{program}::{}", LINE_NUMBER.replace(name, "").trim_end_matches(" -"));
        Case { output: said.get(name).copied().unwrap_or_default().to_owned(), ..case(lasting, status) }
    };
    STARTED.captures_iter(running).map(read).collect()
}

/// Go names a package only after its tests.
fn go(output: &str) -> Option<TestResults> {
    let turn = pattern(r"^=== (?:RUN|CONT|NAME|PAUSE) +(\S*)");
    let result = pattern(r"--- (PASS|FAIL|SKIP): (\S+) \([0-9.]+s\)$");
    let package = pattern(r"^(ok|FAIL) *\t(\S+)");
    let mut cases = Vec::new();
    let mut ended = Vec::new();
    let mut said = BTreeMap::<&str, String>::new();
    let mut speaker = "";
    let mut is_cut_short = false;
    for line in output.lines() {
        if let Some(found) = turn.captures(line) {
            speaker = found.get(1)?.as_str();
            said.entry(speaker).or_default();
        } else if let Some(found) = result.captures(line) {
            let status = match &found[1] {
                "PASS" => Status::Passed,
                "FAIL" => Status::Failed,
                _ => Status::Skipped,
            };
            ended.push((found.get(2)?.as_str(), status));
        } else if let Some(found) = package.captures(line) {
            let has_failed = &found[1] == "FAIL";
            let all: String = said.values().map(String::as_str).collect();
            // A panic ends the package's run, and so does an exit.
            is_cut_short |= has_failed && (all.contains("panic: ") || !all.contains("FAIL\n"));
            if has_failed && ended.iter().all(|(_, status)| *status != Status::Failed) {
                cases.push(Case { output: all, ..case(&found[2], Status::Failed) });
            }
            for (name, status) in ended.drain(..) {
                let output = said.remove(name).unwrap_or_default();
                cases.push(Case { output, ..case(format!("{}::{name}", &found[2]), status) });
            }
            said.clear();
            speaker = "";
        } else {
            said.entry(speaker).or_default().extend([line, "\n"]);
        }
    }
    (!cases.is_empty()).then(|| TestResults::of(cases, is_cut_short))
}
