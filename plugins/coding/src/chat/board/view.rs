//! How a board reads: jobs grouped by what they need, each with its link and its next step.

use serde_json::json;
use threadwright_host::{Button, ButtonStyle, Message, Text, Tone};

use crate::context::Core;
use crate::model::Work;
use crate::ship::report;
use crate::ship::standing::{Group, Need, Standing};

/// More buttons than this do not fit one message everywhere.
const MOST_BUTTONS: usize = 10;
const MOST_ENDED: usize = 5;

pub(crate) fn message(core: &Core, all: &[&Standing]) -> Message {
    let mut message = Message::default().title("Jobs");
    for group in [Group::NeedsYou, Group::Ready, Group::Working] {
        let members: Vec<_> = all.iter().filter(|standing| standing.group() == group).collect();
        if !members.is_empty() {
            message.text = heading(message.text, &format!("{} ({})", group.name(), members.len()));
        }
        for standing in members {
            message = with_row(core, message, standing);
        }
    }
    let ended: Vec<_> =
        all.iter().filter(|standing| standing.group() > Group::Working).take(MOST_ENDED).collect();
    if !ended.is_empty() {
        message.text = heading(message.text, "Ended");
    }
    for Standing { job, words, .. } in ended {
        let summary = job.summary(|text| core.redact(text));
        message.text =
            message.text.small().plain(format!("Job {} · {} · {words} · {summary}", job.id, job.repo));
    }
    if message.text.is_empty() {
        message.text = Text::prose("There are no jobs to show. `repo_task` or `repo_run` starts one.");
    }
    let tone = match all.iter().map(|standing| standing.group()).min() {
        Some(Group::NeedsYou) => Tone::Attention,
        Some(Group::Ready) => Tone::Good,
        Some(Group::Working) => Tone::Working,
        _ => Tone::Neutral,
    };
    land_all(all).into_iter().fold(message.tone(tone), Message::button)
}

fn heading(text: Text, name: &str) -> Text {
    let gap = if text.is_empty() { "" } else { "\n\n" };
    text.plain(gap).strong(name)
}

fn with_row(core: &Core, mut message: Message, standing: &Standing) -> Message {
    let Standing { job, words, .. } = standing;
    let mut text = message.text.line().strong(format!("{}.", job.id)).plain(" ");
    text = text.plain(job.summary(|text| core.redact(text)));
    if words != standing.group().name() {
        text = text.line().plain(words);
    }
    text = text.small().plain(job.repo.as_str());
    if let Some(stored) = &standing.clean_report {
        let report = &stored.report;
        text = text.plain(format!(" · {} · ", report.totals)).code(report.span.tip.short());
        text = text.plain(" to ").code(&report.branch);
    }
    if let Some(place) = &job.thread.place {
        text = text.plain(" · ").place(place);
    }
    message.text = text;
    match next_step(standing).filter(|_| message.buttons.len() < MOST_BUTTONS) {
        Some(button) => message.beside(button),
        None => message,
    }
}

fn next_step(standing: &Standing) -> Option<Button> {
    let job = &standing.job;
    let label = |verb: &str| format!("{verb} {}", job.id);
    let about_job =
        |verb: &str, command: &str| Button::command(label(verb), command, json!({ "job": job.id }));
    let need = standing.need?;
    Some(match (standing.card, &standing.clean_report) {
        (Some(card), _) => Button::command(label("Answer"), "card_list", json!({ "card": card.to_string() })),
        (_, Some(stored)) => report::push_button(&label("Push"), &stored.report, stored.id),
        _ if need == Need::Update => about_job("Update", "job_update").style(ButtonStyle::Go),
        _ if job.shippable().is_some() => about_job("Report", "repo_report"),
        _ if job.is_unfinished() => about_job("Resume", "job_resume"),
        _ => about_job("Show", "job_show"),
    })
}

/// Offered when several jobs of one repository lack nothing but a push.
fn land_all(all: &[&Standing]) -> Option<Button> {
    let ready = all.iter().filter(|standing| standing.need == Some(Need::Push)).map(|standing| &standing.job);
    let ready: Vec<_> = ready.rev().collect();
    let [first, _, ..] = ready[..] else { return None };
    let can_stack = ready.iter().all(|job| job.repo == first.repo && !matches!(job.work, Work::Stack { .. }));
    let ids: Vec<_> = ready.iter().map(|job| job.id.to_string()).collect();
    can_stack.then(|| {
        Button::command("Land all", "repo_stack", json!({ "repo": first.repo, "jobs": ids.join(" ") }))
    })
}

/// The message that a job's thread starts from, as the job stands now.
pub(super) fn opening(core: &Core, standing: &Standing) -> Message {
    let job = &standing.job;
    let mut text = Text::from(job.summary(|text| core.redact(text))).line().strong(&standing.words);
    if let Some(place) = &job.thread.place {
        text = text.small().place(place);
    }
    Message::new(text).title(job.title()).tone(standing.tone)
}

/// Such as "2 need you · 1 working".
pub(super) fn counts(all: &[Standing]) -> String {
    let count = |group| all.iter().filter(|standing| standing.group() == group).count();
    let need = if count(Group::NeedsYou) == 1 { "needs you" } else { "need you" };
    let parts = [(Group::NeedsYou, need), (Group::Ready, "ready"), (Group::Working, "working")];
    let parts = parts.into_iter().filter(|(group, _)| count(*group) > 0);
    let parts: Vec<_> = parts.map(|(group, words)| format!("{} {words}", count(group))).collect();
    if parts.is_empty() { "No open jobs".to_owned() } else { parts.join(" · ") }
}
