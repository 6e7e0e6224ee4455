//! A run can do only what whoever started it could, and an inline script only what an owner has seen.

use discord_standin::GENERAL;
use scripted_model::{Api, Gate};

use super::{ended, install, value};
use crate::support::*;

const OPEN: &str = "[commands.workflow_run]\ntier = \"member\"\n[commands.repo_sweep]\ntier = \"member\"\n";
const MEMBERS_MAY: &str = "[coding.repos.\"acme/app\"]\nmay_start = { tier = \"member\" }\n";

#[tokio::test]
async fn an_inline_script_runs_only_once_an_owner_has_seen_it_and_never_changes_without_a_card() {
    let (world, mut chat) = World::with_app(&format!("{MEMBERS_MAY}{OPEN}")).await;
    let agent = world.model.script("Look").say("Seen.");
    let script = "// Has a look.\nconst said = await agent('Look');\nthrow new Error(said);";
    let declined = chat.as_user("400").begin("workflow_run", json!({ "script": script })).await;
    let card = chat.card("hold").await;
    assert_snapshot!(card, @"
    Allow workflow_run?
    @400 asks to run `workflow_run`.
    script:
        // Has a look.
        const said = await agent('Look');
        throw new Error(said);
    This script comes from no trusted place. It can start agents with all the authority of whoever asked.
    Card 1, open until <date>
    [Approve] [Decline]
    ");
    assert_eq!(chat.answer(&card, "approve").await["event"], "error");
    chat.as_user("200").answer(&card, "decline").await;
    chat.result(declined).await.assert_has("was not run");
    assert_eq!(agent.requests().len(), 0);

    chat.as_user("400").begin("workflow_run", json!({ "script": script })).await;
    let card = chat.card("hold").await;
    chat.as_user("200").answer(&card, "approve").await;
    ended(&mut chat, 1).await.assert_has("Line 3: Seen.");

    chat.as_user("400")
        .begin("workflow_resume", json!({ "run": 1, "script": "return await agent('Look')" }))
        .await;
    let card = chat.card("hold").await;
    card.assert_has("return await agent('Look')");
    assert_eq!(chat.ok("workflow_show", json!({ "run": 1 })).await.file("script.js"), script);
    chat.as_user("200").answer(&card, "approve").await;
    assert_eq!(value(&ended(&mut chat, 1).await), "Seen.");
    assert_eq!(agent.requests().len(), 1);
}

#[tokio::test]
async fn each_agent_needs_the_authority_that_its_starter_has_by_then() {
    let (world, mut chat) = World::with_app(&format!("{MEMBERS_MAY}{OPEN}")).await;
    world.remote("acme/vault", "main").push("Begin", &[("key", "")]);
    chat.ok("repo_add", json!({ "source": "acme/vault" })).await;
    let (gate, forbidden) = (Gate::new(), world.model.script("Peek").say("Unreached."));
    world.model.script("Wait").wait(&gate).say("Waited.");
    install(&world, "peek", "try { await agent('Peek', { repo: 'acme/vault' }) } catch {}");
    install(&world, "slow", "await agent('Wait'); await agent('Peek')");

    chat.as_user("400");
    let mut said = vec![
        chat.run("repo_best_of", json!({ "repo": APP, "task": "Peek" })).await,
        chat.run("repo_sweep", json!({ "repos": "acme/app, acme/vault", "task": "Peek" })).await,
        chat.run("workflow_run", json!({ "name": "peek", "repo": "acme/vault" })).await,
    ];
    chat.ok("workflow_run", json!({ "name": "peek", "repo": APP })).await;
    said.push(ended(&mut chat, 1).await);
    chat.ok("workflow_run", json!({ "name": "slow", "repo": APP })).await;
    gate.reached().await;
    said.push(chat.as_user("300").run("workflow_stop", json!({ "run": 2 })).await);
    chat.stop().await;

    world.configure(&format!("{OPEN}[commands.repo_task]\nhold = true"));
    let mut chat = world.chat().await;
    said.push(ended(&mut chat, 2).await);
    chat.ok("workflow_resume", json!({ "run": 2 })).await;
    ended(&mut chat, 2).await.assert_has("may not use `repo_ask`");
    said.push(chat.run("repo_best_of", json!({ "repo": APP, "task": "Peek" })).await);
    assert_snapshot!(said.iter().map(Event::to_string).collect::<Vec<_>>().join("\n"), @"
    (refused) `repo_best_of` is for owners, and your tier is member. An owner can add your id, `400`, under `[tiers]` in the config.
    (refused) 400 may not use `repo_task` on acme/vault from there, so neither may their workflow.
    (refused) 400 may not use `repo_ask` on acme/vault from there, so neither may their workflow.
    Run 1 failed · peek
    400 may not use `repo_ask` on acme/vault from there, so neither may their workflow.
    1 agent unfinished.
    [Resume]
    (refused) `workflow_stop` is for owners, and your tier is admin. An owner can add your id, `300`, under `[tiers]` in the config.
    Run 2 failed · slow
    400 may not use `repo_ask` on acme/app from there, so neither may their workflow.
    1 agent unfinished.
    [Resume]
    (refused) `repo_task` on acme/app is held or denied for local, and a workflow cannot go round that.
    ");
    assert_eq!(forbidden.requests().len(), 0);
}

#[tokio::test]
async fn a_run_about_a_confined_repository_is_seen_only_where_that_is() {
    let world = World::new("[coding.repos.\"acme/app\"]\nchannels = [\"staff\"]").await;
    let mut chat = world.chat().await;
    chat.as_user("200").go_to(&json!("staff")).ok("repo_add", json!({ "source": APP })).await;
    world.model.script("Look").say("Seen.");
    assert_eq!(value(&super::run(&world, &mut chat, "return await agent('Look')").await), "Seen.");
    chat.ok("workflow_list", json!({})).await.assert_has("1 · test · done");

    chat.go_to(&json!("main"));
    chat.run("workflow_show", json!({ "run": 1 })).await.assert_has("allows only in other channels");
    chat.run("workflow_run", json!({ "name": "test" })).await.assert_has("may not use `repo_ask`");
    assert_eq!(*chat.ok("workflow_list", json!({})).await.data("runs"), json!([]));

    // With a second repository a run has none by default, and this one only reads a job's diff.
    world.remote("acme/web", "main").push("Begin", &[("a", "")]);
    chat.go_to(&json!("staff")).ok("repo_add", json!({ "source": "acme/web" })).await;
    chat.command("echo SECRET > plan").await;
    super::run(&world, &mut chat, "return (await job(1)).patch").await.assert_has("SECRET");
    chat.go_to(&json!("main")).run("workflow_show", json!({ "run": 2 })).await.assert_has("other channels");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_from_a_private_thread_stays_private_and_ends_when_its_starter_loses_their_role() {
    let admins = "[coding.repos.\"acme/app\"]\nmay_start = { tier = \"admin\" }\n";
    let guild = Guild::with_app(&format!("{admins}{OPEN}")).await;
    let (discord, gate) = (&guild.discord, Gate::new());
    guild.world.model.script("Wait").wait(&gate).say("Waited.");
    let forbidden = guild.world.model.script("Peek").say("Unreached.");
    install(&guild.world, "slow", "await agent('Wait'); await agent('Peek')");
    let (cy, aside) = (
        discord.person(500, "cy", &[300]),
        discord.add_private_thread(GENERAL, "aside", &[500, discord_standin::BOT]),
    );
    cy.run(aside, "workflow_run", &[("name", "slow")]).await;
    let thread = discord.wait_for_thread("Run 1").await;
    gate.reached().await;
    discord.person(500, "cy", &[]);
    gate.release();
    discord.wait_for(thread, "cy may not use /repo_ask on acme/app").await;
    assert_eq!(forbidden.requests().len(), 0);
    assert!(discord.members(thread).is_some_and(|members| members.contains(&500)));
}

#[tokio::test]
async fn agents_share_the_runs_budget() {
    let world = World::new("").await;
    // The scripted server says that each of this model's calls costs 25 cents.
    let model = world.model.config(Api::OpenAi).replace("\"scripted\"", "\"anthropic/claude-scripted\"");
    world.configure_without_model(&format!("[budgets]\nrun = 0.5\n[models.default]\n{model}"));
    let mut chat = world.chat_with_app().await;
    let agents = world.model.script("Spend").say("Spent.");
    let id = super::start(&world, &mut chat, "for (const n of [1, 2, 3]) await agent('Spend')").await;
    let card = chat.card("budget").await;
    assert_eq!((card["place"].as_str(), agents.requests().len()), (Some("run-1"), 2));
    chat.answer(&card, "raise").await;
    assert_eq!(ended(&mut chat, id).await.assert_state("done").data("usage")["dollars"], 0.75);
}

#[tokio::test]
async fn an_old_approval_runs_no_call_of_an_agent_that_has_begun_again() {
    let rule = "[[policy.rules]]\npattern = \"deploy-thing\"\nverdict = \"ask\"\nreason = \"It deploys.\"";
    let (world, mut chat) = World::with_app(rule).await;
    let store = rusqlite::Connection::open(world.path("data/threadwright.db")).unwrap();
    let transcripts =
        || store.query_row("SELECT count(*) FROM job_transcript", [], |row| row.get::<_, i64>(0));
    install(&world, "deploy", "return await agent('Deploy it')");
    world.configure(&format!("{rule}\n[retention]\ntranscripts = \"1ms\""));
    let refusal = || scripted_model::Fault::status(400, "No.");
    world.model.script("Deploy").bash("deploy-thing one").fault(refusal());
    for (round, command) in
        ["deploy-thing one", "deploy-thing two", "deploy-thing two"].into_iter().enumerate()
    {
        if round == 1 {
            // The script with the longer phrase wins.
            world.model.script("Deploy it").bash(command).fault(refusal()).fault(refusal());
        }
        match round {
            0 => chat.ok("workflow_run", json!({ "name": "deploy" })).await,
            _ => chat.ok("workflow_resume", json!({ "run": 1 })).await,
        };
        let card = chat.card("hold").await;
        card.assert_has(command);
        chat.answer(&card, "approve").await;
        ended(&mut chat, 1).await.assert_state("failed");
        chat.ok("config_reload", json!({})).await;
        until("the transcript is gone", || transcripts().unwrap() == 0).await;
    }
}
