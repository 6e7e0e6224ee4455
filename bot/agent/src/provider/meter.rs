//! Reads tokens and cost from a provider's answer, streamed or whole.

use serde_json::{Map, Value};

use crate::{Api, Money, Usage};

/// Where servers put usage. Moonshot and Groq have places of their own.
const PLACES: [&str; 7] = [
    "/choices/0/usage",
    "/x_groq/usage",
    "/usage",
    "/message/usage",
    "/response/usage",
    "/usageMetadata",
    "/response/usageMetadata",
];

/// The latest value of each usage field, since providers spread them over a stream's events.
#[derive(Default)]
pub(crate) struct Meter(Map<String, Value>);

impl Meter {
    /// Takes one event of a stream, or a whole body.
    pub fn read(&mut self, frame: &Value) {
        for fields in PLACES.iter().filter_map(|place| frame.pointer(place)?.as_object()) {
            // Some servers repeat as zero what they have already counted.
            let news = fields
                .iter()
                .filter(|(name, value)| !value.is_null() && (**value != 0 || !self.0.contains_key(*name)));
            let news: Vec<_> = news.map(|(name, value)| (name.clone(), value.clone())).collect();
            self.0.extend(news);
        }
    }

    /// `None` if the provider did not count. Every request has some input, so zero is no count.
    pub fn usage(&self, api: Api) -> Option<Usage> {
        let number = |value: Option<&Value>| value.and_then(Value::as_u64).unwrap_or(0).min(u32::MAX.into());
        let count = |name: &str| number(self.0.get(name));
        let detail = |of: &str, name: &str| number(self.0.get(of).and_then(|details| details.get(name)));
        let openai = |input, output, details| Usage {
            input: count(input),
            cache_read: detail(details, "cached_tokens")
                .max(count("prompt_cache_hit_tokens"))
                .max(count("cached_tokens")),
            cache_write: detail(details, "cache_write_tokens").max(count("cache_creation_input_tokens")),
            // Some servers count reasoning in the total alone.
            output: count(output).max(count("total_tokens").saturating_sub(count(input))),
        };
        let usage = match api {
            Api::OpenAi => openai("prompt_tokens", "completion_tokens", "prompt_tokens_details"),
            Api::OpenAiResponses => openai("input_tokens", "output_tokens", "input_tokens_details"),
            Api::Anthropic => {
                let cache_read = count("cache_read_input_tokens");
                let cache_write = count("cache_creation_input_tokens");
                let input = count("input_tokens") + cache_read + cache_write;
                Usage { input, cache_read, cache_write, output: count("output_tokens") }
            }
            Api::Gemini => Usage {
                input: count("promptTokenCount") + count("toolUsePromptTokenCount"),
                cache_read: count("cachedContentTokenCount"),
                cache_write: 0,
                output: count("candidatesTokenCount") + count("thoughtsTokenCount"),
            },
        };
        (usage.input > 0).then_some(usage)
    }

    /// What OpenRouter says the call cost. With a key of one's own behind it, its `cost` is only its fee.
    pub fn cost(&self) -> Option<Money> {
        let mut dollars = self.0.get("cost")?.as_f64()?;
        if self.0.get("is_byok").is_some_and(|it| it == true) {
            dollars += self.0.get("cost_details")?["upstream_inference_cost"].as_f64()?;
        }
        Money::from_dollars(dollars)
    }
}
