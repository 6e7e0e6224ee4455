//! `job_diff`: a job's diff in pages that turn in place, for screens that do not show attachments well.

mod pages;

use serde_json::json;
use threadwright_host::{Arg, Button, Call, Command, Error, Message, Reply, Result, Share, Text, Tier};
use threadwright_shelf::Sha;

use self::pages::Piece;
use super::guarded;
use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::model::Job;
use crate::ship::report::{self, LONGEST_PATCH, Stored};
use crate::ship::verdict;
use crate::store::reports;
use crate::words::short_path;

const SHA_PIN: &str = "sha";
const FILES_IN_MENU: usize = 25;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let diff = Command::new("job_diff", "Read a job's diff, a page at a time", Tier::Owner, core.with(diff))
        .arg(subject::job_arg(core, |job| job.saved().is_some()))
        .arg(Arg::text("file", "Start at the file whose path has this in it").optional())
        .arg(Arg::integer("page", "The page to show").optional());
    vec![guarded(core, Right::Watch, diff.routine().private().repeatable())]
}

async fn diff(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    let id = job.id;
    let span = job
        .saved()
        .ok_or_else(|| Error::user(format!("Job {id} has no saved commits ({}).", job.standing())))?;
    if call.pinned(SHA_PIN).is_some_and(|sha| *sha != json!(span.tip)) {
        return Err(Error::user(format!(
            "Job {id} has new commits since that page. Start again with `job_diff`."
        )));
    }
    let changes = core.commits_of(&job).await?.changes(span.base, span.tip, LONGEST_PATCH).await;
    let changes = changes.map_err(Error::user)?;
    let pages = pages::pages(&changes);
    let index = page_asked_for(&call, id, &pages)?;

    let mut text = pages[index].iter().fold(Text::new(), with_piece);
    if changes.patch_is_cut {
        text =
            text.line().then(Text::prose("The diff is too large to show whole. `job_export` has all of it."));
    }
    let paths: Vec<_> = pages[index].iter().map(|piece| &piece.file.path).collect();
    let data = json!({
        "job": id, "sha": span.tip, "page": index + 1, "pages": pages.len(), "path": paths[0], "paths": paths,
    });
    let mut message =
        Message::new(text).title(format!("Job {id} · page {} of {}", index + 1, pages.len())).data(data);
    message = turns(id, span.tip, &pages, index).into_iter().fold(message, Message::button);
    if !call.caller().is_agent() && !core.host.is_on_a_stream(&call.caller().place).await? {
        message = file_menu(id, span.tip, &pages, index).into_iter().fold(message, Message::button);
    }
    if index + 1 == pages.len() {
        message = with_next_step(&core, message, job).await?;
    }
    Ok(Reply::new(message))
}

fn page_asked_for(call: &Call, job: i64, pages: &[Vec<Piece<'_>>]) -> Result<usize> {
    if pages.is_empty() {
        return Err(Error::user(format!("The commits of job {job} change no file.")));
    }
    let index = match (call.args().integer("page"), call.args().text("file")) {
        (Some(page), _) => usize::try_from(page.saturating_sub(1)).ok().filter(|index| *index < pages.len()),
        (None, Some(part)) => {
            pages.iter().position(|page| page.iter().any(|piece| piece.file.path.contains(part)))
        }
        (None, None) => Some(0),
    };
    index.ok_or_else(|| {
        Error::user(format!("The diff has no such page or file. Its pages are 1 to {}.", pages.len()))
    })
}

fn with_piece(text: Text, piece: &Piece<'_>) -> Text {
    let mut text = text.line();
    if let Some(old) = piece.file.old_path.as_ref().filter(|_| !piece.is_continued) {
        text = text.code(old).plain(" → ");
    }
    let facts = if piece.is_continued { "continued".to_owned() } else { pages::facts(piece.file) };
    text = text.code(&piece.file.path).plain(format!(" {facts}"));
    if piece.lines.is_empty() { text } else { text.block("diff", &piece.lines) }
}

fn turn_to(label: &str, job: i64, tip: Sha, index: usize) -> Button {
    Button::command(label, "job_diff", json!({ "job": job, "page": index + 1 }))
        .pin(SHA_PIN, json!(tip))
        .in_place()
}

fn turns(job: i64, tip: Sha, pages: &[Vec<Piece<'_>>], index: usize) -> Vec<Button> {
    let begins_a_file = |page: &usize| pages[*page].iter().any(|piece| !piece.is_continued);
    let next_file = (index + 1..pages.len()).find(begins_a_file).filter(|page| *page > index + 1);
    let next = Some(index + 1).filter(|next| *next < pages.len());
    let turns = [("Back", index.checked_sub(1)), ("Next", next), ("Next file", next_file)];
    turns.into_iter().filter_map(|(label, to)| Some(turn_to(label, job, tip, to?))).collect()
}

/// The files around this page, so that a menu with too little room still leads to every one.
fn file_menu(job: i64, tip: Sha, pages: &[Vec<Piece<'_>>], index: usize) -> Vec<Button> {
    let mut files = Vec::new();
    for (number, page) in pages.iter().enumerate() {
        files.extend(page.iter().filter(|piece| !piece.is_continued).map(|piece| (number, piece.file)));
    }
    if pages.len() < 2 || files.len() < 2 {
        return Vec::new();
    }
    let here = files.partition_point(|(page, _)| *page < index);
    let first = here.saturating_sub(FILES_IN_MENU / 3).min(files.len().saturating_sub(FILES_IN_MENU));
    let entries = (1..).zip(files).skip(first).take(FILES_IN_MENU);
    let entry = |(number, (page, file)): (usize, (usize, &threadwright_shelf::FileChange))| {
        turn_to(&format!("{number}. {}", short_path(&file.path)), job, tip, page).in_menu("Go to a file")
    };
    entries.map(entry).collect()
}

/// Ends the last page with the report's verdict and its Push, if the job has a report that stands.
async fn with_next_step(core: &Core, mut message: Message, job: Job) -> Result<Message> {
    let reader = core.clone();
    let read = core.host.read(move |sql| {
        let Some(Stored { id, report, .. }) = Stored::of_job(sql, job.id)? else { return Ok(message) };
        let obstacle = report::stale_part(sql, &job)?.or_else(|| report.obstacle(&reader));
        let verdict = verdict::of_change(sql, &job, &report, obstacle.as_deref())?;
        let text = message.text.line().strong(format!("{}.", verdict.headline)).plain(" ");
        let text = report::with_flags(text.then(Text::prose(&verdict.advice)), &report, obstacle.as_deref());
        message.text = report::small_print(text, &report);
        let message = message.tone(verdict.tone).tag(reports::tag(id));
        Ok(report::next_step(&report, &job, id, obstacle.is_none())
            .into_iter()
            .fold(message, Message::button))
    });
    read.await
}
