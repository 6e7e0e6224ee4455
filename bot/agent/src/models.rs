//! The configured models and their keys.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use threadwright_support::SecretSource;

use crate::provider::Remote;
use crate::{ConfigError, ModelConfig, Money, Spend, Thinking, Usage};

/// Every configured model. Making this reads keys, and opens no connection.
#[derive(Clone, Default)]
pub struct Models {
    by_name: BTreeMap<String, Result<Arc<Link>, ConfigError>>,
    keys: Vec<String>,
    key_files: Vec<PathBuf>,
}

/// A model that is ready to be called, with its fallbacks. Cheap to clone.
#[derive(Clone)]
pub struct Model {
    pub(crate) first: Arc<Link>,
    pub(crate) fallbacks: Vec<Arc<Link>>,
    pub(crate) thinking: Option<Thinking>,
}

/// One model in a chain of fallbacks.
pub(crate) struct Link {
    pub name: String,
    pub config: ModelConfig,
    pub key: Option<String>,
    pub provider: Remote,
}

impl Link {
    pub fn spend(&self, account: &str, usage: Option<Usage>, reported: Option<Money>) -> Spend {
        let ModelConfig { api, model, price, .. } = &self.config;
        let cost = reported.or_else(|| price.as_ref()?.cost(usage));
        let account = account.into();
        let name = self.name.clone();
        let model = model.clone();
        Spend { account, name, api: *api, model, usage, cost, estimate: None }
    }
}

impl Models {
    /// The name of the model that is used when none is asked for.
    pub const DEFAULT: &str = "default";

    /// Checks the sections and reads their keys. With no sections, the first of the usual provider
    /// keys in `env` gives a default. A missing key is no error until [`get`](Self::get).
    pub fn new(
        configs: impl IntoIterator<Item = (String, ModelConfig)>,
        config_dir: &Path,
        env: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let mut configs: BTreeMap<_, _> = configs.into_iter().collect();
        let mut models = Self::default();
        for usual in ModelConfig::usual() {
            let source = usual.key_env.clone().map(SecretSource::Env);
            if let Some(key) = source.and_then(|source| source.read_with(&env).ok()) {
                models.keys.push(key);
                if configs.is_empty() {
                    configs.insert(Self::DEFAULT.into(), usual);
                }
            }
        }
        for (name, config) in &configs {
            let invalid = |problem| ConfigError::Invalid { name: name.clone(), problem };
            config.check().map_err(invalid)?;
            let endpoint = config.endpoint().map_err(invalid)?;
            if let Some(other) = &config.fallback
                && (other == name || !configs.contains_key(other))
            {
                return Err(invalid(format!("`fallback` must name another [models.NAME], not `{other}`.")));
            }
            let link = match models.read_key(config, config_dir, &env) {
                Ok(key) => Ok(Arc::new(Link {
                    name: name.clone(),
                    config: config.clone(),
                    key: key.clone(),
                    provider: Remote::new(config.clone(), endpoint, key),
                })),
                Err(problem) => Err(ConfigError::NoKey { name: name.clone(), problem }),
            };
            models.by_name.insert(name.clone(), link);
        }
        models.keys.sort();
        models.keys.dedup();
        Ok(models)
    }

    /// The model of that name. A config's only model also answers to [`DEFAULT`](Self::DEFAULT).
    pub fn get(&self, name: &str) -> Result<Model, ConfigError> {
        let only = self.by_name.values().next().filter(|_| name == Self::DEFAULT && self.by_name.len() == 1);
        let first = match self.by_name.get(name).or(only) {
            Some(link) => link.clone()?,
            None if self.by_name.is_empty() => return Err(ConfigError::NoModel),
            None => {
                let known = self.names().map(Into::into).collect();
                return Err(ConfigError::NotConfigured { name: name.into(), known });
            }
        };
        let mut fallbacks: Vec<Arc<Link>> = Vec::new();
        while let Some(next) = &fallbacks.last().unwrap_or(&first).config.fallback {
            if fallbacks.iter().chain([&first]).any(|link| link.name == *next) {
                break;
            }
            let Some(Ok(link)) = self.by_name.get(next) else {
                tracing::warn!("the fallback model `{next}` has no usable key, and will not be used");
                break;
            };
            fallbacks.push(link.clone());
        }
        Ok(Model { first, fallbacks, thinking: None })
    }

    /// The configured names, usable or not.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// Every key that was found, in use or not, for the host to redact.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// Every configured key file, readable or not, for the host to hide from workers.
    pub fn key_files(&self) -> &[PathBuf] {
        &self.key_files
    }

    fn read_key(
        &mut self,
        config: &ModelConfig,
        config_dir: &Path,
        env: &impl Fn(&str) -> Option<String>,
    ) -> Result<Option<String>, String> {
        // A vendor's usual key goes to that vendor alone, never to some other `base_url`.
        let usual = config.base_url.is_none().then(|| config.api.vendor_key_env());
        let file = config.key_file.as_ref().map(|file| match (file.strip_prefix("~"), env("HOME")) {
            (Ok(rest), Some(home)) => Path::new(&home).join(rest),
            _ => config_dir.join(file),
        });
        self.key_files.extend(file.clone());
        let variable = config.key_env.as_deref().or(usual);
        let Some(source) = SecretSource::from_keys(variable, file.as_deref()) else { return Ok(None) };
        let key = source.read_with(env).map_err(|why| format!("{source} {why}"))?;
        self.keys.push(key.clone());
        if !key.chars().all(|c| c.is_ascii_graphic()) {
            return Err(format!("{source} must hold the key alone, on one line"));
        }
        Ok(Some(key))
    }
}

impl Model {
    /// Its name in the config.
    pub fn name(&self) -> &str {
        &self.first.name
    }

    /// Has it think this hard, if a level is given, whatever its section says.
    #[must_use]
    pub fn thinking(self, level: Option<Thinking>) -> Self {
        Self { thinking: level.or(self.thinking), ..self }
    }

    /// The line on `account`'s bill for one call. A cost that the provider `reported` beats the config's price.
    pub fn spend(&self, account: &str, usage: Option<Usage>, reported: Option<Money>) -> Spend {
        self.first.spend(account, usage, reported)
    }

    /// Its section of the config.
    pub fn config(&self) -> &ModelConfig {
        &self.first.config
    }
}

impl fmt::Debug for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Models").field("names", &self.by_name.keys()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("name", &self.name()).finish_non_exhaustive()
    }
}
