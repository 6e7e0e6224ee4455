//! Edits of text that the model has seen only with its secrets hidden.

/// What the model sees in place of a secret, and so may write back.
pub(super) const REDACTED: &str = "[redacted]";

const UNCLEAR: &str = "it is not clear which secret each [redacted] stands for. Edit around the secrets.";

/// `old` and `new` with the file's own secrets in place of the marks that stand for them.
pub(super) fn restore(
    file: &str,
    old: &str,
    new: &str,
    redact: &dyn Fn(&str) -> String,
) -> Result<(String, String), String> {
    let unchanged = Ok((old.to_owned(), new.to_owned()));
    if !old.contains(REDACTED) && !new.contains(REDACTED) {
        return unchanged;
    }
    let shown = redact(file);
    if shown == file {
        return unchanged;
    }
    let secrets = secrets(file, &shown, redact).ok_or(UNCLEAR)?;
    let shown = shown.replace("\r\n", "\n");
    let old = old.replace("\r\n", "\n");
    let start = match shown.match_indices(&old).take(2).collect::<Vec<_>>()[..] {
        [] => return unchanged,
        [(start, _)] => start,
        _ => return Err("`old` occurs more than once. Add some text around it.".to_owned()),
    };
    let covered = &secrets[shown[..start].matches(REDACTED).count()..];
    let known: Vec<_> = labels(&old).zip(covered.iter().copied()).collect();
    // A mark in `new` is the one with the same text before it on its line, or else the only one there is.
    let meant = |label: &str| {
        let alike = known.iter().filter(|(known, _)| *known == label);
        only(alike.map(|(_, secret)| *secret)).or_else(|| only(known.iter().map(|(_, secret)| *secret)))
    };
    let is_in_place = labels(new).eq(labels(&old));
    let kept: Option<Vec<_>> =
        if is_in_place { Some(covered.to_vec()) } else { labels(new).map(meant).collect() };
    Ok((fill(&old, covered), fill(new, &kept.ok_or(UNCLEAR)?)))
}

/// What each mark in `shown` stands for.
fn secrets<'a>(file: &'a str, shown: &str, redact: &dyn Fn(&str) -> String) -> Option<Vec<&'a str>> {
    let mut pieces = shown.split(REDACTED).peekable();
    let mut rest = file.strip_prefix(pieces.next()?)?;
    let mut secrets = Vec::new();
    while let Some(piece) = pieces.next() {
        let length = match pieces.peek() {
            Some(_) => {
                rest.match_indices(piece).map(|(at, _)| at).find(|&at| redact(&rest[..at]) == REDACTED)?
            }
            None => rest.strip_suffix(piece)?.len(),
        };
        secrets.push(&rest[..length]);
        rest = &rest[length + piece.len()..];
    }
    secrets.iter().all(|secret| redact(secret) == REDACTED).then_some(secrets)
}

/// For each mark, the text before it on its line.
fn labels(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(REDACTED).map(|(at, _)| text[..at].rsplit('\n').next().unwrap_or_default().trim())
}

fn only<'a>(mut secrets: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = secrets.next()?;
    secrets.all(|other| other == first).then_some(first)
}

fn fill(text: &str, secrets: &[&str]) -> String {
    let before = [""].into_iter().chain(secrets.iter().copied());
    before.zip(text.split(REDACTED)).flat_map(|(secret, piece)| [secret, piece]).collect()
}
