//! What can go wrong, worded for the person who has to fix it.

use chrono::{DateTime, Utc};

/// The result of asking a forge.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. `forge` is the name in the config, and `said` the forge's own words, cut short and free of secrets.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum Error {
    /// The token cannot be read, or an argument cannot be sent.
    #[error("{0}")]
    Unusable(String),
    #[error("The forge `{forge}` does not accept the token. Put a new one in {place}. It said: {said}")]
    Token { forge: String, place: String, said: String },
    #[error(
        "The forge `{forge}` does not accept the App's key. \
         Check `app_id`, the key in {place}, and this machine's clock. It said: {said}"
    )]
    AppKey { forge: String, place: String, said: String },
    #[error(
        "The forge `{forge}` does not allow {request}. \
         Check the account's role in the project, and that its token has {needs}. It said: {said}"
    )]
    Forbidden { forge: String, request: String, needs: &'static str, said: String },
    #[error(
        "The forge `{forge}` found nothing for {request}. Check the address and, if the project is private, \
         that the token's account can see it. It said: {said}"
    )]
    NotFound { forge: String, request: String, said: String },
    #[error("The forge `{forge}` refused {request}. It said: {said}")]
    Refused { forge: String, request: String, said: String },
    /// Nothing is sent before `until`: calls fail at once.
    #[error("The forge `{forge}` has had too many requests. Try again after {}.", until.format("%H:%M:%S UTC"))]
    RateLimited { forge: String, until: DateTime<Utc> },
    /// A write may or may not have happened.
    #[error(
        "The forge `{forge}` is not answering properly ({cause}). Try again later; \
         if it lasts, check its `url` and this machine's network."
    )]
    Unavailable { forge: String, cause: String },
    #[error(
        "The forge `{forge}` pointed to {origin}, where its token is not sent. \
         If it has moved, change its `url` in the config."
    )]
    Elsewhere { forge: String, origin: String },
    #[error(
        "The answer of the forge `{forge}` to {request} cannot be used: {why}. \
         Check its `kind` and `url` in the config."
    )]
    BadAnswer { forge: String, request: String, why: String },
}

impl Error {
    /// Whether the same call may work later with nobody's help.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::RateLimited { .. } | Self::Unavailable { .. })
    }
}

impl From<Error> for threadwright_host::Error {
    fn from(error: Error) -> Self {
        Self::user(error)
    }
}

/// For what a forge may lack, or keep from this token.
pub(crate) trait Optional<T> {
    fn if_found(self) -> Result<Option<T>>;
    fn if_visible(self) -> Result<Option<T>>;
}

impl<T> Optional<T> for Result<T> {
    fn if_found(self) -> Result<Option<T>> {
        match self {
            Err(Error::NotFound { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    fn if_visible(self) -> Result<Option<T>> {
        match self {
            Err(Error::Forbidden { .. }) => Ok(None),
            other => other.if_found(),
        }
    }
}
