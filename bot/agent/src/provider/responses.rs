//! OpenAI Responses. Nothing is stored at the provider, so reasoning travels with each request, encrypted.

use serde_json::{Value, json};

use super::replay::{self, Demands, Message, Replay, add_parts, data_url};
use super::reply::{Ending, Reader, Reply, cut_off, refused, stopped_early, tool_call};
use super::{OnText, Prompt, list, text};
use crate::Image;

pub(super) fn body(prompt: &Prompt) -> (Value, String) {
    let (history, prefix) = replay::messages(prompt, &Demands { binds_thinking: true, short_ids: false });
    let mut input = Vec::new();
    for message in &history {
        match message {
            Message::User(words, images) => add_user(&mut input, words, images),
            Message::Step(step) => {
                input.extend(said(step));
                input.extend(step.calls.iter().map(|call| {
                    json!({"type": "function_call_output", "call_id": call.id, "output": call.labelled_output()})
                }));
                step.pictures().for_each(|(label, images)| add_user(&mut input, &label, images));
            }
        }
    }
    let mut body = json!({"model": prompt.config.model, "stream": true, "store": false});
    prompt.set(&mut body, "include", Some(json!(["reasoning.encrypted_content"])));
    prompt.set(&mut body, "max_output_tokens", prompt.config.output_limit());
    prompt.set(&mut body, "reasoning", prompt.openai_effort().map(|effort| json!({"effort": effort})));
    prompt.set(&mut body, "prompt_cache_key", prompt.cache_key());
    prompt.set(&mut body, "instructions", prompt.system());
    // A strict tool's optional arguments would all be required.
    let tools = prompt.tools(|it| {
        json!({
            "type": "function", "name": it.name, "description": it.description,
            "parameters": it.schema, "strict": false,
        })
    });
    prompt.set(&mut body, "tools", tools);
    body["input"] = input.into();
    (body, prefix)
}

fn add_user(input: &mut Vec<Value>, words: &str, images: &[Image]) {
    let pictures =
        images.iter().map(|it| json!({"type": "input_image", "detail": "auto", "image_url": data_url(it)}));
    let parts = [json!({"type": "input_text", "text": words})].into_iter().chain(pictures);
    add_parts(input, "user", "content", parts.collect());
}

fn said(step: &Replay) -> Vec<Value> {
    let mut items: Vec<_> = step.blocks().collect();
    // Reasoning must be followed by what it led to.
    while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
    // The provider would look for it in its store, and the items after it may not keep their ids without it.
    let is_hollow = |item: &Value| {
        item["type"] == "reasoning"
            && text(&item["encrypted_content"]).is_empty()
            && list(&item["content"]).is_empty()
    };
    if !step.is_whole || items.iter().any(is_hollow) {
        items = afresh(step, &items);
    }
    for (item, call) in items.iter_mut().filter(|item| item["type"] == "function_call").zip(&step.calls) {
        item["call_id"] = json!(call.id);
        item["name"] = json!(call.name);
        item["arguments"] = call.arguments_text(&item["arguments"]);
    }
    items
}

/// The step with no reasoning and no item ids. Messages that `came` keep their place and their phase.
fn afresh(step: &Replay, came: &[Value]) -> Vec<Value> {
    let message = |words: &str, phase: &Value| {
        let mut message = json!({"type": "message", "role": "assistant", "content": words});
        if phase.is_string() {
            message["phase"] = phase.clone();
        }
        Some(message).filter(|_| !words.trim().is_empty())
    };
    let call = || json!({"type": "function_call"});
    if came.is_empty() {
        return message(step.text, &Value::Null)
            .into_iter()
            .chain(step.calls.iter().map(|_| call()))
            .collect();
    }
    let plain = |item: &Value| match text(&item["type"]) {
        "message" => message(&parts(item, "text"), &item["phase"]),
        "function_call" => Some(call()),
        _ => None,
    };
    came.iter().filter_map(plain).collect()
}

/// One field of all of a message's parts.
fn parts(message: &Value, field: &str) -> String {
    list(&message["content"]).iter().map(|part| text(&part[field])).collect()
}

pub(super) struct Stream {
    max_output: Option<u32>,
    /// Only finished items are kept, since llama.cpp does not number the pieces.
    items: Vec<Value>,
    calls_begun: usize,
    streamed_text: String,
    ending: Option<Ending>,
}

impl Stream {
    pub fn new(max_output: Option<u32>) -> Self {
        Self { max_output, items: Vec::new(), calls_begun: 0, streamed_text: String::new(), ending: None }
    }

    fn end(&mut self, response: &Value, status: &str) {
        let output = list(&response["output"]);
        if output.len() > self.items.len() {
            self.items = output.iter().filter(|item| item.is_object()).cloned().collect();
        }
        // Azure gives the encrypted reasoning only here.
        for whole in output.iter().filter(|item| item["encrypted_content"].is_string()) {
            let lacks_it =
                |item: &&mut Value| item["id"] == whole["id"] && item["encrypted_content"].is_null();
            if let Some(item) = self.items.iter_mut().find(lacks_it) {
                item["encrypted_content"] = whole["encrypted_content"].clone();
            }
        }
        // llama.cpp calls an answer complete even when the limit ended it.
        let written = response["usage"]["output_tokens"].as_u64().unwrap_or(0);
        let is_at_limit = self.max_output.is_some_and(|most| written >= most.into());
        self.ending = Some(match (status, text(&response["incomplete_details"]["reason"])) {
            (_, "content_filter") => refused("content_filter"),
            ("incomplete", "" | "max_output_tokens") => cut_off(),
            ("incomplete", reason) => stopped_early(reason),
            ("failed" | "cancelled", _) => stopped_early(status),
            _ if is_at_limit => cut_off(),
            _ => Ok(()),
        });
    }
}

impl Reader for Stream {
    fn read(&mut self, event: &Value, on_text: OnText<'_>) {
        let item = &event["item"];
        match text(&event["type"]).trim_start_matches("response.") {
            "output_text.delta" => {
                self.streamed_text.push_str(text(&event["delta"]));
                on_text(text(&event["delta"]));
            }
            "output_item.added" => self.calls_begun += usize::from(item["type"] == "function_call"),
            "output_item.done" if item.is_object() => self.items.push(item.clone()),
            name @ ("completed" | "done" | "incomplete" | "failed") => {
                self.end(&event["response"], event["response"]["status"].as_str().unwrap_or(name));
            }
            // The whole answer, from a server that does not stream.
            "" if event["output"].is_array() => self.end(event, text(&event["status"])),
            _ => {}
        }
    }

    fn is_over(&self) -> bool {
        self.ending.is_some()
    }

    fn finish(self: Box<Self>) -> Reply {
        let of_type = |kind: &'static str| self.items.iter().filter(move |item| item["type"] == kind);
        let call = |item: &Value| tool_call(text(&item["call_id"]), text(&item["name"]), &item["arguments"]);
        let calls: Vec<_> = of_type("function_call").map(call).collect();
        // Commentary goes with calls. It is no part of a final answer, and no final answer by itself.
        let said = of_type("message").filter(|item| !calls.is_empty() || item["phase"] != "commentary");
        let said: Vec<_> = said.map(|item| parts(item, "text")).collect();
        let refusal: String = of_type("message").map(|item| parts(item, "refusal")).collect();
        let has_messages = of_type("message").next().is_some();
        let ending = match self.ending {
            Some(_) if !refusal.is_empty() => Some(refused(refusal)),
            Some(Ok(())) if calls.len() < self.calls_begun => {
                Some(stopped_early("a call was left unfinished"))
            }
            ending => ending,
        };
        // Some servers stream text that no item holds. Such a step is written afresh.
        if !has_messages && !self.streamed_text.trim().is_empty() {
            return Reply { text: self.streamed_text, calls, blocks: Vec::new(), ending };
        }
        Reply { text: said.join("\n\n"), calls, blocks: self.items, ending }
    }
}
