//! The kinds of risk, and what can be done about one.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a command may do that a person could care about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Risk {
    /// Pushes to a git remote.
    Push,
    /// Acts as another user, or changes system packages, services or the firewall.
    Privileged,
    /// Discards the job's work or history, or data elsewhere.
    Destructive,
    /// Changes another system: publishing, forge writes, deploys.
    External,
    /// Writes outside the workspace and temporary folders.
    Outside,
    /// Cannot be parsed, or runs text that cannot be seen.
    Opaque,
}

impl Risk {
    /// The name used in config and JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Push => "push",
            Self::Privileged => "privileged",
            Self::Destructive => "destructive",
            Self::External => "external",
            Self::Outside => "outside",
            Self::Opaque => "opaque",
        }
    }

    pub(crate) fn default_verdict(self, sandboxed: bool) -> Verdict {
        match self {
            Self::Push | Self::Privileged if sandboxed => Verdict::Deny,
            Self::Outside | Self::Opaque if sandboxed => Verdict::Allow,
            _ => Verdict::Ask,
        }
    }

    /// What a refused worker should do in its place.
    pub(crate) fn alternative(self) -> &'static str {
        match self {
            Self::Push => {
                "commit your work instead, and the bot will make a report from which a person can push it"
            }
            Self::Privileged => {
                "install at user level instead (in the workspace or your home folder), or ask the operator"
            }
            Self::Destructive => "keep the data instead, and say what you think should be discarded",
            Self::External => "say what should be changed there instead, so that a person can do it",
            Self::Outside => "use the workspace or /tmp instead",
            Self::Opaque => "write the command out plainly instead",
        }
    }
}

/// What happens to a call. Ordered by strictness: allow < ask < deny.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It runs.
    Allow,
    /// It waits for a person's answer.
    Ask,
    /// It is refused.
    Deny,
}

impl Verdict {
    /// The name used in config and JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
