//! Real test runners give their results with no change to the repository.
//!
//! Each project's `add` is wrong for negative numbers. One job mends that, adds a test that shows it and one that
//! shows nothing, and breaks `double` and `half`, whose tests it weakens and skips. A second job breaks `add`.

use super::*;

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/runners");

struct Project {
    check: String,
    /// The path, and the text before and after the first job.
    files: Vec<(&'static str, String, String)>,
    /// What comes before a test's own name.
    group: &'static str,
}

async fn tells_what_the_job_did(project: Project) -> (World, Chat, Event) {
    let tools = std::fs::canonicalize(TOOLS).expect("tests/run installs the runners");
    let check = project.check;
    let config = format!(
        "[coding.repos.\"acme/app\"]\nchecks = [{check:?}]\nenv.TOOLS = {tools:?}\n[sandbox]\nread_only = [{tools:?}]"
    );
    let world = World::new(&config).await;
    // Before there is a project, so that no environment is proposed.
    let mut chat = world.chat_with_app().await;
    let files: Vec<_> = project.files.iter().map(|(path, before, _)| (*path, before.as_str())).collect();
    world.app.push("Add the project", &files);
    let script =
        project.files.iter().fold(world.model.script("Mend"), |it, (path, _, after)| it.write(path, after));
    script.say("Done.");

    let report = chat.task("Mend").await;
    let name = |own: &str| format!("{}{own}", project.group);
    let new = json!([
        { "name": name("adds_negatives"), "fails_on_base": true },
        { "name": name("adds_zero"), "fails_on_base": false },
    ]);
    assert_eq!(report.data("tests")["new"], new, "{report}");
    assert_eq!(names(&report, "weakened"), [name("doubles"), name("halves")], "{report}");
    assert_eq!(names(&report, "skipped"), [name("halves")]);
    assert_eq!(report.data("tests")["passed"], 4);
    assert!(report.buttons().contains(&"Push anyway"));

    let broken = chat.command(&format!("sed -i 's/a + /40 + a + /' {}", project.files[0].0)).await;
    assert_eq!(names(&broken, "broken"), [name("adds")], "{broken}");
    broken.assert_has("2 pass. This job broke 1.").assert_has("43");
    (world, chat, report)
}

/// The source before and after, from a function's pattern with `NAME` and `BODY`.
fn source(function: &str, absolute: &str) -> (String, String) {
    let all = |bodies: [&str; 3]| {
        let named = ["add", "double", "half"].into_iter().zip(bodies);
        named.map(|(name, body)| function.replace("NAME", name).replace("BODY", body)).collect()
    };
    (all([&format!("a + {absolute}"), "a * 2", "a / 2"]), all(["a + b", "a * 3", "a / 4"]))
}

/// The tests before and after, from the patterns of a test and a skipped one, with `NAME`, `GOT` and `WANTED`.
fn tests(test: &str, skipped: &str) -> (String, String) {
    let one = |pattern: &str, name: &str, got: &str, wanted: &str| {
        pattern.replace("NAME", name).replace("GOT", got).replace("WANTED", wanted)
    };
    let adds = one(test, "adds", "add(1, 2)", "3");
    let before =
        [&*adds, &one(test, "doubles", "double(2, 0)", "4"), &one(test, "halves", "half(4, 0)", "2")]
            .concat();
    let after = [
        adds,
        one(test, "doubles", "double(0, 0)", "0"),
        one(skipped, "halves", "half(4, 0)", "2"),
        one(test, "adds_negatives", "add(3, -2)", "1"),
        one(test, "adds_zero", "add(3, 0)", "3"),
    ];
    (before, after.concat())
}

fn file(
    path: &'static str,
    start: &str,
    (before, after): (String, String),
) -> (&'static str, String, String) {
    (path, format!("{start}{before}"), format!("{start}{after}"))
}

fn javascript(check: &str, start: &str, group: &'static str) -> Project {
    let test = "it('NAME', () => assert.strictEqual(calc.GOT, WANTED));\n";
    let start =
        format!("{start}const assert = require('node:assert');\nconst calc = require('../calc.js');\n");
    let files = vec![
        file("calc.js", "", source("exports.NAME = (a, b) => BODY;\n", "Math.abs(b)")),
        file("test/calc.test.js", &start, tests(test, &test.replace("it(", "it.skip("))),
        file("package.json", "{}\n", Default::default()),
    ];
    Project { check: check.to_owned(), files, group }
}

#[tokio::test]
async fn pytest() {
    let test = "def test_NAME():\n    assert GOT == WANTED\n";
    let files = vec![
        file("calc.py", "", source("def NAME(a, b):\n    return BODY\n", "abs(b)")),
        file(
            "test_calc.py",
            "import pytest\nfrom calc import *\n",
            tests(test, &format!("@pytest.mark.skip\n{test}")),
        ),
    ];
    let project = Project { check: "$TOOLS/bin/python -m pytest".into(), files, group: "test_calc::test_" };
    let (_world, mut chat, report) = tells_what_the_job_did(project).await;
    assert_snapshot!(report, @"
    This job weakens the tests · job 1 · acme/app
    Mend
    Pushing it to `main` anyway takes a card of its own.

    Checks passed
    ✓ `$TOOLS/bin/python -m pytest` exit code 0, <time>
    4 pass.
    ✓ New; failed before, passes now: `test_calc::test_adds_negatives`
    New, and passing on main's code too: `test_calc::test_adds_zero`
    Now skipped: `test_calc::test_halves`
    ⚠ Changed, skipped or removed to make way for this job's code: `test_calc::test_doubles`, `test_calc::test_halves`
    Files left uncommitted were saved in a last commit.
    1 commit, 2 files, +9 -4
        <short> Save files left uncommitted
        M calc.py +3 -3
        M test_calc.py +6 -1
    The worker's own summary
    > Done.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Push anyway] [Diff] [Request changes] [Discard]
    ");

    // On the base, the new file cannot even be imported.
    let feature = "echo 'one = 1' >> calc.py; \
        printf 'from calc import one\\ndef test_one(): assert one\\n' > test_one.py";
    chat.command(feature)
        .await
        .assert_has("(some did not build or load there), passes now: `test_one::test_one`");
}

#[tokio::test]
async fn cargo() {
    let (old_code, new_code) = source("pub fn NAME(a: i8, b: i8) -> i8 { BODY }\n", "b.abs()");
    let test = "    #[test]\n    fn NAME() { assert_eq!(super::GOT, WANTED); }\n";
    let (old_tests, new_tests) = tests(test, &format!("    #[ignore]\n{test}"));
    let whole = |code: String, tests: String| format!("{code}\n#[cfg(test)]\nmod tests {{\n{tests}}}\n");
    let manifest =
        "[package]\nname = 'calc'\nedition = '2021'\n[lib]\ndoctest = false\n[profile.dev]\ndebug = false\n";
    let files = vec![
        ("src/lib.rs", whole(old_code, old_tests), whole(new_code, new_tests)),
        file("Cargo.toml", manifest, Default::default()),
    ];
    let project = Project { check: "cargo test".into(), files, group: "calc::tests::" };
    let (_world, mut chat, _) = tells_what_the_job_did(project).await;
    let among_the_code = chat.command("sed -i '1i #[test] fn inline() {}' src/lib.rs").await;
    among_the_code.assert_has("since tests and code cannot be separated: `calc::inline`");
    assert_eq!(
        among_the_code.data("tests")["new"],
        json!([{ "name": "calc::inline", "fails_on_base": null }])
    );
}

#[tokio::test]
async fn vitest() {
    let check = "$TOOLS/node_modules/.bin/vitest run --globals";
    tells_what_the_job_did(javascript(check, "", "test/calc.test.js::")).await;
}

#[tokio::test]
async fn jest() {
    tells_what_the_job_did(javascript("$TOOLS/node_modules/.bin/jest", "", "test/calc.test.js::")).await;
}

#[tokio::test]
async fn mocha() {
    tells_what_the_job_did(javascript("$TOOLS/node_modules/.bin/mocha", "", "test/calc.test.js::")).await;
}

#[tokio::test]
async fn nodes_own_runner() {
    let start = "const { it } = require('node:test');\n";
    tells_what_the_job_did(javascript("node --test", start, "test/calc.test.js::")).await;
}
