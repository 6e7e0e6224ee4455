//! A run's last message: first the host's facts, and then, quoted, what the script made of its agents' words.

use serde::Deserialize;
use serde_json::{Value, json};
use threadwright_host::rusqlite::Connection;
use threadwright_host::{Button, ButtonStyle, Mention, Message, Person, Result, Text, Tone};
use threadwright_jobs::{Review, Sha, Stage};

use super::tree::{Mark, States, tally};
use super::used;
use super::words::{count, cut, quoted};
use crate::change::{Change, Verdict};
use crate::core::Core;
use crate::library::builtin;
use crate::run::{End, Run, State, Step};

/// Each has a button. More go in further messages.
const CHANGES_IN_A_MESSAGE: usize = 12;
const MOST_FAILURES: usize = 3;

/// The result of the built-in review.
#[derive(Deserialize)]
pub(crate) struct Reviewed {
    pub job: i64,
    pub sha: Sha,
    pub findings: Vec<String>,
}

impl Reviewed {
    pub fn by(run: &Run) -> Option<Self> {
        match &run.state {
            State::Done(value) if run.name == builtin::REVIEW => Self::deserialize(value).ok(),
            _ => None,
        }
    }
}

/// The unshipped commits of a run's agents, with whether each agent finished.
pub(crate) async fn changes(core: &Core, steps: &[Step]) -> Result<Vec<(Change, bool)>> {
    let jobs = core.jobs.get()?;
    let mut changes = Vec::new();
    for job in steps.iter().filter(|step| step.writes && !step.is_dropped).filter_map(|step| step.errand) {
        let Some(job) = jobs.view(job).await? else { continue };
        if matches!(job.stage, Stage::Done | Stage::Failed | Stage::Stopped) {
            changes.extend(Change::of(&job).map(|change| (change, job.stage == Stage::Done)));
        }
    }
    Ok(changes)
}

/// The result, and the messages for the changes that it has no room for.
pub(crate) fn messages(
    core: &Core,
    sql: &Connection,
    run: &Run,
    changes: &[(Change, bool)],
) -> Result<(Message, Vec<Message>)> {
    let steps = Step::agents(sql, run.id)?;
    let (agents, counts) =
        tally(&steps.iter().map(|step| Mark::of(step, run, &States::new())).collect::<Vec<_>>());
    let (used, usage) = used(core, sql, run)?.unzip();
    let has_failures = steps.iter().any(Step::has_failed);
    let is_flawed =
        steps.iter().any(Step::fell_short) || changes.iter().any(|(it, _)| it.checks == Verdict::Failed);
    let (mut text, tone, value) = match &run.state {
        State::Done(value) => (Text::new(), if is_flawed { Tone::Attention } else { Tone::Good }, value),
        State::Failed(failure) => {
            (failure.quoted.iter().fold(Text::prose(&failure.why), Text::quote), Tone::Bad, &Value::Null)
        }
        State::Stopped(by) => {
            let text =
                Text::from("Stopped by ").person(by).plain(". Nothing is running, and the work is kept.");
            (text, Tone::Neutral, &Value::Null)
        }
        State::Running | State::Paused(_) => (Text::new(), Tone::Neutral, &Value::Null),
    };
    text = failures(text.line().plain(format!("{agents}.")), &steps);
    if let Some(used) = used {
        text = text.line().plain(format!("Used: {used}"));
    }

    let pick = value["pick"].as_i64();
    let mut changes: Vec<_> = changes.iter().collect();
    changes.sort_by_key(|(change, _)| Some(change.job) != pick);
    let listed = changes
        .iter()
        .map(|(it, _)| json!({ "job": it.job, "repo": it.repo, "sha": it.sha, "checks": it.checks }));
    let data = json!({
        "run": run.id, "workflow": run.name, "state": run.state_name(), "result": value, "agents": counts,
        "changes": listed.collect::<Vec<_>>(), "usage": usage,
    });
    let mut message = Message::new(text).title(format!("Run {} {} · {}", run.id, run.standing(), run.name));
    let mut pages = changes.chunks(CHANGES_IN_A_MESSAGE);
    if let Some(page) = pages.next() {
        message.text = message.text.line().strong(format!("{}, not shipped", count(changes.len(), "change")));
        message = with_changes(message, page, pick);
    }
    message = with_value(message, value).tone(tone).data(data);
    if let Some(review) = Reviewed::by(run) {
        message.buttons.extend(Review::fix_buttons(review.job, review.sha, &review.findings));
    }
    if has_failures || !matches!(run.state, State::Done(_)) {
        let label = if matches!(run.state, State::Done(_)) { "Retry the failed" } else { "Resume" };
        message = message.button(Button::command(label, "workflow_resume", json!({ "run": run.id })));
    }
    let starter = &run.caller.person.id;
    if starter != Person::LOCAL && !matches!(run.state, State::Stopped(_)) {
        message = message.ping(Mention::User(starter.clone()));
    }
    let more =
        Message::default().title(format!("Run {}: more changes", run.id)).data(json!({ "run": run.id }));
    Ok((message.tag(run.buttons_tag()), pages.map(|page| with_changes(more.clone(), page, pick)).collect()))
}

fn failures(mut text: Text, steps: &[Step]) -> Text {
    let failed: Vec<_> = steps.iter().filter(|step| step.has_failed()).collect();
    for step in failed.iter().take(MOST_FAILURES) {
        let Some(End::Failed(why)) = &step.end else { continue };
        text = text.line().plain(format!("✗ Agent {}, ", step.number.unwrap_or_default())).code(&step.label);
        text = text.plain(": ").then(Text::prose(&cut(why, 250)));
    }
    if failed.len() > MOST_FAILURES {
        text = text.line().then(Text::prose("`workflow_show` has the other failures."));
    }
    text
}

fn with_changes(mut message: Message, changes: &[&(Change, bool)], pick: Option<i64>) -> Message {
    for (change, is_finished) in changes {
        let Change { job, repo, files, added, removed, .. } = change;
        let checks = match change.checks {
            Verdict::Passed => "checks passed",
            Verdict::Failed => "checks FAILED",
            Verdict::None => "no checks",
            Verdict::NotRun => "not checked",
        };
        let caveat = if *is_finished { change.objection } else { Some("unfinished") };
        let caveat = caveat.map(|caveat| format!(" · {caveat}")).unwrap_or_default();
        let flagged = if change.flags.is_empty() { "" } else { " · ⚠ flagged" };
        let size = format!("{}, +{added} -{removed}", count(*files, "file"));
        message.text =
            message.text.line().plain(format!("Job {job} · {repo} · {size} · {checks}{caveat}{flagged}"));
        let report =
            Button::command(format!("Report {job}"), "repo_report", json!({ "repo": repo, "job": job }));
        message = message.button(if pick == Some(*job) { report.style(ButtonStyle::Go) } else { report });
    }
    message
}

/// Adds a script's result: a text, an object's `summary`, or else its JSON.
pub(crate) fn with_value(mut message: Message, value: &Value) -> Message {
    if value.is_null() {
        return message;
    }
    message.text = message.text.line().strong("The script's result, from its agents' words");
    match (value.as_str(), value["summary"].as_str()) {
        (Some(text), _) => quoted(message, text, "result.md"),
        (_, Some(summary)) => quoted(message, summary, "result.md").file("result.json", format!("{value:#}")),
        _ if value.to_string().len() < 80 => quoted(message, &value.to_string(), "result.json"),
        _ => quoted(message, &format!("{value:#}"), "result.json"),
    }
}
