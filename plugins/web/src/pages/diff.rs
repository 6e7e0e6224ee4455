//! The diff: one page of files, beside a list of all of them.

use askama::Template;
use threadwright_jobs::{ChangeSet, FileChange, FileKind, JobView};

use super::files::{File, edition};
use super::pager::Pager;
use super::{Wanted, is_active};
use crate::diff::{self, Kind, Painter, Part, Row};
use crate::words::{Ink, Words, count, number};

/// The list starts near the page's own files if there are more.
const MOST_LISTED: usize = 400;

#[derive(Template)]
#[template(path = "diff.html")]
struct Diff {
    sha: String,
    file_count: String,
    added: String,
    removed: String,
    /// Whether the reader came from another diff than this.
    has_changed: bool,
    is_active: bool,
    /// Each with whether it is on this page.
    listed: Vec<(File, bool)>,
    is_list_whole: bool,
    sections: Vec<Section>,
    pager: Pager,
}

#[derive(Template)]
#[template(ext = "html", source = r#"<p class="empty">{{ self.0 }}</p>"#)]
struct Empty(&'static str);

struct Section {
    file: File,
    is_continued: bool,
    lines: Vec<Line>,
    ending: Option<&'static str>,
}

struct Line {
    class: &'static str,
    /// How far its wrapped part is indented, in tab stops.
    depth: usize,
    old: String,
    new: String,
    words: Words,
}

pub(super) fn render(job: &JobView, wanted: &Wanted, ink: &Ink) -> askama::Result<String> {
    let changes: &ChangeSet = match &job.change {
        Some(change) if !change.changes.files.is_empty() => &change.changes,
        Some(_) => return Empty("The job's commits change no file.").render(),
        None if is_active(job) => {
            return Empty("The diff appears here once the job's commits are saved.").render();
        }
        None => return Empty("The job has no commits to show.").render(),
    };
    let patch_of = |file: &FileChange| changes.patch.get(file.patch_range.clone()).unwrap_or_default();
    let rows: Vec<_> = changes.files.iter().map(|file| diff::rows(patch_of(file), ink)).collect();
    let pages = diff::pages(&rows);

    // A page number or a file's index means nothing in another diff.
    let has_changed = wanted.at.as_ref().is_some_and(|at| *at != edition(changes));
    let with_file = pages.iter().position(|page| page.iter().any(|part| Some(part.file) == wanted.file));
    let page = with_file.map(|index| index + 1).or(wanted.page).filter(|_| !has_changed).unwrap_or(1);
    let pager = Pager::new(format!("view=diff&at={}", edition(changes)), page, pages.len());
    let parts = &pages[pager.current - 1];

    let first_here = parts.first().map_or(0, |part| part.file);
    let first_listed = first_here.saturating_sub(MOST_LISTED / 4).min(rows.len().saturating_sub(MOST_LISTED));
    let listed = (first_listed..rows.len()).take(MOST_LISTED).map(|index| {
        let mut file = File::new(changes, index, ink);
        let part = parts.iter().find(|part| part.file == index);
        if part.is_some_and(|part| part.rows.start == 0) {
            file.href = format!("#file-{index}");
        }
        (file, part.is_some())
    });
    let painter = Painter::new();
    let diff = Diff {
        sha: changes.tip.short(),
        file_count: count(rows.len(), "file"),
        added: number(changes.added),
        removed: number(changes.removed),
        has_changed,
        is_active: is_active(job),
        listed: listed.collect(),
        is_list_whole: rows.len() <= MOST_LISTED,
        sections: parts.iter().map(|part| section(changes, part, &rows[part.file], &painter, ink)).collect(),
        pager,
    };
    diff.render()
}

fn section(changes: &ChangeSet, part: &Part, all: &[Row], painter: &Painter, ink: &Ink) -> Section {
    let file = &changes.files[part.file];
    let rows = &all[part.rows.clone()];
    let changed = all.iter().filter(|row| row.old.is_some() != row.new.is_some()).count() as u64;
    let ending = match file.kind {
        _ if part.rows.end < all.len() => Some("This file goes on on the next page."),
        FileKind::Text if changed < file.added + file.removed => Some(
            "Lines are missing here, since the diff is too large to show whole. job_export has all of it.",
        ),
        FileKind::Text => all.is_empty().then_some("No lines changed."),
        _ => Some("Its content cannot be shown."),
    };
    Section {
        file: File::new(changes, part.file, ink),
        is_continued: part.rows.start > 0,
        lines: rows.iter().zip(painter.paint(&file.path, rows)).map(line).collect(),
        ending,
    }
}

fn line((row, words): (&Row, Words)) -> Line {
    let class = match row.kind {
        Kind::Hunk => "hunk",
        Kind::Same => "same",
        Kind::Added => "plus",
        Kind::Removed => "minus",
        Kind::Remark => "remark",
    };
    let indent =
        row.text.bytes().map_while(|byte| [(b' ', 1), (b'\t', 4)].into_iter().find(|it| it.0 == byte));
    let depth = (indent.map(|(_, width)| width).sum::<usize>() / 4).min(2);
    let [old, new] = [row.old, row.new].map(|number| number.map(|it| it.to_string()).unwrap_or_default());
    Line { class, depth, old, new, words }
}
