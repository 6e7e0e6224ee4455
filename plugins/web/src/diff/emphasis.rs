//! Finds the words that differ within a changed line.

use std::ops::Range;

use super::{Kind, Row};

/// For each row, the bytes to stress. Removed lines are paired with as many added ones that follow them.
pub(super) fn changed_ranges(rows: &[Row]) -> Vec<Range<usize>> {
    let mut ranges = vec![0..0; rows.len()];
    let runs: Vec<_> = rows.chunk_by(|one, next| one.kind == next.kind).collect();
    let mut start = 0;
    for (old, new) in runs.iter().zip(runs.iter().skip(1)) {
        if (old[0].kind, new[0].kind, old.len()) == (Kind::Removed, Kind::Added, new.len()) {
            for (index, (before, after)) in (start..).zip(old.iter().zip(*new)) {
                [ranges[index], ranges[index + old.len()]] = middles(&before.text, &after.text);
            }
        }
        start += old.len();
    }
    ranges
}

/// What lies between the whole words that two lines start and end with, unless they share too little.
fn middles(old: &str, new: &str) -> [Range<usize>; 2] {
    fn shared(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
        one.zip(other).take_while(|(one, other)| one == other).map(|(c, _)| c.len_utf8()).sum()
    }
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let head = old[..shared(old.chars(), new.chars())].trim_end_matches(is_word).len();
    let tail = shared(old[head..].chars().rev(), new[head..].chars().rev());
    let tail = old[old.len() - tail..].trim_start_matches(is_word).len();
    let indent = old[..head].len() - old[..head].trim_start().len();
    let is_alike = (head + tail - indent) * 4 >= old.len().min(new.len()) - indent;
    [old, new].map(|line| if is_alike { head..line.len() - tail } else { 0..0 })
}

#[cfg(test)]
mod tests {
    #[test]
    fn whole_words_are_stressed_in_lines_that_are_alike() {
        let cases = [
            ("let limit = 10;", "let limit = 100;", ["10", "100"]),
            ("f(é, a)", "f(è, a)", ["é", "è"]),
            ("call(a)", "call(a, b)", ["a", "a, b"]),
            ("    nothing shared", "    all new here", ["", ""]),
            ("", "a", ["", "a"]),
        ];
        for (old, new, expected) in cases {
            let [before, after] = super::middles(old, new);
            assert_eq!([&old[before], &new[after]], expected);
        }
    }
}
