//! Outside agents that speak the Agent Client Protocol. One runs inside the sandbox, and reaches its model and the
//! host's tools through one loopback port.

mod activity;
mod config;
mod conversation;
mod failure;
mod follower;
mod hire;
mod holds;
mod install;
mod journal;
mod login;
mod mcp;
mod port;
mod presets;
mod protocol;
mod renewal;
mod session;
mod stretch;

pub use config::{Agent, AgentConfig, Agents, SectionError};
pub use failure::{AgentFailure, Setback};
pub use hire::Hire;
pub use stretch::AgentBrief;
