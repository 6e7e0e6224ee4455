//! The verdict on a job: its colour, its reason and the next step. Chat, the board and the web page all show this one.

use rusqlite::Connection;
use threadwright_host::{Result, Tone};
use threadwright_jobs::Verdict;

use super::order;
use super::report::Report;
use crate::evidence::checks::CheckRun;
use crate::evidence::preview::Comparison;
use crate::evidence::review::Review;
use crate::model::{Delivery, Job, Note, PushTrouble, State};
use crate::store::journal;
use crate::words::count;

pub(crate) const BEHIND: &str = "Needs an update first";
pub(crate) const REFUSED: &str = "Its push was refused";
const OBJECTION: &str = "The worker is blocked, or pushes back";

fn verdict(tone: Tone, headline: impl Into<String>, advice: impl Into<String>) -> Verdict {
    Verdict { tone, headline: headline.into(), advice: advice.into() }
}

/// What deserves a second look beside a report's flags, as sentences.
pub(crate) fn warnings(sql: &Connection, job: &Job) -> Result<Vec<String>> {
    let mut warnings = job.warnings();
    // That is how most workers end, and the diff shows those files like any other.
    warnings.retain(|warning| warning != Note::Leftovers.sentence());
    let review = job.saved().map(|span| Review::find(sql, job.id, span.tip)).transpose()?.flatten();
    if let Some(Err(why)) = review.map(|review| review.findings) {
        warnings.push(format!("The review failed. {why}"));
    }
    Ok(warnings)
}

/// The verdict where the commits have no say: the job is at work, is settled, or has none.
pub(crate) fn of_job(job: &Job, phase: Option<&str>, has_card: bool) -> Verdict {
    match (job.state(), job.delivery()) {
        (State::Running, _) if has_card => {
            verdict(Tone::Attention, "Waiting for an answer", "Answer the card in the job's thread.")
        }
        (State::Running, _) => {
            verdict(Tone::Working, phase.unwrap_or("Starting"), "Nothing can be pushed until it ends.")
        }
        (State::Queued, _) => verdict(Tone::Working, "Queued", "It starts when a slot is free."),
        (_, Delivery::Shipped(_)) => verdict(Tone::Good, "Pushed", "This work has landed."),
        (_, Delivery::Discarded(_)) => verdict(Tone::Neutral, "Discarded", "`job_resume` brings it back."),
        (_, Delivery::Removed) => {
            verdict(Tone::Neutral, "Repository removed", "The job's commits went with it.")
        }
        (State::Failed, _) => verdict(Tone::Bad, "The job failed", "There is nothing to push."),
        (State::Cancelled, _) => verdict(Tone::Neutral, "Stopped", "There is nothing to push."),
        _ if job.objection().is_some() => {
            verdict(Tone::Attention, OBJECTION, "There is nothing to push. Its summary is below.")
        }
        _ => verdict(Tone::Neutral, "Nothing to push", "The job changed nothing."),
    }
}

/// The verdict on a job at rest with commits to ship.
pub(crate) fn of_change(
    sql: &Connection,
    job: &Job,
    report: &Report,
    obstacle: Option<&str>,
) -> Result<Verdict> {
    let outcomes = report.checks.as_ref().map_or(&[][..], |run| &run.outcomes);
    let failed: Vec<_> = outcomes.iter().filter(|outcome| !outcome.exit_ok).collect();
    let has_passed = outcomes.iter().any(|outcome| !outcome.is_setup) && failed.is_empty();
    let about_tests = report.checks.iter().flat_map(CheckRun::warnings).count();
    let about_looks = Comparison::find(sql, job.id, report.span.tip)?.map_or(0, |it| it.warnings().len());
    let about_commits = report.flags.len() + warnings(sql, job)?.len() + usize::from(report.patch_is_cut);
    let flags = about_tests + about_looks + about_commits;
    let doubt = report.checks.iter().flat_map(CheckRun::doubts).next();
    let is_grave = report.is_unsealed || report.flags.iter().any(|flag| flag.kind.is_grave());
    let has_refusals = !journal::refusals(sql, job)?.is_empty();
    let was_refused = job.push_trouble() == Some(PushTrouble::Refused);
    let waits_for = order::waits_for(sql, job)?;
    let (tone, headline) = match () {
        () if job.state() == State::Failed => (Tone::Bad, "The job failed, with work saved".to_owned()),
        () if job.state() == State::Cancelled => (Tone::Attention, "Stopped, with work saved".to_owned()),
        () if report.is_behind(job) => (Tone::Attention, BEHIND.to_owned()),
        () if was_refused => (Tone::Bad, REFUSED.to_owned()),
        () if failed.iter().any(|check| !check.fails_on_base) => {
            (Tone::Bad, "This job breaks a check".to_owned())
        }
        () if obstacle.is_some() && waits_for.is_empty() => (Tone::Bad, "Cannot be pushed".to_owned()),
        () if doubt.as_ref().is_some_and(|it| it.tone == Tone::Bad) => {
            (Tone::Bad, "This job weakens the tests".to_owned())
        }
        () if is_grave => (Tone::Bad, "Read the flags before you push".to_owned()),
        () if job.objection().is_some() => (Tone::Attention, OBJECTION.to_owned()),
        () if !waits_for.is_empty() => (Tone::Attention, format!("Waits for {}", order::named(&waits_for))),
        () if failed.iter().any(|check| !check.fails_as_on_base) => {
            (Tone::Attention, "Checks fail, as they do on the base".to_owned())
        }
        () if doubt.is_some() => (Tone::Attention, "Some tests could not be replayed".to_owned()),
        () if !failed.is_empty() => (Tone::Attention, "This job breaks no test, but some fail".to_owned()),
        () if !has_passed && flags > 0 => {
            (Tone::Attention, format!("Unchecked, with {}", count(flags, "flag")))
        }
        () if !has_passed => (Tone::Attention, "Nothing has checked this".to_owned()),
        () if flags > 0 => (Tone::Attention, format!("Checks passed, with {}", count(flags, "flag"))),
        () if report.patch_has_changed => {
            (Tone::Attention, "Checks passed, but the update changed it".to_owned())
        }
        () if has_refusals => (Tone::Attention, "Checks passed, but a step was refused".to_owned()),
        () => (Tone::Good, "Checks passed, nothing flagged".to_owned()),
    };
    let branch = &report.branch;
    let advice = match obstacle {
        Some(obstacle) => obstacle.to_owned(),
        None if job.state() != State::Done => {
            "This is what it had when it broke off. Resume goes on from there.".to_owned()
        }
        None if report.is_behind(job) => {
            format!("`{branch}` has moved since this job began. `job_update` catches up.")
        }
        None if was_refused => "Mend the cause, then push again.".to_owned(),
        None if report.lacks_checks() => "Run the checks before you push.".to_owned(),
        None if !report.concerns().is_empty() => {
            format!("Pushing it to `{branch}` anyway takes a card of its own.")
        }
        None if flags > 0 => format!("Read what is flagged before you push it to `{branch}`."),
        None if (!has_passed && failed.is_empty()) || has_refusals || report.patch_has_changed => {
            format!("Read the diff before you push it to `{branch}`.")
        }
        None => format!("Push lands it on `{branch}`."),
    };
    Ok(verdict(tone, headline, advice))
}
