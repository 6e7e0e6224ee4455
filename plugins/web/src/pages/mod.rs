//! The four views of a job, the frame that they share, and the notices shown in their place.

mod diff;
mod files;
mod pager;
mod summary;
mod timeline;
mod transcript;

use askama::Template;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use threadwright_host::{Result, Tone};
use threadwright_jobs::{Entry, Happening, JobView, Jobs, Stage};

use crate::words::{Ink, Moment, Words, number, span_of_time, tone_class};

/// The query. Every link on a page is only a query, so pages work under any prefix.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Wanted {
    view: View,
    /// From 1.
    page: Option<usize>,
    /// The diff's page is the one where this file starts.
    file: Option<usize>,
    /// The diff that the reader came from.
    at: Option<String>,
    /// The revision that the script has.
    pub since: Option<u64>,
    /// One of the job's pictures, in place of a page.
    pub picture: Option<i64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum View {
    #[default]
    Summary,
    Diff,
    Timeline,
    Transcript,
}

/// All that one page is made from.
pub(crate) struct Page {
    job: JobView,
    wanted: Wanted,
    expires_at: DateTime<Utc>,
    timeline: Vec<Happening>,
    transcript: Vec<Entry>,
}

struct Tab {
    label: &'static str,
    href: &'static str,
    is_current: bool,
}

#[derive(Template)]
#[template(path = "job.html")]
struct Frame {
    id: i64,
    revision: u64,
    is_active: bool,
    /// The diff on show, which the script must not replace with another.
    pinned: String,
    repo: Words,
    tone: &'static str,
    standing: &'static str,
    headline: Words,
    asker: Words,
    asked_at: Moment,
    effort: String,
    tabs: [Tab; 4],
    view: String,
    expires_at: Moment,
}

const LONGEST_HEADLINE: usize = 90;

impl Page {
    pub async fn gather(
        jobs: &Jobs,
        job: JobView,
        wanted: Wanted,
        expires_at: DateTime<Utc>,
    ) -> Result<Self> {
        let timeline = if wanted.view == View::Timeline { jobs.timeline(job.id).await? } else { Vec::new() };
        let transcript =
            if wanted.view == View::Transcript { jobs.transcript(job.id).await? } else { Vec::new() };
        Ok(Self { job, wanted, expires_at, timeline, transcript })
    }

    pub fn render(&self, ink: &Ink) -> askama::Result<String> {
        let Self { job, wanted, .. } = self;
        let view = match wanted.view {
            View::Summary => summary::render(job, ink),
            View::Diff => diff::render(job, wanted, ink),
            View::Timeline => timeline::render(&self.timeline, ink),
            View::Transcript => transcript::render(job, &self.transcript, wanted.page, ink),
        };
        let tabs = [
            (View::Summary, "Summary", "?view=summary"),
            (View::Diff, "Diff", "?view=diff"),
            (View::Timeline, "Timeline", "?view=timeline"),
            (View::Transcript, "Transcript", "?view=transcript"),
        ];
        let shown = job.change.as_ref().filter(|_| wanted.view == View::Diff);
        let (tone, standing) = standing(job);
        let tokens =
            if job.tokens > 0 { format!(" · {} tokens", number(job.tokens)) } else { String::new() };
        let frame = Frame {
            id: job.id,
            revision: job.revision,
            is_active: is_active(job),
            pinned: shown.map(|change| files::edition(&change.changes)).unwrap_or_default(),
            repo: ink.words(&job.repo),
            tone: tone_class(tone),
            standing,
            headline: ink.first_line(&job.request, LONGEST_HEADLINE).0,
            asker: ink.words(&job.asker.name),
            asked_at: Moment(job.created_at),
            effort: format!("{}{tokens}", span_of_time(job.worked)),
            tabs: tabs.map(|(view, label, href)| Tab { label, href, is_current: view == wanted.view }),
            view: view?,
            expires_at: Moment(self.expires_at),
        };
        frame.render()
    }
}

fn is_active(job: &JobView) -> bool {
    matches!(job.stage, Stage::Queued | Stage::Running)
}

/// Only landing is green: that a job is done says nothing of its work.
fn standing(job: &JobView) -> (Tone, &'static str) {
    match job.stage {
        _ if is_active(job) && !job.cards.is_empty() => (Tone::Attention, "Waiting"),
        Stage::Queued => (Tone::Working, "Queued"),
        Stage::Running => (Tone::Working, "Running"),
        Stage::Done if job.change.is_some() => (Tone::Neutral, "Not pushed"),
        Stage::Failed => (Tone::Bad, "Failed"),
        Stage::Stopped => (Tone::Neutral, "Stopped"),
        Stage::Shipped => (Tone::Good, "Pushed"),
        Stage::Discarded => (Tone::Neutral, "Discarded"),
        Stage::Removed => (Tone::Neutral, "Removed"),
        _ => (Tone::Neutral, "Done"),
    }
}

/// A page that tells nothing of any job.
#[derive(Clone, Copy)]
pub(crate) enum Notice {
    Unknown,
    UnknownApp,
    Expired,
    Preview,
    Unavailable,
}

#[derive(Template)]
#[template(path = "notice.html")]
struct NoticePage {
    heading: &'static str,
    advice: &'static str,
}

pub(crate) fn notice(notice: Notice) -> askama::Result<String> {
    let (heading, advice) = match notice {
        Notice::Unknown => {
            ("This link does not work", "It may be cut short or revoked. In chat, job_link gives a new one.")
        }
        Notice::UnknownApp => (
            "This link does not work",
            "It may be cut short, or have ended. In chat, job_preview gives a new one.",
        ),
        Notice::Expired => ("This link has expired", "In chat, job_link gives a new one."),
        Notice::Preview => ("A private page", "Open the link in a browser."),
        Notice::Unavailable => {
            ("The page cannot be shown just now", "Try again. If this goes on, the bot's log says why.")
        }
    };
    NoticePage { heading, advice }.render()
}
