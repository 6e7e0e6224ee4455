//! Getting a link to a page or an app, and ending them all.

use std::sync::Arc;

use serde_json::json;
use threadwright_host::{Arg, Call, Command, Error, Message, Registry, Reply, Result, Share, Text, Tier};
use threadwright_jobs::Jobs;

use crate::links::{LABEL, Links};
use crate::preview::Previews;

pub(crate) fn register(registry: &mut Registry, links: &Arc<Links>, previews: &Arc<Previews>) {
    let about_a_job = |command: Command| {
        let job = Arg::integer("job", "The job's number; in a job's thread, that job")
            .optional()
            .suggest(async |call, typed| jobs(&call)?.suggest(call, &typed).await);
        command.arg(job).access(async |call| jobs(&call)?.access(call).await).private().repeatable()
    };
    let give =
        Command::new("job_link", "Get a fresh link to a job's web page", Tier::Owner, links.with(give));
    registry.command(about_a_job(give));
    let about = "Get a private link to a job's web app, running at its commit";
    registry.command(about_a_job(Command::new("job_preview", about, Tier::Owner, previews.with(preview))));
    let revoke = (Arc::clone(links), Arc::clone(previews));
    let revoke = move |call| self::revoke(revoke.clone(), call);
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

async fn preview(previews: Arc<Previews>, call: Call) -> Result<Reply> {
    let job = jobs(&call)?.meant_by(&call).await?;
    let preview = previews.link_to(job).await?;
    let sha = preview.version.sha;
    let person = call.caller().person.clone();
    let facts = json!({ "job": job, "sha": sha });
    call.host().write(move |tx| tx.audit(Some(&person), "job.previewed", facts)).await?;
    let mut text = Text::new().link("Open the app", preview.url()).line();
    text = text.plain(format!("This is job {job}'s code at ")).code(sha.short());
    text = text.plain(", so type no real password into it. Anyone with the link can use it until ");
    text = text.time(preview.expires_at).plain(", or until the bot restarts.");
    if preview.url().starts_with("http://127.") {
        text = text
            .line()
            .then(Text::prose("It opens only on the bot's machine, until `web.preview_url` is set."));
    }
    let data = json!({ "job": job, "sha": sha, "url": preview.url(), "expires_at": preview.expires_at });
    Ok(Reply::new(Message::new(text).data(data)))
}

async fn revoke((links, previews): (Arc<Links>, Arc<Previews>), call: Call) -> Result<Reply> {
    previews.revoke();
    links.revoke(call.caller().person.clone()).await?;
    Ok(Reply::new(Message::new(Text::prose("No link given so far works now. `job_link` gives a new one."))))
}
