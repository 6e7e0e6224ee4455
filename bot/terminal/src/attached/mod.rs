//! A terminal that is attached to a running bot. The session runs in the bot, and the terminal only reads and prints.

mod bot;
mod client;

use std::path::PathBuf;

pub use bot::serve_attached;
pub use client::attach;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::sync::mpsc;

use crate::interactive::Console;
use crate::interactive::advice::{Advice, Query};
use crate::stdio::Line;

#[derive(Serialize, Deserialize)]
enum ToBot {
    Hello {
        mode: Mode,
        folder: PathBuf,
    },
    Line(Line),
    EndOfInput,
    /// The oldest text that was not confirmed yet is on the screen.
    Printed,
    Query(Query),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Mode {
    Json,
    Interactive { console: Console, has_editor: bool },
}

#[derive(Serialize, Deserialize)]
enum ToTerminal {
    Print(String),
    Advice(Advice),
    Ended(Result<(), String>),
}

/// The other end's frames, one JSON value a line.
struct Incoming(Lines<BufReader<OwnedReadHalf>>);

impl Incoming {
    /// `None` once the other end has gone, or speaks another version.
    async fn next<Frame: DeserializeOwned>(&mut self) -> Option<Frame> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }
}

/// Frames that are sent go out in order, and never make the sender wait.
fn split<Frame: Serialize + Send + 'static>(stream: UnixStream) -> (Incoming, mpsc::UnboundedSender<Frame>) {
    let (reader, mut writer) = stream.into_split();
    let (outgoing, mut frames) = mpsc::unbounded_channel::<Frame>();
    tokio::spawn(async move {
        while let Some(frame) = frames.recv().await {
            let line = serde_json::to_string(&frame)? + "\n";
            writer.write_all(line.as_bytes()).await?;
        }
        std::io::Result::Ok(())
    });
    (Incoming(BufReader::new(reader).lines()), outgoing)
}
