//! One `[coding.repos."owner/name"]` section.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, MapAccess};
use serde::{Deserialize, Deserializer, Serialize};
use threadwright_environment::{Preview, Requirement};
use threadwright_host::{Audience, Caller, Id, Person, SecretSource};
use threadwright_shelf::RepoName;
use threadwright_support::schema::DurationText;
use threadwright_worker::agent::Models;

use super::Mode;

/// Settings for one repository. `env`, `files`, `registries`, `services` and `forward` apply to setup, the worker and
/// checks alike, with no card. `job_show` lists what a job was given, except `services`. For working examples in Rust,
/// Python, and pnpm with Postgres, see `tests/e2e/projects.rs`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct RepoConfig {
    /// Who may start jobs. This replaces the commands' tiers. To keep owners, add `tier = "owner"`.
    pub may_start: Option<Audience>,
    /// Who may answer a worker's cards. This replaces the default, which is owners. To keep them, add `tier = "owner"`.
    pub may_answer: Option<Audience>,
    /// Who may push, and approve a push. This replaces the default, which is owners. To keep them, add `tier =
    /// "owner"`.
    pub may_ship: Option<Audience>,
    /// Who may ask for a task with `repo_request`. An owner gets a card, and the task then runs as that owner's job.
    pub may_request: Option<Audience>,
    /// Confines the repository to these channels and their threads. Elsewhere it cannot be used, and is left out of
    /// lists, suggestions and the shared `results_channel`. The user `local` is not confined.
    pub channels: Vec<Id>,
    /// Confines it to private threads and direct messages, beside any `channels`.
    pub private_threads: bool,
    /// Whether a push needs approval from someone who neither asked for the job nor steered it.
    pub second_approver: bool,
    /// How a job lands: by a push to its branch, by a pull request, or by a pull request from the bot's own fork. The
    /// first report makes that fork. Unset: as `repo_shipping` says, or `"direct"`.
    pub ship: Option<Mode>,
    /// Whether whoever asked for a job may push its pull request's branch with no owner. They must still be allowed to
    /// start jobs. A card is still needed for a change to CI, an old commit as `base`, `second_approver` and all else
    /// that forces one.
    pub asker_opens_pull: bool,
    /// How new pull requests open.
    pub pull_request: super::PullOptions,
    /// How many times the worker gets failed CI and reviews without anyone asking. This counts for each pull request,
    /// or each job that pushes directly.
    pub auto_fix: u32,
    /// Starts jobs from the forge's issues and comments. It needs a `label` or a `mention`.
    pub issues: Option<super::Triggers>,
    /// Replaces `coding.results_channel`.
    pub results_channel: Option<Id>,
    /// Replaces `coding.worker`.
    pub worker: Option<String>,
    /// The `[models.NAME]` that the worker uses.
    #[schemars(extend("default" = Models::DEFAULT))]
    pub model: Option<String>,
    /// A `[models.NAME]` that reviews each diff, read-only and with no network. Its findings go on the report and
    /// decide nothing.
    pub review_model: Option<String>,
    /// Replaces `coding.squash`.
    pub squash: Option<bool>,
    /// Whether a worker must have its plan approved before it writes anything. A task can say otherwise.
    pub plan: bool,
    /// Other repositories that its workers may read, such as `["acme/lib"]`.
    pub with: Vec<String>,
    /// Versions by name, such as `{ node = "22", python = "3.12" }`. Unset: worked out from the repository.
    #[serde(deserialize_with = "versions")]
    #[schemars(with = "BTreeMap<String, String>", extend("additionalProperties" = { "type": ["string", "integer"] }))]
    pub toolchains: BTreeMap<String, Requirement>,
    /// A command that installs dependencies. What it writes is left out of automatic commits, unless the job changes it
    /// again. Unset: as approved on the environment's card.
    pub setup: Option<String>,
    /// The files that `setup` reads, as patterns like a check's `paths`. Setup runs again when one changes. Lock files
    /// always count. Unset: the files that it was seen to read, or those of the approved environment.
    pub setup_inputs: Option<Vec<String>>,
    /// A command that runs after `setup` when a snapshot is made, to put a build into it. It gets `check_timeout`, and
    /// may fail.
    pub warm: Option<String>,
    /// Whether jobs and checks start from a snapshot: a saved checkout in which `setup` has run. If not, each starts
    /// from a new checkout, and `setup` gets its packages from the download cache.
    pub snapshots: bool,

    /// The commands that judge a change. Unset: as approved on the environment's card.
    #[serde(deserialize_with = "some_commands")]
    #[schemars(with = "Vec<Short<Check>>")]
    pub checks: Option<Vec<Check>>,
    /// How long each check may take.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub check_timeout: Duration,
    /// How many times a failing check goes back to the worker.
    pub repairs: u32,
    /// Whether a push is refused unless its checks passed.
    pub require_checks: bool,
    /// The repository's web app, for pictures and previews.
    pub preview: Option<Preview>,
    /// Whether each job gets pictures of that app.
    pub pictures: bool,
    /// Environment variables, such as `{ NODE_ENV = "test" }`.
    #[serde(deserialize_with = "variables")]
    #[schemars(extend("additionalProperties" = { "type": ["string", "number", "boolean"] }))]
    pub env: BTreeMap<String, String>,
    /// Files of the bot's machine to copy into the workspace, such as `{ ".env" = "private/app.env" }`. They are never
    /// committed.
    pub files: BTreeMap<String, PathBuf>,
    /// Private package registries. The token stays outside the sandbox.
    pub registries: Vec<Registry>,
    /// Servers to start inside the sandbox.
    #[serde(deserialize_with = "commands")]
    #[schemars(with = "Vec<Short<Service>>")]
    pub services: Vec<Service>,
    /// TCP ports outside that the sandbox reaches at `localhost`.
    pub forward: BTreeMap<String, Forward>,
    /// A variable that the worker gets only after it has asked, on a card.
    pub secrets: BTreeMap<String, Secret>,
}

impl Default for RepoConfig {
    fn default() -> Self {
        Self {
            may_start: None,
            may_answer: None,
            may_ship: None,
            may_request: None,
            channels: Vec::new(),
            private_threads: false,
            second_approver: false,
            ship: None,
            asker_opens_pull: false,
            pull_request: super::PullOptions::default(),
            auto_fix: 0,
            issues: None,
            results_channel: None,
            worker: None,
            model: None,
            review_model: None,
            squash: None,
            plan: false,
            with: Vec::new(),
            toolchains: BTreeMap::new(),
            setup: None,
            setup_inputs: None,
            warm: None,
            snapshots: true,
            checks: None,
            check_timeout: Duration::from_mins(30),
            repairs: 2,
            require_checks: false,
            preview: None,
            pictures: true,
            env: BTreeMap::new(),
            files: BTreeMap::new(),
            registries: Vec::new(),
            services: Vec::new(),
            forward: BTreeMap::new(),
            secrets: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Check {
    /// The command.
    pub run: String,
    /// If any are given, the check runs only when a changed file matches one, such as `["web/", "*.css"]`. A pattern
    /// with no slash matches at any depth, and a folder covers all in it.
    #[serde(default)]
    pub paths: Vec<String>,
}

impl From<String> for Check {
    fn from(run: String) -> Self {
        Self { run, paths: Vec::new() }
    }
}

impl Check {
    pub fn scope(&self) -> Result<GlobSet, globset::Error> {
        scope_of(&self.paths)
    }
}

/// A pattern with no slash matches at any depth, and a folder covers all in it.
pub(crate) fn scope_of(paths: impl IntoIterator<Item = impl AsRef<str>>) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for path in paths {
        let path = path.as_ref().trim_end_matches('/');
        let anchor = if path.contains('/') { "" } else { "**/" };
        for tail in ["", "/**"] {
            let pattern = format!("{anchor}{}{tail}", path.trim_start_matches("./").trim_start_matches('/'));
            set.add(GlobBuilder::new(&pattern).literal_separator(true).build()?);
        }
    }
    set.build()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Service {
    /// The command that starts it.
    pub run: String,
    /// A command that succeeds once the service can be used, such as `"pg_isready -h localhost"`. It gets two minutes.
    pub ready: Option<String>,
}

impl From<String> for Service {
    fn from(run: String) -> Self {
        Self { run, ready: None }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Registry {
    /// Its address. The token is added to reads under this.
    pub url: String,
    /// The environment variable that holds the token.
    token_env: Option<String>,
    /// A file that holds the token, in place of `token_env`.
    token_file: Option<PathBuf>,
    /// The user name that goes with the token, where one is needed. Unset: `__token__`.
    pub username: Option<String>,
    /// An npm scope to fetch from it, such as `"@acme"`.
    pub npm_scope: Option<String>,
    /// The name that cargo knows it by.
    pub cargo_registry: Option<String>,
}

impl Registry {
    pub fn source(&self) -> Option<SecretSource> {
        SecretSource::from_one_key(self.token_env.as_deref(), self.token_file.as_deref())
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Secret {
    /// The bot's environment variable that holds it.
    env: Option<String>,
    /// A file that holds it, in place of `env`.
    file: Option<PathBuf>,
    /// What it is for.
    #[serde(default)]
    pub description: String,
}

impl Secret {
    pub fn source(&self) -> Option<SecretSource> {
        SecretSource::from_one_key(self.env.as_deref(), self.file.as_deref())
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Forward {
    /// The `host:port` outside, such as `"db.internal:5432"`.
    to: String,
    /// The port inside, 1024 or above. Unset: the same as outside.
    port: Option<u16>,
}

impl Forward {
    /// The port inside, and the host and port outside.
    pub fn route(&self) -> Option<(u16, &str, u16)> {
        let (host, port) = self.to.rsplit_once(':')?;
        let port = port.parse().ok()?;
        let inside = self.port.unwrap_or(port);
        (inside >= 1024 && !host.is_empty()).then(|| (inside, host.trim_matches(['[', ']']), port))
    }
}

impl RepoConfig {
    /// The key that is wrong, and what to do about it.
    pub(super) fn validate(&self) -> Result<(), (&'static str, String)> {
        let is_variable = |name: &String| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        for (key, name) in
            self.env.keys().map(|it| ("env", it)).chain(self.secrets.keys().map(|it| ("secrets", it)))
        {
            if !is_variable(name) {
                return Err((
                    key,
                    format!("`{name}` is not a variable's name. Use letters, digits and `_`."),
                ));
            }
        }
        check_toolchain_names(&self.toolchains).map_err(|why| ("toolchains", why))?;
        if let Some(path) = self.files.keys().find(|path| !is_plain_path(path)) {
            return Err((
                "files",
                format!("`{path}` must be a plain path within the repository, such as \".env\"."),
            ));
        }
        if let Some((name, _)) = self.secrets.iter().find(|(_, secret)| secret.source().is_none()) {
            return Err(("secrets", format!("`{name}` needs either `env` or `file`.")));
        }
        if self.registries.iter().any(|registry| registry.source().is_none()) {
            return Err(("registries", "each registry needs either `token_env` or `token_file`.".into()));
        }
        if let Some((name, _)) = self.forward.iter().find(|(_, forward)| forward.route().is_none()) {
            return Err((
                "forward",
                format!("`{name}` needs `to = \"host:port\"`, and a `port` inside of 1024 or above."),
            ));
        }
        for check in self.checks.iter().flatten() {
            check.scope().map_err(|error| ("checks", format!("a path is not a valid glob: {error}.")))?;
            if check.run.trim().is_empty() {
                return Err(("checks", "a check is empty. Give it a command, or remove it.".into()));
            }
        }
        self.preview.iter().try_for_each(super::preview::check).map_err(|why| ("preview", why))?;
        let inputs = scope_of(self.setup_inputs.iter().flatten());
        inputs.map_err(|error| ("setup_inputs", format!("a path is not a valid glob: {error}.")))?;
        if let Some(name) = self.with.iter().find(|name| name.parse::<RepoName>().is_err()) {
            return Err(("with", format!("`{name}` is not a repository's name. Write it as owner/name.")));
        }
        if self.warm.is_some() && !self.snapshots {
            return Err(("warm", "`warm` builds into a snapshot. Remove it, or `snapshots = false`.".into()));
        }
        if self.check_timeout.is_zero() {
            return Err(("check_timeout", "`check_timeout` must be above zero, such as \"30m\".".into()));
        }
        Ok(())
    }

    /// If so, no environment is proposed unless someone asks for one.
    pub fn is_set_up_by_hand(&self) -> bool {
        self.setup.is_some() || self.checks.is_some()
    }

    pub fn is_confined(&self) -> bool {
        self.private_threads || !self.channels.is_empty()
    }

    /// Whether it may be spoken of where the caller is. Whoever sits at the terminal can read the disk anyway.
    pub fn is_open_to(&self, caller: &Caller) -> bool {
        !self.is_confined()
            || caller.person.id == Person::LOCAL
            || (self.private_threads && caller.venue.is_private)
            || caller.channels().any(|here| self.channels.iter().any(|channel| channel.as_str() == here))
    }

    /// The same with nothing that a stranger's code could take or misuse.
    pub fn without_grants(&self) -> Self {
        let Self { env, files, registries, forward, secrets, .. } = Self::default();
        Self { env, files, registries, forward, secrets, ..self.clone() }
    }

    /// Where its secrets are, whether or not they can be read.
    pub fn secret_sources(&self) -> impl Iterator<Item = SecretSource> {
        self.registries
            .iter()
            .filter_map(Registry::source)
            .chain(self.secrets.values().filter_map(Secret::source))
    }
}

fn is_plain_path(path: &str) -> bool {
    let plain = |part: &str| !["", ".", "..", ".git"].contains(&part);
    path.split('/').all(plain)
        && !path.contains(['\n', '\0', '*', '?', '[', '\\'])
        && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

/// A command as a string, or as a table with more to say. Unlike `untagged`, this keeps errors exact.
struct Short<T>(T);

impl<'de, T: Deserialize<'de> + From<String>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de> + From<String>> de::Visitor<'de> for Visitor<T> {
            type Value = Short<T>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a command, or a table with `run`")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(Short(text.to_owned().into()))
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(de::value::MapAccessDeserializer::new(map)).map(Short)
            }
        }
        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for Short<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<T>()] })
    }
}

fn commands<'de, D: Deserializer<'de>, T: Deserialize<'de> + From<String>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    Ok(Vec::<Short<T>>::deserialize(from)?.into_iter().map(|Short(command)| command).collect())
}

fn some_commands<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<Check>>, D::Error> {
    commands(from).map(Some)
}

/// People write `node = 22` without quotes. Without them, `3.10` would be read as 3.1.
fn versions<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Requirement>, D::Error> {
    use serde_json::Value;
    let read = |(name, value): (String, Value)| {
        let text = match value {
            Value::String(text) => text,
            Value::Number(number) if number.is_u64() => number.to_string(),
            _ => {
                return Err(de::Error::custom(format!(
                    "put the version of `{name}` in quotes, such as \"3.10\"."
                )));
            }
        };
        Ok((name, text.parse().map_err(de::Error::custom)?))
    };
    BTreeMap::<String, Value>::deserialize(from)?.into_iter().map(read).collect()
}

/// People write `PORT = 3000` and `CI = true` without quotes.
fn variables<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    use serde_json::Value;
    let as_text = |(name, value): (String, Value)| match value {
        Value::String(text) => Ok((name, text)),
        Value::Bool(_) | Value::Number(_) => Ok((name, value.to_string())),
        _ => Err(de::Error::custom(format!("`{name}` must be a string, a number, true or false."))),
    };
    BTreeMap::<String, Value>::deserialize(from)?.into_iter().map(as_text).collect()
}

/// The error names the first toolchain that the store does not know.
pub(crate) fn check_toolchain_names(wanted: &threadwright_toolchains::Needs) -> Result<(), String> {
    let known = threadwright_toolchains::names();
    match wanted.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(format!("there is no toolchain `{name}`. These are known: {}.", known.join(", "))),
        None => Ok(()),
    }
}
