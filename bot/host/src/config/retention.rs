//! The `[retention]` section, which each plugin applies to what it keeps.

use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_support::schema::{DurationText, SizeText};

use crate::{Config, ConfigError, Host};

const DAY: Duration = Duration::from_hours(24);

/// How long things are kept. This is applied each hour and at each reload. Unshipped work, jobs, reports and the audit
/// record are never removed.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Retention {
    /// What the model was told and said in a job that has nothing left to ship or follow. The job cannot be continued
    /// after that. Also a chat conversation that has been quiet this long. Unset: for ever.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub transcripts: Option<Duration>,
    /// Files that people sent.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub uploads: Duration,
    /// An idle workspace whose work is saved. At most 20 are kept, and none after its job is shipped or discarded.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub workspaces: Duration,
    /// The snapshot of a repository that has had no job for this long, and a toolchain that no job has used for this
    /// long.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub caches: Duration,
    /// The most that all snapshots take. The least recently used goes first, unless its repository has a job running.
    /// Unset: a fifth of the disk.
    #[schemars(with = "SizeText")]
    pub cache_size: Option<ByteSize>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { transcripts: None, uploads: 30 * DAY, workspaces: 7 * DAY, caches: 30 * DAY, cache_size: None }
    }
}

impl Retention {
    pub(super) fn parse(config: &Config) -> Result<Self, ConfigError> {
        let retention: Self = config.section("retention")?;
        let times = [
            ("transcripts", retention.transcripts),
            ("uploads", Some(retention.uploads)),
            ("workspaces", Some(retention.workspaces)),
            ("caches", Some(retention.caches)),
        ];
        // Zero means "for ever" in many programs, and here it would remove everything.
        match times
            .into_iter()
            .find(|(_, time)| time.is_some_and(|time| time.is_zero() || time > 36_500 * DAY))
        {
            Some((key, _)) => Err(config.error_at(
                &["retention", key],
                format!("`{key}` must be above zero and at most 100 years, such as \"90d\"."),
            )),
            None => Ok(retention),
        }
    }
}

impl Host {
    /// `[retention]` as it stands now.
    pub fn retention(&self) -> Retention {
        self.snapshot().host.retention
    }
}
