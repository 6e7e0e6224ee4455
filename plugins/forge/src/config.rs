//! `[forges.NAME]`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use threadwright_host::{Config, ConfigError, SecretSource};
use threadwright_support::is_loopback;
use url::Url;

/// Which API a forge speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// GitHub and GitHub Enterprise.
    GitHub,
    /// GitLab, hosted or not.
    GitLab,
    /// Gitea and Forgejo.
    #[serde(alias = "forgejo")]
    Gitea,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    kind: Kind,
    url: Option<String>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    #[serde(default)]
    ssh_hosts: Vec<String>,
    /// Known only so that it can be refused with the reason.
    token: Option<IgnoredAny>,
}

/// One configured forge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Site {
    pub name: String,
    pub kind: Kind,
    /// The home page. Its path ends in a slash.
    pub url: Url,
    pub token: SecretSource,
    /// Other names under which ssh reaches it.
    pub ssh_hosts: Vec<String>,
}

pub(crate) fn parse(config: &Config) -> Result<Vec<Site>, ConfigError> {
    let mut sites: Vec<Site> = Vec::new();
    for (name, section) in config.section::<BTreeMap<String, Section>>("forges")? {
        let wrong = |key: &str, problem: &str| config.error_at(&["forges", &name, key], problem);
        if section.token.is_some() {
            return Err(wrong("token", "a token never goes in the config. Use `token_env` or `token_file`."));
        }
        let token = SecretSource::from_one_key(section.token_env.as_deref(), section.token_file.as_deref())
            .ok_or_else(|| wrong("token_file", "give either `token_env` or `token_file`."))?;
        let url = home_page(section.kind, section.url.as_deref()).map_err(|problem| wrong("url", problem))?;
        // Git chooses a token by origin.
        if let Some(other) = sites.iter().find(|other| other.url.origin() == url.origin()) {
            return Err(wrong(
                "url",
                &format!("`{}` is on the same server. Keep one of the two.", other.name),
            ));
        }
        let mut ssh_hosts = section.ssh_hosts;
        match url.host_str() {
            Some("github.com") => ssh_hosts.push("ssh.github.com".into()),
            Some("gitlab.com") => ssh_hosts.push("altssh.gitlab.com".into()),
            _ => {}
        }
        sites.push(Site { name, kind: section.kind, url, token, ssh_hosts });
    }
    Ok(sites)
}

/// No problem repeats the URL, which may hold a secret.
fn home_page(kind: Kind, text: Option<&str>) -> Result<Url, &'static str> {
    const SHAPE: &str = "`url` is the forge's home page, such as \"https://git.example.com\".";
    let text = match (text, kind) {
        (Some(text), _) => text.trim().trim_end_matches('/'),
        (None, Kind::GitHub) => "https://github.com",
        (None, Kind::GitLab) => "https://gitlab.com",
        (None, Kind::Gitea) => return Err(SHAPE),
    };
    let url = Url::parse(&format!("{text}/")).map_err(|_| SHAPE)?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err("`url` cannot hold a login or a query. The token goes in `token_env` or `token_file`.");
    }
    let is_api = url.path().contains("/api/v") || url.host_str() == Some("api.github.com");
    match url.scheme() {
        _ if is_api || url.fragment().is_some() || (kind == Kind::GitHub && url.path() != "/") => Err(SHAPE),
        "http" if !is_loopback(&url) => {
            Err("plain http would expose the token, so it is only for loopback. Use https.")
        }
        "http" | "https" => Ok(url),
        _ => Err(SHAPE),
    }
}

impl Site {
    /// Where the API starts, ending in a slash.
    pub fn api(&self) -> String {
        match (self.kind, self.url.host_str()) {
            (Kind::GitHub, Some(host)) if host == "github.com" || host.ends_with(".ghe.com") => {
                format!("https://api.{host}/")
            }
            (Kind::GitHub, _) => format!("{}api/v3/", self.url),
            (Kind::GitLab, _) => format!("{}api/v4/", self.url),
            (Kind::Gitea, _) => format!("{}api/v1/", self.url),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn where_each_api_starts() {
        for (keys, api) in [
            ("kind = 'github'", "https://api.github.com/"),
            ("kind = 'github', url = 'https://acme.ghe.com'", "https://api.acme.ghe.com/"),
            ("kind = 'github', url = 'https://git.acme.test/'", "https://git.acme.test/api/v3/"),
            ("kind = 'gitlab'", "https://gitlab.com/api/v4/"),
            ("kind = 'forgejo', url = 'https://acme.test:3000/git'", "https://acme.test:3000/git/api/v1/"),
        ] {
            let text = format!("forges.a = {{ token_env = 'T', {keys} }}");
            assert_eq!(parse(&Config::from_text("c.toml".as_ref(), &text).unwrap()).unwrap()[0].api(), api);
        }
    }
}
