//! A report's lines on what people agreed to and added: the plan, findings, their own commits and the order.

use rusqlite::Connection;
use serde_json::json;
use threadwright_host::{Message, Result, Text};
use threadwright_shelf::ChangeSet;

use super::{order, plan};
use crate::model::Job;
use crate::words;

pub(super) fn show(
    sql: &Connection,
    mut message: Message,
    job: &Job,
    changes: &ChangeSet,
) -> Result<Message> {
    against_plan(&mut message, job, changes);
    findings_answered(&mut message, job, changes);
    peoples_commits(&mut message, job, changes);
    in_order(sql, &mut message, job)?;
    Ok(message)
}

fn add_line(message: &mut Message, line: impl Into<Text>) {
    message.text = std::mem::take(&mut message.text).line().then(line.into());
}

fn against_plan(message: &mut Message, job: &Job, changes: &ChangeSet) {
    let Some(approved) = job.approved_plan() else { return };
    let plan::Comparison { outside, unchanged } = plan::compare(&approved.plan, changes);
    let heading = if outside.is_empty() { "Keeps to the paths of the plan" } else { "Goes beyond the plan" };
    let line = Text::new().strong(heading).plain(" that ").person(&approved.by).plain(" approved:");
    add_line(message, line.quote(words::first_line(&approved.plan.summary, 200)));
    if !unchanged.is_empty() {
        add_line(message, Text::from("Planned, but not changed: ").then(words::names(&unchanged)));
    }
    let plan = &approved.plan;
    message.data["plan"] = json!({
        "summary": plan.summary, "paths": plan.paths, "tests": plan.tests, "approved_by": approved.by.id,
        "outside": outside, "unchanged": unchanged,
    });
}

/// Whether they are really mended is for the diff, or another review, to say.
fn findings_answered(message: &mut Message, job: &Job, changes: &ChangeSet) {
    let Some(findings) = &job.reviews.to_fix else { return };
    let named = words::numbered("finding", findings.items.keys());
    let is_unchanged = findings.sha == changes.tip;
    let line =
        Text::new().strong(format!("Answers {named}")).plain(" of the review of ").code(findings.sha.short());
    let line = line.plain(if is_unchanged { ", with no change to the code:" } else { ":" });
    let titles =
        findings.items.iter().map(|(number, text)| format!("{number}. {}", words::first_line(text, 100)));
    add_line(message, line.quote(titles.collect::<Vec<_>>().join("\n")));
    message.data["answers"] =
        json!({ "review": findings.sha, "findings": findings.items.keys().collect::<Vec<_>>() });
}

fn peoples_commits(message: &mut Message, job: &Job, changes: &ChangeSet) {
    let handover = &job.handover;
    let theirs: Vec<_> = changes
        .commits
        .iter()
        .filter(|commit| handover.has_taken(commit) || handover.has_imported(commit))
        .collect();
    let mut authors: Vec<_> = theirs.iter().map(|commit| words::first_line(&commit.author, 40)).collect();
    authors.sort();
    authors.dedup();
    if !theirs.is_empty() {
        add_line(
            message,
            format!("Takes up {} by {}.", words::count(theirs.len(), "commit"), authors.join(", ")),
        );
        message.data["taken_up"] = theirs.iter().map(|commit| json!(commit.sha)).collect();
    }
}

/// The jobs that it still waits for are its obstacle, which the report opens with.
fn in_order(sql: &Connection, message: &mut Message, job: &Job) -> Result<()> {
    let followers: Vec<_> = order::followers(sql, job.id)?.iter().map(|follower| follower.id).collect();
    let waits_for = order::waits_for(sql, job)?;
    if !job.after.is_empty() && waits_for.is_empty() {
        let have = if job.after.len() == 1 { "has" } else { "have" };
        add_line(message, format!("It lands after {}, which {have} landed.", order::named(&job.after)));
    }
    if !followers.is_empty() {
        let land = if followers.len() == 1 { "lands" } else { "land" };
        add_line(message, format!("{} {land} only after this.", words::numbered("Job", &followers)));
    }
    if !(job.after.is_empty() && followers.is_empty() && waits_for.is_empty()) {
        message.data["order"] = json!({ "after": job.after, "waits_for": waits_for, "before": followers });
    }
    Ok(())
}
