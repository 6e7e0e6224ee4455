use threadwright_environment::{ChangedFile, Findings, Parting, Run, is_test_file, names_tests, only_lints};

#[test]
fn tests_are_known_by_their_usual_names() {
    let tests = "tests/login.rs src/app.spec.ts src/__tests__/app.js src/LoginTest.java test.js a/test_b.py \
        conftest.py mux_test.go src/model/tests.rs Tests/data.json src/__snapshots__/a.snap index.test-d.ts \
        spec/helper.rb lib/a_spec.rb";
    let code = "src/latest.rs src/spec.rs src/test_output.rs src/click/testing.py app.spec docs/test.md contest.py \
        src/openapi_spec.py packages/spec/src/x.ts";
    assert!(tests.split_whitespace().all(is_test_file));
    assert_eq!(code.split_whitespace().find(|path| is_test_file(path)), None);
}

#[test]
fn commands_are_known_by_their_words() {
    let cases = [
        ("CI=true npm run test", true, false),
        ("./run --junit $THREADWRIGHT_REPORTS", true, false),
        ("ruff check src tests", false, true),
        ("eslint . && vitest", true, false),
        ("npm run lint && npm run build", false, false),
        ("test -e built", false, false),
    ];
    for (command, tests, lints) in cases {
        assert_eq!((names_tests(command), only_lints(command)), (tests, lints), "{command}");
    }
}

#[test]
fn a_rust_file_is_parted_at_its_closing_module_of_tests() {
    let part = |before: &str, after: &str| {
        let file =
            ChangedFile { path: "src/a.rs".into(), before: Some(before.into()), after: Some(after.into()) };
        Parting::of([file])
    };
    let module = |body: &str| format!("\n#[cfg(test)]\nmod tests {{\n    {body}\n}}\n");
    let both =
        part(&format!("fn old() {{}}\n{}", module("old")), &format!("fn new() {{}}\n{}", module("new")));
    assert_eq!(both.onto_base[0].1.as_deref(), Some("fn old() {}\n\n#[cfg(test)]\nmod tests {\n    new\n}"));
    assert_eq!(both.onto_tip[0].1.as_deref(), Some("fn new() {}\n\n#[cfg(test)]\nmod tests {\n    old\n}"));
    assert!(both.changes_code && both.may_alter_tests);

    let only_tests = part("fn a() {}\n", &format!("fn a() {{}}\n{}", module("new")));
    assert!(!only_tests.changes_code && !only_tests.may_alter_tests && only_tests.test_files().count() == 1);
    let code_follows = part("", &format!("{}fn b() {{\n}}\n", module("new")));
    assert!(code_follows.changes_source && code_follows.onto_base.is_empty());
}

#[test]
fn an_assertion_that_changes_among_the_code_is_named() {
    let cases = [
        ("#[test]\nfn t() { assert_eq!(f(), 1); }\nfn f() { 1 }", true),
        ("/// ```\n/// assert_eq!(f(), 1);\n/// ```\nfn f() { 1 }", true),
        ("/// ```\n/// assert!(f() > 0);\n/// ```\nfn f() { 1 }", false),
        ("fn f(a: u8) { assert!(a > 1); }", false),
    ];
    for (before, is_named) in cases {
        let after = Some(before.replace('1', "2"));
        let parting = Parting::of([ChangedFile { path: "a.rs".into(), before: Some(before.into()), after }]);
        let mut found = Findings::default();
        found.note_base_tests(&Run::default(), &Run::default(), None, &parting);
        assert_eq!(found.unparted.first == ["a.rs"], is_named, "{before}");
    }
}

#[test]
fn a_new_rust_test_file_stays_with_the_code_that_declares_it() {
    let file = ChangedFile { path: "src/a/tests.rs".into(), before: None, after: Some(String::new()) };
    let parting = Parting::of([file]);
    assert_eq!((parting.onto_base.len(), parting.onto_tip.len()), (1, 0));
}
