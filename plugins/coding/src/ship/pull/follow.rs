//! Polls forges for what becomes of pushes. What has been told is stored with the telling, so a restart repeats
//! nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use threadwright_host::{Json, Message, PlaceId, Result, Text, Tone, Tx};
use threadwright_shelf::Sha;

use super::auto_fix::AutoFix;
use super::news::{Look, News};
use super::publish::Announcement;
use super::replies;
use crate::context::Core;
use crate::model::Job;
use crate::words;
use crate::workspace::cleanup;

/// Below this many requests left, polling waits and leaves them to people's commands.
pub(crate) const SPARED_REQUESTS: u64 = 50;
const LONGEST_NAP: Duration = Duration::from_secs(5);

/// A stored format: add fields with defaults, and rename nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Follow {
    pub(super) place: PlaceId,
    pub(super) sha: Sha,
    /// The pull request, or `None` after a direct push.
    pub(super) number: Option<u64>,
    pub(super) postponed: Option<Announcement>,
    /// Names what the thread has heard of.
    pub(super) told: BTreeSet<String>,
    /// When anything last happened.
    pub(super) stirred_at: DateTime<Utc>,
    #[serde(default)]
    pub(super) auto_fix: AutoFix,
}

impl Follow {
    fn find(sql: &Connection, job: i64) -> Result<Option<Self>> {
        let found =
            sql.query_row("SELECT record FROM follows WHERE job = ?", [job], |row| row.get(0)).optional()?;
        Ok(found.map(|Json(follow)| follow))
    }

    /// The jobs, in any repository, that follow a pull request with this number.
    pub fn jobs_with_pull(sql: &Connection, number: u64) -> Result<Vec<Job>> {
        let mut query =
            sql.prepare_cached("SELECT job FROM follows WHERE record ->> 'number' = ? ORDER BY job DESC")?;
        query.query_map([number.cast_signed()], |row| row.get(0))?.map(|job| Job::load(sql, job?)).collect()
    }

    fn save(&self, tx: &Tx<'_>, job: i64, due: DateTime<Utc>) -> Result<()> {
        let insert = "INSERT OR REPLACE INTO follows VALUES (?, ?, json_set(?, '$.saved_at', ?))";
        tx.execute(insert, params![job, due, Json(self), Utc::now()])?;
        Ok(())
    }

    pub(super) fn begin(
        core: &Core,
        tx: &Tx<'_>,
        job: i64,
        place: &PlaceId,
        sha: Sha,
        number: Option<u64>,
        postponed: Option<Announcement>,
    ) -> Result<()> {
        let (told, auto_fix) =
            Self::find(tx, job)?.map(|earlier| (earlier.told, earlier.auto_fix)).unwrap_or_default();
        let follow =
            Self { place: place.clone(), sha, number, postponed, told, stirred_at: Utc::now(), auto_fix };
        follow.save(tx, job, Utc::now() + core.config().poll_interval)
    }

    /// Has a quiet pull request looked at often again.
    pub fn stir(tx: &Tx<'_>, job: i64) -> Result<()> {
        Self::find(tx, job)?
            .map_or(Ok(()), |follow| Self { stirred_at: Utc::now(), ..follow }.save(tx, job, Utc::now()))
    }

    /// Notes that these are told now, and says whether any was not before.
    pub(super) fn is_new(&mut self, keys: impl IntoIterator<Item = String>) -> bool {
        let before = self.told.len();
        self.told.extend(keys);
        if self.told.len() > before {
            self.stirred_at = Utc::now();
        }
        self.told.len() > before
    }

    pub(super) fn quiet_for(&self) -> TimeDelta {
        Utc::now() - self.stirred_at
    }

    fn pause(&self, usual: Duration) -> Duration {
        match self.quiet_for().num_hours() {
            ..1 => usual,
            1..24 => usual * 5,
            _ => usual * 15,
        }
    }
}

pub(crate) async fn run(core: Core) -> Result<()> {
    loop {
        let due = core.host.read(|sql| {
            // One that was saved later than now has seen the clock set back.
            let mut query = sql.prepare_cached(
                "SELECT job, record FROM follows WHERE due_at <= ?1 OR record ->> 'saved_at' > ?1 ORDER BY due_at",
            )?;
            let rows =
                query.query_map([Utc::now()], |row| Ok((row.get(0)?, row.get::<_, Json<Follow>>(1)?.0)))?;
            Ok(rows.collect::<Result<Vec<(i64, Follow)>, _>>()?)
        });
        for (job, follow) in due.await? {
            poll(&core, core.job(job).await?, follow).await?;
        }
        tokio::time::sleep(core.config().poll_interval.min(LONGEST_NAP)).await;
    }
}

async fn poll(core: &Core, job: Job, mut follow: Follow) -> Result<()> {
    let sha = follow.sha;
    let usual = core.config().poll_interval;
    let mut news = News::default();
    let mut not_before = Utc::now();
    follow.auto_fix.attend(core, &job, &follow.place, &mut news).await?;
    let was_fix_wanted = follow.auto_fix.is_wanted;
    let trouble = match super::project(core, &job.repo) {
        _ if job.is_removed() => None,
        Ok(None) => None,
        Ok(Some(project)) => {
            if let Some(why) = replies::send(core, &project, &job).await? {
                let text =
                    Text::prose(&format!("A review thread of job {} could not be answered. {why}", job.id));
                news.messages.push(Message::new(text).tone(Tone::Attention));
            }
            let outcome = Look { core, project: &project, job: &job, follow: &mut follow, news: &mut news }
                .gather()
                .await;
            if let Some(quota) = project.quota().filter(|quota| quota.remaining < SPARED_REQUESTS) {
                not_before = quota.resets;
            }
            Some(match outcome {
                Err(threadwright_forge::Error::RateLimited { until, .. }) => {
                    not_before = until;
                    Ok(())
                }
                Err(error) if error.is_passing() => Ok(()),
                outcome => outcome.map_err(|error| error.to_string()),
            })
        }
        Err(error) => Some(Err(error.to_string())),
    };
    if let Some(Err(why)) = &trouble {
        not_before = not_before.max(Utc::now() + usual * 15);
        if follow.told.insert(format!("trouble:{sha}")) {
            let text = Text::prose(&format!("Job {} cannot be followed on its forge for now. {why}", job.id));
            news.messages.push(Message::new(text).tone(Tone::Attention));
        }
    }
    let is_pull = follow.number.is_some() || follow.postponed.is_some();
    let is_over = trouble.is_none()
        || news.is_over
        || follow.quiet_for() > TimeDelta::days(if is_pull { 30 } else { 1 });
    if is_over && follow.postponed.is_some() && !job.is_removed() {
        let text = format!(
            "The forge was never told of job {}'s push. Open or update its pull request yourself.",
            job.id
        );
        news.messages.push(Message::new(text).tone(Tone::Bad));
    }
    // The thread hears of the trouble first, and the fix starts at the next look.
    let is_fix_due = follow.auto_fix.is_wanted && !was_fix_wanted;
    let due = if is_fix_due { Utc::now() } else { not_before.max(Utc::now() + follow.pause(usual)) };
    let id = job.id;
    core.host.write_retrying(move |tx| store(tx, id, sha, &follow, news, (!is_over).then_some(due))).await?;
    if is_over {
        cleanup::close(core, id).await;
    }
    Ok(())
}

/// Does nothing if another push came meanwhile, since the news may be of the one before.
fn store(
    tx: &Tx<'_>,
    id: i64,
    sha: Sha,
    follow: &Follow,
    news: News,
    due: Option<DateTime<Utc>>,
) -> Result<()> {
    if Follow::find(tx, id)?.is_none_or(|now| now.sha != sha) {
        return Ok(());
    }
    let mut has_let_go = false;
    let job = Job::change(tx, id, |job| {
        if let Some((proposal, pull)) = job.goal.pull_branch.as_mut().zip(news.opened) {
            proposal.pull = Some(pull);
        }
        job.goal.auto_fixes += u32::from(news.has_used_fix);
        let number = job.pull().map(|pull| pull.number);
        has_let_go = news.is_pull_closed && number == follow.number;
        if has_let_go {
            job.goal.end_pull();
        }
    })?;
    replies::forget_unanswered(tx, &job)?;
    if let Some(key) = &news.finished_call {
        tx.take_result(key)?;
    }
    if has_let_go {
        crate::store::reports::supersede(
            tx,
            id,
            "Its pull request is no longer open. `repo_report` makes a new report.",
        )?;
        tx.retire(&job.buttons_tag(), "Its pull request is no longer open.")?;
    }
    for mut message in news.messages {
        if !message.buttons.is_empty() {
            message.pings.extend(words::pings(job.requesters()));
        }
        if !message.data.is_null() {
            tx.audit(None, "job.followed", message.data.clone())?;
        }
        tx.post(&follow.place, message)?;
    }
    match due {
        Some(due) => follow.save(tx, id, due),
        None => Ok(tx.execute("DELETE FROM follows WHERE job = ?", [id]).map(drop)?),
    }
}
