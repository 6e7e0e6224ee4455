//! Standard output, for commands that print and end.

use std::fmt::Display;
use std::io::{self, Write};

use threadwright_host::{Finding, Result, Severity, reveal_hidden};

/// A reader that has gone, such as `head`, is no failure.
pub(crate) fn written(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints a line, in which nobody's text can move the cursor.
pub(crate) fn say(text: impl Display) -> Result<()> {
    written(writeln!(io::stdout(), "{}", reveal_hidden(&text.to_string())))
}

pub(crate) fn say_finding(finding: &Finding) -> Result<()> {
    let mark = match finding.severity {
        Severity::Ok => "ok",
        Severity::Warning => "warn",
        _ => "FAIL",
    };
    say(format!("{mark:<5} {}: {}", finding.subject, finding.text.trim_end().replace('\n', "\n      ")))
}
