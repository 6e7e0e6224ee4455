//! 200 jobs at once from 20 channels, with Discord's rate limits enforced.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use discord_standin::{GENERAL, Interaction, Limits};
use futures::future::join_all;
use scripted_model::Gate;
use tokio::time::sleep;

use crate::spread;
use crate::support::*;

const JOBS: u32 = 200;
const CHANNELS: u32 = 20;
const CARDS_A_SECOND: u32 = 20;

pub async fn run() {
    let mut guild = Guild::new(&format!("[coding.limits]\nhost = {JOBS}")).await;
    guild.discord.change_limits(|limits| {
        *limits = Limits { patience: Duration::from_secs(100), ..Limits::realistic() }
    });
    let channels: Vec<_> =
        (0..CHANNELS).map(|number| guild.discord.add_channel(&format!("team-{number}"))).collect();
    guild.start().await;
    guild.ada.run(GENERAL, "repo_add", &[("source", APP)]).await;
    let (guild, answers) = (&guild, RefCell::new(Vec::new()));
    let timed = async |sent: Instant, interaction: Interaction| {
        assert!(interaction.acknowledged().await, "an interaction was not answered");
        answers.borrow_mut().push(sent.elapsed());
    };

    // Every job is in its sandbox, with its thread open, before the first card.
    let began = Instant::now();
    let starts = (0..JOBS).map(async |number| {
        let (task, gate) = (format!("Task <{number}>"), Gate::new());
        let script = guild
            .world
            .model
            .script(&task)
            .bash("echo new > new.txt")
            .wait(&gate)
            .bash("git clean -fd nothing");
        (0..5).fold(script, |script, step| script.bash(&format!("sleep 1 # {step}"))).say("Finished.");
        let (channel, sent) = (channels[(number % CHANNELS) as usize], Instant::now());
        timed(sent, guild.ada.command(channel, "repo_task", &[("repo", APP), ("task", &task)]).await).await;
        gate.reached().await;
        (guild.discord.wait_for_thread(&task).await, gate)
    });
    let jobs = join_all(starts).await;
    println!(
        "{JOBS} jobs sent at once from {CHANNELS} channels: all running, with threads, after {:.1?}",
        began.elapsed()
    );

    // Each card is pressed as it comes, and its job then keeps its progress message changing.
    let cards = (0..).zip(&jobs).map(async |(number, (thread, gate))| {
        sleep(Duration::from_secs(1) * number / CARDS_A_SECOND).await;
        let asked = Instant::now();
        gate.release();
        let card = guild.offering(*thread, "Run this?", "Approve").await;
        let waited = asked.elapsed();
        timed(Instant::now(), guild.ada.press(&card, "Approve").await).await;
        waited
    });
    let lookups = async {
        for channel in &channels {
            sleep(Duration::from_millis(500)).await;
            let sent = Instant::now();
            assert!(!guild.ada.autocomplete(*channel, "job_show", &[("job", "")]).await.is_empty());
            answers.borrow_mut().push(sent.elapsed());
        }
    };
    let (waits, ()) = tokio::join!(join_all(cards), lookups);

    for (thread, _) in &jobs {
        guild.offering(*thread, "1 commit", "Push").await;
    }
    let ended =
        |(thread, _): &&(u64, Gate)| guild.discord.show(*thread).matches("1 commit, 1 file").count() == 1;
    assert_eq!(jobs.iter().filter(ended).count(), JOBS as usize);
    println!("interactions answered: {}", spread(&answers.borrow()));
    println!("from a model's answer to its card, at {CARDS_A_SECOND} a second: {}", spread(&waits));
    println!("429s provoked: {}", guild.discord.provoked_rate_limits());
    println!("every job ended once, with its commit, after {:.1?}", began.elapsed());
}
