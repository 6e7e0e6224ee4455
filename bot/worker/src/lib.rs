//! A worker on one assignment in one sandbox, behind the holds. It knows no chat surface or store: whoever
//! gives an [`Assignment`] also gives a [`Supervisor`], which keeps the transcript and asks people.

mod acp;
mod assignment;
mod crew;
mod guides;
mod host_tool;
mod output;
mod supervisor;
mod tools;

pub use acp::{
    Agent, AgentBrief, AgentConfig, AgentFailure, Agents, ResolvedAgent, RetryableFailure, SectionError,
};
pub use assignment::{Assignment, Brief, Ran};
pub use crew::Crew;
pub use guides::root_guides;
pub use host_tool::HostTool;
pub use supervisor::{HeldCall, Secret, Supervisor};
pub use threadwright_agent as agent;
pub use threadwright_policy as policy;
pub use threadwright_sandbox as sandbox;
