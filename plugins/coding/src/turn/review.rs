//! A second model's review of a job's diff. It is an assignment that only reads, and it decides nothing.

use std::time::Duration;

use chrono::Utc;
use futures::future::BoxFuture;
use threadwright_host::{Error, Result, Tx};

use crate::assignment::{Interrupt, Runner};
use crate::config::BUILT_IN;
use crate::context::{Core, asked};
use crate::evidence::review::{Review, record_findings};
use crate::model::{
    CommitRange, Event, Findings, Job, LastWords, Outcome, Owner, Purpose, ReplayStep, Request, Terms, Work,
};
use crate::store::assignments;

pub(super) const TIME_LIMIT: Duration = Duration::from_mins(15);
/// The model reads the rest with its tools.
const LONGEST_DIFF: usize = 100_000;

fn key(job: &Job) -> String {
    format!("coding.review:{}:{}", job.id, job.turn.number)
}

impl Runner<'_> {
    /// Has the commits reviewed, if config asks for that and they have not been.
    pub(super) async fn review(&self, job: &Job, span: CommitRange) -> Result<(), Interrupt> {
        let Some(model) = self.core.repo_config(&job.repo).review_model.clone() else { return Ok(()) };
        let id = job.id;
        let known = self.core.host.read(move |sql| Review::find(sql, id, span.tip)).await?;
        if known.is_some_and(|review| review.findings.is_ok()) {
            return Ok(());
        }
        self.live.phase("Reviewing");
        let reviewer = assign(self.core, job, span, &model).await?;
        run(Runner { core: self.core, id: reviewer, live: self.live }).await?;
        let reviewer = self.core.job(reviewer).await?;
        let findings = match (reviewer.phase().outcome(), &reviewer.turn.account) {
            _ if reviewer.is_active() => return Err(Interrupt::ShuttingDown),
            (Some(Outcome::Stopped(_)), _) => return Err(Interrupt::Stopped),
            (Some(Outcome::Failed(failure)), _) => Err(self.core.redact(&failure.why)),
            (_, Some(LastWords::Worker(findings))) => Ok(self.core.redact(findings)),
            _ => Err("It ended with no findings.".to_owned()),
        };
        let review = Review { model, findings };
        let store = move |tx: &Tx<'_>| {
            review.store(tx, id, span.tip)?;
            record_findings(tx, id, Findings::new(span.tip, review.listed()))
        };
        Ok(self.core.host.write_retrying(store).await?)
    }
}

/// Boxed, since a runner is called from within a runner.
fn run(runner: Runner<'_>) -> BoxFuture<'_, Result<()>> {
    Box::pin(async move { runner.run().await })
}

/// Stores this turn's review, or finds it again after a restart.
async fn assign(core: &Core, job: &Job, span: CommitRange, model: &str) -> Result<i64> {
    let work = Work::Task { text: task(core, job, span).await? };
    let mut review = Job::new(job.repo.clone(), work, job.payer().clone(), Utc::now());
    let subject = Some(ReplayStep::rebase(job.id, span));
    let label = format!("The review of job {}", job.id);
    review.owner = Owner::Review(Box::new(Terms { label, subject, ..Terms::default() }));
    review.thread = job.thread.clone();
    review.target = job.based_on(span.base).target;
    review.is_untrusted = job.is_untrusted;
    review.worker.staff.worker = Some(BUILT_IN.to_owned());
    review.worker.staff.model = Some(model.to_owned());
    let key = key(job);
    let writer = core.clone();
    let store = move |tx: &Tx<'_>| {
        if let Some(id) = assignments::find(tx, &key)? {
            return Ok(id);
        }
        review.id = Job::next_reader_id(tx)?;
        let by = review.asker.clone();
        writer.apply(
            tx,
            &mut review,
            Event::Ask { by, ticket: None, request: Request::Begin(Purpose::Worker) },
        )?;
        assignments::add(tx, &key, review.id)?;
        Ok(review.id)
    };
    core.host.write_retrying(store).await
}

async fn task(core: &Core, job: &Job, span: CommitRange) -> Result<String> {
    let changes = core.commits_of(job).await?.changes(span.base, span.tip, LONGEST_DIFF).await;
    let changes = changes.map_err(Error::user)?;
    let id = job.id;
    let asked = core.host.read(move |sql| asked::everything(sql, id)).await?;
    let mut task = format!("Review this change. The task was:\n\n{asked}\n\nThe diff:\n\n{}", changes.patch);
    if changes.patch_is_cut {
        let start = span.base.map_or("--root".to_owned(), |base| format!("{base}.."));
        task += &format!("\n[cut; `git log -p {start}` has the rest]");
    }
    Ok(core.redact(&task))
}

/// Ends a review that a restart cut off, if its job ends without coming back to it.
pub(super) fn abandon(core: &Core, tx: &Tx<'_>, job: &Job) -> Result<()> {
    let Some(id) = assignments::find(tx, &key(job))? else { return Ok(()) };
    let mut review = Job::load(tx, id)?;
    if review.is_active() {
        core.apply(tx, &mut review, Event::Interrupted(job.payer().clone()))?;
        core.apply(tx, &mut review, Event::Conclude { has_unheard: false })?;
    }
    Ok(())
}
