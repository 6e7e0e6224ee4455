//! Reads each wire format's body, and enforces the rules that belong to that format alone.

use serde_json::Value;

use crate::request::{Called, Item, Said};
use crate::thinking::Thought;
use crate::{Api, Request, ToolResult};

type Checked = Result<(), String>;

/// `model` is the name in the URL, where the format has it there.
pub(crate) fn parse(api: Api, model: Option<&str>, body: &Value) -> Result<Request, String> {
    let model = model.unwrap_or(text(&body["model"])).to_owned();
    require(!model.is_empty(), "no model is named")?;
    require(api == Api::Gemini || body["stream"] == true, "only streaming is served")?;
    require(body["tools"].as_array().is_none_or(|tools| !tools.is_empty()), "`tools` is an empty list")?;
    let (tools, name) = match api {
        Api::OpenAi => (&body["tools"], "/function/name"),
        Api::Gemini => (&body["tools"][0]["functionDeclarations"], "/name"),
        _ => (&body["tools"], "/name"),
    };
    let tools = list(tools).iter().map(|tool| tool.pointer(name).map_or("", text).into()).collect();
    let mut request = Request { api, model, system: String::new(), tools, body: body.clone(), items: vec![] };
    require(marks(body) <= 4, "over 4 cache marks")?;
    match api {
        Api::OpenAi => chat(body, &mut request),
        Api::Anthropic => anthropic(body, &mut request),
        Api::OpenAiResponses => responses(body, &mut request),
        Api::Gemini => gemini(body, &mut request),
    }?;
    Ok(request)
}

fn marks(value: &Value) -> usize {
    match value {
        Value::Object(fields) => {
            usize::from(value["cache_control"].is_object()) + fields.values().map(marks).sum::<usize>()
        }
        _ => list(value).iter().map(marks).sum(),
    }
}

pub(crate) fn require(holds: bool, otherwise: &str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

fn chat(body: &Value, request: &mut Request) -> Checked {
    if request.model.contains("stral") {
        mistral(list(&body["messages"]))?;
    }
    for (position, message) in list(&body["messages"]).iter().enumerate() {
        let content = texts(&message["content"]).concat();
        match text(&message["role"]) {
            "system" | "developer" if position == 0 => request.system = content,
            "user" => {
                request.items.extend([Item::User(content)].into_iter().chain(images(&message["content"])))
            }
            "assistant" => {
                let calls =
                    list(&message["tool_calls"]).iter().map(|it| text_call(&it["id"], &it["function"]));
                request.items.push(Item::Assistant(Said {
                    text: content,
                    calls: calls.collect(),
                    thoughts: thought(&message["reasoning_details"][0]["signature"], 0).into_iter().collect(),
                }));
            }
            "tool" => request.items.push(labelled_result(text(&message["tool_call_id"]), &content)),
            role => return Err(format!("role `{role}` is out of place")),
        }
    }
    Ok(())
}

fn mistral(messages: &[Value]) -> Checked {
    for pair in messages.windows(2).filter(|pair| pair[0]["role"] == "tool") {
        require(pair[1]["role"] != "user", "unexpected role 'user' after role 'tool'")?;
    }
    let mut ids = messages.iter().filter_map(|message| message["tool_call_id"].as_str());
    let is_short = |id: &str| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
    require(ids.all(is_short), "a call's id must be nine letters and digits")
}

fn anthropic(body: &Value, request: &mut Request) -> Checked {
    require(body["max_tokens"].is_u64(), "`max_tokens` is required")?;
    request.system = texts(&body["system"]).concat();
    let messages = list(&body["messages"]);
    let thinks_for = body["thinking"]["budget_tokens"].as_u64();
    let room = 1024..body["max_tokens"].as_u64().unwrap();
    require(thinks_for.is_none_or(|tokens| room.contains(&tokens)), "`budget_tokens` does not fit")?;
    let opens_turn = |it: &Value| it["role"] == "user" && it["content"][0]["type"] != "tool_result";
    let first_answer = messages.iter().rposition(opens_turn).and_then(|at| messages.get(at + 1));
    let began_thinking = first_answer.is_none_or(|answer| answer["content"][0]["type"] == "thinking");
    require(thinks_for.is_none() || began_thinking, "the final assistant turn must start with thinking")?;

    for (position, message) in messages.iter().enumerate() {
        let is_user = position % 2 == 0;
        require(message["role"] == if is_user { "user" } else { "assistant" }, "roles must alternate")?;
        let plain = [serde_json::json!({"type": "text", "text": message["content"]})];
        let blocks = if message["content"].is_string() { &plain } else { list(&message["content"]) };
        require(!blocks.is_empty(), "a message has empty content")?;
        let mut said = Said::default();
        for block in blocks {
            match (is_user, text(&block["type"])) {
                (_, "text") if text(&block["text"]).trim().is_empty() => return Err("empty content".into()),
                (true, "text") => request.items.push(Item::User(text(&block["text"]).into())),
                (true, "tool_result") => {
                    let is_error = block["is_error"] == true;
                    let result = ToolResult { text: texts(&block["content"]).concat(), is_error };
                    request.items.push(Item::Result { id: text(&block["tool_use_id"]).into(), result });
                    request.items.extend(images(&block["content"]));
                }
                (true, "image") => request.items.extend(image(block)),
                (false, "text") => said.text += text(&block["text"]),
                (false, "thinking") => {
                    require(block["thinking"] == crate::stream::THOUGHT, "signed thinking was changed")?;
                    said.thoughts.extend(thought(&block["signature"], said.calls.len()));
                }
                (false, "tool_use") => {
                    require(crate::rules::is_identifier(text(&block["id"])), "a call's id is malformed")?;
                    said.calls.push(call(text(&block["id"]), &block["name"], block["input"].clone()));
                }
                (_, kind) => return Err(format!("a `{kind}` block is out of place")),
            }
        }
        request.items.extend((!is_user).then_some(Item::Assistant(said)));
    }
    Ok(())
}

fn responses(body: &Value, request: &mut Request) -> Checked {
    request.system = text(&body["instructions"]).into();
    for item in list(&body["input"]) {
        let kind = item["role"].as_str().unwrap_or(text(&item["type"]));
        let items = &mut request.items;
        match kind {
            "user" => items
                .extend(texts(&item["content"]).into_iter().map(Item::User).chain(images(&item["content"]))),
            "function_call_output" => {
                items.push(labelled_result(text(&item["call_id"]), text(&item["output"])))
            }
            "assistant" | "reasoning" | "function_call" => {
                if !matches!(items.last(), Some(Item::Assistant(_))) {
                    items.push(Item::Assistant(Said::default()));
                }
                let Some(Item::Assistant(said)) = items.last_mut() else { unreachable!() };
                let has_id = item["id"].is_string();
                let is_paired = !has_id || kind == "reasoning" || !said.thoughts.is_empty();
                require(is_paired, "an item was provided without its required `reasoning` item")?;
                match kind {
                    "assistant" => {
                        require(!has_id || item["phase"].is_string(), "a message has lost its phase")?;
                        said.text += &texts(&item["content"]).concat();
                    }
                    "reasoning" => {
                        require(
                            item["encrypted_content"].is_string(),
                            "item with id not found: none is stored",
                        )?;
                        said.thoughts.extend(thought(&item["encrypted_content"], said.calls.len()));
                    }
                    _ => said.calls.push(text_call(&item["call_id"], item)),
                }
            }
            _ => return Err(format!("a `{kind}` item is out of place")),
        }
    }
    Ok(())
}

fn gemini(body: &Value, request: &mut Request) -> Checked {
    request.system = texts(&body["systemInstruction"]["parts"]).concat();
    for (position, content) in list(&body["contents"]).iter().enumerate() {
        let parts = list(&content["parts"]);
        require(!parts.is_empty(), "a message has empty content")?;
        let results = parts.iter().filter(|part| part.get("functionResponse").is_some()).count();
        require(results == 0 || results == parts.len(), "a turn of results has other parts")?;
        // With no ids, a response belongs to the call of the same name and place in the turn before.
        let id = |it: &Value, turn: usize, at: usize| match text(&it["id"]) {
            "" => format!("{turn}-{at}-{}", text(&it["name"])),
            id => id.into(),
        };
        match text(&content["role"]) {
            "user" => request.items.extend(parts.iter().enumerate().map(|(at, part)| {
                let Some(it) = part.get("functionResponse") else {
                    return image(part).unwrap_or_else(|| Item::User(text(&part["text"]).into()));
                };
                let error = it["response"]["error"].as_str();
                let output = error.unwrap_or(text(&it["response"]["output"]));
                let result = ToolResult { text: output.into(), is_error: error.is_some() };
                Item::Result { id: id(it, position.wrapping_sub(1), at), result }
            })),
            "model" => {
                let calls = parts.iter().filter_map(|part| part.get("functionCall")).enumerate();
                let signed =
                    parts.iter().find(|part| part.get("functionCall").is_some()).unwrap_or(&parts[0]);
                request.items.push(Item::Assistant(Said {
                    text: texts(&content["parts"]).concat(),
                    calls: calls
                        .map(|(at, it)| call(&id(it, position, at), &it["name"], it["args"].clone()))
                        .collect(),
                    thoughts: thought(&signed["thoughtSignature"], 0).into_iter().collect(),
                }));
            }
            role => return Err(format!("role `{role}` is out of place")),
        }
    }
    Ok(())
}

fn thought(signature: &Value, position: usize) -> Option<Thought> {
    Some(Thought { signature: signature.as_str()?.into(), position })
}

fn images(content: &Value) -> impl Iterator<Item = Item> {
    list(content).iter().filter_map(image)
}

fn image(part: &Value) -> Option<Item> {
    fn from_url(url: &Value) -> (&str, &str) {
        text(url).strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")).unwrap_or_default()
    }
    let (media_type, data) = match text(&part["type"]) {
        "image_url" => from_url(&part["image_url"]["url"]),
        "input_image" => from_url(&part["image_url"]),
        "image" => (text(&part["source"]["media_type"]), text(&part["source"]["data"])),
        _ => part.get("inlineData").map(|it| (text(&it["mimeType"]), text(&it["data"])))?,
    };
    Some(Item::Image(media_type.into(), data.into()))
}

fn call(id: &str, name: &Value, arguments: Value) -> Called {
    Called { id: id.into(), name: text(name).into(), arguments }
}

/// A call whose arguments are JSON inside a string.
fn text_call(id: &Value, function: &Value) -> Called {
    call(text(id), &function["name"], serde_json::from_str(text(&function["arguments"])).unwrap_or_default())
}

fn labelled_result(id: &str, content: &str) -> Item {
    let error = content.strip_prefix("Error: ");
    let result = ToolResult { text: error.unwrap_or(content).into(), is_error: error.is_some() };
    Item::Result { id: id.into(), result }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Content that is either a string or a list of parts.
fn texts(content: &Value) -> Vec<String> {
    let parts = list(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).map(Into::into).collect()
}
