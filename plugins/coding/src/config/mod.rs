//! The `[coding]` section.

mod forge;
pub(crate) mod machine;
mod mode;
mod preview;
mod repo;
pub(crate) mod secrets;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_host::{Caller, Config, ConfigError, Id, PlaceId};
use threadwright_shelf::{RepoName, SigningKey};
use threadwright_support::schema::{DurationText, without_default};

pub(crate) use forge::{PullOptions, Triggers};
pub(crate) use mode::Mode;
pub(crate) use preview::check_page_paths;
pub(crate) use repo::check_toolchain_names;
pub(crate) use repo::{Check, RepoConfig, Service, scope_of};

/// The name of the worker that needs no `[workers.NAME]`.
pub(crate) const BUILT_IN: &str = "builtin";

/// Jobs, and the repositories that they work on. The bot adds trailers, squashes and signs outside the sandbox, before
/// the checks and the report. So a worker never sees the signing key, and a SHA that it mentions is not the one that
/// lands.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CodingConfig {
    /// Where a repository named `owner/name` is found: a URL, `git@host:` or a folder.
    pub forge: String,
    /// Exact names of repositories that are pushed to without a card.
    #[schemars(with = "Vec<String>")]
    pub owner_repos: Vec<RepoName>,
    /// The same for all repositories of these owners, such as `["acme"]`.
    pub owner_namespaces: Vec<String>,
    /// Local clones to add when the bot starts, once each. The clone is not changed, and its unpushed commits become a
    /// job. A repository that is already on the shelf is not replaced.
    pub adopt: Vec<Adoption>,
    /// The `[workers.NAME]` that does tasks which name none. Unset: `"builtin"`, or, if no model is set up, the only
    /// outside agent that has its own login.
    pub worker: Option<String>,
    /// The worker's standing prompt, in place of the built-in one (`plugins/coding/src/turn/prompt.md`). A job keeps
    /// the prompt that it began with.
    pub prompt: Option<String>,
    /// A file that holds the prompt, in place of `prompt`.
    prompt_file: Option<PathBuf>,
    /// The name in commits.
    pub author_name: String,
    /// The email address in commits.
    pub author_email: String,
    /// Whether each commit ends with `Requested-by: name (id)`, for all who asked for the job or steered it.
    pub trailer: bool,
    /// Whether each job becomes one commit.
    pub squash: bool,
    /// Signs commits with this key file. It must work without a prompt.
    ssh_signing_key: Option<PathBuf>,
    /// Signs commits with this GnuPG key id instead. It must work without a prompt.
    gpg_signing_key: Option<String>,
    #[serde(skip)]
    pub signing_key: Option<SigningKey>,
    /// A channel that also gets jobs' last messages, reports and pushes. It never gets cards, or anything of a job from
    /// a direct message or a private thread.
    pub results_channel: Option<Id>,
    /// A channel or forum in which all jobs get their threads, except jobs asked for in private or for a confined
    /// repository. A forum's posts are tagged with their job's state.
    pub jobs_channel: Option<Id>,
    /// How long each turn of a job may take, not counting waits for a person.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub work_limit: Duration,
    /// How often the forge is asked for news, from 100 ms to a day. The wait is five times as long after a quiet hour,
    /// and fifteen times after a quiet day.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub poll_interval: Duration,
    /// How long a person must wait between two uses of `repo_request`.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub request_cooldown: Duration,
    pub limits: Limits,
    /// Binds a channel and its threads to a repository, so that nobody has to type its name there.
    #[schemars(extend("propertyNames" = { "title": "ID" }))]
    channels: BTreeMap<String, Binding>,
    #[schemars(with = "BTreeMap<String, RepoConfig>", extend("propertyNames" = { "title": "\"owner/name\"" }))]
    pub repos: BTreeMap<RepoName, Arc<RepoConfig>>,
    /// `sandbox.read_only` as it is written, since checks can read what it names.
    #[serde(skip)]
    pub shown_paths: serde_json::Value,
}

impl Default for CodingConfig {
    fn default() -> Self {
        Self {
            forge: "https://github.com".into(),
            owner_repos: Vec::new(),
            owner_namespaces: Vec::new(),
            adopt: Vec::new(),
            worker: None,
            prompt: None,
            prompt_file: None,
            author_name: "Threadwright".into(),
            author_email: "threadwright@localhost".into(),
            trailer: true,
            squash: false,
            ssh_signing_key: None,
            gpg_signing_key: None,
            signing_key: None,
            results_channel: None,
            jobs_channel: None,
            work_limit: Duration::from_hours(1),
            poll_interval: Duration::from_mins(1),
            request_cooldown: Duration::from_mins(10),
            limits: Limits::default(),
            channels: BTreeMap::new(),
            repos: BTreeMap::new(),
            shown_paths: serde_json::Value::Null,
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Adoption {
    /// The clone's folder.
    pub from: PathBuf,
    /// Its name, as `owner/name`.
    #[schemars(with = "String")]
    pub repo: RepoName,
}

/// `[coding.channels.ID]`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Binding {
    /// The repository, as `owner/name`.
    #[schemars(with = "String")]
    pub repo: RepoName,
    /// Whether any message in the channel starts a job, with no chat agent in between.
    #[serde(default)]
    messages_are_tasks: bool,
}

/// How many jobs work at once. A job that waits for a person keeps its sandbox but does not count. Once answered, it is
/// first in line.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Limits {
    /// In all. Unset: one for each 2 GiB of memory, and at most two for each core. Set it yourself for a cluster.
    #[schemars(transform = without_default)]
    pub host: usize,
    /// For each repository. Unset: no limit.
    pub repository: Option<usize>,
    /// For each channel. Unset: no limit.
    pub channel: Option<usize>,
    /// For each person. Unset: no limit.
    pub person: Option<usize>,
    /// How many more may wait. Further jobs are refused.
    pub queue: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            host: crate::config::machine::job_slots(),
            repository: None,
            channel: None,
            person: None,
            queue: 200,
        }
    }
}

impl CodingConfig {
    pub fn parse(config: &Config) -> Result<Self, ConfigError> {
        let mut coding: Self = config.section("coding")?;
        coding.shown_paths = config.section::<serde_json::Value>("sandbox")?["read_only"].clone();
        let wrong = |key: &str, problem: &str| Err(config.error_at(&["coding", key], problem));
        if let Some(file) = coding.prompt_file.take() {
            if coding.prompt.is_some() {
                return wrong("prompt_file", "give `prompt` or `prompt_file`, not both.");
            }
            match std::fs::read_to_string(config.resolve(&file)) {
                Ok(text) => coding.prompt = Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")),
                Err(error) => {
                    return wrong("prompt_file", &format!("{} cannot be read ({error}).", file.display()));
                }
            }
        }
        coding.signing_key = match (coding.ssh_signing_key.take(), coding.gpg_signing_key.take()) {
            (Some(_), Some(_)) => {
                return wrong("gpg_signing_key", "give `ssh_signing_key` or `gpg_signing_key`, not both.");
            }
            (Some(file), None) => Some(SigningKey::Ssh(config.resolve(&file))),
            (None, id) => id.map(SigningKey::Gpg),
        };
        if !(Duration::from_millis(100)..=Duration::from_hours(24)).contains(&coding.poll_interval) {
            return wrong("poll_interval", "`poll_interval` must be from \"100ms\" to \"24h\".");
        }
        if coding.work_limit.is_zero() {
            return wrong("work_limit", "`work_limit` must be above zero, such as \"90m\".");
        }
        for (key, value) in [("author_name", &coding.author_name), ("author_email", &coding.author_email)] {
            if value.trim().is_empty() || value.contains(['<', '>', '\n', '\0']) {
                return wrong(key, &format!("`{key}` must be one line, with no `<` or `>`."));
            }
        }
        if coding.owner_namespaces.iter().any(|owner| format!("{owner}/x").parse::<RepoName>().is_err()) {
            return wrong(
                "owner_namespaces",
                "a namespace is the part of a name before the slash, such as \"acme\".",
            );
        }
        let Limits { host, repository, channel, person, queue } = coding.limits;
        if [Some(host), repository, channel, person, Some(queue)].contains(&Some(0)) {
            return wrong("limits", "a limit must be 1 or more. Leave it out to have the default.");
        }
        // Names are equal in any letter case, so two spellings would silently drop one section.
        let spelled = config.section::<Spelled>("coding")?.repos;
        if spelled.len() != coding.repos.len() {
            return wrong("repos", "one repository has two sections, in different letter case. Merge them.");
        }
        let models: BTreeMap<String, serde::de::IgnoredAny> = config.section("models")?;
        let workers: BTreeMap<String, serde::de::IgnoredAny> = config.section("workers")?;
        let check_worker = |keys: &[&str], worker: &Option<String>| match worker {
            Some(name) if name != BUILT_IN && !workers.contains_key(name) => Err(config.error_at(
                keys,
                format!(
                    "there is no `[workers.{name}]`. Add it, or name another worker, such as \"{BUILT_IN}\"."
                ),
            )),
            _ => Ok(()),
        };
        check_worker(&["coding", "worker"], &coding.worker)?;
        for (name, repo) in &coding.repos {
            check_worker(&["coding", "repos", name.as_str(), "worker"], &repo.worker)?;
            for (key, model) in [("model", &repo.model), ("review_model", &repo.review_model)] {
                if let Some(model) = model.as_ref().filter(|it| *it != "default" && !models.contains_key(*it))
                {
                    let problem = format!("there is no `[models.{model}]`. Add it, or name another model.");
                    return Err(config.error_at(&["coding", "repos", name.as_str(), key], problem));
                }
            }
            repo.validate().and_then(|()| coding.check_triggers(name)).map_err(|(key, problem)| {
                config.error_at(&["coding", "repos", name.as_str(), key], problem)
            })?;
        }
        Ok(coding)
    }

    /// That of the caller's place, or else of the channel that it is a thread of.
    pub fn binding(&self, caller: &Caller) -> Option<&Binding> {
        caller.channels().find_map(|channel| self.channels.get(channel))
    }

    /// The repository for which a plain message in this very channel is a task.
    pub fn takes_messages_in(&self, place: &PlaceId) -> Option<&RepoName> {
        self.channels
            .get(place.as_str())
            .filter(|binding| binding.messages_are_tasks)
            .map(|binding| &binding.repo)
    }

    pub fn has_bindings(&self) -> bool {
        !self.channels.is_empty()
    }

    pub fn repo(&self, name: &RepoName) -> Arc<RepoConfig> {
        self.repos.get(name).cloned().unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
struct Spelled {
    #[serde(default)]
    repos: BTreeMap<String, serde::de::IgnoredAny>,
}
