//! What a provider's refusal means for the job.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::Upstream;
use super::relay::Failure;
use crate::provider::fault::{Fault, FaultKind, retry_after};
use crate::text::one_line;

/// An agent sits out a shorter wait by itself.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// No subscription counts by a longer period than a month.
const LONGEST_RESET: Duration = Duration::from_hours(24 * 31);

/// A model call that the provider turned down, or that never reached it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trouble {
    /// What kind it is.
    pub kind: TroubleKind,
    /// The name of the model's section, or of the worker whose login it is. Empty if the call was not passed on.
    pub model: String,
    /// The provider's own words, shortened and without the key.
    pub detail: String,
    /// How many steps in a row have failed.
    pub attempts: u32,
    /// When a limit ends, if the provider said.
    pub resets_in: Option<Duration>,
}

/// The kinds of [`Trouble`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TroubleKind {
    /// The key or login was refused.
    BadKey,
    /// The account is out of quota, or at its usage limit.
    Limit,
    /// The provider is down or busy.
    Down,
    /// The request was at fault.
    Rejected,
    /// The gateway itself refused the request.
    NotPassedOn,
}

impl Trouble {
    pub(super) fn new(kind: TroubleKind, model: &str, detail: &str) -> Self {
        Self { kind, model: model.to_owned(), detail: one_line(detail), attempts: 1, resets_in: None }
    }

    pub(super) fn not_passed_on(why: &str) -> Self {
        Self { detail: why.to_owned(), ..Self::new(TroubleKind::NotPassedOn, "", "") }
    }

    /// An error inside an answer whose status was a success.
    pub(super) fn in_answer(model: &str, error: &Value) -> Self {
        let fault = Fault::from_body(None, &error.to_string());
        Self::new(TroubleKind::of(fault.kind), model, &fault.detail)
    }

    pub(super) fn of(Failure { status, headers, body }: &Failure, upstream: &Upstream) -> Self {
        let fault = Fault::from_body(Some(status.as_u16()), body);
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let is_used_up = header("anthropic-ratelimit-unified-status") == Some("rejected");
        let reset = header("anthropic-ratelimit-unified-reset").filter(|_| is_used_up).and_then(|at| {
            let at = UNIX_EPOCH.checked_add(Duration::from_secs(at.parse().ok()?))?;
            at.duration_since(SystemTime::now()).ok()
        });
        let resets_in =
            reset.or(retry_after(headers)).or(fault.retry_after).map(|wait| wait.min(LONGEST_RESET));
        let is_long = is_used_up || resets_in.is_some_and(|wait| wait > LONGEST_WAIT);
        let kind = match fault.kind {
            FaultKind::Passing if status.as_u16() == 429 && is_long => TroubleKind::Limit,
            kind => TroubleKind::of(kind),
        };
        Self { resets_in, ..Self::new(kind, &upstream.name, &fault.detail) }
    }
}

impl TroubleKind {
    fn of(fault: FaultKind) -> Self {
        match fault {
            FaultKind::BadKey => Self::BadKey,
            FaultKind::Quota => Self::Limit,
            FaultKind::Passing => Self::Down,
            _ => Self::Rejected,
        }
    }
}
