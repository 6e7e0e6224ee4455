//! An agent's own login. It is read anew for each stretch of work, so logging in again heals a paused job.

use serde_json::Value;
use threadwright_support::SecretSource;

/// A login's file also holds plain settings, which are shorter than this.
const SHORTEST_SECRET: usize = 24;

pub(super) fn read(source: &SecretSource) -> Result<String, String> {
    source.read().map_err(|why| format!("{source} {why}"))
}

/// What to redact: the login itself, or the tokens in one that is JSON.
pub(super) fn secrets(source: &SecretSource) -> Vec<String> {
    let Ok(login) = source.read() else { return Vec::new() };
    let Ok(json @ Value::Object(_)) = serde_json::from_str(&login) else { return vec![login] };
    let mut unread = vec![json];
    let mut secrets = Vec::new();
    while let Some(value) = unread.pop() {
        match value {
            Value::Object(fields) => unread.extend(fields.into_iter().map(|(_, value)| value)),
            Value::Array(items) => unread.extend(items),
            Value::String(text) if text.len() >= SHORTEST_SECRET && !text.contains(' ') => secrets.push(text),
            _ => {}
        }
    }
    secrets
}
