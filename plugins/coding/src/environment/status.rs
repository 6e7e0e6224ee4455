//! The progress message of a proof: what it is doing, and the last lines of its command.

use std::convert::Infallible;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use regex::Regex;
use serde_json::json;
use threadwright_host::{Button, ButtonStyle, Message, Result, Text, Tone, Tx};

use super::Preparation;
use crate::context::Core;
use crate::words;
use crate::workspace::step::Printed;

const PAUSE: Duration = Duration::from_secs(2);
const LINES_SHOWN: usize = 5;
static COLOUR: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").ok());

#[derive(Default)]
pub(super) struct Status(Mutex<Doing>);

#[derive(Clone, Default)]
struct Doing {
    phase: String,
    step: String,
    printed: Printed,
}

impl Status {
    /// Shows a new step, and returns where its output goes.
    pub fn begin(&self, phase: &str, step: &str) -> Printed {
        let printed = Printed::default();
        *self.0.lock() = Doing { phase: phase.to_owned(), step: step.to_owned(), printed: printed.clone() };
        printed
    }

    /// Keeps the message up to date until it is dropped.
    pub async fn follow(&self, core: &Core, preparation: &Preparation) -> Infallible {
        let mut shown = None;
        loop {
            let doing = self.0.lock().clone();
            let now = (doing.phase.clone(), last_lines(core, &doing));
            if shown.as_ref() != Some(&now) {
                let text = Text::from(now.0.clone());
                let text = if now.1.is_empty() { text } else { text.block("", &now.1) };
                let stop = json!({ "repo": preparation.repo, "stop": true });
                let button = Button::command("Stop", "repo_prepare", stop).style(ButtonStyle::Stop);
                let message = Message::new(text).tone(Tone::Working).button(button);
                let preparation = preparation.clone();
                if core.host.write(move |tx| show(tx, &preparation, message)).await.is_ok() {
                    shown = Some(now);
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}

fn last_lines(core: &Core, doing: &Doing) -> String {
    let output = core.redact(&doing.printed.end(8_000));
    let output = without_colour(&output);
    let lines: Vec<_> = output.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
    let step = core.redact(&doing.step);
    let step = Some(step.as_str()).filter(|step| !step.is_empty());
    let last = lines[lines.len().saturating_sub(LINES_SHOWN)..].iter().copied();
    step.into_iter().chain(last).map(|line| words::first_line(line, 100)).collect::<Vec<_>>().join("\n")
}

pub(super) fn without_colour(output: &str) -> String {
    COLOUR.as_ref().map_or(output.into(), |colour| colour.replace_all(output, "")).into_owned()
}

/// Posts or edits an attempt's progress message.
pub(super) fn show(tx: &Tx<'_>, preparation: &Preparation, message: Message) -> Result<()> {
    let message = message
        .title(format!("Environment of {}", preparation.repo))
        .data(json!({ "repo": preparation.repo }));
    tx.progress(&preparation.caller.place, &preparation.key(), message)
}
