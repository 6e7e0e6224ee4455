//! Runtimes and build tools, from conda-forge and no other channel.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Deserialize;
use tokio::process::Command;

use super::{Installer, micromamba, run};
use crate::catalog::Recipe;
use crate::store::Record;

#[derive(Deserialize)]
struct Search {
    result: Matches,
}

#[derive(Deserialize)]
struct Matches {
    pkgs: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    #[serde(default)]
    files: Vec<PathBuf>,
}

async fn command(installer: &Installer<'_>, action: &str) -> io::Result<Command> {
    let root = installer.writer.scratch().join("conda");
    let packages = root.join("pkgs");
    if !packages.exists() {
        fs::create_dir_all(&packages)?;
        fs::create_dir_all(installer.writer.indexes())?;
        std::os::unix::fs::symlink(installer.writer.indexes(), packages.join("cache"))?;
    }
    let mut command = installer.command(micromamba::get(installer).await?)?;
    command.args([action, "--yes", "--override-channels", "--channel", "conda-forge"]);
    command.env_remove("CONDA_PREFIX").env("MAMBA_ROOT_PREFIX", root).env("CONDA_PKGS_DIRS", packages);
    // It would note each installation, and keep a cache, in the operator's home.
    command.env("MAMBA_REGISTER_ENVS", "false").env("XDG_CACHE_HOME", installer.writer.indexes());
    Ok(command)
}

pub async fn offered(installer: &Installer<'_>, package: &str) -> io::Result<Vec<String>> {
    let answer = run(command(installer, "search").await?.args(["--json", package])).await?;
    let search: Search = serde_json::from_str(&answer)?;
    Ok(search.result.pkgs.into_iter().map(|package| package.version).collect())
}

pub async fn install(
    installer: &Installer<'_>,
    recipe: &Recipe,
    package: &str,
    with: &[&str],
    record: &Record,
) -> io::Result<()> {
    let folder = installer.writer.store.folder_of(record);
    let mut create = command(installer, "create").await?;
    create.args(["--quiet", "--no-pin", "--no-allow-softlinks"]);
    create.arg("--prefix").arg(&folder).arg("--relocate-prefix").arg(&record.inside);
    // Maven and Gradle would each bring a Java of their own.
    create.args(recipe.runs_on.map(|_| "--no-deps"));
    run(create.arg(format!("{package}=={}", record.version)).args(with)).await.map(drop)
}

/// The programs that one package has put in an installation.
pub fn programs_of(folder: &Path, package: &str, version: &str) -> io::Result<Vec<PathBuf>> {
    let mut programs = Vec::new();
    for entry in fs::read_dir(folder.join("conda-meta"))? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(&format!("{package}-{version}")) {
            let found: Package = serde_json::from_slice(&fs::read(entry.path())?)?;
            programs.extend(found.files.into_iter().filter(|_| found.name == package));
        }
    }
    programs.retain(|file| file.parent() == Some(Path::new("bin")));
    Ok(programs)
}
