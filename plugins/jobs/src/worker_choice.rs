//! Who is to work on a task.

use serde::{Deserialize, Serialize};
use threadwright_host::Call;
use threadwright_worker::agent::Thinking;

/// Who works on a task. What is left out is as the repository's config says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct WorkerChoice {
    /// The name of a `[workers.NAME]`.
    pub worker: Option<String>,
    /// The name of a `[models.NAME]`.
    pub model: Option<String>,
    /// How hard that model thinks.
    pub thinking: Option<Thinking>,
    /// The skills that were named for this task.
    pub skills: Vec<String>,
    /// The skills that the calling agent carries.
    pub carried_skills: Vec<String>,
}

impl WorkerChoice {
    /// An agent [pins](threadwright_host::Invocation::pin) its staff under this name, and the work that its call
    /// starts inherits it.
    pub const PIN: &str = "coding.staff";

    /// The staff that a call inherits, with its own arguments `worker` and `skills` on top.
    pub fn of(call: &Call) -> Self {
        let mut staff =
            call.pinned(Self::PIN).and_then(|pin| Self::deserialize(pin).ok()).unwrap_or_default();
        staff.worker = call.args().text("worker").map(str::to_owned).or(staff.worker);
        let named = call.args().text("skills").unwrap_or_default().split([',', ' ']);
        staff.skills.extend(named.filter(|name| !name.is_empty()).map(str::to_owned));
        staff
    }
}
