//! Comments, and telling the bot's own from people's. With an operator's token both have the same author, so the
//! bot ends its own with a hidden mark.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::text::encode;
use crate::{Item, Project, Result};

pub(crate) const MARK_START: &str = "<!-- threadwright ";
const MARK_END: &str = " -->";
/// How the id of a review's summary starts.
pub(crate) const SUMMARY_PREFIX: &str = "review-";

/// What someone wrote on an issue, a pull request or a line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comment {
    /// The same at each reading.
    pub id: String,
    /// Their login. Empty if the account is gone.
    pub author: String,
    /// What they wrote. Others with write access may have edited it.
    pub body: String,
    /// The file that it is about.
    pub path: Option<String>,
    /// The line in that file, as it was then.
    pub line: Option<u64>,
    /// When it was written.
    pub written_at: DateTime<Utc>,
    /// When it last changed in any way.
    pub changed_at: DateTime<Utc>,
    /// Whether the bot wrote it.
    pub is_own: bool,
    /// Whether GitHub calls its author an owner, a member or a collaborator.
    pub(crate) is_by_member: bool,
}

impl Comment {
    /// Whether it is what a review says of the whole. [`Project::activity`] has none of those.
    pub fn is_review_summary(&self) -> bool {
        self.id.starts_with(SUMMARY_PREFIX)
    }

    /// The key in its mark, which anyone can imitate.
    pub(crate) fn key(&self) -> Option<&str> {
        self.body.trim_end().lines().last()?.strip_prefix(MARK_START)?.strip_suffix(MARK_END)
    }

    pub(crate) fn is_own_with(&self, key: &str) -> bool {
        self.is_own && self.key() == Some(&encode(key))
    }
}

pub(crate) fn mark(key: &str) -> String {
    format!("{MARK_START}{}{MARK_END}", encode(key))
}

impl Project {
    /// Makes the bot's one comment under `key` say this, whether or not there is one yet. It is safe to repeat.
    pub async fn keep_comment(&self, item: Item, key: &str, text: &str) -> Result<()> {
        let body = self.marked(text, key);
        match self.comments(item, usize::MAX).await?.iter().find(|comment| comment.is_own_with(key)) {
            Some(comment) if comment.body == body => Ok(()),
            known => self.api().write_comment(self, item, known.map(|it| it.id.as_str()), body).await,
        }
    }

    /// Oldest first, without GitLab's internal notes.
    pub(crate) async fn comments(&self, item: Item, limit: usize) -> Result<Vec<Comment>> {
        let mut comments = self.api().comments(self, item, limit).await?;
        self.find_own(&mut comments).await?;
        Ok(comments)
    }

    pub(crate) async fn find_own(&self, comments: &mut [Comment]) -> Result<()> {
        for comment in comments.iter_mut().filter(|comment| comment.key().is_some()) {
            comment.is_own = match self.account().await?.as_str() {
                "" => comment.author.ends_with("[bot]"),
                account => comment.author.eq_ignore_ascii_case(account),
            };
        }
        Ok(())
    }

    /// A body fit to publish, which the bot can find again.
    pub(crate) fn marked(&self, text: &str, key: &str) -> String {
        format!("{}\n\n{}", self.body(text), mark(key))
    }
}
