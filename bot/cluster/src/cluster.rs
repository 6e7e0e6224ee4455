//! All that is asked of a cluster. It does the placing, and looks after its nodes.

use async_trait::async_trait;

/// A folder of the task's own, which the cluster removes should the runner be killed.
pub const TASK_FOLDER_VARIABLE: &str = "THREADWRIGHT_RUNNER_FOLDER";
/// The folder that holds all of the node's tasks, which no sandbox may see.
pub const ALL_TASKS_VARIABLE: &str = "THREADWRIGHT_RUNNER_TASKS";
/// The node's name.
pub const NODE_VARIABLE: &str = "THREADWRIGHT_RUNNER_NODE";

/// Starts a command somewhere, tells how it is, and stops it.
#[async_trait]
pub trait Cluster: Send + Sync + 'static {
    /// Has the task run once: it is neither restarted nor moved.
    async fn start(&self, task: &Task) -> Result<(), ClusterError>;

    async fn status(&self, id: &str) -> Result<Status, ClusterError>;

    /// Ends the task and removes every trace of it. That it is unknown is no error.
    async fn stop(&self, id: &str) -> Result<(), ClusterError>;

    /// The tasks whose ids start so.
    async fn list(&self, prefix: &str) -> Result<Vec<String>, ClusterError>;
}

/// One run of `threadwright runner`.
///
/// The cluster adds [`TASK_FOLDER_VARIABLE`], [`ALL_TASKS_VARIABLE`] and [`NODE_VARIABLE`] to its variables.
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
    /// It is over, and this is its last output.
    Ended(String),
}

#[derive(Debug)]
pub struct ClusterError {
    pub cause: String,
    pub fix: &'static str,
    /// Whether the same request may work in a moment.
    pub is_temporary: bool,
}

impl From<ClusterError> for threadwright_sandbox::Error {
    fn from(ClusterError { cause, fix, .. }: ClusterError) -> Self {
        Self::Unavailable { cause, fix: fix.to_owned() }
    }
}
