//! The config's JSON Schema against the reader, the example config and the manual's examples.

use std::fs;
use std::process::Command;

use regex::Regex;
use serde_json::{Map, Value};
use threadwright::reference::unstarted_host;

use super::{fields, pages, root};

/// What `threadwright schema` prints, beside a config that is wrong.
pub fn printed() -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("threadwright.toml"), "[codng").unwrap();
    let output =
        Command::new(crate::program()).arg("schema").env_clear().current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(super::entries(folder.path()).count(), 1, "it left a file behind");
    String::from_utf8(output.stdout).unwrap()
}

fn schema() -> Value {
    serde_json::from_str(&printed()).unwrap()
}

fn complaints(validator: &jsonschema::Validator, config: &str) -> Vec<String> {
    match toml::from_str::<Value>(config) {
        Ok(config) => validator
            .iter_errors(&config)
            .map(|error| format!("{}: {error}", error.instance_path()))
            .collect(),
        Err(error) => vec![error.to_string()],
    }
}

#[test]
fn the_example_config_names_the_schema_and_fits_it_with_every_setting_switched_on() {
    let example = fs::read_to_string(root().join("config.example.toml")).unwrap();
    let (named, rest) = example.strip_prefix("#:schema ").unwrap().split_once('\n').unwrap();
    let schema = serde_json::from_str(&fs::read_to_string(root().join(named)).unwrap()).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let switched_on = Regex::new(r"(?m)^#(\S)").unwrap().replace_all(rest, "$1");
    assert_eq!(complaints(&validator, &example), [""; 0]);
    assert_eq!(complaints(&validator, &switched_on), [""; 0]);
}

#[test]
fn the_manuals_config_examples_fit_the_schema() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let block = Regex::new(r"(?s)```toml\n(.*?)```").unwrap();
    let mut examples = 0;
    for (path, page) in pages() {
        for example in block.captures_iter(&page) {
            let mut complaints = complaints(&validator, &example[1]);
            // An example may show only some keys of a section.
            complaints.retain(|complaint| !complaint.ends_with("is a required property"));
            assert_eq!(complaints, [""; 0], "{}", path.display());
            examples += 1;
        }
    }
    assert!(examples > 0);
}

#[test]
fn the_schema_and_the_reader_agree_on_short_forms_and_mistakes() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let cases = [
        ("tiers.owner.users = [200, '201']", true),
        ("tiers.owner = [200]", false),
        ("sandbox.limits = { memory = 0, disk = '1GiB' }", true),
        ("sandbox.nomad.adress = 'x'", false),
        ("sandbox.backnd = 'none'", false),
        ("sandbox.backend = 'docker'", false),
        ("coding.work_limit = 90", false),
        ("coding.repos.'a/b' = { toolchains.node = 22, env = { PORT = 80, CI = true } }", true),
        ("coding.repos.'a/b'.toolchains.python = 3.10", false),
        ("coding.repos.'a/b'.services = ['a', { run = 'b', ready = 'c' }]", true),
        ("coding.repos.'a/b'.checks = [{ paths = ['a'] }]", false),
        ("models.a = { retries = 1 }", false),
        ("budgets = { job = 0.5, run = 'none', day = { tokens = 5 }, people.400 = 5 }", true),
        ("budgets.job = { euros = 5 }", false),
        ("budgets.job = 0", false),
        ("policy.risks.opaque = 'ask'", true),
        ("policy.risks.opaqe = 'ask'", false),
        ("forges.a = { kind = 'forgejo', url = 'https://a.test', token_env = 'A' }", true),
        ("forges.a = { kind = 'github', token = 'pasted' }", false),
        ("mcp.a = { command = ['a'], secrets.A.env = 'B' }", true),
        ("mcp.a = { command = ['a'], secrets.A = 'pasted' }", false),
    ];
    for (config, is_right) in cases {
        assert_eq!(unstarted_host(config, &[]).is_ok(), is_right, "the reader, on {config}");
        assert_eq!(complaints(&validator, config).is_empty(), is_right, "the schema, on {config}");
    }
    assert_eq!(complaints(&validator, "[an_outside_plugin]\nlimit = 1"), [""; 0]);
}

/// The defaults of all keys under `table`. A table with a required key cannot be written from those alone.
fn defaults(table: &Value) -> Option<Value> {
    let values: Map<_, _> = fields::properties(table)
        .filter(|(_, key)| key.get("required").is_none())
        .filter_map(|(name, key)| {
            Some((name.clone(), key.get("default").cloned().or_else(|| defaults(key))?))
        })
        .collect();
    (!values.is_empty()).then_some(Value::Object(values))
}

#[test]
fn the_schema_has_every_stock_section_and_the_reader_takes_its_defaults() {
    let schema = schema();
    let repo = &schema["properties"]["coding"]["properties"]["repos"]["additionalProperties"];
    let mut all = defaults(&schema).unwrap();
    all["coding"]["repos"]["acme/app"] = defaults(repo).unwrap();
    // Once it is written, this folder must exist.
    all["skills"].as_object_mut().unwrap().remove("dir");
    assert!(all["coding"]["repos"]["acme/app"]["check_timeout"].is_string());
    let config = toml::to_string(&all).unwrap();
    let host = unstarted_host(&config, &[]).unwrap_or_else(|error| panic!("{error}\n{config}"));
    for section in host.config_sections() {
        assert!(schema["properties"].get(section).is_some(), "call `describe_settings` for [{section}]");
    }
}
