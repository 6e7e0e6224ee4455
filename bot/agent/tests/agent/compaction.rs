//! Histories that outgrow the context.

use scripted_model::{Api, Call, Fault, Script, ScriptedModel};
use threadwright_agent::{AgentError, Event, Steering};

use crate::support::{Desk, run};

fn long_script(server: &ScriptedModel) -> Script {
    let step =
        |script: Script, number| script.parallel(["big 1200", &format!("say {number}")].map(Call::bash));
    (0..30).fold(server.script("the task"), step).say("Done.")
}

#[tokio::test]
async fn history_is_compacted_before_the_context_fills() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.set_context_window(4000);
        let script = long_script(&server);
        desk.inbox.lock().push(Steering::new("m1", "keep the tabs"));
        assert_eq!(desk.go(&run(&server, api, "context_window = 4000")).await.unwrap().text, "Done.");

        server.assert_no_violations();
        assert!((2..8).contains(&desk.count(|event| *event == Event::Compacting)), "{api:?}");
        assert_eq!(*desk.executed.lock(), (1..=60).collect::<Vec<_>>());
        assert_eq!(desk.count(|event| matches!(event, Event::Text(text) if text.contains("summary"))), 0);
        for request in script.requests().iter().filter(|it| !it.is_summary() && it.step() > 0) {
            let said = request.user_texts().concat();
            assert!(said.starts_with("the task") && said.contains("keep the tabs"), "{said}");
            assert_eq!(request.tool_results().last().unwrap().text, (request.step() - 1).to_string());
        }
    }
}

#[tokio::test]
async fn an_overflow_is_cured_when_the_real_window_is_smaller_than_configured() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.set_context_window(3000);
        long_script(&server);
        assert_eq!(desk.go(&run(&server, api, "")).await.unwrap().text, "Done.");
        assert_eq!(desk.executed.lock().len(), 60);
        let violations = server.violations();
        assert!(!violations.is_empty());
        assert!(
            violations.iter().all(|it| it.contains("token") || it.contains("too long")),
            "{violations:?}"
        );
    }
}

#[tokio::test]
async fn one_huge_result_is_clipped_to_fit() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.set_context_window(4000);
    let script = server.script("the task").bash("big 1000001").say("Done.");
    desk.go(&run(&server, Api::OpenAi, "context_window = 4001")).await.unwrap();
    assert!(script.tool_results()[0].text.contains("996000 bytes left out"));
    server.assert_no_violations();
}

#[tokio::test]
async fn an_overflow_that_nothing_cures_ends_the_run() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    (0..20)
        .fold(server.script("the task").bash("big 900").bash("big 900"), |it, _| it.fault(Fault::Overflow));
    let error = desk.go(&run(&server, Api::OpenAi, "")).await.unwrap_err();
    assert!(matches!(error, AgentError::ContextFull { .. }), "{error}");
}

#[tokio::test]
async fn a_large_prompt_does_not_cause_a_summary_at_every_step() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    (0..30).fold(server.script("the task"), |script, _| script.bash("big 200")).say("Done.");
    desk.go(&run(&server, Api::OpenAi, "context_window = 4000").system("word ".repeat(2100))).await.unwrap();
    let summaries = desk.count(|event| *event == Event::Compacting);
    assert!((1..6).contains(&summaries), "{summaries}");
}
