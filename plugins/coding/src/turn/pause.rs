//! A job whose agent's login has expired or is at its limit goes back to the queue, and is tried again later.

use serde_json::json;
use threadwright_host::{Message, Result, Text, Tone, Tx};
use threadwright_worker::RetryableFailure;

use super::progress;
use crate::assignment::Runner;
use crate::context::Core;
use crate::model::{Event, Failure, Job, Pause, Phase};
use crate::words;

impl Runner<'_> {
    /// Pauses the job if this failure calls for that, and says whether it did.
    pub(super) async fn pause(&self, failure: &Failure) -> Result<bool> {
        let why = failure.why.clone();
        let event = match failure.setback {
            Some(RetryableFailure::LoginResets(wait)) => Event::Pause { why, wait, is_certain: true },
            Some(RetryableFailure::LoginUnusable(wait)) => Event::Pause { why, wait, is_certain: false },
            _ => return Ok(false),
        };
        let core = self.core.clone();
        let id = self.id;
        let worked = self.live.now().worked();
        let pause = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            if !job.may_pause() {
                return Ok(false);
            }
            job.turn.worked = worked;
            core.apply(tx, &mut job, event)?;
            if let Phase::Paused(pause) = job.phase() {
                announce(&core, tx, &job, pause)?;
            }
            Ok(true)
        };
        self.core.host.write_retrying(pause).await
    }
}

/// The progress message tells of each pause, and a message of its own of the first in a row.
fn announce(core: &Core, tx: &Tx<'_>, job: &Job, Pause { why, until, .. }: &Pause) -> Result<()> {
    let status =
        Text::new().strong("Paused").plain(" until ").time(*until).plain(". ").then(Text::prose(why));
    let data = json!({ "job": job.id, "state": "paused", "until": until });
    progress::show(core, tx, job, Message::new(status).tone(Tone::Attention).data(data))?;
    if !matches!(job.turn.pauses, Some((_, 1))) {
        return Ok(());
    }
    let text = Text::prose(why)
        .line()
        .plain("The job tries again by itself at ")
        .time(*until)
        .plain(", and no paid key takes over. Its work is kept. To try sooner, Stop it and then Resume.");
    let data = json!({ "job": job.id, "paused_until": until, "why": why });
    tx.audit(None, "job.paused", data.clone())?;
    let mut message = Message::new(text).title(format!("Job {} paused · {}", job.id, job.repo));
    message.pings.extend(words::pings(&job.turn.by));
    tx.post(job.place()?, message.tone(Tone::Attention).data(data))
}
