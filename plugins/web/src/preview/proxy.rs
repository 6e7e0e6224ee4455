//! Passes one request on to an app, if it comes from someone who has the link.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use ring::digest::{SHA256, digest};
use threadwright_host::{Error, Result};

use super::{ENTRANCE, Preview, Previews};
use crate::pages::Notice;
use crate::server::{is_from_a_previewer, notice};

/// Before each link's label, in the name of its cookie.
const COOKIE: &str = "threadwright-";
const MOST_COOKIES: usize = 200;
/// How the names of headers begin in which a proxy in front says who is visiting.
const OF_A_PROXY: &str = "forwarded x-forwarded- x-real-ip proxy- cf- remote- tailscale- x-auth-request- \
    x-authentik- x-pomerium- x-goog- x-amzn- x-ms-";

pub(super) async fn answer(previews: &Previews, preview: &Preview, request: Request) -> Response {
    let headers = request.headers();
    if is_from_a_previewer(headers) {
        return notice(Notice::Preview);
    }
    if preview.ended.is_cancelled() {
        return notice(Notice::UnknownApp);
    }
    if let Some(secret) = request.uri().path().strip_prefix(ENTRANCE) {
        return if is_secret_of(preview, secret) { let_in(preview) } else { notice(Notice::UnknownApp) };
    }
    let own_cookie = format!("{COOKIE}{}=", preview.label);
    let has_link = cookies(headers)
        .iter()
        .any(|it| it.strip_prefix(&own_cookie).is_some_and(|it| is_secret_of(preview, it)));
    // Cookies go to every port of a host, so another job's app could otherwise use this one's.
    let is_from_elsewhere = text_of(headers, "origin").is_some_and(|origin| origin != preview.origin)
        || text_of(headers, "sec-fetch-site") == Some("same-site")
            && text_of(headers, "sec-fetch-dest") != Some("document");
    // A service worker would outlive the link, and answer for whatever has the port next.
    if !has_link || is_from_elsewhere || headers.contains_key("service-worker") {
        return notice(Notice::UnknownApp);
    }
    pass_on(previews, preview, request).await.unwrap_or_else(|error| {
        let why = previews.host.redactor().redact(&error.to_string());
        (StatusCode::BAD_GATEWAY, [(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], why).into_response()
    })
}

/// Digests are compared, so that the time taken says nothing of the secret.
fn is_secret_of(preview: &Preview, given: &str) -> bool {
    digest(&SHA256, given.as_bytes()).as_ref() == digest(&SHA256, preview.secret.as_bytes()).as_ref()
}

fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

fn cookies(headers: &HeaderMap) -> Vec<String> {
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines
        .flat_map(|line| line.split(';').map(|cookie| cookie.trim().to_owned()).collect::<Vec<_>>())
        .collect()
}

fn note_cookies(preview: &Preview, headers: &HeaderMap) {
    let mut own = preview.own_cookies.lock();
    for line in headers.get_all(header::SET_COOKIE) {
        let cookie =
            String::from_utf8_lossy(line.as_bytes()).split(';').next().unwrap_or_default().trim().to_owned();
        own.retain(|known| *known != cookie);
        own.push_front(cookie);
    }
    own.truncate(MOST_COOKIES);
}

/// The secret moves into a cookie that the app can neither read nor receive.
fn let_in(preview: &Preview) -> Response {
    let seconds = (preview.expires_at - chrono::Utc::now()).num_seconds().max(1);
    let secure = if preview.origin.starts_with("https:") { "; Secure" } else { "" };
    let cookie = format!(
        "{COOKIE}{}={}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
        preview.label, preview.secret
    );
    let first_page = url::Url::parse(&format!("{}{}", preview.origin, preview.version.first_page));
    let headers = [
        (header::SET_COOKIE, cookie),
        (
            header::LOCATION,
            first_page.map_or("/".to_owned(), |url| url[url::Position::BeforePath..].to_owned()),
        ),
        (header::CACHE_CONTROL, "no-store".to_owned()),
        (header::REFERRER_POLICY, "no-referrer".to_owned()),
    ];
    (StatusCode::SEE_OTHER, headers).into_response()
}

async fn pass_on(previews: &Previews, preview: &Preview, mut request: Request) -> Result<Response> {
    let inside = format!("localhost:{}", preview.version.port);
    address_inside(preview, &mut request, &inside).map_err(Error::fault)?;
    let app = previews.app_of(preview).await?;
    let stream = app.connect().await.map_err(|_| {
        preview.stop_app();
        Error::user("The app has ended. Load the page again to restart it.")
    })?;
    let silent = |error| Error::user(format!("The app did not answer: {error}."));
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(silent)?;
    let ended = preview.ended.clone();
    tokio::spawn(ended.clone().run_until_cancelled_owned(connection.with_upgrades()));
    let visitor = hyper::upgrade::on(&mut request);
    let mut response = sender.send_request(request).await.map_err(silent)?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let app = hyper::upgrade::on(&mut response);
        tokio::spawn(ended.run_until_cancelled_owned(async move {
            let (visitor, app) = tokio::try_join!(visitor, app).ok()?;
            tokio::io::copy_bidirectional(&mut TokioIo::new(visitor), &mut TokioIo::new(app)).await.ok()
        }));
    }
    note_cookies(preview, response.headers());
    address_outside(response.headers_mut(), &inside, &preview.origin);
    Ok(response.map(Body::new))
}

/// Makes a request look as if it came from inside the sandbox, since development servers refuse other hosts.
fn address_inside(preview: &Preview, request: &mut Request, inside: &str) -> Result<(), axum::http::Error> {
    *request.uri_mut() = Uri::try_from(request.uri().path_and_query().map_or("/", |path| path.as_str()))?;
    let headers = request.headers_mut();
    // The visitor's other cookies belong to other links, to a proxy in front, or to whatever else has this host.
    let mut own = cookies(headers);
    own.retain(|cookie| preview.own_cookies.lock().contains(cookie));
    headers.remove(header::COOKIE);
    if !own.is_empty() {
        headers.insert(header::COOKIE, own.join("; ").try_into()?);
    }
    headers.insert(header::HOST, inside.try_into()?);
    if headers.contains_key(header::ORIGIN) {
        headers.insert(header::ORIGIN, format!("http://{inside}").try_into()?);
    }
    let is_a_proxys =
        |name: &&header::HeaderName| OF_A_PROXY.split(' ').any(|it| name.as_str().starts_with(it));
    for name in headers.keys().filter(is_a_proxys).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
    if text_of(headers, "authorization").is_some_and(|login| login.starts_with("Basic ")) {
        headers.remove(header::AUTHORIZATION);
    }
    Ok(())
}

fn address_outside(headers: &mut HeaderMap, inside: &str, origin: &str) {
    let path =
        text_of(headers, "location").and_then(|location| location.strip_prefix(&format!("http://{inside}")));
    if let Some(Ok(location)) = path.map(|path| HeaderValue::try_from(format!("{origin}{path}"))) {
        headers.insert(header::LOCATION, location);
    }
    // A shared cache in front must not give the app to those who lack the link.
    let ours = [
        ("cache-control", "private, no-cache"),
        ("x-robots-tag", "noindex, nofollow"),
        ("referrer-policy", "same-origin"),
    ];
    for (name, value) in ours {
        headers.insert(name, HeaderValue::from_static(value));
    }
}
