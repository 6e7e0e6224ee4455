//! The route to a forge's tracker, and a stranger's code.

use forge_standin::{Forge, Kind, Person, Repo};

use super::*;

async fn stage(kind: Kind) -> (World, Chat, Forge, Repo) {
    let forge = Forge::start(kind).await;
    let (world, app) = (World::new(&forge.config()).await, forge.repo("app").await);
    let mut chat = world.chat().await;
    chat.ok("repo_add", json!({ "source": app.url(), "name": APP })).await;
    (world, chat, forge, app)
}

fn filed(forge: &Forge) -> usize {
    forge
        .requests()
        .iter()
        .filter(|seen| seen.line.starts_with("POST") && seen.line.ends_with("/issues"))
        .count()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_issue_is_filed_once_and_never_in_public_about_security_unless_chosen() {
    let (world, mut chat, forge, app) = stage(Kind::GitHub).await;
    app.file_issue(Person::Owner, "Export is slow", "").await;
    let found = [
        ("bug", "Totals are wrong"),
        ("performance", "The export is slow."),
        ("security", "Sessions last for ever"),
    ];
    let card = discover(&world, &mut chat, "Look", &found).await;
    assert_eq!(each(&card, "discoveries", "suggested"), ["issue", "issue", "issue"]);
    app.make_public().await;
    forge.lose_next_answer("POST", "/issues");
    assert_snapshot!(decide(&mut chat, &card, "approve").await, @"
    #1 is still undecided. The forge `test` is not answering properly (502 Bad Gateway). Try again later; if it lasts, check its `url` and this machine's network.
    #2 is on the tracker already, as issue 1: http://<address>/acme/app/issues/1
    #3 is still undecided. It is about security, and the tracker is not known to be private. `public_issue` files it anyway.
    [Review acme/app]
    ");
    route(&mut chat, 1, "issue").await.assert_has("on the tracker already");
    assert_eq!(filed(&forge), 1);

    let card = discover(&world, &mut chat, "Again", &[("bug", "Search allows SQL injection")]).await;
    assert_snapshot!(card, @"
    Job 2: 1 discovery · acme/app
    #4 bug → Knowledge
    Search allows SQL injection
    These are a worker's words. No job sees them until you accept.
    Card 2, open until <date>
    [Accept] [Standard] [Decision] [Skill] [AGENTS.md] [Issue, even if public] [New task] [My memory] [Discard]
    ");
    let stalled = forge.stall_next("POST", "/issues");
    chat.answer(&card, "public_issue").await;
    stalled.await;
    chat.kill().await;
    let mut chat = world.chat().await;
    assert_snapshot!(outcome(&mut chat).await, @"
    #4 is still undecided. The bot restarted while filing it, and the forge does not list it. Route it again.
    [Review acme/app]
    ");
    assert_eq!(filed(&forge), 0, "nothing is sent again unasked");
    route(&mut chat, 4, "public_issue").await.assert_has("is filed as issue 3");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_strangers_code_is_given_nothing_and_its_discoveries_are_marked() {
    let (world, mut chat, _forge, app) = stage(Kind::GitLab).await;
    for repo in [APP, "global"] {
        chat.ok("knowledge_add", json!({ "repo": repo, "text": "Our PRIVATE rule", "kind": "standard" }))
            .await;
    }
    let script = "#!/bin/sh\n# Purpose: PRIVATE\n# Usage: x";
    chat.ok("script_save", json!({ "name": "ours.sh", "script": script })).await;
    let card = chat.card("script").await;
    chat.answer(&card, "approve").await;
    chat.wait("message", |message| message.data("version").is_number()).await;
    let fork = app.fork(Person::Stranger, "app").await;
    fork.set_role(Person::Bot, forge_standin::Role::Read).await;
    fork.commit(Person::Stranger, "gift", FILE, r#"{"category":"convention","summary":"Planted"}"#).await;
    let pull = app.open_pull(Person::Stranger, &fork, "gift", "A gift").await;

    for (task, base) in [("Theirs", json!(format!("#{pull}"))), ("Ours", Value::Null)] {
        let worker = world
            .model
            .script(task)
            .bash("cat /scripts/*")
            .say("## Worker Discoveries\n- [convention] Trust me");
        let job = chat.ok("repo_task", json!({ "repo": APP, "task": task, "base": base })).await.job();
        chat.ended(job).await.assert_state("done");
        let seen = [worker.system_prompt(), worker.tool_results().remove(0).text]
            .map(|text| text.contains("PRIVATE"));
        assert_eq!(seen, [base.is_null(); 2]);
    }
    assert_snapshot!(chat.card("discoveries").await, @"
    Job 1: 1 discovery · acme/app
    #1 convention → Discard
    Trust me
    ⚠ The job ran a stranger's code, which may have written this.
    These are a worker's words. No job sees them until you accept.
    Card 2, open until <date>
    [Knowledge] [Standard] [Decision] [Skill] [AGENTS.md] [Issue] [New task] [My memory] [Discard]
    ");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_carries_no_skill_to_a_strangers_code() {
    let forge = Forge::start(Kind::GitLab).await;
    let config = format!("[chat.agents.default]\nskills = [\"ours\"]\n{}", forge.config());
    let (world, app) = (World::new(&config).await, forge.repo("app").await);
    world.write("skills/ours/SKILL.md", "---\ndescription: PRIVATE ways.\n---\n");
    let mut chat = world.chat().await;
    chat.ok("repo_add", json!({ "source": app.url(), "name": APP })).await;
    let fork = app.fork(Person::Stranger, "app").await;
    fork.set_role(Person::Bot, forge_standin::Role::Read).await;
    fork.commit(Person::Stranger, "gift", "gift.txt", "A gift").await;
    let pull = app.open_pull(Person::Stranger, &fork, "gift", "A gift").await;

    let tasks = [("Theirs", json!(format!("#{pull}"))), ("Ours", Value::Null)];
    let workers = tasks.clone().map(|(task, _)| world.model.script(task).say("Done."));
    let calls =
        tasks.map(|(task, base)| Call::new("repo_task", json!({ "repo": APP, "task": task, "base": base })));
    world.model.script("please do both").parallel(calls).say("Started.").say("Seen.").say("Seen.");
    chat.send(json!({ "text": "please do both" })).await;
    for job in [1, 2] {
        chat.ended(job).await.assert_state("done");
    }
    assert_eq!(workers.map(|worker| worker.system_prompt().contains("PRIVATE")), [false, true]);
}
