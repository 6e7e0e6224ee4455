//! A tool's JSON Schema as a command's typed arguments, and those arguments back as the tool's.

use serde_json::{Map, Value, json};
use threadwright_host::{Arg, ArgKind, Args, Suggestion};

use crate::names;

const MOST_ARGUMENTS: usize = 25;
const LONGEST_DESCRIPTION: usize = 100;
const MOST_REFERENCES: usize = 50;
const WHOLE: &str = "arguments";

pub(crate) struct Form {
    /// Each with its property. One with none holds all the arguments, as JSON.
    fields: Vec<(Arg, Option<String>)>,
    required: Vec<String>,
}

impl Form {
    pub fn of(schema: &Value) -> Self {
        let schema = inlined(schema, schema, &mut { MOST_REFERENCES });
        let properties = schema["properties"].as_object().cloned().unwrap_or_default();
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let required: Vec<String> = required.map(str::to_owned).collect();
        let is_open = ["additionalProperties", "patternProperties", "anyOf", "oneOf", "allOf"]
            .iter()
            .any(|key| schema.get(key).is_some_and(|value| *value != false));
        if properties.len() > MOST_ARGUMENTS || (properties.is_empty() && is_open) {
            let whole = Arg::json(WHOLE, "All its arguments, as a JSON object", schema);
            let whole = if required.is_empty() { whole.optional() } else { whole };
            return Self { fields: vec![(whole, None)], required };
        }
        // At the terminal, arguments go by order, and `required` has the order that the tool's author meant.
        let mut order: Vec<&str> = properties.keys().map(String::as_str).collect();
        order.sort_by_key(|property| required.iter().position(|name| name == property).unwrap_or(usize::MAX));
        let field = |(name, property): (&String, &&str)| {
            let arg = argument(name, property, &properties[*property]);
            let arg = if required.iter().any(|name| name == property) { arg } else { arg.optional() };
            (arg, Some((*property).to_owned()))
        };
        let mut fields: Vec<_> = names::assign("", &order, |_| false).iter().zip(&order).map(field).collect();
        fields.sort_by_key(|(arg, _)| !arg.is_required());
        Self { fields, required }
    }

    pub fn args(&self) -> impl Iterator<Item = Arg> {
        self.fields.iter().map(|(arg, _)| arg.clone())
    }

    pub fn fill(&self, args: &Args) -> Value {
        let mut filled = Map::new();
        for (arg, property) in &self.fields {
            let value = args.value(arg.name()).cloned();
            let Some(property) = property else { return value.unwrap_or(json!({})) };
            let unsaid =
                (arg.kind() == ArgKind::Flag && self.required.contains(property)).then_some(false.into());
            filled.extend(value.or(unsaid).map(|value| (property.clone(), value)));
        }
        filled.into()
    }
}

/// An argument's schema is shown apart from the tool's, so it cannot refer to the rest. Past `budget`, a
/// reference stands for any value, which ends recursive ones.
fn inlined(schema: &Value, root: &Value, budget: &mut usize) -> Value {
    match schema {
        Value::Array(items) => items.iter().map(|item| inlined(item, root, budget)).collect(),
        Value::Object(fields) => {
            let reference = schema["$ref"].as_str();
            let mut whole = Map::new();
            if let Some(target) =
                reference.and_then(|it| root.pointer(it.strip_prefix('#')?)).filter(|_| *budget > 0)
            {
                *budget -= 1;
                whole = inlined(target, root, budget).as_object().cloned().unwrap_or_default();
            }
            let is_kept = |key: &str| key != "$defs" && (key != "$ref" || reference.is_none());
            for (key, value) in fields.iter().filter(|(key, _)| is_kept(key)) {
                whole.insert(key.clone(), inlined(value, root, budget));
            }
            whole.into()
        }
        other => other.clone(),
    }
}

/// The one type that a schema allows besides null, with the part that says so.
fn plain_type(schema: &Value) -> Option<(&str, &Value)> {
    let only = |choices: &'_ Value, is_null: fn(&Value) -> bool| {
        let mut rest = choices.as_array()?.iter().enumerate().filter(|(_, choice)| !is_null(choice));
        rest.next().map(|(index, _)| index).filter(|_| rest.next().is_none())
    };
    let types = &schema["type"];
    let choices = schema.get("anyOf").unwrap_or(&schema["oneOf"]);
    match types.as_str().or_else(|| types[only(types, |it| it == "null")?].as_str()) {
        Some(name) => Some((name, schema)),
        None if schema["enum"].as_array().is_some_and(|all| all.iter().all(Value::is_string)) => {
            Some(("string", schema))
        }
        None => plain_type(&choices[only(choices, |it| it["type"] == "null")?]),
    }
}

fn argument(name: &str, property: &str, schema: &Value) -> Arg {
    let about =
        one_line(schema["description"].as_str().or(schema["title"].as_str()).unwrap_or_default(), property);
    let arg = match plain_type(schema) {
        Some(("string", part)) => with_choices(Arg::text(name, &about).verbatim(), &part["enum"]),
        Some(("integer", _)) => Arg::integer(name, &about),
        Some(("boolean", _)) => Arg::flag(name, &about),
        Some(("number", _)) => Arg::json(name, &about, Value::Null),
        _ => Arg::json(name, &one_line(&format!("JSON: {about}"), property), Value::Null),
    };
    arg.shaped(schema.clone())
}

fn with_choices(arg: Arg, choices: &Value) -> Arg {
    let Some(choices) = choices.as_array().cloned() else { return arg };
    arg.suggest(move |_, typed| {
        let fitting = choices
            .iter()
            .filter_map(Value::as_str)
            .filter(|it| it.to_lowercase().contains(&typed.to_lowercase()));
        std::future::ready(Ok(fitting.map(|choice| Suggestion::new(choice, choice)).collect()))
    })
}

/// A description that every surface can show.
pub(crate) fn one_line(text: &str, otherwise: &str) -> String {
    let first = [text, otherwise].into_iter().flat_map(str::lines).find(|line| !line.trim().is_empty());
    let line = threadwright_host::surface::escape_controls(first.unwrap_or("No description").trim());
    threadwright_host::words::shorten(&line, LONGEST_DESCRIPTION)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(schema: Value) -> String {
        let show = |arg: Arg| {
            let marks = [(!arg.is_required(), "?"), (arg.has_suggestions(), "*")]
                .map(|(is, mark)| if is { mark } else { "" });
            format!("{}:{:?}{}", arg.name(), arg.kind(), marks.concat())
        };
        Form::of(&schema).args().map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn properties_become_the_nearest_type() {
        let cases = [
            (json!({ "type": "string" }), "Text"),
            (json!({ "type": ["integer", "null"] }), "Integer"),
            (json!({ "type": "boolean" }), "Flag?"),
            (json!({ "anyOf": [{ "type": "null" }, { "type": "string" }] }), "Text"),
            (json!({ "anyOf": [{ "type": "integer" }, { "type": "string" }] }), "Json"),
            (json!({ "$ref": "#/$defs/colour" }), "Text*"),
            (json!({ "$ref": "#/$defs/tree" }), "Json"),
            (json!({ "$ref": "#/nowhere" }), "Json"),
            (json!({ "type": "number" }), "Json"),
            (json!(true), "Json"),
        ];
        let tree = json!({ "type": "object", "properties": { "a": { "$ref": "#/$defs/tree" }, "b": { "$ref": "#" } } });
        for (property, kind) in cases {
            let definitions = json!({ "colour": { "enum": ["red"] }, "tree": tree });
            let schema = json!({
                "properties": { "myValue": property }, "required": ["myValue"], "$defs": definitions,
            });
            assert_eq!(shown(schema), format!("my_value:{kind}"), "{property}");
        }
    }

    #[test]
    fn required_ones_come_first_in_their_order_and_what_does_not_fit_is_one_object() {
        let text = json!({ "type": "string" });
        let properties = json!({ "a": text, "b": text, "c": { "type": "boolean" }, "d": text });
        let many: Map<_, _> = (0..26).map(|n| (format!("p{n}"), text.clone())).collect();
        let cases = [
            (
                json!({ "properties": properties, "required": ["c", "d", "b", "gone"] }),
                "d:Text b:Text c:Flag? a:Text?",
            ),
            (json!({ "properties": many, "required": ["p1"] }), "arguments:Json"),
            (json!({ "type": "object", "additionalProperties": true }), "arguments:Json?"),
            (json!({ "type": "object", "additionalProperties": false }), ""),
            (json!(null), ""),
        ];
        for (schema, expected) in cases {
            assert_eq!(shown(schema), expected);
        }
    }
}
