//! The `[sandbox.nomad]` section of the config file.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_support::schema::{DurationText, SizeText, without_default};
use threadwright_support::{SecretSource, is_loopback};
use url::Url;

/// The Nomad cluster that runs sandboxes when `backend` is `"nomad"`. On each node, a runner serves one sandbox and
/// connects back to the bot.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct NomadConfig {
    /// The address of Nomad's HTTP API. This backend needs it.
    #[schemars(transform = without_default)]
    pub address: String,
    /// Whether `address` may be `http://` to another machine, which shows tokens to the network.
    pub allow_http: bool,
    /// The authority of Nomad's certificate. Unset: the system's.
    pub ca_file: Option<PathBuf>,
    /// The environment variable that holds the ACL token. The token is read for each request, and redacted.
    pub token_env: Option<String>,
    /// A file that holds the token, in place of `token_env`.
    pub token_file: Option<PathBuf>,
    /// The Nomad namespace in which sandboxes run.
    pub namespace: String,
    /// The pool whose nodes may run them. Unset: Nomad's default.
    pub node_pool: Option<String>,
    /// The datacenters whose nodes may run them.
    pub datacenters: Vec<String>,
    /// The IP address and port on which the bot waits for runners. This backend needs it.
    pub listen: Option<SocketAddr>,
    /// The `host:port` that nodes dial. No two bots in a namespace may share it. Unset: `listen`.
    pub advertise: Option<String>,
    /// The path of `threadwright` on the nodes.
    pub program: String,
    /// The user that runs it. Unset: the Nomad agent's.
    pub user: Option<String>,
    /// More variables for the runner, such as the `PATH` on which it finds toolchains.
    pub env: BTreeMap<String, String>,
    /// The megahertz reserved for each sandbox.
    pub cpu: u32,
    /// A folder on each node that keeps large read-only files, such as git packs, between sandboxes. It must be an
    /// absolute path, and belong to the runner's user with mode 700.
    pub cache_dir: Option<PathBuf>,
    /// How large that folder may grow.
    #[schemars(with = "SizeText")]
    pub cache_size: ByteSize,
    /// How long a sandbox may wait for a node.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub start_timeout: Duration,
    /// How long a node may be silent before it counts as lost.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub lost_after: Duration,
}

impl Default for NomadConfig {
    fn default() -> Self {
        Self {
            address: String::new(),
            allow_http: false,
            ca_file: None,
            token_env: None,
            token_file: None,
            namespace: "default".into(),
            node_pool: None,
            datacenters: vec!["*".into()],
            listen: None,
            advertise: None,
            program: "/usr/local/bin/threadwright".into(),
            user: None,
            env: BTreeMap::new(),
            cpu: 1000,
            cache_dir: None,
            cache_size: ByteSize::gib(10),
            start_timeout: Duration::from_mins(10),
            lost_after: Duration::from_secs(30),
        }
    }
}

impl NomadConfig {
    /// The first key that is missing or wrong, and what to do about it.
    pub fn problem(&self) -> Option<(&'static str, &'static str)> {
        let Some(url) = self.url() else {
            return Some((
                "address",
                "Give Nomad's API as `address`, such as \"https://nomad.example.test:4646\".",
            ));
        };
        if url.scheme() == "http" && !is_loopback(&url) && !self.allow_http {
            let fix = "Over http://, tokens cross the network in the clear. Use https://, or set \
                       `allow_http = true`.";
            return Some(("address", fix));
        }
        if self.token_env.is_some() && self.token_file.is_some() {
            return Some(("token_file", "Give `token_env` or `token_file`, not both."));
        }
        let Some(listen) = self.listen.filter(|listen| listen.port() != 0) else {
            let fix = "Give `listen`, an address and port of this machine that nodes can reach, such as \
                       \"10.0.0.5:7646\".";
            return Some(("listen", fix));
        };
        if self.advertise.is_none() && listen.ip().is_unspecified() {
            let fix = "Nodes cannot dial this address. Add `advertise`, the \"host:port\" by which they \
                       reach this machine.";
            return Some(("listen", fix));
        }
        if !self.advertise.as_deref().is_none_or(has_port) {
            return Some(("advertise", "Write `advertise` as \"host:port\"."));
        }
        if self.cache_dir.as_deref().is_some_and(Path::is_relative) {
            return Some((
                "cache_dir",
                "`cache_dir` is a folder on the nodes, so it must be an absolute path.",
            ));
        }
        if self.lost_after < Duration::from_secs(1) {
            return Some(("lost_after", "`lost_after` must be a second or more."));
        }
        None
    }

    /// Where the ACL token is, if there is one.
    pub fn token_source(&self) -> Option<SecretSource> {
        SecretSource::from_keys(self.token_env.as_deref(), self.token_file.as_deref())
    }

    fn url(&self) -> Option<Url> {
        let url = Url::parse(&self.address).ok()?;
        let has_login = !url.username().is_empty() || url.password().is_some();
        (matches!(url.scheme(), "http" | "https") && !has_login).then_some(url)
    }

    /// What nodes dial.
    pub(crate) fn advertised(&self) -> String {
        self.advertise.clone().or(self.listen.map(|listen| listen.to_string())).unwrap_or_default()
    }
}

fn has_port(address: &str) -> bool {
    address.rsplit_once(':').is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::NomadConfig;

    #[test]
    fn each_mistake_names_its_key() {
        let address = "address = 'https://nomad.test'";
        let listen = "listen = '10.0.0.5:7646'";
        let cases = [
            (vec![address, listen], None),
            (vec![listen], Some("address")),
            (vec!["address = 'nomad.test:4646'", listen], Some("address")),
            (vec!["address = 'https://me:secret@nomad.test'", listen], Some("address")),
            (vec!["address = 'http://nomad.test'", listen], Some("address")),
            (vec!["address = 'http://nomad.test'", "allow_http = true", listen], None),
            (vec!["address = 'http://[::1]:4646'", listen], None),
            (vec![address], Some("listen")),
            (vec![address, "listen = '10.0.0.5:0'"], Some("listen")),
            (vec![address, "listen = '0.0.0.0:7646'"], Some("listen")),
            (vec![address, "listen = '0.0.0.0:7646'", "advertise = 'bot.test:7646'"], None),
            (vec![address, listen, "advertise = 'bot.test'"], Some("advertise")),
            (vec![address, listen, "token_env = 'A'", "token_file = 'b'"], Some("token_file")),
            (vec![address, listen, "cache_dir = 'cache'"], Some("cache_dir")),
            (vec![address, listen, "lost_after = '0s'"], Some("lost_after")),
        ];
        for (lines, key) in cases {
            let config: NomadConfig = toml::from_str(&lines.join("\n")).unwrap();
            assert_eq!(config.problem().map(|problem| problem.0), key, "{lines:?}");
        }
    }
}
