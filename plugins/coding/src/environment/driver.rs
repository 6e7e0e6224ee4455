//! Runs the stored attempts in the background: a few proofs at a time, and one thing at a time for a repository.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use threadwright_host::{Error, Message, Result, Tone, Tx};
use tokio_util::sync::CancellationToken;

use super::preparation::{Origin, Preparation, Stage};
use super::trial::Trial;
use super::workbench::{self, Workbench};
use super::{card, repair, status};
use crate::context::Core;
use crate::live::RunningAttempt;
use crate::workspace::recipe::RepoEnvironment;

/// A proof that is cut off this often is taken to be what crashes the host.
const MOST_STARTS: u32 = 4;

pub(super) async fn drive(core: Core) -> Result<()> {
    let environments = &core.environments;
    if environments.running.is_empty() {
        workbench::clear_all(&core).await;
    }
    loop {
        let under_way = core.host.read(Preparation::under_way).await?;
        for running in environments.running.iter() {
            if under_way.iter().all(|preparation| preparation.id != running.preparation) {
                running.stop.cancel();
            }
        }
        // Proofs take no job's slot, so they keep to half as many.
        let most_proofs = (core.config().limits.host / 2).max(1);
        for preparation in under_way {
            let is_proof = preparation.stage != Stage::Repairing;
            let proofs = environments.running.iter().filter(|running| running.is_proof).count();
            if environments.running.contains_key(&preparation.repo) || (is_proof && proofs >= most_proofs) {
                continue;
            }
            let running = RunningAttempt {
                preparation: preparation.id,
                is_proof,
                stop: CancellationToken::new(),
                over: CancellationToken::new(),
            };
            environments.running.insert(preparation.repo.clone(), running.clone());
            core.host.spawn(see_through(core.clone(), preparation, running));
        }
        environments.changed.notified().await;
    }
}

async fn see_through(core: Core, preparation: Preparation, running: RunningAttempt) {
    let work = std::panic::AssertUnwindSafe(Box::pin(run(&core, preparation.id, &running.stop)));
    match work.catch_unwind().await.unwrap_or_else(|_| Err(Error::fault("it panicked"))) {
        Ok(()) | Err(Error::NotRunning) => {}
        Err(error) => {
            let trial = Trial::untried(&preparation.candidate, &format!("It could not be tried. {error}"));
            if let Err(error) = offer(&core, preparation.id, trial).await {
                tracing::error!(%error, "a proof of {} broke off", preparation.repo);
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        }
    }
    core.environments.repairs.remove(&preparation.repo);
    core.environments.running.remove(&preparation.repo);
    running.over.cancel();
    if !core.host.is_stopping() {
        core.environments.wake();
    }
}

async fn run(core: &Core, id: i64, stop: &CancellationToken) -> Result<()> {
    let Some(preparation) = count_start(core, id, |starts| starts + 1).await? else { return Ok(()) };
    let bench = Arc::new(Workbench::new(core, &preparation)?);
    bench.status.begin("Starting", "");
    let work = async {
        match preparation.stage {
            Stage::Proving { starts } if starts > MOST_STARTS => {
                let why = "It was cut off several times in a row, and may be what stops the bot, so it is \
                    not tried again by itself. `repo_prepare` tries again.";
                Ok(Some(Trial::untried(&preparation.candidate, why)))
            }
            Stage::Proving { .. } => Ok(Some(Trial::of(&bench, &preparation.candidate).await)),
            _ => repair::run(&bench, &preparation).await,
        }
    };
    let outcome = tokio::select! {
        biased;
        () = core.host.stopping() => None,
        () = stop.cancelled() => None,
        never = bench.status.follow(core, &preparation) => match never {},
        outcome = Box::pin(work) => Some(outcome),
    };
    if core.host.is_stopping() {
        // A shutdown is no crash. The next start clears the checkout.
        return count_start(core, id, |_| 0).await.map(drop);
    }
    if outcome.is_none() && preparation.stage == Stage::Repairing {
        repair::dismiss(core, &preparation).await?;
    }
    bench.clear().await;
    match outcome.transpose()? {
        Some(Some(trial)) => offer(core, id, trial).await,
        Some(None) => Ok(()),
        None => {
            core.host.write_retrying(move |tx| status::show(tx, &preparation, Message::new("Stopped."))).await
        }
    }
}

/// Returns the attempt, if it is still under way.
async fn count_start(core: &Core, id: i64, count: fn(u32) -> u32) -> Result<Option<Preparation>> {
    let change = move |tx: &Tx<'_>| {
        let Some(mut preparation) = Preparation::by_id(tx, id)? else { return Ok(None) };
        match &mut preparation.stage {
            Stage::Proving { starts } => *starts = count(*starts),
            Stage::Repairing => {}
            Stage::Offered { .. } | Stage::Closed => return Ok(None),
        }
        preparation.save(tx).map(|()| Some(preparation))
    };
    core.host.write_retrying(change).await
}

/// Stores how a trial went, and opens its card.
async fn offer(core: &Core, id: i64, mut trial: Trial) -> Result<()> {
    if let Some(shortfall) = &mut trial.shortfall {
        shortfall.why = core.redact(&shortfall.why);
        shortfall.output = shortfall.output.as_deref().map(|output| core.redact(output));
    }
    let writer = core.clone();
    let store = move |tx: &Tx<'_>| {
        let is_under_way = |it: &Preparation| matches!(it.stage, Stage::Proving { .. } | Stage::Repairing);
        let Some(mut preparation) = Preparation::by_id(tx, id)?.filter(is_under_way) else { return Ok(()) };
        let ending = match trial.is_proven() {
            true => Message::new("Proven.").tone(Tone::Good),
            false => Message::new("Not proven.").tone(Tone::Attention),
        };
        status::show(tx, &preparation, ending)?;
        let card = tx.open_card(card::offer(&writer, &preparation, &trial))?;
        if preparation.provisional.is_some() && preparation.origin != Origin::Worker {
            preparation.provisional =
                Some(RepoEnvironment { setup_inputs: None, ..trial.recipe.without_checks() });
        }
        preparation.stage = Stage::Offered { card };
        preparation.trial = Some(trial);
        preparation.save(tx)
    };
    core.host.write_retrying(store).await
}

/// Whether some attempt is getting on without a person.
pub(super) async fn is_busy(core: Core) -> Result<bool> {
    for preparation in core.host.read(Preparation::under_way).await? {
        // A worker that is at work counts as the queue's, which knows when it waits for a card.
        if preparation.stage != Stage::Repairing || !repair::is_with_worker(&core, &preparation).await? {
            return Ok(true);
        }
    }
    Ok(false)
}
