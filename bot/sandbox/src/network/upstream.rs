//! The operator's own proxy. Its credentials are used here, in the host, and go no further.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, ToSocketAddrs};
use url::Url;

use super::hosts::Target;
use super::http;
use super::mirrors::Variables;
use crate::{Error, NetworkConfig, Result};

const CONNECT_WAIT: Duration = Duration::from_secs(30);

pub async fn dial(address: impl ToSocketAddrs) -> io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_WAIT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub struct Upstream {
    for_tunnels: Option<Hop>,
    for_plain: Option<Hop>,
    exceptions: Vec<String>,
}

pub struct Hop {
    address: Target,
    /// With its login.
    pub url: Url,
    /// Header lines for each request to it.
    pub headers: String,
}

impl Upstream {
    pub fn new(config: &NetworkConfig, variable: Variables) -> Result<Self> {
        let either_case = |name: &str| variable(&name.to_lowercase()).or_else(|| variable(name));
        let hop = |name: &str| match &config.proxy {
            Some(url) if url.is_empty() => Ok(None),
            Some(url) => Hop::parse(url, "`sandbox.network.proxy`").map(Some),
            None => either_case(name).map(|url| Hop::parse(&url, name)).transpose(),
        };
        let listed = either_case("NO_PROXY").unwrap_or_default();
        let exceptions = listed.split([',', ' ']).chain(config.no_proxy.iter().map(String::as_str));
        let exceptions = exceptions.filter(|entry| !entry.is_empty()).map(str::to_lowercase).collect();
        Ok(Self { for_tunnels: hop("HTTPS_PROXY")?, for_plain: hop("HTTP_PROXY")?, exceptions })
    }

    /// The proxy to go through, if any.
    pub fn hop(&self, target: &Target, is_tunnel: bool) -> Option<&Hop> {
        let is_direct =
            target.is_loopback() || self.exceptions.iter().any(|entry| is_excepted(entry, target));
        if is_tunnel { &self.for_tunnels } else { &self.for_plain }.as_ref().filter(|_| !is_direct)
    }
}

/// `NO_PROXY` entries are `*`, a name with all below it, an address, or a range; perhaps with a port.
fn is_excepted(entry: &str, target: &Target) -> bool {
    if let Some((network, bits)) = entry.split_once('/') {
        let (difference, width) = match (network.parse(), target.ip()) {
            (Ok(IpAddr::V4(a)), Some(IpAddr::V4(b))) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 32),
            (Ok(IpAddr::V6(a)), Some(IpAddr::V6(b))) => ((a.to_bits() ^ b.to_bits()).leading_zeros(), 128),
            _ => return false,
        };
        return bits.parse().is_ok_and(|bits: u32| bits <= width && difference >= bits);
    }
    let name = entry.trim_start_matches("*.").trim_start_matches('.');
    let matches =
        |pattern: &str| pattern.parse::<super::HostPattern>().is_ok_and(|found| found.matches(target));
    entry == "*" || entry == target.bare_host() || matches(name) || matches(&format!("*.{name}"))
}

impl Hop {
    /// The error leaves the address out, since it may hold a password.
    fn parse(text: &str, setting: &str) -> Result<Self> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
        let url = url.ok().filter(|url| url.scheme() == "http");
        let Some((address, url)) = url.and_then(|url| Some((Target::of_url(&url)?, url))) else {
            return Err(Error::Invalid(format!(
                "{setting} is not a proxy that sandboxes can use. Set `sandbox.network.proxy` to an address such \
                 as \"http://proxy.example.test:3128\", or to \"\" for none."
            )));
        };
        let mut headers = String::new();
        if !url.username().is_empty() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let login: Vec<u8> = percent_encoding::percent_decode_str(&login).collect();
            headers = format!("Proxy-Authorization: Basic {}\r\n", BASE64_STANDARD.encode(login));
        }
        Ok(Self { address, url, headers })
    }

    pub async fn connect(&self) -> io::Result<BufReader<TcpStream>> {
        let stream = dial((self.address.bare_host(), self.address.port)).await;
        Ok(BufReader::new(stream.map_err(|error| io::Error::other(format!("the upstream proxy: {error}")))?))
    }

    pub async fn tunnel(&self, target: &Target) -> io::Result<BufReader<TcpStream>> {
        let mut stream = self.connect().await?;
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n", self.headers);
        stream.write_all(request.as_bytes()).await?;
        let head = tokio::time::timeout(CONNECT_WAIT, http::read_head(&mut stream)).await??;
        let status = head.split(|&byte| byte == b' ').nth(1).and_then(|code| code.get(..3));
        match status.and_then(|code| str::from_utf8(code).ok()?.parse::<u16>().ok()) {
            Some(200..=299) => Ok(stream),
            Some(status) => Err(io::Error::other(format!("the upstream proxy answered {status}"))),
            None => Err(io::Error::other("the upstream proxy did not answer in HTTP")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_entries_match_as_in_other_tools() {
        let cases = [
            ("*", "a.test:443", true),
            ("corp.test", "corp.test:443", true),
            (".corp.test", "git.corp.test:443", true),
            ("corp.test", "notcorp.test:443", false),
            ("corp.test:8443", "corp.test:443", false),
            ("10.0.0.0/8", "10.1.2.3:80", true),
            ("10.0.0.0/8", "11.1.2.3:80", false),
            ("fd00::1", "[fd00::1]:80", true),
        ];
        for (entry, target, expected) in cases {
            assert_eq!(is_excepted(entry, &Target::parse(target).unwrap()), expected, "{entry} on {target}");
        }
    }

    #[test]
    fn an_unusable_proxy_is_named_without_its_password() {
        let variable =
            |name: &str| (name == "HTTPS_PROXY").then(|| "socks5://u:hunter2@proxy.test".to_owned());
        let error = Upstream::new(&NetworkConfig::default(), &variable).err().unwrap().to_string();
        assert!(error.contains("HTTPS_PROXY") && !error.contains("hunter2"), "{error}");
    }
}
