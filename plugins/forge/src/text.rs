//! Text on its way to and from a forge.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;
pub(crate) use threadwright_host::words::shorten;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// GitLab's runners put a time and a stream's number before each line, and `+` if it goes on with the one before.
static RUNNER_PREFIX: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let prefix = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z [0-9a-f]{2}[OE]";
    Regex::new(&format!(r"\n{prefix}\+|(?m)^{prefix}[ +]")).ok()
});

/// Terminal escapes, GitLab's section marks, and the time that Actions puts before each line.
static LOG_NOISE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let escapes = r"\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)?|\x1b\[[0-?]*[ -/]*[@-~]";
    Regex::new(&format!(
        r"{escapes}|section_(start|end):\d+:\S*\r|(?m)^\x{{feff}}?\d{{4}}-\d\d-\d\dT[\d:.]+Z "
    ))
    .ok()
});

/// One part of a URL's path, or one value in its query.
pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn one_line(text: &str) -> String {
    threadwright_host::words::one_line(&text.replace(char::is_control, " "))
}

/// The words in an error's body. Each forge has several shapes for them, and a proxy sends a page.
pub(crate) fn complaint(body: &[u8]) -> String {
    fn flatten(value: &Value) -> Vec<String> {
        match value {
            Value::String(text) if !text.is_empty() => vec![text.clone()],
            Value::Array(items) => items.iter().flat_map(flatten).collect(),
            Value::Object(fields) => match (fields.get("message"), fields.get("field"), fields.get("code")) {
                (Some(message), ..) => flatten(message),
                (_, Some(Value::String(field)), Some(Value::String(code))) => {
                    vec![format!("{field} is {code}")]
                }
                _ => {
                    fields.iter().map(|(key, value)| format!("{key} {}", flatten(value).join(", "))).collect()
                }
            },
            _ => Vec::new(),
        }
    }
    match serde_json::from_slice::<Value>(body) {
        Ok(json) => ["message", "errors", "error", "error_description"]
            .map(|key| flatten(&json[key]))
            .concat()
            .join(": "),
        Err(_) if body.trim_ascii_start().starts_with(b"<") => String::new(),
        Err(_) => String::from_utf8_lossy(body).into_owned(),
    }
}

/// A log as a terminal would have left it.
pub(crate) fn plain_log(log: &str) -> String {
    let mut log = log.to_owned();
    for noise in [&RUNNER_PREFIX, &LOG_NOISE].into_iter().filter_map(|noise| noise.as_ref()) {
        log = noise.replace_all(&log, "").into_owned();
    }
    let lines = log.lines().map(|line| line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line));
    let mut plain = lines.collect::<Vec<_>>().join("\n");
    plain.retain(|c| matches!(c, '\n' | '\t') || !c.is_control());
    plain
}

/// Actions runs each step's clean-up after the one that failed.
pub(crate) fn up_to_last_error(log: &str) -> &str {
    let end = log.rfind("##[error]").and_then(|start| Some(start + log[start..].find('\n')?));
    &log[..end.unwrap_or(log.len())]
}

/// The last `max` bytes at most, from the start of a line where there is one.
pub(crate) fn tail(text: &str, max: usize) -> &str {
    let text = text.trim_end();
    if text.len() <= max {
        return text;
    }
    let (dropped, kept) = text.split_at(text.ceil_char_boundary(text.len() - max));
    kept.split_once('\n').filter(|_| !dropped.ends_with('\n')).map_or(kept, |(_, whole_lines)| whole_lines)
}
