//! Reads remotes' URLs and pasted links.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::Kind;
use crate::config::Site;

/// What a link names within a project.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Item {
    /// An issue, by number.
    Issue(u64),
    /// A pull request, by number.
    Pull(u64),
}

impl Item {
    /// Its number in the project.
    pub fn number(self) -> u64 {
        let (Self::Issue(number) | Self::Pull(number)) = self;
        number
    }
}

impl Site {
    /// The path of the project behind a git remote, if it is on this forge.
    pub fn project_of(&self, remote: &str) -> Option<String> {
        let url = match remote.split_once(':') {
            Some((login, path)) if !path.starts_with("//") && !login.contains('/') => {
                Url::parse(&format!("ssh://{login}/{path}"))
            }
            _ => Url::parse(remote),
        };
        let url = url.ok()?;
        let path = if matches!(url.scheme(), "ssh" | "git+ssh" | "ssh+git") {
            let mut names = self.url.host_str().into_iter().chain(self.ssh_hosts.iter().map(String::as_str));
            let host = url.host_str()?;
            names.any(|name| name.eq_ignore_ascii_case(host)).then(|| url.path())?
        } else {
            (url.origin() == self.url.origin()).then(|| url.path().strip_prefix(self.url.path()))??
        };
        let path = path.trim_matches('/');
        self.checked(path.strip_suffix(".git").unwrap_or(path))
    }

    /// The project and item that one word of a message links to, if it is on this forge.
    pub fn item_of(&self, word: &str) -> Option<(String, Item)> {
        // A link only names the item. Requests go to the configured URL, whatever scheme was pasted.
        let rest = word.split_once("://").map_or(word, |(_, rest)| rest);
        let is_www = rest.starts_with("www.") && !self.url.host_str()?.starts_with("www.");
        let url =
            Url::parse(&format!("{}://{}", self.url.scheme(), &rest[if is_www { 4 } else { 0 }..])).ok()?;
        let path = url.path().strip_prefix(self.url.path()).filter(|_| url.origin() == self.url.origin())?;
        let parts: Vec<&str> = path.split('/').collect();
        (2..parts.len()).find_map(|at| {
            let number = parts.get(at + 1)?;
            let number = number.trim_end_matches(".diff").trim_end_matches(".patch").parse().ok()?;
            let item = match (self.kind, parts[at]) {
                (_, "issues") | (Kind::GitLab, "work_items") => Item::Issue(number),
                (Kind::GitHub, "pull") | (Kind::Gitea, "pulls") | (Kind::GitLab, "merge_requests") => {
                    Item::Pull(number)
                }
                _ => return None,
            };
            let project = parts[..at].join("/");
            Some((self.checked(project.strip_suffix("/-").unwrap_or(&project))?, item))
        })
    }

    /// The path, if it has a project's shape. It goes into the URLs of requests as it is.
    pub fn checked(&self, path: &str) -> Option<String> {
        let is_plain = |part: &str| {
            !matches!(part, "" | "." | ".." | "-")
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
        };
        let depth = path.split('/').count();
        let fits = depth == 2 || (depth > 2 && self.kind == Kind::GitLab);
        (fits && path.split('/').all(is_plain)).then(|| path.to_owned())
    }
}

/// The words of a message, without the brackets, quotes and punctuation that surround a link.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || !c.is_ascii() || "<>()\"'`|*,;".contains(c))
        .map(|word| word.trim_matches(['.', ':', '!', '?', '[', ']', '_', '~']))
        .filter(|word| word.contains('/'))
}
