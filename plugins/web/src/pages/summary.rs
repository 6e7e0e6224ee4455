//! The summary: the verdict, the host's evidence for it, and last, apart, what the worker says.

use askama::Template;
use threadwright_jobs::{Change, Check, Checks, FileChange, Flag, JobView, LastWords, Line};

use super::LONGEST_HEADLINE;
use super::files::File;
use crate::markdown::Markdown;
use crate::words::{Ink, Prose, Words, count, number, span_of_time, tone_class};

const MOST_FILES: usize = 30;
const MOST_NAMES: usize = 30;
const MOST_COMMITS: usize = 100;

#[derive(Template)]
#[template(path = "summary.html")]
struct Summary {
    tone: &'static str,
    headline: Words,
    advice: Prose,
    steps: Vec<Words>,
    cards: Vec<(Words, Prose)>,
    failure: Option<(Prose, Words)>,
    flags: Vec<FlagLine>,
    refused: Vec<(Words, Words)>,
    change: Option<Evidence>,
    exposure: Option<Prose>,
    /// Unless the headline is all of it.
    request: Option<Words>,
    account: Option<Markdown>,
    output: Option<Words>,
    /// The id and caption of each picture that the worker posted.
    posted: Vec<(i64, Words)>,
}

impl Summary {
    fn has_failed_check(&self) -> bool {
        self.change.iter().flat_map(|change| &change.checks).any(|check| check.tone == "bad")
    }
}

struct Evidence {
    /// The tone and the few words of the tile.
    score: (&'static str, String),
    checks: Vec<CheckLine>,
    about_checks: Option<Prose>,
    tests: Vec<Finding>,
    looks: Vec<Finding>,
    pictures: Vec<Pair>,
    /// The model's name, and its findings.
    review: Option<(Words, Markdown)>,
    file_count: String,
    added: String,
    removed: String,
    files: Vec<File>,
    /// How many are not listed, and the link to the first of them.
    more_files: Option<(String, String)>,
    /// The short SHA, the subject and the author.
    commits: Vec<(String, Words, Words)>,
    earlier_commits: Option<String>,
    sha: String,
    base: Option<String>,
    branch: Words,
    destination: Words,
}

struct Finding {
    tone: &'static str,
    words: Prose,
    names: Vec<Words>,
    more: usize,
}

struct Pair {
    path: Words,
    screen: &'static str,
    /// The label and the id of each picture.
    sides: Vec<(&'static str, i64)>,
}

struct FlagLine {
    tone: &'static str,
    sentence: Prose,
    why: Words,
    files: Vec<File>,
}

struct CheckLine {
    tone: &'static str,
    command: Words,
    outcome: Words,
    log: Words,
}

pub(super) fn render(job: &JobView, ink: &Ink) -> askama::Result<String> {
    let cards = job
        .cards
        .iter()
        .map(|card| (ink.words(card.title.as_deref().unwrap_or_default()), ink.text(&card.text)));
    let summary = Summary {
        tone: tone_class(job.verdict.tone),
        headline: ink.words(&job.verdict.headline),
        advice: ink.prose(&job.verdict.advice),
        steps: job.activity.iter().flat_map(|activity| &activity.steps).map(|step| ink.words(step)).collect(),
        cards: cards.collect(),
        failure: job
            .failure
            .as_ref()
            .map(|it| (ink.prose(&it.why), ink.output(it.output.as_deref().unwrap_or_default()))),
        flags: flag_lines(job, ink),
        refused: job.refused.iter().map(|(what, why)| (ink.words(what), ink.words(why))).collect(),
        change: job.change.as_ref().map(|change| evidence(change, ink)),
        exposure: (!job.exposure.is_empty()).then(|| ink.text(&job.exposure)),
        request: (!ink.first_line(&job.request, LONGEST_HEADLINE).1).then(|| ink.words(job.request.trim())),
        account: match &job.account {
            Some(LastWords::Worker(text)) if !text.trim().is_empty() => Some(Markdown::new(text, ink)),
            _ => None,
        },
        output: match &job.account {
            Some(LastWords::Output(text)) if !text.trim().is_empty() => Some(ink.output(text)),
            _ => None,
        },
        posted: job.posted_pictures.iter().map(|(id, caption)| (*id, ink.words(caption))).collect(),
    };
    summary.render()
}

fn flag_lines(job: &JobView, ink: &Ink) -> Vec<FlagLine> {
    let flags =
        job.change.iter().flat_map(|change| change.flags.iter().map(|flag| flag_line(flag, change, ink)));
    let notes = job.notes.iter().map(|note| FlagLine {
        tone: "attention",
        sentence: ink.prose(note),
        why: Words::default(),
        files: Vec::new(),
    });
    flags.chain(notes).collect()
}

fn flag_line(flag: &Flag, change: &Change, ink: &Ink) -> FlagLine {
    let changes = &change.changes;
    // A file that a later commit took out again is flagged, but has no place in the diff.
    let indexes = (0..changes.files.len()).filter(|index| is_flagged(&changes.files[*index], flag));
    FlagLine {
        tone: if flag.is_grave { "bad" } else { "attention" },
        sentence: ink.prose(&flag.sentence),
        why: ink.words(&flag.why),
        files: indexes.map(|index| File::new(changes, index, ink)).collect(),
    }
}

fn is_flagged(file: &FileChange, flag: &Flag) -> bool {
    file.old_path.iter().chain([&file.path]).any(|path| flag.paths.contains(path))
}

fn evidence(change: &Change, ink: &Ink) -> Evidence {
    let changes = &change.changes;
    let (outcomes, about_checks) = match &change.checks {
        Checks::Ran { outcomes, out_of_scope: 0, .. } => (&outcomes[..], None),
        Checks::Ran { outcomes, out_of_scope, .. } => (
            &outcomes[..],
            Some(format!("{} did not apply to the changed files.", count(*out_of_scope, "check"))),
        ),
        Checks::NotSet => (&[][..], Some("This repository has no checks set.".to_owned())),
        _ => (&[][..], Some("They have not run on this commit. `job_check` runs them.".to_owned())),
    };
    let earlier = changes.commits.len().saturating_sub(MOST_COMMITS);
    let commits = changes.commits[earlier..].iter();
    let more_files = changes.files.len().saturating_sub(MOST_FILES);
    Evidence {
        score: match outcomes.iter().filter(|check| !check.has_passed).count() {
            _ if outcomes.is_empty() => ("attention", "None ran".to_owned()),
            0 => ("good", format!("{} passed", outcomes.len())),
            failed => ("bad", format!("{failed} failed")),
        },
        checks: outcomes.iter().map(|check| check_line(check, ink)).collect(),
        about_checks: about_checks.map(|text| ink.prose(&text)),
        tests: change.tests.iter().map(|line| finding(line, ink)).collect(),
        looks: change.looks.iter().map(|line| finding(line, ink)).collect(),
        pictures: change
            .pictures
            .iter()
            .map(|it| Pair {
                path: ink.words(&it.path),
                screen: if it.is_phone { "phone" } else { "desktop" },
                sides: it.before.map(|id| ("Before", id)).into_iter().chain([("After", it.after)]).collect(),
            })
            .collect(),
        review: change
            .review
            .as_ref()
            .and_then(|it| Some((ink.words(&it.model), Markdown::new(it.findings.as_ref().ok()?, ink)))),
        file_count: count(changes.files.len(), "file"),
        added: number(changes.added),
        removed: number(changes.removed),
        files: (0..changes.files.len().min(MOST_FILES)).map(|index| File::new(changes, index, ink)).collect(),
        more_files: (more_files > 0)
            .then(|| (count(more_files, "more file"), File::new(changes, MOST_FILES, ink).href)),
        commits: commits.map(|it| (it.sha.short(), ink.words(&it.subject), ink.words(&it.author))).collect(),
        earlier_commits: (earlier > 0).then(|| count(earlier, "earlier commit")),
        sha: changes.tip.to_string(),
        base: changes.base.map(|base| base.short()),
        branch: ink.words(&change.branch),
        destination: ink.words(&change.destination),
    }
}

fn finding(line: &Line, ink: &Ink) -> Finding {
    Finding {
        tone: tone_class(line.tone),
        words: ink.prose(&line.words),
        names: line.names.iter().take(MOST_NAMES).map(|name| ink.words(name)).collect(),
        more: line.count.saturating_sub(MOST_NAMES),
    }
}

fn check_line(check: &Check, ink: &Ink) -> CheckLine {
    let (tone, blame) = match (check.has_passed, check.fails_on_base) {
        (true, _) => ("good", "Passed"),
        (false, true) => ("attention", "Fails on the base too"),
        (false, false) => ("bad", "This job broke it"),
    };
    let setup = if check.is_setup { " · it is the setup, so no check ran" } else { "" };
    let log = ink.output(&check.log);
    let silence = if !check.has_passed && log.is_empty() { " · it printed nothing" } else { "" };
    let outcome = format!("{blame} · {} · {}{silence}{setup}", check.status, span_of_time(check.time));
    CheckLine { tone, command: ink.words(&check.command), outcome: ink.words(&outcome), log }
}
