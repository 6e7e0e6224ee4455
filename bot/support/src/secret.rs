//! Secrets reach the bot by environment variable or file, never in the config itself.

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use crate::text::decode;

/// Where a secret's value is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SecretSource {
    /// In this environment variable.
    Env(String),
    /// In this file.
    File(PathBuf),
}

/// Why a source gave no secret. The words complete a sentence that begins with the source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SecretError {
    /// There is no such variable.
    #[error("is not set")]
    NotSet,
    /// The system refused the file.
    #[error("cannot be read ({0})")]
    Unreadable(io::Error),
    /// The file is neither UTF-8 nor UTF-16.
    #[error("is not text")]
    NotText,
    /// It holds white space at most.
    #[error("is empty")]
    Empty,
}

impl SecretSource {
    /// From a pair of config keys such as `token_env` and `token_file`. If both are set, the file counts.
    pub fn from_keys(variable: Option<&str>, file: Option<&Path>) -> Option<Self> {
        match file {
            Some(file) => Some(Self::File(file.to_owned())),
            None => variable.map(|name| Self::Env(name.to_owned())),
        }
    }

    /// Like [`from_keys`](Self::from_keys), but `None` if both are set.
    pub fn from_one_key(variable: Option<&str>, file: Option<&Path>) -> Option<Self> {
        Self::from_keys(variable, file).filter(|_| variable.is_none() || file.is_none())
    }

    /// The value, without the white space and byte-order mark that editors add. Nothing is redacted by this.
    pub fn read(&self) -> Result<String, SecretError> {
        self.read_with(|name| std::env::var(name).ok())
    }

    /// Like [`read`](Self::read), with `variable` in place of the process's environment.
    pub fn read_with(&self, variable: impl FnOnce(&str) -> Option<String>) -> Result<String, SecretError> {
        let raw = match self {
            Self::Env(name) => variable(name).ok_or(SecretError::NotSet)?,
            Self::File(path) => {
                let bytes = fs::read(path).map_err(SecretError::Unreadable)?;
                decode(&bytes).ok_or(SecretError::NotText)?
            }
        };
        match raw.trim_start_matches('\u{feff}').trim() {
            "" => Err(SecretError::Empty),
            value => Ok(value.to_owned()),
        }
    }
}

impl fmt::Display for SecretSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable `{name}`"),
            Self::File(path) => write!(f, "the file `{}`", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_its_value_or_the_reason() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("token");
        let source = SecretSource::File(path.clone());
        assert!(matches!(source.read(), Err(SecretError::Unreadable(_))));
        let cases: [(&[u8], &str); 4] = [
            (b"\xef\xbb\xbfab\r\n", "ab"),
            (b"\xff\xfea\0b\0\n\0", "ab"),
            (b" \n", "is empty"),
            (b"a\xff", "is not text"),
        ];
        for (bytes, expected) in cases {
            fs::write(&path, bytes).unwrap();
            assert_eq!(source.read().unwrap_or_else(|error| error.to_string()), expected);
        }
    }
}
