//! One turn of a job: work, save, check, tell. Every step starts from what is stored, so that going on after
//! a restart is the same as going on.

mod cards;
pub(crate) mod cluster;
mod consult;
mod finish;
mod live;
pub(crate) mod network;
mod outside;
mod pace;
mod pause;
mod prepare;
mod progress;
mod prompt;
mod replay;
mod save;
mod seal;
mod supervisor;
mod work;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use threadwright_host::{Error, Result};
use tracing::Instrument;

pub(crate) use finish::buttons;
pub(crate) use live::Live;
pub(crate) use progress::{exposure, show_queued};
pub(crate) use prompt::task as task_of;
pub(crate) use supervisor::Overseer;

use crate::core::Core;
use crate::job::{Ending, Failure, Job, State};
use crate::words;

/// A turn that starts this often without finishing a step is taken to be what crashes the host.
const MOST_STARTS: u32 = 5;
/// How long a shutdown waits for the tool call in flight.
const CALL_GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Runner<'a> {
    pub core: &'a Core,
    pub id: i64,
    pub live: &'a Arc<Live>,
}

/// Why a step was cut short.
pub(crate) enum Cut {
    Stopped,
    ShuttingDown,
    Paused,
    Failed(Failure),
}

impl From<Failure> for Cut {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub(crate) async fn run(core: &Core, id: i64, live: &Arc<Live>) {
    let runner = Runner { core, id, live };
    let turn = futures::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(Box::pin(runner.run())));
    let outcome = tokio::select! {
        outcome = turn.instrument(tracing::error_span!("job", id)) => outcome,
        never = progress::follow(core, id, live) => match never {},
    };
    match outcome.unwrap_or_else(|_| Err(Error::fault("it panicked"))) {
        Ok(()) | Err(Error::NotRunning) => {}
        Err(error) => {
            // It stays active, so it is started again, and parked if this goes on.
            tracing::error!(job = id, %error, "a job's turn broke off");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

impl Runner<'_> {
    async fn run(&self) -> Result<()> {
        let starting = |job: &mut Job| {
            if job.is_active() {
                (job.state, job.turn.pause) = (State::Running, None);
                job.turn.starts += 1;
            }
        };
        let job = self.change(starting).await?;
        if !job.is_active() {
            return Ok(());
        }
        self.live.changed.notify_one();
        if job.turn.starts > MOST_STARTS {
            let why = format!(
                "The job was cut off {MOST_STARTS} times in a row without finishing a step, so it is parked in case \
                 it is what stops the bot. Its work is kept, and `job_resume` tries again."
            );
            self.end_with(Ending::Failed(Failure::new(why))).await?;
            if job.turn.starts > MOST_STARTS + 1 {
                return self.finish().await;
            }
        }
        loop {
            let steps = async {
                if self.job().await.map_err(Failure::from)?.turn.ending.is_none() {
                    let ending = match Box::pin(self.work()).await {
                        Ok(()) => Ending::Done,
                        Err(Cut::Failed(failure)) if !self.core.host.is_stopping() => {
                            if self.pause(&failure).await.map_err(Failure::from)? {
                                return Err(Cut::Paused);
                            }
                            Ending::Failed(failure)
                        }
                        Err(Cut::Stopped) => Ending::Done,
                        Err(_) => return Err(Cut::ShuttingDown),
                    };
                    self.end_with(ending).await.map_err(Failure::from)?;
                }
                let keep = async {
                    self.save().await?;
                    Ok::<_, Cut>(self.seal().await?)
                };
                match self.core.crew().is_ok_and(|crew| crew.sandboxes().is_remote()) {
                    true => Box::pin(keep).await?,
                    false => pace::paced(Box::pin(keep)).await?,
                }
                Box::pin(self.judge()).await
            };
            match self.on_any_node(Box::pin(steps)).await {
                Ok(true) => continue,
                Ok(false) | Err(Cut::Stopped) => {}
                Err(Cut::Failed(failure)) if !self.core.host.is_stopping() => self.fail(failure).await?,
                Err(Cut::Paused) => return Ok(()),
                Err(_) => return self.suspend().await,
            }
            return self.finish().await;
        }
    }

    pub async fn job(&self) -> Result<Job> {
        self.core.job(self.id).await
    }

    pub async fn change(&self, change: impl FnOnce(&mut Job) + Clone + Send + 'static) -> Result<Job> {
        self.core.change(self.id, change).await
    }

    /// Stores how the work ended, unless a Stop came first.
    async fn end_with(&self, ending: Ending) -> Result<Job> {
        self.change(move |job| _ = job.turn.ending.get_or_insert(ending)).await
    }

    /// Fails a turn after its work has ended. An earlier failure is still told.
    async fn fail(&self, mut failure: Failure) -> Result<()> {
        let change = move |job: &mut Job| {
            if let Some(Ending::Failed(earlier)) = &job.turn.ending {
                failure.why = format!("{} {}", earlier.why, failure.why);
            }
            job.turn.ending = Some(Ending::Failed(failure));
        };
        self.change(change).await.map(drop)
    }

    async fn suspend(&self) -> Result<()> {
        let worked = self.live.now().worked();
        self.change(move |job| (job.turn.starts, job.turn.worked) = (0, worked)).await.map(drop)
    }

    /// Runs `step` until a Stop or a shutdown. It is boxed, or each level would hold a copy on the stack.
    pub async fn unless_cut<T>(&self, step: BoxFuture<'_, Result<T, Failure>>) -> Result<T, Cut> {
        let shutdown = async {
            self.core.host.stopping().await;
            let mut in_call = self.live.in_call.subscribe();
            let _still_running = tokio::time::timeout(CALL_GRACE, in_call.wait_for(|running| !running)).await;
        };
        tokio::select! {
            biased;
            () = self.live.stop.cancelled() => Err(Cut::Stopped),
            outcome = step => Ok(outcome?),
            () = shutdown => Err(Cut::ShuttingDown),
        }
    }

    /// Like [`Self::unless_cut`], and also until the work limit.
    async fn within_limit<T: Send>(&self, step: BoxFuture<'_, Result<T, Failure>>) -> Result<T, Cut> {
        let limit = self.core.config().work_limit;
        self.unless_cut(Box::pin(async {
            tokio::select! {
                outcome = step => outcome,
                () = self.live.until_worked(limit) => Err(Failure::new(format!(
                    "It reached the work limit of {}. Resume gives it as long again, or raise `coding.work_limit`.",
                    words::span_of_time(limit)
                ))),
            }
        }))
        .await
    }

    /// Gathers the evidence on the saved commits, and says whether the worker was sent back to repair them.
    async fn judge(&self) -> Result<bool, Cut> {
        let job = self.job().await.map_err(Failure::from)?;
        match (&job.turn.ending, job.shippable()) {
            (Some(Ending::Done), Some(span)) => {
                let is_sent_back = crate::checks::judge(self, &job, span).await?;
                if !is_sent_back {
                    Box::pin(crate::review::review(self, &job, span)).await?;
                }
                Ok(is_sent_back)
            }
            _ => Ok(false),
        }
    }
}
