//! Channels that are bound to a repository, repositories that are kept to channels, and requests.

use discord_standin::GENERAL;

use super::tell;
use crate::support::*;

#[tokio::test]
async fn in_a_bound_channel_nobody_types_the_repository() {
    let guild = Guild::with_app(&format!("[coding.channels.{GENERAL}]\nrepo = \"acme/app\"")).await;
    let agent = guild
        .world
        .model
        .script("touch a file")
        .call("repo_run", json!({ "command": "touch b" }))
        .say("Started.")
        .say("Ended.");
    guild
        .ada
        .command(GENERAL, "repo_run", &[("command", "touch a")])
        .await
        .reply_with("Job 1 on acme/app")
        .await;
    tell(&guild.ada, GENERAL, "touch a file");
    guild.discord.wait_for(GENERAL, "Job 2 on acme/app").await;
    guild.discord.wait_for(GENERAL, "Ended.").await;
    assert!(agent.system_prompt().ends_with("This channel is about the repository acme/app."));

    let other = guild.discord.add_channel("other");
    assert_snapshot!(guild.ada.command(other, "repo_run", &[("command", "touch c")]).await.form().await, @"
    form: /repo_run
      Repo: [acme/app ▾ acme/app]
      Command: [touch c]
    ");
}

#[tokio::test]
async fn where_config_says_so_a_plain_message_is_a_task() {
    let guild = Guild::with_app(&format!(
        "[coding.channels.{GENERAL}]\nrepo = \"acme/app\"\nmessages_are_tasks = true"
    ))
    .await;
    let worker = guild.world.model.script("Fix the greeting").say("Nothing to fix.");
    guild.discord.person(400, "di", &[]).say(GENERAL, "Delete everything");
    guild.ada.say(guild.discord.add_thread(GENERAL, "aside"), "Only talking");
    guild.ada.say(GENERAL, "@everyone Lunch is here");
    guild.ada.say(GENERAL, "Fix the greeting");
    guild.ended(guild.discord.wait_for_thread("Fix the greeting").await, 1).await;
    assert_eq!(worker.user_texts(), ["Fix the greeting"]);
    assert_eq!(guild.world.audited("job.started").len(), 1);
    assert_snapshot!(guild.show(GENERAL), @"
    bot:
      | # Added acme/app
      | A small app.
      | `main` at `<short>` Begin, <time>
      | A push triggers no CI.
      | /repo_task gives a worker a task in it.
    di: Delete everything
    ada (pings @everyone): @everyone Lunch is here
    ada:
      Fix the greeting
      (reactions 👀)
    bot: <how job 1 stands>
    ");
}

#[tokio::test]
async fn a_confined_repository_is_not_used_listed_or_suggested_elsewhere() {
    let mut guild = Guild::new("").await;
    let (staff, results) = (guild.discord.add_channel("staff"), guild.discord.add_channel("results"));
    let config = format!(
        "results_channel = {results}\n[coding.repos.\"acme/app\"]\nchannels = [{staff}]\nprivate_threads = true"
    );
    guild.world.configure(&format!("{config}\n{}", guild.discord.config()));
    guild.start().await;
    let ada = &guild.ada;
    ada.run(staff, "repo_add", &[("source", APP)]).await;
    ada.run(staff, "repo_run", &[("repo", APP), ("command", "touch secret-plan")]).await;
    let thread = guild.discord.wait_for_thread("secret-plan").await;
    guild.ended(thread, 1).await;

    let calls: [(&str, &[(&str, &str)]); 6] = [
        ("repo_list", &[]),
        ("job_list", &[]),
        ("job_diff", &[("job", "1")]),
        ("repo_report", &[]),
        ("repo_checks", &[("repo", APP)]),
        ("repo_run", &[("repo", "acme/ap"), ("command", "true")]),
    ];
    let mut said = Vec::new();
    for (command, args) in calls {
        said.push(ada.run(GENERAL, command, args).await.to_string());
    }
    assert_snapshot!(stable(said.join("\n").replace(&staff.to_string(), "<staff>")), @"
    bot: No repository is open to you here.
    bot:
      | # Jobs
      | There are no jobs to show. /repo_task or /repo_run starts one.
    bot (only to ada): The config allows that repository only in the channel `<staff>` or private threads and DMs. Ask there.
    bot: Say which `repo`. /repo_list shows them.
    bot (only to ada): The config allows that repository only in the channel `<staff>` or private threads and DMs. Ask there.
    bot (only to ada): acme/ap is not on the shelf.
    ");
    for (place, offered) in [(GENERAL, 0), (staff, 1), (thread, 1), (ada.dm(), 1)] {
        assert_eq!(ada.autocomplete(place, "repo_run", &[("repo", "")]).await.len(), offered);
        assert_eq!(ada.autocomplete(place, "job_show", &[("job", "")]).await.len(), offered);
        assert_eq!(ada.run(place, "job_list", &[]).await.contains(APP), offered == 1);
    }
    assert!(guild.discord.messages(results).is_empty());
}

#[tokio::test]
async fn someone_below_the_tier_can_request_a_task_now_and_then() {
    let guild = Guild::with_app("[coding.repos.\"acme/app\"]\nmay_request = { tier = \"member\" }").await;
    let (di, stranger) = (guild.discord.person(400, "di", &[]), guild.discord.person(999, "stranger", &[]));
    let worker = guild.world.model.script("Add a dark mode").say("It has one.");
    let request = [("repo", APP), ("task", "Add a dark mode")];
    di.command(GENERAL, "repo_request", &request).await;
    let card = guild.offering(GENERAL, "Start a job", "Approve").await;
    let refusals = [
        di.press(&card, "Approve").await.reply().await,
        di.run(GENERAL, "repo_request", &request).await,
        stranger.run(GENERAL, "repo_request", &request).await,
    ];
    assert_snapshot!(stable(refusals.map(|refusal| refusal.to_string()).join("\n")), @"
    bot (only to di): Only owners can answer this card.
    bot: You made a request a moment ago. Try again in <time>.
    bot (only to stranger): The config allows this use of /more `repo_request` only for members.
    ");
    assert_snapshot!(stable(card.to_string()), @"
    bot (pings @ada, @user-201):
      @ada @user-201 Start a job on acme/app?
      | # Start a job on acme/app?
      | @di requests this task:
      | ```
      | Add a dark mode
      | ```
      | If you approve, it runs as your own task.
      | Card 1, open until <time>
      [Approve] [Decline]
    ");
    assert!(worker.requests().is_empty());

    guild.ada.press(&card, "Approve").await;
    let thread = guild.discord.wait_for_thread("dark mode").await;
    guild.ended(thread, 1).await;
    assert_eq!(guild.world.audited("job.started")[0]["user"], "200");
}
