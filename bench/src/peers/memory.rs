//! Memory for each of many jobs that have made one tool call, and are waiting for the model.

use scripted_model::Gate;
use threadwright_bench::processes::pss;
use threadwright_bench::{Bot, Result, Row, Samples, Stage, Unit};

use crate::{SMALL, pi, settle};

const JOBS: usize = 20;

fn held_tasks(stage: &Stage, who: &str) -> Vec<(String, Gate)> {
    let hold = |number| {
        let (task, gate) = (format!("Wait as {who} {number}."), Gate::new());
        stage.model.script(&task).bash("ls").wait(&gate).say("Done.");
        (task, gate)
    };
    (0..JOBS).map(hold).collect()
}

pub async fn measure() -> Result<Vec<Row>> {
    let [mut ours, mut peer] = <[Samples; 2]>::default();
    for _ in 0..3 {
        let stage = Stage::new(&format!("limits = {{ host = {JOBS} }}")).await?;
        let checkout = stage.repository(SMALL, 20)?;
        let mut bot = Bot::start(&stage, &[SMALL]).await?;
        for (task, gate) in held_tasks(&stage, "job") {
            bot.begin(SMALL, &task).await?;
            gate.reached().await;
        }
        settle().await;
        ours.add(pss(bot.pid()?)? / JOBS as f64);
        drop(bot);

        let mut agents = Vec::new();
        for (task, gate) in held_tasks(&stage, "Pi") {
            agents.push(pi::command(&stage, &checkout, &task)?.spawn()?);
            gate.reached().await;
        }
        settle().await;
        let each = agents.iter().map(|agent| pss(agent.id().ok_or("Pi has ended")?));
        peer.add(each.sum::<Result<f64>>()? / JOBS as f64);
    }
    let row = Row::new(&format!("Memory for each of {JOBS} running jobs"), Unit::Mib, &ours, ("Pi", &peer));
    Ok(vec![row.target("1/20", ours.median() <= peer.median() / 20.0)])
}
