//! The one place that talks to a forge. The token travels in one header, and only to the API's own origin.

mod app;
mod cache;
mod limits;
mod login;
mod paging;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use chrono::Utc;
pub use limits::Quota;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, ETAG, HeaderMap, IF_NONE_MATCH, LOCATION};
use reqwest::{Method, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use threadwright_host::Redactor;
use threadwright_http::{USER_AGENT, client_for};
use threadwright_support::is_loopback;
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

pub(crate) use self::app::{Installation, Installed, PERMISSIONS, Reach};
use self::cache::Cache;
use self::limits::{Bucket, Limits};
pub(crate) use self::login::{Clients, Login};
use crate::config::Site;
use crate::text::{complaint, one_line, shorten};
use crate::{Error, Kind, Result};

const CONNECT: Duration = Duration::from_secs(10);
/// For one request with its body, and for one that downloads a log.
const DEADLINE: Duration = Duration::from_secs(45);
const LOG_DEADLINE: Duration = Duration::from_mins(3);
const MAX_BODY: usize = 16 << 20;
const MAX_ERROR_BODY: usize = 64 << 10;
const MAX_LOG_DOWNLOAD: usize = 512 << 20;
/// Redirects and short waits together.
const MAX_TRIES: usize = 6;
/// A rate limit that ends this soon is waited out.
const SHORT_WAIT: Duration = Duration::from_secs(5);
/// Forges take many requests at once for abuse.
const AT_ONCE: usize = 4;

pub(crate) struct Http {
    pub site: Site,
    pub account: OnceCell<String>,
    pub login: Login,
    /// Where its secret is, in words.
    pub place: String,
    api: Url,
    client: reqwest::Client,
    redactor: Redactor,
    limits: Mutex<Limits>,
    cache: Mutex<Cache>,
    slots: Arc<Semaphore>,
}

#[derive(Clone, Copy)]
enum Ask<'a> {
    Get { etag: Option<&'a str> },
    Write(&'a Method, &'a Value),
    Log,
}

#[derive(Clone)]
struct Answer {
    headers: HeaderMap,
    body: Bytes,
}

impl Http {
    pub fn new(site: Site, login: Login, place: String, redactor: Redactor) -> Result<Self> {
        let unusable =
            |why: String| Error::Unusable(format!("The forge `{}` cannot be used: {why}.", site.name));
        let api = Url::parse(&site.api()).map_err(|error| unusable(error.to_string()))?;
        let client = client_for(&api).connect_timeout(CONNECT).user_agent(USER_AGENT);
        let client = client.build().map_err(|error| unusable(root_cause(error)))?;
        Ok(Self {
            site,
            account: OnceCell::new(),
            login,
            place,
            api,
            client,
            redactor,
            limits: Mutex::default(),
            cache: Mutex::default(),
            slots: Arc::new(Semaphore::new(AT_ONCE)),
        })
    }

    /// Another login at the same forge, over the same connections.
    pub fn beside(&self, login: Login, place: String) -> Self {
        Self {
            site: self.site.clone(),
            account: OnceCell::new(),
            login,
            place,
            api: self.api.clone(),
            client: self.client.clone(),
            redactor: self.redactor.clone(),
            limits: Mutex::default(),
            cache: Mutex::default(),
            slots: Arc::clone(&self.slots),
        }
    }

    pub fn quota(&self) -> Option<Quota> {
        self.limits.lock().quota()
    }

    pub fn redact(&self, text: &str) -> String {
        self.redactor.redact(text)
    }

    pub fn unavailable(&self, cause: String) -> Error {
        Error::Unavailable { forge: self.site.name.clone(), cause: self.quote(&cause) }
    }

    /// `path` starts at the API's root, and is encoded already.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let url = self.url(path)?;
        self.decode(&Method::GET, &url, &self.get_cached(&url).await?.body)
    }

    /// The headers of a fresh answer.
    pub async fn headers_of(&self, path: &str) -> Result<HeaderMap> {
        Ok(self.send(&self.url(path)?, Ask::Get { etag: None }).await?.headers().clone())
    }

    pub async fn write<T: DeserializeOwned>(&self, method: Method, path: &str, body: Value) -> Result<T> {
        Ok(self.write_with_headers(method, path, body).await?.0)
    }

    /// A write whose answer does not matter.
    pub async fn act(&self, method: Method, path: &str, body: Value) -> Result<()> {
        self.send(&self.url(path)?, Ask::Write(&method, &body)).await.map(drop)
    }

    async fn write_with_headers<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<(T, HeaderMap)> {
        let url = self.url(path)?;
        let response = self.send(&url, Ask::Write(&method, &body)).await?;
        let headers = response.headers().clone();
        Ok((self.decode(&method, &url, &self.read(&method, &url, response).await?)?, headers))
    }

    /// The part of the data that a JSON pointer names. GraphQL lies beside the REST API, and fails with status 200.
    pub async fn graphql(&self, query: &str, variables: &Value, part: &str) -> Result<Value> {
        let fields = json!({ "query": query, "variables": variables });
        let mut answer: Value = self.write(Method::POST, "../graphql", fields).await?;
        if let Some(data) = answer["data"].pointer_mut(part).filter(|data| !data.is_null()) {
            return Ok(data.take());
        }
        let status = match answer["errors"][0]["type"].as_str() {
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => StatusCode::FORBIDDEN,
            Some("NOT_FOUND") => StatusCode::NOT_FOUND,
            Some("RATE_LIMITED") => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::BAD_REQUEST,
        };
        Err(self.refusal("a GraphQL query".into(), status, &complaint(answer.to_string().as_bytes()), true))
    }

    /// The last `keep` bytes or so of a log, without the line that the cut falls in: it may hold half a secret.
    pub async fn log(&self, path: &str, keep: usize) -> Result<String> {
        let url = self.url(path)?;
        let mut response = self.send(&url, Ask::Log).await?;
        let mut kept = Vec::new();
        let mut total = 0;
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unavailable(root_cause(error)))? {
            total += chunk.len();
            if total > MAX_LOG_DOWNLOAD {
                return Err(self.bad_answer(&Method::GET, &url, "it is over 512 MiB"));
            }
            kept.extend_from_slice(&chunk);
            if kept.len() > 2 * keep {
                kept.drain(..kept.len() - keep);
            }
        }
        let text = String::from_utf8_lossy(&kept);
        let whole_lines = text.trim_end().split_once('\n').filter(|_| total > kept.len());
        Ok(whole_lines.map_or(&*text, |(_, rest)| rest).to_owned())
    }

    fn url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}{path}", self.api)).map_err(|error| Error::Unusable(error.to_string()))
    }

    /// Asks only whether the last answer still holds, which GitHub does not count against the rate limit.
    async fn get_cached(&self, url: &Url) -> Result<Answer> {
        let known = self.cache.lock().get(url);
        let etag = known.as_ref().and_then(|known| header(&known.headers, ETAG.as_str()));
        let response = self.send(url, Ask::Get { etag }).await?;
        if let Some(known) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(known);
        }
        let answer = Answer {
            headers: response.headers().clone(),
            body: self.read(&Method::GET, url, response).await?,
        };
        self.cache.lock().put(url, &answer);
        Ok(answer)
    }

    /// An App's token may have been revoked, or the host asleep. A refused request was not carried out.
    async fn send(&self, url: &Url, ask: Ask<'_>) -> Result<Response> {
        match (self.send_with(&self.token().await?, url, ask).await, self.installation()) {
            (Err(Error::Token { .. }), Some(installation)) => {
                installation.forget().await;
                self.send_with(&self.token().await?, url, ask).await
            }
            (outcome, _) => outcome,
        }
    }

    /// Sends a request until it has an answer that is neither a redirect nor a short rate limit.
    async fn send_with(&self, token: &str, first: &Url, ask: Ask<'_>) -> Result<Response> {
        let method = if let Ask::Write(method, _) = ask { method } else { &Method::GET };
        let bucket = match first.path().strip_prefix(self.api.path()) {
            Some(path) if path.starts_with("search/") => Bucket::Search,
            Some("graphql") | None => Bucket::GraphQl,
            Some(_) => Bucket::Usual,
        };
        let mut url = first.clone();
        let mut is_home = true;
        for _ in 0..MAX_TRIES {
            // Once elsewhere, always elsewhere: another server must not steer a request that has the token.
            is_home &= url.origin() == self.api.origin();
            let is_log_store = matches!(ask, Ask::Log)
                && (url.scheme() == "https" || (is_loopback(&self.api) && is_loopback(&url)));
            if !is_home && !is_log_store {
                let origin = self.quote(&url.origin().ascii_serialization());
                return Err(Error::Elsewhere { forge: self.site.name.clone(), origin });
            }
            let _slot = self.slots.acquire().await;
            if is_home {
                self.wait_for_limit(bucket).await?;
            }
            let request = self.request(method, &url, ask, is_home.then_some(token));
            let mut response = request.send().await.map_err(|error| self.unavailable(root_cause(error)))?;
            let status = response.status();
            let headers = response.headers().clone();
            tracing::debug!(forge = self.site.name, request = describe(method, first), %status, "asked a forge");
            if is_home {
                self.limits.lock().note(bucket, status, &headers);
            }
            if status.is_success() || status == StatusCode::NOT_MODIFIED {
                return Ok(response);
            }
            // The other redirects would turn a write into a read.
            let may_follow = method == Method::GET || matches!(status.as_u16(), 307 | 308);
            let next = header(&headers, LOCATION.as_str()).and_then(|location| url.join(location).ok());
            if let Some(next) = next.filter(|_| status.is_redirection() && may_follow) {
                url = next;
                continue;
            }
            let body = read_up_to(&mut response, MAX_ERROR_BODY).await.ok().flatten();
            let said = complaint(&body.unwrap_or_default()).replace(token, "[redacted]");
            if !(is_home && self.limits.lock().note_refusal(bucket, status, &headers, &said)) {
                return Err(self.refusal(describe(method, first), status, &said, is_home));
            }
        }
        Err(self.unavailable("it keeps redirecting, or asking to wait".into()))
    }

    fn request(
        &self,
        method: &Method,
        url: &Url,
        ask: Ask<'_>,
        token: Option<&str>,
    ) -> reqwest::RequestBuilder {
        let mut request = self.client.request(method.clone(), url.clone()).timeout(DEADLINE);
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        if token.is_some() && self.site.kind == Kind::GitHub {
            request = request
                .header(ACCEPT, "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28");
        }
        match ask {
            Ask::Get { etag: Some(etag) } => request.header(IF_NONE_MATCH, etag),
            Ask::Get { etag: None } => request,
            Ask::Write(_, body) => request.json(body),
            Ask::Log => request.timeout(LOG_DEADLINE),
        }
    }

    async fn wait_for_limit(&self, bucket: Bucket) -> Result<()> {
        let Some(until) = self.limits.lock().blocked_until(bucket) else { return Ok(()) };
        let wait = (until - Utc::now()).to_std().unwrap_or_default();
        if wait > SHORT_WAIT {
            return Err(Error::RateLimited { forge: self.site.name.clone(), until });
        }
        tokio::time::sleep(wait).await;
        Ok(())
    }

    fn refusal(&self, request: String, status: StatusCode, said: &str, is_home: bool) -> Error {
        let forge = self.site.name.clone();
        let said = if said.trim().is_empty() { status.to_string() } else { self.quote(said) };
        let needs = match self.site.kind {
            Kind::GitHub => {
                "the `repo` scope, or write access to contents, pull requests and issues and read access to \
                 actions, checks and statuses"
            }
            Kind::GitLab => "the `api` scope",
            Kind::Gitea => "the scopes `write:repository`, `write:issue` and `read:user`",
        };
        let place = self.place.clone();
        match status.as_u16() {
            401 if matches!(self.login, Login::App(_)) => Error::AppKey { forge, place, said },
            401 if is_home => Error::Token { forge, place, said },
            403 if is_home => Error::Forbidden { forge, request, needs, said },
            404 | 410 => Error::NotFound { forge, request, said },
            408 | 429 | 500.. => Error::Unavailable { forge, cause: said },
            _ => Error::Refused { forge, request, said },
        }
    }

    async fn read(&self, method: &Method, url: &Url, mut response: Response) -> Result<Bytes> {
        let body =
            read_up_to(&mut response, MAX_BODY).await.map_err(|error| self.unavailable(root_cause(error)))?;
        body.map(Bytes::from).ok_or_else(|| self.bad_answer(method, url, "it is over 16 MiB"))
    }

    fn decode<T: DeserializeOwned>(&self, method: &Method, url: &Url, body: &[u8]) -> Result<T> {
        serde_json::from_slice(body).map_err(|error| {
            let why = if error.is_data() { error.to_string() } else { "it is not JSON".to_owned() };
            self.bad_answer(method, url, &why)
        })
    }

    fn bad_answer(&self, method: &Method, url: &Url, why: &str) -> Error {
        Error::BadAnswer {
            forge: self.site.name.clone(),
            request: describe(method, url),
            why: self.quote(why),
        }
    }

    /// A server's words, fit for an error.
    fn quote(&self, words: &str) -> String {
        shorten(&one_line(&self.redact(words)), 400)
    }
}

fn describe(method: &Method, url: &Url) -> String {
    format!("`{method} {}`", shorten(url.path(), 200))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// `None` if the body is longer.
async fn read_up_to(response: &mut Response, max: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// Without the URL, which for a log is signed.
fn root_cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "it took too long".to_owned();
    }
    threadwright_support::root_cause(&error.without_url())
}
