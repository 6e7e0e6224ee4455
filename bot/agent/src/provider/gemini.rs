//! Gemini's `streamGenerateContent`.

use serde_json::{Value, json};

use super::replay::{self, Call, Demands, Message, Replay};
use super::reply::{Ending, Reader, Reply, cut_off, refused, stopped_early, tool_call};
use super::{Fault, FaultKind, OnText, Prompt, append, list, text};
use crate::{Effort, Image};

/// What Google has a step carry when its calls have no signature of their own.
pub(super) const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body(prompt: &Prompt) -> (Value, String) {
    let (history, prefix) = replay::messages(prompt, &Demands { binds_thinking: false, short_ids: false });
    let needs_signatures = !prompt.is_one_of(&["gemini-1", "gemini-2"]);
    let mut contents = Vec::new();
    for message in &history {
        match message {
            Message::User(words, images) => add_user(&mut contents, words, images),
            Message::Step(step) => {
                replay::add_parts(&mut contents, "model", "parts", said(step, needs_signatures));
                replay::add_parts(&mut contents, "user", "parts", step.calls.iter().map(result).collect());
                step.pictures().for_each(|(label, images)| add_user(&mut contents, &label, images));
            }
        }
    }
    let thinking = prompt.effort.map(|effort| match effort {
        Effort::Off => json!({"thinkingBudget": 0}),
        Effort::Budget(tokens) => json!({"thinkingBudget": tokens}),
        Effort::Level(level) => json!({"thinkingLevel": level.name().to_uppercase()}),
    });
    let mut generation = Value::Null;
    prompt.set(&mut generation, "thinkingConfig", thinking);
    prompt.set(&mut generation, "maxOutputTokens", prompt.config.output_limit());
    let mut body = json!({});
    prompt.set(&mut body, "generationConfig", Some(generation).filter(Value::is_object));
    prompt.set(&mut body, "systemInstruction", prompt.system().map(|it| json!({"parts": [{"text": it}]})));
    // Its other field for a schema takes only part of JSON Schema.
    let tools = prompt.tools(
        |it| json!({"name": it.name, "description": it.description, "parametersJsonSchema": it.schema}),
    );
    prompt.set(&mut body, "tools", tools.map(|tools| json!([{"functionDeclarations": tools}])));
    body["contents"] = contents.into();
    (body, prefix)
}

fn add_user(contents: &mut Vec<Value>, words: &str, images: &[Image]) {
    let pictures =
        images.iter().map(|it| json!({"inlineData": {"mimeType": it.media_type, "data": it.data}}));
    let parts: Vec<_> = [json!({"text": words})].into_iter().chain(pictures).collect();
    // A turn of results has as many parts as there were calls, and no more.
    match contents.last().is_some_and(|last| last["parts"][0].get("functionResponse").is_some()) {
        true => contents.push(json!({"role": "user", "parts": parts})),
        false => replay::add_parts(contents, "user", "parts", parts),
    }
}

fn said(step: &Replay, needs_signatures: bool) -> Vec<Value> {
    let mut parts: Vec<_> = if step.is_whole {
        step.blocks().collect()
    } else {
        let words = (!step.text.is_empty()).then(|| json!({"text": step.text}));
        words.into_iter().chain(step.calls.iter().map(|_| json!({"functionCall": {}}))).collect()
    };
    let calls = parts.iter_mut().filter(|part| part["functionCall"].is_object()).zip(&step.calls);
    for (position, (part, call)) in calls.enumerate() {
        name(&mut part["functionCall"], call);
        part["functionCall"]["args"] = call.arguments.clone();
        if needs_signatures && position == 0 && part.get("thoughtSignature").is_none() {
            part["thoughtSignature"] = NO_SIGNATURE.into();
        }
    }
    parts
}

fn result(call: &Call) -> Value {
    let field = if call.is_error { "error" } else { "output" };
    let mut response = json!({"response": {field: call.output}});
    name(&mut response, call);
    json!({"functionResponse": response})
}

fn name(function: &mut Value, call: &Call) {
    function["name"] = json!(call.name);
    if !call.id.is_empty() {
        function["id"] = json!(call.id);
    }
}

#[derive(Default)]
pub(super) struct Stream(Reply);

impl Stream {
    /// A signature stays on the part that it came on, even an empty one, so only unsigned text is joined.
    fn part(&mut self, part: &Value, on_text: OnText<'_>) {
        let reply = &mut self.0;
        if part["thought"] != true {
            reply.text.push_str(text(&part["text"]));
            on_text(text(&part["text"]));
        }
        if let Some(call) = part.get("functionCall").filter(|call| call.is_object()) {
            reply.calls.push(tool_call(text(&call["id"]), text(&call["name"]), &call["args"]));
        }
        let is_plain = |part: &Value| {
            part["text"].is_string() && part["thoughtSignature"].is_null() && part["functionCall"].is_null()
        };
        match reply.blocks.last_mut() {
            _ if is_plain(part) && part["text"] == "" => {}
            Some(last) if is_plain(last) && is_plain(part) && last["thought"] == part["thought"] => {
                append(&mut last["text"], text(&part["text"]));
            }
            _ => reply.blocks.push(part.clone()),
        }
    }
}

impl Reader for Stream {
    fn read(&mut self, frame: &Value, on_text: OnText<'_>) {
        let candidate = &frame["candidates"][0];
        for part in list(&candidate["content"]["parts"]).iter().filter(|part| part.is_object()) {
            self.part(part, on_text);
        }
        if let Some(reason) = frame["promptFeedback"]["blockReason"].as_str() {
            self.0.ending = Some(refused(reason));
        } else if let Some(reason) = candidate["finishReason"].as_str() {
            self.0.ending = ending(reason).or(self.0.ending.take());
        }
    }

    fn finish(self: Box<Self>) -> Reply {
        self.0
    }
}

fn ending(reason: &str) -> Option<Ending> {
    Some(match reason.trim_start_matches("IMAGE_") {
        "" | "FINISH_REASON_UNSPECIFIED" => return None,
        "STOP" => Ok(()),
        "MAX_TOKENS" | "CONTINUATION" => cut_off(),
        "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" => Err(Fault::new(FaultKind::Empty, reason)),
        "MISSING_THOUGHT_SIGNATURE" => Err(Fault::new(FaultKind::Rejected, reason)),
        "SAFETY"
        | "RECITATION"
        | "LANGUAGE"
        | "BLOCKLIST"
        | "PROHIBITED_CONTENT"
        | "SPII"
        | "ESCALATION"
        | "MODEL_ARMOR"
        | "PUP_LIMITED_DISABLED" => refused(reason),
        _ => stopped_early(reason),
    })
}
