//! Counting, shortening and decoding text. Redact before shortening: half a secret is not recognised.

/// `1 file`, `2 files`.
pub fn count(number: usize, thing: &str) -> String {
    count_irregular(number, thing, &format!("{thing}s"))
}

/// `1 entry`, `2 entries`.
pub fn count_irregular(number: usize, one: &str, several: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { several })
}

/// At most `most` characters, the last of which is an ellipsis if any were dropped.
pub fn shorten(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// The first `most` characters, and after them an ellipsis if there were more.
pub fn cut(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

/// The first `most` characters of the first line, and after them an ellipsis if there was anything more.
pub fn first_line(text: &str, most: usize) -> String {
    let line: String = text.chars().take_while(|c| *c != '\n').take(most).collect();
    if line.len() < text.len() { line + "…" } else { line }
}

/// At most `most` bytes, in whole characters.
pub fn clip(text: &str, most: usize) -> &str {
    &text[..text.floor_char_boundary(most)]
}

/// All of its words, with single spaces between them.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A file as an editor saved it: UTF-8, or UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().map(|pair| unit(*pair)).collect();
        String::from_utf16(&units).ok()
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_shortening_keeps_whole_characters() {
        assert_eq!([shorten("été", 3), shorten("étés", 3)], ["été", "ét…"]);
        assert_eq!([cut("été", 3), cut("été là", 4)], ["été", "été…"]);
        assert_eq!([first_line("été", 3), first_line("é\nté", 3)], ["été", "é…"]);
        assert_eq!([clip("été", 4), clip("été", 9)], ["ét", "été"]);
    }
}
