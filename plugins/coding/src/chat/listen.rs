//! What people write outside commands: words for a worker in its thread, and tasks in a bound channel.

use serde_json::json;
use threadwright_host::{Caller, Error, Heard, Hearing, Message, Result, Text, Tone, Tx};
use threadwright_shelf::RepoName;

use super::start;
use crate::context::Core;
use crate::model::{Job, Purpose, Work};
use crate::service::requests;
use crate::ship::pull;
use crate::words;

const CROWDED: &str = "Several people are talking here, so a message reaches the worker only if it mentions the \
bot or replies to it. 👀 marks those that did.";

/// A plain "yes" is not among them, since a worker's summary often ends with a question.
const APPROVALS: [&str; 7] = ["lgtm", "approve", "approved", "push", "push it", "ship it", "land it"];

pub(super) async fn listen(core: Core, heard: Heard) -> Result<Hearing> {
    let place = heard.about.clone();
    let config = core.config();
    let outcome = match core.host.read(move |sql| Job::in_place(sql, &place)).await? {
        Some(job) => in_thread(&core, &heard, job).await,
        None => match config.takes_messages_in(&heard.caller.place) {
            Some(repo) => as_task(&core, &heard, repo).await,
            None => to_assigned_jobs(&core, &heard).await,
        },
    };
    let Err(Error::User(why)) = outcome else { return outcome };
    let place = heard.caller.place.clone();
    let text = Text::prose(&format!("No worker got that message. {why}"));
    heard
        .commit(move |tx| tx.post(&place, Message::new(text).tone(Tone::Bad)).map(|()| Hearing::Answered))
        .await
}

/// Whether a message of this caller's would be taken though it does not address the bot.
pub(super) async fn takes_plain_message(core: Core, caller: Caller) -> Result<Option<bool>> {
    let place = caller.place.clone();
    let config = core.config();
    let repo = match core.host.read(move |sql| Job::in_place(sql, &place)).await? {
        Some(job) if job.thread.speakers.iter().any(|speaker| *speaker != caller.person.id) => {
            return Ok(Some(false));
        }
        Some(job) => Some(job.repo),
        None => config.takes_messages_in(&caller.place).cloned(),
    };
    let Some(repo) = repo else { return Ok(None) };
    Ok(Some(core.host.permits(&caller, "repo_task", &json!({ "repo": repo })).await))
}

/// Whether a message says something, and its writer could have given it as a task. `command` takes it if
/// tasks are held.
async fn may_give(core: &Core, heard: &Heard, repo: &RepoName, command: &str) -> Result<bool> {
    let args = json!({ "repo": repo, "task": heard.text });
    let is_blank = heard.text.trim().is_empty() && heard.files.is_empty();
    if is_blank || !core.host.permits(&heard.caller, "repo_task", &args).await {
        return Ok(false);
    }
    match core.host.permits_unheld(&heard.caller, "repo_task", &args).await {
        true => Ok(true),
        false => Err(Error::user(format!("Tasks are held for approval here. Send it with `{command}`."))),
    }
}

async fn in_thread(core: &Core, heard: &Heard, job: Job) -> Result<Hearing> {
    // A reply to one of its messages may come from anywhere.
    let is_in_thread = job.own_thread() == Some(&heard.caller.place);
    let is_crowded = is_in_thread && note_speaker(core, heard, &job).await?;
    if (is_crowded && !heard.is_addressed) || !may_give(core, heard, &job.repo, "job_amend").await? {
        return Ok(Hearing::Ignored);
    }
    if job.shippable().is_some() && !job.is_active() && heard.says_only(&APPROVALS) {
        let place = heard.caller.place.clone();
        let text =
            Text::prose("Words do not push anything. Press Push on the job's report, or see `repo_report`.");
        return heard.commit(move |tx| tx.post(&place, Message::new(text)).map(|()| Hearing::Answered)).await;
    }
    let (core, Heard { caller, text, files, .. }) = (core.clone(), heard.clone());
    heard
        .commit(move |tx| {
            requests::pass_on(&core, tx, job.id, &caller, &text, &files).map(|_| Hearing::Taken)
        })
        .await
}

/// A workflow's jobs speak in its thread, and all that are at work there get what is said to the bot or by its starter.
async fn to_assigned_jobs(core: &Core, heard: &Heard) -> Result<Hearing> {
    if !core.host.is_own_thread(&heard.caller).await? {
        return Ok(Hearing::Ignored);
    }
    let mut jobs = Vec::new();
    for job in core.host.read(Job::active).await? {
        let works_here = !job.is_reader() && job.thread.place.as_ref() == Some(&heard.caller.place);
        let is_meant = heard.is_addressed || job.asker.id == heard.caller.person.id;
        if works_here && is_meant && may_give(core, heard, &job.repo, "job_amend").await? {
            jobs.push(job.id);
        }
    }
    if jobs.is_empty() {
        return Ok(Hearing::Ignored);
    }
    let (core, Heard { caller, text, files, .. }) = (core.clone(), heard.clone());
    let pass_on = move |tx: &Tx<'_>| {
        for id in &jobs {
            requests::pass_on(&core, tx, *id, &caller, &text, &files)?;
        }
        let text = format!("That goes to {}.", words::numbered("job", &jobs));
        tx.post(&caller.place, Message::new(text).data(json!({ "jobs": jobs }))).map(|()| Hearing::Taken)
    };
    heard.commit(pass_on).await
}

/// Says whether several people have written in the thread by now, and tells them when that first matters.
async fn note_speaker(core: &Core, heard: &Heard, job: &Job) -> Result<bool> {
    let id = job.id;
    let speaker = heard.caller.person.id.clone();
    if job.thread.speakers.len() > 1 || job.thread.speakers.contains(&speaker) {
        return Ok(job.thread.speakers.len() > 1);
    }
    // Where every message is addressed, as at the terminal, the rule changes nothing and is not announced.
    let is_addressed = heard.is_addressed;
    let is_private = heard.caller.venue.is_private;
    let note = move |tx: &Tx<'_>| {
        let job = Job::change(tx, id, |job| job.thread.speakers.push(speaker))?;
        if job.thread.speakers.len() == 2 && !(is_addressed && is_private) {
            tx.post(job.place()?, Message::new(CROWDED))?;
        }
        Ok(job.thread.speakers.len() > 1)
    };
    core.host.write(note).await
}

async fn as_task(core: &Core, heard: &Heard, repo: &RepoName) -> Result<Hearing> {
    if !may_give(core, heard, repo, "repo_task").await? {
        return Ok(Hearing::Ignored);
    }
    if heard.text.trim().is_empty() {
        return Err(Error::user("Send the files again, with a word on what to do."));
    }
    requests::check_length(&heard.text)?;
    let work = Work::Task { text: core.redact(heard.text.trim()) };
    let mut job = start::new_job(core, core.repo(repo)?.name().clone(), work, &heard.caller);
    core.host.check_disk()?;
    core.check_sandbox().await?;
    start::admit(core, &job).await?;
    pull::start::read_material(core, &mut job).await?;
    let (core, Heard { caller, files, .. }) = (core.clone(), heard.clone());
    let start = move |tx: &Tx<'_>| {
        let reply = start::store_new(&core, tx, job, &caller, Purpose::Worker, &files)?;
        tx.post(&caller.place, reply.message().clone()).map(|()| Hearing::Taken)
    };
    heard.commit(start).await
}
