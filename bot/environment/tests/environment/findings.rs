use serde_json::{Value, json};
use threadwright_environment::{ChangedFile, Findings, Parting, Run, Status, TestResults};

/// `a` passes, `!a` fails, `-a` is skipped and `~a` is flaky. `crash` and `silent` give no results, and `?` fails
/// a run for another reason.
fn run(tests: &str) -> Run {
    let read = |word: &str| match word.split_at(1) {
        ("!", name) => (name.to_owned(), Status::Failed),
        ("-", name) => (name.to_owned(), Status::Skipped),
        ("~", name) => (name.to_owned(), Status::Flaky),
        _ => (word.to_owned(), Status::Passed),
    };
    let results = TestResults {
        tests: tests.trim_end_matches('?').split_whitespace().map(read).collect(),
        ..TestResults::default()
    };
    match tests {
        "crash" | "silent" => Run { exit_ok: tests == "silent", results: None },
        _ => Run { exit_ok: !tests.contains(['!', '?']), results: Some(results) },
    }
}

/// All that is not empty, as `field: names`.
fn told(found: &Findings) -> String {
    let Value::Object(fields) = json!(found) else { unreachable!() };
    let tell = |(field, value): (String, Value)| {
        let names: Vec<_> =
            value["first"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        (value == true || !names.is_empty())
            .then(|| format!("{field}: {}", names.join(" ")).trim().to_owned())
    };
    fields.into_iter().filter_map(tell).collect::<Vec<_>>().join("; ")
}

#[test]
fn four_runs_say_what_a_change_did() {
    // The base, the change, the change's tests on the base's code, and the base's tests on the change's code.
    let cases = [
        (["a", "a n", "a !n", "a"], "new_failing_before: n"),
        (["a", "a n", "a n", "a"], "new_passing_before: n"),
        (["a", "a", "!a", "a"], "changed_failing_before: a"),
        (["a b", "a b", "a b", "a !b"], "weakened: b"),
        (["a b", "a -b", "a -b", "a !b"], "skipped: b; weakened: b"),
        (["a b", "a -b", "a -b", "a b"], "skipped: b"),
        (["a b", "a -b", "a b", "a -b"], "skipped: b; weakened: b"),
        (["a b", "a", "a", "a !b"], "removed: b; weakened: b"),
        (["a b", "a c", "a c", "a b"], "removed: b; new_passing_before: c"),
        (["a b", "a", "a b", "a"], "removed: b; removed_untried: b"),
        (["m::b", "n::b", "m::b", "n::b"], "removed: m::b; new_untried: n::b"),
        (["t[1]", "t[2]", "t[3]", "t[4]"], "removed: t[1]; new_untried: t[2]"),
        (["a", "a n", "a !n", "a ?"], "new_failing_before: n"),
        (["a !b", "a b", "a b", "a !b"], "weakened: b"),
        (["a b !c !d", "a !b c !d", "a b !c !d", "a !b c !d"], "broken: b; fixed: c; failing_on_base: d"),
        (["a", "a !n", "a !n", "a"], "broken: n"),
        (["a b", "a ~b", "a b", "a !b"], "flaky: b"),
        (["a", "a f::n", "a !f", "a"], "new_failing_before: f::n; did_not_load_before:"),
        (["a", "a n", "crash", "a"], "new_failing_before: n; did_not_load_before:"),
        (["a", "a m::inside", "crash", "a"], "new_untried: m::inside"),
        (["a", "a n", "a", "a"], "new_untried: n"),
        (["a", "a", "a", "crash"], "weakened: tests/t.rs"),
        (["a f::b", "a f::b", "a f::b", "a !f"], "weakened: f"),
        (["a f::b", "a !f", "a f::b", "a !f"], "broken: f"),
        (["a !f", "a f::b", "a !f", "a f::b"], ""),
        (["a b", "!f", "a b", "!f"], "broken: f"),
        (["crash", "a !b", "crash", "a !b"], "failing: b"),
        (["a", "crash", "a", "crash"], ""),
        (["a", "silent", "a", "silent"], "lost_results:"),
        (["silent", "silent", "crash", "silent"], "changed_failing_before: tests/t.rs"),
        (["silent", "silent", "silent", "crash"], "weakened: tests/t.rs"),
        (["crash", "silent", "crash", "crash"], ""),
    ];
    let file = |path: &str, after: &str| ChangedFile {
        path: path.into(),
        before: Some(String::new()),
        after: Some(after.into()),
    };
    let parting = Parting::of([file("tests/t.rs", ""), file("src/m.rs", "#[test]\nfn inside() {}")]);
    for (runs, expected) in cases {
        let [base, tip, before, after] = runs.map(run);
        let mut found = Findings::compare(&tip, Some(&base));
        found.note_tests_on_base(&tip, &base, Some(&before), &parting);
        found.note_base_tests(&tip, &base, Some(&after), &parting);
        assert_eq!(told(&found), expected, "{runs:?}");
    }
}

#[test]
fn long_lists_are_cut_and_still_counted() {
    let failing: Vec<_> = (0..500).map(|number| format!("!t::{number}")).collect();
    let one = Findings::compare(&run(&failing.join(" ")), Some(&run("")));
    let mut both = Findings::compare(&run("a !t::0 !u"), Some(&run("a")));
    both.add(&one);
    assert_eq!((both.broken.first.len(), both.broken.count, both.passed), (200, 501, Some(1)));
}
