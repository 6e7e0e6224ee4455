//! The first thing on the summary: whether anything speaks against pressing Push. It never says that the
//! change is right, and what a worker says can only count against it.

use threadwright_host::Tone;
use threadwright_jobs::{Change, Checks, JobView, Stage};

use crate::diff::adds_deceptive_characters;
use crate::words::count;

const OBJECTION: &str = "The worker is blocked, or pushes back";

pub(super) struct Verdict {
    pub tone: Tone,
    pub headline: String,
    /// What to do, with code in backticks.
    pub advice: String,
}

/// What deserves a second look, each with whether it is grave. The grave come first.
pub(super) fn warnings(job: &JobView) -> Vec<(bool, String)> {
    let mut warnings = Vec::new();
    if let Some(Change { changes, flags, review, .. }) = &job.change {
        warnings.extend(flags.iter().map(|flag| (flag.is_grave, flag.sentence.clone())));
        let mut deceptive = changes.files.iter().filter(|file| {
            adds_deceptive_characters(changes.patch.get(file.patch_range.clone()).unwrap_or_default())
        });
        if let Some(first) = deceptive.next() {
            let more =
                Some(deceptive.count()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
            let path = first.path.replace('`', "\\x60");
            let more = more.unwrap_or_default();
            warnings
                .push((false, format!("Adds invisible or direction-changing characters: `{path}`{more}.")));
        }
        if let Some(Err(why)) = review.as_ref().map(|review| &review.findings) {
            warnings.push((false, format!("The review failed. {why}")));
        }
        if changes.patch_is_cut {
            warnings
                .push((false, "The diff is too large to show whole. `job_export` has all of it.".to_owned()));
        }
    }
    for note in &job.notes {
        if warnings.iter().all(|(_, said)| said != note) {
            warnings.push((false, note.clone()));
        }
    }
    warnings
}

pub(super) fn of(job: &JobView, warnings: &[(bool, String)]) -> Verdict {
    let verdict = |tone, headline: &str, advice: &str| Verdict {
        tone,
        headline: headline.into(),
        advice: advice.into(),
    };
    match (job.stage, &job.change) {
        (Stage::Running, _) if !job.cards.is_empty() => {
            verdict(Tone::Attention, "Waiting for an answer", "Answer the card in the job's thread.")
        }
        (Stage::Running, _) => {
            let phase = job.activity.as_ref().map_or("Starting", |activity| &activity.phase);
            verdict(
                Tone::Working,
                phase,
                "Nothing can be pushed until it ends. This page keeps up by itself.",
            )
        }
        (Stage::Queued, _) => verdict(Tone::Working, "Queued", "It starts when a slot is free."),
        (Stage::Shipped, _) => verdict(Tone::Good, "Pushed", "This work has landed."),
        (Stage::Discarded, _) => verdict(Tone::Neutral, "Discarded", "`job_resume` brings it back."),
        (Stage::Removed, _) => {
            verdict(Tone::Neutral, "Repository removed", "The job's commits went with it.")
        }
        (_, Some(change)) => of_change(job, change, warnings),
        (Stage::Failed, None) => verdict(Tone::Bad, "The job failed", "There is nothing to push."),
        (_, None) if job.failure.is_some() => {
            verdict(Tone::Bad, "The commits cannot be read", "The cause is below.")
        }
        (Stage::Done, None) if job.objection.is_some() => {
            verdict(Tone::Attention, OBJECTION, "There is nothing to push. Its account is below.")
        }
        (Stage::Stopped, None) => verdict(Tone::Neutral, "Stopped", "There is nothing to push."),
        (_, None) => verdict(Tone::Neutral, "Nothing to push", "The job changed nothing."),
    }
}

fn of_change(job: &JobView, change: &Change, warnings: &[(bool, String)]) -> Verdict {
    if let Some(obstacle) = &change.obstacle {
        let (tone, headline) = if change.has_moved {
            (Tone::Attention, "Needs an update first")
        } else {
            (Tone::Bad, "Cannot be pushed")
        };
        return Verdict { tone, headline: headline.to_owned(), advice: obstacle.clone() };
    }
    let outcomes = if let Checks::Ran { outcomes, .. } = &change.checks { &outcomes[..] } else { &[] };
    let failed: Vec<_> = outcomes.iter().filter(|check| !check.has_passed).collect();
    let (tone, headline) = match () {
        () if failed.iter().any(|check| !check.fails_on_base) => {
            (Tone::Bad, "This job breaks a check".to_owned())
        }
        () if warnings.iter().any(|(is_grave, _)| *is_grave) => {
            (Tone::Bad, "Read the flags before you push".to_owned())
        }
        () if job.stage != Stage::Done => (Tone::Attention, "The work is unfinished".to_owned()),
        () if job.objection.is_some() => (Tone::Attention, OBJECTION.to_owned()),
        () if !failed.is_empty() => (Tone::Attention, "Checks fail, as they do on the base".to_owned()),
        () if outcomes.is_empty() => (Tone::Attention, "Nothing has checked this".to_owned()),
        () if !warnings.is_empty() => {
            (Tone::Attention, format!("Checks passed, with {}", count(warnings.len(), "flag")))
        }
        () if !job.refused.is_empty() => {
            (Tone::Attention, "Checks passed, but a step was refused".to_owned())
        }
        () => (Tone::Good, "Checks passed, nothing flagged".to_owned()),
    };
    let sha = change.changes.tip.short();
    let branch = &change.branch;
    let advice = match () {
        () if tone == Tone::Bad || !failed.is_empty() || job.objection.is_some() => {
            format!("Pushing `{sha}` to `{branch}` anyway takes a card of its own in chat.")
        }
        () if job.stage != Stage::Done => {
            format!("`{sha}` is what it had when it broke off. `job_resume` goes on from there.")
        }
        () if matches!(change.checks, Checks::NotRun) => format!("`job_check` runs the checks on `{sha}`."),
        () if change.is_reported => {
            format!("To land `{sha}` on `{branch}`, press Push on the report in chat.")
        }
        () => format!("To land `{sha}` on `{branch}`, press Report in chat, then Push."),
    };
    let is_reviewed = change.review.as_ref().is_some_and(|review| review.findings.is_ok());
    Verdict { tone, headline, advice: advice + if is_reviewed { " A model's review is below." } else { "" } }
}
