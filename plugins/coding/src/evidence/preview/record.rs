//! How a job's web app compares with its base's, as it is stored and shown.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use threadwright_host::{Json, Message, Result, Text, Tone, Tx};
use threadwright_jobs::{Line, PicturePair};
use threadwright_shelf::Sha;

use super::browser::Screen;
use crate::model::{CommitRange, Failure, Job};
use crate::store::pictures;
use crate::words::{self, count};

/// The web page has the rest.
const MOST_POSTED_PAGES: usize = 4;
/// Below what Discord takes from any bot.
const LARGEST_MESSAGE: usize = 8 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub(super) pages: Vec<Page>,
    /// Why there are no pictures of the job's commit.
    pub(super) failure: Option<Failure>,
    pub(super) failure_on_base: Option<Failure>,
    pub(super) works_on_base: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Page {
    pub path: String,
    /// Only those that differ.
    pub views: Vec<View>,
    pub new_errors: Vec<String>,
}

/// The ids of two pictures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct View {
    pub screen: Screen,
    pub before: Option<i64>,
    pub after: i64,
}

impl Comparison {
    pub fn find(sql: &Connection, job: i64, sha: Sha) -> Result<Option<Self>> {
        let mut query = sql.prepare_cached("SELECT record FROM comparisons WHERE job = ? AND sha = ?")?;
        let found = query.query_row(params![job, sha.to_string()], |row| row.get(0)).optional()?;
        Ok(found.map(|Json(comparison)| comparison))
    }

    /// The digest of what the stored one was made from.
    pub(super) fn inputs(sql: &Connection, job: i64, sha: Sha) -> Result<Option<String>> {
        let mut query = sql.prepare_cached("SELECT inputs FROM comparisons WHERE job = ? AND sha = ?")?;
        Ok(query.query_row(params![job, sha.to_string()], |row| row.get(0)).optional()?)
    }

    pub(super) fn store(&self, tx: &Tx<'_>, job: i64, sha: Sha, inputs: &str) -> Result<()> {
        let values = params![job, sha.to_string(), inputs, Json(self)];
        Ok(tx.execute("INSERT OR REPLACE INTO comparisons VALUES (?, ?, ?, ?)", values).map(drop)?)
    }

    fn changed(&self) -> impl Iterator<Item = &Page> {
        self.pages.iter().filter(|page| !page.views.is_empty())
    }

    /// What a person should know of the pictures, but for the [`Self::warnings`].
    pub fn summary(&self) -> Vec<Line> {
        let changed: Vec<_> = self.changed().map(|page| page.path.clone()).collect();
        let same = self.pages.len() - changed.len();
        let look =
            |pages: usize| format!("{} {}", count(pages, "page"), if pages == 1 { "looks" } else { "look" });
        let mut lines = Vec::new();
        match (&self.failure, &self.failure_on_base) {
            (Some(_), _) if self.works_on_base => {}
            (Some(failure), _) => {
                lines.push(Line::new(Tone::Neutral, format!("No pictures. {}", failure.why)))
            }
            (None, Some(failure)) => {
                lines.push(Line::new(Tone::Neutral, format!("No pictures of the base. {}", failure.why)));
            }
            (None, None) if changed.is_empty() => {}
            (None, None) => lines
                .push(Line::new(Tone::Neutral, format!("{} different", look(changed.len()))).naming(changed)),
        }
        lines.extend((same > 0).then(|| Line::new(Tone::Neutral, format!("{} the same.", look(same)))));
        lines
    }

    pub fn warnings(&self) -> Vec<Line> {
        let failure = self.failure.as_ref().filter(|_| self.works_on_base);
        let failure = failure.map(|it| {
            Line::new(Tone::Attention, format!("The app works on the base, but not now. {}", it.why))
        });
        let errors = self.pages.iter().filter(|page| !page.new_errors.is_empty()).map(|page| {
            let words = format!("New console errors on `{}`", words::first_line(&page.path, 60));
            Line::new(Tone::Attention, words).naming(page.new_errors.clone())
        });
        failure.into_iter().chain(errors).collect()
    }

    pub fn lines(&self) -> Vec<Line> {
        [self.summary(), self.warnings()].concat()
    }

    /// What the app printed, if it failed.
    pub fn output(&self) -> Option<&str> {
        self.failure.as_ref()?.output.as_deref().filter(|output| !output.trim().is_empty())
    }

    pub fn pairs(&self) -> Vec<PicturePair> {
        let pair = |page: &Page, view: &View| PicturePair {
            path: page.path.clone(),
            is_phone: view.screen == Screen::Phone,
            before: view.before,
            after: view.after,
        };
        self.pages.iter().flat_map(|page| page.views.iter().map(move |view| pair(page, view))).collect()
    }

    pub fn data(&self) -> Value {
        let page = |page: &Page| {
            let screens: Vec<_> = page.views.iter().map(|view| view.screen).collect();
            json!({ "path": page.path, "changed": screens, "new_console_errors": page.new_errors })
        };
        json!({
            "pages": self.pages.iter().map(page).collect::<Vec<_>>(),
            "unchanged": self.pages.len() - self.changed().count(),
            "error": self.failure.as_ref().map(|it| &it.why),
            "error_on_base": self.failure_on_base.as_ref().map(|it| &it.why),
        })
    }

    /// One for each of the first pages that changed, with its pictures.
    pub(super) fn messages(&self, sql: &Connection, job: &Job, span: CommitRange) -> Result<Vec<Message>> {
        let mut messages = Vec::new();
        for page in self.changed().take(MOST_POSTED_PAGES) {
            let mut text = Text::new().code(words::first_line(&page.path, 80));
            text = match span.base.filter(|_| self.works_on_base) {
                Some(base) => text.plain(" before (").code(base.short()).plain(") and after ("),
                None => text.plain(" after ("),
            };
            text = text.code(span.tip.short()).plain("), as the bot ran it.");
            let mut message =
                Message::new(text).data(json!({ "job": job.id, "sha": span.tip, "page": page.path }));
            let mut room = LARGEST_MESSAGE;
            for view in &page.views {
                for (when, id) in
                    view.before.map(|id| ("before", id)).into_iter().chain([("after", view.after)])
                {
                    let bytes = pictures::bytes(sql, job.id, id)?.unwrap_or_default();
                    let name = format!("{}-{when}.png", view.screen.name());
                    match room.checked_sub(bytes.len()) {
                        Some(left) => (room, message) = (left, message.file(name, bytes)),
                        None => {
                            message.text =
                                message.text.line().plain(format!("{name} is too large to attach."))
                        }
                    }
                }
            }
            messages.push(message);
        }
        Ok(messages)
    }
}
