//! Crashes, edits and providers' limits: nothing is paid for twice.

use discord_standin::GENERAL;
use scripted_model::{Fault, Gate};

use super::{ended, install, start, tree, value};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn fifty_agents_killed_halfway_finish_with_no_finished_agent_called_again() {
    let mut guild = Guild::with_app("").await;
    let gate = Gate::new();
    let agents: Vec<_> = (1..=50)
        .map(|n| {
            let script = guild.world.model.script(&format!("Piece {n}."));
            let script = if (26..30).contains(&n) { script.read("README.md").wait(&gate) } else { script };
            script.say(&n.to_string())
        })
        .collect();
    let script = r#"// Adds up the pieces.
        phase("Pieces");
        const said = await parallel(Array.from({ length: 50 }, (_, n) => () => agent(`Piece ${n + 1}.`)));
        return `The sum is ${said.reduce((sum, n) => sum + Number(n), 0)}.`;"#;
    install(&guild.world, "fifty", script);
    guild.ada.run(GENERAL, "workflow_run", &[("name", "fifty")]).await;
    let thread = guild.discord.wait_for_thread("Run 1, fifty").await;
    until("four agents are mid-work", || agents[25..29].iter().all(|it| it.requests().len() == 2)).await;
    assert_snapshot!(stable(guild.discord.wait_for(thread, "25 done, 21 queued, 4 working").await), @"
    bot:
      | # Run 1 · fifty
      | @ada: Adds up the pieces.
      | **Running** · <tokens>
      | 50 agents: 25 done, 21 queued, 4 working
      | ```
      | Pieces 25/50
      |  ▸ 26 Piece 26.
      |  ▸ 27 Piece 27.
      |  ▸ 28 Piece 28.
      |  ▸ 29 Piece 29.
      |  · 30 Piece 30.
      |  · 31 Piece 31.
      |    and 19 more
      | ```
      [Pause] [Stop]
    ");

    guild.kill().await;
    install(&guild.world, "fifty", "return 'A crash must not pick up an edit.'");
    gate.release();
    guild.start().await;
    guild.discord.wait_for(thread, "The sum is 1275.").await;
    for (n, agent) in (1..).zip(&agents) {
        let steps: Vec<_> = agent.requests().iter().map(|request| request.step()).collect();
        assert_eq!(steps, if (26..30).contains(&n) { vec![0, 1, 1] } else { vec![0] }, "agent {n}");
    }

    guild.kill().await;
    guild.start().await;
    guild.ada.command(GENERAL, "workflow_list", &[]).await.reply_with("done").await;
    guild.discord.wait_for(thread, "**Done**").await;
    assert_snapshot!(guild.show(thread), @"
    bot:
      | # Run 1 · fifty
      | @ada: Adds up the pieces.
      | **Done** · <tokens>
      | 50 agents done
      | ```
      | Pieces 50/50
      | ```
    bot (pings @ada):
      @ada Run 1 done · fifty
      | # Run 1 done · fifty
      | 50 agents done.
      | Used: <tokens>
      | **The script's result, from its agents' words**
      | > The sum is 1275.
    ");
}

#[tokio::test]
async fn a_replay_keeps_the_order_in_which_agents_finished_and_tells_twins_apart() {
    let (world, mut chat) = World::with_app("").await;
    let (slow, last) = (Gate::new(), Gate::new());
    world.model.script("Slow").wait(&slow).say("slow");
    world.model.script("Quick").say("quick");
    let twins = world.model.script("Twin").say("twin");
    let after = world.model.script("Saw").wait(&last).say("end");
    let script = r#"
        await parallel([agent("Twin"), agent("Twin")]);
        const order = [];
        await parallel(["Slow", "Quick"].map(async (name) => log(order.push(await agent(name)), "in")));
        return [await agent(`Saw ${order}`), order];"#;
    let id = start(&world, &mut chat, script).await;
    tree(&mut chat, "1 in").await;
    slow.release();
    last.reached().await;
    chat.kill().await;
    last.release();
    let mut chat = world.chat().await;
    assert_eq!(*value(&ended(&mut chat, id).await), json!(["end", ["quick", "slow"]]));
    assert!(after.requests().iter().all(|request| request.user_texts() == ["Saw quick,slow"]));
    assert_eq!(twins.requests().len(), 2);
}

#[tokio::test]
async fn an_edited_script_reruns_only_what_changed_and_stops_what_it_no_longer_asks_for() {
    let (world, mut chat) = World::with_app("").await;
    let marker = world.marker();
    let kept = world.model.script("Keep").say("kept");
    world.model.script("Drop").bash(&format!("exec -a {marker} sleep 600"));
    let added = world.model.script("Add").say("added");
    let id = start(&world, &mut chat, "return [await agent('Keep'), await agent('Drop')]").await;
    until("the second agent is at work", || processes_with(&marker) > 0).await;

    install(&world, "test", "return [await agent('Keep', { label: 'renamed' }), await agent('Add')");
    assert_snapshot!(chat.run("workflow_resume", json!({ "run": id })).await, @"(refused) `test` (the bot's folder) is broken. Line 1: it ends with a bracket or a statement left open");
    install(&world, "test", "return [await agent('Keep', { label: 'renamed' }), await agent('Add')]");
    chat.ok("workflow_resume", json!({ "run": id })).await.assert_has("with its edited script");
    assert_eq!(*value(&ended(&mut chat, id).await), json!(["kept", "added"]));
    assert_eq!(processes_with(&marker), 0);
    assert_snapshot!(chat.ok("workflow_show", json!({ "run": id })).await, @r#"
    Run 1 · test
    @local: a script with no description
    Done · <tokens>
    2 agents done
        Agents 2/2
         ✓ 1 renamed
         ✓ 3 Add
    In #run-1
    The script's result, from its agents' words
    > ["kept","added"]
    (file script.js)
    (file agents.txt)
    "#);
    assert_snapshot!(chat.run("workflow_resume", json!({ "run": id })).await, @"(refused) Run 1 is done, and its script has not changed. Start a new run.");

    install(&world, "test", "return [await agent('Keep'), await agent('Add', { tools: ['read'] })]");
    chat.ok("workflow_resume", json!({ "run": id })).await;
    ended(&mut chat, id).await.assert_state("done");
    assert_eq!([kept.requests().len(), added.requests().len()], [1, 2]);
}

#[tokio::test]
async fn a_providers_limit_pauses_the_run_which_goes_on_by_itself_even_after_a_crash() {
    let (world, mut chat) = World::with_app("[workflows]\nlimit_wait = \"1s\"").await;
    let first = world.model.script("First").say("one");
    let second = world.model.script("Second").read("README.md").fault(Fault::quota()).fault(Fault::quota());
    let second = second.say("two");
    let id = start(&world, &mut chat, "return [await agent('First'), await agent('Second')]").await;
    assert_snapshot!(chat.wait("message", |event| *event.data("waiting") == true).await, @"Run 1 is paused, and will go on by itself. Model `default` is out of quota or credit. Top up the account or use another model. (HTTP 429: The quota is used up.)");
    chat.kill().await;
    assert!(chat.seen("message").iter().all(|message| message.data("state").is_null()));

    let mut chat = world.chat().await;
    assert_eq!(*value(&ended(&mut chat, id).await), json!(["one", "two"]));
    let steps: Vec<_> = second.requests().iter().map(|request| request.step()).collect();
    assert_eq!((first.requests().len(), steps), (1, vec![0, 1, 1, 1]));
}
