//! Redaction is for what is stored, sent and shown. It never changes a call that runs.

use std::path::Path;

use scripted_model::{Api, Call, ScriptedModel};
use serde_json::json;
use threadwright_agent::{Entry, Run, Steering, ToolDefinition};

use crate::support::{Desk, SECRET, models, run};

#[tokio::test]
async fn secrets_are_neither_recorded_nor_sent_nor_shown_and_calls_run_as_written() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let command = format!("say {SECRET}");
        let script = server.script("the task").bash("leak").bash(&command).bash("say a").say(SECRET);
        desk.inbox.lock().push(Steering::new("m1", SECRET));
        let run = run(&server, api, "").system(SECRET).task(format!("the task {SECRET}"));
        assert_eq!(desk.go(&run).await.unwrap().text, "[redacted]");
        server.assert_no_violations();
        assert_eq!(*desk.commands.lock(), ["leak", &command, "say a"]);
        assert_eq!(script.tool_results()[0].text, "token=[redacted]");
        assert!(script.tool_results()[1].text.contains("exactly as you wrote it"));
        let everything = format!("{:?} {:?} {:?}", desk.entries(), desk.events.lock(), script.requests());
        assert!(!everything.contains(&SECRET[..7]), "{everything}");
    }
}

#[tokio::test]
async fn after_a_restart_a_call_runs_as_written_or_not_at_all() {
    let (key, other) = (Some(ScriptedModel::KEY), Some("another-key-0123456789"));
    for (key_before, key_after, runs) in [(key, key, true), (key, other, false), (None, None, false)] {
        let server = ScriptedModel::start().await;
        let command = format!("hold {SECRET}");
        let script = server.script("the task").parallel([&command, "say a"].map(Call::bash)).say("Done.");
        let with_key = |key: Option<&str>| {
            server.expect_key(key);
            let variable = key.map_or("", |_| "key_env = 'KEY'");
            let config = format!("[default]\nmodel = 'm'\nbase_url = '{}'\n{variable}", server.base_url());
            let models = models(&config, Path::new("."), &[("KEY", key.unwrap_or_default())]).unwrap();
            let tools = [ToolDefinition::new("bash", "", json!({}))];
            Run::new(&models.get("default").unwrap(), "job:1").tools(tools).task("the task")
        };
        let (desk, run) = (Desk::default(), with_key(key_before));
        tokio::select! {
            ended = desk.go(&run) => panic!("the run ended: {ended:?}"),
            () = desk.stuck.notified() => {}
        }
        let desk = Desk::holding(&desk.entries());
        desk.go(&with_key(key_after)).await.unwrap();
        let expected: Vec<_> = runs.then_some(&*command).into_iter().chain(["say a"]).collect();
        assert_eq!(*desk.commands.lock(), expected);
        assert_eq!(script.tool_results()[0].text.contains("make it again with the real value"), !runs);
        assert!(!format!("{:?}", desk.entries()).contains(SECRET));
    }
}

#[tokio::test]
async fn a_secret_that_becomes_known_while_a_call_waits_does_not_change_it() {
    let command = format!("say {SECRET}");
    let call = json!({"key": 1, "name": "bash", "arguments": {"command": command}});
    let entries = json!([{"kind": "user", "text": "the task"}, {"kind": "assistant", "calls": [call]}]);
    let desk = Desk::holding(&serde_json::from_value::<Vec<Entry>>(entries).unwrap());
    let server = ScriptedModel::start().await;
    let script = server.script("the task").say("unused").say("Done.");
    desk.go(&run(&server, Api::OpenAi, "")).await.unwrap();
    assert_eq!(*desk.commands.lock(), [command]);
    assert!(!script.last_request().body.to_string().contains(SECRET));
}
