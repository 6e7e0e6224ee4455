//! A job's diff in pages, file by file, for screens that do not show attachments well.

use serde_json::json;
use threadwright_host::{Arg, Button, Call, Command, Error, Message, Reply, Result, Share, Text, Tier};
use threadwright_shelf::ChangeSet;

use super::guarded;
use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::ship::report::LONGEST_PATCH;

const PAGE_BYTES: usize = 2_500;
const SHA_PIN: &str = "sha";

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let diff = Command::new("job_diff", "Read a job's diff, a page at a time", Tier::Owner, core.with(diff))
        .arg(subject::job_arg(core, |job| job.saved().is_some()))
        .arg(Arg::text("file", "Start at the file whose path has this in it").optional())
        .arg(Arg::integer("page", "The page to show").optional());
    vec![guarded(core, Right::Watch, diff.routine().private().repeatable())]
}

/// Cuts between lines where it can, and loses nothing.
fn chunks(mut text: &str) -> Vec<&str> {
    let mut chunks = Vec::new();
    while text.len() > PAGE_BYTES {
        let most = text.floor_char_boundary(PAGE_BYTES);
        let (chunk, rest) = text.split_at(text[..most].rfind('\n').map_or(most, |end| end + 1));
        chunks.push(chunk);
        text = rest;
    }
    chunks.push(text);
    chunks
}

/// Each page, with the index of its file.
fn pages(changes: &ChangeSet) -> Vec<(usize, &str)> {
    let sections = changes.files.iter().map(|file| &changes.patch[file.patch_range.clone()]);
    sections
        .enumerate()
        .flat_map(|(file, section)| chunks(section).into_iter().map(move |page| (file, page)))
        .collect()
}

async fn diff(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    let span = job
        .saved()
        .ok_or_else(|| Error::user(format!("Job {} has no saved commits ({}).", job.id, job.standing())))?;
    if call.pinned(SHA_PIN).is_some_and(|sha| *sha != json!(span.tip)) {
        return Err(Error::user(format!(
            "Job {} has new commits since that page. Start again with `job_diff`.",
            job.id
        )));
    }
    let changes = core
        .commits_of(&job)
        .await?
        .changes(span.base, span.tip, LONGEST_PATCH)
        .await
        .map_err(Error::user)?;
    let pages = pages(&changes);
    let index = match (call.args().integer("page"), call.args().text("file")) {
        _ if pages.is_empty() => {
            return Err(Error::user(format!("The commits of job {} change no file.", job.id)));
        }
        (Some(page), _) => usize::try_from(page.saturating_sub(1)).ok().filter(|index| *index < pages.len()),
        (None, Some(part)) => pages.iter().position(|(file, _)| changes.files[*file].path.contains(part)),
        (None, None) => Some(0),
    };
    let index = index.ok_or_else(|| {
        Error::user(format!("The diff has no such page or file. Its pages are 1 to {}.", pages.len()))
    })?;
    let (number, page) = pages[index];
    let file = &changes.files[number];
    let mut text = Text::new().code(&file.path).plain(format!(
        " +{} -{} · file {} of {}",
        file.added,
        file.removed,
        number + 1,
        changes.files.len()
    ));
    text = if page.is_empty() { text } else { text.block("diff", page) };
    if changes.patch_is_cut {
        text =
            text.line().then(Text::prose("The diff is too large to show whole. `job_export` has all of it."));
    }
    let next_file = pages.iter().position(|(other, _)| *other > number).filter(|start| *start > index + 1);
    let turns = [
        ("Back", index.checked_sub(1)),
        ("Next", Some(index + 1).filter(|next| *next < pages.len())),
        ("Next file", next_file),
    ];
    let buttons = turns.into_iter().filter_map(|(label, to)| {
        Some(
            Button::command(label, "job_diff", json!({ "job": job.id, "page": to? + 1 }))
                .pin(SHA_PIN, json!(span.tip)),
        )
    });
    let message = Message::new(text)
        .title(format!("Job {} at {} · page {} of {}", job.id, span.tip.short(), index + 1, pages.len()))
        .data(json!({ "job": job.id, "sha": span.tip, "page": index + 1, "pages": pages.len(), "path": file.path }));
    Ok(Reply::new(buttons.fold(message, Message::button)))
}

#[cfg(test)]
mod tests {
    use super::{PAGE_BYTES, chunks};

    #[test]
    fn pages_fit_and_add_up_to_the_whole() {
        for text in [
            String::new(),
            "+line\n".repeat(2_000),
            "é".repeat(9_000),
            format!("\n{}\nend", "x".repeat(PAGE_BYTES)),
        ] {
            let pages = chunks(&text);
            assert_eq!(pages.concat(), text);
            assert!(pages.iter().all(|page| page.len() <= PAGE_BYTES));
        }
    }
}
