//! The terminal for a person: typed commands, short keys for cards and buttons, and output above the prompt.

pub(crate) mod advice;
mod complete;
mod editor;
mod files;
mod implied;
mod paint;
mod screen;
mod typed;

use std::io::{IsTerminal, stdin, stdout};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use threadwright_host::surface::escape_controls;
use threadwright_host::{Host, Refusal, Result, Text, Tone};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::session::{Ask, Origin, Session, Tenure};
use crate::stdio::{Line, Output, read_lines, write_stdout};
use advice::Adviser;
use editor::{Editor, PROMPT, Restore};
use paint::Paint;
use screen::Screen;
use typed::Typed;

/// A wait at the end that is shorter than this needs no explaining.
const UNREMARKABLE_WAIT: Duration = Duration::from_millis(500);

const HISTORY_FILE: &str = "terminal_history";
const FIRST_HINT: &str = "Tab completes, `?` explains what to type, and Ctrl-D leaves.";
const MANUAL: &str = "What to type
`help` lists the commands. Give their arguments in order, or as `name=value`.
A task or a shell command takes the rest of the line as it stands, so other arguments go before it.
`#job-3 words` speaks in that place, and `#job-3 /command` runs a command there.
`y3` approves card 3, and `n3 reason` declines it. While only one card is open, `y` and `n` will do.
`b1` presses a button, and `b1 words` one that asks for some. `a1` shows an attachment, and `a1 PATH` saves it.
`attach PATH` sends a file with your next words, or with the next command that takes files.
Ctrl-D or `exit` leaves once running work is done. Ctrl-C clears the line; twice more, it leaves at once.";

/// Starts the host, shows `welcome`, and takes commands from a person or a pipe, as `docs/reference/terminal.md`
/// describes.
///
/// It returns, with the host shut down and the terminal as it was, once the person has left, when `stop` is
/// cancelled, or when standard output is closed.
pub async fn run_interactive(host: Host, welcome: Text, stop: CancellationToken) -> Result<()> {
    let console = Console::here();
    let screen = console.screen();
    let stop = stop.child_token();
    let history = host.data_dir().join(HISTORY_FILE);
    let adviser = advice::from_host(host.clone(), Arc::clone(&screen));
    let (editor, output, _restored_on_return) = console.open(adviser, Some(history))?;
    let greeting = console.greeting(welcome, editor.is_some());
    let leave_now = stop.clone();
    let session = Session::new(host, output, Tenure::Own);
    session
        .run(screen.clone(), greeting, stop, move |session| {
            Box::pin(
                async move { converse(session, &screen, console, typed_lines(editor, leave_now)?).await },
            )
        })
        .await
}

/// Where the person sits.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Console {
    has_colour: bool,
    is_piped: bool,
}

impl Console {
    pub(crate) fn here() -> Self {
        let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self {
            has_colour: stdout().is_terminal() && !no_colour && !is_dumb,
            is_piped: !stdin().is_terminal(),
        }
    }

    fn paint(self) -> Paint {
        Paint { colour: self.has_colour }
    }

    pub(crate) fn screen(self) -> Arc<Screen> {
        Arc::new(Screen::new(self.paint()))
    }

    /// The line editor, if this terminal can have one, and the way to print beside it.
    pub(crate) fn open(
        self,
        adviser: Adviser,
        history: Option<PathBuf>,
    ) -> Result<(Option<Editor>, Output, Option<Restore>)> {
        Ok(match Editor::open(self.paint(), adviser, history) {
            Some((editor, mut printer, restore)) => {
                (Some(editor), Output::new(move |text| printer.print(text))?, Some(restore))
            }
            None => (None, Output::new(write_stdout)?, None),
        })
    }

    pub(crate) fn greeting(self, welcome: Text, has_editor: bool) -> String {
        let welcome = if has_editor { welcome.line().then(Text::prose(FIRST_HINT)) } else { welcome };
        self.paint().lines(&welcome).into_iter().map(|line| line + "\n").collect()
    }
}

pub(crate) fn typed_lines(
    editor: Option<Editor>,
    leave_now: CancellationToken,
) -> Result<mpsc::Receiver<Line>> {
    editor.map_or_else(read_lines, |editor| editor.start(leave_now))
}

pub(crate) async fn converse(
    session: &mut Session,
    screen: &Screen,
    Console { is_piped, .. }: Console,
    mut lines: mpsc::Receiver<Line>,
) -> Result<()> {
    let paint = screen.paint;
    let refuse = move |refusal| paint.notice(Tone::Bad, &explain(refusal));
    let mut attached = files::Attached::default();
    while let Some(line) = lines.recv().await {
        if is_piped {
            wait_like_a_person(session, &typed::read(&line.text, &session.host, screen)).await?;
            let echo = session.host.redactor().redact_typed(&line.text);
            session.output.print(format!("{PROMPT}{}\n", escape_controls(&echo)));
        }
        screen.note_typing();
        let typed = match line.flaw {
            Some(flaw) => Err(flaw),
            None => {
                let spelt_out = implied::spelt_out(&session.host, &line.text).await;
                typed::read(spelt_out.as_ref().unwrap_or(&line.text), &session.host, screen)
            }
        };
        match typed {
            Ok(Typed::Exit) => break,
            Ok(Typed::Manual) => {
                drop(session.output.print(paint.notice(Tone::Neutral, &Text::prose(MANUAL))))
            }
            Ok(Typed::Show(file)) => drop(session.output.print(files::show(session, paint, &file))),
            Ok(Typed::Save(file, path)) => {
                drop(session.output.print(files::save(session, paint, &file, &path)))
            }
            Ok(Typed::Attach(path)) => {
                let notice = attached.add(session, paint, &path).await;
                session.output.print(notice);
            }
            Ok(Typed::Ask { place, mut ask }) => {
                attached.give_to(&session.host, &mut ask);
                session.submit(Origin::local(&place), ask, refuse).await;
            }
            Err(why) => session.complain(refuse(Refusal::Invalid(why))),
        }
    }
    if !is_piped && tokio::time::timeout(UNREMARKABLE_WAIT, session.idle()).await.is_err() {
        let notice = Text::from("Waiting for running work to finish. Ctrl-C leaves now.");
        session.output.print(paint.notice(Tone::Working, &notice));
    }
    session.idle().await
}

fn explain(refusal: Refusal) -> Text {
    match refusal {
        Refusal::NeedsWords { label, .. } => {
            Text::new().code(label).plain(" needs your words. Type them after its key, on the same line.")
        }
        refusal => refusal.text(),
    }
}

/// A pipe cannot watch the output, so its next line waits for the work before it, unless it is meant to
/// reach that work while it runs.
async fn wait_like_a_person(session: &Session, next: &Result<Typed, String>) -> Result<()> {
    let interrupts = match next {
        Ok(Typed::Ask { ask: Ask::Command { name, .. }, .. }) => session.is_urgent(name),
        Ok(Typed::Ask { ask: Ask::Say { .. }, .. }) => true,
        _ => false,
    };
    if !interrupts {
        return session.idle().await;
    }
    session.caught_up().await;
    session.host.delivered().await
}
