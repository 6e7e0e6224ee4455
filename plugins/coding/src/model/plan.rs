//! What a worker means to do, and whether a person has agreed to it.

use serde::{Deserialize, Serialize};
use threadwright_host::Person;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub summary: String,
    /// Files, folders and globs, from the repository's root.
    pub paths: Vec<String>,
    pub tests: Option<String>,
}

impl Plan {
    /// What a worker proposes one with.
    pub const TOOL: &str = "propose_plan";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ApprovedPlan {
    pub plan: Plan,
    pub by: Person,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Planning {
    /// Whether its worker may write only once a plan is approved.
    pub is_required: bool,
    /// How many plans it has had, which tells their cards apart.
    pub(super) proposals: u32,
    pub(super) proposed: Option<Plan>,
    pub(super) approved: Option<ApprovedPlan>,
}

impl super::Job {
    /// Whether this turn's worker must still be kept from writing.
    pub fn is_planning(&self) -> bool {
        self.planning.is_required && self.planning.approved.is_none() && self.turn.needs_worker()
    }

    /// The plan that this turn waits for an answer to, with its number.
    pub fn proposed_plan(&self) -> Option<(u32, &Plan)> {
        let plan = self.planning.proposed.as_ref().filter(|_| self.turn.needs_worker())?;
        Some((self.planning.proposals, plan))
    }

    pub fn approved_plan(&self) -> Option<&ApprovedPlan> {
        self.planning.approved.as_ref()
    }
}
