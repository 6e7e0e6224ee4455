//! Ordinary work: calls, results, steering and usage.

use scripted_model::{Api, Call, Fault, Gate, ScriptedModel};
use serde_json::json;
use threadwright_agent::{AgentError, Entry, Event, Steering};

use crate::support::{Desk, run, run_as};

#[tokio::test]
async fn calls_run_in_order_and_every_model_call_is_billed() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let calls = ["say \"two\" 🧵", "deny", "question", "true"].map(Call::bash);
        let script = server.script("the task").bash("say one").step("Looking.", calls).say("Done.\nBye.");
        let outcome = desk.go(&run(&server, api, "")).await.unwrap();

        server.assert_no_violations();
        assert_eq!(outcome.text, "Done.\nBye.");
        assert_eq!(script.system_prompt(), "Be careful.");
        assert_eq!(script.last_request().tools, ["bash"]);
        let results = script.tool_results();
        let texts: Vec<_> = results.iter().map(|it| it.text.as_str()).collect();
        assert_eq!(texts, ["one", "\"two\" 🧵", "An owner declined.", "blue", "(no output)"]);
        assert_eq!(
            results.iter().map(|it| it.is_error).collect::<Vec<_>>(),
            [false, false, true, false, false]
        );
        assert_eq!(*desk.executed.lock(), [1, 2, 5]);

        let inputs: Vec<_> = script.requests().iter().map(|it| it.input_tokens() as u64).collect();
        assert_eq!(outcome.usage.input, inputs.iter().sum::<u64>(), "{api:?}");
        assert_eq!(outcome.usage.cache_read, inputs[0] + inputs[1], "{api:?}");
        assert!(outcome.usage.output > 0);
        assert_eq!(desk.count(|it| matches!(it, Event::Usage(spend) if spend.account == "job:1")), 3);
        assert_eq!(desk.count(|it| *it == Event::Text("Done.\n".into())), 1);
        // Gemini accepts this in place of a signature, at a cost in quality.
        assert!(!script.last_request().body.to_string().contains("skip_thought"));
        let thoughts = match api {
            Api::OpenAi => [0, 0],
            Api::Gemini => [1, 1],
            _ => [1, 4],
        };
        assert_eq!(script.last_request().thoughts(), thoughts);
    }
}

#[tokio::test]
async fn steering_that_arrives_during_the_final_answer_is_answered_once() {
    for api in Api::ALL {
        let (server, desk, gate) = (ScriptedModel::start().await, Desk::default(), Gate::new());
        let script = server.script("the task").wait(&gate).say("Done.").bash("say docs").say("Docs too.");
        let steer = async {
            gate.reached().await;
            desk.inbox.lock().extend([Steering::new("m1", "also the docs"), Steering::new("m2", " ")]);
            gate.release();
        };
        let run = run(&server, api, "");
        assert_eq!(tokio::join!(desk.go(&run), steer).0.unwrap().text, "Docs too.");
        assert_eq!(script.user_texts(), ["the task", "also the docs"]);
        assert_eq!(desk.entries().iter().filter_map(Entry::steering_id).collect::<Vec<_>>(), ["m1", "m2"]);
        server.assert_no_violations();
    }
}

#[tokio::test]
async fn malformed_calls_go_back_as_errors_and_odd_ids_do_no_harm() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let odd_ids = ["same", "same", "", "tw0000007"].map(|id| Call::bash("say ok").id(id));
        let script = server.script("the task").raw_call("bash", r#"{"command": "ls"#).raw_call("bash", "[1]");
        let script =
            script.call("no such.tool", json!({})).raw_call("bash", "").parallel(odd_ids).say("Done.");
        desk.go(&run(&server, api, "")).await.unwrap();

        server.assert_no_violations();
        let results = script.tool_results();
        assert!(results[0].text.ends_with(r#"valid JSON object. You sent: {"command": "ls"#), "{results:?}");
        assert!(results[1].is_error);
        assert_eq!(results[2].text, "There is no tool named `no such.tool`. The tools are: bash.");
        assert_eq!(*desk.prepared.lock(), [4, 5, 6, 7, 8], "{api:?}");
    }
}

#[tokio::test]
async fn a_repeated_failure_gets_a_warning_and_then_stops_the_run_until_a_person_speaks() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    let script =
        (0..6).fold(server.script("the task"), |script, _| script.bash("fail tests").bash("say edit"));
    let script = (0..12).fold(script, |script, _| script.bash("poll")).bash("say built");
    let script = (0..10).fold(script, |script, _| script.bash("fail again")).say("Done.");
    let run = run(&server, Api::OpenAi, "");
    let error = desk.go(&run).await.unwrap_err();
    assert!(matches!(error, AgentError::Repeating { times: 10, .. }), "{error}");
    assert_eq!(desk.executed.lock().len(), 35, "failures with progress between them or in them are no loop");
    let warned = script.requests().into_iter().map(|it| it.user_texts().len() - 1);
    assert_eq!(warned.collect::<Vec<_>>(), [&[0; 17][..], &[1; 5], &[2; 8], &[3; 5]].concat());
    desk.inbox.lock().push(Steering::new("m1", "skip that"));
    assert_eq!(desk.go(&run).await.unwrap().text, "Done.");
}

#[tokio::test]
async fn a_model_name_is_sent_as_written() {
    for api in Api::ALL {
        let server = ScriptedModel::start().await;
        let script = server.script("the task").say("Done.");
        Desk::default().go(&run_as(&server, api, "coder-max", "")).await.unwrap();
        let request = script.last_request();
        assert_eq!(request.model, "coder-max");
        assert!(
            ["reasoning_effort", "reasoning", "thinking", "generationConfig"]
                .iter()
                .all(|it| request.body.get(it).is_none())
        );
    }
}

#[tokio::test]
async fn concurrent_runs_each_follow_their_own_script() {
    let server = ScriptedModel::start().await;
    server.random_faults(7, 0.4, Fault::passing());
    let runs = (0..12).map(|number| {
        let task = format!("job {number}");
        server.script(&task).bash("say a").bash("say b").say(&task);
        let run = run(&server, Api::ALL[number % 4], "").task(&task);
        tokio::spawn(async move {
            let desk = Desk::default();
            assert_eq!(desk.go(&run).await.unwrap().text, task);
            assert_eq!(*desk.executed.lock(), [1, 2]);
            desk.count(|event| matches!(event, Event::Retrying { .. }))
        })
    });
    assert!(futures::future::try_join_all(runs).await.unwrap().iter().sum::<usize>() > 5);
    server.assert_no_violations();
}
