//! Redacts a patch and keeps its lines. The redactor makes one line of a private key, which would shift the
//! numbers after it, and could pass off code that follows the key as part of a removed line.

use threadwright_host::Redactor;

use crate::words::Ink;

/// Each line's sign, and the rest of it.
pub(super) fn redacted_lines(hunks: &str, ink: &Ink) -> Vec<(char, String)> {
    let lines = |text: &str| text.bytes().filter(|byte| *byte == b'\n').count();
    let whole = ink.redact(hunks);
    let has_secrets = whole != hunks;
    let spans_lines = lines(&whole) != lines(hunks);
    // The line that would open a secret which goes on in the next.
    let mut opening = "";
    let mut redacted = Vec::new();
    for line in hunks.split('\n') {
        let mut characters = line.chars();
        let Some(sign) = characters.next() else { continue };
        let text = if has_secrets { ink.redact(characters.as_str()) } else { characters.as_str().to_owned() };
        let joined = spans_lines.then(|| ink.redact(&format!("{opening}\n{line}")));
        let Some(joined) = joined.filter(|joined| !joined.contains('\n')) else {
            redacted.push((sign, text));
            opening = line;
            continue;
        };
        let shared = text.chars().rev().zip(joined.chars().rev()).take_while(|(one, other)| one == other);
        let after = &text[text.len() - shared.map(|(c, _)| c.len_utf8()).sum::<usize>()..];
        let after = after.strip_prefix(Redactor::MARK).unwrap_or(after);
        redacted.push((sign, format!("{}{after}", Redactor::MARK)));
        if !matches!(after, "" | "\r") {
            opening = line;
        }
    }
    redacted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_key_goes_and_the_code_around_it_stays_on_its_own_lines() {
        let begin = ["-----BEGIN PRIVATE", "KEY-----"].join(" ");
        let key = "a1B2".repeat(16);
        let hunks =
            format!("-before(); {begin}\n-{key}\n {key}\r\n+{key}; after()\n+{key}\n+ghp_{key} too\n");
        let lines = redacted_lines(&hunks, &Ink::new(Redactor::default()));
        let lines: Vec<_> = lines.iter().map(|(sign, text)| format!("{sign}{text}")).collect();
        let first = format!("-before(); {begin}");
        let unrelated = format!("+{key}");
        assert_eq!(
            lines,
            [&first, "-[redacted]", " [redacted]\r", "+[redacted]; after()", &unrelated, "+[redacted] too"]
        );
    }
}
