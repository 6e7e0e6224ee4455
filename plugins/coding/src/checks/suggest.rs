//! A guess at a repository's setup and checks, from the files at its root. Only an owner can make it count.

use threadwright_shelf::{Repo, Result, Sha};

use crate::recipe::Recipe;

const LONGEST_MANIFEST: usize = 1 << 20;

pub(crate) async fn suggest(repo: &Repo, commit: Sha) -> Result<Recipe> {
    let mut files = Vec::new();
    for name in MANIFESTS {
        if let Some(file) = repo.read_file(commit, name, LONGEST_MANIFEST).await? {
            files
                .push((name, String::from_utf8_lossy(&file.bytes).trim_start_matches('\u{feff}').to_owned()));
        }
    }
    Ok(from_files(&files))
}

const MANIFESTS: [&str; 14] = [
    "Cargo.toml",
    "Cargo.lock",
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "pyproject.toml",
    "uv.lock",
    "requirements.txt",
    "requirements-dev.txt",
    "go.mod",
    "pom.xml",
    "gradlew",
    "Makefile",
];

/// No text of the repository's goes into a command: files only choose among these.
fn from_files(files: &[(&str, String)]) -> Recipe {
    let read = |name: &str| files.iter().find(|(known, _)| *known == name).map(|(_, text)| text.as_str());
    let has = |name: &str| read(name).is_some();
    let (mut setup, mut checks) = (Vec::<String>::new(), Vec::<String>::new());
    if let Some(manifest) = read("Cargo.toml") {
        setup.push(if has("Cargo.lock") { "cargo fetch --locked" } else { "cargo fetch" }.into());
        checks.push(
            if manifest.contains("[workspace]") { "cargo test --workspace" } else { "cargo test" }.into(),
        );
    }
    if let Some(package) =
        read("package.json").and_then(|text| serde_json::from_str::<serde_json::Value>(text).ok())
    {
        let (tool, install) = match () {
            () if has("pnpm-lock.yaml") => ("pnpm", "pnpm install --frozen-lockfile"),
            () if has("yarn.lock") => ("yarn", "yarn install --frozen-lockfile"),
            () if has("package-lock.json") => ("npm", "npm ci"),
            () => ("npm", "npm install --no-package-lock"),
        };
        setup.push(install.into());
        let is_real = |script: &&str| {
            package["scripts"][script].as_str().is_some_and(|run| !run.contains("no test specified"))
        };
        checks.extend(
            ["lint", "typecheck", "test"]
                .into_iter()
                .filter(is_real)
                .map(|script| format!("{tool} run {script}")),
        );
    }
    let python = ["pyproject.toml", "requirements.txt", "requirements-dev.txt"];
    let tests = if python.iter().any(|name| read(name).is_some_and(|text| text.contains("pytest"))) {
        "pytest"
    } else {
        "unittest"
    };
    if has("uv.lock") {
        setup.push("uv sync --frozen".into());
        checks.push(format!("uv run python -m {tests}"));
    } else if python.into_iter().any(has) {
        let lists = python[1..].iter().filter(|name| has(name)).map(|name| format!(" -r {name}"));
        let itself =
            read("pyproject.toml").is_some_and(|text| text.contains("[project]")).then(|| " -e .".to_owned());
        let wanted: String =
            lists.chain(itself).chain((tests == "pytest").then(|| " pytest".to_owned())).collect();
        let install = if wanted.is_empty() { wanted } else { format!(" && .venv/bin/pip install{wanted}") };
        setup.push(format!("python3 -m venv .venv{install}"));
        checks.push(format!(".venv/bin/python -m {tests}"));
    }
    if has("go.mod") {
        setup.push("go mod download".into());
        checks.extend(["go vet ./...".into(), "go test ./...".into()]);
    }
    if has("gradlew") || has("pom.xml") {
        checks.push(if has("gradlew") { "./gradlew check" } else { "mvn -B verify" }.into());
    }
    if checks.is_empty()
        && read("Makefile").is_some_and(|text| text.lines().any(|line| line.starts_with("test:")))
    {
        checks.push("make test".into());
    }
    Recipe {
        setup: (!setup.is_empty()).then(|| setup.join(" && ")),
        checks: checks.into_iter().map(Into::into).collect(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn manifests_choose_the_commands() {
        let cases: [(&[(&str, &str)], &str); 7] = [
            (
                &[("Cargo.toml", "[workspace]"), ("Cargo.lock", "")],
                "cargo fetch --locked / cargo test --workspace",
            ),
            (
                &[("package.json", r#"{"scripts":{"lint":"x","test":"y"}}"#), ("pnpm-lock.yaml", "")],
                "pnpm install --frozen-lockfile / pnpm run lint\npnpm run test",
            ),
            (
                &[("package.json", r#"{"scripts":{"test":"echo no test specified"}}"#)],
                "npm install --no-package-lock / ",
            ),
            (
                &[("requirements.txt", "pytest")],
                "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt pytest / .venv/bin/python -m pytest",
            ),
            (&[("pyproject.toml", ""), ("uv.lock", "")], "uv sync --frozen / uv run python -m unittest"),
            (&[("Makefile", "all:\ntest: all\n")], " / make test"),
            (&[("package.json", "not json")], " / "),
        ];
        for (files, expected) in cases {
            let files: Vec<_> = files.iter().map(|(name, text)| (*name, (*text).to_owned())).collect();
            let recipe = super::from_files(&files);
            assert_eq!(
                format!("{} / {}", recipe.setup.as_deref().unwrap_or(""), recipe.check_lines()),
                expected
            );
        }
    }
}
