//! What a job needs from a person. It is derived here once, from what is stored, for every list and label.

use chrono::{TimeDelta, Utc};
use rusqlite::Connection;
use schemars::JsonSchema;
use serde::Serialize;
use threadwright_host::{Card, CardId, Result, Tone};

use super::report::{self, Stored};
use super::verdict;
use crate::context::Core;
use crate::evidence::checks;
use crate::model::{Job, Phase, PushTrouble, State};

/// How long a job that failed with nothing to save asks for attention.
const FAILURE_IS_NEWS: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Need {
    Approval,
    Answer,
    Push,
    Update,
    Attention,
}

/// In the order of a board.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Group {
    NeedsYou,
    Ready,
    Working,
    Shipped,
    Closed,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Self::NeedsYou => "Needs you",
            Self::Ready => "Ready",
            Self::Working => "Working",
            Self::Shipped => "Shipped",
            Self::Closed => "Closed",
        }
    }
}

#[derive(Clone)]
pub(crate) struct Standing {
    pub job: Job,
    pub need: Option<Need>,
    pub tone: Tone,
    /// How it stands, in a few words.
    pub words: String,
    /// The oldest card that it waits for.
    pub card: Option<CardId>,
    /// Its report, if that stands and has nothing to read before a push.
    pub clean_report: Option<Stored>,
}

impl Standing {
    /// `cards` are all that are open.
    pub fn of(core: &Core, sql: &Connection, job: Job, cards: &[Card]) -> Result<Self> {
        let is_its_own =
            |card: &&Card| card.message.data["job"] == job.id || Some(&card.place) == job.own_thread();
        // What a job has passed on may wait for a person long after the job has ended.
        let holds_it_up = |card: &&Card| job.is_active() || ["push", "hold"].contains(&card.kind.as_str());
        let card = cards.iter().filter(is_its_own).find(holds_it_up);
        let mut clean_report = None;
        let (need, tone, words) = match (card, job.phase()) {
            (Some(card), _) if card.kind == "question" => {
                (Some(Need::Answer), Tone::Attention, "Asks a question".into())
            }
            (Some(_), _) => (Some(Need::Approval), Tone::Attention, "Waits for approval".into()),
            (None, Phase::Queued) => (None, Tone::Working, "Queued".into()),
            (None, Phase::Paused(_)) => (None, Tone::Working, "Paused".into()),
            _ if job.is_active() => (None, Tone::Working, "Working".into()),
            _ if job.is_pushing() => (None, Tone::Working, "Being pushed".into()),
            _ if job.shippable().is_some() => {
                let stored = Stored::of_job(sql, job.id)?;
                let (need, tone, words) = of_commits(core, sql, &job, stored.as_ref())?;
                // A row has no room to say that a push opens a pull request.
                clean_report = stored.filter(|stored| tone == Tone::Good && stored.report.pull.is_none());
                (Some(need), tone, words)
            }
            _ => {
                let verdict = verdict::of_job(&job, None, false);
                let is_recent = job.turn.ended_at.is_some_and(|at| Utc::now() - at < FAILURE_IS_NEWS);
                let is_trouble =
                    matches!(verdict.tone, Tone::Bad | Tone::Attention) && job.delivery().is_open();
                match job.workspace.holds_work() {
                    true => (Some(Need::Attention), Tone::Attention, "Has work outside its commits".into()),
                    false => {
                        ((is_trouble && is_recent).then_some(Need::Attention), verdict.tone, verdict.headline)
                    }
                }
            }
        };
        Ok(Self { card: card.map(|card| card.id), job, need, tone, words, clean_report })
    }

    pub fn group(&self) -> Group {
        match self.need {
            Some(Need::Push) => Group::Ready,
            Some(_) => Group::NeedsYou,
            None if self.job.is_active() || self.job.is_pushing() => Group::Working,
            None if self.job.is_shipped() => Group::Shipped,
            None => Group::Closed,
        }
    }
}

fn of_commits(
    core: &Core,
    sql: &Connection,
    job: &Job,
    stored: Option<&Stored>,
) -> Result<(Need, Tone, String)> {
    let is_done = job.state() == State::Done;
    match job.push_trouble().filter(|_| is_done) {
        Some(PushTrouble::Behind) => return Ok((Need::Update, Tone::Attention, verdict::BEHIND.into())),
        Some(PushTrouble::Refused) => return Ok((Need::Attention, Tone::Bad, verdict::REFUSED.into())),
        None => {}
    }
    let Some(Stored { report, .. }) = stored else {
        return Ok(match () {
            () if !is_done => (Need::Attention, Tone::Attention, "Unfinished, with work saved".into()),
            () if checks::have_failed(core, sql, job)? => {
                (Need::Attention, Tone::Bad, "Its checks failed".into())
            }
            () if job.objection().is_some() => {
                (Need::Attention, Tone::Attention, "Its worker objects".into())
            }
            () => (Need::Push, Tone::Attention, "Done, with no report yet".into()),
        });
    };
    let obstacle = report::stale_part(sql, job)?.or_else(|| report.obstacle(core));
    let verdict = verdict::of_change(sql, job, report, obstacle.as_deref())?;
    let is_ready = is_done && obstacle.is_none() && report.concerns().is_empty();
    Ok((if is_ready { Need::Push } else { Need::Attention }, verdict.tone, verdict.headline))
}
