//! Jobs that build this project's own repository, or one crate of it: the first starts cold, the rest from a snapshot.

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use serde_json::json;
use threadwright_bench::{Bot, Result, Stage, git, print_machine, setting};

const REPO: &str = "acme/threadwright";
/// What tells the bot where this machine's toolchain, mirrors and certificates are.
const PASSED_ON: [&str; 6] = ["CARGO_HOME", "RUSTUP_", "_CERT", "_CA_", "CAINFO", "_PROXY"];

#[tokio::main]
async fn main() -> ExitCode {
    threadwright_bench::conclude(measure().await)
}

async fn measure() -> Result {
    let folder = std::env::args().nth(1).unwrap_or_else(|| ".".to_owned());
    let source = if folder == "." { "bot/cli/lib.rs".to_owned() } else { format!("{folder}/src/lib.rs") };
    if !Path::new(&source).exists() {
        return Err(format!("`{folder}` is not a crate's folder. Name one such as bot/policy.").into());
    }
    let build = format!("cargo build --locked --quiet --manifest-path {folder}/Cargo.toml");
    let stage = Stage::new(&format!(
        "owner_repos = [\"{REPO}\"]\n[coding.repos.\"{REPO}\"]\nsetup = \"cargo fetch --locked\"\n\
         setup_inputs = [\"Cargo.toml\"]\nwarm = \"{build}\"\nchecks = [\"{build}\"]\ncheck_timeout = \"1h\""
    ))
    .await?;
    let bare = stage.path(&format!("forge/{REPO}.git")).to_string_lossy().into_owned();
    git(Path::new("."), &["init", "-q", "--bare", "-b", "main", &bare])?;
    git(Path::new("."), &["push", "-q", &bare, "HEAD:refs/heads/main"])?;
    let mut command = stage.threadwright(&["chat", "--json"])?;
    let home = setting("HOME")?;
    command.env("CARGO_HOME", format!("{home}/.cargo")).env("RUSTUP_HOME", format!("{home}/.rustup"));
    command.envs(
        std::env::vars().filter(|(name, _)| PASSED_ON.iter().any(|it| name.to_uppercase().contains(it))),
    );
    let mut bot = Bot::start_as(command, &[REPO]).await?;

    print_machine();
    println!("\n| Job, each with `{build}` | Until its work begins | Until it has ended |\n|---|---|---|");
    let edit = format!("echo '// A change.' >> {source} && {build}");
    let jobs = [
        ("First: setup, a cold build and the snapshot", &build),
        ("Second: builds, with nothing changed", &build),
        ("Third: changes a file and builds, then the host's check builds", &edit),
        ("Fourth, once the third has landed: builds", &build),
    ];
    for (name, work) in jobs {
        let (sent, started) = (std::time::UNIX_EPOCH.elapsed()?.as_secs_f64(), Instant::now());
        let command = format!("echo began at $EPOCHREALTIME; {work}");
        let job = bot.run("repo_run", json!({ "repo": REPO, "command": command })).await?["job"].take();
        let (last, ended) = (bot.done(&job).await?, started.elapsed().as_secs_f64());
        let text = last["text"].as_str().unwrap_or_default();
        let mut clocks =
            text.split("began at ").filter_map(|rest| rest.split_whitespace().next()?.parse().ok());
        let began: f64 = clocks.next().ok_or_else(|| format!("no time in {text}"))?;
        println!("| {name} | {:.2} s | {ended:.1} s |", began - sent);
        if work == &edit {
            if !text.contains("Checks passed") {
                return Err(format!("the check did not pass: {text}").into());
            }
            let sha = bot.run("repo_report", json!({ "repo": REPO, "job": job })).await?["sha"].take();
            bot.run("repo_push", json!({ "repo": REPO, "sha": sha })).await?;
        }
        stage.until_spare(REPO).await?;
    }
    Ok(())
}
