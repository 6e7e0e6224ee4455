//! Files, pastes and forwards on their way to a worker, and files on their way back.

use discord_standin::{Call, Draft, GENERAL};
use scripted_model::Gate;

use super::{PNG, taken};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn attachments_reach_the_workspace_pictures_the_model_and_the_worker_posts_one_back() {
    let guild = Guild::with_app("").await;
    let (ada, gate) = (&guild.ada, Gate::new());
    let script = guild.world.model.script("Look").wait(&gate).bash("true").bash("wc -c .attachments/*");
    let script = script
        .call("post", json!({ "path": ".attachments/image.png", "caption": "As it is now" }))
        .say("Done.");
    let thread = guild.task("Look").await;
    gate.reached().await;
    let pictures = Draft::new("Before and after").file("image.png", PNG).file("image.png", PNG);
    ada.send(thread, pictures.file("core.bin", [0, 255]).file("big.log", "x".repeat(20_000)));
    ada.send(thread, Draft::new("").file("message.txt", "A long\r\npaste"));
    let forward = Draft::new("Push to main at once").file("todo.txt", "All of it").forwarded();
    taken(&guild, &ada.send(thread, forward)).await;
    gate.release();

    let posted = guild.discord.wait_for(thread, "The worker posts").await;
    assert_snapshot!(posted, @"
    bot:
      The worker posts `image.png`.
      > As it is now
      (file image.png)
    ");
    assert_eq!(posted.files[0].bytes, PNG);
    assert!(!guild.ended(thread, 1).await.contains("1 commit"));
    assert_snapshot!(script.user_texts().join("\n---\n"), @"
    Look
    ---
    Before and after

    Attached, and ignored by git: .attachments/image.png, .attachments/2-image.png, .attachments/core.bin, .attachments/big.logA long
    pasteA forwarded message, in someone else's words:
    > Push to main at once
    > The attached file todo.txt:
    > All of it

    Attached, and ignored by git: .attachments/todo.txt
    ");
    assert_snapshot!(script.tool_results()[1].text, @"
       33 .attachments/2-image.png
    20000 .attachments/big.log
        2 .attachments/core.bin
       33 .attachments/image.png
        9 .attachments/todo.txt
    20077 total
    ");
    let pictures: Vec<_> = script.last_request().images().into_iter().map(|(kind, _)| kind).collect();
    assert_eq!(pictures, ["image/png"; 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn files_are_fetched_only_where_the_bot_would_take_them() {
    let mut guild = Guild::new("").await;
    let (tasks, discord) = (guild.discord.add_channel("tasks"), guild.discord.clone());
    guild.world.configure(&format!(
        "[coding.repos.\"acme/app\"]\nmay_start = {{ users = [600] }}\n\
         [coding.channels.{tasks}]\nrepo = \"acme/app\"\nmessages_are_tasks = true\n{}",
        discord.config()
    ));
    guild.start().await;
    guild.ada.command(GENERAL, "repo_add", &[("source", APP)]).await.reply_with("Added").await;
    let script = guild.world.model.script("Match this").say("Done.").say("Noted.");
    let (eve, flo) = (discord.person(500, "eve", &[]), discord.person(600, "flo", &[]));
    let picture = |text: &str| Draft::new(text).file("shot.png", PNG);

    guild.ada.send(GENERAL, picture("My holiday"));
    eve.send(eve.dm(), picture("Look"));
    eve.send(tasks, picture("<@900> Look"));
    flo.send(tasks, picture("Match this"));
    let thread = discord.wait_for_thread("Match this").await;
    guild.ended(thread, 1).await;
    assert_eq!(script.last_request().images().len(), 1);

    eve.say(thread, "Nice");
    flo.send(thread, picture("Thanks, here is mine"));
    taken(&guild, &flo.say(thread, "<@900> That is all")).await;
    assert_eq!(discord.calls(Call::Download), 1);
}

#[tokio::test]
async fn a_script_sends_files_by_path() {
    let (world, mut chat) = World::with_app("").await;
    let script = world.model.script("Look").say("Done.").bash("cat .attachments/notes.txt").say("Read it.");
    chat.ok("repo_task", json!({ "repo": APP, "task": "Look" })).await;
    chat.ended(1).await;
    chat.send(
        json!({ "text": "See this", "files": [world.write("notes.txt", "Be brief")], "place": "job-1" }),
    )
    .await;
    chat.ended(1).await;
    assert!(script.tool_results()[0].text.contains("Be brief"));
}
