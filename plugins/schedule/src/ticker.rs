//! Watches the clock. A run is stored together with the move to the next slot, so no crash can repeat one.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use chrono::Utc;
use threadwright_host::{Error, Result, Tx};
use tokio::task::JoinSet;

use crate::schedule::{Run, Schedule};
use crate::{Core, run};

/// Slots are wall-clock times, so the clock is looked at this often in case it was set.
const LONGEST_NAP: Duration = Duration::from_secs(20);

pub(crate) async fn keep_time(core: Core) -> Result<()> {
    let mut tasks = JoinSet::new();
    let mut attended = HashSet::new();
    let mut last_look = Instant::now();
    loop {
        let elapsed = std::mem::replace(&mut last_look, Instant::now()).elapsed();
        let mut nap = LONGEST_NAP;
        let longest_run = core.settings.get().longest_run;
        for schedule in core.host.write_retrying(move |tx| tick(tx, elapsed)).await? {
            if let Some(next) = schedule.next() {
                nap = nap.min((next - Utc::now()).to_std().unwrap_or_default());
            }
            let needs_attention = match schedule.state.run {
                Some(Run::Lasting { waited, .. }) if waited < longest_run => {
                    nap = nap.min(longest_run - waited);
                    false
                }
                Some(Run::Lasting { .. }) => true,
                _ => schedule.is_calling(),
            };
            if needs_attention && attended.insert(schedule.id) {
                let core = core.clone();
                tasks.spawn(async move { run::attend(&core, &schedule).await.map(|()| schedule.id) });
            }
        }
        tokio::select! {
            Some(ended) = tasks.join_next() => drop(attended.remove(&ended.map_err(Error::fault)??)),
            () = core.changed.notified() => {}
            () = tokio::time::sleep(nap) => {}
        }
    }
}

/// A schedule that was made on another surface waits for that one, where its cards can be seen.
fn reachable(tx: &Tx<'_>) -> Result<Vec<Schedule>> {
    let mut here = Vec::new();
    for schedule in Schedule::all(tx)? {
        if tx.is_reachable(&schedule.creator.place)? {
            here.push(schedule);
        }
    }
    Ok(here)
}

fn tick(tx: &Tx<'_>, elapsed: Duration) -> Result<Vec<Schedule>> {
    let now = Utc::now();
    let mut schedules = reachable(tx)?;
    for schedule in &mut schedules {
        let before = schedule.clone();
        let zone = schedule.tz();
        if let Some(Run::Lasting { waited, .. }) = &mut schedule.state.run {
            *waited += elapsed;
        }
        if schedule.next().is_some() && schedule.plan.advance(&schedule.rule, zone, now) {
            match schedule.state.run {
                Some(_) => schedule.state.skipped += 1,
                None => schedule.begin_run(now),
            }
        }
        if *schedule != before {
            schedule.save(tx)?;
        }
    }
    Ok(schedules)
}

pub(crate) async fn is_busy(core: Core) -> Result<bool> {
    let is_busy =
        |schedule: &Schedule| schedule.is_calling() || schedule.next().is_some_and(|next| next <= Utc::now());
    Ok(core.host.read(Schedule::all).await?.iter().any(is_busy)
        && core.host.write(reachable).await?.iter().any(is_busy))
}
