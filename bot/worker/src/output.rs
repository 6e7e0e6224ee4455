//! A command's output, bounded: its head and its tail.

use std::collections::VecDeque;

/// Errors are usually at the end, so the tail gets most of the room.
const HEAD_BYTES: usize = 8_000;
const TAIL_BYTES: usize = 22_000;
/// The most that is saved to a file.
const MOST_SAVED: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct Bounded {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
    whole: Option<Vec<u8>>,
}

impl Bounded {
    /// One that also holds on to what it leaves out.
    pub fn saving() -> Self {
        Self { whole: Some(Vec::new()), ..Self::default() }
    }

    /// If [`text`](Self::text) leaves anything out: what was saved, and whether that is all.
    pub fn into_saved(self) -> Option<(Vec<u8>, bool)> {
        let mut whole = self.whole.filter(|_| self.total > HEAD_BYTES + TAIL_BYTES)?;
        let is_all = whole.len() == self.total;
        if !is_all {
            whole.truncate(whole.iter().rposition(is_between_words).unwrap_or(0));
        }
        Some((whole, is_all))
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(&tail[tail.len().saturating_sub(TAIL_BYTES)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
        self.total += bytes.len();
        if let Some(whole) = &mut self.whole {
            whole.extend(&bytes[..bytes.len().min(MOST_SAVED - whole.len())]);
        }
    }

    pub fn text(&mut self) -> String {
        let head = self.head.as_slice();
        let tail = &*self.tail.make_contiguous();
        if head.len() + tail.len() == self.total {
            return readable(&[head, tail].concat());
        }
        // Cuts fall between words, since half a secret would not be redacted.
        let head = &head[..head.iter().rposition(is_between_words).map_or(0, |at| at + 1)];
        let tail = &tail[tail.iter().position(is_between_words).map_or(tail.len(), |at| at + 1)..];
        let omitted = self.total - head.len() - tail.len();
        format!("{}\n[{omitted} bytes left out]\n{}", readable(head).trim_end(), readable(tail))
    }
}

fn is_between_words(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || b"\0\"',;<>(){}".contains(byte)
}

fn readable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\0', "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_are_kept_in_whole_words_however_they_arrive() {
        let whole: String = (0..20_000).map(|n| format!("word-{n:05}\n")).collect();
        for piece in [1, 7, 8_000, 30_001, whole.len()] {
            let mut bounded = Bounded::default();
            whole.as_bytes().chunks(piece).for_each(|bytes| bounded.push(bytes));
            let text = bounded.text();
            let odd: Vec<_> = text.lines().filter(|line| line.len() != "word-00000".len()).collect();
            assert_eq!(odd, ["[190014 bytes left out]"]);
            assert!(text.starts_with("word-00000\n") && text.ends_with("word-19999\n"));
        }
    }
}
