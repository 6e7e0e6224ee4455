//! `[forges.NAME]`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use threadwright_host::{Config, ConfigError, Id, SecretSource};
use threadwright_support::is_loopback;
use url::Url;

/// Which API a forge speaks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[schemars(extend("enum" = ["github", "gitlab", "gitea", "forgejo"]), with = "String")]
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

/// A GitHub, GitLab, Gitea or Forgejo server, for pull requests, issues and CI. Give it a token or a GitHub App.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Section {
    /// Which server it is.
    kind: Kind,
    /// Its home page. Unset: github.com or gitlab.com.
    url: Option<String>,
    /// The environment variable that holds the token.
    token_env: Option<String>,
    /// A file that holds the token, in place of `token_env`.
    token_file: Option<PathBuf>,
    /// A GitHub App's id or client id, in place of a token.
    app_id: Option<Id>,
    /// The environment variable that holds the App's private key.
    app_key_env: Option<String>,
    /// A file that holds that key, in place of `app_key_env`.
    app_key_file: Option<PathBuf>,
    /// A token for one user, organisation or group. It wins over the token or App above.
    #[serde(default)]
    owners: BTreeMap<String, OwnerToken>,
    /// Each chat user's login on the forge, such as `{ "200" = "ada" }`.
    #[serde(default)]
    people: BTreeMap<String, String>,
    /// Other host names under which ssh remotes reach this forge.
    #[serde(default)]
    ssh_hosts: Vec<String>,
    /// Known only so that it can be refused with the reason.
    #[schemars(skip)]
    token: Option<IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OwnerToken {
    /// The environment variable that holds it.
    token_env: Option<String>,
    /// A file that holds it, in place of `token_env`.
    token_file: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Credentials {
    Token(SecretSource),
    App { id: String, key: SecretSource },
}

impl Credentials {
    pub fn source(&self) -> &SecretSource {
        let (Self::Token(source) | Self::App { key: source, .. }) = self;
        source
    }
}

/// One configured forge.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Site {
    pub name: String,
    pub kind: Kind,
    /// The home page. Its path ends in a slash.
    pub url: Url,
    /// For every project whose owner has none.
    credentials: Option<Credentials>,
    /// By the owner's name, in lower case.
    owners: BTreeMap<String, Credentials>,
    /// Logins, by the ids of chat users.
    pub people: BTreeMap<String, String>,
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
        let credentials = section.credentials().map_err(|(key, problem)| wrong(key, problem))?;
        let owners = section.owners().map_err(|problem| wrong("owners", &problem))?;
        let people = section.people().map_err(|problem| wrong("people", &problem))?;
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
        sites.push(Site { name, kind: section.kind, url, credentials, owners, people, ssh_hosts });
    }
    Ok(sites)
}

const ONE_TOKEN: &str = "give either `token_env` or `token_file`.";

impl Section {
    /// The error has the key that is wrong.
    fn credentials(&self) -> Result<Option<Credentials>, (&'static str, &'static str)> {
        let has_token = self.token_env.is_some() || self.token_file.is_some();
        let has_key = self.app_key_env.is_some() || self.app_key_file.is_some();
        match &self.app_id {
            Some(_) if self.kind != Kind::GitHub => {
                Err(("app_id", "only GitHub has Apps. Give a token instead."))
            }
            Some(_) if has_token => {
                Err(("app_id", "give an App or a token. A token for one owner goes under `owners`."))
            }
            Some(id) => {
                let key =
                    SecretSource::from_one_key(self.app_key_env.as_deref(), self.app_key_file.as_deref());
                let key = key.ok_or(("app_id", "an App needs either `app_key_file` or `app_key_env`."))?;
                Ok(Some(Credentials::App { id: id.as_str().to_owned(), key }))
            }
            None if has_key => Err(("app_key_file", "an App's key needs `app_id`, from the App's settings.")),
            None if !has_token && !self.owners.is_empty() => Ok(None),
            None => SecretSource::from_one_key(self.token_env.as_deref(), self.token_file.as_deref())
                .map(|source| Some(Credentials::Token(source)))
                .ok_or(("token_file", ONE_TOKEN)),
        }
    }

    fn owners(&self) -> Result<BTreeMap<String, Credentials>, String> {
        let mut owners = BTreeMap::new();
        for (name, OwnerToken { token_env, token_file }) in &self.owners {
            let source = SecretSource::from_one_key(token_env.as_deref(), token_file.as_deref());
            let source = source.ok_or_else(|| format!("for `{name}`, {ONE_TOKEN}"))?;
            if owners.insert(name.trim_matches('/').to_lowercase(), Credentials::Token(source)).is_some() {
                return Err(format!("`{name}` is there twice. Keep one."));
            }
        }
        Ok(owners)
    }

    fn people(&self) -> Result<BTreeMap<String, String>, String> {
        let mut people = BTreeMap::<String, String>::new();
        for (person, login) in &self.people {
            let login = login.trim().trim_start_matches('@');
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.[]".contains(c);
            if login.trim_matches('.').is_empty() || !login.chars().all(is_plain) {
                return Err(format!("`{person}` needs a login on the forge, as in \"{person}\" = \"ada\"."));
            }
            if people.values().any(|other| other.eq_ignore_ascii_case(login)) {
                return Err(format!("`{login}` is linked to two chat users. Keep one."));
            }
            people.insert(person.clone(), login.to_owned());
        }
        Ok(people)
    }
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
    /// Those of the nearest owner or group that has its own, or else the forge's.
    pub fn credentials_for(&self, path: &str) -> Option<&Credentials> {
        let path = path.to_lowercase();
        let mut groups = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
        groups.find_map(|group| self.owners.get(group)).or(self.credentials.as_ref())
    }

    /// Each with the owner that it is for.
    pub fn all_credentials(&self) -> impl Iterator<Item = (Option<&str>, &Credentials)> {
        let owners = self.owners.iter().map(|(owner, credentials)| (Some(owner.as_str()), credentials));
        self.credentials.iter().map(|credentials| (None, credentials)).chain(owners)
    }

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
