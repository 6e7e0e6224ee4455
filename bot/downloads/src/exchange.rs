//! One request and its answer: checked, then served from the cache or made again to the real server.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::ext::ReasonPhrase;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use reqwest::redirect::Policy;
use threadwright_support::{is_loopback, root_cause};
use url::Url;

use crate::cache::{Cache, Pieces};
use crate::mask::{mask, mask_body};
use crate::packages::is_package;
use crate::reads::{ReadRequest, is_read_method};
use crate::token::is_placeholder;
use crate::{Destination, Downloads, Route, Token};

const CONNECT_WAIT: Duration = Duration::from_secs(30);
const MOST_IDLE_CONNECTIONS: usize = 4;
/// Headers of one connection, which mean nothing on the next.
const OF_ONE_HOP: &[&str] = &[
    "alt-svc",
    "connection",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

type Answer = Response<Pieces>;
type Frames = StreamBody<BoxStream<'static, io::Result<Frame<Bytes>>>>;

struct Refusal(StatusCode, String);

/// Answers the requests of one connection.
pub struct Exchange {
    downloads: Arc<Downloads>,
    destination: Destination,
    origin: Url,
    client: reqwest::Client,
}

impl Exchange {
    pub fn new(downloads: Arc<Downloads>, destination: Destination, scheme: &str) -> io::Result<Self> {
        let Destination { host, port, route, .. } = &destination;
        let origin = format!("{scheme}://{host}:{port}").parse().map_err(io::Error::other)?;
        // A redirect goes back to the client, whose next connection is checked like any other.
        let client = threadwright_http::client()
            .tls_backend_preconfigured(downloads.client_tls().map_err(io::Error::other)?)
            .redirect(Policy::none())
            .connect_timeout(CONNECT_WAIT)
            .pool_max_idle_per_host(MOST_IDLE_CONNECTIONS)
            .no_gzip()
            .no_proxy();
        let client = match route {
            Route::Direct => client,
            Route::Addresses(addresses) => client.resolve_to_addrs(&host.to_string(), addresses),
            Route::Proxy(proxy) => {
                client.proxy(reqwest::Proxy::all(proxy.clone()).map_err(io::Error::other)?)
            }
        };
        Ok(Self { downloads, destination, origin, client: client.build().map_err(io::Error::other)? })
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response<Frames> {
        let permit = self.destination.requests.clone().acquire_owned().await;
        let answer = self.try_answer(request).await.unwrap_or_else(Refusal::into_answer);
        let frame = move |bytes| {
            let _until_the_body_ends = &permit;
            Frame::data(bytes)
        };
        answer.map(|body| StreamBody::new(body.map_ok(frame).boxed()))
    }

    async fn try_answer(&self, request: Request<Incoming>) -> Result<Answer, Refusal> {
        let (head, mut body) = request.into_parts();
        let url = match self.url_of(&head) {
            Ok(url) => url,
            Err(refusal) => return Err(refusal.after(body).await),
        };
        if self.destination.allows_uploads && !self.gets_token(&head, &url) {
            return self.pass_on(head, url, body).await;
        }
        let Some(read) = ReadRequest::take(&head, &mut body).await else {
            (self.destination.on_refused_upload)();
            let host = &self.destination.host;
            let why = format!("This sandbox may only download from {host}. It cannot send anything there.");
            return Err(Refusal(StatusCode::FORBIDDEN, why).after(body).await);
        };
        self.read(read, url).await
    }

    fn gets_token(&self, head: &Parts, url: &Url) -> bool {
        is_read_method(head.method.as_str(), url.path())
            && Token::choose(&self.destination.tokens, url).is_some()
    }

    /// A server that many hosts share would serve whichever one a request names, so it must name this one.
    fn url_of(&self, head: &Parts) -> Result<Url, Refusal> {
        let in_headers =
            head.headers.get_all(header::HOST).iter().map(|name| name.to_str().unwrap_or_default());
        for name in head.uri.authority().map(|name| name.as_str()).into_iter().chain(in_headers) {
            let named = Url::parse(&format!("{}://{name}", self.origin.scheme()));
            if !named.is_ok_and(|named| is_same_server(&named, &self.origin)) {
                let why = format!("This connection is to {}, and no other host.", self.origin.authority());
                return Err(Refusal(StatusCode::MISDIRECTED_REQUEST, why));
            }
        }
        let mut url = self.origin.clone();
        url.set_path(head.uri.path());
        url.set_query(head.uri.query());
        Ok(url)
    }

    async fn pass_on(&self, head: Parts, url: Url, body: Incoming) -> Result<Answer, Refusal> {
        // It would come back with an upstream proxy's login in it.
        if head.method == Method::TRACE {
            return Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, "TRACE is not passed on.".into()));
        }
        let mut headers = head.headers;
        remove_all(&mut headers, OF_ONE_HOP);
        remove_placeholder(&mut headers);
        self.send(self.client.request(head.method, url).headers(headers).body(reqwest::Body::wrap(body)))
            .await
    }

    async fn read(&self, read: ReadRequest, url: Url) -> Result<Answer, Refusal> {
        let ReadRequest { method, mut headers, body } = read;
        let token = Token::choose(&self.destination.tokens, &url);
        let login = token.and_then(|token| token.header(headers.get(header::AUTHORIZATION)));
        remove_placeholder(&mut headers);
        if token.is_some() {
            // In pieces or compressed, an answer could not be searched for the token.
            remove_all(&mut headers, &["accept-encoding", "if-range", "range"]);
        }
        // What a sandbox fetches with a login of its own is for no other to read.
        let has_own_login = token.is_none() && headers.contains_key(header::AUTHORIZATION);
        let is_whole_package =
            method == Method::GET && is_package(&url) && !headers.contains_key(header::RANGE);
        let entry = self.downloads.cache.entry(&url, token).filter(|_| is_whole_package && !has_own_login);
        if let Some(entry) = &entry {
            if let Some((headers, body)) = Cache::open(entry.clone()).await {
                return Ok(answer(StatusCode::OK, headers, body));
            }
            // Other sandboxes will get this answer, so nothing that this one chose may shape it.
            headers.clear();
            headers.insert(header::USER_AGENT, HeaderValue::from_static(threadwright_http::USER_AGENT));
        }
        if let Some(login) = login {
            headers.insert(header::AUTHORIZATION, login);
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }

        let mut request = self.client.request(method, url).headers(headers);
        if !body.is_empty() {
            request = request.body(body);
        }
        let (mut head, mut body) = self.send(request).await?.into_parts();
        // A cookie may be worth as much as the token that earned it.
        head.headers.remove(header::SET_COOKIE);
        if let Some(token) = token {
            head.headers.remove(header::ACCEPT_RANGES);
            mask_headers(&mut head.headers, &token.spellings());
            body = mask_body(body, token.spellings());
        }
        if let Some(entry) = entry.filter(|_| head.status == StatusCode::OK) {
            body = self.downloads.cache.clone().keep(entry, &head.headers, body).await;
        }
        Ok(Response::from_parts(head, body))
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Answer, Refusal> {
        let mut response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let mut headers = std::mem::take(response.headers_mut());
        remove_all(&mut headers, OF_ONE_HOP);
        Ok(answer(response.status(), headers, response.bytes_stream().map_err(io::Error::other).boxed()))
    }

    fn unreachable(&self, error: &reqwest::Error) -> Refusal {
        let cause = root_cause(error);
        let mut why = format!("Cannot reach {}: {cause}.", self.origin.authority());
        if cause.contains("certificate") {
            why +=
                " If its authority is your own, add that to the bot's system, or name it in SSL_CERT_FILE.";
        }
        tracing::info!("{why}");
        Refusal(StatusCode::BAD_GATEWAY, why)
    }
}

/// This machine has several names, and a lock file may use another than the settings do.
fn is_same_server(one: &Url, other: &Url) -> bool {
    let is_same_host = one.host() == other.host() || is_loopback(one) && is_loopback(other);
    is_same_host && one.port_or_known_default() == other.port_or_known_default()
}

fn answer(status: StatusCode, headers: HeaderMap, body: Pieces) -> Answer {
    let mut answer = Response::new(body);
    *answer.status_mut() = status;
    *answer.headers_mut() = headers;
    answer
}

fn remove_all(headers: &mut HeaderMap, names: &[&str]) {
    for name in names {
        headers.remove(*name);
    }
}

fn remove_placeholder(headers: &mut HeaderMap) {
    if headers.get(header::AUTHORIZATION).is_some_and(is_placeholder) {
        headers.remove(header::AUTHORIZATION);
    }
}

fn mask_headers(headers: &mut HeaderMap, spellings: &[Vec<u8>]) {
    for value in headers.values_mut() {
        let mut text = value.as_bytes().to_vec();
        mask(&mut text, spellings);
        *value = HeaderValue::from_bytes(&text).unwrap_or(HeaderValue::from_static(""));
    }
}

impl Refusal {
    /// Drops what the client sends. One that is cut off while it sends shows that, and not the reason.
    async fn after(self, mut body: Incoming) -> Self {
        while let Some(Ok(_)) = body.frame().await {}
        self
    }

    /// The reason is in the status line too, since that is all that some clients show.
    fn into_answer(self) -> Answer {
        let Self(status, why) = self;
        let text = Bytes::from(format!("{why}\n"));
        let headers = HeaderMap::from_iter([
            (header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8")),
            (header::CONTENT_LENGTH, text.len().into()),
        ]);
        let mut answer = answer(status, headers, stream::iter([Ok(text)]).boxed());
        if let Ok(phrase) = ReasonPhrase::try_from(why) {
            answer.extensions_mut().insert(phrase);
        }
        answer
    }
}
