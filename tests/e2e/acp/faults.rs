//! Agents that are missing, badly set up, or go wrong.

use super::*;

#[tokio::test]
async fn a_bad_section_is_refused_with_its_line() {
    let world = World::new("").await;
    let sections = [
        "[workers.mine]",
        "[workers.mine]\npreset = \"cursor\"",
        "[workers.builtin]\ncommand = [\"x\"]",
        "[workers.claude]\nlogin_env = \"sk-ant-oat01-abcdef\"",
        "[workers.claude]\nlogin_env = \"TOKEN\"\nmodel = \"default\"",
        "[workers.mine]\ncommand = [\"x\"]\nlogin_file = \"a\"\nlogin_path = \"../a\"",
        "[workers.codex]\nstall_timeout = \"0s\"",
    ];
    let said = sections.map(|section| {
        world.configure(section);
        world.printed(&["config", "check"], "")
    });
    assert_snapshot!(said.join("\n"), @r#"
    threadwright: <world>/threadwright.toml, line 9: [workers.mine]: give a `command`, such as ["my-agent", "--acp"], or a `preset`: "claude", "codex", "opencode" or "gemini".
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 10: unknown value `cursor`. The values here are `claude`, `codex`, `opencode`, `gemini`.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 9: [workers.builtin]: that is the built-in worker's name. Choose another.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 9: [workers.claude]: `login_env` must be the name of an environment variable, in capitals, not the login itself.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 9: [workers.claude]: it has both a login and a model with a key. Keep one; `login_model` names a model for a login.
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 9: [workers.mine]: `login_path` must say where in its home the agent reads `login_file`, such as ".my-agent/auth.json".
    (exit status: 1)
    threadwright: <world>/threadwright.toml, line 9: [workers.codex]: `login_retry`, `start_timeout` and `stall_timeout` must be above zero and at most 30 days.
    (exit status: 1)
    "#);
}

#[tokio::test]
async fn one_that_cannot_work_is_refused_before_a_job_starts() {
    let sections = r#"
        [workers.claude]
        command = ["/bin/true"]
        [workers.codex]
        command = ["no-such-codex"]
        [workers.gemini]
        command = ["/bin/true"]
        login_file = "gemini.json"
        [workers.opencode]
        command = ["/bin/true"]
        model = "large"
    "#;
    let (_world, mut chat) = World::with_app(sections).await;
    let mut said = Vec::new();
    for worker in ["claude", "codex", "gemini", "opencode"] {
        said.push(
            chat.run("repo_task", json!({ "repo": APP, "task": "Work", "worker": worker })).await.to_string(),
        );
    }
    assert_snapshot!(said.join("\n"), @r#"
    (refused) Worker `claude` needs a model with `api = "anthropic"`, which `default` is not. Set `model` under `[workers.claude]` to one that is.
    (refused) Worker `codex` is not installed: `no-such-codex` is not on the bot's PATH. Install it with `npm install -g @agentclientprotocol/codex-acp@2.13.0`, or set `command` under `[workers.codex]`.
    (refused) Worker `gemini` is not logged in: the file `<world>/gemini.json` cannot be read (No such file or directory (os error 2)). Run `gemini` on this machine, so that the file `<world>/gemini.json` holds the login.
    (refused) Worker `opencode` needs a model, or `login_env` or `login_file` for a login of its own. The config has no [models.large]. Add it, or use one of: default.
    "#);
}

#[tokio::test]
async fn one_that_exits_hangs_or_errs_fails_with_the_reason_and_can_be_resumed() {
    let plays = json!({
        "Crash": [{ "run": "echo kept > kept.txt" }, { "exit": "Error: out of cheese" }],
        "go on.": [{ "say": "Back." }],
        "Freeze": [{ "hang": true }],
        "Grumble": [{ "fail": { "message": "The tokenizer is missing." } }],
    });
    let (_world, mut chat) = puppet_chat("stall_timeout = \"5s\"", plays).await;
    for task in ["Crash", "Freeze", "Grumble"] {
        chat.start_task(task).await;
    }
    assert_snapshot!(chat.ended(1).await, @"
    The job failed, with work saved · job 1 · acme/app
    Crash
    This is what it had when it broke off. Resume goes on from there.

    Worker `puppet` exited before it was done (exit code 3). Resume starts it again.
        Error: out of cheese
    No checks are set.
    Files left uncommitted were saved in a last commit.
    1 commit, 1 file, +1 -0
        <short> Save files left uncommitted
        A kept.txt +1 -0
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Resume] [Push] [Diff] [Request changes] [Discard]
    ");
    assert_snapshot!(chat.ended(2).await, @"
    Job 2 failed · acme/app
    Worker `puppet` hangs: it has been silent for 5s. Resume starts it again, or raise `stall_timeout` under `[workers.puppet]`.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    assert_snapshot!(chat.ended(3).await, @"
    Job 3 failed · acme/app
    Worker `puppet` gave an error as it worked. Resume tries again.
        The tokenizer is missing.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    chat.ok("job_resume", json!({ "job": 1 })).await;
    chat.ended(1).await.assert_state("done").assert_has("Back.").assert_has("1 commit");
}

#[tokio::test]
async fn one_that_does_not_start_or_wants_a_login_says_so() {
    let wants_login =
        json!({ "session/new": [{ "fail": { "code": -32000, "message": "Authentication required" } }] });
    let (_world, mut chat) = puppet_chat("", wants_login).await;
    assert_snapshot!(chat.task("Work").await, @"
    Job 1 failed · acme/app
    Worker `puppet` is not logged in. Under `[workers.puppet]`, pass it the gateway's `{url}` and `{key}` in `env`, or set `login_env` or `login_file`.
        Authentication required
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    let (_world, mut chat) =
        puppet_chat("start_timeout = \"1s\"", json!({ "initialize": [{ "hang": true }] })).await;
    assert_snapshot!(chat.task("Work").await, @"
    Job 1 failed · acme/app
    Worker `puppet` did not start within 1s. Check that its `command` speaks the Agent Client Protocol, or raise `start_timeout` under `[workers.puppet]`.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
}

#[tokio::test]
async fn what_it_sends_is_bounded_and_what_makes_no_sense_is_passed_over() {
    let plays = json!({
        "Ramble": [
            { "print": ["A banner", 1] },
            { "print": ["{ broken", 1] },
            { "print": [r#"{"jsonrpc":"2.0","method":"_own/news","params":{"sessionId":"s"}}"#, 1] },
            { "unasked": "seq 300000" },
            { "request": "fs/read_text_file" },
        ],
        "Babble": [{ "print": ["x", 17 << 20] }, { "hang": true }],
        "Insist": [{ "run": "git push" }],
        "blocked:": [{ "run": "git push" }],
    });
    let (world, mut chat) = puppet_chat("", plays).await;
    chat.task("Ramble").await.assert_state("done").assert_has("Method not found");
    assert!((20_000..32_000).contains(&transcript(&world, 1).len()));
    assert_snapshot!(chat.task("Babble").await, @"
    Job 2 failed · acme/app
    Worker `puppet` closed its output, or sent a message that is not text or is over 16 MiB. Resume starts it again.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    chat.task("Insist").await.assert_state("failed").assert_has("the same `bash` call failed 5 times");
}

#[tokio::test]
async fn one_that_repeats_a_failing_command_is_stopped() {
    let (fails, works) = (json!({ "unasked": "echo No rule; false" }), json!({ "run": "true" }));
    let plays = json!({
        "Circle": [fails, fails, fails, fails, fails, fails, fails, fails, fails, fails, { "hang": true }],
        "Persist": [fails, fails, fails, fails, fails, fails, fails, fails, fails, works, fails],
    });
    let (_world, mut chat) = puppet_chat("", plays).await;
    chat.task("Circle").await.assert_state("failed").assert_has("the same `bash` call failed 10 times");
    chat.task("Persist").await.assert_state("done");
}
