//! What can go wrong, and why a sandbox ends.

use std::io;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;

use crate::Limit;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No sandbox can start on this machine as it is set up.
    #[error("The sandbox cannot start: {cause}. {fix}")]
    Unavailable {
        /// What was seen.
        cause: String,
        /// What the operator can do about it.
        fix: String,
    },
    /// The config, a [`Spec`](crate::Spec) or a [`Command`](crate::Command) asks for the impossible.
    #[error("{0}")]
    Invalid(String),
    /// The sandbox is gone, and every process in it.
    #[error("{0}")]
    Ended(Ended),
    /// A path inside does not exist.
    #[error("{0}")]
    NotFound(String),
    /// Something inside failed. The sandbox goes on. The text comes from inside: treat it as untrusted.
    #[error("{0}")]
    Inside(String),
    /// A file is larger than the caller allowed.
    #[error("{} is larger than the limit of {}.", path.display(), ByteSize(*limit))]
    TooLarge {
        /// The file.
        path: PathBuf,
        /// The limit in bytes.
        limit: u64,
    },
    /// A file or folder of the host could not be used.
    #[error("Cannot {action} {}: {source}", path.display())]
    Host {
        /// What was tried.
        action: &'static str,
        /// On what.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
}

impl Error {
    /// Makes an [`Error::Host`] of what the system says, for `map_err`.
    pub fn host(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |source| Self::Host { action, path, source }
    }
}

/// Why a sandbox ended.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Ended {
    /// The host stopped it.
    #[error("The sandbox was stopped.")]
    Stopped,
    /// It passed a limit.
    #[error("{}", explain(*.0))]
    Limit(Limit),
    /// Its helper died, or broke the protocol.
    #[error("The sandbox ended unexpectedly: {0}")]
    HelperDied(String),
    /// The machine that it ran on is gone, or cut off. Its state folder is as at the last checkpoint.
    #[error("The sandbox's node {node} was lost: {cause}. The outcome of what ran there is unknown.")]
    NodeLost {
        /// The node's name.
        node: String,
        /// What the host saw.
        cause: String,
    },
}

fn explain(limit: Limit) -> String {
    let (limit, key) = match limit {
        Limit::Memory(bytes) => (format!("memory limit of {}", ByteSize(bytes)), "memory"),
        Limit::Processes(count) => (format!("limit of {count} processes and threads"), "processes"),
        Limit::Disk(bytes) => (format!("disk limit of {}", ByteSize(bytes)), "disk"),
        Limit::Output(bytes) => (format!("output limit of {}", ByteSize(bytes)), "output"),
        Limit::Reserve(bytes) => {
            return format!(
                "The disk is nearly full, so the sandbox was stopped before it took the last {}, which the \
                     bot needs. Free some space there, or discard jobs.",
                ByteSize(bytes)
            );
        }
    };
    format!("The sandbox went over its {limit} and was stopped. To allow more, raise `sandbox.limits.{key}`.")
}
