//! An agent's own login. It is read anew for each stretch of work, so logging in again heals a paused job.

use std::fmt;
use std::path::PathBuf;

use serde_json::Value;

/// A login's file also holds plain settings, which are shorter than this.
const SHORTEST_SECRET: usize = 24;

#[derive(Debug)]
pub(super) enum Source {
    Env(String),
    File(PathBuf),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable `{name}`"),
            Self::File(path) => write!(f, "`{}`", path.display()),
        }
    }
}

impl Source {
    pub fn read(&self) -> Result<String, String> {
        let raw = match self {
            Self::Env(name) => std::env::var(name).map_err(|_| format!("{self} is not set"))?,
            Self::File(path) => {
                std::fs::read_to_string(path).map_err(|error| format!("{self} cannot be read ({error})"))?
            }
        };
        match raw.trim_start_matches('\u{feff}').trim() {
            "" => Err(format!("{self} is empty")),
            login => Ok(login.to_owned()),
        }
    }

    pub fn secrets(&self) -> Vec<String> {
        let Ok(login) = self.read() else { return Vec::new() };
        let Ok(json @ Value::Object(_)) = serde_json::from_str(&login) else { return vec![login] };
        let (mut unread, mut secrets) = (vec![json], Vec::new());
        while let Some(value) = unread.pop() {
            match value {
                Value::Object(fields) => unread.extend(fields.into_iter().map(|(_, value)| value)),
                Value::Array(items) => unread.extend(items),
                Value::String(text) if text.len() >= SHORTEST_SECRET && !text.contains(' ') => {
                    secrets.push(text)
                }
                _ => {}
            }
        }
        secrets
    }
}
