//! The host itself: made from a config and plugins, started on a surface, and shut down.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::builtin::Builtin;
use crate::command::LateCommands;
use crate::config::Snapshot;
use crate::error::contain;
use crate::gate::RunningCalls;
use crate::plugin::Contributions;
use crate::store::damage::Verdict;
use crate::store::{Signals, Store};
use crate::surface::Surface;
use crate::{Audience, Config, Error, Person, Plugin, Redactor, Registry, Result, Tier};

/// How long a shutdown waits for work to wind down, and then for messages to go out.
const DRAIN_WORK: Duration = Duration::from_secs(7);
const DRAIN_OUTBOX: Duration = Duration::from_secs(3);
pub(crate) const POLL: Duration = Duration::from_millis(20);

/// The pause before a failed background task runs again. It doubles while the task keeps failing at once.
const FIRST_RESTART: Duration = Duration::from_millis(500);
const LONGEST_RESTART: Duration = Duration::from_secs(60);

/// A handle to the host. Clones are cheap and share everything.
#[derive(Clone)]
pub struct Host(
    pub(crate) Arc<Shared>,
    /// The name of the [attached](Host::attach) surface that this handle speaks for, unless that is the main one.
    pub(crate) Option<&'static str>,
);

pub(crate) struct Shared {
    snapshot: RwLock<Arc<Snapshot>>,
    /// Its lock lets one reload go at a time.
    pub config_at_start: tokio::sync::Mutex<Config>,
    data_dir: PathBuf,
    renewed_services: RwLock<HashMap<TypeId, Box<dyn Any + Send + Sync>>>,
    plugins: OnceLock<Contributions>,
    /// The main one comes first.
    pub surfaces: RwLock<Vec<Arc<dyn Surface>>>,
    pub late_commands: LateCommands,
    redactor: Redactor,
    pub store: RwLock<Option<Store>>,
    pub store_verdict: Mutex<Option<Verdict>>,
    pub signals: Signals,
    /// Commands under way.
    pub calls: RunningCalls,
    /// Plugins' work that winds down at a shutdown.
    work: TaskTracker,
    stopping: CancellationToken,
    pub stopped: CancellationToken,
}

impl Host {
    /// Registers the plugins and checks the whole config. Nothing on disk is touched until [`Self::start`].
    pub fn new(config: Config, plugins: &[&dyn Plugin]) -> Result<Self> {
        let early = Snapshot::of_host(config.clone())?;
        let shared = Shared {
            data_dir: early.host.data_dir.clone(),
            snapshot: RwLock::new(Arc::new(early)),
            config_at_start: config.clone().into(),
            renewed_services: RwLock::default(),
            plugins: OnceLock::new(),
            surfaces: RwLock::default(),
            late_commands: LateCommands::default(),
            redactor: Redactor::default(),
            store: RwLock::new(None),
            store_verdict: Mutex::default(),
            signals: Signals::default(),
            calls: RunningCalls::default(),
            work: TaskTracker::new(),
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
        };
        let host = Self(Arc::new(shared), None);
        let all: Vec<&dyn Plugin> =
            [&Builtin as &dyn Plugin].into_iter().chain(plugins.iter().copied()).collect();
        let contributions = Registry::collect(&host, &all)?;
        host.0.plugins.get_or_init(|| contributions);
        host.reconfigure(config)?;
        Ok(host)
    }

    /// Swaps in another config. If any part of it is wrong, the old one stays. `data_dir` never changes.
    pub fn reconfigure(&self, config: Config) -> Result<()> {
        let snapshot = Snapshot::whole(config, self.plugins())?;
        *self.0.snapshot.write() = Arc::new(snapshot);
        Ok(())
    }

    /// Takes the data directory, migrates the store, starts the plugins, and picks up what was left unfinished.
    pub async fn start(&self, surface: Arc<dyn Surface>) -> Result<()> {
        if self.main_surface().is_ok() {
            return Err(Error::fault("the host was started twice"));
        }
        self.add_surface(&surface)?;
        let host = self.clone();
        let open = tokio::task::spawn_blocking(move || Store::open(&host));
        let store = open.await.map_err(Error::fault)??;
        *self.0.store.write() = Some(store);

        self.write(|tx| {
            tx.host.plugins().subscriptions.iter().try_for_each(|each| tx.place_cursor(&each.name))
        })
        .await?;
        self.repost_cards_on_a_stream().await?;
        for start in &self.plugins().starts {
            contain(start(())).await?;
        }
        crate::gate::recover_calls(self).await?;

        self.deliver_until(&self.0.stopped).await?;
        let until = &self.0.stopping;
        self.supervise("card deadlines", until, async |host| crate::card::watch_deadlines(&host).await);
        self.supervise("card handlers", until, async |host| crate::card::run_handlers(&host).await);
        self.supervise("pruning", until, async |host| crate::store::prune_hourly(&host).await);
        for (index, subscription) in self.plugins().subscriptions.iter().enumerate() {
            self.supervise(&subscription.name, until, move |host| async move {
                crate::events::follow(&host, &host.plugins().subscriptions[index]).await
            });
        }
        for (name, task) in &self.plugins().tasks {
            let task = Arc::clone(task);
            self.supervise(name, until, move |_| task(()));
        }
        Ok(())
    }

    pub(crate) fn supervise<F>(
        &self,
        name: &str,
        until: &CancellationToken,
        run: impl Fn(Self) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let host = self.clone();
        let name = name.to_owned();
        tokio::spawn(until.clone().run_until_cancelled_owned(async move {
            let mut restarts = 0;
            loop {
                let attempt = run(host.clone());
                let began = Instant::now();
                match contain(attempt).await {
                    Ok(()) | Err(Error::NotRunning) => return,
                    Err(error) => {
                        tracing::error!(task = name, %error, "a background task failed; restarting it")
                    }
                }
                if began.elapsed() > LONGEST_RESTART {
                    restarts = 0;
                }
                sleep(threadwright_support::backoff(FIRST_RESTART, restarts, LONGEST_RESTART)).await;
                restarts += 1;
            }
        }));
    }

    /// Stops taking commands, lets work wind down and messages go out, and closes the store: within 10 s.
    /// Whatever is left is stored, and goes on at the next start.
    pub async fn shutdown(&self) {
        self.0.stopping.cancel();
        let deadline = Instant::now() + DRAIN_WORK;
        for tracker in [&self.0.calls.tracker, &self.0.work] {
            tracker.close();
            if timeout_at(deadline, tracker.wait()).await.is_err() {
                tracing::warn!("some work did not wind down in time; the next start will settle it");
            }
        }
        let flush = async {
            while matches!(self.outbox_is_empty().await, Ok(false)) {
                sleep(POLL).await;
            }
        };
        if tokio::time::timeout(DRAIN_OUTBOX, flush).await.is_err() {
            tracing::info!("some messages will go out at the next start");
        }
        self.0.stopped.cancel();
        let store = self.0.store.write().take();
        if let Some(store) = store
            && tokio::task::spawn_blocking(|| store.close()).await.is_err()
        {
            tracing::error!("the store did not close cleanly");
        }
    }

    /// Waits until nothing more will happen without a person: no command, handler or job is at work, and all
    /// is said. A subscriber that keeps failing is not waited for.
    pub async fn idle(&self) -> Result<()> {
        // Work passes from hand to hand, so one quiet look could fall between two. Two in a row cannot.
        let mut quiet_looks = 0;
        while quiet_looks < 2 {
            let mut busy = crate::card::has_work(self).await?
                || crate::events::has_work(self).await?
                || self.has_call_at_work().await?;
            for is_busy in &self.plugins().busy_checks {
                busy |= contain(is_busy(())).await?;
            }
            quiet_looks = if busy || !self.outbox_is_empty().await? { 0 } else { quiet_looks + 1 };
            sleep(POLL).await;
        }
        Ok(())
    }

    async fn has_call_at_work(&self) -> Result<bool> {
        let calls = &self.0.calls;
        Ok(!calls.tracker.is_empty() && (!calls.all_wait() || self.open_cards().await?.is_empty()))
    }

    /// Runs work that a shutdown waits for. It should watch [`Self::stopping`] and wind down within seconds.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.work.spawn(work.boxed());
    }

    /// Resolves once a shutdown has begun.
    pub async fn stopping(&self) {
        self.0.stopping.cancelled().await;
    }

    /// Whether a shutdown has begun.
    pub fn is_stopping(&self) -> bool {
        self.0.stopping.is_cancelled()
    }

    /// The config as it stands now.
    pub fn config(&self) -> Config {
        self.snapshot().config.clone()
    }

    /// The folder for everything that is stored. A plugin keeps its files in a folder of its own there.
    pub fn data_dir(&self) -> &Path {
        &self.0.data_dir
    }

    /// What keeps secrets out of messages, the audit record and logs.
    pub fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    /// A service, if some plugin provides it.
    pub fn service<T: ?Sized + Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        let renewed = self.0.renewed_services.read();
        let kind = TypeId::of::<T>();
        renewed.get(&kind).or(self.plugins().services.get(&kind))?.downcast_ref::<Arc<T>>().cloned()
    }

    /// Replaces a service that the caller provides, as after a reload. Whoever holds the old one keeps it.
    pub fn renew_service<T: ?Sized + Send + Sync + 'static>(&self, service: Arc<T>) {
        self.0.renewed_services.write().insert(TypeId::of::<T>(), Box::new(service));
    }

    /// A person's tier under the config as it stands now.
    pub fn tier_of(&self, person: &Person) -> Option<Tier> {
        self.snapshot().host.tiers.of(person)
    }

    /// Whether a person is in a group, under the config as it stands now.
    pub fn includes(&self, audience: &Audience, person: &Person) -> bool {
        self.snapshot().host.tiers.includes(audience, person)
    }

    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.0.snapshot.read())
    }

    pub(crate) fn plugins(&self) -> &Contributions {
        static NONE_YET: LazyLock<Contributions> = LazyLock::new(Contributions::default);
        self.0.plugins.get().unwrap_or_else(|| &NONE_YET)
    }
}
