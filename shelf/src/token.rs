//! Tokens for https remotes. One reaches git through its environment alone, and only for its own origin.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use threadwright_support::is_loopback;
use url::{Origin, Url};

use crate::git::Invocation;
use crate::process::Output;
use crate::{Error, Result, SourceError};

/// git-lfs copies variables with `GIT_` in their names to its log files.
const USER_VARIABLE: &str = "THREADWRIGHT_LOGIN_USER";
const SECRET_VARIABLE: &str = "THREADWRIGHT_LOGIN_SECRET";

/// The token for a URL, if there is one, or why there is none where there should be.
pub type Loan = Result<Option<Token>, String>;

#[derive(Clone)]
pub(crate) struct Lender(Arc<dyn Fn(Url) -> Lending + Send + Sync>);

type Lending = Pin<Box<dyn Future<Output = Loan> + Send>>;

impl Lender {
    pub fn new<F: Future<Output = Loan> + Send + 'static>(
        lend: impl Fn(Url) -> F + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |url| Box::pin(lend(url))))
    }

    pub async fn token_for(&self, url: Url) -> Loan {
        let origin = url.origin();
        Ok(self.0(url).await?.filter(|token| token.origin == origin))
    }
}

impl fmt::Debug for Lender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lender")
    }
}

/// What logs git in at one origin. See [`Shelf::borrow_tokens`](crate::Shelf::borrow_tokens).
#[derive(Clone)]
pub struct Token {
    origin: Origin,
    user: String,
    secret: String,
}

impl Token {
    /// A token for the scheme, host and port of `url`, which is https, or http on loopback.
    pub fn new(url: &str, user: &str, secret: &str) -> Result<Self> {
        let url = Url::parse(url).map_err(|_| SourceError::Malformed)?;
        match url.scheme() {
            // Git would take a star for a wildcard.
            _ if url.host_str().is_none_or(|host| host.contains(['*', '='])) => Err(SourceError::Malformed),
            "http" if !is_loopback(&url) => Err(SourceError::PlainHttp),
            "http" | "https" => Ok(()),
            _ => Err(SourceError::Transport),
        }?;
        // A line break would add a line to the helper's answer.
        if [user, secret].iter().any(|word| word.is_empty() || !word.bytes().all(|b| b.is_ascii_graphic())) {
            return Err(Error::BadToken);
        }
        Ok(Self { origin: url.origin(), user: user.to_owned(), secret: secret.to_owned() })
    }

    /// A credential helper, unlike an extra header, is asked again after a rewrite or a redirect, and for each
    /// address that an LFS server names. `printf` is built into the shell, so no process has it as an argument.
    pub(crate) fn lend(&self, invocation: Invocation) -> Invocation {
        let key = format!("credential.{}.helper", self.origin.ascii_serialization());
        let answer =
            format!(r#"printf 'username=%s\npassword=%s\n' "${USER_VARIABLE}" "${SECRET_VARIABLE}""#);
        invocation
            // An empty value clears the list. Git would hand the token to the other helpers, to be stored.
            .set(&key, "")
            .set(&key, format!(r#"!f() {{ cat >/dev/null; if [ "$1" = get ]; then {answer}; fi; }}; f"#))
            .env(USER_VARIABLE, &self.user)
            .env(SECRET_VARIABLE, &self.secret)
    }

    /// A server may repeat what it was sent.
    pub(crate) fn hide(&self, output: &mut Output) {
        output.stderr = output.stderr.replace(&self.secret, "[hidden]");
        let stdout = String::from_utf8_lossy(&output.stdout);
        if stdout.contains(&self.secret) {
            output.stdout = stdout.replace(&self.secret, "[hidden]").into_bytes();
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("origin", &self.origin.ascii_serialization()).finish_non_exhaustive()
    }
}
