//! The `[workflows]` section.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_host::{Config, ConfigError};
use threadwright_support::schema::{DurationText, SizeText};

/// A workflow is a script that directs many agents.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WorkflowsConfig {
    /// The folder that holds your scripts.
    pub folder: PathBuf,
    /// Exact names of repositories whose own scripts may run.
    pub trusted_repos: Vec<String>,
    /// How many calls of `agent` and `job` one run may make, at most 2,000.
    pub agents: usize,
    /// How many of a run's agents may be at work or in the jobs' queue. The rest wait in the run, so that other jobs
    /// get their turn.
    pub at_once: usize,
    /// How many runs may be under way at once.
    pub runs: usize,
    /// A script's memory, at least 4 MiB.
    #[schemars(with = "SizeText")]
    pub memory: ByteSize,
    /// A script's processor time, from a second to ten minutes. Waiting for agents does not count.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub running_time: Duration,
    /// The first wait when a model's provider is down or at its limit. It doubles each time, up to an hour.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub limit_wait: Duration,
}

impl Default for WorkflowsConfig {
    fn default() -> Self {
        Self {
            folder: "workflows".into(),
            trusted_repos: Vec::new(),
            agents: 200,
            at_once: 8,
            runs: 20,
            memory: ByteSize::mib(64),
            running_time: Duration::from_secs(10),
            limit_wait: Duration::from_mins(5),
        }
    }
}

impl WorkflowsConfig {
    pub const LONGEST_WAIT: Duration = Duration::from_hours(1);

    pub fn parse(config: &Config) -> Result<Self, ConfigError> {
        let mut own: Self = config.section("workflows")?;
        own.folder = config.resolve(&own.folder);
        let is_exact = |repo: &String| repo.contains('/') && !repo.contains('*');
        let rules = [
            ("trusted_repos", own.trusted_repos.iter().all(is_exact), "exact names, such as \"acme/app\""),
            ("agents", (1..=2_000).contains(&own.agents), "from 1 to 2000"),
            ("at_once", own.at_once > 0, "at least 1"),
            ("runs", own.runs > 0, "at least 1"),
            ("memory", own.memory >= ByteSize::mib(4), "at least \"4MiB\""),
            ("running_time", (1..=600).contains(&own.running_time.as_secs()), "from \"1s\" to \"10m\""),
            (
                "limit_wait",
                (Duration::from_secs(1)..=Self::LONGEST_WAIT).contains(&own.limit_wait),
                "from \"1s\" to \"1h\"",
            ),
        ];
        match rules.into_iter().find(|(_, holds, _)| !holds) {
            Some((key, _, right)) => {
                Err(config.error_at(&["workflows", key], format!("`{key}` must be {right}.")))
            }
            None => Ok(own),
        }
    }
}
