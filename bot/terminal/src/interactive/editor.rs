//! The line editor on its thread, and printing above the line that it is editing.

use std::borrow::Cow;
use std::io::{self, IsTerminal, stdin, stdout};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Context, ExternalPrinter};
use threadwright_host::{Result, Text, Tone};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::advice::{Advice, Adviser, Query};
use super::paint::{BOLD, DIM, Paint};
use crate::stdio::{Line, write_stdout};

pub(super) const PROMPT: &str = "> ";

const HISTORY_LINES: usize = 2_000;

/// Up a row and down again, which shows nothing.
const NOTHING: &str = "\x1b[A\n";
const ERASE_PROMPT_AND_END_PASTE_MODE: &str = "\r\x1b[K\x1b[?2004l";

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    /// No editor is at work, so output goes straight out.
    #[default]
    Absent,
    /// A prompt is about to be drawn, and output written now could land on it.
    BetweenLines,
    Editing,
}

#[derive(Default)]
struct Turn {
    phase: Mutex<Phase>,
    changed: Condvar,
}

impl Turn {
    fn enter(&self, phase: Phase) {
        *self.phase.lock() = phase;
        self.changed.notify_all();
    }
}

pub(super) struct Printer {
    above_prompt: Box<dyn ExternalPrinter + Send>,
    turn: Arc<Turn>,
}

impl Printer {
    pub(super) fn print(&mut self, text: &str) -> io::Result<()> {
        let mut phase = self.turn.phase.lock();
        self.turn.changed.wait_while(&mut phase, |phase| *phase == Phase::BetweenLines);
        if *phase == Phase::Absent {
            return write_stdout(text);
        }
        drop(phase);
        // The editor's queue holds one text, so it has taken the first by the time it accepts the second.
        let taken = [text, NOTHING].into_iter().try_for_each(|text| self.above_prompt.print(text.to_owned()));
        taken.or_else(|_editor_has_left| write_stdout(text))
    }
}

/// Puts the terminal back as it was, since an editor that waits for a key cannot be interrupted.
pub(crate) struct Restore(Termios);

impl Drop for Restore {
    fn drop(&mut self) {
        if tcgetattr(stdin()).is_ok_and(|now| !now.local_modes.contains(LocalModes::ICANON)) {
            let _terminal_may_be_gone = tcsetattr(stdin(), OptionalActions::Now, &self.0);
            let _terminal_may_be_gone =
                rustix::io::write(stdout(), ERASE_PROMPT_AND_END_PASTE_MODE.as_bytes());
        }
    }
}

pub(crate) struct Editor {
    inner: rustyline::Editor<Assistant, FileHistory>,
    paint: Paint,
    adviser: Adviser,
    history: Option<PathBuf>,
    turn: Arc<Turn>,
    line_is_empty: Arc<AtomicBool>,
}

impl Editor {
    /// `None` unless input and output are a terminal that can edit lines.
    pub(super) fn open(
        paint: Paint,
        adviser: Adviser,
        history: Option<PathBuf>,
    ) -> Option<(Self, Printer, Restore)> {
        let restore = Restore(tcgetattr(stdin()).ok().filter(|_| stdout().is_terminal())?);
        let config = rustyline::Config::builder()
            .max_history_size(HISTORY_LINES)
            .ok()?
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true);
        let mut inner = rustyline::Editor::with_config(config.build()).ok()?;
        let turn = Arc::<Turn>::default();
        let printer =
            Printer { above_prompt: Box::new(inner.create_external_printer().ok()?), turn: turn.clone() };
        let line_is_empty = Arc::<AtomicBool>::default();
        inner.set_helper(Some(Assistant {
            paint,
            adviser: adviser.clone(),
            turn: turn.clone(),
            line_is_empty: line_is_empty.clone(),
        }));
        Some((Self { inner, paint, adviser, history, turn, line_is_empty }, printer, restore))
    }

    /// The lines that the person enters, until they leave.
    pub(super) fn start(self, leave_now: CancellationToken) -> Result<mpsc::Receiver<Line>> {
        let (sender, lines) = mpsc::channel(1);
        std::thread::Builder::new().name("terminal-input".into()).spawn(move || {
            let turn = self.turn.clone();
            turn.enter(Phase::BetweenLines);
            self.edit(&sender, &leave_now);
            turn.enter(Phase::Absent);
        })?;
        Ok(lines)
    }

    fn remember(&mut self, line: String) -> rustyline::Result<()> {
        self.inner.add_history_entry(line)?;
        self.history.as_ref().map_or(Ok(()), |history| self.inner.append_history(history))
    }

    fn edit(mut self, lines: &mpsc::Sender<Line>, leave_now: &CancellationToken) {
        let paint = self.paint;
        if let Some(history) = &self.history {
            let _none_yet = self.inner.load_history(history);
        }
        let say = |tone, words| drop(write_stdout(&paint.notice(tone, &Text::prose(words))));
        let mut warned = false;
        while !lines.is_closed() {
            let entered = self.inner.readline(&(PROMPT, paint.styled(BOLD, PROMPT)));
            self.turn.enter(Phase::BetweenLines);
            let was_warned = std::mem::take(&mut warned);
            match entered {
                Ok(text) if text.trim().is_empty() => {}
                Ok(text) => {
                    match (self.adviser)(Query::Entered(text.clone())) {
                        Advice::Exit => return,
                        Advice::Remember(line) => {
                            if let Err(error) = self.remember(line) {
                                tracing::debug!(%error, "the history was not saved");
                            }
                        }
                        _ => {}
                    }
                    if lines.blocking_send(Line { number: 0, text, flaw: None }).is_err() {
                        return;
                    }
                }
                Err(ReadlineError::Interrupted) if !self.line_is_empty.load(Ordering::Relaxed) => {}
                Err(ReadlineError::Interrupted) if was_warned => return leave_now.cancel(),
                Err(ReadlineError::Interrupted) => {
                    say(
                        Tone::Neutral,
                        "Ctrl-C again leaves at once. Ctrl-D leaves when running work is done.",
                    );
                    warned = true;
                }
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    say(Tone::Bad, "The line is not UTF-8, so nothing was done. Set the terminal to UTF-8.");
                }
                Err(ReadlineError::Eof) => return,
                Err(error) => {
                    tracing::warn!(%error, "the terminal cannot be read");
                    return leave_now.cancel();
                }
            }
        }
    }
}

struct Assistant {
    paint: Paint,
    adviser: Adviser,
    turn: Arc<Turn>,
    line_is_empty: Arc<AtomicBool>,
}

/// A hint that the right arrow does not type in.
struct Reminder(String);

impl Hint for Reminder {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant {
    type Hint = Reminder;

    // The editor calls this whenever it draws the line, which is how its state is known here.
    fn hint(&self, line: &str, cursor: usize, _: &Context<'_>) -> Option<Reminder> {
        self.turn.enter(Phase::Editing);
        self.line_is_empty.store(line.is_empty(), Ordering::Relaxed);
        // Without colour, a hint would look like something typed.
        let is_wanted = self.paint.colour && cursor == line.len() && line.ends_with(' ');
        match is_wanted.then(|| (self.adviser)(Query::Hint(line.to_owned())))? {
            Advice::Hint(hint) => Some(Reminder(hint)),
            _ => None,
        }
    }
}

impl Highlighter for Assistant {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        self.paint.styled(DIM, hint).into()
    }
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let Advice::Candidates(start, pairs) = (self.adviser)(Query::Complete(line[..cursor].to_owned()))
        else {
            return Ok((cursor, Vec::new()));
        };
        Ok((start, pairs.into_iter().map(|(display, replacement)| Pair { display, replacement }).collect()))
    }
}

impl Validator for Assistant {
    fn validate(&self, _: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        self.turn.enter(Phase::BetweenLines);
        Ok(ValidationResult::Valid(None))
    }
}

impl rustyline::Helper for Assistant {}
