//! Requests, checked against the types in the vendors' own Python SDKs.

use std::process::Command;

use scripted_model::{Api, Call, ScriptedModel};
use serde_json::{Value, json};
use threadwright_agent::Steering;

use crate::support::{Desk, picture, run_as};

const MODELS: [(Api, &str, &str); 10] = [
    (Api::Anthropic, "claude-sonnet-5-6", "max"),
    (Api::Anthropic, "claude-sonnet-5", "off"),
    (Api::Anthropic, "claude-haiku-4-5", "low"),
    (Api::OpenAi, "gpt-5.6-sol", "off"),
    (Api::OpenAi, "devstral", "high"),
    (Api::OpenAiResponses, "gpt-6.2-sol", "xhigh"),
    (Api::OpenAiResponses, "gpt-5.6-sol", "off"),
    (Api::Gemini, "gemini-4-hydrogen", "max"),
    (Api::Gemini, "gemini-3.8-flash", "off"),
    (Api::Gemini, "gemini-2.5-flash", "medium"),
];

/// What the SDKs find wrong with each request, if anything.
fn complaints(requests: &[(Api, Value)]) -> Vec<Option<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let named: Vec<_> = requests.iter().map(|(api, body)| json!([api.name(), body])).collect();
    std::fs::write(file.path(), json!(named).to_string()).unwrap();
    let python = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/sdks/bin/python");
    let output = Command::new(python).args(["-c", include_str!("check.py")]).arg(file.path()).output();
    let output = output.unwrap_or_else(|error| panic!("{python}: {error}. `tests/run` installs it."));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
async fn requests_fit_the_vendors_own_types() {
    let mut requests = Vec::new();
    for (api, model, thinking) in MODELS {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let calls = [Call::bash("look"), Call::bash("fail"), Call::raw("bash", "{broken")];
        let script = server.script("the task").step("Looking.", calls).say("One.");
        let script = script.bash("big 9000").bash("big 9000").bash("big 9000").say("Two.");
        let run = run_as(
            &server,
            api,
            model,
            &format!("thinking = {thinking:?}\ncontext_window = 10000\nmax_output = 2000"),
        );
        desk.go(&run).await.unwrap();
        // A new prompt has the earlier steps written afresh.
        desk.inbox.lock().push(Steering::new("m1", "and this").images(vec![picture(1)]));
        desk.go(&run.system("Be bold.")).await.unwrap();
        server.assert_no_violations();
        assert!(script.requests().iter().any(|it| it.is_summary()));
        requests.extend(script.requests().into_iter().map(|it| (api, it.body)));
    }
    let sound = requests.len();
    let damages = [
        (Api::Anthropic, "\"tool_use_id\"", "\"tool_id\""),
        (Api::Anthropic, "\"adaptive\"", "\"automatic\""),
        (Api::OpenAi, "\"include_usage\":true", "\"include_usage\":1"),
        (Api::OpenAi, "\"tool_call_id\"", "\"call_id\""),
        (Api::OpenAiResponses, "\"commentary\"", "\"aside\""),
        (Api::OpenAiResponses, "\"input_image\"", "\"image\""),
        (Api::Gemini, "\"functionResponse\"", "\"functionResult\""),
        (Api::Gemini, "\"XHIGH\"", "\"MAX\""),
    ];
    for (api, from, to) in damages {
        let bodies = requests.iter().filter(|it| it.0 == api).map(|it| it.1.to_string());
        let damaged = bodies.into_iter().find(|body| body.contains(from)).unwrap().replace(from, to);
        requests.push((api, serde_json::from_str(&damaged).unwrap()));
    }
    let complaints = complaints(&requests);
    assert_eq!(complaints.len(), requests.len());
    for (at, (complaint, (_, body))) in complaints.iter().zip(&requests).enumerate() {
        assert_eq!(complaint.is_some(), at >= sound, "{complaint:?}: {body:.3000}");
    }
}
