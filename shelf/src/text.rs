//! Makes text from repositories, git and servers safe to show.

use std::sync::LazyLock;

use regex::Regex;

/// What is removed from git's words, and what takes its place.
static SCRUBBERS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    [
        (r"\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)?|\x1b\[[0-?]*[ -/]*[@-~]", ""),
        (r"(?i)(https?://)[^/\s]*@", "$1"),
        (r"(://)[^/\s:]*:[^/\s]*@", "$1"),
        (r#"(://[^\s?'"]*)\?[^\s'"]*"#, "$1"),
        (r"(?i)(authorization:\s*)[^\r\n]+", "${1}[hidden]"),
        (r"\b(gh[pousr]_|github_pat_|glpat-)[A-Za-z0-9_-]{8,}", "[hidden]"),
    ]
    .into_iter()
    .filter_map(|(pattern, with)| Some((Regex::new(pattern).ok()?, with)))
    .collect()
});

/// Removes credentials, terminal escapes and hidden characters. Line breaks stay.
pub(crate) fn scrub(text: &str) -> String {
    let mut text = text.to_owned();
    for (pattern, with) in SCRUBBERS.iter() {
        text = pattern.replace_all(&text, *with).into_owned();
    }
    text.chars().filter(|&c| matches!(c, '\n' | '\t') || !is_hidden(c)).collect()
}

/// Control, zero-width and direction-changing characters.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// One line in which invalid bytes and hidden characters are spelled out.
pub(crate) fn escape_line(bytes: &[u8]) -> String {
    let mut line = String::new();
    for c in escape_invalid(bytes).chars() {
        if is_hidden(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

/// A path as one line of text. Invalid bytes and hidden characters are spelled out, and backslashes are doubled so
/// that no two paths look the same.
pub fn escape_path(bytes: &[u8]) -> String {
    bytes.split(|&byte| byte == b'\\').map(escape_line).collect::<Vec<_>>().join("\\\\")
}

/// The text unchanged, except that bytes outside UTF-8 become `\xNN`.
pub(crate) fn escape_invalid(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scrubbing() {
        for (text, expected) in [
            ("at 'https://bot:s3@cret@example.test/a'", "at 'https://example.test/a'"),
            ("https://token@example.test/a?key=s3cret next", "https://example.test/a next"),
            ("ssh://git:s3cret@example.test/a", "ssh://example.test/a"),
            ("ssh://git@example.test:22/a", "ssh://git@example.test:22/a"),
            ("Authorization: Basic czNjcmV0\nnext", "Authorization: [hidden]\nnext"),
            ("bad ghp_abcdefgh12345", "bad [hidden]"),
            ("\x1b[31mred\x1b[0m \x1b]0;title\x07\u{202e}done\x08", "red done"),
        ] {
            assert_eq!(scrub(text), expected);
        }
    }

    #[test]
    fn paths_stay_distinct() {
        assert_eq!(escape_path(b"caf\xe9\n.txt"), r"caf\xe9\n.txt");
        assert_eq!(escape_path(br"caf\xe9"), r"caf\\xe9");
        assert_eq!(escape_path("café\u{202e}".as_bytes()), r"café\u{202e}");
    }
}
