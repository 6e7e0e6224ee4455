//! GitLab's REST API, as far as the product uses it.

mod talk;

use serde_json::{Value, json};

use super::call::{Call, message};
use super::world::{NoPull, Repo, Run, Topic, World, time};
use crate::front::Reply;
use crate::{Outcome, Person, Role};

/// Some of the commands that GitLab runs when it finds them at the start of a line.
const QUICK_ACTIONS: [&str; 5] = ["/merge", "/approve", "/close", "/assign", "/target_branch"];

fn not_found() -> Reply {
    message(404, "404 Not found")
}

fn user(person: Person) -> Value {
    json!({ "id": person as u64 + 1, "username": person.login(), "state": "active" })
}

fn project(repo: &Repo) -> Value {
    let import = match (repo.parent, repo.filling) {
        (None, _) => "none",
        (_, 0) => "finished",
        _ => "scheduled",
    };
    json!({
        "id": repo.id + 1, "path": repo.name(), "path_with_namespace": repo.path, "namespace": { "full_path": repo.owner() },
        "visibility": if repo.is_public { "public" } else { "private" },
        "archived": false, "default_branch": "main", "import_status": import,
        "builds_access_level": if repo.is_ci_off { "disabled" } else { "enabled" },
    })
}

/// A commit has one pipeline, with the id of its first run.
fn pipeline(world: &World, repo: &Repo, sha: &str) -> Option<Value> {
    let id = repo.runs.iter().find(|run| run.sha == sha)?.id;
    let has = |outcome| repo.runs_on(sha).iter().any(|run| run.outcome == outcome);
    let status = [(Outcome::Pending, "running"), (Outcome::Failed, "failed")]
        .into_iter()
        .find(|(outcome, _)| has(*outcome));
    let rest = if repo.workflows.iter().any(|(_, on, _)| on == sha) { "manual" } else { "success" };
    Some(json!({
        "id": id, "project_id": repo.id + 1, "sha": sha, "ref": "branch", "source": "push",
        "status": status.map_or(rest, |(_, status)| status),
        "web_url": format!("{}/{}/-/pipelines/{id}", world.url, repo.path),
    }))
}

fn job(run: &Run) -> Value {
    let status = ["running", "success", "failed"][run.outcome as usize];
    json!({ "id": run.id, "name": run.name, "status": status, "allow_failure": false })
}

/// Lists leave out `head_pipeline`.
fn topic(world: &World, repo: &Repo, topic: &Topic, is_single: bool) -> Value {
    let mut json = json!({
        "iid": topic.number, "project_id": repo.id + 1, "web_url": world.page_of(repo, topic), "title": topic.title,
        "description": Some(&topic.body).filter(|body| !body.is_empty()), "author": user(topic.author),
        "state": if topic.state == "open" { "opened" } else { topic.state },
        "labels": topic.labels, "created_at": time(topic.written_at), "updated_at": time(topic.changed_at),
    });
    let Some(pull) = &topic.pull else { return json };
    let more = json!({
        "source_project_id": pull.head + 1, "target_project_id": repo.id + 1, "source_branch": pull.branch,
        "target_branch": pull.base, "sha": pull.sha, "merge_commit_sha": pull.merged_as, "squash_commit_sha": null,
        "has_conflicts": pull.has_conflicts, "reviewers": topic.reviewers.iter().copied().map(user).collect::<Vec<_>>(),
    });
    json.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    if is_single {
        // Until the head has a pipeline, this is the one before.
        let newest =
            pipeline(world, repo, &pull.sha).or_else(|| pipeline(world, repo, &repo.runs.last()?.sha));
        json["head_pipeline"] = json!(newest);
    }
    json
}

fn note_quick_actions(world: &mut World, text: &str) {
    let plain = text.replace('\r', "").to_lowercase();
    let commands =
        plain.trim().lines().filter(|line| QUICK_ACTIONS.contains(&line.split(' ').next().unwrap()));
    world.complaints.extend(commands.map(|line| format!("the quick action {line} ran")));
}

/// As a runner writes it: each line has a time and a stream, and a long one is continued with `+`.
fn trace(log: &str) -> String {
    let stamp = "2024-01-02T03:04:05.123456Z";
    let line = |line: &str| {
        let (start, end) = line.split_at(line.floor_char_boundary(line.len() / 2));
        format!("{stamp} 01O {start}\n{stamp} 01O+{end}\n")
    };
    let mark = |edge: &str| format!("{stamp} 00O section_{edge}:1700000000:step_script\r\x1b[0K\n");
    mark("start") + &log.lines().map(line).collect::<String>() + &mark("end")
}

pub(super) fn route(world: &mut World, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    match (call.request.method.as_str(), path) {
        ("GET", ["user"]) => Ok(Some(Reply::json(200, user(Person::Bot)))),
        ("GET", ["personal_access_tokens", "self"]) => Ok(Some(Reply::json(
            200,
            json!({ "scopes": ["api"], "expires_at": call.token().expires.date_naive() }),
        ))),
        ("GET", ["users"]) => {
            let name = call.query("username");
            Ok(Some(
                call.page(
                    None,
                    Person::ALL.into_iter().filter(|person| Some(person.login()) == name).map(user),
                ),
            ))
        }
        (method, ["projects", name, rest @ ..]) => {
            let id = name.parse::<usize>().map_or_else(|_| world.find(name), |id| id.checked_sub(1));
            // A private fork is as closed to the upstream's members as to anyone.
            let id =
                id.filter(|id| world.repos.get(*id).is_some_and(|repo| repo.role(Person::Bot) > Role::None));
            let id = id.ok_or_else(|| message(404, "404 Project Not Found"))?;
            if method != "GET" {
                return write(world, id, call, rest);
            }
            let reply = read(world, &world.repos[id], call, rest);
            world.repos[id].filling = world.repos[id].filling.saturating_sub(1);
            reply
        }
        _ => Ok(None),
    }
}

fn read(world: &World, repo: &Repo, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    let topic_at = |list, number| {
        repo.topic(number, list == "merge_requests").map(|at| &repo.topics[at]).ok_or_else(not_found)
    };
    let sha_of = |id: &str| {
        repo.runs.iter().find(|run| run.id.to_string() == id).map(|run| &run.sha).ok_or_else(not_found)
    };
    Ok(Some(match *path {
        [] => Reply::json(200, project(repo)),
        ["forks"] if call.query("owned") == Some("true") => call.page(
            None,
            world
                .repos
                .iter()
                .filter(|fork| fork.parent == Some(repo.id) && fork.owner() == "bot")
                .map(project),
        ),
        ["repository", "branches", name] => {
            let sha = repo.tip(name).ok_or_else(|| message(404, "404 Branch Not Found"))?;
            let is_protected = repo.protected.iter().any(|branch| branch == name);
            let can_push = !is_protected && repo.role(Person::Bot) == Role::Write;
            Reply::json(
                200,
                json!({
                    "name": name, "commit": { "id": sha }, "protected": is_protected,
                    "can_push": can_push,
                }),
            )
        }
        ["members", "all", id] => {
            let person =
                Person::ALL.into_iter().find(|person| user(*person)["id"] == id.parse::<u64>().unwrap());
            let person = person.filter(|person| repo.role(*person) > Role::None).ok_or_else(not_found)?;
            Reply::json(
                200,
                json!({
                    "username": person.login(),
                    "access_level": if repo.role(person) == Role::Write { 30 } else { 20 },
                }),
            )
        }
        [list @ ("merge_requests" | "issues")] if call.query("state") == Some("opened") => {
            let since = call.query("updated_after");
            let fits = |each: &&Topic| each.pull.is_some() == (list != "issues") && each.is_open_since(since);
            call.page(None, repo.topics.iter().rev().filter(fits).map(|each| topic(world, repo, each, false)))
        }
        ["merge_requests"] if call.query("state").is_none_or(|state| state == "all") => {
            let branch = call.query("source_branch");
            let fits = |each: &&Topic| {
                each.pull.as_ref().is_some_and(|pull| branch.is_none_or(|branch| pull.branch == branch))
            };
            call.page(None, repo.topics.iter().rev().filter(fits).map(|each| topic(world, repo, each, false)))
        }
        ["issues"] => {
            let words = call.query("search").unwrap_or_default();
            let fits =
                |each: &&Topic| each.pull.is_none() && words.split(' ').all(|word| each.mentions(word));
            call.page(None, repo.topics.iter().rev().filter(fits).map(|each| topic(world, repo, each, false)))
        }
        [list @ ("merge_requests" | "issues"), number] => {
            Reply::json(200, topic(world, repo, topic_at(list, number)?, true))
        }
        ["pipelines", ..] if repo.is_ci_off => return Err(message(403, "403 Forbidden")),
        ["pipelines"] => call.page(None, pipeline(world, repo, call.query("sha").unwrap())),
        ["pipelines", id] => Reply::json(200, pipeline(world, repo, sha_of(id)?).unwrap()),
        ["pipelines", id, list @ ("jobs" | "bridges")] => {
            let (scope, runs) = (call.query("scope"), repo.runs_on(sha_of(id)?));
            let jobs = runs.into_iter().filter(|run| list == "jobs" && run.log.is_some()).map(job);
            call.page(None, jobs.filter(|job| scope.is_none_or(|scope| job["status"] == scope)))
        }
        ["repository", "commits", sha, "statuses"] => call.page(
            None,
            repo.runs_on(sha).into_iter().map(|run| {
                let mut status = job(run);
                (status["description"], status["pipeline_id"]) =
                    (json!(run.description), pipeline(world, repo, sha).unwrap()["id"].take());
                status
            }),
        ),
        ["jobs", id, "trace"] => {
            let log = repo
                .runs
                .iter()
                .find(|run| run.id.to_string() == id)
                .and_then(|run| run.log.as_ref())
                .ok_or_else(not_found)?;
            Reply::new(200, trace(log))
        }
        _ => return talk::read(repo, call, path),
    }))
}

fn write(world: &mut World, mut id: usize, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    if let ("POST", ["fork"]) = (call.request.method.as_str(), path) {
        let path = format!("bot/{}", call.text("path").unwrap_or(world.repos[id].name()));
        if world.find(&path).is_some()
            || world.find(&format!("bot/{}", call.text("name").unwrap_or(world.repos[id].name()))).is_some()
        {
            return Err(message(
                409,
                json!({ "name": ["has already been taken"], "path": ["has already been taken"] }),
            ));
        }
        let fork = world.create(path, Person::Bot, Some(id));
        world.repos[fork].filling = 1;
        return Ok(Some(Reply::json(201, project(&world.repos[fork]))));
    }
    if path.len() > 2 {
        return talk::write(world, id, call, path);
    }
    let (title, body) = (call.text("title"), call.text("description").unwrap_or_default());
    match title.map(|title| title.chars().count()) {
        None if call.request.method == "POST" => {
            return Err(Reply::json(400, json!({ "error": "title is missing" })));
        }
        Some(0) => return Err(message(400, json!({ "title": ["can't be blank"] }))),
        Some(256..) => {
            return Err(message(400, json!({ "title": ["is too long (maximum is 255 characters)"] })));
        }
        _ => {}
    }
    note_quick_actions(world, body);
    let (status, at) = match (call.request.method.as_str(), path) {
        ("POST", ["issues"]) => (201, world.add_topic(id, Person::Bot, title.unwrap(), body, None)),
        ("POST", ["merge_requests"]) => {
            // It is posted to the project that has the branch.
            let head = id;
            id = call.field("target_project_id").as_u64().map_or(id, |target| target as usize - 1);
            if world.repos[head].role(Person::Bot) < Role::Write {
                return Err(message(403, "403 Forbidden"));
            }
            let pull = world.new_pull(
                id,
                head,
                call.text("source_branch").unwrap(),
                call.text("target_branch").unwrap(),
            );
            let pull = pull.map_err(|why| match why {
                NoPull::Exists(number) => message(
                    409,
                    json!([format!(
                        "Another open merge request already exists for this source branch: !{number}"
                    )]),
                ),
                _ => message(400, json!({ "target_branch": ["does not exist"] })),
            })?;
            (201, world.add_topic(id, Person::Bot, title.unwrap(), body, Some(pull)))
        }
        ("PUT", ["merge_requests", number]) => {
            let repo = &mut world.repos[id];
            let at = repo.topic(number, true).ok_or_else(not_found)?;
            if repo.role(Person::Bot) < Role::Write && repo.topics[at].author != Person::Bot {
                return Err(message(403, "403 Forbidden"));
            }
            let topic = &mut repo.topics[at];
            topic.title = title.unwrap_or(&topic.title).to_owned();
            topic.body = call.text("description").unwrap_or(&topic.body).to_owned();
            topic
                .labels
                .extend(call.text("add_labels").into_iter().flat_map(|it| it.split(',')).map(str::to_owned));
            if let Some(ids) = call.field("reviewer_ids").as_array() {
                topic.reviewers =
                    Person::ALL.into_iter().filter(|it| ids.contains(&user(*it)["id"])).collect();
            }
            (200, at)
        }
        _ => return Ok(None),
    };
    world.follow_branches();
    Ok(Some(Reply::json(status, topic(world, &world.repos[id], &world.repos[id].topics[at], true))))
}
