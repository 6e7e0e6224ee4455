//! Keeps secrets out of chat, logs, the store and what models are sent.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use regex::bytes::Regex;
use serde_json::Value;

use crate::{Message, Span};

/// Shorter values would blank out ordinary words.
const SHORTEST_SECRET: usize = 8;

/// Only formats that are hardly ever anything else, and only characters that mean nothing to a shell: a
/// match must never be able to hide part of a command on a card.
const KEY_FORMATS: [&str; 12] = [
    r"\bsk-(?:ant|proj|or|svcacct|admin)-[\w-]{20,}",
    r"\bsk-[A-Za-z0-9]{32,}",
    r"\bgh[pousr]_[A-Za-z0-9]{30,}",
    r"\bgithub_pat_\w{30,}",
    r"\bglpat-[\w-]{20,}",
    r"\bxox[abprs]-[A-Za-z0-9-]{20,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bAIza[\w-]{35}",
    r"\b(?:npm|hf)_[A-Za-z0-9]{34,}",
    r"\bpypi-AgE[\w-]{40,}",
    r"\b[sr]k_live_[A-Za-z0-9]{20,}",
    r"\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
];
const PRIVATE_KEY: &str =
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?:\r?\n|\\n)[-+ ]?[A-Za-z0-9+/=]{40,})+";

static FORMATS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!("(?-u){}|{PRIVATE_KEY}", KEY_FORMATS.join("|"))).ok());

/// The user and password in a URL. Over HTTP, a lone user is often a token.
static URL_CREDENTIALS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?i-u)(https?://)[^/\s]+@|(://)[^/\s:@]*:[^/\s]*@").ok());

/// Replaces known secret values and common key formats. Clones share what they know.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Arc<RwLock<Known>>,
}

#[derive(Default)]
struct Known {
    values: Vec<String>,
    pattern: Option<Regex>,
}

impl Redactor {
    /// What stands in a secret's place.
    pub const MARK: &'static str = "[redacted]";

    /// Hides this value from now on. Values under 8 characters are left alone.
    pub fn learn(&self, secret: &str) {
        let mut known = self.known.write();
        // Output is often cut or indented line by line, so each line of a long secret counts too.
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= 4 * SHORTEST_SECRET);
        for value in lines.chain([secret.trim()]).filter(|value| value.len() >= SHORTEST_SECRET) {
            if !known.values.iter().any(|old| old == value) {
                known.values.push(value.to_owned());
            }
        }
        known.values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let choices: Vec<String> = known.values.iter().map(|value| regex::escape(value)).collect();
        if !choices.is_empty() {
            known.pattern = Regex::new(&choices.join("|")).ok().or(known.pattern.take());
        }
    }

    /// The text without its secrets.
    pub fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_bytes(text.as_bytes())).into_owned()
    }

    /// Like [`Self::redact`], and also without the credentials of any URL. This can hide any text, so it is
    /// for keeping what a person typed, never for showing what will run.
    pub fn redact_typed(&self, text: &str) -> String {
        let text = self.redact(text);
        let Some(pattern) = URL_CREDENTIALS.as_ref() else { return text };
        let replacement = format!("${{1}}${{2}}{}@", Self::MARK);
        String::from_utf8_lossy(&pattern.replace_all(text.as_bytes(), replacement.as_bytes())).into_owned()
    }

    fn redact_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let known = self.known.read();
        let mut bytes = Cow::Borrowed(bytes);
        for pattern in known.pattern.iter().chain(FORMATS.iter()) {
            if let Cow::Owned(changed) = pattern.replace_all(&bytes, Self::MARK.as_bytes()) {
                bytes = Cow::Owned(changed);
            }
        }
        bytes
    }

    /// Redacts every string in a JSON value.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => {
                for (name, mut field) in std::mem::take(fields) {
                    self.redact_json(&mut field);
                    fields.insert(self.redact(&name), field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    pub(crate) fn redact_message(&self, message: &mut Message) {
        for span in &mut message.text.0 {
            if let Span::Plain(text)
            | Span::Strong(text)
            | Span::Code(text)
            | Span::Quote(text)
            | Span::Block { text, .. } = span
            {
                *text = self.redact(text);
            }
        }
        for text in message.title.iter_mut().chain(message.buttons.iter_mut().map(|button| &mut button.label))
        {
            *text = self.redact(text);
        }
        for file in &mut message.files {
            file.name = self.redact(&file.name);
            if let Cow::Owned(changed) = self.redact_bytes(&file.bytes) {
                file.bytes = changed;
            }
        }
        self.redact_json(&mut message.data);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_look_alikes_stay() {
        let redactor = Redactor::default();
        redactor.learn("correct.horse+battery\n");
        redactor.learn("short");
        let filler = "a1B2".repeat(10);
        let begin = ["-----BEGIN RSA PRIVATE", "KEY-----"].join(" ");
        let cases = [
            ("key=correct.horse+battery;".to_owned(), "key=[redacted];".to_owned()),
            (format!("token ghp_{filler}."), "token [redacted].".to_owned()),
            (format!("x-api-key: sk-ant-{filler}"), "x-api-key: [redacted]".to_owned()),
            (format!("+{begin}\n+{filler}\n+{filler}\n+end"), "+[redacted]\n+end".to_owned()),
        ];
        for (text, expected) in cases {
            assert_eq!(redactor.redact(&text), expected);
        }
        let command_between_markers = format!("echo '{begin}'; rm -rf .git; echo '-----END'");
        for text in
            ["a short task-list", "correctXhorse+battery", "日本語", &filler, &command_between_markers]
        {
            assert_eq!(redactor.redact(text), text);
        }
    }

    #[test]
    fn typed_urls_lose_their_credentials() {
        let cases = [
            ("add https://me:p@ß@example.com/a b", "add https://[redacted]@example.com/a b"),
            ("HTTP://token@example.com", "HTTP://[redacted]@example.com"),
            ("redis://:pw@db", "redis://[redacted]@db"),
            ("ssh://git@example.com:22/a", "ssh://git@example.com:22/a"),
            ("http://example.com:80/@a me@example.com", "http://example.com:80/@a me@example.com"),
        ];
        for (text, expected) in cases {
            assert_eq!(Redactor::default().redact_typed(text), expected);
        }
    }
}
