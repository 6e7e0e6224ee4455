//! How a report reads: what would land and where, then the evidence, then the change.

use serde_json::{Value, json};
use threadwright_host::{Button, ButtonStyle, Message, Text, Tone};

use super::{Draft, LONGEST_PATCH, PUSH_RULE, REPORT_PIN, Report};
use crate::context::Core;
use crate::model::{Job, WorkerChoice};
use crate::store::reports;
use crate::{hooks, words};

/// All that a push names. A report and a push card both open with it.
pub(crate) fn heading(report: &Report) -> Text {
    let text = Text::new().plain("Commit ").code(report.span.tip.to_string());
    let text = text.line().plain("To ").code(&report.branch).plain(if report.expected_tip.is_none() {
        " (new) at "
    } else {
        " at "
    });
    let mut text = text.code(&report.destination).line();
    if let Some(plan) = &report.pull {
        text = text.then(Text::prose(&plan.sentence())).line();
    }
    match report.span.base {
        Some(base) => text.plain("Base ").code(base.short()),
        None => text.plain("No base: these are the first commits."),
    }
}

pub(crate) fn update_button(job: i64) -> Button {
    Button::command("Update", "job_update", json!({ "job": job })).style(ButtonStyle::Go)
}

pub(super) fn message(core: &Core, draft: &Draft, id: i64, job: &Job) -> Message {
    let Draft { report, changes, .. } = draft;
    let obstacle = report.obstacle(core);
    let mut message = Message::default().file(format!("job-{}.diff", job.id), changes.patch.as_str());
    let mut text = Text::from(job.summary(|text| core.redact(text))).line().then(heading(report));
    if let Some(obstacle) = &obstacle {
        text = text.line().strong("Cannot be pushed.").plain(" ").then(Text::prose(obstacle));
    }
    if let Some(is_same) = draft.is_same_patch {
        text = text.line().plain(if is_same {
            "Updated, and the patch is the same."
        } else {
            "⚠ Updated, and the patch itself has changed."
        });
    }
    match &report.checks {
        Some(run) => (text, message) = run.show(text, message),
        None if report.lacks_checks() => text = text.line().strong("Checks not run"),
        None => text = text.line().plain("No checks are set."),
    }
    let flags = report.flags.iter().map(super::Flag::sentence).filter(|flag| Some(flag) != obstacle.as_ref());
    let is_cut = changes
        .patch_is_cut
        .then(|| format!("The attached diff is not whole (it holds {} MiB at most).", LONGEST_PATCH >> 20));
    for warning in flags.chain(job.warnings()).chain(is_cut) {
        text = text.line().then(Text::prose(&format!("⚠ {warning}")));
    }
    text =
        text.line().strong(&report.totals).then(words::commit_list(changes)).then(words::file_list(changes));
    message.text = hooks::with_link(&core.host, job.id, text);
    let is_clear = obstacle.is_none() && report.concerns().is_empty() && job.workspace.left_behind.is_empty();
    let mut message = message
        .title(format!("Report: job {} · {}", job.id, job.repo))
        .tone(if is_clear { Tone::Good } else { Tone::Attention })
        .data(data(draft, obstacle.is_none()))
        .tag(reports::tag(id));
    message.data["left_behind"] = json!(job.workspace.left_behind);
    buttons(core, report, &job.worker.staff, id, obstacle.is_none())
        .into_iter()
        .fold(message, Message::button)
}

fn data(Draft { report, changes, is_same_patch, .. }: &Draft, is_pushable: bool) -> Value {
    let commits =
        changes.commits.iter().map(|commit| json!({ "sha": commit.sha, "subject": commit.subject }));
    let files = changes.files.iter().map(|file| {
        json!({ "path": file.path, "status": file.status, "added": file.added, "removed": file.removed })
    });
    json!({
        "job": report.job, "repo": report.repo, "sha": report.span.tip, "base": report.span.base,
        "branch": report.branch, "destination": report.destination, "expected_tip": report.expected_tip,
        "pushable": is_pushable,
        "pull_request_into": report.pull.as_ref().map(|plan| &plan.into), "moved": report.has_moved, "same_patch": is_same_patch,
        "commits": commits.collect::<Vec<_>>(), "files": files.collect::<Vec<_>>(), "flags": report.flags,
        "checks": report.checks.as_ref().map(|run| run.data()),
    })
}

fn buttons(core: &Core, report: &Report, staff: &WorkerChoice, id: i64, is_pushable: bool) -> Vec<Button> {
    let job = json!({ "job": report.job });
    let push = |label: &str| {
        let args = json!({ "repo": report.repo, "sha": report.span.tip });
        Button::command(label, "repo_push", args).pin(REPORT_PIN, id)
    };
    let first = match () {
        () if report.has_moved => Some(update_button(report.job)),
        () if !is_pushable => None,
        () if report.concerns().is_empty() => Some(push("Push").style(ButtonStyle::Go).approving(PUSH_RULE)),
        () => Some(push("Push…")),
    };
    let offered = [
        first,
        (report.lacks_checks() && !report.has_moved)
            .then(|| Button::command("Run checks", "job_check", job.clone())),
        Some(Button::command("Diff", "job_diff", job.clone())),
        core.check_worker(staff, &report.repo)
            .is_ok()
            .then(|| Button::command("Request changes", "job_amend", job.clone())),
        Some(Button::command("Discard", "job_discard", job)),
    ];
    offered.into_iter().flatten().collect()
}
