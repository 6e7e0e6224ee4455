//! The config's JSON Schema, put together from the types that read it.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value, json};

use super::snapshot::HostSettings;
use crate::Host;

/// Makes a section's schema. Only `threadwright schema` needs one, so a start does not pay for it.
pub(crate) type SectionSchema = fn() -> Value;

impl Host {
    /// The JSON Schema of the config file. It allows any top-level key, since a plugin need not
    /// [describe](crate::Registry::describe_settings) its section.
    pub fn config_schema(&self) -> Value {
        let mut keys = schema_of::<HostSettings>()["properties"].take();
        for (name, make_schema) in &self.plugins().section_schemas {
            let mut section = make_schema();
            if self.plugins().read_once.contains(name) {
                note_restart(&mut section);
            }
            keys[name] = section;
        }
        json!({
            "$schema": SchemaSettings::draft07().meta_schema,
            "title": "Threadwright's config",
            "type": "object",
            "properties": keys,
        })
    }

    /// The top-level keys of the config that plugins have claimed.
    pub fn config_sections(&self) -> impl Iterator<Item = &str> {
        self.plugins().sections.keys().map(String::as_str)
    }
}

/// A section of chosen names, such as `[mcp.NAME]`, has its description on each of them.
fn note_restart(section: &mut Value) {
    let pointer = if section.get("description").is_some() {
        "/description"
    } else {
        "/additionalProperties/description"
    };
    if let Some(Value::String(description)) = section.pointer_mut(pointer) {
        description.push_str(" A change needs a restart.");
    }
}

/// In draft 7 and with no references, which is what TOML editors read best.
pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().subschema_for::<T>();
    RecursiveTransform(fit_to_toml).transform(&mut schema);
    schema.to_value()
}

fn fit_to_toml(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    remove_null(keywords);
    // Formats such as `uint32` name Rust's types, and strict validators refuse them.
    keywords.shift_remove("format");
    if let Some(Value::String(description)) = keywords.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// TOML has no null: an optional key is left out.
fn remove_null(keywords: &mut Map<String, Value>) {
    if let Some(Value::Array(choices)) = keywords.get_mut("anyOf") {
        choices.retain(|choice| choice["type"] != "null");
        if let [Value::Object(only)] = &choices.clone()[..] {
            keywords.shift_remove("anyOf");
            for (keyword, value) in only {
                keywords.entry(keyword).or_insert_with(|| value.clone());
            }
        }
    }
    if let Some(Value::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(Value::Array(types)) = keywords.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = &types.clone()[..] {
            keywords["type"] = only.clone();
        }
    }
    if let Some(Value::Object(table)) = keywords.get_mut("default") {
        table.retain(|_, value| !value.is_null());
    }
    if keywords.get("default").is_some_and(Value::is_null) {
        keywords.shift_remove("default");
    }
}
