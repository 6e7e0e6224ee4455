//! The config file: an immutable text, of which the host and each plugin parse their own sections.

mod reload;
mod retention;
mod schema;
mod secret;
mod snapshot;

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use threadwright_support::text::decode;
use toml::de::{DeTable, DeValue, ValueDeserializer};

pub use reload::Reloaded;
pub use retention::Retention;
pub(crate) use schema::{SectionSchema, schema_of};
pub use secret::SecretSource;
pub use snapshot::Settings;
pub(crate) use snapshot::{SectionParser, Snapshot};

use crate::error::nearest;

const DATA_DIR: &str = "data";

/// A mistake in the config, with the file and line where they are known.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{location}: {problem}")]
pub struct ConfigError {
    location: String,
    problem: String,
}

/// A config file that is valid TOML.
#[derive(Clone, Debug)]
pub struct Config {
    path: PathBuf,
    text: String,
}

fn read(path: &Path) -> Result<String, ConfigError> {
    let unreadable = |problem: String| ConfigError { location: path.display().to_string(), problem };
    let bytes = std::fs::read(path).map_err(|error| {
        let fix = match error.kind() {
            std::io::ErrorKind::NotFound => "`threadwright init` writes one.",
            _ => "Run this as the bot's user, or name another file with `--config`.",
        };
        unreadable(format!("cannot be read ({error}). {fix}"))
    })?;
    decode(&bytes).ok_or_else(|| unreadable("is not UTF-8 text. Save it as UTF-8.".into()))
}

impl Config {
    /// Reads a file, as UTF-8 or as the UTF-16 that some Windows tools write.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::from_text(path, &read(path)?)
    }

    /// Takes `text` as if it stood in a file at `path`, which need not exist.
    pub fn from_text(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let config = Self::unchecked(path, text);
        config.table()?;
        Ok(config)
    }

    fn unchecked(path: &Path, text: &str) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Self { path, text }
    }

    /// The data folder of a file that may not be valid TOML, since a bot goes on running while its config has a typo.
    pub fn data_dir_of(path: &Path) -> Result<PathBuf, ConfigError> {
        let config = Self::unchecked(path, &read(path)?);
        config.data_dir().or_else(|mistake| {
            let (table, _mistakes) = DeTable::parse_recoverable(&config.text);
            let named = table.get_ref().get("data_dir").and_then(|value| value.get_ref().as_str());
            let folder = config.resolve(Path::new(named.unwrap_or(DATA_DIR)));
            if folder.exists() { Ok(folder) } else { Err(mistake) }
        })
    }

    /// Where the file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder at which relative paths start.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }

    /// Makes a path from the config absolute: `~` is the home folder, and others start at [`Self::folder`].
    pub fn resolve(&self, path: &Path) -> PathBuf {
        match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.folder().join(path.strip_prefix(".").unwrap_or(path)),
        }
    }

    /// The folder that `data_dir` names.
    pub fn data_dir(&self) -> Result<PathBuf, ConfigError> {
        Ok(self.resolve(&self.section::<Option<PathBuf>>("data_dir")?.unwrap_or_else(|| DATA_DIR.into())))
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Parses one top-level key or section; a missing one gives the default.
    pub fn section<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, ConfigError> {
        match self.table()?.remove(name) {
            None => Ok(T::default()),
            Some(value) => T::deserialize(ValueDeserializer::from(value))
                .map_err(|error| self.error_in(error.span(), explain(error.message()))),
        }
    }

    /// An error about the key at this path, such as `["tiers", "owner"]`, with its line.
    pub fn error_at(&self, keys: &[&str], problem: impl Display) -> ConfigError {
        let mut span = None;
        let root = self.table().ok();
        let mut table = root.as_ref();
        for name in keys {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(*name)) else { break };
            span = Some(key.span());
            table = if let DeValue::Table(inner) = value.get_ref() { Some(inner) } else { None };
        }
        self.error_in(span, problem.to_string())
    }

    pub(crate) fn refuse_unknown_sections(&self, known: &[&str]) -> Result<(), ConfigError> {
        let table = self.table()?;
        match table.keys().find(|key| !known.contains(&key.get_ref().as_ref())) {
            None => Ok(()),
            Some(key) => Err(self.error_in(Some(key.span()), unknown("key", key.get_ref(), known))),
        }
    }

    fn table(&self) -> Result<DeTable<'_>, ConfigError> {
        let parsed = DeTable::parse(&self.text).map_err(|error| {
            let line = error.span().and_then(|span| self.text.lines().nth(self.line_of(span.start) - 1));
            let hint = match line {
                Some(line) if line.contains(['“', '”', '‘', '’']) => {
                    " Use straight quotes, not curly ones."
                }
                Some(line) if line.contains('\u{a0}') => " The line has a no-break space; type a plain one.",
                _ => "",
            };
            self.error_in(error.span(), format!("not valid TOML: {}.{hint}", error.message()))
        });
        Ok(parsed?.into_inner())
    }

    fn line_of(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }

    fn error_in(&self, span: Option<Range<usize>>, problem: String) -> ConfigError {
        let line = span.map(|span| format!(", line {}", self.line_of(span.start))).unwrap_or_default();
        ConfigError { location: format!("{}{line}", self.path.display()), problem }
    }
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" around the nearest right name.
fn explain(message: &str) -> String {
    let names: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match names.split_first() {
        Some((wrong, known)) if message.starts_with("unknown field") => unknown("key", wrong, known),
        Some((wrong, known)) if message.starts_with("unknown variant") => unknown("value", wrong, known),
        _ if message.contains("expected a sequence") => format!("{message}. Put it in square brackets."),
        _ if message.contains("expected a duration") => format!("{message}, such as \"90m\" or \"24h\"."),
        _ => match message.split_once("expected struct ") {
            Some((found, _)) => format!("{found}expected a table, as in `{{ key = value }}`."),
            None => message.to_owned(),
        },
    }
}

fn unknown(what: &str, wrong: &str, known: &[&str]) -> String {
    match nearest(wrong, known.iter().copied()) {
        Some(right) => format!("unknown {what} `{wrong}`. Did you mean `{right}`?"),
        None => format!("unknown {what} `{wrong}`. The {what}s here are `{}`.", known.join("`, `")),
    }
}
