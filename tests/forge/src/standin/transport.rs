//! Git's smart HTTP and the LFS batch API, with each forge's words for a refusal.

use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use super::token::Token;
use super::world::{Repo, World};
use crate::backend::{git, password};
use crate::front::{Reply, Request};
use crate::{Kind, Person, Role};

const HOOKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/hooks");

/// Who it is, and their token unless they gave a password.
fn caller(world: &World, request: &Request) -> Option<(Person, Option<Token>)> {
    let login = String::from_utf8(
        BASE64_STANDARD.decode(request.header("authorization").strip_prefix("Basic ")?).ok()?,
    )
    .ok()?;
    let (_, secret) = login.split_once(':')?;
    let by_password = Person::ALL.into_iter().find(|person| secret == password(*person));
    let token = world.token(secret);
    Some((by_password.or(token.as_ref().map(Token::person))?, token))
}

pub(super) async fn serve(world: &Mutex<World>, request: Request) -> Reply {
    let (path, rest) = request.uri.path()[1..].split_once(".git/").unwrap();
    let Some((person, token)) = caller(&world.lock(), &request) else {
        return Reply::new(401, "HTTP Basic: Access denied")
            .with("www-authenticate", "Basic realm=\"forge\"");
    };
    let role = |repo: &Repo| token.as_ref().map_or(repo.role(person), |token| token.role(repo));
    let mut command = {
        let mut world = world.lock();
        let Some(id) = world.find(path).filter(|id| role(&world.repos[*id]) > Role::None) else {
            return Reply::new(404, "Repository not found.");
        };
        let is_upload = request.method == "PUT"
            || (rest.ends_with("/batch") && String::from_utf8_lossy(&request.body).contains("\"upload\""));
        if (is_upload || request.uri.to_string().contains("git-receive-pack"))
            && role(&world.repos[id]) < Role::Write
        {
            let words = match world.kind {
                Kind::GitHub => format!("Permission to {path}.git denied to {}.", person.login()),
                _ => "You are not allowed to push code to this project.".to_owned(),
            };
            return Reply::new(403, words).with("content-type", "text/plain");
        }
        if let Some(object) = rest.strip_prefix("info/lfs/") {
            return lfs(&mut world, id, object, &request)
                .with("content-type", "application/vnd.git-lfs+json");
        }
        let Repo { protected, rules, .. } = &world.repos[id];
        let protected: Vec<&str> =
            protected.iter().chain(rules.iter().map(|rule| &rule.0)).map(String::as_str).collect();
        let refusal = match world.kind {
            Kind::GitHub if !rules.is_empty() => "error: GH013: Repository rule violations found.",
            Kind::GitHub => {
                "error: GH006: Protected branch update failed. Changes must be made through a pull request."
            }
            _ => "GitLab: You are not allowed to push code to protected branches on this project.",
        };
        let mut command = tokio::process::Command::from(git(world.root.path()));
        command
            .args(["-c", &format!("core.hooksPath={HOOKS}"), "http-backend"])
            .env("GIT_PROJECT_ROOT", world.root.path());
        command.env("PROTECTED", protected.join(" ")).env("REFUSAL", refusal);
        if token.as_ref().is_some_and(|token| !token.has(&world, "workflows")) {
            command.env("KEEPS_WORKFLOWS", "1");
        }
        command.env("PATH_INFO", format!("/{}.git/{rest}", world.repos[id].path));
        command
    };
    command.envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", person.login()),
        ("REQUEST_METHOD", request.method.as_str()),
    ]);
    command.envs([
        ("QUERY_STRING", request.uri.query().unwrap_or("")),
        ("CONTENT_TYPE", request.header("content-type")),
    ]);
    command.envs([
        ("GIT_PROTOCOL", request.header("git-protocol")),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
    ]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let (mut input, body) = (child.stdin.take().unwrap(), request.body.clone());
    tokio::spawn(async move { input.write_all(&body).await });
    let output = child.wait_with_output().await.unwrap().stdout;
    if rest == "git-receive-pack" {
        world.lock().follow_branches();
    }
    let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let headers = str::from_utf8(&output[..end]).unwrap().lines().map(|line| line.split_once(": ").unwrap());
    headers.fold(Reply::new(200, &output[end + 4..]), |reply, header| match header {
        ("Status", status) => Reply { status: status[..3].parse().unwrap(), ..reply },
        (name, value) => reply.with(name, value),
    })
}

fn lfs(world: &mut World, id: usize, path: &str, request: &Request) -> Reply {
    let repo = &mut world.repos[id];
    match (request.method.as_str(), path.strip_prefix("objects/")) {
        ("POST", Some("batch")) => {
            let batch: Value = serde_json::from_slice(&request.body).unwrap();
            let (operation, mut objects) =
                (batch["operation"].as_str().unwrap(), batch["objects"].as_array().unwrap().clone());
            for object in &mut objects {
                let oid = object["oid"].as_str().unwrap();
                let href = format!("{}/{}.git/info/lfs/objects/{oid}", world.url, repo.path);
                match (operation, repo.lfs.contains_key(oid)) {
                    ("download", false) => {
                        object["error"] = json!({ "code": 404, "message": "Object does not exist" })
                    }
                    ("upload", true) => {}
                    _ => object["actions"] = json!({ operation: { "href": href } }),
                }
            }
            Reply::new(200, json!({ "objects": objects }).to_string())
        }
        ("GET", Some(oid)) if repo.lfs.contains_key(oid) => Reply::new(200, repo.lfs[oid].clone()),
        ("PUT", Some(oid)) if oid == hex::encode(Sha256::digest(&request.body)) => {
            repo.lfs.insert(oid.to_owned(), request.body.to_vec());
            Reply::new(200, "")
        }
        _ => Reply::new(404, "{}"),
    }
}
