//! A second model's review of a job's diff, in a read-only checkout with no network. It decides nothing.

mod record;

use std::time::Duration;

use async_trait::async_trait;
use threadwright_worker::agent::{DriverError, Entry};
use threadwright_worker::{Assignment, Brief, Supervisor, sandbox};

pub(crate) use record::Review;

use crate::assignment::{Interrupt, Runner};
use crate::context::billing;
use crate::model::{CommitRange, Failure, Job};
use crate::workspace::{self, Checkout};

const TIME_LIMIT: Duration = Duration::from_mins(15);
/// The model reads the rest with its tools.
const LONGEST_DIFF: usize = 100_000;

/// Has the commit reviewed, if config asks for that and it has not been.
pub(crate) async fn review(runner: &Runner<'_>, job: &Job, span: CommitRange) -> Result<(), Interrupt> {
    let (core, id) = (runner.core, job.id);
    let Some(name) = core.repo_config(&job.repo).review_model.clone() else { return Ok(()) };
    let known = core.host.read(move |sql| Review::find(sql, id, span.tip)).await.map_err(Failure::from)?;
    if known.is_some_and(|review| review.findings.is_ok()) {
        return Ok(());
    }
    runner.live.phase("Reviewing");
    let findings = match in_read_only_checkout(runner, job, span, &name).await {
        Ok(findings) => Ok(findings),
        Err(Interrupt::Failed(failure)) if !core.host.is_stopping() => Err(core.redact(&failure.why)),
        Err(cut) => return Err(cut),
    };
    let review = Review { model: name, findings };
    Ok(core.host.write_retrying(move |tx| review.store(tx, id, span.tip)).await.map_err(Failure::from)?)
}

async fn in_read_only_checkout(
    runner: &Runner<'_>,
    job: &Job,
    span: CommitRange,
    model: &str,
) -> Result<String, Interrupt> {
    let (core, folder) = (runner.core, runner.core.job_folder(job.id).join("sandbox-review"));
    let job = &job.based_on(span.base);
    sandbox::remove_state(&folder).await.map_err(Failure::from)?;
    let spec = async || workspace::describe_bare(core, job, &folder).await;

    let checkout = Checkout::start(core, job, spec().await?).await?;
    let check_out = async {
        checkout.attach(job).await?;
        checkout.check_out(job, Some(span)).await
    };
    let checked_out = runner.unless_cut(Box::pin(check_out)).await;
    checkout.sandbox.stop().await;
    checked_out?;

    let checkout = Checkout::start(core, job, spec().await?.read_only_workspace(true).disposable()).await?;
    let findings = runner.unless_cut(Box::pin(consult(runner, job, span, &checkout, model))).await;
    checkout.sandbox.stop().await;
    if let Err(error) = sandbox::remove_state(&folder).await {
        tracing::warn!(%error, "a checkout for a review was left behind");
    }
    findings
}

async fn consult(
    runner: &Runner<'_>,
    job: &Job,
    span: CommitRange,
    checkout: &Checkout,
    model: &str,
) -> Result<String, Failure> {
    let (crew, changes) =
        (runner.core.crew()?, checkout.commits.changes(span.base, span.tip, LONGEST_DIFF).await?);
    let start = span.base.map_or("--root".to_owned(), |base| format!("{base}.."));
    let cut = if changes.patch_is_cut {
        format!("\n[cut; `git log -p {start}` has the rest]")
    } else {
        String::new()
    };
    let id = job.id;
    let notes = runner.core.host.read(move |sql| crate::store::journal::later_requests(sql, id)).await?;
    let asked = [job.task()].into_iter().chain(notes).collect::<Vec<_>>().join("\n\n");
    let task = runner.core.redact(&format!(
        "Review this change. The task was:\n\n{asked}\n\nThe diff:\n\n{}{cut}",
        changes.patch
    ));
    let payer = &job.payer().id;
    let brief = Brief::new(crew.models().get(model)?, payer, include_str!("prompt.md").to_owned(), task);
    let reviewer = Reviewer(runner, job);
    let assignment = Assignment::new(&crew, &checkout.sandbox, &reviewer);
    tokio::select! {
        findings = assignment.work(brief) => Ok(runner.core.redact(&findings?)),
        () = runner.live.after_working(TIME_LIMIT) => Err(Failure::new("It took over 15 minutes.")),
    }
}

/// Asks nobody, so whatever the rules would hold is refused. A review that is cut off starts again.
struct Reviewer<'a>(&'a Runner<'a>, &'a Job);

#[async_trait]
impl Supervisor for Reviewer<'_> {
    async fn record(&self, entry: &Entry) -> Result<(), DriverError> {
        if let Some(spend) = entry.spend().cloned() {
            let (core, id) = (self.0.core.clone(), self.0.id);
            self.0.core.host.write_retrying(move |tx| billing::record(&core, tx, id, &spend)).await?;
        }
        Ok(())
    }

    async fn before_model_call(&self) -> Result<(), String> {
        billing::allow(self.0.core, self.1, self.0.live).await
    }

    fn redact(&self, text: &str) -> String {
        self.0.core.redact(text)
    }

    fn step(&self, line: &str) {
        self.0.live.step(format!("review: {line}"));
    }
}
