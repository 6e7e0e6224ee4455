//! What is known about models without being told. `refresh.sh` rewrites `models.json`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::thinking::{Thinking, ThinkingStyle};
use crate::{Api, Price};

/// One model at one provider.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Facts {
    pub window: u32,
    pub output: Option<u32>,
    pub vision: bool,
    pub style: ThinkingStyle,
    pub levels: Vec<Thinking>,
    pub price: Option<Price>,
}

#[derive(Default, Deserialize)]
struct Catalogue {
    /// By `HOST/MODEL`.
    models: HashMap<String, Facts>,
}

/// The file is part of the program, and the tests read it.
static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| serde_json::from_str(include_str!("models.json")).unwrap_or_default());

/// The facts of `model` as `host` serves it, or safe guesses.
pub(crate) fn facts(host: &str, model: &str) -> Facts {
    let listed = |host: &str, name: &str| CATALOGUE.models.get(&format!("{host}/{name}"));
    let name = plain_name(model);
    // A proxy serves a maker's own model as the maker does. An open model differs from host to host.
    let at_maker = || {
        let host = maker(model)?.vendor_host();
        listed(host, full_id(&name)).or_else(|| listed(host, undated(&name)))
    };
    listed(host, model).or_else(at_maker).cloned().unwrap_or_else(|| guess(model))
}

/// OpenAI takes a short name for one of its models, which Codex does not know.
pub(crate) fn full_id(model: &str) -> &str {
    if model == "gpt-5.6" { "gpt-5.6-sol" } else { model }
}

/// The format that the maker of a Claude, GPT or Gemini model prefers.
pub(crate) fn maker(model: &str) -> Option<Api> {
    let name = plain_name(model);
    match name.split('-').next()? {
        "claude" => Some(Api::Anthropic),
        "gemini" => Some(Api::Gemini),
        "gpt" | "o1" | "o3" | "o4" => Some(Api::OpenAiResponses),
        _ => None,
    }
}

/// A model of the three makers that is not listed is newer than the list, unless its name says otherwise.
/// Their newer models refuse to stop thinking, and only some go above `high`.
fn guess(model: &str) -> Facts {
    let name = plain_name(model);
    let name = undated(&name);
    let is_old = ["claude-3", "gemini-2"].iter().any(|start| name.starts_with(start))
        || name.starts_with("claude") && ["-4", "-4-0", "-4-1", "-4-5"].iter().any(|end| name.ends_with(end));
    let is_new = maker(model).is_some() && !is_old;
    let mut levels = vec![Thinking::Low, Thinking::Medium, Thinking::High];
    if !is_new {
        levels.insert(0, Thinking::Off);
    }
    Facts {
        window: 128_000,
        output: None,
        vision: true,
        style: if is_new { ThinkingStyle::Level } else { ThinkingStyle::Budget },
        levels,
        price: None,
    }
}

/// As the maker spells it, without what routers and clouds add, as in `us.anthropic.claude-haiku-4.5-v1:0`.
fn plain_name(model: &str) -> String {
    let name = model.rsplit('/').next().unwrap_or(model).to_lowercase();
    match name.find("claude-") {
        Some(start) => name[start..].trim_end_matches(":0").trim_end_matches("-v1").replace(['.', '@'], "-"),
        None => name,
    }
}

/// Without an ending such as `-20251001` or `-2026-03-05`.
fn undated(name: &str) -> &str {
    let is_date =
        |rest: &str| rest.replace('-', "").len() == 6 && rest.replace('-', "").parse::<u32>().is_ok();
    name.split_once("-20").filter(|(_, rest)| is_date(rest)).map_or(name, |(name, _)| name)
}
