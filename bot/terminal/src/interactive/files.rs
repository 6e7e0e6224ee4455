//! Files in and out: those that a person attaches, and attachments that they open or save.

use std::io::Write;
use std::path::{Path, PathBuf};

use threadwright_host::{File, Host, Text, Tone};

use super::paint::Paint;
use crate::letter;
use crate::session::{Ask, Session, takes_files};

/// The files that wait for a line to go with.
#[derive(Default)]
pub(super) struct Attached(Vec<PathBuf>);

impl Attached {
    /// Returns what to print. With no path, the files are put back.
    pub async fn add(&mut self, session: &Session, paint: Paint, path: &str) -> String {
        if path.is_empty() {
            self.0.clear();
            return paint
                .notice(Tone::Neutral, &Text::prose("Nothing is attached now. `attach PATH` adds a file."));
        }
        let file = locate(session, path);
        if let Err(why) = letter::check(&file).await {
            return paint
                .notice(Tone::Bad, &Text::new().code(path).plain(format!(" cannot be sent: {why}.")));
        }
        self.0.push(file);
        let when = " goes with your next words, or with the next command that takes files.";
        paint.notice(Tone::Good, &Text::new().code(path).plain(when))
    }

    pub fn give_to(&mut self, host: &Host, ask: &mut Ask) {
        match ask {
            Ask::Say { files, .. } => files.append(&mut self.0),
            Ask::Command { name, files, .. } if takes_files(host, name) => files.append(&mut self.0),
            _ => {}
        }
    }
}

fn locate(session: &Session, path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => session.locate(Path::new(path)),
    }
}

/// Text is printed. Anything else is saved, under a name that no program picks up by itself.
pub(super) fn show(session: &Session, paint: Paint, file: &File) -> String {
    if str::from_utf8(&file.bytes).is_ok_and(|text| !text.contains('\0')) {
        return paint.file(file);
    }
    let name = file.name.replace('/', "_");
    let mut names = (1..).map(|number: u32| format!("attachment-{number}-{name}"));
    let free = names.find(|name| !locate(session, name).exists());
    save(session, paint, file, &free.unwrap_or_default())
}

pub(super) fn save(session: &Session, paint: Paint, file: &File, path: &str) -> String {
    match std::fs::File::create_new(locate(session, path)).and_then(|mut new| new.write_all(&file.bytes)) {
        Ok(()) => paint.notice(Tone::Good, &Text::from("Saved ").code(path).plain(".")),
        Err(error) => {
            let fix = format!(" was not written: {error}. Name a new file in a folder that you can write.");
            paint.notice(Tone::Bad, &Text::new().code(path).plain(fix))
        }
    }
}
