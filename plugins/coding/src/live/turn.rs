//! What a running turn is doing right now: its steps, its slot, and the clock of its work limit.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use threadwright_host::Person;
use threadwright_worker::agent::gateway::PendingUsage;
use threadwright_worker::sandbox::{News, OwnFiles, Spec};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Printed;
use crate::model::{Failure, Job};

const STEPS_SHOWN: usize = 5;
/// A slot that is free comes back sooner than this.
const UNREMARKED_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Live {
    /// Cancelled by a Stop, before the turn's cards are void.
    pub stop: CancellationToken,
    pub changed: Notify,
    /// Notified when a worker has given its `final_answer`, or has proposed a plan.
    pub answered: Notify,
    /// Whether a tool call or the job's command is running, which a shutdown gives a moment to end.
    pub in_call: watch::Sender<bool>,
    /// An outside agent's model calls that are yet to be billed.
    pub pending_usage: PendingUsage,
    /// Held while they are, so that no budget is looked at in between.
    pub billing: tokio::sync::Mutex<()>,
    /// The last that was heard of a sandbox on a cluster.
    pub news: watch::Sender<Option<News>>,
    /// What its new workspace held before any work, where that is cheap to tell.
    pub untouched: OnceLock<OwnFiles>,
    stopped_by: OnceLock<Person>,
    breakage: Mutex<Option<Failure>>,
    has_broken: Notify,
    /// False while it has lent its slot to other jobs. It changes only under the lock of `now`.
    has_slot: watch::Sender<bool>,
    scheduler: Arc<Notify>,
    now: Mutex<Now>,
    hosts: Mutex<HashSet<String>>,
}

#[derive(Clone)]
pub(crate) struct Now {
    pub phase: &'static str,
    pub steps: VecDeque<String>,
    pub step_count: usize,
    /// Of the setup, check or command that is running.
    pub output: Option<Printed>,
    pub plan: Vec<String>,
    pub thinking: bool,
    /// Why the cluster has no room, while it has none.
    pub shortage: Option<String>,
    pub lost_node: Option<String>,
    open_questions: u32,
    waiting_connections: u32,
    waits_for_jobs: u32,
    worked: Duration,
    since: Instant,
}

impl Now {
    /// A connection may wait in the background while the model carries on, and that is no rest.
    pub fn is_waiting(&self) -> bool {
        self.open_questions > 0 || (self.waiting_connections > 0 && !self.thinking)
    }

    pub fn worked(&self) -> Duration {
        if self.is_waiting() || self.shortage.is_some() || self.waits_for_jobs > 0 {
            self.worked
        } else {
            self.worked + self.since.elapsed()
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SlotUse {
    Holds,
    /// It waits for a person, which must not keep other jobs waiting too.
    Lends,
    /// It has its answer, and needs its slot back.
    Wants,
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

struct Showing<'a>(&'a Live);

impl Drop for Showing<'_> {
    fn drop(&mut self) {
        self.0.update(|now| now.output = None);
    }
}

impl Live {
    pub(super) fn new(job: &Job, scheduler: Arc<Notify>) -> Self {
        let now = Now {
            phase: "Starting",
            steps: VecDeque::new(),
            step_count: 0,
            output: None,
            plan: Vec::new(),
            thinking: false,
            shortage: None,
            lost_node: None,
            open_questions: 0,
            waiting_connections: 0,
            waits_for_jobs: 0,
            worked: job.turn.worked,
            since: Instant::now(),
        };
        Self {
            stop: CancellationToken::new(),
            changed: Notify::new(),
            answered: Notify::new(),
            in_call: watch::Sender::new(false),
            pending_usage: PendingUsage::new(&job.payer().id),
            billing: tokio::sync::Mutex::default(),
            news: watch::Sender::new(None),
            untouched: OnceLock::new(),
            stopped_by: OnceLock::new(),
            breakage: Mutex::default(),
            has_broken: Notify::new(),
            has_slot: watch::Sender::new(true),
            scheduler,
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
        now.worked = now.worked();
        now.since = Instant::now();
        let was_waiting = now.is_waiting();
        change(&mut now);
        self.changed.notify_one();
        if now.is_waiting() != was_waiting {
            self.scheduler.notify_one();
        }
    }

    pub fn stop_for(&self, person: Person) {
        self.stopped_by.get_or_init(|| person);
        self.stop.cancel();
    }

    pub fn stopped_by(&self) -> Option<Person> {
        self.stopped_by.get().cloned()
    }

    /// Fails the running step from a place that cannot return an error.
    pub async fn break_off<T>(&self, failure: Failure) -> T {
        *self.breakage.lock() = Some(failure);
        self.has_broken.notify_one();
        std::future::pending().await
    }

    pub async fn broken_off(&self) -> Failure {
        loop {
            if let Some(failure) = self.breakage.lock().take() {
                return failure;
            }
            self.has_broken.notified().await;
        }
    }

    /// Lends its slot out if it waits for a person, and says what it has or needs now.
    pub fn offer_slot(&self) -> SlotUse {
        let now = self.now.lock();
        // With several cards open, the answer to one must not wait for the others.
        if now.is_waiting() && now.waits_for_jobs == 0 {
            self.has_slot.send_replace(false);
            SlotUse::Lends
        } else if *self.has_slot.borrow() {
            SlotUse::Holds
        } else {
            SlotUse::Wants
        }
    }

    pub fn return_slot(&self) {
        let _now = self.now.lock();
        self.has_slot.send_replace(true);
    }

    /// Waits, after a person has answered, until the turn has a slot again.
    pub async fn regain_slot(&self) {
        if *self.has_slot.borrow() {
            return;
        }
        let _clock_stands = self.waiting_for_other_jobs();
        self.scheduler.notify_one();
        let mut slot = self.has_slot.subscribe();
        if timeout(UNREMARKED_WAIT, slot.wait_for(|has_slot| *has_slot)).await.is_ok() {
            return;
        }
        let phase = self.now().phase;
        self.phase("Answered, and next in line for a slot");
        let _sender_outlives_this = slot.wait_for(|has_slot| *has_slot).await.is_ok();
        self.phase(phase);
    }

    /// Has the turn hear what becomes of this sandbox on a cluster.
    pub fn follow(self: Arc<Self>, spec: Spec) -> Spec {
        spec.on_news(move |news| {
            let shortage = if let News::NoRoom(why) = &news { Some(why.clone()) } else { None };
            self.update(|now| now.shortage = shortage);
            self.news.send_replace(Some(news));
        })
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

    /// Shows the last lines of `printed` while `command` runs.
    pub async fn showing<T>(&self, printed: &Printed, command: impl Future<Output = T>) -> T {
        let _until_it_ends_or_is_cut = Showing(self);
        self.update(|now| now.output = Some(printed.clone()));
        command.await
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

    pub fn waiting_for_other_jobs(&self) -> Waiting<'_> {
        self.waiting(|now| &mut now.waits_for_jobs)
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
