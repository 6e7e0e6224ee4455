//! What reviewers say of a pull request, and answering them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Comment, Project, Pull, Result};

/// In the key of a reply, this comes before the id of the last comment that it answers.
const UP_TO: &str = "_upto_";

/// A reviewer's standing verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Review {
    /// The same at each reading, and new when the reviewer says it again.
    pub id: String,
    /// The reviewer's login.
    pub author: String,
    /// What they wrote about the whole. GitLab has that as a comment.
    pub body: String,
    pub(crate) is_by_member: bool,
}

/// A conversation that nobody has resolved, most often about a line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Thread {
    /// The same at each reading.
    pub id: String,
    /// The first comment and its replies.
    pub comments: Vec<Comment>,
}

impl Thread {
    /// The file that it is about.
    pub fn path(&self) -> Option<&str> {
        self.comments.first()?.path.as_deref()
    }

    /// Whether someone other than the bot had the last word, or wrote more than the bot's last reply answers.
    pub fn awaits_answer(&self) -> bool {
        let Some(last) = self.comments.last() else { return false };
        let Some((_, answered)) = last.key().and_then(|key| key.rsplit_once(UP_TO)) else {
            return !last.is_own;
        };
        let mut later = self.comments.iter().skip_while(|comment| comment.id != answered).skip(1);
        !last.is_own || later.any(|comment| !comment.is_own)
    }

    /// A key for [`Project::reply`] with which the reply answers nothing after the comment with this id.
    pub fn key_up_to(key: &str, comment: &str) -> String {
        format!("{key}{UP_TO}{comment}")
    }
}

/// All that stands of what was said about a pull request.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Feedback {
    /// By people who may write.
    pub approvals: Vec<Review>,
    /// By anyone.
    pub change_requests: Vec<Review>,
    /// By anyone.
    pub threads: Vec<Thread>,
    /// Comments and reviews with no verdict, by people who may write.
    pub comments: Vec<Comment>,
    pub(crate) strangers: BTreeSet<String>,
    /// The strangers, and the members of whom the forge will not say whether they may write.
    pub(crate) unconfirmed: BTreeSet<String>,
}

impl Feedback {
    /// Whether the author of something here may not write to the project.
    pub fn is_stranger(&self, login: &str) -> bool {
        self.strangers.contains(login)
    }

    /// Whether the forge confirms that the author of something here may write. Being a member is not enough.
    pub fn is_writer(&self, login: &str) -> bool {
        !self.unconfirmed.contains(login)
    }

    /// The same without a word by anyone but confirmed writers.
    #[must_use]
    pub fn without_strangers(mut self) -> Self {
        self.approvals.retain(|review| !self.unconfirmed.contains(&review.author));
        self.change_requests.retain(|review| !self.unconfirmed.contains(&review.author));
        self.comments.retain(|comment| !self.unconfirmed.contains(&comment.author));
        for thread in &mut self.threads {
            thread.comments.retain(|comment| !self.unconfirmed.contains(&comment.author));
        }
        self.threads.retain(|thread| !thread.comments.is_empty());
        self
    }
}

/// The key in the mark of a reply.
pub(crate) fn reply_key(thread: &str, key: &str) -> String {
    format!("reply_{thread}_{key}")
}

/// The thread that a reply of the bot's belongs to.
pub(crate) fn replied_thread(comment: &Comment) -> Option<&str> {
    comment.key()?.strip_prefix("reply_")?.split('_').next()
}

impl Project {
    /// Reads a pull request's reviews, threads and comments.
    pub async fn feedback(&self, pull: &Pull) -> Result<Feedback> {
        let mut feedback = self.api().reviews(self, pull.number).await?;
        feedback.threads = self.threads(pull.number).await?;
        let comments = self.comments(crate::Item::Pull(pull.number), usize::MAX).await?;
        feedback.comments.extend(comments.into_iter().filter(|comment| !comment.is_own));
        feedback.comments.retain(|comment| !comment.body.trim().is_empty());

        let reviews = feedback.approvals.iter().chain(&feedback.change_requests);
        let comments = feedback.threads.iter().flat_map(|thread| &thread.comments).chain(&feedback.comments);
        let comments = comments.filter(|comment| !comment.is_own);
        let authors: BTreeMap<String, bool> = (reviews.map(|it| (it.author.clone(), it.is_by_member)))
            .chain(comments.map(|it| (it.author.clone(), it.is_by_member)))
            .collect();
        for (author, is_member) in authors {
            let writes = self.writes(&author).await?;
            if writes != Some(true) {
                feedback.unconfirmed.insert(author.clone());
            }
            // A bot that ships through a fork may not ask GitHub who writes.
            if !writes.unwrap_or(is_member) {
                feedback.strangers.insert(author);
            }
        }
        feedback.approvals.retain(|review| !feedback.strangers.contains(&review.author));
        feedback.comments.retain(|comment| !feedback.strangers.contains(&comment.author));
        Ok(feedback)
    }

    /// Replies in a thread, unless it is resolved or has a reply with this key. So it is safe to repeat.
    pub async fn reply(&self, pull: u64, thread: &str, key: &str, text: &str) -> Result<()> {
        let key = reply_key(thread, key);
        let lacks_reply =
            |open: &Thread| open.id == thread && !open.comments.iter().any(|it| it.is_own_with(&key));
        // A list that loses an entry between two of its pages hides another, so one reading is not enough.
        if !self.threads(pull).await?.iter().any(lacks_reply) {
            return Ok(());
        }
        match self.threads(pull).await?.into_iter().find(lacks_reply) {
            Some(thread) => self.api().reply(self, pull, &thread, self.marked(text, &key)).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn threads(&self, pull: u64) -> Result<Vec<Thread>> {
        let mut threads = self.api().threads(self, pull).await?;
        for thread in &mut threads {
            self.find_own(&mut thread.comments).await?;
        }
        Ok(threads)
    }
}
