//! What a running job is doing right now, and the clock of its work limit.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use threadwright_worker::agent::gateway::Tab;
use threadwright_worker::sandbox::News;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::job::Job;

const STEPS_SHOWN: usize = 5;

pub(crate) struct Live {
    /// Cancelled once a Stop is stored.
    pub stop: CancellationToken,
    /// Cancelled once the turn is over and every process of it is gone.
    pub over: CancellationToken,
    pub changed: Notify,
    /// Notified when an assignment's worker has given its `final_answer`.
    pub answered: Notify,
    /// Whether a tool call or the job's command is running, which a shutdown gives a moment to end.
    pub in_call: watch::Sender<bool>,
    /// An outside agent's model calls that are yet to be billed.
    pub tab: Tab,
    /// Held while they are, so that no budget is looked at in between.
    pub billing: tokio::sync::Mutex<()>,
    /// The last that was heard of a sandbox on a cluster.
    pub news: watch::Sender<Option<News>>,
    now: Mutex<Now>,
    hosts: Mutex<HashSet<String>>,
}

#[derive(Clone)]
pub(crate) struct Now {
    pub phase: &'static str,
    pub steps: VecDeque<String>,
    pub step_count: usize,
    pub plan: Vec<String>,
    pub thinking: bool,
    /// Why the cluster has no room, while it has none.
    pub shortage: Option<String>,
    pub lost_node: Option<String>,
    open_questions: u32,
    waiting_connections: u32,
    awaited_setups: u32,
    worked: Duration,
    since: Instant,
}

impl Now {
    /// A connection may wait in the background while the model carries on, and that is no rest.
    pub fn is_waiting(&self) -> bool {
        self.open_questions > 0 || (self.waiting_connections > 0 && !self.thinking)
    }

    pub fn worked(&self) -> Duration {
        if self.is_waiting() || self.shortage.is_some() || self.awaited_setups > 0 {
            self.worked
        } else {
            self.worked + self.since.elapsed()
        }
    }
}

/// Counts as waiting until dropped.
pub(crate) struct Waiting<'a> {
    live: &'a Live,
    counter: fn(&mut Now) -> &mut u32,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.live.update(|now| *(self.counter)(now) -= 1);
    }
}

impl Live {
    pub fn new(job: &Job) -> Self {
        let now = Now {
            phase: "Starting",
            steps: VecDeque::new(),
            step_count: 0,
            plan: Vec::new(),
            thinking: false,
            shortage: None,
            lost_node: None,
            open_questions: 0,
            waiting_connections: 0,
            awaited_setups: 0,
            worked: job.turn.worked,
            since: Instant::now(),
        };
        Self {
            stop: CancellationToken::new(),
            over: CancellationToken::new(),
            changed: Notify::new(),
            answered: Notify::new(),
            in_call: watch::Sender::new(false),
            tab: Tab::new(&job.payer().id),
            billing: tokio::sync::Mutex::default(),
            news: watch::Sender::new(None),
            now: Mutex::new(now),
            hosts: Mutex::default(),
        }
    }

    pub fn now(&self) -> Now {
        self.now.lock().clone()
    }

    pub fn is_waiting(&self) -> bool {
        self.now.lock().is_waiting()
    }

    pub fn update(&self, change: impl FnOnce(&mut Now)) {
        let mut now = self.now.lock();
        (now.worked, now.since) = (now.worked(), Instant::now());
        change(&mut now);
        self.changed.notify_one();
    }

    pub fn phase(&self, phase: &'static str) {
        self.update(|now| now.phase = phase);
    }

    pub fn step(&self, line: impl Into<String>) {
        self.update(|now| {
            now.steps.push_back(line.into());
            now.steps.drain(..now.steps.len().saturating_sub(STEPS_SHOWN));
            now.step_count += 1;
        });
    }

    /// Whether a host is among the first `most` that this turn has asked about.
    pub fn may_ask_about(&self, host: &str, most: usize) -> bool {
        let mut hosts = self.hosts.lock();
        hosts.contains(host) || (hosts.len() < most && hosts.insert(host.to_owned()))
    }

    pub fn waiting_for_answer(&self) -> Waiting<'_> {
        self.waiting(|now| &mut now.open_questions)
    }

    pub fn waiting_to_connect(&self) -> Waiting<'_> {
        self.waiting(|now| &mut now.waiting_connections)
    }

    pub fn waiting_for_setup(&self) -> Waiting<'_> {
        self.waiting(|now| &mut now.awaited_setups)
    }

    fn waiting(&self, counter: fn(&mut Now) -> &mut u32) -> Waiting<'_> {
        self.update(|now| *counter(now) += 1);
        Waiting { live: self, counter }
    }

    /// Returns once the turn has worked this long in all.
    pub async fn until_worked(&self, total: Duration) {
        loop {
            let left = total.saturating_sub(self.now.lock().worked());
            if left.is_zero() {
                return;
            }
            sleep(left.clamp(Duration::from_millis(50), Duration::from_hours(1))).await;
        }
    }

    pub async fn after_working(&self, time: Duration) {
        let total = self.now.lock().worked().saturating_add(time);
        self.until_worked(total).await;
    }
}
