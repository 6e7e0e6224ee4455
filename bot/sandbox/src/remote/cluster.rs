//! All that is asked of a cluster. It does the placing, and looks after its nodes.

use async_trait::async_trait;

/// Starts a command somewhere, tells how it is, and stops it.
#[async_trait]
pub trait Cluster: Send + Sync + 'static {
    /// Has the task run once: it is neither restarted nor moved.
    async fn start(&self, task: &Task) -> Result<(), Fault>;

    async fn status(&self, id: &str) -> Result<Status, Fault>;

    /// Ends the task and removes every trace of it. That it is unknown is no error.
    async fn stop(&self, id: &str) -> Result<(), Fault>;

    /// The tasks whose ids start so.
    async fn list(&self, prefix: &str) -> Result<Vec<String>, Fault>;
}

/// One run of `threadwright runner`.
///
/// The cluster adds [`FOLDER`](super::ticket::FOLDER), [`TASKS`](super::ticket::TASKS) and
/// [`NODE`](super::ticket::NODE) to its variables.
pub struct Task {
    /// Lower-case letters, digits and hyphens.
    pub id: String,
    pub env: Vec<(&'static str, String)>,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    /// Nodes to use only if no other has room.
    pub avoid: Vec<String>,
}

pub enum Status {
    /// It is about to be placed, or has been.
    Underway,
    /// No node can take it for now, for this reason.
    NoRoom(String),
    /// Its node went down.
    Lost,
    /// It is over, with these last words.
    Ended(String),
}

#[derive(Debug)]
pub struct Fault {
    pub cause: String,
    pub fix: &'static str,
    /// Whether the same request may work in a moment.
    pub is_passing: bool,
}

impl From<Fault> for crate::Error {
    fn from(Fault { cause, fix, .. }: Fault) -> Self {
        Self::Unavailable { cause, fix: fix.to_owned() }
    }
}
