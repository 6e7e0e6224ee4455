//! What a request says besides the conversation: limits, thinking and the cache key.

use genai::chat::{ChatOptions, ReasoningEffort};
use serde_json::json;

use super::Request;
use crate::{Api, ModelConfig, Thinking};

pub(super) fn options(config: &ModelConfig, request: &Request) -> ChatOptions {
    let mut options = ChatOptions::default()
        .with_capture_content(true)
        // This asks chat completions for their usage. All usage, and most calls, are read from the raw stream.
        .with_capture_usage(config.api == Api::OpenAi)
        .with_capture_tool_calls(config.api == Api::Gemini)
        // For other APIs this also asks for reasoning summaries, which many models reject.
        .with_capture_reasoning_content(config.api == Api::Anthropic)
        .with_stream_header_timeout(config.stall_timeout)
        .with_stream_read_timeout(config.stall_timeout);
    options.max_tokens = config.output_limit();
    options.reasoning_effort = match request.thinking.or(config.thinking) {
        Some(level) => Some(effort(config, level)),
        None => no_effort(config),
    };
    // The library takes an ending such as `-max` off a model's name, so the name is put back.
    let model = &config.model;
    options.extra_body = match config.api {
        Api::OpenAi => Some(json!({"model": model, "messages": request.chat_messages})),
        Api::Anthropic => Some(json!({"model": model})),
        Api::OpenAiResponses => Some(json!({"model": model, "include": ["reasoning.encrypted_content"]})),
        Api::Gemini => None,
    };
    // Without a key, the library turns automatic caching off for newer GPT models. Other servers may reject one.
    let name = short_name(config);
    let is_openai = config.base_url.is_none() || name.starts_with("gpt-") && !name.starts_with("gpt-oss");
    if is_openai && matches!(config.api, Api::OpenAi | Api::OpenAiResponses) {
        options.prompt_cache_key = Some(request.cache_key.clone());
    }
    options
}

/// Without the vendor that a router puts before it.
fn short_name(config: &ModelConfig) -> &str {
    config.model.rsplit('/').next().unwrap_or_default()
}

/// An effort that is not sent. Given none, the library would read one from the end of the model's name.
fn no_effort(config: &ModelConfig) -> Option<ReasoningEffort> {
    ReasoningEffort::from_model_name(&config.model).0?;
    Some(match config.api {
        Api::OpenAi | Api::OpenAiResponses => ReasoningEffort::Budget(0),
        Api::Anthropic | Api::Gemini => ReasoningEffort::Zero,
    })
}

fn effort(config: &ModelConfig, level: Thinking) -> ReasoningEffort {
    // Anthropic's older models get 1,024, 8,000 or 24,000 tokens to think, which must fit in the answer.
    let room = config.output_limit().filter(|_| config.api == Api::Anthropic).unwrap_or(u32::MAX);
    match level {
        Thinking::High if room > 24_000 => ReasoningEffort::High,
        Thinking::High | Thinking::Medium if room > 8000 => ReasoningEffort::Medium,
        Thinking::High | Thinking::Medium | Thinking::Low if room > 1024 => ReasoningEffort::Low,
        _ => least_effort(config.api, short_name(config)),
    }
}

/// Some models reject being told not to think.
fn least_effort(api: Api, name: &str) -> ReasoningEffort {
    let is = |families: &[&str]| families.iter().any(|family| name.starts_with(family));
    match api {
        Api::Anthropic => ReasoningEffort::Zero,
        _ if is(&["gemini-3", "gemini-2.5-pro", "gpt-oss", "gpt-5-codex", "o1", "o3", "o4"]) => {
            ReasoningEffort::Low
        }
        Api::Gemini => ReasoningEffort::Budget(0),
        _ if name == "gpt-5" || is(&["gpt-5-"]) => ReasoningEffort::Minimal,
        _ => ReasoningEffort::Zero,
    }
}
