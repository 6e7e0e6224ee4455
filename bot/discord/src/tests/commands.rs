//! Slash commands, autocomplete, forms and results.

use discord_standin::{Call, Fault, GENERAL};
use insta::assert_snapshot;
use threadwright_host::Message;

use super::stage::{Stage, log, until};

#[tokio::test]
async fn commands_are_offered_in_configured_servers_and_direct_messages_only() {
    let stage = Stage::start().await;
    let elsewhere = stage.discord.add_guild(777);
    assert_snapshot!(stage.owner.run(GENERAL, "show", &[]).await, @"bot: Done.");
    assert_snapshot!(stage.owner.run(stage.owner.dm(), "show", &[]).await, @"bot: Done.");
    assert_snapshot!(stage.discord.commands(GENERAL).join("\n"), @"
    /card_list card?
    /help command?
    /card_answer card choice note?
    /deploy
    /guarded
    /peek
    /show
    /slow
    /stop
    /task repo task? tries? draft?
    ");
    assert_eq!(stage.discord.commands(stage.owner.dm()), stage.discord.commands(GENERAL));
    assert_eq!(stage.discord.commands(elsewhere), [""; 0]);
}

#[tokio::test]
async fn commands_are_written_only_when_they_change() {
    let mut stage = Stage::start().await;
    for _ in 0..5 {
        let checked = || log().matches("slash commands are up to date").count();
        until("both scopes to be checked", || checked() == 2 * stage.discord.identifies()).await;
        assert_eq!(stage.discord.calls(Call::WriteCommands), 2);
        stage.kit.extra_command = stage.discord.identifies() == 5;
        stage.restart().await;
    }
    stage.owner.run(GENERAL, "extra", &[]).await;
    stage.owner.run(stage.owner.dm(), "extra", &[]).await;
    assert_eq!(stage.discord.calls(Call::WriteCommands), 4);
}

#[tokio::test]
async fn a_server_that_left_the_config_is_refused() {
    let mut stage = Stage::start().await;
    stage.owner.run(GENERAL, "show", &[]).await;
    stage.config = stage.config.replace("[\"100\"]", "[888]");
    stage.restart().await;
    assert_snapshot!(stage.owner.run(GENERAL, "show", &[]).await, @"bot (only to owner): This bot does not serve this server. Its operator can add `100` to `guilds` under `[discord]`.");
    assert!(
        log()
            .contains("not in the server 888. Invite it: https://discord.com/oauth2/authorize?client_id=900")
    );

    let channel = stage.discord.add_guild(888);
    assert_eq!(stage.owner.run(channel, "show", &[]).await.content, "Done.");
}

#[tokio::test]
async fn refusals_and_private_results_are_for_the_caller_alone() {
    let stage = Stage::start().await;
    stage.stranger.run(GENERAL, "show", &[]).await;
    stage.member.run(GENERAL, "task", &[("repo", "acme/app")]).await;
    stage.member.run(GENERAL, "peek", &[]).await;
    stage.discord.person(301, "admin", &[300]).run(GENERAL, "show", &[]).await;
    stage.owner.run(GENERAL, "task", &[("repo", "acme/missing"), ("task", "x")]).await;
    assert_snapshot!(stage.discord.show(GENERAL), @r"
    bot (only to stranger): `show` is for members, and you have no tier. An owner can add your id, `500`, under `[tiers]` in the config.
    bot (only to member): `task` is for owners, and your tier is member. An owner can add your id, `400`, under `[tiers]` in the config.
    bot (only to member): Done.
    bot: Done.
    bot: There is no `acme/missing`.
    ");
}

#[tokio::test]
async fn autocomplete_offers_what_fits_to_those_who_may_use_it() {
    let stage = Stage::start().await;
    let offered = stage.owner.autocomplete(GENERAL, "task", &[("repo", "")]).await;
    assert_snapshot!(offered.iter().map(|(label, value)| format!("{value}: {label}\n")).collect::<String>(), @r"
    acme/app: acme/app, on main
    acme/wordy: word word word word word word word word word word word word word word word word word word word word…
    other/site: other/site
    ");
    let tries = stage.owner.autocomplete(GENERAL, "task", &[("repo", "acme/app"), ("tries", "")]).await;
    assert_eq!(tries, [("three, for acme/app".to_owned(), "3".to_owned())]);
    assert_eq!(stage.member.autocomplete(GENERAL, "task", &[("repo", "")]).await, []);
}

#[tokio::test]
async fn a_form_asks_for_long_text_and_outlives_a_restart() {
    let mut stage = Stage::start().await;
    let args = [("repo", "acme/app"), ("tries", "3"), ("draft", "true")];
    let form = stage.owner.command(GENERAL, "task", &args).await.form().await;
    assert_snapshot!(form, @r"
    form: /task
      Repo: [acme/app]
      Task: [What to do]
      Task, continued (optional): [If the box above is full]
      Tries (optional): [3]
      Draft (optional): [true]
    ");
    stage.restart().await;
    let submitted = form.submit(&[("Task", "first line\nsecond line"), ("Task, continued", "third")]).await;
    assert_snapshot!(submitted.reply().await, @r"
    bot:
      Tries: 3. Draft: true. See #acme/app
      > first line
      > second line
      > third
    ");
}

#[tokio::test]
async fn a_refused_form_hands_back_what_was_written() {
    let stage = Stage::start().await;
    let form =
        stage.owner.command(GENERAL, "task", &[("repo", "acme/app"), ("tries", "3")]).await.form().await;
    let task = "Please do this. ".repeat(100);
    let reply = form.submit(&[("Task", &task), ("Tries", "many")]).await.reply().await;
    assert_snapshot!(reply, @r"
    bot (only to owner):
      `tries` takes a whole number, such as 12.
      (file what-you-wrote.txt)
    ");
    assert_eq!(reply.files[0].text(), task);
}

#[tokio::test]
async fn a_slow_command_is_acknowledged_while_it_runs() {
    let stage = Stage::start().await;
    let slow = stage.owner.command(GENERAL, "slow", &[]).await;
    assert!(slow.acknowledged().await);
    assert_snapshot!(stage.discord.show(GENERAL), @"bot: (thinking)");
    stage.kit.go.add_permits(1);
    slow.reply().await;
    assert_snapshot!(stage.discord.show(GENERAL), @"bot: Done.");
}

#[tokio::test]
async fn a_slow_gate_is_acknowledged_privately_and_its_result_is_still_public() {
    let stage = Stage::start().await;
    let allowed = stage.owner.command(GENERAL, "guarded", &[]).await;
    let refused = stage.stranger.command(GENERAL, "guarded", &[]).await;
    assert!(allowed.acknowledged().await && refused.acknowledged().await);
    assert!(stage.discord.messages(GENERAL).iter().all(|it| it.private_to.is_some()));
    stage.kit.go.add_permits(1);
    allowed.reply().await;
    refused.reply().await;
    assert_snapshot!(stage.discord.show(GENERAL), @r"
    bot (only to stranger): `guarded` is for members, and you have no tier. An owner can add your id, `500`, under `[tiers]` in the config.
    bot: Done.
    ");
}

#[tokio::test]
async fn a_result_goes_to_the_channel_once_the_token_is_gone() {
    let stage = Stage::start().await;
    let slow = stage.owner.command(GENERAL, "slow", &[]).await;
    assert!(slow.acknowledged().await);
    stage.discord.expire_tokens();
    stage.kit.go.add_permits(1);
    stage.discord.wait_for(GENERAL, "Done.").await;
    assert!(slow.replies().is_empty());
}

#[tokio::test]
async fn a_private_result_never_goes_to_the_channel() {
    let stage = Stage::start().await;
    stage.discord.fail(Call::FollowUp, 1, Fault::Refuse(401, 50027));
    stage.owner.command(GENERAL, "peek", &[]).await;
    stage.discord.wait_for_faults().await;
    stage.quiet().await;
    assert_snapshot!(stage.discord.show(GENERAL), @"bot (only to owner): (thinking)");
}

#[tokio::test]
async fn a_held_command_says_so_and_replies_once_approved() {
    let stage = Stage::start().await;
    let deploy = stage.member.command(GENERAL, "deploy", &[]).await;
    assert_snapshot!(deploy.reply().await, @"bot: `deploy` waits for an answer to card 1.");
    let card = stage.discord.wait_for(GENERAL, "[Approve]").await;
    assert_snapshot!(card, @"
    bot (pings @owner, @user-201):
      @owner @user-201 Allow deploy?
      | # Allow deploy?
      | @member asks to run `deploy`.
      | Deploying needs an owner.
      | Card 1, open until <time>
      [Approve] [Decline]
    ");
    stage.owner.press(&card, "Approve").await;
    deploy.reply_with("Done.").await;
}

#[tokio::test]
async fn a_command_held_across_a_restart_replies_in_the_channel() {
    let mut stage = Stage::start().await;
    stage.member.run(GENERAL, "deploy", &[]).await;
    let card = stage.discord.wait_for(GENERAL, "[Approve]").await;
    stage.restart().await;
    stage.owner.press(&card, "Approve").await;
    stage.discord.wait_for(GENERAL, "Done.").await;
    assert_snapshot!(stage.discord.wait_for_edit(&card, "Approved").await, @r"
    bot (pings @owner, @user-201):
      | # Allow deploy?
      | @member asks to run `deploy`.
      | Deploying needs an owner.
      | **Approved** by @owner.
    ");
}

#[tokio::test]
async fn a_long_result_arrives_once_though_a_follow_up_went_unconfirmed() {
    let stage = Stage::start().await;
    *stage.kit.reply.lock() = Message::new(["a", "b", "c"].map(|it| it.repeat(1500)).join("\n"));
    stage.discord.fail(Call::FollowUp, 1, Fault::HangAfter(std::time::Duration::ZERO));
    stage.discord.fail(Call::FollowUp, 1, Fault::ErrorAfter);
    stage.owner.run(GENERAL, "show", &[]).await;
    stage.quiet().await;
    let parts: Vec<_> = stage.discord.messages(GENERAL).into_iter().map(|it| it.content).collect();
    assert_eq!(parts, ["a", "b", "c"].map(|it| it.repeat(1500)));
}

#[tokio::test]
async fn a_repeated_event_runs_its_command_once() {
    let stage = Stage::start().await;
    stage.discord.repeat_events();
    stage.job().await;
    assert_eq!(stage.discord.threads().len(), 1);
    assert_eq!(stage.discord.calls(Call::Answer), 1);
}
