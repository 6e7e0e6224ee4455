//! Secrets reach the bot by environment variable or file, never in the config itself.

use std::path::PathBuf;

pub use threadwright_support::SecretSource;

use crate::{Error, Host, Result};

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
        let is_name = |name: &str| {
            let is_key = crate::Redactor::default().redact(name) != name;
            !is_key && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let value = match source {
            SecretSource::Env(name) if !is_name(name) => {
                return Err(Error::user(format!(
                    "The config should give the name of the environment variable that holds {what}, not its value."
                )));
            }
            SecretSource::File(path) => SecretSource::File(self.config().resolve(path)).read(),
            _ => source.read(),
        };
        let value = value.map_err(|why| Error::user(format!("Put {what} in {source}, which {why}.")))?;
        self.redactor().learn(&value);
        Ok(value)
    }
}
