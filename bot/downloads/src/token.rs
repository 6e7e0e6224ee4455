//! A private registry's token, and the requests that get it.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hyper::header::HeaderValue;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use ring::digest::{SHA256, digest};
use url::Url;

use crate::packages::is_package;

/// What a sandbox's package managers hold in place of a token. How they send it shows how the real one is sent.
pub const PLACEHOLDER: &str = "added-by-the-host";
/// A shorter text may well be in an answer by chance.
const SHORTEST_MASKED: usize = 12;

/// A private registry's token.
#[derive(Clone)]
pub struct Token {
    /// The start of the addresses that it is for.
    pub prefix: Url,
    /// Printable ASCII.
    pub secret: String,
    /// The name that goes with it, if the operator gave one.
    pub username: Option<String>,
}

impl Token {
    /// The name for a login of name and password.
    pub fn login_name(&self) -> &str {
        self.username.as_deref().unwrap_or("__token__")
    }

    /// Whether `url` lies under the prefix, however the server decodes its path.
    pub fn covers(&self, url: &Url) -> bool {
        let rest = url.path().strip_prefix(self.prefix.path().trim_end_matches('/'));
        self.is_for_origin(url) && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    fn is_for_origin(&self, url: &Url) -> bool {
        url.origin() == self.prefix.origin() && !may_climb(url.path())
    }

    /// The token for a read of `url`. A registry often keeps its packages beside its index, not under it.
    pub(crate) fn choose<'a>(tokens: &'a [Self], url: &Url) -> Option<&'a Self> {
        let covering = tokens.iter().filter(|token| token.covers(url));
        let closest = covering.max_by_key(|token| token.prefix.path().len());
        closest.or_else(|| {
            let shared = |token: &&Self| {
                let pairs = token.prefix.path().split('/').zip(url.path().split('/'));
                pairs.take_while(|(own, other)| own == other).count()
            };
            tokens.iter().filter(|token| token.is_for_origin(url) && is_package(url)).max_by_key(shared)
        })
    }

    /// The `Authorization` header, in the scheme of the one that the client sent.
    pub(crate) fn header(&self, sent: Option<&HeaderValue>) -> Option<HeaderValue> {
        let is_basic = match sent.map(HeaderValue::as_bytes) {
            // Cargo sends a token with no scheme.
            Some(sent) if sent == PLACEHOLDER.as_bytes() => return sensitive(&self.secret),
            Some(sent) => sent.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"basic ")),
            None => self.username.is_some(),
        };
        match is_basic {
            true => sensitive(&format!("Basic {}", BASE64_STANDARD.encode(self.login()))),
            false => sensitive(&format!("Bearer {}", self.secret)),
        }
    }

    fn login(&self) -> String {
        format!("{}:{}", self.login_name(), self.secret)
    }

    /// The ways in which a server may say the token back. Some have a page that gives a login's own settings.
    pub(crate) fn spellings(&self) -> Vec<Vec<u8>> {
        let spellings = [
            self.secret.clone(),
            utf8_percent_encode(&self.secret, NON_ALPHANUMERIC).to_string(),
            BASE64_STANDARD_NO_PAD.encode(&self.secret),
            BASE64_STANDARD_NO_PAD.encode(self.login()),
        ];
        // After a name of unknown length, the token can start at any of three places in a group of Base64.
        let within_base64 = (0..3).filter_map(|skipped| self.secret.as_bytes().get(skipped..));
        let within_base64 = within_base64.map(|rest| BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3]));
        spellings
            .into_iter()
            .chain(within_base64)
            .filter(|text| text.len() >= SHORTEST_MASKED)
            .map(Into::into)
            .collect()
    }

    /// Names the part of the cache that only this token's holders read.
    pub(crate) fn fingerprint(&self) -> String {
        hex::encode(digest(&SHA256, self.login().as_bytes()))
    }
}

/// Whether an `Authorization` header holds the placeholder, which is of no use to any server.
pub fn is_placeholder(header: &HeaderValue) -> bool {
    let value = header.to_str().unwrap_or_default().rsplit(' ').next().unwrap_or_default();
    value == PLACEHOLDER || BASE64_STANDARD.decode(value).is_ok_and(|it| it.ends_with(PLACEHOLDER.as_bytes()))
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// Servers differ on whether `%2f`, `\` and `..;` lead up a folder, and some decode twice.
fn may_climb(path: &str) -> bool {
    let once = percent_decode_str(path).decode_utf8_lossy();
    let twice = percent_decode_str(&once).decode_utf8_lossy();
    twice.split(['/', '\\']).any(|part| part.starts_with(".."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_found_in_base64_after_any_name() {
        let prefix = "https://pkg.example.test".parse().unwrap();
        let token = Token { prefix, secret: "a-rather-long-secret-token".to_owned(), username: None };
        for name in ["a", "ab", "abc"] {
            let said = BASE64_STANDARD.encode(format!("{name}:{}", token.secret));
            assert!(token.spellings().iter().any(|it| said.contains(str::from_utf8(it).unwrap())), "{name}");
        }
    }

    #[test]
    fn a_token_goes_to_its_prefix_and_to_packages_beside_it() {
        let token = |path: &str| Token {
            prefix: format!("https://pkg.example.test{path}").parse().unwrap(),
            secret: path.to_owned(),
            username: None,
        };
        let tokens = [token("/acme/simple/"), token("/acme/simple/inner"), token("/other/npm")];
        let cases = [
            ("https://pkg.example.test/acme/simple", Some("/acme/simple/")),
            ("https://pkg.example.test/acme/simple/inner/a/", Some("/acme/simple/inner")),
            ("https://pkg.example.test/other/npm/@acme%2fa", Some("/other/npm")),
            ("https://pkg.example.test/other/files/a-1.0-py3-none-any.whl", Some("/other/npm")),
            ("https://pkg.example.test/acme/simple-two/", None),
            ("https://pkg.example.test/api/tokens", None),
            ("https://pkg.example.test/api/auth;a-1.0.tgz", None),
            ("https://pkg.example.test/acme/simple/../../api", None),
            ("https://pkg.example.test/acme/simple/..%2f..%2fapi", None),
            ("https://pkg.example.test/acme/simple/%252e%252e/api", None),
            ("https://pkg.example.test/acme/simple/..;/api", None),
            ("https://pkg.example.test:8443/acme/simple/", None),
            ("http://pkg.example.test/acme/simple/", None),
            ("https://files.example.test/acme/a-1.0-py3-none-any.whl", None),
        ];
        for (url, expected) in cases {
            let chosen = Token::choose(&tokens, &url.parse().unwrap());
            assert_eq!(chosen.map(|token| token.secret.as_str()), expected, "{url}");
        }
    }
}
