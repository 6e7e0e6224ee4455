//! Notices when upstream changes the versions or tools of an accepted environment, and has the new one tried.

use std::time::Duration;

use rusqlite::Connection;
use threadwright_host::{Result, Tx};

use super::candidate::{Candidate, newest};
use super::preparation::{Origin, Preparation, Stage};
use crate::context::Core;

/// Looks at the mirrors as jobs and commands have fetched them. It fetches nothing itself.
pub(super) async fn watch(core: Core) -> Result<()> {
    let mut turn_ended = core.queue.watch_turn_ends();
    let followed = |sql: &Connection| {
        Preparation::select(sql, "WHERE record ->> 'stage' = 'closed' AND record ->> 'follows_upstream'", [])
    };
    loop {
        for preparation in core.host.read(followed).await? {
            if let Err(error) = look_at(&core, &preparation).await {
                tracing::warn!(%error, "the environment of {} was not compared with upstream", preparation.repo);
            }
        }
        tokio::select! {
            _ = turn_ended.changed() => {}
            () = core.environments.upstream_moved.notified() => {}
            () = tokio::time::sleep(Duration::from_hours(1)) => {}
        }
    }
}

async fn look_at(core: &Core, last: &Preparation) -> Result<()> {
    if core.repo_config(&last.repo).is_set_up_by_hand() || !core.crew()?.is_sandboxed() {
        return Ok(());
    }
    let repo = core.repo(&last.repo)?;
    let Some(commit) = newest(&repo).await?.filter(|commit| *commit != last.commit) else { return Ok(()) };
    let mut next = Preparation::new(&last.repo, &last.caller, commit, Candidate::read(&repo, commit).await?);
    next.origin = Origin::UpstreamChange;
    next.provisional = None;
    let id = last.id;
    let store = core.host.write(move |tx: &Tx<'_>| {
        let Some(mut last) = Preparation::by_id(tx, id)?.filter(|it| it.stage == Stage::Closed) else {
            return Ok(());
        };
        if next.described.is_some() && next.described != last.described {
            return next.begin(tx);
        }
        last.commit = commit;
        last.save(tx)
    });
    store.await?;
    core.environments.wake();
    Ok(())
}
