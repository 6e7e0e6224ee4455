//! Schedules as people see them: their own, and for owners everyone's.

use serde_json::{Value, json};
use threadwright_host::{Call, Message, Reply, Result, Suggestion, Text, Tier};

use crate::rule::Rule;
use crate::schedule::{Run, Schedule};

pub(crate) fn manages(call: &Call, schedule: &Schedule) -> bool {
    schedule.is_of(call.caller()) || call.host().tier_of(&call.caller().person) == Some(Tier::Owner)
}

/// The caller's schedules, each with whether its command may be shown where they are.
async fn visible(call: &Call) -> Result<Vec<(Schedule, bool)>> {
    let host = call.host();
    let caller = call.caller();
    let mut found = Vec::new();
    for schedule in host.read(Schedule::standing).await?.into_iter().filter(|it| manages(call, it)) {
        let is_shown = schedule.creator.place == caller.place
            || ((caller.venue.is_private || !schedule.creator.venue.is_private)
                && host.permits(caller, &schedule.command, &schedule.args).await);
        found.push((schedule, is_shown));
    }
    Ok(found)
}

pub(crate) fn timing(schedule: &Schedule) -> Text {
    let when = Text::new().code(&schedule.when);
    match schedule.rule {
        Rule::Every { .. } => when,
        Rule::Once(_) if schedule.when.to_lowercase().starts_with("in ") => when,
        _ => when.plain(format!(", {}", schedule.zone)),
    }
}

pub(crate) fn facts(schedule: &Schedule) -> Value {
    json!({
        "schedule": schedule.id, "command": schedule.line, "when": schedule.when, "zone": schedule.zone,
        "next": schedule.next(), "last": schedule.state.last_run, "user": schedule.creator.person.id,
        "place": schedule.creator.place, "runs": schedule.state.runs, "running": schedule.state.run.is_some(),
        "skipped": schedule.state.skipped, "failures": schedule.state.failures, "paused": schedule.state.is_paused,
    })
}

fn standing(schedule: &Schedule, is_reachable: bool) -> Text {
    let state = &schedule.state;
    let run = state.run.as_ref().map(|run| match run {
        Run::Calling { is_held: true, .. } => "Waits for a card".to_owned(),
        Run::Lasting { job: Some(job), .. } => format!("Running, as job {job}"),
        _ => "Running".to_owned(),
    });
    let parts = [
        (!is_reachable).then(|| "Runs only on the surface where it was made".into()),
        state.is_paused.then(|| Text::prose("Paused until `schedule_run`")),
        run.map(Text::from),
        schedule.next().map(|next| Text::from("Next: ").time(next)),
        state.last_run.map(|last| Text::from("Last: ").time(last)),
        (state.failures > 0).then(|| format!("Failures in a row: {}", state.failures).into()),
        (state.skipped > 0).then(|| format!("Runs skipped while that one ran: {}", state.skipped).into()),
    ];
    parts.into_iter().flatten().reduce(|all, part| all.plain(" · ").then(part)).unwrap_or_default()
}

pub(crate) async fn list(call: Call) -> Result<Reply> {
    let schedules = visible(&call).await?;
    call.commit(move |tx| {
        let mut text = Text::new();
        let mut listed = Vec::new();
        for (schedule, is_shown) in schedules {
            let mut facts = facts(&schedule);
            text = text.line().strong(format!("Schedule {}", schedule.id)).plain(": ");
            if is_shown {
                text = text.code(schedule.short_line());
            } else {
                (text, facts["command"]) = (text.plain("(shown only where it runs)"), Value::Null);
            }
            text = text.line().then(timing(&schedule)).plain(", for ").person(&schedule.creator.person);
            text = text.plain(" in ").place(&schedule.creator.place).line();
            text = text.then(standing(&schedule, tx.is_reachable(&schedule.creator.place)?));
            listed.push(facts);
        }
        let message = match listed.is_empty() {
            true => Message::new(Text::prose("No schedules. `schedule_add` makes one.")),
            false => Message::new(text).title("Schedules"),
        };
        Ok(Reply::new(message.data(json!({ "schedules": listed }))))
    })
    .await
}

pub(crate) async fn suggest(call: Call, typed: String) -> Result<Vec<Suggestion>> {
    let offers = visible(&call).await?.into_iter().map(|(schedule, is_shown)| {
        let what = if is_shown { schedule.short_line() } else { "elsewhere".to_owned() };
        Suggestion::new(schedule.id.to_string(), format!("{} · {} · {what}", schedule.id, schedule.when))
    });
    Ok(offers.filter(|offer| offer.label.to_lowercase().contains(&typed.to_lowercase())).collect())
}
