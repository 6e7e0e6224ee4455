//! Makes the secrets that config names known to the redactor.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use threadwright_host::Host;

use crate::config::CodingConfig;

/// A setting whose name says that it is secret, or the password in a URL.
static SECRET_VALUE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let named = r#"(?i)(?:key|token|secret|passw(?:or)?d|pass|credential|salt|dsn)s?(?:_\w*)?["']?\s*[=:]\s*["']?([^\s"']+)"#;
    Regex::new(&format!(r"{named}|://[^/\s:@]*:([^/\s@]+)@")).ok()
});

pub(crate) fn learn_all(host: &Host, config: &CodingConfig) {
    for (name, repo) in &config.repos {
        for source in repo.secret_sources() {
            if let Err(error) = host.secret(&format!("a secret of {name}"), &source) {
                tracing::warn!("{error}");
            }
        }
        repo.files.values().for_each(|file| learn_file(host, &host.config().resolve(file)));
        repo.env.iter().for_each(|(name, value)| learn_settings(host, &format!("{name}={value}")));
    }
}

/// A file such as `.env` holds plain settings too, and hiding those would only confuse the worker.
pub(crate) fn learn_file(host: &Host, path: &Path) {
    if let Ok(text) = std::fs::read_to_string(path) {
        learn_settings(host, &text);
    }
}

/// A refused address may hold a token, as its user name, its password or in its query.
pub(crate) fn learn_from_url(host: &Host, url: &str) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let user = rest.rsplit_once('@').map(|(user, _)| user);
    let password = user.map(|user| user.split_once(':').map_or(user, |(_, password)| password));
    let query = rest.split_once('?').map(|(_, query)| query);
    // With their marks, so that short ones are hidden too.
    let marked = [user.map(|user| format!("//{user}@")), query.map(|query| format!("?{query}"))];
    marked.iter().flatten().for_each(|secret| host.redactor().learn(secret));
    password
        .into_iter()
        .filter(|password| password.len() >= 16)
        .for_each(|password| host.redactor().learn(password));
}

fn learn_settings(host: &Host, text: &str) {
    secret_values(text).for_each(|value| host.redactor().learn(value));
}

/// A plain word such as `postgres` or `password` is a placeholder, and hiding it would garble commands.
fn secret_values(text: &str) -> impl Iterator<Item = &str> {
    let found = SECRET_VALUE.iter().flat_map(move |pattern| pattern.captures_iter(text));
    let values = found.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    values.filter(|value| value.len() >= 16 || !value.bytes().all(|c| c.is_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_values_that_look_secret_are_learnt() {
        let cases = [
            ("API_KEY=abc123xyz\r\nPORT=3000", vec!["abc123xyz"]),
            ("export SECRET_KEY_BASE = \"s3cr3t-value\"", vec!["s3cr3t-value"]),
            ("{\"password\": \"Hunter-2000\"}", vec!["Hunter-2000"]),
            ("DATABASE_URL=postgres://app:p4ssw0rd!@db/app", vec!["p4ssw0rd!"]),
            ("DATABASE_URL=postgres://postgres:postgres@localhost/app\nKEYBOARD=qwerty-uk", vec![]),
        ];
        for (text, expected) in cases {
            assert_eq!(super::secret_values(text).collect::<Vec<_>>(), expected, "{text}");
        }
    }
}
