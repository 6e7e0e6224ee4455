//! Memory, descriptors and disk over 2,000 jobs. One in four is reported and pushed, and the rest change nothing.

use std::process::Command;

use crate::support::*;

const JOBS: u32 = 2_000;
const AT_ONCE: u32 = 4;
const LOOK_EVERY: u32 = 400;

fn kibibytes(world: &World, paths: &str) -> u64 {
    let sum = Command::new("sh")
        .args(["-c", &format!("du -skc {paths} | tail -1")])
        .current_dir(world.path("data"))
        .output();
    String::from_utf8(sum.unwrap().stdout).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

pub async fn run() {
    let (world, mut chat) = World::with_app("").await;
    println!("jobs | memory (PSS) | descriptors | threads | job folders | mirror | store");
    for round in 1..=JOBS / AT_ONCE {
        let mut jobs = Vec::new();
        for lane in 0..AT_ONCE {
            let task = format!("Task <{round}.{lane}>");
            let work = if lane == 0 {
                format!("echo {round} > count.txt && git add . && git commit -qm Count")
            } else {
                "ls".into()
            };
            world.model.script(&task).bash(&work).say("Finished.");
            jobs.push(chat.start_task(&task).await);
        }
        for job in &jobs {
            chat.ended(*job).await.assert_state("done");
        }
        let report = chat.report(jobs[0]).await;
        chat.ship(&report).await;
        chat.forget();

        if (round * AT_ONCE).is_multiple_of(LOOK_EVERY) {
            let process = format!("/proc/{}", chat.pid());
            let memory = std::fs::read_to_string(format!("{process}/smaps_rollup")).unwrap();
            let memory = memory.lines().find_map(|line| line.strip_prefix("Pss:")).unwrap().trim().to_owned();
            let [descriptors, threads] =
                ["fd", "task"].map(|list| std::fs::read_dir(format!("{process}/{list}")).unwrap().count());
            let [folders, mirror, store] =
                ["jobs", "shelf", "threadwright.db*"].map(|paths| kibibytes(&world, paths));
            println!(
                "{} | {memory} | {descriptors} | {threads} | {folders} KiB | {mirror} KiB | {store} KiB",
                round * AT_ONCE
            );
        }
    }
    assert_eq!(world.app.file("count.txt").trim(), (JOBS / AT_ONCE).to_string());
}
