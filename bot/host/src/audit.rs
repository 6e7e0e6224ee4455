//! The audit record: who asked, who approved what, and what landed.

use std::path::Path;

use chrono::{DateTime, Utc};
use rusqlite::{Connection, OpenFlags, Row, params};
use serde::Serialize;
use serde_json::Value;

use crate::{Error, Json, Person, PlaceId, Result, Tx};

/// One line of the record.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// When it happened.
    pub at: DateTime<Utc>,
    /// The id of who did it, unless the host did.
    pub user: Option<String>,
    /// Their name at the time.
    pub name: Option<String>,
    /// What happened, such as `command`, `card.answered` or `push.landed`.
    pub action: String,
    /// The particulars.
    pub detail: Value,
}

/// As much of an entry as goes in the log, which holds nobody's words.
pub(crate) struct Line {
    action: String,
    user: Option<String>,
    job: Option<i64>,
    command: Option<String>,
}

impl Line {
    pub(crate) fn log(&self) {
        tracing::info!(job = self.job, user = self.user, command = self.command, "{}", self.action);
    }
}

impl Tx<'_> {
    /// Adds to the audit record.
    pub fn audit(&self, who: Option<&Person>, action: &str, mut detail: Value) -> Result<()> {
        self.host.redactor().redact_json(&mut detail);
        let (user, name) = who.map(|person| (&person.id, &person.name)).unzip();
        let job = detail["job"].as_i64().or(detail["about"]["job"].as_i64());
        let command = detail["command"].as_str().map(str::to_owned);
        self.touched.audited.borrow_mut().push(Line {
            action: action.to_owned(),
            user: user.cloned(),
            job,
            command,
        });
        self.prepare_cached("INSERT INTO audit (at, user, name, action, detail) VALUES (?, ?, ?, ?, ?)")?
            .execute(params![Utc::now(), user, name, action, Json(detail)])?;
        Ok(())
    }
}

/// The expressions are those of the indexes, which only then are used.
const ABOUT_JOB: &str = "
    SELECT at, user, name, action, detail FROM audit WHERE id IN (
        SELECT id FROM audit INDEXED BY audit_by_job WHERE coalesce(
            json_extract(detail, '$.job'), json_extract(detail, '$.about.job'), json_extract(detail, '$.args.job')) = ?
        UNION
        SELECT id FROM audit INDEXED BY audit_commands WHERE action = 'command' AND json_extract(detail, '$.place') = ?)
    ORDER BY id";

/// The entries that name a job, and the commands that were given in its thread, oldest first.
pub fn about_job(sql: &Connection, job: i64, thread: Option<&PlaceId>) -> Result<Vec<Entry>> {
    Ok(sql.prepare_cached(ABOUT_JOB)?.query_map(params![job, thread], entry)?.collect::<Result<_, _>>()?)
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let Json(detail) = row.get(4)?;
    Ok(Entry { at: row.get(0)?, user: row.get(1)?, name: row.get(2)?, action: row.get(3)?, detail })
}

/// Hands each entry to `visit`, oldest first. It works while a host is running on `data_dir`.
pub fn read(data_dir: &Path, mut visit: impl FnMut(Entry) -> std::io::Result<()>) -> Result<()> {
    let path = data_dir.join(crate::store::FILE_NAME);
    if !path.exists() {
        return Err(Error::user(format!("There is no store at {} yet. Check `data_dir`.", path.display())));
    }
    let sql = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut query = sql.prepare("SELECT at, user, name, action, detail FROM audit ORDER BY id")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        match visit(entry(row)?) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
            outcome => outcome?,
        }
    }
    Ok(())
}
