//! Keeps one plugin's panic or hang from taking down the rest.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use humantime_serde::re::humantime::format_duration;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::plugin::{Hook, hook};
use crate::{Error, Heard, Hearing, Host, Result};

const TICKS: u32 = 100;
/// How many times `plugin_timeout` work gets that may be slow with good reason.
const LONG: u32 = 10;
/// What a hook's time is divided by after it has hung, until it next answers.
const SUSPECT: u32 = 10;

/// How long others wait for a hook.
#[derive(Clone, Copy)]
pub(crate) enum Patience {
    Short,
    Long,
}

/// Wraps the hooks of one plugin.
pub(crate) struct Guard<'a> {
    pub host: &'a Host,
    pub plugin: &'a str,
}

impl Guard<'_> {
    fn name(&self, what: &str) -> Arc<str> {
        format!("{what} of the plugin `{}`", self.plugin).into()
    }

    /// For a hook that may take as long as it likes.
    pub fn contained<In, Out>(&self, what: &str, inner: Hook<In, Out>) -> Hook<In, Out>
    where
        In: Send + 'static,
        Out: Send + 'static,
    {
        let name = self.name(what);
        hook(move |input| apart(Arc::clone(&name), inner(input)))
    }

    /// For a hook that others wait on. When its time is up, it is dropped and gives a fault.
    pub fn timed<In, Out>(&self, what: &str, patience: Patience, inner: Hook<In, Out>) -> Hook<In, Out>
    where
        In: Send + 'static,
        Out: Send + 'static,
    {
        let host = self.host.clone();
        let name = self.name(what);
        let has_hung = Arc::<AtomicBool>::default();
        hook(move |input| {
            let host = host.clone();
            let name = Arc::clone(&name);
            let has_hung = Arc::clone(&has_hung);
            let work = apart(Arc::clone(&name), inner(input));
            async move {
                let limit = match (patience, has_hung.load(Ordering::Relaxed)) {
                    (Patience::Short, true) => host.limit(patience) / SUSPECT,
                    _ => host.limit(patience),
                };
                let outcome = host.within(limit, work).await;
                has_hung.store(outcome.is_none(), Ordering::Relaxed);
                outcome.unwrap_or_else(|| {
                    let fault = format!("{name} gave no answer in {}.", format_duration(limit));
                    tracing::error!("{fault} If it is only slow, raise `plugin_timeout`.");
                    Err(Error::Fault(fault))
                })
            }
        })
    }
}

/// Runs plugin code as a task of its own, on a thread that the runtime can spare if the code blocks it.
async fn apart<T: Send + 'static>(
    name: Arc<str>,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let work = async {
        let has_threads = Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
        let mut work = pin!(AssertUnwindSafe(work).catch_unwind());
        let poll = std::future::poll_fn(|context| match has_threads {
            true => tokio::task::block_in_place(|| work.as_mut().poll(context)),
            false => work.as_mut().poll(context),
        });
        poll.await.ok()
    };
    match AbortOnDropHandle::new(tokio::spawn(crate::gate::as_this_call(work).in_current_span())).await {
        Ok(Some(outcome)) => outcome,
        Err(error) if error.is_cancelled() => Err(Error::NotRunning),
        _ => Err(Error::Fault(format!("{name} panicked; the log says where."))),
    }
}

/// One listener of many. A fault in one does not keep a message from the next, and is the outcome only if
/// nobody takes the message, which is then not marked as heard.
pub(crate) fn in_turn(listeners: Vec<Hook<Heard, Hearing>>) -> Hook<Heard, Hearing> {
    hook(move |heard: Heard| {
        let listeners = listeners.clone();
        async move {
            let mut outcome = Ok(Hearing::Ignored);
            for listen in listeners {
                match listen(heard.clone()).await {
                    Ok(Hearing::Ignored) => {}
                    Err(fault @ Error::Fault(_)) => outcome = outcome.and(Err(fault)),
                    taken => return taken,
                }
            }
            outcome
        }
    })
}

impl Host {
    pub(crate) fn limit(&self, patience: Patience) -> Duration {
        let timeout = self.snapshot().host.plugin_timeout;
        match patience {
            Patience::Short => timeout,
            Patience::Long => timeout * LONG,
        }
    }

    /// Like a timeout, but time in which the machine or the store stood still is not held against the work:
    /// it passes in ticks, and each counts the same however late it comes.
    pub(crate) async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let ticks = async {
            for _ in 0..TICKS {
                tokio::time::sleep(limit / TICKS).await;
                self.store_caught_up().await;
            }
        };
        tokio::select! {
            biased;
            value = work => Some(value),
            () = ticks => None,
        }
    }
}
