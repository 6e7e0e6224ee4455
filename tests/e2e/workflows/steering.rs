//! Pause, resume, stop and skip, and who hears of the end.

use scripted_model::Gate;

use super::{ended, install, start, tree, value};
use crate::support::*;

#[tokio::test]
async fn a_pause_ends_every_process_outlasts_a_crash_and_loses_no_history() {
    let (world, mut chat) = World::with_app("limits = { host = 1 }").await;
    let marker = world.marker();
    let busy =
        world.model.script("Toil").write("a", "").bash(&format!("exec -a {marker} sleep 600")).say("ok");
    let queued = world.model.script("Later").say("late");
    let script = "return (await parallel([agent('Toil', { write: true }), agent('Later')]))[0].change.files";
    let id = start(&world, &mut chat, script).await;
    until("the agent is at work", || processes_with(&marker) > 0).await;
    let running = tree(&mut chat, "working").await;
    assert_snapshot!(chat.press(&running, "Pause").await, @"Run 1 is pausing. `workflow_resume` continues it.");
    let paused = tree(&mut chat, "Paused").await;
    assert_snapshot!(paused, @"
    Run 1 · test
    @local: a script with no description
    Paused by @local · <tokens>
    2 agents unfinished
        Agents 0/2
         · 1 Toil
         · 2 Later
    [Resume] [Stop]
    ");
    assert_eq!((processes_with(&marker), queued.requests().len()), (0, 0));

    chat.kill().await;
    let mut chat = world.chat().await;
    chat.ok("workflow_show", json!({ "run": id })).await.assert_state("paused");
    chat.press(&paused, "Resume").await;
    assert_eq!(value(&ended(&mut chat, id).await), 1);
    assert_eq!(busy.requests().len(), 3);
    assert!(busy.user_texts().concat().contains("only a pause"));
}

#[tokio::test]
async fn a_skipped_agents_slot_is_null_and_awaiting_it_directly_throws() {
    let (world, mut chat) = World::with_app("").await;
    let never = Gate::new();
    world.model.script("Hang").wait(&never).say("At last.");
    world.model.script("Ask").ask("Which way?", &["Left", "Right"]).say("Unreached.");
    world.model.script("Fine").say("fine");
    let script = "phase('Both');\nlog(await parallel([agent('Ask'), agent('Fine')]));\nphase('Last');\n\
        await agent('Hang')";
    let id = start(&world, &mut chat, script).await;
    let card = chat.card("question").await;
    assert_eq!(card["place"], "run-1");
    assert_snapshot!(tree(&mut chat, "1 done, 1 asking").await, @"
    Run 1 · test
    @local: a script with no description
    Running · <tokens>
    2 agents: 1 done, 1 asking
        Both 1/2
         ? 1 Ask (asking)
         ✓ 2 Fine
    [Pause] [Stop]
    ");

    chat.go_to(&json!("run-1"));
    let mut said = vec![card];
    for agent in [2, 9, 1] {
        said.push(chat.run("workflow_skip", json!({ "agent": agent })).await);
    }
    chat.wait("card_settled", |settled| settled["state"] == "void").await;
    never.reached().await;
    tree(&mut chat, r#"[null,"fine"]"#).await;
    chat.ok("workflow_skip", json!({ "agent": 3 })).await;
    said.push(ended(&mut chat, id).await);
    never.release();
    chat.ok("workflow_resume", json!({})).await;
    assert_eq!(
        *ended(&mut chat, id).await.assert_state("done").data("agents"),
        json!({ "done": 2, "skipped": 1 })
    );

    assert_snapshot!(said.iter().map(Event::to_string).collect::<Vec<_>>().join("\n"), @"
    Run 1, agent 1 · Ask: The worker asks
    > Which way?
    > 1. Left
    > 2. Right
    Card 1, open until <date>
    [1. Left] [2. Right] [Write an answer]
    (refused) Agent 2 has ended already, so there is nothing to skip.
    (refused) Run 1 has no agent 9. `workflow_show` lists them.
    Run 1 goes on without agent 1, `Ask`.
    Run 1 failed · test
    The script failed:
    > Line 4: Agent 3 (Hang) was skipped.
    3 agents: 1 done, 2 skipped.
    Used: <tokens>
    [Resume]
    ");
}

#[tokio::test]
async fn a_stopped_run_keeps_its_agents_commits_and_an_agent_left_behind_is_stopped() {
    let (world, mut chat) = World::with_app("").await;
    let gate = Gate::new();
    world.model.script("Half").write("a", "").wait(&gate).say("Unreached.");
    world.model.script("Quick").say("won");
    let id = start(&world, &mut chat, "await agent('Half', { write: true })").await;
    gate.reached().await;
    chat.ok("workflow_stop", json!({ "run": id })).await;
    let result = ended(&mut chat, id).await;
    assert_snapshot!(result.assert_state("cancelled"), @"
    Run 1 stopped · test
    Stopped by @local. Nothing is running, and the work is kept.
    1 agent unfinished.
    Used: <tokens>
    1 change, not shipped
    Job 1 · acme/app · 1 file, +0 -0 · no checks · unfinished
    [Report 1] [Resume]
    ");
    chat.press(&result, "Report 1").await.assert_has("· job 1 ·");
    chat.run("workflow_stop", json!({ "run": id }))
        .await
        .assert_has("is stopped, so there is nothing to stop");

    let race = "return await Promise.race([agent('Half', { write: true }), agent('Quick')])";
    assert_eq!(value(&super::run(&world, &mut chat, race).await), "won");
    chat.ok("job_show", json!({ "job": 2 })).await.assert_state("cancelled");
}

#[tokio::test]
async fn the_result_wakes_the_chat_agent_that_started_the_run_unless_it_was_stopped() {
    let (world, mut chat) = World::with_app("").await;
    let never = Gate::new();
    world.model.script("Hang").wait(&never).say("Unreached.");
    install(&world, "hang", "await agent('Hang')");
    let agent =
        world.model.script("please go").call("workflow_run", json!({ "name": "hang" })).say("It runs.");
    let agent = agent.call("workflow_run", json!({ "name": "answer" })).say("That too.").say("It has ended.");
    chat.send(json!({ "text": "please go" })).await;
    chat.wait("message", |it| it.text().contains("It runs.")).await;
    chat.ok("workflow_stop", json!({ "run": 1 })).await;
    ended(&mut chat, 1).await;

    let gate = Gate::new();
    world.model.script("Think").wait(&gate).say("forty-two");
    install(&world, "answer", "return await agent('Think')");
    chat.send(json!({ "text": "now the other" })).await;
    chat.wait("message", |it| it.text().contains("That too.")).await;
    assert!(agent.requests()[2].user_texts().concat().contains("now the other"));
    gate.release();
    chat.wait("message", |it| it.text().contains("It has ended.")).await;
    assert!(agent.user_texts().concat().contains("forty-two"));
    assert_eq!(agent.requests().len(), 5);
}

#[tokio::test]
async fn a_writer_that_is_paused_in_its_checks_is_not_asked_again_and_an_owners_repository_is_not_pushed_to()
{
    let world = World::new("").await;
    let marker = world.marker();
    let configure = |check: &str| {
        world.configure(&format!(
            "owner_repos = [\"acme/app\"]\n[coding.repos.\"acme/app\"]\nchecks = [\"{check}\"]"
        ))
    };
    configure(&format!("exec -a {marker} sleep 600"));
    let (mut chat, before) = (world.chat_with_app().await, world.app.tip());
    let writer = world.model.script("Make").write("a", "").say("Made.");
    let script =
        "const { answer, change } = await agent('Make', { write: true }); return [answer, change.checks]";
    let id = start(&world, &mut chat, script).await;
    until("the check runs", || processes_with(&marker) > 0).await;
    chat.ok("workflow_pause", json!({ "run": id })).await;
    tree(&mut chat, "Paused").await;
    chat.stop().await;

    configure("true");
    let mut chat = world.chat().await;
    chat.ok("workflow_resume", json!({ "run": id })).await;
    assert_eq!(*value(&ended(&mut chat, id).await), json!(["Made.", "passed"]));
    chat.stop().await;
    assert_eq!((writer.requests().len(), world.app.tip()), (2, before));
}
