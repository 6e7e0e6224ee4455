//! Python's package managers, from the operator's index. Each gets a virtual environment on the repository's own
//! Python, which is the one that it then gives to the project.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tokio::process::Command;

use super::{Installer, link_programs, run};

/// Makes a virtual environment, and returns its pip. The Python that makes it need not have one.
async fn pip(installer: &Installer<'_>, folder: &Path) -> io::Result<Command> {
    run(installer.command("python3")?.args(["-I", "-m", "venv"]).arg(folder)).await?;
    let mut command = installer.command(folder.join("bin/python3"))?;
    command.args(["-I", "-m", "pip", "--disable-pip-version-check", "--no-cache-dir", "--no-input"]);
    Ok(command)
}

/// Only those that run on this Python.
pub async fn offered(installer: &Installer<'_>, name: &str) -> io::Result<Vec<String>> {
    let mut pip = pip(installer, &installer.writer.scratch().join("pip")).await?;
    let answer = run(pip.args(["index", "versions", "--only-binary", ":all:", name])).await?;
    let list = answer.lines().find_map(|line| line.strip_prefix("Available versions: "));
    Ok(list.unwrap_or_default().split(", ").map(str::to_owned).collect())
}

pub async fn install(installer: &Installer<'_>, name: &str, version: &str, folder: &Path) -> io::Result<()> {
    // A wheel is only unpacked, while a source archive would be run.
    let mut pip = pip(installer, folder).await?;
    run(pip.args(["install", "--no-user", "--only-binary", ":all:"]).arg(format!("{name}=={version}")))
        .await?;
    let store = &installer.writer.store;
    relocate(folder, &store.folder, &store.inside)?;
    let programs = [name.to_owned(), format!("{name}x")].map(|program| Path::new("bin").join(program));
    link_programs(folder, programs.into_iter().filter(|program| folder.join(program).exists()))
}

/// A virtual environment names itself and its Python by their full paths, which differ in a sandbox.
fn relocate(folder: &Path, from: &Path, to: &Path) -> io::Result<()> {
    let programs = fs::read_dir(folder.join("bin"))?.map(|entry| Ok(entry?.path()));
    // Python follows the links in some paths, and not in others.
    let spellings = [from.canonicalize()?, from.to_owned()];
    for file in programs.chain([Ok(folder.join("pyvenv.cfg"))]).collect::<io::Result<Vec<PathBuf>>>()? {
        if let Ok(target) = fs::read_link(&file) {
            if let Some(below) = spellings.iter().find_map(|from| target.strip_prefix(from).ok()) {
                fs::remove_file(&file)?;
                std::os::unix::fs::symlink(to.join(below), &file)?;
            }
        } else if let Ok(text) = fs::read_to_string(&file)
            && let Some(from) =
                spellings.iter().filter_map(|from| from.to_str()).find(|from| text.contains(from))
        {
            fs::write(&file, text.replace(from, &to.to_string_lossy()))?;
        }
    }
    Ok(())
}
