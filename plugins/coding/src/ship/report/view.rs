//! How a report reads: the verdict, the evidence, the worker's summary, and in small print what would land.

use serde_json::{Value, json};
use threadwright_host::{Button, ButtonStyle, Message, Result, Text, Tx};

use super::{Draft, LONGEST_PATCH, PUSH_RULE, REPORT_PIN, Report, stale_part};
use crate::context::Core;
use crate::evidence::lines;
use crate::evidence::preview::Comparison;
use crate::evidence::review::Review;
use crate::model::{Job, Note};
use crate::ship::data::{CommitData, FileData, ReportData};
use crate::ship::{agreed, verdict};
use crate::store::{journal, pictures, reports};
use crate::words::ending;
use crate::{hooks, words};

/// Under this name a note to the worker asks for the failed checks' output to go with it.
pub(crate) const FIX_PIN: &str = "fix";

/// All that a push names. A push card opens with it.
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

/// The same facts as [`heading`], for a message whose Push counts as the approval.
pub(crate) fn small_print(text: Text, report: &Report) -> Text {
    let mut text = text.small().plain("Commit ").code(report.span.tip.to_string());
    text = match report.span.base {
        Some(base) => text.plain(" on ").code(base.short()),
        None => text.plain(", the first"),
    };
    text = text.small().plain("To ").code(&report.branch);
    text = text
        .plain(if report.expected_tip.is_none() { " (new) at " } else { " at " })
        .code(&report.destination);
    match &report.pull {
        Some(plan) => text.small().then(Text::prose(&plan.sentence())),
        None => text,
    }
}

pub(super) fn message(core: &Core, tx: &Tx<'_>, draft: &Draft, id: i64, job: &Job) -> Result<Message> {
    let Draft { report, changes, .. } = draft;
    let obstacle = stale_part(tx, job)?.or_else(|| report.obstacle(core));
    let verdict = verdict::of_change(tx, job, report, obstacle.as_deref())?;
    let opening = Text::new()
        .strong(job.summary(|text| core.redact(text)))
        .line()
        .then(Text::prose(&verdict.advice))
        .plain("\n");
    let mut message = Message::new(opening).file(format!("job-{}.diff", job.id), changes.patch.as_str());
    message = ending::with_outcome(message, job, |text| core.redact(text));
    message.data = data(draft, obstacle.is_none());
    message = agreed::show(tx, message, job, changes)?;
    message = with_checks(message, draft, job);
    message = with_pictures(message, tx, report)?;
    message = with_commits(message, draft, job, obstacle.as_deref());
    let mut findings = Vec::new();
    if let Some(review) = Review::find(tx, job.id, report.span.tip)? {
        message = review.show(message);
        findings = review.listed();
    }
    message = ending::with_refusals(message, &journal::refusals(tx, job)?);
    message = ending::with_last_words(message, job);
    message.text = small_print(hooks::with_link(&core.host, job.id, message.text), report);
    message.data["left_behind"] = json!(job.workspace.left_behind);
    message.data["verdict"] = json!(verdict.headline);
    let title = format!("{} · job {} · {}", verdict.headline, job.id, job.repo);
    let message = job.mark(message.title(title).tone(verdict.tone).tag(reports::tag(id)));
    Ok(buttons(core, report, job, id, obstacle.is_none(), &findings)
        .into_iter()
        .fold(message, Message::button))
}

fn with_checks(mut message: Message, draft: &Draft, job: &Job) -> Message {
    let report = &draft.report;
    let mut text = std::mem::take(&mut message.text);
    match draft.is_same_patch {
        Some(true) => text = text.line().plain("Updated, and the patch is the same."),
        Some(false) => text = text.line().plain("⚠ Updated, and the patch itself has changed."),
        None => {}
    }
    match &report.checks {
        Some(run) => (text, message) = run.show(text, message, job.base_name()),
        None if report.lacks_checks() => text = text.line().strong("Checks not run"),
        None => text = text.line().plain("No checks are set."),
    }
    message.text = text;
    message
}

/// The pictures themselves have messages of their own.
fn with_pictures(mut message: Message, tx: &Tx<'_>, report: &Report) -> Result<Message> {
    let comparison = Comparison::find(tx, report.job, report.span.tip)?;
    message.data["preview"] = json!(comparison.as_ref().map(Comparison::data));
    if let Some(comparison) = comparison {
        message.text = lines::show(message.text, &comparison.lines());
        message = words::show_output(message, comparison.output().unwrap_or_default(), "app.txt");
    }
    let posted: Vec<_> = pictures::posted(tx, report.job)?.into_iter().map(|(_, caption)| caption).collect();
    if !posted.is_empty() {
        let own = words::count(posted.len(), "picture");
        message.text =
            message.text.line().plain(format!("The worker posted {own} of its own, not checked by the bot."));
    }
    message.data["workers_pictures"] = json!(posted);
    Ok(message)
}

fn with_commits(mut message: Message, draft: &Draft, job: &Job, obstacle: Option<&str>) -> Message {
    let Draft { report, changes, .. } = draft;
    let mut text = with_flags(std::mem::take(&mut message.text), report, obstacle);
    for warning in job.warnings() {
        let mark = if warning == Note::Leftovers.sentence() { "" } else { "⚠ " };
        text = text.line().then(Text::prose(&format!("{mark}{warning}")));
    }
    if changes.patch_is_cut {
        text = text.line().plain(format!(
            "⚠ The attached diff is not whole (it holds {} MiB at most).",
            LONGEST_PATCH >> 20
        ));
    }
    let lists = format!("{}\n{}", words::commit_lines(changes), words::file_lines(changes));
    message.text = text.line().strong(&report.totals).block("", lists.trim_end());
    message
}

/// Each flag with its reason. One that is the `obstacle` has been named already.
pub(crate) fn with_flags(text: Text, report: &Report, obstacle: Option<&str>) -> Text {
    report.flags.iter().fold(text, |text, flag| {
        let sentence = flag.sentence();
        let said = if Some(sentence.as_str()) == obstacle { String::new() } else { format!("{sentence} ") };
        text.line().then(Text::prose(&format!("⚠ {said}{}", flag.kind.why())))
    })
}

fn data(Draft { report, changes, is_same_patch, .. }: &Draft, is_pushable: bool) -> Value {
    let commits =
        changes.commits.iter().map(|commit| CommitData { sha: commit.sha, subject: &commit.subject });
    let files = changes.files.iter().map(|file| FileData {
        path: &file.path,
        status: file.status,
        added: file.added,
        removed: file.removed,
    });
    json!(ReportData {
        job: report.job,
        repo: &report.repo,
        sha: report.span.tip,
        base: report.span.base,
        branch: &report.branch,
        destination: &report.destination,
        expected_tip: report.expected_tip,
        pushable: is_pushable,
        pull_request_into: report.pull.as_ref().map(|plan| plan.into.as_str()),
        moved: report.has_moved,
        same_patch: *is_same_patch,
        commits: commits.collect(),
        files: files.collect(),
        flags: &report.flags,
        checks: report.checks.as_ref().map(|run| run.data()),
        tests: report.checks.as_ref().map(|run| run.tests_data()),
    })
}

/// A press is the approval, unless something about the report needs a card of its own.
pub(crate) fn push_button(label: &str, report: &Report, id: i64) -> Button {
    let args = json!({ "repo": report.repo, "sha": report.span.tip });
    let button = Button::command(label, "repo_push", args).pin(REPORT_PIN, id);
    if report.concerns().is_empty() { button.style(ButtonStyle::Go).approving(PUSH_RULE) } else { button }
}

/// The button that takes a report towards its branch, if one can.
pub(crate) fn next_step(report: &Report, job: &Job, id: i64, is_pushable: bool) -> Option<Button> {
    let label = if report.concerns().is_empty() { "Push" } else { "Push anyway" };
    match report.is_behind(job) {
        true => Some(update_button(report.job)),
        false => is_pushable.then(|| push_button(label, report, id)),
    }
}

fn buttons(
    core: &Core,
    report: &Report,
    job: &Job,
    id: i64,
    is_pushable: bool,
    findings: &[String],
) -> Vec<Button> {
    let args = json!({ "job": job.id });
    let has_worker = core.check_worker(&job.worker.staff, &job.repo).is_ok();
    let has_failed = report.checks.as_ref().is_some_and(|run| !run.has_passed());
    let fix = Button::command(
        "Fix it",
        "job_amend",
        json!({ "job": job.id, "note": "Make the failing checks pass." }),
    );
    // Where the job broke nothing, the next step is the push.
    let fix = if report.concerns().is_empty() { fix } else { fix.style(ButtonStyle::Go) };
    let lacks_a_test =
        report.checks.as_ref().is_some_and(|run| run.lacks_a_test && run.fails_only_as_the_base());
    let ask_for_a_test =
        json!({ "job": job.id, "note": "Add a test that fails without your change and passes with it." });
    let is_replay_due = report.checks.as_ref().is_some_and(|run| run.is_replay_due);
    let findings = if has_worker { findings } else { &[] };
    let fix_findings = threadwright_jobs::Review::fix_buttons(job.id, report.span.tip, findings);
    let steps = [
        job.is_unfinished().then(|| Button::command("Resume", "job_resume", args.clone())),
        (has_failed && has_worker && !report.has_moved).then(|| fix.pin(FIX_PIN, true)),
        next_step(report, job, id, is_pushable),
        ((report.lacks_checks() || is_replay_due) && !report.has_moved)
            .then(|| Button::command("Run checks", "job_check", args.clone())),
        (lacks_a_test && has_worker).then(|| Button::command("Ask for a test", "job_amend", ask_for_a_test)),
    ];
    let always = [
        Some(Button::command("Diff", "job_diff", args.clone())),
        has_worker.then(|| Button::command("Request changes", "job_amend", args.clone())),
        Some(Button::command("Discard", "job_discard", args)),
    ];
    steps.into_iter().flatten().chain(fix_findings).chain(always.into_iter().flatten()).collect()
}
