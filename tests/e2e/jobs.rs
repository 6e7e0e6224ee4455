//! Starting, queueing, stopping and steering jobs.

use scripted_model::Gate;

use crate::support::*;

#[tokio::test]
async fn jobs_run_side_by_side_from_the_fresh_tip_in_workspaces_of_their_own() {
    let (world, mut chat) = World::with_app("").await;
    let tip = world.app.push("Newer", &[]);
    let gates = [Gate::new(), Gate::new()];
    for (name, gate) in ["one", "two"].into_iter().zip(&gates) {
        world.model.script(name).write(name, "").wait(gate).say("Done.");
        chat.start_task(name).await;
    }
    for gate in &gates {
        gate.reached().await;
    }
    gates.iter().for_each(Gate::release);
    for (job, name) in [(1, "one"), (2, "two")] {
        chat.ended(job).await;
        let report = chat.report(job).await;
        assert_eq!(report.data("base"), &json!(tip));
        assert_eq!(
            report.data("files"),
            &json!([{ "path": name, "status": "added", "added": 0, "removed": 0 }])
        );
    }
}

#[tokio::test]
async fn past_a_limit_jobs_queue_and_show_their_place() {
    for (key, limit) in
        [("host", "bot"), ("repository", "repository"), ("channel", "channel"), ("person", "person")]
    {
        let (world, mut chat) = World::with_app(&format!("[coding.limits]\n{key} = 1\nqueue = 2")).await;
        let working = scripted_model::Gate::new();
        world.model.script("Work").wait(&working).say("Done.");
        chat.start_task("Work").await;
        working.reached().await;
        chat.start_command("true").await;
        chat.start_command("true").await;
        chat.progress(3, &format!("Queued, number 2 in line: this {limit} is at its limit of jobs.")).await;
        chat.run("repo_run", json!({ "repo": APP, "command": "true" }))
            .await
            .assert_has("The queue is full (2 jobs)");
        chat.ok("job_cancel", json!({ "job": 2 })).await;
        chat.ended(2).await.assert_state("cancelled");
        chat.progress(3, "number 1 in line").await;
        working.release();
        chat.ended(3).await.assert_state("done");
    }
}

#[tokio::test]
async fn stop_is_confirmed_when_every_process_is_gone_and_a_follow_up_finds_the_work() {
    let (world, mut chat) = World::with_app("").await;
    let name = format!("{}$((1 + 1))", world.marker());
    let stubborn = format!(
        "trap '' TERM INT HUP; echo kept > work.txt; \
         (exec -a {name} sleep 600) & setsid bash -c \"exec -a {name} sleep 600\"; wait"
    );
    let script = world.model.script("Hang").bash(&stubborn).bash("cat work.txt").say("Done.");
    chat.start_task("Hang").await;
    until("both sleep", || processes_with(&format!("{}2\0", world.marker())) == 2).await;
    let progress = chat.progress(1, "trap").await;
    assert_snapshot!(chat.press(&progress, "Stop").await, @"Job 1 is stopped. Nothing of it is running, and its work is kept.");
    assert_eq!(processes_with(&world.marker()), 0);
    let ended = chat.ended(1).await;
    assert_snapshot!(ended, @"
    Stopped, with work saved · job 1 · acme/app
    Hang
    This is what it had when it broke off. Resume goes on from there.

    Stopped by @local. Nothing is running, and the work is kept.
    No checks are set.
    Files left uncommitted were saved in a last commit.
    ⚠ The job was stopped, so the bot's commit was made without hooks.
    1 commit, 1 file, +1 -0
        <short> Save files left uncommitted
        A work.txt +1 -0
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Resume] [Push] [Diff] [Request changes] [Discard]
    ");

    chat.go_to(&ended["place"]).send(json!({ "text": "Go on" })).await;
    chat.ended(1).await.assert_state("done");
    assert_eq!(script.tool_results()[1].text, "kept");
    assert_eq!(script.user_texts(), ["Hang", "Go on"]);
}

#[tokio::test]
async fn stop_does_not_wait_behind_an_open_card() {
    let (_world, mut chat) = World::with_app("").await;
    chat.start_command("touch ran; git reset --hard").await;
    let card = chat.card("hold").await;
    chat.progress(1, "Waiting for a person").await;
    chat.ok("job_cancel", json!({ "job": 1 })).await;
    chat.ended(1).await.assert_state("cancelled").assert_has("Nothing changed");
    assert_eq!(chat.answer(&card, "approve").await["state"], "void");
}

#[tokio::test]
async fn the_work_limit_ends_a_job_and_keeps_its_work() {
    let (_world, mut chat) = World::with_app("work_limit = \"10s\"").await;
    assert_snapshot!(chat.command("touch kept; sleep 600").await, @"
    The job failed, with work saved · job 1 · acme/app
    $ touch kept; sleep 600
    This is what it had when it broke off. Resume goes on from there.

    It reached the work limit of <time>. Resume gives it that much time again. To allow more, raise `coding.work_limit`.
    No checks are set.
    Files left uncommitted were saved in a last commit.
    1 commit, 1 file, +0 -0
        <short> Save files left uncommitted
        A kept +0 -0
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Resume] [Push] [Diff] [Request changes] [Discard]
    ");
}

#[tokio::test]
async fn waiting_for_a_person_is_not_work() {
    let (_world, mut chat) = World::with_app("work_limit = \"10s\"").await;
    chat.start_command("git reset --hard; touch done").await;
    let card = chat.card("hold").await;
    // A second job measures out the limit, while the first waits.
    chat.command("sleep 600").await.assert_has("work limit");
    chat.answer(&card, "approve").await;
    chat.ended(1).await.assert_state("done");
}

#[tokio::test]
async fn a_failed_command_shows_its_output_and_keeps_its_files() {
    let (_world, mut chat) = World::with_app("").await;
    assert_snapshot!(chat.command("touch half; seq 40; exit 3").await, @"
    The job failed, with work saved · job 1 · acme/app
    $ touch half; seq 40; exit 3
    This is what it had when it broke off. Resume goes on from there.

    The command failed (exit code 3).
    No checks are set.
    Files left uncommitted were saved in a last commit.
    1 commit, 1 file, +0 -0
        <short> Save files left uncommitted
        A half +0 -0
    The command printed
        26
        27
        28
        29
        30
        31
        32
        33
        34
        35
        36
        37
        38
        39
        40
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    (file output.txt)
    [Resume] [Push] [Diff] [Request changes] [Discard]
    ");
}

#[tokio::test]
async fn a_base_branch_is_where_the_job_starts_and_ships() {
    let (world, mut chat) = World::with_app("").await;
    world.app.git(&["branch", "release"]);
    let main = world.app.push("Newer", &[]);
    chat.ok("repo_run", json!({ "repo": APP, "command": "touch fix", "base": "release" })).await;
    chat.ended(1).await;
    let report = chat.report(1).await;
    chat.ship(&report).await;
    assert_eq!((world.app.git(&["rev-parse", "release"]).as_str(), world.app.tip()), (report.sha(), main));
    assert_snapshot!(chat.run("repo_run", json!({ "repo": APP, "command": "true", "base": "nowhere" })).await, @"(refused) No branch, tag or commit is called `nowhere`. Check the spelling, and that it has been pushed.");
}

#[tokio::test]
async fn a_message_after_shipping_goes_on_from_the_new_tip() {
    let (world, mut chat) = World::with_app("").await;
    world.model.script("Add").write("one", "1").say("Done.").write("two", "2").say("Done.");
    let ended = chat.task("Add").await;
    let report = chat.report(1).await;
    chat.ship(&report).await;
    let tip = world.app.push("Other work", &[]);
    chat.go_to(&ended["place"]).send(json!({ "text": "And another" })).await;
    chat.ended(1).await;
    let report = chat.report(1).await;
    assert_eq!(report.assert_has("1 commit, 1 file").data("base"), &json!(tip));
}

#[tokio::test]
async fn discarded_work_can_be_had_back_or_taken_to_ones_own_clone() {
    let (world, mut chat) = World::with_app("").await;
    let report = chat.reported("echo Hello > greeting.txt").await;
    assert_snapshot!(chat.press(&report, "Discard").await, @"Job 1 is discarded. `job_resume` brings its commits back.");
    until("the workspace is removed", || !world.path("data/jobs/1/sandbox-0").exists()).await;
    assert_eq!(chat.press(&report, "Push").await["ok"], false);

    let export = chat.ok("job_export", json!({ "job": 1 })).await;
    assert_snapshot!(export, @"
    Job 1 · acme/app
    In an up-to-date clone, this makes a branch of the job's commits:
        git fetch job-1.bundle refs/threadwright/job:job-1
    On the bot's machine the file is `<world>/data/jobs/1/job-1.bundle`
    (file job-1.bundle)
    ");
    let refspec = format!("{}:job-1", export.data("ref").as_str().unwrap());
    git(&world.app.clone, &["fetch", export.data("path").as_str().unwrap(), &refspec]);
    assert_eq!(git(&world.app.clone, &["rev-parse", "job-1"]), report.sha());

    chat.ok("job_resume", json!({ "job": 1 })).await;
    let again = chat.ended(1).await;
    assert_eq!(chat.ship(&again).await.sha(), report.sha());
}

#[tokio::test]
async fn a_task_past_the_limit_is_refused_at_once() {
    let (world, mut chat) = World::with_app("").await;
    let script = world.model.script("é").say("Done.");
    chat.task(&"é".repeat(100_000)).await.assert_state("done");
    assert_eq!(script.user_texts()[0].chars().count(), 100_000);
    assert_snapshot!(chat.run("repo_task", json!({ "repo": APP, "task": "é".repeat(200_000) })).await, @"(refused) `task` has 200000 characters, and the most is 100000. Shorten it.");
}

#[tokio::test]
async fn resuming_a_job_whose_command_had_ended_does_not_run_it_again() {
    let (world, mut chat) = World::with_app("[coding.repos.\"acme/app\"]\nchecks = [\"sleep 600\"]").await;
    chat.start_command("echo bump >> version").await;
    chat.progress(1, "check: sleep").await;
    chat.ok("job_cancel", json!({ "job": 1 })).await;
    let stopped = chat.ended(1).await;
    chat.stop().await;
    world.configure("");
    let mut chat = world.chat().await;
    chat.press(&stopped, "Resume").await;
    assert_eq!(chat.wait("message", |event| event.data("state") == "done").await.sha(), stopped.sha());
}
