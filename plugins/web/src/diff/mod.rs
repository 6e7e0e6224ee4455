//! A patch as numbered rows. Nothing is dropped: a long line goes on in further rows.

mod colour;
mod emphasis;
mod paging;
mod secrets;

pub(crate) use colour::Painter;
pub(crate) use paging::{Part, pages};

use crate::words::Ink;

/// A row's most bytes, so that a minified file can be paged like any other.
const LONGEST_ROW: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// The `@@` line.
    Hunk,
    Same,
    Added,
    Removed,
    /// Git's remark that a line has no line break.
    Remark,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Row {
    pub kind: Kind,
    /// Its number before and after. The further rows of a long line have neither.
    pub old: Option<u64>,
    pub new: Option<u64>,
    /// Redacted, and without its sign.
    pub text: String,
    /// Whether it is only a piece of its line.
    pub is_piece: bool,
}

/// The rows of one file's part of a patch.
pub(crate) fn rows(patch: &str, ink: &Ink) -> Vec<Row> {
    let Some(start) = patch.find("\n@@ ") else { return Vec::new() };
    let mut rows = Vec::new();
    let mut old = 0;
    let mut new = 0;
    for (sign, text) in secrets::redacted_lines(&patch[start + 1..], ink) {
        let next = |number: &mut u64| Some(std::mem::replace(number, *number + 1));
        let (kind, mut numbers) = match sign {
            '+' => (Kind::Added, (None, next(&mut new))),
            '-' => (Kind::Removed, (next(&mut old), None)),
            ' ' => (Kind::Same, (next(&mut old), next(&mut new))),
            '@' => {
                let mut starts = text
                    .split(' ')
                    .skip(1)
                    .filter_map(|range| range.get(1..)?.split(',').next()?.parse().ok());
                old = starts.next().unwrap_or(0);
                new = starts.next().unwrap_or(0);
                (Kind::Hunk, (None, None))
            }
            '\\' => (Kind::Remark, (None, None)),
            _ => continue,
        };
        let text = if kind == Kind::Hunk { format!("@{text}") } else { text };
        let mut rest = text.as_str();
        loop {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(LONGEST_ROW));
            let (old, new) = std::mem::take(&mut numbers);
            rows.push(Row { kind, old, new, text: piece.to_owned(), is_piece: text.len() > LONGEST_ROW });
            rest = after;
            if rest.is_empty() {
                break;
            }
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use threadwright_host::Redactor;

    use super::*;

    fn read(hunks: &str) -> Vec<Row> {
        rows(&format!("diff --git a/a b/a\n--- a/a\n+++ b/a\n{hunks}"), &Ink::new(Redactor::default()))
    }

    #[test]
    fn lines_that_look_like_headers_stay_lines_and_keep_their_numbers() {
        let rows = read(
            "@@ -7,2 +9,2 @@ fn a()\n @@ -1 +1 @@\n--- a/b\n+++ b/b\r\n\\ No newline at end of file\n\
             @@ -20 +30 @@\n-\n",
        );
        let seen: Vec<_> = rows.iter().map(|row| (row.kind, row.old, row.new, row.text.as_str())).collect();
        let expected = [
            (Kind::Hunk, None, None, "@@ -7,2 +9,2 @@ fn a()"),
            (Kind::Same, Some(7), Some(9), "@@ -1 +1 @@"),
            (Kind::Removed, Some(8), None, "-- a/b"),
            (Kind::Added, None, Some(10), "++ b/b\r"),
            (Kind::Remark, None, None, " No newline at end of file"),
            (Kind::Hunk, None, None, "@@ -20 +30 @@"),
            (Kind::Removed, Some(20), None, ""),
        ];
        assert_eq!(seen, expected);
    }

    #[test]
    fn a_long_line_is_all_there() {
        let line = format!("a{}", "é".repeat(3 * LONGEST_ROW));
        let rows = read(&format!("@@ -0,0 +1 @@\n+{line}\n"));
        assert_eq!(rows[1..].iter().map(|row| row.text.as_str()).collect::<String>(), line);
        assert!(rows[2..].iter().all(|row| row.text.len() <= LONGEST_ROW && row.new.is_none()));
    }
}
