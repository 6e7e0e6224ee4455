//! Replaces one passage of a file, whatever its line endings or encoding, or says why it cannot.

use regex::bytes::Regex;

/// The edited bytes, and the line where the passage starts.
pub(super) fn replace_once(file: &[u8], old: &str, new: &str) -> Result<(Vec<u8>, usize), String> {
    if old.is_empty() {
        return Err("`old` is empty. To make or replace a whole file, use write.".to_owned());
    }
    if old == new {
        return Err("`old` and `new` are the same.".to_owned());
    }
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    let any_ending = old.split('\n').map(regex::escape).collect::<Vec<_>>().join(r"\r?\n");
    let pattern =
        Regex::new(&any_ending).map_err(|_| "`old` is too long. Edit in smaller steps.".to_owned())?;
    let line_at = |offset: usize| file[..offset].iter().filter(|byte| **byte == b'\n').count() + 1;
    let found: Vec<_> = pattern.find_iter(file).take(6).collect();
    match found[..] {
        [] => Err(why_not(&String::from_utf8_lossy(file), &old)),
        [only] => {
            let new = if ends_in_crlf(file, only.start()) { new.replace('\n', "\r\n") } else { new };
            Ok(([&file[..only.start()], new.as_bytes(), &file[only.end()..]].concat(), line_at(only.start())))
        }
        _ => {
            let lines: Vec<_> = found.iter().map(|each| line_at(each.start()).to_string()).collect();
            Err(format!("`old` occurs more than once (lines {}). Add some text around it.", lines.join(", ")))
        }
    }
}

/// Whether the line at `offset` ends in CRLF; for a last line with no ending, whether the one before does.
fn ends_in_crlf(file: &[u8], offset: usize) -> bool {
    let is_break = |byte: &u8| *byte == b'\n';
    let next = file[offset..].iter().position(is_break).map(|at| at + offset);
    next.or_else(|| file.iter().rposition(is_break)).is_some_and(|at| file[..at].ends_with(b"\r"))
}

fn why_not(file: &str, old: &str) -> String {
    let squeezed = |line: &str| line.split_whitespace().collect::<String>();
    let filled = |text: &str| -> Vec<(usize, String)> {
        text.lines().map(squeezed).enumerate().filter(|(_, line)| !line.is_empty()).collect()
    };
    let (lines, wanted) = (filled(file), filled(old));
    let agreeing = |start: usize| lines[start..].iter().zip(&wanted).take_while(|(a, b)| a.1 == b.1).count();
    let best = (0..lines.len()).rev().map(|start| (start, agreeing(start))).max_by_key(|(_, count)| *count);
    match best {
        Some((start, count)) if count > 0 && count == wanted.len() => format!(
            "`old` matches at line {} only if white space is ignored. Copy tabs, spaces and blank lines exactly.",
            lines[start].0 + 1
        ),
        Some((start, count)) if count > 0 => match lines.get(start + count) {
            Some((number, _)) => {
                let line =
                    file.lines().nth(*number).filter(|line| line.len() < 400).unwrap_or("(a long line)");
                format!(
                    "`old` starts to match at line {}, but line {} is: {line}",
                    lines[start].0 + 1,
                    number + 1
                )
            }
            None => format!("`old` starts to match at line {}, but runs past the end.", lines[start].0 + 1),
        },
        _ => "`old` is not in it. Read the file again.".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_keep_the_files_own_endings_and_bytes() {
        let cases: [(&[u8], &str, &str, &[u8]); 7] = [
            (b"a\nb\nc\n", "b\n", "x\ny\n", b"a\nx\ny\nc\n"),
            (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
            (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
            (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
            (b"a\r\nb\nc\n", "b", "x\ny", b"a\r\nx\ny\nc\n"),
            (b"caf\xe9\nb\n", "b", "$1", b"caf\xe9\n$1\n"),
            (b"\xef\xbb\xbfa.*\n", "a.*", "b", b"\xef\xbb\xbfb\n"),
        ];
        for (file, old, new, expected) in cases {
            assert_eq!(replace_once(file, old, new).unwrap().0, expected, "{old:?}");
        }
    }

    #[test]
    fn a_failed_match_says_why() {
        let file = b"fn a() {\n\tone();\n}\nfn b() {\n\ttwo();\n}\n";
        let cases = [
            ("}", "more than once (lines 3, 6)"),
            ("fn b() {\n    two();", "at line 4 only if white space is ignored"),
            ("fn b() {\n\tthree();", "starts to match at line 4, but line 5 is: \ttwo();"),
            ("\ttwo();\n}\nfn c() {", "runs past the end"),
            ("fn c", "is not in it"),
            ("", "is empty"),
        ];
        for (old, reason) in cases {
            let why = replace_once(file, old, "x").unwrap_err();
            assert!(why.contains(reason), "{old:?}: {why}");
        }
    }
}
