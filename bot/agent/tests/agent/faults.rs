//! Providers that fail: what is tried again, what is named, and who takes over.

use std::time::Duration;

use scripted_model::{Api, Fault, ScriptedModel};
use threadwright_agent::{AgentError, Entry, Event};

use crate::support::{Desk, run, run_with};

#[tokio::test]
async fn passing_faults_are_retried_and_their_calls_never_run() {
    for api in Api::ALL {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let faults = [Fault::passing(), vec![Fault::Empty]].concat();
        faults
            .iter()
            .fold(server.script("the task"), |it, fault| it.fault(fault.clone()))
            .bash("x")
            .say("Done.");
        assert_eq!(desk.go(&run(&server, api, "")).await.unwrap().text, "Done.");
        assert_eq!(desk.count(|event| matches!(event, Event::Retrying { .. })), faults.len(), "{api:?}");
        assert_eq!(*desk.executed.lock(), [1]);
        server.assert_no_violations();
    }
}

#[tokio::test]
async fn silence_is_retried() {
    let cases = Api::ALL.map(|api| async move {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        server.script("the task").fault(Fault::Silent).fault(Fault::Stalled).say("Done.");
        assert_eq!(desk.go(&run(&server, api, "stall_timeout = '500ms'")).await.unwrap().text, "Done.");
        assert!(desk.count(|it| matches!(it, Event::Retrying { cause, .. } if cause.contains("stall"))) >= 2);
    });
    futures::future::join_all(cases).await;
}

#[tokio::test]
async fn the_wait_that_a_provider_asks_for_is_kept() {
    let (server, desk) = (ScriptedModel::start().await, Desk::default());
    let in_body =
        Fault::status(429, r#"{"error":{"message":"Slow down.","details":[{"retryDelay":"0.25s"}]}}"#);
    server.script("the task").fault(Fault::rate_limit(1)).fault(in_body).say("Done.");
    desk.go(&run(&server, Api::Gemini, "")).await.unwrap();
    for wait in [1000, 250].map(Duration::from_millis) {
        assert_eq!(desk.count(|it| matches!(it, Event::Retrying { delay, .. } if *delay == wait)), 1);
    }
}

#[tokio::test]
async fn each_lasting_fault_has_its_own_error() {
    let cases = [
        (Fault::quota(), "out of quota", 1),
        (Fault::status(400, r#"{"error":{"message":"Your credit balance is too low."}}"#), "out of quota", 1),
        (Fault::status(404, "no such model"), "does not know model", 1),
        (Fault::status(405, "no"), "failed. Check its section in the config. (HTTP 405: no)", 1),
        (Fault::Refusal, "refused", 1),
        (Fault::CutOff, "cut off", 3),
        (Fault::Overflow, "does not fit", 1),
        (Fault::Empty, "empty answer", 3),
        (Fault::Dropped, "unavailable (attempts: 5)", 5),
        (Fault::status(200, "<html>Sign in</html>"), "check `base_url`", 5),
        (Fault::rate_limit(7200), "a wait of 120 minutes", 1),
    ];
    for (api, (fault, words, attempts)) in
        Api::ALL.into_iter().flat_map(|api| cases.clone().map(|it| (api, it)))
    {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let script = server.script("the task").bash("say once").say("Done.");
        server.set_outage(Some(fault.clone()));
        let run = run(&server, api, "retries = 4");
        let error = desk.go(&run).await.unwrap_err().to_string();
        assert!(error.contains(words), "{api:?} {fault:?}: {error}");
        assert_eq!(script.requests().len(), attempts, "{api:?} {fault:?}");
        assert!(desk.prepared.lock().is_empty());
        if fault == Fault::CutOff {
            assert!(matches!(&desk.entries()[1], Entry::Discarded { spend, .. } if spend.usage.is_some()));
        }
        server.set_outage(None);
        assert_eq!(desk.go(&run).await.unwrap().text, "Done.");
        server.assert_no_violations();
    }
}

#[tokio::test]
async fn a_bad_key_is_named_and_never_quoted() {
    for api in Api::ALL {
        let server = ScriptedModel::start().await;
        server.expect_key(Some("another"));
        let error = Desk::default().go(&run(&server, api, "")).await.unwrap_err();
        assert!(matches!(error, AgentError::BadKey { .. }), "{error}");
        assert!(server.violations()[0].contains(ScriptedModel::KEY), "the server does quote it");
        assert!(!format!("{error} {error:?}").contains(ScriptedModel::KEY));
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (server, elsewhere) = (ScriptedModel::start().await, ScriptedModel::start().await);
    let headers = vec![("location".into(), format!("{}/messages", elsewhere.base_url()))];
    server.script("the task").fault(Fault::Status { status: 307, body: String::new(), headers });
    let error = Desk::default().go(&run(&server, Api::Anthropic, "")).await.unwrap_err();
    assert!(error.to_string().contains("redirects"), "{error}");
    // It has no script, so any request would be a violation.
    elsewhere.assert_no_violations();
}

#[tokio::test]
async fn a_fallback_takes_over_midway_in_any_format() {
    for (first, second) in Api::ALL.into_iter().flat_map(|first| Api::ALL.map(|second| (first, second))) {
        let (down, spare, desk) =
            (ScriptedModel::start().await, ScriptedModel::start().await, Desk::default());
        down.script("the task").bash("say a").fault(Fault::status(500, "")).fault(Fault::status(503, ""));
        let script = spare.script("the task").say("unused").bash("say b").say("Done.");
        let (one, two) = (down.config(first), spare.config(second));
        let config =
            format!("[default]\n{one}retries = 1\nfallback = 'spare'\n[spare]\n{two}fallback = 'default'");
        assert_eq!(desk.go(&run_with(&config)).await.unwrap().text, "Done.");
        assert_eq!(script.tool_results().len(), 2);
        assert_eq!(desk.count(|it| matches!(it, Event::Fallback { to, .. } if to == "spare")), 1);
        assert_eq!(desk.count(|it| matches!(it, Event::Usage(spend) if spend.name == "spare")), 2);
        down.assert_no_violations();
        spare.assert_no_violations();

        down.set_outage(Some(Fault::quota()));
        spare.set_outage(Some(Fault::quota()));
        let error = Desk::default().go(&run_with(&config)).await.unwrap_err();
        assert!(matches!(error, AgentError::Quota { .. }), "a circle of fallbacks ends: {error}");
    }
}

#[tokio::test]
async fn a_refusal_keeps_its_reason_and_goes_to_the_fallback_but_a_safety_stop_does_not() {
    let (first, spare) = (ScriptedModel::start().await, ScriptedModel::start().await);
    let stop =
        Fault::status(403, r#"{"error":{"code":"misalignment_policy_violation","message":"Stopped."}}"#);
    first.script("the task").fault(Fault::Refusal).fault(stop);
    spare.script("the task").say("Done.");
    let (one, two) = (first.config(Api::Anthropic), spare.config(Api::OpenAi));
    let (run, desk) =
        (run_with(&format!("[default]\n{one}fallback = 'spare'\n[spare]\n{two}")), Desk::default());
    assert_eq!(desk.go(&run).await.unwrap().text, "Done.");
    assert_eq!(
        desk.count(|it| matches!(it, Event::Fallback { cause, .. } if cause.contains("cyber: I cannot"))),
        1
    );
    assert!(matches!(Desk::default().go(&run).await, Err(AgentError::Refused { .. })));
}
