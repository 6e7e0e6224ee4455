//! Looks for the programs that only environments and pictures need, and says how to get each.

use std::path::Path;
use std::time::Duration;

use threadwright_coding::FIND_BROWSER;
use threadwright_host::Finding;
use threadwright_sandbox::{Command, Error, Sandbox};

const PATIENCE: Duration = Duration::from_mins(1);
const GET_BROWSER: &str = "On Debian, run `sudo apt install chromium`. Ubuntu's Chromium is a snap, which a \
    sandbox cannot see: there, install Google Chrome and add `/opt/google` to `sandbox.read_only`.";

pub(super) async fn examine(sandbox: &Sandbox, data_dir: &Path) -> Result<Vec<Finding>, Error> {
    let mut findings = vec![micromamba(data_dir)];
    findings.extend(compiler(sandbox).await?);
    findings.push(browser(sandbox).await?);
    Ok(findings)
}

fn micromamba(data_dir: &Path) -> Finding {
    let was_fetched = data_dir.join("toolchains/micromamba").is_file();
    if was_fetched || threadwright_support::find_on_path("micromamba").is_some() {
        return Finding::ok("Environments", "micromamba is here, to install the toolchains that are missing");
    }
    Finding::ok(
        "Environments",
        "the bot fetches micromamba from GitHub when it first installs a toolchain. If this machine cannot reach \
         GitHub, copy it from https://github.com/mamba-org/micromamba-releases to a folder on the bot's PATH.",
    )
}

async fn compiler(sandbox: &Sandbox) -> Result<Option<Finding>, Error> {
    let found = sandbox.run(Command::bash("command -v cc")).await?;
    let text = "the sandbox has no C compiler, which Rust and many Python and Node.js packages need. The bot does \
                not install one. Run `sudo apt install build-essential`.";
    Ok((!found.success()).then(|| Finding::warning("Environments", text)))
}

async fn browser(sandbox: &Sandbox) -> Result<Finding, Error> {
    let found = sandbox.run(Command::bash(FIND_BROWSER)).await?.stdout.text();
    let lacking = |why: &str| {
        Finding::warning("Pictures", format!("{why}, so reports have no pictures of web apps. {GET_BROWSER}"))
    };
    let Some(program) = found.lines().next() else { return Ok(lacking("the sandbox has no browser")) };
    let tried = sandbox.run(Command::bash(r#""$1" --version"#).arg(program).timeout(PATIENCE)).await?;
    Ok(match tried.success() {
        true => Finding::ok("Pictures", format!("{} runs in the sandbox", tried.stdout.text().trim())),
        false => lacking(&format!("{program} does not run in the sandbox")),
    })
}
