//! The plugin's part of `threadwright doctor`: git, and each repository's remote and toolchains.

use futures::StreamExt;
use threadwright_host::{Error, Finding, Result};
use threadwright_shelf::{Repo, RepoName};
use threadwright_worker::sandbox::Backend;

use crate::context::Core;
use crate::environment;
use crate::ship::pull::access;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::toolchains;

const AT_ONCE: usize = 8;

pub(crate) async fn examine(core: Core) -> Result<Vec<Finding>> {
    // Opening a shelf tries git and the push guard. With none yet, it is done on one that is thrown away.
    let real = core.host.data_dir().join("shelf");
    let spare = tempfile::tempdir()?;
    if let Err(error) = core.open_shelf_in(if real.exists() { &real } else { spare.path() }).await {
        return Ok(vec![Finding::failure("Git", error)]);
    }
    let mut findings =
        vec![Finding::of("Git", access::lend_tokens(&core).map(|()| "it runs, and so does the push guard"))];
    findings.extend(examine_overlays(&core).await?);
    let shelf = core.shelf()?;
    findings.extend(shelf.verify().await.into_iter().map(|error| Finding::failure("Mirror", error)));
    let remotes: Vec<_> = shelf.list().into_iter().map(examine_remote).collect();
    findings.extend(futures::stream::iter(remotes).buffered(AT_ONCE).collect::<Vec<_>>().await);
    for repo in shelf.list() {
        findings.extend(access::examine(&core, &repo).await);
        findings.extend(examine_toolchains(&core, repo.name()).await);
    }
    findings.extend(access::examine_identity(&core).await);

    let config = core.config();
    let is_coming = |name: &RepoName| config.adopt.iter().any(|adoption| adoption.repo == *name);
    for name in config.repos.keys().filter(|name| shelf.get(name).is_err() && !is_coming(name)) {
        let fix = "the config names it, but it is not on the shelf. `repo_add` adds it.";
        findings.push(Finding::warning(format!("Remote {name}"), fix));
    }
    Ok(findings)
}

/// Says so if sandboxes work, but only on copies of a snapshot.
async fn examine_overlays(core: &Core) -> Result<Option<Finding>> {
    let crew = core.crew()?;
    let sandboxes = crew.sandboxes();
    if sandboxes.backend() != Backend::Bubblewrap || sandboxes.check().await.is_err() {
        return Ok(None);
    }
    // The answer depends on the disk, but this must not make the data folder.
    let trial = tempfile::tempdir_in(core.host.data_dir()).or_else(|_| tempfile::tempdir())?;
    let note = |why| {
        format!(
            "each job gets a copy, which takes more time and disk than an overlay. \
             docs/reference/snapshots.md says what overlays need. {why}"
        )
    };
    Ok(sandboxes
        .snapshots(trial.path())
        .why_no_overlays()
        .await
        .map(|why| Finding::ok("Snapshots", note(why))))
}

/// What an owner accepted or configured, or with neither, what the repository's files ask for.
async fn examine_toolchains(core: &Core, name: &RepoName) -> Vec<Finding> {
    let subject = format!("Toolchains of {name}");
    let look = async {
        let config = core.repo_config(name);
        let mut recipe =
            core.host.read_stored(|sql| RepoEnvironment::accepted(sql, name))?.unwrap_or_default();
        let is_proposed = recipe.is_empty() && !config.is_set_up_by_hand();
        if is_proposed {
            recipe = environment::proposed_for(&core.repo(name)?).await?.unwrap_or_default();
        }
        Ok::<_, Error>((toolchains::store(core)?.look(&recipe.under(&config).toolchains).await, is_proposed))
    };
    let (found, is_proposed) = match look.await {
        Ok(found) => found,
        Err(error) => {
            return vec![Finding::warning(subject, format!("they could not be looked at. {error}"))];
        }
    };
    let (problems, fine): (Vec<_>, Vec<_>) = found.into_iter().partition(|finding| finding.is_problem);
    let trouble = if is_proposed { Finding::warning } else { Finding::failure };
    let mut findings: Vec<_> = problems.iter().map(|it| trouble(&subject, &it.text)).collect();
    if !fine.is_empty() {
        let texts: Vec<_> = fine.into_iter().map(|finding| finding.text).collect();
        findings.insert(0, Finding::ok(&subject, texts.join(" ")));
    }
    findings
}

async fn examine_remote(repo: Repo) -> Finding {
    let subject = format!("Remote {}", repo.name());
    if let Err(error) = repo.try_reading().await {
        return Finding::failure(subject, error);
    }
    match repo.try_writing().await {
        Ok(()) => Finding::ok(subject, "it can be read, and takes a dry run of a push"),
        Err(error) => Finding::warning(
            subject,
            format!(
                "it can be read, but not pushed to. Give the bot write access, or ship through a fork. {error}"
            ),
        ),
    }
}
