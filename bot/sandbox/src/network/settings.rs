//! The variables and files that make package managers work inside with no set-up.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use threadwright_downloads::{BUNDLE, JAVA_STORE, NODE_BUNDLE, PLACEHOLDER, Token};
use url::{Position, Url};

use super::mirrors::{Mirrors, public_url, set_cargo};
use crate::{Error, NetworkConfig, Result};

/// Clients keep their timeouts as 32-bit milliseconds.
const LONGEST_TIMEOUT_SECONDS: u64 = 20 * 24 * 60 * 60;

const BUNDLE_VARIABLES: &[&str] = &[
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "HEX_CACERTS_PATH",
    "NIX_SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];
pub const NODE_VARIABLE: &str = "NODE_EXTRA_CA_CERTS";

/// A token for a private registry, for [`Spec::registry_credential`](crate::Spec::registry_credential).
#[derive(Clone)]
#[must_use]
pub struct RegistryCredential {
    token: Token,
    npm_scope: Option<String>,
    cargo_name: Option<String>,
}

impl RegistryCredential {
    /// A token for the addresses that start with `url_prefix`.
    ///
    /// The proxy adds it to reads of those addresses, and of packages elsewhere on the same host. Which registry a
    /// project uses is not changed.
    pub fn new(url_prefix: &str, token: impl Into<String>) -> Result<Self> {
        let prefix = public_url(url_prefix).ok_or_else(|| {
            Error::Invalid("A registry's address must look like https://packages.example.test/npm/.".into())
        })?;
        let secret = word(token.into().trim(), "token")?;
        Ok(Self { token: Token { prefix, secret, username: None }, npm_scope: None, cargo_name: None })
    }

    /// Sets the user name that goes with the token where one is needed. `__token__` by default.
    pub fn username(mut self, name: &str) -> Result<Self> {
        self.token.username = Some(word(name, "user name")?);
        Ok(self)
    }

    /// Also makes npm fetch a scope, such as `@acme`, from this registry.
    pub fn npm_scope(self, scope: &str) -> Result<Self> {
        Ok(Self { npm_scope: Some(word(scope.trim_start_matches('@'), "scope")?), ..self })
    }

    /// Also gives the token to the cargo registry of this name, which a project's own config may define.
    pub fn cargo_registry(self, name: &str) -> Result<Self> {
        Ok(Self { cargo_name: Some(word(name, "name")?), ..self })
    }

    pub(crate) fn url(&self) -> &Url {
        &self.token.prefix
    }

    pub(crate) fn token(&self) -> &Token {
        &self.token
    }

    /// What a sandbox gets. Cargo asks a private registry for nothing unless it holds some token.
    pub(crate) fn with_placeholder(mut self) -> Self {
        self.token.secret = PLACEHOLDER.to_owned();
        self
    }
}

impl fmt::Debug for RegistryCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryCredential").field("url", &self.url().as_str()).finish_non_exhaustive()
    }
}

/// Text that stays one value in every file that it is written to.
fn word(text: &str, what: &str) -> Result<String> {
    if text.is_empty() || !text.chars().all(|c| c.is_ascii_graphic() && !"\"'\\".contains(c)) {
        return Err(Error::Invalid(format!(
            "A registry's {what} must be ASCII and not empty, with no space, quote or backslash."
        )));
    }
    Ok(text.to_owned())
}

/// `trust` is the folder of certificates, as commands see it.
pub fn env(
    proxy_port: u16,
    trust: &Path,
    config: &NetworkConfig,
    mirrors: &Mirrors,
) -> Vec<(String, String)> {
    let proxy = format!("http://127.0.0.1:{proxy_port}");
    let seconds = config.client_timeout.as_secs().clamp(1, LONGEST_TIMEOUT_SECONDS);
    let mut env = Vec::new();
    let mut set = |names: &[&str], value: &dyn fmt::Display| {
        env.extend(names.iter().map(|&name| (name.to_owned(), value.to_string())));
    };
    set(
        &["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"],
        &proxy,
    );
    set(&["NO_PROXY", "no_proxy"], &"localhost,127.0.0.1,::1");
    set(&["NODE_USE_ENV_PROXY"], &1);
    // Java reads no variable, and `JAVA_TOOL_OPTIONS` would have each of its programs print a notice.
    let java = ["http", "https"]
        .map(|scheme| format!("-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={proxy_port}"))
        .join(" ");
    let store = trust.join(JAVA_STORE);
    let java =
        format!("{java} -Djavax.net.ssl.trustStore={} -Djavax.net.ssl.trustStoreType=JKS", store.display());
    set(&["GRADLE_OPTS"], &java);
    // Maven 3.9 and Maven 4 heed those only when told to.
    let heed =
        "-Daether.connector.http.useSystemProperties=true -Daether.transport.apache.useSystemProperties=true";
    set(&["MAVEN_OPTS"], &format!("{java} {heed}"));
    // Their advice is to upgrade a toolchain that is read-only.
    set(&["PIP_DISABLE_PIP_VERSION_CHECK"], &1);
    set(&["npm_config_update_notifier"], &false);
    // An audit posts the list of dependencies, which a registry is not sent.
    set(&["npm_config_audit"], &false);
    set(&["CARGO_HTTP_TIMEOUT", "PIP_TIMEOUT", "UV_HTTP_TIMEOUT"], &seconds);
    set(&["npm_config_fetch_timeout", "pnpm_config_fetch_timeout", "YARN_HTTP_TIMEOUT"], &(seconds * 1000));
    if let Some(list) = &mirrors.go_proxy {
        set(&["GOPROXY"], list);
    }
    if let Some(registry) = mirrors.npm.get("registry") {
        set(&["COREPACK_NPM_REGISTRY", "YARN_NPM_REGISTRY_SERVER"], &registry.as_str().trim_end_matches('/'));
    }
    set(BUNDLE_VARIABLES, &trust.join(BUNDLE).display());
    set(&[NODE_VARIABLE], &trust.join(NODE_BUNDLE).display());
    env
}

/// The files that have anything to say, by path within the home. `credentials` are written as they are.
pub fn files(mirrors: &Mirrors, credentials: &[RegistryCredential]) -> BTreeMap<&'static str, String> {
    let netrc = credentials.iter().map(|RegistryCredential { token, .. }| {
        let host = token.prefix.host_str().unwrap_or_default();
        format!("machine {host} login {} password {}\n", token.login_name(), token.secret)
    });
    let files = [
        (".npmrc", npmrc(mirrors, credentials)),
        (".netrc", netrc.collect()),
        (".config/pip/pip.conf", pip_conf(mirrors, credentials)),
        (".cargo/config.toml", cargo_config(mirrors, credentials)),
        (".cargo/credentials.toml", cargo_credentials(mirrors, credentials)),
    ];
    files.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

fn npmrc(mirrors: &Mirrors, credentials: &[RegistryCredential]) -> String {
    let mut text: String = mirrors.npm.iter().map(|(key, url)| format!("{key}={url}\n")).collect();
    for RegistryCredential { token: Token { prefix: url, secret, .. }, npm_scope, .. } in credentials {
        text +=
            &format!("//{}/:_authToken=\"{secret}\"\n", url[Position::BeforeHost..].trim_end_matches('/'));
        if let Some(scope) = npm_scope {
            text += &format!("@{scope}:registry={url}\n");
        }
    }
    text
}

fn pip_conf(mirrors: &Mirrors, credentials: &[RegistryCredential]) -> String {
    // In the address too, since `.netrc` has room for only one login for each host.
    let address = |url: &Url| match credentials.iter().find(|credential| credential.token.covers(url)) {
        Some(RegistryCredential { token, .. }) => {
            let [username, token] =
                [token.login_name(), &token.secret].map(|part| utf8_percent_encode(part, NON_ALPHANUMERIC));
            format!("{}://{username}:{token}@{}", url.scheme(), &url[Position::BeforeHost..])
        }
        None => url.to_string(),
    };
    let settings = [
        ("index-url", mirrors.pip_index.iter().map(address).collect()),
        ("extra-index-url", mirrors.pip_extra.iter().map(address).collect::<Vec<_>>().join(" ")),
        ("trusted-host", mirrors.pip_trusted_hosts.clone().unwrap_or_default()),
    ];
    let set = settings.iter().filter(|(_, value)| !value.is_empty());
    let lines: String = set.map(|(key, value)| format!("{key} = {value}\n")).collect();
    if lines.is_empty() { lines } else { format!("[global]\n{lines}") }
}

fn cargo_tokens(mirrors: &Mirrors, credentials: &[RegistryCredential]) -> Vec<(String, String)> {
    let mut tokens = Vec::new();
    for credential in credentials {
        let registries =
            mirrors.cargo.get("registries").and_then(toml::Value::as_table).into_iter().flatten();
        let covered = registries.filter(|(_, registry)| {
            let index = registry.get("index").and_then(toml::Value::as_str);
            let url = index.and_then(|index| public_url(index.trim_start_matches("sparse+")));
            url.is_some_and(|url| credential.token.covers(&url))
        });
        let names = covered.map(|(name, _)| name).chain(&credential.cargo_name);
        tokens.extend(names.map(|name| (name.clone(), credential.token.secret.clone())));
    }
    tokens
}

fn cargo_config(mirrors: &Mirrors, credentials: &[RegistryCredential]) -> String {
    let mut config = mirrors.cargo.clone();
    for (name, _) in cargo_tokens(mirrors, credentials) {
        set_cargo(&mut config, ["registries", &name, "credential-provider"], "cargo:token".into());
    }
    config.to_string()
}

fn cargo_credentials(mirrors: &Mirrors, credentials: &[RegistryCredential]) -> String {
    let mut config = toml::Table::new();
    for (name, token) in cargo_tokens(mirrors, credentials) {
        set_cargo(&mut config, ["registries", &name, "token"], token);
    }
    config.to_string()
}
