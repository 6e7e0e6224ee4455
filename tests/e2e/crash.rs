//! Kills the bot at random moments of mixed jobs, while Discord and the model fail too.
//!
//! `CRASH_ROUNDS` and `CRASH_SEED` choose the rounds. A seed fixes the faults and the pauses between kills, but
//! not what the bot is doing at that moment.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use discord_standin::{Discord, GENERAL, Interaction, Person};
use futures::StreamExt;
use scripted_model::{Fault, Script};

use crate::support::*;

const KILLS: usize = 3;
const ROUNDS_AT_ONCE: usize = 4;
const NOTE: &str = "One more thing";

struct Request {
    /// Names its files and is in its thread's title.
    name: String,
    script: Option<Script>,
    interaction: Interaction,
}

/// An owner who asks for three jobs, writes to a worker, and presses whatever leads to a push.
struct Owner {
    ada: Person,
    discord: Discord,
    requests: Vec<Request>,
    has_written: bool,
    pressed: HashMap<u64, Instant>,
}

impl Owner {
    async fn ask(&mut self, scripts: &[Script]) {
        for (number, script) in scripts.iter().map(Some).chain([None]).enumerate() {
            let name = format!("part{number}");
            let command = format!("echo ran >> {name}.runs; sleep 0.3");
            let interaction = match script {
                Some(_) => self.ada.command(GENERAL, "repo_task", &[("repo", APP), ("task", &name)]).await,
                None => self.ada.command(GENERAL, "repo_run", &[("repo", APP), ("command", &command)]).await,
            };
            self.requests.push(Request { name, script: script.cloned(), interaction });
        }
    }

    fn threads_of(&self, request: &Request) -> Vec<u64> {
        self.discord
            .threads()
            .iter()
            .filter(|thread| thread.name.contains(&request.name))
            .map(|thread| thread.id)
            .collect()
    }

    async fn look_and_press(&mut self) {
        if let (false, [thread, ..]) = (self.has_written, &self.threads_of(&self.requests[0])[..]) {
            self.ada.say(*thread, NOTE);
            self.has_written = true;
        }
        for thread in self.discord.threads() {
            let offer = self.discord.messages(thread.id).into_iter().rev().find_map(|message| {
                let label = ["Approve", "Push", "Update", "Report"]
                    .into_iter()
                    .find(|it| message.buttons().contains(it))?;
                Some((message, label))
            });
            let Some((message, label)) = offer else { continue };
            if self.pressed.get(&message.id).is_none_or(|last| last.elapsed() > Duration::from_secs(3)) {
                self.pressed.insert(message.id, Instant::now());
                self.ada.press_stale(&message, label).await;
            }
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    fn is_heard(&self) -> bool {
        let script =
            self.requests[0].script.as_ref().filter(|_| !self.threads_of(&self.requests[0]).is_empty());
        script.is_none_or(|script| {
            !script.requests().is_empty() && script.user_texts().iter().any(|text| text.contains(NOTE))
        })
    }
}

fn is_at_rest(world: &World) -> bool {
    let store = rusqlite::Connection::open(world.path("data/threadwright.db")).unwrap();
    let open = "SELECT (SELECT count(*) FROM jobs WHERE active OR unshipped) + (SELECT count(*) FROM calls)
                     + (SELECT count(*) FROM outbox WHERE sent_version < version)";
    store.query_row(open, [], |row| row.get(0)) == Ok(0)
}

/// Returns how many jobs there were, how many calls a kill interrupted, and how many pushes landed.
async fn round(seed: u64) -> [usize; 3] {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut guild = Guild::with_app("").await;
    let marker = guild.world.marker();
    guild.world.app.hook(
        "post-receive",
        &format!("cut -d' ' -f2 >> {}; sleep 0.2", guild.world.path("pushes").display()),
    );
    let scripts = ["part0", "part1"].map(|name| {
        let work =
            guild.world.model.script(name).bash(&format!(
                "(exec -a {marker} sleep 600) & touch {name}; git add -A; git commit -qm {name}"
            ));
        work.bash(&format!("git clean -fq nothing; echo ran >> {name}.runs; sleep 0.3"))
            .say("Done.")
            .say("Noted.")
    });
    guild.discord.chaos(seed, 0.1);
    guild.world.model.random_faults(seed, 0.2, Fault::passing());
    let (ada, discord) = (guild.ada.clone(), guild.discord.clone());
    let mut owner = Owner { ada, discord, requests: Vec::new(), has_written: false, pressed: HashMap::new() };
    owner.ask(&scripts).await;
    for _ in 0..KILLS {
        let pause = Duration::from_millis(random.u64(..3_000));
        let _cut_short = tokio::time::timeout(pause, async {
            loop {
                owner.look_and_press().await
            }
        })
        .await;
        guild.kill().await;
        guild.spawn();
    }
    guild.discord.calm();
    guild.discord.wait_until_connected().await;
    let calm_since = Instant::now();
    loop {
        owner.look_and_press().await;
        // Hearing the note may start another turn.
        if is_at_rest(&guild.world) && owner.is_heard() && is_at_rest(&guild.world) {
            break;
        }
        let shown = guild.discord.show_all();
        assert_eq!(
            shown.lines().filter(|line| line.contains("| # ") && line.contains(" failed")).count(),
            shown.matches("its outcome is unknown. It was").count(),
            "seed {seed}"
        );
        assert!(calm_since.elapsed() < PATIENCE, "seed {seed} never came to rest");
    }
    guild.kill().await;
    until("no process is left", || {
        processes_with(&marker) + processes_with(guild.world.path("data").to_str().unwrap()) == 0
    })
    .await;
    judge(seed, &guild, &owner)
}

fn judge(seed: u64, guild: &Guild, owner: &Owner) -> [usize; 3] {
    let (world, mut jobs, mut interrupted) = (&guild.world, 0, 0);
    let landed_files = world.app.git(&["ls-tree", "--name-only", "HEAD"]);
    for request in &owner.requests {
        let (threads, name) = (owner.threads_of(request), &request.name);
        let is_acknowledged = request.interaction.replies().iter().any(|reply| reply.contains("Job "));
        assert!(
            threads.len() == 1 || (threads.is_empty() && !is_acknowledged),
            "seed {seed}: {name} has {threads:?}"
        );
        let Some(thread) = threads.first() else { continue };
        let (shown, runs) = (guild.show(*thread), format!("{name}.runs"));
        let was_cut = match &request.script {
            Some(script) => {
                let cut: Vec<_> =
                    script.tool_results().iter().map(|it| it.text.contains("was interrupted")).collect();
                assert!(cut[0] || world.app.subjects().contains(name), "seed {seed}: {name} lost its commit");
                assert_eq!(shown.matches("Run this?").count(), 1, "seed {seed}: the cards of {name}");
                assert!(script.user_texts().concat().matches(NOTE).count() <= 1, "seed {seed}: heard twice");
                interrupted += usize::from(cut[0]);
                cut[1]
            }
            None => shown.contains("its outcome is unknown. It was not run again"),
        };
        let times_run = if landed_files.contains(&runs) { world.app.file(&runs).lines().count() } else { 0 };
        assert!(times_run == 1 || (times_run == 0 && was_cut), "seed {seed}: {name} ran {times_run} times");
        (jobs, interrupted) = (jobs + 1, interrupted + usize::from(was_cut));
    }
    assert_eq!(world.audited("job.started").len(), jobs, "seed {seed}: a job has no thread");

    let shown = guild.discord.show_all();
    // A job's last message is the only one that pings its asker alone.
    assert_eq!(shown.matches("bot (pings @ada):").count(), world.audited("job.ended").len(), "seed {seed}");
    let pushes = std::fs::read_to_string(world.path("pushes")).unwrap_or_default();
    let audited: Vec<_> =
        world.audited("push.landed").iter().map(|entry| entry["detail"]["sha"].clone()).collect();
    for sha in pushes.lines() {
        assert_eq!(pushes.matches(sha).count(), 1, "seed {seed}: {sha} was pushed twice");
        assert_eq!(audited.iter().filter(|it| *it == sha).count(), 1, "seed {seed}: the record of {sha}");
    }
    assert_eq!(shown.matches("# Pushed: job").count(), audited.len(), "seed {seed}");
    [jobs, interrupted, audited.len()]
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_and_nothing_runs_twice() {
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse::<u64>().unwrap());
    let (first, rounds) = (setting("CRASH_SEED", 1), setting("CRASH_ROUNDS", 4));
    let played = futures::stream::iter(first..first + rounds).map(|seed| tokio::spawn(round(seed)));
    let outcomes: Vec<_> = played.buffered(ROUNDS_AT_ONCE).collect().await;
    let failed: Vec<_> =
        (first..).zip(&outcomes).filter(|(_, outcome)| outcome.is_err()).map(|(seed, _)| seed).collect();
    let [jobs, interrupted, pushes] =
        [0, 1, 2].map(|n| outcomes.iter().flatten().map(|counts| counts[n]).sum::<usize>());
    let kills = rounds as usize * KILLS;
    remark(&format!(
        "crash: {rounds} rounds, {kills} kills, {jobs} jobs, {interrupted} calls interrupted, {pushes} pushes"
    ));
    assert_eq!(failed, [0; 0], "these seeds failed");
    assert!(jobs > 0 && pushes > 0);
}
