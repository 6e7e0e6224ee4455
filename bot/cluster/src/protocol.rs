//! What the host asks of a runner, each order on a channel of its own. A runner asks nothing.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use threadwright_sandbox::Limit;
use threadwright_sandbox::remote::{HelperInfo, LaunchSettings};

use crate::digest::Digest;

/// Both ends must have the same. The number changes with any change to the orders, the replies, what they carry, or
/// the layers.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/3");

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The first, with the node's cache folder and its size. Answered by `Done`.
    Begin { lost_after: Duration, cache: Option<(OsString, u64)> },
    /// Answered by `Done`.
    Ping,
    /// Followed by layers, and answered by `Done`. They go to a mount, or else to the state folder.
    Apply { mount: Option<usize> },
    /// A large file of a mount. Answered by `Done`, or by `NotCached`, which asks for its contents first.
    Offer { mount: usize, path: OsString, mode: u32, digest: Digest },
    /// Answered by `Launched`. Then the channel is the helper's stream.
    Launch(LaunchSettings),
    /// Answered by `Done` if nothing has changed, or else by `Layer` and its data. The host holds `stored` bytes.
    Checkpoint { stored: u64 },
    /// Answered by `Stopped`, once every process is gone.
    Stop,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    NotCached,
    Launched(HelperInfo),
    /// A whole layer replaces all before it.
    Layer {
        is_whole: bool,
    },
    Stopped {
        limit: Option<Limit>,
        last_output: Option<String>,
    },
}
