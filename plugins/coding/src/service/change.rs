//! A job's commits and the evidence on them: what a report would say, as of the last fetch.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use threadwright_host::{Error, Result};
use threadwright_jobs::{Change, Check, Checks, Flag, Review, Verdict};
use threadwright_shelf::Sha;
use tokio::sync::OnceCell;

use crate::context::Core;
use crate::evidence::preview::Comparison;
use crate::evidence::review;
use crate::model::{CommitRange, Job, Note};
use crate::ship::report::{self, Report, Stored, Survey};
use crate::ship::{pull, verdict};

const REMEMBERED: usize = 8;

/// All that the costly part depends on.
#[derive(Clone, Copy, PartialEq)]
struct Key {
    job: i64,
    saved: CommitRange,
    /// Where the branch stands in the mirror.
    tip: Option<Sha>,
    is_open: bool,
    report: Option<i64>,
}

/// The last few that were computed, since a watcher asks again every few seconds.
#[derive(Default)]
pub(super) struct Recent(Mutex<VecDeque<(Key, Arc<OnceCell<Survey>>)>>);

impl Recent {
    fn slot(&self, key: Key) -> Arc<OnceCell<Survey>> {
        let mut slots = self.0.lock();
        let slot = slots.iter().find(|(known, _)| *known == key).map(|(_, slot)| Arc::clone(slot));
        let slot = slot.unwrap_or_default();
        slots.retain(|(known, _)| known.job != key.job);
        slots.push_front((key, Arc::clone(&slot)));
        slots.truncate(REMEMBERED);
        slot
    }
}

/// The change, and the verdict on it while the job is at rest and it is unshipped.
pub(super) async fn of(core: &Core, recent: &Recent, job: &Job) -> Result<Option<(Change, Option<Verdict>)>> {
    let Some(saved) = job.saved().filter(|_| !job.is_removed()) else { return Ok(None) };
    let owner = job.clone();
    let evidence = core.host.read(move |sql| {
        let review = review::Review::find(sql, owner.id, saved.tip)?;
        let looks = Comparison::find(sql, owner.id, saved.tip)?.unwrap_or_default();
        Ok((Stored::of_job(sql, owner.id)?, review, looks, report::stale_part(sql, &owner)?))
    });
    let (stored, review, looks, stale_part) = evidence.await?;
    let stored = stored.filter(|stored| stored.report.span.tip == saved.tip);
    let repo = core.repo(&job.repo)?;
    let is_open = job.delivery().is_open();
    let plan = match &stored {
        Some(stored) => stored.report.pull.clone(),
        None => pull::plan(core, job, false).await?.filter(|_| is_open),
    };
    let branch = match (job.shipped(), &job.target) {
        (Some(shipped), _) if job.is_shipped() => shipped.branch.clone(),
        _ if plan.is_some() => {
            job.goal.pull_branch.as_ref().map_or_else(|| pull::new_branch(job), |it| it.branch.clone())
        }
        (_, Some(target)) if job.goal.branch.is_some() || repo.is_work_tree() => target.branch.clone(),
        _ => repo.default_branch(),
    };
    let tip = match &stored {
        _ if !is_open => None,
        // A fork is not mirrored, so it stands where the job last saw it.
        Some(stored) if plan.as_ref().is_some_and(|plan| plan.fork.is_some()) => stored.report.expected_tip,
        _ if job.goal.pull_branch.as_ref().is_some_and(|proposal| proposal.fork.is_some()) => saved.base,
        _ => repo.branch_tip(&branch).await.map_err(Error::user)?,
    };
    let key = Key { job: job.id, saved, tip, is_open, report: stored.as_ref().map(|stored| stored.id) };
    let survey =
        recent.slot(key).get_or_try_init(|| Survey::take(core, job, saved, tip, plan)).await?.clone();
    let changes = Arc::clone(&survey.changes);
    let is_upstream = survey.is_upstream;
    let reader = core.clone();
    let owner = job.clone();
    let default_branch = repo.default_branch();
    let mut report =
        core.host.read(move |sql| survey.report(&reader, sql, &owner, branch, default_branch)).await?;
    report.patch_has_changed = stored.is_some_and(|stored| stored.report.patch_has_changed);
    let upstream = is_upstream.then(|| format!("`{}` has these commits already.", report.branch));
    let obstacle = upstream.or(stale_part).or_else(|| report.obstacle(core));
    let mut verdict = None;
    if is_open && !job.is_active() {
        let job = job.clone();
        let report = report.clone();
        let judge = move |sql: &Connection| verdict::of_change(sql, &job, &report, obstacle.as_deref());
        verdict = Some(core.host.read(judge).await?);
    }
    let flag = |flag: &report::Flag| Flag {
        sentence: flag.sentence(),
        why: flag.kind.why().to_owned(),
        paths: if flag.kind.names_files() { flag.paths.clone() } else { Vec::new() },
        is_grave: flag.kind.is_grave(),
    };
    let unsealed = (report.is_unsealed && is_open).then(|| Flag {
        sentence: Note::NotSealed.sentence().to_owned(),
        why: "The remote may refuse them, and their origin is not recorded.".to_owned(),
        paths: Vec::new(),
        is_grave: true,
    });
    let change = Change {
        changes,
        flags: unsealed.into_iter().chain(report.flags.iter().map(flag)).collect(),
        checks: checks_of(&report),
        tests: report.checks.iter().flat_map(|run| run.lines(job.base_name())).collect(),
        looks: looks.lines(),
        pictures: looks.pairs(),
        review: review.map(|it| Review { model: it.model, findings: it.findings }),
        branch: report.branch,
        destination: report.destination,
    };
    Ok(Some((change, verdict)))
}

fn checks_of(report: &Report) -> Checks {
    let Some(run) = &report.checks else {
        return if report.recipe.checks.is_empty() { Checks::NotSet } else { Checks::NotRun };
    };
    let outcomes = run.outcomes.iter().filter(|it| !it.is_setup || !it.exit_ok).map(|it| Check {
        command: it.command.clone(),
        is_setup: it.is_setup,
        has_passed: it.exit_ok,
        fails_on_base: it.fails_on_base,
        status: it.status.clone(),
        time: it.time,
        log: it.log.clone(),
    });
    Checks::Ran { outcomes: outcomes.collect(), out_of_scope: run.out_of_scope }
}
