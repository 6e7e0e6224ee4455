//! Takes on the clones that config names, once each. Their unpushed commits become a job.

use chrono::Utc;
use rusqlite::OptionalExtension;
use serde_json::json;
use threadwright_host::{Error, Person, Result, Tx};
use threadwright_shelf::Source;
use threadwright_worker::sandbox;

use crate::config::Adoption;
use crate::context::Core;
use crate::model::{CommitRange, Event, Job, Target, Work};

/// Runs before any command, so the next job's number is safe to use ahead of storing it.
pub(crate) async fn adopt_all(core: &Core) -> Result<()> {
    for adoption in &core.config().adopt {
        clear_unstored(core).await?;
        match adopt(core, adoption).await {
            Err(Error::User(why)) => {
                tracing::warn!(
                    "{} was not adopted, and will be tried at the next start. {why}",
                    adoption.repo
                );
            }
            outcome => outcome?,
        }
    }
    clear_unstored(core).await
}

async fn clear_unstored(core: &Core) -> Result<()> {
    let folder = core.job_folder(core.host.read(Job::next_id).await?);
    sandbox::remove_state(folder).await.map_err(Error::fault)
}

async fn adopt(core: &Core, Adoption { from, repo: name }: &Adoption) -> Result<()> {
    let shelf = core.shelf()?;
    let key = name.key().to_owned();
    let query = "SELECT done FROM adoptions WHERE repo = ?";
    let done =
        core.host.read(move |sql| Ok(sql.query_row(query, [key], |row| row.get(0)).optional()?)).await?;
    let clone = core.host.config().resolve(from);
    let repo = match (done, shelf.get(name)) {
        (Some(true), _) | (None, Ok(_)) => return Ok(()),
        (Some(false), Ok(repo)) => repo,
        (_, Err(_)) => {
            let config = core.host.config();
            let source = Source::parse(&clone.to_string_lossy(), &core.config().forge, config.folder())
                .map_err(Error::user)?;
            let begun = name.key().to_owned();
            let failed = name.key().to_owned();
            core.host
                .write(move |tx| Ok(tx.execute("INSERT OR IGNORE INTO adoptions VALUES (?, 0)", [begun])?))
                .await?;
            let added = shelf.add(&source, Some(name.clone()), |_| {}).await;
            if added.is_err() {
                // Or a repository that someone adds under this name would pass for the half-adopted one.
                core.host
                    .write(move |tx| Ok(tx.execute("DELETE FROM adoptions WHERE repo = ?", [failed])?))
                    .await?;
            }
            added.map_err(Error::user)?
        }
    };
    let work = Work::Adopted { from: clone.display().to_string() };
    let mut job = Job::new(
        repo.name().clone(),
        work,
        Person::new(Person::LOCAL, Person::LOCAL, Vec::new()),
        Utc::now(),
    );
    job.id = core.host.read(Job::next_id).await?;
    let mut unpushed = None;
    if let Some(found) = core.commits_of(&job).await?.import_from_clone(&clone).await.map_err(Error::user)? {
        core.commits_of(&job).await?.pin(found.tip).await.map_err(Error::user)?;
        job.goal.branch =
            Some(found.upstream_branch.clone()).filter(|branch| *branch != repo.default_branch());
        job.target = Some(Target { branch: found.upstream_branch, base: found.base });
        unpushed = Some(CommitRange { base: found.base, tip: found.tip });
    }
    let adopter = core.clone();
    let finish = move |tx: &Tx<'_>| {
        if let Some(span) = unpushed {
            adopter.apply(tx, &mut job, Event::Adopt(span))?;
        }
        let id = unpushed.map(|_| job.id);
        tx.execute("UPDATE adoptions SET done = 1 WHERE repo = ?", [job.repo.key()])?;
        tx.audit(None, "repo.adopted", json!({ "repo": job.repo, "job": id }))
    };
    core.host.write(finish).await
}
