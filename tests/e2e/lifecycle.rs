//! A job's way through its phases, when people, restarts and failures come at awkward moments.

use rusqlite::Connection;
use scripted_model::Gate;

use crate::support::*;

fn store(world: &World) -> Connection {
    Connection::open(world.path("data/threadwright.db")).unwrap()
}

#[tokio::test]
async fn a_persons_message_during_checks_reaches_the_worker_however_it_begins() {
    let (world, mut chat) = World::with_app("[coding.repos.\"acme/app\"]\nchecks = [\"sleep 3\"]").await;
    let script = world.model.script("Greet").write("greeting.txt", "Hello\n").say("Done.").say("Noted.");
    chat.start_task("Greet").await;
    chat.progress(1, "check: sleep 3").await;
    chat.ok("job_amend", json!({ "job": 1, "note": "From the host: say who you are" })).await;
    chat.ended(1).await.assert_has("Done.");
    chat.ended(1).await.assert_has("Noted.");
    assert_eq!(script.user_texts().last().unwrap(), "From the host: say who you are");
}

#[tokio::test]
async fn a_job_that_waits_for_a_person_lends_its_slot_and_gets_it_back_first() {
    let (world, mut chat) = World::with_app("[coding.limits]\nhost = 1").await;
    let asker = world.model.script("Ask").ask("Which one?", &["This", "That"]).say("Thanks.");
    let working = Gate::new();
    world.model.script("Work").wait(&working).say("Done.");
    chat.start_task("Ask").await;
    let question = chat.card("question").await;
    chat.start_task("Work").await;
    working.reached().await;
    chat.start_command("true").await;

    chat.answer(&question, "1").await;
    chat.progress(1, "Answered, and next in line for a slot").await;
    assert_eq!(asker.requests().len(), 1);
    working.release();
    chat.ended(3).await;
    let ended = chat.seen("message").into_iter().filter(|message| message.data("state").is_string());
    assert_eq!(ended.map(Event::job).collect::<Vec<_>>(), [2, 1, 3]);
}

#[tokio::test]
async fn restarts_do_not_park_a_job_that_only_waits_on_a_card() {
    let (world, mut chat) = World::with_app("").await;
    world.model.script("Ask").ask("Which one?", &["This", "That"]).say("Thanks.");
    chat.start_task("Ask").await;
    let question = chat.card("question").await;
    for _ in 0..7 {
        chat.kill().await;
        chat = world.chat().await;
        chat.progress(1, "").await;
    }
    chat.answer(&question, "1").await;
    chat.ended(1).await.assert_state("done");
}

#[tokio::test]
async fn thanks_in_a_shipped_jobs_thread_leave_it_shipped() {
    let (world, mut chat) = World::with_app("").await;
    world.model.script("Greet").write("greeting.txt", "Hello\n").say("Done.").say("You are welcome.");
    let ended = chat.task("Greet").await;
    let report = chat.report(1).await;
    chat.ship(&report).await;
    chat.go_to(&ended["place"]).send(json!({ "text": "thanks!" })).await;
    assert_snapshot!(chat.ended(1).await, @"
    Job 1 done · acme/app
    Nothing changed since it shipped.
    The worker's own summary
    > You are welcome.
    Used: <tokens>
    ");
    let listed = chat.ok("job_list", json!({})).await;
    listed.assert_has("Job 1 · acme/app · Pushed");
    assert_eq!(listed.data("jobs")[0]["sha"], report.sha());
}

#[tokio::test]
async fn a_stack_can_be_reported_after_one_of_its_jobs_has_shipped_alone() {
    let (world, mut chat) = World::with_app("").await;
    chat.command("echo one > one.txt").await;
    chat.command("echo two > two.txt").await;
    let stack = chat.ok("repo_stack", json!({ "repo": APP })).await.job();
    chat.ended(stack).await;
    // After an update, the commit that was stacked is in the job's folder alone.
    world.app.push("Move on", &[("other.txt", "other\n")]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    let report = chat.ended(1).await;
    chat.ship(&report).await;
    chat.ok("repo_list", json!({ "fetch": true })).await;
    chat.stop().await;

    let mut chat = world.chat().await;
    until("the sweep is over", || !world.path("data/jobs/1").exists()).await;
    chat.report(stack).await;
    chat.ok("job_update", json!({ "job": stack })).await;
    let report = chat.ended(stack).await;
    chat.ship(&report).await;
    assert_eq!([world.app.file("one.txt"), world.app.file("two.txt")], ["one", "two"]);
}

#[tokio::test]
async fn stop_does_not_wait_for_a_silent_remote() {
    let mut world = World::new("").await;
    let silent = world.path("silent");
    let asked = world.path("asked");
    let ssh = format!(
        "#!/bin/sh\n[ -e {} ] && touch {} && exec sleep 600\nfor last; do :; done\nexec sh -c \"$last\"\n",
        silent.display(),
        asked.display()
    );
    let ssh = world.write("ssh", &ssh);
    world.env.push(("GIT_SSH_COMMAND".into(), ssh.display().to_string()));
    world.configure("[coding.repos.\"acme/app\"]\nchecks = [\"true\"]");
    let mut chat = world.chat().await;
    let source = format!("ssh://localhost{}", world.app.bare.display());
    chat.ok("repo_add", json!({ "source": source, "name": APP })).await;
    chat.command("echo Hello > greeting.txt").await;

    world.write("silent", "");
    chat.ok("job_check", json!({ "job": 1 })).await;
    until("the closing report asks the remote", || asked.exists()).await;
    chat.ok("job_cancel", json!({ "job": 1 })).await;
    chat.ended(1).await.assert_state("cancelled").assert_has("1 commit");
    assert!(!chat.log().contains("without its report"), "{}", chat.log());
}

#[tokio::test]
async fn a_push_whose_outcome_cannot_be_stored_does_not_lock_its_job() {
    let (world, mut chat) = World::with_app("").await;
    let report = chat.reported("echo Hello > greeting.txt").await;
    let trigger = "CREATE TRIGGER broken BEFORE INSERT ON audit WHEN NEW.action = 'push.landed'
                   BEGIN SELECT raise(ABORT, 'broken'); END";
    store(&world).execute_batch(trigger).unwrap();
    assert_snapshot!(chat.press(&report, "Push").await, @"(refused) The outcome of the push could not be stored. `repo_report` finds out whether it landed. The bot's store failed: broken");
    chat.run("repo_report", json!({ "job": 1 })).await.assert_has("already has the commits of job 1");
    chat.ok("job_list", json!({})).await.assert_has("Job 1 · acme/app · Pushed");
}

#[tokio::test]
async fn a_worker_does_not_go_on_without_messages_that_cannot_be_read() {
    let (world, mut chat) = World::with_app("").await;
    let thinking = Gate::new();
    let script = world.model.script("Greet").wait(&thinking).bash("true").say("Done.");
    chat.start_task("Greet").await;
    thinking.reached().await;
    chat.ok("job_amend", json!({ "job": 1, "note": "Leave the README alone" })).await;
    store(&world).execute_batch("UPDATE job_inbox SET files = 'damaged'").unwrap();
    thinking.release();
    chat.ended(1).await.assert_state("failed").assert_has("The bot's store failed");
    assert_eq!(script.requests().len(), 1);
}

#[tokio::test]
async fn a_repository_that_is_being_removed_takes_no_work_and_a_restart_finishes_the_removal() {
    let (world, mut chat) = World::with_app("").await;
    // A real removal is over too soon to be caught in the middle.
    store(&world).execute_batch("INSERT INTO removals VALUES ('acme/app')").unwrap();
    let refused = chat.run("repo_run", json!({ "repo": APP, "command": "true" })).await;
    assert_snapshot!(refused, @"(refused) acme/app is being taken off the shelf. Once it is gone, `repo_add` can add it again.");
    chat.kill().await;

    world.chat().await.ok("repo_list", json!({})).await.assert_has("The shelf is empty");
}
