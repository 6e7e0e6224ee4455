//! What a tool call costs, and what each request carries before the task.

use std::process::{Command, Stdio};
use std::time::Instant;

use scripted_model::{Call, Script};
use threadwright_bench::{Bot, CLOCK, Result, Row, Samples, Stage, Unit, time_in};

use crate::{ROUNDS, SMALL, pi, settle};

const CALLS: u32 = 50;

/// The calls come in one answer and run one after another, so no model's time lies between the two clocks.
pub async fn round_trip() -> Result<Vec<Row>> {
    let stage = Stage::new("").await?;
    stage.repository(SMALL, 20)?;
    let calls = (0..=CALLS).map(|number| Call::bash(if number % CALLS == 0 { CLOCK } else { "true" }));
    let script = stage.model.script("Call").parallel(calls).say("Done.");
    let mut bot = Bot::start(&stage, &[SMALL]).await?;
    let [mut ours, mut bare] = <[Samples; 2]>::default();
    for _ in 0..ROUNDS {
        bot.task(SMALL, "Call").await?;
        let results = script.tool_results();
        if let Some(failed) = results.iter().find(|result| result.is_error) {
            return Err(format!("a call failed: {}", failed.text).into());
        }
        ours.add_time(time_in(results.last())?.duration_since(time_in(results.first())?)? / CALLS);
        settle().await;
        let started = Instant::now();
        for _ in 0..CALLS {
            Command::new("bash").args(["-c", "true"]).env_clear().stdin(Stdio::null()).status()?;
        }
        bare.add_time(started.elapsed() / CALLS);
    }
    let row = Row::new("A tool call, round trip", Unit::Ms, &ours, ("`bash -c true`", &bare));
    Ok(vec![row.target("under 3 ×", ours.median() < 3.0 * bare.median())])
}

pub async fn prompt() -> Result<Vec<Row>> {
    let stage = Stage::new("").await?;
    let checkout = stage.repository(SMALL, 20)?;
    let script = stage.model.script("Say so").say("Done.");
    let bytes = |script: &Script| {
        let (request, mut samples) = (script.last_request(), Samples::default());
        samples.add((request.system.len() + request.body["tools"].to_string().len()) as f64);
        samples
    };
    Bot::start(&stage, &[SMALL]).await?.task(SMALL, "Say so").await?;
    let ours = bytes(&script);
    pi::run(&stage, pi::command(&stage, &checkout, "Say so")?).await?;
    let peer = bytes(&script);
    let row = Row::new("Standing prompt and tools", Unit::Bytes, &ours, ("Pi", &peer));
    Ok(vec![row.target("no more", ours.median() <= peer.median())])
}
