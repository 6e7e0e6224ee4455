//! The time and disk that jobs take in a real repository, once its environment is ready.

use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use threadwright_bench::{Bot, CLOCK, Result, Row, Samples, Stage, Unit, time_in};

use crate::folder::Repository;

const ROUNDS: usize = 5;
pub const TOGETHER: usize = 10;

pub async fn measure(stage: &Stage, bot: &mut Bot, repo: &Repository) -> Result<Vec<Row>> {
    let name = &repo.name;
    let checks = prepare(bot, repo).await?;
    let [mut verdict, mut alone, mut start, mut together, mut disk] = <[Samples; 5]>::default();
    let source = repo.main_source()?;
    // A word of prose, which neither the tests nor a check of the format mind.
    let edit = format!("sed -i '0,/ the / s// THE /' '{source}'; {CLOCK}");
    let editor = stage.model.script(&format!("Edit {name}")).bash(CLOCK).bash(&edit).say("Done.");
    let checker = stage.model.script(&format!("Check {name}")).bash(CLOCK);
    let checker = checks.iter().fold(checker, |script, check| script.bash(check)).bash(CLOCK).say("Done.");
    for _ in 0..ROUNDS {
        let sent = SystemTime::now();
        let report = bot.task(name, &format!("Edit {name}")).await?;
        let calls = editor.tool_results();
        verdict.add_time(time_in(calls.last())?.elapsed()?);
        start.add_time(time_in(calls.first())?.duration_since(sent)?);
        if !report["text"].as_str().is_some_and(|text| text.contains("Checks passed")) {
            return Err(format!("the checks did not pass: {}", report["text"]).into());
        }
        disk.add(mebibytes(stage, &format!("data/jobs/{}", report["data"]["job"]))?);

        bot.task(name, &format!("Check {name}")).await?;
        let calls = checker.tool_results();
        alone.add_time(time_in(calls.last())?.duration_since(time_in(calls.first())?)?);
        together.add_time(slowest_start(stage, bot, name).await?);
    }
    let mut environment = Samples::default();
    environment
        .add(mebibytes(stage, &format!("data/caches/{}/snapshot/", name.to_lowercase().replace('/', "+")))?);

    let within_a_second = |measure: &str, ours: &Samples| {
        Row::alone(&format!("{name}: {measure}"), Unit::Ms, ours).target("under 1 s", ours.median() < 1000.0)
    };
    Ok(vec![
        Row::new(
            &format!("{name}: worker's end → verdict"),
            Unit::Ms,
            &verdict,
            ("the checks alone", &alone),
        )
        .target("1.1 ×, plus 1 s", verdict.median() <= 1.1 * alone.median() + 1000.0),
        within_a_second("task → first tool call", &start),
        within_a_second("the same, the last of ten sent together", &together),
        Row::new(
            &format!("{name}: disk for each further job"),
            Unit::Mib,
            &disk,
            ("its snapshot", &environment),
        )
        .target("5%", disk.median() <= 0.05 * environment.median()),
    ])
}

/// Adds the repository, accepts its environment, and returns the checks.
async fn prepare(bot: &mut Bot, repo: &Repository) -> Result<Vec<String>> {
    bot.run("repo_add", json!({ "source": repo.path, "name": repo.name })).await?;
    let card = bot.wait(|event| event["event"] == "card").await?;
    if card["data"]["proven"] != true {
        return Err(format!("its environment is not proven: {}", card["text"]).into());
    }
    bot.send(json!({ "card": card["card"], "choice": "approve" })).await?;
    let checks = card["data"]["checks"].as_array().into_iter().flatten();
    Ok(checks.filter_map(Value::as_str).map(str::to_owned).collect())
}

async fn slowest_start(stage: &Stage, bot: &mut Bot, repo: &str) -> Result<Duration> {
    let sent = SystemTime::now();
    let mut jobs = Vec::new();
    for number in 0..TOGETHER {
        let task = format!("Start {number} at {sent:?}.");
        let script = stage.model.script(&task).bash(CLOCK).say("Done.");
        jobs.push((bot.begin(repo, &task).await?, script));
    }
    let mut slowest = Duration::ZERO;
    for (job, script) in jobs {
        bot.done(&job).await?;
        slowest = slowest.max(time_in(script.tool_results().first())?.duration_since(sent)?);
    }
    Ok(slowest)
}

fn mebibytes(stage: &Stage, folder: &str) -> Result<f64> {
    let output = Command::new("du").arg("-sk").arg(stage.path(folder)).output()?;
    let kibibytes: f64 = String::from_utf8(output.stdout)?.split('\t').next().unwrap_or_default().parse()?;
    Ok(kibibytes / 1024.0)
}
