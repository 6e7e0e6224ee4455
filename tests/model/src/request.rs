//! A request, in the same terms whatever its wire format.

use serde_json::Value;

use crate::thinking::Thought;

/// How the agent's request for a summary begins, and how it heads each step in it.
const SUMMARY_PROMPT: &str = "You write handover notes.";
const STEP_HEADING: &str = "\n## Assistant, step ";
/// Carries the position in a script through a summary.
const STEPS_DONE: &str = "Scripted summary. Steps done: ";
/// What the agent puts between a result and a user's message for a strict server. It is no step.
const BRIDGE: &str = "I have the results.";

/// A wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// OpenAI chat completions.
    OpenAi,
    /// Anthropic messages.
    Anthropic,
    /// OpenAI Responses.
    OpenAiResponses,
    /// Gemini.
    Gemini,
}

impl Api {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::OpenAi, Self::Anthropic, Self::OpenAiResponses, Self::Gemini];

    /// The value of `api` in the config.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::OpenAiResponses => "openai-responses",
            Self::Gemini => "gemini",
        }
    }
}

/// A request that the server saw.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its wire format.
    pub api: Api,
    /// The model asked for.
    pub model: String,
    /// The system prompt.
    pub system: String,
    /// The names of the tools offered.
    pub tools: Vec<String>,
    /// The raw body.
    pub body: Value,
    pub(crate) items: Vec<Item>,
}

/// A tool's result, as the model got it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// Its text, without the `Error: ` that stands for `is_error` in formats that lack the flag.
    pub text: String,
    /// Whether it was marked as an error.
    pub is_error: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    User(String),
    /// Its media type, and the file in base 64.
    Image(String, String),

    Assistant(Said),
    Result {
        id: String,
        result: ToolResult,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Said {
    pub text: String,
    pub calls: Vec<Called>,
    pub thoughts: Vec<Thought>,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Called {
    pub id: String,
    pub name: String,
    pub arguments: Value,
}

impl Request {
    /// The user's messages, in order. Chat completions get adjacent ones as one.
    pub fn user_texts(&self) -> Vec<String> {
        let texts = self.items.iter().filter_map(|item| match item {
            Item::User(text) => Some(text.clone()),
            _ => None,
        });
        texts.collect()
    }

    /// The pictures in messages and results, in order: each one's media type, and its file in base 64.
    pub fn images(&self) -> Vec<(String, String)> {
        let images = self.items.iter().filter_map(|item| match item {
            Item::Image(media_type, data) => Some((media_type.clone(), data.clone())),
            _ => None,
        });
        images.collect()
    }

    /// Whether this request starts with every byte of `earlier`'s conversation, and is the same in all
    /// else. Cache marks are left out, as are the quotes and brackets that close the conversation.
    pub fn extends(&self, earlier: &Self) -> bool {
        let ((before, rest_before), (after, rest_after)) = (earlier.unmarked(), self.unmarked());
        rest_before == rest_after && after.starts_with(before.trim_end_matches(['"', '}', ']']))
    }

    /// The bytes of the conversation, and of the rest of the body. Keys keep the order that they came in.
    fn unmarked(&self) -> (String, String) {
        let mut rest = self.body.clone();
        let lists = ["messages", "input", "contents"].map(|name| rest.get_mut(name).map(Value::take));
        let conversation = lists.into_iter().flatten().next().unwrap();
        let bytes = |value: Value| value.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "");
        (bytes(conversation), bytes(rest))
    }

    /// Whether the server answers as OpenRouter does: with comments, signed reasoning and a cost.
    pub(crate) fn is_routed(&self) -> bool {
        self.api == Api::OpenAi && self.model.starts_with("anthropic/")
    }

    /// The tool results, in order.
    pub fn tool_results(&self) -> Vec<ToolResult> {
        let results = self.items.iter().filter_map(|item| match item {
            Item::Result { result, .. } => Some(result.clone()),
            _ => None,
        });
        results.collect()
    }

    /// Whether this asks for a summary, and not for a step.
    pub fn is_summary(&self) -> bool {
        self.system.starts_with(SUMMARY_PROMPT)
    }

    /// How many steps the conversation has behind it, summarised ones included.
    pub fn step(&self) -> usize {
        let marker = if self.is_summary() { STEP_HEADING } else { STEPS_DONE };
        let text = self.user_texts().concat();
        let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
        let summarised = text.split(marker).skip(1).filter_map(number).max().unwrap_or(0);
        summarised
            + self
                .items
                .iter()
                .filter(|item| matches!(item, Item::Assistant(it) if it.text != BRIDGE))
                .count()
    }

    /// For each answer in the history, how many signed blocks of thinking came back with it.
    pub fn thoughts(&self) -> Vec<usize> {
        let counts = self.items.iter().filter_map(|item| match item {
            Item::Assistant(said) => {
                Some(said.thoughts.iter().filter(|it| !it.signature.starts_with("skip")).count())
            }
            _ => None,
        });
        counts.collect()
    }

    /// The input tokens that the server reports: one for every four bytes of content, and 1,500 for a picture.
    pub fn input_tokens(&self) -> usize {
        self.tokens_of(&self.items)
    }

    /// Everything before the latest answer counts as cached, since the request before this one held it.
    pub(crate) fn cached_tokens(&self) -> usize {
        let latest = self.items.iter().rposition(|item| matches!(item, Item::Assistant(_)));
        latest.map_or(0, |at| self.tokens_of(&self.items[..at]))
    }

    /// The text in which a script's phrase is looked for.
    pub(crate) fn task(&self) -> String {
        let first = self.user_texts().into_iter().next().unwrap_or_default();
        [STEP_HEADING, STEPS_DONE].iter().fold(&*first, |text, end| text.split(end).next().unwrap()).into()
    }

    pub(crate) fn summary(&self) -> String {
        format!("{STEPS_DONE}{}.", self.step())
    }

    fn tokens_of(&self, items: &[Item]) -> usize {
        let bytes = items.iter().map(|item| match item {
            Item::User(text) | Item::Result { result: ToolResult { text, .. }, .. } => text.len(),
            Item::Image(..) => 6000,
            Item::Assistant(said) => {
                said.text.len()
                    + said.calls.iter().map(|call| call.arguments.to_string().len()).sum::<usize>()
            }
        });
        (self.system.len() + self.body["tools"].to_string().len() + bytes.sum::<usize>()).div_ceil(4)
    }
}
