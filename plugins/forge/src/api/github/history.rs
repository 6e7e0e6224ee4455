//! Review threads, and the events of an issue or pull request. Only GraphQL tells whether a thread is resolved, and
//! when a text was edited.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::shapes::{Label, RawComment, Repo, User, at, login};
use crate::{Comment, Ejection, Labelling, Project, Result, Thread};

const THREADS: &str = "query Threads($owner: String!, $name: String!, $number: Int!, $after: String) { \
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { \
    reviewThreads(first: 100, after: $after) { pageInfo { hasNextPage endCursor } \
    nodes { isResolved comments(first: 100) { nodes { id lastEditedAt } } } } } } }";

const EDITED: &str = "query Edited($owner: String!, $name: String!, $number: Int!) { \
    repository(owner: $owner, name: $name) { issueOrPullRequest(number: $number) { \
    ... on Issue { lastEditedAt } ... on PullRequest { lastEditedAt } } } }";

const MOST_THREAD_PAGES: usize = 50;

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    comment: RawComment,
    node_id: String,
    in_reply_to_id: Option<u64>,
    path: String,
    original_line: Option<u64>,
}

#[derive(Deserialize)]
struct Event {
    id: u64,
    event: String,
    actor: Option<User>,
    created_at: DateTime<Utc>,
    label: Option<Label>,
}

/// GraphQL follows no rename.
async fn variables(project: &Project, number: u64) -> Result<Value> {
    let repo = Repo::of(project).await?;
    let (owner, name) = repo.full_name.split_once('/').unwrap_or_default();
    Ok(json!({ "owner": owner, "name": name, "number": number }))
}

pub(super) async fn threads(project: &Project, number: u64) -> Result<Vec<Thread>> {
    let mut listed: Vec<LineComment> =
        project.http.all(&at(project, &format!("pulls/{number}/comments"))).await?;
    if listed.is_empty() {
        return Ok(Vec::new());
    }
    let states = states(project, number).await?;
    listed.sort_by_key(|raw| raw.comment.id);
    let mut threads = BTreeMap::<u64, Vec<LineComment>>::new();
    for raw in listed {
        threads.entry(raw.in_reply_to_id.unwrap_or(raw.comment.id)).or_default().push(raw);
    }
    threads.retain(|_, thread| {
        !thread.iter().any(|raw| states.get(&raw.node_id).is_some_and(|it| it.is_resolved))
    });
    let comment = |raw: LineComment| {
        let id = format!("line-{}", raw.comment.id);
        let mut comment = Comment { id, path: Some(raw.path), line: raw.original_line, ..raw.comment.into() };
        // REST's time also moves when the review that holds it is submitted.
        if let Some(state) = states.get(&raw.node_id) {
            comment.changed_at = state.edited_at.unwrap_or(comment.written_at);
        }
        comment
    };
    let thread = |(id, thread): (u64, Vec<LineComment>)| Thread {
        id: id.to_string(),
        comments: thread.into_iter().map(comment).collect(),
    };
    Ok(threads.into_iter().map(thread).collect())
}

struct State {
    is_resolved: bool,
    edited_at: Option<DateTime<Utc>>,
}

/// A time that cannot be read must not pass for no edit.
fn edited_at(node: &Value) -> Option<DateTime<Utc>> {
    node["lastEditedAt"].as_str().map(|time| time.parse().unwrap_or_else(|_| Utc::now()))
}

fn nodes(list: &Value) -> impl Iterator<Item = &Value> {
    list["nodes"].as_array().into_iter().flatten()
}

/// By the node id of each comment in a thread.
async fn states(project: &Project, number: u64) -> Result<BTreeMap<String, State>> {
    let mut variables = variables(project, number).await?;
    let mut states = BTreeMap::new();
    for _ in 0..MOST_THREAD_PAGES {
        let page = project.http.graphql(THREADS, &variables, "/repository/pullRequest/reviewThreads").await?;
        for thread in nodes(&page) {
            for comment in nodes(&thread["comments"]) {
                let state =
                    State { is_resolved: thread["isResolved"] == true, edited_at: edited_at(comment) };
                states.insert(comment["id"].as_str().unwrap_or_default().to_owned(), state);
            }
        }
        if page["pageInfo"]["hasNextPage"] != true {
            break;
        }
        variables["after"] = page["pageInfo"]["endCursor"].clone();
    }
    Ok(states)
}

async fn events(project: &Project, number: u64) -> Result<Vec<Event>> {
    project.http.all(&at(project, &format!("issues/{number}/events"))).await
}

pub(super) async fn labellings(project: &Project, number: u64) -> Result<Vec<Labelling>> {
    let labelled = events(project, number).await?.into_iter().filter(|event| event.event == "labeled");
    let labelling = |event: Event| {
        Some(Labelling {
            id: event.id,
            label: event.label?.name,
            by: login(event.actor),
            at: event.created_at,
        })
    };
    Ok(labelled.filter_map(labelling).collect())
}

pub(super) async fn text_changed_at(project: &Project, number: u64) -> Result<Option<DateTime<Utc>>> {
    let variables = variables(project, number).await?;
    let edited = project.http.graphql(EDITED, &variables, "/repository/issueOrPullRequest").await?;
    let renamed = events(project, number).await?.into_iter().filter(|event| event.event == "renamed");
    Ok(renamed.map(|event| event.created_at).chain(edited_at(&edited)).max())
}

pub(super) async fn ejection(project: &Project, number: u64) -> Result<Option<Ejection>> {
    let events = events(project, number).await?;
    // A merge leaves the queue too.
    if events.iter().any(|event| event.event == "merged") {
        return Ok(None);
    }
    let last = events.iter().rfind(|event| event.event.ends_with("_merge_queue"));
    let removal = last.filter(|event| event.event == "removed_from_merge_queue");
    Ok(removal.map(|event| Ejection { id: event.id, reason: String::new() }))
}
