//! The progress message of a proof: what it is doing, and the last lines of its command.

use std::convert::Infallible;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use threadwright_host::{Button, ButtonStyle, Message, Result, Text, Tone, Tx};

use super::Preparation;
use crate::context::Core;
use crate::live::Printed;
use crate::words;

const PAUSE: Duration = Duration::from_secs(2);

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
    let step = Some(words::first_line(&core.redact(&doing.step), 100)).filter(|step| !step.is_empty());
    let output = doing.printed.last_lines(|text| core.redact(text));
    step.into_iter().chain(output).collect::<Vec<_>>().join("\n")
}

/// Posts or edits an attempt's progress message.
pub(super) fn show(tx: &Tx<'_>, preparation: &Preparation, message: Message) -> Result<()> {
    let message = message
        .title(format!("Environment of {}", preparation.repo))
        .data(json!({ "repo": preparation.repo }));
    tx.progress(&preparation.caller.place, &preparation.key(), message)
}
