//! Checks request bodies against Discord's OpenAPI document, when a copy lies beside the repository.
//!
//! Without one, `tests/run` reports this check's own test, in `tests/strictness.rs`, as skipped.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use jsonschema::Validator;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/discord/openapi.json");

static SPEC: LazyLock<Option<Value>> = LazyLock::new(|| {
    let bytes = std::fs::read(PATH).ok()?;
    Some(serde_json::from_slice(&bytes).expect("openapi.json is JSON"))
});

/// Parses the document now, so that no request waits for it.
pub(crate) fn load() {
    LazyLock::force(&SPEC);
}

/// What the document finds wrong with `body`. `template` is the route's path there.
pub(crate) fn check(method: &str, template: &'static str, body: &Value) -> Result<(), String> {
    type Compiled = HashMap<(String, &'static str), Arc<Validator>>;
    static COMPILED: LazyLock<Mutex<Compiled>> = LazyLock::new(Mutex::default);
    let Some(spec) = SPEC.as_ref() else { return Ok(()) };
    let key = (method.to_lowercase(), template);
    let known = COMPILED.lock().get(&key).cloned();
    let validator = known.unwrap_or_else(|| {
        let validator = Arc::new(compile(spec, &key.0, template));
        COMPILED.lock().insert(key, validator.clone());
        validator
    });
    let mut body = body.clone();
    normalise(&mut body);
    validator.validate(&body).map_err(|error| {
        let error = format!("at `{}`: {error}", error.instance_path());
        format!("the OpenAPI document rejects the body {}", error.chars().take(600).collect::<String>())
    })
}

fn compile(spec: &Value, method: &str, template: &str) -> Validator {
    let schema = &spec["paths"][template][method]["requestBody"]["content"]["application/json"]["schema"];
    assert!(schema.is_object(), "the OpenAPI document has no body for {method} {template}");
    let mut used = Map::new();
    collect_references(spec, schema, &mut used);
    let mut schema = schema.clone();
    schema["components"] = json!({"schemas": used});
    jsonschema::draft202012::new(&schema).unwrap()
}

/// Only the schemas in use are handed to the compiler, which is slow on the whole megabyte.
fn collect_references(spec: &Value, value: &Value, used: &mut Map<String, Value>) {
    match value {
        Value::Object(map) => map.values().for_each(|it| collect_references(spec, it, used)),
        Value::Array(list) => list.iter().for_each(|it| collect_references(spec, it, used)),
        Value::String(text) => {
            if let Some(name) =
                text.strip_prefix("#/components/schemas/").filter(|it| !used.contains_key(*it))
            {
                let schema = &spec["components"]["schemas"][name];
                used.insert(name.to_owned(), schema.clone());
                collect_references(spec, schema, used);
            }
        }
        _ => {}
    }
}

/// Discord takes these two fields in either form; the document lists one.
fn normalise(value: &mut Value) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(normalise),
        Value::Object(map) => {
            for (key, value) in map {
                match (key.as_str(), &*value) {
                    ("id", Value::Number(id)) => *value = id.to_string().into(),
                    ("default_member_permissions", Value::String(bits)) => {
                        *value = bits.parse::<u64>().map_or(Value::Bool(false), Value::from);
                    }
                    _ => normalise(value),
                }
            }
        }
        _ => {}
    }
}
