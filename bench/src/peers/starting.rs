//! From a task being sent to its first tool call running, as that call's own clock tells.

use std::time::{Duration, Instant, SystemTime};

use scripted_model::Script;
use serde_json::json;
use threadwright_bench::{Bot, CLOCK, Result, Row, Samples, Stage, Unit, git, time_in};

use crate::{ROUNDS, SMALL, pi, settle};

const LARGE: &str = "acme/large";
const TASK: &str = "Read the clock";

fn since(sent: SystemTime, script: &Script) -> Result<Duration> {
    Ok(time_in(script.tool_results().first())?.duration_since(sent)?)
}

async fn ours(bot: &mut Bot, repo: &str, script: &Script) -> Result<Duration> {
    let sent = SystemTime::now();
    bot.task(repo, TASK).await?;
    since(sent, script)
}

pub async fn measure() -> Result<Vec<Row>> {
    let stage = Stage::new("").await?;
    let script = stage.model.script(TASK).bash(CLOCK).say("Done.");
    let checkout = stage.repository(SMALL, 20)?;
    let mut bot = Bot::start(&stage, &[SMALL]).await?;
    let [mut small, mut first, mut peer] = <[Samples; 3]>::default();
    // Once each unmeasured, for the page cache and Bun's cache of compiled code.
    ours(&mut bot, SMALL, &script).await?;
    pi::run(&stage, pi::command(&stage, &checkout, TASK)?).await?;
    for round in 0..ROUNDS {
        settle().await;
        small.add_time(ours(&mut bot, SMALL, &script).await?);
        let new = format!("acme/new-{round}");
        stage.repository(&new, 20)?;
        bot.run("repo_add", json!({ "source": new })).await?;
        settle().await;
        first.add_time(ours(&mut bot, &new, &script).await?);
        settle().await;
        let (command, sent) = (pi::command(&stage, &checkout, TASK)?, SystemTime::now());
        pi::run(&stage, command).await?;
        peer.add_time(since(sent, &script)?);
    }

    let checkout = stage.repository(LARGE, 50_000)?;
    bot.run("repo_add", json!({ "source": LARGE })).await?;
    let [mut large, mut moved, mut cold, mut status] = <[Samples; 4]>::default();
    cold.add_time(ours(&mut bot, LARGE, &script).await?);
    git(&checkout, &["status"])?;
    for round in 0..10 {
        settle().await;
        let started = Instant::now();
        git(&checkout, &["status"])?;
        status.add_time(started.elapsed());
        let has_moved = round >= 5;
        if has_moved {
            stage.write(&format!("clones/{LARGE}/src/0/{round}.rs"), "// Changed upstream.\n")?;
            git(&checkout, &["commit", "-qam", "Move on"])?;
            git(&checkout, &["push", "-q"])?;
        }
        let samples = if has_moved { &mut moved } else { &mut large };
        samples.add_time(ours(&mut bot, LARGE, &script).await?);
    }

    let beside_pi = |measure, ours: &Samples, share: f64| {
        let is_met = ours.median() <= peer.median() / share;
        Row::new(measure, Unit::Ms, ours, ("Pi", &peer)).target(format!("1/{share}"), is_met)
    };
    let most = 2.0 * status.median() + small.median();
    let beside_status = |measure, ours| Row::new(measure, Unit::Ms, ours, ("`git status`", &status));
    let target = format!("2 ×, plus the first row: {}", Unit::Ms.show(most));
    Ok(vec![
        beside_pi("Task → first tool call, 20 files", &small, 15.0),
        beside_pi("The same, a repository's first job", &first, 10.0),
        beside_status("The same, 50,000 files, second job onward", &large)
            .target(&target, large.median() < most),
        beside_status("The same, after upstream has moved", &moved).target(&target, moved.median() < most),
        beside_status("The same, first job, straight after `repo_add` (one sample)", &cold),
    ])
}
