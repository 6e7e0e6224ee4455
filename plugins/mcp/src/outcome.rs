//! What a tool returned, redacted and bounded.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use threadwright_host::Redactor;
use threadwright_host::words::clip;

const LONGEST_TEXT: usize = 30_000;
const MOST_FILES: usize = 4;
const MOST_FILE_BYTES: usize = 8_000_000;

#[derive(Default)]
pub(crate) struct Outcome {
    pub is_error: bool,
    pub text: String,
    /// Its structured content, if that is small.
    pub structured: Value,
    pub files: Vec<(String, Vec<u8>)>,
}

fn bounded(text: &str, redactor: &Redactor) -> String {
    let text = redactor.redact(text).replace('\0', "\u{fffd}");
    match clip(&text, LONGEST_TEXT) {
        kept if kept.len() < text.len() => format!("{kept}\n[{} bytes left out]", text.len() - kept.len()),
        _ => text,
    }
}

impl Outcome {
    pub fn error(why: &str, redactor: &Redactor) -> Self {
        Self { is_error: true, text: bounded(why, redactor), ..Self::default() }
    }

    pub fn of(result: &Value, redactor: &Redactor) -> Self {
        let mut outcome = Self { is_error: result["isError"] == true, ..Self::default() };
        let mut parts = Vec::new();
        for block in result["content"].as_array().into_iter().flatten() {
            let block = block.get("resource").unwrap_or(block);
            let field = |name: &str| block[name].as_str();
            parts.push(match (field("text"), field("data").or(field("blob")), field("uri")) {
                (Some(text), ..) => text.to_owned(),
                (_, Some(encoded), _) => outcome.attach(encoded, field("mimeType").unwrap_or_default()),
                (.., Some(uri)) => format!("[link: {uri}]"),
                _ => "[content of an unknown kind]".to_owned(),
            });
        }
        if let Some(structured) = result.get("structuredContent").map(Value::to_string) {
            outcome.structured = serde_json::from_str(&bounded(&structured, redactor)).unwrap_or_default();
            parts.extend(parts.is_empty().then_some(structured));
        }
        outcome.text = bounded(&parts.join("\n"), redactor);
        if outcome.text.trim().is_empty() {
            outcome.text = "(no output)".to_owned();
        }
        outcome
    }

    /// Returns what stands for the file in the text.
    fn attach(&mut self, encoded: &str, media_type: &str) -> String {
        let room = MOST_FILE_BYTES - self.files.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        let fitting = BASE64_STANDARD.decode(encoded).ok().filter(|bytes| bytes.len() <= room);
        let Some(bytes) = fitting.filter(|_| self.files.len() < MOST_FILES) else {
            return "[a file was left out]".to_owned();
        };
        let is_plain =
            |kind: &&str| (1..=5).contains(&kind.len()) && kind.bytes().all(|c| c.is_ascii_alphanumeric());
        let extension = media_type.rsplit('/').next().filter(is_plain).unwrap_or("bin");
        let name = format!("result-{}.{extension}", self.files.len() + 1);
        self.files.push((name.clone(), bytes));
        format!("[file: {name}]")
    }
}
