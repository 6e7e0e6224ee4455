//! Anthropic Messages.

use serde_json::{Value, json};

use super::replay::{self, Call, Demands, Message, Replay, add_parts};
use super::reply::{Ending, Reader, Reply, cut_off, refused, stopped_early, tool_call};
use super::{Fault, FaultKind, OnText, Prompt, append, list, text};
use crate::{Effort, Image};

/// For a server that turns down the limit which it was sent. The field itself is required.
const SAFE_OUTPUT: u32 = 8192;

pub(super) fn body(prompt: &Prompt) -> (Value, String) {
    // Models that think by a budget do not bind their thinking, and must have it back.
    let binds_thinking = !matches!(prompt.effort, Some(Effort::Budget(_)));
    let (history, prefix) = replay::messages(prompt, &Demands { binds_thinking, short_ids: false });
    let mut messages = Vec::new();
    for message in &history {
        match message {
            Message::User(words, images) => {
                add_parts(&mut messages, "user", "content", content(words, images))
            }
            Message::Step(step) => {
                add_parts(&mut messages, "assistant", "content", said(step));
                add_parts(&mut messages, "user", "content", step.calls.iter().map(result).collect());
            }
        }
    }
    let mut system = prompt.system().map(|system| content(system, &[]));
    if prompt.is_marked() {
        // The provider looks only a little way back from a mark, so the previous request's end has one too.
        let ends = messages.iter_mut().rev().filter(|message| message["role"] == "user").take(2);
        for blocks in ends.filter_map(|message| message["content"].as_array_mut()).chain(&mut system) {
            if let Some(last) = blocks.last_mut() {
                last["cache_control"] = json!({"type": "ephemeral"});
            }
        }
    }
    let mut limit = prompt.config.output_limit().unwrap_or(SAFE_OUTPUT);
    if !prompt.allows("max_tokens") {
        limit = limit.min(SAFE_OUTPUT);
    }
    let mut body = json!({"model": prompt.config.model, "stream": true, "max_tokens": limit});
    let thinking = match prompt.effort {
        Some(Effort::Off) => Some(json!({"type": "disabled"})),
        Some(Effort::Level(level)) => {
            prompt.set(&mut body, "output_config", Some(json!({"effort": level.name()})));
            Some(json!({"type": "adaptive"}))
        }
        Some(Effort::Budget(tokens)) if tokens < limit && turn_began_with_thinking(&messages) => {
            Some(json!({"type": "enabled", "budget_tokens": tokens}))
        }
        _ => None,
    };
    prompt.set(&mut body, "thinking", thinking);
    prompt.set(&mut body, "system", system);
    let tools =
        prompt.tools(|it| json!({"name": it.name, "description": it.description, "input_schema": it.schema}));
    prompt.set(&mut body, "tools", tools);
    body["messages"] = messages.into();
    (body, prefix)
}

/// Thinking by a budget cannot start in the middle of a run of calls.
fn turn_began_with_thinking(messages: &[Value]) -> bool {
    let opens_turn =
        |message: &Value| message["role"] == "user" && message["content"][0]["type"] != "tool_result";
    let first_answer = messages.iter().rposition(opens_turn).and_then(|at| messages.get(at + 1));
    first_answer.is_none_or(|answer| text(&answer["content"][0]["type"]).ends_with("thinking"))
}

fn content(words: &str, images: &[Image]) -> Vec<Value> {
    let source = |it: &Image| json!({"type": "base64", "media_type": it.media_type, "data": it.data});
    let pictures = images.iter().map(|image| json!({"type": "image", "source": source(image)}));
    [json!({"type": "text", "text": words})].into_iter().chain(pictures).collect()
}

fn said(step: &Replay) -> Vec<Value> {
    let mut blocks: Vec<_> = if step.is_whole {
        step.blocks().collect()
    } else {
        let calls = step.calls.iter().map(|_| json!({"type": "tool_use"}));
        content(step.text, &[]).into_iter().chain(calls).collect()
    };
    // The provider sends blank text, but does not take it back.
    blocks.retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
    for (block, call) in blocks.iter_mut().filter(|block| block["type"] == "tool_use").zip(&step.calls) {
        block["id"] = json!(call.id);
        block["name"] = json!(call.name);
        block["input"] = call.arguments.clone();
    }
    blocks
}

fn result(call: &Call) -> Value {
    let output =
        if call.images.is_empty() { json!(call.output) } else { content(call.output, call.images).into() };
    json!({"type": "tool_result", "tool_use_id": call.id, "content": output, "is_error": call.is_error})
}

#[derive(Default)]
pub(super) struct Stream {
    blocks: Vec<Block>,
    ending: Option<Ending>,
    is_over: bool,
}

struct Block {
    index: Option<u64>,
    value: Value,
    partial_json: String,
}

impl Stream {
    fn open(&mut self, index: Option<u64>, value: &Value, on_text: OnText<'_>) {
        if value.is_object() {
            on_text(text(&value["text"]));
            self.blocks.push(Block { index, value: value.clone(), partial_json: String::new() });
        }
    }

    /// Deltas find their block by its number, since llama.cpp opens each before it closes the last.
    fn delta(&mut self, index: Option<u64>, delta: &Value, on_text: OnText<'_>) {
        let Some(block) = self.blocks.iter_mut().rfind(|block| block.index == index) else { return };
        block.partial_json.push_str(text(&delta["partial_json"]));
        for field in ["text", "thinking", "signature"] {
            if let Some(more) = delta[field].as_str() {
                append(&mut block.value[field], more);
            }
        }
        on_text(text(&delta["text"]));
    }

    fn stop(&mut self, end: &Value) {
        self.ending = Some(match text(&end["stop_reason"]) {
            "" => return,
            "max_tokens" => cut_off(),
            "model_context_window_exceeded" => {
                Err(Fault::new(FaultKind::Overflow, "the context window is full"))
            }
            "refusal" => {
                let details = ["category", "explanation"].map(|field| text(&end["stop_details"][field]));
                let words: Vec<_> =
                    ["refusal"].into_iter().chain(details).filter(|it| !it.is_empty()).collect();
                refused(words.join(": "))
            }
            reason @ ("pause_turn" | "schema_enforcement_failed" | "error") => stopped_early(reason),
            _ => Ok(()),
        });
    }
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, on_text: OnText<'_>) {
        let index = event["index"].as_u64();
        match text(&event["type"]) {
            "content_block_start" => self.open(index, &event["content_block"], on_text),
            "content_block_delta" => self.delta(index, &event["delta"], on_text),
            "message_delta" => self.stop(&event["delta"]),
            "message_stop" => {
                self.ending.get_or_insert(Ok(()));
                self.is_over = true;
            }
            // The whole answer, from a server that does not stream.
            "message" => {
                list(&event["content"]).iter().for_each(|block| self.open(None, block, on_text));
                self.stop(event);
            }
            _ => {}
        }
    }

    fn is_over(&self) -> bool {
        self.is_over
    }

    fn finish(self: Box<Self>) -> Reply {
        let mut reply = Reply { ending: self.ending, ..Reply::default() };
        for Block { mut value, partial_json, .. } in self.blocks {
            if value["type"] == "tool_use" {
                let arguments =
                    if partial_json.is_empty() { value["input"].take() } else { partial_json.into() };
                let call = tool_call(text(&value["id"]), text(&value["name"]), &arguments);
                value["input"] = call.arguments.clone();
                reply.calls.push(call);
            } else if value["type"] == "text" {
                let follows_text = reply.blocks.last().is_some_and(|last| last["type"] == "text");
                if !follows_text && !reply.text.is_empty() {
                    reply.text.push_str("\n\n");
                }
                reply.text.push_str(text(&value["text"]));
            }
            reply.blocks.push(value);
        }
        reply
    }
}
