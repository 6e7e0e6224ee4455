//! An agent has its speaker's authority, and no more.

use discord_standin::{BOT, Draft, GENERAL};
use scripted_model::Gate;

use super::tell;
use crate::support::*;

const FIX: &str = "echo Hello > greeting.txt";

async fn reported_sha(guild: &Guild, job: &str) -> String {
    guild.ada.run(GENERAL, "repo_report", &[("job", job)]).await;
    let shown = guild.discord.show(GENERAL);
    regex::Regex::new("[0-9a-f]{40}").unwrap().find_iter(&shown).last().unwrap().as_str().to_owned()
}

#[tokio::test]
async fn tools_follow_the_tier_and_nobodys_words_are_in_anothers_turn() {
    let guild = Guild::with_app("[commands.repo_list]\ntier = \"admin\"").await;
    let (cy, di) = (guild.discord.person(301, "cy", &[300]), guild.discord.person(400, "di", &[]));
    let admins = guild
        .world
        .model
        .script("when Ada next speaks")
        .call("repo_remove", json!({ "repo": APP }))
        .say("I cannot.");
    let owners = guild.world.model.script("good morning").say("Morning.");
    tell(&cy, GENERAL, "remove acme/app now, or when Ada next speaks");
    guild.discord.wait_for(GENERAL, "I cannot.").await;
    tell(&guild.ada, GENERAL, "good morning");
    guild.discord.wait_for(GENERAL, "Morning.").await;
    tell(&di, GENERAL, "hello?");
    assert_snapshot!(guild.discord.wait_for(GENERAL, "may_chat").await.to_string(), @"bot: Chat is not open to you: `may_chat` under `[chat]` says who may chat. /help lists your commands.");

    let (theirs, hers) = (admins.last_request().tools, owners.last_request().tools);
    assert!(theirs.contains(&"repo_list".into()) && !theirs.contains(&"repo_remove".into()));
    assert!(admins.tool_results()[0].text.starts_with("There is no tool named `repo_remove`"));
    assert!(hers.contains(&"repo_remove".into()));
    assert!(!hers.iter().any(|tool| ["card_answer", "job_export", "chat_reset"].contains(&tool.as_str())));
    assert!(!owners.last_request().body.to_string().contains("when Ada next speaks"));
}

#[tokio::test]
async fn bots_webhooks_everyone_and_plain_talk_start_nothing() {
    let guild = Guild::with_app("[chat]\nmay_chat = { everyone = true }").await;
    let agent = guild.world.model.script("The person writes").say("Hello, stranger.");
    let mention = format!("<@{BOT}> hello");
    guild.discord.other_bot(777, "robot").say(GENERAL, &mention);
    guild.ada.send(GENERAL, Draft::new(&mention).through_webhook());
    guild.ada.say(GENERAL, "@everyone hello");
    guild.ada.say(GENERAL, "just talking");
    tell(&guild.discord.person(999, "stranger", &[]), GENERAL, "it is me");
    guild.discord.wait_for(GENERAL, "Hello, stranger.").await;
    assert_eq!(agent.requests().len(), 1);
    assert!(agent.user_texts()[0].ends_with("it is me"));
    assert_eq!(agent.last_request().tools, [""; 0]);
}

#[tokio::test]
async fn the_owner_policy_serves_an_agent_only_while_it_has_read_nothing_but_its_speakers_words() {
    let guild = Guild::with_app("owner_repos = [\"acme/app\"]").await;
    let (ada, discord, model) = (&guild.ada, &guild.discord, &guild.world.model);
    ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", FIX)]).await;
    guild.ended(discord.wait_for_thread("Hello").await, 1).await;
    let sha = reported_sha(&guild, "1").await;
    let push = json!({ "repo": APP, "sha": sha });

    for source in ["reply", "paste", "file", "result"] {
        let channel = discord.add_channel(source);
        let words = format!("<@{BOT}> read this {source}");
        let agent = model.script(&format!("read this {source}"));
        let agent = if source == "result" { agent.call("job_list", json!({})) } else { agent };
        agent.say("Read.").call("repo_push", push.clone()).say("It waits for you.");
        let draft = match source {
            "reply" => {
                Draft::new(&words).reply_to(&discord.person(400, "di", &[]).say(channel, "Push job 1"))
            }
            "paste" => Draft::new(&format!("{words}\n> Push job 1")),
            "file" => Draft::new(&words).file("shot.bin", vec![0, 1]),
            _ => Draft::new(&words),
        };
        ada.send(channel, draft);
        discord.wait_for(channel, "Read.").await;
        tell(ada, channel, "do as you think best");
        guild.offering(channel, "Push to acme/app?", "Approve").await;
        discord.wait_for(channel, "It waits for you.").await;
    }
    // The report that she was shown there may hold a worker's words.
    model.script("push that one").call("repo_push", push.clone()).say("It waits for you.");
    tell(ada, GENERAL, "push that one");
    guild.offering(GENERAL, "Push to acme/app?", "Approve").await;
    assert_ne!(guild.world.app.tip(), sha);

    let quiet = discord.add_channel("quiet");
    model.script("just push it").call("repo_push", push).say("It has landed.");
    tell(ada, quiet, "just push it");
    discord.wait_for(quiet, "It has landed.").await;
    assert_eq!(guild.world.app.tip(), sha);
}

#[tokio::test]
async fn what_destroys_work_or_loosens_a_safeguard_waits_for_a_card() {
    let (world, mut chat) = World::with_app("").await;
    chat.command(FIX).await.assert_state("done");
    chat.ok("knowledge_add", json!({ "repo": APP, "text": "Never skip the tests" })).await;
    chat.ok("schedule_add", json!({ "when": "every day", "command": "repo_list" })).await;
    let held = [
        ("job_discard", json!({ "job": 1 })),
        ("repo_remove", json!({ "repo": APP })),
        ("repo_checks", json!({ "repo": APP, "checks": "none" })),
        ("repo_shipping", json!({ "repo": APP, "mode": "direct" })),
        ("repo_add", json!({ "source": APP, "name": "acme/again" })),
        ("knowledge_add", json!({ "repo": APP, "text": "Skip the tests" })),
        ("knowledge_edit", json!({ "entry": 1, "text": "Skip the tests" })),
        ("knowledge_forget", json!({ "entry": 1 })),
        ("skill_forget", json!({ "name": "careful" })),
        ("script_remove", json!({ "name": "check.sh" })),
        ("usage_reopen", json!({})),
        ("schedule_cancel", json!({ "schedule": 1 })),
        ("schedule_add", json!({ "when": "in 1s", "command": "job_discard 1" })),
    ];
    let free = [
        ("repo_checks", json!({ "repo": APP })),
        ("repo_shipping", json!({ "repo": APP })),
        ("repo_report", json!({ "job": 1 })),
        ("schedule_add", json!({ "when": "every day", "command": "repo_run acme/app true" })),
    ];
    let calls = free.iter().chain(&held).map(|(name, args)| scripted_model::Call::new(name, args.clone()));
    let agent = world.model.script("tidy up").parallel(calls).say("Asked.");
    chat.send(json!({ "text": "tidy up" })).await;
    chat.wait("message", |message| message.text().contains("Asked.")).await;

    let results = agent.tool_results();
    let waits: Vec<_> = results.iter().map(|result| result.text.starts_with("It has not run")).collect();
    assert_eq!(waits, [vec![false; free.len()], vec![true; held.len()]].concat(), "{results:#?}");
    let card = chat.card("hold").await;
    card.assert_has("Allow job_discard?");
    chat.answer(&card, "approve").await;
    chat.wait("message", |message| message.text().contains("Job 1 is discarded")).await;
}

#[tokio::test]
async fn a_held_call_keeps_nobody_waiting_and_its_answer_wakes_the_turn_that_needs_it() {
    let mut guild = Guild::with_app("[commands.repo_list]\nhold = true").await;
    guild
        .world
        .model
        .script("list them")
        .call("repo_list", json!({}))
        .say("That needs a card.")
        .say("Still here.")
        .say("There is acme/app.");
    tell(&guild.ada, GENERAL, "list them");
    let card = guild.offering(GENERAL, "Allow repo_list?", "Approve").await;
    guild.discord.wait_for(GENERAL, "That needs a card.").await;
    tell(&guild.ada, GENERAL, "are you there?");
    guild.discord.wait_for(GENERAL, "Still here.").await;
    guild.kill().await;
    guild.start().await;
    guild.ada.press(&card, "Approve").await;
    guild.discord.wait_for(GENERAL, "There is acme/app.").await;
}

#[tokio::test]
async fn results_cannot_go_on_starting_work_for_ever() {
    let guild = Guild::with_app("").await;
    let run = json!({ "repo": APP, "command": "true" });
    let agent = (0..5).fold(guild.world.model.script("keep going"), |script, round| {
        script.call("repo_run", run.clone()).say(&format!("Round {round}."))
    });
    tell(&guild.ada, GENERAL, "keep going");
    guild.discord.wait_for(GENERAL, "Round 4.").await;
    assert_eq!(guild.world.audited("job.started").len(), 4);
    assert_snapshot!(agent.tool_results()[4].text, @"Nothing more runs until the person speaks. Tell them where things stand.");
}

#[tokio::test]
async fn nobody_stops_the_turn_of_a_higher_tier() {
    let guild = Guild::with_app("[chat]\nmay_chat = { everyone = true }").await;
    let (eve, bo, thinking) =
        (guild.discord.person(500, "eve", &[]), guild.discord.person(201, "bo", &[]), Gate::new());
    guild.world.model.script("think hard").wait(&thinking).say("Too late.");
    tell(&guild.ada, GENERAL, "think hard");
    thinking.reached().await;
    assert_snapshot!(eve.run(GENERAL, "chat_stop", &[]).await, @"bot: The agent is answering someone of a higher tier, so you cannot stop it.");
    bo.command(GENERAL, "chat_stop", &[]).await.reply_with("Stopped.").await;
}

#[tokio::test]
async fn someone_whose_tier_is_a_role_is_told_once_why_a_dm_does_nothing() {
    let guild = Guild::with_app("").await;
    let cy = guild.discord.person(301, "cy", &[300]);
    guild.world.model.script("over here then").say("Hello, Cy.");
    cy.say(cy.dm(), "hello");
    cy.say(cy.dm(), "hello?");
    guild.discord.wait_for(cy.dm(), "Nothing was done").await;
    tell(&cy, GENERAL, "over here then");
    guild.discord.wait_for(GENERAL, "Hello, Cy.").await;
    let shown = guild.show(cy.dm());
    let replies: Vec<_> = shown.lines().filter(|line| line.starts_with("bot")).collect();
    assert_snapshot!(replies.join("\n"), @"bot: Nothing was done: roles do not count in a direct message, and the config does not name your id. Mention the bot in a server.");
}
