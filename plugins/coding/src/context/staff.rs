//! Finds the worker and the model that a job's staff names.

use std::sync::Arc;

use serde::Deserialize;
use threadwright_host::{Arg, Call, Error, Result, Suggestion};
use threadwright_shelf::RepoName;
use threadwright_worker::agent::{Model, Models};
use threadwright_worker::{Crew, Hire};

use crate::config::BUILT_IN;
use crate::context::Core;
use crate::model::{Job, Staff};

impl Staff {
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

    /// Who works, ready to start. The error says what keeps them from it.
    pub(crate) fn hire(&self, core: &Core, repo: &RepoName) -> Result<Worker> {
        let (crew, config, coding) = (core.crew()?, core.repo_config(repo), core.config());
        let (agents, models) = (crew.agents(), crew.models());
        let model = self.model.as_deref().or(config.model.as_deref()).unwrap_or(Models::DEFAULT);
        let agent = match self.worker.as_deref().or(config.worker.as_deref()).or(coding.worker.as_deref()) {
            Some(BUILT_IN) => None,
            Some(name) => Some(agents.get(name).ok_or_else(|| {
                let known = names(&crew).join(", ");
                Error::user(format!("The config has no `[workers.{name}]`. Add it, or use one of: {known}."))
            })?),
            None => agents.stand_in().filter(|_| models.names().next().is_none()),
        };
        Ok(match agent {
            Some(agent) => Worker::Outside(agent.hire(models, model).map_err(Error::user)?),
            None => Worker::BuiltIn(models.get(model).map_err(Error::user)?.thinking(self.thinking)),
        })
    }

    /// Fails, with the fix, if they cannot work in this repository.
    pub(crate) fn check(&self, core: &Core, repo: &RepoName) -> Result<()> {
        self.hire(core, repo).map(drop)
    }
}

pub(crate) enum Worker {
    BuiltIn(Model),
    Outside(Hire),
}

impl Worker {
    /// The job's worker. A login is a person's own, so a stranger's code never runs beside one or on one.
    pub fn of(core: &Core, job: &Job) -> Result<Self> {
        match job.worker.staff.hire(core, &job.repo)? {
            Self::Outside(hire) if job.is_untrusted && hire.agent().has_login() => Err(Error::user(format!(
                "This is a stranger's code, so worker `{}` may not use its login on it. Start it again with a \
                 `worker` that has a model's key.",
                hire.agent().name()
            ))),
            worker => Ok(worker),
        }
    }
}

fn names(crew: &Crew) -> Vec<&str> {
    crew.agents().iter().map(|agent| agent.name()).chain([BUILT_IN]).collect()
}

pub(crate) fn worker_arg(core: &Core) -> Arg {
    let core = core.clone();
    Arg::text("worker", "The agent to use, from `[workers]` in the config").optional().suggest(
        move |_, typed| {
            let offer = |crew: Arc<Crew>| {
                let fitting = names(&crew)
                    .into_iter()
                    .filter(|name| name.to_lowercase().contains(&typed.to_lowercase()));
                fitting.map(|name| Suggestion::new(name, name)).collect()
            };
            std::future::ready(core.crew().map(offer))
        },
    )
}
