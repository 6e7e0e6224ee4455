//! The name that a repository has on the shelf.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_PART: usize = 100;

/// `owner/name`: safe as a relative path, equal in any letter case, displayed as given.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RepoName {
    text: String,
    key: String,
}

impl RepoName {
    /// The name as given.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The name in lower case, for use as a key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The part before the slash.
    pub fn owner(&self) -> &str {
        self.text.split_once('/').map_or("", |(owner, _)| owner)
    }

    /// The part after the slash.
    pub fn name(&self) -> &str {
        self.text.split_once('/').map_or("", |(_, name)| name)
    }

    /// The closest valid name to two parts of a URL or path.
    pub(crate) fn approximate(owner: &str, name: &str) -> Self {
        let tidy = |part: &str, fallback: &str| {
            let part: String =
                part.chars().map(|c| if is_allowed(c) { c } else { '-' }).take(MAX_PART).collect();
            let part = part.trim_matches('-');
            if is_valid(part) { part.to_owned() } else { fallback.to_owned() }
        };
        let name = name.strip_suffix(".git").unwrap_or(name);
        Self::new(format!("{}/{}", tidy(owner, "local"), tidy(name, "repository")))
    }

    fn new(text: String) -> Self {
        Self { key: text.to_ascii_lowercase(), text }
    }
}

fn is_allowed(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

fn is_valid(part: &str) -> bool {
    part.len() <= MAX_PART
        && part.chars().all(is_allowed)
        && part.chars().any(|c| c != '.')
        && !part.starts_with('-')
        && !part.eq_ignore_ascii_case(".git")
}

impl FromStr for RepoName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        match text.split_once('/') {
            Some((owner, name)) if is_valid(owner) && is_valid(name) => Ok(Self::new(text.to_owned())),
            _ => Err(Error::BadName),
        }
    }
}

impl TryFrom<String> for RepoName {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<RepoName> for String {
    fn from(name: RepoName) -> Self {
        name.text
    }
}

impl AsRef<str> for RepoName {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl PartialEq for RepoName {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for RepoName {}

impl Hash for RepoName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl Ord for RepoName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for RepoName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
