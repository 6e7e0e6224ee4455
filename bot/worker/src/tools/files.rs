//! `read`, `write` and `edit`, through the sandbox's helper.

use threadwright_agent::{Image, ToolResult};
use threadwright_sandbox::{Error, FileContents};

use super::edit::replace_once;
use crate::Assignment;

const LARGEST_FILE: u64 = 16 << 20;
const DEFAULT_LINES: usize = 2_000;
const MOST_BYTES: usize = 50_000;
const LONGEST_LINE: usize = 2_000;
/// What the model sees in place of a secret, and so may write back by mistake.
const REDACTED: &str = "[redacted]";

async fn load(at: &Assignment<'_>, path: &str) -> Result<FileContents, String> {
    at.sandbox.read_file(path, LARGEST_FILE).await.map_err(|error| error.to_string())
}

fn is_binary(file: &FileContents) -> bool {
    file.bytes.iter().take(8_000).any(|byte| *byte == 0)
}

fn text_of<'a>(file: &'a FileContents, path: &str) -> Result<&'a [u8], String> {
    if file.is_truncated() {
        return Err(format!("{path} has {} bytes, too many for this tool. Use bash.", file.size));
    }
    if is_binary(file) {
        return Err(format!("{path} is binary or UTF-16 ({} bytes). Use bash.", file.size));
    }
    Ok(&file.bytes)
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
        let text = at.supervisor.redact(&String::from_utf8_lossy(text_of(&file, path)?));
        return lines(&text, path, offset, limit).map(ToolResult::ok);
    }
    let picture = Image::from_bytes(&file.bytes).ok_or_else(|| {
        let (size, most) = (file.size / 1000, Image::LARGEST / 1000);
        format!("{path} is a picture of {size} kB. Scale a copy down to {most} kB or less.")
    })?;
    Ok(ToolResult::ok(format!("{path} is a picture.")).images(vec![picture]))
}

fn lines(text: &str, path: &str, offset: Option<usize>, limit: Option<usize>) -> Result<String, String> {
    let (total, skipped) = (text.lines().count(), offset.unwrap_or(1).saturating_sub(1));
    if total == 0 {
        return Ok("(empty file)".to_owned());
    }
    if skipped >= total {
        return Err(format!("{path} has only {total} lines."));
    }
    let (mut shown, mut last) = (String::new(), skipped);
    for line in text.lines().skip(skipped).take(limit.filter(|limit| *limit > 0).unwrap_or(DEFAULT_LINES)) {
        if shown.len() > MOST_BYTES {
            break;
        }
        let kept = line.floor_char_boundary(LONGEST_LINE);
        shown.push_str(&line[..kept]);
        if kept < line.len() {
            shown.push_str(&format!(" [{} more bytes in this line]", line.len() - kept));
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
    if content.contains(REDACTED) {
        match at.sandbox.read_file(path, LARGEST_FILE).await {
            Ok(old) => {
                let old = String::from_utf8_lossy(&old.bytes);
                if at.supervisor.redact(&old) != old {
                    return Err(format!(
                        "Nothing was written: {path} holds a secret that you see as {REDACTED}, and this would \
                         replace it with that word. Use edit on the other parts."
                    ));
                }
            }
            Err(Error::NotFound(_)) => {}
            Err(error) => return Err(error.to_string()),
        }
    }
    at.sandbox.write_file(path, content).await.map_err(|error| error.to_string())?;
    Ok(format!("Wrote {} bytes to {path}.", content.len()))
}

pub(super) async fn edit(at: &Assignment<'_>, path: &str, old: &str, new: &str) -> Result<String, String> {
    let file = load(at, path).await?;
    let (edited, line) = replace_once(text_of(&file, path)?, old, new).map_err(|why| {
        let hint = if old.contains(REDACTED) { " A secret is hidden there: edit around it." } else { "" };
        format!("{path} was not changed: {why}{hint}")
    })?;
    at.sandbox.write_file(path, edited).await.map_err(|error| error.to_string())?;
    Ok(format!("Edited {path} at line {line}."))
}
