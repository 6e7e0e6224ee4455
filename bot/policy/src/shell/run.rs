//! One simple command: its assignments, redirections, and the program that it runs.

use super::expand::SPLIT;
use super::lexer::Script;
use super::walk::{Input, Walker};
use super::word::{Piece, Word, is_name};
use crate::args::{Args, UNKNOWN, UNKNOWN_WORD, base_name, listed};
use crate::programs::{self, Inner, Launch};
use crate::scan::Touch;

const SHELLS: &str = "sh bash zsh dash ash ksh mksh fish csh tcsh";
const INTERPRETERS: &str = "python node perl ruby php lua pwsh";
const DECLARATIONS: &str = "export local declare typeset readonly";

#[derive(Clone, Copy)]
pub(super) enum Redirect {
    Read,
    /// A heredoc or here-string.
    Text,
    Write,
    Append,
    /// `>&`, which names a descriptor or a file.
    Duplicate,
}

#[derive(Default)]
pub(super) struct Simple<'a> {
    pub words: Vec<&'a Word>,
    pub redirects: Vec<(Redirect, &'a Word)>,
}

/// Where a command's redirections lead.
#[derive(Default)]
pub(super) struct Streams {
    input: Option<Option<String>>,
    /// Files written, and whether each is appended to.
    outputs: Vec<(String, bool)>,
}

impl Streams {
    pub fn input<'a>(&'a self, piped: Input<'a>) -> Input<'a> {
        self.input.as_ref().map_or(piped, Option::as_deref)
    }
}

impl Walker<'_, '_> {
    pub(super) fn name_piece(&mut self, script: &Script, simple: &Simple<'_>) {
        let spans =
            || simple.words.iter().chain(simple.redirects.iter().map(|(_, word)| word)).map(|w| &w.span);
        if let (Some(start), Some(end)) = (spans().map(|s| s.start).min(), spans().map(|s| s.end).max())
            && self.spend((end - start) / 8)
        {
            self.scan.piece = script.source[start..end].into();
        }
    }

    pub(super) fn simple(&mut self, script: &Script, simple: &Simple<'_>, input: Input<'_>) -> String {
        if !self.spend(32) {
            return String::new();
        }
        self.name_piece(script, simple);
        let only_assigns = simple.words.iter().all(|word| is_assignment(word));
        let mut assignments = Vec::new();
        let mut words: Vec<String> = Vec::new();
        for word in &simple.words {
            match words.first() {
                None if is_assignment(word) => assignments.push(self.text(word)),
                Some(first) if is_assignment(word) && listed(DECLARATIONS, first) => {
                    let assignment = self.text(word);
                    self.assign(&assignment);
                }
                _ => words.extend(self.fields(word)),
            }
            // A later assignment can use an earlier one; a command's own words cannot.
            if only_assigns {
                assignments.drain(..).for_each(|assignment| self.assign(&assignment));
            }
        }
        let streams = self.redirect(simple);
        let outer = (!assignments.is_empty() && !words.is_empty()).then(|| self.variables.clone());
        assignments.iter().for_each(|assignment| self.assign(assignment));
        let output = self.run(&words, streams.input(input));
        if let Some(outer) = outer {
            self.variables = outer;
        }
        self.deliver(&streams, output)
    }

    pub(super) fn assign(&mut self, assignment: &str) {
        let Some((name, value)) = assignment.split_once('=') else { return };
        match name.strip_suffix('+') {
            Some(name) => {
                let earlier = self.variable(name).unwrap_or_default();
                let joint = if earlier.contains(SPLIT) || value.contains(SPLIT) { SPLIT } else { "" };
                if self.spend(earlier.len()) {
                    self.set(name, &format!("{earlier}{joint}{value}"));
                }
            }
            None => self.set(name, value),
        }
    }

    pub(super) fn redirect(&mut self, simple: &Simple<'_>) -> Streams {
        let mut streams = Streams::default();
        for (kind, word) in &simple.redirects {
            let target =
                if let Redirect::Text = kind { self.text(word) } else { self.fields(word).join(" ") };
            match kind {
                Redirect::Text => streams.input = Some(Some(target)),
                Redirect::Read => streams.input = Some(self.file(&target)),
                Redirect::Duplicate if target.chars().all(|c| c.is_ascii_digit() || c == '-') => {}
                Redirect::Write | Redirect::Append | Redirect::Duplicate => {
                    self.spend(self.scan.cwd.len());
                    self.scan.touch(&target, Touch::Write);
                    streams.outputs.push((self.scan.resolve(&target), matches!(kind, Redirect::Append)));
                }
            }
        }
        streams
    }

    /// Remembers what was written to files, in case one of them is run later.
    pub(super) fn deliver(&mut self, streams: &Streams, output: String) -> String {
        for (path, appends) in streams.outputs.iter().filter(|(path, _)| !path.starts_with("/dev/")) {
            if self.spend(output.len()) {
                self.scan.fill(path, &output);
                let content = self.files.entry(path.clone()).or_default();
                content.truncate(if *appends { content.len() } else { 0 });
                content.push_str(&output);
            }
        }
        output
    }

    pub(super) fn file(&mut self, path: &str) -> Option<String> {
        let content = self.files.get(&self.scan.resolve(path))?.clone();
        self.spend(content.len()).then_some(content)
    }

    /// Judges a program with its expanded arguments.
    pub(super) fn run(&mut self, words: &[String], input: Input<'_>) -> String {
        let Some((path, rest)) = words.split_first() else { return String::new() };
        // Any word may be joined to each of the others, as a target folder is.
        let longest = words.iter().map(String::len).max().unwrap_or(0);
        let weight = words.len() * (longest / 8 + self.scan.cwd.len() / 4 + 8);
        if !self.spend(weight + input.map_or(0, str::len) / 8) {
            return UNKNOWN_WORD.to_owned();
        }
        self.nested(|walker| walker.dispatch(path, rest, input))
    }

    fn dispatch(&mut self, path: &str, rest: &[String], input: Input<'_>) -> String {
        let name = base_name(path);
        if name.contains([UNKNOWN, '*', '?']) || (name.contains('[') && name != "[") {
            self.scan.opaque("runs a program that is known only when it runs");
            return UNKNOWN_WORD.to_owned();
        }
        self.scan.apply_rules(name, rest);
        let defined = self.run_defined(path, rest, input);
        if let Some(output) = self.builtin(name, rest, input) {
            return output;
        }
        if listed(SHELLS, name) {
            return self.subshell(|walker| walker.shell(rest, input));
        }
        if listed(INTERPRETERS, programs::unversioned(name)) {
            self.interpreter(rest, input);
        }
        if listed("curl wget", name) {
            let flags = if name == "curl" { "-o --output" } else { "-O --output-document" };
            for download in Args::new(rest, flags).values(flags) {
                self.files.insert(self.scan.resolve(download), UNKNOWN_WORD.to_owned());
            }
        }
        let mut output = defined;
        for launch in programs::judge(self.scan, name, rest, input) {
            output = Some(self.launch(launch, input));
        }
        output
            .or_else(|| programs::output(self.scan, name, rest, input))
            .unwrap_or_else(|| UNKNOWN_WORD.to_owned())
    }

    /// Follows a function, alias or script that the text itself defined.
    fn run_defined(&mut self, path: &str, rest: &[String], input: Input<'_>) -> Option<String> {
        // Each is taken out while it runs, so that recursion ends.
        if let Some(function) = self.functions.remove(path) {
            let outer = self.variable("@");
            self.set("@", &rest.join(SPLIT));
            let piece = self.scan.piece.clone();
            let output = self.call(path, &function, input);
            self.scan.piece = piece;
            self.set("@", outer.as_deref().unwrap_or(UNKNOWN_WORD));
            self.functions.insert(path.to_owned(), function);
            return Some(output);
        }
        if let Some(alias) = self.aliases.remove(path) {
            let output =
                self.subshell(|walker| walker.with_arguments(&format!("{alias} \"$@\""), rest, input));
            self.aliases.insert(path.to_owned(), alias);
            return Some(output);
        }
        let script = path.contains('/').then(|| self.file(path)).flatten()?;
        let first = script.lines().next().unwrap_or_default();
        let is_shell = !first.starts_with("#!") || first.split([' ', '/']).any(|word| listed(SHELLS, word));
        is_shell.then(|| self.subshell(|walker| walker.with_arguments(&script, rest, input)))
    }

    fn launch(&mut self, launch: Launch, input: Input<'_>) -> String {
        // `command cd` and the like act on the shell itself.
        if let Launch { inner: Inner::Words(words), folder: None } = &launch
            && words.first().is_some_and(|first| listed("cd pushd popd", first))
        {
            return self.run(words, input);
        }
        self.subshell(|walker| {
            launch.folder.iter().for_each(|folder| walker.scan.enter(folder));
            match &launch.inner {
                Inner::Words(words) => {
                    let assigns =
                        |word: &&String| word.split_once('=').is_some_and(|(name, _)| is_name(name));
                    let count = words.iter().take_while(assigns).count();
                    words[..count].iter().for_each(|assignment| walker.assign(assignment));
                    walker.run(&words[count..], input)
                }
                Inner::Text(text, arguments) => walker.with_arguments(text, arguments, input),
            }
        })
    }

    fn with_arguments(&mut self, text: &str, arguments: &[String], input: Input<'_>) -> String {
        self.set("@", &arguments.join(SPLIT));
        self.source(text, input)
    }

    fn shell(&mut self, words: &[String], input: Input<'_>) -> String {
        let unset_to_set = |word: &String| match word.strip_prefix('+') {
            Some(letters) if letters.len() == 1 && letters != "n" => format!("-{letters}"),
            _ => word.clone(),
        };
        let words: Vec<String> = words.iter().map(unset_to_set).collect();
        let (args, rest) = Args::leading(&words, "-o -O --rcfile --init-file");
        match rest.split_first() {
            _ if args.has("-n --version --help") => UNKNOWN_WORD.to_owned(),
            Some((text, rest)) if args.has("-c --command") => {
                rest.first().iter().for_each(|name| self.set("0", name));
                self.with_arguments(text, rest.get(1..).unwrap_or_default(), input)
            }
            Some((file, rest)) if !args.has("-s") => self.script_file(file, rest, input),
            _ => self.script_file("-", rest, input),
        }
    }

    /// A script on disk is the project's own and is not read; one given in the text or piped in is.
    pub(super) fn script_file(&mut self, file: &str, arguments: &[String], input: Input<'_>) -> String {
        self.scan.apply_rules(base_name(file), arguments);
        let (text, input) = if listed("- /dev/stdin /dev/fd/0", file) {
            (input.map(str::to_owned), None)
        } else {
            (self.file(file), input)
        };
        match text {
            Some(text) if text.trim() == UNKNOWN_WORD => self.scan.opaque("runs text that cannot be seen"),
            Some(text) => return self.with_arguments(&text, arguments, input),
            None => {}
        }
        UNKNOWN_WORD.to_owned()
    }

    fn interpreter(&mut self, words: &[String], input: Input<'_>) {
        const INLINE: &str = "-c -e -E -r --eval";
        let (args, rest) = Args::leading(words, "-c -e -E -r --eval -m -W -X");
        let program = match (args.value(INLINE), rest.first()) {
            _ if args.has("-m -V -v --version") => None,
            (Some(inline), _) => Some(inline.to_owned()),
            (None, Some(file)) if file != "-" => self.file(file),
            (None, _) => input.map(str::to_owned),
        };
        if program.is_some_and(|program| program.trim() == UNKNOWN_WORD) {
            self.scan.opaque("runs text that cannot be seen");
        }
    }
}

fn is_assignment(word: &Word) -> bool {
    let Some(Piece::Bare(text)) = word.pieces.first() else { return false };
    let Some(end) = text.find(['=', '[']) else { return false };
    let closes =
        |piece: &Piece| matches!(piece, Piece::Bare(text) if text.contains("]=") || text.contains("]+="));
    is_name(text[..end].trim_end_matches('+'))
        && (text[end..].starts_with('=') || word.pieces.iter().any(closes))
}
