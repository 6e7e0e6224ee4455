//! The running bot's end.

use std::io;

use threadwright_host::{Error, Host, Result, Text};
use tokio::net::UnixStream;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::{Incoming, Mode, ToBot, ToTerminal, split};
use crate::interactive::{self, advice};
use crate::json;
use crate::session::{Session, Tenure};
use crate::stdio::Output;

const WELCOME: &str = "Attached to the running bot, which goes on when you leave. `job_list` shows its jobs.";

/// Runs a session for the terminal at the other end, which the caller has found to be the operator's.
pub async fn serve_attached(host: Host, stream: UnixStream) {
    let (mut incoming, outgoing) = split(stream);
    let outcome = run(&host, &mut incoming, &outgoing).await;
    let outcome = outcome.map_err(|error| host.redactor().redact(&error.to_string()));
    let _terminal_may_be_gone = outgoing.send(ToTerminal::Ended(outcome));
}

async fn run(
    host: &Host,
    incoming: &mut Incoming,
    outgoing: &mpsc::UnboundedSender<ToTerminal>,
) -> Result<()> {
    let Some(ToBot::Hello { mode, folder }) = incoming.next().await else {
        return Err(Error::user(
            "The running bot is a different version. Restart it, or run the same `threadwright` program as it does.",
        ));
    };
    // A message counts as delivered only once the terminal has printed it.
    let (confirm, confirmations) = std::sync::mpsc::channel();
    let printer = outgoing.clone();
    let output = Output::new(move |text| {
        printer.send(ToTerminal::Print(text.to_owned())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        confirmations.recv().map_err(io::Error::other)
    })?;
    let session = Session::new(host.clone(), output, Tenure::Attached { folder });
    // Lines must never wait for room, or the confirmations behind them would too.
    let (line_sender, lines) = mpsc::channel(Semaphore::MAX_PERMITS);
    let gone = CancellationToken::new();
    let screen = match mode {
        Mode::Json => None,
        Mode::Interactive { console, .. } => Some(console.screen()),
    };

    let listen = async {
        let confirm = confirm;
        let mut line_sender = Some(line_sender);
        while let Some(frame) = incoming.next().await {
            match (frame, &line_sender, &screen) {
                (ToBot::Line(line), Some(sender), _) => drop(sender.try_send(line)),
                (ToBot::EndOfInput, ..) => line_sender = None,
                (ToBot::Printed, ..) => confirm.send(()).unwrap_or_default(),
                (ToBot::Query(query), _, Some(screen)) => {
                    drop(outgoing.send(ToTerminal::Advice(advice::advise(host, screen, query).await)));
                }
                _ => {}
            }
        }
        drop(confirm);
        gone.cancel();
        std::future::pending().await
    };
    let converse = async {
        let (Mode::Interactive { console, has_editor }, Some(screen)) = (mode, screen.clone()) else {
            return json::run(session, lines, gone.clone()).await;
        };
        let greeting = console.greeting(Text::prose(WELCOME), has_editor);
        session
            .run(screen.clone(), greeting, gone.clone(), move |session| {
                Box::pin(async move { interactive::converse(session, &screen, console, lines).await })
            })
            .await
    };
    tokio::select! {
        outcome = converse => outcome,
        outcome = listen => outcome,
    }
}
