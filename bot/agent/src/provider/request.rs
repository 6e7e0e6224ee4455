//! A request: what goes into one, and its body in the model's format.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::{anthropic, chat, gemini, responses};
use crate::history::Turn;
use crate::repair::LeaveOut;
use crate::{Api, Effort, ModelConfig, ToolDefinition};

/// The fields that a request can do without, each with what a server calls it when it turns that field down.
const OPTIONAL_FIELDS: [(&str, &[&str]); 12] = [
    ("stream_options", &["stream_options", "include_usage"]),
    ("prompt_cache_key", &["prompt_cache_key"]),
    ("cache_control", &["cache_control"]),
    ("max_tokens", &["max_tokens"]),
    ("max_completion_tokens", &["max_completion_tokens"]),
    ("max_output_tokens", &["max_output_tokens"]),
    ("reasoning_effort", &["effort", "support thinking"]),
    ("reasoning", &["effort", "'reasoning'"]),
    ("output_config", &["effort", "output_config"]),
    ("thinking", &["thinking"]),
    ("thinkingConfig", &["thinking"]),
    ("include", &["'include'", "encrypted content is not supported"]),
];

/// All that a request is made from.
pub(crate) struct Prompt<'a> {
    pub config: &'a ModelConfig,
    pub system: &'a str,
    pub tools: &'a [ToolDefinition],
    pub turns: &'a [Turn<'a>],
    pub effort: Option<Effort>,
    pub leave_out: &'a LeaveOut,
    /// Whether the answer is part of the conversation, and not a side call for text alone.
    pub shown: bool,
}

/// A request, ready to be sent any number of times.
pub(crate) struct Request {
    pub body: Value,
    /// A digest of all that comes before the answer.
    pub(super) prefix: String,
    pub(super) tools: Vec<String>,
    is_marked: bool,
    pub shown: bool,
    /// Roughly how much the model has to read.
    pub bytes: usize,
}

impl Prompt<'_> {
    pub fn request(&self) -> Request {
        let (body, prefix) = match self.config.api {
            Api::OpenAi => chat::body(self),
            Api::OpenAiResponses => responses::body(self),
            Api::Anthropic => anthropic::body(self),
            Api::Gemini => gemini::body(self),
        };
        let sizes = self.tools.iter().map(ToolDefinition::bytes).chain(self.turns.iter().map(Turn::bytes));
        Request {
            body,
            prefix,
            tools: self.tools.iter().map(|tool| tool.name.clone()).collect(),
            is_marked: self.is_marked(),
            shown: self.shown,
            bytes: self.system.len() + sizes.sum::<usize>(),
        }
    }

    /// Whether an optional field may be sent.
    pub(super) fn allows(&self, field: &str) -> bool {
        !self.leave_out.fields.iter().any(|refused| refused == field)
    }

    /// Sets a field, unless there is no value for it or the server has turned it down.
    pub(super) fn set(&self, object: &mut Value, field: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value.filter(|_| self.allows(field)) {
            object[field] = value.into();
        }
    }

    /// A side call is never repeated, so it is not marked for the cache.
    pub(super) fn is_marked(&self) -> bool {
        self.shown && self.config.marks_cache() && self.allows("cache_control")
    }

    pub(super) fn system(&self) -> Option<&str> {
        Some(self.system).filter(|system| !system.trim().is_empty())
    }

    pub(super) fn tools(&self, declare: impl Fn(&ToolDefinition) -> Value) -> Option<Vec<Value>> {
        (!self.tools.is_empty()).then(|| self.tools.iter().map(declare).collect())
    }

    /// Whether the model's name or its server's address has one of these words in it.
    pub(super) fn is_one_of(&self, words: &[&str]) -> bool {
        let names = format!("{} {}", self.config.model, self.config.base_url.as_deref().unwrap_or_default());
        let names = names.to_lowercase();
        words.iter().any(|word| names.contains(word))
    }

    pub(super) fn is_openai(&self) -> bool {
        let name = self.config.model.rsplit('/').next().unwrap_or_default();
        let is_gpt = ["gpt-", "o1", "o3", "o4"].iter().any(|start| name.starts_with(start));
        self.config.base_url.is_none() || is_gpt && !name.starts_with("gpt-oss")
    }

    /// In both of OpenAI's formats.
    pub(super) fn openai_effort(&self) -> Option<&'static str> {
        match self.effort? {
            Effort::Off => Some("none"),
            Effort::Level(level) => Some(level.name()),
            Effort::Budget(_) => None,
        }
    }

    /// Sends a conversation's requests to one of OpenAI's caches. Other servers may refuse the field.
    pub(super) fn cache_key(&self) -> Option<String> {
        let Some(Turn::User(task, _)) = self.turns.first().filter(|_| self.is_openai()) else { return None };
        let mut hasher = DefaultHasher::new();
        // The task's first line, which nothing is ever added to.
        (self.system, task.lines().next()).hash(&mut hasher);
        Some(format!("{:x}", hasher.finish()))
    }
}

impl Request {
    /// The optional fields of this request that a refusal speaks of.
    pub fn fields_named_in(&self, refusal: &str) -> impl Iterator<Item = &'static str> {
        let refusal = refusal.to_lowercase();
        let named =
            OPTIONAL_FIELDS.into_iter().filter(move |(_, words)| words.iter().any(|it| refusal.contains(it)));
        named.map(|(field, _)| field).filter(|field| self.has(field))
    }

    pub fn has(&self, field: &str) -> bool {
        let is_in_body =
            [&self.body, &self.body["generationConfig"]].iter().any(|it| it.get(field).is_some());
        is_in_body || field == "cache_control" && self.is_marked
    }
}
