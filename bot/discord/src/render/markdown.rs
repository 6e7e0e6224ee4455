//! Turns spans into lines of Discord Markdown in which the only live markup is ours.

use std::sync::LazyLock;

use regex::Regex;
use threadwright_host::surface::escape_controls;
use threadwright_host::{Span, reveal_hidden};

use super::{Links, width};

/// Shows nothing, and keeps its neighbours from being read as markup.
pub(super) const GUARD: &str = "\u{200b}";
/// The longest link or inline code. Neither can be split, so each must fit on any page.
const LONGEST_ATOM: usize = 400;

/// One line, as pieces that a page break may fall between.
#[derive(Clone, Debug, Default)]
pub(super) struct Line {
    pub atoms: Vec<String>,
    pub quoted: bool,
    pub is_small: bool,
    pub fence: Option<Fence>,
}

/// The code block that a line stands in.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fence {
    first_line: usize,
    pub language: String,
}

pub(super) fn lines(spans: &[Span], links: &Links) -> Vec<Line> {
    let mut writer = Writer::default();
    for span in spans {
        match span {
            Span::Plain(text) => writer.words(text, false),
            Span::Strong(text) => writer.words(text, true),
            Span::Code(text) => match links.command(text) {
                Some((tap, rest)) => writer.command(tap, rest),
                None => writer.code(text),
            },
            Span::Block { language, text } => writer.block(language, text),
            Span::Quote(text) => writer.quote(text),
            Span::Person { id, name } => writer.mention("@", id, &format!("@{name}")),
            Span::Role(id) => writer.mention("@&", id, &format!("role {id}")),
            Span::Place(address) => match links.short_place(address) {
                Some(link) => writer.push(link),
                None => writer.mention("#", address, &format!("#{address}")),
            },
            Span::Time(at) => writer.push(format!("<t:{}:f>", at.timestamp())),
            Span::Link { label, url } => writer.link(label, url),
            Span::Posted { place, receipt } => match links.message(place, receipt) {
                Some(url) => writer.push(url),
                None => writer.mention("#", place, &format!("#{place}")),
            },
            Span::Small => writer.is_small = true,
            Span::Beside(_) => {}
            _ => writer.words("(not shown here)", false),
        }
    }
    writer.end_line_if_begun();
    writer.lines
}

#[derive(Default)]
struct Writer {
    lines: Vec<Line>,
    atoms: Vec<String>,
    quoted: bool,
    is_small: bool,
}

impl Writer {
    fn push(&mut self, atom: String) {
        let runs_together = |last: &String| last.ends_with(['*', '`']) && atom.starts_with(['*', '`']);
        let guarded = self.atoms.last().is_some_and(runs_together);
        self.atoms.push(if guarded { format!("{GUARD}{atom}") } else { atom });
    }

    fn end_line(&mut self) {
        let atoms = std::mem::take(&mut self.atoms);
        let is_small = std::mem::take(&mut self.is_small) && !atoms.is_empty() && !self.quoted;
        self.lines.push(Line { atoms, quoted: self.quoted, is_small, fence: None });
    }

    fn end_line_if_begun(&mut self) {
        if !self.atoms.is_empty() {
            self.end_line();
        }
    }

    fn words(&mut self, text: &str, bold: bool) {
        for (n, line) in escape_controls(text).split('\n').enumerate() {
            if n > 0 {
                self.end_line();
            }
            if !bold || line.trim().is_empty() {
                self.atoms.extend(escaped(line));
                continue;
            }
            let mut run = String::new();
            for atom in escaped(line) {
                if run.len() > LONGEST_ATOM {
                    self.push(format!("**{}**", std::mem::take(&mut run)));
                }
                run += &atom;
            }
            self.push(format!("**{run}**"));
        }
    }

    fn code(&mut self, text: &str) {
        let shown = code_atoms(&reveal_hidden(text)).concat();
        if shown.contains('\n') || width(&shown) > LONGEST_ATOM {
            self.block("", text);
        } else if shown.contains('`') {
            self.push(format!("`` {shown} ``"));
        } else {
            self.push(format!("`{}`", if shown.is_empty() { GUARD } else { &shown }));
        }
    }

    fn command(&mut self, tap: String, rest: &str) {
        self.push(tap);
        if !rest.is_empty() {
            self.words(" ", false);
            self.code(rest);
        }
    }

    fn block(&mut self, language: &str, text: &str) {
        self.end_line_if_begun();
        let known = language.len() <= 20 && language.bytes().all(|c| c.is_ascii_alphanumeric());
        let language = if known { language } else { "" }.to_owned();
        let fence = Some(Fence { first_line: self.lines.len(), language });
        let text = reveal_hidden(text);
        for line in text.strip_suffix('\n').unwrap_or(&text).split('\n') {
            let atoms = code_atoms(line);
            self.lines.push(Line { atoms, quoted: self.quoted, is_small: false, fence: fence.clone() });
        }
    }

    fn mention(&mut self, sigil: &str, id: &str, otherwise: &str) {
        match id.parse::<u64>() {
            Ok(id) => self.push(format!("<{sigil}{id}>")),
            Err(_) => self.words(otherwise, false),
        }
    }

    /// A label that would need escaping stands beside its address, since Discord shows a mask's backslashes.
    fn link(&mut self, label: &str, url: &str) {
        let is_plain = !label.trim().is_empty() && label.chars().all(|c| c.is_alphanumeric() || c == ' ');
        match &escaped(url)[..] {
            [address] if address.starts_with("<http") && is_plain && width(label) <= 100 => {
                self.push(format!("[{label}]({address})"));
            }
            _ => self.words(&format!("{label}: {url}"), false),
        }
    }

    /// Reads the Markdown that models write and writes it anew, so that none of theirs is passed on.
    fn quote(&mut self, text: &str) {
        self.end_line_if_begun();
        self.quoted = true;
        let text = text.replace("\r\n", "\n");
        let mut lines = text.trim_matches('\n').lines();
        while let Some(line) = lines.next() {
            let after_ticks = line.trim().trim_start_matches('`');
            let fence = line.trim().strip_suffix(after_ticks).unwrap_or_default();
            if fence.len() >= 3 && after_ticks.bytes().all(|c| c.is_ascii_alphanumeric()) {
                let closes =
                    |line: &&str| line.trim().starts_with(fence) && line.trim().bytes().all(|c| c == b'`');
                let code: Vec<&str> = lines.by_ref().take_while(|line| !closes(line)).collect();
                self.block(after_ticks, &code.join("\n"));
            } else {
                self.quoted_line(line);
                self.end_line();
            }
        }
        self.quoted = false;
    }

    fn quoted_line(&mut self, line: &str) {
        let unindented = line.trim_start_matches(' ');
        let heading = line.trim_start_matches('#').strip_prefix(' ').filter(|_| line.starts_with('#'));
        let rest = match unindented.strip_prefix("- ").or(unindented.strip_prefix("* ")) {
            Some(item) => {
                self.words(&format!("{}• ", &line[..line.len() - unindented.len()]), false);
                item
            }
            None => heading.unwrap_or(line),
        };
        let has_code = rest.matches('`').count().is_multiple_of(2) && !rest.contains("``");
        let pieces: Vec<&str> = if has_code { rest.split('`').collect() } else { vec![rest] };
        let marks: usize = pieces.iter().step_by(2).map(|piece| piece.matches("**").count()).sum();
        let mut bold = false;
        for (n, piece) in pieces.into_iter().enumerate() {
            if n % 2 == 1 {
                self.code(piece);
            } else if marks % 2 == 1 {
                self.words(piece, heading.is_some());
            } else {
                for (n, run) in piece.split("**").enumerate() {
                    bold ^= n > 0;
                    self.words(run, bold || heading.is_some());
                }
            }
        }
    }
}

/// One line of literal text. Links go in angle brackets, since a preview is a frame that a stranger fills.
pub(super) fn escaped(line: &str) -> Vec<String> {
    static LINK: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^https?://[A-Za-z0-9._~:/?#@!$&+,;=%-]*[A-Za-z0-9_/=#%-]").ok());
    let mut atoms = Vec::new();
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        let link = LINK.as_ref().filter(|_| c == 'h').and_then(|link| link.find(rest));
        if let Some(link) = link.filter(|link| link.len() <= LONGEST_ATOM && !link.as_str().contains('@')) {
            atoms.push(format!("<{}>", link.as_str()));
            rest = &rest[link.len()..];
            continue;
        }
        rest = &rest[c.len_utf8()..];
        // The next span may supply what this one lacks.
        let may_follow = |word: &str| rest.starts_with(word) || word.starts_with(rest);
        atoms.push(match c {
            '\\' | '*' | '_' | '~' | '`' | '|' | '[' | '<' => format!("\\{c}"),
            ':' if may_follow("//") => "\\:".to_owned(),
            '@' if may_follow("everyone") || may_follow("here") => format!("@{GUARD}"),
            _ => c.to_string(),
        });
    }
    atoms
}

/// Code has no escapes, so backticks are kept apart instead.
fn code_atoms(code: &str) -> Vec<String> {
    let atom = |(at, c): (usize, char)| {
        if c == '`' && code[..at].ends_with('`') { format!("{GUARD}`") } else { c.to_string() }
    };
    code.char_indices().map(atom).collect()
}
