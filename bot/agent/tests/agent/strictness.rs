//! The control for every `assert_no_violations`: the scripted model does turn bad requests down.

use scripted_model::{Api, Call, ScriptedModel};
use serde_json::{Value, json};

use crate::support::{Desk, run_as};

type Damage = fn(&mut Value);

fn list(value: &mut Value) -> &mut Vec<Value> {
    value.as_array_mut().unwrap()
}

#[tokio::test]
async fn a_real_request_is_rejected_once_it_is_damaged() {
    let chat: &[(&str, Damage)] = &[
        ("call without result", |it| it["messages"][3] = it["messages"][1].clone()),
        ("orphan result", |it| drop(list(&mut it["messages"]).remove(2))),
        ("duplicate call id", |it| list(&mut it["messages"]).extend_from_within(2..)),
        ("empty content", |it| it["messages"][1]["content"] = json!(" ")),
        ("start with a user", |it| drop(list(&mut it["messages"]).remove(1))),
        ("use /v1/responses", |it| it["model"] = json!("gpt-6.2-sol")),
        ("nine letters", |it| it["model"] = json!("devstral")),
        ("'user' after role 'tool'", |it| {
            it["model"] = json!("devstral");
            list(&mut it["messages"]).push(json!({"role": "user", "content": "and this"}));
        }),
    ];
    let anthropic: &[(&str, Damage)] = &[
        ("roles must alternate", |it| drop(list(&mut it["messages"]).remove(1))),
        ("cannot be modified", |it| list(&mut it["messages"][1]["content"]).swap(1, 2)),
        ("cannot be modified", |it| drop(list(&mut it["messages"][1]["content"]).remove(2))),
        ("invalid thinking", |it| it["messages"][1]["content"][0]["signature"] = json!("other")),
        ("different conversation", |it| it["system"] = json!("Be bold.")),
        ("different conversation", |it| it["tools"][0]["description"] = json!("Other.")),
        ("different conversation", |it| it["messages"][2]["content"][0]["content"] = json!("other")),
        ("different conversation", |it| drop(list(&mut it["messages"][3]["content"]).remove(0))),
        ("cannot stop reasoning", |it| it["thinking"] = json!({"type": "disabled"})),
        ("not a budget", |it| it["thinking"] = json!({"type": "enabled", "budget_tokens": 1024})),
        ("must start with thinking", |it| {
            it["thinking"] = json!({"type": "enabled", "budget_tokens": 1024});
            list(&mut it["messages"][1]["content"]).remove(0);
        }),
        ("above the model's", |it| it["max_tokens"] = json!(200_000)),
        ("at the top level", |it| {
            list(&mut it["messages"]).truncate(1);
            it["tools"][0]["input_schema"]["anyOf"] = json!([]);
        }),
    ];
    let responses: &[(&str, Damage)] = &[
        ("without its required `reasoning`", |it| drop(list(&mut it["input"]).remove(1))),
        ("none is stored", |it| it["input"][1]["encrypted_content"] = Value::Null),
        ("lost its phase", |it| it["input"][8]["phase"] = Value::Null),
        ("the model's turn", |it| drop(list(&mut it["input"]).pop())),
        ("cannot stop reasoning", |it| it["reasoning"] = json!({"effort": "none"})),
    ];
    let gemini: &[(&str, Damage)] = &[
        ("missing thinking", |it| it["contents"][1]["parts"][0]["thoughtSignature"] = Value::Null),
        ("orphan result", |it| it["contents"][2]["parts"][0]["functionResponse"]["name"] = json!("x")),
        ("has other parts", |it| list(&mut it["contents"][2]["parts"]).push(json!({"text": "and this"}))),
        ("not a budget", |it| it["generationConfig"] = json!({"thinkingConfig": {"thinkingBudget": 8000}})),
    ];
    let formats = [
        (Api::OpenAi, "scripted", "chat/completions", chat),
        (Api::Anthropic, "claude-sonnet-5-6", "messages", anthropic),
        (Api::OpenAiResponses, "gpt-6.2-sol", "responses", responses),
        (Api::Gemini, "gemini-4-neon", "models/gemini-4-neon:streamGenerateContent?alt=sse", gemini),
    ];
    for (api, model, route, cases) in formats {
        let server = ScriptedModel::start().await;
        let script = server.script("the task").parallel(["say a", "say b"].map(Call::bash));
        let script = script.step("Next.", [Call::bash("say c")]).bash("say d").say("Done.");
        Desk::default().go(&run_as(&server, api, model, "")).await.unwrap();
        server.assert_no_violations();
        server.expect_key(None);
        let client = threadwright_http::client().no_proxy().tls_certs_only([]).build().unwrap();
        for (words, damage) in cases {
            let mut body = script.last_request().body;
            damage(&mut body);
            let request =
                client.post(format!("{}/{route}", server.base_url())).header("anthropic-version", "1");
            assert_eq!(request.json(&body).send().await.unwrap().status(), 400, "{words}");
            let violation = server.violations().pop().unwrap();
            assert!(violation.contains(words), "{words}: {violation}");
        }
    }
}
