//! Watching, stopping and resuming assignments.

use futures::future::try_join_all;
use rusqlite::OptionalExtension;
use threadwright_host::{Person, Result, Tx};
use threadwright_worker::agent::Entry;

use super::Errands;
use crate::model::{Event, Job, State};
use crate::service::requests;
use crate::store::journal;

/// Where an assignment stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrandState {
    /// It waits for a slot.
    Queued,
    /// It is at work.
    Working,
    /// It waits for a card.
    Waiting,
    /// It has ended.
    AtRest,
}

impl Errands {
    /// Where an assignment stands now.
    pub async fn state(&self, id: i64) -> Result<ErrandState> {
        let is_active = self.0.job(id).await?.is_active();
        Ok(match self.0.queue.live(id) {
            _ if !is_active => ErrandState::AtRest,
            None => ErrandState::Queued,
            Some(live) if live.is_waiting() => ErrandState::Waiting,
            Some(_) => ErrandState::Working,
        })
    }

    /// Stops an assignment and keeps its work. When this returns, nothing of it is running.
    pub async fn stop(&self, id: i64, by: &Person) -> Result<()> {
        requests::stop(&self.0, id, by.clone()).await
    }

    /// [Stops](Self::stop) all the assignments with these keys, but for any that a person has taken over as a job.
    pub async fn dismiss(&self, keys: Vec<String>, by: &Person) -> Result<()> {
        // As a write, it comes after any start that was dropped on its way to the store.
        let find = move |tx: &Tx<'_>| {
            let (mut query, mut jobs) =
                (tx.prepare_cached("SELECT job FROM errands WHERE key = ?")?, Vec::new());
            for key in keys {
                let Some(id) = query.query_row([key], |row| row.get(0)).optional()? else { continue };
                jobs.extend(Job::find(tx, id)?.filter(|job| job.is_active() && job.terms().is_some()));
            }
            Ok(jobs)
        };
        let mut jobs = self.0.host.write_retrying(find).await?;
        // Those in the queue go first, or they would take the slots that the others free.
        jobs.sort_by_key(|job| job.state() != State::Queued);
        try_join_all(jobs.iter().map(|job| self.stop(job.id, by))).await.map(drop)
    }

    /// Has an assignment that failed or was stopped go on with its history, or start over if retention has removed
    /// that. Any other is left as it is.
    pub async fn resume(&self, id: i64) -> Result<()> {
        // One whose stop was cut short by a crash would otherwise end as stopped after this.
        let job = self.0.job(id).await?;
        if let (Some(by), Some(_)) = (job.phase().stopped_by(), job.terms()) {
            self.stop(id, by).await?;
        }
        let core = self.0.clone();
        let again = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            if !job.may_retry() {
                return Ok(());
            }
            // It is about to hear that a person stopped its calls, and might take that as the end.
            let is_unanswered = job.terms().is_some_and(|terms| terms.answer.is_none());
            if job.worker.was_stopped && is_unanswered && is_amid_calls(&journal::transcript(tx, id)?) {
                journal::tell(tx, id, "From the host: that was only a pause. Go on.")?;
            }
            core.apply(tx, &mut job, Event::Retry)
        };
        self.0.host.write_retrying(again).await
    }
}

fn is_amid_calls(transcript: &[Entry]) -> bool {
    let mut results = 0;
    for entry in transcript.iter().rev() {
        match entry {
            Entry::Assistant(answer) => return results < answer.calls.len(),
            Entry::Result { .. } => results += 1,
            _ => {}
        }
    }
    false
}
