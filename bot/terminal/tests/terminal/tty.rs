//! The line editor, on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};

use crate::bot::Mode::Interactive;
use crate::support::{Home, Process, wait_until};

/// The editor turns bracketed paste on when it starts to read a line.
const EDITING: &str = "\x1b[?2004h";

struct Tty {
    process: Process,
    keyboard: File,
    terminal: File,
    output: Arc<Mutex<Vec<u8>>>,
    seen: usize,
}

impl Tty {
    fn open(mut command: Command) -> Self {
        let keyboard = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let (name, flags) =
            (ptsname(&keyboard, []).unwrap(), OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC);
        let terminal = File::from(rustix::fs::open(name, flags, Mode::empty()).unwrap());
        let child =
            command.stdin(terminal.try_clone().unwrap()).stderr(terminal.try_clone().unwrap()).spawn();

        let (keyboard, output) = (File::from(keyboard), Arc::new(Mutex::new(Vec::new())));
        let (mut display, shown) = (keyboard.try_clone().unwrap(), Arc::clone(&output));
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut chunk) {
                shown.lock().extend(&chunk[..length]);
            }
        });
        let mut tty = Self { process: Process(child.unwrap()), keyboard, terminal, output, seen: 0 };
        tty.shows(EDITING);
        tty
    }

    fn types(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for this text, after whatever was waited for before.
    fn shows(&mut self, text: &str) -> &mut Self {
        wait_until(&format!("{text:?}"), || {
            let output = self.output.lock();
            let found = output[self.seen..].windows(text.len()).position(|window| window == text.as_bytes());
            found.map(|at| self.seen += at + text.len()).is_some()
        });
        self
    }

    fn ends_with_the_terminal_restored(&mut self) {
        self.process.ends_cleanly();
        assert!(
            tcgetattr(&self.terminal).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
        );
    }
}

#[test]
fn tab_completes_commands_and_values_and_history_is_kept() {
    let home = Home::new();
    let mut tty = Tty::open(home.command(Interactive));
    tty.types("sa\tgu\tsqueak\r").shows("guinea pigs: squeak");
    tty.types("y7\r").shows("There is no card 7");
    tty.types("\x04").ends_with_the_terminal_restored();

    let mut tty = Tty::open(home.command(Interactive));
    tty.types("\x1b[A again\r").shows("guinea pigs: squeak again");
    tty.types("exit\r").ends_with_the_terminal_restored();
}

#[test]
fn output_leaves_the_line_being_typed_whole() {
    let home = Home::new();
    let mut tty = Tty::open(home.command(Interactive));
    tty.types("wait\r").shows("Waiting.");
    // All in one write, as a paste without brackets arrives.
    tty.types("release\rsay cats half").shows("Waited.").shows("say cats half");
    tty.types(" and whole\r").shows("cats: half and whole");
}

#[test]
fn ctrl_c_clears_the_line_then_warns_then_leaves() {
    let home = Home::new();
    let mut tty = Tty::open(home.command(Interactive));
    tty.types("wait\r").shows("Waiting.");
    tty.types("release\x03").shows(EDITING);
    tty.types("\x03").shows("Ctrl-C again").shows(EDITING);
    tty.types("\x03").shows("Cut short.").ends_with_the_terminal_restored();
}

#[test]
fn ctrl_d_waits_for_running_work() {
    let home = Home::new();
    let mut tty = Tty::open(home.command(Interactive));
    tty.types("wait\r").shows("Waiting.");
    tty.types("\x04").shows("Waiting for running work");
    tty.process.terminate();
    tty.shows("Cut short.").ends_with_the_terminal_restored();
}

#[test]
fn a_stop_at_the_prompt_restores_the_terminal() {
    let home = Home::new();
    let mut tty = Tty::open(home.command(Interactive));
    assert!(!tcgetattr(&tty.terminal).unwrap().local_modes.contains(LocalModes::ICANON));
    tty.process.terminate();
    tty.shows("\x1b[?2004l").ends_with_the_terminal_restored();
}

#[test]
fn colour_is_on_unless_no_color_is_set() {
    for (no_color, is_coloured) in [("", true), ("1", false)] {
        let home = Home::new();
        let mut command = home.command(Interactive);
        command.env("NO_COLOR", no_color);
        let mut tty = Tty::open(command);
        tty.types("deploy\r").shows("Decline");
        assert_eq!(String::from_utf8_lossy(&tty.output.lock()).contains("\x1b[0m"), is_coloured);
    }
}

#[test]
fn history_keeps_no_password() {
    let home = Home::new();
    let mut tty = Tty::open(home.command(Interactive));
    tty.types("say cats https://me:hunter2@example.com\r").shows("cats: https");
    let history = home.read("data/terminal_history");
    assert!(history.ends_with("say cats https://[redacted]@example.com\n"), "{history}");
}
