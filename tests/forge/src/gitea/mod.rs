//! Real Gitea, driven through its API. Its pages hold three items, so that every list is paged.

mod runner;
mod server;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use self::server::Server;
use crate::backend::{Backend, NewReview, eventually, password};
use crate::front::{Reply, Request};
use crate::{Outcome, Person, PullView, Role, Verdict};

pub(crate) struct Gitea {
    url: String,
    client: reqwest::Client,
    token: String,
    runner: Mutex<runner::Runner>,
    _server: Server,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Gitea {
    pub async fn start(url: &str) -> Self {
        let root = url.to_owned();
        let server = tokio::task::spawn_blocking(move || Server::start(&root)).await.unwrap();
        #[allow(deprecated, reason = "ring is the provider that is built in")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A kept connection would belong to one of the two runtimes that use this client.
        let client = reqwest::Client::builder().unix_socket(server.socket()).pool_max_idle_per_host(0);
        let client =
            client.no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none()).build().unwrap();
        eventually("Gitea is up", || async { client.get(format!("{url}/api/healthz")).send().await.ok() })
            .await;

        let mut gitea = Self {
            url: url.to_owned(),
            client,
            token: String::new(),
            runner: Mutex::default(),
            _server: server,
        };
        for person in &Person::ALL[1..] {
            let (name, email) = (person.login(), format!("{}@example.test", person.login()));
            let user = json!({
                "username": name, "email": email, "password": password(*person),
                "must_change_password": false,
            });
            gitea.post(Person::Owner, "admin/users", user).await;
        }
        gitea.post(Person::Owner, "orgs", json!({ "username": "acme" })).await;
        // The scopes that the product's errors ask for, and no more.
        let token = json!({ "name": "bot", "scopes": ["write:repository", "write:issue", "read:user"] });
        gitea.token = text(&gitea.post(Person::Bot, "users/bot/tokens", token).await["sha1"]);
        gitea
    }

    async fn attempt(&self, by: Person, method: Method, path: &str, body: Value) -> Result<Value, String> {
        let request = self.client.request(method, format!("{}/api/v1/{path}", self.url));
        let response = request.basic_auth(by.login(), Some(password(by))).json(&body).send().await.unwrap();
        let (status, answer) = (response.status(), response.text().await.unwrap());
        status
            .is_success()
            .then(|| serde_json::from_str(&answer).unwrap_or_default())
            .ok_or(format!("{path}: {status} {answer}"))
    }

    async fn call(&self, by: Person, method: Method, path: &str, body: Value) -> Value {
        self.attempt(by, method, path, body).await.unwrap()
    }

    async fn post(&self, by: Person, path: &str, body: Value) -> Value {
        self.call(by, Method::POST, path, body).await
    }
}

#[async_trait]
impl Backend for Gitea {
    async fn serve(&self, mut request: Request) -> Reply {
        request.headers.remove("transfer-encoding");
        let forward = self.client.request(request.method, format!("{}{}", self.url, request.uri));
        let Ok(response) = forward.headers(request.headers).body(request.body).send().await else {
            return Reply::new(502, "");
        };
        let headers = response.headers().iter().filter(|(name, _)| *name != "transfer-encoding");
        let headers =
            headers.map(|(name, value)| (name.to_string(), value.to_str().unwrap().to_owned())).collect();
        Reply { status: response.status().as_u16(), headers, body: response.bytes().await.unwrap().into() }
    }

    fn token(&self) -> String {
        self.token.clone()
    }

    fn complaints(&self) -> Vec<String> {
        Vec::new()
    }

    fn set_quota(&self, _: u64, _: i64) {
        panic!("Gitea has no rate limit");
    }

    async fn create(&self, owner: Option<Person>, name: &str) -> String {
        let place = if owner.is_some() { "user/repos" } else { "orgs/acme/repos" };
        let fields = json!({ "name": name, "private": true, "default_branch": "main" });
        text(&self.post(owner.unwrap_or(Person::Owner), place, fields).await["full_name"])
    }

    async fn fork(&self, path: &str, by: Person, name: &str) -> String {
        text(&self.post(by, &format!("repos/{path}/forks"), json!({ "name": name })).await["full_name"])
    }

    async fn set_role(&self, path: &str, person: Person, role: Role) {
        if role == Role::Own {
            let teams = self.call(Person::Owner, Method::GET, "orgs/acme/teams", Value::Null).await;
            let member = format!("teams/{}/members/{}", teams[0]["id"], person.login());
            self.call(Person::Owner, Method::PUT, &member, Value::Null).await;
            return;
        }
        let method = if role == Role::None { Method::DELETE } else { Method::PUT };
        let fields = json!({ "permission": if role == Role::Write { "write" } else { "read" } });
        self.call(Person::Owner, method, &format!("repos/{path}/collaborators/{}", person.login()), fields)
            .await;
    }

    async fn make_public(&self, path: &str) {
        let fields = json!({ "private": false });
        self.attempt(Person::Owner, Method::PATCH, &format!("repos/{path}"), fields).await.unwrap();
    }

    async fn protect(&self, path: &str, branch: &str) {
        self.post(Person::Owner, &format!("repos/{path}/branch_protections"), json!({ "rule_name": branch }))
            .await;
    }

    async fn notice(&self, path: &str, branch: &str, sha: &str) {
        let get = |path: String| async move {
            self.attempt(Person::Owner, Method::GET, &path, Value::Null).await.ok()
        };
        let shows = || async {
            get(format!("repos/{path}")).await.filter(|repo| repo["empty"] == false)?;
            get(format!("repos/{path}/branches/{}", branch.replace('#', "%23")))
                .await
                .filter(|found| found["commit"]["id"] == sha)
        };
        eventually("Gitea has noticed the push", shows).await;
    }

    async fn open_pull(&self, path: &str, by: Person, head: &str, branch: &str, title: &str) -> u64 {
        let head = if head == path {
            branch.to_owned()
        } else {
            format!("{}:{branch}", head.split('/').next().unwrap())
        };
        let fields = json!({ "title": title, "head": head, "base": "main" });
        self.post(by, &format!("repos/{path}/pulls"), fields).await["number"].as_u64().unwrap()
    }

    async fn pulls(&self, path: &str) -> Vec<PullView> {
        let mut pulls = Vec::new();
        for page in 1.. {
            let list = self
                .call(
                    Person::Owner,
                    Method::GET,
                    &format!("repos/{path}/pulls?state=all&page={page}"),
                    Value::Null,
                )
                .await;
            let Some(list) = list.as_array().filter(|list| !list.is_empty()) else { break };
            pulls.extend(list.iter().map(|pull| PullView {
                number: pull["number"].as_u64().unwrap(),
                url: text(&pull["html_url"]),
                state: match (pull["merged"] == true, pull["state"] == "open") {
                    (true, _) => "merged",
                    (false, true) => "open",
                    (false, false) => "closed",
                },
                title: text(&pull["title"]),
                body: text(&pull["body"]),
                author: text(&pull["user"]["login"]),
                base: text(&pull["base"]["ref"]),
                head: text(&pull["head"]["repo"]["full_name"]),
                branch: text(&pull["head"]["label"]),
                sha: text(&pull["head"]["sha"]),
            }));
        }
        pulls
    }

    async fn review(&self, path: &str, number: u64, review: NewReview<'_>) {
        let event = if review.verdict == Verdict::Approve { "APPROVED" } else { "REQUEST_CHANGES" };
        let comments = review
            .comments
            .iter()
            .map(|(file, line, body)| json!({ "path": file, "new_position": line, "body": body }));
        let fields = json!({ "event": event, "body": review.body, "comments": comments.collect::<Vec<_>>() });
        self.post(review.by, &format!("repos/{path}/pulls/{number}/reviews"), fields).await;
    }

    async fn merge(&self, path: &str, number: u64) {
        let path = format!("repos/{path}/pulls/{number}/merge");
        let merge = || async {
            match self.attempt(Person::Owner, Method::POST, &path, json!({ "Do": "merge" })).await {
                Err(refusal) if refusal.contains("try again later") => None,
                other => Some(other.unwrap()),
            }
        };
        eventually("Gitea has checked the pull request for conflicts", merge).await;
    }

    async fn close(&self, path: &str, number: u64) {
        self.call(
            Person::Owner,
            Method::PATCH,
            &format!("repos/{path}/pulls/{number}"),
            json!({ "state": "closed" }),
        )
        .await;
    }

    async fn status(&self, path: &str, sha: &str, name: &str, outcome: Outcome, description: &str) {
        let state = ["pending", "success", "failure"][outcome as usize];
        let fields = json!({ "context": name, "state": state, "description": description });
        self.post(Person::Owner, &format!("repos/{path}/statuses/{sha}"), fields).await;
    }

    fn workflow(&self) -> Option<(&'static str, &'static str)> {
        Some(runner::WORKFLOW)
    }

    async fn finish_job(&self, path: &str, sha: &str, passed: bool, log: &str) {
        self.run_job(path, sha, passed, log).await;
    }

    async fn file_issue(&self, path: &str, by: Person, title: &str, body: &str) -> u64 {
        self.post(by, &format!("repos/{path}/issues"), json!({ "title": title, "body": body })).await["number"].as_u64().unwrap()
    }

    async fn comment(&self, path: &str, number: u64, _: bool, by: Person, body: &str) {
        self.post(by, &format!("repos/{path}/issues/{number}/comments"), json!({ "body": body })).await;
    }
}
