//! Reads the config file again while the bot runs.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use crate::error::contain;
use crate::{Config, Error, Host, Person, Result};

/// What a reload did, by top-level key.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reloaded {
    /// What changed, and is now in force.
    pub applied: Vec<String>,
    /// What differs from how the bot was started, and is read only then.
    pub needs_restart: Vec<String>,
}

fn differing(one: &Config, other: &Config) -> BTreeSet<String> {
    let [one, other] = [one, other].map(|config| config.text().parse::<toml::Table>().unwrap_or_default());
    one.keys().chain(other.keys()).filter(|key| one.get(*key) != other.get(*key)).cloned().collect()
}

impl Host {
    /// Reads the config's file again and puts it in force. If any part of it is wrong, the old one stays.
    pub async fn reload(&self, by: Option<&Person>) -> Result<Reloaded> {
        let at_start = self.0.config_at_start.lock().await;
        let old = self.config();
        let load = || Config::load(old.path()).map_err(Error::from).and_then(|new| self.reconfigure(new));
        load().map_err(|error| Error::user(format!("{error}\nThe last good config stays in force.")))?;
        let mut applying = Ok(());
        for apply in &self.plugins().reloads {
            applying = applying.and(contain(apply(())).await);
        }
        self.0.signals.config.send_replace(());

        let new = self.config();
        let is_read_once = |key: &String| key == "data_dir" || self.plugins().read_once.contains(key);
        let reloaded = Reloaded {
            applied: differing(&old, &new).into_iter().filter(|key| !is_read_once(key)).collect(),
            needs_restart: differing(&at_start, &new).into_iter().filter(is_read_once).collect(),
        };
        let by = by.cloned();
        let detail = json!(reloaded);
        self.write(move |tx| tx.audit(by.as_ref(), "config.reloaded", detail)).await?;
        applying.map_err(|error| Error::user(format!("The config is in force, except for this: {error}")))?;
        Ok(reloaded)
    }

    /// Resolves at the next reload after this call.
    pub fn reloaded(&self) -> impl Future<Output = ()> + Send + use<> {
        let mut reloads = self.0.signals.config.subscribe();
        async move { drop(reloads.changed().await) }
    }
}
