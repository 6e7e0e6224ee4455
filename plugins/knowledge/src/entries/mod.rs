//! Accepted entries and their index. The benchmark compiles this folder too, so it uses nothing else of the crate.

pub(crate) mod select;
pub(crate) mod terms;

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use threadwright_host::rusqlite::{self, Connection, OptionalExtension, Params, params};
use threadwright_host::{Error, Json, Person, Result};

pub(crate) const LONGEST_ENTRY: usize = 3_000;

/// A repository, told by its upstream from any that had or will have its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Repo {
    pub name: String,
    pub upstream: String,
}

/// Whose an entry is. Its JSON is compared as text, so that must never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scope {
    Global,
    Scripts,
    Repo(Repo),
    /// What came from a repository stays with those who may see that.
    Memory {
        person: String,
        about: Option<Repo>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Standard,
    Decision,
    Knowledge,
    Script,
    Memory,
}

impl Kind {
    /// Those of a repository, and the global ones.
    pub const SHARED: [Self; 3] = [Self::Standard, Self::Decision, Self::Knowledge];

    pub fn name(self) -> &'static str {
        ["standard", "decision", "knowledge", "script", "memory"][self as usize]
    }

    pub fn heading(self) -> &'static str {
        ["Standards", "Decisions", "Knowledge", "Scripts", "Memory"][self as usize]
    }

    /// A shared kind, by its name or heading.
    pub fn named(word: &str) -> Option<Self> {
        let is_named =
            |kind: &Self| [kind.name(), kind.heading()].iter().any(|it| it.eq_ignore_ascii_case(word));
        Self::SHARED.into_iter().find(is_named)
    }

    /// Whether it applies whatever the task's words are.
    pub fn always_applies(self) -> bool {
        matches!(self, Self::Standard | Self::Memory)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub job: Option<i64>,
    pub accepted_by: Person,
    pub accepted_at: DateTime<Utc>,
    pub edited_by: Option<Person>,
}

impl Provenance {
    pub fn new(job: Option<i64>, by: &Person) -> Self {
        Self { job, accepted_by: by.clone(), accepted_at: Utc::now(), edited_by: None }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub id: i64,
    pub scope: Scope,
    pub kind: Kind,
    pub text: String,
    pub provenance: Provenance,
}

/// The condition for "in one of the scopes in `?1`", which takes [`keys`].
const IN_SCOPES: &str = "scope IN (SELECT value FROM json_each(?1))";

fn keys(scopes: &[Scope]) -> Result<Json<Vec<String>>> {
    Ok(Json(scopes.iter().map(serde_json::to_string).collect::<Result<_, _>>()?))
}

fn select(sql: &Connection, clauses: &str, values: impl Params) -> Result<Vec<Entry>> {
    let mut query = sql.prepare_cached(&format!(
        "SELECT id, scope, kind, text, provenance FROM knowledge WHERE {clauses}"
    ))?;
    let rows = query.query_map(values, |row| {
        let (id, Json(scope), Json(kind), text, Json(provenance)) = row.try_into()?;
        Ok(Entry { id, scope, kind, text, provenance })
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

pub(crate) fn find(sql: &Connection, id: i64) -> Result<Option<Entry>> {
    Ok(select(sql, "id = ?", [id])?.pop())
}

/// Newest first.
pub(crate) fn list(
    sql: &Connection,
    scopes: &[Scope],
    kind: Option<Kind>,
    skip: u32,
    most: u32,
) -> Result<Vec<Entry>> {
    // The inner query needs the index alone, and can use its second column only if that is compared plainly.
    let of_kind = if kind.is_some() { "kind = ?2" } else { "?2 IS NULL" };
    let ids = format!(
        "SELECT id FROM knowledge WHERE {IN_SCOPES} AND {of_kind} ORDER BY id DESC LIMIT ?3 OFFSET ?4"
    );
    select(
        sql,
        &format!("id IN ({ids}) ORDER BY id DESC"),
        params![keys(scopes)?, kind.map(Json), most, skip],
    )
}

pub(crate) fn totals(sql: &Connection, scopes: &[Scope]) -> Result<BTreeMap<Kind, usize>> {
    let mut query = sql.prepare_cached(&format!(
        "SELECT kind, count(*) FROM knowledge WHERE {IN_SCOPES} GROUP BY scope, kind"
    ))?;
    let mut totals = BTreeMap::new();
    for row in query.query_map([keys(scopes)?], |row| <(Json<Kind>, u32)>::try_from(row))? {
        let (Json(kind), count) = row?;
        *totals.entry(kind).or_default() += count as usize;
    }
    Ok(totals)
}

/// Every scope that has an entry.
pub(crate) fn scopes(sql: &Connection) -> Result<Vec<Scope>> {
    let mut query = sql.prepare_cached("SELECT DISTINCT scope FROM knowledge")?;
    Ok(query.query_map([], |row| Ok(row.get::<_, Json<_>>(0)?.0))?.collect::<rusqlite::Result<_>>()?)
}

/// The entry that says just this.
pub(crate) fn twin(sql: &Connection, scope: &Scope, kind: Kind, text: &str) -> Result<Option<i64>> {
    let mut query = sql
        .prepare_cached("SELECT id FROM knowledge WHERE scope = ? AND kind = ? AND lower(text) = lower(?)")?;
    Ok(query.query_row(params![Json(scope), Json(kind), text], |row| row.get(0)).optional()?)
}

/// Returns the entry's id, and whether it is new.
pub(crate) fn add(
    sql: &Connection,
    scope: &Scope,
    kind: Kind,
    text: &str,
    provenance: &Provenance,
) -> Result<(i64, bool)> {
    check_length(text)?;
    if let Some(id) = twin(sql, scope, kind, text)? {
        return Ok((id, false));
    }
    let mut insert =
        sql.prepare_cached("INSERT INTO knowledge (scope, kind, text, provenance) VALUES (?, ?, ?, ?)")?;
    let id = insert.insert(params![Json(scope), Json(kind), text, Json(provenance)])?;
    index(sql, id, text).map(|()| (id, true))
}

pub(crate) fn update(sql: &Connection, entry: &Entry) -> Result<()> {
    let Entry { id, scope, kind, text, provenance } = entry;
    check_length(text)?;
    if let Some(other) = twin(sql, scope, *kind, text)?.filter(|other| other != id) {
        return Err(Error::user(format!("Entry {other} says that already. Forget this one instead.")));
    }
    let update = "UPDATE knowledge SET kind = ?, text = ?, provenance = ? WHERE id = ?";
    match sql.execute(update, params![Json(kind), text, Json(provenance), id])? {
        0 => Err(Error::user(format!("Entry {id} has just been forgotten. Add it again."))),
        _ => index(sql, *id, text),
    }
}

pub(crate) fn remove(sql: &Connection, id: i64) -> Result<()> {
    sql.execute("DELETE FROM knowledge WHERE id = ?", [id])?;
    sql.execute("DELETE FROM knowledge_terms WHERE rowid = ?", [id])?;
    Ok(())
}

fn index(sql: &Connection, id: i64, text: &str) -> Result<()> {
    let mut insert =
        sql.prepare_cached("INSERT OR REPLACE INTO knowledge_terms (rowid, terms) VALUES (?, ?)")?;
    Ok(insert.execute(params![id, terms::of(text).join(" ")]).map(drop)?)
}

fn check_length(text: &str) -> Result<()> {
    match text.chars().count() {
        length if length > LONGEST_ENTRY => Err(Error::user(format!(
            "An entry can have {LONGEST_ENTRY} characters, and the one that begins \"{}\" has {length}. Split it up.",
            text.chars().take(40).collect::<String>()
        ))),
        _ => Ok(()),
    }
}
