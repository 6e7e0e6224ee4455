//! Short runs in each runner's format.

use threadwright_environment::read_test_output;

/// The output, how many passed, how many failed, and the names of those.
const RUNS: &[(&str, usize, usize, &[&str])] = &[
    ("===== 12 passed, 2 skipped, 1 xfailed, 3 warnings in 0.52s =====", 12, 0, &[]),
    (
        "FAILED tests/test_a.py::test_sum[1 - 2] - assert 3 == 4\nERROR tests/test_b.py\n\
         1 failed, 5 passed, 1 skipped, 1 error in 61.20s (0:01:01)",
        5,
        2,
        &["tests/test_a.py::test_sum[1 - 2]", "tests/test_b.py"],
    ),
    ("ERROR tests/test_b.py\n=== 1 warning, 1 error in 0.1s ===", 0, 1, &["tests/test_b.py"]),
    ("Ran 4 tests in 0.001s\n\nOK (skipped=1)", 3, 0, &[]),
    (
        "FAIL: test_sum (cart.Tests.test_sum)\nRan 9 tests in 0.1s\n\nFAILED (failures=1, skipped=2)",
        6,
        1,
        &["test_sum (cart.Tests.test_sum)"],
    ),
    (
        " FAIL  test/a.test.ts > cart > sums\n Test Files  1 failed | 2 passed (3)\n\
         \x1b[2m      Tests \x1b[22m \x1b[31m1 failed\x1b[39m | 7 passed | 1 skipped (9)\r\n",
        7,
        1,
        &["test/a.test.ts > cart > sums"],
    ),
    (
        "  ● Console\n\n    console.log\n  ● cart › sums\n\n    expect(received)\n\
         Test Suites: 1 failed, 1 total\nTests:       1 failed, 1 skipped, 3 passed, 5 total",
        3,
        1,
        &["cart › sums"],
    ),
    (
        "  cart\n    1) sums\n\n  8 passing (20ms)\n  1 failing\n\n  1) cart\n       sums:\n     Error: no\n",
        8,
        1,
        &["cart sums"],
    ),
    ("  ✘ [fail]: sums\n  ─\n\n  1 test failed\n", 0, 1, &["sums"]),
    (
        "ℹ tests 3\nℹ pass 2\nℹ fail 1\n\n✖ failing tests:\n\ntest at a.js:3:1\n✖ sums (1.5ms)\n",
        2,
        1,
        &["sums"],
    ),
    ("ok 1 - adds\nnot ok 2 - sums\n1..2\n# tests 2\n# pass 1\n# fail 1\n", 1, 1, &["sums"]),
    (
        ". test:unit: ℹ pass 4\npackages/a test:       Tests  3 passed (3)\n@shop/b:test:   2 passing (1ms)",
        9,
        0,
        &[],
    ),
    ("(fail) cart > sums [0.12ms]\n\n 3 pass\n 1 fail\n", 3, 1, &["cart > sums"]),
    (
        "test cart::sums ... FAILED\ntest result: FAILED. 4 passed; 1 failed; 0 ignored\n\
         test result: ok. 2 passed; 0 failed; 0 ignored",
        6,
        1,
        &["cart::sums"],
    ),
    (
        "--- PASS: TestA (0.00s)\n--- FAIL: TestB (0.00s)\n    --- FAIL: TestB/x (0.00s)\nFAIL",
        1,
        1,
        &["TestB"],
    ),
    ("ok  \tshop/cart\t0.01s\nok  \tshop/tax\t0.01s [no tests to run]", 1, 0, &[]),
    (
        "[  PASSED  ] 40 tests.\n67% tests passed, 1 tests failed out of 3\n\t  2 - sums (Failed)",
        2,
        1,
        &["sums"],
    ),
    ("2/3 box:sums   FAIL    0.01s   exit status 1\nOk:      2   \nFail:    1   \n", 2, 1, &["box:sums"]),
    ("FAIL: sums\n# TOTAL: 3\n# PASS:  2\n# FAIL:  1\n", 2, 1, &["sums"]),
    (
        "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s <<< FAILURE! -- \
         in BoxTest\n\
         [ERROR] BoxTest.sums -- Time elapsed: 0.01 s <<< FAILURE!\n[ERROR] Tests run: 5, Failures: 1, \
         Errors: 0, Skipped: 1",
        3,
        1,
        &["BoxTest.sums"],
    ),
    ("BoxTest > adds() PASSED\nBoxTest > sums() FAILED\n> Task :test FAILED", 1, 1, &["BoxTest > sums()"]),
    ("5 examples, 1 failure, 1 pending\n\nrspec ./spec/a_spec.rb:4 # Cart sums", 3, 1, &["Cart sums"]),
    (
        "  1) Failure:\nCartTest#test_sums [test/a.rb:4]:\n4 runs, 9 assertions, 1 failures, 0 errors, \
         0 skips",
        3,
        1,
        &["CartTest#test_sums"],
    ),
    ("1..3\nok 1 adds\nok 2 waits # skip slow\nnot ok 3 sums in 12ms\n# 7 passed", 1, 1, &["sums"]),
    ("a.c:9:test_sums:FAIL: no\n4 Tests 1 Failures 0 Ignored", 3, 1, &["test_sums"]),
    ("FAILED: sums (at line 4)\n\nPASSED: 15\nFAILED: 1\n", 15, 1, &["sums"]),
    ("All done: 7 tests passed.", 7, 0, &[]),
];

#[test]
fn counts_and_names_are_read() {
    for (output, passed, failed, failing) in RUNS {
        let run = read_test_output(output).unwrap_or_default();
        let names: Vec<_> = run.failing.iter().map(String::as_str).collect();
        assert_eq!((run.passed, run.failed, names.as_slice()), (*passed, *failed, *failing), "{output}");
    }
}

#[test]
fn a_run_in_which_no_test_ran_is_none() {
    let outputs = [
        "",
        "gcc -o demo demo.c\n./demo\nVersion: 1.7\n",
        "All checks passed!",
        "==== no tests ran in 0.01s ====",
        "==== 3 skipped in 0.01s ====",
        "Ran 0 tests in 0.000s\n\nOK",
        "test result: ok. 0 passed; 0 failed; 2 ignored",
        "?   \tshop\t[no test files]",
        "  0 passing (1ms)",
        " Test Files  1 passed (1)\n      Tests  2 skipped (2)",
        "ℹ tests 0\nℹ pass 0\nℹ fail 0",
        "No tests were found!!!",
    ];
    for output in outputs {
        assert_eq!(read_test_output(output), None, "{output}");
    }
}
