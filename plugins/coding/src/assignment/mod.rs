//! What every step of a running turn has: its job, its cards and its supervisor, and being cut short.

mod cards;
pub(crate) mod network;
mod quiet_gate;
mod supervisor;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use threadwright_host::Result;
use threadwright_worker::sandbox::Spec;

pub(crate) use quiet_gate::QuietGate;
pub(crate) use supervisor::JobSupervisor;

use crate::context::Core;
use crate::live::Live;
use crate::model::{Event, Failure, Job};
use crate::{words, workspace};

/// How long a shutdown waits for the tool call in flight.
const CALL_GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Runner<'a> {
    pub core: &'a Core,
    pub id: i64,
    pub live: &'a Arc<Live>,
}

/// Why a step was cut short.
pub(crate) enum Interrupt {
    Stopped,
    ShuttingDown,
    Failed(Failure),
}

impl From<Failure> for Interrupt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<threadwright_host::Error> for Interrupt {
    fn from(error: threadwright_host::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl Runner<'_> {
    pub async fn job(&self) -> Result<Job> {
        self.core.job(self.id).await
    }

    pub async fn change(&self, change: impl FnOnce(&mut Job) + Clone + Send + 'static) -> Result<Job> {
        self.core.change(self.id, change).await
    }

    pub async fn send(&self, event: Event) -> Result<Job> {
        self.core.send(self.id, event).await
    }

    /// A sandbox for the job, whose connections to new hosts raise cards.
    pub async fn describe(&self, job: &Job, folder: &Path) -> Result<Spec, Failure> {
        workspace::describe(self.core, job, folder, network::Gate::new(self.core, job, self.live)).await
    }

    /// Runs `step` until a Stop or a shutdown. It is boxed, or each level would hold a copy on the stack.
    pub async fn unless_cut<T>(&self, step: BoxFuture<'_, Result<T, Failure>>) -> Result<T, Interrupt> {
        let shutdown = async {
            self.core.host.stopping().await;
            let mut in_call = self.live.in_call.subscribe();
            let _still_running = tokio::time::timeout(CALL_GRACE, in_call.wait_for(|running| !running)).await;
        };
        tokio::select! {
            biased;
            () = self.live.stop.cancelled() => Err(Interrupt::Stopped),
            outcome = step => Ok(outcome?),
            failure = self.live.broken_off() => Err(failure.into()),
            () = shutdown => Err(Interrupt::ShuttingDown),
        }
    }

    /// Like [`Self::unless_cut`], and also until the work limit.
    pub async fn within_limit<T: Send>(
        &self,
        step: BoxFuture<'_, Result<T, Failure>>,
    ) -> Result<T, Interrupt> {
        let limit = self.core.config().work_limit;
        self.unless_cut(Box::pin(async {
            tokio::select! {
                outcome = step => outcome,
                () = self.live.until_worked(limit) => Err(Failure::new(format!(
                    "It reached the work limit of {}. Resume gives it that much time again. \
                     To allow more, raise `coding.work_limit`.",
                    words::span_of_time(limit)
                ))),
            }
        }))
        .await
    }
}
