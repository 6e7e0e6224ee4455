//! Who may do what with a repository. Where its config names people, they take the place of the tier.

use threadwright_host::{Access, Audience, Call, Person, Registry, Result, Tier};
use threadwright_shelf::RepoName;

use crate::commands::subject;
use crate::config::RepoConfig;
use crate::core::Core;

/// Who answers a job's holds. The subject is the repository.
pub(crate) const ANSWERERS: &str = "coding.answerers";
/// Who answers a worker's questions. The subject is the repository, a space, and the asker's id.
pub(crate) const ASKED: &str = "coding.asked";
/// Who approves a push. The subject is the repository.
pub(crate) const SHIPPERS: &str = "coding.shippers";

#[derive(Clone, Copy)]
pub(crate) enum Right {
    Start,
    Ship,
    /// Reading about jobs, and stopping them: open to all who have any part in the repository.
    Watch,
}

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    let listed = |core: &Core, pick: fn(&RepoConfig) -> &Option<Audience>| {
        let core = core.clone();
        move |repo: &str| {
            let config = repo.parse().map(|repo| core.repo_config(&repo)).unwrap_or_default();
            pick(&config).clone().unwrap_or(Audience::tier(Tier::Owner))
        }
    };
    registry.audience(ANSWERERS, listed(core, |config| &config.may_answer));
    registry.audience(SHIPPERS, listed(core, |config| &config.may_ship));
    let answerers = listed(core, |config| &config.may_answer);
    registry.audience(ASKED, move |subject| match subject.split_once(' ') {
        Some((repo, asker)) => answerers(repo).or(&Audience::user(asker)),
        None => answerers(subject),
    });
}

impl Right {
    fn listed(self, config: &RepoConfig) -> Option<Audience> {
        match self {
            Self::Start => config.may_start.clone(),
            Self::Ship => config.may_ship.clone(),
            Self::Watch => union([&config.may_start, &config.may_answer, &config.may_ship].map(Clone::clone)),
        }
    }

    /// The `access` hook of a command that needs this right.
    pub async fn decide(self, core: Core, call: Call) -> Result<Access> {
        let Some(repo) = subject::repo_if_any(&core, &call).await? else {
            // With no repository meant, a command lists or refuses, and help should still offer it.
            let anywhere = union(core.config().repos.values().map(|config| self.listed(config)));
            return Ok(anywhere.map_or(Access::Tier, Access::Also));
        };
        Ok(match (self, self.listed(&core.repo_config(&repo))) {
            (_, None) => Access::Tier,
            (Self::Watch, Some(audience)) => Access::Also(audience),
            (_, Some(audience)) => Access::Only(audience),
        })
    }
}

fn union(audiences: impl IntoIterator<Item = Option<Audience>>) -> Option<Audience> {
    audiences.into_iter().flatten().reduce(|all, one| all.or(&one))
}

/// Whether a list that this call asks for may mention a repository.
pub(crate) fn may_list(core: &Core, call: &Call, repo: &RepoName) -> bool {
    let (host, person) = (&core.host, &call.caller().person);
    let tier = host
        .commands()
        .find(|command| command.name() == call.command())
        .map(|command| host.tier_for(command));
    let by_tier = Audience::tier(tier.unwrap_or(Tier::Owner));
    union([Some(by_tier), Right::Watch.listed(&core.repo_config(repo))])
        .is_some_and(|all| host.includes(&all, person))
}

/// Whether a person may start jobs in a repository now, with a worker or a command.
pub(crate) fn may_start(core: &Core, repo: &RepoName, person: &Person) -> bool {
    let starters = core.host.commands().filter(|command| ["repo_task", "repo_run"].contains(&command.name()));
    let by_tier = union(starters.map(|command| Some(Audience::tier(core.host.tier_for(command)))));
    Right::Start
        .listed(&core.repo_config(repo))
        .or(by_tier)
        .is_some_and(|all| core.host.includes(&all, person))
}
