//! A report and a push of one commit to a local remote, beside the same steps as git commands.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Instant;

use serde_json::json;
use threadwright_bench::{Bot, Result, Row, Samples, Stage, Unit, git};

use crate::{ROUNDS, settle};

const REPO: &str = "acme/medium";
const EDIT: &str = "for file in src/1?/1?00.rs; do echo '// One more line.' >> $file; done";
/// Like the bot's guard, it compares the remote's tip and default branch once git is connected.
const HOOK: &str = r#"#!/bin/sh
read -r _ _ _ tip && [ "$tip" = EXPECTED ] || exit 1
case $(git ls-remote --symref origin HEAD) in "ref: refs/heads/main"*) ;; *) exit 1 ;; esac
"#;

fn report(clone: &Path) -> Result {
    git(clone, &["fetch", "-q", "--prune", "origin"])?;
    git(clone, &["merge-base", "--is-ancestor", "origin/main", "HEAD"])?;
    git(clone, &["log", "origin/main..HEAD"])?;
    git(clone, &["diff", "--numstat", "--patch", "--find-renames", "origin/main", "HEAD"])?;
    git(clone, &["remote", "get-url", "--push", "origin"]).map(drop)
}

fn push(clone: &Path) -> Result {
    git(clone, &["remote", "get-url", "--push", "origin"])?;
    git(clone, &["ls-remote", "--symref", "origin"])?;
    git(clone, &["merge-base", "--is-ancestor", "origin/main", "HEAD"])?;
    // What the commits bring in, to find LFS pointers among it.
    git(clone, &["log", "--raw", "origin/main..HEAD"])?;
    git(clone, &["push", "-q", "origin", "HEAD:main"]).map(drop)
}

pub async fn measure() -> Result<Vec<Row>> {
    let stage = Stage::new(&format!("owner_repos = [\"{REPO}\"]")).await?;
    stage.repository(REPO, 5_000)?;
    let (clone, hook) = (stage.repository("acme/plain", 5_000)?, "clones/acme/plain/.git/hooks/pre-push");
    let mut bot = Bot::start(&stage, &[REPO]).await?;
    let [mut our_report, mut our_push, mut plain_report, mut plain_push] = <[Samples; 4]>::default();
    for _ in 0..ROUNDS {
        let job = bot.run("repo_run", json!({ "repo": REPO, "command": EDIT })).await?["job"].take();
        bot.done(&job).await?;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        let started = Instant::now();
        let sha = bot.run("repo_report", json!({ "repo": REPO, "job": job })).await?["sha"].take();
        our_report.add_time(started.elapsed());
        let started = Instant::now();
        bot.run("repo_push", json!({ "repo": REPO, "sha": sha })).await?;
        our_push.add_time(started.elapsed());

        stage.write(hook, &HOOK.replace("EXPECTED", &git(&clone, &["rev-parse", "HEAD"])?))?;
        std::fs::set_permissions(stage.path(hook), std::fs::Permissions::from_mode(0o755))?;
        stage.command("bash")?.args(["-c", EDIT]).current_dir(&clone).status().await?;
        git(&clone, &["commit", "-qam", "Add a line"])?;
        settle().await;
        let started = Instant::now();
        report(&clone)?;
        plain_report.add_time(started.elapsed());
        let started = Instant::now();
        push(&clone)?;
        plain_push.add_time(started.elapsed());
    }
    let row = |measure, ours: &Samples, plain: &Samples| {
        Row::new(measure, Unit::Ms, ours, ("plain git", plain))
            .target("under 1 ×", ours.median() < plain.median())
    };
    Ok(vec![
        row("Report, 5,000 files", &our_report, &plain_report),
        row("Push, 5,000 files", &our_push, &plain_push),
    ])
}
