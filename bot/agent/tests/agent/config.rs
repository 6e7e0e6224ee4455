//! Config sections and keys, as people write and save them.

use std::path::Path;

use scripted_model::{Api, ScriptedModel};
use threadwright_agent::{ConfigError, Run};

use crate::support::{Desk, models, run_with};

#[test]
fn the_usual_keys_give_a_default() {
    let default = |env| models("", Path::new("."), env).unwrap().get("default");
    let error = default(&[("ANTHROPIC_API_KEY", " ")]).unwrap_err();
    assert!(error.to_string().contains("Set ANTHROPIC_API_KEY"));
    let both = default(&[("OPENAI_API_KEY", "a"), ("ANTHROPIC_API_KEY", "b")]).unwrap();
    assert_eq!(both.config().api, threadwright_agent::Api::Anthropic);
    assert!(default(&[("OPENROUTER_API_KEY", "a")]).unwrap().config().model.contains('/'));
}

#[test]
fn a_bad_section_is_named_with_its_fix() {
    let cases = [
        ("", "`model` is missing"),
        ("model='m'\nkey_env='A'\nkey_file='b'", "Keep one"),
        ("model='m'\nkey_env='sk-pasted'", "not the key"),
        ("model='m'\nbase_url='localhost:8080'", "must look like"),
        ("model='m'\nbase_url='https://u:pasted@example.test'", "must not hold credentials"),
        ("model='m'\nfallback='b'", "`fallback` must name another"),
        ("model='m'\ncontext_window=128", "at least 2048"),
        ("model='m'\nmax_output=128000", "below `context_window`"),
    ];
    for (section, words) in cases {
        let error = models(&format!("[a]\n{section}"), Path::new("."), &[]).unwrap_err().to_string();
        assert!(
            error.starts_with("[models.a]") && error.contains(words) && !error.contains("pasted"),
            "{error}"
        );
    }
}

#[test]
fn a_missing_key_stops_only_that_model() {
    let config =
        "[a]\nmodel='m'\nkey_env='A'\nfallback='b'\n[b]\nmodel='m'\n[c]\nmodel='m'\nkey_file='~/absent'";
    let home = tempfile::tempdir().unwrap();
    let env = [("A", "key-of-a\n"), ("HOME", home.path().to_str().unwrap())];
    let models = models(config, Path::new("."), &env).unwrap();
    assert!(!format!("{models:?} {:?}", models.get("a").unwrap()).contains("key-of-a"));
    assert!(models.get("b").unwrap_err().to_string().contains("`OPENAI_API_KEY` is not set"));
    assert!(matches!(models.get("c"), Err(ConfigError::NoKey { .. })));
    assert!(models.get("default").unwrap_err().to_string().ends_with("one of: a, b, c."));
    assert_eq!(models.keys(), ["key-of-a"]);
    assert_eq!(models.key_files(), [home.path().join("absent")]);
}

#[tokio::test]
async fn a_key_file_may_have_a_byte_order_mark_and_a_line_ending() {
    let (server, dir) = (ScriptedModel::start().await, tempfile::tempdir().unwrap());
    server.script("hello").say("Hi.");
    std::fs::write(dir.path().join("key"), format!("\u{feff}{}\r\n", ScriptedModel::KEY)).unwrap();
    let config = format!("[only]\nmodel='m'\nkey_file='key'\nbase_url='{}/'", server.base_url());
    let model = models(&config, dir.path(), &[]).unwrap().get("default").unwrap();
    assert_eq!(Desk::default().go(&Run::new(&model, "a").task("hello")).await.unwrap().text, "Hi.");
}

#[tokio::test]
async fn a_local_server_gets_no_key_even_when_a_usual_one_is_set() {
    let server = ScriptedModel::start().await;
    server.expect_key(None);
    server.script("hello").say("Hi.");
    for api in Api::ALL {
        let config = format!("[default]\napi='{}'\nmodel='m'\nbase_url='{}'", api.name(), server.base_url());
        let env = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"].map(|name| (name, "real"));
        let model = models(&config, Path::new("."), &env).unwrap().get("default").unwrap();
        assert_eq!(Desk::default().go(&Run::new(&model, "a").task("hello")).await.unwrap().text, "Hi.");
    }
}

#[tokio::test]
async fn an_anthropic_base_url_may_leave_out_the_version() {
    let server = ScriptedModel::start().await;
    server.script("the task").say("Done.");
    let config = format!("[default]\n{}", server.config(Api::Anthropic).replace("/v1", ""));
    assert_eq!(Desk::default().go(&run_with(&config)).await.unwrap().text, "Done.");
}
