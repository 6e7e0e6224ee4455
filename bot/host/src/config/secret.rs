//! Secrets reach the bot by environment variable or file, never in the config itself.

use std::fmt;
use std::path::PathBuf;

use crate::{Error, Host, Result};

/// Where a secret's value is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretSource {
    /// In this environment variable.
    Env(String),
    /// In this file.
    File(PathBuf),
}

impl fmt::Display for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable `{name}`"),
            Self::File(path) => write!(f, "the file `{}`", path.display()),
        }
    }
}

impl Host {
    /// Every plugin's [secret files](crate::Registry::secret_files), under the config as it stands now.
    pub fn secret_files(&self) -> Result<Vec<PathBuf>> {
        let config = self.config();
        let mut files = Vec::new();
        for list in &self.plugins().secret_files {
            files.extend(list(&config)?.iter().map(|file| config.resolve(file)));
        }
        Ok(files)
    }

    /// Reads a secret, without the white space and byte-order mark that editors add, and redacts it from now on.
    /// `what` names it in the error, as in "the Discord token".
    pub fn secret(&self, what: &str, source: &SecretSource) -> Result<String> {
        let missing = |why: &dyn fmt::Display| Error::user(format!("Put {what} in {source}, which {why}."));
        let is_name = |name: &str| {
            let is_key = crate::Redactor::default().redact(name) != name;
            !is_key && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let raw = match source {
            SecretSource::Env(name) if !is_name(name) => {
                return Err(Error::user(format!(
                    "The config should give the name of the environment variable that holds {what}, not its value."
                )));
            }
            SecretSource::Env(name) => std::env::var(name).map_err(|_| missing(&"is not set"))?,
            SecretSource::File(path) => std::fs::read(self.config().resolve(path))
                .map_err(|error| missing(&format!("cannot be read ({error})")))
                .and_then(|bytes| super::decode(&bytes).ok_or_else(|| missing(&"is not text")))?,
        };
        let value = raw.trim_start_matches('\u{feff}').trim();
        if value.is_empty() {
            return Err(missing(&"is empty"));
        }
        self.redactor().learn(value);
        Ok(value.to_owned())
    }
}
