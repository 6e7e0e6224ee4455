//! A job's model calls, as the usage plugin allows and counts them. Without that plugin only tokens are counted.

use rusqlite::Connection;
use serde_json::{Value, json};
use threadwright_host::{Result, Tx};
use threadwright_usage::{Bill, Ledger, Work};
use threadwright_worker::agent::Spend;

use crate::core::Core;
use crate::job::Job;
use crate::turn::Live;
use crate::words;

fn bill(job: &Job) -> Result<Bill> {
    let mut bill = Bill::new(Work::Job(job.id), job.payer(), job.thread()?);
    bill.within = job.errand.as_ref().and_then(|terms| terms.within.clone());
    (bill.repo, bill.tag) = (Some(job.repo.key().to_owned()), Some(job.cards_tag()));
    Ok(bill)
}

/// Waits until the budgets allow a model call. The error says why the work must end.
pub(crate) async fn allow(core: &Core, job: &Job, live: &Live) -> Result<(), String> {
    let Some(ledger) = core.host.service::<Ledger>() else { return Ok(()) };
    let verdict = async { ledger.allow(&bill(job)?, || live.waiting_for_answer()).await };
    verdict.await.map_err(|error| error.to_string())?
}

pub(crate) fn record(core: &Core, tx: &Tx<'_>, id: i64, spend: &Spend) -> Result<()> {
    let job =
        Job::change(tx, id, |job| job.tokens += spend.usage.map_or(0, |used| used.input + used.output))?;
    core.host.service::<Ledger>().map_or(Ok(()), |ledger| ledger.record(tx, &bill(&job)?, spend))
}

/// What the job has used, in words and for scripts, if it has called a model.
pub(crate) fn used(core: &Core, sql: &Connection, job: &Job) -> Result<Option<(String, Value)>> {
    let total =
        core.host.service::<Ledger>().map(|ledger| ledger.total(sql, &Work::Job(job.id))).transpose()?;
    Ok(match total.filter(|total| !total.is_empty()) {
        Some(total) => Some((total.to_string(), json!(total))),
        None => (job.tokens > 0).then(|| (words::tokens(job.tokens), Value::Null)),
    })
}
