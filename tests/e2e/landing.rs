//! Landing behind a branch that has moved.

use crate::support::*;

/// Five finished jobs from one base, of which 2 and 4 conflict.
async fn five_jobs() -> (World, Chat) {
    let (world, mut chat) =
        World::with_app("[coding.repos.\"acme/app\"]\nchecks = [\"! grep '<<<<' greeting.txt\"]").await;
    let resolve = "echo 'Hello and Hi' > greeting.txt; git add -A; git rebase --continue";
    for phrase in ["echo Hi", "stacks the commits"] {
        world.model.script(phrase).bash(resolve).say("I kept both greetings.");
    }
    for command in ["touch a", "echo Hello > greeting.txt", "touch c", "echo Hi > greeting.txt", "touch e"] {
        chat.start_command(command).await;
    }
    for job in 1..=5 {
        chat.ended(job).await.assert_state("done");
    }
    (world, chat)
}

fn assert_all_landed_in_a_line(world: &World) {
    let subjects = [
        "Run touch e",
        "Run echo Hi > greeting.txt",
        "Run touch c",
        "Run echo Hello > greeting.txt",
        "Run touch a",
        "Begin",
    ];
    assert_eq!(world.app.subjects(), subjects);
    assert_eq!(world.app.file("greeting.txt"), "Hello and Hi");
}

#[tokio::test]
async fn five_jobs_land_one_by_one() {
    let (world, mut chat) = five_jobs().await;
    for job in 1..=5 {
        let mut report = chat.report(job).await;
        if job > 1 {
            chat.press(&report, "Update").await;
            report = chat.ended(job).await;
            assert_eq!(report.assert_has("Checks passed").data("same_patch"), job != 4);
        }
        if job == 4 {
            assert_snapshot!(report, @"
            Checks passed, but the update changed it · job 4 · acme/app
            $ echo Hi > greeting.txt
            Read the diff before you push it to `main`.

            ⚠ Updated, and the patch itself has changed.
            Checks passed
            ✓ `! grep '<<<<' greeting.txt` exit code 0, <time>
            1 commit, 1 file, +1 -1
                <short> Run echo Hi > greeting.txt
                M greeting.txt +1 -1
            The worker's own summary
            > I kept both greetings.
            Commit `<sha>` on `<short>`
            To `main` at `<world>/forge/acme/app.git`
            Used: <tokens>
            (file job-4.diff)
            [Push] [Diff] [Request changes] [Discard]
            ");
        }
        chat.ship(&report).await;
        assert_eq!(world.app.tip(), report.sha());
    }
    assert_all_landed_in_a_line(&world);
}

#[tokio::test]
async fn five_jobs_land_as_a_stack_with_one_approval() {
    let (world, mut chat) = five_jobs().await;
    let list = chat.ok("job_list", json!({})).await;
    let stack = chat.press(&list, "Land all").await.job();
    let report = chat.ended(stack).await;
    chat.ship(report.assert_has("Checks passed")).await;
    assert_eq!(world.app.tip(), report.sha());
    assert_all_landed_in_a_line(&world);
    let listed = chat.ok("job_list", json!({})).await;
    let shipped = listed.data("jobs").as_array().unwrap().iter().filter(|job| job["fate"] == "shipped");
    assert_eq!(shipped.count(), 6, "{}", listed.data("jobs"));
}

#[tokio::test]
async fn a_moved_branch_is_told_and_an_update_voids_the_old_card() {
    let (world, mut chat) = World::with_app("").await;
    let old = chat.reported("touch one").await;
    chat.begin_push(&old).await;
    let card = chat.card("push").await;
    world.app.push("Newer", &[("newer", "")]);
    assert_snapshot!(chat.report(1).await, @"
    Needs an update first · job 1 · acme/app
    $ touch one
    The remote tip of `main` has moved since job 1 began, so the push would not be a fast-forward. `job_update` rebases it.

    No checks are set.
    1 commit, 1 file, +0 -0
        <short> Run touch one
        A one +0 -0
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Update] [Diff] [Request changes] [Discard]
    ");
    let void = chat.wait("card_settled", |settled| settled["card"] == card["card"]).await;
    void.assert_has("Void. A newer report has replaced this one.");
}

#[tokio::test]
async fn conflicts_with_no_model_change_nothing() {
    let world = World::new("").await;
    world.configure_without_model("");
    let mut chat = world.chat_with_app().await;
    let before = chat.command("echo Hi > greeting.txt").await;
    world.app.push("Greet", &[("greeting.txt", "Hello\n")]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    let failed = chat.ended(1).await;
    assert_eq!(failed.assert_state("failed").assert_has("These files conflict").sha(), before.sha());
}

#[tokio::test]
async fn a_revert_is_a_new_commit_through_the_same_gate() {
    let (world, mut chat) = World::with_app("").await;
    let report = chat.reported("echo Hi > greeting.txt").await;
    chat.ship(&report).await;
    world.app.push("Newer", &[("newer", "kept")]);
    let job = chat.ok("job_revert", json!({ "job": 1 })).await.job();
    let revert = chat.ended(job).await;
    assert_eq!(world.app.file("greeting.txt"), "Hi");
    chat.ship(&revert).await;
    assert_eq!([world.app.file("greeting.txt"), world.app.file("newer")], ["Helo", "kept"]);
    assert_snapshot!(stable(world.app.git(&["log", "-1", "--format=%B"])), @r#"
    Revert "Run echo Hi > greeting.txt"

    This reverts commit <sha>.

    That was job 1.

    Requested-by: local
    "#);
}

#[tokio::test]
async fn an_update_in_which_the_worker_drops_the_job_changes_nothing() {
    let (world, mut chat) = World::with_app("[policy.risks]\ndestructive = \"allow\"").await;
    let script = world.model.script("echo Hi").bash("git rebase --skip").say("Skipped.").say("I see.");
    let before = chat.command("echo Hi > greeting.txt; touch other").await;
    world.app.push("Greet", &[("greeting.txt", "Hello\n")]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    assert_eq!(chat.ended(1).await.assert_has("The worker dropped all of job 1").sha(), before.sha());
    chat.ok("job_amend", json!({ "job": 1, "note": "What now?" })).await;
    assert_eq!(chat.ended(1).await.sha(), before.sha());
    assert!(script.user_texts().concat().contains("the update was undone"));
}

#[tokio::test]
async fn a_message_starts_a_failed_stack_again_and_a_job_that_is_left_out_stays_unshipped() {
    let (world, mut chat) = World::with_app("").await;
    let resolve = "git rm -qf b; echo Both > greeting.txt; git add -A; git rebase --continue";
    world
        .model
        .script("stacks the commits")
        .say("I give up.")
        .ask("Which one?", &[])
        .bash(resolve)
        .say("Done.");
    chat.command("echo Hello > greeting.txt").await;
    chat.command("echo Hi > greeting.txt; touch b").await;
    chat.ok("repo_stack", json!({ "repo": APP })).await;
    let failed = chat.ended(3).await;
    chat.go_to(&failed.assert_state("failed")["place"]).send(json!({ "text": "Try again" })).await;
    chat.card("question").await;
    chat.send(json!({ "text": "Both" })).await;

    let report = chat.ended(3).await;
    report.assert_has("Lacks a change of a stacked job, which will stay unshipped: `job 2: b`");
    let push = chat.begin_press(&report, "Push anyway").await;
    let card = chat.card("push").await;
    chat.answer(&card, "approve").await;
    assert_eq!(chat.result(push).await.sha(), world.app.tip());
    chat.ok("job_list", json!({}))
        .await
        .assert_has("Needs you (1)\n2. ")
        .assert_has("Job 1 · acme/app · Pushed");
}

#[tokio::test]
async fn a_stack_does_not_land_a_job_that_was_discarded_since() {
    let (world, mut chat) = World::with_app("").await;
    chat.command("touch a").await;
    chat.command("touch b").await;
    chat.ok("repo_stack", json!({ "repo": APP, "jobs": "1 2" })).await;
    let report = chat.ended(3).await;
    chat.ok("job_discard", json!({ "job": 2 })).await;
    chat.press(&report, "Push").await.assert_has("Job 2 was changed or discarded since it was stacked");
    assert_eq!(world.app.subjects(), ["Begin"]);
}
