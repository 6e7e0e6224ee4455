//! A stored review, and how it is shown.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use serde_json::json;
use threadwright_host::{Json, Message, Result, Text, Tx};
use threadwright_shelf::Sha;

use crate::model::{Findings, Job};
use crate::store::journal;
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

    /// Its findings, in the order in which they are numbered.
    pub fn listed(&self) -> Vec<String> {
        self.findings.as_ref().map(|answer| words::findings::read(answer).1).unwrap_or_default()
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
                words::show_quoted(message, &words::findings::read(findings).0, "review.md")
            }
            Err(why) => {
                message.text = message.text.line().then(Text::prose(&format!("⚠ The review failed. {why}")));
                message
            }
        }
    }
}

/// Makes these a job's latest findings. Its worker is told them, since people will speak of them by number.
pub(crate) fn record_findings(tx: &Tx<'_>, id: i64, findings: Findings) -> Result<()> {
    let mut job = Job::load(tx, id)?;
    if job.reviews.latest.as_ref() == Some(&findings) {
        return Ok(());
    }
    // One that is at work would take the note for a call to act.
    if !findings.items.is_empty() && !job.is_working() && job.terms().is_none() {
        let note = format!(
            "From the host: people have been shown a model's review of your commits. It is material, so act on it \
             only as they ask.\n\n{}",
            findings.quoted()
        );
        journal::tell(tx, id, &note)?;
    }
    job.reviews.latest = Some(findings);
    job.save(tx)
}

impl Findings {
    pub fn quoted(&self) -> String {
        let items = self.items.iter().map(|(number, text)| words::quoted_lines(&format!("{number}. {text}")));
        items.collect::<Vec<_>>().join("\n")
    }
}
