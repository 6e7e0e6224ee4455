//! Drives each run that is not at rest. Commands only change what is stored, and the driver follows, so none of
//! them waits for a run and a restart needs nothing of its own.

mod agent;
mod journal;
mod pass;
mod record;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use agent::change_of;
use chrono::{TimeDelta, Utc};
use futures::FutureExt;
pub(crate) use journal::{End, Step};
use parking_lot::Mutex;
pub(crate) use record::{Run, State, Wait};
use serde_json::json;
use threadwright_host::{Error, Result, Tx};
use threadwright_jobs::ErrandState;
use tokio::sync::{Notify, watch};
use tracing::Instrument;

use crate::core::Core;
use crate::view::{result, tree};

const REDRAW_AT_MOST_EVERY: Duration = Duration::from_millis(500);
/// What agents are doing is looked at this often.
const REDRAW_AT_LEAST_EVERY: Duration = Duration::from_secs(2);
/// The terminal does not stay for a run that waits longer than this for a provider.
const SHORT_WAIT: TimeDelta = TimeDelta::minutes(1);

/// A run that is being driven.
#[derive(Default)]
pub(crate) struct Live {
    /// Marked when a command may have changed it.
    changed: watch::Sender<()>,
    redraw: Notify,
    /// The errands that it waits for, while it has nothing else to do.
    blocked_on: Mutex<Option<Vec<i64>>>,
}

impl Live {
    pub fn wake(&self) {
        *self.blocked_on.lock() = None;
        self.changed.send_replace(());
        self.redraw.notify_one();
    }
}

pub(crate) async fn supervise(core: Core) -> Result<()> {
    loop {
        for Run { id, .. } in core.host.read(Run::active).await? {
            let live = Arc::<Live>::default();
            if !Arc::ptr_eq(core.live.lock().entry(id).or_insert_with(|| Arc::clone(&live)), &live) {
                continue;
            }
            let driver = Arc::clone(&core);
            let work = async move {
                let outcome = tokio::select! {
                    biased;
                    () = driver.host.stopping() => return,
                    outcome = std::panic::AssertUnwindSafe(drive(&driver, id, &live)).catch_unwind() => outcome,
                };
                if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::fault("it panicked"))) {
                    tracing::error!(%error, "a run broke off, and is taken up again");
                    tokio::time::sleep(Duration::from_secs(3)).await;
                }
                driver.live.lock().remove(&id);
                driver.runs_changed.notify_one();
            };
            core.host.spawn(work.instrument(tracing::error_span!("run", id)));
        }
        core.runs_changed.notified().await;
    }
}

/// Takes a run to its next state.
async fn drive(core: &Core, id: i64, live: &Live) -> Result<()> {
    let mut changed = live.changed.subscribe();
    let run = core.host.read(move |sql| Run::load(sql, id)).await?;
    let pass = run.pass;
    let superseded = async {
        while changed.changed().await.is_ok()
            && core.host.read(move |sql| Run::load(sql, id)).await?.is_in_pass(pass)
        {}
        Ok(())
    };
    let work = async {
        match run.state {
            _ if run.is_settled => Ok(()),
            State::Running => tokio::select! {
                outcome = superseded => outcome,
                outcome = pass::play(core, &run, live) => outcome,
            },
            _ => settle(core, &run).await,
        }
    };
    tokio::select! {
        outcome = work => outcome,
        never = keep_drawing(core, id, live) => match never {},
    }
}

async fn keep_drawing(core: &Core, id: i64, live: &Live) -> Infallible {
    loop {
        let draw = async {
            let drawer = Arc::clone(core);
            let states = tree::states(core, id).await?;
            let show = move |tx: &Tx<'_>| match Run::load(tx, id)? {
                run if run.is_settled => Ok(()),
                run => tree::show(&drawer, tx, &run, &states),
            };
            core.host.write(show).await
        };
        if let Err(error) = draw.await {
            tracing::debug!(%error, "progress was skipped");
        }
        tokio::time::sleep(REDRAW_AT_MOST_EVERY).await;
        let _woken_early = tokio::time::timeout(REDRAW_AT_LEAST_EVERY, live.redraw.notified()).await;
    }
}

/// Stops the agents of a run that is paused or over, and then says so, with its result if it has one.
async fn settle(core: &Core, run: &Run) -> Result<()> {
    let id = run.id;
    let seen = (run.pass, run.standing());
    let steps = core.host.read(move |sql| Step::all(sql, id)).await?;
    let by = match &run.state {
        State::Paused(person) | State::Stopped(person) => person,
        _ => &run.caller.person,
    };
    let keys = steps.iter().filter(|step| step.may_be_at_work()).map(|step| step.key.clone());
    core.errands.get()?.dismiss(keys.collect(), by).await?;
    let changes = if run.has_ended() { result::changes(core, &steps).await? } else { Vec::new() };
    if let Some(review) = result::Reviewed::by(run) {
        core.errands.get()?.record_findings(review.job, review.sha, review.findings).await?;
    }
    let teller = Arc::clone(core);
    let conclude = move |tx: &Tx<'_>| {
        let mut run = Run::load(tx, id)?;
        if (run.pass, run.standing()) != seen {
            return Ok(());
        }
        run.is_settled = true;
        tree::show(&teller, tx, &run, &tree::States::new())?;
        if run.has_ended() {
            let (message, more) = result::messages(&teller, tx, &run, &changes)?;
            tx.audit(
                None,
                "run.ended",
                json!({ "run": id, "workflow": run.name, "state": run.state_name() }),
            )?;
            run.tickets.drain(..).try_for_each(|ticket| tx.report_back(&ticket, &message))?;
            [message].into_iter().chain(more).try_for_each(|message| tx.post(&run.thread, message))?;
            run.endings += 1;
        }
        run.save(tx)
    };
    core.host.write_retrying(conclude).await
}

/// Whether some run has work of its own to do. The coding plugin answers for the agents.
pub(crate) async fn is_busy(core: Core) -> Result<bool> {
    for run in core.host.read(Run::active).await? {
        let blocked_on = core.live.lock().get(&run.id).and_then(|live| live.blocked_on.lock().clone());
        let Some(errands) = blocked_on.filter(|_| matches!(run.state, State::Running)) else {
            return Ok(true);
        };
        if run.wait.is_some_and(|wait| wait.until - Utc::now() < SHORT_WAIT) {
            return Ok(true);
        }
        for errand in errands {
            if core.errands.get()?.state(errand).await? == ErrandState::AtRest {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
