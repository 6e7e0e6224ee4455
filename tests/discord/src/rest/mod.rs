//! The way of every REST request: token, faults, rate limits, the body's checks, then its route.

mod application;
mod interactions;
mod messages;
mod routes;
mod threads;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{ConnectInfo, FromRequest, Multipart, Query, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use serde_json::{Value, json};

use crate::limits::Allowance;
use crate::server::{Peer, Shared};
use crate::world::World;
use crate::{Call, Fault, File, TOKEN, spec};
use routes::Route;

/// A request, read and matched to its route.
pub(crate) struct Incoming {
    /// The values of the path's `{placeholders}`, in order.
    pub params: Vec<String>,
    pub query: HashMap<String, String>,
    pub body: Value,
    pub files: Vec<File>,
    pub arrived: Instant,
}

impl Incoming {
    pub fn id(&self, position: usize) -> u64 {
        self.params[position].parse().unwrap_or(0)
    }
}

/// A JSON error, and what the bot did wrong if it is to blame.
pub(crate) struct Refusal {
    status: u16,
    code: u32,
    message: &'static str,
    blame: Option<String>,
}

pub(crate) fn refuse(status: u16, code: u32, message: &'static str) -> Refusal {
    Refusal { status, code, message, blame: None }
}

impl Refusal {
    pub fn blamed(self, what: impl Into<String>) -> Self {
        Self { blame: Some(what.into()), ..self }
    }

    pub fn blamed_unless(self, excused: bool, what: &str) -> Self {
        if excused { self } else { self.blamed(what) }
    }
}

/// A failed check of the body.
impl From<String> for Refusal {
    fn from(problem: String) -> Self {
        refuse(400, 50035, "Invalid Form Body").blamed(problem)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = Json(json!({"code": self.code, "message": self.message}));
        (StatusCode::from_u16(self.status).unwrap(), body).into_response()
    }
}

/// A route's answer; null is a 204.
pub(crate) type Outcome<T = Value> = Result<T, Refusal>;

pub(crate) async fn handle(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    request: Request,
) -> Response {
    let arrived = Instant::now();
    let (method, path) = (request.method().to_string(), request.uri().path().to_owned());
    let Some((route, params)) = routes::find(&method, &path) else {
        shared.write(|world| world.violations.push(format!("{method} {path}: no such route")));
        return refuse(404, 0, "404: Not Found").into_response();
    };
    let authorization = request.headers().get("authorization").cloned();
    if route.call == Call::Download && authorization.is_some() {
        shared.write(|world| world.violations.push("the token was sent to the attachment host".into()));
    }
    if route.needs_token() && authorization.is_none_or(|it| it != format!("Bot {TOKEN}").as_str()) {
        return refuse(401, 0, "401: Unauthorized").into_response();
    }
    let query = Query::try_from_uri(request.uri()).map(|it| it.0).unwrap_or_default();
    // A body that breaks off is what a killed bot leaves behind, and no fault of its logic.
    let Some((body, files)) = read_body(request).await else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    let incoming = Incoming { params, query, body, files, arrived };

    let fault = shared.write(|world| world.pick_fault(route, &incoming));
    if let Some(response) = strike_before(fault, &peer).await {
        return response;
    }
    let mut response = respond(&shared, route, incoming).await;
    match fault {
        Some(Fault::ErrorAfter) => return (StatusCode::BAD_GATEWAY, "upstream reset").into_response(),
        Some(Fault::DropAfter) => peer.cut(),
        Some(Fault::MalformedHeader) => set(&mut response, "x-ratelimit-limit", "many"),
        Some(Fault::HangAfter(time)) => tokio::time::sleep(time).await,
        _ => {}
    }
    response
}

async fn respond(shared: &Shared, route: &'static Route, incoming: Incoming) -> Response {
    if route.call == Call::Download {
        let bytes = shared.read(|world| world.download(&incoming));
        return bytes.ok_or((StatusCode::NOT_FOUND, "This content is no longer available.")).into_response();
    }
    let Some(allowance) = shared.write(|world| world.meter(route, &incoming)) else {
        return too_many(Duration::from_secs(1), "global");
    };
    let mut response = if allowance.exceeded {
        too_many(allowance.reset_after, "user")
    } else {
        let check = move || {
            let checked = route.has_body().then(|| spec::check(route.method, route.template, &incoming.body));
            (incoming, checked.unwrap_or(Ok(())))
        };
        let Ok((incoming, checked)) = tokio::task::spawn_blocking(check).await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        shared.write(|world| world.perform(route, &incoming, checked))
    };
    let reset_after = allowance.reset_after.as_secs_f64();
    let now = chrono::Utc::now().timestamp_millis() as f64 / 1000.0;
    set(&mut response, "x-ratelimit-limit", allowance.limit);
    set(&mut response, "x-ratelimit-remaining", allowance.remaining);
    set(&mut response, "x-ratelimit-reset-after", format!("{reset_after:.3}"));
    set(&mut response, "x-ratelimit-reset", format!("{:.3}", now + reset_after));
    set(&mut response, "x-ratelimit-bucket", format!("{}{}", route.method, route.template));
    response
}

impl World {
    fn pick_fault(&mut self, route: &Route, incoming: &Incoming) -> Option<Fault> {
        for call in [route.call, Call::Any] {
            *self.calls.entry(call).or_default() += 1;
        }
        let fault = self.faults.pick(route.call)?;
        if route.call == Call::Answer
            && let Some(exchange) = self.exchanges.get_mut(&incoming.id(0))
        {
            exchange.excused = true;
        }
        Some(fault)
    }

    /// Counts the request; `None` if it breaks the global limit.
    fn meter(&mut self, route: &Route, incoming: &Incoming) -> Option<Allowance> {
        if route.needs_token() && !self.meter.within_global(&self.limits, incoming.arrived) {
            self.violations.push(format!("{} {}: over the global rate limit", route.method, route.template));
            return None;
        }
        let major = incoming.params.iter().take(if route.call == Call::FollowUp { 2 } else { 1 });
        let bucket = format!("{} {} {:?}", route.method, route.template, major.collect::<Vec<_>>());
        Some(self.meter.count(&self.limits, bucket, Instant::now()))
    }

    fn perform(&mut self, route: &Route, incoming: &Incoming, checked: Result<(), String>) -> Response {
        let largest = if route.needs_token() { 10 << 20 } else { self.limits.largest_upload };
        let too_large = incoming.files.iter().any(|file| file.bytes.len() > largest);
        let checked = if too_large { Err(format!("a file is over {} MiB", largest >> 20)) } else { checked };
        match checked.map_err(Refusal::from).and_then(|()| (route.run)(self, incoming)) {
            Ok(Value::Null) => StatusCode::NO_CONTENT.into_response(),
            Ok(value) => Json(value).into_response(),
            Err(refusal) => {
                if let Some(blame) = &refusal.blame {
                    self.violations.push(format!("{} {}: {blame}", route.method, route.template));
                }
                refusal.into_response()
            }
        }
    }
}

async fn strike_before(fault: Option<Fault>, peer: &Peer) -> Option<Response> {
    let limited = StatusCode::TOO_MANY_REQUESTS;
    Some(match fault? {
        Fault::ErrorAfter | Fault::DropAfter | Fault::HangAfter(_) | Fault::MalformedHeader => return None,
        Fault::ErrorBefore => (StatusCode::SERVICE_UNAVAILABLE, "upstream connect error").into_response(),
        fault @ (Fault::DropBefore | Fault::HangBefore(_)) => {
            if let Fault::HangBefore(time) = fault {
                tokio::time::sleep(time).await;
            }
            peer.cut();
            StatusCode::SERVICE_UNAVAILABLE.into_response()
        }
        Fault::RateLimit(wait) => too_many(wait, "shared"),
        Fault::GlobalRateLimit(wait) => too_many(wait, "global"),
        Fault::RateLimitWithoutHeaders => {
            (limited, Json(json!({"code": 0, "message": "You are being blocked."}))).into_response()
        }
        Fault::RateLimitPage => (limited, Html("<html><h1>Error 1015</h1></html>")).into_response(),
        Fault::Refuse(status, code) => refuse(status, code, "Refused").into_response(),
    })
}

fn too_many(wait: Duration, scope: &str) -> Response {
    let (seconds, global) = (wait.as_secs_f64(), scope == "global");
    let body = json!({"message": "You are being rate limited.", "retry_after": seconds, "global": global});
    let mut response = (StatusCode::TOO_MANY_REQUESTS, Json(body)).into_response();
    set(&mut response, "retry-after", format!("{seconds:.3}"));
    set(&mut response, "x-ratelimit-scope", scope);
    if global {
        set(&mut response, "x-ratelimit-global", true);
    }
    response
}

fn set(response: &mut Response, header: &'static str, value: impl ToString) {
    response.headers_mut().insert(header, HeaderValue::from_str(&value.to_string()).unwrap());
}

/// Pycord answers interactions with a form.
fn payload_of_form(form: &[u8]) -> Option<String> {
    let uri = format!("/?{}", str::from_utf8(form).ok()?).parse().ok()?;
    Query::<std::collections::HashMap<String, String>>::try_from_uri(&uri).ok()?.0.remove("payload_json")
}

/// The JSON body (null if there is none) and any uploads, whose ids are their `files[n]` numbers.
async fn read_body(request: Request) -> Option<(Value, Vec<File>)> {
    let kind = request.headers().get("content-type");
    let is_form = kind.is_some_and(|it| it == "application/x-www-form-urlencoded");

    if !kind.is_some_and(|it| it.as_bytes().starts_with(b"multipart/")) {
        let bytes = axum::body::to_bytes(request.into_body(), usize::MAX).await.ok()?;
        let json = if is_form { payload_of_form(&bytes)?.into() } else { bytes };
        return Some((serde_json::from_slice(&json).unwrap_or_default(), Vec::new()));
    }
    let mut parts = Multipart::from_request(request, &()).await.ok()?;
    let (mut body, mut files) = (Value::Null, Vec::new());
    while let Some(part) = parts.next_field().await.ok()? {
        let number = part.name()?.strip_prefix("files[").and_then(|it| it.strip_suffix(']')?.parse().ok());
        let name = part.file_name().unwrap_or_default().to_owned();
        let bytes = part.bytes().await.ok()?;
        match number {
            Some(id) => files.push(File { id, name, bytes: bytes.into() }),
            None => body = serde_json::from_slice(&bytes).unwrap_or_default(),
        }
    }
    Some((body, files))
}
