//! From a trigger to a call, and from its result to a thread.

use serde::{Deserialize, Serialize};
use serde_json::json;
use threadwright_forge::{Activity, Item};
use threadwright_host::{Caller, Invocation, Invoked, Message, Person, Reply, Result, Text, Tone, Tx, Via};
use threadwright_shelf::RepoName;

use super::ask::{Ask, Kind, Trigger};
use super::request::{self, Doubt};
use super::store::{self, State};
use super::{Trouble, Watch};
use crate::context::Core;
use crate::model::Job;
use crate::ship::pull::replies;
use crate::ship::pull::start::{ORIGIN_PIN, Origin};
use crate::words;

/// An ask, with whose authority it has. A stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PendingCall {
    pub ask: Ask,
    pub caller: Caller,
    /// Whether it starts a job, rather than steering one. That is settled just before the call.
    is_start: bool,
}

impl PendingCall {
    pub fn new(ask: Ask, caller: Caller) -> Self {
        Self { ask, caller, is_start: false }
    }
}

impl Watch<'_> {
    /// Stores a new trigger, as a call to make or as a request.
    pub(super) async fn take(&self, activity: &Activity, trigger: Trigger<'_>) -> Result<(), Trouble> {
        let is_comment = matches!(trigger.kind, Kind::Comment(..));
        let job = job_of(self.core, self.repo, activity.issue.item(), is_comment).await?;
        let ask = trigger.ask(self.repo, activity, job.is_none());
        if job.is_some() && !is_comment {
            return Ok(self.core.host.write(move |tx| store::add(tx, &ask, State::Accepted, None)).await?);
        }
        let verdict = match self.caller_for(trigger.by).await? {
            None => Err(Doubt::Stranger),
            Some(_) if trigger.is_edited() => Err(Doubt::Edited),
            Some(_)
                if job.is_none()
                    && trigger.is_before(self.project.text_changed_at(&activity.issue).await?) =>
            {
                Err(Doubt::Edited)
            }
            Some(caller) => Ok(caller),
        };
        let core = self.core.clone();
        let channel = self.channel.clone();
        let store = move |tx: &Tx<'_>| match verdict {
            Ok(caller) => store::add(tx, &ask, State::Accepted, Some(&PendingCall::new(ask.clone(), caller))),
            Err(doubt) => request::raise(&core, tx, &channel, &ask, doubt, job.as_ref()),
        };
        Ok(self.core.host.write(store).await?)
    }

    /// The chat user whom config links to a login, with their present roles, if they may start jobs here.
    async fn caller_for(&self, login: &str) -> Result<Option<Caller>> {
        let Some(id) = self.project.person_of(login) else { return Ok(None) };
        let host = &self.core.host;
        let caller = host.caller_in(Person::new(id, login, Vec::new()), &self.channel).await?;
        let caller = host.refreshed(&caller).await?;
        Ok(host.permits(&caller, "repo_task", &json!({ "repo": self.repo })).await.then_some(caller))
    }
}

/// The job that an ask there goes to. Words also reach one that ended with nothing to show, where a label starts anew.
async fn job_of(core: &Core, repo: &RepoName, item: Item, has_words: bool) -> Result<Option<Job>> {
    let repo = repo.clone();
    let jobs = core.host.read(move |sql| store::jobs_of(sql, &repo, item)).await?;
    let goes_on = |job: &Job| {
        let is_under_way = job.is_active() || job.is_unshipped() || job.pull().is_some();
        !job.is_removed() && !job.is_discarded() && (is_under_way || (has_words && !job.is_shipped()))
    };
    Ok(jobs.into_iter().find(goes_on))
}

/// Makes each stored call, or picks it up after a restart or a card. Says whether any has ended.
pub(super) async fn make_pending(core: &Core, repo: &RepoName) -> Result<bool> {
    let repo = repo.clone();
    let mut has_news = false;
    for mut pending in core.host.read(move |sql| store::pending(sql, &repo)).await? {
        let reply = match make(core, &mut pending).await? {
            Some(Invoked::Finished(reply)) => Some(reply),
            Some(_) => continue,
            None => None,
        };
        core.host.write_retrying(move |tx| conclude(tx, &pending, reply)).await?;
        has_news = true;
    }
    Ok(has_news)
}

/// `None` if there is nothing to do: a label has come to an issue that has its job.
async fn make(core: &Core, pending: &mut PendingCall) -> Result<Option<Invoked>> {
    let PendingCall { ask, mut caller, .. } = pending.clone();
    if let Some(invoked) = core.host.invoked(&ask.key).await? {
        return Ok(Some(invoked));
    }
    let job = job_of(core, &ask.repo, ask.item, ask.words.is_some()).await?;
    pending.is_start = job.is_none();
    let settled = pending.clone();
    core.host.write(move |tx| store::update(tx, &settled)).await?;
    // They are not present, and other people's words had a part in it.
    caller.via = Via::Result;
    let invocation = match (job, ask.note()) {
        (Some(_), None) => return Ok(None),
        (Some(job), Some(note)) => {
            Invocation::new(&ask.key, &caller, "job_amend", json!({ "job": job.id, "note": note }))
        }
        (None, _) => {
            let mut args = json!({ "repo": ask.repo, "task": ask.task() });
            let mut origin = Origin { issue: None, material: ask.material.clone() };
            match ask.item {
                Item::Pull(number) => args["base"] = format!("#{number}").into(),
                issue => origin.issue = Some(issue.number()),
            }
            Invocation::new(&ask.key, &caller, "repo_task", args).pin(ORIGIN_PIN, json!(origin))
        }
    };
    core.host.invoke(invocation).await.map(Some)
}

fn conclude(
    tx: &Tx<'_>,
    PendingCall { ask, caller, is_start }: &PendingCall,
    reply: Option<Reply>,
) -> Result<()> {
    tx.take_result(&ask.key)?;
    store::mark_made(tx, &ask.key)?;
    let Some(reply) = reply else { return Ok(()) };
    let source = Text::new().code(&ask.by).plain(" asked on ").link(ask.name(), &ask.url);
    let Some(id) = reply.message().data["job"].as_i64().filter(|_| reply.is_ok()) else {
        let text = source.plain(", but no worker got it. ").then(reply.message().text.clone());
        let mut message = Message::new(text).tone(Tone::Bad);
        message.pings.extend(words::pings(std::slice::from_ref(&caller.person)));
        return tx.post(&caller.place, message);
    };
    let job = Job::load(tx, id)?;
    let facts = json!({ "job": id, "repo": ask.repo, "url": ask.url, "author": ask.by });
    tx.audit(Some(&caller.person), "forge.asked", facts.clone())?;
    // The answer to `repo_task` opens the thread. `job_amend` has spoken there already.
    if *is_start {
        tx.post(&caller.place, reply.message().clone())?;
    }
    tx.post(job.place()?, Message::new(source.plain(".")).data(facts))?;
    store::link(tx, &ask.repo, ask.item, id)?;
    let Some((thread, path)) = &ask.thread else { return Ok(()) };
    replies::expect(tx, id, ask.item.number(), thread, path.as_deref(), &ask.comment)
}
