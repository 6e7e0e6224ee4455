//! What `read` hides of a text file, and `write` and `edit` therefore keep: its byte order mark, the ending of each
//! line, and whether the last line has one.

use std::time::{Duration, Instant};

use similar::{Algorithm, capture_diff_slices_deadline};

pub(super) const BOM: &str = "\u{feff}";
/// After this, lines are matched less exactly.
const LONGEST_DIFF: Duration = Duration::from_secs(1);

pub(super) struct TextFile<'a> {
    bom: &'a [u8],
    lines: Vec<&'a [u8]>,
    /// One for each line that is ended.
    endings: Vec<&'a [u8]>,
    /// What follows a last line that is not ended.
    open_end: Option<&'a [u8]>,
}

impl<'a> TextFile<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let (bom, body) = split_bom(bytes);
        let mut file = Self { bom, lines: Vec::new(), endings: Vec::new(), open_end: None };
        let newline = if body.contains(&b'\n') { b'\n' } else { b'\r' };
        for line in body.split_inclusive(|byte| *byte == newline) {
            let (text, ending) = split_ending(line);
            file.lines.push(text);
            if line.ends_with(&[newline]) {
                file.endings.push(ending);
            } else {
                file.open_end = Some(ending);
            }
        }
        file
    }

    /// As the model sees it: with no mark, and a line feed after every line.
    pub fn plain(&self) -> Vec<u8> {
        let mut plain = self.lines.join(&b'\n');
        plain.extend(self.lines.first().map(|_| b'\n'));
        plain
    }

    /// New contents, laid out as this file is.
    pub fn with_contents(&self, new: &[u8]) -> Vec<u8> {
        let (new_bom, new) = split_bom(new);
        let mut file = if self.bom.is_empty() { new_bom } else { self.bom }.to_vec();
        if self.lines.is_empty() {
            file.extend(new);
            return file;
        }
        let lines: Vec<_> =
            new.split_inclusive(|byte| *byte == b'\n').map(|line| split_ending(line).0).collect();
        let mut endings = self.endings_for(&lines);
        if let Some((last, open_end)) = endings.last_mut().zip(self.open_end) {
            *last = open_end;
        }
        for (line, ending) in lines.into_iter().zip(endings) {
            file.extend(line);
            file.extend(ending);
        }
        file
    }

    /// A line that stays keeps its ending. A new one gets that of the line that it replaces, or else follows.
    fn endings_for(&self, lines: &[&[u8]]) -> Vec<&'a [u8]> {
        let ending = |line: usize| self.endings.get(line).or(self.endings.last()).copied().unwrap_or(b"\n");
        let mut endings = vec![ending(0); lines.len()];
        if self.endings.iter().all(|each| *each == ending(0)) {
            return endings;
        }
        let deadline = Some(Instant::now() + LONGEST_DIFF);
        for change in capture_diff_slices_deadline(Algorithm::Myers, &self.lines[..], lines, deadline) {
            let old = change.old_range();
            for (offset, line) in change.new_range().enumerate() {
                endings[line] = ending((old.start + offset).min(old.end.saturating_sub(1)));
            }
        }
        endings
    }
}

/// Some editors add a mark at each save.
fn split_bom(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.split_at(bytes.chunks(BOM.len()).take_while(|chunk| *chunk == BOM.as_bytes()).count() * BOM.len())
}

fn split_ending(line: &[u8]) -> (&[u8], &[u8]) {
    line.split_at(line.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_read_and_written_back_is_the_same_file() {
        let pieces: [&[u8]; 6] = [b"a", b"\n", b"\r", b"\r\n", b"\xe9", BOM.as_bytes()];
        for number in 0..6_usize.pow(5) {
            let bytes = [1, 6, 36, 216, 1296].map(|place| pieces[number / place % 6]).concat();
            let file = TextFile::new(&bytes);
            assert_eq!(file.with_contents(&file.plain()), bytes, "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn new_contents_take_the_files_layout() {
        let cases = [
            ("a\r\nb\r\n", "x\ny\nz", "x\r\ny\r\nz\r\n"),
            ("a\nb\n", "x\r\ny\r\n", "x\ny\n"),
            ("a\rb\r", "x\ny\n", "x\ry\r"),
            ("a\r\nb", "a\nb\nc\n", "a\r\nb\r\nc"),
            ("a\r\nb\nc\r\nd\n", "new\na\nx\ny\nc\nmore\nd\n", "new\r\na\r\nx\ny\nc\r\nmore\r\nd\n"),
            ("a\r\nb\nc\r\n", "b\nc\n", "b\nc\r\n"),
            ("\u{feff}a\n", "b\n", "\u{feff}b\n"),
            ("\u{feff}", "b\r\n", "\u{feff}b\r\n"),
            ("a\n", "", ""),
            ("", "a\r\nb", "a\r\nb"),
        ];
        for (old, new, expected) in cases {
            let written = TextFile::new(old.as_bytes()).with_contents(new.as_bytes());
            assert_eq!(String::from_utf8(written).unwrap(), expected, "{old:?}");
        }
    }
}
