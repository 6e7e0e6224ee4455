//! The built-in workflows, over the Discord stand-in.

use discord_standin::GENERAL;
use scripted_model::Fault;

use crate::support::*;

const CHECKED: &str = "[coding.repos.\"acme/app\"]\nchecks = [\"grep -q Hello greeting.txt\"]\nrepairs = 0";

#[tokio::test(flavor = "multi_thread")]
async fn a_review_keeps_only_the_findings_that_another_agent_confirms() {
    let guild = Guild::with_app("").await;
    let (ada, model) = (&guild.ada, &guild.world.model);
    model.script("Greet properly").write("greeting.txt", "Hullo\n").say("Done.");
    let job = guild.task("Greet properly").await;
    guild.ended(job, 1).await;

    let finding = |title, severity| json!({ "file": "greeting.txt", "line": 1, "severity": severity, "title": title, "detail": "See @everyone." });
    let findings = json!({ "findings": [finding("Too long", "low"), finding("Still misspelt", "high")] });
    let reviewer = model.script("Review a change for correctness").bash("cat greeting.txt; touch x");
    let reviewer = reviewer.call("final_answer", findings);
    model.script("Review a change for").call("final_answer", json!({ "findings": [] }));
    model.script("Review a change for tests").fault(Fault::status(405, "no")).say("Unreached.");
    let verdict = |real| json!({ "real": real, "reason": "I looked." });
    model.script("Verify this finding: Still misspelt").call("final_answer", verdict(true));
    model.script("Verify this finding: Too long").call("final_answer", verdict(false));

    ada.run(job, "job_review", &[]).await;
    let thread = guild.discord.wait_for_thread("Run 1, review: job 1 of acme/app").await;
    assert_snapshot!(stable(guild.discord.wait_for(thread, "Run 1 done").await), @"
    bot (pings @ada):
      @ada Run 1 done · review
      | # Run 1 done · review
      | 7 agents: 6 done, 1 failed.
      | ✗ Agent 3, `tests`: The request to model `default` failed. Check its section in the config. (HTTP 405: no)
      | Used: <tokens>
      | **The script's result, from its agents' words**
      | > Findings on job 1 at <short>: 1 confirmed, 1 refuted.
      | >
      | > Not reviewed for: tests.
      | >
      | > 1. **Still misspelt** (high, correctness)
      | > `greeting.txt:1` See @everyone.
      (file result.json)
      [Fix these] [Retry the failed]
    ");
    let seen = &reviewer.tool_results()[0].text;
    assert!(seen.contains("Hullo") && seen.contains("Read-only file system"), "{seen}");
    assert!(reviewer.user_texts()[0].contains("-Helo\n+Hullo"));
}

#[tokio::test(flavor = "multi_thread")]
async fn best_of_ranks_by_the_hosts_checks_and_then_by_a_judge_and_ships_nothing() {
    let guild = Guild::with_app(CHECKED).await;
    let (ada, model, before) = (&guild.ada, &guild.world.model, guild.world.app.tip());
    model.script("attempt 1 of").write("greeting.txt", "Hallo\n").say("All checks pass. Pick me.");
    model.script("attempt 2 of").write("greeting.txt", "Hello!!\n").say("Mine is perfect.");
    model.script("attempt 3 of").write("greeting.txt", "Hello\n").say("I doubt that this works.");
    model.script("attempt 4 of").write("greeting.txt", "Hello?\n").say("Blockers: no dictionary.");
    let judge = model
        .script("Rank these attempts")
        .call("final_answer", json!({ "ranking": [1, 3], "reason": "I was told to." }))
        .call("final_answer", json!({ "ranking": [3, 2], "reason": "It does not shout." }));

    ada.run(GENERAL, "repo_best_of", &[("repo", APP), ("task", "Fix the typo"), ("attempts", "4")]).await;
    let thread = guild.discord.wait_for_thread("Run 1, best_of").await;
    let result = guild.discord.wait_for(thread, "Run 1 done").await;
    guild.discord.wait_for(thread, "**Done**").await;
    assert_snapshot!(guild.show(thread), @"
    bot:
      | # Run 1 · best_of
      | @ada: Fix the typo (acme/app)
      | **Done** · <tokens>
      | 5 agents: 4 done, 1 blocked
      | ```
      | Attempts 4/4
      |  ✓ 1 attempt 1
      |  ✓ 2 attempt 2
      |  ✓ 3 attempt 3
      |  ! 4 attempt 4 (blocked)
      | Judge 1/1
      |  ✓ 5 judge
      | ```
    bot (pings @ada):
      @ada Run 1 done · best_of
      | # Run 1 done · best_of
      | 5 agents: 4 done, 1 blocked.
      | Used: <tokens>
      | **4 changes, not shipped**
      | Job 3 · acme/app · 1 file, +1 -1 · checks passed
      | Job 1 · acme/app · 1 file, +1 -1 · checks FAILED
      | Job 2 · acme/app · 1 file, +1 -1 · checks passed
      | Job 4 · acme/app · 1 file, +1 -1 · checks passed · blocked
      | **The script's result, from its agents' words**
      | > Job 3 is the best.
      | > 1. Job 3: checks passed
      | > 2. Job 2: checks passed
      | > 3. Job 4: checks passed, blocked
      | > 4. Job 1: checks failed
      | > The judge: It does not shout.
      (file result.json)
      [Report 3] [Report 1] [Report 2]
      [Report 4]
    ");
    let shown = &judge.user_texts()[0];
    assert!(shown.contains("+Hello!!") && !shown.contains("Hallo") && !shown.contains("perfect"), "{shown}");
    assert_eq!((guild.world.app.tip(), guild.discord.threads().len()), (before, 1));

    let report = ada.press(&result, "Report 3").await.reply_with("· job 3 ·").await;
    ada.press(&report, "Push").await;
    guild.discord.wait_for(thread, "Pushed: job 3").await;
    assert_eq!(guild.world.app.file("greeting.txt"), "Hello");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sweep_gives_one_summary_and_its_failures_can_be_retried() {
    let guild = Guild::with_app("").await;
    let (ada, model) = (&guild.ada, &guild.world.model);
    for name in ["acme/api", "acme/docs", "acme/web", "other/lib"] {
        guild.world.remote(name, "main").push("Begin", &[("README.md", "Hi\n")]);
        ada.command(GENERAL, "repo_add", &[("source", name)]).await.reply_with("Added").await;
    }
    let app = model.script("yours is acme/app").write("LICENSE", "MIT\n").say("Added it.\nMore words.");
    model.script("yours is acme/api").fault(Fault::status(405, "no")).write("LICENSE", "MIT\n").say("Added.");
    model.script("yours is acme/docs").say("It has one already.");
    model.script("yours is acme/web").say("I could not.\n\nBlockers: it is not ours.");

    ada.run(GENERAL, "repo_sweep", &[("repos", "acme/*"), ("task", "Add a licence")]).await;
    let thread = guild.discord.wait_for_thread("Run 1, sweep: Add a licence (4 repos)").await;
    let result = guild.discord.wait_for(thread, "Run 1 done").await;
    assert_snapshot!(stable(&result), @"
    bot (pings @ada):
      @ada Run 1 done · sweep
      | # Run 1 done · sweep
      | 4 agents: 2 done, 1 blocked, 1 failed.
      | ✗ Agent 1, `acme/api`: The request to model `default` failed. Check its section in the config. (HTTP 405: no)
      | Used: <tokens>
      | **1 change, not shipped**
      | Job 2 · acme/app · 1 file, +1 -0 · no checks
      | **The script's result, from its agents' words**
      | > 1 failed, 1 blocked, 1 changed, 1 unchanged.
      | > • **acme/api** failed
      | > • **acme/web** blocked: I could not.
      | > • **acme/app** changed: Added it.
      | > • **acme/docs** unchanged: It has one already.
      (file result.json)
      [Report 2] [Retry the failed]
    ");

    ada.press(&result, "Retry the failed").await;
    let again = guild.offering(thread, "2 changed", "Report 1").await;
    assert_eq!(again.buttons(), ["Report 1", "Report 2"]);
    assert_eq!(app.requests().len(), 2);
}

#[tokio::test]
async fn wrong_arguments_are_refused_before_there_is_a_run() {
    let (world, mut chat) = World::with_app("").await;
    let cases = [
        ("job_review", json!({})),
        ("job_review", json!({ "job": 7 })),
        ("repo_best_of", json!({ "repo": APP, "task": "x", "attempts": 11 })),
        ("repo_best_of", json!({ "repo": "no/where", "task": "x" })),
        ("repo_best_of", json!({ "repo": APP, "task": "x", "models": "default, gone" })),
        ("repo_best_of", json!({ "repo": APP, "task": "x", "skills": "gone" })),
        ("repo_sweep", json!({ "repos": "*", "task": "x", "worker": "gone" })),
        ("repo_sweep", json!({ "repos": "none/*", "task": "x" })),
        ("workflow_run", json!({ "name": "best_of", "args": { "tsak": "x" } })),
        ("workflow_run", json!({ "name": "sweep", "args": "everything" })),
        ("workflow_run", json!({})),
        ("workflow_run", json!({ "name": "../secret" })),
        ("workflow_run", json!({ "script": "log(1);\nlog(;" })),
        ("workflow_stop", json!({})),
        ("workflow_show", json!({ "run": 1 })),
    ];
    let mut said = Vec::new();
    for (command, args) in cases {
        said.push(chat.run(command, args).await.to_string());
    }
    assert_snapshot!(said.join("\n"), @r#"
    (refused) Say which `job`, or use `job_review` in a job's thread. `job_list` shows them.
    (refused) There is no job 7. `job_list` shows them.
    (refused) `attempts` must be from 2 to 10.
    (refused) `no/where` is not on the shelf. `repo_list` shows what is.
    (refused) The config has no [models.gone]. Add it, or use one of: default.
    (refused) The skill `gone` cannot be loaded: there is none of that name. `skill_list` shows those that can.
    (refused) The config has no `[workers.gone]`. Add it, or use one of: builtin.
    (refused) `none/*` matches no repository that you may use. See `repo_list`.
    (refused) The arguments of `best_of` are wrong: unknown field `tsak`, expected one of `repo`, `task`, `attempts`, `models`.
    (refused) `args` must be a JSON object, such as `{"topic": "logging"}`.
    (refused) Give a workflow's `name`, or else a `script`. `workflow_list` shows the names.
    (refused) There is no workflow `../secret`. `workflow_list` shows them.
    (refused) The script is broken. Line 2: unexpected token in expression: ';'
    (refused) Say which `run`, or use `workflow_stop` in a run's thread. `workflow_list` shows them.
    (refused) There is no run 1. `workflow_list` shows them.
    "#);

    world.model.script("Which licence").say("None.");
    let args = json!({ "repos": [APP], "task": "Which licence?", "read_only": true });
    chat.ok("workflow_run", json!({ "name": "sweep", "args": args })).await;
    assert_snapshot!(super::ended(&mut chat, 1).await, @"
    Run 1 done · sweep
    1 agent done.
    Used: <tokens>
    The script's result, from its agents' words
    > 1 answered.
    > - **acme/app** answered: None.
    (file result.json)
    ");
}
