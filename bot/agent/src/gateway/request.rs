//! Which requests the gateway passes on, and what it changes in them. No I/O.

use axum::body::Bytes;
use axum::http::{Method, Uri};
use serde_json::{Value, json};

use super::Upstream;
use crate::{Api, Effort};

/// Fields that would choose another model, give the provider hosts to reach, or hide a call's cost.
const LEFT_OUT: [&str; 9] = [
    "models",
    "preset",
    "route",
    "fallbacks",
    "plugins",
    "mcp_servers",
    "container",
    "web_search_options",
    "background",
];
/// The types of tool that the agent runs itself. Any other runs at the provider, with a network and at a price.
const OWN_TOOLS: [&str; 6] = ["function", "custom", "namespace", "tool_search", "local_shell", "apply_patch"];
/// Signed or encoded, so not to be edited, and no measure of tokens.
const OPAQUE: [&str; 5] = ["signature", "thoughtSignature", "thinking", "encrypted_content", "data"];

/// Fields that name something stored in the account, or an address for the provider to fetch.
const REFERENCES: [&str; 9] = [
    "previous_response_id",
    "conversation",
    "cachedContent",
    "cached_content",
    "file_id",
    "file_url",
    "fileData",
    "file_uri",
    "fileUri",
];
/// Where a request holds schemas and tools' arguments, whose names mean nothing to the provider.
const FREE_FORM: [&str; 7] =
    ["tools", "text", "response_format", "generationConfig", "output_config", "args", "response"];

pub(super) struct Route {
    api: Api,
    /// Below the version path. Nothing in it is the agent's but a Gemini model's name, which is replaced.
    pub path: String,
    pub query: Option<(&'static str, &'static str)>,
    pub is_paid: bool,
    model: Option<String>,
}

impl Route {
    pub fn of(method: &Method, uri: &Uri) -> Option<Self> {
        let path = uri.path().strip_prefix("/v1/").or(uri.path().strip_prefix("/v1beta/"))?;
        let has = |pair: &str| uri.query().is_some_and(|query| query.split('&').any(|it| it == pair));
        let gemini = path.strip_prefix("models/").and_then(|rest| rest.rsplit_once(':'));
        let beta = has("beta=true").then_some(("beta", "true"));
        let (api, query, is_paid) = match (path, gemini) {
            ("chat/completions", _) => (Api::OpenAi, None, true),
            ("responses" | "responses/compact", _) => (Api::OpenAiResponses, None, true),
            ("messages", _) => (Api::Anthropic, beta, true),
            ("messages/count_tokens", _) => (Api::Anthropic, beta, false),
            (_, Some((_, "streamGenerateContent"))) => (Api::Gemini, Some(("alt", "sse")), true),
            (_, Some((_, "generateContent"))) => (Api::Gemini, None, true),
            (_, Some((_, "countTokens"))) => (Api::Gemini, None, false),
            _ => return None,
        };
        let model = gemini.map(|(model, _)| model.to_owned());
        (method == Method::POST).then(|| Self { api, path: path.to_owned(), query, is_paid, model })
    }
}

/// A request that may be passed on.
pub(super) struct Call<'a> {
    pub route: Route,
    pub upstream: &'a Upstream,
    pub model: String,
    /// Written anew, so that the provider reads what was checked.
    pub body: Bytes,
    pub is_step: bool,
    pub text_bytes: usize,
}

/// Why a request is not passed on, in a sentence for the agent.
pub(super) struct Refused {
    pub why: String,
    pub is_step: bool,
    /// Whether it asks for a model that the job may not use.
    pub is_other_model: bool,
}

impl<'a> Call<'a> {
    pub fn read(
        mut route: Route,
        body: &[u8],
        upstreams: &'a [Upstream],
        redact: &dyn Fn(&str) -> String,
    ) -> Result<Self, Refused> {
        let unreadable = |why: &str| Refused { why: why.into(), is_step: false, is_other_model: false };
        let Ok(Value::Object(mut fields)) = serde_json::from_slice(body) else {
            return Err(unreadable("The request is not a JSON object."));
        };
        fields.retain(|name, _| !LEFT_OUT.contains(&name.as_str()));
        if route.api == Api::OpenAi && fields.get("stream") == Some(&json!(true)) {
            fields.insert("stream_options".into(), json!({ "include_usage": true }));
        }
        let mut body = Value::Object(fields);
        let is_step = offer_own_tools(route.api, &mut body).map_err(unreadable)? && route.is_paid;

        let named = route.model.as_deref().or(body["model"].as_str());
        let mut model = crate::text::one_line(named.unwrap_or_default());
        let in_format = || upstreams.iter().filter(|it| it.api == route.api);
        let asked_for =
            in_format().find(|it| it.model().is_none() || [it.model(), it.full_id()].contains(&named));
        // Gemini CLI swaps in models of its own choice, whatever it was told.
        let Some(upstream) = asked_for.or(in_format().find(|it| it.api == Api::Gemini)) else {
            let allowed: Vec<_> = upstreams.iter().filter_map(Upstream::model).collect();
            let why = format!(
                "This job may not use `{model}` in this format, only: {}. The operator can add models to the \
                 worker's `other_models`.",
                allowed.join(", ")
            );
            return Err(Refused { why, is_step, is_other_model: true });
        };
        if let Some(field) = reference(&body) {
            let why = format!(
                "`{field}` would have the provider fetch an address or use something stored in the account. Send \
                 the contents instead."
            );
            return Err(Refused { why, is_step, is_other_model: false });
        }
        if let Some(own) = upstream.model() {
            own.clone_into(&mut model);
            match route.path.rsplit_once(':') {
                Some((_, method)) => route.path = format!("models/{own}:{method}"),
                None => body["model"] = json!(own),
            }
        }
        if route.is_paid {
            set_thinking(route.api, &mut body, upstream.effort().filter(|_| is_step), asked_for.is_none());
        }
        let text_bytes = redact_texts(&mut body, redact);
        Ok(Self { is_step, route, upstream, model, body: body.to_string().into(), text_bytes })
    }
}

/// Puts the configured effort in place of the agent's. In Anthropic's format other fields depend on it, so there
/// the agent must be told instead.
fn set_thinking(api: Api, body: &mut Value, effort: Option<Effort>, is_for_other_model: bool) {
    if let Some(Value::Object(thinking)) = body.pointer_mut("/generationConfig/thinkingConfig")
        && (effort.is_some() || is_for_other_model)
    {
        thinking.retain(|name, _| name == "includeThoughts");
    }
    let Some(effort) = effort else { return };
    let level = if let Effort::Level(level) = effort { level.name() } else { "none" };
    let gemini = |name| vec!["generationConfig", "thinkingConfig", name];
    let (place, value) = match (api, effort) {
        (Api::Anthropic, _) => return,
        (Api::OpenAi, _) => (vec!["reasoning_effort"], json!(level)),
        (Api::OpenAiResponses, _) => (vec!["reasoning", "effort"], json!(level)),
        (Api::Gemini, Effort::Level(_)) => (gemini("thinkingLevel"), json!(level.to_uppercase())),
        (Api::Gemini, Effort::Budget(tokens)) => (gemini("thinkingBudget"), json!(tokens)),
        (Api::Gemini, Effort::Off) => (gemini("thinkingBudget"), json!(0)),
    };
    let field = place.into_iter().fold(body, |holder, name| {
        if !holder.is_object() {
            *holder = json!({});
        }
        &mut holder[name]
    });
    *field = value;
}

/// Takes the provider's tools out of a request, and says whether it offers any of the agent's.
fn offer_own_tools(api: Api, body: &mut Value) -> Result<bool, &'static str> {
    let had_tools = !body["tools"].is_null() && body["tools"] != json!([]);
    let mut has_tools = keep_own_tools(api, body);
    if had_tools && !has_tools {
        return Err("Tools that run at the provider, such as its web search, are not passed on.");
    }
    // Codex lists its tools in the input when it talks to OpenAI's newer models.
    for item in body.get_mut("input").and_then(Value::as_array_mut).into_iter().flatten() {
        has_tools |= keep_own_tools(api, item) && item["type"] == "additional_tools";
    }
    Ok(has_tools)
}

/// Filters the `tools` of a request, an input item or a namespace, and says whether any are left.
fn keep_own_tools(api: Api, holder: &mut Value) -> bool {
    let Some(listed) = holder.get_mut("tools").filter(|listed| !listed.is_null()) else { return false };
    // Gemini takes a lone tool for a list of one.
    let mut tools = match listed.take() {
        Value::Array(tools) => tools,
        lone => vec![lone],
    };
    tools.retain(|tool| is_own_tool(api, tool));
    tools.iter_mut().for_each(|tool| _ = keep_own_tools(api, tool));
    let has_tools = !tools.is_empty();
    *listed = tools.into();
    has_tools
}

/// The first field that points outside the request.
fn reference(value: &Value) -> Option<&str> {
    let Value::Object(fields) = value else { return value.as_array()?.iter().find_map(reference) };
    fields.iter().find_map(|(name, inner)| match name.as_str() {
        _ if inner.is_null() || FREE_FORM.contains(&name.as_str()) => None,
        "input" if value["type"] == "tool_use" && inner.is_object() => None,
        // A stored prompt brings its own tools.
        "prompt" if inner.is_object() => Some("prompt"),
        "type" if inner == "item_reference" => Some("item_reference"),
        "url" | "image_url" if inner.as_str().is_some_and(|url| !url.starts_with("data:")) => {
            Some(name.as_str())
        }
        // OpenRouter takes an address here too.
        "file_data" if inner.as_str().is_some_and(|data| data.contains("://")) => Some("file_data"),
        name if REFERENCES.contains(&name) => Some(name),
        _ => reference(inner),
    })
}

fn is_own_tool(api: Api, tool: &Value) -> bool {
    match api {
        Api::Gemini => tool.as_object().is_some_and(|kinds| {
            kinds.keys().all(|kind| kind == "functionDeclarations" || kind == "function_declarations")
        }),
        _ => tool["type"].as_str().is_none_or(|kind| OWN_TOOLS.contains(&kind)),
    }
}

/// Returns how many bytes of text there are.
fn redact_texts(value: &mut Value, redact: &dyn Fn(&str) -> String) -> usize {
    match value {
        Value::String(text) if text.starts_with("data:image/") => 0,
        Value::String(text) => {
            *text = redact(text);
            text.len()
        }
        Value::Array(items) => items.iter_mut().map(|item| redact_texts(item, redact)).sum(),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(name, value)| !(value.is_string() && OPAQUE.contains(&name.as_str())))
            .map(|(_, value)| redact_texts(value, redact))
            .sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_providers_tools_are_taken_out_wherever_they_are_listed() {
        let own = json!({ "type": "custom" });
        let theirs = json!({ "type": "web_search" });
        let listed = |kind: &str, tools: Value| json!({ "type": kind, "tools": tools });
        let input = |kind: &str, tools: Value| json!({ "input": [listed(kind, tools)] });
        let places: [(&dyn Fn(Value) -> Value, bool); 4] = [
            (&|tools| json!({ "tools": tools }), true),
            (&|tools| json!({ "tools": [listed("namespace", tools)] }), true),
            (&|tools| input("additional_tools", tools), true),
            (&|tools| input("tool_search_output", tools), false),
        ];
        for (place, is_step) in places {
            let mut body = place(json!([theirs, own]));
            assert_eq!(offer_own_tools(Api::OpenAiResponses, &mut body), Ok(is_step));
            assert_eq!(body, place(json!([own])));
        }
        assert!(offer_own_tools(Api::Gemini, &mut json!({ "tools": { "url_context": {} } })).is_err());
    }

    #[test]
    fn references_are_found_in_each_format_but_not_among_a_tools_arguments() {
        let address = "https://example.test/?secret";
        let cases = [
            (json!({ "type": "image_url", "image_url": { "url": address } }), Some("url")),
            (json!({ "type": "input_image", "image_url": address }), Some("image_url")),
            (json!({ "type": "image", "source": { "type": "url", "url": address } }), Some("url")),
            (json!({ "type": "file", "file": { "file_data": address } }), Some("file_data")),
            (json!({ "fileData": { "fileUri": address } }), Some("fileData")),
            (json!({ "type": "input_file", "file_id": "file-1" }), Some("file_id")),
            (
                json!({ "functionResponse": { "parts": [{ "file_data": { "file_uri": address } }] } }),
                Some("file_uri"),
            ),
            (
                json!({ "type": "input_image", "image_url": "data:image/png;base64,AA", "file_id": null }),
                None,
            ),
            (json!({ "prompt": { "id": "pmpt_1" } }), Some("prompt")),
            (json!({ "type": "tool_use", "input": [{ "image_url": address }] }), Some("image_url")),
            (json!({ "type": "tool_use", "input": { "url": address } }), None),
            (json!({ "functionCall": { "args": { "file_id": 1 } } }), None),
        ];
        for (part, expected) in cases {
            assert_eq!(reference(&json!({ "input": [{ "content": [part] }] })), expected, "{part}");
        }
    }
}
