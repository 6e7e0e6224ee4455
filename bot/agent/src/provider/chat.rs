//! Writes the messages of a chat completion. The client library can neither mark them for the cache nor
//! hand reasoning back in the field that it came in.

use genai::chat::{ChatMessage, ChatRequest, ChatRole, ContentPart};
use serde_json::{Value, json};

/// With `marked`, the marks are where Anthropic's own format has them, and text is always a list of parts,
/// so that a message keeps its shape when its mark moves on.
pub(super) fn messages(chat: &ChatRequest, marked: bool) -> Vec<Value> {
    let content = |text: &str| if marked { json!([{"type": "text", "text": text}]) } else { json!(text) };
    let mut messages: Vec<_> =
        chat.system.iter().map(|text| json!({"role": "system", "content": content(text)})).collect();
    for message in &chat.messages {
        match message.role {
            ChatRole::Assistant => messages.push(assistant(message)),
            ChatRole::Tool => messages.extend(message.content.tool_responses().into_iter().map(|result| {
                json!({"role": "tool", "tool_call_id": result.call_id, "content": content(&result.content)})
            })),
            _ if message.content.is_text_only() && !marked => {
                messages.push(json!({"role": "user", "content": message.content.texts().join("\n\n")}));
            }
            _ => {
                let parts: Vec<_> = message.content.iter().filter_map(user_part).collect();
                messages.push(json!({"role": "user", "content": parts}));
            }
        }
    }
    if marked {
        let previous_end =
            messages.iter().rposition(|it| it["role"] == "assistant").and_then(|at| at.checked_sub(1));
        for at in chat.system.iter().map(|_| 0).chain(previous_end).chain(messages.len().checked_sub(1)) {
            let mut parts = messages[at]["content"].as_array_mut().into_iter().flatten();
            if let Some(text) = parts.rfind(|part| part["type"] == "text") {
                text["cache_control"] = json!({"type": "ephemeral"});
            }
        }
    }
    messages
}

fn user_part(part: &ContentPart) -> Option<Value> {
    match part {
        ContentPart::Text(text) => Some(json!({"type": "text", "text": text})),
        ContentPart::Binary(image) => {
            Some(json!({"type": "image_url", "image_url": {"url": image.clone().into_url()}}))
        }
        _ => None,
    }
}

fn assistant(message: &ChatMessage) -> Value {
    let mut said = json!({"role": "assistant", "content": message.content.texts().concat()});
    let call = |call: &genai::chat::ToolCall| {
        let function = json!({"name": call.fn_name, "arguments": call.fn_arguments.to_string()});
        json!({"type": "function", "id": call.call_id, "function": function})
    };
    let mut calls: Vec<_> = message.content.tool_calls().into_iter().map(call).collect();
    let mut details = Vec::new();
    for part in message.content.iter() {
        match part {
            ContentPart::ReasoningContent(text) => said["reasoning_content"] = json!(text),
            ContentPart::Custom(block) if block.data["type"] == "reasoning" => {
                said["reasoning"] = block.data["text"].clone()
            }
            ContentPart::Custom(block) => details.push(block.data.clone()),
            // Gemini's, when it speaks this format.
            ContentPart::ThoughtSignature(signature) if !calls.is_empty() => {
                calls[0]["extra_content"] = json!({"google": {"thought_signature": signature}});
            }
            _ => {}
        }
    }
    for (name, list) in [("tool_calls", calls), ("reasoning_details", details)] {
        if !list.is_empty() {
            said[name] = list.into();
        }
    }
    said
}
