//! What passes the gateway, and what it counts.

use scripted_model::{Api, Fault, Gate, ScriptedModel};

use super::working::step;
use super::*;

fn changed(mut action: Value, place: &str, value: Value) -> Value {
    action["post"]["shows"] = json!(true);
    *place.split('/').fold(&mut action["post"], |inner, name| &mut inner[name]) = value;
    action
}

async fn tokens(chat: &mut Chat, job: i64) -> u64 {
    chat.ok("job_show", json!({ "job": job })).await.data("tokens").as_u64().unwrap()
}

#[tokio::test]
async fn only_this_turns_key_and_the_configured_models_pass() {
    let with = |place, value| changed(step("Hello"), place, value);
    let plays = json!({
           "Try": [
               { "unasked": "echo $OPENAI_API_KEY > ~/earlier" },
               with("key", json!("/sandbox/home/earlier")),
               with("body/model", json!("small")),
               with("body/model", json!("costly")),
               with("path", json!("/v1/files")),
               with("path", json!("/v1/responses")),
               with("method", json!("PUT")),
               with("body", json!([])),
               with("body/tools", json!([{ "type": "web_search" }])),
               with("body/previous_response_id", json!("resp_1")),
    with("body/models", json!(["costly"])),
           ],
           "Once more": [with("key", json!("/sandbox/home/earlier")), changed(with("key", json!("/sandbox/home/earlier")), "path", json!("/mcp"))],
       });
    let world = World::new("").await;
    let small = world.model.config(Api::OpenAi).replace("\"scripted\"", "\"small\"");
    let section = puppet(&world, "other_models = [\"small\"]", plays);
    world.configure(&format!("worker = \"puppet\"\n{section}\n[models.small]\n{small}"));
    let script = world.model.script("Hello").say("Hi.");
    let mut chat = world.chat_with_app().await;
    assert_snapshot!(chat.task("Try").await, @"
    Job 1 done · acme/app
    Nothing changed, so there is nothing to ship.
    The worker's own summary
    > 200
    > 200
    > 400 This job may not use `costly` in this format, only: scripted, small. The operator can add models to the worker's `other_models`.
    > 404 The gateway passes on model calls and nothing else.
    > 400 This job may not use `scripted` in this format, only: scripted, small. The operator can add models to the worker's `other_models`.
    > 404 The gateway passes on model calls and nothing else.
    > 400 The request is not a JSON object.
    > 400 Tools that run at the provider, such as its web search, are not passed on.
    > 400 `previous_response_id` would have the provider fetch an address or use something stored in the account. Send the contents instead.
    > 200
    Used: <tokens>
    ");
    write_to(&mut chat, 1, "Once more").await;
    assert_snapshot!(chat.ended(1).await, @"
    Job 1 done · acme/app
    Nothing changed, so there is nothing to ship.
    The worker's own summary
    > 401 That is not this job's stand-in key.
    > 401
    Used: <tokens>
    ");
    let models: Vec<_> = script.requests().into_iter().map(|request| request.model).collect();
    assert_eq!(models, ["scripted", "small", "scripted"]);
    assert!(script.last_request().body.get("models").is_none());
    world.model.assert_no_violations();
}

/// A world with a model in this format, where "Go" has the puppet take the step "Count" and end its turn.
async fn one_step_in(api: Api) -> World {
    let said = json!([{ "role": "user", "content": "Count" }]);
    let (path, mut body, tool) = match api {
        Api::OpenAi => (
            "chat/completions",
            json!({ "model": "scripted", "stream": true, "messages": said }),
            json!({ "type": "function", "function": { "name": "shell" } }),
        ),
        Api::Anthropic => (
            "messages",
            json!({ "model": "scripted", "stream": true, "max_tokens": 9, "messages": said }),
            json!({ "name": "shell" }),
        ),
        Api::OpenAiResponses => (
            "responses",
            json!({ "model": "scripted", "stream": true, "input": said }),
            json!({ "type": "function", "name": "shell" }),
        ),
        Api::Gemini => (
            "models/gemini-of-its-own-choice:streamGenerateContent",
            json!({ "contents": [{ "role": "user", "parts": [{ "text": "Count" }] }] }),
            json!({ "functionDeclarations": [{ "name": "shell" }] }),
        ),
    };
    body["tools"] = json!([tool]);
    let headers = json!({ "anthropic-version": "2023-06-01" });
    let post = json!({ "post": { "path": format!("/v1/{path}"), "body": body, "headers": headers } });
    let world = World::new("").await;
    let section = puppet(&world, "", json!({ "Go": [post] }));
    let model = world.model.config(api);
    world.configure_without_model(&format!(
        "worker = \"puppet\"\n{section}\n[models.default]\n{model}thinking = \"max\""
    ));
    world
}

#[tokio::test]
async fn the_model_and_its_thinking_are_set_and_tokens_are_counted_in_each_format() {
    for api in Api::ALL {
        let world = one_step_in(api).await;
        let script = world.model.script("Count").say(&"four".repeat(100));
        let mut chat = world.chat_with_app().await;
        chat.task("Go").await.assert_state("done");
        assert_eq!(tokens(&mut chat, 1).await, script.last_request().input_tokens() as u64 + 100, "{api:?}");
        let request = script.last_request();
        assert!(request.model.ends_with("scripted"));
        let (place, level) = match api {
            Api::OpenAi => ("/reasoning_effort", Some("high")),
            Api::OpenAiResponses => ("/reasoning/effort", Some("high")),
            Api::Gemini => ("/generationConfig/thinkingConfig/thinkingLevel", Some("HIGH")),
            Api::Anthropic => ("/thinking/type", None),
        };
        assert_eq!(request.body.pointer(place).and_then(Value::as_str), level);
        world.model.assert_no_violations();
    }
}

#[tokio::test]
async fn a_last_step_whose_stream_fails_is_no_success_in_any_format() {
    for api in Api::ALL {
        let world = one_step_in(api).await;
        world
            .model
            .script("Count")
            .fault(Fault::StreamError)
            .fault(Fault::Dropped)
            .fault(Fault::Reset)
            .say("One.");
        let mut chat = world.chat_with_app().await;
        // A reset may come before the headers have been read, so its words vary.
        for cause in ["Overloaded", "the stream broke off", "is unavailable"] {
            chat.task("Go").await.assert_state("failed").assert_has(cause);
        }
    }
}

#[tokio::test]
async fn a_call_that_a_stop_cuts_short_is_counted() {
    let ((world, mut chat), gate) = (puppet_chat("", json!({ "Go": [step("Hello")] })).await, Gate::new());
    world.model.script("Hello").wait(&gate).fault(Fault::Stalled).say("Hi.");
    let job = chat.start_task("Go").await;
    gate.reached().await;
    gate.release();
    chat.ok("job_cancel", json!({ "job": job })).await;
    chat.ended(job).await.assert_state("cancelled").assert_has("Used: ");
}

#[tokio::test]
async fn the_real_key_never_comes_back_in_and_no_secret_goes_out() {
    let (key, post) = (ScriptedModel::KEY, changed(step("Hello"), "shows", json!("keys")));
    let (world, mut chat) = puppet_chat(
        "",
        json!({ "Go": [post, post, post, changed(step(&format!("Hello {key}")), "shows", json!("keys"))] }),
    )
    .await;
    let headers = vec![("x-ratelimit-key".into(), key.into()), ("x-debug".into(), key.into())];
    let script = world
        .model
        .script("Hello")
        .fault(Fault::Status { status: 400, body: format!("Bad request with {key}"), headers })
        .fault(Fault::Frames(vec![format!("data: {key}")]))
        .fault(Fault::Frames(vec!["data: scripted-key-of-the-control".into()]))
        .say("Hi.");
    assert_snapshot!(chat.task("Go").await, @"
    Job 1 done · acme/app
    Nothing changed, so there is nothing to ship.
    The worker's own summary
    > 400, keys: 0
    > 200, keys: 0
    > 200, keys: 1
    > 200, keys: 0
    Used: <tokens>
    ");
    assert_eq!(script.user_texts(), ["Hello [redacted]"]);
}

#[tokio::test]
async fn a_providers_refusal_fails_the_job_however_the_agent_takes_it() {
    let plays = json!({ "Retry": [step("Hello"), { "hang": true }], "Shrug": [step("Hello"), { "say": "All done!" }] });
    let (world, mut chat) = puppet_chat("", plays).await;
    let faults = [Fault::status(401, "No."), Fault::quota(), Fault::status(503, "Down.")];
    faults.into_iter().fold(world.model.script("Hello"), |script, fault| script.fault(fault));
    let mut said = Vec::new();
    for task in ["Retry", "Retry", "Shrug"] {
        said.push(chat.task(task).await.assert_state("failed").text().lines().nth(1).unwrap().to_owned());
    }
    assert_snapshot!(said.join("\n"), @"
    Model `default` did not accept the key. Check `key_env` or `key_file` for it. (HTTP 401: No.)
    Model `default` is out of quota or credit. Top up the account or use another model. (HTTP 429: The quota is used up.)
    Model `default` is unavailable (attempts: 1). Try again later. (HTTP 503: Down.)
    ");
}

#[tokio::test]
async fn a_last_step_that_the_gateway_refused_is_no_success() {
    let (refused, done) =
        (changed(step("Hello"), "body/model", json!("costly")), json!({ "say": "All done!" }));
    let stored = changed(step("Hello"), "body/conversation", json!("conv_1"));
    let plays = json!({ "Shrug": [refused, done], "Muse": [step("Hello"), refused], "Recall": [step("Hello"), stored] });
    let (world, mut chat) = puppet_chat("", plays).await;
    world.model.script("Hello").say("Hi.");
    assert_snapshot!(chat.task("Shrug").await, @"
    Job 1 failed · acme/app
    Worker `puppet` made a model call that the gateway refuses. This job may not use `costly` in this format, only: scripted. The operator can add models to the worker's `other_models`.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    chat.task("Muse").await.assert_state("done");
    chat.task("Recall").await.assert_state("failed").assert_has("`conversation` would have the provider");
}

#[tokio::test]
async fn a_budget_is_awaited_before_each_call_for_as_long_as_it_takes() {
    let plays =
        json!({ "Spend": [step("Hello"), step("Hello")], "the budget.": [step("Hello"), step("Hello")] });
    let world = World::new("").await;
    // The scripted server says that each of this model's calls costs 25 cents.
    let dear = |text: String| text.replace("\"scripted\"", "\"anthropic/claude-scripted\"");
    let section = puppet(&world, "stall_timeout = \"8s\"", dear(plays.to_string()).parse().unwrap());
    let model = dear(world.model.config(Api::OpenAi));
    world.configure_without_model(&format!(
        "worker = \"puppet\"\n{section}\n[budgets]\njob = 0.25\n[models.default]\n{model}"
    ));
    let script = world.model.script("Hello").say("Hi.");
    let mut chat = world.chat_with_app().await;
    let job = chat.start_task("Spend").await;
    let card = chat.card("budget").await;
    until("its turn is ended", || transcript(&world, job).contains("looked at the budget")).await;
    assert_eq!(script.requests().len(), 1);
    chat.answer(&card, "raise").await;
    let card = chat.card("budget").await;
    chat.answer(&card, "stop").await;
    chat.ended(job).await.assert_has("$0.50");
    assert_eq!(script.requests().len(), 2);
}
