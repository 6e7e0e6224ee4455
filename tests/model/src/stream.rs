//! Writes a step as each wire format's server-sent events.

use serde_json::{Value, json};

use crate::fault::error_body;
use crate::script::Step;
use crate::thinking::signatures;
use crate::{Api, Call, Request};

pub(crate) const THOUGHT: &str = "Considering the next step.";
/// What a routed call is said to cost, in dollars.
const ROUTED_COST: f64 = 0.25;
/// Comes before a final answer in Responses, once there have been calls.
const COMMENTARY: &str = "Wrapping up.\n";
const REFUSAL: &str = "I cannot help with that.";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Complete,
    CutOff,
    Refusal,
}

/// The events with the content, and the events that mark it as finished.
type Frames = (Vec<String>, Vec<String>);

struct Reply<'a> {
    request: &'a Request,
    text: &'a str,
    /// With their ids.
    calls: Vec<(String, &'a Call)>,
    ending: Ending,
    input: usize,
    cached: usize,
    output: usize,
}

pub(crate) fn frames(request: &Request, step: &Step, ending: Ending) -> Frames {
    let id = |at| format!("{}{}_{at}", id_prefix(request.api), request.step());
    let calls =
        step.calls.iter().enumerate().map(|(at, call)| (call.id.clone().unwrap_or_else(|| id(at)), call));
    let bytes = step.text.len() + step.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
    let (input, cached, output) = (request.input_tokens(), request.cached_tokens(), bytes.div_ceil(4));
    let reply = Reply { request, text: &step.text, calls: calls.collect(), ending, input, cached, output };
    match request.api {
        Api::OpenAi => chat(&reply),
        Api::Anthropic => anthropic(&reply),
        Api::OpenAiResponses => responses(&reply),
        Api::Gemini => gemini(&reply),
    }
}

fn id_prefix(api: Api) -> &'static str {
    match api {
        Api::OpenAi | Api::Gemini => "call_c",
        Api::OpenAiResponses => "call_r",
        Api::Anthropic => "toolu_",
    }
}

pub(crate) fn error_frame(api: Api) -> String {
    let body = error_body(api, 503, "overloaded_error", "Overloaded");
    match api {
        Api::OpenAi | Api::Gemini => data(body),
        Api::Anthropic => event("error", body),
        Api::OpenAiResponses => {
            let response =
                json!({"id": "resp_1", "model": "scripted", "status": "failed", "error": body["error"]});
            event("response.failed", json!({"response": response}))
        }
    }
}

fn chat(reply: &Reply) -> Frames {
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        data(
            json!({"id": "chat_1", "object": "chat.completion.chunk", "model": reply.request.model, "choices": [choice]}),
        )
    };
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let routed = reply.request.is_routed();
    if routed {
        let detail = |field: &str, piece: &str| json!([{"type": "reasoning.text", "index": 0, field: piece}]);
        deltas.extend(
            pieces(THOUGHT).map(|it| json!({"reasoning": it, "reasoning_details": detail("text", it)})),
        );
        deltas.push(json!({"reasoning_details": detail("signature", &signatures(reply.request, 1)[0])}));
    }
    deltas.extend(pieces(reply.text).map(|piece| json!({"content": piece})));
    deltas.extend((reply.ending == Ending::Refusal).then(|| json!({"refusal": REFUSAL})));
    for (index, (id, call)) in reply.calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        deltas.push(
            json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}),
        );
        let more = |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
        deltas.extend(pieces(&call.arguments).map(more));
    }
    let reason = match reply.ending {
        Ending::CutOff => "length",
        _ if reply.calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    let mut finish = vec![chunk(json!({}), Some(reason))];
    if reply.request.body["stream_options"]["include_usage"] == true {
        let mut usage = json!({
            "prompt_tokens": reply.input,
            "prompt_tokens_details": {"cached_tokens": reply.cached},
            "completion_tokens": reply.output,
            "total_tokens": reply.input + reply.output,
        });
        if routed {
            usage["prompt_tokens_details"]["cache_write_tokens"] = json!(reply.input - reply.cached);
            usage["cost"] = json!(ROUTED_COST);
        }
        finish.push(data(json!({"choices": [], "usage": usage})));
    }
    finish.push("data: [DONE]\n\n".into());
    let comment = routed.then(|| ": OPENROUTER PROCESSING\n\n".to_owned());
    (comment.into_iter().chain(deltas.into_iter().map(|delta| chunk(delta, None))).collect(), finish)
}

fn anthropic(reply: &Reply) -> Frames {
    let usage = json!({"input_tokens": reply.input - reply.cached, "cache_read_input_tokens": reply.cached, "output_tokens": 0});
    let model = &reply.request.model;
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "content": [], "model": model, "usage": usage});
    let mut events = vec![event("message_start", json!({"message": message})), event("ping", json!({}))];
    let deltas = |kind: &str, field: &str, whole: &str| -> Vec<Value> {
        pieces(whole).map(|piece| json!({"type": kind, field: piece})).collect()
    };
    let mut thoughts = signatures(reply.request, reply.calls.len().max(1)).into_iter().map(|signature| {
        let mut thinking = deltas("thinking_delta", "thinking", THOUGHT);
        thinking.push(json!({"type": "signature_delta", "signature": signature}));
        (json!({"type": "thinking", "thinking": ""}), thinking)
    });
    let mut blocks = Vec::from_iter(thoughts.next());
    if !reply.text.is_empty() {
        blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", reply.text)));
    }
    for (id, call) in &reply.calls {
        let block = json!({"type": "tool_use", "id": id, "name": call.name, "input": {}});
        blocks.push((block, deltas("input_json_delta", "partial_json", &call.arguments)));
        blocks.extend(thoughts.next());
    }
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(event("content_block_start", json!({"index": index, "content_block": block})));
        events.extend(
            deltas.iter().map(|it| event("content_block_delta", json!({"index": index, "delta": it}))),
        );
        events.push(event("content_block_stop", json!({"index": index})));
    }
    let reason = match reply.ending {
        Ending::CutOff => "max_tokens",
        Ending::Refusal => "refusal",
        Ending::Complete if reply.calls.is_empty() => "end_turn",
        Ending::Complete => "tool_use",
    };
    let details = json!({"type": "refusal", "category": "cyber", "explanation": REFUSAL});
    let details = (reply.ending == Ending::Refusal).then_some(details);
    let end = json!({"delta": {"stop_reason": reason, "stop_details": details}, "usage": {"output_tokens": reply.output}});
    (events, vec![event("message_delta", end), event("message_stop", json!({}))])
}

fn responses(reply: &Reply) -> Frames {
    let mut response = json!({"id": "resp_1", "model": reply.request.model, "status": "in_progress"});
    let mut events = vec![event("response.created", json!({"response": response}))];
    let is_included = reply.request.body["include"].to_string().contains("reasoning.encrypted_content");
    let mut thoughts = signatures(reply.request, reply.calls.len().max(1)).into_iter().map(|signature| {
        (json!({"type": "reasoning", "summary": [], "encrypted_content": is_included.then_some(signature)}), "", "")
    });
    let message = |phase: &str, part: Value| json!({"type": "message", "role": "assistant", "status": "completed", "phase": phase, "content": [part]});
    let words = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
    let mut items = Vec::from_iter(thoughts.next());
    if reply.ending == Ending::Refusal {
        items.push((
            message("final_answer", json!({"type": "refusal", "refusal": REFUSAL})),
            "refusal",
            REFUSAL,
        ));
    } else if !reply.text.is_empty() {
        let is_final = reply.calls.is_empty();
        if is_final && !reply.request.tool_results().is_empty() {
            items.push((message("commentary", words(COMMENTARY)), "output_text", COMMENTARY));
        }
        let phase = if is_final { "final_answer" } else { "commentary" };
        items.push((message(phase, words(reply.text)), "output_text", reply.text));
    }
    for (id, call) in &reply.calls {
        let item = json!({
            "type": "function_call", "status": "completed", "call_id": id,
            "name": call.name, "arguments": call.arguments,
        });
        items.push((item, "function_call_arguments", &call.arguments));
        items.extend(thoughts.next());
    }
    for (index, (item, kind, whole)) in items.iter_mut().enumerate() {
        let id = format!("item_{}_{index}", reply.request.step());
        item["id"] = json!(id);
        let mut opened = item.clone();
        for (field, nothing) in [("content", json!([])), ("arguments", json!(""))] {
            opened.get_mut(field).into_iter().for_each(|value| *value = nothing.clone());
        }

        events.push(event("response.output_item.added", json!({"output_index": index, "item": opened})));
        let name = format!("response.{kind}.delta");
        events.extend(
            pieces(whole)
                .map(|piece| event(&name, json!({"item_id": id, "output_index": index, "delta": piece}))),
        );
        events.push(event("response.output_item.done", json!({"output_index": index, "item": item})));
    }
    let status = if reply.ending == Ending::CutOff { "incomplete" } else { "completed" };
    response["status"] = status.into();
    response["incomplete_details"] =
        json!((reply.ending == Ending::CutOff).then(|| json!({"reason": "max_output_tokens"})));
    response["output"] = items.into_iter().map(|(item, ..)| item).collect();
    response["usage"] = json!({
        "input_tokens": reply.input,
        "input_tokens_details": {"cached_tokens": reply.cached},
        "output_tokens": reply.output,
        "total_tokens": reply.input + reply.output,
    });
    (events, vec![event(&format!("response.{status}"), json!({"response": response}))])
}

/// Gemini sends each call whole, and with no id unless the script gives one.
fn gemini(reply: &Reply) -> Frames {
    if reply.ending == Ending::Refusal {
        return (Vec::new(), vec![data(json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}))]);
    }
    let mut parts: Vec<_> = pieces(reply.text).map(|piece| json!({"text": piece})).collect();
    for (at, (_, call)) in reply.calls.iter().enumerate() {
        let arguments = serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!(call.arguments));
        let mut part = json!({"functionCall": {"name": call.name, "args": arguments}});
        if let Some(id) = &call.id {
            part["functionCall"]["id"] = json!(id);
        }
        if at == 0 {
            part["thoughtSignature"] = signatures(reply.request, 1).concat().into();
        }
        parts.push(part);
    }
    let content = |part: Value| json!({"role": "model", "parts": [part]});
    let reason = if reply.ending == Ending::CutOff { "MAX_TOKENS" } else { "STOP" };
    let finish = json!({
        "candidates": [{"content": content(json!({"text": ""})), "finishReason": reason}],
        "usageMetadata": {
            "promptTokenCount": reply.input,
            "cachedContentTokenCount": reply.cached,
            "candidatesTokenCount": reply.output,
            "totalTokenCount": reply.input + reply.output,
        },
    });
    let events = parts.into_iter().map(|part| data(json!({"candidates": [{"content": content(part)}]})));
    (events.collect(), vec![data(finish)])
}

/// Cuts text into about three pieces.
fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let size = text.len().div_ceil(3);
    std::iter::from_fn(move || {
        let (piece, rest) = text.split_at(text.ceil_char_boundary(size));
        text = rest;
        (!piece.is_empty()).then_some(piece)
    })
}

fn data(body: Value) -> String {
    format!("data: {body}\n\n")
}

fn event(name: &str, mut body: Value) -> String {
    body["type"] = name.into();
    format!("event: {name}\n{}", data(body))
}
