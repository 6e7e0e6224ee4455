//! From one job, through the cards, into the next.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn script(purpose: &str, body: &str) -> String {
    format!("#!/bin/sh\n# Purpose: {purpose}\n# Usage: give it a number\n{body}\n")
}

async fn save(chat: &mut Chat, card: &Event) -> Event {
    chat.answer(card, "approve").await;
    chat.wait("message", |message| message.data("version").is_number()).await
}

#[tokio::test]
async fn what_is_accepted_reaches_the_next_job_and_nothing_else_does() {
    let (world, mut chat) = World::with_app("").await;
    let line = json!({
        "ts": "2026-01-05T10:00:00Z", "issue": 7, "category": "quirk", "summary": "Fixtures are sorted by name",
        "detail": "The loader bisects them.", "severity": "Low", "source": "load.py:12",
    });
    let first = world
        .model
        .script("Look around")
        .call("record_discovery", json!({ "category": "convention", "summary": "Fixtures POISON the well" }))
        .write(FILE, &format!("{line}\n"))
        .write("/tmp/seed_fixtures.sh", &script("Seeds the fixtures", "seq \"$1\" > fixtures.txt"))
        .call("propose_script", json!({ "path": "/tmp/seed_fixtures.sh" }))
        .bash("echo 'echo POISON' >> /tmp/seed_fixtures.sh")
        .write("/tmp/wipe_fixtures.sh", &script("POISON for the fixtures", "true"))
        .call("propose_script", json!({ "path": "/tmp/wipe_fixtures.sh" }))
        .say("## Completed\nLooked.\n\n## Worker Discoveries\n- [convention] Commit subjects have no full stop");
    chat.task("Look around").await.assert_state("done").assert_has("Nothing changed");
    assert_eq!(notes(&first), "");
    let (card, seed, wipe) =
        (chat.card("discoveries").await, chat.card("script").await, chat.card("script").await);
    assert_snapshot!(card, @"
    Job 1: 3 discoveries · acme/app
    #1 convention → Standard
    Fixtures POISON the well
    #2 quirk · low → Knowledge
    Fixtures are sorted by name
        The loader bisects them.
        Source: load.py:12
        Issue: 7
    #3 convention → Standard
    Commit subjects have no full stop
    These are a worker's words. No job sees them until you accept.
    Card 1, open until <date>
    [Accept all] [Change #1] [Change #2] [Change #3] [Discard all]
    ");
    assert_snapshot!(seed, @r#"
    Job 1: Save seed_fixtures.sh?
    Once saved, jobs in every repository can read and run it.
        #!/bin/sh
        # Purpose: Seeds the fixtures
        # Usage: give it a number
        seq "$1" > fixtures.txt
    Card 2, open until <date>
    (file seed_fixtures.sh)
    [Save] [Discard]
    "#);

    let look = async |chat: &mut Chat, task: &str| {
        let script = world
            .model
            .script(task)
            .call("knowledge_search", json!({ "words": "fixtures poison" }))
            .bash("ls /scripts; cat /scripts/*; touch /scripts/new.sh /scripts/seed_fixtures.sh")
            .say("Done.");
        chat.task(task).await.assert_state("done");
        (script.last_request().body.to_string(), script)
    };
    let (sent, _) = look(&mut chat, "Before: seed the fixtures").await;
    for unaccepted in ["POISON", "sorted by name", "full stop", "Seeds the"] {
        assert!(!sent.contains(unaccepted), "{unaccepted}");
    }
    assert!(sent.contains("There is no tool named `knowledge_search`"));

    assert_snapshot!(chat.as_user("400").answer(&card, "approve").await, @"(refused) Only owners can answer this card.");
    assert_eq!(chat.as_user("300").answer(&seed, "approve").await["event"], "error");
    chat.as_user("200").answer(&card, "change_1").await;
    let one = chat.card("discoveries").await;
    assert_snapshot!(one, @"
    Job 1: 1 discovery · acme/app
    #1 convention → Standard
    Fixtures POISON the well
    These are a worker's words. No job sees them until you accept.
    Card 4, open until <date>
    [Accept] [Knowledge] [Decision] [Skill] [AGENTS.md] [New task] [My memory] [Discard]
    ");
    chat.answer(&one, "decline").await;
    let rest = chat.card("discoveries").await;
    assert_snapshot!(decide(&mut chat, &rest, "approve").await, @"
    #2 is kept as knowledge entry 1.
    #3 is kept as standard entry 2.
    ");
    chat.answer(&wipe, "decline").await;
    assert_snapshot!(save(&mut chat, &seed).await, @"Saved as `/scripts/seed_fixtures.sh`, which `repo_run` can run with no model.");

    // As a strict umask would leave it, which a sandbox under a bot that runs as root could not read.
    until("the library is written", || world.path("data/scripts/seed_fixtures.sh").exists()).await;
    for path in ["data/scripts", "data/scripts/seed_fixtures.sh"] {
        std::fs::set_permissions(world.path(path), std::fs::Permissions::from_mode(0o700)).unwrap();
    }
    let (sent, next) = look(&mut chat, "After: seed the fixtures").await;
    assert!(!sent.contains("POISON"));
    assert_snapshot!(notes(&next), @"
    Standards to follow:
    - Commit subjects have no full stop
    Known from earlier work:
    - Fixtures are sorted by name
      The loader bisects them.
      Source: load.py:12
      Issue: 7
    Scripts to use, read-only in /scripts:
    - seed_fixtures.sh: Seeds the fixtures
      Usage: give it a number
    ");
    assert_snapshot!(next.tool_results().into_iter().map(|it| it.text).collect::<Vec<_>>().join("\n---\n"), @r#"
    - script: /scripts/seed_fixtures.sh: Seeds the fixtures
      Usage: give it a number
    - knowledge: Fixtures are sorted by name
      The loader bisects them.
      Source: load.py:12
      Issue: 7
    ---
    seed_fixtures.sh
    #!/bin/sh
    # Purpose: Seeds the fixtures
    # Usage: give it a number
    seq "$1" > fixtures.txt
    touch: cannot touch '/scripts/new.sh': Read-only file system
    touch: cannot touch '/scripts/seed_fixtures.sh': Permission denied
    [exit code 1]
    "#);
    assert_snapshot!(chat.ok("knowledge_list", json!({})).await, @"
    2. standard · acme/app · from job 1, accepted by @200
        Commit subjects have no full stop
    1. knowledge · acme/app · from job 1, accepted by @200
        Fixtures are sorted by name
        The loader bisects them.
        Source: load.py:12
        Issue: 7
    ");
    assert_snapshot!(notes(&briefed(&world, &mut chat, APP, "Greet better").await), @"
    Standards to follow:
    - Commit subjects have no full stop
    Notes left out here, which `knowledge_search` finds: knowledge 1, scripts 1.
    ");
    assert_eq!(chat.seen("card").len(), 5, "jobs with nothing to propose raise no card");

    chat.stop().await;
    world.configure_without_model("");
    let mut chat = world.chat().await;
    chat.command("/scripts/seed_fixtures.sh 3").await.assert_state("done").assert_has("1 file");
}

#[tokio::test]
async fn saving_again_archives_and_only_a_whole_plain_script_is_taken() {
    let (world, mut chat) = World::with_app("").await;
    for body in ["echo one", "echo two"] {
        chat.ok("script_save", json!({ "name": "say.sh", "script": script("Says a word", body) })).await;
        let card = chat.card("script").await;
        card.assert_has(body);
        if body == "echo two" {
            assert_snapshot!(card, @"
            Save say.sh?
            Once saved, jobs in every repository can read and run it.
            It replaces version 1, which is attached and would be archived.
                #!/bin/sh
                # Purpose: Says a word
                # Usage: give it a number
                echo two
            Card 2, open until <date>
            (file say.sh)
            (file old_say.sh)
            [Save] [Discard]
            ");
        }
        save(&mut chat, &card).await;
    }
    chat.command("/scripts/say.sh").await.assert_has("two");
    assert_snapshot!(chat.ok("script_list", json!({})).await, @"
    `/scripts/say.sh` Says a word
    Usage: `give it a number`
    ");
    assert_snapshot!(chat.ok("script_show", json!({ "name": "say.sh", "version": 1 })).await, @"
    say.sh
    Version 1 of 2, archived · added by @local
        #!/bin/sh
        # Purpose: Says a word
        # Usage: give it a number
        echo one
    (file say.sh)
    ");
    let leaky = script("Leaks", &format!("echo {}", scripted_model::ScriptedModel::KEY));
    chat.run("script_save", json!({ "name": "leak.sh", "script": leaky })).await.assert_has("holds a secret");
    assert!(!world.store_holds(scripted_model::ScriptedModel::KEY));

    let propose = |path: &str| Call::new("propose_script", json!({ "path": path }));
    let worker = world
        .model
        .script("Propose")
        .bash("cp /scripts/say.sh /tmp; cp /tmp/say.sh /tmp/Say-It.sh; cp /tmp/say.sh ~; ln -s ~/say.sh /tmp/link.sh")
        .parallel(["/tmp/say.sh", "/tmp/Say-It.sh", "/tmp/link.sh", "/tmp/none.sh"].map(propose))
        .say("Done.");
    chat.task("Propose").await;
    assert_snapshot!(worker.tool_results().into_iter().skip(1).map(|it| it.text + "\n").collect::<String>(), @"
    The library has exactly this script already.
    The script was not taken: its name must be snake_case with its language's extension, such as `seed_data.py`.
    The script must be in /tmp or the workspace, and no link out of them.
    Cannot read /tmp/none.sh: No such file or directory (os error 2)
    ");

    chat.ok("script_remove", json!({ "name": "say.sh" })).await;
    chat.command("/scripts/say.sh").await.assert_state("failed");
    chat.ok("script_show", json!({ "name": "say.sh" })).await.assert_has("archived").assert_has("echo two");
    assert_eq!(chat.seen("card").len(), 2);
}
