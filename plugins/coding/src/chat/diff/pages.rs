//! Cuts a diff into pages for a small screen: no git headers, and small files together.

use threadwright_shelf::{ChangeSet, FileChange, FileKind, FileStatus};

const PAGE_BYTES: usize = 2_500;
/// The buttons that turn a page are below it.
const PAGE_LINES: usize = 60;
const FILES_ON_A_PAGE: usize = 8;

/// All or part of one file's diff.
pub(super) struct Piece<'a> {
    pub file: &'a FileChange,
    pub is_continued: bool,
    pub lines: String,
}

pub(super) fn pages(changes: &ChangeSet) -> Vec<Vec<Piece<'_>>> {
    let mut pages: Vec<Vec<Piece<'_>>> = Vec::new();
    for file in &changes.files {
        let hunks = without_headers(&changes.patch[file.patch_range.clone()]);
        for (number, lines) in chunks(&hunks).into_iter().enumerate() {
            let piece = Piece { file, is_continued: number > 0, lines: lines.to_owned() };
            let size = |piece: &Piece<'_>| piece.lines.len() + piece.file.path.len();
            let height = |piece: &Piece<'_>| piece.lines.lines().count();
            let fits = |page: &&mut Vec<Piece<'_>>| {
                page.len() < FILES_ON_A_PAGE
                    && page.iter().map(size).sum::<usize>() + size(&piece) <= PAGE_BYTES
                    && page.iter().map(height).sum::<usize>() + height(&piece) <= PAGE_LINES
            };
            match pages.last_mut().filter(fits) {
                Some(page) => page.push(piece),
                None => pages.push(vec![piece]),
            }
        }
    }
    pages
}

/// What git's headers would have said of a file.
pub(super) fn facts(file: &FileChange) -> String {
    let mut facts = vec![match file.kind {
        FileKind::Text => format!("+{} -{}", file.added, file.removed),
        FileKind::Binary => "binary".to_owned(),
        _ => "too large to compare".to_owned(),
    }];
    match file.status {
        FileStatus::Added => facts.push("new".to_owned()),
        FileStatus::Deleted => facts.push("deleted".to_owned()),
        _ => {}
    }
    if let Some(mode) = file.new_mode.filter(|mode| *mode != file.old_mode.unwrap_or(0o100_644)) {
        facts.push(match mode {
            0o100_755 => "runnable".to_owned(),
            0o120_000 => "a symlink".to_owned(),
            0o160_000 => "a submodule".to_owned(),
            _ => "a plain file now".to_owned(),
        });
    }
    facts.join(" · ")
}

/// A hunk's header keeps only its first line's number, and the function that git found.
fn without_headers(patch: &str) -> String {
    let mut shown = String::new();
    let mut is_in_header = true;
    // Every line of content has a mark before it, so none can pass for a header.
    for line in patch.split_inclusive('\n') {
        if let Some((ranges, context)) = line.strip_prefix("@@ ").and_then(|rest| rest.split_once(" @@")) {
            is_in_header = false;
            let start =
                ranges.rsplit('+').next().and_then(|range| range.split(',').next()).unwrap_or_default();
            if !shown.is_empty() || !["0", "1"].contains(&start) {
                shown += &format!("@@ line {start}{context}");
            }
        } else if line.starts_with("diff --git ") {
            is_in_header = true;
        } else if !is_in_header {
            shown += line;
        }
    }
    shown
}

/// Cuts between lines where it can, and loses nothing.
fn chunks(mut text: &str) -> Vec<&str> {
    let mut chunks = Vec::new();
    loop {
        let most = text.floor_char_boundary(PAGE_BYTES);
        let ends: Vec<_> = text[..most].match_indices('\n').take(PAGE_LINES).map(|(at, _)| at + 1).collect();
        let fits = most == text.len() && ends.len() < PAGE_LINES;
        let (chunk, rest) = text.split_at(ends.last().copied().filter(|_| !fits).unwrap_or(most));
        chunks.push(chunk);
        if rest.is_empty() {
            return chunks;
        }
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::{PAGE_BYTES, PAGE_LINES, chunks, without_headers};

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
            assert!(pages.iter().all(|page| page.len() <= PAGE_BYTES && page.lines().count() <= PAGE_LINES));
        }
    }

    #[test]
    fn headers_go_and_content_that_looks_like_one_stays() {
        let header = "diff --git a/a b/a\n--- a/a\n+++ b/a\n";
        let cases = [
            ("@@ -1 +1 @@\n-a\n+b\n", "-a\n+b\n"),
            ("@@ -0,0 +1,2 @@\n+++ b/x\n+@@ -1 +1 @@\n", "+++ b/x\n+@@ -1 +1 @@\n"),
            ("@@ -7,2 +9,3 @@ fn main() {\n a\n--- a\n", "@@ line 9 fn main() {\n a\n--- a\n"),
            (
                "@@ -1 +0,0 @@\n-a\ndiff --git a/a b/a\nnew file mode 120000\n@@ -0,0 +1 @@\n+b\n",
                "-a\n@@ line 1\n+b\n",
            ),
            ("", ""),
        ];
        for (hunks, shown) in cases {
            assert_eq!(without_headers(&format!("{header}{hunks}")), shown);
        }
    }
}
