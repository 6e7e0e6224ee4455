//! Notes, discussions, verdicts and label events.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{not_found, note_quick_actions, user};
use crate::front::Reply;
use crate::standin::call::Call;
use crate::standin::world::{About, Happening, Note, Repo, Topic, World, time};
use crate::{Person, Verdict};

fn note(topic: &Topic, note: &Note) -> Value {
    let mut json = json!({
        "id": note.id, "type": null, "body": note.body, "author": user(note.author), "system": false,
        "internal": false, "resolvable": false,
        "created_at": time(note.written_at), "updated_at": time(note.changed_at),
    });
    if let About::Line { path, line, thread } = &note.about {
        json["type"] = "DiffNote".into();
        json["position"] = json!({ "new_path": path, "old_path": path, "new_line": line, "old_line": null });
        json["resolvable"] = true.into();
        json["resolved"] = topic.resolved.contains(thread).into();
    }
    json
}

/// People's and the system's, oldest first.
fn notes(topic: &Topic) -> Vec<Value> {
    let system = |id: u64, by: Person, at, body: &str| {
        json!({
            "id": id, "type": null, "body": body, "author": user(by), "system": true,
            "created_at": time(at), "updated_at": time(at),
        })
    };
    let mut all = Vec::new();
    for each in &topic.notes {
        all.extend((!each.body.is_empty()).then(|| note(topic, each)));
        let verdict = match each.about {
            About::Review(Verdict::Approve) => "approved this merge request",
            About::Review(Verdict::RequestChanges) => "requested changes",
            _ => continue,
        };
        all.push(system(each.id + 1, each.author, each.written_at, verdict));
    }
    for event in &topic.events {
        let body = match event.what {
            Happening::Labelled(_) => continue,
            Happening::Edited => "changed the description",
            Happening::Queued => "started a merge train",
            Happening::Ejected => {
                "removed this merge request from the merge train because the pipeline did not succeed. \
                 [Learn more](/help)."
            }
        };
        all.push(system(event.id, event.by, event.at, body));
    }
    all.sort_by_key(|note| note["id"].as_u64());
    all
}

fn verdicts(topic: &Topic) -> BTreeMap<Person, Verdict> {
    let verdict = |note: &Note| match note.about {
        About::Review(verdict) if verdict != Verdict::Comment => Some((note.author, verdict)),
        _ => None,
    };
    topic.notes.iter().filter_map(verdict).collect()
}

pub(super) fn read(repo: &Repo, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    let [kind @ ("merge_requests" | "issues"), number, list] = *path else { return Ok(None) };
    let topic = &repo.topics[repo.topic(number, kind == "merge_requests").ok_or_else(not_found)?];
    Ok(Some(match (kind, list) {
        (_, "notes") if call.query("order_by").is_none_or(|by| by == "created_at") => {
            let mut all = notes(topic);
            if call.query("sort") != Some("asc") {
                all.reverse();
            }
            call.page(None, all)
        }
        (_, "discussions") => {
            let mut discussions = BTreeMap::<u64, Vec<Value>>::new();
            for each in &topic.notes {
                discussions.entry(each.thread().unwrap_or(each.id)).or_default().push(note(topic, each));
            }
            let discussion = |(id, notes): (u64, Vec<Value>)| json!({ "id": format!("{id:040}"), "individual_note": notes[0]["type"].is_null(), "notes": notes });
            call.page(None, discussions.into_iter().map(discussion))
        }
        (_, "resource_label_events") => {
            let events = topic.events.iter().filter_map(|event| match &event.what {
                Happening::Labelled(name) => Some(json!({
                    "id": event.id, "user": user(event.by), "created_at": time(event.at), "action": "add",
                    "label": { "name": name },
                })),
                _ => None,
            });
            call.page(None, events)
        }
        ("merge_requests", "reviewers") => {
            let reviewer = |(person, verdict)| {
                let state = if verdict == Verdict::Approve { "approved" } else { "requested_changes" };
                json!({ "user": user(person), "state": state })
            };
            call.page(None, verdicts(topic).into_iter().map(reviewer))
        }
        ("merge_requests", "approvals") => {
            let approvers = verdicts(topic).into_iter().filter(|(_, verdict)| *verdict == Verdict::Approve);
            let approvers: Vec<_> = approvers.map(|(person, _)| json!({ "user": user(person) })).collect();
            Reply::json(200, json!({ "approved_by": approvers }))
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
    let [kind @ ("merge_requests" | "issues"), number, rest @ ..] = path else { return Ok(None) };
    let body = call.text("body").unwrap();
    note_quick_actions(world, body);
    let note_id = world.next_id();
    let repo = &mut world.repos[id];
    let at = repo.topic(number, *kind == "merge_requests").ok_or_else(not_found)?;
    let about = match (call.request.method.as_str(), rest) {
        ("POST", ["notes"]) => About::Topic,
        ("POST", ["discussions", id, "notes"]) => {
            let first = repo.topics[at].notes.iter().find(|note| format!("{:040}", note.id) == *id);
            first.ok_or_else(not_found)?.about.clone()
        }
        ("PUT", ["notes", id]) => {
            let edited = repo.edit_note(id, body).ok_or_else(not_found)?;
            return Ok(Some(Reply::json(200, note(&repo.topics[at], &edited))));
        }
        _ => return Ok(None),
    };
    let added = repo.topics[at].add_note(note_id, Person::Bot, body, about);
    Ok(Some(Reply::json(201, note(&repo.topics[at], &added))))
}
