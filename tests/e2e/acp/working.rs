//! What people see of an agent at work, and what it is told.

use discord_standin::Draft;
use scripted_model::Gate;

use super::*;

pub fn step(task: &str) -> Value {
    let tools = [json!({ "type": "function", "function": { "name": "shell" } })];
    let body = json!({ "model": "scripted", "stream": true, "messages": [{ "role": "user", "content": task }], "tools": tools });
    json!({ "post": { "path": "/v1/chat/completions", "body": body } })
}

#[tokio::test]
async fn its_plan_words_and_steps_are_shown_and_stored() {
    let plays = json!({ "Fix it": [
        { "plan": [["in_progress", "Fix the greeting"], ["pending", "Commit"]] },
        { "say": "First, " }, { "say": "the typo." },
        { "unasked": "sed -i s/Helo/Hello/ greeting.txt; cat greeting.txt" },
        { "plan": [["completed", "Fix the greeting"], ["in_progress", "Commit"]] },
        { "run": "git commit -qam Fix" },
        { "say": "Fixed." },
    ] });
    let (world, mut chat) = puppet_chat("", plays).await;
    assert_snapshot!(chat.task("Fix it").await, @"
    Nothing has checked this · job 1 · acme/app
    Fix it
    Read the diff before you push it to `main`.

    No checks are set.
    1 commit, 1 file, +1 -1
        <short> Fix
        M greeting.txt +1 -1
    The worker's own summary
    > Fixed.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
    assert_snapshot!(chat.progress(1, "Done").await, @"
    Job 1 · acme/app
    @local: Fix it
    Done · <time>
        [x] Fix the greeting
        [>] Commit
        “First, the typo.”
        $ sed -i s/Helo/Hello/ greeting.txt; cat greeting.txt
        $ git commit -qam Fix

    Worker: `puppet`.
    ");
    assert_snapshot!(transcript(&world, 1), @r#"
    user: Fix it
    assistant:  -> "plan" {}
    result: [>] Fix the greeting
    [ ] Commit
    assistant: First, the typo. -> "bash" {"command":"sed -i s/Helo/Hello/ greeting.txt; cat greeting.txt"}
    intent:
    result: Hello
    assistant:  -> "plan" {}
    result: [x] Fix the greeting
    [>] Commit
    assistant:  -> "bash" {"command":"git commit -qam Fix"}
    intent:
    result:
    assistant: Fixed.
    "#);
}

#[tokio::test]
async fn the_worker_is_chosen_by_task_then_repository_then_config() {
    let world = World::new("").await;
    let section = puppet(&world, "", json!({ "Who": [{ "say": "The puppet." }] }));
    world.configure(&format!("[coding.repos.\"acme/app\"]\nworker = \"puppet\"\n{section}"));
    world.model.script("Who").say("The built-in one.");
    let mut chat = world.chat_with_app().await;
    chat.task("Who").await.assert_has("The puppet.");
    let ask = |worker: &str| json!({ "repo": APP, "question": "Who", "worker": worker });
    chat.ok("repo_ask", ask("builtin")).await.assert_has("The built-in one.");
    chat.ok("repo_ask", ask("puppet")).await.assert_has("The puppet.");
    assert_snapshot!(chat.run("repo_ask", ask("pupet")).await, @"(refused) The config has no `[workers.pupet]`. Add it, or use one of: puppet, builtin.");

    chat.stop().await;
    world.configure(&section);
    let mut chat = world.chat().await;
    write_to(&mut chat, 1, "Who now?").await;
    chat.ended(1).await.assert_has("The puppet.");
}

#[tokio::test]
async fn a_message_reaches_it_before_its_next_model_call() {
    let plays = json!({
        "Work": [step("first"), { "run": "true" }, step("second"), { "say": "Went on unsteered." }],
        "Change course": [{ "echo": true }],
    });
    let ((world, mut chat), gate) = (puppet_chat("", plays).await, Gate::new());
    world.model.script("first").wait(&gate).say("One.");
    let second = world.model.script("second").say("Two.");
    let job = chat.start_task("Work").await;
    gate.reached().await;
    chat.ok("job_amend", json!({ "job": job, "note": "/Change course" })).await;
    gate.release();
    chat.ended(job).await.assert_state("done").assert_has("The person writes:").assert_has("/Change course");
    assert!(second.requests().is_empty());
}

#[tokio::test]
async fn it_gets_the_standing_prompt() {
    let (world, mut chat) = puppet_chat("", json!({ "Look": [{ "echo": true }] })).await;
    chat.task("Look").await;
    let stored = transcript(&world, 1);
    assert!(
        stored.contains("Never push.") && stored.contains("has the host's tools: `ask`, `post`"),
        "{stored}"
    );
}

#[tokio::test]
async fn an_agent_that_cannot_load_a_session_is_told_the_work_so_far_and_has_the_tools_by_a_bridge() {
    let plays = json!({
        "Begin here": [{ "tool": ["post", { "path": "greeting.txt" }] }, { "run": "touch begun; sleep 600" }],
        "go on.": [{ "echo": true }],
    });
    let world = World::new("").await;
    let section = puppet(&world, "env = { PUPPET_IS_PLAIN = \"1\" }", plays);
    world.configure(&format!("worker = \"puppet\"\nprompt = \"Be brief.\"\n{section}"));
    let mut chat = world.chat_with_app().await;
    let job = chat.start_task("Begin here").await;
    until("it has begun", || world.path("data/jobs/1/sandbox-0/workspace/begun").exists()).await;
    chat.kill().await;
    world.chat().await.ended(job).await.assert_state("done");
    let surroundings = regex::Regex::new(r"Where you are:\n(- .*\n)+\n").unwrap();
    assert_snapshot!(surroundings.replace(&transcript(&world, job), ""), @r#"
    user: Begin here
    assistant:  -> "post" {"path":"greeting.txt"}
    intent:
    result: Posted.
    assistant: Posted. -> "bash" {"command":"touch begun; sleep 600"}
    intent:
    result: Interrupted: its outcome is unknown. It was not run again.
    user: From the host: this call was interrupted, and may have done all, part or none of its work: $ touch begun; sleep 600
    assistant: Be brief.

    The repository is acme/app, in /checkout/app.

    Recent commit subjects:
    Begin

    The MCP server `threadwright` has the host's tools: `ask`, `post`, `record_discovery`, `propose_script`.

    From the host: you have worked on this before, in a session that cannot be loaded. The workspace is as you left it. This is the host's record of that work:
    You were told: Begin here
    You called: post
    You said: Posted.
    You called: $ touch begun; sleep 600

    From the host: your work was interrupted, and whatever you had running has ended. Check the state of the workspace before you repeat anything, and go on.

    From the host: this call was interrupted, and may have done all, part or none of its work: $ touch begun; sleep 600
    "#);
}

#[tokio::test]
async fn the_work_limit_ends_it() {
    let world = World::new("").await;
    let section = puppet(&world, "", json!({ "Dawdle": [{ "unasked": "sleep 600" }] }));
    world.configure(&format!("worker = \"puppet\"\nwork_limit = \"3s\"\n{section}"));
    world
        .chat_with_app()
        .await
        .task("Dawdle")
        .await
        .assert_state("failed")
        .assert_has("It reached the work limit");
    assert_eq!(processes_with(world.path("tools").to_str().unwrap()), 0);
}

#[tokio::test]
async fn a_workflows_agent_gives_its_answer_by_the_hosts_tool_and_cannot_be_denied_its_shell() {
    let answer = |count: Value| json!({ "tool": ["final_answer", { "count": count }] });
    let plays = json!({ "Count": [{ "say": "Two." }], "nobody reads that": [answer(json!("two")), answer(json!(2))] });
    let (world, mut chat) = puppet_chat("", plays).await;
    let script = "const schema = { type: 'object', properties: { count: { type: 'integer' } } };
        return [await agent('Count', { schema }), await agent('Count', { tools: ['read'] }).catch((it) => \
        it.message)];";
    world.write("workflows/count.js", script);
    chat.ok("workflow_run", json!({ "name": "count" })).await;
    let ended =
        chat.wait("message", |event| *event.data("run") == 1 && event.data("state").is_string()).await;
    assert_snapshot!(ended.data("result"), @r#"[{"count":2},"Agent 2 (Count) failed. Worker `puppet` has a shell of its own that cannot be taken away, and this assignment's `tools` leave `bash` out. Add it, or use the worker `builtin`."]"#);
}

#[tokio::test]
async fn for_a_question_it_reaches_its_own_hosts_and_no_others() {
    let (world, other) = (World::new("").await, scripted_model::ScriptedModel::start().await);
    let [own, other_url] = [world.model.base_url(), other.base_url()];
    let host = |url: &str| url.split('/').nth(2).unwrap().to_owned();
    let get = |url: &str| json!({ "unasked": format!("curl -s --noproxy '' {url}/nothing") });
    let plays = json!({ "Look": [get(&own), get(&other_url), { "unasked": "touch new" }] });
    let settings = format!("hosts = [{:?}]\n[sandbox.network]\nallow = [{:?}]", host(&own), host(&other_url));
    world.configure(&puppet(&world, &settings, plays));
    let mut chat = world.chat_with_app().await;
    chat.ok("repo_ask", json!({ "repo": APP, "question": "Look", "worker": "puppet" })).await;
    assert_eq!((world.model.violations().len(), other.violations().len()), (1, 0));
    assert!(transcript(&world, -1).contains("Read-only file system"));
}

#[tokio::test]
async fn a_picture_in_its_thread_is_shown_to_it_and_put_in_the_workspace() {
    let plays = json!({ "Begin here": [{ "say": "Ready." }], "See this": [{ "unasked": "wc -c .attachments/shot.png" }, { "echo": true }] });
    let mut guild = Guild::new("").await;
    let section = puppet(&guild.world, "", plays);
    guild.world.configure(&format!("worker = \"puppet\"\n{section}\n{}", guild.discord.config()));
    guild.start().await;
    guild
        .ada
        .command(discord_standin::GENERAL, "repo_add", &[("source", APP)])
        .await
        .reply_with("Added")
        .await;
    let thread = guild.task("Begin here").await;
    guild.discord.wait_for(thread, "Ready.").await;
    guild.ada.send(thread, Draft::new("See this").file("shot.png", *b"\x89PNG\r\n\x1a\n"));
    guild.discord.wait_for(thread, "image/png").await;
    assert!(transcript(&guild.world, 1).contains("result: 8 .attachments/shot.png"));
}
