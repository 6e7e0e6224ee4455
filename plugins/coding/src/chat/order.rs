//! `job_order`, and `after` on a task: which jobs must land first.

use serde_json::json;
use threadwright_host::{Arg, Call, Command, Error, Message, Reply, Result, Share, Tier};

use super::guarded;
use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::model::Job;
use crate::ship::order;
use crate::store::reports;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let order = Command::new("job_order", "Have a job land only after others", Tier::Owner, core.with(set))
        .arg(Arg::text("after", "The jobs that must land first, such as 3,5; or none"))
        .arg(subject::job_arg(core, |job| job.is_active() || job.is_unshipped()));
    vec![guarded(core, Right::Start, order.repeatable())]
}

/// The jobs that the call's `after` names. The caller must be able to see each from where they are.
pub(super) async fn named_in(core: &Core, call: &Call) -> Result<Vec<i64>> {
    let list = call.args().text("after").filter(|list| !list.eq_ignore_ascii_case("none"));
    let mut jobs = Vec::new();
    for word in list.unwrap_or_default().split([' ', ',']).filter(|word| !word.is_empty()) {
        let unknown = || {
            Error::user(format!("`{word}` is not a job that you can see from here. `job_list` shows them."))
        };
        let id = word.trim_start_matches('#').parse::<i64>().ok().filter(|id| *id > 0).ok_or_else(unknown)?;
        let exists = core.host.read(move |sql| Job::find(sql, id)).await?.is_some();
        if !exists || !core.host.permits(call.caller(), "job_show", &json!({ "job": id })).await {
            return Err(unknown());
        }
        jobs.push(id);
    }
    jobs.sort_unstable();
    jobs.dedup();
    Ok(jobs)
}

async fn set(core: Core, call: Call) -> Result<Reply> {
    let id = subject::job(&core, &call).await?.id;
    let after = named_in(&core, &call).await?;
    let by = call.caller().person.clone();
    call.commit(move |tx| {
        for other in &after {
            if order::is_circular(tx, id, *other)? {
                return Err(Error::user(format!(
                    "Job {id} would then wait for itself, so nothing was changed."
                )));
            }
        }
        let job = Job::change(tx, id, |job| job.after = after)?;
        if job.is_pushing() {
            return Err(job.explain(crate::model::Refusal::Pushing));
        }
        reports::supersede(tx, id, "Its order has changed. `repo_report` makes a new report.")?;
        core.queue.note_change();
        let data = json!({ "job": id, "after": job.after });
        tx.audit(Some(&by), "job.ordered", data.clone())?;
        let text = match job.after.is_empty() {
            true => format!("Job {id} waits for no other job."),
            false => format!("Job {id} lands only after {}.", order::named(&job.after)),
        };
        Ok(Reply::new(job.mark(Message::new(text).data(data))))
    })
    .await
}
