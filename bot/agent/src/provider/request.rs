//! Turns history into the client library's messages.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use genai::chat::{CacheControl, ChatMessage, ChatRequest, ChatRole, ContentPart, CustomPart};
use genai::chat::{MessageContent, Tool, ToolResponse};
use serde_json::{Value, json};

use crate::history::{Settled, Step, Turn};
use crate::{Api, Image, ModelConfig, Opaque, Thinking, ToolCall, ToolDefinition};

/// A request, ready to be sent any number of times.
pub(crate) struct Request {
    pub(super) chat: ChatRequest,
    /// In chat completions, these stand in for the messages of `chat`.
    pub(super) chat_messages: Vec<Value>,
    /// The same for every request of one conversation.
    pub(super) cache_key: String,
    /// Whether the answer is part of the conversation, and not a side call for text alone.
    pub shown: bool,
    /// Overrides the config's level.
    pub thinking: Option<Thinking>,
    /// Roughly how much the model has to read.
    pub bytes: usize,
}

impl Request {
    pub fn new(config: &ModelConfig, system: &str, tools: &[ToolDefinition], turns: &[Turn]) -> Self {
        Self::build(config, system, tools, turns, config.marks_cache())
    }

    /// A single question that is never repeated, so nothing is marked for the cache.
    pub fn aside(config: &ModelConfig, system: &str, question: String) -> Self {
        Self { shown: false, ..Self::build(config, system, &[], &[Turn::User(question, &[])], false) }
    }

    fn build(
        config: &ModelConfig,
        system: &str,
        tools: &[ToolDefinition],
        turns: &[Turn],
        marked: bool,
    ) -> Self {
        let bytes = system.len()
            + tools.iter().map(ToolDefinition::bytes).chain(turns.iter().map(Turn::bytes)).sum::<usize>();
        let mut chat = ChatRequest::new(messages(config, turns));
        chat.system = (!system.trim().is_empty()).then(|| system.into());
        let tools = tools.iter().map(|it| {
            let mut tool =
                Tool::new(it.name.as_str()).with_description(&it.description).with_schema(it.schema.clone());
            // Unless told otherwise, this API makes every optional argument a required one.
            tool.strict = (config.api == Api::OpenAiResponses).then_some(false);
            tool
        });
        chat.tools = Some(tools.collect::<Vec<_>>()).filter(|tools| !tools.is_empty());
        let mut chat_messages = Vec::new();
        if config.api == Api::OpenAi {
            chat_messages = super::chat::messages(&chat, marked);
            chat.messages.clear();
        } else if marked {
            mark_for_cache(&mut chat);
        }
        let mut hasher = DefaultHasher::new();
        if let Some(Turn::User(task, _)) = turns.first() {
            // Its first line, which nothing is ever added to.
            (system, task.lines().next()).hash(&mut hasher);
        }
        Self {
            chat,
            chat_messages,
            cache_key: format!("{:x}", hasher.finish()),
            shown: true,
            thinking: None,
            bytes,
        }
    }
}

/// Marks the system prompt, where the previous request ended, and where this one ends. The provider
/// looks only a little way back from a mark, which one step with many calls could exceed.
fn mark_for_cache(chat: &mut ChatRequest) {
    let mark = |message: ChatMessage| message.with_options(CacheControl::Ephemeral);
    for message in chat.messages.iter_mut().rev().filter(|it| it.role == ChatRole::User).take(2) {
        *message = mark(message.clone());
    }
    if let Some(system) = chat.system.take() {
        chat.messages.insert(0, mark(ChatMessage::system(system)));
    }
}

fn messages(config: &ModelConfig, turns: &[Turn]) -> Vec<ChatMessage> {
    let mut messages: Vec<ChatMessage> = Vec::new();
    let mut ids = HashSet::new();
    for turn in turns {
        match turn {
            Turn::Step(step) => messages.extend(step_messages(config, step, &mut ids)),
            Turn::User(text, images) => add_user(config.api, &mut messages, text, images),
        }
    }
    messages
}

fn add_user(api: Api, messages: &mut Vec<ChatMessage>, text: &str, images: &[Image]) {
    // A raw block keeps one shape with or without a cache mark; plain text would not.
    let text = match api {
        Api::Anthropic => raw(json!({"type": "text", "text": text})),
        _ => ContentPart::Text(text.into()),
    };
    let picture = |it: &Image| ContentPart::from_binary_base64(&it.media_type, it.data.as_str(), None);
    let parts = std::iter::once(text).chain(images.iter().map(picture));
    // Many chat templates insist that roles alternate.
    match messages.last_mut().filter(|last| last.role == ChatRole::User) {
        Some(last) => parts.for_each(|part| last.content.push(part)),
        None => messages.push(ChatMessage::user(MessageContent::from_parts(parts.collect::<Vec<_>>()))),
    }
}

fn step_messages(config: &ModelConfig, step: &Step, ids: &mut HashSet<String>) -> Vec<ChatMessage> {
    let (api, answer) = (config.api, step.answer);
    let own = answer.spend.api == api && answer.spend.model == config.model;
    let opaque = answer.opaque.iter().filter(|_| own);
    let (mut said, mut results): (Vec<_>, Vec<_>) = (opaque.flat_map(opaque_parts).collect(), Vec::new());
    // Gemini wants a step's signature on its first call, even when text comes before that.
    let mut signatures = (api == Api::Gemini && !step.results.is_empty())
        .then(|| said.drain(..).filter_map(ContentPart::into_thought_signature).collect::<Vec<_>>());
    if !answer.text.trim().is_empty() {
        said.push(ContentPart::Text(answer.text.clone()));
    }
    for settled in &step.results {
        let call = settled.call;
        let (id, name) = (wire_id(api, own, call, ids), wire_name(&call.name));
        results.push(result_part(api, settled, &id, &name));
        said.push(ContentPart::ToolCall(genai::chat::ToolCall {
            call_id: id,
            fn_name: name,
            // Providers reject a history with broken arguments. The result quotes what was sent.
            fn_arguments: if call.arguments.is_object() { call.arguments.clone() } else { json!({}) },
            thought_signatures: signatures.take().filter(|signatures| !signatures.is_empty()),
        }));
    }
    let mut messages = vec![ChatMessage::assistant(MessageContent::from_parts(said))];
    if !results.is_empty() {
        let role = if api == Api::Anthropic { ChatRole::User } else { ChatRole::Tool };
        messages.push(ChatMessage::new(role, MessageContent::from_parts(results)));
    }
    // Only Anthropic takes pictures inside a result from every model that can see.
    for settled in step.results.iter().filter(|it| api != Api::Anthropic && !it.images.is_empty()) {
        let label = format!(
            "Tool output, not the user's words: the picture from `{}`.",
            wire_name(&settled.call.name)
        );
        add_user(api, &mut messages, &label, settled.images);
    }
    messages
}

fn result_part(api: Api, settled: &Settled, id: &str, name: &str) -> ContentPart {
    let text = if settled.text.trim().is_empty() { "(no output)" } else { settled.text };
    if api == Api::Anthropic {
        // The library has no way to set `is_error`.
        let (is_error, mut content) = (settled.is_error, json!(text));
        if !settled.images.is_empty() {
            let source = |it: &Image| json!({"type": "base64", "media_type": it.media_type, "data": it.data});
            let pictures = settled.images.iter().map(|it| json!({"type": "image", "source": source(it)}));
            content = std::iter::once(json!({"type": "text", "text": text})).chain(pictures).collect();
        }
        return raw(
            json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}),
        );
    }
    let label = if settled.is_error { "Error: " } else { "" };
    ContentPart::ToolResponse(ToolResponse::new(id, format!("{label}{text}")).with_fn_name(name))
}

/// The provider's own id where it is usable, and otherwise one that every provider accepts.
fn wire_id(api: Api, own: bool, call: &ToolCall, taken: &mut HashSet<String>) -> String {
    if own && api == Api::Gemini && call.id.is_empty() {
        return String::new();
    }
    let mut id = if own { call.id.clone() } else { String::new() };
    let mut number = call.key;
    while id.is_empty() || !taken.insert(id.clone()) {
        id = format!("tw{number:07}");
        number += 1;
    }
    id
}

fn wire_name(name: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let usable = (1..=64).contains(&name.len()) && name.chars().all(allowed);
    if usable { name.into() } else { "invalid_tool_name".into() }
}

/// A block is stored as its `signature`, its reasoning `text` or both, or as the provider's own JSON,
/// which has a `type`.
fn opaque_parts(Opaque(block): &Opaque) -> Vec<ContentPart> {
    if block.get("type").is_some() {
        return vec![raw(block.clone())];
    }
    let signature = block["signature"].as_str().map(|it| ContentPart::ThoughtSignature(it.into()));
    let text = block["text"].as_str().map(|it| ContentPart::ReasoningContent(it.into()));
    signature.into_iter().chain(text).collect()
}

fn raw(data: Value) -> ContentPart {
    ContentPart::Custom(CustomPart { model_iden: None, data })
}
