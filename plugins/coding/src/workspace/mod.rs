//! A sandbox made ready for one repository: its variables, files, services, network and git.

pub(crate) mod cleanup;
mod conditions;
mod git;
pub(crate) mod recipe;
pub(crate) mod snapshot;
pub(crate) mod step;
mod steps;
mod submodules;
pub(crate) mod toolchains;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use threadwright_shelf::{JobRepo, Repo};
use threadwright_toolchains::Provided;
use threadwright_worker::sandbox::{Command, Gatekeeper, Process, RegistryCredential, Sandbox, Spec};

pub(crate) use steps::Replayed;

use crate::config::{RepoConfig, Service};
use crate::context::Core;
use crate::model::{Failure, Job};
use crate::workspace::recipe::RepoEnvironment;
use threadwright_jobs::Kit;

const SERVICE_WAIT: Duration = Duration::from_secs(120);
const LARGEST_PRIVATE_FILE: u64 = 16 << 20;

pub(crate) struct Checkout {
    pub sandbox: Sandbox,
    pub commits: JobRepo,
    pub config: Arc<RepoConfig>,
    pub toolchains: Provided,
    pub kit: Kit,
    core: Core,
    folder: PathBuf,
    services: Mutex<Vec<Process>>,
}

fn with_mirror(repo: &Repo, folder: &Path) -> Spec {
    git::mount_mirror(Spec::new(folder).checkout_name(repo.name().name()), repo)
}

/// A sandbox with what git needs, and no network or grants.
pub(crate) async fn describe_bare(core: &Core, job: &Job, folder: &Path) -> Result<Spec, Failure> {
    Ok(with_git(core, &core.commits_of(job).await?, folder))
}

pub(crate) fn with_git(core: &Core, commits: &JobRepo, folder: &Path) -> Spec {
    let coding = core.config();
    let identity = ["AUTHOR", "COMMITTER"].into_iter().flat_map(|role| {
        [
            (format!("GIT_{role}_NAME"), &coding.author_name),
            (format!("GIT_{role}_EMAIL"), &coding.author_email),
        ]
    });
    git::mount_job(with_mirror(commits.repo(), folder), commits).envs(identity).envs([
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_EDITOR", "true"),
        ("GIT_PAGER", "cat"),
        // So that a check also works for a worker or a proof. The host's own runs get a folder each.
        ("THREADWRIGHT_REPORTS", "/tmp"),
    ])
}

/// The sandbox of a job's workspace or of its checks, described but not started.
pub(crate) async fn describe(
    core: &Core,
    job: &Job,
    folder: &Path,
    gatekeeper: Arc<dyn Gatekeeper>,
) -> Result<Spec, Failure> {
    let bare = describe_bare(core, job, folder).await?;
    let config = core.sandbox_config(job);
    let mut spec = bare.network(gatekeeper).envs(config.env.clone());
    for (inside, host, port) in config.forward.values().filter_map(|forward| forward.route()) {
        spec = spec.forward(inside, host, port);
    }
    for registry in &config.registries {
        let Some(source) = registry.source() else { continue };
        let token = core.host.secret(&format!("the token for {}", registry.url), &source)?;
        let mut credential = RegistryCredential::new(&registry.url, token)?;
        if let Some(name) = &registry.username {
            credential = credential.username(name)?;
        }
        if let Some(scope) = &registry.npm_scope {
            credential = credential.npm_scope(scope)?;
        }
        if let Some(name) = &registry.cargo_registry {
            credential = credential.cargo_registry(name)?;
        }
        spec = spec.registry_credential(credential);
    }
    Ok(spec)
}

impl Checkout {
    /// Starts one of a job's sandboxes, with its repository's toolchains and variables.
    pub async fn start(core: &Core, job: &Job, spec: Spec) -> Result<Self, Failure> {
        let recipe = RepoEnvironment::of(core, &job.repo).await?;
        let config = recipe.added_to(&core.sandbox_config(job));
        let toolchains = toolchains::at_hand(core, &recipe.toolchains).await?;
        let spec = spec.envs(recipe.env);
        let spec = match core.queue.live(job.id) {
            Some(live) => live.follow(spec),
            None => spec,
        };
        let commits = core.commits_of(job).await?;
        Self::launch(core, spec, commits, core.job_folder(job.id), config, toolchains).await
    }

    /// Starts a sandbox with these toolchains. `folder` is the host's, for files on their way in or out.
    pub async fn launch(
        core: &Core,
        spec: Spec,
        commits: JobRepo,
        folder: PathBuf,
        config: RepoConfig,
        toolchains: Provided,
    ) -> Result<Self, Failure> {
        Ok(Self {
            sandbox: core.crew()?.sandboxes().start(toolchains.add_to(spec)).await?,
            commits,
            config: Arc::new(config),
            toolchains,
            core: core.clone(),
            folder,
            services: Mutex::default(),
            kit: Kit::default(),
        })
    }

    pub fn with_kit(self, kit: Kit) -> Self {
        Self { kit, ..self }
    }

    /// Copies in the files that config gives this repository.
    pub async fn place_files(&self, job: &Job) -> Result<(), Failure> {
        for (inside, source) in &self.config.files {
            let source = self.core.host.config().resolve(source);
            crate::config::secrets::learn_file(&self.core.host, &source);
            self.sandbox.copy_in(&source, inside, LARGEST_PRIVATE_FILE).await.map_err(|error| {
                Failure::new(format!(
                    "`{inside}`, under `files` in the config, could not be put in place. {error}"
                ))
            })?;
        }
        if !self.config.files.is_empty() {
            self.steps(job).hide_private_files().await?;
        }
        Ok(())
    }

    /// Starts each service and waits until it is ready. They end with the sandbox.
    pub async fn start_services(&self) -> Result<(), Failure> {
        for service in &self.config.services {
            let script = format!("exec >&2\n{}", service.run);
            let process = self.sandbox.spawn(Command::bash(script).output_limit(8_000)).await?;
            let ready = tokio::time::timeout(SERVICE_WAIT, self.until_ready(service, &process)).await;
            let why = match ready {
                Ok(Ok(None)) => {
                    self.services.lock().push(process);
                    continue;
                }
                Ok(Ok(Some(exit))) => format!("ended before it was ready ({exit})"),
                Ok(Err(failure)) => return Err(failure),
                Err(_) => "was not ready within two minutes".to_owned(),
            };
            let name = crate::words::first_line(&self.core.redact(&service.run), 60);
            let why = format!("The service `{name}` {why}. Check `services` in the config.");
            return Err(Failure::with_output(why, process.stderr().text()));
        }
        Ok(())
    }

    /// `None` once the service is ready, or else how it failed. One that goes into the background is fine.
    async fn until_ready(&self, service: &Service, process: &Process) -> Result<Option<String>, Failure> {
        let Some(ready) = &service.ready else { return Ok(None) };
        while !self.sandbox.run(Command::bash(ready).output_limit(0)).await?.success() {
            match tokio::time::timeout(Duration::from_millis(100), process.wait()).await {
                Ok(exit) if !exit.as_ref().is_ok_and(|exit| exit.success()) => {
                    return Ok(Some(exit?.to_string()));
                }
                Ok(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                Err(_) => {}
            }
        }
        Ok(None)
    }

    /// A file of the host's, for something on its way out.
    fn transfer_file(&self) -> PathBuf {
        self.folder.join("transfer")
    }
}
