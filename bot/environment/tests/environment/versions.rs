use threadwright_environment::{Requirement, propose};

use crate::{WORKFLOW, tree};

#[test]
fn requirements_are_read_as_each_ecosystem_writes_them() {
    // The text, versions that fit, versions that do not, and the conda spec.
    let cases = [
        ("22", "22.0.0 v22.11.0", "2.2 220.0 23.0.0", "22.*"),
        ("3.1", "3.1.9", "3.12.0", "3.1.*"),
        ("22.x", "22.3.0", "21.9.0", "22.*"),
        ("*", "1 unknown", "", "*"),
        (">= 18", "18.0.0 24.1.0", "17.9.9", ">=18"),
        ("^20.19 || >=22.12.0", "20.19.0 22.12.0", "20.18.3 21.0.0 22.11.9", ">=20.19,<21|>=22.12.0"),
        ("^0.5.1", "0.5.9", "0.6.0", ">=0.5.1,<0.6"),
        ("~1.2.3", "1.2.9", "1.3.0", ">=1.2.3,<1.3"),
        ("~=3.9", "3.13.0rc1", "3.8.9 4.0", ">=3.9,<4"),
        ("~> 3.1.2", "3.1.7", "3.2.0", ">=3.1.2,<3.2"),
        (">=3.8,!=3.9.*,<=3.11", "3.8.0 3.11.7", "3.9.2 3.12.0", ">=3.8,!=3.9.*,<3.12"),
        ("18 - 20", "20.9.0", "21.0.0", ">=18,<21"),
    ];
    for (text, fitting, others, spec) in cases {
        let requirement: Requirement = text.parse().unwrap();
        fitting.split_whitespace().for_each(|version| assert!(requirement.fits(version), "{text} {version}"));
        others.split_whitespace().for_each(|version| assert!(!requirement.fits(version), "{text} {version}"));
        assert_eq!(requirement.conda_spec(), spec);
        assert_eq!(
            serde_json::from_value::<Requirement>(serde_json::to_value(&requirement).unwrap()).unwrap(),
            requirement
        );
    }
    for text in ["", "latest", ">=", "22 ||", "22; rm -rf ~", "1.0$(x)", "--help"] {
        assert!(text.parse::<Requirement>().is_err(), "{text}");
    }
}

#[test]
fn requirements_are_written_for_npm_and_pip() {
    let cases = [
        ("9.15.0", Some("9.15.0"), "9.15.0", "==9.15.0.*"),
        ("4.0.0-rc.1", Some("4.0.0-rc.1"), "4.0.0-rc.1", "==4.0.0.*"),
        ("^1.8", None, ">=1.8 <2", ">=1.8,<2"),
        ("*", None, "*", ""),
    ];
    for (text, pinned, npm, pip) in cases {
        let requirement: Requirement = text.parse().unwrap();
        assert_eq!(
            (requirement.pinned(), &*requirement.npm_range(), &*requirement.pip_spec()),
            (pinned, npm, pip)
        );
    }
}

fn matrix(versions: &str, inputs: &str) -> String {
    format!(
        "on: {{ pull_request: }}
jobs:
  test:
    strategy:
      matrix:
        v: {versions}
    steps:
    - with:
        {inputs}: ${{{{ matrix.v }}}}"
    )
}

#[test]
fn a_version_file_comes_before_ci_and_the_manifest_limits_both() {
    let devcontainer = "{ // Ours.\n \"image\": \"registry.test/javascript-node:1-22-bookworm\", }";
    let cases = [
        (".nvmrc", "# Ours.\nv22.11.0\n".to_owned(), ">=22.11.0 <23"),
        (".node-version", "lts/jod".into(), "22"),
        (".tool-versions", "python 3.12.1\nnodejs 24.1.0".into(), ">=24.1.0 <25"),
        ("mise.toml", "[tools]\nnode = { version = '24' }".into(), "24"),
        (".nvmrc", "18".into(), ">=20.5"),
        (WORKFLOW, matrix("[18.x, 20, '22', 23, 25]", "node-version"), ">=20.5 <21 || >=22 <24 || 25"),
        (WORKFLOW, matrix("${{ fromJson(needs.a.outputs.b) }}", "node-version"), ">=20.5"),
        (".devcontainer/devcontainer.json", devcontainer.into(), "22"),
        (".gitlab-ci.yml", "image: node:24-slim\ntest:\n  script: npm test".into(), "24"),
    ];
    let package = ("package.json", r#"{ "engines": { "node": ">=20.5" }, "dependencies": { "a": "1" } }"#);
    for (path, text, expected) in cases {
        let environment = propose(&tree(&[package, (path, &text)])).unwrap();
        assert_eq!(environment.toolchains["node"].version.to_string(), expected, "{text}");
    }
    let in_ci = matrix("[22]", "node-version");
    let environment = propose(&tree(&[package, (".nvmrc", "24"), (WORKFLOW, &in_ci)])).unwrap();
    assert_eq!(environment.toolchains["node"].source, ".nvmrc");
}

#[test]
fn a_python_that_may_be_a_preview_is_not_chosen() {
    let pythons = "['3.9', '3.10', '3.11', 'pypy3.10']";
    let classifiers = "classifiers = ['Python :: 3.9', 'Python :: 3.11', 'Python :: 3.10']";
    let cases = [
        (matrix(pythons, "python-version"), "", ">=3.10 <3.12"),
        (matrix(pythons, "allow-prereleases: true\n        python-version"), "", "3.10"),
        (matrix("['3.10', '3.11-dev', '3.x']", "python-version"), "", "3.10"),
        (String::new(), classifiers, "3.10"),
    ];
    for (in_ci, more, expected) in cases {
        let pyproject = format!("[project]\nrequires-python = '>=3.10'\n{more}");
        let files = [("pyproject.toml", pyproject.as_str()), ("a.py", ""), (WORKFLOW, &in_ci)];
        assert_eq!(propose(&tree(&files)).unwrap().toolchains["python"].version.to_string(), expected);
    }
}
