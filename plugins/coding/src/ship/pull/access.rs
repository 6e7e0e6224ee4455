//! What the bot's login may do at a forge, and who it and the people of a job are there.

use threadwright_forge::{Forges, Identity, Project};
use threadwright_host::{Finding, Result};
use threadwright_shelf::{ChangeSet, Repo, Token};

use super::{Plan, project};
use crate::context::Core;
use crate::model::Job;
use crate::ship::report::{Flag, FlagKind};

/// Lets git ask the forges for a token at each command.
pub(crate) fn lend_tokens(core: &Core) -> Result<()> {
    let Some(forges) = core.host.service::<Forges>() else { return Ok(()) };
    core.shelf()?.borrow_tokens(move |url| {
        let forges = forges.clone();
        async move {
            let login = forges.git_login(&url).await.map_err(|error| error.to_string())?;
            let token = login.map(|login| Token::new(url.as_str(), login.user, &login.token));
            token.transpose().map_err(|error| error.to_string())
        }
    });
    Ok(())
}

/// The logins of those who had a say in the job, as far as config links them.
pub(super) fn logins<'a>(project: &'a Project, job: &'a Job) -> impl Iterator<Item = &'a str> {
    job.requesters().iter().filter_map(|person| project.login_of(&person.id))
}

/// Their accounts. Saving a job's work does not wait for a forge, so one that cannot be looked up is left out.
pub(crate) async fn co_authors(core: &Core, job: &Job) -> Vec<Identity> {
    let Ok(Some(project)) = project(core, &job.repo) else { return Vec::new() };
    let mut found = Vec::new();
    for login in logins(&project, job).map(str::to_owned).collect::<Vec<_>>() {
        match project.identity_of(&login).await {
            Ok(identity) => found.extend(identity.filter(|it| !it.email.is_empty())),
            Err(error) => tracing::warn!(login, %error, "a co-author could not be looked up"),
        }
    }
    found
}

/// GitHub refuses a change to a workflow from a token that lacks the permission. Over ssh no token is used.
pub(crate) async fn workflow_flag(
    core: &Core,
    job: &Job,
    changes: &ChangeSet,
    destination: &str,
) -> Option<Flag> {
    let paths =
        changes.files.iter().map(|file| &file.path).filter(|path| path.starts_with(".github/workflows/"));
    let paths: std::collections::BTreeSet<String> = paths.cloned().collect();
    if paths.is_empty() || !destination.starts_with("http") || job.is_reader() {
        return None;
    }
    let project = core.host.service::<Forges>()?.project(destination).ok()??;
    match project.may_change_workflows().await {
        Ok(Some(true)) => None,
        Ok(Some(false)) => Flag::of(FlagKind::WorkflowRefused, paths),
        Ok(None) | Err(_) => Flag::of(FlagKind::WorkflowInDoubt, paths),
    }
}

/// Brings the bot's own fork up to date before a push to it. It returns advice in case the push then fails.
pub(crate) async fn sync_fork(core: &Core, plan: Option<&Plan>) -> Option<String> {
    let plan = plan.filter(|plan| plan.is_own)?;
    let fork = core.host.service::<Forges>()?.project(plan.fork.as_ref()?).ok()??;
    let error = fork.sync_fork(&plan.into).await.err()?;
    Some(format!(
        "The fork {} could not be synced first. Sync it on the forge, then push again. {error}",
        fork.path()
    ))
}

/// For `doctor`.
pub(crate) async fn examine(core: &Core, repo: &Repo) -> Vec<Finding> {
    // A login that cannot be read is the forge plugin's finding.
    let Ok(Some(project)) = project(core, repo.name()) else { return Vec::new() };
    let branch = repo.default_branch();
    let tip = repo.branch_tip(&branch).await.ok().flatten().map(|tip| tip.to_string());
    project.examine(&format!("Forge of {}", repo.name()), &branch, tip.as_deref()).await
}

/// For `doctor`. A forge links no commit to an address that cannot exist, and its rules may refuse one.
pub(crate) async fn examine_identity(core: &Core) -> Option<Finding> {
    let email = core.config().author_email.clone();
    let forges = core.host.service::<Forges>().filter(|_| email.ends_with("@localhost"))?;
    let own = forges.identity().await.ok()??.email;
    let fix = format!(
        "commits are by {email}, whom no forge knows. Set `author_email = \"{own}\"` under `[coding]`."
    );
    Some(Finding::warning("Commits", fix))
}
