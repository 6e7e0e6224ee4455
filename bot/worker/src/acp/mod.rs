//! Outside agents that speak the Agent Client Protocol. One runs inside the sandbox, and reaches its model and the
//! host's tools through one loopback port.

mod activity;
mod config;
mod conversation;
mod failure;
mod follower;
mod holds;
mod install;
mod journal;
mod login;
mod mcp;
mod port;
mod presets;
mod protocol;
mod renewal;
mod resolved;
mod session;
mod stretch;

pub use config::{Agent, AgentConfig, Agents, SectionError};
pub use failure::{AgentFailure, RetryableFailure};
pub use resolved::ResolvedAgent;
pub use stretch::AgentBrief;
