//! The `[web]` section.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use serde::Deserialize;
use threadwright_host::{Config, ConfigError};
use url::Url;

const LONGEST_LIFETIME: Duration = Duration::from_hours(365 * 24);
/// A link must fit one line of a chat message.
const LONGEST_URL: usize = 200;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WebConfig {
    pub listen: SocketAddr,
    pub public_url: Option<Url>,
    #[serde(with = "humantime_serde")]
    pub link_lifetime: Duration,
    pub post_links: bool,
}

impl Default for WebConfig {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8377).into(),
            public_url: None,
            link_lifetime: Duration::from_hours(72),
            post_links: true,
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

    fn mistake(&self) -> Option<(&'static str, &'static str)> {
        let is_plain = |url: &Url| {
            let has_extras = url.authority().contains('@') || url.query().or(url.fragment()).is_some();
            matches!(url.scheme(), "http" | "https") && !has_extras && url.as_str().len() <= LONGEST_URL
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
        } else {
            None
        }
    }
}
