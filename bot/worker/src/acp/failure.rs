//! Why an outside agent's work ended without an answer.

use std::path::Path;
use std::time::Duration;

use threadwright_agent::gateway::{Trouble, TroubleKind};
use threadwright_agent::{AgentError, DriverError};

use super::Agent;
use super::protocol::Refusal;

const LIMIT_WORDS: [&str; 6] =
    ["usage limit", "usagelimit", "rate limit", "quota", "hit your limit", "limit reached"];
const LOGIN_WORDS: [&str; 6] =
    ["unauthorized", "token expired", "token has expired", "refresh token", "sign in again", "log in again"];

/// Why an outside agent cannot work, or stopped. It displays as the cause and the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{why}")]
#[non_exhaustive]
pub struct AgentFailure {
    why: String,
    /// What the agent printed or said, if that may explain it.
    pub output: Option<String>,
    /// Whether a later try may work.
    pub setback: Option<RetryableFailure>,
}

/// A failure that may pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RetryableFailure {
    /// The provider is down, or the key is out of quota.
    Provider,
    /// The login is at its usage limit until this time has passed.
    LoginResets(Duration),
    /// The login has expired or is at its limit, and nobody knows for how long. Try again after this time.
    LoginUnusable(Duration),
}

impl AgentFailure {
    pub(super) fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), output: None, setback: None }
    }

    pub(super) fn printed(self, output: String) -> Self {
        Self { output: Some(output).filter(|output| !output.trim().is_empty()), ..self }
    }

    fn may_pass(self, setback: RetryableFailure) -> Self {
        Self { setback: Some(setback), ..self }
    }
}

impl From<DriverError> for AgentFailure {
    fn from(error: DriverError) -> Self {
        Self::new(AgentError::Record(error).to_string())
    }
}

impl Agent {
    /// `what` goes on from the worker's name.
    pub(super) fn failure(&self, what: impl std::fmt::Display) -> AgentFailure {
        AgentFailure::new(format!("Worker `{}` {what}", self.name))
    }

    pub(super) fn expired(&self) -> AgentFailure {
        let why = format!(
            "The login of worker `{}` has expired or was refused. {}",
            self.name,
            self.how_to_log_in()
        );
        AgentFailure::new(why).may_pass(RetryableFailure::LoginUnusable(self.config.login_retry))
    }

    pub(super) fn not_renewed(&self, file: &Path, why: &str) -> AgentFailure {
        let failure = self.failure(format_args!(
            "has a login that is due for renewal, which failed ({why}). The bot must reach its vendor, and be able to \
             write in the folder of `{}`.",
            file.display()
        ));
        failure.may_pass(RetryableFailure::LoginUnusable(self.config.login_retry))
    }

    fn at_limit(&self, resets_in: Option<Duration>) -> AgentFailure {
        let setback = resets_in
            .map_or(RetryableFailure::LoginUnusable(self.config.login_retry), RetryableFailure::LoginResets);
        self.failure("has reached the usage limit of its login.").may_pass(setback)
    }

    /// What the gateway's trouble with the provider means.
    pub(super) fn troubled(
        &self,
        Trouble { kind, model, detail, attempts, resets_in, .. }: Trouble,
    ) -> AgentFailure {
        let worded = |error: AgentError| AgentFailure::new(error.to_string());
        match kind {
            TroubleKind::BadKey if self.has_login() => self.expired(),
            TroubleKind::Limit if self.has_login() => self.at_limit(resets_in),
            TroubleKind::BadKey => worded(AgentError::BadKey { model, detail }),
            TroubleKind::Limit => {
                worded(AgentError::Quota { model, detail }).may_pass(RetryableFailure::Provider)
            }
            TroubleKind::Down => worded(AgentError::Unavailable { model, attempts, detail })
                .may_pass(RetryableFailure::Provider),
            TroubleKind::NotPassedOn => {
                self.failure(format_args!("made a model call that the gateway refuses. {detail}"))
            }
            _ => worded(AgentError::Rejected { model, detail }),
        }
    }

    /// What the agent's own error means. Its words are all there is to go by where the gateway is not used.
    pub(super) fn refused(&self, refusal: &Refusal, doing: &str) -> AgentFailure {
        let lowercase = refusal.words.to_lowercase();
        let says = |words: &[&str]| self.has_login() && words.iter().any(|word| lowercase.contains(word));
        let failure = match refusal.needs_login {
            _ if says(&LIMIT_WORDS) => self.at_limit(None),
            needs_login if says(&LOGIN_WORDS) || (needs_login && self.has_login()) => self.expired(),
            true => self.failure(format_args!("is not logged in. {}", self.how_to_log_in())),
            false => self.failure(format_args!("gave an error {doing}. Resume tries again.")),
        };
        failure.printed(refusal.words.clone())
    }
}
