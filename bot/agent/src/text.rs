//! Measuring and shortening text.

/// A cautious rate: code runs to more tokens for its size than prose does.
pub(crate) const BYTES_PER_TOKEN: usize = 3;

/// Keeps the start and the end of `text`, about `most` bytes in all, and says what is missing.
pub(crate) fn clip(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.into();
    }
    let head = text.floor_char_boundary(most / 2);
    let tail = text.ceil_char_boundary(text.len() - most / 2);
    format!("{} […{} bytes left out…] {}", &text[..head], tail - head, &text[tail..])
}

/// A short, single line for an error message.
pub(crate) fn one_line(text: &str) -> String {
    clip(&threadwright_support::text::one_line(text), 400)
}
