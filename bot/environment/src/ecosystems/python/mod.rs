//! Python: uv, Poetry, PDM, Pipenv or pip, always into `.venv`.
//!
//! tox, nox, Hatch and pre-commit make environments of their own for each run, so they are read and not run.

mod checks;
mod commands;
mod dependencies;

use serde_json::Value;

use self::dependencies::Dependencies;
use super::Ecosystem;
use crate::project::{Project, narrow};
use crate::requirement::numbers;
use crate::shell::quote;
use crate::text::{capture, pattern};
use crate::tree::{is_requirements, name_of};
use crate::{Toolchain, versions};

const PYPROJECT: &str = "pyproject.toml";
const MANIFESTS: &[&str] = &[
    PYPROJECT,
    "setup.py",
    "setup.cfg",
    "Pipfile",
    "requirements.txt",
    "requirements-dev.txt",
    "tox.ini",
    "pytest.ini",
];

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem { manifests: MANIFESTS, extensions: "py", read };

#[derive(Clone, Copy, PartialEq)]
enum Installer {
    Uv,
    Poetry,
    Pdm,
    Pipenv,
    Pip,
}

fn read(project: &mut Project<'_>) {
    let Some(first_source) = project.files().find(|path| path.ends_with(".py")) else { return };
    if project.manifest.is_empty() {
        project.manifest = first_source;
    }
    let pyproject = project.data(PYPROJECT);
    let installer = installer(project, &pyproject);
    project.is_workspace = pyproject["tool"]["uv"].get("workspace").is_some();
    project.need("python", allowed_python(project, &pyproject));

    let mut dependencies = Dependencies::for_tests(project, &pyproject, installer == Installer::Pip);
    let tools = checks::add(project, &pyproject, &dependencies);
    for tool in tools {
        dependencies.add_tool(project, &tool);
    }
    if installer != Installer::Uv {
        project.install("python3 -m venv .venv");
    }
    match installer {
        Installer::Uv => uv(project, &pyproject, &dependencies),
        Installer::Poetry => poetry(project, &pyproject, &dependencies),
        Installer::Pdm => pdm(project, &dependencies),
        Installer::Pipenv => pipenv(project),
        Installer::Pip => pip(project, &pyproject, &dependencies),
    }
    if installer != Installer::Pip && !dependencies.packages.is_empty() {
        let pip = if installer == Installer::Uv {
            "uv pip install --python .venv"
        } else {
            ".venv/bin/pip install"
        };
        project.install(format!("{pip}{}", each("", &dependencies.packages)));
    }

    project.add_inputs([
        PYPROJECT,
        "setup.py",
        "setup.cfg",
        "uv.lock",
        "poetry.lock",
        "pdm.lock",
        "Pipfile",
        "Pipfile.lock",
    ]);
    let is_workspace = project.is_workspace;
    let is_input = |path: &&str| {
        (is_workspace && name_of(path) == PYPROJECT)
            || (installer == Installer::Pip && is_requirements(path) && !path.starts_with("doc"))
    };
    project.add_inputs(project.files().filter(is_input));
}

fn installer(project: &Project<'_>, pyproject: &Value) -> Installer {
    let poetry = &pyproject["tool"]["poetry"];
    if project.has("uv.lock") {
        Installer::Uv
    } else if project.has("poetry.lock") || poetry.get("dependencies").or(poetry.get("group")).is_some() {
        Installer::Poetry
    } else if project.has("pdm.lock") {
        Installer::Pdm
    } else if project.has("Pipfile.lock") || project.manifest == "Pipfile" {
        Installer::Pipenv
    } else {
        Installer::Pip
    }
}

fn allowed_python(project: &Project<'_>, pyproject: &Value) -> Option<Toolchain> {
    let in_pyproject = pyproject["project"]["requires-python"].as_str();
    let in_poetry = pyproject["tool"]["poetry"]["dependencies"]["python"].as_str();
    let in_file = |name: &str| {
        let stated = capture(r#"python_(?:requires|version)\s*=\s*["']?([^"'\n]+)"#, project.text(name));
        project.stated(stated, name)
    };
    let allowed = project.stated(in_pyproject.or(in_poetry), PYPROJECT);
    let allowed = allowed.or_else(|| in_file("setup.py")).or_else(|| in_file("Pipfile")).or_else(|| {
        project.stated(capture(r"^python_requires\s*=(.+)", project.text("setup.cfg")), "setup.cfg")
    });
    if versions::in_use(project, "python").is_some() {
        return allowed;
    }
    // Where nothing else says which versions are tested, the classifiers do.
    let classifier = pattern(r"Python :: (3\.\d+)");
    let listed = classifier.captures_iter(project.text(project.manifest)).filter_map(|found| found.get(1));
    let mut listed: Vec<_> = listed.map(|version| version.as_str()).collect();
    // The newest is often listed while it is a preview, for which the dependencies have no wheels yet.
    listed.sort_by_key(|version| numbers(version));
    listed.pop();
    let listed = versions::any_of("python", listed.into_iter());
    match (listed.map(|version| Toolchain { version, source: project.path(project.manifest) }), allowed) {
        (Some(listed), Some(allowed)) => Some(narrow(listed, allowed)),
        (listed, allowed) => allowed.or(listed),
    }
}

/// The values as words of a command, each after `option`.
fn each<'a>(option: &str, values: impl IntoIterator<Item = &'a String>) -> String {
    values.into_iter().map(|value| format!("{option} {}", quote(value))).collect()
}

fn uv(project: &mut Project<'_>, pyproject: &Value, dependencies: &Dependencies) {
    let required = project.stated(pyproject["tool"]["uv"]["required-version"].as_str(), PYPROJECT);
    project.need("uv", required.or(project.at_least(Some("0.8"), "uv.lock")));
    // uv must take the Python on `PATH`, whatever `.python-version` says.
    project.set("UV_PYTHON", "python3");
    project.set("UV_PYTHON_DOWNLOADS", "never");
    let members = if project.is_workspace { " --all-packages" } else { "" };
    let lists = each(" --group", &dependencies.groups) + &each(" --extra", &dependencies.extras);
    project.install(format!("uv sync --frozen{members}{lists}"));
}

fn poetry(project: &mut Project<'_>, pyproject: &Value, dependencies: &Dependencies) {
    let writer = capture(r"generated by Poetry (\d+\.\d+)", project.text("poetry.lock"));
    project.need("poetry", project.at_least(writer, "poetry.lock"));
    project.set("POETRY_VIRTUALENVS_IN_PROJECT", "true");
    let lists = each(" --with", &dependencies.groups) + &each(" --extras", &dependencies.extras);
    let has_package =
        has_own_package(project, pyproject) || pyproject["tool"]["poetry"].get("packages").is_some();
    let root = if has_package { "" } else { " --no-root" };
    project.install(format!("poetry install --no-interaction{root}{lists}"));
    if !project.has("poetry.lock") {
        project.install("rm poetry.lock");
    }
}

fn pdm(project: &mut Project<'_>, dependencies: &Dependencies) {
    project.need("pdm", None);
    project.set("PDM_CHECK_UPDATE", "false");
    let lists = each(" --group", dependencies.groups.iter().chain(&dependencies.extras));
    project.install(format!("VIRTUAL_ENV=\"$PWD/.venv\" pdm sync{lists}"));
}

fn pipenv(project: &mut Project<'_>) {
    let action = if project.has("Pipfile.lock") { "sync" } else { "install --skip-lock" };
    project.install(".venv/bin/pip install pipenv");
    project.install(format!(".venv/bin/pipenv {action} --dev"));
}

fn pip(project: &mut Project<'_>, pyproject: &Value, dependencies: &Dependencies) {
    let mut arguments = each(" --group", &dependencies.groups) + &each(" -r", &dependencies.files);
    let is_declared = pyproject.get("project").is_some();
    let is_built = pyproject.get("build-system").is_some();
    let is_package = project.has("setup.py")
        || (is_built && (is_declared || project.has("setup.cfg")))
        || (is_declared && has_own_package(project, pyproject));
    if is_package {
        // Editable, so that the tests load the checkout's code and not a copy.
        let extras: Vec<_> = dependencies.extras.iter().map(String::as_str).collect();
        let target = if extras.is_empty() { ".".to_owned() } else { format!(".[{}]", extras.join(",")) };
        arguments += &format!(" -e {}", quote(&target));
    } else {
        arguments += &each("", &dependencies.of_application(pyproject));
    }
    arguments += &each("", &dependencies.packages);
    if !dependencies.groups.is_empty() {
        project.install(".venv/bin/pip install 'pip>=25.1'");
    }
    if !arguments.is_empty() {
        project.install(format!(".venv/bin/pip install{arguments}"));
    }
}

/// Whether a build backend would find code under the project's name.
fn has_own_package(project: &Project<'_>, pyproject: &Value) -> bool {
    let name = pyproject["project"]["name"].as_str().or(pyproject["tool"]["poetry"]["name"].as_str());
    let Some(name) = name.map(|name| name.to_lowercase().replace(['-', '.'], "_")) else { return false };
    project.has_folder(&name)
        || project.has_folder(&format!("src/{name}"))
        || project.has(&format!("{name}.py"))
}
