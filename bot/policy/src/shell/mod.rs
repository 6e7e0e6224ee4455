//! Reads shell text as bash would, far enough to know which programs run with which words.
//!
//! brush-parser supplies the grammar. Its tokenizer and word parser recurse without bound and backtrack
//! exponentially on nested input, so `lexer` and `word` cut the text up in one bounded pass instead, and
//! hand over only keywords, operators and numbered words.

mod builtins;
mod expand;
mod lexer;
mod run;
mod walk;
mod word;

use crate::scan::{Cause, Scan};

/// Longer text is opaque, and is read without its grammar.
const PARSE_BYTES: usize = 512 * 1024;
/// Text beyond this is not looked at.
const READ_BYTES: usize = 4 * 1024 * 1024;

/// Judges every command in `text`.
pub(crate) fn read(text: &str, scan: &mut Scan<'_>) {
    // The lowest control characters are markers in expanded words; bash drops NUL.
    let head = &text[..text.floor_char_boundary(READ_BYTES)];
    let clean: String = head.chars().filter(|c| *c != '\0').map(word::harmless).collect();
    let read_all = walk::Walker::read(&clean, scan);
    if !read_all || head.len() < text.len() {
        scan.piece = text.into();
        scan.add(Cause::Unread, format!("opaque:{text}"));
    }
}
