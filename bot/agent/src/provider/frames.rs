//! Reads from the raw stream what the client library drops or garbles: refusals, block reasons, error
//! codes, usage, reasoning to hand back, and calls that are oddly numbered or overlap.

use serde_json::{Value, json};

use super::Meter;
use crate::{Api, Opaque, ToolCall};

#[derive(Default)]
pub(super) struct Frames {
    pub bytes: usize,
    pub refusal: Option<String>,
    pub error: Option<Value>,
    /// A chat completion's text and finish reason, for a server that sends no `[DONE]`.
    pub chat_text: String,
    pub chat_finish: Option<String>,
    pub saw_done: bool,
    pub meter: Meter,
    /// Whether a block of thinking was given an empty signature.
    pub unsigned: bool,
    opaque: Vec<Value>,
    /// Chat completions have two names for it, and each server wants its own back.
    reasoning_content: String,
    reasoning: String,
    calls: Vec<PartialCall>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

impl Frames {
    pub fn read(&mut self, api: Api, data: &str) {
        self.bytes += data.len();
        self.saw_done |= data.trim() == "[DONE]";
        let Ok(frame) = serde_json::from_str::<Value>(data) else { return };
        self.meter.read(&frame);
        match api {
            Api::OpenAi => self.chat_choice(&frame["choices"][0]),
            Api::OpenAiResponses => self.responses_event(&frame),
            Api::Gemini => self.refuse(&frame["promptFeedback"]["blockReason"]),
            Api::Anthropic => self.anthropic_event(&frame),
        }
    }

    pub fn take_opaque(&mut self) -> Vec<Opaque> {
        let reasoning = match (&self.reasoning_content[..], &self.reasoning[..]) {
            ("", "") => None,
            // OpenRouter repeats here what its details hold.
            ("", text) => self.opaque.is_empty().then(|| json!({"type": "reasoning", "text": text})),
            (text, _) => Some(json!({"text": text})),
        };

        self.opaque.drain(..).chain(reasoning).map(Opaque).collect()
    }

    /// The calls in any format but Gemini's, with their arguments still as text.
    pub fn take_calls(&mut self) -> Vec<ToolCall> {
        let call =
            |it: PartialCall| ToolCall { key: 0, name: it.name, arguments: it.arguments.into(), id: it.id };
        self.calls.drain(..).map(call).collect()
    }

    fn refuse(&mut self, words: &Value) {
        if !text(words).is_empty() {
            self.refusal.get_or_insert_default().push_str(text(words));
        }
    }

    fn chat_choice(&mut self, choice: &Value) {
        let (delta, finish) = (&choice["delta"], text(&choice["finish_reason"]));
        self.chat_text.push_str(text(&delta["content"]));
        if !finish.is_empty() {
            self.chat_finish = Some(finish.to_owned());
        }
        self.refuse(&delta["refusal"]);
        self.reasoning_content.push_str(text(&delta["reasoning_content"]));
        self.reasoning.push_str(text(&delta["reasoning"]));
        delta["reasoning_details"].as_array().into_iter().flatten().for_each(|it| self.reasoning_detail(it));
        delta["tool_calls"].as_array().into_iter().flatten().for_each(|it| self.call_piece(it));
    }

    /// Readable details arrive in pieces and are signed as a whole.
    fn reasoning_detail(&mut self, piece: &Value) {
        let continues = |last: &&mut Value| {
            last["type"] == piece["type"] && last["index"] == piece["index"] && piece.get("data").is_none()
        };
        let Some(last) = self.opaque.last_mut().filter(continues) else {
            self.opaque.extend(piece["type"].is_string().then(|| piece.clone()));
            return;
        };
        for field in ["text", "summary", "signature"] {
            if let Some(more) = piece[field].as_str() {
                last[field] = format!("{}{more}", text(&last[field])).into();
            }
        }
    }

    /// Servers number calls from one, give them all one number, or give none.
    fn call_piece(&mut self, piece: &Value) {
        let (index, id, name) =
            (piece["index"].as_u64(), text(&piece["id"]), text(&piece["function"]["name"]));
        if let Some(signature) = piece["extra_content"]["google"]["thought_signature"].as_str() {
            self.opaque.push(json!({"signature": signature}));
        }
        let continued =
            self.calls.iter().rposition(|call| index.is_none() || call.index == index).filter(|&at| {
                let call = &self.calls[at];
                let is_whole = || serde_json::from_str::<Value>(&call.arguments).is_ok();
                let is_other = if id.is_empty() { !name.is_empty() && is_whole() } else { id != call.id };
                name.is_empty() || call.name.is_empty() || !is_other
            });
        let at = continued.unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        match &piece["function"]["arguments"] {
            Value::Null => {}
            Value::String(more) => call.arguments.push_str(more),
            whole => call.arguments = whole.to_string(),
        }
    }

    /// llama.cpp opens each block before it closes the one before.
    fn anthropic_event(&mut self, event: &Value) {
        let (index, block, delta) = (event["index"].as_u64(), &event["content_block"], &event["delta"]);
        self.unsigned |= delta["signature"] == "";
        if block["type"] == "tool_use" {
            let (id, name) = (text(&block["id"]).into(), text(&block["name"]).into());
            self.calls.push(PartialCall { index, id, name, arguments: String::new() });
        } else if let Some(call) = self.calls.iter_mut().rfind(|call| call.index == index) {
            call.arguments.push_str(text(&delta["partial_json"]));
        }
    }

    /// Only finished items are read, since llama.cpp does not number them.
    fn responses_call(&mut self, item: &Value) {
        if item["type"] == "function_call" {
            let [id, name, arguments] = ["call_id", "name", "arguments"].map(|it| text(&item[it]).into());
            self.calls.push(PartialCall { index: None, id, name, arguments });
        }
    }

    fn responses_event(&mut self, event: &Value) {
        match text(&event["type"]) {
            "response.refusal.delta" => self.refuse(&event["delta"]),
            "response.failed" => self.error = Some(json!({"error": event["response"]["error"]})),
            "response.incomplete" => {
                let reason = &event["response"]["incomplete_details"]["reason"];
                if reason == "content_filter" {
                    self.refuse(reason);
                }
            }
            "response.output_item.done" if !text(&event["item"]["encrypted_content"]).is_empty() => {
                self.opaque.push(json!({"signature": event["item"]["encrypted_content"]}));
            }
            "response.output_item.done" => self.responses_call(&event["item"]),
            "response.completed" if self.calls.is_empty() => {
                event["response"]["output"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .for_each(|it| self.responses_call(it));
            }
            _ => {}
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
