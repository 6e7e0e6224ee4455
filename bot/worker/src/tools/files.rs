//! `read`, `write` and `edit`, through the sandbox's helper.

use threadwright_agent::{Image, ToolResult};
use threadwright_sandbox::{Error, FileContents};

use super::edit::{NOT_UTF8, Replacement, replace_once};
use super::hidden::{self, REDACTED};
use super::layout::TextFile;
use crate::Assignment;

const LARGEST_FILE: u64 = 16 << 20;
const DEFAULT_LINES: usize = 2_000;
const MOST_BYTES: usize = 50_000;
const LONGEST_LINE: usize = 2_000;
/// How a line that is cut short ends. The model may write this back by mistake.
const LINE_CUT: &str = " more bytes in this line]";
const LAYOUT_KEPT: &str = "The file keeps its own line endings, byte order mark and final newline or lack \
    of one. To change those, use bash.";

async fn load(at: &Assignment<'_>, path: &str) -> Result<FileContents, String> {
    at.sandbox.read_file(path, LARGEST_FILE).await.map_err(|error| error.to_string())
}

fn is_binary(file: &FileContents) -> bool {
    let is_utf16 = matches!(file.bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    is_utf16 || file.bytes.iter().take(8_000).any(|byte| *byte == 0)
}

fn text_of<'a>(file: &'a FileContents, path: &str) -> Result<TextFile<'a>, String> {
    if file.is_truncated() {
        return Err(format!("{path} has {} bytes, too many for this tool. Use bash.", file.size));
    }
    if is_binary(file) {
        return Err(format!("{path} is binary or UTF-16 ({} bytes). Use bash.", file.size));
    }
    Ok(TextFile::new(&file.bytes))
}

pub(super) async fn read(
    at: &Assignment<'_>,
    path: &str,
    offset: Option<usize>,
    limit: Option<usize>,
) -> Result<ToolResult, String> {
    let file = load(at, path).await?;
    // Text can begin as a GIF does, and must not get past redaction as a picture.
    if !is_binary(&file) || Image::media_type_of(&file.bytes).is_none() {
        let plain = text_of(&file, path)?.plain();
        let mut shown = lines(&at.supervisor.redact(&String::from_utf8_lossy(&plain)), path, offset, limit)?;
        if str::from_utf8(&plain).is_err() {
            shown += "\n[this file is not UTF-8; each \u{fffd} stands for bytes in its own encoding]";
        }
        return Ok(ToolResult::ok(shown));
    }
    let too_large = format!(
        "{path} is a picture of {} kB that cannot be scaled here. Scale a copy down to {} kB or less.",
        file.size / 1000,
        Image::LARGEST_SENT / 1000
    );
    let read =
        tokio::task::spawn_blocking(move || Image::from_bytes(&file.bytes).filter(|_| !file.is_truncated()));
    let picture = read.await.ok().flatten().ok_or(too_large)?;
    Ok(ToolResult::ok(format!("{path} is a picture.")).images(vec![picture]))
}

fn lines(text: &str, path: &str, offset: Option<usize>, limit: Option<usize>) -> Result<String, String> {
    let total = text.lines().count();
    let skipped = offset.unwrap_or(1).saturating_sub(1);
    if total == 0 {
        return Ok("(empty file)".to_owned());
    }
    if skipped >= total {
        return Err(format!("{path} has only {total} lines."));
    }
    let mut shown = String::new();
    let mut last = skipped;
    for line in text.lines().skip(skipped).take(limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES)) {
        if shown.len() > MOST_BYTES {
            break;
        }
        let kept = line.floor_char_boundary(LONGEST_LINE);
        shown.push_str(&line[..kept]);
        if kept < line.len() {
            shown.push_str(&format!(" [{}{LINE_CUT}", line.len() - kept));
        }
        shown.push('\n');
        last += 1;
    }
    if last < total {
        shown.push_str(&format!("[lines {}-{last} of {total}; go on with offset {}]", skipped + 1, last + 1));
    }
    Ok(shown)
}

pub(super) async fn write(at: &Assignment<'_>, path: &str, content: &str) -> Result<String, String> {
    let bytes = match at.sandbox.read_file(path, LARGEST_FILE).await {
        Ok(old) => {
            in_place_of(at, &old, path, content).map_err(|why| format!("Nothing was written: {why}"))?
        }
        Err(Error::NotFound(_)) => content.into(),
        Err(error) => return Err(error.to_string()),
    };
    at.sandbox.write_file(path, &bytes).await.map_err(|error| error.to_string())?;
    let wrote = format!("Wrote {} bytes to {path}.", bytes.len());
    Ok(if bytes == content.as_bytes() { wrote } else { format!("{wrote} {LAYOUT_KEPT}") })
}

/// The bytes that replace a file, unless they would spoil something that `read` does not show.
fn in_place_of(
    at: &Assignment<'_>,
    old: &FileContents,
    path: &str,
    content: &str,
) -> Result<Vec<u8>, String> {
    let file = text_of(old, path)?;
    let text = String::from_utf8_lossy(&old.bytes);
    if content.contains(REDACTED) && at.supervisor.redact(&text) != text {
        return Err(format!(
            "{path} holds a secret that you see as {REDACTED}, and this would replace it with that word. Use edit on \
             the other parts."
        ));
    }
    let has_long_line = || text.lines().any(|line| line.len() > LONGEST_LINE);
    if content.lines().any(|line| line.ends_with(LINE_CUT)) && has_long_line() {
        return Err(format!(
            "{path} has a long line of which you saw only the start. Use edit on the other parts."
        ));
    }
    if !content.is_ascii() && str::from_utf8(&old.bytes).is_err() {
        return Err(format!("{path} exists, and {NOT_UTF8}"));
    }
    Ok(file.with_contents(content.as_bytes()))
}

pub(super) async fn edit(at: &Assignment<'_>, path: &str, edits: &[Replacement]) -> Result<String, String> {
    let contents = load(at, path).await?;
    let file = text_of(&contents, path)?;
    let mut text = file.plain();
    let mut lines = Vec::new();
    for (number, Replacement { old, new }) in (1..).zip(edits) {
        let restored =
            hidden::restore(&String::from_utf8_lossy(&text), old, new, &|it| at.supervisor.redact(it));
        let (edited, line) =
            restored.and_then(|(old, new)| replace_once(&text, &old, &new)).map_err(|why| {
                let which = if edits.len() > 1 { format!("in edit {number}, ") } else { String::new() };
                format!("{path} was not changed: {which}{why}")
            })?;
        text = edited;
        lines.push(line.to_string());
    }
    let bytes = file.with_contents(&text);
    if bytes == contents.bytes {
        return Err(format!("{path} was not changed. {LAYOUT_KEPT}"));
    }
    at.sandbox.write_file(path, bytes).await.map_err(|error| error.to_string())?;
    Ok(format!("Edited {path} at {} {}.", if lines.len() > 1 { "lines" } else { "line" }, lines.join(", ")))
}
