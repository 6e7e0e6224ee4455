//! What a card asks about, apart from how it is worded. An answer holds for that alone.

use rusqlite::Connection;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Card, CardId, Choice, NewCard};
use crate::{Message, Result, Span};

impl NewCard {
    /// The key under which it is stored: its own, and a digest of its action. Take it before any redaction, since
    /// two actions may differ only in a secret.
    pub(super) fn bound_key(&self) -> String {
        let mut digest = Sha256::new();
        digest.update(&self.key);
        digest.update(self.own_action().to_string());
        for file in self.message.files.iter().filter(|_| !self.is_described_by_data) {
            digest.update(Sha256::digest(&file.bytes));
        }
        format!("{} {:x}", self.key, digest.finalize())
    }

    /// The card that was opened before under this key and for this action.
    pub(super) fn find_earlier(&self, sql: &Connection, bound_key: &str) -> Result<Option<CardId>> {
        if let Some(card) = Card::select(sql, "key = ?", [bound_key])?.pop() {
            return Ok(Some(card.id));
        }
        // An older store has cards under their bare keys, and all that is known of those is what they show.
        let unbound = Card::select(sql, "key = ?", [&self.key])?.pop();
        let is_same = |card: &Card| {
            self.action_of(&card.kind, &card.message, &card.choices, &card.payload) == self.own_action()
        };
        Ok(unbound.filter(is_same).map(|card| card.id))
    }

    fn own_action(&self) -> Value {
        self.action_of(&self.kind, &self.message, &self.choices, &self.payload)
    }

    /// Digests of this are stored, so a change to it makes every stored card ask again.
    fn action_of(&self, kind: &str, message: &Message, choices: &[Choice], payload: &Value) -> Value {
        let mut action = json!({ "kind": kind, "data": message.data, "payload": payload });
        if !self.is_described_by_data {
            // With no facts beside them, the words are all that says what is asked.
            let words_count = message.data.is_null() && payload.is_null();
            let counts = |span: &&Span| match span {
                Span::Code(_) | Span::Block { .. } | Span::Quote(_) => true,
                Span::Time(_) => false,
                _ => words_count,
            };
            action["text"] = json!(message.text.spans().iter().filter(counts).collect::<Vec<_>>());
            action["title"] = json!(message.title.as_ref().filter(|_| words_count));
            action["choices"] = choices.iter().map(|choice| json!([choice.name, choice.label])).collect();
        }
        action.sort_all_objects();
        action
    }
}
