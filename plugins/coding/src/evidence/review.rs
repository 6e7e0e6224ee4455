//! A stored review, and how it is shown.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use serde_json::json;
use threadwright_host::{Json, Message, Result, Text, Tx};
use threadwright_shelf::Sha;

use crate::words;

/// It is stored in this shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Review {
    pub model: String,
    /// What the model said, or why it said nothing.
    pub findings: Result<String, String>,
}

impl Review {
    pub fn find(sql: &Connection, job: i64, sha: Sha) -> Result<Option<Self>> {
        let mut query = sql.prepare_cached("SELECT record FROM reviews WHERE job = ? AND sha = ?")?;
        let found = query.query_row(params![job, sha.to_string()], |row| row.get(0)).optional()?;
        Ok(found.map(|Json(review)| review))
    }

    pub fn store(&self, tx: &Tx<'_>, job: i64, sha: Sha) -> Result<()> {
        tx.execute(
            "INSERT OR REPLACE INTO reviews VALUES (?, ?, ?)",
            params![job, sha.to_string(), Json(self)],
        )?;
        Ok(())
    }

    pub fn show(&self, mut message: Message) -> Message {
        let findings = self.findings.as_ref().ok();
        let error = self.findings.as_ref().err();
        message.data["review"] = json!({ "model": self.model, "findings": findings, "error": error });
        match &self.findings {
            Ok(findings) => {
                let label = Text::new()
                    .strong("A model's review")
                    .plain(format!(" ({}; an opinion, not a check)", self.model));
                message.text = message.text.line().then(label);
                words::show_quoted(message, findings, "review.md")
            }
            Err(why) => {
                message.text = message.text.line().then(Text::prose(&format!("⚠ The review failed. {why}")));
                message
            }
        }
    }
}
