//! The nightly pass: it merges duplicates, and posts a digest of what is still undecided.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, Days, Local, NaiveDateTime, NaiveTime, Utc};
use serde_json::json;
use threadwright_host::words::count;
use threadwright_host::{Error, Message, Person, PlaceId, Result, Text, Tx};

use crate::core::{Core, one_line};
use crate::discovery::{self, Discovery, Source, State};
use crate::scripts;

/// The clock or the config may change meanwhile.
const LONGEST_NAP: Duration = Duration::from_secs(60);
const MOST_LINES: usize = 20;
const TAG: &str = "knowledge:digest";

/// Nights count from the first start.
pub(crate) async fn begin(core: &Core) -> Result<()> {
    let insert = "INSERT INTO discovery_nights SELECT ? WHERE NOT EXISTS (SELECT 1 FROM discovery_nights)";
    core.host.write(move |tx| Ok(tx.execute(insert, [Utc::now()]).map(drop)?)).await
}

/// By the wall clock, on which a time that a change of the clocks skips is simply past.
fn next_after(last: NaiveDateTime, at: NaiveTime) -> NaiveDateTime {
    let that_day = last.date().and_time(at);
    if that_day > last { that_day } else { that_day + Days::new(1) }
}

pub(crate) async fn run(core: Core) -> Result<()> {
    loop {
        let query = "SELECT last_pass FROM discovery_nights";
        let last: DateTime<Utc> =
            core.host.read(|sql| Ok(sql.query_row(query, [], |row| row.get(0))?)).await?;
        let due = next_after(last.with_timezone(&Local).naive_local(), core.config().nightly_at);
        match (due - Local::now().naive_local()).to_std() {
            // The last pass was timed by a clock that was far ahead.
            Ok(_) if last > Utc::now() + Days::new(1) => pass(&core).await?,
            Ok(nap) => tokio::time::sleep(nap.min(LONGEST_NAP)).await,
            Err(_) => pass(&core).await?,
        }
    }
}

/// One undecided thing.
struct Line {
    source: Source,
    words: String,
}

async fn pass(core: &Core) -> Result<()> {
    // Comparing every pair is kept off the store's writing thread.
    let waiting = discovery::undecided(core).await?;
    let pairs = tokio::task::spawn_blocking(move || duplicates(waiting)).await.map_err(Error::fault)?;
    core.host.write(move |tx| pairs.iter().try_for_each(|(kept, twin)| merge(tx, *kept, *twin))).await?;

    let found =
        discovery::undecided(core).await?.into_iter().map(|Discovery { id, source, finding, .. }| {
            // More people read a channel than a job's thread.
            let summary = if finding.is_sensitive() {
                "(not shown here)".into()
            } else {
                one_line(&finding.summary, 100)
            };
            Line { source, words: format!("#{id} {}: {summary}", finding.category.name()) }
        });
    let proposed = core.host.read(scripts::waiting).await?.into_iter();
    let proposed = proposed.map(|(source, name)| Line { source, words: format!("script: {name}") });
    let mut digests: Vec<(PlaceId, Vec<Line>)> = Vec::new();
    for line in found.chain(proposed).filter(|line| core.is_on_shelf(&line.source.repo)).collect::<Vec<_>>() {
        let place = place_for(core, &line.source).await?;
        match digests.iter_mut().find(|(known, _)| *known == place) {
            Some((_, lines)) => lines.push(line),
            None => digests.push((place, vec![line])),
        }
    }
    let post = core.host.write(move |tx| {
        tx.execute("UPDATE discovery_nights SET last_pass = ?", [Utc::now()])?;
        if !digests.is_empty() {
            tx.retire(TAG, "There is a newer digest.")?;
        }
        for (place, lines) in digests {
            if tx.is_reachable(&place)? {
                tx.post(&place, digest(lines))?;
            }
        }
        Ok(())
    });
    post.await
}

/// Pairs of the one to keep, which is the fuller or else the older, and one that says the same.
fn duplicates(mut waiting: Vec<Discovery>) -> Vec<(i64, i64)> {
    waiting.sort_by_key(|it| std::cmp::Reverse(it.finding.detail.len()));
    let mut kept = Vec::<Discovery>::new();
    let mut pairs = Vec::new();
    for it in waiting {
        let is_twin = |other: &&Discovery| {
            (&other.source.repo, other.source.is_untrusted) == (&it.source.repo, it.source.is_untrusted)
                && other.finding.is_like(&it.finding)
        };
        match kept.iter().find(is_twin) {
            Some(other) => pairs.push((other.id, it.id)),
            None => kept.push(it),
        }
    }
    pairs
}

fn merge(tx: &Tx<'_>, kept: i64, twin: i64) -> Result<()> {
    let load = |id: i64| {
        Discovery::select(tx, "id = ?", [id]).map(|mut it| it.pop().filter(|it| it.state == State::Undecided))
    };
    let (Some(mut kept), Some(mut twin)) = (load(kept)?, load(twin)?) else { return Ok(()) };
    let jobs: BTreeSet<_> =
        kept.also_in.iter().chain(&twin.also_in).chain([&twin.source.job]).copied().collect();
    kept.also_in = jobs.into_iter().filter(|job| *job != kept.source.job).collect();
    twin.state = State::Merged;
    twin.outcome = format!("is merged into #{}.", kept.id).into();
    kept.save(tx)?;
    twin.save(tx)?;
    discovery::void_if_spent(
        tx,
        twin.card.as_deref(),
        &format!("It was merged into #{}, which says the same.", kept.id),
    )
}

/// The digest's channel, or else where the job was asked for, if its repository may be seen there. Nothing
/// leaves a private thread.
async fn place_for(core: &Core, source: &Source) -> Result<PlaceId> {
    let thread = source.thread.clone();
    if core.host.write(move |tx| tx.is_private(&thread)).await? {
        return Ok(source.thread.clone());
    }
    let configured = core.config().digest_channel.as_ref().map(|id| PlaceId::channel(id.as_str()));
    // Whoever sits at the terminal may see everything anywhere, which says nothing about the channel.
    let configured = configured.filter(|_| source.asker.id != Person::LOCAL);
    for place in configured.iter().chain(&source.origin) {
        if let Ok(caller) = core.host.caller(source.asker.clone(), place.as_str()).await
            && core.may_see(&caller, &source.repo).await
        {
            return Ok(caller.place);
        }
    }
    Ok(source.thread.clone())
}

fn digest(lines: Vec<Line>) -> Message {
    let repos: BTreeSet<_> = lines.iter().map(|line| &line.source.repo).collect();
    let mut text = Text::new();
    let each = (MOST_LINES / repos.len().max(1)).max(1);
    for repo in &repos {
        let own: Vec<_> = lines.iter().filter(|line| line.source.repo == **repo).collect();
        text = own
            .iter()
            .take(each)
            .fold(text.line().strong(&repo.name), |text, line| text.line().plain(&line.words));
        if own.len() > each {
            text = text.line().plain(format!("and {} more", own.len() - each));
        }
    }
    let title = format!("Still undecided: {}", count(lines.len(), "proposal"));
    let message = Message::new(text).title(title).data(json!({ "digest": lines.len() })).tag(TAG);
    repos.into_iter().map(discovery::review_button).fold(message, Message::button)
}
