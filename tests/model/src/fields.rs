//! What each model refuses in a request besides its history: tools, limits and ways to think.

use serde_json::Value;

use crate::parse::{list, require};
use crate::{Api, Request};

const ALWAYS_THINK: [&str; 9] = [
    "claude-fable",
    "claude-opus-5-",
    "claude-sonnet-5-",
    "gemini-3",
    "gemini-4",
    "gpt-5-",
    "gpt-6.2",
    "o3",
    "o4",
];
const TAKE_NO_BUDGET: [&str; 4] = ["claude-fable", "claude-opus-5", "claude-sonnet-5", "gemini-4"];

pub(crate) fn check(request: &Request) -> Result<(), String> {
    let body = &request.body;
    let is = |families: &[&str]| families.iter().any(|family| request.model.starts_with(family));
    let gemini = &body["generationConfig"]["thinkingConfig"];
    let is_off = body["thinking"]["type"] == "disabled"
        || body["reasoning"]["effort"] == "none"
        || body["reasoning_effort"] == "none"
        || gemini["thinkingBudget"] == 0;
    require(!is_off || !is(&ALWAYS_THINK), "this model cannot stop reasoning")?;
    let has_budget = body["thinking"]["budget_tokens"].is_u64() || gemini["thinkingBudget"].is_u64();
    require(!has_budget || !is(&TAKE_NO_BUDGET), "this model takes a level, not a budget")?;
    let is_adaptive = body["thinking"]["type"] == "adaptive";
    require(!is_adaptive || !request.model.contains("-4-5"), "this model takes a budget, not a level")?;
    if request.api == Api::Anthropic {
        let most = if request.model.contains("-4-5") { 64_000 } else { 128_000 };
        require(body["max_tokens"].as_u64() <= Some(most), "the output limit is above the model's")?;
    }
    if request.api == Api::OpenAi && is(&["gpt-5", "gpt-6"]) {
        require(body.get("max_tokens").is_none(), "use `max_completion_tokens`")?;
        let is_refused = is(&["gpt-5.6", "gpt-6"]) && !request.tools.is_empty() && !is_off;
        require(!is_refused, "function tools with reasoning are not supported here: use /v1/responses")?;
    }
    let schemas = list(&body["tools"])
        .iter()
        .flat_map(|tool| [&tool["input_schema"], &tool["parameters"], &tool["function"]["parameters"]]);
    schemas.filter(|schema| !schema.is_null()).try_for_each(check_schema)
}

fn check_schema(schema: &Value) -> Result<(), String> {
    require(schema["type"] == "object", "a tool's schema must be of type object")?;
    let is_flat =
        ["anyOf", "oneOf", "allOf", "enum", "not"].iter().all(|keyword| schema.get(keyword).is_none());
    require(is_flat, "a tool's schema does not support oneOf, allOf or anyOf at the top level")
}
