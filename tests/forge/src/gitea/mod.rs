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
use crate::standin::StandIn;
use crate::{IssueView, Outcome, Person, PullView, Role, Verdict};

pub(crate) struct Gitea {
    url: String,
    client: reqwest::Client,
    token: String,
    runner: Mutex<runner::Runner>,
    server: Server,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// One field of each item in a list.
fn each(list: &Value, field: &str) -> Vec<String> {
    list.as_array().into_iter().flatten().map(|item| text(&item[field])).collect()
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

        // The first to sign up is the admin.
        let name = Person::Owner.login();
        let secret = password(Person::Owner);
        let form = format!("user_name={name}&email={name}@example.test&password={secret}&retype={secret}");
        let sign_up = client.post(format!("{url}/user/sign_up")).body(form);
        sign_up.header("content-type", "application/x-www-form-urlencoded").send().await.unwrap();

        let mut gitea =
            Self { url: url.to_owned(), client, token: String::new(), runner: Mutex::default(), server };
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

    async fn get(&self, path: &str) -> Value {
        self.call(Person::Owner, Method::GET, path, Value::Null).await
    }

    async fn list(&self, path: &str) -> Vec<Value> {
        let mut all = Vec::new();
        for page in 1.. {
            match self.get(&format!("{path}page={page}")).await {
                Value::Array(items) if !items.is_empty() => all.extend(items),
                _ => break,
            }
        }
        all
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

    fn standin(&self) -> &StandIn {
        panic!("real Gitea cannot be made to do that");
    }

    async fn create(&self, owner: Option<Person>, name: &str) -> String {
        let place = if owner.is_some() { "user/repos" } else { "orgs/acme/repos" };
        let fields = json!({ "name": name, "private": true, "default_branch": "main" });
        let path = text(&self.post(owner.unwrap_or(Person::Owner), place, fields).await["full_name"]);
        self.server.drop_update_hook(&path);
        path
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
        let view = |pull: &Value| PullView {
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
            is_draft: pull["draft"] == true,
            labels: each(&pull["labels"], "name"),
            reviewers: each(&pull["requested_reviewers"], "login"),
        };
        self.list(&format!("repos/{path}/pulls?state=all&")).await.iter().map(view).collect()
    }

    async fn review(&self, path: &str, number: u64, review: NewReview<'_>) {
        let event = match review.verdict {
            Verdict::Approve => "APPROVED",
            Verdict::RequestChanges => "REQUEST_CHANGES",
            Verdict::Comment => "COMMENT",
            Verdict::Draft => "PENDING",
        };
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

    async fn label(&self, path: &str, number: u64, by: Person, label: &str) {
        let labels = format!("repos/{path}/labels");
        if !self.list(&format!("{labels}?")).await.iter().any(|known| known["name"] == label) {
            self.post(Person::Owner, &labels, json!({ "name": label, "color": "#336699" })).await;
        }
        self.post(by, &format!("repos/{path}/issues/{number}/labels"), json!({ "labels": [label] })).await;
    }

    async fn edit_issue(&self, path: &str, number: u64, by: Person, body: &str) {
        self.call(by, Method::PATCH, &format!("repos/{path}/issues/{number}"), json!({ "body": body })).await;
    }

    async fn issue(&self, path: &str, number: u64) -> IssueView {
        let path = format!("repos/{path}/issues/{number}");
        let comments = self.get(&format!("{path}/comments")).await;
        let said = |it: &Value| format!("{}: {}", text(&it["user"]["login"]), text(&it["body"]));
        let comments = comments.as_array().unwrap().iter().map(said).collect();
        IssueView { is_open: self.get(&path).await["state"] == "open", comments }
    }

    async fn line_comments(&self, path: &str, number: u64) -> Vec<String> {
        let reviews = format!("repos/{path}/pulls/{number}/reviews");
        let mut said = Vec::new();
        for review in self.list(&format!("{reviews}?")).await.iter().filter(|it| it["state"] != "PENDING") {
            for it in self.get(&format!("{reviews}/{}/comments", review["id"])).await.as_array().unwrap() {
                let place = format!("{}:{}", text(&it["path"]), it["position"]);
                said.push(format!("{} on {place}: {}", text(&it["user"]["login"]), text(&it["body"])));
            }
        }
        said
    }
}
