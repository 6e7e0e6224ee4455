//! GitLab's notes. People's are comments and threads; the system's tell of verdicts, edits and merge trains.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::{at, topic};
use crate::api::shapes::{Label, User, login};
use crate::error::Optional;
use crate::{Comment, Ejection, Feedback, Item, Labelling, Project, Result, Review, Thread};

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: Option<User>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    system: bool,
    #[serde(default)]
    internal: bool,
    #[serde(default)]
    resolvable: bool,
    /// Given for a note in a thread.
    #[serde(rename = "type")]
    kind: Option<String>,
    resolved: Option<bool>,
    position: Option<Position>,
}

#[derive(Default, Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

impl Note {
    fn is_shown(&self) -> bool {
        !self.system && !self.internal
    }

    fn is_in_thread(&self) -> bool {
        self.kind.is_some() && self.resolvable
    }
}

impl From<Note> for Comment {
    fn from(note: Note) -> Self {
        let at = note.position.unwrap_or_default();
        Self {
            id: note.id.to_string(),
            author: login(note.author),
            body: note.body,
            path: at.new_path,
            line: at.new_line.or(at.old_line),
            written_at: note.created_at,
            changed_at: note.updated_at,
            is_own: false,
            is_by_member: false,
        }
    }
}

async fn notes(project: &Project, item: Item, limit: usize) -> Result<Vec<Note>> {
    let path = format!("{}/notes?order_by=created_at&sort=asc", topic(item));
    project.http.first(&at(project, &path), limit).await
}

async fn system_notes(project: &Project, item: Item) -> Result<Vec<Comment>> {
    let notes = notes(project, item, usize::MAX).await?.into_iter();
    Ok(notes.filter(|note| note.system).map(Comment::from).collect())
}

pub(super) async fn comments(project: &Project, item: Item, limit: usize) -> Result<Vec<Comment>> {
    let is_comment = |note: &Note| note.is_shown() && !(matches!(item, Item::Pull(_)) && note.is_in_thread());
    let notes = notes(project, item, limit.saturating_mul(2)).await?.into_iter();
    Ok(notes.filter(is_comment).take(limit).map(Comment::from).collect())
}

pub(super) async fn threads(project: &Project, number: u64) -> Result<Vec<Thread>> {
    #[derive(Deserialize)]
    struct Discussion {
        id: String,
        notes: Vec<Note>,
    }
    let path = at(project, &format!("merge_requests/{number}/discussions"));
    let mut discussions: Vec<Discussion> = project.http.all(&path).await?;
    let is_open = |note: &Note| note.is_shown() && note.is_in_thread() && note.resolved != Some(true);
    discussions.retain(|discussion| discussion.notes.iter().any(is_open));
    let thread = |Discussion { id, notes }| Thread {
        id,
        comments: notes.into_iter().filter(Note::is_shown).map(Comment::from).collect(),
    };
    Ok(discussions.into_iter().map(thread).collect())
}

/// GitLab has no review as such: a reviewer has a state, and anyone who may can approve.
pub(super) async fn reviews(project: &Project, number: u64) -> Result<Feedback> {
    #[derive(Deserialize)]
    struct Reviewer {
        user: Option<User>,
        state: Option<String>,
    }
    #[derive(Deserialize)]
    struct Approvals {
        approved_by: Vec<Reviewer>,
    }
    let path = at(project, &format!("merge_requests/{number}"));
    let mut objectors: Vec<Reviewer> = project.http.all(&format!("{path}/reviewers")).await?;
    objectors.retain(|reviewer| reviewer.state.as_deref() == Some("requested_changes"));
    let approvals = project.http.get::<Approvals>(&format!("{path}/approvals")).await.if_visible()?;
    let approvers = approvals.map(|approvals| approvals.approved_by).unwrap_or_default();
    let notes = system_notes(project, Item::Pull(number)).await?;
    let review = |reviewer: Reviewer, verdict: &str| {
        let author = login(reviewer.user);
        let said = notes.iter().rfind(|note| note.author == author && note.body.starts_with(verdict));
        let id = format!("{author}-{}", said.map_or("0", |note| &note.id));
        Review { id, author, body: String::new(), is_by_member: false }
    };
    Ok(Feedback {
        approvals: approvers.into_iter().map(|it| review(it, "approved this")).collect(),
        change_requests: objectors.into_iter().map(|it| review(it, "requested changes")).collect(),
        ..Feedback::default()
    })
}

pub(super) async fn labellings(project: &Project, number: u64) -> Result<Vec<Labelling>> {
    #[derive(Deserialize)]
    struct Event {
        id: u64,
        user: Option<User>,
        created_at: DateTime<Utc>,
        action: String,
        label: Option<Label>,
    }
    let path = at(project, &format!("issues/{number}/resource_label_events"));
    let mut events: Vec<Event> = project.http.all(&path).await?;
    events.sort_by_key(|event| event.id);
    let labelling = |event: Event| {
        Some(Labelling {
            id: event.id,
            label: event.label?.name,
            by: login(event.user),
            at: event.created_at,
        })
    };
    Ok(events.into_iter().filter(|event| event.action == "add").filter_map(labelling).collect())
}

pub(super) async fn text_changed_at(project: &Project, item: Item) -> Result<Option<DateTime<Utc>>> {
    let is_edit = |note: &Comment| {
        ["changed the description", "changed title"].iter().any(|words| note.body.contains(words))
    };
    Ok(system_notes(project, item).await?.into_iter().filter(is_edit).map(|note| note.changed_at).max())
}

pub(super) async fn ejection(project: &Project, number: u64) -> Result<Option<Ejection>> {
    let notes = system_notes(project, Item::Pull(number)).await?;
    let ejection = |note: &Comment| {
        let (_, rest) = note.body.split_once(" this merge request from the merge train")?;
        let reason = rest.split(" [Learn more]").next()?.trim_start_matches(" because").trim();
        Some(Ejection { id: note.id.parse().ok()?, reason: reason.to_owned() })
    };
    Ok(notes.iter().rfind(|note| note.body.contains("merge train")).and_then(ejection))
}
