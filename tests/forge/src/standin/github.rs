//! GitHub's REST API, as far as the product uses it.

use serde_json::{Value, json};

use super::call::{Call, message};
use super::world::{About, NoPull, Repo, Run, Topic, World};
use crate::front::{Reply, Request};
use crate::{Outcome, Person, Role, Verdict};

fn not_found() -> Reply {
    Reply::json(
        404,
        json!({ "message": "Not Found", "documentation_url": "https://docs.github.com/rest", "status": "404" }),
    )
}

fn invalid(error: Value) -> Reply {
    Reply::json(422, json!({ "message": "Validation Failed", "errors": [error] }))
}

fn custom(words: String) -> Reply {
    invalid(json!({ "resource": "PullRequest", "code": "custom", "message": words }))
}

fn user(person: Person) -> Value {
    json!({ "login": person.login(), "id": person as u64 + 1, "type": "User" })
}

fn repository(repo: &Repo) -> Value {
    json!({
        "id": repo.id + 1, "name": repo.name(), "full_name": repo.path, "owner": { "login": repo.owner() },
        "private": !repo.is_public, "fork": repo.parent.is_some(), "archived": false, "default_branch": "main",
    })
}

fn issue(world: &World, repo: &Repo, topic: &Topic) -> Value {
    let mut issue = json!({
        "number": topic.number, "html_url": world.page_of(repo, topic), "title": topic.title, "user": user(topic.author),
        "body": Some(&topic.body).filter(|body| !body.is_empty()),
        "state": if topic.state == "open" { "open" } else { "closed" },
    });
    if topic.pull.is_some() {
        issue["pull_request"] = json!({ "html_url": issue["html_url"] });
    }
    issue
}

fn pull(world: &World, repo: &Repo, topic: &Topic) -> Value {
    let (mut json, pull) = (issue(world, repo, topic), topic.pull.as_ref().unwrap());
    let side = |repo: &Repo, branch: &str, sha: &str| {
        json!({
            "label": format!("{}:{branch}", repo.owner()), "ref": branch, "sha": sha,
            "repo": repository(repo),
        })
    };
    json.as_object_mut().unwrap().remove("pull_request");
    json["head"] = side(&world.repos[pull.head], &pull.branch, &pull.sha);
    json["base"] = side(repo, &pull.base, &repo.tip(&pull.base).unwrap());
    json["merged_at"] = json!(pull.merged_as.as_ref().map(|_| "2024-01-02T03:04:05Z"));
    // Before the merge, this is the trial merge.
    json["merge_commit_sha"] = json!(pull.merged_as.clone().unwrap_or_else(|| "e".repeat(40)));
    json
}

/// The title and body of a request, within GitHub's limits.
fn texts<'a>(call: &'a Call<'_>, needs_title: bool) -> Result<(Option<&'a str>, &'a str), Reply> {
    let (title, body) = (call.text("title"), call.text("body").unwrap_or_default());
    if title.map_or(needs_title, str::is_empty) {
        return Err(invalid(json!({ "resource": "Issue", "code": "missing_field", "field": "title" })));
    }
    for (name, text, max) in [("title", title.unwrap_or_default(), 256), ("body", body, 65536)] {
        if text.chars().count() > max {
            return Err(custom(format!("{name} is too long (maximum is {max} characters)")));
        }
    }
    Ok((title, body))
}

pub(super) fn route(world: &mut World, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    let visible = |world: &World, path: &str| {
        world.find(path).filter(|id| world.repos[*id].role(Person::Bot) > Role::None)
    };
    match (call.request.method.as_str(), path) {
        ("GET", ["user"]) => Ok(Some(Reply::json(200, user(Person::Bot)))),
        ("GET", ["search", "issues"]) => {
            let terms: Vec<&str> = call.query("q").unwrap().split(' ').collect();
            let (qualifiers, words): (Vec<&str>, Vec<&str>) =
                terms.iter().partition(|term| term.contains(':') && !term.starts_with('"'));
            if !qualifiers.contains(&"is:issue") {
                return Err(message(422, "Query must include 'is:issue' or 'is:pull-request'"));
            }
            let repos = qualifiers
                .iter()
                .filter_map(|term| visible(world, term.strip_prefix("repo:")?))
                .map(|id| &world.repos[id]);
            let topics = repos.flat_map(|repo| repo.topics.iter().map(move |topic| (repo, topic)));
            let found = topics.filter(|(_, topic)| {
                topic.pull.is_none() && words.iter().all(|word| topic.mentions(word.trim_matches('"')))
            });
            Ok(Some(call.page(Some("items"), found.map(|(repo, topic)| issue(world, repo, topic)))))
        }
        (method, ["repos", owner, name, rest @ ..]) => {
            let id = visible(world, &format!("{owner}/{name}")).ok_or_else(not_found)?;
            if let ("GET", ["branches", _], 1..) = (method, rest, world.repos[id].filling) {
                world.repos[id].filling -= 1;
                return Err(message(404, "Branch not found"));
            }
            if method == "GET" {
                read(world, &world.repos[id], call, rest)
            } else {
                write(world, id, call, rest)
            }
        }
        _ => Ok(None),
    }
}

fn read(world: &World, repo: &Repo, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    let pull_at = |number| repo.topic(number, true).map(|at| &repo.topics[at]).ok_or_else(not_found);
    let issue_at =
        |number| repo.topic(number, false).map_or_else(|| pull_at(number), |at| Ok(&repo.topics[at]));
    let may_push = repo.role(Person::Bot) == Role::Write;
    Ok(Some(match path {
        [] => {
            let mut json = repository(repo);
            json["permissions"] = json!({ "admin": repo.owner() == "bot", "push": may_push, "pull": true });
            Reply::json(200, json)
        }
        ["branches", name] => {
            let sha = repo.tip(name).ok_or_else(|| message(404, "Branch not found"))?;
            let is_protected = repo.protected.iter().any(|branch| branch == name);
            Reply::json(
                200,
                json!({
                    "name": name, "commit": { "sha": sha }, "protected": is_protected,
                    "protection": { "enabled": is_protected },
                }),
            )
        }
        ["rules", "branches", _] => call.page(None, []),
        ["collaborators", _, "permission"] if !may_push => {
            return Err(message(403, "Must have push access to view collaborator permission."));
        }
        ["collaborators", login, "permission"] => {
            let person =
                Person::ALL.into_iter().find(|person| person.login() == *login).ok_or_else(not_found)?;
            let level = ["none", "read", "write"][repo.role(person) as usize];
            Reply::json(200, json!({ "permission": level, "role_name": level, "user": user(person) }))
        }
        ["pulls"] => {
            // A `head` without an owner is ignored.
            let (state, head) =
                (call.query("state").unwrap_or("open"), call.query("head").filter(|head| head.contains(':')));
            let pulls = repo
                .topics
                .iter()
                .rev()
                .filter(|topic| topic.pull.is_some())
                .map(|topic| pull(world, repo, topic));
            call.page(
                None,
                pulls.filter(|pull| {
                    (state == "all" || pull["state"] == state)
                        && head.is_none_or(|head| pull["head"]["label"] == head)
                }),
            )
        }
        ["pulls", number] => Reply::json(200, pull(world, repo, pull_at(number)?)),
        ["pulls", number, list @ ("reviews" | "comments")] | ["issues", number, list @ "comments"] => {
            let topic = if path[0] == "pulls" { pull_at(number) } else { issue_at(number) }?;
            let notes = topic.notes.iter().filter_map(|note| {
                let mut json = match (&note.about, path[0], *list) {
                    (About::Topic, "issues", _) => json!({}),
                    (About::Review(verdict), _, "reviews") => json!({
                        "state": if *verdict == Verdict::Approve { "APPROVED" } else { "CHANGES_REQUESTED" },
                        "html_url": format!("{}#pullrequestreview-{}", world.page_of(repo, topic), note.id),
                    }),
                    (About::Line { review, path, line }, "pulls", "comments") => {
                        json!({
                            "pull_request_review_id": review, "path": path, "line": line,
                            "original_line": line,
                        })
                    }
                    _ => return None,
                };
                (json["id"], json["user"], json["body"]) =
                    (note.id.into(), user(note.author), json!(note.body));
                Some(json)
            });
            call.page(None, notes)
        }
        ["issues"] if call.query("state") == Some("all") => {
            call.page(None, repo.topics.iter().rev().map(|topic| issue(world, repo, topic)))
        }
        ["issues", number] => Reply::json(200, issue(world, repo, issue_at(number)?)),
        ["commits", sha, "status"] => {
            let statuses = repo.runs_on(sha).into_iter().filter(|run| run.log.is_none()).map(|run| {
                let state = ["pending", "success", "failure"][run.outcome as usize];
                json!({
                    "id": run.id, "context": run.name, "state": state,
                    "description": run.description, "target_url": null,
                })
            });
            call.page(Some("statuses"), statuses)
        }
        ["commits", sha, "check-runs"] if call.query("filter").is_none_or(|filter| filter == "latest") => {
            let jobs = repo.runs_on(sha).into_iter().filter(|run| run.log.is_some());
            call.page(Some("check_runs"), jobs.map(|run| check_run(world, repo, run)))
        }
        ["actions", "jobs", id, "logs"] => {
            Reply::new(302, "").with("location", format!("{}/storage/{id}?sig=signed", world.url))
        }
        _ => return Ok(None),
    }))
}

fn check_run(world: &World, repo: &Repo, run: &Run) -> Value {
    json!({
        "id": run.id, "name": run.name, "head_sha": run.sha, "status": "completed", "app": { "slug": "github-actions" },
        "conclusion": if run.outcome == Outcome::Passed { "success" } else { "failure" },
        "html_url": format!("{}/{}/actions/runs/1/job/{}", world.url, repo.path, run.id),
        "output": { "title": null, "summary": null, "text": null, "annotations_count": 0 },
    })
}

/// Where a log's redirect leads. Each line starts with its time.
pub(super) fn stored_log(world: &World, id: &str, request: &Request) -> Reply {
    let run = world.repos.iter().flat_map(|repo| &repo.runs).find(|run| run.id.to_string() == id);
    match run.and_then(|run| run.log.as_ref()).filter(|_| request.uri.query() == Some("sig=signed")) {
        Some(log) => Reply::new(
            200,
            log.lines()
                .fold("\u{feff}".to_owned(), |all, line| all + "2024-01-02T03:04:05.1234567Z " + line + "\n"),
        ),
        None => Reply::new(404, "<?xml version=\"1.0\"?><Error><Code>BlobNotFound</Code></Error>"),
    }
}

fn write(world: &mut World, id: usize, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    let (status, at) = match (call.request.method.as_str(), path) {
        ("POST", ["forks"]) => {
            let existing =
                world.repos.iter().position(|repo| repo.parent == Some(id) && repo.owner() == "bot");
            let fork = existing.unwrap_or_else(|| {
                let path = format!("bot/{}", world.repos[id].name());
                let fork = world.create(
                    if world.find(&path).is_some() { path + "-1" } else { path },
                    Person::Bot,
                    Some(id),
                );
                world.repos[fork].filling = 1;
                fork
            });
            return Ok(Some(Reply::json(202, repository(&world.repos[fork]))));
        }
        ("POST", ["issues"]) => {
            let (title, body) = texts(call, true)?;
            (201, world.add_topic(id, Person::Bot, title.unwrap(), body, None))
        }
        ("POST", ["pulls"]) => {
            let ((title, body), source, base) =
                (texts(call, true)?, call.text("head").unwrap(), call.text("base").unwrap());
            let (owner, branch) = source.split_once(':').unwrap_or((world.repos[id].owner(), source));
            let bad = |field: &str| {
                invalid(json!({ "resource": "PullRequest", "field": field, "code": "invalid" }))
            };
            let head = world
                .repos
                .iter()
                .find(|repo| repo.owner() == owner && (repo.id == id || repo.parent == Some(id)));
            let pull = world.new_pull(id, head.ok_or_else(|| bad("head"))?.id, branch, base).map_err(
                |why| match why {
                    NoPull::NoHead => bad("head"),
                    NoPull::NoBase => bad("base"),
                    NoPull::NoCommits => custom(format!("No commits between {base} and {branch}")),
                    NoPull::Exists(_) => {
                        custom(format!("A pull request already exists for {owner}:{branch}."))
                    }
                },
            )?;
            (201, world.add_topic(id, Person::Bot, title.unwrap(), body, Some(pull)))
        }
        ("PATCH", ["pulls", number]) => {
            let (repo, (title, body)) = (&mut world.repos[id], texts(call, false)?);
            let at = repo.topic(number, true).ok_or_else(not_found)?;
            if repo.role(Person::Bot) < Role::Write && repo.topics[at].author != Person::Bot {
                return Err(message(403, "Resource not accessible by personal access token"));
            }
            let topic = &mut repo.topics[at];
            (topic.title, topic.body) = (title.unwrap_or(&topic.title).to_owned(), body.to_owned());
            (200, at)
        }
        _ => return Ok(None),
    };
    world.follow_branches();
    let (repo, topic) = (&world.repos[id], &world.repos[id].topics[at]);
    Ok(Some(Reply::json(
        status,
        if topic.pull.is_some() { pull(world, repo, topic) } else { issue(world, repo, topic) },
    )))
}
