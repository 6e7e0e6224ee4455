//! Reads git's complaints and names the cause.

use threadwright_support::text::shorten;

use crate::Error;
use crate::process::Output;
use crate::text::scrub;

const MAX_LINES: usize = 20;
const MAX_CHARS: usize = 1200;

/// Lines that tell a person nothing, or give advice that does not apply here.
const NOISE: &[&str] = &[
    "hint:",
    "Please make sure you have the correct access rights",
    "and the repository exists.",
    "Enumerating objects",
    "remote: Enumerating objects",
    "Delta compression",
    "Total ",
    "remote: Total ",
    "error: failed to push some refs",
    crate::guard::MARKER,
];

type Cause = fn(String) -> Error;

/// The first match wins, since git follows a specific cause with a general one.
const CAUSES: &[(Cause, &[&str])] = &[
    (|_| Error::LfsNotInstalled, &["'lfs' is not a git command", "'lfs' appears to be a git command"]),
    (|_| Error::Shallow, &["shallow roots are not allowed"]),
    (|_| Error::Sha256, &["mismatched algorithms"]),
    (Error::ForeignOwner, &["dubious ownership"]),
    (Error::HostKey, &["host key verification failed", "remote host identification has changed"]),
    (
        Error::Auth,
        &[
            "authentication failed",
            "could not read username",
            "could not read password",
            "permission denied (",
            "access denied",
            "error: permission to ",
            "remote: permission to ",
            "git credentials for",
            "returned error: 401",
            "returned error: 403",
        ],
    ),
    (
        Error::NotFound,
        &[
            "repository not found",
            "' not found",
            "does not appear to be a git repository",
            "could not be found",
        ],
    ),
    (
        Error::Unreachable,
        &[
            "could not resolve",
            "no such host",
            "failed to connect",
            "connection refused",
            "timed out",
            "network is unreachable",
            "no route to host",
            "connection reset",
            "connection closed",
            "returned error: 5",
            "ssl certificate problem",
            "certificate verification failed",
        ],
    ),
];

/// The error for a command that failed or timed out.
pub(crate) fn diagnose(action: &'static str, output: &Output) -> Error {
    if let Some(after) = output.timed_out {
        return Error::TimedOut { action, after };
    }
    let lower = output.stderr.to_lowercase();
    if lower.lines().any(|line| !line.starts_with("remote:") && line.contains("no space left on device")) {
        return Error::DiskFull;
    }
    let detail = words(&output.stderr);
    match CAUSES.iter().find(|(_, signs)| signs.iter().any(|sign| lower.contains(sign))) {
        Some((cause, _)) => cause(detail),
        None => Error::Git { action, detail },
    }
}

/// The end of what git and the server said, fit to show.
pub(crate) fn words(stderr: &str) -> String {
    let clean = scrub(stderr);
    let lines: Vec<&str> = clean
        .lines()
        .map(str::trim)
        .filter(|line| !matches!(*line, "" | "remote:") && !NOISE.iter().any(|noise| line.starts_with(noise)))
        .collect();
    if lines.is_empty() {
        return "(nothing)".to_owned();
    }
    shorten(&lines[lines.len().saturating_sub(MAX_LINES)..].join("\n"), MAX_CHARS)
}
