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
    let file = at.sandbox.read_file(path, LARGEST_FILE).await.map_err(|error| error.to_string())?;
    if file.is_truncated() {
        return Err(format!("{path} has {} bytes, too many for this tool. Use bash.", file.size));
    }
    if file.bytes.iter().take(8_000).any(|byte| *byte == 0) {
        return Err(format!("{path} is binary or UTF-16 ({} bytes). Use bash.", file.size));
    }
    Ok(file)
}

/// What `read` gives for a file that is a picture by its name and its contents.
pub(crate) async fn picture(at: &Assignment<'_>, path: &str) -> Option<ToolResult> {
    let ending = path.rsplit_once('.')?.1.to_lowercase();
    if !["png", "jpg", "jpeg", "gif", "webp"].contains(&ending.as_str()) {
        return None;
    }
    let file = at.sandbox.read_file(path, Image::LARGEST + 1).await.ok()?;
    Some(ToolResult::ok(format!("{path} is a picture.")).images(vec![Image::from_bytes(&file.bytes)?]))
}

pub(super) async fn read(
    at: &Assignment<'_>,
    path: &str,
    offset: Option<usize>,
    limit: Option<usize>,
) -> Result<String, String> {
    let text = at.supervisor.redact(&String::from_utf8_lossy(&load(at, path).await?.bytes));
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
    let (edited, line) = replace_once(&load(at, path).await?.bytes, old, new).map_err(|why| {
        let hint = if old.contains(REDACTED) { " A secret is hidden there: edit around it." } else { "" };
        format!("{path} was not changed: {why}{hint}")
    })?;
    at.sandbox.write_file(path, edited).await.map_err(|error| error.to_string())?;
    Ok(format!("Edited {path} at line {line}."))
}
