//! What a caller hears of a sandbox on a cluster.

use std::sync::Arc;

/// What becomes of a sandbox on a cluster. See [`Spec::on_news`](crate::Spec::on_news).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum News {
    /// The cluster is being asked for a node.
    Placing,
    /// It has none for now, for this reason.
    NoRoom(String),
    /// The sandbox is on the node with this name.
    Placed(String),
    /// That node is gone, and the state folder is free for a new sandbox. This comes before any call fails.
    Lost(String),
}

/// Is told each piece of [`News`].
pub type NewsListener = Arc<dyn Fn(News) + Send + Sync>;
