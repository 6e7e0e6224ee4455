//! Turns JSON Schemas into Markdown tables. A schema with a `title`, such as "duration", is shown as that word.

use serde_json::Value;

/// A config table with more keys than this gets a heading of its own.
const MOST_INLINE_KEYS: usize = 6;
const NULL: &str = "`null`";

pub fn row(cells: &[&str]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

pub fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

pub fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"]))
}

fn type_names(schema: &Value) -> Vec<String> {
    if let Some(title) = schema["title"].as_str() {
        return vec![title.to_owned()];
    }
    let values = list(&schema["enum"]).iter().chain(schema.get("const"));
    let mut names: Vec<_> = values.map(|value| format!("`{value}`")).collect();
    names.extend(alternatives(schema).flat_map(type_names));
    if names.is_empty() {
        let types = list(&schema["type"]).iter().chain([&schema["type"]]).filter_map(Value::as_str);
        names.extend(types.map(|name| match name {
            "array" => format!("list of {}", one_of(&type_names(&schema["items"]))),
            "null" => NULL.to_owned(),
            other => other.to_owned(),
        }));
    }
    names
}

fn one_of(names: &[String]) -> String {
    match names.split_last() {
        None => "any".to_owned(),
        Some((only, [])) => only.clone(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

fn toml_type(key: &Value) -> String {
    one_of(&type_names(key)).replace("object", "table")
}

/// A field that may be left out is never written as null.
pub fn json_type(object: &Value, name: &str) -> String {
    let mut names = type_names(&object["properties"][name]);
    names.retain(|it| it != NULL || is_required(object, name));
    one_of(&names)
}

fn is_required(object: &Value, name: &str) -> bool {
    list(&object["required"]).iter().any(|required| required == name)
}

/// The table that holds the keys below `path`, and the path to it through any list or chosen name.
fn table_at<'a>(path: &str, schema: &'a Value) -> Option<(String, &'a Value)> {
    if schema["title"].is_string() {
        None
    } else if schema["properties"].is_object() {
        Some((path.to_owned(), schema))
    } else if schema["items"].is_object() {
        table_at(&format!("{path}[]"), &schema["items"])
    } else if schema["additionalProperties"].is_object() {
        let name = schema["propertyNames"]["title"].as_str().unwrap_or("NAME");
        table_at(&format!("{path}.{name}"), &schema["additionalProperties"])
    } else {
        alternatives(schema).find_map(|alternative| table_at(path, alternative))
    }
}

/// As it is written in TOML. One that says nothing, such as an empty list, is left out.
fn default_of(schema: &Value) -> String {
    let is_empty = |value: &Value| ["null", "\"\"", "[]", "{}"].contains(&value.to_string().as_str());
    let mut default = schema["default"].clone();
    if let Some(table) = default.as_object_mut() {
        table.retain(|_, value| !is_empty(value) && *value != false);
    }
    if is_empty(&default) { String::new() } else { format!("`{}`", toml::Value::try_from(default).unwrap()) }
}

fn meaning(path: &str, schema: &Value) -> String {
    let meaning = description(schema);
    assert!(!meaning.is_empty(), "`{path}` needs a doc comment");
    meaning
}

/// A heading and the table of `section`, followed by its larger tables. `path` is empty at the top of the file.
pub fn config_section(heading: &str, path: &str, meaning: &str, section: &Value) -> String {
    let mut rows = String::new();
    let mut later = String::new();
    config_rows(path, "", section, &mut rows, &mut later);
    let introduction = format!("## {heading}\n\n{meaning}");
    format!(
        "\n{}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n{rows}{later}",
        introduction.trim_end()
    )
}

fn config_rows(section: &str, prefix: &str, table: &Value, rows: &mut String, later: &mut String) {
    for (name, key) in properties(table) {
        let path = format!("{prefix}{name}");
        let inner = table_at(&path, key);
        let described =
            inner.as_ref().filter(|_| key["description"].is_null()).map_or(key, |(_, inner)| inner);
        let meaning = meaning(&path, described);
        match inner {
            Some((path, inner)) if section.is_empty() || properties(inner).count() > MOST_INLINE_KEYS => {
                let path = if section.is_empty() { path } else { format!("{section}.{path}") };
                *later += &config_section(&format!("`[{path}]`"), &path, &meaning, inner);
            }
            Some((inner_path, inner)) => {
                *rows += &row(&[&format!("`{path}`"), &toml_type(key), "", &meaning]);
                config_rows(section, &format!("{inner_path}."), inner, rows, later);
            }
            None => {
                let default = if is_required(table, name) { "required".to_owned() } else { default_of(key) };
                *rows += &row(&[&format!("`{path}`"), &toml_type(key), &default, &meaning]);
            }
        }
    }
}

pub fn json_table(schema: &Value) -> String {
    format!("| Field | Type | Meaning |\n|---|---|---|\n{}", json_rows("", schema))
}

fn json_rows(prefix: &str, object: &Value) -> String {
    let mut rows = String::new();
    for (name, field) in properties(object) {
        let path = format!("{prefix}{name}");
        let mut meaning = meaning(&path, field);
        if !field["default"].is_null() {
            meaning += &format!(" The default is `{}`.", field["default"]);
        }
        rows += &row(&[&format!("`{path}`"), &json_type(object, name), &meaning]);
        if let Some((path, inner)) = table_at(&path, field) {
            rows += &json_rows(&format!("{path}."), inner);
        }
    }
    rows
}
