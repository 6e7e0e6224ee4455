//! A job whose agent's login has expired or is at its limit goes back to the queue, and is tried again later.

use std::time::Duration;

use serde_json::json;
use threadwright_host::{Mention, Message, Person, Result, Text, Tone, Tx};
use threadwright_worker::Setback;

use super::{Runner, progress};
use crate::job::{Failure, Job, State};

/// With no end in sight, the wait grows with each try, up to this many times the first.
const MOST_GROWTH: u32 = 4;
/// Clocks differ, and a limit may end a moment late.
const MARGIN: Duration = Duration::from_secs(1);

impl Runner<'_> {
    /// Pauses the job if this failure calls for that, and says whether it did. An assignment's owner decides itself.
    pub(super) async fn pause(&self, failure: &Failure) -> Result<bool> {
        let Some(setback @ (Setback::LoginResets(wait) | Setback::LoginUnusable(wait))) = failure.setback
        else {
            return Ok(false);
        };
        let (core, id, why, worked) =
            (self.core.clone(), self.id, failure.why.clone(), self.live.now().worked());
        let pause = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            if job.errand.is_some() || job.turn.ending.is_some() {
                return Ok(false);
            }
            let times =
                1 + job.turn.pauses.take().filter(|(last, _)| *last == why).map_or(0, |(_, times)| times);
            let wait = if setback == Setback::LoginResets(wait) {
                wait + MARGIN
            } else {
                wait * times.min(MOST_GROWTH)
            };
            job.turn.pause_for(why.clone(), wait);
            (job.state, job.turn.pauses) = (State::Queued, Some((why.clone(), times)));
            (job.turn.starts, job.turn.worked, job.turn.is_quiet) = (0, worked, false);
            job.void_cards(tx, "The job has paused.")?;
            job.save(tx)?;
            let until = job.turn.paused_until().unwrap_or_default();
            let status =
                Text::new().strong("Paused").plain(" until ").time(until).plain(". ").then(Text::prose(&why));
            let data = json!({ "job": id, "state": "paused", "until": until });
            progress::show(&core, tx, &job, Message::new(status).tone(Tone::Attention).data(data))?;
            if times == 1 {
                let text = Text::prose(&why).line().plain("The job tries again by itself at ").time(until).plain(
                    ", and no paid key takes over. Its work is kept. To try sooner, Stop it and then Resume.",
                );
                let data = json!({ "job": id, "paused_until": until, "why": why });
                tx.audit(None, "job.paused", data.clone())?;
                let mut message = Message::new(text).title(format!("Job {id} paused · {}", job.repo));
                let waiting = job.turn.by.iter().filter(|person| person.id != Person::LOCAL);
                message.pings.extend(waiting.map(|person| Mention::User(person.id.clone())));
                tx.post(job.thread()?, message.tone(Tone::Attention).data(data))?;
            }
            Ok(true)
        };
        self.core.host.write_surely(pause).await
    }
}
