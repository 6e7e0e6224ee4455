//! Python, with each installer.

use super::*;

const CALC: (&str, &str) = ("calc.py", "def add(a, b):\n    return a + b\n");
const TEST: (&str, &str) =
    ("test_calc.py", "from calc import add\n\n\ndef test_adds():\n    assert add(1, 2) == 3\n");
const PROJECT: &str = "[project]\nname = 'app'\nversion = '1.0'\nrequires-python = '>=3.9'\n";

#[tokio::test]
async fn pip() {
    let files = [("requirements-dev.txt", "pytest==8.3.3\n"), CALC, TEST];
    is_proven_and_checked(&files, "pip install -r requirements-dev.txt", "calc.py").await;
}

#[tokio::test]
async fn installed_uv() {
    let lock = "version = 1\nrequires-python = '>=3.9'
[[package]]\nname = 'app'\nversion = '1.0'\nsource = { virtual = '.' }\n";
    let files = [("pyproject.toml", PROJECT), ("uv.lock", lock), CALC, TEST];
    is_proven_and_checked(&files, "uv sync --frozen", "calc.py").await;
}

#[tokio::test]
#[ignore = "slow; run with: tests/run ecosystems --run-ignored all"]
async fn installed_poetry() {
    let pyproject = format!("{PROJECT}[tool.poetry.group.test.dependencies]\npytest = '8.3.3'\n");
    is_proven_and_checked(&[("pyproject.toml", &pyproject), CALC, TEST], "poetry install", "calc.py").await;
}

#[tokio::test]
#[ignore = "slow; run with: tests/run ecosystems --run-ignored all"]
async fn installed_pdm() {
    let pyproject = format!("{PROJECT}[tool.pdm]\ndistribution = false\n");
    let lock = "[metadata]\ngroups = ['default']\nstrategy = ['inherit_metadata']\nlock_version = '4.5.0'
[[metadata.targets]]\nrequires_python = '>=3.9'\n";
    let files = [("pyproject.toml", pyproject.as_str()), ("pdm.lock", lock), CALC, TEST];
    is_proven_and_checked(&files, "pdm sync", "calc.py").await;
}

#[tokio::test]
#[ignore = "slow; run with: tests/run ecosystems --run-ignored all"]
async fn pipenv() {
    let files = [("Pipfile", "[dev-packages]\npytest = '==8.3.3'\n"), CALC, TEST];
    is_proven_and_checked(&files, "pipenv install", "calc.py").await;
}
