//! Whether a job, a report and the queue cost what they should as a repository or the queue grows.

use std::time::Instant;

use scripted_model::Gate;
use serde_json::json;
use threadwright_bench::processes::processor_time;
use threadwright_bench::{Bot, Result, Row, Samples, Stage, Unit, git};

use crate::{ROUNDS, SMALL, settle};

const LARGE: &str = "acme/large";

pub async fn measure() -> Result<Vec<Row>> {
    Ok(vec![empty_job().await?, long_report().await?, queue().await?])
}

fn at_most(most: f64, measure: &str, ours: &Samples, (name, other): (&str, &Samples)) -> Row {
    let is_met = ours.median() <= most * other.median();
    Row::new(measure, Unit::Ms, ours, (name, other)).target(format!("{most} ×"), is_met)
}

async fn empty_job() -> Result<Row> {
    let stage = Stage::new("").await?;
    stage.repository(LARGE, 10_000)?;
    stage.model.script("Do nothing").bash("true").say("Done.");
    let mut bot = Bot::start(&stage, &[LARGE]).await?;
    let [mut ours, mut clone] = <[Samples; 2]>::default();
    for round in 0..ROUNDS {
        bot.task(LARGE, "Do nothing").await?;
        let started = Instant::now();
        bot.task(LARGE, "Do nothing").await?;
        ours.add_time(started.elapsed());
        settle().await;
        let started = Instant::now();
        let (from, to) = (format!("forge/{LARGE}.git"), format!("clones/shared-{round}"));
        git(&stage.path(""), &["clone", "-q", "--shared", &from, &to])?;
        clone.add_time(started.elapsed());
    }
    let measure = "A whole empty job on 10,000 files, straight after another";
    Ok(at_most(0.5, measure, &ours, ("`git clone --shared`", &clone)))
}

async fn long_report() -> Result<Row> {
    const COMMITS: &str =
        "for n in $(seq 60); do echo // $n >> src/0/$n.rs; git commit -qm $n src/0/$n.rs; done";
    let stage = Stage::new("").await?;
    stage.repository(LARGE, 20_000)?;
    stage.repository(SMALL, 100)?;
    let mut bot = Bot::start(&stage, &[LARGE, SMALL]).await?;
    let mut sides = Vec::new();
    for repo in [LARGE, SMALL] {
        let job = bot.run("repo_run", json!({ "repo": repo, "command": COMMITS })).await?["job"].take();
        bot.done(&job).await?;
        sides.push((json!({ "repo": repo, "job": job }), Samples::default()));
    }
    for _ in 0..ROUNDS {
        for (args, samples) in &mut sides {
            let started = Instant::now();
            bot.run("repo_report", args.clone()).await?;
            samples.add_time(started.elapsed());
        }
    }
    Ok(at_most(2.0, "A report of 60 commits beside 20,000 files", &sides[0].1, ("beside 100", &sides[1].1)))
}

async fn queue() -> Result<Row> {
    let [mut many, mut few] = <[Samples; 2]>::default();
    for _ in 0..5 {
        for (count, samples) in [(200, &mut many), (20, &mut few)] {
            let stage = Stage::new("limits = { host = 1 }").await?;
            stage.repository(SMALL, 20)?;
            let gate = Gate::new();
            stage.model.script("Wait").wait(&gate).say("Done.");
            let mut bot = Bot::start(&stage, &[SMALL]).await?;
            bot.begin(SMALL, "Wait").await?;
            gate.reached().await;
            settle().await;
            let before = processor_time(bot.pid()?)?;
            for _ in 0..count {
                bot.begin(SMALL, "Wait").await?;
            }
            bot.wait(|event| event["data"]["position"] == count).await?;
            samples.add_time(processor_time(bot.pid()?)?.saturating_sub(before));
        }
    }
    Ok(at_most(11.0, "Processor time to queue 200 jobs", &many, ("20 jobs", &few)))
}
