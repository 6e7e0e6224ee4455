//! Servers that are slow, die, hang, change or will not leave.

use discord_standin::GENERAL;

use super::{KEY, guild_with_moody, received, status, up, with_moody};
use crate::support::*;

#[tokio::test]
async fn a_server_that_dies_is_restarted_with_growing_pauses_and_its_call_is_not_repeated() {
    let world = with_moody("hold = false", &[]).await;
    let mut chat = up(world.chat().await).await;
    assert_snapshot!(chat.run("moody_die", json!({})).await, @"(refused) The MCP server `moody` failed (the connection closed). The call may or may not have taken effect.");
    status(&mut chat, |server| server["state"] == "up" && received(&world, "initialize") == 2).await;
    chat.ok("moody_peek", json!({})).await;

    let broken = world.write("moody/broken", "");
    assert_eq!(chat.run("mcp_restart", json!({ "server": "moody" })).await["ok"], false);
    assert_snapshot!(status(&mut chat, |server| server["failures"].as_u64() >= Some(2)).await, @"
    MCP servers
    moody is down. Tools: 8.
    It ended (exit status: 1).
    Next try: <date>
        the key [redacted] is wrong
    ");
    assert_snapshot!(chat.run("moody_peek", json!({})).await, @"(refused) The MCP server `moody` is not up, so nothing was run. `mcp_status` says why.");
    std::fs::remove_file(broken).unwrap();
    let chat = up(chat).await;
    assert!(chat.log().contains("tried again in 2s") && !chat.log().contains(KEY), "{}", chat.log());
    assert_eq!(received(&world, "tools/call die"), 1);
}

#[tokio::test]
async fn a_call_has_a_deadline_and_a_bounded_result_and_a_frozen_server_is_replaced() {
    let world = with_moody("hold = false\ntimeout = '4s'", &[]).await;
    let mut chat = up(world.chat().await).await;
    let flood = chat.ok("moody_flood", json!({})).await;
    assert!(flood.text().len() < 2_000 && flood.file("result.txt").ends_with("é\n[970000 bytes left out]"));
    let refused = chat.run("moody_refuse", json!({ "file_path": " as typed\n" })).await;
    assert_snapshot!(refused, @r#"
    (refused) moody_refuse
        {"filePath": " as typed\n"}
    "#);

    assert_snapshot!(chat.run("moody_sleep", json!({})).await, @"(refused) The MCP server `moody` gave no answer in 4s, its `timeout`. The call may or may not have taken effect.");
    until("the call is cancelled", || received(&world, "notifications/cancelled") == 1).await;
    assert_eq!(received(&world, "initialize"), 1);
    chat.run("moody_freeze", json!({})).await;
    until("it is started again", || received(&world, "initialize") == 2).await;
    up(chat).await.ok("moody_peek", json!({})).await;
}

#[tokio::test]
async fn commands_follow_a_servers_list_with_or_without_a_handshake() {
    for moods in [&[][..], &["modern"]] {
        let world = with_moody("hold = false", moods).await;
        let mut chat = up(world.chat().await).await;
        until("it listens", || received(&world, "subscriptions/listen") == moods.len()).await;
        chat.ok("moody_grow", json!({})).await;
        status(&mut chat, |server| server["commands"].to_string().contains("moody_new_tool")).await;
        chat.ok("moody_new_tool", json!({})).await;
        chat.run("moody_peek", json!({})).await.assert_has("There is no command");
    }
}

#[tokio::test]
async fn a_held_call_outlives_a_crash_and_a_slow_server_delays_nothing_else() {
    let world = with_moody("", &[]).await;
    let mut chat = up(world.chat().await).await;
    chat.begin("moody_peek", json!({ "file_path": "a.txt" })).await;
    chat.card("hold").await;
    chat.kill().await;

    let slow = world.write("moody/slow", "");
    let mut chat = world.chat().await;
    let card = chat.card("hold").await;
    chat.answer(&card, "approve").await;
    status(&mut chat, |server| server["state"] == "starting").await;
    std::fs::remove_file(slow).unwrap();
    chat.wait("result", |result| result["command"] == "moody_peek")
        .await
        .assert_has(r#"{"filePath": "a.txt"}"#);
    assert_eq!(received(&world, "tools/call"), 1);
}

#[tokio::test]
async fn nothing_of_a_server_outlives_the_bot_even_if_it_ignores_signals() {
    let world = with_moody("", &["stubborn"]).await;
    for is_killed in [true, false] {
        let mut chat = up(world.chat().await).await;
        until("it and its child run", || processes_with(&world.marker()) == 2).await;
        if is_killed {
            chat.kill().await
        } else {
            chat.stop().await
        }
        until("both are gone", || processes_with(&world.marker()) == 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn on_discord_a_dead_servers_commands_work_again_and_its_key_is_never_shown() {
    let guild = guild_with_moody("hold = false").await;
    guild.ada.command(GENERAL, "moody_die", &[]).await.reply_with("may or may not have taken effect").await;
    until("it is started again", || received(&guild.world, "initialize") == 2).await;
    guild.ada.command(GENERAL, "moody_environment", &[]).await.reply_with("[redacted]").await;
    assert!(!guild.discord.show_all().contains(KEY));
}
