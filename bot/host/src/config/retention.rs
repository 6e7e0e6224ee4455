//! The `[retention]` section, which each plugin applies to what it keeps.

use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

use crate::{Config, ConfigError, Host};

const DAY: Duration = Duration::from_hours(24);

/// How long things are kept. None of this reaches work that exists nowhere else.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Retention {
    /// What models were told and said, from when their work was closed. `None` is for ever.
    #[serde(with = "humantime_serde")]
    pub transcripts: Option<Duration>,
    /// Files that people sent.
    #[serde(with = "humantime_serde")]
    pub uploads: Duration,
    /// Workspaces whose work is saved.
    #[serde(with = "humantime_serde")]
    pub workspaces: Duration,
    /// A repository's caches, from their last use.
    #[serde(with = "humantime_serde")]
    pub caches: Duration,
    /// All caches together. `None` follows the disk's size.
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
