//! What all parts of the plugin share, and who may see and decide what.

use std::sync::Arc;

use serde_json::json;
use threadwright_forge::{Forges, Project};
pub(crate) use threadwright_host::words::shorten;
use threadwright_host::{
    Access, Arg, Call, Caller, Error, Host, Registry, Result, Service, Settings, Suggestion, Via,
    reveal_hidden,
};
use threadwright_jobs::Jobs;
use threadwright_worker::Crew;

use crate::config::KnowledgeConfig;
use crate::entries::{Repo, Scope};

#[derive(Clone)]
pub(crate) struct Core {
    pub host: Host,
    parts: Arc<Parts>,
}

struct Parts {
    settings: Settings<KnowledgeConfig>,
    jobs: Service<Jobs>,
    crew: Service<Crew>,
    /// Held while the script library's folder is written.
    library: tokio::sync::Mutex<()>,
}

impl Core {
    pub fn new(registry: &mut Registry, settings: Settings<KnowledgeConfig>) -> Self {
        let jobs = registry.require();
        let crew = registry.require();
        let parts = Arc::new(Parts { settings, jobs, crew, library: Default::default() });
        Self { host: registry.host().clone(), parts }
    }

    pub fn config(&self) -> Arc<KnowledgeConfig> {
        self.parts.settings.get()
    }

    pub fn jobs(&self) -> Result<Arc<Jobs>> {
        self.parts.jobs.get()
    }

    pub fn crew(&self) -> Result<Arc<Crew>> {
        self.parts.crew.get()
    }

    pub async fn lock_library(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.parts.library.lock().await
    }

    /// Text as it may be stored: without secrets, and with nothing that a model would read and a person miss.
    pub fn clean(&self, text: &str) -> String {
        let text = text.replace("\r\n", "\n").replace(|c: char| c.is_whitespace() && !c.is_ascii(), " ");
        reveal_hidden(self.host.redactor().redact(&text).trim())
    }

    /// The repository that has this name now.
    pub fn repo(&self, name: &str) -> Result<Repo> {
        Ok(Repo { upstream: self.jobs()?.upstream(name)?, name: name.to_lowercase() })
    }

    pub fn is_on_shelf(&self, repo: &Repo) -> bool {
        self.repo(&repo.name).is_ok_and(|current| current == *repo)
    }

    pub fn project(&self, repo: &Repo) -> Result<Option<Project>> {
        self.host.service::<Forges>().map_or(Ok(None), |forges| Ok(forges.project(&repo.upstream)?))
    }

    /// Whoever may list a repository's jobs from where they are may see what those jobs learnt.
    pub async fn may_see(&self, caller: &Caller, repo: &Repo) -> bool {
        self.is_on_shelf(repo) && self.host.permits(caller, "job_list", &json!({ "repo": repo.name })).await
    }

    pub async fn may_read(&self, caller: &Caller, scope: &Scope) -> bool {
        let repo = match scope {
            Scope::Memory { person, .. } if *person != caller.person.id => return false,
            Scope::Repo(repo) | Scope::Memory { about: Some(repo), .. } => repo,
            _ => return true,
        };
        self.may_see(caller, repo).await
    }

    /// The repository of this name, if the caller may see it.
    pub async fn visible_repo(&self, caller: &Caller, name: &str) -> Result<Repo> {
        if !self.host.permits(caller, "job_list", &json!({ "repo": name })).await {
            return Err(Error::user(format!(
                "You cannot see the jobs of `{name}` from here, so you cannot see what they learnt either. \
                 `job_list` says why."
            )));
        }
        self.repo(name)
    }

    /// For commands that only read: also open to those who have a part in the repository.
    pub async fn watchers(self, call: Call) -> Result<Access> {
        self.jobs()?.access(call).await
    }

    /// `extra` is offered beside the repositories that the caller may see.
    pub fn repo_arg(&self, description: &str, extra: Option<&'static str>) -> Arg {
        let core = self.clone();
        Arg::text("repo", description).suggest(move |call, typed| {
            let core = core.clone();
            async move {
                let mut names: Vec<String> = extra.into_iter().map(str::to_owned).collect();
                for name in core.jobs()?.repos()? {
                    names.extend(core.visible_repo(call.caller(), &name).await.ok().map(|_| name));
                }
                names.retain(|name| name.to_lowercase().contains(&typed.to_lowercase()));
                Ok(names.iter().map(|name| Suggestion::new(name, name)).collect())
            }
        })
    }
}

/// Refuses a call that no person is behind at this moment. A job's result could otherwise have an agent keep it.
pub(crate) async fn needs_speaker(call: Call) -> Result<Call> {
    match call.caller().via {
        Via::Live | Via::Agent => Ok(call),
        _ => Err(Error::user(format!(
            "`{}` runs only when a person asks for it, not from a schedule or a job's result. Ask a person to run it.",
            call.command()
        ))),
    }
}

pub(crate) fn one_line(text: &str, most: usize) -> String {
    shorten(&threadwright_host::words::one_line(text), most)
}
