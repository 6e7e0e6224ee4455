//! JavaScript's package managers, from the operator's npm registry.

use std::io;
use std::path::Path;

use tokio::process::Command;

use super::{Installer, run};

/// Yarn 2 and later are published under this name.
const MODERN_YARN: &str = "@yarnpkg/cli-dist";

fn npm(installer: &Installer<'_>, action: &str) -> io::Result<Command> {
    let mut command = installer.command("npm")?;
    command.args([action, "--global", "--no-update-notifier", "--no-audit", "--no-fund", "--loglevel=error"]);
    command.arg("--cache").arg(installer.writer.scratch().join("npm"));
    Ok(command)
}

pub async fn offered(installer: &Installer<'_>, name: &str) -> io::Result<Vec<String>> {
    let versions = async |package: &str| {
        let answer = run(npm(installer, "view")?.args([package, "versions", "--json"])).await?;
        io::Result::Ok(serde_json::from_str::<Vec<String>>(&answer)?)
    };
    let mut offered = versions(name).await?;
    if name == "yarn" {
        offered.retain(|version| is_classic(version));
        offered.extend(versions(MODERN_YARN).await?);
    }
    Ok(offered)
}

fn is_classic(yarn: &str) -> bool {
    yarn.starts_with("0.") || yarn.starts_with("1.")
}

pub async fn install(installer: &Installer<'_>, name: &str, version: &str, folder: &Path) -> io::Result<()> {
    let package = if name == "yarn" && !is_classic(version) { MODERN_YARN } else { name };
    let mut install = npm(installer, "install")?;
    run(install.args(["--ignore-scripts", "--prefix"]).arg(folder).arg(format!("{package}@{version}")))
        .await?;
    // Bun and the native pnpm put this machine's program in place with a script. No dependency's script is run.
    let home = folder.join("lib/node_modules").join(package);
    if home.join("install.js").is_file() {
        run(installer.command("node")?.arg("install.js").current_dir(home)).await?;
    }
    Ok(())
}
