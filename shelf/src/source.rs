//! Turns what a person typed or pasted into a place that git may talk to.

use std::fmt;
use std::path::{Path, PathBuf};

use threadwright_support::is_loopback;
use url::Url;

use crate::RepoName;

/// Hosts on which a repository is always the first two parts of the path.
const FLAT_HOSTS: &[&str] = &["github.com", "codeberg.org", "bitbucket.org", "gitea.com"];

/// What follows `owner/name` in the address of a page on a forge.
const PAGES: &str = "actions activity blame blob branches commit commits compare discussions issues pull \
                     pull-requests pulls raw releases settings src tags tree wiki";

/// Why a source is refused. No message repeats a URL, since it may hold a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum SourceError {
    #[error("That is not a repository address. Give owner/name, an https or ssh URL, or a local path.")]
    Malformed,
    #[error(
        "The URL holds a user name, password or token. Leave it out, and give the bot's account an SSH key \
         or a git credential helper. If it was a real secret, revoke it."
    )]
    Credentials,
    #[error("The URL has a query, which may hold a secret. Leave out the `?` and all that follows it.")]
    Query,
    #[error(
        "Only https, ssh and local paths are allowed: other transports run programs or lack encryption. \
         Give the repository's https or ssh URL."
    )]
    Transport,
    #[error("Plain http is not encrypted, so it is allowed only on loopback. Use https or ssh.")]
    PlainHttp,
    #[error("An address cannot start with a dash, which git or ssh would take for an option.")]
    OptionLike,
    #[error("There is no folder {} on this machine. Check the path.", .0.display())]
    NoSuchFolder(PathBuf),
    #[error("The configured forge cannot be used. {0}")]
    Forge(Box<SourceError>),
}

/// Where a repository comes from. It holds no credentials, so it is safe to show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    pub(crate) location: Location,
    /// Absent for a path: its name depends on whether it has an upstream.
    pub(crate) name: Option<RepoName>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Location {
    Network(String),
    Folder(PathBuf),
}

impl Source {
    /// Reads `owner/name`, an https or ssh URL, the address of a page on a forge, or a local path.
    ///
    /// `owner/name` is looked up under `forge_base_url`, itself a URL or a folder; write `./owner/name` for a
    /// relative path of that shape. Relative paths start at `base_dir`.
    pub fn parse(text: &str, forge_base_url: &str, base_dir: &Path) -> Result<Self, SourceError> {
        let text = unwrap_pasted(text);
        check_plain(text)?;
        if is_path(text) || (has_colon_before_slash(text) && !has_port(text)) {
            return Self::parse_address(text, base_dir, true);
        }
        let parts: Vec<&str> = text.trim_end_matches('/').split('/').collect();
        let first = parts.first().copied().unwrap_or_default();
        let is_host =
            has_port(text) || FLAT_HOSTS.contains(&first) || (first.contains('.') && parts.len() > 2);
        let is_forge_name = !is_host && parts.len() == 2 && parts.join("/").parse::<RepoName>().is_ok();
        if !is_forge_name && base_dir.join(text).is_dir() {
            return Self::folder(&base_dir.join(text));
        }
        if is_host {
            return Self::parse_url(&format!("https://{text}"), true);
        }
        if text.contains('?') {
            return Err(SourceError::Query);
        }
        if parts.len() < 2 || !parts.iter().all(|part| format!("x/{part}").parse::<RepoName>().is_ok()) {
            return Err(SourceError::Malformed);
        }
        Self::on_forge(&parts.join("/"), forge_base_url.trim(), base_dir)
    }

    /// The name that the repository gets unless it is given one. For a path this is not known before it is added.
    pub fn name(&self) -> Option<&RepoName> {
        self.name.as_ref()
    }

    /// The folder, if the source is on this machine.
    pub fn local_path(&self) -> Option<&Path> {
        match &self.location {
            Location::Folder(path) => Some(path),
            Location::Network(_) => None,
        }
    }

    /// Reads a remote's URL as git does: nothing is guessed or trimmed.
    pub(crate) fn parse_remote(text: &str, base_dir: &Path) -> Result<Self, SourceError> {
        check_plain(text)?;
        Self::parse_address(text, base_dir, false)
    }

    fn on_forge(path: &str, forge: &str, base_dir: &Path) -> Result<Self, SourceError> {
        let path = path.strip_suffix(".git").unwrap_or(path);
        let slash = if forge.ends_with(['/', ':']) { "" } else { "/" };
        let at = |suffix: &str| Self::parse_remote(&format!("{forge}{slash}{path}{suffix}"), base_dir);
        let found = match at(".git") {
            Err(SourceError::NoSuchFolder(_)) => at(""),
            other => other,
        };
        match found {
            Ok(source) => Ok(Self { name: name_from(path, "local"), ..source }),
            Err(missing @ SourceError::NoSuchFolder(_)) => Err(missing),
            Err(other) => Err(SourceError::Forge(Box::new(other))),
        }
    }

    fn parse_address(text: &str, base_dir: &Path, pasted: bool) -> Result<Self, SourceError> {
        if is_path(text) || !has_colon_before_slash(text) {
            return match (text.strip_prefix('~'), std::env::home_dir()) {
                (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
                    Self::folder(&home.join(rest.trim_start_matches('/')))
                }
                _ => Self::folder(&base_dir.join(text)),
            };
        }
        match text.split_once(':') {
            Some((_, rest)) if rest.starts_with("//") => Self::parse_url(text, pasted),
            Some((start, rest)) if rest.starts_with(':') && !start.contains('[') => {
                Err(SourceError::Transport)
            }
            _ => Self::parse_scp(text),
        }
    }

    fn folder(path: &Path) -> Result<Self, SourceError> {
        match path.canonicalize() {
            Ok(path) if path.is_dir() => Ok(Self { location: Location::Folder(path), name: None }),
            _ => Err(SourceError::NoSuchFolder(path.to_owned())),
        }
    }

    fn parse_url(text: &str, pasted: bool) -> Result<Self, SourceError> {
        let mut url = Url::parse(text).map_err(|_| {
            if text.contains('@') { SourceError::Credentials } else { SourceError::Malformed }
        })?;
        let is_ssh = matches!(url.scheme(), "ssh" | "git+ssh" | "ssh+git");
        if !is_ssh && !matches!(url.scheme(), "https" | "http" | "file") {
            return Err(SourceError::Transport);
        }
        if url.password().is_some() || (!is_ssh && !url.username().is_empty()) {
            return Err(SourceError::Credentials);
        }
        if url.query().is_some() {
            return Err(SourceError::Query);
        }
        if url.scheme() == "file" {
            return Self::folder(&url.to_file_path().map_err(|()| SourceError::Malformed)?);
        }
        if url.scheme() == "http" && !is_loopback(&url) {
            return Err(SourceError::PlainHttp);
        }
        let host = url.host_str().ok_or(SourceError::Malformed)?.to_owned();
        check_ssh_word(&host)?;
        check_ssh_word(url.username())?;
        url.set_fragment(None);
        if pasted && !is_ssh {
            trim_page(&mut url, &host)?;
        }
        let name = name_from(url.path(), &host).ok_or(SourceError::Malformed)?;
        Ok(Self { location: Location::Network(url.into()), name: Some(name) })
    }

    /// `[user@]host:path`
    fn parse_scp(text: &str) -> Result<Self, SourceError> {
        let colon =
            text.find("]:").map(|at| at + 1).or_else(|| text.find(':')).ok_or(SourceError::Malformed)?;
        let login = &text[..colon];
        let path = &text[colon + 1..];
        if path.contains('@') {
            return Err(SourceError::Credentials);
        }
        if path.contains('?') {
            return Err(SourceError::Query);
        }
        let (user, host) = login.rsplit_once('@').unwrap_or(("", login));
        if user.contains(':') {
            return Err(SourceError::Credentials);
        }
        check_ssh_word(user)?;
        check_ssh_word(host)?;
        if path.starts_with('-') {
            return Err(SourceError::OptionLike);
        }
        if host.is_empty() || matches!(host, "http" | "https" | "ssh" | "file") {
            return Err(SourceError::Malformed);
        }
        let name = name_from(path, host).ok_or(SourceError::Malformed)?;
        Ok(Self { location: Location::Network(text.trim_end_matches('/').to_owned()), name: Some(name) })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Location::Network(url) => f.write_str(url),
            Location::Folder(path) => write!(f, "{}", path.display()),
        }
    }
}

/// Drops the brackets and quotes that chat programs and people put around an address.
fn unwrap_pasted(text: &str) -> &str {
    let text = text.trim();
    [('<', '>'), ('`', '`'), ('"', '"'), ('\'', '\'')]
        .into_iter()
        .find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close))
        .map_or(text, str::trim)
}

fn check_plain(text: &str) -> Result<(), SourceError> {
    if text.starts_with('-') {
        return Err(SourceError::OptionLike);
    }
    if text.is_empty() || text.len() > 4096 || text.chars().any(char::is_control) {
        return Err(SourceError::Malformed);
    }
    Ok(())
}

/// Host and user names end up on ssh's command line, and through `ProxyCommand` in a shell.
fn check_ssh_word(word: &str) -> Result<(), SourceError> {
    if word.trim_start_matches('[').starts_with('-') {
        return Err(SourceError::OptionLike);
    }
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+@[]:".contains(c));
    if is_plain { Ok(()) } else { Err(SourceError::Malformed) }
}

fn is_path(text: &str) -> bool {
    matches!(text, "." | "..") || ["/", "~", "./", "../"].iter().any(|start| text.starts_with(start))
}

/// Git's own rule for telling an address from a path.
pub(crate) fn has_colon_before_slash(text: &str) -> bool {
    text.split('/').next().is_some_and(|first| first.contains(':'))
}

/// `host:3000/owner/name`, as a browser shows it.
fn has_port(text: &str) -> bool {
    let first = text.split('/').next().and_then(|first| first.split_once(':'));
    first.is_some_and(|(host, port)| !host.contains('@') && port.parse::<u16>().is_ok())
}

/// Cuts the address of a page down to that of its repository.
fn trim_page(url: &mut Url, host: &str) -> Result<(), SourceError> {
    let bare_host = host.strip_prefix("www.").unwrap_or(host);
    let is_flat = FLAT_HOSTS.contains(&bare_host);
    // Elsewhere `www.` may be the only name that the server has.
    if is_flat || bare_host == "gitlab.com" {
        url.set_host(Some(bare_host)).map_err(|_| SourceError::Malformed)?;
    }
    let path = url.path().to_owned();
    let mut parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    if is_flat && parts.len() < 2 {
        return Err(SourceError::Malformed);
    }
    let names_a_page = parts.get(2).is_some_and(|part| PAGES.split_whitespace().any(|page| page == *part));
    if is_flat {
        parts.truncate(2);
    } else if let Some(dash) = parts.iter().position(|part| *part == "-") {
        parts.truncate(dash);
    } else if names_a_page && !path.ends_with(".git") && !bare_host.starts_with("gitlab.") {
        parts.truncate(2);
    }
    url.set_path(&parts.join("/"));
    Ok(())
}

/// The last two parts of a path, with `fallback_owner` standing in where there is only one.
fn name_from(path: &str, fallback_owner: &str) -> Option<RepoName> {
    let mut parts = path.rsplit('/').filter(|part| !matches!(*part, "" | ".git" | "_git"));
    let name = parts.next()?;
    Some(RepoName::approximate(parts.next().unwrap_or(fallback_owner), name))
}
