//! Rate limits, as the forges announce them. Gitea has none, but a proxy in front of it may.

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use super::header;

/// What GitHub asks for when it names no time. It doubles while the refusals go on.
const FIRST_GUESS: i64 = 60;
const LONGEST_WAIT: i64 = 3700;

/// What is left of a rate limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quota {
    /// How many more requests the forge will take.
    pub remaining: u64,
    /// When the count starts afresh, by the host's clock.
    pub resets: DateTime<Utc>,
}

/// The kinds of request that GitHub counts apart.
#[derive(Clone, Copy)]
pub(super) enum Bucket {
    Usual,
    Search,
    GraphQl,
}

#[derive(Default)]
pub(super) struct Limits {
    quotas: [Option<Quota>; 3],
    paused_until: Option<DateTime<Utc>>,
    refusals: u32,
}

impl Limits {
    pub fn quota(&self) -> Option<Quota> {
        self.quotas[Bucket::Usual as usize].filter(|quota| quota.resets > Utc::now())
    }

    pub fn blocked_until(&self, bucket: Bucket) -> Option<DateTime<Utc>> {
        self.spent_until(bucket).max(self.paused_until).filter(|until| *until > Utc::now())
    }

    fn spent_until(&self, bucket: Bucket) -> Option<DateTime<Utc>> {
        self.quotas[bucket as usize].filter(|quota| quota.remaining == 0).map(|quota| quota.resets)
    }

    pub fn note(&mut self, bucket: Bucket, status: StatusCode, headers: &HeaderMap) {
        let number = |name: &str| {
            let text = header(headers, &format!("x-ratelimit-{name}"))
                .or(header(headers, &format!("ratelimit-{name}")));
            text?.parse::<u64>().ok()
        };
        if let (Some(remaining), Some(reset)) =
            (number("remaining"), number("reset").and_then(|n| i64::try_from(n).ok()))
        {
            // The forges give a Unix time. Proxies give the seconds left, under the same name.
            let left = if reset > 1_000_000_000 { reset - forge_time(headers) } else { reset };
            self.quotas[bucket as usize] = Some(Quota { remaining, resets: after(left) });
        }
        if !status.is_client_error() {
            self.refusals = 0;
        }
    }

    /// Whether a failure is a rate limit. If so, [`Self::blocked_until`] says for how long.
    pub fn note_refusal(
        &mut self,
        bucket: Bucket,
        status: StatusCode,
        headers: &HeaderMap,
        said: &str,
    ) -> bool {
        let asked = header(headers, "retry-after")
            .and_then(|text| text.parse().ok().or_else(|| Some(unix_time(text)? - forge_time(headers))));
        let is_spent = self.spent_until(bucket).is_some_and(|until| until > Utc::now());
        let is_limit = match status.as_u16() {
            429 => true,
            403 => asked.is_some() || is_spent || said.to_lowercase().contains("rate limit"),
            503 => asked.is_some(),
            _ => false,
        };
        if is_limit && (asked.is_some() || !is_spent) {
            self.paused_until = Some(after(asked.unwrap_or(FIRST_GUESS << self.refusals.min(6))));
            self.refusals += 1;
        }
        is_limit
    }
}

fn after(seconds: i64) -> DateTime<Utc> {
    Utc::now() + TimeDelta::seconds(seconds.clamp(1, LONGEST_WAIT))
}

/// The forge's clock may differ from the host's.
pub(super) fn forge_time(headers: &HeaderMap) -> i64 {
    header(headers, "date").and_then(unix_time).unwrap_or_else(|| Utc::now().timestamp())
}

fn unix_time(date: &str) -> Option<i64> {
    Some(DateTime::parse_from_rfc2822(date).ok()?.timestamp())
}
