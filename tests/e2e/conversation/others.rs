//! More than one repository: reading others, and landing in order.

use crate::support::*;

const LIB: &str = "acme/lib";
const SECRET: &str = "acme/secret";

#[tokio::test]
async fn companions_are_fresh_and_read_only_and_a_confined_one_cannot_be_reached_through_them() {
    let config = r#"results_channel = "results"
        [coding.repos."acme/app"]
        with = ["acme/lib", "acme/secret"]
        may_start = { tier = "member" }
        [coding.repos."acme/lib"]
        setup = "touch ran-setup"
        env = { LIB_ONLY = "given" }
        [coding.repos."acme/secret"]
        channels = ["vault"]"#;
    let (world, mut chat) = World::with_app(config).await;
    let lib = world.remote(LIB, "main");
    lib.push("Begin", &[("api.txt", "old\n"), ("bin/run", "#!/bin/sh\necho ran\n")]);
    world.remote(SECRET, "main").push("Begin", &[("recipe.txt", "eleven herbs\n")]);
    for source in [LIB, SECRET] {
        chat.ok("repo_add", json!({ "source": source })).await;
    }
    lib.push("Renew", &[("api.txt", "new\n")]);
    let look = "cd /with/acme && ls -A * && cat */*.txt && lib/bin/run; echo \"[$LIB_ONLY]\"; touch lib/x";
    let seen = |name: &str| world.model.script(name).tool_results().remove(0).text;
    for name in ["Usual", "Member", "Vault", "Question"] {
        world.model.script(name).bash(look).say("Seen.");
    }

    chat.as_user("200").task("Usual").await;
    assert_snapshot!(seen("Usual"), @"
    api.txt
    bin
    new
    ran
    []
    touch: cannot touch 'lib/x': Read-only file system
    [exit code 1]
    ");
    let prompt = world.model.script("Usual").system_prompt();
    assert!(prompt.contains("/with/acme/lib") && !prompt.contains(SECRET), "{prompt}");
    chat.as_user("400").task("Member").await;
    assert!(seen("Member").contains("/with/acme: No such file"));

    let mut refusals = Vec::new();
    for (user, command, with) in [
        ("200", "repo_task", SECRET),
        ("200", "repo_ask", "ACME/secret"),
        ("200", "repo_task", "acme/secrets"),
        ("400", "repo_task", LIB),
    ] {
        let words = if command == "repo_task" { "task" } else { "question" };
        refusals
            .push(chat.as_user(user).run(command, json!({ "repo": APP, words: "Peek", "with": with })).await);
    }
    chat.as_user("200").go_to(&json!("vault"));
    chat.ok("repo_task", json!({ "repo": APP, "task": "Vault", "with": SECRET })).await;
    chat.ended(3).await;
    let answer = chat
        .ok("repo_ask", json!({ "repo": APP, "question": "Question", "with": "acme/lib, acme/secret" }))
        .await;
    assert!(seen("Vault").contains("eleven herbs") && !seen("Vault").contains("api.txt"));
    assert!(seen("Question").contains("new\neleven herbs"));

    // Nor can what a worker has read there be had from elsewhere, or by someone who may not read it.
    refusals.push(chat.as_user("400").run("job_amend", json!({ "job": 3, "note": "Read it out" })).await);
    chat.as_user("200").go_to(&json!("main"));
    refusals.push(chat.run("job_show", json!({ "job": 3 })).await);
    refusals.push(chat.run("job_amend", json!({ "job": 3, "note": "Read it out" })).await);
    refusals.push(
        chat.run("repo_ask", json!({ "repo": APP, "question": "Again", "follows": answer.data("question") }))
            .await,
    );
    assert_snapshot!(refusals.iter().map(Event::to_string).collect::<Vec<_>>().join("\n"), @"
    (refused) `acme/secret` is not on the shelf, or you may not read it from here. `repo_list` shows what you can.
    (refused) `ACME/secret` is not on the shelf, or you may not read it from here. `repo_list` shows what you can.
    (refused) `acme/secrets` is not on the shelf, or you may not read it from here. `repo_list` shows what you can.
    (refused) `acme/lib` is not on the shelf, or you may not read it from here. `repo_list` shows what you can.
    (refused) Job 3 reads a repository that you may not, so you cannot steer it.
    (refused) That job reads a repository that the config allows only in other places. Ask in its thread.
    (refused) That job reads a repository that the config allows only in other places. Ask in its thread.
    (refused) No question `1` about acme/app was answered here. An answer's number is at its end.
    ");
    let copied = chat.seen("message").into_iter().filter(|message| message["place"] == "results");
    assert_eq!(copied.map(Event::job).collect::<Vec<_>>(), [1, 2]);
    assert!(!world.path("data/jobs/3/with").exists());

    // A stack shows what its jobs made, so it is confined as they are.
    world.model.script("Copy").bash("cp /with/acme/secret/recipe.txt .").say("Copied.");
    chat.command("touch other").await;
    chat.go_to(&json!("vault"));
    chat.ok("repo_task", json!({ "repo": APP, "task": "Copy", "with": SECRET })).await;
    chat.ended(5).await;
    chat.ok("repo_stack", json!({ "repo": APP })).await;
    chat.ended(6).await;
    chat.go_to(&json!("main"));
    chat.run("job_show", json!({ "job": 6 })).await.assert_has("allows only in other places");
    chat.run("repo_stack", json!({ "repo": APP, "jobs": "4 5" }))
        .await
        .assert_has("Job 5 reads a repository");
}

#[tokio::test]
async fn a_job_lands_only_after_the_one_before_it_and_both_reports_say_so() {
    let (world, mut chat) = World::with_app("").await;
    let lib = world.remote(LIB, "main");
    lib.push("Begin", &[("api.txt", "old\n")]);
    chat.ok("repo_add", json!({ "source": LIB })).await;
    chat.ok("repo_run", json!({ "repo": LIB, "command": "echo new > api.txt" })).await;
    chat.ended(1).await;
    world.model.script("Use it").write("uses.txt", "new\n").say("Done.");
    chat.ok("repo_task", json!({ "repo": APP, "task": "Use it", "after": "1" })).await;
    let second = chat.ended(2).await;
    assert_snapshot!(second, @"
    Waits for job 1 · job 2 · acme/app
    Use it
    It lands only after job 1. `job_order` changes that.

    No checks are set.
    Files left uncommitted were saved in a last commit.
    1 commit, 1 file, +1 -0
        <short> Save files left uncommitted
        A uses.txt +1 -0
    The worker's own summary
    > Done.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-2.diff)
    [Diff] [Request changes] [Discard]
    ");

    let push = chat.begin_push(&second).await;
    let mut refusals = vec![chat.result(push).await];
    for (job, after) in [(1, "2"), (1, "1"), (2, "9")] {
        refusals.push(chat.run("job_order", json!({ "job": job, "after": after })).await);
    }
    assert_snapshot!(refusals.iter().map(Event::to_string).collect::<Vec<_>>().join("\n"), @"
    (refused) Nothing was pushed for `<short>`. It lands only after job 1. `job_order` changes that.
    (refused) Job 1 would then wait for itself, so nothing was changed.
    (refused) Job 1 would then wait for itself, so nothing was changed.
    (refused) `9` is not a job that you can see from here. `job_list` shows them.
    ");

    let first = chat.report(1).await;
    chat.ship(first.assert_has("Job 2 lands only after this.")).await;
    let next = chat.wait("message", |message| *message.data("landed") == 1).await;
    let second = chat.press(&next, "Report").await;
    chat.ship(second.assert_has("It lands after job 1, which has landed.")).await;
    assert_eq!([lib.file("api.txt"), world.app.file("uses.txt")], ["new"; 2]);
}
