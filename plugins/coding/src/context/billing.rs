//! A job's model calls, as the usage plugin allows and counts them. Without that plugin only tokens are counted.

use rusqlite::Connection;
use serde_json::{Value, json};
use threadwright_host::{Result, Tx};
use threadwright_usage::{Bill, Ledger, Work};
use threadwright_worker::agent::Spend;

use crate::context::Core;
use crate::live::Live;
use crate::model::Job;
use crate::words;

fn bill(job: &Job) -> Result<Bill> {
    let mut bill = Bill::new(Work::Job(job.id), job.payer(), job.place()?);
    bill.name = match job.question_number() {
        Some(number) => Some(format!("question {number} on {}", job.repo)),
        None => job.is_reader().then(|| job.name()),
    };
    bill.within = job.terms().and_then(|terms| terms.within.clone());
    bill.repo = Some(job.repo.key().to_owned());
    bill.tag = Some(job.cards_tag());
    Ok(bill)
}

/// Waits until the budgets and the slots allow a model call. The error says why the work must end.
pub(crate) async fn allow(core: &Core, job: &Job, live: &Live) -> Result<(), String> {
    if let Some(ledger) = core.host.service::<Ledger>() {
        let verdict = async {
            let bill = match job.reviewed_job() {
                Some(reviewed) => bill(&core.job(reviewed).await?)?,
                None => bill(job)?,
            };
            ledger.allow(&bill, || live.waiting_for_answer()).await
        };
        verdict.await.map_err(|error| error.to_string())??;
    }
    live.regain_slot().await;
    Ok(())
}

pub(crate) fn record(core: &Core, tx: &Tx<'_>, id: i64, spend: &Spend) -> Result<()> {
    let id = Job::load(tx, id)?.reviewed_job().unwrap_or(id);
    let job = Job::change(tx, id, |job| {
        job.worker.tokens += spend.usage.map_or(0, |used| used.input + used.output)
    })?;
    core.host.service::<Ledger>().map_or(Ok(()), |ledger| ledger.record(tx, &bill(&job)?, spend))
}

/// What the job has used, in words and for scripts, if it has called a model.
pub(crate) fn used(core: &Core, sql: &Connection, job: &Job) -> Result<Option<(String, Value)>> {
    let total =
        core.host.service::<Ledger>().map(|ledger| ledger.total(sql, &Work::Job(job.id))).transpose()?;
    Ok(match total.filter(|total| !total.is_empty()) {
        Some(total) => Some((total.to_string(), json!(total))),
        None => (job.worker.tokens > 0).then(|| (words::tokens(job.worker.tokens), Value::Null)),
    })
}

/// Bills the model calls that have ended.
pub(crate) async fn bill_pending_usage(core: &Core, id: i64, live: &Live) {
    let _billing = live.billing.lock().await;
    let owed = live.pending_usage.take();
    let core = core.clone();
    if owed.is_empty() {
        return;
    }
    // In a task of its own, so that a Stop cannot lose what was taken.
    let billed = tokio::spawn(async move {
        let biller = core.clone();
        core.host.write_retrying(move |tx| owed.iter().try_for_each(|it| record(&biller, tx, id, it))).await
    });
    if let Ok(Err(error)) = billed.await {
        tracing::warn!(%error, "model calls were not billed");
    }
    live.changed.notify_one();
}
