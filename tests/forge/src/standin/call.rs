//! What the two APIs share: the token, rate limits, ETags, paging, and strictness about parameters.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::token::Token;
use super::world::World;
use super::{TOKEN, github, gitlab};
use crate::Kind;
use crate::front::{Reply, Request};

const QUOTA: u64 = 5000;

/// One request to the API. A parameter that its route never reads is one that the documentation does not have.
pub(super) struct Call<'a> {
    pub request: &'a Request,
    /// `None` for the App itself.
    token: Option<Token>,
    kind: Kind,
    address: String,
    query: BTreeMap<String, String>,
    fields: Value,
    read: RefCell<Vec<String>>,
}

pub(super) fn decode(part: &str) -> String {
    percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned()
}

pub(super) fn message(status: u16, words: impl Into<Value>) -> Reply {
    Reply::json(status, json!({ "message": words.into() }))
}

impl Call<'_> {
    pub fn token(&self) -> &Token {
        self.token.as_ref().unwrap()
    }

    pub fn query(&self, name: &str) -> Option<&str> {
        self.read.borrow_mut().push(name.to_owned());
        self.query.get(name).map(String::as_str)
    }

    pub fn field(&self, name: &str) -> &Value {
        self.read.borrow_mut().push(name.to_owned());
        &self.fields[name]
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.field(name).as_str()
    }

    /// The page that was asked for. `key` names the list in an answer that is an object.
    pub fn page(&self, key: Option<&str>, items: impl IntoIterator<Item = Value>) -> Reply {
        let number = |name, default| self.query(name).map_or(default, |text| text.parse::<usize>().unwrap());
        let (page, size) =
            (number("page", 1), number("per_page", if self.kind == Kind::GitHub { 30 } else { 20 }).min(100));
        let items: Vec<Value> = items.into_iter().collect();
        let shown: Vec<_> = items.iter().skip((page - 1) * size).take(size).collect();
        let mut reply = Reply::json(
            200,
            key.map_or_else(|| json!(shown), |key| json!({ "total_count": items.len(), key: shown })),
        );
        let next = (page * size < items.len()).then_some(page + 1);
        let link = |(relation, page): (&str, Option<usize>)| {
            let mut query = self.query.clone();
            query.insert("page".into(), page?.to_string());
            let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
            Some(format!("<{}?{query}>; rel=\"{relation}\"", self.address))
        };
        let links = [
            ("prev", (page > 1).then(|| page - 1)),
            ("next", next),
            ("last", next.map(|_| items.len().div_ceil(size))),
        ];
        let links: Vec<_> = links.into_iter().filter_map(link).collect();
        if !links.is_empty() {
            reply = reply.with("link", links.join(", "));
        }
        if self.kind == Kind::GitLab {
            reply = reply
                .with("x-page", page)
                .with("x-next-page", next.map(|next| next.to_string()).unwrap_or_default());
        }
        reply
    }
}

pub(super) fn serve(world: &mut World, request: &Request) -> Reply {
    let (is_github, now) = (world.kind == Kind::GitHub, chrono::Utc::now().timestamp());
    if request.uri.to_string().contains(TOKEN) {
        world.complaints.push(format!("the token is in the URL {}", request.uri));
    }
    if let Some(id) = request.uri.path().strip_prefix("/storage/").filter(|_| is_github) {
        return github::stored_log(world, id, request);
    }
    let is_graphql = is_github && request.uri.path() == "/api/graphql";
    let rest = request.uri.path().strip_prefix(if is_github { "/api/v3/" } else { "/api/v4/" });
    let Some(path) = rest.or(is_graphql.then_some("")) else {
        return Reply::new(404, "<!DOCTYPE html><title>Not Found</title>");
    };
    let token = world.token(request.bearer());
    if token.is_none() && !(is_github && github::wants_claim(&path.split('/').collect::<Vec<_>>())) {
        return message(401, if is_github { "Bad credentials" } else { "401 Unauthorized" });
    }
    if is_github
        && (request.header("user-agent").is_empty() || request.header("x-github-api-version") != "2022-11-28")
    {
        world.complaints.push("GitHub wants a User-Agent and a known X-GitHub-Api-Version".into());
    }
    if world.quota.1 <= now {
        world.quota = (QUOTA, now + 3600);
    }
    // GitHub counts searches and GraphQL apart.
    let is_apart = is_graphql || path.starts_with("search/");
    let mut reply = match (world.quota.0, is_github) {
        (0, true) if !is_apart => message(403, "API rate limit exceeded for user ID 2."),
        (0, false) => Reply::new(429, "Retry later\n").with("retry-after", world.quota.1 - now),
        _ => route(world, request, token, path),
    };
    if request.method == "GET" && reply.status == 200 {
        let etag = format!("W/\"{}\"", hex::encode(&Sha256::digest(&reply.body)[..16]));
        reply = if request.header("if-none-match") == etag { Reply::new(304, "") } else { reply }
            .with("etag", etag);
    }
    let is_free = is_apart || (is_github && reply.status == 304);
    if !is_free {
        world.quota.0 = world.quota.0.saturating_sub(1);
    }
    let (remaining, reset) = if is_apart { (29, now + 60) } else { world.quota };
    let prefix = if is_github { "x-ratelimit" } else { "ratelimit" };
    reply.with(&format!("{prefix}-remaining"), remaining).with(&format!("{prefix}-reset"), reset)
}

fn route(world: &mut World, request: &Request, token: Option<Token>, path: &str) -> Reply {
    let is_json = request.header("content-type").starts_with("application/json");
    let call = Call {
        request,
        token,
        kind: world.kind,
        address: format!("{}{}", world.url, request.uri.path()),
        query: url::form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes())
            .into_owned()
            .collect(),
        fields: if is_json { serde_json::from_slice(&request.body).unwrap() } else { json!({}) },
        read: RefCell::default(),
    };
    let parts: Vec<String> = path.split('/').map(decode).collect();
    let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
    let dialect = if world.kind == Kind::GitHub { github::route } else { gitlab::route };
    let line = format!("{} {}", request.method, request.uri);
    if path.is_empty() {
        return github::graphql(world, &call);
    }
    match dialect(world, &call, &parts) {
        Ok(Some(mut reply)) => {
            if world.kind == Kind::GitHub {
                let problems = match github::Operation::find(request.method.as_str(), &parts) {
                    Some(it) => {
                        [it.check_request(call.query.iter(), &call.fields), it.complete_answer(&mut reply)]
                            .concat()
                    }
                    None => vec!["there is no such operation".to_owned()],
                };
                world
                    .complaints
                    .extend(problems.iter().map(|it| format!("by GitHub's description, in {line}, {it}")));
            }
            let names = call.query.keys().chain(call.fields.as_object().unwrap().keys());
            let unknown = names.filter(|name| !call.read.borrow().contains(name));
            world.complaints.extend(unknown.map(|name| format!("{line} has no parameter {name}")));
            reply
        }
        Ok(None) => {
            world.complaints.push(format!("there is no route {line}"));
            message(404, "Not Found")
        }
        Err(refusal) => refusal,
    }
}
