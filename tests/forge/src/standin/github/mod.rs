//! GitHub's REST API, as far as the product uses it.

mod app;
mod checks;
mod description;
mod talk;

use serde_json::{Value, json};

pub(super) use self::app::{App, ID as APP_ID, wants_claim};
pub(super) use self::checks::stored_log;
pub(super) use self::description::Operation;
pub(super) use self::talk::graphql;
use super::call::{Call, message};
use super::token::Class;
use super::world::{NoPull, Repo, Topic, World, run, time};
use crate::front::Reply;
use crate::{Person, Role};

fn forbidden() -> Reply {
    message(403, "Resource not accessible by this token")
}

/// A pull request is an issue too.
fn issue_at(repo: &Repo, number: &str) -> Result<usize, Reply> {
    repo.topic(number, false).or(repo.topic(number, true)).ok_or_else(not_found)
}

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
    json!({ "login": person.login(), "id": person as u64 + 1, "type": if person == Person::App { "Bot" } else { "User" } })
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
        "labels": topic.labels.iter().map(|name| json!({ "name": name })).collect::<Vec<_>>(),
        "created_at": time(topic.written_at), "updated_at": time(topic.changed_at),
    });
    if topic.pull.is_some() {
        issue["pull_request"] = json!({ "html_url": issue["html_url"] });
    }
    issue
}

/// Lists leave out `mergeable`.
fn pull(world: &World, repo: &Repo, topic: &Topic, is_single: bool) -> Value {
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
    json["draft"] = pull.is_draft.into();
    if is_single {
        json["mergeable"] = json!(!pull.has_conflicts);
    }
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
    if wants_claim(path) {
        return app::route(world, call, path);
    }
    let token = call.token();
    let visible =
        |world: &World, path: &str| world.find(path).filter(|id| token.role(&world.repos[*id]) > Role::None);
    match (call.request.method.as_str(), path) {
        ("GET", ["user"]) => {
            let expiry = token.expires.format("%Y-%m-%d %H:%M:%S UTC");
            let reply =
                Reply::json(200, user(Person::Bot)).with("github-authentication-token-expiration", expiry);
            match token.class {
                Class::Classic if token.has(world, "workflows") => {
                    Ok(Some(reply.with("x-oauth-scopes", "repo, workflow")))
                }
                Class::Classic => Ok(Some(reply.with("x-oauth-scopes", "repo"))),
                Class::FineGrained { .. } => Ok(Some(reply)),
                Class::Installation { .. } => Err(forbidden()),
            }
        }
        ("GET", ["users", login]) => {
            Ok(Some(Reply::json(200, user(Person::named(login).ok_or_else(not_found)?))))
        }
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
    let may_push = call.token().role(repo) == Role::Write;
    Ok(Some(match path {
        [] => {
            let mut json = repository(repo);
            json["permissions"] = json!({ "admin": repo.owner() == "bot", "push": may_push, "pull": true });
            if call.token().person() == Person::App {
                json["permissions"] = json!({ "admin": false, "push": false, "pull": false });
            }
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
        ["rules", "branches", name] => {
            let rules = repo.rules.iter().filter(|(branch, _)| branch == name);
            call.page(None, rules.map(|(_, rule)| json!({ "type": rule })))
        }
        ["collaborators", _, "permission"] if !may_push => {
            return Err(message(403, "Must have push access to view collaborator permission."));
        }
        ["collaborators", login, "permission"] => {
            let person = Person::named(login).ok_or_else(not_found)?;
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
                .map(|topic| pull(world, repo, topic, false));
            call.page(
                None,
                pulls.filter(|pull| {
                    (state == "all" || pull["state"] == state)
                        && head.is_none_or(|head| pull["head"]["label"] == head)
                }),
            )
        }
        ["pulls", number] => Reply::json(200, pull(world, repo, pull_at(number)?, true)),
        ["issues"] if call.query("state") == Some("all") => {
            call.page(None, repo.topics.iter().rev().map(|topic| issue(world, repo, topic)))
        }
        ["issues"] => {
            let since = call.query("since");
            let changed = repo.topics.iter().rev().filter(|topic| topic.is_open_since(since));
            call.page(None, changed.map(|topic| issue(world, repo, topic)))
        }
        ["issues", number] => Reply::json(200, issue(world, repo, &repo.topics[issue_at(repo, number)?])),
        ["commits" | "actions", ..] => return checks::read(world, repo, call, path),
        _ => return talk::read(repo, call, path),
    }))
}

fn write(world: &mut World, id: usize, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    let by = call.token().person();
    let (status, at) = match (call.request.method.as_str(), path) {
        ("POST", ["merge-upstream"]) => {
            let fork = &world.repos[id];
            let upstream = world.repos[fork.parent.unwrap()].dir.to_str().unwrap();
            run(&fork.dir, &["fetch", upstream, &format!("{0}:{0}", call.text("branch").unwrap())]);
            return Ok(Some(Reply::json(200, json!({ "merge_type": "fast-forward" }))));
        }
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
            (201, world.add_topic(id, by, title.unwrap(), body, None))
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
            let mut pull = world.new_pull(id, head.ok_or_else(|| bad("head"))?.id, branch, base).map_err(
                |why| match why {
                    NoPull::NoHead => bad("head"),
                    NoPull::NoBase => bad("base"),
                    NoPull::NoCommits => custom(format!("No commits between {base} and {branch}")),
                    NoPull::Exists(_) => {
                        custom(format!("A pull request already exists for {owner}:{branch}."))
                    }
                },
            )?;
            pull.is_draft = *call.field("draft") == true;
            (201, world.add_topic(id, by, title.unwrap(), body, Some(pull)))
        }
        ("PATCH", ["pulls", number]) => {
            let (repo, (title, body)) = (&mut world.repos[id], texts(call, false)?);
            let at = repo.topic(number, true).ok_or_else(not_found)?;
            if call.token().role(repo) < Role::Write && repo.topics[at].author != by {
                return Err(forbidden());
            }
            let topic = &mut repo.topics[at];
            (topic.title, topic.body) = (title.unwrap_or(&topic.title).to_owned(), body.to_owned());
            (200, at)
        }
        _ => return talk::write(world, id, call, path),
    };
    world.follow_branches();
    let (repo, topic) = (&world.repos[id], &world.repos[id].topics[at]);
    Ok(Some(Reply::json(
        status,
        if topic.pull.is_some() { pull(world, repo, topic, true) } else { issue(world, repo, topic) },
    )))
}
