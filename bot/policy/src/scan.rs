//! What one check has found so far, and the rules about paths that all programs share.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use crate::Risk;
use crate::args::{UNKNOWN, UNKNOWN_WORD, base_name};
use crate::paths::{self, HOME, Place, Protected, under};
use crate::pattern::Pattern;

/// No file system takes a longer path.
const PATH_BYTES: usize = 4096;

/// Why something was noticed.
pub(crate) enum Cause {
    /// A risk, and the rest of a sentence that starts with the action.
    Risk(Risk, &'static str),
    Rule(usize),
    Protected(String),
    /// Part of the text was never looked at.
    Unread,
}

pub(crate) struct Hit {
    pub cause: Cause,
    pub key: String,
    pub piece: Rc<str>,
}

/// What a command does to a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Touch {
    Write,
    /// Makes a folder or changes attributes; no content is lost.
    Adjust,
    Remove,
    RemoveTree,
    /// Moves it away.
    Move,
}

pub(crate) struct Scan<'a> {
    pub workspace: String,
    pub cwd: String,
    /// The simple command being judged, as written.
    pub piece: Rc<str>,
    pub hits: Vec<Hit>,
    /// Git aliases that the text has defined so far.
    pub git_aliases: HashMap<String, String>,
    /// See [`files_written`](crate::files_written).
    pub written: BTreeMap<String, bool>,
    seen: HashSet<(Option<Risk>, String)>,
    /// Pieces already called opaque, by address: a long one is not hashed again for each of its parts.
    opaque_pieces: HashMap<*const u8, Rc<str>>,
    patterns: &'a [Pattern],
    protected: &'a Protected,
}

impl<'a> Scan<'a> {
    pub fn new(workspace: &Path, patterns: &'a [Pattern], protected: &'a Protected) -> Self {
        let workspace = paths::resolve("/", &workspace.to_string_lossy());
        let (hits, git_aliases, seen, opaque_pieces) = Default::default();
        Self {
            cwd: workspace.clone(),
            workspace,
            piece: "".into(),
            hits,
            git_aliases,
            written: BTreeMap::new(),
            seen,
            opaque_pieces,
            patterns,
            protected,
        }
    }

    pub fn add(&mut self, cause: Cause, key: String) {
        let risk = if let Cause::Risk(risk, _) = cause { Some(risk) } else { None };
        let key = key.replace(HOME, "~").replace(UNKNOWN, "…");
        if self.seen.insert((risk, key.clone())) {
            self.hits.push(Hit { cause, key, piece: self.piece.clone() });
        }
    }

    /// Records a risk. `action` is its grant key, and the subject of `effect`.
    pub fn flag(&mut self, risk: Risk, action: &str, effect: &'static str) {
        self.add(Cause::Risk(risk, effect), action.to_owned());
    }

    /// Records that the current piece cannot be seen through. A grant covers that exact text only.
    pub fn opaque(&mut self, effect: &'static str) {
        if self.opaque_pieces.insert(self.piece.as_ptr(), self.piece.clone()).is_none() {
            self.add(Cause::Risk(Risk::Opaque, effect), format!("opaque:{}", self.piece));
        }
    }

    pub fn apply_rules(&mut self, program: &str, words: &[String]) {
        for (index, pattern) in self.patterns.iter().enumerate() {
            let key = || format!("rule:{}", pattern.text);
            // Two rules may share a pattern and differ in verdict, so each is told apart by its index.
            if pattern.matches(program, words) && self.seen.insert((None, format!("{index}"))) {
                self.hits.push(Hit { cause: Cause::Rule(index), key: key(), piece: self.piece.clone() });
            }
        }
    }

    pub fn resolve(&self, path: &str) -> String {
        let path = paths::resolve(&self.cwd, path);
        // Where a checkout has its repository's name, `/workspace` is a link to it.
        match under(&path, "/workspace").filter(|_| under(&self.workspace, "/checkout").is_some()) {
            Some(rest) => paths::resolve(&self.workspace, rest),
            None => path,
        }
    }

    pub fn place(&self, resolved: &str) -> Place {
        paths::place(resolved, &self.workspace)
    }

    pub fn enter(&mut self, folder: &str) {
        let cwd = self.resolve(folder);
        self.cwd = if cwd.len() > PATH_BYTES { UNKNOWN_WORD.to_owned() } else { cwd };
    }

    /// Records that a redirection, `tee`, `cp` or `mv` puts `content` at a path.
    pub fn fill(&mut self, path: &str, content: &str) {
        if let Some(relative) = under(&self.resolve(path), &self.workspace) {
            let is_given = !content.is_empty() && !content.contains(UNKNOWN);
            *self.written.entry(relative.replace(UNKNOWN, "*")).or_default() |= is_given;
        }
    }

    /// Judges a change to a path, as written in the command.
    pub fn touch(&mut self, path: &str, touch: Touch) {
        if path.is_empty() {
            return;
        }
        let path = self.resolve(path);
        let relative = under(&path, &self.workspace);
        let tree = matches!(touch, Touch::RemoveTree | Touch::Move);
        let removes = tree || touch == Touch::Remove;
        let verb = match touch {
            Touch::Write | Touch::Adjust => "write",
            Touch::Remove => "rm",
            Touch::RemoveTree => "rm -r",
            Touch::Move => "mv",
        };
        let action = format!("{verb} {path}");
        if let Some(relative) = relative.filter(|relative| self.protected.covers(relative, tree)) {
            self.add(Cause::Protected(relative.to_owned()), format!("protected:{relative}"));
        }
        let everything = relative.is_some_and(|rest| rest.chars().all(|c| matches!(c, '*' | '/')));
        match self.place(&path) {
            Place::Root | Place::Inside if removes && everything && touch != Touch::Move => {
                self.flag(Risk::Destructive, &action, "deletes everything in the workspace");
            }
            Place::Root if touch == Touch::Move => {
                self.flag(Risk::Destructive, &action, "takes the whole workspace away");
            }
            Place::Git if touch != Touch::Adjust && !(removes && path.ends_with(".lock")) => {
                self.flag(
                    Risk::Destructive,
                    &action,
                    "changes git's own files, which hold the job's history",
                );
            }
            Place::Above | Place::Outside => self.touch_outside(&path, touch, &action),
            Place::Unknown if touch == Touch::RemoveTree && !is_build_output(&path) => {
                self.opaque("deletes a folder that is known only when it runs");
            }
            _ => {}
        }
    }

    fn touch_outside(&mut self, path: &str, touch: Touch, action: &str) {
        let in_home = under(path, HOME);
        let loses_data = match touch {
            Touch::Write | Touch::Adjust | Touch::Move => false,
            // Removing one named file at home is no worse than overwriting it.
            Touch::Remove if in_home.is_some() && !path.contains(['*', UNKNOWN]) => false,
            Touch::Remove | Touch::RemoveTree => !in_home.is_some_and(is_cache),
        };
        let disks = [
            "/dev/sd",
            "/dev/hd",
            "/dev/vd",
            "/dev/xvd",
            "/dev/nvme",
            "/dev/mmcblk",
            "/dev/disk",
            "/dev/mapper/",
        ];
        if loses_data {
            self.flag(Risk::Destructive, action, "deletes data outside the workspace");
        } else if touch == Touch::Write && disks.iter().any(|disk| path.starts_with(disk)) {
            self.flag(Risk::Destructive, action, "overwrites a disk");
        }
        self.flag(Risk::Outside, action, "changes files outside the workspace");
    }
}

fn is_cache(in_home: &str) -> bool {
    let caches =
        [".cache", ".npm", ".cargo/registry", ".gradle/caches", ".m2/repository", "go/pkg", "Library/Caches"];
    caches.iter().any(|cache| under(in_home, cache).is_some())
}

fn is_build_output(path: &str) -> bool {
    crate::args::listed("target node_modules dist build __pycache__ .venv", base_name(path))
}
