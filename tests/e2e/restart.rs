//! Promise 4: `kill -9` loses nothing, and repeats nothing unasked.

use scripted_model::Gate;

use crate::support::*;

/// A command that notes each start in the workspace and then waits, with the marker in its command line.
fn counted_sleep(world: &World) -> String {
    format!("echo started >> starts.txt; exec -a {}$((1 + 1)) sleep 600", world.marker())
}

async fn until_sleeping(world: &World, count: usize) {
    until("the command sleeps, or is gone", || processes_with(&format!("{}2", world.marker())) == count)
        .await;
}

#[tokio::test]
async fn an_open_card_comes_again_under_its_id_and_runs_its_call_once() {
    let (world, mut chat) = World::with_app("").await;
    let script = world
        .model
        .script("Try")
        .write("before.txt", "kept\n")
        .bash("git reset --hard; echo ran >> runs.txt")
        .say("Done.");
    chat.start_task("Try").await;
    let card = chat.card("hold").await;
    chat.kill().await;

    let mut chat = world.chat().await;
    assert_eq!(chat.card("hold").await["card"], card["card"]);
    chat.answer(&card, "approve").await;
    chat.ended(1).await.assert_state("done");
    let report = chat.report(1).await;
    chat.kill().await;

    world.chat().await.ship(&report).await;
    assert_eq!([world.app.file("before.txt"), world.app.file("runs.txt")], ["kept", "ran"]);
    assert_eq!(script.requests().len(), 3);
}

#[tokio::test]
async fn a_tool_call_in_flight_is_told_as_interrupted_and_queued_jobs_start() {
    let (world, mut chat) = World::with_app("[coding.limits]\nhost = 1").await;
    let script = world.model.script("Wait").bash(&counted_sleep(&world)).bash("cat starts.txt").say("Done.");
    chat.start_task("Wait").await;
    chat.start_command("touch second.txt").await;
    until_sleeping(&world, 1).await;
    chat.kill().await;
    until_sleeping(&world, 0).await;

    let mut chat = world.chat().await;
    chat.ended(1).await.assert_state("done");
    chat.ended(2).await.assert_state("done");
    assert_snapshot!(script.tool_results()[0].text, @"This call was interrupted and its outcome is unknown: it may have done all, part or none of its work. It was not run again. Check the current state before repeating it.");
    assert_eq!(script.tool_results()[1].text, "started");
}

#[tokio::test]
async fn a_command_in_flight_runs_again_only_when_asked() {
    let (world, mut chat) = World::with_app("").await;
    chat.start_command(&format!(
        "[ -e starts.txt ] && echo again >> starts.txt && exit; {}",
        counted_sleep(&world)
    ))
    .await;
    until_sleeping(&world, 1).await;
    chat.kill().await;

    let mut chat = world.chat().await;
    let ended = chat.ended(1).await;
    ended.assert_state("failed").assert_has("its outcome is unknown. It was not run again");
    assert!(chat.report(1).await.file("job-1.diff").ends_with("@@\n+started\n"));
    chat.press(&ended, "Resume").await;
    chat.ended(1).await.assert_state("done");
    assert!(chat.report(1).await.file("job-1.diff").ends_with("+started\n+again\n"));
}

#[tokio::test]
async fn a_push_in_flight_is_settled_by_asking_the_remote() {
    for (hook, lands) in [("post-receive", true), ("pre-receive", false)] {
        let (world, mut chat) = World::with_app("").await;
        let (pushes, release) = (world.path("pushes"), world.path("release"));
        let wait = format!("for _ in $(seq 600); do [ -e {} ] && break; sleep 0.1; done", release.display());
        world.app.hook(hook, &format!("echo push >> {}; {wait}; exit 1", pushes.display()));
        let report = chat.reported("echo Hello > greeting.txt").await;
        let push = chat.begin_press(&report, "Push").await;
        until("the remote has the push", || pushes.exists()).await;
        chat.kill().await;
        world.write("release", "");

        let result = world.chat().await.result(push).await;
        result.assert_has(if lands { "Pushed: job 1" } else { "the remote says that it did not land" });
        assert_eq!(world.app.tip() == report.sha(), lands);
        assert_eq!(std::fs::read_to_string(pushes).unwrap(), "push\n");
    }
}

#[tokio::test]
async fn a_job_that_is_always_there_when_the_host_dies_is_parked() {
    let (world, mut chat) = World::with_app("").await;
    let gate = Gate::new();
    let script = world.model.script("Crash").wait(&gate).say("Done.");
    chat.start_task("Crash").await;
    for start in 1..=5 {
        until("the model is asked", || script.requests().len() == start).await;
        chat.kill().await;
        chat = world.chat().await;
    }
    let ended = chat.ended(1).await;
    assert_snapshot!(ended, @"
    Job 1 failed · acme/app
    The job was cut off 5 times in a row without finishing a step, and may be what stops the bot, so it is not restarted. Its work is kept, and `job_resume` tries again.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    gate.release();
    chat.press(&ended, "Resume").await;
    chat.ended(1).await.assert_state("done");
}

#[tokio::test]
async fn sigterm_ends_every_process_and_the_job_goes_on_at_the_next_start() {
    let (world, mut chat) = World::with_app("").await;
    world.model.script("Wait").bash(&format!("trap '' TERM; {}", counted_sleep(&world))).say("Done.");
    chat.start_task("Wait").await;
    until_sleeping(&world, 1).await;
    chat.stop().await;
    assert_eq!(processes_with(&world.marker()), 0);
    world.chat().await.ended(1).await.assert_state("done").assert_has("1 commit, 1 file, +1 -0");
}

#[tokio::test]
async fn a_second_host_on_one_data_folder_is_refused() {
    let (world, mut chat) = World::with_app("").await;
    let said = world.printed(&["chat", "--json"], "");
    assert_snapshot!(regex::Regex::new(r"process \d+").unwrap().replace(&said, "process N"), @"
    threadwright: Another Threadwright is using <world>/data, and has a terminal connected already. Close that one first, or give this one its own `data_dir`.
    (exit status: 1)
    ");
    chat.ok("repo_list", json!({})).await;
}

#[tokio::test]
async fn a_nearly_full_disk_refuses_new_work_and_still_ships_the_old() {
    let (world, mut chat) = World::with_app("").await;
    let report = chat.reported("echo Hello > greeting.txt").await;
    chat.stop().await;
    let config = std::fs::read_to_string(world.path("threadwright.toml")).unwrap();
    world.write("threadwright.toml", &format!("min_free_disk = \"900PB\"\n{config}"));

    let mut chat = world.chat().await;
    let refused = chat.run("repo_run", json!({ "repo": APP, "command": "true" })).await;
    assert_eq!(refused.assert_has("min_free_disk")["ok"], false);
    chat.ship(&report).await;
}
