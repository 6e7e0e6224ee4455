//! The mirrors and certificates that the operator has set for npm, pip, cargo and Go, read from their
//! variables and files. Only addresses are kept, and never a credential.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use threadwright_downloads::TrustSources;
use url::Url;

pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

const TRUST_VARIABLES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NIX_SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];

#[derive(Default)]
pub struct Mirrors {
    /// By npm's key: `registry` or `@scope:registry`.
    pub npm: BTreeMap<String, Url>,
    pub pip_index: Option<Url>,
    pub pip_extra: Vec<Url>,
    pub pip_trusted_hosts: Option<String>,
    /// Cargo's `[source]` and `[registries]` tables.
    pub cargo: toml::Table,
    cargo_urls: Vec<Url>,
    pub cargo_home: Option<PathBuf>,
    pub go_proxy: Option<String>,
    go_urls: Vec<Url>,
    pub trust: TrustSources,
}

impl Mirrors {
    /// Without `registries`, certificates alone are kept.
    pub fn read(variable: Variables, registries: bool) -> Self {
        let home = PathBuf::from(variable("HOME").unwrap_or_else(|| "/nonexistent".into()));
        let config = variable("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
        let mut found = Self::default();
        found.read_npm(variable, &home);
        found.read_pip(variable, &home, &config);
        found.read_cargo(variable, &home);
        found.read_go(variable, &config);
        for list in TRUST_VARIABLES.iter().filter_map(|name| variable(name)) {
            found.trust.paths.extend(std::env::split_paths(&list));
        }
        found.trust.node_files.extend(variable("NODE_EXTRA_CA_CERTS").map(PathBuf::from));
        if registries { found } else { Self { trust: found.trust, ..Self::default() } }
    }

    pub fn urls(&self) -> impl Iterator<Item = &Url> {
        self.npm
            .values()
            .chain(&self.pip_index)
            .chain(&self.pip_extra)
            .chain(&self.cargo_urls)
            .chain(&self.go_urls)
    }

    fn read_npm(&mut self, variable: Variables, home: &Path) {
        let setting = |key: &str| {
            let name = format!("npm_config_{key}");
            variable(&name).or_else(|| variable(&name.to_uppercase()))
        };
        let path = variable("PATH").unwrap_or_default();
        let node = std::env::split_paths(&path).find_map(|folder| folder.join("node").canonicalize().ok());
        let beside_node = node.and_then(|node| Some(node.parent()?.parent()?.join("etc/npmrc")));
        let global = setting("globalconfig").map(PathBuf::from).or(beside_node);
        let user = setting("userconfig").map_or_else(|| home.join(".npmrc"), PathBuf::from);
        let files = [Some("/etc/npmrc".into()), global, Some(user)];
        let in_files = files.iter().flatten().flat_map(|file| read_ini(file, &[""]));
        let in_env =
            ["registry", "cafile"].into_iter().filter_map(|key| Some((key.to_owned(), setting(key)?)));
        for (key, value) in in_files.chain(in_env) {
            if key == "cafile" {
                self.trust.node_files.insert(value.into());
            } else if key == "registry" || key.starts_with('@') && key.ends_with(":registry") {
                self.npm.extend(public_url(&value).map(|url| (key, url)));
            }
        }
    }

    fn read_pip(&mut self, variable: Variables, home: &Path, config: &Path) {
        let system = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf"].map(PathBuf::from);
        let user = [home.join(".pip/pip.conf"), config.join("pip/pip.conf")];
        let files = system.into_iter().chain(user).chain(variable("PIP_CONFIG_FILE").map(PathBuf::from));
        let in_files = files.flat_map(|file| read_ini(&file, &["global", "install"]));
        let in_env = ["index_url", "extra_index_url", "trusted_host"]
            .into_iter()
            .filter_map(|key| Some((key.to_owned(), variable(&format!("PIP_{}", key.to_uppercase()))?)));
        for (key, value) in in_files.chain(in_env) {
            match key.replace('_', "-").as_str() {
                "index-url" => self.pip_index = public_url(&value),
                "extra-index-url" => {
                    self.pip_extra = value.split_whitespace().filter_map(public_url).collect()
                }
                "trusted-host" => self.pip_trusted_hosts = Some(value),
                "cert" => drop(self.trust.paths.insert(value.into())),
                _ => {}
            }
        }
    }

    fn read_cargo(&mut self, variable: Variables, home: &Path) {
        let folder = variable("CARGO_HOME").map_or_else(|| home.join(".cargo"), PathBuf::from);
        let text =
            ["config", "config.toml"].iter().find_map(|name| fs::read_to_string(folder.join(name)).ok());
        let config: toml::Table = text.and_then(|text| text.parse().ok()).unwrap_or_default();
        self.cargo_home = Some(folder);
        if let Some(file) = config.get("http").and_then(|http| http.get("cainfo")?.as_str()) {
            self.trust.paths.insert(file.into());
        }
        for (section, key) in [("source", "registry"), ("registries", "index")] {
            for (name, entry) in config.get(section).and_then(toml::Value::as_table).into_iter().flatten() {
                let Some(index) = entry.get(key).and_then(toml::Value::as_str) else { continue };
                let address = index.trim_start_matches("sparse+");
                let Some(url) = public_url(address) else { continue };
                let protocol = index.strip_suffix(address).unwrap_or_default();
                set_cargo(&mut self.cargo, [section, name, key], format!("{protocol}{url}"));
                self.cargo_urls.push(url);
            }
        }
        // A replacement by a folder of the host was left out above, and must not be pointed at.
        for (name, entry) in config.get("source").and_then(toml::Value::as_table).into_iter().flatten() {
            if let Some(other) = entry.get("replace-with").and_then(toml::Value::as_str)
                && self.cargo.values().any(|section| section.get(other).is_some())
            {
                set_cargo(&mut self.cargo, ["source", name, "replace-with"], other.to_owned());
            }
        }
    }

    fn read_go(&mut self, variable: Variables, config: &Path) {
        let saved = || read_ini(&config.join("go/env"), &[""]).into_iter().find(|(key, _)| key == "GOPROXY");
        let Some(list) = variable("GOPROXY").or_else(|| Some(saved()?.1)) else { return };
        let mut kept = Vec::new();
        for entry in list.split([',', '|']) {
            if let Some(url) = public_url(entry) {
                kept.push(url.to_string());
                self.go_urls.push(url);
            } else if matches!(entry, "direct" | "off") {
                kept.push(entry.to_owned());
            }
        }
        self.go_proxy = Some(kept.join(","));
    }
}

/// Sets `section.name.key`.
pub fn set_cargo(config: &mut toml::Table, [section, name, key]: [&str; 3], value: String) {
    fn table<'a>(parent: &'a mut toml::Table, key: &str) -> Option<&'a mut toml::Table> {
        parent.entry(key).or_insert_with(|| toml::Table::new().into()).as_table_mut()
    }
    if let Some(entry) = table(config, section).and_then(|section| table(section, name)) {
        entry.insert(key.to_owned(), value.into());
    }
}

/// A web address without the parts that can hold a credential.
pub fn public_url(text: &str) -> Option<Url> {
    let mut url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    url.set_query(None);
    url.set_fragment(None);
    Some(url)
}

/// The `key = value` pairs in the given sections. An indented line goes on with the value before it.
fn read_ini(file: &Path, sections: &[&str]) -> Vec<(String, String)> {
    let text = fs::read_to_string(file).unwrap_or_default();
    let mut section = "";
    let mut pairs = Vec::<(String, String)>::new();
    for raw in text.lines() {
        let line = raw.trim();
        if let Some(name) = line.strip_prefix('[') {
            section = name.trim_end_matches(']');
        } else if line.starts_with(['#', ';']) || !sections.contains(&section) {
            continue;
        } else if let Some((key, value)) = line.split_once('=').filter(|(key, _)| !key.contains("://")) {
            pairs.push((key.trim().to_owned(), value.trim().trim_matches(['"', '\'']).to_owned()));
        } else if let Some((_, value)) = pairs.last_mut().filter(|_| raw.starts_with([' ', '\t'])) {
            *value = format!("{value} {line}");
        }
    }
    pairs
}
