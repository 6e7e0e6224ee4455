//! Runs that end at any point, and go on from what was stored.

use scripted_model::{Api, Call, Fault, ScriptedModel};
use threadwright_agent::{AgentError, Entry, Event, Run, Steering};

use crate::support::{Desk, run};

/// Drops the run once a call is stuck, and gives a driver with what was stored by then.
async fn crash(run: &Run) -> Desk {
    let desk = Desk::default();
    tokio::select! {
        ended = desk.go(run) => panic!("the run ended: {ended:?}"),
        () = desk.stuck.notified() => Desk::holding(&desk.entries()),
    }
}

#[tokio::test]
async fn a_call_in_flight_is_reported_and_the_next_one_runs() {
    let server = ScriptedModel::start().await;
    let script = server.script("the task").parallel(["hang", "say next"].map(Call::bash)).say("Done.");
    let run = run(&server, Api::Anthropic, "");
    let desk = crash(&run).await;
    desk.go(&run).await.unwrap();
    assert_eq!(*desk.executed.lock(), [2]);
    assert!(script.tool_results()[0].text.contains("outcome is unknown"));
    assert_eq!(desk.count(|event| matches!(event, Event::Interrupted(call) if call.key == 1)), 1);
}

#[tokio::test]
async fn a_held_call_is_asked_again_under_its_key_unless_a_person_stopped_the_run() {
    let server = ScriptedModel::start().await;
    let script = server.script("the task").bash("say a").bash("hold").say("Done.");
    let run = run(&server, Api::Anthropic, "");
    let desk = crash(&run).await;
    let followed_up = [desk.entries(), vec![Entry::user("never mind")]].concat();
    desk.go(&run).await.unwrap();
    assert_eq!((&*desk.prepared.lock(), &*desk.executed.lock()), (&vec![2], &vec![2]));

    let desk = Desk::holding(&followed_up);
    desk.go(&run.stopped_earlier(true)).await.unwrap();
    assert!(desk.prepared.lock().is_empty());
    assert!(script.tool_results()[1].text.contains("not run"));
    server.assert_no_violations();
}

#[tokio::test]
async fn a_call_whose_intent_cannot_be_stored_does_not_run() {
    let (server, mut desk) = (ScriptedModel::start().await, Desk::default());
    server.script("the task").bash("say a");
    desk.capacity = Some(2);
    let error = desk.go(&run(&server, Api::OpenAi, "")).await.unwrap_err();
    assert_eq!(error.to_string(), "Stopped, because the transcript could not be saved: the disk is full");
    assert_eq!((desk.prepared.lock().len(), desk.executed.lock().len()), (1, 0));
}

#[tokio::test]
async fn a_run_with_nothing_to_do_calls_no_model() {
    let server = ScriptedModel::start().await;
    let ended = Desk::default().go(&run(&server, Api::OpenAi, "").task(" ")).await;
    assert!(matches!(ended, Err(AgentError::NoTask)));
    server.assert_no_violations();
}

#[tokio::test]
async fn the_stored_format_is_stable_and_tolerates_new_fields() {
    let spend = r#""spend":{"account":"a","name":"default","api":"anthropic","model":"m","usage":{"input":9,"cache_read":4,"cache_write":0,"output":1}}"#;
    let call = r#"{"key":1,"name":"bash","arguments":{"command":"ls"},"id":"t1"}"#;
    let lines = [
        r#"{"kind":"user","id":"m1","text":"the task"}"#.into(),
        format!(
            r#"{{"kind":"assistant","text":"","calls":[{call}],"opaque":[{{"signature":"s"}}],{spend}}}"#
        ),
        r#"{"kind":"intent","key":1}"#.into(),
        r#"{"kind":"result","key":1,"text":"ok","is_error":false}"#.into(),
        format!(r#"{{"kind":"summary","text":"notes","keep_from":2,{spend}}}"#),
        format!(r#"{{"kind":"discarded","reason":"empty",{spend}}}"#),
        format!(r#"{{"kind":"assistant","text":"Done.",{spend}}}"#),
    ];
    let read = |line: &String| {
        let newer = line.replace(r#"{"k"#, r#"{"new":[1],"k"#).replace(r#"{"input"#, r#"{"new":1,"input"#);
        let entry: Entry = serde_json::from_str(&newer).unwrap();
        assert_eq!(serde_json::to_string(&entry).unwrap(), *line);
        entry
    };
    let (server, desk) = (ScriptedModel::start().await, Desk::holding(&lines.each_ref().map(read)));
    let outcome = desk.go(&run(&server, Api::OpenAi, "")).await.unwrap();
    assert_eq!((&*outcome.text, outcome.usage.input), ("Done.", 36));
    server.assert_no_violations();
}

fn random_script(server: &ScriptedModel, dice: &mut fastrand::Rng) {
    let mut script = server.script("the task");
    for step in 0..6 {
        let call = |dice: &mut fastrand::Rng| {
            let call = match dice.u8(..8) {
                0 => Call::raw("bash", &format!("{{\"broken {step}")),
                1 => Call::raw("nothing", &format!("{{\"step\":{step}}}")),
                2 => Call::bash("deny"),
                3 => Call::bash("true"),
                _ => Call::bash(&format!("big {}", dice.usize(..2000))),
            };
            if dice.u8(..4) == 0 { call.id(["", "again"][dice.usize(..2)]) } else { call }
        };
        let calls: Vec<_> = (0..dice.usize(1..4)).map(|_| call(dice)).collect();
        script = script.step(["", "\n", "Next."][dice.usize(..3)], calls);
    }
    script.say("Done.").say("Done.");
}

#[tokio::test]
async fn every_prefix_of_a_transcript_resumes_to_a_valid_history() {
    let mut summaries = 0;
    for seed in 0..8 {
        let (server, mut dice) = (ScriptedModel::start().await, fastrand::Rng::with_seed(seed));
        server.set_context_window(2048);
        server.random_faults(seed, 0.3, Fault::passing());
        random_script(&server, &mut dice);
        let runs = Api::ALL.map(|api| run(&server, api, "context_window = 2048"));
        let whole = Desk::default();
        whole.go(&runs[seed as usize % 4]).await.unwrap();
        summaries += whole.count(|event| *event == Event::Compacting);
        let entries = whole.entries();
        for prefix in (0..=entries.len()).map(|length| &entries[..length]) {
            let (desk, stopped, steered) = (Desk::holding(prefix), dice.bool(), dice.bool());
            desk.inbox.lock().extend(steered.then(|| Steering::new("m1", "go on")));
            let ended = desk.go(&runs[dice.usize(..4)].clone().stopped_earlier(stopped)).await;
            let context = format!("seed {seed}, {} entries", prefix.len());
            assert_eq!(ended.map_err(|it| it.to_string()).map(|it| it.text), Ok("Done.".into()), "{context}");
            assert_eq!(server.violations(), [""; 0], "{context}");

            let (mut calls, mut intents, mut results) = (Vec::new(), Vec::new(), Vec::new());
            for entry in desk.entries() {
                match entry {
                    Entry::Assistant(answer) => calls.extend(answer.calls.iter().map(|call| call.key)),
                    Entry::Intent { key, .. } => intents.push(key),
                    Entry::Result { key, .. } => results.push(key),
                    _ => {}
                }
            }
            assert_eq!(calls, results, "{context}: each call has one result");
            assert!(intents.is_sorted_by(|a, b| a < b), "{context}: no call ran twice");
            assert!(stopped || intents == *whole.executed.lock(), "{context}: no call was lost");
        }
    }
    assert!(summaries > 0, "the cases must cross a compaction");
}
