//! Loosens a tool's JSON Schema into one that every provider takes. One schema that is refused fails every request.

use serde_json::{Map, Value, json};

/// What providers refuse at the top of a schema.
const NOT_AT_THE_TOP: [&str; 11] =
    ["$schema", "$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"];
/// References can go round in a circle, or multiply.
const MOST_BRANCHES: u32 = 200;

/// One object with `properties`. It allows all that `schema` allows, and may allow more.
pub(crate) fn portable(schema: Value) -> Value {
    let shape = Shape::of(&schema, &schema, &mut { MOST_BRANCHES });
    let mut top = schema.as_object().cloned().unwrap_or_default();
    top.retain(|name, _| !NOT_AT_THE_TOP.contains(&name.as_str()) && name != "required");
    top.insert("type".into(), "object".into());
    // OpenAI demands `properties`, and llama.cpp takes an empty one to forbid all arguments.
    if shape.properties.is_empty() && !top.contains_key("properties") {
        top.entry("additionalProperties").or_insert(true.into());
    }
    top.insert("properties".into(), shape.properties.into());
    if !shape.required.is_empty() {
        top.insert("required".into(), shape.required.into());
    }
    if !shape.hints.is_empty() {
        let own = top.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{own} {}", shape.hints.join(" "));
        top.insert("description".into(), description.trim().into());
    }
    let mut schema = Value::Object(top);
    mend_parts(&mut schema);
    schema
}

#[derive(Default)]
struct Shape {
    properties: Map<String, Value>,
    required: Vec<String>,
    /// What flattening lost, in words.
    hints: Vec<String>,
}

impl Shape {
    fn of(schema: &Value, root: &Value, branches_left: &mut u32) -> Self {
        let Some(left) = branches_left.checked_sub(1) else { return Self::default() };
        *branches_left = left;
        let list = |name: &str| schema[name].as_array().into_iter().flatten();
        let mut shape = Self {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: list("required").filter_map(Value::as_str).map(Into::into).collect(),
            hints: Vec::new(),
        };
        let referred = schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?));
        for part in referred.into_iter().chain(list("allOf")) {
            shape.add(Self::of(part, root, branches_left));
        }
        for keyword in ["anyOf", "oneOf"] {
            let choices: Vec<_> = list(keyword).map(|choice| Self::of(choice, root, branches_left)).collect();
            shape.add(Self::either(&choices));
        }
        shape
    }

    /// Takes on another shape that must hold as well.
    fn add(&mut self, other: Self) {
        for (name, property) in other.properties {
            self.properties.entry(name).or_insert(property);
        }
        for name in other.required {
            if !self.required.contains(&name) {
                self.required.push(name);
            }
        }
        self.hints.extend(other.hints);
    }

    fn either(choices: &[Self]) -> Self {
        let mut shape = Self::default();
        for name in choices.iter().flat_map(|choice| choice.properties.keys()) {
            let mut kinds: Vec<&Value> = Vec::new();
            for kind in choices.iter().filter_map(|choice| choice.properties.get(name)) {
                kinds.extend((!kinds.contains(&kind)).then_some(kind));
            }
            let property = if let [only] = kinds[..] { only.clone() } else { json!({"anyOf": kinds}) };
            shape.properties.insert(name.clone(), property);
        }
        let in_all = |name: &&String| choices.iter().all(|choice| choice.required.contains(name));
        shape.required =
            choices.iter().take(1).flat_map(|first| &first.required).filter(in_all).cloned().collect();
        if choices.iter().any(|choice| choice.required.len() > shape.required.len()) {
            let sets: Vec<_> =
                choices.iter().map(|choice| format!("({})", choice.required.join(", "))).collect();
            shape.hints.push(format!("Give one of these sets of arguments: {}.", sets.join(" or ")));
        }
        shape
    }
}

/// OpenAI refuses an array that does not say what it holds, and a reference to what flattening took away.
fn mend_parts(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    if fields.get("type").is_some_and(|kind| kind == "array") {
        fields.entry("items").or_insert(json!({}));
    }
    let target = fields.get("$ref").and_then(Value::as_str).and_then(|target| target.split('/').nth(1));
    if target.is_some_and(|keyword| NOT_AT_THE_TOP.contains(&keyword)) {
        fields.retain(|name, _| name != "$ref");
    }
    for (name, inner) in fields {
        match (name.as_str(), inner) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(mend_parts);
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(choices)) => choices.iter_mut().for_each(mend_parts),
            ("items" | "additionalProperties", inner) => mend_parts(inner),
            _ => {}
        }
    }
}
