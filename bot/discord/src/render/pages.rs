//! Breaks Markdown into pages that each stand alone: fences are closed and reopened, and quotes go on.

use threadwright_host::Span;

use super::markdown::{GUARD, Line, lines};
use super::{Links, width};

/// Room for a fence with its language, its end, and their quote marks.
const FRAME: usize = 48;

/// The spans as Markdown, in pages of at most `limit`, which must be 1000 or more.
pub(crate) fn pages(spans: &[Span], limit: usize, links: &Links) -> Vec<String> {
    let lines = lines(spans, links);
    let mut pages = Vec::new();
    let mut page = Page::default();
    for line in &lines {
        for (n, text) in wrapped(&line.atoms, limit - FRAME).iter().enumerate() {
            let mut addition = page.addition(line, text);
            if n > 0 || page.width + width(&addition) + closing(line).len() > limit {
                pages.extend(std::mem::take(&mut page).finish());
                addition = page.addition(line, text);
            }
            page.width += width(&addition);
            page.text += &addition;
            page.last = Some(line);
        }
    }
    pages.extend(page.finish());
    pages
}

#[derive(Default)]
struct Page<'a> {
    text: String,
    width: usize,
    last: Option<&'a Line>,
}

impl Page<'_> {
    /// What showing `text`, which is all or part of `line`, adds to the page.
    fn addition(&self, line: &Line, text: &str) -> String {
        let mark = match line {
            Line { quoted: true, .. } => "> ",
            Line { is_small: true, .. } => "-# ",
            _ => "",
        };
        let same_fence = self.last.is_some_and(|last| last.fence == line.fence);
        let mut added = match self.last {
            None => String::new(),
            Some(_) if same_fence => "\n".to_owned(),
            Some(last) => format!("{}\n", closing(last)),
        };
        let needs_guard = match &line.fence {
            Some(_) if same_fence => false,
            Some(fence) => {
                added += &format!("{mark}```{}\n", fence.language);
                text.is_empty()
            }
            None => starts_markup(text) || (line.quoted && text.is_empty()),
        };
        format!("{added}{mark}{}{text}", if needs_guard { GUARD } else { "" })
    }

    fn finish(self) -> Option<String> {
        let text = self.text + closing(self.last?);
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

fn closing(line: &Line) -> &'static str {
    match (&line.fence, line.quoted) {
        (None, _) => "",
        (Some(_), false) => "\n```",
        (Some(_), true) => "\n> ```",
    }
}

/// Whether a line would be read as a heading, a quote or a list, or would lose its indent.
fn starts_markup(text: &str) -> bool {
    text.starts_with(|c: char| c.is_whitespace() || matches!(c, '#' | '>' | '-' | '+'))
        || (text.starts_with(|c: char| c.is_ascii_digit())
            && text.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.'))
}

/// Cuts a line that no page could hold, after a space if one is near.
fn wrapped(mut atoms: &[String], room: usize) -> Vec<String> {
    let mut pieces = Vec::new();
    loop {
        let mut used = 0;
        let fitting = atoms.iter().take_while(|atom| {
            used += width(atom);
            used <= room
        });
        let fitting = fitting.count().max(1);
        if fitting >= atoms.len() {
            pieces.push(atoms.concat());
            return pieces;
        }
        let space = atoms[..fitting].iter().rposition(|atom| atom == " ").filter(|at| fitting - at < 80);
        let (piece, rest) = atoms.split_at(space.map_or(fitting, |at| at + 1));
        pieces.push(piece.concat());
        atoms = rest;
    }
}
