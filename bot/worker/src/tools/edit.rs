//! Replaces one passage of a text, or says why it cannot.

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::layout::BOM;

pub(super) const NOT_UTF8: &str = "it is not UTF-8, and its encoding is not known, so only ASCII can be \
    matched or written safely. \
    For other characters, find out its encoding and use bash, with iconv for example.";

#[derive(Debug, Deserialize)]
pub(crate) struct Replacement {
    pub old: String,
    pub new: String,
}

/// Puts a call's own `old` and `new` first among its `edits`. Models quote that list, or fill unused fields with "".
pub(super) fn gather(arguments: &mut Map<String, Value>) {
    let mut edits = match arguments.remove("edits") {
        Some(Value::String(quoted)) if quoted.is_empty() => Value::Array(Vec::new()),
        Some(Value::String(quoted)) => serde_json::from_str(&quoted).unwrap_or(quoted.into()),
        edits => edits.unwrap_or(Value::Array(Vec::new())),
    };
    let own: Map<_, _> = ["old", "new"].into_iter().filter_map(|name| arguments.remove_entry(name)).collect();
    if let Value::Array(edits) = &mut edits
        && (edits.is_empty() || own.values().any(|text| text != ""))
    {
        edits.insert(0, own.into());
    }
    arguments.insert("edits".into(), edits);
}

/// The edited text, and the line where the passage starts. `file` has line feeds alone, and no byte order mark.
pub(super) fn replace_once(file: &[u8], old: &str, new: &str) -> Result<(Vec<u8>, usize), String> {
    let [old, new] = [old, new].map(|text| text.replace("\r\n", "\n"));
    // Other tools show the mark as a part of the first line.
    let [old, new] = match old.strip_prefix(BOM) {
        Some(rest) if file.starts_with(rest.as_bytes()) && !rest.is_empty() => {
            [rest, new.trim_start_matches(BOM)]
        }
        _ => [old.as_str(), new.as_str()],
    };
    if old.is_empty() {
        return Err("`old` is empty. To make or replace a whole file, use write.".to_owned());
    }
    if old == new {
        return Err("`old` and `new` are the same.".to_owned());
    }
    let is_utf8 = str::from_utf8(file).is_ok();
    if !(is_utf8 || old.is_ascii() && new.is_ascii()) {
        return Err(NOT_UTF8.to_owned());
    }
    let pattern = Regex::new(&regex::escape(old))
        .map_err(|_| "`old` is too long. Edit in smaller steps.".to_owned())?;
    let line_at = |offset: usize| file[..offset].iter().filter(|byte| **byte == b'\n').count() + 1;
    let found: Vec<_> = pattern.find_iter(file).take(6).collect();
    match found[..] {
        [] => Err(why_not(&String::from_utf8_lossy(file), old)),
        [only] if !is_utf8 && may_be_inside_character(file, only.start()) => {
            Err("it is not UTF-8, and `old` may start in the middle of a character. \
                Start it elsewhere, or use bash."
                .to_owned())
        }
        [only] => {
            Ok(([&file[..only.start()], new.as_bytes(), &file[only.end()..]].concat(), line_at(only.start())))
        }
        _ => {
            let lines: Vec<_> = found.iter().map(|each| line_at(each.start()).to_string()).collect();
            Err(format!("`old` occurs more than once (lines {}). Add some text around it.", lines.join(", ")))
        }
    }
}

/// In Shift JIS, GBK and Big5, a character's second byte can look like a letter, a digit or a backslash.
fn may_be_inside_character(file: &[u8], offset: usize) -> bool {
    let can_be_second = file[offset] >= b'@' || file[offset].is_ascii_digit();
    can_be_second && file[..offset].last().is_some_and(|before| !before.is_ascii())
}

fn why_not(file: &str, old: &str) -> String {
    let squeezed = |line: &str| line.split_whitespace().collect::<String>();
    let filled = |text: &str| -> Vec<(usize, String)> {
        text.lines().map(squeezed).enumerate().filter(|(_, line)| !line.is_empty()).collect()
    };
    let lines = filled(file);
    let wanted = filled(old);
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
    use crate::tools::layout::TextFile;

    fn edit(file: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
        let file = TextFile::new(file);
        Ok(file.with_contents(&replace_once(&file.plain(), old, new)?.0))
    }

    #[test]
    fn edits_keep_the_files_own_endings_and_bytes() {
        let cases: [(&[u8], &str, &str, &[u8]); 10] = [
            (b"a\nb\nc\n", "b\n", "x\ny\n", b"a\nx\ny\nc\n"),
            (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
            (b"a\r\nb", "b\n", "b\nc\n", b"a\r\nb\r\nc"),
            (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
            (b"a\r\nb\nc\n", "b", "x\ny", b"a\r\nx\ny\nc\n"),
            (b"a\r\nb\nc\r\n", "a\nb\nc", "x\nb\ny", b"x\r\nb\ny\r\n"),
            (b"caf\xe9\nb\n", "b", "$1", b"caf\xe9\n$1\n"),
            (b"\xef\xbb\xbfa.*\n", "a.*", "b", b"\xef\xbb\xbfb\n"),
            (b"\xef\xbb\xbfa\n", "\u{feff}a", "b", b"\xef\xbb\xbfb\n"),
            (b"a\n", "a", "é", b"\xc3\xa9\n"),
        ];
        for (file, old, new, expected) in cases {
            assert_eq!(edit(file, old, new).unwrap(), expected, "{old:?}");
        }
    }

    #[test]
    fn no_edit_mixes_two_encodings_or_splits_a_character() {
        let cases: [(&[u8], &str, &str); 4] = [
            (b"op\xe7\xe3o = 1\n", "1", "edição"),
            (b"op\xe7\xe3o\n", "op\u{fffd}\u{fffd}o", "option"),
            (b"op\xe7\xe3o\n", "opção", "option"),
            (b"\x95\x5c\n", "\\", "/"),
        ];
        for (file, old, new) in cases {
            assert!(edit(file, old, new).unwrap_err().contains("not UTF-8"), "{old:?}");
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
