//! Which entries fit a task: ranked by full-text search, then packed into a budget.

use std::collections::{BTreeMap, HashSet};

use threadwright_host::rusqlite::{self, Connection, params};
use threadwright_host::{Json, Result};

use super::{Entry, IN_SCOPES, Kind, Scope, find, keys, list, terms, totals};

/// More than any budget that suits a prompt would hold.
const MOST_OF_A_KIND: usize = 100;
/// Ranking costs time for each term and each entry that has it, so a long task is searched by its rarest terms.
const TERMS_WEIGHED: usize = 200;
const MOST_TERMS: usize = 32;
const FEWEST_TERMS: usize = 3;
const MOST_POSTINGS: u32 = 4_000;
/// A term's entries are counted no further.
const COMMON: u32 = 1_000;

/// The query for entries that share a term with `words`, unless none in these scopes does.
fn query(sql: &Connection, scopes: &[Scope], words: &str) -> Result<Option<String>> {
    let mut counter = sql.prepare_cached(
        "SELECT count(*) FROM (SELECT 1 FROM knowledge_terms WHERE knowledge_terms MATCH ? LIMIT ?)",
    )?;
    let mut seen = HashSet::new();
    let mut weighed = Vec::new();
    for term in terms::of(words).iter().filter(|term| seen.insert(*term)).take(TERMS_WEIGHED) {
        let phrase = format!("\"{term}\"");
        let postings: u32 = counter.query_row(params![phrase, COMMON], |row| row.get(0))?;
        weighed.extend((postings > 0).then_some((postings, phrase)));
    }
    weighed.sort_by_key(|(postings, _)| *postings);
    // The index holds every scope, and a term that only others have must not take a place.
    let mut in_scope = sql.prepare_cached(&format!(
        "SELECT 1 FROM knowledge_terms CROSS JOIN knowledge ON id = knowledge_terms.rowid
         WHERE knowledge_terms MATCH ?2 AND {IN_SCOPES} LIMIT 1"
    ))?;
    let scopes = keys(scopes)?;
    let mut spent = 0;
    let mut kept = Vec::new();
    for (postings, phrase) in weighed {
        let is_cheap = kept.len() < MOST_TERMS && postings < COMMON && spent + postings <= MOST_POSTINGS;
        if (kept.len() < FEWEST_TERMS || is_cheap) && in_scope.exists(params![scopes, phrase])? {
            spent += postings;
            kept.push(phrase);
        }
    }
    Ok((!kept.is_empty()).then(|| kept.join(" OR ")))
}

/// Up to `most` entries of each kind that share a term with `words`, best first.
pub(crate) fn search(sql: &Connection, scopes: &[Scope], words: &str, most: usize) -> Result<Vec<Entry>> {
    let Some(phrases) = query(sql, scopes, words)? else { return Ok(Vec::new()) };
    let mut ranking = sql.prepare_cached(&format!(
        "SELECT id, kind FROM knowledge_terms CROSS JOIN knowledge ON id = knowledge_terms.rowid
         WHERE knowledge_terms MATCH ?2 AND {IN_SCOPES} ORDER BY bm25(knowledge_terms), id DESC"
    ))?;
    let ranked =
        ranking.query_map(params![keys(scopes)?, phrases], |row| <(i64, Json<Kind>)>::try_from(row))?;
    let (mut taken, mut found) = (BTreeMap::<Kind, usize>::new(), Vec::new());
    for (id, Json(kind)) in ranked.collect::<rusqlite::Result<Vec<_>>>()? {
        let taken = taken.entry(kind).or_default();
        if *taken < most {
            *taken += 1;
            found.extend(find(sql, id)?);
        }
    }
    Ok(found)
}

/// All that a prompt's entries are chosen from.
pub(crate) struct Candidates {
    /// Those that share a term with the task, best first.
    fitting: Vec<Entry>,
    /// The newest of the rest.
    others: Vec<Entry>,
    totals: BTreeMap<Kind, usize>,
}

/// What a prompt carries of one kind.
pub(crate) struct Carried<'a> {
    pub kind: Kind,
    pub entries: Vec<&'a Entry>,
    pub left_out: usize,
}

impl Candidates {
    pub fn find(sql: &Connection, scopes: &[Scope], task: &str) -> Result<Self> {
        let totals = totals(sql, scopes)?;
        let fitting = search(sql, scopes, task, MOST_OF_A_KIND)?;
        let mut others = Vec::new();
        for kind in totals.keys() {
            others.extend(list(sql, scopes, Some(*kind), 0, MOST_OF_A_KIND as u32)?);
        }
        others.retain(|other| fitting.iter().all(|entry| entry.id != other.id));
        Ok(Self { fitting, others, totals })
    }

    pub fn best_first(&self) -> impl Iterator<Item = &Entry> {
        self.fitting.iter().chain(&self.others)
    }

    /// Up to `budget` characters of each kind that there is: the `picked` entries, or with no picks the fitting
    /// ones, and then those that always apply.
    pub fn pack(&self, picked: Option<&[i64]>, budget: usize) -> Vec<Carried<'_>> {
        let mut wanted: Vec<&Entry> = match picked {
            Some(ids) => {
                ids.iter().filter_map(|id| self.best_first().find(|entry| entry.id == *id)).collect()
            }
            None => self.fitting.iter().collect(),
        };
        wanted.extend(self.best_first().filter(|entry| entry.kind.always_applies()));
        let mut seen = HashSet::new();
        wanted.retain(|entry| seen.insert(entry.id));
        let carry = |(&kind, total): (&Kind, &usize)| {
            let mut room = budget;
            let mut fits =
                |entry: &Entry| room.checked_sub(entry.text.chars().count()).map(|left| room = left);
            let entries: Vec<_> =
                wanted.iter().copied().filter(|entry| entry.kind == kind && fits(entry).is_some()).collect();
            Carried { kind, left_out: total - entries.len(), entries }
        };
        self.totals.iter().map(carry).collect()
    }
}
