//! Projects in subfolders, and files that are odd or hostile.

use threadwright_environment::{Tree, propose};

use crate::{WORKFLOW, check, tree, workflow};

const TESTED: &str = r#"{ "dependencies": { "a": "1" }, "scripts": { "test": "vitest" } }"#;

#[test]
fn projects_in_subfolders_are_found_but_examples_and_documents_are_not() {
    let environment = check(
        &[
            ("api/requirements.txt", "pytest"),
            ("api/test_api.py", ""),
            ("the web/package.json", TESTED),
            ("the web/.nvmrc", "22"),
            ("examples/hello/package.json", TESTED),
            ("docs/Gemfile", ""),
            ("docs/spec/a_spec.rb", ""),
        ],
        "tools: node 22, python *
        setup: (cd api && python3 -m venv .venv && .venv/bin/pip install -r requirements.txt)
        setup: (cd 'the web' && npm install --no-package-lock --no-audit --no-fund)
        test: cd api && (venv) python -m pytest .
        test: cd 'the web' && CI=true npm run test",
    );
    assert_eq!(environment.inputs, ["api/requirements.txt", "the web/package.json"]);
    assert_eq!(environment.toolchains["node"].source, "the web/.nvmrc");
}

#[test]
fn below_a_tested_project_another_counts_only_if_ci_goes_there() {
    let in_ci = workflow("defaults: { run: { working-directory: ./client } }", &["npm test"]);
    let files = [("package.json", TESTED), ("client/package.json", TESTED), ("old/package.json", TESTED)];
    let names = |files: crate::Files<'_>| -> Vec<_> {
        propose(&tree(files)).unwrap().checks.into_iter().map(|check| check.name).collect()
    };
    assert_eq!(names(&files), ["test"]);
    assert_eq!(names(&[&files[..], &[(WORKFLOW, &in_ci)]].concat()), ["test", "client: test"]);
}

#[test]
fn two_projects_that_disagree_on_a_version_are_remarked_on() {
    let files =
        [("a/package.json", TESTED), ("a/.nvmrc", "20"), ("b/package.json", TESTED), ("b/.nvmrc", "22")];
    assert_eq!(
        propose(&tree(&files)).unwrap().notes,
        ["b/.nvmrc asks for node 22, but gets 20, as a/.nvmrc says."]
    );
}

#[test]
fn a_repository_with_no_project_gets_no_proposal() {
    for files in [[("README.md", "")], [("package.json", "not json")], [("docs/requirements.txt", "sphinx")]]
    {
        assert_eq!(propose(&tree(&files)), None);
    }
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_change_nothing() {
    let in_ci = workflow("", &["flake8 shop"]);
    let files = [
        ("package.json", TESTED),
        (".nvmrc", "22\n"),
        ("pyproject.toml", "[project]\nrequires-python = '>=3.9'\n"),
        ("tox.ini", "[testenv]\ndeps =\n  mock\n"),
        ("test_a.py", ""),
        (WORKFLOW, &in_ci),
    ];
    let mut as_saved = Tree::default();
    files
        .iter()
        .for_each(|(path, text)| as_saved.insert(*path, format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    assert_eq!(propose(&as_saved), propose(&tree(&files)));
}

#[test]
fn names_from_the_repository_stay_single_words() {
    let pyproject = "[project]\n[dependency-groups]\n'a;b' = ['pytest']";
    check(
        &[("it's $(x)/pyproject.toml", pyproject), ("it's $(x)/uv.lock", ""), ("it's $(x)/test_a.py", "")],
        r"tools: python *, uv >=0.8
        setup: (cd 'it'\''s $(x)' && uv sync --frozen --group 'a;b')
        test: cd 'it'\''s $(x)' && (venv) python -m pytest .",
    );
}

#[test]
fn files_of_the_wrong_shape_and_calls_in_a_circle_are_survived() {
    let in_a_circle = workflow("", &["make test", "npm test"]);
    let texts = [
        "",
        "[]",
        "{\"scripts\":7}",
        "project = 1\ntool = []",
        "a = b\n[testenv]\n =\n",
        "on: push\njobs: [1]",
    ];
    for text in texts {
        let names =
            ["pyproject.toml", "tox.ini", "setup.cfg", "Cargo.toml", "mise.toml", ".gitlab-ci.yml", "a.py"];
        let mut files = names.map(|name| (name, text)).to_vec();
        files.extend([
            (".devcontainer.json", text),
            (".github/workflows/odd.yml", text),
            (WORKFLOW, &in_a_circle),
            ("Makefile", "test:\n\tmake test\n"),
            ("package.json", r#"{ "scripts": { "test": "npm test" } }"#),
        ]);
        assert!(propose(&tree(&files)).unwrap().toolchains.contains_key("rust"));
    }
}
