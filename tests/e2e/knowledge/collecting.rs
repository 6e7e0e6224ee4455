//! What is taken from a workspace, and what stays out of its commits.

use scripted_model::{Gate, ScriptedModel};

use super::*;

fn line(summary: &str) -> String {
    format!("{}\n", json!({ "category": "quirk", "summary": summary }))
}

#[tokio::test]
async fn a_stopped_job_gives_its_good_lines_once_and_its_bad_ones_are_named() {
    let world = World::new("").await;
    world.app.push("Add notes", &[(FILE, &format!("{}not even JSON", line("Upstream knows this")))]);
    world.write("outside.jsonl", &line("From outside"));
    let mut chat = world.chat_with_app().await;
    let (key, gate) = (ScriptedModel::KEY, Gate::new());
    let lines = format!(
        "\n{}{{oops\n\n{{\"category\":\"odd\",\"summary\":\"x\"}}\n{}",
        line("First"),
        line("Hid\u{200b}den")
    );
    let (head, tail) = key.split_at(5);
    world
        .model
        .script("Dig")
        .write("/tmp/lines", &lines)
        .write("/tmp/outside.jsonl", &line("From outside"))
        .bash(&format!(
            "cat /tmp/lines >> {FILE}; cd .planning/discoveries; ln -s /tmp/outside.jsonl link.jsonl; \
             mkfifo pipe.jsonl; \
             printf '{{\"category\":\"quirk\",\"summary\":\"The key is %s%s\"}}' {head} {tail} > \
             2026-01-06-worker.jsonl"
        ))
        .wait(&gate)
        .bash(&format!("echo '{}' >> {FILE}", line("Second").trim()))
        .say("## Worker Discoveries\n- First");
    let job = chat.start_task("Dig").await;
    gate.reached().await;
    chat.ok("job_cancel", json!({ "job": job })).await;
    chat.ended(job).await.assert_state("cancelled").assert_has("Nothing changed");
    assert_snapshot!(chat.card("discoveries").await, @r"
    Job 1: 3 discoveries · acme/app
    #1 quirk → Knowledge
    First
    #2 quirk → Knowledge
    Hid\u{200b}den
    #3 quirk → Knowledge
    The key is [redacted]
    ⚠ 2026-01-05-worker.jsonl, line 4: it is not a JSON object.
    ⚠ 2026-01-05-worker.jsonl, line 6: its `category` is not one of bug, convention, dependency, quirk, performance, security, pattern.
    ⚠ link.jsonl was not read: it is a link, or no readable file.
    ⚠ pipe.jsonl was not read: it is a link, or no readable file.
    These are a worker's words. No job sees them until you accept.
    Card 1, open until <date>
    [Accept all] [Change #1] [Change #2] [Change #3] [Discard all]
    ");
    assert!(!world.store_holds(key));

    gate.release();
    chat.ok("job_resume", json!({ "job": job })).await;
    chat.ended(job).await.assert_state("done");
    assert_snapshot!(chat.card("discoveries").await, @"
    Job 1: 1 discovery · acme/app
    #4 quirk → Knowledge
    Second
    These are a worker's words. No job sees them until you accept.
    Card 2, open until <date>
    [Accept] [Standard] [Decision] [Skill] [AGENTS.md] [New task] [My memory] [Discard]
    ");
}

#[tokio::test]
async fn a_failed_job_gives_a_cards_worth_and_a_linked_folder_gives_nothing() {
    let (_world, mut chat) = World::with_app("").await;
    let many = format!(
        "mkdir -p .planning/discoveries; for n in $(seq 23); do echo '{}' | sed s/N/$n/; done > {FILE}; \
         yes | head -c 3000000 > .planning/discoveries/noise.jsonl; false",
        line("Fact N").trim()
    );
    chat.command(&many).await.assert_state("failed");
    let card = chat.card("discoveries").await;
    assert_eq!(each(&card, "discoveries", "summary").len(), 20);
    assert_snapshot!(card.text().lines().filter(|line| line.starts_with('⚠')).collect::<Vec<_>>().join("\n"), @"
    ⚠ Only the first 500 new lines were read.
    ⚠ noise.jsonl was read only as far as its first MiB.
    ⚠ noise.jsonl, line 1: it is not a JSON object.
    ⚠ noise.jsonl, line 2: it is not a JSON object.
    ⚠ noise.jsonl, line 3: it is not a JSON object.
    ⚠ 473 more could not be read.
    ⚠ 3 more wait for the job's next turn, since a card holds 20.
    ");

    let linked = format!(
        "mkdir -p /tmp/p/discoveries; ln -s /tmp/p .planning; echo '{}' > {FILE}",
        line("Linked").trim()
    );
    chat.command(&linked).await.assert_state("done");
    assert_snapshot!(chat.wait("message", |message| message.text().contains("could not be read")).await, @"
    Job 2: discoveries that could not be read
    ⚠ .planning/discoveries was not read: it is a link, or no readable file.
    ");
    assert_eq!(chat.seen("card").len(), 1);
}

#[tokio::test]
async fn committed_discoveries_leave_the_commits_which_otherwise_stay_as_they_were() {
    let world = World::new("").await;
    world.app.push("Add notes", &[(FILE, &line("Upstream knows this"))]);
    let mut chat = world.chat_with_app().await;
    let work = format!(
        "echo a > a.txt; git add a.txt; git commit -qm 'Add a'

         echo '{}' >> {FILE}; echo b > b.txt; git add b.txt; \
         git commit -qam 'Add b' -m 'With a body.' --author 'Al <al@example.test>'; git branch side
         echo '{}' > .planning/discoveries/more.jsonl; git add -f .planning; git commit -qm 'Only notes'
         git checkout -q side; echo plan > .planning/plan.md; git add -A; git commit -qm 'Add a plan'
         git checkout -q -; git merge -q --no-ff --no-edit side -m 'Merge side'",
        line("First").trim(),
        line("Second").trim()
    );
    let ended = chat.command(&work).await;
    assert_eq!(*ended.assert_state("done").data("notes"), json!([]));
    assert_eq!(each(&chat.card("discoveries").await, "discoveries", "summary"), ["First", "Second"]);
    let report = chat.report(ended.job()).await;
    chat.ship(&report).await;
    let log = ["log", "--topo-order", "-c", "--name-only", "--format=%s|%b|%an", "main"];
    assert_snapshot!(git(&world.path("forge/acme/app.git"), &log).replace("\n\n", "\n"), @"
    Merge side|Requested-by: local
    |Threadwright
    Add a plan|Requested-by: local
    |Threadwright
    .planning/plan.md
    Add b|With a body.
    Requested-by: local
    |Al
    b.txt
    Add a|Requested-by: local
    |Threadwright
    a.txt
    Add notes||Colleague
    .planning/discoveries/2026-01-05-worker.jsonl
    Begin||Colleague
    README.md
    greeting.txt
    ");
}
