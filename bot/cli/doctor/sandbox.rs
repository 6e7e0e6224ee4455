//! Starts a sandbox, and runs in it each toolchain that works outside.

use std::process::Stdio;
use std::time::Duration;

use threadwright_host::Finding;
use threadwright_sandbox::{Command, Error, Sandbox, Spec, remove_state};

use super::extras;
use crate::wiring::Bot;

const PATIENCE: Duration = Duration::from_mins(1);
/// Each with the argument that has it say its version.
const TOOLS: [(&str, &str); 12] = [
    ("git", "--version"),
    ("cc", "--version"),
    ("make", "--version"),
    ("cargo", "--version"),
    ("node", "--version"),
    ("npm", "--version"),
    ("bun", "--version"),
    ("python3", "--version"),
    ("uv", "--version"),
    ("go", "version"),
    ("java", "-version"),
    ("ruby", "--version"),
];

pub(super) async fn examine(bot: &Bot) -> Vec<Finding> {
    let crew = &bot.crew;
    if let Err(error) = crew.sandboxes().check_from_outside().await {
        return vec![Finding::failure("Sandbox", error)];
    }
    let mut findings = vec![match (crew.is_sandboxed(), crew.sandboxes().is_remote()) {
        (false, _) => Finding::warning(
            "Sandbox",
            "there is none, so workers reach all that the bot can. Remove `sandbox.backend`.",
        ),
        // A second listener would take the running bot's port.
        (true, true) => {
            return vec![Finding::ok("Sandbox", "Nomad takes the token. Try a node with `repo_run`")];
        }
        (true, false) => Finding::ok("Sandbox", "it starts, and runs commands"),
    }];
    findings.extend(look_inside(bot).await.unwrap_or_else(|why| vec![Finding::failure("Toolchains", why)]));
    findings
}

async fn look_inside(bot: &Bot) -> Result<Vec<Finding>, String> {
    let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
    let sandbox =
        bot.crew.sandboxes().start(Spec::new(folder.path())).await.map_err(|error| error.to_string())?;
    let found = tokio::try_join!(toolchains(&sandbox), extras::examine(&sandbox, bot.host.data_dir()));
    sandbox.stop().await;
    remove_state(folder.path()).await.map_err(|error| error.to_string())?;
    let (toolchains, extras) = found.map_err(|error| error.to_string())?;
    Ok([toolchains, extras].concat())
}

async fn toolchains(sandbox: &Sandbox) -> Result<Vec<Finding>, Error> {
    let tried =
        futures::future::try_join_all(TOOLS.map(|(tool, flag)| try_tool(sandbox, tool, flag))).await?;
    let mut working = Vec::new();
    let mut findings = Vec::new();
    for ((tool, _), outcome) in TOOLS.into_iter().zip(tried) {
        let fix = "Add the folder that it is installed in to `sandbox.read_only`. If the bot is root, every user must be able to read it.";
        match outcome {
            Tool::Works => working.push(tool),
            Tool::Missing if tool == "git" => {
                findings.push(Finding::failure("Toolchains", "no job can run without git. Install it."))
            }
            Tool::Missing => {}
            Tool::OnlyOutside(said) => {
                let text = format!("`{tool}` works on this machine, but not in the sandbox ({said}). {fix}");
                findings.push(if tool == "git" {
                    Finding::failure("Toolchains", text)
                } else {
                    Finding::warning("Toolchains", text)
                });
            }
        }
    }
    if !working.is_empty() {
        findings.insert(0, Finding::ok("Toolchains", format!("these run inside: {}", working.join(", "))));
    }
    Ok(findings)
}

enum Tool {
    Works,
    /// With the last line that it printed inside.
    OnlyOutside(String),
    Missing,
}

async fn try_tool(sandbox: &Sandbox, tool: &str, flag: &str) -> Result<Tool, Error> {
    let inside =
        sandbox.run(Command::bash(format!("{tool} {flag}")).merge_output().timeout(PATIENCE)).await?;
    if inside.success() {
        return Ok(Tool::Works);
    }
    let mut outside = tokio::process::Command::new(tool);
    outside.arg(flag).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    Ok(match tokio::time::timeout(PATIENCE, outside.output()).await {
        Ok(Ok(output)) if output.status.success() => Tool::OnlyOutside(
            inside.stdout.text().trim().lines().last().unwrap_or("it printed nothing").to_owned(),
        ),
        _ => Tool::Missing,
    })
}
