//! Finds the worker and the model that a job's staff names.

use std::sync::Arc;

use threadwright_host::{Arg, Error, Result, Suggestion};
use threadwright_shelf::RepoName;
use threadwright_worker::agent::{Model, Models};
use threadwright_worker::{Crew, ResolvedAgent};

use crate::config::BUILT_IN;
use crate::context::Core;
use crate::model::{Job, WorkerChoice};

impl Core {
    /// Who works, ready to start. The error says what keeps them from it.
    pub(crate) fn worker(&self, choice: &WorkerChoice, repo: &RepoName) -> Result<Worker> {
        let crew = self.crew()?;
        let config = self.repo_config(repo);
        let coding = self.config();
        let agents = crew.agents();
        let models = crew.models();
        let model = choice.model.as_deref().or(config.model.as_deref()).unwrap_or(Models::DEFAULT);
        let agent = match choice.worker.as_deref().or(config.worker.as_deref()).or(coding.worker.as_deref()) {
            Some(BUILT_IN) => None,
            Some(name) => Some(agents.get(name).ok_or_else(|| {
                let known = names(&crew).join(", ");
                Error::user(format!("The config has no `[workers.{name}]`. Add it, or use one of: {known}."))
            })?),
            None => agents.stand_in().filter(|_| models.names().next().is_none()),
        };
        Ok(match agent {
            Some(agent) => Worker::Outside(agent.resolve(models, model).map_err(Error::user)?),
            None => Worker::BuiltIn(models.get(model).map_err(Error::user)?.thinking(choice.thinking)),
        })
    }

    /// Fails, with the fix, if they cannot work in this repository.
    pub(crate) fn check_worker(&self, choice: &WorkerChoice, repo: &RepoName) -> Result<()> {
        self.worker(choice, repo).map(drop)
    }
}

pub(crate) enum Worker {
    BuiltIn(Model),
    Outside(ResolvedAgent),
}

impl Worker {
    /// The job's worker. A login is a person's own, so a stranger's code never runs beside one or on one.
    pub fn of(core: &Core, job: &Job) -> Result<Self> {
        match core.worker(&job.worker.staff, &job.repo)? {
            Self::Outside(resolved) if job.is_untrusted && resolved.agent().has_login() => {
                Err(Error::user(format!(
                    "This is a stranger's code, so worker `{}` may not use its login on it. Start it again with a \
                 `worker` that has a model's key.",
                    resolved.agent().name()
                )))
            }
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
