//! What the model is told before it starts.

use crate::core::Core;
use crate::job::{Failure, Job, Work};
use crate::recipe::Recipe;
use crate::site::Site;

const GUIDES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const LONGEST_GUIDE: u64 = 40_000;

/// The standing prompt, then facts about this job, then the repository's own guide.
pub(super) async fn standing(core: &Core, site: &Site, job: &Job) -> Result<String, Failure> {
    let mut prompt = core.config().prompt.as_deref().unwrap_or(include_str!("prompt.md")).trim().to_owned();
    prompt += &format!("\n\nThe repository is {}, in {}.", job.repo, site.sandbox.workspace_path().display());
    let recipe = Recipe::of(core, &job.repo).await?;
    if let Some(setup) = &recipe.setup {
        prompt += &format!("\nSetup has been run: `{setup}`");
    }
    for check in &recipe.checks {
        prompt += &format!("\nThe host will check your commits with: `{}`", check.run);
    }
    for service in &site.config.services {
        prompt += &format!("\nThis service is running: `{}`", service.run);
    }
    if !site.config.files.is_empty() {
        let files: Vec<_> = site.config.files.keys().map(String::as_str).collect();
        prompt += &format!("\nNever commit these private files: {}", files.join(", "));
    }
    if let Some(base) = job.target.as_ref().and_then(|target| target.base) {
        let subjects = site.git(job, "subjects", &[&base.to_string()]).await?;
        prompt += &format!("\n\nRecent commit subjects:\n{}", subjects.trim_end());
    }
    for name in GUIDES {
        if let Ok(guide) = site.sandbox.read_file(name, LONGEST_GUIDE).await {
            let cut = if guide.is_truncated() { "\n[cut; read the file for the rest]" } else { "" };
            let text = String::from_utf8_lossy(&guide.bytes);
            prompt += &format!(
                "\n\nThe repository's {name}, to follow where it does not go against the above:\n\n{text}{cut}"
            );
            break;
        }
    }
    Ok(prompt)
}

/// The first message of the transcript.
pub(crate) fn task(job: &Job) -> String {
    match &job.work {
        Work::Task { text } => [Some(text), job.material.as_ref()]
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join("\n\n"),
        Work::Command { command, .. } => {
            format!("This job began by running a command in the workspace:\n{command}")
        }
        Work::Adopted { .. } => "This job holds a person's unpushed commits.".to_owned(),
        Work::Stack { .. } => "This job stacks the commits of several finished jobs.".to_owned(),
        Work::Revert { part } => format!("This job reverts the commits of job {}.", part.job),
    }
}
