//! Thinking levels, and reasoning handed back, as each provider spells them.

use std::path::Path;

use scripted_model::{Api, Fault, ScriptedModel};
use serde_json::{Value, json};
use threadwright_agent::{Run, Thinking};

use crate::support::{Desk, models, run, run_as};

#[tokio::test]
async fn a_thinking_level_is_sent_in_the_models_own_terms() {
    let level = "/generationConfig/thinkingConfig/thinkingLevel";
    let budget = "/generationConfig/thinkingConfig/thinkingBudget";
    let cases = [
        (Api::OpenAi, "gpt-5.1", "high", "", "/reasoning_effort", json!("high")),
        (Api::OpenAi, "qwen3:8b", "off", "", "/reasoning_effort", json!("none")),
        (Api::OpenAi, "openai/gpt-5-mini", "off", "", "/reasoning_effort", json!("low")),
        (Api::OpenAiResponses, "gpt-5.6", "medium", "", "/reasoning/effort", json!("medium")),
        (Api::OpenAiResponses, "o3", "off", "", "/reasoning/effort", json!("low")),
        (Api::Anthropic, "claude-sonnet-5", "low", "", "/output_config/effort", json!("low")),
        (Api::Anthropic, "claude-sonnet-5", "high", "", "/thinking/type", json!("adaptive")),
        (Api::Anthropic, "claude-sonnet-5", "off", "", "/thinking/type", json!("disabled")),
        (Api::Anthropic, "claude-haiku-4-5", "high", "", "/thinking/budget_tokens", json!(24_000)),
        (
            Api::Anthropic,
            "claude-haiku-4-5",
            "high",
            "max_output = 8000",
            "/thinking/budget_tokens",
            json!(1024),
        ),
        (Api::Anthropic, "claude-haiku-4-5", "high", "max_output = 1000", "/thinking", Value::Null),
        (Api::Anthropic, "claude-sonnet-5-6", "off", "", "/output_config/effort", json!("low")),
        (Api::Anthropic, "claude-sonnet-5-6", "max", "", "/output_config/effort", json!("max")),
        (Api::Anthropic, "claude-sonnet-5-6", "max", "", "/max_tokens", json!(128_000)),
        (Api::Anthropic, "claude-fable-9", "off", "", "/thinking/type", json!("adaptive")),
        (Api::OpenAiResponses, "gpt-6.2-sol", "off", "", "/reasoning/effort", json!("low")),
        (Api::OpenAiResponses, "gpt-6.2-sol", "xhigh", "", "/reasoning/effort", json!("xhigh")),
        (Api::Gemini, "gemini-4-hydrogen", "off", "", level, json!("LOW")),
        (Api::Gemini, "gemini-4-hydrogen", "max", "", level, json!("XHIGH")),
        (Api::Gemini, "gemini-3.8-flash", "high", "", level, json!("HIGH")),
        (Api::Gemini, "gemini-3.8-flash", "off", "", level, json!("LOW")),
        (Api::Gemini, "gemini-2.5-flash", "medium", "", budget, json!(8000)),
        (Api::Gemini, "gemini-2.5-flash", "off", "", budget, json!(0)),
    ];
    for (api, model, thinking, more, field, expected) in cases {
        let server = ScriptedModel::start().await;
        let script = server.script("the task").bash("say a").say("Done.");
        Desk::default()
            .go(&run_as(&server, api, model, &format!("thinking = {thinking:?}\n{more}")))
            .await
            .unwrap();
        assert_eq!(
            script.last_request().body.pointer(field).unwrap_or(&Value::Null),
            &expected,
            "{model} {thinking}"
        );
        server.assert_no_violations();
    }
}

#[tokio::test]
async fn a_level_that_is_asked_for_beats_the_configs() {
    let server = ScriptedModel::start().await;
    let script = server.script("the task").say("Done.");
    let config = format!("[default]\n{}thinking = \"low\"", server.config(Api::OpenAi));
    let models = models(&config, Path::new("."), &[(ScriptedModel::KEY_ENV, ScriptedModel::KEY)]).unwrap();
    for (level, sent) in [(Some(Thinking::High), "high"), (None, "low")] {
        let model = models.get("default").unwrap().thinking(level);
        Desk::default().go(&Run::new(&model, "job:1").task("the task")).await.unwrap();
        assert_eq!(script.last_request().body["reasoning_effort"], sent);
    }
}

#[tokio::test]
async fn reasoning_goes_back_in_the_field_that_it_came_in() {
    let signed = json!({"google": {"thought_signature": "c2ln"}});
    let details = json!([{"type": "reasoning.encrypted", "data": "c2ln"}]);
    let cases = [
        (json!({"reasoning": "Hm."}), Value::Null, json!({"reasoning": "Hm."})),
        (json!({"reasoning_content": "Hm."}), Value::Null, json!({"reasoning_content": "Hm."})),
        (
            json!({"reasoning": "Hm.", "reasoning_details": details}),
            Value::Null,
            json!({"reasoning_details": details}),
        ),
        (
            json!({"reasoning_content": "Hm.", "reasoning": "Hm."}),
            Value::Null,
            json!({"reasoning_content": "Hm."}),
        ),
        (
            json!({"reasoning_text": "Hm.", "reasoning_opaque": "c2ln"}),
            Value::Null,
            json!({"reasoning_text": "Hm.", "reasoning_opaque": "c2ln"}),
        ),
        (json!({"content": ""}), signed, json!({})),
    ];
    for (delta, extra, mut expected) in cases {
        let server = ScriptedModel::start().await;
        // As Ollama does: a whole call in one piece, and a finish that does not mention it.
        let mut call =
            json!({"type": "function", "id": "a", "function": {"name": "bash", "arguments": "{}"}});
        if !extra.is_null() {
            call["extra_content"] = extra;
        }
        let choices =
            [json!({"delta": delta}), json!({"delta": {"tool_calls": [call]}, "finish_reason": "stop"})];
        let frames = choices.map(|choice| format!("data: {}", json!({"choices": [choice]})));
        let script = server.script("the task").fault(Fault::Frames(frames.into())).say("unused").say("Done.");
        Desk::default().go(&run(&server, Api::OpenAi, "")).await.unwrap();
        (expected["role"], expected["content"], expected["tool_calls"]) =
            (json!("assistant"), json!(""), json!([call]));
        assert_eq!(script.last_request().body["messages"][2], expected);
    }
}
