//! What keeps a provider's cache: requests that only grow, marks and keys.

use scripted_model::{Api, Call, Fault, ScriptedModel};
use serde_json::Value;
use threadwright_agent::Steering;

use crate::support::{Desk, picture, run, run_as};

const MODELS: [(Api, &str); 5] = [
    (Api::OpenAi, "gpt-5.1"),
    (Api::OpenAi, "anthropic/claude-sonnet-5"),
    (Api::Anthropic, "claude-sonnet-5"),
    (Api::OpenAiResponses, "gpt-5.6"),
    (Api::Gemini, "gemini-3.8-flash"),
];

#[tokio::test]
async fn each_request_extends_the_one_before_wherever_a_crash_or_a_message_falls() {
    for (api, model) in MODELS {
        for stored in 1..16 {
            let server = ScriptedModel::start().await;
            let odd = Call::raw("bash", r#"{ "z": 1.50, "command": "say \u00e9\n", "a": [] }"#);
            let script =
                server.script("the task").step("First.", [odd, Call::bash("look"), Call::bash("fail")]);
            let script = script
                .fault(Fault::Dropped)
                .raw_call("bash", "{broken")
                .say("One.")
                .bash("say b")
                .say("Two.");
            let script = script.say("Three.");
            let run = run_as(&server, api, model, "thinking = \"high\"");

            let mut desk = Desk::default();
            desk.capacity = Some(stored);
            while desk.go(&run).await.is_ok() {
                desk.inbox.lock().push(Steering::new("m0", "and more"));
            }
            desk = Desk::holding(&desk.entries());
            desk.inbox.lock().push(Steering::new("m1", "said while it was down"));
            desk.go(&run).await.unwrap();
            if script.last_request().step() < 5 {
                desk.inbox.lock().push(Steering::new("m2", "a follow-up").images(vec![picture(1)]));
                desk.go(&run).await.unwrap();
            }

            server.assert_no_violations();
            for pair in script.requests().windows(2) {
                assert!(pair[1].extends(&pair[0]), "{model}, {stored}:\n{}\n{}", pair[0].body, pair[1].body);
            }
        }
    }
}

#[tokio::test]
async fn a_changed_prompt_or_history_is_seen_not_to_extend() {
    for api in Api::ALL {
        let server = ScriptedModel::start().await;
        let script = server.script("the task").bash("say a").say("Done.");
        let run = run(&server, api, "");
        for run in [run.clone(), run.clone().system("Be bold."), run.task("Do the task")] {
            Desk::default().go(&run).await.unwrap();
        }
        let requests = script.requests();
        assert_eq!([1, 3, 5].map(|at| requests[at].extends(&requests[0])), [true, false, false]);
    }
}

fn marks(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(fields) if fields.contains_key("cache_control") => vec![path.into()],
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, it)| marks(it, &format!("{path}/{name}"))).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, it)| marks(it, &format!("{path}/{at}"))).collect()
        }
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn marks_are_on_the_prompt_the_previous_end_and_the_end() {
    let own = [
        "/system/0 /messages/0/content/0",
        "/system/0 /messages/0/content/0 /messages/2/content/1",
        "/system/0 /messages/2/content/1 /messages/4/content/0",
    ];
    let routed = [
        "/messages/0/content/0 /messages/1/content/0",
        "/messages/0/content/0 /messages/1/content/0 /messages/4/content/0",
        "/messages/0/content/0 /messages/4/content/0 /messages/6/content/0",
    ];
    let cases = [
        (Api::Anthropic, "claude-sonnet-5", "", own, false),
        (Api::Anthropic, "other", "cache_marks = false", [""; 3], false),
        (Api::OpenAi, "anthropic/claude-sonnet-5", "", routed, false),
        (Api::OpenAi, "qwen/qwen3-max", "cache_marks = true", routed, false),
        (Api::OpenAi, "openai/gpt-5.6", "", [""; 3], true),
        (Api::OpenAi, "gpt-oss:20b", "", [""; 3], false),
        (Api::OpenAiResponses, "gpt-5.6", "", [""; 3], true),
        (Api::Gemini, "gemini-3.8-flash", "", [""; 3], false),
    ];
    for (api, model, config, expected, has_key) in cases {
        let server = ScriptedModel::start().await;
        let script =
            server.script("the task").parallel(["say a", "say b"].map(Call::bash)).bash("say c").say("Done.");
        Desk::default().go(&run_as(&server, api, model, config)).await.unwrap();
        let marked: Vec<_> = script.requests().iter().map(|it| marks(&it.body, "").join(" ")).collect();
        assert_eq!(marked, expected, "{model}");
        let body = script.last_request().body;
        assert_eq!(body["prompt_cache_key"].is_string(), has_key, "{model}");
        assert!(body.get("prompt_cache_options").is_none(), "{model}: automatic caching is turned off");
    }
}
