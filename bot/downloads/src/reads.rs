//! Which requests are reads, and what of one is passed on.

use std::io::Read;

use bytes::Bytes;
use flate2::read::GzDecoder;
use http_body_util::{BodyExt, Limited};
use hyper::Method;
use hyper::body::Incoming;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap};
use hyper::http::request::Parts;

/// Any other header could change what a request does or where it goes, as `X-HTTP-Method-Override` does.
const PASSED_ON: &[&str] = &[
    "accept",
    "accept-encoding",
    "accept-language",
    "authorization",
    "cache-control",
    "git-protocol",
    "if-match",
    "if-modified-since",
    "if-none-match",
    "if-range",
    "pragma",
    "range",
    "user-agent",
];
const GIT_FETCH_TYPE: &str = "application/x-git-upload-pack-request";
const LARGEST_GIT_FETCH: usize = 2 << 20;
const LONGEST_GIT_LINE: usize = 1024;
/// How the lines of a fetch begin, in versions 0 and 2 of git's protocol.
const GIT_FETCH_WORDS: &str = "agent command deepen deepen-not deepen-relative deepen-since done filter have \
    include-tag no-progress object-format ofs-delta packfile-uris peel ref-prefix session-id shallow sideband-all \
    symrefs thin-pack unborn wait-for-done want want-ref";

/// Whether a request may be a read, as far as its first line tells. Git fetches with a `POST`.
pub fn is_read_method(method: &str, path: &str) -> bool {
    matches!(method, "GET" | "HEAD") || method == "POST" && path.ends_with("/git-upload-pack")
}

/// A read, with all that it may send.
pub struct ReadRequest {
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl ReadRequest {
    /// `None` if the request is not a read.
    pub async fn take(head: &Parts, body: &mut Incoming) -> Option<Self> {
        if !is_read_method(head.method.as_str(), head.uri.path()) {
            return None;
        }
        let is_git = head.method == Method::POST;
        let limit = if is_git { LARGEST_GIT_FETCH } else { 0 };
        let mut body = Limited::new(body, limit).collect().await.ok()?.to_bytes();
        let passed_on = head.headers.iter().filter(|(name, _)| PASSED_ON.contains(&name.as_str()));
        let mut headers: HeaderMap = passed_on.map(|(name, value)| (name.clone(), value.clone())).collect();
        if is_git {
            if head.headers.contains_key(CONTENT_ENCODING) {
                let mut plain = Vec::new();
                GzDecoder::new(&body[..]).take(LARGEST_GIT_FETCH as u64).read_to_end(&mut plain).ok()?;
                body = plain.into();
            }
            headers.insert(CONTENT_TYPE, GIT_FETCH_TYPE.parse().ok()?);
        }
        (!is_git || is_git_fetch(&body)).then(|| Self { method: head.method.clone(), headers, body })
    }
}

/// Each line starts with its length in four hex digits. Lengths under 4 mark the end of a section.
fn is_git_fetch(mut body: &[u8]) -> bool {
    while !body.is_empty() {
        let length =
            body.get(..4).and_then(|digits| usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let Some((line, rest)) = length.and_then(|length| body.split_at_checked(length.max(4))) else {
            return false;
        };
        let word = line[4..].split(|byte| b" =\n".contains(byte)).next().unwrap_or_default();
        let is_known = GIT_FETCH_WORDS.split(' ').any(|known| known.as_bytes() == word);
        if line.len() > LONGEST_GIT_LINE || (line.len() > 4 && !is_known) {
            return false;
        }
        body = rest;
    }
    true
}
