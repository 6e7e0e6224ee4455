//! The one progress message of a turn, edited in place.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::json;
use threadwright_host::{Message, Result, Text, Tone, Tx};

use crate::context::{Core, billing};
use crate::evidence::checks;
use crate::live::{Live, Now};
use crate::model::{Job, Note, Phase, State};
use crate::store::grants;
use crate::{hooks, words};

const PLAN_ITEMS_SHOWN: usize = 6;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// A running command's output is looked at this often.
const OUTPUT_PAUSE: Duration = Duration::from_secs(2);
/// The elapsed time is refreshed this often when nothing else changes.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) fn show_queued(core: &Core, tx: &Tx<'_>, job: &Job, place: usize, whose: &str) -> Result<()> {
    let status = Text::new()
        .strong("Queued")
        .plain(format!(", number {place} in line: {whose} is at its limit of jobs."));
    show(
        core,
        tx,
        job,
        Message::new(status).data(json!({ "job": job.id, "state": "queued", "position": place })),
    )
}

pub(super) fn show_now(core: &Core, tx: &Tx<'_>, job: &Job, now: &Now) -> Result<()> {
    let (word, state, tone) = match job.state() {
        State::Done => match job.objection() {
            Some(Note::Blocked) => ("Blocked", "ended", Tone::Attention),
            Some(_) => ("Met pushback", "ended", Tone::Attention),
            None if checks::have_failed(core, tx, job)? => {
                ("Done, but checks failed", "ended", Tone::Attention)
            }
            None => ("Done", "ended", Tone::Good),
        },
        State::Failed => ("Failed", "ended", Tone::Bad),
        State::Cancelled => ("Stopped", "ended", Tone::Neutral),
        _ if now.is_waiting() => ("Waiting for a person", "waiting", Tone::Attention),
        _ => (now.phase, "running", Tone::Working),
    };
    let mut text = Text::new().strong(word).plain(format!(" · {}", words::span_of_time(now.worked())));
    let (used, usage) = billing::used(core, tx, job)?.unzip();
    if let Some(used) = used {
        text = text.plain(format!(" · {used}"));
    }
    if let (Phase::Checking, Some(span)) = (job.phase(), job.shippable())
        && let Some(run) = checks::stored(core, tx, job, span.tip)?
    {
        text = text.line().strong(run.first_verdict(job.base_name()));
    }
    text = text.then(super::cluster::notices(job, now));
    if !now.plan.is_empty() {
        text = text.block("", plan_in_view(&now.plan).join("\n"));
    }
    if !now.steps.is_empty() {
        text = text.block("", Vec::from(now.steps.clone()).join("\n"));
    }
    let output = last_lines(core, now);
    if !output.is_empty() {
        text = text.block("", output.join("\n"));
    }
    let data = json!({
        "job": job.id, "state": state, "steps": now.steps, "step_count": now.step_count, "tokens": job.worker.tokens,
        "usage": usage, "plan": now.plan, "output": output,
    });
    show(core, tx, job, Message::new(text).tone(tone).data(data))
}

fn last_lines(core: &Core, now: &Now) -> Vec<String> {
    now.output.iter().flat_map(|printed| printed.last_lines(|text| core.redact(text))).collect()
}

/// As much of a plan as fits a phone, from just before the first item that is not done.
fn plan_in_view(plan: &[String]) -> Vec<String> {
    let next = plan.iter().position(|item| !item.starts_with("[x]")).unwrap_or(plan.len());
    let from = next.saturating_sub(1).min(plan.len().saturating_sub(PLAN_ITEMS_SHOWN));
    let mut shown: Vec<_> = plan.iter().skip(from).take(PLAN_ITEMS_SHOWN).cloned().collect();
    shown.extend((plan.len() > PLAN_ITEMS_SHOWN).then(|| format!("({next} of {} done)", plan.len())));
    shown
}

pub(super) fn show(core: &Core, tx: &Tx<'_>, job: &Job, mut message: Message) -> Result<()> {
    if job.turn.is_quiet || job.terms().is_some() {
        return Ok(());
    }
    let request =
        Text::new().person(&job.asker).plain(format!(": {}", job.summary(|text| core.redact(text))));
    let text = request.line().then(message.text).then(exposure(core, tx, job)?);
    message.text = hooks::with_link(&core.host, job.id, text);
    if job.is_active() {
        message = super::buttons(job).into_iter().fold(message, Message::button);
    }
    tx.progress(job.place()?, &format!("job:{}:{}", job.id, job.turn.number), message.title(job.title()))
}

/// Lines on all that the worker can reach beyond its workspace, each after a line break.
pub(crate) fn exposure(core: &Core, sql: &rusqlite::Connection, job: &Job) -> Result<Text> {
    let config = core.sandbox_config(job);
    let given = config.files.keys().chain(config.env.keys()).cloned();
    let given = given
        .chain(config.registries.iter().map(|registry| format!("read access to {}", registry.url)))
        .chain(config.forward.keys().map(|name| format!("the port {name}")))
        .chain(
            grants::list(sql, &grants::for_job(job.id), grants::SECRET)?
                .into_iter()
                .map(|name| format!("the secret {name}")),
        );
    let given = given.collect::<Vec<_>>().join(", ");
    let mut text = Text::new();
    if !given.is_empty() {
        text = text.plain(format!("\nGiven to the worker: {given}."));
    }
    for disclosure in &job.worker.disclosures {
        text = text.plain("\n").then(Text::prose(disclosure));
    }
    if job.is_untrusted {
        text = text.plain("\nThis is a stranger's code, so it gets no secrets, files, variables or ports.");
    }
    if !core.crew()?.is_sandboxed() {
        text = text.plain("\n").strong("No sandbox:").plain(" the worker can reach all that the bot can.");
    }
    Ok(text)
}

/// Keeps the message and the stored work time up to date, until dropped.
pub(super) async fn follow(core: &Core, id: i64, live: &Live) -> Infallible {
    loop {
        let viewer = core.clone();
        let now = live.now();
        let shown = last_lines(core, &now);
        let write = core.host.write(move |tx| match Job::load(tx, id)? {
            mut job if job.state() == State::Running => {
                job.turn.worked = now.worked();
                if now.is_waiting() {
                    // It has come as far as it can, so no crash from here on is its doing.
                    job.turn.starts = 0;
                }
                job.save(tx)?;
                show_now(&viewer, tx, &job, &now)
            }
            _ => Ok(()),
        });
        if let Err(error) = write.await {
            tracing::debug!(%error, "progress was skipped");
        }
        tokio::time::sleep(SHORTEST_PAUSE).await;
        let has_printed = async {
            loop {
                tokio::time::sleep(OUTPUT_PAUSE).await;
                if last_lines(core, &live.now()) != shown {
                    break;
                }
            }
        };
        tokio::select! {
            () = live.changed.notified() => {}
            () = has_printed => {}
            () = tokio::time::sleep(LONGEST_PAUSE) => {}
        }
    }
}
