//! Histories that fail in ways that do not look like a refused request, or for what a person wrote.

use std::sync::atomic::{AtomicUsize, Ordering};

use scripted_model::{Api, Fault, Request, ScriptedModel};
use serde_json::json;
use threadwright_agent::{AgentError, Entry, Event, Steering, gateway};

use crate::support::{Desk, frames, run};

fn holds(request: &Request, text: &str) -> bool {
    request.body.to_string().contains(text)
}

fn has_odd_result(request: &Request) -> bool {
    holds(request, "Result: odd") || request.tool_results().iter().any(|it| it.text == "odd")
}

fn error(status: u16, code: &str) -> Fault {
    Fault::status(status, json!({"error": {"code": code, "message": "Nope."}}).to_string())
}

fn ends(text: &str, reason: &str) -> Fault {
    frames([json!({"choices": [{"delta": {"content": text}, "finish_reason": reason}]})])
}

#[tokio::test]
async fn a_message_that_overflows_is_clipped_and_stays_so() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.set_context_window(5000);
        let script = server.script("the task").bash("say a").say("One.").say("Two.").say("Three.");
        let run = run(&server, api, "");
        desk.go(&run).await.unwrap();
        let long = format!("Read this\n{}and mend it", "log line here\n".repeat(6000));
        desk.inbox.lock().push(Steering::new("m1", &long));
        assert_eq!(desk.go(&run).await.unwrap().text, "Two.");
        let clipped = script.last_request();
        assert!(["Read this", "and mend it", "Tell the person"].iter().all(|it| holds(&clipped, it)));
        assert!(desk.entries().iter().any(|it| matches!(it, Entry::User { text, .. } if *text == long)));

        let refused = server.violations().len();
        desk.inbox.lock().push(Steering::new("m2", "more"));
        assert_eq!(desk.go(&run).await.unwrap().text, "Three.");
        assert!(script.last_request().extends(&clipped));
        assert_eq!(server.violations().len(), refused);
    }
}

#[tokio::test]
async fn a_message_that_is_refused_is_withheld_but_not_a_later_one_nor_the_task() {
    for said in [&["see POISON"][..], &["see POISON", "just finish"]] {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.fail_if(error(400, ""), |it| holds(it, "POISON"));
        let script = server.script("the task").say("One.").say("Two.").say("Three.");
        let run = run(&server, Api::OpenAi, "");
        desk.go(&run).await.unwrap();
        desk.inbox.lock().extend(said.iter().map(|text| Steering::new(*text, *text)));
        assert_eq!(desk.go(&run).await.unwrap().text, "Two.");
        assert!(holds(&script.last_request(), "could not read it"));
        assert_eq!(holds(&script.last_request(), "just finish"), said.len() == 2);

        let sent = script.requests().len();
        desk.inbox.lock().push(Steering::new("m2", "more"));
        assert_eq!(desk.go(&run).await.unwrap().text, "Three.");
        assert_eq!(script.requests().len(), sent + 1);

        let outcome = Desk::default().go(&run.task("the task, POISON")).await;
        assert!(matches!(outcome, Err(AgentError::Rejected { .. })), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_history_that_draws_a_403_or_a_500_is_repaired() {
    for (status, is_repaired) in
        [(403, true), (500, true), (401, false), (502, false), (503, false), (529, false)]
    {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.fail_if(error(status, ""), has_odd_result);
        let script = server.script("the task").bash("say odd").say("Done.");
        let outcome = desk.go(&run(&server, Api::OpenAi, "retries = 1")).await;
        assert_eq!(outcome.is_ok(), is_repaired, "{status}: {outcome:?}");
        assert_eq!(json!(desk.entries()).to_string().contains("withheld_from"), is_repaired);
        assert_eq!(script.requests().len() > 3, is_repaired);
    }
}

#[tokio::test]
async fn a_call_that_draws_a_500_gives_way_to_a_list_of_the_steps() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.fail_if(error(500, ""), |it| holds(it, "say odd"));
    server.fail_if(ends("Done.", "stop"), |it| holds(it, "Called bash"));
    let script = server.script("the task").bash("say odd");
    assert_eq!(desk.go(&run(&server, Api::OpenAi, "retries = 1")).await.unwrap().text, "Done.");
    assert!(matches!(desk.entries()[4..], [Entry::Summary { .. }, Entry::Assistant(_)]));
    assert!(!script.requests().iter().any(Request::is_summary));
}

#[tokio::test]
async fn an_outage_or_a_lost_key_keeps_its_error_and_leaves_nothing_behind() {
    for (status, words, attempts) in [(500, "unavailable (attempts: 3)", 3), (403, "accept the key", 1)] {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.fail_if(error(status, ""), |it| it.step() > 0 || holds(it, "Called bash"));
        let script = server.script("the task").bash("say a");
        let run = run(&server, Api::OpenAi, "retries = 2");
        let failure = desk.go(&run).await.unwrap_err().to_string();
        assert!(failure.contains(words), "{failure}");
        assert_eq!(desk.entries().len(), 4);
        let requests = script.requests();
        assert!(status == 403 || !requests.iter().any(Request::is_summary));
        assert!(requests[attempts..].windows(2).all(|pair| pair[0].body != pair[1].body), "one try a rung");

        server.set_outage(Some(error(status, "")));
        Desk::default().go(&run).await.unwrap_err();
        assert_eq!(script.requests().len(), requests.len() + attempts, "no ladder before a first answer");
    }
}

#[tokio::test]
async fn an_outage_that_ends_on_the_ladder_gives_nothing_up() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    let failures = AtomicUsize::new(0);
    server.fail_if(error(500, ""), move |it| it.step() > 0 && failures.fetch_add(1, Ordering::Relaxed) < 2);
    let script = server.script("the task").bash("say a").say("Done.");
    desk.go(&run(&server, Api::OpenAi, "retries = 1")).await.unwrap();
    assert_eq!(script.last_request().body, script.requests()[1].body);
    assert!(matches!(desk.entries()[4..], [Entry::Discarded { .. }, Entry::Assistant(_)]));
    assert!(!json!(desk.entries()).to_string().contains("Nope."));
}

#[tokio::test]
async fn a_limit_that_is_hit_before_any_output_is_a_full_window() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.fail_if(ends("", "length"), |it| it.tool_results().len() == 2);
    server.script("the task").bash("big 900").bash("big 900").say("Done.");
    assert_eq!(desk.go(&run(&server, Api::OpenAi, "")).await.unwrap().text, "Done.");
    assert_eq!(desk.count(|it| *it == Event::Compacting), 1);
}

#[tokio::test]
async fn a_summary_that_stays_empty_gives_way_to_a_list_of_the_steps() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.fail_if(Fault::Empty, Request::is_summary);
    server.fail_if(ends("Done.", "stop"), |it| holds(it, "only a list of the steps"));
    let script = (0..20).fold(server.script("the task"), |script, _| script.bash("big 1200"));
    assert_eq!(desk.go(&run(&server, Api::OpenAi, "context_window = 4000")).await.unwrap().text, "Done.");
    assert!(holds(&script.last_request(), "Called bash") && !holds(&script.last_request(), "handover"));
    server.assert_no_violations();
}

#[tokio::test]
async fn output_that_trips_a_filter_is_withheld_once_a_person_has_written_but_a_safety_stop_stands() {
    for (code, goes_on) in [("content_filter", true), ("misalignment_policy_violation", false)] {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.fail_if(error(403, code), has_odd_result);
        let script = server.script("the task").bash("say odd").say("Done.");
        let run = run(&server, Api::OpenAi, "");
        for _ in 0..2 {
            assert!(matches!(desk.go(&run).await, Err(AgentError::Refused { .. })));
        }
        desk.inbox.lock().push(Steering::new("m1", "go on"));
        assert_eq!(desk.go(&run).await.is_ok(), goes_on);
        assert_eq!(script.requests().len(), 4 + usize::from(goes_on));
    }
}

#[tokio::test]
async fn an_outside_agent_may_fail_as_often_as_the_built_in_worker() {
    for (command, most) in [("fail", 10), ("poll", 50)] {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        (0..most).fold(server.script("the task"), |script, _| script.bash(command));
        desk.go(&run(&server, Api::OpenAi, "")).await.unwrap_err();
        let entries = desk.entries();
        let outcome = gateway::entries::check_progress(&entries);
        assert!(matches!(outcome, Err(AgentError::Repeating { times, .. }) if times == most), "{outcome:?}");
        gateway::entries::check_progress(&entries[..entries.len() - 3]).unwrap();
    }
}

#[tokio::test]
async fn a_message_that_trips_a_filter_gives_way_to_its_rewording() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    server.fail_if(error(403, "content_filter"), |request| holds(request, "rude words"));
    server.script("the task").say("One.").say("Two.");
    let run = run(&server, Api::OpenAi, "");
    desk.go(&run).await.unwrap();
    desk.inbox.lock().push(Steering::new("m1", "rude words"));
    assert!(matches!(desk.go(&run).await, Err(AgentError::Refused { .. })));
    desk.inbox.lock().push(Steering::new("m2", "kind words"));
    assert_eq!(desk.go(&run).await.unwrap().text, "Two.");
}
