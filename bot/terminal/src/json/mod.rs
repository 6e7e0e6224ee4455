//! The terminal for scripts: one JSON object a line, in and out.

mod input;
pub(crate) mod lines;
mod output;

use std::sync::Arc;

use threadwright_host::{Host, Result};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::session::{Session, Tenure};
use crate::stdio::{Line, Output, read_lines, write_stdout};
use input::{Request, Subject};

/// Starts the host and speaks JSON lines on standard input and output, as `docs/reference/json.md` describes.
///
/// It returns, with the host shut down, once input has ended and the host is idle, when `stop` is cancelled,
/// or when standard output is closed.
pub async fn run_json(host: Host, stop: CancellationToken) -> Result<()> {
    let session = Session::new(host, Output::new(write_stdout)?, Tenure::Own);
    run(session, read_lines()?, stop).await
}

pub(crate) async fn run(
    session: Session,
    lines: mpsc::Receiver<Line>,
    stop: CancellationToken,
) -> Result<()> {
    session
        .run(Arc::new(output::Events), output::ready(), stop, |session| Box::pin(converse(session, lines)))
        .await
}

async fn converse(session: &mut Session, mut lines: mpsc::Receiver<Line>) -> Result<()> {
    while let Some(line) = lines.recv().await {
        let Request { origin, ask, echo } = Request::read(&line);
        match ask {
            Ok(ask) => session.submit(origin, ask, move |why| output::refusal(echo, &why.to_string())).await,
            Err(why) if matches!(echo.subject, Some(Subject::Command(_))) => {
                session.refuse_in_turn(&origin, output::refusal(echo, &why))
            }
            Err(why) => session.complain(output::refusal(echo, &why)),
        }
    }
    session.idle().await
}
