//! Real agents from npm, inside the sandbox, against the scripted model through the gateway.
//!
//! `tests/needs/agents.sh` installs them. `ALL_AGENTS=1 tests/run acp::real --run-ignored all` runs them all.

use std::path::Path;

use scripted_model::{Api, Call, Fault, Gate, Script, ScriptedModel};
use serde_json::Value;

use super::{transcript, write_to};
use crate::support::*;

/// Counts the places that hold the real key, and then those that hold the stand-in, which shows that it can find one.
const SEARCH: &str = r#"#!/bin/sh
for key in 'scripted-key-5f0c1d7[e]' 'stand-in-[0-9a-f]\{32\}'; do
    if grep -rlasq -e "$key" /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$HOME" /tmp /checkout /etc
    then printf 'found '; else printf 'missing '; fi
done
"#;

struct Real {
    preset: &'static str,
    /// Below `target/tools`, and its arguments.
    command: &'static [&'static str],
    api: Api,
    model: &'static str,
    /// Where a request has the thinking level.
    effort: &'static str,
    shell: fn(&str) -> Call,
    write: fn(&str, &str) -> Call,
    /// Has its model call the host's `post`.
    post: fn(Script, Value) -> Script,
}

const CLAUDE: Real = Real {
    preset: "claude",
    command: &["claude-agent-acp-0.101.0/bin/claude-agent-acp"],
    api: Api::Anthropic,
    model: "claude-sonnet-5-6",
    effort: "/output_config/effort",
    shell: |command| Call::new("Bash", json!({ "command": command, "description": "A step" })),
    write: |path, content| Call::new("Write", json!({ "file_path": path, "content": content })),
    post: |script, arguments| script.call("mcp__threadwright__post", arguments),
};

const CODEX: Real = Real {
    preset: "codex",
    command: &["codex-acp-2.13.0/bin/codex-acp"],
    api: Api::OpenAiResponses,
    model: "scripted",
    effort: "/reasoning/effort",
    shell: |command| Call::new("exec_command", json!({ "cmd": command, "yield_time_ms": 30_000 })),
    write: |path, content| {
        let patch = format!("*** Begin Patch\n*** Add File: {path}\n+{content}\n*** End Patch");
        Call::new("exec_command", json!({ "cmd": format!("apply_patch <<'END'\n{patch}\nEND") }))
    },
    // Its MCP tools are in a namespace, which a scripted call has no room for.
    post: |script, arguments| {
        let item = json!({
            "type": "function_call", "id": "item_post", "call_id": "call_post", "namespace": "mcp__threadwright",
            "name": "post", "arguments": arguments.to_string(),
        });
        script.fault(only_item(item))
    },
};

/// An answer in the Responses format that holds just this.
fn only_item(item: Value) -> Fault {
    let events = [
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": "resp_raw" } }),
    ];
    Fault::Frames(events.map(|event| format!("data: {event}")).into())
}

const OPENCODE: Real = Real {
    preset: "opencode",
    command: &["opencode-ai-1.19.5/bin/opencode", "acp"],
    api: Api::OpenAi,
    model: "scripted",
    effort: "/reasoning_effort",
    shell: |command| Call::new("bash", json!({ "command": command, "description": "A step" })),
    write: |path, content| Call::new("write", json!({ "filePath": path, "content": content })),
    post: |script, arguments| script.call("threadwright_post", arguments),
};

const GEMINI: Real = Real {
    preset: "gemini",
    command: &["gemini-cli-0.72.0/bin/gemini", "--acp"],
    api: Api::Gemini,
    model: "gemini-4-hydrogen",
    effort: "/generationConfig/thinkingConfig/thinkingLevel",
    shell: |command| Call::new("run_shell_command", json!({ "command": command })),
    write: |path, content| Call::new("write_file", json!({ "file_path": path, "content": content })),
    post: |script, arguments| script.call("mcp_threadwright_post", arguments),
};

impl Real {
    fn section(&self) -> String {
        let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools");
        let (program, node) = (tools.join(self.command[0]), tools.join("node-22/bin/node"));
        assert!(program.exists(), "{} is missing: tests/needs/agents.sh installs it", program.display());
        let command = json!([&[program.to_str().unwrap()], &self.command[1..]].concat());
        let node =
            if self.preset == "claude" && node.exists() { format!("node = {node:?}") } else { String::new() };
        // With no registries, the sandbox reaches nothing but the gateway.
        format!(
            "[sandbox.network]\nregistries = false\n[workers.{}]\ncommand = {command}\n{node}\n",
            self.preset
        )
    }

    async fn does_a_whole_job(&self) {
        let world = World::new("").await;
        world.configure_without_model(&format!(
            "{}[models.default]\n{}thinking = \"low\"",
            self.section(),
            world
                .model
                .config(self.api)
                .replace("gemini-3-scripted", self.model)
                .replace("\"scripted\"", &json!(self.model).to_string())
        ));
        world.app.push("Add a search", &[("search.sh", SEARCH)]);
        let (model, marker, gate) = (&world.model, world.marker(), Gate::new());
        let run = |cue: &str, command: &str| model.cue(cue).parallel([(self.shell)(command)]);
        let first = model
            .cue("Fix the greeting")
            .step("I will add a note.", [(self.write)("/checkout/app/note.txt", "cue-written")]);
        run(
            "cue-written",
            "sed -i s/Helo/Hello/ greeting.txt && git add -A && git commit -qm Greet && ./search.sh && \
             echo cue-searched",
        );
        let searched = run("cue-searched", "git reset -q --hard && printf cue-%s approved");
        run("cue-approved", "git reset --hard HEAD~1");
        (self.post)(model.cue("Keep the commit"), json!({ "path": "greeting.txt" }));
        let posted = model.cue("Posted.").say("Fixed the greeting.");

        let mut chat = world.chat_with_app().await;
        let job = chat
            .ok("repo_task", json!({ "repo": APP, "task": "Fix the greeting", "worker": self.preset }))
            .await
            .job();
        let _told = Postmortem(&world);
        let card = next_card(&mut chat).await;
        card.assert_has("git reset -q --hard");
        chat.progress(job, "I will add a note.").await;
        assert!(first.last_request().body.to_string().contains("Never push. The host reports your commits"));
        assert!(searched.last_request().body.to_string().contains("missing found cue-searched"));
        let request = first.last_request();
        assert_eq!(request.model, self.model);
        assert_eq!(request.body.pointer(self.effort).unwrap().as_str().unwrap().to_lowercase(), "low");

        chat.kill().await;
        let mut chat = world.chat().await;
        let again = next_card(&mut chat).await;
        assert_eq!(again["card"], card["card"]);
        chat.answer(&again, "approve").await;
        let card = next_card(&mut chat).await;
        card.assert_has("git reset --hard HEAD~1");
        chat.answer_with(&card, "decline", Some("Keep the commit")).await;
        until("it has posted", || !posted.requests().is_empty()).await;
        let ended = chat.ended(job).await;
        ended
            .assert_state("done")
            .assert_has("1 commit, 2 files")
            .assert_has("Fixed the greeting.")
            .assert_has("(declined by");
        assert!(chat.seen("message").iter().any(|message| message.data("file") == "greeting.txt"));

        // Claude Code takes no command that starts with a long sleep, and asks for such a loop.
        run("Now take your time", &format!("until test -e ready; do sleep 2; done; echo {marker}"));
        write_to(&mut chat, job, "Now take your time").await;
        until("the command runs", || processes_with(&marker) > 0).await;
        chat.ok("job_cancel", json!({ "job": job })).await;
        chat.ended(job).await.assert_state("cancelled");
        assert_eq!(processes_with(&marker), 0);

        model
            .cue("Add a farewell")
            .wait(&gate)
            .parallel([(self.shell)("echo Bye > bye.txt && git add -A && git commit -qm Part")]);
        let last = model.cue("Keep it short").say("Added.");
        write_to(&mut chat, job, "Add a farewell").await;
        gate.reached().await;
        chat.ok("job_amend", json!({ "job": job, "note": "Keep it short" })).await;
        gate.release();
        chat.ended(job).await.assert_state("done").assert_has("2 commits, 3 files").assert_has("Added.");
        // Only the agent's own session holds what its first command printed.
        assert!(last.last_request().body.to_string().contains("missing found cue-searched"));

        let report = chat.report(job).await;
        chat.ship(&report).await;
        assert_eq!([world.app.file("greeting.txt"), world.app.file("bye.txt")], ["Hello", "Bye"]);
        assert!(chat.ok("job_show", json!({ "job": job })).await.data("tokens").as_u64().unwrap() > 0);
        assert_eq!(chat.seen("card").len(), 2, "{}", chat.transcript());
        model.assert_no_violations();
    }
}

/// Prints what the agent did, which the harness shows if the test fails.
struct Postmortem<'a>(&'a World);

impl Drop for Postmortem<'_> {
    fn drop(&mut self) {
        println!("{}{:?}", transcript(self.0, 1), self.0.model.violations());
    }
}

/// Fails at once if the job ends instead.
async fn next_card(chat: &mut Chat) -> Event {
    let event =
        chat.wait("card|message", |event| event["event"] == "card" || event.data("state").is_string()).await;
    assert_eq!(event["kind"], "hold", "{event}");
    event
}

#[tokio::test]
async fn codex_does_a_whole_job() {
    CODEX.does_a_whole_job().await;
}

/// For OpenAI's newer models it lists its tools in the input, and they are called from a script.
#[tokio::test]
async fn codex_is_held_steered_and_failed_on_a_model_that_it_knows() {
    let world = World::new("").await;
    let model = world.model.config(CODEX.api).replace("\"scripted\"", "\"gpt-5.6\"");
    world.configure_without_model(&format!(
        "worker = \"codex\"\n{}[models.default]\n{model}",
        CODEX.section()
    ));
    let code = "text(await tools.exec_command({ cmd: 'git reset -q --hard && printf cue-%s ran' }))";
    let call = json!({ "type": "custom_tool_call", "call_id": "call_code", "name": "exec", "input": code });
    let first = world.model.cue("Start afresh").fault(only_item(call));
    let unsteered = world.model.cue("cue-ran").say("Went on unsteered.");
    world.model.cue("Change course").say("Changed.");
    world.model.cue("Once more, please").fault(Fault::status(401, "No.")).say("Tried again.");
    let failed = json!({ "type": "response.failed", "response": { "error": { "code": "invalid_prompt", "message": "No." } } });
    world.model.cue("Be rude").fault(Fault::Frames(vec![format!("data: {failed}")]));

    let mut chat = world.chat_with_app().await;
    let job = chat.start_task("Start afresh").await;
    let card = next_card(&mut chat).await;
    assert_eq!(first.last_request().body["input"][0]["type"], "additional_tools");
    assert_eq!(first.last_request().model, "gpt-5.6");
    chat.ok("job_amend", json!({ "job": job, "note": "Change course" })).await;
    chat.answer(&card, "approve").await;
    chat.ended(job).await.assert_state("done").assert_has("Changed.");
    assert!(unsteered.requests().is_empty());

    write_to(&mut chat, job, "Once more, please").await;
    chat.ended(job).await.assert_state("failed").assert_has("did not accept the key");
    write_to(&mut chat, job, "Be rude").await;
    chat.ended(job).await.assert_state("failed").assert_has("The request to model `default` failed");
    world.model.assert_no_violations();
}

#[tokio::test]
async fn claude_code_does_a_whole_job() {
    CLAUDE.does_a_whole_job().await;
}

#[tokio::test]
async fn claude_code_cannot_leave_work_for_after_its_turn() {
    let world = World::new("").await;
    let model = world.model.config(CLAUDE.api);
    world.configure_without_model(&format!(
        "worker = \"claude\"\n{}[models.default]\n{model}",
        CLAUDE.section()
    ));
    let script = world.model.cue("Build it").say("Built.");
    world.chat_with_app().await.task("Build it").await.assert_state("done");
    let request = script.last_request();
    assert!(!request.body["tools"].to_string().contains("\"run_in_background\""));
    let tools = request.body["tools"].as_array().unwrap().iter();
    let tools: Vec<_> = tools.map(|tool| tool["name"].as_str().unwrap()).collect();
    let is_for_later =
        |tool: &&str| ["Cron", "Monitor", "Wakeup", "Workflow"].iter().any(|it| tool.contains(it));
    assert!(tools.contains(&"Bash") && !tools.iter().any(is_for_later), "{tools:?}");
}

#[tokio::test]
#[ignore = "run with: ALL_AGENTS=1 tests/run acp::real --run-ignored all"]
async fn opencode_does_a_whole_job() {
    OPENCODE.does_a_whole_job().await;
}

#[tokio::test]
#[ignore = "run with: ALL_AGENTS=1 tests/run acp::real --run-ignored all"]
async fn gemini_cli_does_a_whole_job() {
    GEMINI.does_a_whole_job().await;
}

#[tokio::test]
async fn claude_code_answers_on_a_login_that_stays_outside_and_waits_out_its_limit() {
    let world = World::new("").await;
    let login = format!("login_env = {:?}\nlogin_url = {:?}", ScriptedModel::KEY_ENV, world.model.base_url());
    world.configure_without_model(&format!("{}{login}", CLAUDE.section()));
    world.app.push("Add a search", &[("search.sh", SEARCH)]);
    let headers = [("anthropic-ratelimit-unified-status", "rejected"), ("retry-after", "1")];
    let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
    let limit = Fault::Status { status: 429, body: String::new(), headers };
    world
        .model
        .cue("Look around")
        .fault(limit)
        .parallel([(CLAUDE.shell)("./search.sh && echo cue-searched")]);
    let searched = world.model.cue("cue-searched").say("Looked.");
    let mut chat = world.chat_with_app().await;
    chat.task("Look around").await.assert_state("done");
    chat.wait("message", |message| message.text().contains("usage limit")).await;
    assert!(searched.last_request().body.to_string().contains("missing found cue-searched"));
    chat.ok("repo_ask", json!({ "repo": APP, "question": "Look around" })).await.assert_has("Looked.");
    world.model.assert_no_violations();
}
