//! The control for every `assert_no_violations`: the scripted model does turn bad histories down.

use scripted_model::{Api, ScriptedModel};
use serde_json::{Value, json};

use crate::support::{Desk, run};

type Damage = fn(&mut Vec<Value>);

#[tokio::test]
async fn a_real_request_is_rejected_once_it_is_damaged() {
    let cases: [(Api, &str, Damage); 12] = [
        (Api::OpenAi, "call without result", |list| list[3] = list[1].clone()),
        (Api::OpenAi, "orphan result", |list| drop(list.remove(2))),
        (Api::OpenAi, "duplicate call id", |list| list.extend_from_within(2..)),
        (Api::OpenAi, "empty content", |list| list[1]["content"] = json!(" ")),
        (Api::OpenAi, "start with a user", |list| drop(list.remove(1))),
        (Api::Anthropic, "roles must alternate", |list| drop(list.remove(1))),
        (Api::Anthropic, "missing thinking", |list| {
            drop(list[1]["content"].as_array_mut().unwrap().remove(0))
        }),
        (Api::Anthropic, "invalid thinking", |list| list[1]["content"][0]["signature"] = json!("other")),
        (Api::OpenAiResponses, "missing thinking", |list| drop(list.remove(1))),
        (Api::OpenAiResponses, "the model's turn", |list| drop(list.pop())),
        (Api::Gemini, "missing thinking", |list| list[1]["parts"][0]["thoughtSignature"] = Value::Null),
        (Api::Gemini, "orphan result", |list| list[2]["parts"][0]["functionResponse"]["name"] = json!("x")),
    ];
    for (api, words, damage) in cases {
        let server = ScriptedModel::start().await;
        let script = server.script("the task").bash("say a").say("Done.");
        Desk::default().go(&run(&server, api, "")).await.unwrap();
        let (route, list) = match api {
            Api::OpenAi => ("chat/completions", "messages"),
            Api::Anthropic => ("messages", "messages"),
            Api::OpenAiResponses => ("responses", "input"),
            Api::Gemini => ("models/gemini-3-scripted:streamGenerateContent?alt=sse", "contents"),
        };
        let mut body = script.last_request().body;
        damage(body[list].as_array_mut().unwrap());
        server.expect_key(None);
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = client.post(format!("{}/{route}", server.base_url())).header("anthropic-version", "1");
        assert_eq!(request.json(&body).send().await.unwrap().status(), 400, "{words}");
        assert!(server.violations()[0].contains(words), "{words}: {:?}", server.violations());
    }
}
