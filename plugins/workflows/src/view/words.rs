//! Small pieces of wording that several messages share.

pub(crate) use threadwright_host::words::{count, cut};
use threadwright_host::{Message, reveal_hidden};

/// What fits a phone's screen or two. More goes in a file.
const LONGEST_QUOTE: usize = 1_800;

/// The start of a text, on one line.
pub(crate) fn line(text: &str, most: usize) -> String {
    cut(&reveal_hidden(text.trim().lines().next().unwrap_or_default()), most)
}

/// Adds someone else's words, with all of them attached if they are long.
pub(crate) fn quoted(mut message: Message, whole: &str, file: &str) -> Message {
    let shown = cut(whole, LONGEST_QUOTE);
    if shown == whole {
        message.text = message.text.quote(shown);
        return message;
    }
    message.text = message.text.quote(shown).plain(format!("All of it is in {file}."));
    message.file(file, whole)
}
