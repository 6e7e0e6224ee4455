//! Work that starts on a forge, with a label or a mention. Each is found by polling, stored once, and becomes a call
//! through the gate: as the linked person who asked, or as the owner who approved someone else's words.

mod ask;
mod call;
mod request;
mod status;
mod store;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use threadwright_forge::{Item, Project};
use threadwright_host::{Error, Message, PlaceId, Registry, Result, Share, Text, Tone};
use threadwright_shelf::RepoName;

use crate::config::Triggers;
use crate::context::Core;
use crate::ship::pull::follow::SPARED_REQUESTS;
use crate::ship::pull::{no_forge, project};

/// How soon an approved request starts.
const LONGEST_NAP: Duration = Duration::from_secs(2);
/// A forge's lists lag a little, so each poll reaches back this far.
const OVERLAP: TimeDelta = TimeDelta::minutes(2);
/// A forge's times are whole seconds, so a second change can hide behind the first until this has passed.
const SETTLES_WITHIN: Duration = Duration::from_secs(2);

pub(super) fn register(core: &Core, registry: &mut Registry) {
    registry.task("coding.issues", core.alone(run));
    registry.card_handler(request::HANDLER, core.with(request::on_settled));
}

/// One repository, for one poll.
struct Watch<'a> {
    core: &'a Core,
    repo: &'a RepoName,
    project: Project,
    triggers: &'a Triggers,
    channel: PlaceId,
}

/// What is remembered between polls only to save requests and repeated warnings.
#[derive(Default)]
struct Memory {
    not_before: Option<Instant>,
    has_warned: bool,
    /// The time of each item's last change, and when that was first seen.
    changes: HashMap<Item, Seen>,
}

struct Seen {
    changed_at: DateTime<Utc>,
    noticed: Instant,
    is_read: bool,
}

async fn run(core: Core) -> Result<()> {
    let mut memories = HashMap::<RepoName, Memory>::new();
    let mut watched = None;
    loop {
        let config = core.config();
        let repos: Vec<_> =
            config.repos.iter().filter_map(|(name, it)| Some((name, it.issues.as_ref()?))).collect();
        let names: Vec<_> = repos.iter().map(|(name, _)| name.key().to_owned()).collect();
        if watched.as_ref() != Some(&names) {
            watched = Some(names.clone());
            core.host.write_retrying(move |tx| store::watch_only(tx, &names)).await?;
        }
        for (repo, triggers) in repos.into_iter().filter(|(repo, _)| core.repo(repo).is_ok()) {
            attend(&core, repo, triggers, memories.entry(repo.clone()).or_default()).await?;
        }
        tokio::time::sleep(config.poll_interval.min(LONGEST_NAP)).await;
    }
}

async fn attend(core: &Core, repo: &RepoName, triggers: &Triggers, memory: &mut Memory) -> Result<()> {
    let usual = core.config().poll_interval;
    let is_due = memory.not_before.is_none_or(|time| time <= Instant::now());
    if !call::make_pending(core, repo).await? && !is_due {
        return Ok(());
    }
    let Some(address) = core.config().channel_of(repo).map(str::to_owned) else { return Ok(()) };
    let channel = core.host.write(move |tx| tx.configured_channel(&address)).await?;
    let poll = async {
        let project = project(core, repo)?.ok_or_else(|| no_forge(repo))?;
        let watch = Watch { core, repo, project, triggers, channel: channel.clone() };
        let read = watch.read(memory).await;
        call::make_pending(core, repo).await?;
        read.and(watch.keep_comments().await)?;
        Ok(watch.project.quota().filter(|quota| quota.remaining < SPARED_REQUESTS).map(|quota| quota.resets))
    };
    let pause = match poll.await {
        Ok(resets) => {
            memory.has_warned = false;
            resets.and_then(|resets| (resets - Utc::now()).to_std().ok()).unwrap_or_default()
        }
        Err(Trouble::Forge(error)) if error.is_passing() => usual,
        Err(Trouble::Forge(error)) => warn(core, repo, channel, memory, &error.to_string()).await?,
        Err(Trouble::Host(Error::User(why))) => warn(core, repo, channel, memory, &why).await?,
        Err(Trouble::Host(error)) => return Err(error),
    };
    memory.not_before = Some(Instant::now() + pause.max(usual));
    Ok(())
}

/// Says once that polling fails, and returns the pause before the next try.
async fn warn(
    core: &Core,
    repo: &RepoName,
    channel: PlaceId,
    memory: &mut Memory,
    why: &str,
) -> Result<Duration> {
    if !std::mem::replace(&mut memory.has_warned, true) {
        let text = Text::prose(&format!("Labels and mentions in {repo} cannot be followed for now. {why}"));
        core.host.write(move |tx| tx.post(&channel, Message::new(text).tone(Tone::Attention))).await?;
    }
    Ok(core.config().poll_interval * 5)
}

enum Trouble {
    Forge(threadwright_forge::Error),
    Host(Error),
}

impl From<threadwright_forge::Error> for Trouble {
    fn from(error: threadwright_forge::Error) -> Self {
        Self::Forge(error)
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Host(error)
    }
}

impl Watch<'_> {
    /// Stores each new label and mention. The mark moves on only when every item has been read.
    async fn read(&self, memory: &mut Memory) -> Result<(), Trouble> {
        let repo = self.repo.clone();
        let mark = self.core.host.read(move |sql| store::Mark::of(sql, &repo)).await?;
        let mut listed = self.project.changed_since(mark.read_to - OVERLAP).await?;
        listed.sort_by_key(|issue| issue.changed_at);
        memory.changes.retain(|item, seen| {
            listed.iter().any(|it| it.item() == *item && it.changed_at == seen.changed_at)
        });
        let mut outcome = Ok(());
        for issue in &listed {
            let unread = Seen { changed_at: issue.changed_at, noticed: Instant::now(), is_read: false };
            let seen = memory.changes.entry(issue.item()).or_insert(unread);
            if !seen.is_read {
                let has_settled = seen.noticed.elapsed() >= SETTLES_WITHIN;
                let read = self.read_item(issue, mark.counts_from()).await;
                seen.is_read = has_settled && read.is_ok();
                outcome = outcome.and(read);
            }
        }
        outcome?;
        if let Some(newest) =
            listed.last().map(|issue| issue.changed_at).filter(|newest| *newest > mark.read_to)
        {
            let repo = self.repo.clone();
            self.core.host.write(move |tx| store::Mark::advance(tx, &repo, newest)).await?;
        }
        Ok(())
    }

    async fn read_item(
        &self,
        listed: &threadwright_forge::Issue,
        from: DateTime<Utc>,
    ) -> Result<(), Trouble> {
        let activity = self.project.activity(listed).await?;
        let triggers = ask::triggers(self.triggers, &activity, self.project.kind());
        for trigger in triggers.into_iter().filter(|it| it.at >= from) {
            let key = trigger.key(self.repo, activity.issue.item());
            if !self.core.host.read(move |sql| store::is_known(sql, &key)).await? {
                self.take(&activity, trigger).await?;
            }
        }
        Ok(())
    }
}
