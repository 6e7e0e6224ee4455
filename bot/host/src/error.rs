//! What can go wrong in the host and in plugins.

use std::fmt::Display;

use crate::ConfigError;

/// The host's result type.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text is shown to the person who asked, so it names the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request cannot be carried out as it stands; the bot itself is fine.
    #[error("{0}")]
    User(String),
    /// The config file is wrong.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The host will not start.
    #[error("{0}")]
    Start(String),
    /// The store has no room to write.
    #[error("The bot's disk is full, so nothing was changed. Free some space there, then try again.")]
    DiskFull,
    /// The host has not started, or has shut down.
    #[error("The bot is shutting down. Try again once it is back.")]
    NotRunning,
    /// The store failed.
    #[error("The bot's store failed: {}{}", .0, crate::store::damage::advice(.0))]
    Store(#[source] rusqlite::Error),
    /// A fault of the bot or a plugin.
    #[error("The bot ran into a fault: {0}")]
    Fault(String),
}

impl Error {
    /// An error that the person can act on. Words in `backticks` are shown as code.
    pub fn user(cause: impl Display) -> Self {
        Self::User(cause.to_string())
    }

    /// An error that is the bot's own, and is logged as well as shown.
    pub fn fault(cause: impl Display) -> Self {
        Self::Fault(cause.to_string())
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DiskFull) => Self::DiskFull,
            _ => Self::Store(error),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::fault(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::fault(error)
    }
}

/// Runs plugin code so that a panic in it becomes an error instead of ending the caller.
pub(crate) async fn contain<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    use futures::FutureExt;
    std::panic::AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(Error::fault("a plugin panicked; the log says where")))
}

/// The known name closest to a mistyped one, if any is close.
pub(crate) fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&wrong, name), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
