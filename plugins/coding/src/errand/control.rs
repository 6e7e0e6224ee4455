//! Watching, stopping and resuming assignments.

use futures::future::try_join_all;
use rusqlite::OptionalExtension;
use threadwright_host::{Person, Result, Tx};
use threadwright_worker::agent::Entry;

use super::Errands;
use crate::job::{Ending, Fate, Job, Purpose, State, journal};
use crate::{commands, queue};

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
        Ok(match self.0.queue.running.get(&id) {
            _ if !is_active => ErrandState::AtRest,
            None => ErrandState::Queued,
            Some(live) if live.is_waiting() => ErrandState::Waiting,
            Some(_) => ErrandState::Working,
        })
    }

    /// Stops an assignment and keeps its work. When this returns, nothing of it is running.
    pub async fn stop(&self, id: i64, by: &Person) -> Result<()> {
        commands::halt(&self.0, id, by.clone()).await
    }

    /// [Stops](Self::stop) all the assignments with these keys, but for any that a person has taken over as a job.
    pub async fn dismiss(&self, keys: Vec<String>, by: &Person) -> Result<()> {
        // As a write, it comes after any start that was dropped on its way to the store.
        let find = move |tx: &Tx<'_>| {
            let (mut query, mut jobs) =
                (tx.prepare_cached("SELECT job FROM errands WHERE key = ?")?, Vec::new());
            for key in keys {
                let Some(id) = query.query_row([key], |row| row.get(0)).optional()? else { continue };
                jobs.extend(Job::find(tx, id)?.filter(|job| job.is_active() && job.errand.is_some()));
            }
            Ok(jobs)
        };
        let mut jobs = self.0.host.write_surely(find).await?;
        // Those in the queue go first, or they would take the slots that the others free.
        jobs.sort_by_key(|job| job.state != State::Queued);
        try_join_all(jobs.iter().map(|job| self.stop(job.id, by))).await.map(drop)
    }

    /// Has an assignment that failed or was stopped go on with its history. Any other is left as it is.
    pub async fn resume(&self, id: i64) -> Result<()> {
        // One whose stop was cut short by a crash would otherwise end as stopped after this.
        let job = self.0.job(id).await?;
        if let (Some(Ending::Cancelled(by)), Some(_)) = (&job.turn.ending, &job.errand) {
            self.stop(id, by).await?;
        }
        let again = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            let may_go_on = matches!(job.state, State::Failed | State::Cancelled) && job.fate == Fate::Open;
            let Some(terms) = job.errand.as_mut().filter(|_| may_go_on) else { return Ok(()) };
            terms.reminders = 0;
            // It is about to hear that a person stopped its calls, and might take that as the end.
            if job.was_stopped && terms.answer.is_none() && is_amid_calls(&journal::transcript(tx, id)?) {
                journal::tell(tx, id, &format!("{} that was only a pause. Go on.", journal::FROM_THE_HOST))?;
            }
            let (by, repairs) = (job.asker.clone(), job.turn.repairs);
            queue::next_turn(&mut job, by, Purpose::Worker);
            job.turn.repairs = repairs;
            job.save(tx)
        };
        self.0.host.write_surely(again).await?;
        self.0.queue.wake();
        Ok(())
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
