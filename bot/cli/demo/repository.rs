//! The demo's repository, with its bug, and its remote.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use threadwright_host::{Error, Result};

use super::NO_GIT_SETTINGS;

/// Within the demo's folder.
pub(super) const CLONE: &str = "shop";
const FILES: [(&str, &str); 3] = [
    ("price.sh", include_str!("shop/price.sh")),
    ("test.sh", include_str!("shop/test.sh")),
    (".gitignore", "results.xml\n"),
];

/// Makes a clone and its bare remote in `folder`, and returns the remote's path.
pub(super) fn create(folder: &Path) -> Result<PathBuf> {
    let clone = folder.join(CLONE);
    git(folder, &["init", "--bare", "--initial-branch=main", "shop.git"])?;
    git(folder, &["clone", "shop.git", CLONE])?;
    for (name, text) in FILES {
        fs::write(clone.join(name), text)?;
    }
    git(&clone, &["add", "."])?;
    git(&clone, &["commit", "--message=Print prices"])?;
    git(&clone, &["push", "--set-upstream", "origin", "main"])?;
    Ok(folder.join("shop.git"))
}

/// The remote's commits, newest first, as git itself lists them.
pub(super) fn log(remote: &Path) -> Result<String> {
    git(remote, &["log", "--oneline", "main"])
}

fn git(folder: &Path, args: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    // A variable such as GIT_DIR would turn git to a repository of the person's.
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).envs(NO_GIT_SETTINGS);
    command.args([
        "-c",
        "user.name=Demo",
        "-c",
        "user.email=demo@localhost",
        "-c",
        "init.defaultBranch=main",
    ]);
    let output = command.args(args).current_dir(folder).output().map_err(|error| {
        Error::user(format!("git cannot be run: {error}. Install it with `sudo apt install git`."))
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::user(format!(
            "`git {}` failed in the demo's folder: {}",
            args.join(" "),
            said.trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
