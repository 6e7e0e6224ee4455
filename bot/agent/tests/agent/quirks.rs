//! How servers of chat completions differ from OpenAI's own. Each case is imitated, not recorded.

use scripted_model::{Api, Call, Fault, ScriptedModel};
use serde_json::{Value, json};
use threadwright_agent::{Entry, Steering};

use crate::support::{Desk, frames, run, run_as};

const A: &str = r#"{"command":"say a"}"#;
const B: &str = r#"{"command":"say b"}"#;

fn piece(index: impl Into<Value>, id: &str, name: &str, arguments: impl Into<Value>) -> Value {
    json!({"index": index.into(), "id": id, "function": {"name": name, "arguments": arguments.into()}})
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

#[tokio::test]
async fn calls_are_read_however_their_pieces_come() {
    let ((a1, a2), (b1, b2)) = (A.split_at(11), B.split_at(11));
    let none = || Value::Null;
    let cases = [
        ("numbered from one", vec![piece(1, "a", "bash", A), piece(2, "b", "bash", B)], "ab"),
        ("one number", vec![piece(0, "a", "bash", a1), piece(0, "", "", a2), piece(0, "b", "bash", B)], "ab"),
        (
            "no numbers",
            vec![piece(none(), "a", "bash", a1), piece(none(), "", "", a2), piece(none(), "b", "bash", B)],
            "ab",
        ),
        ("no ids, one number", vec![piece(0, "", "bash", A), piece(0, "", "bash", B)], "ab"),
        ("one id, one number", vec![piece(0, "a", "bash", A), piece(0, "a", "bash", B)], "ab"),
        (
            "overlapping",
            vec![
                piece(0, "a", "bash", a1),
                piece(1, "b", "bash", b1),
                piece(0, "", "", a2),
                piece(1, "", "", b2),
            ],
            "ab",
        ),
        (
            "overlapping, by id",
            vec![
                piece(none(), "a", "bash", a1),
                piece(none(), "b", "bash", ""),
                piece(none(), "b", "", B),
                piece(none(), "a", "", a2),
            ],
            "ab",
        ),
        (
            "id and name repeated",
            vec![piece(0, "a", "bash", a1), piece(0, "a", "bash", a2), piece(0, "a", "bash", "")],
            "a",
        ),
        (
            "a new id each time",
            vec![piece(0, "x", "bash", ""), piece(0, "y", "", a1), piece(0, "z", "bash", a2)],
            "a",
        ),
        (
            "a new number each time",
            vec![piece(0, "a", "bash", ""), piece(1, "", "", a1), piece(2, "", "", a2)],
            "a",
        ),
        ("the name last", vec![piece(0, "a", "", A), piece(0, "", "bash", none())], "a"),
        ("the name in pieces", vec![piece(0, "a", "ba", ""), piece(0, "", "sh", A)], "a"),
        ("an object", vec![piece(0, "a", "bash", json!({"command": "say a"}))], "a"),
        ("encoded twice", vec![piece(0, "a", "bash", json!(A).to_string())], "a"),
        (
            "a placeholder first",
            vec![piece(0, "a", "bash", "{}"), piece(0, "", "", a1), piece(0, "", "", a2)],
            "a",
        ),
        ("all so far each time", vec![piece(0, "a", "bash", a1), piece(0, "", "", A)], "a"),
        (
            "sent again whole",
            vec![piece(0, "a", "bash", a1), piece(0, "", "", a2), piece(0, "a", "bash", A)],
            "a",
        ),
        ("an empty piece", vec![piece(0, "", "", ""), piece(1, "a", "bash", A)], "a"),
    ];
    for (quirk, pieces, expected) in cases {
        let (server, desk) = (ScriptedModel::start().await, Desk::default());
        let stream =
            pieces.into_iter().map(|piece| delta(json!({"tool_calls": [piece]}))).chain([finish("stop")]);
        let script = server.script("the task").fault(frames(stream)).say("unused").say("Done.");
        desk.go(&run(&server, Api::OpenAi, "")).await.unwrap();
        server.assert_no_violations();
        assert_eq!(
            script.tool_results().into_iter().map(|it| it.text).collect::<String>(),
            expected,
            "{quirk}"
        );
        assert_eq!(desk.entries()[1].spend().unwrap().usage, None, "unreported usage is not zero");
    }
}

#[tokio::test]
async fn a_stream_is_taken_if_it_is_whole_and_asked_for_again_if_not() {
    let words = |text: &str| delta(json!({"content": text}));
    let (hi, stop) = (words("Hi."), finish("stop"));
    let whole =
        json!({"choices": [{"message": {"content": "Hi.", "tool_calls": null}, "finish_reason": "stop"}]});
    let parts = json!([{"type": "thinking", "thinking": []}, {"type": "text", "text": "Hi."}]);
    let raw = |body: String| Fault::status(200, body);
    let taken = [
        raw(format!("data:{hi}\r\n\r\n: wait\r\n\r\ndata: ping\r\n\r\ndata:{stop}")),
        raw(format!("data: {hi}\ndata: [DONE]\n")),
        raw(format!("{whole:#}")),
        raw(format!("{hi}\n{stop}\n")),
        frames([
            json!({"choices": [], "error": null}),
            json!({"choices": null}),
            hi.clone(),
            finish("eos_token"),
        ]),
        frames([finish(""), hi.clone(), finish("END_TURN")]),
        frames([stop.clone(), hi.clone()]),
        frames([delta(json!({"role": "assistant", "content": ""})), whole.clone()]),
        frames([hi.clone(), whole]),
        frames([delta(json!({"content": parts})), stop.clone()]),
        frames([words("<thi"), words("nk>Hm.</think>\n\nHi."), stop.clone()]),
        frames([words("Hm.\n</think>\n\nHi."), stop.clone()]),
    ];
    let asked_again = [
        frames([hi.clone()]),
        frames([hi.clone(), finish("error")]),
        frames([hi.clone(), finish("tool_calls")]),
        frames([finish("length"), json!({"usage": {"prompt_tokens": 9, "completion_tokens": 900}})]),
        frames([hi.clone(), finish("insufficient_system_resource")]),
        frames([hi.clone(), finish("model_length"), stop.clone()]),
        frames([hi.clone(), json!({"error": "busy"}), stop.clone()]),
        frames([hi.clone(), json!({"object": "error", "message": "busy", "code": 503}), stop.clone()]),
        frames([delta(json!({"reasoning_content": "Hm."})), stop.clone()]),
        frames([words("<think>Hm."), stop.clone()]),
        raw(format!("data: {hi}\n\ndata: {{\"choi\n\ndata: {stop}\n\n")),
        raw(format!("data: {hi}\n\nerror: {{\"code\":500,\"message\":\"busy\"}}\n\ndata: [DONE]\n\n")),
        raw(format!("data: {hi}\n\nevent: error\ndata: {{\"message\":\"busy\"}}\n\ndata: [DONE]\n\n")),
        raw(json!({"error": {"message": "busy"}}).to_string()),
    ];
    let cases = taken.map(|it| (it, "Hi.")).into_iter().chain(asked_again.map(|it| (it, "Again.")));
    for (fault, expected) in cases {
        let server = ScriptedModel::start().await;
        server.script("the task").fault(fault.clone()).say("Again.");
        assert_eq!(
            Desk::default().go(&run(&server, Api::OpenAi, "")).await.unwrap().text,
            expected,
            "{fault:?}"
        );
    }
}

#[tokio::test]
async fn a_character_that_is_cut_in_two_is_joined() {
    let cases: [(&[&str], &str); 5] = [
        (&[r"Done \ud83d", r"\ude00"], "Done 😀"),
        (&[r"\uD83D", "", r"\uDE00\ud83e", r"\uddf5!"], "😀🧵!"),
        (&[r"\ud83d\ude00 \u00e9 \\ud83d \\\ud83d", r"\ude00"], r"😀 é \ud83d \😀"),
        (&[r"a \ud83d b \ude00"], "a \u{fffd} b \u{fffd}"),
        (&[r"Done\ud83d"], "Done"),
    ];
    for (pieces, expected) in cases {
        let server = ScriptedModel::start().await;
        let frame = format!("data: {}", delta(json!({"content": "PIECE"})));
        let stream = pieces.iter().map(|piece| frame.replace("PIECE", piece)).chain(["data: [DONE]".into()]);
        server.script("the task").fault(Fault::Frames(stream.collect())).say("Again.");
        assert_eq!(Desk::default().go(&run(&server, Api::OpenAi, "")).await.unwrap().text, expected);
    }
}

#[tokio::test]
async fn usage_is_found_wherever_a_server_puts_it() {
    let usage = |cached: &str| json!({"prompt_tokens": 9, "completion_tokens": 2, cached: 4});
    let places = [
        json!({"choices": [{"usage": usage("cached_tokens")}]}),
        json!({"x_groq": {"usage": usage("cached_tokens")}}),
        json!({"usage": usage("prompt_cache_hit_tokens")}),
    ];
    for place in places {
        let server = ScriptedModel::start().await;
        server.script("the task").fault(frames([delta(json!({"content": "Hi."})), finish("stop"), place]));
        let used = Desk::default().go(&run(&server, Api::OpenAi, "")).await.unwrap().usage;
        assert_eq!([used.input, used.cache_read, used.output], [9, 4, 2]);
    }
}

#[tokio::test]
async fn servers_that_are_known_to_be_strict_get_the_history_that_they_want() {
    for model in ["mistralai/Devstral-Small", "deepseek-chat"] {
        let (server, mut desk) = (ScriptedModel::start().await, Desk::default());
        let script = server.script("the task").parallel([Call::bash("look")]).bash("say a").say("Done.");
        desk.steers_at = vec![2];
        desk.inbox.lock().push(Steering::new("m1", "and this"));
        desk.go(&run_as(&server, Api::OpenAi, model, "")).await.unwrap();
        server.assert_no_violations();
        assert_eq!(desk.entries().iter().filter_map(Entry::steering_id).count(), 2);
        let body = script.last_request().body;
        assert_eq!(body["messages"][2]["reasoning_content"] == "", model == "deepseek-chat");
    }
}
