//! Who may do what with a repository. Where its config names people, they take the place of the tier.

use threadwright_host::{Access, Audience, Call, Caller, Command, Person, Registry, Result, Share, Tier};
use threadwright_shelf::RepoName;

use crate::config::RepoConfig;
use crate::context::{Core, companions, subject};
use crate::model::Job;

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
    /// Asking an owner to start a task.
    Request,
    /// Changing how it is set up, which no list in its config grants.
    Manage,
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
            Self::Request => Some(config.may_request.clone().unwrap_or_default()),
            Self::Manage => None,
            Self::Watch => union([&config.may_start, &config.may_answer, &config.may_ship].map(Clone::clone)),
        }
    }

    /// The `access` hook of a command that needs this right.
    pub async fn decide(self, core: Core, call: Call) -> Result<Access> {
        let Some(repo) = subject::repo_if_any(&core, &call).await? else {
            // With no repository meant, a command lists or refuses, and help should still offer it.
            let anywhere = union(core.config().repos.values().map(|config| self.listed(config)));
            let access = match self {
                Self::Request => Access::Only(anywhere.unwrap_or_default()),
                _ => anywhere.map_or(Access::Tier, Access::Also),
            };
            return Ok(match self.unknown_repo(&core, &call) {
                Some(refusal) => Access::Elsewhere(Box::new(access), refusal),
                None => access,
            });
        };
        let config = core.repo_config(&repo);
        let access = match (self, self.listed(&config)) {
            (_, None) => Access::Tier,
            (Self::Watch, Some(audience)) => Access::Also(audience),
            (_, Some(audience)) => Access::Only(audience),
        };
        let job = subject::job_if_any(&core, &call).await?;
        if job.is_some_and(|job| !companions::may_be_shown(&core, &job, call.caller())) {
            let why =
                "That job reads a repository that the config allows only in other places. Ask in its thread.";
            return Ok(Access::Elsewhere(Box::new(access), why.to_owned()));
        }
        let place = call.caller().place.clone();
        let in_its_thread =
            core.host.read(move |sql| Ok(Job::in_place(sql, &place)?.is_some_and(|job| job.repo == repo)));
        if config.is_open_to(call.caller()) || in_its_thread.await? {
            return Ok(access);
        }
        let channels = config.channels.iter().map(|channel| format!("the channel `{}`", channel.as_str()));
        let places: Vec<_> =
            channels.chain(config.private_threads.then(|| "private threads and DMs".to_owned())).collect();
        Ok(Access::Elsewhere(
            Box::new(access),
            format!("The config allows that repository only in {}. Ask there.", places.join(" or ")),
        ))
    }

    /// The refusal of a mistyped name, if the usual one would suggest a repository that is none of the
    /// caller's business.
    fn unknown_repo(self, core: &Core, call: &Call) -> Option<String> {
        let Err(threadwright_shelf::Error::UnknownRepo { name, nearest: Some(nearest) }) =
            core.shelf().ok()?.get(call.args().text("repo")?)
        else {
            return None;
        };
        let config = core.repo_config(&nearest.to_string().parse().ok()?);
        let is_kept_from_them = self.listed(&config).is_some_and(|listed| {
            matches!(self, Self::Request) && !core.host.includes(&listed, &call.caller().person)
        });
        (is_kept_from_them || !config.is_open_to(call.caller()))
            .then(|| format!("{name} is not on the shelf."))
    }
}

fn union(audiences: impl IntoIterator<Item = Option<Audience>>) -> Option<Audience> {
    audiences.into_iter().flatten().reduce(|all, one| all.or(&one))
}

/// Whether a list that this call asks for may mention a repository.
pub(crate) fn may_list(core: &Core, call: &Call, repo: &RepoName) -> bool {
    may_see_listed(core, call.caller(), call.command(), repo)
}

/// Whether a command's list may mention a repository to this caller, where they are.
pub(crate) fn may_see_listed(core: &Core, caller: &Caller, command: &str, repo: &RepoName) -> bool {
    let host = &core.host;
    let tier = host.command(command).map_or(Tier::Owner, |command| host.tier_for(command));
    let config = core.repo_config(repo);
    let watchers = union([Some(Audience::tier(tier)), Right::Watch.listed(&config)]);
    config.is_open_to(caller) && watchers.is_some_and(|all| host.includes(&all, &caller.person))
}

/// Whether a person may start jobs in a repository now, with a worker or a command.
pub(crate) fn may_start(core: &Core, repo: &RepoName, person: &Person) -> bool {
    may_use_one_of(&["repo_task", "repo_run"], core, repo, person)
}

/// Whether a person may have a worker read a repository for them.
pub(crate) fn may_ask(core: &Core, repo: &RepoName, person: &Person) -> bool {
    may_use_one_of(&["repo_ask", "repo_task"], core, repo, person)
}

fn may_use_one_of(commands: &[&str], core: &Core, repo: &RepoName, person: &Person) -> bool {
    let starters = core.host.commands().filter(|command| commands.contains(&command.name()));
    let by_tier = union(starters.map(|command| Some(Audience::tier(core.host.tier_for(command)))));
    Right::Start
        .listed(&core.repo_config(repo))
        .or(by_tier)
        .is_some_and(|all| core.host.includes(&all, person))
}

/// Lets a repository's config say who may use a command.
pub(crate) fn guarded(core: &Core, right: Right, command: Command) -> Command {
    command.access(core.with(move |core, call| right.decide(core, call)))
}
