//! Holds the stand-in's REST requests and answers to GitHub's published description. A field that the description
//! lacks is a complaint too. A required field that the stand-in has no use for gets a blank value in an answer.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::front::Reply;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tools/github-api-24.0.0");

fn read(file: &str) -> Value {
    let bytes = std::fs::read(Path::new(FOLDER).join(file));
    serde_json::from_slice(&bytes.expect("GitHub's REST description is missing: `tests/run` installs it"))
        .unwrap()
}

pub(in crate::standin) struct Operation(Arc<Value>);

impl Operation {
    pub fn find(method: &str, path: &[&str]) -> Option<Self> {
        static INDEX: LazyLock<Vec<String>> =
            LazyLock::new(|| serde_json::from_value(read("index.json")).unwrap());
        static KNOWN: LazyLock<Mutex<HashMap<usize, Arc<Value>>>> = LazyLock::new(Mutex::default);
        let fits = |template: &str| {
            let mut parts = template.split('/');
            let mut fit = |part: &str| parts.next().is_some_and(|it| it == part || it.starts_with('{'));
            fit(method) && path.iter().all(|part| fit(part)) && parts.next().is_none()
        };
        let fitting = INDEX.iter().enumerate().filter(|(_, template)| fits(template));
        let (number, _) = fitting.min_by_key(|(_, template)| template.matches('{').count())?;
        Some(Self(
            KNOWN.lock().entry(number).or_insert_with(|| read(&format!("{number}.json")).into()).clone(),
        ))
    }

    pub fn check_request<'a>(
        &self,
        query: impl Iterator<Item = (&'a String, &'a String)>,
        body: &Value,
    ) -> Vec<String> {
        let mut check = Check { fills: false, problems: Vec::new() };
        let parameters = items(&self.0["parameters"]);
        for (name, text) in query {
            match parameters.iter().find(|known| known["name"] == *name && known["in"] == "query") {
                Some(Value::Object(known)) => {
                    let number = text.parse::<u64>().ok().filter(|_| known["schema"]["type"] == "integer");
                    check.value(&known["schema"], &mut number.map_or(json!(text), Value::from), name);
                }
                _ => check.problems.push(format!("{name} is no parameter")),
            }
        }
        match &self.0["requestBody"]["content"]["application/json"]["schema"] {
            Value::Null if *body == json!({}) => {}
            Value::Null => check.problems.push("it takes no body".into()),
            schema => check.value(schema, &mut body.clone(), "request"),
        }
        check.problems
    }

    /// The description lists only some of each operation's refusals.
    pub fn complete_answer(&self, reply: &mut Reply) -> Vec<String> {
        let mut check = Check { fills: true, problems: Vec::new() };
        match &self.0["responses"][reply.status.to_string()] {
            _ if reply.status >= 400 => {}
            Value::Null => check.problems.push(format!("{} is not one of its answers", reply.status)),
            _ if reply.body.is_empty() => {}
            response => {
                let mut body = serde_json::from_slice(&reply.body).unwrap();
                check.value(&response["content"]["application/json"]["schema"], &mut body, "answer");
                reply.body = body.to_string().into_bytes();
            }
        }
        check.problems
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn variants(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["oneOf"]).iter().chain(items(&schema["anyOf"]))
}

struct Check {
    fills: bool,
    problems: Vec<String>,
}

impl Check {
    fn value(&mut self, schema: &Value, value: &mut Value, at: &str) {
        if value.is_null() && schema["nullable"] == true {
            return;
        }
        if variants(schema).next().is_some() {
            self.some_variant(schema, value, at);
        }
        let has_type = match schema["type"].as_str() {
            Some("string") if schema["format"] == "date-time" => {
                value.as_str().is_some_and(|text| chrono::DateTime::parse_from_rfc3339(text).is_ok())
            }
            Some("string") => value.is_string(),
            Some("integer") => value.is_i64(),
            Some("number") => value.is_number(),
            Some("boolean") => value.is_boolean(),
            Some("array") => value.is_array(),
            Some("object") => value.is_object(),
            _ => true,
        };
        if !has_type || schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
            return self.problems.push(format!("{at} cannot be {value}"));
        }
        match value {
            Value::Array(list) => list.iter_mut().for_each(|item| self.value(&schema["items"], item, at)),
            Value::Object(fields) => self.fields(schema, fields, at),
            _ => {}
        }
    }

    fn some_variant(&mut self, schema: &Value, value: &mut Value, at: &str) {
        let fit = |variant| {
            let mut check = Self { fills: self.fills, problems: Vec::new() };
            let mut copy = value.clone();
            check.value(variant, &mut copy, at);
            check.problems.is_empty().then_some(copy)
        };
        match variants(schema).find_map(fit) {
            Some(completed) => *value = completed,
            None => self.problems.push(format!("{at} has none of the allowed shapes: {value}")),
        }
    }

    fn fields(&mut self, schema: &Value, fields: &mut Map<String, Value>, at: &str) {
        let parts: Vec<&Value> = items(&schema["allOf"]).iter().chain([schema]).collect();
        let known = |name: &str| parts.iter().find_map(|part| part["properties"].get(name));
        let is_closed = parts.iter().any(|part| part["properties"].is_object())
            && schema.get("additionalProperties").is_none_or(|more| *more == false);
        let required: Vec<&str> =
            parts.iter().flat_map(|part| items(&part["required"])).filter_map(Value::as_str).collect();
        for name in required.iter().copied() {
            match (fields.contains_key(name), self.fills) {
                (true, _) => {}
                (false, true) => drop(fields.insert(name.to_owned(), known(name).map_or(Value::Null, blank))),
                (false, false) => self.problems.push(format!("{at} lacks {name}")),
            }
        }
        for (name, field) in fields {
            match known(name) {
                Some(schema) => self.value(schema, field, &format!("{at}.{name}")),
                // The description requires a few fields that it does not describe.
                None if !is_closed || required.contains(&name.as_str()) => {}
                None => self.problems.push(format!("{at} has no field {name}")),
            }
        }
    }
}

fn blank(schema: &Value) -> Value {
    match (schema["type"].as_str(), variants(schema).next()) {
        _ if schema["nullable"] == true => Value::Null,
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        (None, Some(first)) => blank(first),
        (Some("string"), _) if schema["format"] == "date-time" => json!("2024-01-02T03:04:05Z"),
        (Some("string"), _) => json!(""),
        (Some("integer" | "number"), _) => json!(0),
        (Some("boolean"), _) => json!(false),
        (Some("array"), _) => json!([]),
        _ => json!({}),
    }
}
