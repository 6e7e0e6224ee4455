//! What is known of a model that its section does not say.

use std::path::Path;

use serde_json::Value;
use threadwright_agent::{Api, Effort, ModelConfig, Money, Thinking, Usage};

use crate::support::models;

const PROXY: &str = "base_url = 'https://proxy.example.test/v1'";

fn config(model: &str, more: &str) -> ModelConfig {
    toml::from_str(&format!("model = '{model}'\n{more}")).unwrap()
}

#[test]
fn each_usual_key_alone_gives_a_model_with_a_price() {
    for variable in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"] {
        let model = models("", Path::new("."), &[(variable, "key")]).unwrap().get("default").unwrap();
        let config = model.config();
        assert!(config.price.unwrap().output > 0.0 && config.context_window >= 200_000, "{variable}");
    }
}

#[test]
fn every_listed_model_makes_a_valid_section() {
    let file: Value = serde_json::from_str(include_str!("../../src/catalogue/models.json")).unwrap();
    let listed = file["models"].as_object().unwrap();
    assert!(listed.len() > 100);
    for (key, facts) in listed {
        let (host, model) = key.split_once('/').unwrap();
        let section = format!("[default]\nmodel = '{model}'\nbase_url = 'https://{host}/v1'");
        let model = models(&section, Path::new("."), &[]).unwrap().get("default").unwrap();
        assert_eq!(model.config().context_window, facts["window"], "{key}");
    }
}

#[test]
fn a_makers_model_is_known_under_other_names_and_an_open_one_only_at_its_host() {
    let cases = [
        ("claude-haiku-4-5", "", Some(5.0)),
        ("anthropic/claude-haiku-4.5", PROXY, Some(5.0)),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", PROXY, Some(5.0)),
        ("claude-haiku-4-5@20251001", PROXY, Some(5.0)),
        ("gpt-5.4-2026-03-05", "", Some(15.0)),
        ("gpt-5.6", "", Some(20.0)),
        ("models/gemini-3.8-flash", "", Some(7.5)),
        ("openai/gpt-oss-120b", PROXY, None),
        ("gemma-4-31b-it", "api = 'gemini'", None),
        ("openrouter/auto", "base_url = 'https://openrouter.ai/api/v1'", None),
        ("claude-sonnet-99", "", None),
    ];
    for (model, more, output) in cases {
        assert_eq!(config(model, more).price.map(|price| price.output), output, "{model}");
    }
}

#[test]
fn the_format_follows_the_host_or_the_maker() {
    let cases = [
        ("gpt-6.2-sol", "", Api::OpenAiResponses),
        ("anything", "base_url = 'https://api.openai.com/v1'", Api::OpenAiResponses),
        ("claude-sonnet-5-6", "", Api::Anthropic),
        ("gemini-4-hydrogen", "", Api::Gemini),
        ("claude-sonnet-5-6", PROXY, Api::OpenAi),
        ("gpt-6.2-sol", "api = 'openai'", Api::OpenAi),
    ];
    for (model, more, api) in cases {
        assert_eq!(config(model, more).api, api, "{model} {more}");
    }
}

#[test]
fn a_model_is_sent_only_a_level_that_it_has() {
    let level = |level| Some(Effort::Level(level));
    let cases = [
        ("claude-sonnet-5-6", "", Thinking::Off, level(Thinking::Low)),
        ("claude-sonnet-5-6", "", Thinking::Max, level(Thinking::Max)),
        ("claude-sonnet-5", "", Thinking::Off, Some(Effort::Off)),
        ("claude-sonnet-5", "", Thinking::Minimal, level(Thinking::Low)),
        ("claude-opus-4-6", "", Thinking::XHigh, level(Thinking::High)),
        ("claude-haiku-4-5", "", Thinking::Max, Some(Effort::Budget(24_000))),
        ("claude-haiku-4-5", "max_output = 8000", Thinking::High, Some(Effort::Budget(1024))),
        ("claude-haiku-4-5", "max_output = 1000", Thinking::High, None),
        ("claude-haiku-4-5", PROXY, Thinking::High, level(Thinking::High)),
        ("claude-sonnet-4-5-20250929", "", Thinking::Medium, Some(Effort::Budget(8000))),
        ("gpt-4.1", "", Thinking::High, None),
        ("gemini-2.5-pro", "", Thinking::Off, Some(Effort::Budget(1024))),
        ("gemini-4-hydrogen", "", Thinking::Max, level(Thinking::XHigh)),
        ("gemini-9-flash", "", Thinking::Off, level(Thinking::Low)),
        ("gpt-9", "", Thinking::Max, level(Thinking::High)),
        ("gpt-9", "thinking_levels = ['max']", Thinking::Max, level(Thinking::Max)),
        ("claude-sonnet-99", "thinking_style = 'budget'", Thinking::Low, Some(Effort::Budget(1024))),
        ("qwen", PROXY, Thinking::Off, Some(Effort::Off)),
    ];
    for (model, more, asked, sent) in cases {
        assert_eq!(config(model, more).effort(asked), sent, "{model} {more} {asked:?}");
    }
}

#[test]
fn a_long_prompt_costs_more_and_the_configs_price_wins() {
    let cases = [
        ("", 272_000, 72.0 * 2.0 + 200.0 * 0.1 + 10.0),
        ("", 300_000, 100.0 * 4.0 + 200.0 * 0.2 + 15.0),
        // The listed model's cache costs a twentieth of its input.
        ("price = { input = 1, output = 3 }", 300_000, 100.0 + 200.0 * 0.05 + 3.0),
    ];
    for (more, input, thousandths) in cases {
        let section = format!("[default]\nmodel = 'gpt-6.2-sol'\n{PROXY}\n{more}");
        let model = models(&section, Path::new("."), &[]).unwrap().get("default").unwrap();
        let mut usage = Usage::default();
        usage.input = input;
        usage.cache_read = 200_000;
        usage.output = 1000;
        assert_eq!(model.spend("a", Some(usage), None).cost, Money::from_dollars(thousandths / 1000.0));
    }
}
