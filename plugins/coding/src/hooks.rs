//! What a host plugin can decide for the coding plugin, by providing one of these as a service.

use threadwright_host::{Host, Message, Person, Text};
use threadwright_jobs::JobLink;

/// Trusted code that lets some pushes go without their card. It lifts no other hold.
///
/// Provide it with `registry.provide::<dyn OwnerPolicy>(Arc::new(policy))`.
pub trait OwnerPolicy: Send + Sync {
    /// Whether this push needs no card.
    fn grants(&self, push: &Push<'_>) -> bool;
}

/// A push that someone who may ship asks for.
#[derive(Debug)]
#[non_exhaustive]
pub struct Push<'a> {
    /// The repository, as `owner/name` in lower case.
    pub repo: &'a str,
    /// The branch that would move.
    pub branch: &'a str,
    /// Where it would go.
    pub destination: &'a str,
    /// Who asks.
    pub person: &'a Person,
}

/// Replaces the words of threads, cards and reports. Buttons, files, data and who may answer stay the host's.
///
/// Provide it with `registry.provide::<dyn Wording>(Arc::new(wording))`.
pub trait Wording: Send + Sync {
    /// The name of a job's thread.
    fn thread(&self, _repo: &str, _job: i64, usual: String) -> String {
        usual
    }

    /// The title and text of a message, or `None` for the usual ones. `usual.data` has its facts. A card
    /// must still show all that it approves.
    fn message(&self, _moment: Moment, _usual: &Message) -> Option<(String, Text)> {
        None
    }
}

/// Which message is being worded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Moment {
    /// A card about a tool call, a host, a secret or a question.
    Card,
    /// A job's last message.
    Ended,
    /// A report.
    Report,
    /// The card that holds a push.
    PushCard,
    /// The news that a push landed.
    Landed,
}

/// Ends the text with a line for the job's link, if it has one.
pub(crate) fn with_link(host: &Host, job: i64, text: Text) -> Text {
    match host.service::<dyn JobLink>().and_then(|links| links.link(job)) {
        Some((label, url)) => text.line().link(label, url),
        None => text,
    }
}
