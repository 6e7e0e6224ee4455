//! Standard input and output, each on a thread of its own, so that neither can hold up a shutdown.

use std::io::{self, BufRead, Read, Write};

use serde::{Deserialize, Serialize};
use threadwright_host::Result;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

/// Far above the longest argument that the host takes, however it is escaped.
const LONGEST_LINE: u64 = 16 << 20;

/// A line of input that is not blank.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Line {
    /// Counted from 1, blank lines included.
    pub number: u64,
    pub text: String,
    /// Why `text` is not what was sent, and so must not be acted on.
    pub flaw: Option<String>,
}

pub(crate) fn read_lines() -> Result<mpsc::Receiver<Line>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::Builder::new().name("terminal-input".into()).spawn(move || {
        let mut input = io::stdin().lock();
        for number in 1.. {
            match read_line(&mut input, number) {
                Ok(None) => return,
                Ok(Some(line)) if line.text.trim().is_empty() && line.flaw.is_none() => {}
                Ok(Some(line)) => {
                    if sender.blocking_send(line).is_err() {
                        return;
                    }
                }
                Err(error) => return tracing::warn!(%error, "standard input cannot be read"),
            }
        }
    })?;
    Ok(lines)
}

fn read_line(input: &mut impl BufRead, number: u64) -> io::Result<Option<Line>> {
    let mut bytes = Vec::new();
    let length = input.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut bytes)?;
    if length == 0 {
        return Ok(None);
    }
    if length as u64 > LONGEST_LINE && !bytes.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        let flaw = Some("The line is over 16 MiB, so nothing was done. Send less.".to_owned());
        return Ok(Some(Line { number, text: String::new(), flaw }));
    }
    let flaw = str::from_utf8(&bytes)
        .err()
        .map(|_| "The line is not UTF-8, so nothing was done. Send it as UTF-8.".to_owned());
    let text = String::from_utf8_lossy(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
    Ok(Some(Line { number, text, flaw }))
}

/// Writes all of a text to standard output.
pub(crate) fn write_stdout(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

/// Prints texts in the order in which they are given. Clones share the queue.
#[derive(Clone)]
pub(crate) struct Output {
    queue: mpsc::UnboundedSender<(String, oneshot::Sender<()>)>,
    /// Cancelled once a write has failed. Nothing is written after that.
    pub closed: CancellationToken,
}

impl Output {
    pub(crate) fn new(mut write: impl FnMut(&str) -> io::Result<()> + Send + 'static) -> Result<Self> {
        let (queue, mut texts) = mpsc::unbounded_channel::<(String, oneshot::Sender<()>)>();
        let closed = CancellationToken::new();
        let on_exit = closed.clone().drop_guard();
        std::thread::Builder::new().name("terminal-output".into()).spawn(move || {
            let _on_exit = on_exit;
            while let Some((text, written)) = texts.blocking_recv() {
                if !text.is_empty()
                    && let Err(error) = write(&text)
                {
                    return tracing::info!(%error, "standard output is closed");
                }
                // Most callers do not wait to hear.
                let _ = written.send(());
            }
        })?;
        Ok(Self { queue, closed })
    }

    /// Queues the text at once. The answer, which may be ignored, comes when it has been written.
    pub(crate) fn print(&self, text: String) -> oneshot::Receiver<()> {
        let (written, answer) = oneshot::channel();
        // A closed queue drops `written`, which the answer reports.
        let _ = self.queue.send((text, written));
        answer
    }
}
