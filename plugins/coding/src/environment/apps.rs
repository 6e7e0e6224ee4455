//! The [`AppService`]: a job's web app, run for people to try.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use threadwright_host::{Error, Result};
use threadwright_jobs::{App, AppService, AppVersion, Stream};
use threadwright_worker::agent::Image;
use threadwright_worker::sandbox::Process;

use crate::context::Core;
use crate::evidence::clean::CleanCheckout;
use crate::evidence::preview::app;
use crate::model::{Failure, Refusal};
use crate::store::pictures;
use crate::words;
use crate::workspace::cleanup;
use crate::workspace::recipe::RepoEnvironment;

pub(super) struct Apps {
    core: Core,
    started: AtomicU64,
}

impl Apps {
    pub fn new(core: &Core) -> Self {
        Self { core: core.clone(), started: AtomicU64::default() }
    }
}

/// Removes what a crash or a shutdown left of apps.
pub(super) async fn clear_all(core: Core) -> Result<()> {
    cleanup::remove(&core.host.data_dir().join("apps")).await;
    Ok(())
}

fn explained(failure: Failure) -> Error {
    let end = failure.output.map(|output| words::last_lines(&output, 8)).unwrap_or_default();
    Error::user(format!("The app did not start. {}\n{end}", failure.why).trim_end())
}

#[async_trait]
impl AppService for Apps {
    async fn version(&self, job: i64) -> Result<AppVersion> {
        let job = self.core.job(job).await?;
        let Some(preview) = RepoEnvironment::of(&self.core, &job.repo).await?.preview else {
            return Err(Error::user(format!(
                "{} has no web app that the bot knows of. `repo_prepare` looks for one, \
                 or set `preview` in the config.",
                job.repo
            )));
        };
        let span = job.saved().ok_or_else(|| job.explain(Refusal::NothingToShip))?;
        let first_page = preview.paths.into_iter().next().unwrap_or_else(|| "/".to_owned());
        Ok(AppVersion { job: job.id, sha: span.tip, port: preview.port, first_page })
    }

    async fn start(&self, version: &AppVersion) -> Result<Box<dyn App>> {
        let core = &self.core;
        if self.version(version.job).await? != *version {
            return Err(Error::user("The job or its app has changed since. `job_preview` gives a new link."));
        }
        core.host.check_disk()?;
        let job = core.job(version.job).await?;
        let span = job.saved().filter(|span| span.tip == version.sha).ok_or(Error::NotRunning)?;
        let job = job.based_on(span.base);
        let recipe = RepoEnvironment::of(core, &job.repo).await?;
        let preview = recipe.preview.as_ref().ok_or(Error::NotRunning)?;
        let folder = core.host.data_dir().join("apps");
        tokio::fs::create_dir_all(&folder).await?;
        let folder = folder.join(self.started.fetch_add(1, Ordering::Relaxed).to_string());
        let start = async {
            let clean = CleanCheckout::start_quiet(core, &job, Some(span), &recipe, folder).await?;
            let mut running =
                Running { core: core.clone(), clean: Arc::new(clean), port: version.port, server: None };
            running.server = Some(app::set_up_and_serve(core, &running.clean, &recipe, preview).await?);
            Ok(running)
        };
        Ok(Box::new(Box::pin(start).await.map_err(explained)?))
    }

    async fn picture(&self, job: i64, id: i64) -> Result<Option<(&'static str, Vec<u8>)>> {
        let bytes = self.core.host.read(move |sql| pictures::bytes(sql, job, id)).await?;
        Ok(bytes.and_then(|bytes| Some((Image::media_type_of(&bytes)?, bytes))))
    }
}

struct Running {
    core: Core,
    clean: Arc<CleanCheckout>,
    port: u16,
    server: Option<Process>,
}

#[async_trait]
impl App for Running {
    async fn connect(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(self.clean.checkout.sandbox.connect(self.port).await.map_err(Error::user)?))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let clean = Arc::clone(&self.clean);
        self.core.host.spawn(async move { clean.remove().await });
    }
}
