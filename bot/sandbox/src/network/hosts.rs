//! Hosts in one spelling, and patterns that match them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde::Deserialize;
use url::{Host, Url};

use crate::Error;

/// Where a connection is to go.
#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    /// Reads `host:port`.
    pub fn parse(authority: &str) -> Option<Self> {
        let (host, port) = split_port(authority)?;
        Some(Self { host: parse_host(host)?, port: port? })
    }

    pub fn of_url(url: &Url) -> Option<Self> {
        Some(Self { host: parse_host(url.host_str()?)?, port: url.port_or_known_default()? })
    }

    pub fn ip(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(ip) => Some(ip.into()),
            Host::Ipv6(ip) => Some(ip.into()),
        }
    }

    /// The host without the brackets of an IPv6 address.
    pub fn bare_host(&self) -> String {
        self.ip().map_or_else(|| self.host.to_string(), |ip| ip.to_string())
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.bare_host())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn split_port(text: &str) -> Option<(&str, Option<u16>)> {
    match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => {
            Some((host, Some(port.parse().ok().filter(|&n| n != 0)?)))
        }
        _ => Some((text, None)),
    }
}

/// Lower case, Punycode, no final dot, and every spelling of an address read as that address. Names are
/// shown to people, so they hold nothing but what DNS names do.
fn parse_host(text: &str) -> Option<Host> {
    let host = Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()?;
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    match &host {
        Host::Domain(name) if name.len() > 253 || !name.split('.').all(is_label) => None,
        _ => Some(host),
    }
}

/// A host (`example.test`) or all below one (`*.example.test`), on any port or on one (`example.test:443`).
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern {
    host: Host,
    below: bool,
    port: Option<u16>,
}

impl HostPattern {
    pub(crate) fn matches(&self, target: &Target) -> bool {
        let host_matches = match (&self.host, &target.host) {
            (Host::Domain(suffix), Host::Domain(name)) if self.below => {
                name.strip_suffix(suffix).is_some_and(|rest| rest.ends_with('.'))
            }
            (own, other) => own == other,
        };
        host_matches && self.port.is_none_or(|port| port == target.port)
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.below
    }
}

impl From<Target> for HostPattern {
    fn from(Target { host, port }: Target) -> Self {
        Self { host, below: false, port: Some(port) }
    }
}

impl FromStr for HostPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let rest = text.strip_prefix("*.");
        let parsed = split_port(rest.unwrap_or(text)).and_then(|(host, port)| {
            let host = parse_host(host).filter(|host| rest.is_none() || matches!(host, Host::Domain(_)))?;
            Some(Self { host, below: rest.is_some(), port })
        });
        parsed.ok_or_else(|| {
            Error::Invalid(format!(
                "{text:?} is not a host. Write `example.test`, `*.example.test` or `example.test:443`, with no \
                 scheme or path."
            ))
        })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.below { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_what_they_say() {
        let cases = [
            ("example.test", "example.test:443", true),
            ("example.test", "EXAMPLE.test.:8080", true),
            ("example.test", "a.example.test:443", false),
            ("example.test", "example.test.other.test:443", false),
            ("example.test:443", "example.test:80", false),
            ("*.example.test", "a.b.example.test:443", true),
            ("*.example.test", "example.test:443", false),
            ("*.example.test", "badexample.test:443", false),
            ("*.example.test:443", "a.example.test:22", false),
            ("127.0.0.1", "0x7f.1:80", true),
            ("127.0.0.1", "2130706433:80", true),
            ("[::1]", "[0:0::1]:80", true),
            ("[::1]:81", "[::1]:80", false),
            ("bücher.test", "xn--bcher-kva.test:443", true),
        ];
        for (pattern, target, expected) in cases {
            let matched = pattern.parse::<HostPattern>().unwrap().matches(&Target::parse(target).unwrap());
            assert_eq!(matched, expected, "{pattern} on {target}");
        }
    }

    #[test]
    fn what_is_not_a_host_is_refused() {
        let cases =
            ["", "*", "*.", "a.*.test", "https://a.test", "a.test/x", "a.test:0", "a.test:x", "*.10.0.0.1"];
        for text in cases.into_iter().chain(["a b.test", "`a`.test", "u@a.test", "a..test", "::1"]) {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
        assert_eq!(Target::parse("a.test"), None);
    }
}
