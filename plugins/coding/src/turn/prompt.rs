//! What the model is told before it starts.

use rusqlite::{OptionalExtension, params};
use threadwright_worker::root_guides;

use super::surroundings;
use crate::context::Core;
use crate::model::{Failure, Job};
use crate::workspace::Checkout;
use crate::workspace::recipe::RepoEnvironment;

/// The job's standing prompt. It is written once, since any change to it would lose the provider's cache.
pub(super) async fn standing(core: &Core, checkout: &Checkout, job: &Job) -> Result<String, Failure> {
    let id = job.id;
    let query = "SELECT prompt FROM job_prompts WHERE job = ?";
    if let Some(prompt) =
        core.host.read(move |sql| Ok(sql.query_row(query, [id], |row| row.get(0)).optional()?)).await?
    {
        return Ok(prompt);
    }
    let prompt = core.redact(&compose(core, checkout, job).await?);
    let stored = prompt.clone();
    let insert = "INSERT OR REPLACE INTO job_prompts VALUES (?, ?)";
    core.host.write_retrying(move |tx| Ok(tx.execute(insert, params![id, stored])?)).await?;
    Ok(prompt)
}

/// What the worker is, then facts about this job, what extensions add, and the repository's own guides.
async fn compose(core: &Core, checkout: &Checkout, job: &Job) -> Result<String, Failure> {
    if job.is_review() {
        // The repository's guides are left out, since the change under review may have written them.
        return Ok(include_str!("reviewer.md").to_owned());
    }
    let mut prompt = match job.is_reader() {
        true => include_str!("reader.md").trim().to_owned(),
        false => core.config().prompt.as_deref().unwrap_or(include_str!("prompt.md")).trim().to_owned(),
    };
    if let Some(terms) = job.terms() {
        prompt += &format!("\n\n{}", super::answer::how_to_answer(terms));
    }
    prompt +=
        &format!("\n\nThe repository is {}, in {}.", job.repo, checkout.sandbox.workspace_path().display());
    let recipe = if job.is_reader() {
        RepoEnvironment::default()
    } else {
        RepoEnvironment::of(core, &job.repo).await?
    };
    if let Some(setup) = &recipe.setup {
        prompt += &format!("\nSetup has been run: `{setup}`");
    }
    for check in &recipe.checks {
        prompt += &format!("\nThe host will check your commits with: `{}`", check.run);
    }
    for service in checkout.config.services.iter().filter(|_| !job.is_reader()) {
        prompt += &format!("\nThis service is running: `{}`", service.run);
    }
    if !checkout.config.files.is_empty() {
        let files: Vec<_> = checkout.config.files.keys().map(String::as_str).collect();
        prompt += &format!("\nNever commit these private files: {}", files.join(", "));
    }
    if !job.is_reader() {
        let toolchains: Vec<_> = checkout.toolchains.tools.iter().map(ToString::to_string).collect();
        prompt += &surroundings::describe(&checkout.sandbox, &toolchains, job.own_thread().is_some()).await;
    }
    if let Some(base) = job.target.as_ref().and_then(|target| target.base) {
        prompt += "\n\nRecent commit subjects:";
        for commit in checkout.commits.latest_commits(base, 8).await? {
            prompt += &format!("\n{}", crate::words::first_line(&commit.subject, 100));
        }
    }
    for section in &checkout.kit.prompt {
        prompt += &format!("\n\n{}", section.trim());
    }
    let crew = core.crew()?;
    prompt += &root_guides(&crew, &checkout.sandbox).await;
    Ok(prompt)
}
