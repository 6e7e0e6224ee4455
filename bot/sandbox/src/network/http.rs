//! As much of HTTP/1.1 as a proxy needs. A connection carries one request, so none can follow unchecked.

use std::io;

use threadwright_downloads::is_read_method;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use url::{Position, Url};

use super::hosts::Target;

const LARGEST_HEAD: u64 = 64 * 1024;
const MOST_HEADERS: usize = 128;
/// Meant for the proxy, or written anew by it.
const NOT_PASSED_ON: &[&str] =
    &["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection", "upgrade"];

pub struct Request {
    pub target: Target,
    /// Absent for CONNECT.
    pub plain: Option<Plain>,
}

pub struct Plain {
    method: String,
    url: Url,
    version: u8,
    headers: Vec<u8>,
    pub body: Body,
}

#[derive(Clone, Copy)]
pub enum Body {
    Length(u64),
    Chunked,
}

/// Reads up to and including the empty line, and no further.
pub async fn read_head(source: impl AsyncBufRead + Unpin) -> io::Result<Vec<u8>> {
    let mut source = source.take(LARGEST_HEAD);
    let mut head = Vec::new();
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if source.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::Error::other("the HTTP headers are cut short or too long"));
        }
    }
    Ok(head)
}

pub fn parse_request(head: &[u8]) -> Result<Request, &'static str> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let (Ok(httparse::Status::Complete(_)), Some(method), Some(path), Some(version)) =
        (request.parse(head), request.method, request.path, request.version)
    else {
        return Err("This is not an HTTP request.");
    };
    if method == "CONNECT" {
        return Ok(Request { target: Target::parse(path).ok_or("CONNECT takes host:port.")?, plain: None });
    }
    let url = Url::parse(path).ok().filter(|url| url.scheme() == "http");
    let url = url.ok_or("This is a proxy: send CONNECT, or a whole http:// address.")?;
    let target = Target::of_url(&url).ok_or("The address has no valid host.")?;
    let mut passed_on = Vec::new();
    let mut body = None;
    for header in request.headers.iter() {
        let name = header.name.to_ascii_lowercase();
        let value = header.value.trim_ascii();
        let framing = match name.as_str() {
            "content-length" => {
                Some(str::from_utf8(value).ok().and_then(|n| n.parse().ok()).map(Body::Length))
            }
            "transfer-encoding" => Some(value.eq_ignore_ascii_case(b"chunked").then_some(Body::Chunked)),
            _ => None,
        };
        if framing.is_some_and(|framing| framing.is_none_or(|framing| body.replace(framing).is_some())) {
            return Err("The length of the request's body is unclear.");
        }
        if !NOT_PASSED_ON.contains(&name.as_str()) {
            passed_on.extend([header.name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
    }
    let body = body.unwrap_or(Body::Length(0));
    Ok(Request {
        target,
        plain: Some(Plain { method: method.to_owned(), url, version, headers: passed_on, body }),
    })
}

impl Plain {
    /// The head for the server or, given that proxy's own header lines, for an upstream proxy.
    pub fn head(&self, upstream_headers: Option<&str>) -> Vec<u8> {
        let Self { method, url, version, .. } = self;
        let authority = &url[Position::BeforeHost..Position::AfterPort];
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let origin = upstream_headers.map(|_| format!("http://{authority}")).unwrap_or_default();
        let own = upstream_headers.unwrap_or_default();
        let start = format!("{method} {origin}{path} HTTP/1.{version}\r\nHost: {authority}\r\n{own}");
        [start.as_bytes(), &self.headers, b"Connection: close\r\n\r\n"].concat()
    }

    pub fn may_be_read(&self) -> bool {
        is_read_method(&self.method, self.url.path())
    }

    /// Such a request is sent back as it arrived, with an upstream proxy's credentials in it.
    pub fn is_trace(&self) -> bool {
        self.method.eq_ignore_ascii_case("TRACE")
    }
}

/// Copies one request's body and nothing after it.
pub async fn copy_body(
    body: Body,
    source: &mut (impl AsyncBufRead + Unpin),
    sink: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    if let Body::Length(length) = body {
        return copy_exactly(length, source, sink).await;
    }
    let mut line = Vec::new();
    loop {
        line.clear();
        source.take(1024).read_until(b'\n', &mut line).await?;
        let Ok(httparse::Status::Complete((_, length))) = httparse::parse_chunk_size(&line) else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        sink.write_all(format!("{length:x}\r\n").as_bytes()).await?;
        copy_exactly(length, source, sink).await?;
        sink.write_all(b"\r\n").await?;
        if length == 0 {
            return Ok(());
        }
        source.take(2).read_until(b'\n', &mut line).await?;
    }
}

async fn copy_exactly(
    length: u64,
    source: &mut (impl AsyncBufRead + Unpin),
    sink: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    let copied = tokio::io::copy_buf(&mut source.take(length), sink).await?;
    if copied == length { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// The reason is in the status line too, since that is all that most clients show of a failed CONNECT.
pub fn error_response(status: u16, reason: &str) -> String {
    let phrase = reason.chars().take(400).map(|c| if c.is_ascii_graphic() { c } else { ' ' });
    format!(
        "HTTP/1.1 {status} {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n{reason}\n",
        phrase.collect::<String>(),
        reason.len() + 1
    )
}
