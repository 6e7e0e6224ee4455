use threadwright_environment::{Unreached, unreached};

use crate::tree;

const PACKAGE: &str = r#"{ "scripts": {
    "test": "tsc && mocha && rimraf coverage",
    "both": "npm run unit && tsd",
    "unit": "node --test",
    "hooked": "jest",
    "posthooked": "eslint .",
    "all": "run-s part:*",
    "part:a": "ava",
    "part:b": "vitest run",
    "hasty": "mocha --bail",
    "circle": "npm run circle"
} }"#;

const MAKEFILE: &str = "test: box_test\n\t./box_test\nbox_test: box.c\n\t$(CC) -o box_test tests/box.c\n\
    check: test strict\nstrict:\n\t./strict_test\nparts: $(PARTS)\n";

#[test]
fn a_failing_test_hides_whatever_the_check_would_do_after_it() {
    let tree = tree(&[
        ("package.json", PACKAGE),
        ("web/package.json", r#"{ "scripts": { "test": "jest && tsc" } }"#),
        ("Makefile", MAKEFILE),
        ("test.sh", "#!/bin/sh\nset -e\npytest\nmypy src\n"),
    ]);
    let step = |text: &str| Some(Unreached::Step(text.to_owned()));
    let other_tests = Some(Unreached::OtherTests);
    let cases = [
        (". .venv/bin/activate && python -m pytest tests", None),
        ("ruff check tests && pytest && echo done", None),
        ("cmake -S . -B ~/build -DBUILD_TESTS=ON && cmake --build ~/build && ctest --test-dir ~/build", None),
        ("meson setup ~/build -Dbuild_tests=true && meson compile -C ~/build && meson test -C ~/build", None),
        ("CI=true npm run test", None),
        ("npm run circle", None),
        ("make test", None),
        ("cargo test --no-fail-fast", None),
        ("pytest && mypy", step("mypy")),
        ("./first && ./second", step("./second")),
        ("npm run both", step("tsd")),
        ("yarn hooked", step("eslint .")),
        ("pnpm run all", step("vitest run")),
        ("pnpm run /^part:/", step("vitest run")),
        ("cd web && npm test", step("tsc")),
        ("make check", step("./strict_test")),
        ("./test.sh", step("mypy src")),
        ("/bin/sh -e test.sh", step("mypy src")),
        ("/usr/bin/env -S bash -eo pipefail test.sh", step("mypy src")),
        ("npm run hasty", other_tests.clone()),
        ("pytest --maxfail=2", other_tests.clone()),
        ("cargo test", other_tests.clone()),
        ("make parts", other_tests),
    ];
    for (check, expected) in cases {
        assert_eq!(unreached(&tree, check, ""), expected, "{check}");
    }
}

#[test]
fn a_runner_that_says_it_stopped_is_believed() {
    let cases = [
        ("!!!!!!!! stopping after 1 failures !!!!!!!!\n1 failed, 9 passed in 0.1s", true),
        (" ERR_PNPM_RECURSIVE_RUN_FIRST_FAIL  core@1.0.0 test: `node --test`", true),
        ("[INFO] core ........ FAILURE [  1.2 s]\n[INFO] web ......... SKIPPED", true),
        ("tests/test_a.py::test_b SKIPPED\n1 failed, 9 passed, 1 skipped in 0.1s", false),
    ];
    for (output, has_stopped) in cases {
        assert_eq!(unreached(&tree(&[]), "run", output).is_some(), has_stopped, "{output}");
    }
}
