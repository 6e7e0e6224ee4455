//! Answers go back as they came, and thinking only while all before it is unchanged.

use scripted_model::{Api, Call, Fault, ScriptedModel};
use serde_json::{Value, json};
use threadwright_agent::{Entry, Event, Steering, ToolDefinition};

use crate::support::{Desk, frames, run, run_as};

#[tokio::test]
async fn blocks_go_back_in_order_and_whole() {
    let thinking = |words: &str| json!({"type": "thinking", "thinking": words, "signature": words});
    let used = |id: &str| json!({"type": "tool_use", "id": id, "name": "bash", "input": {}, "caller": {"type": "direct"}});
    let blocks = json!([
        thinking("one"), {"type": "text", "text": "First."}, used("a"),
        {"type": "redacted_thinking", "data": "c2ln"}, thinking("two"), {"type": "new", "x": 1}, used("b"),
    ]);
    let items = json!([
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"},
        {"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "status": "completed",
         "content": [{"type": "output_text", "text": "First.", "annotations": []}]},
        {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "bash", "arguments": "{ }", "status": "completed"},
    ]);
    let parts = json!([
        {"text": "Hm.", "thought": true}, {"text": "First."}, {"text": "", "thoughtSignature": "b25l"},
        {"functionCall": {"name": "bash", "args": {}}, "thoughtSignature": "dHdv"},
        {"functionCall": {"name": "bash", "args": {}, "id": "b"}},
    ]);
    let cases = [
        (Api::Anthropic, json!({"type": "message", "content": blocks, "stop_reason": "tool_use"}), &blocks),
        (Api::OpenAiResponses, json!({"type": "response.completed", "response": {"output": items}}), &items),
        (Api::Gemini, json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}), &parts),
    ];
    for (api, frame, came) in cases {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.script("the task").fault(frames([frame])).say("unused").say("Done.");
        // The server knows these signatures for false, so only its record of the request counts.
        desk.go(&run(&server, api, "")).await.unwrap();
        let body = &server.refused_bodies()[0];
        let sent = match api {
            Api::Anthropic => body["messages"][1]["content"].clone(),
            Api::Gemini => body["contents"][1]["parts"].clone(),
            _ => Value::from(&body["input"].as_array().unwrap()[1..4]),
        };
        assert_eq!(&sent, came);
        assert!(matches!(&desk.entries()[1], Entry::Assistant(answer) if answer.text == "First."));
    }
}

#[tokio::test]
async fn thinking_is_left_out_once_what_came_before_it_has_changed() {
    let cases = [
        (Api::Anthropic, "claude-sonnet-5-6", "", [0, 0, 2, 1]),
        (Api::OpenAi, "anthropic/claude-sonnet-5.6", "", [0, 0, 1, 1]),
        (Api::OpenAiResponses, "gpt-6.2-sol", "", [0, 0, 2, 1]),
        // These bind nothing, and want all of it.
        (Api::Anthropic, "claude-haiku-4-5", "thinking = 'high'", [2, 1, 2, 1]),
        (Api::Gemini, "gemini-4-hydrogen", "", [1, 0, 1, 1]),
    ];
    for (api, model, config, expected) in cases {
        let first = |server: &ScriptedModel| run_as(server, api, model, config);
        let tools = ["bash", "more"].map(|name| ToolDefinition::new(name, "", json!({})));
        for changes_tools in [false, true] {
            let (server, desk) = (ScriptedModel::start().await, Desk::default());
            let two = ["say a", "say b"].map(Call::bash);
            let script = server.script("the task").parallel(two.clone()).say("One.");
            let script = script.parallel(two).bash("say c").say("Two.");
            desk.go(&first(&server)).await.unwrap();
            desk.inbox.lock().push(Steering::new("m1", "more"));
            let changed = match changes_tools {
                true => first(&server).tools(tools.clone()),
                false => first(&server).system("This channel is about acme/app."),
            };
            assert_eq!(desk.go(&changed).await.unwrap().text, "Two.");
            server.assert_no_violations();
            assert_eq!(script.last_request().thoughts(), expected, "{model}");
        }
    }
}

#[tokio::test]
async fn a_transcript_whose_answers_hold_only_signatures_goes_on() {
    let models = [
        (
            Api::Anthropic,
            "claude-sonnet-5",
            json!([{"signature": "s", "text": "Hm."}, {"signature": "t", "text": ""}]),
        ),
        (Api::Anthropic, "claude-haiku-4-5", json!([{"signature": "s", "text": "Hm."}])),
        (
            Api::OpenAi,
            "anthropic/claude-sonnet-5",
            json!([{"type": "reasoning.text", "text": "Hm.", "signature": "s"}]),
        ),
        (Api::OpenAiResponses, "gpt-5.6", json!([{"signature": "s"}])),
        (Api::Gemini, "gemini-3.8-flash", json!([{"signature": "s"}])),
    ];
    for (api, model, opaque) in models {
        let call =
            |key: u64, command: &str| json!({"key": key, "name": "bash", "arguments": {"command": command}});
        let entries = json!([
            {"kind": "user", "text": "the task"},
            {"kind": "assistant", "text": "", "calls": [call(1, "say a"), call(2, "say [redacted]")],
             "opaque": opaque, "spend": {"api": api.name(), "model": model}, "unseen_from": 0},
        ]);
        let desk = Desk::holding(&serde_json::from_value::<Vec<Entry>>(entries).unwrap());
        let server = ScriptedModel::start().await;
        let script = server.script("the task").say("unused").bash("say b").say("Done.");
        assert_eq!(desk.go(&run_as(&server, api, model, "thinking = 'high'")).await.unwrap().text, "Done.");
        server.assert_no_violations();
        assert_eq!(script.last_request().thoughts(), [0, 1], "{model}");
        assert_eq!(*desk.executed.lock(), [1, 3], "a call that may have been redacted does not run");
    }
}

#[tokio::test]
async fn commentary_alone_is_no_final_answer() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    let content = json!([{"type": "output_text", "text": "I will look."}]);
    let output = json!([{"type": "message", "phase": "commentary", "content": content}]);
    let frame = json!({"type": "response.completed", "response": {"output": output}});
    server.script("the task").fault(frames([frame])).say("Done.");
    assert_eq!(desk.go(&run(&server, Api::OpenAiResponses, "")).await.unwrap().text, "Done.");
}

#[tokio::test]
async fn a_job_of_300_steps_finishes_in_each_format() {
    let models = [
        (Api::Anthropic, "claude-sonnet-5-6"),
        (Api::OpenAi, "anthropic/claude-sonnet-5.6"),
        (Api::OpenAiResponses, "gpt-6.2-sol"),
        (Api::Gemini, "gemini-4-hydrogen"),
    ];
    for (api, model) in models {
        let server = ScriptedModel::start().await;
        server.set_context_window(4000);
        let mut script = server.script("the task");
        for step in 0..299 {
            let second = if step == 150 { "hang" } else { "big 900" };
            script = script.step("Next.", [&format!("say {step}"), second].map(Call::bash));
            if step % 100 == 7 {
                script = script.fault(Fault::Dropped).fault(Fault::CutOff);
            }
        }
        let script = script.say("Done.");
        let run = run_as(&server, api, model, "thinking = 'high'\ncontext_window = 4000");

        let mut before = Desk::default();
        before.steers_at = vec![41, 120, 200];
        tokio::select! {
            ended = before.go(&run) => panic!("{model}: {ended:?} {:?}", server.violations()),
            () = before.stuck.notified() => {}
        }
        let mut after = Desk::holding(&before.entries());
        after.steers_at = vec![500];
        let tools = ["bash", "more"].map(|name| ToolDefinition::new(name, "A tool.", json!({})));
        assert_eq!(after.go(&run.tools(tools)).await.unwrap().text, "Done.", "{model}");

        server.assert_no_violations();
        let executed = [&before, &after].map(|desk| desk.executed.lock().clone()).concat();
        assert_eq!(executed, (1..=598).collect::<Vec<_>>(), "{model}");
        assert_eq!(after.entries().iter().filter_map(Entry::steering_id).count(), 4);
        for desk in [&before, &after] {
            assert!(desk.count(|event| *event == Event::Compacting) >= 2, "{model}");
        }
        let requests = script.requests();
        let summary = requests.iter().find(|it| it.is_summary()).unwrap();
        assert!(summary.system.contains("\n## Goal\n") && summary.system.contains("\n## Next steps"));
        let with_thinking = requests.iter().filter(|it| it.thoughts().last() > Some(&0)).count();
        assert!(with_thinking > 240, "{model}: {with_thinking}");
    }
}
