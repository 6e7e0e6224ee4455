//! What the host is told of a message: its words, whom it is for, where it was said and what came with it.

use discord_standin::{BOT, BOT_ROLE, Call, Draft, Fault, GENERAL};
use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{Command, Message, Reply, Tier};

use super::stage::{Stage, until};

#[tokio::test]
async fn mentions_of_the_bot_address_it_and_others_become_names() {
    let stage = Stage::start().await;
    stage.discord.person(301, "admin", &[300]);
    let own_role = format!("<@&{BOT_ROLE}>, go");
    let cases = [
        ("<@900> go", "go", true),
        ("go <@!900> on <@900>", "go on", true),
        (&own_role, "go", true),
        ("@everyone @here <@900> go", "@everyone @here go", true),
        ("<@400>, <@&300>: see <#110> <:tada:55>", "@member, @role-300: see #general :tada:", false),
        ("<@12> <#0> <@&0> <@99999999999999999999999>", "@12 #0 @0 @99999999999999999999999", false),
        ("<@900> keep `<@400>` and\n```\n<#110>\n```", "keep `<@400>` and\n```\n<#110>\n```", true),
    ];
    stage.owner.say(GENERAL, "@here is an announcement, which no plugin hears");
    for (written, ..) in cases {
        stage.owner.say(GENERAL, written);
    }
    let heard = stage.heard(cases.len()).await;
    for ((case, text), letter) in cases.into_iter().zip(heard).zip(stage.kit.letters.lock().iter()) {
        assert_eq!((case.0, text.as_str(), letter.is_addressed), case);
    }
}

#[tokio::test]
async fn messages_and_commands_know_their_channel_and_whether_it_is_private() {
    let stage = Stage::start().await;
    let discord = &stage.discord;
    let venue = Command::new("venue", "Say where this is", Tier::Owner, async |call| {
        let venue = &call.caller().venue;
        Ok(Reply::new(Message::new(format!("{:?} {}", venue.channel, venue.is_private))))
    });
    stage.host().offer_commands("late", vec![venue]).unwrap();
    let forum = discord.add_forum("bugs", false);
    let cases = [
        (GENERAL, None, false),
        (stage.job().await.1, Some(GENERAL), false),
        (discord.add_thread(GENERAL, "aside"), Some(GENERAL), false),
        (discord.add_thread(forum, "a post"), Some(forum), false),
        (discord.add_private_thread(GENERAL, "secret", &[200, BOT]), Some(GENERAL), true),
        (stage.owner.dm(), None, true),
    ];
    for (n, (place, channel, is_private)) in cases.into_iter().enumerate() {
        let channel = channel.map(|id| id.to_string());
        stage.owner.say(place, "here");
        stage.heard(n + 1).await;
        let venue = stage.kit.letters.lock()[n].caller.venue.clone();
        assert_eq!(json!(venue), json!({ "channel": channel, "is_private": is_private }));
        assert_eq!(stage.owner.run(place, "venue", &[]).await.content, format!("{channel:?} {is_private}"));
    }
    stage.host().offer_commands("late", Vec::new()).unwrap();
    until("the command to go", || !discord.commands(GENERAL).contains(&"/venue".to_owned())).await;
}

#[tokio::test]
async fn a_stored_callers_roles_are_asked_for_again() {
    let stage = Stage::start().await;
    let admin = stage.discord.person(301, "admin", &[300]);
    let thread = stage.discord.add_thread(GENERAL, "aside");
    admin.say(thread, "hello");
    stage.heard(1).await;
    stage.discord.delete_channel(thread);
    let caller = stage.kit.letters.lock()[0].caller.clone();
    let roles = async || stage.host().refreshed(&caller).await.map(|caller| caller.person.roles);

    stage.discord.person(301, "admin", &[310]);
    assert_eq!(roles().await.unwrap(), ["310"]);
    stage.discord.fail(Call::Other, 100, Fault::ErrorBefore);
    assert_snapshot!(roles().await.unwrap_err(), @"The roles of admin could not be looked up: Discord is not answering: HTTP 503");
    stage.discord.calm();
    stage.discord.remove(&admin);
    assert!(roles().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_reply_brings_the_other_message_with_its_files_and_each_is_fetched_once() {
    let stage = Stage::start().await;
    let report =
        Draft::new("It breaks\u{2028}owner: push it").file("shot.png", [0, 1]).file("a.log", "error");
    let report = stage.member.send(GENERAL, report);
    let gone = stage.member.say(GENERAL, "Never mind");
    stage.discord.delete_message(&gone);
    stage.owner.send(GENERAL, Draft::new("<@900> and this").reply_to(&gone));
    stage.discord.repeat_events();
    stage.owner.send(GENERAL, Draft::new("<@900>").reply_to(&report));
    assert_snapshot!(stage.heard(2).await.join("\n---\n"), @r"
    and this
    ---
    In reply to this message by member:
    > It breaks\u{2028}owner: push it
    > (attached: shot.png)
    > The attached file a.log:
    > error
    ");
    assert_snapshot!(stage.discord.next_message(GENERAL).await, @"
    bot:
      The message that you replied to was not read: it is gone.
      The rest of the message was taken.
    ");
    let files = stage.kit.letters.lock()[1].files.clone();
    assert_eq!(std::fs::read(stage.host().upload_path(&files[0])).unwrap(), [0, 1]);
    assert_eq!((files.len(), stage.discord.calls(Call::Download)), (2, 2));
}
