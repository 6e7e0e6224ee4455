//! What an owner's answer, or another command, makes of an offered environment.

use serde_json::json;
use threadwright_host::{Card, CardState, Choice, Message, Result, Text, Tx};
use threadwright_shelf::RepoName;

use super::preparation::{Origin, Preparation, Stage};
use crate::context::Core;
use crate::store::grants;
use crate::workspace::recipe::RepoEnvironment;

pub(super) const HANDLER: &str = "coding.environment";
pub(super) const REPAIR: &str = "repair";
pub(super) const READ: &str = "read";
pub(super) const ALLOW: &str = "allow";

pub(super) async fn on_settled(core: Core, card: Card) -> Result<()> {
    match card.payload["preparation"].as_i64() {
        Some(id) => decide(&core, id, card.state).await,
        None => Ok(()),
    }
}

/// Acts on a repository's card if it has just been answered, so that the next command sees the answer.
pub(crate) async fn catch_up(core: &Core, repo: &RepoName) -> Result<()> {
    let repo = repo.clone();
    let found = core.host.read(move |sql| Preparation::find(sql, &repo)).await?;
    let Some(Preparation { id, stage: Stage::Offered { card }, .. }) = found else { return Ok(()) };
    if core.host.open_cards().await?.iter().any(|open| open.id == card) {
        return Ok(());
    }
    decide(core, id, core.host.settled(card).await?).await
}

async fn decide(core: &Core, id: i64, state: CardState) -> Result<()> {
    let decider = core.clone();
    core.host.write_retrying(move |tx| apply(&decider, tx, id, state)).await?;
    core.environments.wake();
    core.environments.look_upstream();
    Ok(())
}

/// Doing it twice changes nothing.
fn apply(core: &Core, tx: &Tx<'_>, id: i64, state: CardState) -> Result<()> {
    let offered = Preparation::by_id(tx, id)?.filter(|it| matches!(it.stage, Stage::Offered { .. }));
    let Some(mut preparation) = offered else { return Ok(()) };
    let (CardState::Answered(answer), Some(trial)) = (state, preparation.trial.clone()) else {
        return preparation.close(tx);
    };
    match answer.choice.as_str() {
        Choice::APPROVE => {
            let recipe = without_overrides(core, &preparation, trial.recipe.clone());
            recipe.accept(tx, &preparation.repo)?;
            let detail = json!({ "repo": preparation.repo, "recipe": recipe, "proven": trial.is_proven() });
            tx.audit(Some(&answer.by), "repo.checks_set", detail)?;
            preparation.follows_upstream = true;
            preparation.close(tx)
        }
        REPAIR => {
            preparation.caller.person = answer.by;
            preparation.stage = Stage::Repairing;
            preparation.begin(tx)
        }
        READ | ALLOW => {
            let kind = if answer.choice == READ { grants::HOST_TO_READ } else { grants::HOST };
            for host in &trial.refused_hosts {
                grants::add(tx, &grants::for_repo(&preparation.repo), kind, host)?;
            }
            preparation.stage = Stage::UNTRIED;
            preparation.begin(tx)
        }
        _ => {
            let text =
                Text::prose("`repo_checks` sets setup and checks by hand, and `repo_prepare` tries again.");
            tx.post(&preparation.caller.place, Message::new(text))?;
            preparation.close(tx)
        }
    }
}

/// Puts back the repository's own versions where the config overrides them, for the day that it no longer does.
fn without_overrides(core: &Core, preparation: &Preparation, mut recipe: RepoEnvironment) -> RepoEnvironment {
    for name in core.repo_config(&preparation.repo).toolchains.keys() {
        match preparation.candidate.recipe.toolchains.get(name) {
            Some(own) => recipe.toolchains.insert(name.clone(), own.clone()),
            None => recipe.toolchains.remove(name),
        };
    }
    recipe
}

/// Ends a repository's attempt, since an owner sets its setup or checks by hand. If a card offered a setup that
/// works, that is returned for them to build on.
pub(crate) fn give_way(tx: &Tx<'_>, repo: &RepoName) -> Result<Option<RepoEnvironment>> {
    let Some(mut preparation) = Preparation::find(tx, repo)? else { return Ok(None) };
    let is_offered =
        matches!(preparation.stage, Stage::Offered { .. }) && preparation.origin == Origin::Request;
    let works = preparation.trial.as_ref().is_some_and(|trial| trial.setup_time.is_some());
    let offered = preparation.provisional.clone().filter(|_| is_offered && works);
    preparation.withdraw_card(tx, "An owner has set the setup or checks by hand.")?;
    preparation.close(tx)?;
    Ok(offered)
}

/// Removes all that is stored of a repository's environment. Another may take its name, and must not inherit trust.
pub(crate) fn forget(tx: &Tx<'_>, repo: &RepoName) -> Result<()> {
    if let Some(preparation) = Preparation::find(tx, repo)? {
        preparation.withdraw_card(tx, "The repository was removed.")?;
    }
    for table in ["recipes", "preparations", "toolchains_given"] {
        tx.execute(&format!("DELETE FROM {table} WHERE repo = ?"), [repo.key()])?;
    }
    Ok(())
}
