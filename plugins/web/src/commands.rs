//! Getting a link, and ending them all.

use std::sync::Arc;

use serde_json::json;
use threadwright_host::{Arg, Call, Command, Error, Message, Registry, Reply, Result, Text, Tier};
use threadwright_jobs::Jobs;

use crate::links::{LABEL, Links};

pub(crate) fn register(registry: &mut Registry, links: &Arc<Links>) {
    let job = Arg::integer("job", "The job's number; in a job's thread, that job")
        .optional()
        .suggest(async |call, typed| jobs(&call)?.suggest(call, &typed).await);
    let giver = Arc::clone(links);
    let revoker = Arc::clone(links);
    let give = move |call| give(Arc::clone(&giver), call);
    let give = Command::new("job_link", "Get a fresh link to a job's web page", Tier::Owner, give);
    registry
        .command(give.arg(job).access(async |call| jobs(&call)?.access(call).await).private().repeatable());
    let revoke = move |call| revoke(Arc::clone(&revoker), call);
    registry.command(
        Command::new("web_revoke", "End every link to a job's web page", Tier::Owner, revoke).repeatable(),
    );
}

fn jobs(call: &Call) -> Result<Arc<Jobs>> {
    call.host().service().ok_or(Error::NotRunning)
}

async fn give(links: Arc<Links>, call: Call) -> Result<Reply> {
    let job = jobs(&call)?.meant_by(&call).await?;
    let link = links.fresh(job)?;
    let text = Text::new().link(LABEL, &link.url).line();
    let text = text
        .plain(format!("Anyone with this link can read job {job} until "))
        .time(link.expires_at)
        .plain(".");
    Ok(Reply::new(
        Message::new(text).data(json!({ "job": job, "url": link.url, "expires_at": link.expires_at })),
    ))
}

async fn revoke(links: Arc<Links>, call: Call) -> Result<Reply> {
    links.revoke(call.caller().person.clone()).await?;
    Ok(Reply::new(Message::new(Text::prose("No link given so far works now. `job_link` gives a new one."))))
}
