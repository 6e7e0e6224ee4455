//! `@modelcontextprotocol/server-everything`, as a command, a chat tool and a worker's tool.

use std::process::Stdio;

use discord_standin::{BOT, GENERAL};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{installed, status, up};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn its_tools_are_slash_commands_chat_tools_and_worker_tools() {
    let program = installed().join("node_modules/.bin/mcp-server-everything");
    let guild = Guild::listing("demo_*", &format!(
        "[mcp.demo]\ncommand = [{program:?}]\nonly = ['echo', 'get-sum', 'get-tiny-image', 'get-structured-content']\n\
         tools.get-sum = {{ hold = false, workers = ['acme/app'] }}\n\
         tools.get-tiny-image = {{ hold = false, workers = ['*'] }}\ntools.echo.workers = ['acme/app']"
    ))
    .await;

    let (ada, discord, model) = (&guild.ada, &guild.discord, &guild.world.model);
    until("its tools are listed", || discord.commands(GENERAL).concat().contains("/demo_get_sum")).await;
    ada.command(GENERAL, "demo_get_sum", &[("a", "1.5"), ("b", "2")]).await.reply_with("3.5").await;
    ada.command(GENERAL, "demo_get_sum", &[("a", "one"), ("b", "2")]).await.reply_with("Check").await;
    ada.command(GENERAL, "demo_get_tiny_image", &[]).await.reply_with("result-1.png").await;
    ada.run(GENERAL, "demo_echo", &[("message", "@everyone **hi**")]).await;
    ada.press(&guild.offering(GENERAL, "Allow demo_echo?", "Approve").await, "Approve").await;
    discord.wait_for(GENERAL, "Echo:").await;
    ada.command(GENERAL, "mcp_status", &[("server", "demo")]).await.reply_with("is up").await;
    // The card and this reply go out side by side, in either order.
    let waits = discord.wait_for(GENERAL, "/demo_echo waits for an answer to card 1.").await;
    assert_snapshot!(guild.show(GENERAL).replace(&format!("{waits}\n"), ""), @r#"
    bot:
      | # Added acme/app
      | A small app.
      | `main` at `<short>` Begin, <time>
      | A push triggers no CI.
      | /repo_task gives a worker a task in it.
    bot:
      | # demo_get_sum
      | ```
      | The sum of 1.5 and 2 is 3.5.
      | ```
    bot: Check `a`: "one" is not of type "number". `help demo_get_sum` says more.
    bot:
      | # demo_get_tiny_image
      | ```
      | Here's the image you requested:
      | [file: result-1.png]
      | The image above is the MCP logo.
      | ```
      (file result-1.png)
    bot (pings @user-201):
      | # Allow demo_echo?
      | @ada asks to run `demo_echo`.
      | message: `@everyone **hi**`
      | It runs on the MCP server `demo`, outside any sandbox.
      | **Approved** by @ada.
    bot:
      | # demo_echo
      | ```
      | Echo: @everyone **hi**
      | ```
    bot:
      | # MCP servers
      | **demo** is up. Tools: 4.
      | /demo_echo for owners, held
      | /demo_get_structured_content for owners, held · the tool `get-structured-content`
      | /demo_get_sum for owners · the tool `get-sum`
      | /demo_get_tiny_image for owners · the tool `get-tiny-image`
    "#);
    let cities = ada.autocomplete(GENERAL, "demo_get_structured_content", &[("location", "chi")]).await;
    assert_eq!(cities, [("Chicago".to_owned(), "Chicago".to_owned())]);

    let turn = model.script("add these").call("demo_get_sum", json!({ "a": 20, "b": 22 }));
    let turn = turn.call("demo_get_tiny_image", json!({})).say("It is 42.");
    ada.say(GENERAL, &format!("<@{BOT}> add these"));
    discord.wait_for(GENERAL, "It is 42.").await;
    assert!(turn.tool_results()[0].text.contains("The sum of 20 and 22 is 42."));
    assert_eq!(turn.last_request().images().len(), 1);
    assert_eq!(discord.wait_for(GENERAL, "From /demo_get_tiny_image").await.files[0].name, "result-1.png");

    let work = model.script("Count").call("demo_get_sum", json!({ "a": 2, "b": 3 }));
    let work = work
        .call("demo_echo", json!({ "message": "hi" }))
        .call("demo_get_tiny_image", json!({}))
        .say("Done.");
    let thread = guild.task("Count").await;
    ada.press(&guild.offering(thread, "Use this tool?", "Approve").await, "Approve").await;
    guild.ended(thread, 1).await;
    let results: Vec<_> = work.tool_results().into_iter().map(|result| result.text).collect();
    assert_eq!(results[..2], ["The sum of 2 and 3 is 5.", "Echo: hi"]);
    assert_eq!(work.last_request().images().len(), 1);
    assert!(!work.last_request().tools.contains(&"demo_get_structured_content".to_owned()));
}

async fn listen(port: &str) -> (tokio::process::Child, String) {
    let mut node = tokio::process::Command::new("node");
    node.args(["--input-type=module", "--eval", include_str!("http.mjs")]).current_dir(installed());
    let mut node = node.env("PORT", port).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let port = BufReader::new(node.stdout.as_mut().unwrap()).lines().next_line().await.unwrap();
    (node, port.expect("a port"))
}

#[tokio::test]
async fn over_http_it_gets_its_credentials_and_is_found_again_after_it_was_away() {
    let (mut node, port) = listen("0").await;
    let mut world = World::new(&format!(
        "[mcp.far-away]\nurl = 'http://127.0.0.1:{port}/mcp'\ntoken_file = 'token'\n\
         headers = {{ X-Team = {{ env = 'TEAM' }} }}\nhold = false"
    ))
    .await;
    world.env.push(("TEAM".into(), "blue".into()));
    world.write("token", "the-wrong-token");
    let mut chat = world.chat().await;
    assert_snapshot!(status(&mut chat, |server| server["state"] == "down").await, @"
    MCP servers
    far-away is down. Tools: 0.
    It refuses the credentials. Check `token_env` or `headers`.
    Next try: <date>
    ");

    world.write("token", "http-token-1234");
    chat.run("mcp_restart", json!({ "server": "far-away" })).await;
    let mut chat = up(chat).await;
    let echo = json!({ "message": "http-token-1234" });
    chat.ok("faraway_echo", echo.clone()).await.assert_has("Echo: [redacted]");
    let weather = chat.ok("faraway_get_structured_content", json!({ "location": "Chicago" })).await;
    assert!(weather.data("structured")["temperature"].is_number());

    node.kill().await.unwrap();
    assert_snapshot!(chat.run("faraway_echo", echo.clone()).await, @"(refused) The MCP server `far-away` failed (Connection refused (os error 111)). The call may or may not have taken effect.");
    status(&mut chat, |server| server["state"] == "down").await;
    let _node = listen(&port).await;
    up(chat).await.ok("faraway_echo", echo).await;
}
