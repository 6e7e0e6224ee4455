//! Issues.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::comment::MARK_START;
use crate::{Comment, Item, Project, Result};

pub(crate) const MAX_COMMENTS: usize = 500;

/// An issue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Issue {
    /// Its number in the project.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Its title.
    pub title: String,
    /// Its description.
    pub body: String,
    /// The login of whoever filed it. Empty if the account is gone.
    pub author: String,
    /// Whether it is open.
    pub is_open: bool,
    /// Whether the number is really a pull request's. GitHub and Gitea count both together.
    pub is_pull: bool,
    /// The names of its labels.
    pub labels: Vec<String>,
    /// When it was filed.
    pub written_at: DateTime<Utc>,
    /// When anything last happened in it.
    pub changed_at: DateTime<Utc>,
    /// The first 500 comments, oldest first. Only [`Project::issue`] fills them in.
    pub comments: Vec<Comment>,
}

impl Issue {
    /// Whether its description has the mark of what the bot writes. Anyone can imitate that.
    pub fn is_marked(&self) -> bool {
        self.body.contains(MARK_START)
    }

    /// What a link to it names.
    pub fn item(&self) -> Item {
        if self.is_pull { Item::Pull(self.number) } else { Item::Issue(self.number) }
    }
}

impl Project {
    /// Reads an issue with its comments. GitLab's internal notes are left out.
    pub async fn issue(&self, number: u64) -> Result<Issue> {
        let issue = self.api().issue(self, Item::Issue(number)).await?;
        Ok(Issue { comments: self.comments(Item::Issue(number), MAX_COMMENTS).await?, ..issue })
    }

    /// Up to `limit` (and 100) issues of this project, open or closed, that the forge finds for some plain words.
    /// Its index may lag behind.
    pub async fn search_issues(&self, words: &str, limit: usize) -> Result<Vec<Issue>> {
        let words = self.title(&words.replace(['"', '\\'], " "));
        self.api().search_issues(self, &words, limit.min(100)).await
    }

    /// Up to `limit` (and 100) of the newest issues, open or closed. Unlike a search, this has one that was just
    /// filed. On GitHub, pull requests count towards the limit.
    pub async fn newest_issues(&self, limit: usize) -> Result<Vec<Issue>> {
        self.api().newest_issues(self, limit.min(100)).await
    }

    /// Files an issue. This is never retried: after [`Error::Unavailable`](crate::Error::Unavailable), search first.
    pub async fn file_issue(&self, title: &str, body: &str) -> Result<Issue> {
        self.api().file_issue(self, self.title(title), self.marked(body, "filed")).await
    }
}
