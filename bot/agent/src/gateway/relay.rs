//! Hands a provider's answer back in, a line at a time, counted and without the real key.

use std::io;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Response, StatusCode};
use futures::stream;
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::Upstream;
use super::pending_usage::Count;
use super::watch::Watch;

/// How the names of the response headers that are handed back begin.
const HANDED_BACK: [&str; 5] =
    ["content-type", "retry-after", "x-should-retry", "anthropic-ratelimit-", "x-ratelimit-"];
const LONGEST_LINE: usize = 32 << 20;
const LONGEST_ERROR: usize = 64 << 10;

fn headers(response: &reqwest::Response, upstream: &Upstream) -> HeaderMap {
    let kept = response.headers().iter().filter(|(name, value)| {
        HANDED_BACK.iter().any(|start| name.as_str().starts_with(start))
            && value.to_str().is_ok_and(|value| upstream.scrub(value) == value)
    });
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

struct Relay {
    response: reqwest::Response,
    upstream: Upstream,
    count: Option<Count>,
    watch: Option<Watch>,
    is_stream: bool,
    /// An unfinished line, which may end in half a key.
    held: Vec<u8>,
    _slot: OwnedSemaphorePermit,
}

pub(super) fn stream(
    response: reqwest::Response,
    upstream: &Upstream,
    count: Option<Count>,
    watch: Option<Watch>,
    slot: OwnedSemaphorePermit,
) -> Response<Body> {
    let status = response.status();
    let headers = headers(&response, upstream);
    let is_stream =
        !headers.get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let relay = Relay {
        response,
        upstream: upstream.clone(),
        count,
        watch,
        is_stream,
        held: Vec::new(),
        _slot: slot,
    };
    let pieces = stream::try_unfold(Some(relay), |relay| async {
        let Some(mut relay) = relay else { return Ok::<_, io::Error>(None) };
        let next = relay.next().await;
        if !matches!(next, Ok((_, true))) {
            relay.watch.iter_mut().for_each(Watch::close);
        }
        let (piece, has_more) = next?;
        Ok(Some((piece, has_more.then_some(relay))))
    });
    axum::response::IntoResponse::into_response((status, headers, Body::from_stream(pieces)))
}

impl Relay {
    /// The next whole lines, and whether more may come.
    async fn next(&mut self) -> io::Result<(Bytes, bool)> {
        loop {
            let chunk = tokio::time::timeout(self.upstream.stall_timeout, self.response.chunk()).await?;
            let Some(chunk) = chunk.map_err(|_| io::Error::other("the provider's stream broke off"))? else {
                return Ok((self.release(self.held.len()), false));
            };
            let line_end = chunk.iter().rposition(|byte| *byte == b'\n').map(|at| self.held.len() + at + 1);
            self.held.extend_from_slice(&chunk);
            match line_end.filter(|_| self.is_stream) {
                Some(end) => return Ok((self.release(end), true)),
                None if self.held.len() > LONGEST_LINE => {
                    return Err(io::Error::other("the answer is too large"));
                }
                None => {}
            }
        }
    }

    fn release(&mut self, end: usize) -> Bytes {
        let text = self.upstream.scrub(&String::from_utf8_lossy(&self.held[..end]));
        self.held.drain(..end);
        let frames: Vec<_> = match self.is_stream {
            true => text.lines().filter_map(|line| line.strip_prefix("data:")).collect(),
            false => vec![text.as_str()],
        };
        for frame in frames {
            if !self.is_stream || frame.trim() == "[DONE]" {
                self.watch.iter_mut().for_each(Watch::complete);
            }
            if let Ok(frame) = serde_json::from_str::<Value>(frame) {
                self.count.iter_mut().for_each(|count| count.read(&frame));
                self.watch.iter_mut().for_each(|watch| watch.read(&frame));
            }
        }
        text.into()
    }
}

/// An answer that is no success, without the real key.
pub(super) struct Failure {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
}

pub(super) async fn failure(mut response: reqwest::Response, upstream: &Upstream) -> Failure {
    let status = response.status();
    let headers = headers(&response, upstream);
    let mut body = Vec::new();
    while let Ok(Ok(Some(chunk))) = tokio::time::timeout(upstream.stall_timeout, response.chunk()).await {
        body.extend_from_slice(&chunk);
        if body.len() > LONGEST_ERROR {
            break;
        }
    }
    // What is cut short could end in half a key.
    let text = upstream.scrub(&String::from_utf8_lossy(&body));
    let end =
        if body.len() > LONGEST_ERROR { text.floor_char_boundary(LONGEST_ERROR / 2) } else { text.len() };
    Failure { status, headers, body: text[..end].to_owned() }
}

impl Failure {
    pub fn unreachable(cause: &str) -> Self {
        let body =
            json!({ "error": { "type": "api_error", "message": format!("the connection failed: {cause}") } });
        Self { status: StatusCode::BAD_GATEWAY, headers: HeaderMap::new(), body: body.to_string() }
    }

    pub fn into_response(mut self) -> Response<Body> {
        // Providers quote the ends of a key that they refuse.
        if matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let error =
                json!({ "type": "authentication_error", "message": "The provider refused the bot's key." });
            self.body = json!({ "type": "error", "error": error }).to_string();
        }
        axum::response::IntoResponse::into_response((self.status, self.headers, self.body))
    }
}
