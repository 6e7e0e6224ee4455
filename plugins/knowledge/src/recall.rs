//! Accepted entries, worded for a worker's prompt and for a chat agent's.

use async_trait::async_trait;
use threadwright_chat::{Briefing, Said};
use threadwright_host::rusqlite::{OptionalExtension, params};
use threadwright_host::{Caller, Json, Result};
use threadwright_jobs::Task;
use threadwright_usage::Bill;

use crate::core::Core;
use crate::entries::select::{Candidates, Carried};
use crate::entries::{Kind, Scope};
use crate::notebook::Book;
use crate::picker;

pub(crate) const SEARCH_TOOL: &str = "knowledge_search";

/// An entry as a list item. Its later lines are indented, so that they cannot pass for a heading.
pub(crate) fn bullet(text: &str) -> String {
    format!("- {}", text.replace('\n', "\n  "))
}

fn listing(heading: &str, carried: &Carried<'_>) -> String {
    let items = carried.entries.iter().map(|entry| format!("\n{}", bullet(&entry.text)));
    match carried.entries.is_empty() {
        true => String::new(),
        false => format!("{heading}:{}\n", items.collect::<String>()),
    }
}

/// The section for a job's prompt, unless nothing is known. `library` is where its worker sees the scripts.
pub(crate) async fn for_job(
    core: &Core,
    task: &Task,
    scopes: Vec<Scope>,
    library: &str,
) -> Result<Option<String>> {
    let request = task.request.clone();
    let candidates = core.host.read(move |sql| Candidates::find(sql, &scopes, &request)).await?;
    if candidates.best_first().next().is_none() {
        return Ok(None);
    }
    let picked = picks_for(core, task, &candidates).await?;
    let mut section = String::new();
    let mut left_out = Vec::new();
    for carried in candidates.pack(picked.as_deref(), core.config().budget) {
        let heading = match carried.kind {
            Kind::Standard => "Standards to follow".to_owned(),
            Kind::Decision => "Decisions made".to_owned(),
            Kind::Script => format!("Scripts to use, read-only in {library}"),
            _ => "Known from earlier work".to_owned(),
        };
        section += &listing(&heading, &carried);
        let kind = carried.kind.heading().to_lowercase();
        left_out.extend((carried.left_out > 0).then(|| format!("{kind} {}", carried.left_out)));
    }
    if !left_out.is_empty() {
        section += &format!("Notes left out here, which `{SEARCH_TOOL}` finds: {}.", left_out.join(", "));
    }
    Ok(Some(section))
}

/// A job's prompt is written once, so the picker is paid once, however many sandboxes the job has.
async fn picks_for(core: &Core, task: &Task, candidates: &Candidates) -> Result<Option<Vec<i64>>> {
    let (Some(_), Some(place), job) = (&core.config().picker, &task.place, task.job) else { return Ok(None) };
    let query = "SELECT entries FROM knowledge_picks WHERE job = ?";
    let stored = core.host.read(move |sql| Ok(sql.query_row(query, [job], |row| row.get(0)).optional()?));
    if let Some(Json(picked)) = stored.await? {
        return Ok(picked);
    }
    let mut bill = Bill::new(picker::work(), &task.asker, place);
    bill.repo = Some(task.repo.clone());
    let picked = picker::pick(core, bill, &task.request, candidates).await;
    let insert = "INSERT OR REPLACE INTO knowledge_picks VALUES (?, ?)";
    let stored = Json(picked.clone());
    core.host.write(move |tx| Ok(tx.execute(insert, params![job, stored])?)).await?;
    Ok(picked)
}

#[async_trait]
impl Briefing for Core {
    async fn brief(&self, said: &Said) -> Result<Option<String>> {
        for_chat(self, &said.caller, &said.text).await
    }
}

/// What a chat agent is told of the person who has said these words, unless nothing is remembered.
async fn for_chat(core: &Core, caller: &Caller, words: &str) -> Result<Option<String>> {
    let scopes = Book::Memory.readable(core, caller).await?;
    let said = words.to_owned();
    let candidates = core.host.read(move |sql| Candidates::find(sql, &scopes, &said)).await?;
    let budget = core.config().budget;
    let mut packed = candidates.pack(None, budget);
    if packed.iter().any(|carried| carried.left_out > 0) {
        let bill = Bill::new(picker::work(), &caller.person, &caller.place);
        packed = candidates.pack(picker::pick(core, bill, words, &candidates).await.as_deref(), budget);
    }
    Ok(packed.pop().map(|mut carried| {
        // In a steady order, so that the same memory gives the same prompt.
        carried.entries.sort_by_key(|entry| entry.id);
        let items = carried
            .entries
            .iter()
            .map(|entry| format!("\n{}", bullet(&format!("({}) {}", entry.id, entry.text))));
        let rest = match carried.left_out {
            0 => String::new(),
            more => format!("\n`memory_search` finds {more} more."),
        };
        format!("Your memory of this person:{}{rest}", items.collect::<String>())
    }))
}
