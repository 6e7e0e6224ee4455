//! Reading manifests. Every format becomes a JSON value, and one that does not parse becomes null.

use regex::{Captures, Regex};
use serde_json::Value;

/// Compiles a pattern of our own, in which `^` and `$` match at each line.
#[expect(clippy::expect_used, reason = "the patterns are literals, and the tests use each")]
pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?m){source}")).expect("a valid pattern")
}

/// The first group of the first match.
pub(crate) fn capture<'a>(source: &str, text: &'a str) -> Option<&'a str> {
    Some(pattern(source).captures(text)?.get(1)?.as_str())
}

/// Whether `word` is in a list that is separated by spaces.
pub(crate) fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// Whether any word of a name such as `test:unit` or `requirements-dev.txt` is in the list.
pub(crate) fn has_word(name: &str, list: &str) -> bool {
    name.to_lowercase().split(|letter: char| !letter.is_ascii_alphanumeric()).any(|word| is_among(word, list))
}

/// Parses by the path's extension.
pub(crate) fn parse(path: &str, text: &str) -> Value {
    let parsed = match path.rsplit('.').next() {
        Some("json") => serde_json::from_str(&without_comments(text)).ok(),
        Some("yml" | "yaml") => serde_saphyr::from_str(text).ok(),
        Some("ini" | "cfg") => Some(ini(text)),
        _ => toml::from_str(text).ok(),
    };
    parsed.unwrap_or_default()
}

/// A devcontainer's JSON may have comments and trailing commas.
fn without_comments(json: &str) -> String {
    let keep = |found: &Captures<'_>| found.get(1).or(found.get(2)).map_or("", |it| it.as_str()).to_owned();
    let bare = pattern(r#"("(?:[^"\\]|\\.)*")|//.*|/\*(?s:.*?)\*/"#).replace_all(json, keep);
    pattern(r#"("(?:[^"\\]|\\.)*")|,(\s*[\]}])"#).replace_all(&bare, keep).into_owned()
}

/// Python's INI dialect, in which indented lines continue a value. Each value becomes a list of its lines.
fn ini(text: &str) -> Value {
    let text = text.replace("\\\n", " ");
    let mut sections = serde_json::json!({});
    let mut section = "";
    let mut key = "";
    for line in text.lines() {
        let mut value = line.trim();
        if let Some(name) = line.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name;
            sections[section] = serde_json::json!({});
            continue;
        }
        if value.starts_with(['#', ';']) {
            continue;
        }
        if let Some((name, first)) = line.split_once('=').filter(|_| !line.starts_with([' ', '\t'])) {
            key = name.trim();
            value = first.trim();
            sections[section][key] = Value::Array(Vec::new());
        }
        if let Some(lines) = sections[section][key].as_array_mut().filter(|_| !value.is_empty()) {
            lines.push(value.into());
        }
    }
    sections
}

/// A string, a number or a boolean as text.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// The items of a list, or nothing.
pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The entries of a table, or nothing.
pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The scalars in a list, or a scalar by itself.
pub(crate) fn strings(value: &Value) -> Vec<String> {
    items(value).chain([value]).filter_map(scalar).collect()
}
