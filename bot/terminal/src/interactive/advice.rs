//! What the line editor needs to know from the host, which may be in another process.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use threadwright_host::Host;
use tokio::runtime::Handle;

use super::screen::Screen;
use super::{complete, typed};

pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

/// Blocks until it has the answer.
pub(crate) type Adviser = Arc<dyn Fn(Query) -> Advice + Send + Sync>;

/// Each has the line so far.
#[derive(Serialize, Deserialize)]
pub(crate) enum Query {
    Hint(String),
    Complete(String),
    Entered(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Advice {
    Nothing,
    Hint(String),
    /// Where the word starts, and what could stand there: as shown, and as typed in.
    Candidates(usize, Vec<(String, String)>),
    Exit,
    /// The line as history may keep it.
    Remember(String),
}

pub(super) fn from_host(host: Host, screen: Arc<Screen>) -> Adviser {
    let runtime = Handle::current();
    Arc::new(move |query| match host.is_stopping() {
        true => Advice::Nothing,
        false => runtime.block_on(advise(&host, &screen, query)),
    })
}

pub(crate) async fn advise(host: &Host, screen: &Screen, query: Query) -> Advice {
    match query {
        Query::Hint(line) => complete::arguments_to_come(host, &line).map_or(Advice::Nothing, Advice::Hint),
        Query::Complete(line) => {
            let found = tokio::time::timeout(PATIENCE, complete::candidates(host, screen, &line)).await;
            let Ok((start, pairs)) = found else { return Advice::Nothing };
            Advice::Candidates(
                start,
                pairs.into_iter().map(|pair| (pair.display, pair.replacement)).collect(),
            )
        }
        Query::Entered(line) if matches!(typed::read(&line, host, screen), Ok(typed::Typed::Exit)) => {
            Advice::Exit
        }
        // A key means something else tomorrow, and an answer is never to be recalled by accident.
        Query::Entered(line) if typed::key(typed::first_word(&line).0).is_some() => Advice::Nothing,
        Query::Entered(line) => Advice::Remember(host.redactor().redact_typed(&line)),
    }
}
