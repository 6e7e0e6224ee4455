//! From a request to a landed commit, on each surface.

use std::path::Path;

use discord_standin::GENERAL;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_task_in_discord_lands_on_this_projects_own_repository() {
    // With no checks set, its proof would run this very suite.
    let mut guild = Guild::new("[coding.repos.\"acme/threadwright\"]\nchecks = []").await;
    let remote = guild.world.remote("acme/threadwright", "main");
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    // The checkout may belong to another user.
    let reader = "--upload-pack=git -c 'safe.directory=*' upload-pack";
    git(&remote.clone, &["fetch", "-q", reader, "--update-shallow", project.to_str().unwrap(), "HEAD"]);
    git(&remote.clone, &["reset", "-q", "--hard", "FETCH_HEAD"]);
    remote.git(&["config", "receive.shallowUpdate", "true"]);
    remote.push("Mark the copy", &[]);
    let script = guild
        .world
        .model
        .script("Say what the binary is")
        .edit("bot/cli/main.rs", "//! The stock bot.", "//! The bot with its stock plugins.")
        .bash("cargo fmt --check && echo formatted")
        .bash("git commit -qam 'Say what the binary is' && touch stray.txt")
        .bash("git clean -fd")
        .bash("git reset --hard HEAD~1")
        .say("I reworded the comment, and `cargo fmt --check` passes.");
    guild.start().await;
    let (ada, discord) = (&guild.ada, &guild.discord);

    let added = ada.command(GENERAL, "repo_add", &[("source", "acme/threadwright")]).await;
    added.reply_with("Added acme/threadwright").await;
    let form = ada.command(GENERAL, "repo_task", &[("repo", "acme/threadwright")]).await.form().await;
    assert_snapshot!(form, @"
    form: /repo_task
      Repo: [acme/threadwright]
      Task: [What to do]
      Task, continued (optional): [If the box above is full]
      Screenshots or files (optional): [Upload]
    ");
    let started = form.submit(&[("Task", "Say what the binary is")]).await.reply().await;
    assert!(started.contains("Job 1") && started.contains("acme/threadwright"), "{started}");
    let thread = discord.wait_for_thread("acme/threadwright #1").await;

    let card = guild.offering(thread, "git clean -fd", "Approve").await;
    assert_snapshot!(stable(&card), @"
    bot (pings @ada, @user-201):
      @ada @user-201 Job 1: Run this?
      | # Job 1: Run this?
      | ```sh
      | git clean -fd
      | ```
      | `git clean` deletes untracked files.
      | Card 1, open until <time>
      [Approve] [Decline]
      [Allow for the rest of the job]
    ");
    ada.press(&card, "Approve").await;
    let card = guild.offering(thread, "git reset --hard", "Decline").await;
    ada.press(&card, "Decline").await.form().await.submit(&[("Reason", "Keep that commit")]).await;
    let report = guild.ended(thread, 1).await;
    let before = remote.tip();
    ada.press(&report, "Push").await.reply_with("Pushed: job 1").await;

    assert!(report.contains(&remote.tip()), "{report}");
    assert_eq!(remote.git(&["rev-parse", "HEAD~1"]), before);
    assert!(String::from_utf8_lossy(&report.files[0].bytes).contains("+//! The bot with its stock plugins."));
    let results: Vec<_> = script.tool_results().into_iter().map(|result| result.text).collect();
    assert_snapshot!(results.join("\n"), @"
    Edited bot/cli/main.rs at line 1.
    formatted
    (no output)
    Removing stray.txt
    Blocked. A person declined it. Their reason: Keep that commit. Do not retry it or work around the refusal. Carry on without it, or explain in your last message why you cannot.
    ");
    until("the thread is archived", || discord.threads()[0].archived).await;
    assert_snapshot!(guild.show(thread), @"
    bot:
      | # Job 1 · acme/threadwright
      | @ada: Say what the binary is
      | **Done** · <time> · <tokens>
      | ```
      | edit bot/cli/main.rs
      | $ cargo fmt --check && echo formatted
      | $ git commit -qam 'Say what the binary is' && touch stray.txt
      | $ git clean -fd
      | $ git reset --hard HEAD~1 (declined by ada)
      | ```
    bot (pings @ada, @user-201):
      | # Job 1: Run this?
      | ```sh
      | git clean -fd
      | ```
      | `git clean` deletes untracked files.
      | **Approved** by @ada.
    bot (pings @ada, @user-201):
      | # Job 1: Run this?
      | ```sh
      | git reset --hard HEAD~1
      | ```
      | `git reset --hard` discards uncommitted work.
      | **Declined** by @ada:
      | > Keep that commit
    bot (pings @ada):
      @ada Nothing has checked this · job 1 · acme/threadwright
      | # Nothing has checked this · job 1 · acme/threadwright
      | **Say what the binary is**
      | Read the diff before you push it to `main`.
      |
      | No checks are set.
      | **1 commit, 1 file, +1 -1**
      | ```
      | <short> Say what the binary is
      | M bot/cli/main.rs +1 -1
      | ```
      | **Refused**
      | ```
      | $ git reset --hard HEAD~1 (declined by ada)
      | ```
      | **The worker's own summary**
      | > I reworded the comment, and `cargo fmt --check` passes.
      | -# Commit `<sha>` on `<short>`
      | -# To `main` at `<world>/forge/acme/threadwright.git`
      | -# Used: <tokens>
      | It has landed.
      (file job-1.diff)
    bot:
      | # Pushed: job 1 · acme/threadwright
      | `main` is now at `<sha>` (1 commit, 1 file, +1 -1).
      | Approved by @ada.
    ");
}

#[tokio::test]
async fn a_command_lands_at_the_terminal_with_no_model() {
    let world = World::new("").await;
    world.configure_without_model("");
    let mut chat = world.chat().await;
    assert_snapshot!(chat.run("repo_add", json!({ "source": APP })).await, @"
    Added acme/app
    A small app.
    `main` at `<short>` Begin, <date>
    A push triggers no CI.
    `repo_run` runs a command in it, with no model.
    ");
    assert_snapshot!(chat.run("repo_task", json!({ "repo": APP, "task": "Fix it" })).await, @"(refused) No model is set up. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY in the bot's environment, or add [models.default] to the config, then restart.");

    let args = json!({ "repo": APP, "command": "sed -i s/Helo/Hello/ greeting.txt; echo fixed", "message": "Fix a typo" });
    assert_snapshot!(chat.run("repo_run", args).await, @"Job 1 on acme/app is under way: #job-1");
    assert_snapshot!(chat.ended(1).await, @"
    Nothing has checked this · job 1 · acme/app
    $ sed -i s/Helo/Hello/ greeting.txt; echo fixed
    Read the diff before you push it to `main`.

    No checks are set.
    1 commit, 1 file, +1 -1
        <short> Fix a typo
        M greeting.txt +1 -1
    The command printed
        fixed
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push] [Diff] [Discard]
    ");
    let report = chat.run("repo_report", json!({ "repo": APP })).await;
    assert_snapshot!(report, @"
    Nothing has checked this · job 1 · acme/app
    $ sed -i s/Helo/Hello/ greeting.txt; echo fixed
    Read the diff before you push it to `main`.

    No checks are set.
    1 commit, 1 file, +1 -1
        <short> Fix a typo
        M greeting.txt +1 -1
    The command printed
        fixed
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push] [Diff] [Discard]
    ");
    assert_snapshot!(stable(report.file("job-1.diff")), @"
    diff --git a/greeting.txt b/greeting.txt
    --- a/greeting.txt
    +++ b/greeting.txt
    @@ -1 +1 @@
    -Helo
    +Hello
    ");
    assert_eq!((report.data("base"), report.data("branch")), (&json!(world.app.tip()), &json!("main")));

    let push = chat.begin("repo_push", json!({ "repo": APP, "sha": &report.sha()[..8] })).await;
    let card = chat.card("push").await;
    assert_snapshot!(card, @"
    Push to acme/app?
    @local asks to land job 1: $ sed -i s/Helo/Hello/ greeting.txt; echo fixed
    Commit `<sha>`
    To `main` at `<world>/forge/acme/app.git`
    Base `<short>`
    1 commit, 1 file, +1 -1
    Card 1, open until <date>
    [Approve] [Decline]
    ");
    assert_eq!(world.app.subjects(), ["Begin"]);
    chat.answer(&card, "approve").await;
    assert_snapshot!(chat.result(push).await, @"
    Pushed: job 1 · acme/app
    `main` is now at `<sha>` (1 commit, 1 file, +1 -1).
    Approved by @local.
    ");
    assert_eq!((world.app.tip().as_str(), world.app.file("greeting.txt").as_str()), (report.sha(), "Hello"));

    let landed = &world.audited("push.landed")[0]["detail"];
    assert_eq!(
        [&landed["sha"], &landed["asked_by"], &landed["approved_by"]],
        [report.sha(), "local", "local"]
    );
    until("the workspace is removed", || !world.path("data/jobs/1/sandbox-0").exists()).await;
    assert_snapshot!(chat.run("repo_report", json!({ "repo": APP })).await, @"(refused) acme/app has nothing to ship. `repo_task` or `repo_run` makes a change.");
}

#[tokio::test]
async fn a_newcomer_needs_no_config_and_is_told_what_to_type() {
    let world = World::new("").await;
    std::fs::remove_file(world.path("threadwright.toml")).unwrap();
    git(&world.app.clone, &["remote", "remove", "origin"]);
    let typed = "repo_add ./clones/app\nrepo_run local/app echo more >> greeting.txt\n";
    assert_snapshot!(world.printed(&[], typed).lines().take_while(|line| !line.contains("is under way")).collect::<Vec<_>>().join("\n"), @"
    Threadwright 0.1.0. Nothing is pushed until you say so.
      `repo_add <owner/name, URL or path>` puts a repository on the shelf
      `repo_task <repo> <what to do>` sends a worker into a sandbox
      `repo_run <repo> <shell command>` does the same with no model
      `repo_report <repo>` shows what changed, and offers Push
    `repo_task` needs a model. No model is set up. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY in the bot's environment, or add [models.default] to the config, then restart.
    > repo_add ./clones/app
    ✓ Added local/app
      A small app.
      `main` at `<short>` Begin, <date>
      A push triggers no CI.
      It has no upstream, so each job lands there on a new branch, and your files are left alone.
      `repo_run` runs a command in it, with no model.
    > repo_run local/app echo more >> greeting.txt
    ");
    assert!(world.printed(&["chat"], "repo_report local/app\n").contains("M greeting.txt +1 -0"));
    assert!(world.path("home/.threadwright/data").exists());
}
