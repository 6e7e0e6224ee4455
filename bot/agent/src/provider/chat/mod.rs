//! OpenAI chat completions, which many other servers speak too, each in its own way.

mod calls;
mod stream;

use serde_json::{Value, json};

pub(super) use stream::Stream;

use super::gemini::NO_SIGNATURE;
use super::replay::{self, Demands, Message, Replay, add_parts, data_url};
use super::{Prompt, list, text};
use crate::Image;

/// Their servers want short call ids, and no user's message straight after a tool's.
const STRICT: &[&str] = &["mistral", "mixtral", "ministral", "magistral", "devstral", "codestral", "pixtral"];
/// Their servers want `reasoning_content` on every answer, if only an empty one.
const ALWAYS_REASONS: &[&str] = &["deepseek", "kimi", "moonshot"];
/// Stands between a tool's message and a user's, for a strict server.
const BRIDGE: &str = "I have the results.";

pub(super) fn body(prompt: &Prompt) -> (Value, String) {
    let (messages, prefix) = messages(prompt);
    let mut body = json!({"model": prompt.config.model, "stream": true});
    prompt.set(&mut body, "stream_options", Some(json!({"include_usage": true})));
    // OpenAI's models take only the newer name, and many servers only the older.
    let mut limits = ["max_tokens", "max_completion_tokens"];
    limits.rotate_left(prompt.is_openai().into());
    if let Some(field) = limits.into_iter().find(|field| prompt.allows(field)) {
        prompt.set(&mut body, field, prompt.config.output_limit());
    }
    prompt.set(&mut body, "reasoning_effort", prompt.openai_effort());
    prompt.set(&mut body, "prompt_cache_key", prompt.cache_key());
    let tools = prompt.tools(|it| {
        let function = json!({"name": it.name, "description": it.description, "parameters": it.schema});
        json!({"type": "function", "function": function})
    });
    prompt.set(&mut body, "tools", tools);
    body["messages"] = messages.into();
    (body, prefix)
}

fn messages(prompt: &Prompt) -> (Vec<Value>, String) {
    let is_strict = prompt.leave_out.is_strict || prompt.is_one_of(STRICT);
    let demands = Demands { binds_thinking: prompt.is_one_of(&["claude"]), short_ids: is_strict };
    let (history, prefix) = replay::messages(prompt, &demands);
    let add_user = |messages: &mut Vec<Value>, words: &str, images: &[Image]| {
        if is_strict && messages.last().is_some_and(|last| last["role"] == "tool") {
            messages.push(json!({"role": "assistant", "content": BRIDGE}));
        }
        let pictures =
            images.iter().map(|it| json!({"type": "image_url", "image_url": {"url": data_url(it)}}));
        add_parts(messages, "user", "content", [text_part(words)].into_iter().chain(pictures).collect());
    };
    let mut messages =
        Vec::from_iter(prompt.system().map(|it| json!({"role": "system", "content": [text_part(it)]})));
    let mut previous_end = None;
    let mut has_reasoned = prompt.is_one_of(ALWAYS_REASONS);
    for message in &history {
        match message {
            Message::User(words, images) => add_user(&mut messages, words, images),
            Message::Step(step) => {
                previous_end = messages.len().checked_sub(1);
                let mut answer = said(prompt, step);
                has_reasoned |= answer["reasoning_content"].is_string();
                if has_reasoned && answer.get("reasoning_content").is_none() && !is_strict {
                    answer["reasoning_content"] = "".into();
                }
                messages.push(answer);
                messages.extend(step.calls.iter().map(|call| {
                    json!({"role": "tool", "tool_call_id": call.id, "content": [text_part(&call.labelled_output())]})
                }));
                step.pictures().for_each(|(label, images)| add_user(&mut messages, &label, images));
            }
        }
    }
    if prompt.is_marked() {
        // As in Anthropic's own format. Text stays in parts, so that a message keeps its shape when its mark moves.
        for at in
            [prompt.system().map(|_| 0), previous_end, messages.len().checked_sub(1)].into_iter().flatten()
        {
            let mut parts = messages[at]["content"].as_array_mut().into_iter().flatten();
            if let Some(last) = parts.rfind(|part| part["type"] == "text") {
                last["cache_control"] = json!({"type": "ephemeral"});
            }
        }
    } else {
        messages.iter_mut().for_each(join_text);
    }
    (messages, prefix)
}

fn text_part(words: &str) -> Value {
    json!({"type": "text", "text": words})
}

/// Many servers take a list of parts only where there are pictures.
fn join_text(message: &mut Value) {
    let parts = list(&message["content"]);
    if !parts.is_empty() && parts.iter().all(|part| part["type"] == "text") {
        message["content"] =
            parts.iter().map(|part| text(&part["text"])).collect::<Vec<_>>().join("\n\n").into();
    }
}

fn said(prompt: &Prompt, step: &Replay) -> Value {
    let whole = step.blocks().next().filter(|_| step.is_whole);
    let mut message = whole.unwrap_or_else(|| {
        // Some servers take no null for content.
        let mut message = json!({"role": "assistant", "content": step.text});
        if !step.calls.is_empty() {
            message["tool_calls"] = step.calls.iter().map(|_| json!({"type": "function"})).collect();
            if prompt.is_one_of(&["generativelanguage"]) {
                message["tool_calls"][0]["extra_content"] =
                    json!({"google": {"thought_signature": NO_SIGNATURE}});
            }
        }
        message
    });
    let came = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
    for (came, call) in came.zip(&step.calls) {
        came["id"] = json!(call.id);
        came["function"] =
            json!({"name": call.name, "arguments": call.arguments_text(&came["function"]["arguments"])});
    }
    message
}
