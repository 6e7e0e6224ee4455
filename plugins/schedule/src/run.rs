//! One run: its call through the gate, perhaps a card, perhaps work that goes on, and what is said of it.

use std::time::Duration;

use serde_json::json;
use threadwright_host::{
    Button, CallFinished, Caller, Error, Invocation, Invoked, Mention, Message, Person, Reply, Result, Text,
    Tone, Tx, Via, WorkEnded,
};
use threadwright_jobs::{Jobs, Stage};

use crate::Core;
use crate::commands::CANCELLED;
use crate::schedule::{Run, Schedule};

/// The pauses between tries at looking up the creator's roles, in seconds.
const ROLE_RETRIES: [u64; 5] = [1, 5, 30, 60, 180];

enum Ending {
    /// With the result to show, unless its work has spoken for itself.
    Worked(Option<Message>),
    Failed(Option<Message>),
}

impl Ending {
    fn of_work(has_worked: bool) -> Self {
        if has_worked { Self::Worked(None) } else { Self::Failed(None) }
    }
}

/// Makes or picks up the call of a run, or looks into one that has lasted too long.
pub(crate) async fn attend(core: &Core, schedule: &Schedule) -> Result<()> {
    if let Some(Run::Lasting { job, .. }) = schedule.state.run {
        return look_into(core, schedule, job).await;
    }
    let key = schedule.key();
    let invoked = match core.host.invoked(&key).await? {
        Some(invoked) => invoked,
        None => call(core, schedule).await?,
    };
    change(core, key.clone(), move |core, tx, schedule| match (tx.take_result(&key)?, &invoked) {
        (Some(reply), _) => take(core, tx, schedule, &reply),
        (None, Invoked::Finished(refusal)) => take(core, tx, schedule, refusal),
        (None, _) => {
            schedule.state.run = Some(Run::Calling { is_held: true, ended: None });
            if schedule.state.is_cancelled { tx.withdraw(&key, CANCELLED) } else { Ok(()) }
        }
    })
    .await
}

async fn call(core: &Core, schedule: &Schedule) -> Result<Invoked> {
    let refused = |error: Error| Ok(Invoked::Finished(error.into()));
    let creator = match as_they_are_now(core, &schedule.creator).await {
        Ok(creator) => creator,
        Err(error @ Error::User(_)) => return refused(error),
        Err(error) => return Err(error),
    };
    let id = schedule.id;
    if core.host.read(move |sql| Schedule::find(sql, id)).await?.is_none_or(|now| now.state.is_cancelled) {
        return refused(Error::user(CANCELLED));
    }
    if let Some(Err(error)) = core.host.command(&schedule.command).map(crate::commands::check_schedulable) {
        return refused(error);
    }
    let caller = creator.acting(Via::Schedule, schedule.key());
    core.host.invoke(Invocation::new(schedule.key(), &caller, &schedule.command, schedule.args.clone())).await
}

async fn as_they_are_now(core: &Core, creator: &Caller) -> Result<Caller> {
    for seconds in ROLE_RETRIES {
        match core.host.refreshed(creator).await {
            Err(Error::User(why)) => tracing::warn!("a schedule waits: {why}"),
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }
    core.host.refreshed(creator).await
}

/// Gives up on work that has not reported back, unless it is known to be going on.
async fn look_into(core: &Core, schedule: &Schedule, job: Option<i64>) -> Result<()> {
    let view = match job.zip(core.host.service::<Jobs>()) {
        Some((job, jobs)) => jobs.view(job).await.unwrap_or_default(),
        None => None,
    };
    let is_active = view.is_some_and(|job| matches!(job.stage, Stage::Queued | Stage::Running));
    change(core, schedule.key(), move |core, tx, schedule| match &mut schedule.state.run {
        Some(Run::Lasting { waited, .. }) if is_active => {
            *waited = Duration::ZERO;
            Ok(())
        }
        Some(Run::Lasting { .. }) => {
            let limit = humantime::format_duration(core.settings.get().longest_run);
            let why =
                format!("The work that it started has not reported back in {limit}, so it counts as over.");
            end(core, tx, schedule, Ending::Failed(Some(Message::new(why))))
        }
        _ => Ok(()),
    })
    .await
}

/// The result of a call that was held. Any other is taken by whoever awaits it.
pub(crate) async fn on_result(core: Core, event: CallFinished) -> Result<()> {
    let key = event.key;
    change(&core, key.clone(), move |core, tx, schedule| match schedule.state.run {
        Some(Run::Calling { is_held: true, .. }) => {
            tx.take_result(&key)?.map_or(Ok(()), |reply| take(core, tx, schedule, &reply))
        }
        _ => Ok(()),
    })
    .await
}

pub(crate) async fn on_work_ended(core: Core, event: WorkEnded) -> Result<()> {
    let has_worked = !event.has_failed();
    change(&core, event.ticket, move |core, tx, schedule| match &mut schedule.state.run {
        Some(Run::Calling { ended, .. }) => {
            *ended = Some(has_worked);
            Ok(())
        }
        Some(Run::Lasting { .. }) => end(core, tx, schedule, Ending::of_work(has_worked)),
        None => Ok(()),
    })
    .await
}

/// Changes the schedule whose latest run has this key, if there is one.
async fn change(
    core: &Core,
    key: String,
    change: impl FnOnce(&Core, &Tx<'_>, &mut Schedule) -> Result<()> + Clone + Send + 'static,
) -> Result<()> {
    if Schedule::id_in(&key).is_none() {
        return Ok(());
    }
    let writer = core.clone();
    let write = core.host.write_retrying(move |tx| {
        let Some(mut schedule) = Schedule::running_as(tx, &key)? else { return Ok(()) };
        change(&writer, tx, &mut schedule).and_then(|()| schedule.save(tx))
    });
    write.await.inspect(|()| core.changed.notify_one())
}

fn take(core: &Core, tx: &Tx<'_>, schedule: &mut Schedule, reply: &Reply) -> Result<()> {
    let ending = match schedule.state.run {
        _ if !reply.is_ok() => Ending::Failed(Some(reply.message().clone())),
        _ if !reply.is_lasting() => Ending::Worked(Some(reply.message().clone())),
        Some(Run::Calling { ended: Some(has_worked), .. }) => Ending::of_work(has_worked),
        _ => {
            let job = reply.message().data["job"].as_i64();
            schedule.state.run = Some(Run::Lasting { job, waited: Duration::ZERO });
            return Ok(());
        }
    };
    end(core, tx, schedule, ending)
}

/// Of failures in a row, the first is told, and then the one that pauses the schedule.
fn end(core: &Core, tx: &Tx<'_>, schedule: &mut Schedule, ending: Ending) -> Result<()> {
    let earlier_failures = schedule.state.failures;
    let has_worked = matches!(ending, Ending::Worked(_));
    schedule.state.run = None;
    schedule.state.failures = if has_worked { 0 } else { earlier_failures + 1 };
    let failures = schedule.state.failures;
    let pause_after = core.settings.get().pause_after;
    let goes_on = schedule.next().is_some();
    let (lead, mut message) = match ending {
        Ending::Worked(result) if earlier_failures > 0 && goes_on => {
            (" works again.".to_owned(), result.unwrap_or_default())
        }
        Ending::Worked(Some(result))
            if result.title.is_some() || !result.text.is_empty() || !result.files.is_empty() =>
        {
            (" ran.".to_owned(), result)
        }
        Ending::Failed(why) if goes_on && failures >= pause_after => {
            schedule.state.is_paused = true;
            let buttons = [("Run and resume", "schedule_run"), ("Cancel", "schedule_cancel")]
                .map(|(label, command)| Button::command(label, command, json!({ "schedule": schedule.id })));
            let message =
                buttons.into_iter().fold(why.unwrap_or_default().tag(schedule.tag()), Message::button);
            (format!(" is paused. Failures in a row: {failures}."), message)
        }
        Ending::Failed(Some(why)) if failures == 1 && goes_on => (
            format!(" failed. Further failures are not reported until {pause_after} in a row pause it."),
            why,
        ),
        Ending::Failed(Some(why)) if !goes_on && !schedule.state.is_cancelled => (" failed.".to_owned(), why),
        _ => return Ok(()),
    };
    let heading: Text = schedule.heading().plain(lead);
    message.text = if message.text.is_empty() { heading } else { heading.line().then(message.text) };
    if !message.data.is_object() {
        message.data = json!({});
    }
    message.data["schedule"] =
        json!({ "id": schedule.id, "ok": has_worked, "paused": schedule.state.is_paused });
    if !has_worked {
        message.tone = Tone::Bad;
        let creator = &schedule.creator.person.id;
        message.pings.extend((creator != Person::LOCAL).then(|| Mention::User(creator.clone())));
    }
    tx.post(&schedule.creator.place, message)
}
