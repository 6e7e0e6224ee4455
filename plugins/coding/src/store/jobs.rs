//! Jobs in the store.

use rusqlite::{Connection, Params, params};
use threadwright_host::{Error, Json, PlaceId, Result, Tx};
use threadwright_shelf::RepoName;

use crate::model::Job;

impl Job {
    pub fn select(sql: &Connection, clauses: &'static str, values: impl Params) -> Result<Vec<Self>> {
        let mut query = sql.prepare_cached(&format!("SELECT record FROM jobs {clauses}"))?;
        let jobs = query.query_map(values, |row| Ok(row.get::<_, Json<Self>>(0)?.0))?;
        Ok(jobs.collect::<Result<_, _>>()?)
    }

    pub fn find(sql: &Connection, id: i64) -> Result<Option<Self>> {
        Ok(Self::select(sql, "WHERE id = ?", [id])?.pop())
    }

    pub fn load(sql: &Connection, id: i64) -> Result<Self> {
        Self::find(sql, id)?
            .ok_or_else(|| Error::user(format!("There is no job {id}. `job_list` shows them.")))
    }

    pub fn in_place(sql: &Connection, place: &PlaceId) -> Result<Option<Self>> {
        Ok(Self::select(sql, "WHERE place = ?", [place])?.pop())
    }

    /// Queued and running jobs, in the order in which they joined the queue.
    pub fn active(sql: &Connection) -> Result<Vec<Self>> {
        let mut jobs = Self::select(sql, "WHERE active", [])?;
        jobs.sort_by_key(|job| (job.turn.queued_at, job.id));
        Ok(jobs)
    }

    pub fn count_active(sql: &Connection) -> Result<usize> {
        let count: u32 = sql.query_row("SELECT count(*) FROM jobs WHERE active", [], |row| row.get(0))?;
        Ok(count as usize)
    }

    /// A repository's jobs that are active or unshipped, oldest first.
    pub fn open_in(sql: &Connection, repo: &RepoName) -> Result<Vec<Self>> {
        let clauses = "WHERE +repo = ? AND id IN (SELECT id FROM jobs WHERE active UNION SELECT id FROM \
            jobs WHERE unshipped) ORDER BY id";
        Self::select(sql, clauses, [repo.key()])
    }

    /// The jobs that are active or unshipped and then the latest others, each newest first. Only indexes are
    /// walked, so this costs the same however many jobs there have been.
    pub fn listed(sql: &Connection, repo: Option<&str>) -> Result<Vec<Self>> {
        let clauses = "WHERE id > 0 AND +repo = coalesce(?1, repo) AND id IN (
                           SELECT id FROM jobs WHERE active UNION SELECT id FROM jobs WHERE unshipped
                           UNION SELECT * FROM (SELECT id FROM jobs ORDER BY id DESC LIMIT 100)
                           UNION SELECT * FROM (SELECT id FROM jobs WHERE repo = ?1 ORDER BY id DESC LIMIT 100)
                       ) ORDER BY (active OR unshipped) DESC, id DESC";
        Self::select(sql, clauses, [repo])
    }

    pub fn next_id(sql: &Connection) -> Result<i64> {
        Ok(sql.query_row("SELECT coalesce(max(id), 0) + 1 FROM jobs WHERE id > 0", [], |row| row.get(0))?)
    }

    /// Read-only assignments count down from -1, so that they use up none of the numbers that people see.
    pub fn next_reader_id(sql: &Connection) -> Result<i64> {
        Ok(sql.query_row("SELECT coalesce(min(id), 0) - 1 FROM jobs WHERE id < 0", [], |row| row.get(0))?)
    }

    pub fn save(&self, tx: &Tx<'_>) -> Result<()> {
        tx.prepare_cached(
            "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT (id) DO UPDATE SET place = ?3, active = ?4, unshipped = ?5, record = ?6",
        )?
        .execute(params![
            self.id,
            self.repo.key(),
            self.own_thread(),
            // The queue never starts a review.
            self.is_active() && !self.is_review(),
            self.is_unshipped(),
            Json(self)
        ])?;
        Ok(())
    }

    /// Changes anything but its phase and its delivery.
    pub fn change(tx: &Tx<'_>, id: i64, change: impl FnOnce(&mut Self)) -> Result<Self> {
        let mut job = Self::load(tx, id)?;
        change(&mut job);
        job.save(tx)?;
        Ok(job)
    }

    /// Where a job that has been queued speaks.
    pub fn place(&self) -> Result<&PlaceId> {
        self.thread.place.as_ref().ok_or_else(|| Error::fault(format!("job {} has no thread", self.id)))
    }

    /// That place, unless it is on another surface.
    pub fn reachable_place(&self, tx: &Tx<'_>) -> Result<Option<&PlaceId>> {
        match &self.thread.place {
            Some(place) if tx.is_reachable(place)? => Ok(Some(place)),
            _ => Ok(None),
        }
    }

    /// Whether its thread still follows a push on the forge.
    pub fn is_followed(&self, sql: &Connection) -> Result<bool> {
        Ok(sql.prepare_cached("SELECT 1 FROM follows WHERE job = ?")?.exists([self.id])?)
    }

    /// Marks the cards of its worker.
    pub fn cards_tag(&self) -> String {
        format!("job:{}:cards", self.id)
    }

    /// Marks its worker's questions, which a message in the thread answers too.
    pub fn questions_tag(&self) -> String {
        format!("job:{}:questions", self.id)
    }

    /// Marks the buttons of its last messages.
    pub fn buttons_tag(&self) -> String {
        format!("job:{}:buttons", self.id)
    }
}
