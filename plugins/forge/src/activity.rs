//! Who did what on issues and pull requests, and when: what a poller needs to take work from a forge.

use chrono::{DateTime, SecondsFormat, Utc};

use crate::text::encode;
use crate::{Issue, Project, Result, Thread};

/// Someone put a label on an issue.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Labelling {
    /// The same at each reading.
    pub id: u64,
    /// The label's name.
    pub label: String,
    /// Their login.
    pub by: String,
    /// When.
    pub at: DateTime<Utc>,
}

/// An issue or a pull request, with all that was said and done there.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Activity {
    /// With all of its comments. Its text was read after the rest.
    pub issue: Issue,
    /// For an issue, oldest first. A label may have been taken off since.
    pub labellings: Vec<Labelling>,
    /// For a pull request.
    pub threads: Vec<Thread>,
}

impl Project {
    /// The open issues and pull requests in which anything has happened since then, by the forge's clock.
    /// GitLab's confidential issues are left out.
    pub async fn changed_since(&self, since: DateTime<Utc>) -> Result<Vec<Issue>> {
        self.api().changed_since(self, &encode(&since.to_rfc3339_opts(SecondsFormat::Secs, true))).await
    }

    /// Reads what has happened in one that [`Self::changed_since`] listed.
    pub async fn activity(&self, listed: &Issue) -> Result<Activity> {
        let comments = self.comments(listed.item(), usize::MAX).await?;
        let threads = if listed.is_pull { self.threads(listed.number).await? } else { Vec::new() };
        let labellings = match listed.is_pull || listed.labels.is_empty() {
            true => Vec::new(),
            false => self.api().labellings(self, listed.number).await?,
        };
        let issue = Issue { comments, ..self.api().issue(self, listed.item()).await? };
        Ok(Activity { issue, labellings, threads })
    }

    /// The latest moment at which its title or description may have been changed. Gitea does not tell an edit from
    /// other changes, so there this errs on the late side.
    pub async fn text_changed_at(&self, issue: &Issue) -> Result<DateTime<Utc>> {
        Ok(self.api().text_changed_at(self, issue).await?.unwrap_or(issue.written_at))
    }
}
