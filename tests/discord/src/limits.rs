//! Discord's figures, and the counting of requests against them.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

/// The figures that the stand-in enforces. The defaults are Discord's, except for a short `route_window`.
#[derive(Clone, Debug)]
pub struct Limits {
    /// Requests a `route_window`, for each route and channel, guild or interaction.
    pub route_requests: usize,
    /// How long a route's bucket takes to refill.
    pub route_window: Duration,
    /// Requests in any one second, interactions apart.
    pub global_per_second: usize,
    /// The time for an interaction's first answer.
    pub answer_within: Duration,
    /// How long an interaction's token works.
    pub token_life: Duration,
    /// How long a nonce is remembered.
    pub nonce_life: Duration,
    /// The heartbeat interval that Hello asks for.
    pub heartbeat: Duration,
    /// Identifies left of the day's 1000.
    pub session_starts: u64,
    /// When that allowance is said to refill.
    pub session_starts_reset: Duration,
    /// How many shards Discord suggests: one for each 1000 guilds.
    pub shards: u32,
    /// Whether Message Content is switched on in the developer portal.
    pub message_content: bool,
    /// The largest file that a reply to an interaction may have.
    pub largest_upload: usize,
    /// How long a test waits for anything before it fails.
    pub patience: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            route_requests: 5,
            route_window: Duration::from_millis(100),
            global_per_second: 50,
            answer_within: Duration::from_secs(3),
            token_life: Duration::from_secs(15 * 60),
            nonce_life: Duration::from_secs(120),
            heartbeat: Duration::from_millis(41_250),
            session_starts: 1000,
            session_starts_reset: Duration::from_secs(86_400),
            shards: 1,
            message_content: true,
            largest_upload: 10 << 20,
            patience: Duration::from_secs(60),
        }
    }
}

impl Limits {
    /// Five requests in five seconds a route, which is about what Discord allows for posts.
    pub fn realistic() -> Self {
        Self { route_window: Duration::from_secs(5), ..Self::default() }
    }
}

#[derive(Default)]
pub(crate) struct Meter {
    buckets: HashMap<String, (Instant, usize)>,
    last_second: VecDeque<Instant>,
    /// 429s that the bot brought on itself.
    pub provoked: usize,
}

/// A bucket's state after a request was counted.
pub(crate) struct Allowance {
    pub limit: usize,
    pub remaining: usize,
    pub reset_after: Duration,
    pub exceeded: bool,
}

impl Meter {
    pub fn within_global(&mut self, limits: &Limits, now: Instant) -> bool {
        self.last_second.retain(|at| now.duration_since(*at) < Duration::from_secs(1));
        let within = self.last_second.len() < limits.global_per_second;
        if within {
            self.last_second.push_back(now);
        }
        self.provoked += usize::from(!within);
        within
    }

    pub fn count(&mut self, limits: &Limits, bucket: String, now: Instant) -> Allowance {
        let (reset, used) = self.buckets.entry(bucket).or_insert((now, 0));
        if *reset <= now {
            (*reset, *used) = (now + limits.route_window, 0);
        }
        *used += 1;
        let exceeded = *used > limits.route_requests;
        self.provoked += usize::from(exceeded);
        Allowance {
            limit: limits.route_requests,
            remaining: limits.route_requests.saturating_sub(*used),
            reset_after: reset.duration_since(now) + Duration::from_millis(1),
            exceeded,
        }
    }
}
