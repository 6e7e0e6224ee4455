//! The terminal's end.

use std::sync::Arc;

use parking_lot::Mutex;
use threadwright_host::{Error, Result};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Mode, ToBot, ToTerminal, split};
use crate::interactive::advice::{self, Advice, Adviser};
use crate::interactive::{Console, typed_lines};
use crate::stdio::{Line, Output, write_stdout};

/// Is a terminal of the bot at the other end, until the person leaves, `stop` is cancelled or the output closes.
pub async fn attach(stream: UnixStream, is_json: bool, stop: CancellationToken) -> Result<()> {
    let (mut incoming, outgoing) = split(stream);
    let (advice_sender, advice) = std::sync::mpsc::channel();
    let console = Console::here();
    let (editor, output, _restored_on_return) = match is_json {
        true => (None, Output::new(write_stdout)?, None),
        // The history file is the bot's, and this may be another user.
        false => console.open(adviser(outgoing.clone(), advice), None)?,
    };
    let mode = if is_json { Mode::Json } else { Mode::Interactive { console, has_editor: editor.is_some() } };
    let _bot_may_be_gone = outgoing.send(ToBot::Hello { mode, folder: std::env::current_dir()? });

    let mut unstarted = Some(editor);
    let converse = async {
        loop {
            match incoming.next().await {
                Some(ToTerminal::Print(text)) => {
                    let printed = output.print(text);
                    // The prompt comes after the greeting.
                    if let Some(editor) = unstarted.take() {
                        let _printed_or_closed = output.print(String::new()).await;
                        tokio::spawn(forward(typed_lines(editor, stop.clone())?, outgoing.clone()));
                    }
                    let outgoing = outgoing.clone();
                    tokio::spawn(async move { printed.await.map(|()| drop(outgoing.send(ToBot::Printed))) });
                }
                Some(ToTerminal::Advice(advice)) => drop(advice_sender.send(advice)),
                Some(ToTerminal::Ended(outcome)) => return outcome.map_err(Error::User),
                None => return Err(Error::user("The bot has stopped. What it had not shown yet is stored.")),
            }
        }
    };
    tokio::select! {
        outcome = converse => outcome,
        () = stop.cancelled() => Ok(()),
        () = output.closed.cancelled() => Ok(()),
    }
}

fn adviser(outgoing: mpsc::UnboundedSender<ToBot>, answers: std::sync::mpsc::Receiver<Advice>) -> Adviser {
    let answers = Mutex::new(answers);
    Arc::new(move |query| {
        let answers = answers.lock();
        // An answer that came too late is not this query's.
        answers.try_iter().for_each(drop);
        let _bot_may_be_gone = outgoing.send(ToBot::Query(query));
        answers.recv_timeout(2 * advice::PATIENCE).unwrap_or(Advice::Nothing)
    })
}

async fn forward(mut lines: mpsc::Receiver<Line>, outgoing: mpsc::UnboundedSender<ToBot>) {
    while let Some(line) = lines.recv().await {
        let _bot_may_be_gone = outgoing.send(ToBot::Line(line));
    }
    let _bot_may_be_gone = outgoing.send(ToBot::EndOfInput);
}
