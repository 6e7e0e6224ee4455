//! The tables of work from forges.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use rusqlite::{Connection, params};
use threadwright_forge::Item;
use threadwright_host::{Json, Result, Tx};
use threadwright_shelf::RepoName;

use super::ask::Ask;
use super::call::PendingCall;
use super::status::Status;
use crate::model::Job;
use crate::ship::pull::follow::Follow;

/// An older label or mention starts nothing, so it need not be remembered.
const COUNTS_FOR: TimeDelta = TimeDelta::days(30);
const KEPT_FOR: TimeDelta = TimeDelta::days(90);

/// How far a repository has been read.
pub(super) struct Mark {
    began_at: DateTime<Utc>,
    pub read_to: DateTime<Utc>,
}

impl Mark {
    pub fn of(sql: &Connection, repo: &RepoName) -> Result<Self> {
        let mut query = sql.prepare_cached("SELECT began_at, read_to FROM forge_watches WHERE repo = ?")?;
        let (began_at, read_to) = query.query_row([repo.key()], |row| row.try_into())?;
        Ok(Self { began_at, read_to })
    }

    /// What happened before the config turned it on was not meant for the bot.
    pub fn counts_from(&self) -> DateTime<Utc> {
        self.began_at.max(Utc::now() - COUNTS_FOR)
    }

    pub fn advance(tx: &Tx<'_>, repo: &RepoName, to: DateTime<Utc>) -> Result<()> {
        tx.execute("UPDATE forge_watches SET read_to = ? WHERE repo = ?", params![to, repo.key()])?;
        let long_ago = Utc::now() - KEPT_FOR;
        tx.execute("DELETE FROM forge_asks WHERE at < ?", [long_ago])?;
        tx.execute("DELETE FROM forge_topics WHERE said_at < ?", [long_ago])?;
        Ok(())
    }
}

/// Starts watching those that are new, and forgets how far any other was read.
pub(super) fn watch_only(tx: &Tx<'_>, repos: &[String]) -> Result<()> {
    tx.execute(
        "DELETE FROM forge_watches WHERE repo NOT IN (SELECT value FROM json_each(?))",
        [Json(repos)],
    )?;
    let add = "INSERT OR IGNORE INTO forge_watches SELECT value, ?2, ?2 FROM json_each(?1)";
    tx.execute(add, params![Json(repos), Utc::now().trunc_subsecs(0)])?;
    Ok(())
}

/// How an ask began. It keeps this, for the limit on requests.
#[derive(Clone, Copy)]
pub(super) enum State {
    /// It has authority, or there is nothing to do.
    Accepted,
    /// A stranger's, on a card.
    Requested,
    /// On a card, since its text has changed.
    Doubted,
    /// A stranger's, over the limit.
    Dropped,
}

pub(super) fn is_known(sql: &Connection, key: &str) -> Result<bool> {
    Ok(sql.prepare_cached("SELECT 1 FROM forge_asks WHERE key = ?")?.exists([key])?)
}

pub(super) fn add(tx: &Tx<'_>, ask: &Ask, state: State, call: Option<&PendingCall>) -> Result<()> {
    let state = match state {
        State::Accepted => "accepted",
        State::Requested => "requested",
        State::Doubted => "doubted",
        State::Dropped => "dropped",
    };
    let row = params![ask.key, ask.repo.key(), ask.by, Utc::now(), state, call.map(Json)];
    tx.execute("INSERT INTO forge_asks VALUES (?, ?, ?, ?, ?, ?, FALSE)", row)?;
    Ok(())
}

/// A card's handler may run twice, so only the first time counts.
pub(super) fn approve(tx: &Tx<'_>, call: &PendingCall) -> Result<()> {
    let approve = "UPDATE forge_asks SET call = ? WHERE key = ? AND call IS NULL AND NOT is_made";
    tx.execute(approve, params![Json(call), call.ask.key])?;
    Ok(())
}

pub(super) fn update(tx: &Tx<'_>, call: &PendingCall) -> Result<()> {
    tx.execute("UPDATE forge_asks SET call = ? WHERE key = ?", params![Json(call), call.ask.key])?;
    Ok(())
}

pub(super) fn mark_made(tx: &Tx<'_>, key: &str) -> Result<()> {
    tx.execute("UPDATE forge_asks SET call = NULL, is_made = TRUE WHERE key = ?", [key])?;
    Ok(())
}

pub(super) fn pending(sql: &Connection, repo: &RepoName) -> Result<Vec<PendingCall>> {
    let mut query =
        sql.prepare_cached("SELECT call FROM forge_asks WHERE repo = ? AND call IS NOT NULL ORDER BY at")?;
    let calls = query.query_map([repo.key()], |row| row.get(0).map(|Json(call)| call))?;
    Ok(calls.collect::<Result<_, _>>()?)
}

/// Who had a card for a request, and when.
pub(super) fn requests(sql: &Connection, repo: &RepoName) -> Result<Vec<(String, DateTime<Utc>)>> {
    let mut query =
        sql.prepare_cached("SELECT author, at FROM forge_asks WHERE repo = ? AND state = 'requested'")?;
    Ok(query.query_map([repo.key()], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

/// An issue or pull request that has a job.
pub(super) struct Topic {
    pub item: Item,
    /// The last pull request that its job was seen to have.
    pub pull: Option<u64>,
    pub said: Option<Status>,
}

impl Topic {
    pub fn save(&self, tx: &Tx<'_>, repo: &RepoName) -> Result<()> {
        let row = params![
            self.pull.map(u64::cast_signed),
            self.said.map(Json),
            Utc::now(),
            repo.key(),
            Json(self.item)
        ];
        tx.execute(
            "UPDATE forge_topics SET pull = ?, said = ?, said_at = ? WHERE repo = ? AND item = ?",
            row,
        )?;
        Ok(())
    }
}

pub(super) fn link(tx: &Tx<'_>, repo: &RepoName, item: Item, job: i64) -> Result<()> {
    let link = "INSERT INTO forge_topics VALUES (?1, ?2, ?3, NULL, NULL, ?4)
                ON CONFLICT DO UPDATE SET job = ?3, pull = NULL WHERE job != ?3";
    tx.execute(link, params![repo.key(), Json(item), job, Utc::now()])?;
    Ok(())
}

pub(super) fn topics(sql: &Connection, repo: &RepoName) -> Result<Vec<(Topic, Job)>> {
    let mut query = sql.prepare_cached("SELECT item, job, pull, said FROM forge_topics WHERE repo = ?")?;
    let mut topics = Vec::new();
    for row in query.query_map([repo.key()], |row| row.try_into())? {
        let (Json(item), job, pull, said): (_, _, Option<i64>, Option<Json<Status>>) = row?;
        let pull = pull.map(i64::cast_unsigned);
        topics.extend(Job::find(sql, job)?.map(|job| (Topic { item, pull, said: said.map(|it| it.0) }, job)));
    }
    Ok(topics)
}

/// The jobs that came from an issue or pull request, or that push to it.
pub(super) fn jobs_of(sql: &Connection, repo: &RepoName, item: Item) -> Result<Vec<Job>> {
    let linked = topics(sql, repo)?.into_iter().filter(|(topic, _)| topic.item == item);
    let mut jobs: Vec<Job> = linked.map(|(_, job)| job).collect();
    if let Item::Pull(number) = item {
        let others = Follow::jobs_with_pull(sql, number)?.into_iter().chain(Job::open_in(sql, repo)?);
        let pushes_there =
            |job: &Job| job.repo == *repo && job.pull().is_some_and(|pull| pull.number == number);
        jobs.extend(others.filter(|job| pushes_there(job) && job.terms().is_none()));
    }
    Ok(jobs)
}
