//! Comments, reviews, labels and events, and the two questions that only GraphQL answers.

use serde_json::{Value, json};

use super::{custom, issue_at, not_found, pull, user};
use crate::front::Reply;
use crate::standin::call::{Call, message};
use crate::standin::world::{About, Happening, Note, Repo, World, time};
use crate::{Person, Role, Verdict};

fn note(repo: &Repo, note: &Note) -> Value {
    let association = if repo.role(note.author) == Role::Write { "COLLABORATOR" } else { "NONE" };
    let mut json = json!({
        "id": note.id, "node_id": format!("N_{}", note.id), "user": user(note.author), "body": note.body,
        "author_association": association,
    });
    if let About::Review(verdict) = note.about {
        json["submitted_at"] = time(note.written_at).into();
        json["state"] = match verdict {
            Verdict::Approve => "APPROVED",
            Verdict::RequestChanges => "CHANGES_REQUESTED",
            Verdict::Comment => "COMMENTED",
            Verdict::Draft => "PENDING",
        }
        .into();
        return json;
    }
    json["created_at"] = time(note.written_at).into();
    json["updated_at"] = time(note.changed_at).into();
    if let About::Line { path, line, thread } = &note.about {
        json["path"] = json!(path);
        json["original_line"] = json!(line);
        if *thread != note.id {
            json["in_reply_to_id"] = json!(thread);
        }
    }
    json
}

pub(super) fn read(repo: &Repo, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    let [kind @ ("pulls" | "issues"), number, list] = *path else { return Ok(None) };
    let topic = &repo.topics[issue_at(repo, number)?];
    let is_listed = |note: &&Note| match note.about {
        About::Topic => kind == "issues",
        About::Review(_) => list == "reviews",
        About::Line { .. } => (kind, list) == ("pulls", "comments"),
    };
    Ok(Some(match list {
        "reviews" | "comments" => {
            call.page(None, topic.notes.iter().filter(is_listed).map(|it| note(repo, it)))
        }
        "events" => {
            let events = topic.events.iter().filter_map(|event| {
                let mut json = match &event.what {
                    Happening::Labelled(name) => json!({ "event": "labeled", "label": { "name": name } }),
                    Happening::Queued => json!({ "event": "added_to_merge_queue" }),
                    Happening::Ejected => json!({ "event": "removed_from_merge_queue" }),
                    Happening::Edited => return None,
                };
                json["id"] = event.id.into();
                json["actor"] = user(event.by);
                json["created_at"] = time(event.at).into();
                Some(json)
            });
            call.page(None, events)
        }
        _ => return Ok(None),
    }))
}

pub(super) fn write(
    world: &mut World,
    id: usize,
    call: &Call<'_>,
    path: &[&str],
) -> Result<Option<Reply>, Reply> {
    let by = call.token().person();
    let note_id = world.next_id();
    let repo = &mut world.repos[id];
    let may_triage = call.token().role(repo) == Role::Write;
    let (at, about) = match (call.request.method.as_str(), path) {
        ("POST", ["issues", number, "comments"]) => (issue_at(repo, number)?, About::Topic),
        ("POST", ["pulls", number, "comments", first, "replies"]) => {
            let at = issue_at(repo, number)?;
            let is_first = |it: &&Note| it.id.to_string() == *first && it.thread() == Some(it.id);
            (at, repo.topics[at].notes.iter().find(is_first).ok_or_else(not_found)?.about.clone())
        }
        ("PATCH", ["issues", "comments", id]) => {
            let edited = repo.edit_note(id, call.text("body").unwrap()).ok_or_else(not_found)?;
            return Ok(Some(Reply::json(200, note(repo, &edited))));
        }
        ("POST", [_, _, "labels" | "requested_reviewers"]) if !may_triage => {
            return Err(message(403, "Must have admin rights to Repository."));
        }
        ("POST", ["issues", number, "labels"]) => {
            let at = issue_at(repo, number)?;
            let names: Vec<String> = serde_json::from_value(call.field("labels").clone()).unwrap();
            repo.topics[at].labels.extend(names.clone());
            return Ok(Some(Reply::json(200, names.iter().map(|name| json!({ "name": name })).collect())));
        }
        ("POST", ["pulls", number, "requested_reviewers"]) => {
            let at = issue_at(repo, number)?;
            for login in call.field("reviewers").as_array().unwrap() {
                let person =
                    Person::named(login.as_str().unwrap()).filter(|it| repo.role(*it) == Role::Write);
                match person
                    .ok_or_else(|| message(422, "Reviews may only be requested from collaborators."))?
                {
                    author if author == repo.topics[at].author => {
                        return Err(custom("Review cannot be requested from pull request author.".into()));
                    }
                    person => drop(repo.topics[at].reviewers.insert(person)),
                }
            }
            let repo = &world.repos[id];
            return Ok(Some(Reply::json(201, pull(world, repo, &repo.topics[at], false))));
        }
        _ => return Ok(None),
    };
    let added = repo.topics[at].add_note(note_id, by, call.text("body").unwrap(), about);
    Ok(Some(Reply::json(201, note(repo, &added))))
}

/// Each page has one thread, so that every list is paged.
pub(in crate::standin) fn graphql(world: &World, call: &Call<'_>) -> Reply {
    let query = call.text("query").unwrap();
    let variables = call.field("variables");
    let path = format!("{}/{}", variables["owner"].as_str().unwrap(), variables["name"].as_str().unwrap());
    let repo =
        world.find(&path).map(|id| &world.repos[id]).filter(|repo| call.token().role(repo) > Role::None);
    let Some(topic) =
        repo.and_then(|repo| repo.topics.iter().find(|topic| variables["number"] == topic.number))
    else {
        let error = json!({ "type": "NOT_FOUND", "message": "Could not resolve to a Repository." });
        return Reply::json(200, json!({ "data": { "repository": null }, "errors": [error] }));
    };
    let repository = if query.contains("reviewThreads") {
        let firsts: Vec<_> = topic.notes.iter().filter(|note| note.thread() == Some(note.id)).collect();
        let start = variables["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
        let thread = |first: &&Note| {
            let notes = topic.notes.iter().filter(|note| note.thread() == Some(first.id));
            let node = |note: &Note| {
                let edited = (note.changed_at > note.written_at).then(|| time(note.changed_at));
                json!({ "id": format!("N_{}", note.id), "lastEditedAt": edited })
            };
            let comments = json!({ "nodes": notes.map(node).collect::<Vec<_>>() });
            json!({ "isResolved": topic.resolved.contains(&first.id), "comments": comments })
        };
        let nodes: Vec<_> = firsts.get(start).map(thread).into_iter().collect();
        let page = json!({ "hasNextPage": start + 1 < firsts.len(), "endCursor": (start + 1).to_string() });
        json!({ "pullRequest": { "reviewThreads": { "pageInfo": page, "nodes": nodes } } })
    } else {
        assert!(query.contains("lastEditedAt"), "the stand-in does not know the query {query}");
        let edit = topic.events.iter().rfind(|event| matches!(event.what, Happening::Edited));
        json!({ "issueOrPullRequest": { "lastEditedAt": edit.map(|event| time(event.at)) } })
    };
    Reply::json(200, json!({ "data": { "repository": repository } }))
}
