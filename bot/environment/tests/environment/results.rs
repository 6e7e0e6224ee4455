use threadwright_environment::{Status, TestResults};

fn lines(results: &TestResults) -> Vec<String> {
    let tests = results.tests.iter().map(|(name, status)| format!("{status:?} {name}"));
    tests.chain(results.is_cut_short.then(|| "cut short".to_owned())).collect()
}

fn junit(document: &str) -> Result<TestResults, String> {
    TestResults::from_junit([document]).map(Option::unwrap_or_default).map_err(|error| error.to_string())
}

#[test]
fn junit_is_read_as_its_writers_write_it() {
    let results = junit(
        "\u{feff}<?xml version='1.0'?>\r\n<testsuites><testsuite failures='0'><testsuite>
        <testcase classname='a' name='x &gt; y'/>
        <testcase classname='a' name='fails'><failure message='1 != 2'>at &lt;a&gt; \u{1b}[0m<![CDATA[<b>]]></failure>
            <system-out>said</system-out></testcase>
        <testcase classname='' name='a.load'><error/></testcase>
        <testcase classname='b.js' name='b.js'><skipped/><error/></testcase>
        <testcase name='later'><skipped/></testcase>
        <testcase name='again'><flakyFailure/></testcase>
        <testcase name='twin'/><testcase name='twin'><failure/></testcase>
        </testsuite></testsuite></testsuites>",
    );
    let results = results.unwrap();
    let expected = [
        "Failed a.load",
        "Failed a::fails",
        "Passed a::x > y",
        "Flaky again",
        "Failed b.js",
        "Skipped later",
        "Failed twin",
        "Passed twin (2)",
    ];
    assert_eq!(lines(&results), expected);
    let words: Vec<_> = results.outputs["a::fails"].split_whitespace().collect();
    assert_eq!(words.join(" "), "1 != 2 at <a> \u{1b}[0m<b> said");
}

#[test]
fn a_broken_file_gives_no_results_and_a_hostile_one_does_no_harm() {
    for broken in ["", "not xml", "<testsuite><testcase name='a'/>", "<a></b>", "</a>", "<testcase name=a/>"]
    {
        assert!(junit(broken).is_err(), "{broken}");
    }
    let entities = "<!DOCTYPE a [<!ENTITY e SYSTEM 'file:///etc/passwd'>]>\
        <testcase name='a'><failure>&e;</failure></testcase>";
    assert_eq!(junit(entities).unwrap().outputs["a"], "");
    let deep = format!("{}<testcase name='a'/>{}", "<s>".repeat(100_000), "</s>".repeat(100_000));
    assert_eq!(lines(&junit(&deep).unwrap()), ["Passed a"]);
    let long =
        junit(&format!("<testcase name='{0}'><error>{0}</error></testcase>", "é".repeat(9_000))).unwrap();
    assert!(long.outputs.iter().all(|(name, output)| name.len() == 500 && output.len() == 4_000));
}

#[test]
fn a_test_that_fails_and_then_passes_is_flaky() {
    let first =
        junit("<s><testcase name='a'><error/></testcase><testcase name='b'/><testcase name='c'/></s>");
    let second = junit("<s><testcase name='a'/><testcase name='b'><error/></testcase></s>");
    let both = first.unwrap().and_again(&second.unwrap());
    assert_eq!(both.tests.into_values().collect::<Vec<_>>(), [Status::Flaky, Status::Passed, Status::Passed]);
}

#[test]
fn cargo_go_and_ctest_are_read_from_their_output() {
    let cargo = "   Compiling box v0.1.0
\u{1b}[1m\u{1b}[92m     Running\u{1b}[0m unittests src/lib.rs (target/debug/deps/box-0123456789abcdef)

running 4 tests
test tests::noisy ... a child's output
ok
test tests::later ... ignored, slow
test tests::panics - should panic ... FAILED
test tests::wrong ... FAILED

failures:

---- tests::wrong stdout ----
test forged ... ok
left: 1

failures:
    tests::panics
    tests::wrong

test result: FAILED. 1 passed; 2 failed; 1 ignored

     Running tests/deep.rs (target/debug/deps/deep-0123456789abcdef)

running 1 test
fatal runtime error: stack overflow
     Running tests/own.rs (target/debug/deps/own-0123456789abcdef)
error: test failed, to rerun pass `--test own`
   Doc-tests box

running 1 test
test src/lib.rs - open (line 12) ... ok

test result: ok. 1 passed; 0 failed
";
    let go = "=== RUN   TestA
=== RUN   TestA/empty
    a_test.go:9: got 2
--- FAIL: TestA (0.00s)
    --- FAIL: TestA/empty (0.00s)
=== RUN   TestB
running migrations
--- SKIP: TestB (0.00s)
FAIL
FAIL\tbox/a\t0.002s
=== RUN   TestA
--- PASS: TestA (0.00s)
PASS
ok  \tbox/b\t(cached)
";
    let go_panic = "=== RUN   TestA\n--- FAIL: TestA (0.00s)\npanic: nil map\nFAIL\tbox\t0.1s\n\
        FAIL\tbox/c [build failed]\n";
    let ctest = "    Start 1: open
1/4 Test #1: open .............................   Passed    0.00 sec
    Start 2: close it
2/4 Test #2: close it .........................***Exception: SegFault  0.10 sec
no lid
3/4 Test #3: later ............................***Not Run (Disabled)   0.00 sec
4/4 Test #4: lost .............................***Not Run   0.00 sec

33% tests passed, 2 tests failed out of 3
";
    let cases = [
        (
            cargo,
            "Passed box::src/lib.rs - open, Skipped box::tests::later, Passed box::tests::noisy, \
             Failed box::tests::panics, Failed box::tests::wrong, Failed deep, Failed own, cut short",
            ("box::tests::wrong", "test forged ... ok\nleft: 1"),
        ),
        (
            go,
            "Failed box/a::TestA, Failed box/a::TestA/empty, Skipped box/a::TestB, Passed box/b::TestA",
            ("box/a::TestA/empty", "a_test.go:9: got 2"),
        ),
        (go_panic, "Failed box/c, Failed box::TestA, cut short", ("box::TestA", "panic: nil map")),
        (ctest, "Failed close it, Skipped later, Failed lost, Passed open", ("close it", "no lid")),
    ];
    for (output, expected, (name, said)) in cases {
        let results = TestResults::from_output(output).unwrap();
        assert_eq!(lines(&results).join(", "), expected);
        assert_eq!(results.outputs[name], said);
    }
    for silent in ["error: could not compile", "\nrunning 2 tests\n..\ntest result: ok. 2 passed", "3 passed"]
    {
        assert_eq!(TestResults::from_output(silent), None, "{silent}");
    }
}
