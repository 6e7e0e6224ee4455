//! The output of a running setup or check.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::words;

/// So much of the end of a command's output is read for test results.
pub(crate) const KEPT_BYTES: usize = 4 << 20;
const LINES_SHOWN: usize = 5;

/// What a running command has printed so far.
#[derive(Clone, Default)]
pub(crate) struct Printed(Arc<Mutex<VecDeque<u8>>>);

impl Printed {
    pub fn push(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        kept.extend(bytes);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }

    /// All of it, unless its start is no longer kept.
    pub fn whole(&self) -> Option<String> {
        let is_whole = self.0.lock().len() < KEPT_BYTES;
        is_whole.then(|| self.end(KEPT_BYTES))
    }

    /// Up to `most` bytes from the end. A cut falls between words, since half a secret would not be redacted.
    pub fn end(&self, most: usize) -> String {
        let kept = self.0.lock();
        let is_cut = kept.len() >= most;
        let end = kept.range(kept.len().saturating_sub(most)..).copied();
        let bytes: Vec<u8> = end.skip_while(|byte| is_cut && !byte.is_ascii_whitespace()).collect();
        String::from_utf8_lossy(&bytes).replace('\0', "\u{fffd}")
    }

    /// What a progress message shows of it.
    pub fn last_lines(&self, redact: impl FnOnce(&str) -> String) -> Vec<String> {
        let printed = self.end(8_000);
        // A word that is still being printed may be half a secret.
        let whole_words = printed.trim_end_matches(|letter: char| !letter.is_whitespace());
        let output = redact(&words::without_colour(whole_words));
        let lines: Vec<_> = output.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
        last.iter().map(|line| words::first_line(line, 100)).collect()
    }
}
