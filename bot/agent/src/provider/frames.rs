//! Cuts a response body into its JSON frames. It is server-sent events, as servers really write them, or
//! plain JSON from one that does not stream.

use serde_json::{Value, json};

use super::surrogates;

#[derive(Default)]
pub(super) struct Frames {
    pub bytes: usize,
    pub saw_done: bool,
    /// Whether a frame was broken, so that part of the answer is missing.
    pub is_garbled: bool,
    line: Vec<u8>,
    data: String,
    is_error_event: bool,
    /// The lines that are no part of an event.
    plain: String,
    /// The first half of a character that an earlier frame ended in.
    half: Option<u16>,
}

impl Frames {
    /// The frames that this piece of the body completes.
    pub fn push(&mut self, piece: &[u8]) -> Vec<Value> {
        self.bytes += piece.len();
        let mut frames = Vec::new();
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(part);
            if part.ends_with(b"\n") {
                frames.extend(self.end_line());
            }
        }
        frames
    }

    /// The frames that only the end of the body completes.
    pub fn finish(&mut self) -> Vec<Value> {
        let mut frames = Vec::from_iter(self.end_line());
        self.end_event();
        let (plain, _) = surrogates::mend(&self.plain, None);
        for value in serde_json::Deserializer::from_str(&plain).into_iter().map_while(Result::ok) {
            match value {
                Value::Array(items) => frames.extend(items),
                Value::Object(_) => frames.push(value),
                _ => {}
            }
        }
        frames
    }

    fn end_line(&mut self) -> Option<Value> {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim();
        match line.split_once(':').map(|(field, value)| (field, value.trim())) {
            Some(("data", data)) => return self.data(data),
            Some(("error", error)) => return Some(as_error(error)),
            Some(("event", name)) => self.is_error_event = name == "error",
            Some(("" | "id" | "retry", _)) => {}
            _ if line.is_empty() => self.end_event(),
            _ => self.plain.push_str(line),
        }
        None
    }

    /// A frame is taken as soon as it is whole, since some servers put no blank line after it.
    fn data(&mut self, data: &str) -> Option<Value> {
        if data == "[DONE]" {
            self.saw_done = true;
            self.end_event();
            return None;
        }
        if self.data.is_empty() && !data.starts_with('{') {
            // Anything else keeps the connection alive.
            return self.is_error_event.then(|| as_error(data));
        }
        self.data.push_str(data);
        let (mended, half) = surrogates::mend(&self.data, self.half);
        let frame: Value = serde_json::from_str(&mended).ok()?;
        self.half = half;
        self.data.clear();
        let is_bare_error = self.is_error_event && frame.get("error").is_none();
        Some(if is_bare_error { json!({"error": frame}) } else { frame })
    }

    fn end_event(&mut self) {
        self.is_garbled |= !std::mem::take(&mut self.data).is_empty();
        self.is_error_event = false;
    }
}

fn as_error(words: &str) -> Value {
    json!({"error": serde_json::from_str(words).unwrap_or_else(|_| json!(words))})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_the_same_wherever_the_body_is_cut() {
        let body =
            "\u{feff}data: {\"a\":\"🧵\"}\r\n\r\n: hi\ndata: ping\ndata:{\"b\":\ndata: 1}\ndata: {\"c\":2}";
        for size in 1..body.len() {
            let mut frames = Frames::default();
            let mut read: Vec<_> =
                body.as_bytes().chunks(size).flat_map(|piece| frames.push(piece)).collect();
            read.extend(frames.finish());
            assert_eq!(read, [json!({"a": "🧵"}), json!({"b": 1}), json!({"c": 2})]);
            assert!(!frames.is_garbled);
        }
    }
}
