//! Servers that count in UTF-16 may cut an emoji in two between frames, and a JSON parser takes neither half.

use std::ops::Range;

const FIRST_HALVES: Range<u16> = 0xD800..0xDC00;
const SECOND_HALVES: Range<u16> = 0xDC00..0xE000;
const ESCAPE_BYTES: usize = r"\u0000".len();

/// Gives `json` with no lone half in it, and the latest half that a string ended in, which is held back. `earlier`
/// is that of the frames before. A half that has no partner becomes the replacement character.
pub(super) fn mend(json: &str, earlier: Option<u16>) -> (String, Option<u16>) {
    let mut mended = String::with_capacity(json.len());
    let mut held = earlier;
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let Some(half) = escaped(rest).filter(|it| FIRST_HALVES.contains(it) || SECOND_HALVES.contains(it))
        else {
            let length = if rest.starts_with(r"\\") { 2 } else { 1 };
            mended.push_str(&rest[..length]);
            rest = &rest[length..];
            continue;
        };
        rest = &rest[ESCAPE_BYTES..];
        let next = escaped(rest).filter(|it| SECOND_HALVES.contains(it));
        match (FIRST_HALVES.contains(&half), next, earlier) {
            (true, Some(second), _) => {
                mended += &String::from_utf16_lossy(&[half, second]);
                rest = &rest[ESCAPE_BYTES..];
            }
            (true, None, _) if rest.starts_with('"') => held = Some(half),
            (false, _, Some(first)) if mended.ends_with('"') => {
                mended += &String::from_utf16_lossy(&[first, half])
            }
            _ => mended.push(char::REPLACEMENT_CHARACTER),
        }
    }
    (mended + rest, held)
}

/// The code unit of the `\u` escape that `text` starts with.
fn escaped(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix(r"\u")?.get(..4)?, 16).ok()
}
