//! One job, as other plugins see it.

use std::hash::{DefaultHasher, Hash, Hasher};

use threadwright_host::{Result, Tone};
use threadwright_jobs::{Activity, Failure, JobView, Stage, Verdict};

use super::change::{self, Recent};
use crate::context::Core;
use crate::model::{Delivery, Job, State, Work};
use crate::ship::verdict;
use crate::store::{journal, pictures};
use crate::{turn, words};

pub(super) async fn view(core: &Core, recent: &Recent, id: i64) -> Result<Option<JobView>> {
    let reader = core.clone();
    let stored = core.host.read(move |sql| {
        let Some(job) = Job::find(sql, id)? else { return Ok(None) };
        let entries: i64 =
            sql.query_row("SELECT count(*) FROM job_transcript WHERE job = ?", [id], |row| row.get(0))?;
        let exposure = turn::exposure(&reader, sql, &job)?;
        Ok(Some((journal::refusals(sql, &job)?, verdict::warnings(sql, &job)?, exposure, entries, job)))
    });
    let Some((refused, mut notes, exposure, entries, mut job)) = stored.await? else { return Ok(None) };
    let posted_pictures = core.host.read(move |sql| pictures::posted(sql, id)).await?;
    let mut cards = core.host.open_cards().await?;
    cards.retain(|card| card.message.data["job"] == id);
    let now = core.queue.live(id).filter(|_| job.is_active()).map(|live| live.now());
    let stored_time = std::mem::take(&mut job.turn.worked);
    let worked = job.worker.worked_before + now.as_ref().map_or(stored_time, |now| now.worked());
    let activity = now.map(|now| Activity { phase: now.phase.to_owned(), steps: now.steps.into() });
    let mut failure =
        job.phase().failure().map(|it| Failure { why: it.why.clone(), output: it.output.clone() });
    let mut verdict = verdict::of_job(&job, activity.as_ref().map(|it| it.phase.as_str()), !cards.is_empty());
    let judged = change::of(core, recent, &job).await.unwrap_or_else(|error| {
        verdict = Verdict {
            tone: Tone::Bad,
            headline: "The commits cannot be read".into(),
            advice: "The cause is below.".into(),
        };
        failure = Some(Failure { why: format!("Its commits cannot be read. {error}"), output: None });
        None
    });
    let (change, on_change) = judged.unzip();
    let verdict = on_change.flatten().unwrap_or(verdict);
    if let Some(change) = &change {
        notes.retain(|note| change.flags.iter().all(|flag| flag.sentence != *note));
        if change.changes.patch_is_cut {
            notes.push("The diff is too large to show whole. `job_export` has all of it.".to_owned());
        }
    }

    // The clock counts only as far as it is shown, or a running job would differ at every look.
    let mut revision = DefaultHasher::new();
    (serde_json::to_string(&job)?, words::span_of_time(worked), &activity, entries).hash(&mut revision);
    change.as_ref().and_then(|it| Some(&it.review.as_ref()?.findings)).hash(&mut revision);
    cards.iter().for_each(|card| card.id.hash(&mut revision));
    change.as_ref().map(|it| (it.changes.base, &it.checks, &it.pictures)).hash(&mut revision);
    let lines = change.iter().flat_map(|it| it.tests.iter().chain(&it.looks));
    lines.for_each(|line| (&line.words, line.count).hash(&mut revision));
    posted_pictures.hash(&mut revision);
    (&verdict.headline, &verdict.advice).hash(&mut revision);

    Ok(Some(JobView {
        id,
        repo: job.repo.to_string(),
        request: match &job.work {
            Work::Task { text } => text.clone(),
            Work::Command { command, .. } => format!("$ {command}"),
            _ => job.summary(str::to_owned),
        },
        stage: stage(&job),
        objection: job.objection_in_words(),
        asker: job.asker,
        created_at: job.created_at,
        activity,
        cards: cards.into_iter().map(|card| card.message).collect(),
        worked,
        tokens: job.worker.tokens,
        change,
        failure,
        notes,
        verdict,
        refused,
        exposure,
        posted_pictures,
        account: job.turn.account,
        revision: revision.finish(),
    }))
}

fn stage(job: &Job) -> Stage {
    match (job.state(), job.delivery()) {
        (State::Queued, _) => Stage::Queued,
        (State::Running, _) => Stage::Running,
        (_, Delivery::Shipped(_)) => Stage::Shipped,
        (_, Delivery::Discarded(_)) => Stage::Discarded,
        (_, Delivery::Removed) => Stage::Removed,
        (State::Done, _) => Stage::Done,
        (State::Failed, _) => Stage::Failed,
        (State::Cancelled, _) => Stage::Stopped,
    }
}
