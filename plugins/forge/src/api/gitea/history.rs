//! Gitea's review threads, and the timeline of an issue.

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::api::shapes::{self, Label, RawComment, User, at, login};
use crate::review::replied_thread;
use crate::{Comment, Error, Labelling, Project, Result, Thread};

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    comment: RawComment,
    path: String,
    /// The line on the new side, or else 0.
    position: u64,
    original_position: u64,
    resolver: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Event {
    id: u64,
    #[serde(rename = "type")]
    kind: String,
    user: Option<User>,
    body: String,
    created_at: DateTime<Utc>,
    label: Option<Label>,
}

/// A thread is what one review has on one line. Its id has its first comment's, and its side of the diff.
pub(super) async fn threads(project: &Project, number: u64) -> Result<Vec<Thread>> {
    let mut groups: Vec<(Thread, bool)> = Vec::new();
    for review in shapes::submitted_reviews(project, number).await?.iter().filter(|it| it.comments_count > 0)
    {
        let path = at(project, &format!("pulls/{number}/reviews/{}/comments", review.id));
        let mut listed: Vec<LineComment> = project.http.get(&path).await?;
        listed.sort_by_key(|raw| raw.comment.id);
        let first_of_review = groups.len();
        for raw in listed {
            let side = if raw.position > 0 { "new" } else { "old" };
            let id = format!("{}-{side}", raw.comment.id);
            let is_resolved = raw.resolver.is_some();
            let line = Some(raw.position.max(raw.original_position)).filter(|line| *line > 0);
            let comment = Comment { path: Some(raw.path), line, ..raw.comment.into() };
            let is_beside = |(thread, _): &&mut (Thread, bool)| {
                thread.id.ends_with(side)
                    && thread.path() == comment.path.as_deref()
                    && thread.comments[0].line == line
            };
            match groups[first_of_review..].iter_mut().find(is_beside) {
                Some((thread, _)) => thread.comments.push(comment),
                None => groups.push((Thread { id, comments: vec![comment] }, is_resolved)),
            }
        }
    }
    // The API cannot reply, so the bot's answer is a review of its own on the same line, which names the thread.
    let mut threads: Vec<(Thread, bool)> = Vec::new();
    for (group, is_resolved) in groups {
        let answered = replied_thread(&group.comments[0]);
        match threads.iter_mut().find(|(thread, _)| Some(thread.id.as_str()) == answered) {
            Some((thread, _)) => {
                thread.comments.extend(group.comments);
                thread.comments.sort_by_key(|comment| comment.id.parse::<u64>().ok());
            }
            None => threads.push((group, is_resolved)),
        }
    }
    Ok(threads.into_iter().filter(|(_, is_resolved)| !is_resolved).map(|(thread, _)| thread).collect())
}

pub(super) async fn reply(project: &Project, number: u64, thread: &Thread, body: String) -> Result<()> {
    clear_draft(project, number).await?;
    let side = if thread.id.ends_with("old") { "old_position" } else { "new_position" };
    let line = thread.comments.first().and_then(|comment| comment.line);
    let fields =
        json!({ "event": "COMMENT", "comments": [{ "path": thread.path(), side: line, "body": body }] });
    project.http.act(Method::POST, &at(project, &format!("pulls/{number}/reviews")), fields).await
}

/// Gitea adds a comment to the account's draft, and then sends all of that. So a reply that failed halfway would
/// go out twice, and so would what an operator is still writing.
async fn clear_draft(project: &Project, number: u64) -> Result<()> {
    let Some(draft) = shapes::own_draft(project, number).await? else { return Ok(()) };
    let path = at(project, &format!("pulls/{number}/reviews/{draft}"));
    let comments: Vec<RawComment> = project.http.get(&format!("{path}/comments")).await?;
    if comments.into_iter().any(|raw| replied_thread(&raw.into()).is_none()) {
        let why =
            "The bot's account has an unfinished review there, which a reply would publish. Answer by hand.";
        return Err(Error::Unusable(why.to_owned()));
    }
    project.http.act(Method::DELETE, &path, json!({})).await
}

/// Asked for no page, Gitea gives all of it. Its pages do not say how many there are.
async fn timeline(project: &Project, number: u64) -> Result<Vec<Event>> {
    let events: Option<Vec<Event>> =
        project.http.get(&at(project, &format!("issues/{number}/timeline"))).await?;
    Ok(events.unwrap_or_default())
}

pub(super) async fn labellings(project: &Project, number: u64) -> Result<Vec<Labelling>> {
    // The body is empty when the label was taken off.
    let added =
        timeline(project, number).await?.into_iter().filter(|it| it.kind == "label" && it.body == "1");
    let labelling = |event: Event| {
        Some(Labelling {
            id: event.id,
            label: event.label?.name,
            by: login(event.user),
            at: event.created_at,
        })
    };
    Ok(added.filter_map(labelling).collect())
}
