//! The `[web]` section.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_host::schema::DurationText;
use threadwright_host::{Config, ConfigError};
use url::Url;

const LONGEST_LIFETIME: Duration = Duration::from_hours(365 * 24);
/// A link must fit one line of a chat message.
const LONGEST_URL: usize = 200;

/// A read-only web page for each job. It is off unless the config has this section.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WebConfig {
    /// The IP address and port. If it is taken, the bot does not start.
    pub listen: SocketAddr,
    /// What links start with. It may have a path, which your proxy must strip. Unset: `http://` and `listen`.
    #[schemars(with = "String")]
    pub public_url: Option<Url>,
    /// How long a new link works, from a second to 365 days.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub link_lifetime: Duration,
    /// Whether progress messages and reports carry a link. If not, only `job_link` gives one.
    pub post_links: bool,
    /// Where a job's running web app is reached from outside, such as `"https://*.preview.example.com"`. Each link puts
    /// its own label in place of the `*`, so that one job's app cannot read another's.
    pub preview_url: Option<String>,
    /// The IP address and port that serve those apps, if `preview_url` is set.
    pub preview_listen: SocketAddr,
    /// An app stops after this long with no request.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub preview_idle: Duration,
}

impl Default for WebConfig {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8377).into(),
            public_url: None,
            link_lifetime: Duration::from_hours(72),
            post_links: true,
            preview_url: None,
            preview_listen: (Ipv4Addr::LOCALHOST, 8378).into(),
            preview_idle: Duration::from_mins(10),
        }
    }
}

impl WebConfig {
    /// `None` if there is no such section.
    pub fn parse(config: &Config) -> Result<Option<Self>, ConfigError> {
        let web: Option<Self> = config.section("web")?;
        match web.as_ref().and_then(Self::mistake) {
            Some((key, problem)) => Err(config.error_at(&["web", key], format!("`{key}` {problem}"))),
            None => Ok(web),
        }
    }

    /// Where each preview gets a port of its own, if they have no `preview_url`.
    pub fn preview_ip(&self) -> IpAddr {
        Some(self.listen.ip()).filter(|ip| !ip.is_unspecified()).unwrap_or(Ipv4Addr::LOCALHOST.into())
    }

    fn mistake(&self) -> Option<(&'static str, &'static str)> {
        let is_plain = |url: &Url| {
            let has_extras = url.authority().contains('@') || url.query().or(url.fragment()).is_some();
            matches!(url.scheme(), "http" | "https") && !has_extras && url.as_str().len() <= LONGEST_URL
        };
        // As a browser writes it, since that is compared with what a browser sends.
        let is_origin_pattern = |pattern: &String| {
            let origin = pattern.trim_end_matches('/').replacen('*', "a", 1);
            let is_origin = Url::parse(&origin)
                .is_ok_and(|url| is_plain(&url) && url.origin().ascii_serialization() == origin);
            is_origin && pattern.matches('*').count() == 1
        };
        if self.public_url.as_ref().is_some_and(|url| !is_plain(url)) {
            Some((
                "public_url",
                "must be a short address such as \"https://bot.example.com\", with no login or query.",
            ))
        } else if self.public_url.is_none() && self.listen.ip().is_unspecified() {
            Some(("listen", "names no address that a link could use. Set `public_url` too."))
        } else if !(Duration::from_secs(1)..=LONGEST_LIFETIME).contains(&self.link_lifetime) {
            Some(("link_lifetime", "must be from \"1s\" to \"365d\"."))
        } else if self.preview_url.as_ref().is_some_and(|pattern| !is_origin_pattern(pattern)) {
            Some((
                "preview_url",
                "must be like \"https://*.preview.example.com\", in lower case and with no path. \
                 The `*` keeps one job's app from reading another's.",
            ))
        } else if self.preview_idle < Duration::from_secs(1) {
            Some(("preview_idle", "must be \"1s\" or more."))
        } else {
            None
        }
    }
}
