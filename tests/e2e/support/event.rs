//! One line from `chat --json`. `Display` gives what a person would see of it.

use std::fmt;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Event(pub Value);

impl std::ops::Deref for Event {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl Event {
    pub fn text(&self) -> &str {
        self["text"].as_str().unwrap_or_default()
    }

    pub fn data(&self, key: &str) -> &Value {
        &self["data"][key]
    }

    pub fn job(&self) -> i64 {
        self.data("job").as_i64().unwrap_or_else(|| panic!("no job in {self}"))
    }

    pub fn sha(&self) -> &str {
        self.data("sha").as_str().unwrap_or_else(|| panic!("no SHA in {self}"))
    }

    pub fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn file(&self, name: &str) -> &str {
        let file = self.list("files").iter().find(|file| file["name"] == name);
        file.and_then(|file| file["text"].as_str()).unwrap_or_else(|| panic!("no {name} in {self}"))
    }

    pub fn buttons(&self) -> Vec<&str> {
        self.list("buttons").iter().filter_map(|button| button["label"].as_str()).collect()
    }

    #[track_caller]
    pub fn assert_has(&self, words: &str) -> &Self {
        assert!(self.text().contains(words), "expected {words:?} in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn assert_state(&self, state: &str) -> &Self {
        assert_eq!(self.data("state"), state, "{}", self.text());
        self
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let refused = if self["ok"] == false { "(refused) " } else { "" };
        let mut lines = vec![format!("{refused}{}", self.text())];
        lines.extend(
            self.list("files").iter().map(|file| format!("(file {})", file["name"].as_str().unwrap())),
        );

        let buttons: Vec<_> = self.buttons().into_iter().map(|label| format!("[{label}]")).collect();
        lines.push(buttons.join(" "));
        f.write_str(super::stable(lines.join("\n")).trim_end())
    }
}
