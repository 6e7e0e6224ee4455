//! The gateway through which an agent in a sandbox reaches its model without the key.
//!
//! It opens no socket: whoever owns a [`Gateway`] hands it requests, and its stand-in key dies with it.

pub mod entries;
mod pending_usage;
mod relay;
mod request;
mod trouble;
mod upstream;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use axum::body::Body;
use axum::http::{HeaderMap, Request, Response, StatusCode};
use parking_lot::Mutex;
use serde_json::json;
use threadwright_support::root_cause;
use tokio::sync::Semaphore;

pub use pending_usage::PendingUsage;
pub use trouble::{Trouble, TroubleKind};
pub use upstream::Upstream;

use pending_usage::Count;
use request::{Call, Refused, Route};
use watch::Watch;

/// More wait their turn. This bounds memory, and how far calls in flight can pass a budget.
const MOST_AT_ONCE: usize = 4;
const LARGEST_REQUEST: usize = 32 << 20;

/// Whoever answers for the agent's model calls.
#[async_trait]
pub trait GatewayHooks: Send + Sync {
    /// Waits until a call may be made, or says why it may not. A step offers tools; other calls name a session, say.
    async fn admit(&self, is_step: bool) -> Result<(), String>;

    /// Removes secrets from text that is about to be sent.
    fn redact(&self, text: &str) -> String;

    /// Is told of trouble that the agent's own retries will not cure.
    fn gave_up(&self, trouble: Trouble);
}

/// One agent's way to its models.
pub struct Gateway {
    key: String,
    upstreams: Vec<Upstream>,
    tab: PendingUsage,
    slots: Arc<Semaphore>,
    trouble: Arc<Mutex<Option<Trouble>>>,
    has_stepped: AtomicBool,
}

/// A status, and a sentence for the agent.
type Refusal = (StatusCode, String);

impl Gateway {
    /// A gateway to these models alone, with a new stand-in key.
    pub fn new(upstreams: Vec<Upstream>, tab: PendingUsage) -> Self {
        let key = format!("stand-in-{}", uuid::Uuid::new_v4().simple());
        Self {
            key,
            upstreams,
            tab,
            slots: Arc::new(Semaphore::new(MOST_AT_ONCE)),
            trouble: Arc::default(),
            has_stepped: false.into(),
        }
    }

    /// The stand-in key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether this is the stand-in key. The time taken does not say how much of it is right.
    pub fn is_key(&self, given: &str) -> bool {
        let difference = given.bytes().zip(self.key.bytes()).fold(0, |bits, (a, b)| bits | (a ^ b));
        given.len() == self.key.len() && difference == 0
    }

    /// Whether a request has the stand-in key, in any provider's header.
    pub fn has_key(&self, headers: &HeaderMap) -> bool {
        let sent =
            ["authorization", "x-api-key", "x-goog-api-key"].iter().filter_map(|name| headers.get(*name));
        sent.filter_map(|value| value.to_str().ok())
            .any(|value| self.is_key(value.trim_start_matches("Bearer ")))
    }

    /// Where its calls are counted.
    pub fn tab(&self) -> &PendingUsage {
        &self.tab
    }

    /// Whether a model call is under way.
    pub fn is_busy(&self) -> bool {
        self.slots.available_permits() < MOST_AT_ONCE
    }

    /// What went wrong with the agent's latest step, if anything did.
    pub fn trouble(&self) -> Option<Trouble> {
        self.trouble.lock().clone()
    }

    /// Passes a model call on and streams its answer, or else says why not.
    pub async fn answer(&self, request: Request<Body>, warden: &dyn GatewayHooks) -> Response<Body> {
        self.pass_on(request, warden).await.unwrap_or_else(|(status, why)| {
            // One shape that the clients of all four formats can read.
            let error = json!({ "type": "invalid_request_error", "code": status.as_u16(), "message": why });
            let body = json!({ "type": "error", "error": error }).to_string();
            axum::response::IntoResponse::into_response((
                status,
                [("content-type", "application/json")],
                body,
            ))
        })
    }

    async fn pass_on(
        &self,
        request: Request<Body>,
        warden: &dyn GatewayHooks,
    ) -> Result<Response<Body>, Refusal> {
        if !self.has_key(request.headers()) {
            return Err((StatusCode::UNAUTHORIZED, "That is not this job's stand-in key.".into()));
        }
        let no_route =
            || (StatusCode::NOT_FOUND, "The gateway passes on model calls and nothing else.".into());
        let route = Route::of(request.method(), request.uri()).ok_or_else(no_route)?;
        let slot = Arc::clone(&self.slots).acquire_owned().await.map_err(|_| no_route())?;
        let (head, body) = request.into_parts();
        let too_large =
            |_| (StatusCode::PAYLOAD_TOO_LARGE, "The request is over 32 MiB, or broke off.".into());
        let body = axum::body::to_bytes(body, LARGEST_REQUEST).await.map_err(too_large)?;
        let invalid = |why| (StatusCode::BAD_REQUEST, why);
        let call = Call::read(route, &body, &self.upstreams, &|text| warden.redact(text));
        let call = call.map_err(|Refused { why, is_step, is_other_model }| {
            // Beside its own model, Codex asks a small one for a title, with tools and all.
            let is_aside = is_other_model && self.has_stepped.load(Ordering::Relaxed);
            if is_step && !is_aside {
                *self.trouble.lock() = Some(Trouble::not_passed_on(&why));
            }
            invalid(why)
        })?;
        let upstream = call.upstream;
        let is_step = call.is_step;
        self.has_stepped.fetch_or(is_step, Ordering::Relaxed);
        let mut count = None;
        if call.route.is_paid {
            warden.admit(is_step).await.map_err(invalid)?;
            count = Some(Count::new(&self.tab, &call));
        }

        let sent = tokio::time::timeout(upstream.stall_timeout, upstream.send(&call, &head.headers)).await;
        let failure = match sent {
            Ok(Ok(response)) if response.status().is_success() => {
                let watch = is_step.then(|| Watch::new(&self.trouble, upstream));
                return Ok(relay::stream(response, upstream, count, watch, slot));
            }
            Ok(Ok(response)) => relay::failure(response, upstream).await,
            Ok(Err(error)) => relay::Failure::unreachable(&upstream.scrub(&root_cause(&*error))),
            Err(_) => relay::Failure::unreachable("it sent nothing for longer than `stall_timeout`"),
        };
        count.into_iter().for_each(Count::waive);
        let mut trouble = Trouble::of(&failure, upstream);
        if is_step {
            let mut latest = self.trouble.lock();
            trouble.attempts += latest.as_ref().map_or(0, |earlier| earlier.attempts);
            *latest = Some(trouble.clone());
            drop(latest);
            if matches!(trouble.kind, TroubleKind::BadKey | TroubleKind::Limit)
                || trouble.attempts > upstream.retries
            {
                warden.gave_up(trouble);
            }
        }
        Ok(failure.into_response())
    }
}
