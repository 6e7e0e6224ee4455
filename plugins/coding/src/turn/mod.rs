//! One turn of a job: work, save, check, tell. Each step is chosen by the stored phase, so that going on after
//! a restart is the same as going on.

mod answer;
mod by_hand;
mod cluster;
mod fetch;
mod finalize;
mod finish;
mod outside;
mod pace;
mod pause;
mod prepare;
mod progress;
mod prompt;
pub(crate) mod queue;
mod replay;
mod review;
mod save;
mod surroundings;
mod work;
mod worker;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use threadwright_host::{Error, Result, Tx};
use tracing::Instrument;

pub(crate) use answer::TOOL as ANSWER_TOOL;
pub(crate) use finish::buttons;
pub(crate) use progress::{exposure, show_queued};

use crate::assignment::{Interrupt, Runner};
use crate::context::Core;
use crate::evidence::{checks, preview};
use crate::live::Live;
use crate::model::{Event, Failure, Job, Outcome, Phase};

/// A turn that starts this often without finishing a step is taken to be what crashes the host.
const MOST_STARTS: u32 = 5;
/// With an open card it was most likely only waiting, though the bot died again before it was back at the card.
const MOST_STARTS_WITH_A_CARD: u32 = 25;

/// What follows a step.
enum Next {
    /// The step of whichever phase is stored now.
    Step,
    Finish,
    /// The job is back in the queue.
    Leave,
}

pub(crate) async fn run(core: &Core, id: i64, live: &Arc<Live>) {
    let runner = Runner { core, id, live };
    let turn = AssertUnwindSafe(Box::pin(runner.run())).catch_unwind();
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
        let Some(job) = self.start().await? else { return Ok(()) };
        self.live.changed.notify_one();
        let mut next = self.park_if_crashing(&job).await?;
        loop {
            let outcome = match next {
                Next::Step => self.on_any_node(Box::pin(self.step())).await,
                Next::Finish => return self.finish().await,
                Next::Leave => return Ok(()),
            };
            next = match outcome {
                Ok(next) => next,
                Err(Interrupt::Stopped) => Next::Step,
                Err(Interrupt::Failed(failure)) if !self.core.host.is_stopping() => {
                    self.send(Event::Fail(failure)).await?;
                    Next::Finish
                }
                Err(_) => return self.suspend().await,
            };
        }
    }

    /// The scheduler may have read the job just before its last turn ended.
    async fn start(&self) -> Result<Option<Job>> {
        let core = self.core.clone();
        let id = self.id;
        let start = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            if !job.is_active() || job.is_pushing() {
                return Ok(None);
            }
            core.apply(tx, &mut job, Event::Start)?;
            Ok(Some(job))
        };
        self.core.host.write_retrying(start).await
    }

    async fn step(&self) -> Result<Next, Interrupt> {
        // A Stop cuts the turn before it is stored, and on a full disk long before.
        let job = match self.live.stopped_by() {
            Some(by) => self.send(Event::Interrupted(by)).await?,
            None => self.job().await?,
        };
        match job.phase() {
            Phase::Working => Box::pin(self.work_to_its_end()).await,
            Phase::Saving(_) => Box::pin(self.keep_work()).await,
            Phase::Checking => Box::pin(self.gather_evidence(&job)).await,
            Phase::Queued | Phase::Paused(_) | Phase::Ended(_) => Ok(Next::Leave),
        }
    }

    /// Work that fails is still saved.
    async fn work_to_its_end(&self) -> Result<Next, Interrupt> {
        let outcome = match self.work().await {
            Ok(()) => Outcome::Done,
            Err(Interrupt::Failed(failure)) if !self.core.host.is_stopping() => {
                if self.pause(&failure).await? {
                    return Ok(Next::Leave);
                }
                Outcome::Failed(failure)
            }
            Err(cut) => return Err(cut),
        };
        self.send(Event::WorkEnded(outcome)).await?;
        Ok(Next::Step)
    }

    async fn keep_work(&self) -> Result<Next, Interrupt> {
        let keep = async {
            self.save().await?;
            Ok::<_, Interrupt>(self.finalize_commits().await?)
        };
        pace::paced(self.core, Box::pin(keep)).await?;
        let job = self.send(Event::SavingEnded).await?;
        Ok(if matches!(job.phase(), Phase::Checking) { Next::Step } else { Next::Finish })
    }

    async fn gather_evidence(&self, job: &Job) -> Result<Next, Interrupt> {
        let Some(span) = job.shippable() else { return Ok(Next::Finish) };
        let is_sent_back = checks::judge(self, job, span).await?;
        if is_sent_back {
            return Ok(Next::Step);
        }
        Box::pin(preview::compare(self, job, span)).await?;
        Box::pin(self.review(job, span)).await?;
        Ok(Next::Finish)
    }

    /// Fails a turn that keeps being cut off. It gets one try at saving its work.
    async fn park_if_crashing(&self, job: &Job) -> Result<Next> {
        if job.turn.starts <= MOST_STARTS {
            return Ok(Next::Step);
        }
        let most = if self.has_open_card(job).await? { MOST_STARTS_WITH_A_CARD } else { MOST_STARTS };
        if job.turn.starts <= most {
            return Ok(Next::Step);
        }
        let failure = Failure::new(format!(
            "The job was cut off {most} times in a row without finishing a step, and may be what stops the bot, \
             so it is not restarted. Its work is kept, and `job_resume` tries again."
        ));
        if job.is_working() || job.turn.starts == most + 1 {
            self.send(Event::WorkEnded(Outcome::Failed(failure))).await?;
            return Ok(Next::Step);
        }
        if job.phase().failure().is_none() {
            self.send(Event::Fail(failure)).await?;
        }
        Ok(Next::Finish)
    }

    async fn has_open_card(&self, job: &Job) -> Result<bool> {
        let cards = self.core.host.open_cards().await?;
        Ok(cards
            .iter()
            .any(|card| card.message.data["job"] == job.id || Some(&card.place) == job.own_thread()))
    }

    /// A shutdown is no crash, so it does not count as a start.
    async fn suspend(&self) -> Result<()> {
        let worked = self.live.now().worked();
        self.change(move |job| {
            job.turn.starts = 0;
            job.turn.worked = worked;
        })
        .await?;
        Ok(())
    }
}
