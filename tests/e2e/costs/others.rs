//! Conversations and workflows are counted and held as jobs are.

use discord_standin::{BOT, GENERAL};

use super::{calls, paying, routed};
use crate::support::*;

#[tokio::test]
async fn a_chat_turn_pauses_at_its_budget_and_usage_is_shown_privately() {
    let mut guild = Guild::new("").await;
    routed(&guild.world, &format!("[budgets]\nchat_turn = 0.25\n{}", guild.discord.config()));
    guild.start().await;
    let agent = guild.world.model.script("what did it cost").call("job_list", json!({})).say("Little.");
    guild.ada.say(GENERAL, &format!("<@{BOT}> what did it cost?"));
    let card = guild.offering(GENERAL, "Raise the budget?", "Raise to $0.50").await;
    assert_snapshot!(stable(&card), @"
    bot (pings @ada, @user-201):
      @ada @user-201 Raise the budget?
      | # Raise the budget?
      | The budget for this answer is used up: $0.25 of $0.25.
      | It is paused until you choose.
      | To change it for good, set `chat_turn` under `[budgets]`.
      | Card 1, open until <time>
      [Raise to $0.50] [Stop]
    ");
    assert_eq!(agent.requests().len(), 1);
    guild.ada.press(&card, "Raise to $0.50").await;
    guild.discord.wait_for(GENERAL, "Little.").await;
    assert_snapshot!(stable(guild.ada.run(GENERAL, "usage", &[]).await), @"
    bot (only to ada):
      | # Usage
      | Everyone, last 7 days: <tokens>
      | Budget for everyone today: $0.50 of $100.00
    ");
}

#[tokio::test]
async fn a_runs_agents_share_its_budget_and_one_stop_ends_them_all() {
    let (world, mut chat) = paying("[budgets]\nrun = 0.5").await;
    let (first, later) = (calls(&world, "First", 2), calls(&world, "Later", 1));
    let script =
        "await agent('First'); await parallel([agent('Later'), agent('Later')]); return await agent('Later')";
    world.write("workflows/test.js", script);
    chat.ok("workflow_run", json!({ "name": "test" })).await;
    let card = chat.card("budget").await;
    assert_snapshot!(card, @"
    Raise the budget?
    The budget for workflow run 1 is used up: $0.50 of $0.50.
    The run's agents are paused until you choose.
    To change it for good, set `run` under `[budgets]`.
    Card 1, open until <date>
    [Raise to $1.00] [Stop]
    ");
    chat.answer(&card, "stop").await;
    let ended = chat.wait("message", |it| *it.data("run") == 1 && it.data("state").is_string()).await;
    ended.assert_state("failed").assert_has("The budget for workflow run 1 is used up");
    assert_eq!((chat.seen("card").len(), first.requests().len(), later.requests().len()), (1, 2, 0));
    let usage = chat.ok("usage", json!({ "by": "run" })).await;
    assert_eq!(usage.data("by")["run"][0]["usage"]["dollars"], 0.5);
}
