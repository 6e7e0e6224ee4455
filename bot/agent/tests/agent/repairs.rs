//! No history is refused for ever: the ladder of repairs, and notes about answers that cannot be used.

use scripted_model::{Api, Fault, Request, ScriptedModel};
use serde_json::json;
use threadwright_agent::{AgentError, Entry, Event, Steering};

use crate::support::{Desk, frames, run, run_as};

fn unexplained() -> Fault {
    Fault::status(400, r#"{"error":{"message":"Nope."}}"#)
}

fn holds(request: &Request, text: &str) -> bool {
    request.body.to_string().contains(text)
}

type Dislike = fn(&Request) -> bool;

#[tokio::test]
async fn an_unexplained_refusal_is_repaired_and_the_repair_outlives_a_restart() {
    let cases: [(&[Api], &str, Dislike); 6] = [
        (&Api::ALL[1..], "without_thinking", |it| it.step() >= 3 && it.thoughts()[0] > 0),
        (&Api::ALL, "unseen_from", |it| it.step() >= 3 && !it.images().is_empty()),
        (&Api::ALL[..1], "strict_history", |it| {
            let messages = it.body["messages"].as_array().unwrap();
            messages.windows(2).any(|pair| pair[0]["role"] == "tool" && pair[1]["role"] == "user")
        }),
        (&Api::ALL, r#""kind":"summary""#, |it| it.tool_results().iter().any(|it| it.text == "odd")),
        (&Api::ALL, "withheld_from", |it| {
            holds(it, "Result: odd") || it.tool_results().iter().any(|it| it.text == "odd")
        }),
        (&Api::ALL, r#""kind":"summary""#, |it| holds(it, "say odd")),
    ];
    for (apis, recorded, dislikes) in cases {
        for &api in apis {
            let (server, desk) = (ScriptedModel::start().await, Desk::default());
            server.fail_if(unexplained(), dislikes);
            let script = server.script("the task").bash("look").bash("say a").bash("say odd").say("One.");
            let script = script.bash("say b").say("Two.");
            let run = run(&server, api, "");
            assert_eq!(desk.go(&run).await.unwrap().text, "One.", "{api:?} {recorded}");
            let stored = json!(desk.entries()).to_string();
            assert!(stored.contains(recorded) && stored.contains("HTTP 400: Nope."), "{recorded}: {stored}");
            let repairs = ["without_thinking", "unseen_from", "strict_history", "withheld_from", "keep_from"];
            assert_eq!(
                repairs.iter().filter(|it| stored.contains(*it)).count(),
                1,
                "no more is given up: {stored}"
            );

            let sent = script.requests().len();
            let desk = Desk::holding(&desk.entries());
            desk.inbox.lock().push(Steering::new("m1", "more"));
            assert_eq!(desk.go(&run).await.unwrap().text, "Two.");
            assert_eq!(script.requests().len(), sent + 2, "{api:?} {recorded}");
            server.assert_no_violations();
        }
    }
}

#[tokio::test]
async fn a_refusal_that_nothing_cures_is_tried_a_few_times_and_costs_no_history() {
    for api in Api::ALL {
        let (server, mut desk) = (ScriptedModel::start().await, Desk::default());
        let script = server.script("the task").bash("look").bash("look").say("Done.");
        let run = run(&server, api, "");
        desk.capacity = Some(7);
        desk.go(&run).await.unwrap_err();
        let desk = Desk::holding(&desk.entries());
        let intact = script.last_request();

        server.set_outage(Some(unexplained()));
        let error = desk.go(&run).await.unwrap_err();
        assert!(
            matches!(&error, AgentError::Rejected { detail, .. } if detail.ends_with("Nope.")),
            "{error}"
        );
        assert!((6..=9).contains(&(script.requests().len() - 3)), "{api:?}: {}", script.requests().len());
        server.set_outage(None);
        desk.go(&run).await.unwrap();
        assert_eq!(script.last_request().body, intact.body);
    }
}

#[tokio::test]
async fn a_summary_that_does_not_help_is_paid_for_and_dropped() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.fail_if(unexplained(), |it| it.step() > 0 && !it.is_summary());
    server.script("the task").bash("say a");
    desk.go(&run(&server, Api::OpenAi, "")).await.unwrap_err();
    assert!(matches!(desk.entries()[4..], [Entry::Discarded { .. }, Entry::Discarded { .. }]));
}

#[tokio::test]
async fn fields_that_a_server_refuses_are_left_out_from_then_on() {
    let config = "thinking = 'high'\nmax_output = 20000";
    let cases = [
        (Api::OpenAi, &["stream_options", "max_tokens", "reasoning_effort"][..], true),
        (Api::OpenAi, &["stream_options"], false),
        (Api::OpenAiResponses, &["max_output_tokens"], true),
        (Api::Anthropic, &["cache_control"], true),
        (Api::Gemini, &["thinkingConfig"], true),
    ];
    for (api, fields, is_named) in cases {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        for &field in fields {
            let problem = json!({"detail": [{"loc": ["body", field], "input": "context length, flagged"}]});
            let fault = if is_named { Fault::status(422, problem.to_string()) } else { unexplained() };
            server.fail_if(fault, move |it| holds(it, field));
        }
        let script = server.script("the task").bash("say a").say("Done.");
        desk.go(&run(&server, api, config)).await.unwrap();
        assert_eq!(script.requests().len(), 2 + fields.len(), "{fields:?}");
        // `doctor` tells a repair from an outage by this.
        assert_eq!(
            desk.count(|it| matches!(it, Event::Retrying { delay, .. } if delay.is_zero())),
            fields.len()
        );
        assert!(holds(&script.last_request(), "20000") || api == Api::OpenAiResponses, "{fields:?}");
    }
}

#[tokio::test]
async fn a_server_that_takes_no_thinking_back_is_soon_sent_none() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.fail_if(unexplained(), |it| holds(it, "reasoning_details"));
    let script = (0..6).fold(server.script("the task"), |script, _| script.bash("say a")).say("Done.");
    desk.go(&run_as(&server, Api::OpenAi, "anthropic/claude-sonnet-5", "")).await.unwrap();
    assert_eq!(script.requests().len(), 7 + 2);
}

#[tokio::test]
async fn a_cut_off_or_empty_answer_gets_a_note_and_another_try() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let script = server.script("the task").fault(Fault::CutOff).fault(Fault::CutOff).bash("say a");
        let script = script.fault(Fault::Empty).fault(Fault::Empty).say("Done.");
        assert_eq!(desk.go(&run(&server, api, "")).await.unwrap().text, "Done.");
        server.assert_no_violations();
        assert_eq!(*desk.executed.lock(), [1]);
        let told = script.user_texts().concat();
        assert_eq!(["hit the output limit", "final answer now"].map(|it| told.matches(it).count()), [1, 1]);
        assert!(script.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
    }
}

#[tokio::test]
async fn a_call_written_as_text_is_never_a_final_answer() {
    let calls = [
        r#"{"name": "bash", "arguments": {"command": "ls"}}"#,
        "I will look.\n```json\n{\n  \"name\": \"bash\",\n  \"parameters\": {\"command\": \"a\nb\"}\n}\n```",
        r#"<tool_call>{"arguments": {}, "name": "bash"}</tool_call>"#,
        "<function=bash>\n<parameter=command>ls</parameter>\n</function>",
        "<tool_call>bash\n<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
        r#"[TOOL_CALLS]bash[ARGS]{"command": "ls"}"#,
        "<tool_call>{\"name\": \"bash\", \"arguments\": {}}</tool_call>\nI will wait for the result.",
        "```\nls\n```\n<function=bash>\n</function>\nThat lists them.",
        "[TOOL_CALLS]bash[ARGS]{} Now I wait.",
    ];
    for call in calls {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let fault = frames([json!({"choices": [{"delta": {"content": call}, "finish_reason": "stop"}]})]);
        let script = server.script("the task").fault(fault.clone()).say("Done.");
        let run = run(&server, Api::OpenAi, "");
        assert_eq!(desk.go(&run).await.unwrap().text, "Done.", "{call}");
        assert!(script.user_texts().concat().contains("written as text"));
        server.set_outage(Some(fault));
        let error = Desk::default().go(&run).await.unwrap_err().to_string();
        assert!(error.contains("its server parses no tool calls"), "{error}");
    }
    let answers = [
        r#"{"name": "Ada", "arguments": 3}"#,
        r#"{"name": "bash", "version": 5}"#,
        r#"The fixture is now {"name": "bash", "arguments": {}}, as asked."#,
        "It now parses this:\n```\n<tool_call>bash</tool_call>\n```\nAnd a `<function=` too.",
    ];
    for answer in answers {
        let server = ScriptedModel::start().await;
        server.script("the task").say(answer);
        assert_eq!(Desk::default().go(&run(&server, Api::OpenAi, "")).await.unwrap().text, answer);
    }
}

#[tokio::test]
async fn a_permanent_error_is_known_by_its_code_and_not_retried() {
    let cases = [
        ("misalignment_policy_violation", "refused"),
        ("bio_policy", "refused"),
        ("cyber_policy", "refused"),
        ("invalid_image", "failed"),
        ("data_residency_mismatch", "failed"),
        ("contract_spend_limit_reached", "out of quota"),
        ("credit_balance_exhausted", "out of quota"),
    ];
    for (code, words) in cases {
        let error = json!({"code": code, "message": "Its own words."});
        let failed = json!({"type": "response.failed", "response": {"status": "failed", "error": error}});
        let bare = json!({"type": "error", "code": code, "message": "Its own words."});
        for fault in
            [frames([failed]), frames([bare]), Fault::status(429, json!({"error": error}).to_string())]
        {
            let server = ScriptedModel::start().await;
            let script = server.script("the task").bash("say a").fault(fault).say("Done.");
            let error =
                Desk::default().go(&run(&server, Api::OpenAiResponses, "")).await.unwrap_err().to_string();
            assert!(error.contains(words) && error.contains("Its own words."), "{code}: {error}");
            assert_eq!(script.requests().len(), 2, "{code}");
        }
    }
}
