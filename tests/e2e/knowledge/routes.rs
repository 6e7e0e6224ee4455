//! The routes that stay within the bot.

use super::*;

#[tokio::test]
async fn a_line_for_agents_md_ends_as_a_job_and_stays_text() {
    let world = World::new("").await;
    world.app.push("Add a guide", &[("CLAUDE.md", "# Guide")]);
    let mut chat = world.chat_with_app().await;
    let words = "Don't run `git push` or $(touch pwned); use 100%s \\n";
    let card = discover(&world, &mut chat, "Look", &[("convention", words)]).await;
    assert_snapshot!(decide(&mut chat, &card, "agents_md").await, @"#1 has a job. Job 2 on acme/app is under way: #job-2");
    chat.ended(2).await.assert_state("done").assert_has("1 file");
    let report = chat.report(2).await;
    chat.ship(&report).await;
    let guide = git(&world.path("forge/acme/app.git"), &["show", "main:CLAUDE.md"]);
    assert_eq!(guide.trim(), format!("# Guide\n- {words}"));
}

#[tokio::test]
async fn a_command_routes_each_once_and_a_held_task_outlasts_a_crash() {
    let (world, mut chat) = World::with_app("").await;
    let found =
        [("bug", "The greeting is misspelt"), ("pattern", "Release with care"), ("quirk", "Ada likes tea")];
    let card = discover(&world, &mut chat, "Look", &found).await;
    assert_snapshot!(chat.ok("discovery_list", json!({})).await, @"
    In workers' own words:
    #1 bug · acme/app · job 1 → New task
    The greeting is misspelt
    #2 pattern · acme/app · job 1 → Knowledge
    Release with care
    #3 quirk · acme/app · job 1 → Knowledge
    Ada likes tea
    [Review acme/app]
    ");
    assert_snapshot!(route(&mut chat, 2, "skill").await, @"
    #2 pattern
    Release with care
    #2 is the skill `release-care`.
    ");
    assert_snapshot!(route(&mut chat, 2, "knowledge").await, @"(refused) #2 was left as it is: it is the skill `release-care`.");
    assert_snapshot!(route(&mut chat, 3, "issue").await, @"
    (refused) #3 is still undecided. acme/app is on no forge in the config. Add `[forges.NAME]`, or route it elsewhere.
    [Review acme/app]
    ");
    assert_snapshot!(route(&mut chat, 3, "bin").await, @"(refused) `to` is one of `knowledge`, `standard`, `decision`, `skill`, `agents_md`, `issue`, `public_issue`, `task`, `memory`, `discard`.");
    route(&mut chat, 3, "memory").await.assert_has("memory entry 1");
    chat.ok("skill_list", json!({})).await.assert_has("release-care");

    chat.stop().await;
    world.configure("[commands.repo_task]\nhold = true");
    let mut chat = world.chat().await;
    assert_snapshot!(decide(&mut chat, &card, "approve").await, @"
    #1 gets a job once that is approved.
    #2 was left as it is: it is the skill `release-care`.
    #3 was left as it is: it is kept as memory entry 1.
    ");
    let hold = chat.card("hold").await;
    chat.answer(&hold, "decline").await;
    let declined = outcome(&mut chat).await;
    assert_snapshot!(declined, @"
    #1 is still undecided. `repo_task` was not run. Declined by @local.
    [Review acme/app]
    ");
    chat.press(&declined, "Review acme/app").await;
    let again = chat.wait("card", |card| card.text().contains("1 discovery")).await;
    decide(&mut chat, &again, "approve").await;
    chat.kill().await;

    let worker = world.model.script("The greeting is misspelt").say("Fixed.");
    let mut chat = world.chat().await;
    let hold = chat.card("hold").await;
    chat.answer(&hold, "approve").await;
    chat.wait("message", |message| message.text().starts_with("#1 has a job")).await;
    chat.ended(2).await.assert_state("done");
    assert_snapshot!(worker.user_texts().concat(), @"
    The greeting is misspelt

    A worker reported this in job 1. Confirm it, then deal with it.
    ");
    assert!(worker.system_prompt().contains("release-care") && !worker.system_prompt().contains("tea"));
    assert_eq!((world.audited("job.started").len(), world.audited("discovery.routed").len()), (2, 3));

    chat.ok("skill_forget", json!({ "name": "release-care" })).await;
    chat.ok("skill_list", json!({})).await.assert_has("There are no skills");
    assert_eq!(world.audited("skill.forgotten").len(), 1);
}

#[tokio::test]
async fn a_crash_just_after_the_press_neither_loses_nor_repeats_a_route() {
    let (world, mut chat) = World::with_app("").await;
    world.model.script("is broken").say("Fixed.");
    let found =
        [("bug", "One is broken"), ("quirk", "A fact"), ("bug", "Two is broken"), ("bug", "Three is broken")];
    let card = discover(&world, &mut chat, "Look", &found).await;
    chat.answer(&card, "approve").await;
    chat.kill().await;
    let mut chat = world.chat().await;
    until("all are routed", || world.audited("discovery.routed").len() >= 4).await;
    assert_eq!(each(&chat.ok("job_list", json!({})).await, "jobs", "job").len(), 4);
    assert_eq!(*chat.ok("knowledge_list", json!({})).await.data("total"), 1);
}
