//! Syntax colours. A grammar only says where a colour starts, so it can never change or drop text.

use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::{Kind, Row, emphasis};
use crate::words::Words;

/// Grammars backtrack, and a worker chooses their input.
const LONGEST_LINE: usize = 500;
const MOST_TIME: Duration = Duration::from_secs(10);

static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first that fits wins.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let table = [
        ("comment markup.quote", "comment"),
        (
            "entity.name.tag entity.other.attribute-name support.type.property-name meta.mapping.key",
            "constant",
        ),
        ("string markup.raw", "string"),
        ("constant support.constant variable.language markup.heading", "constant"),
        ("keyword storage", "keyword"),
        ("entity.name.function support.function support.macro variable.function", "function"),
        ("entity.name support.type support.class", "type"),
    ];
    let scopes = |(names, class): (&'static str, &'static str)| {
        names.split(' ').filter_map(move |name| Some((Scope::new(name).ok()?, class)))
    };
    table.into_iter().flat_map(scopes).collect()
});

/// Where each class starts in a line.
type Colours = Vec<(usize, &'static str)>;

/// Colours one page. Once its time is up, the rest is plain.
pub(crate) struct Painter {
    deadline: Instant,
}

impl Painter {
    pub fn new() -> Self {
        Self { deadline: Instant::now() + MOST_TIME }
    }

    pub fn paint(&self, path: &str, rows: &[Row]) -> Vec<Words> {
        let grammar = grammar_of(path, rows);
        let has_removals = rows.iter().any(|row| row.kind == Kind::Removed);
        // Each side is a program of its own: a removed line may open a comment that no added line is in.
        let mut old = grammar.map(Side::new);
        let mut new = grammar.map(Side::new);
        let paint = |(row, changed): (&Row, Range<usize>)| {
            let read = |side: &mut Option<Side>| {
                let is_wanted =
                    !row.is_piece && row.text.len() <= LONGEST_LINE && Instant::now() < self.deadline;
                side.as_mut().filter(|_| is_wanted).and_then(|side| side.read(&row.text))
            };
            let colours = match row.kind {
                Kind::Removed => read(&mut old),
                Kind::Added => read(&mut new),
                Kind::Same => {
                    if has_removals {
                        read(&mut old);
                    }
                    read(&mut new)
                }
                Kind::Hunk => {
                    old = grammar.map(Side::new);
                    new = grammar.map(Side::new);
                    None
                }
                Kind::Remark => None,
            };
            words(&row.text, &colours.unwrap_or_default(), changed)
        };
        rows.iter().zip(emphasis::changed_ranges(rows)).map(paint).collect()
    }
}

fn grammar_of(path: &str, rows: &[Row]) -> Option<&'static SyntaxReference> {
    let name = path.rsplit('/').next()?;
    let first_line = rows.iter().find(|row| row.new.or(row.old) == Some(1) && row.text.len() <= LONGEST_LINE);
    (GRAMMARS.find_syntax_by_extension(name))
        .or_else(|| GRAMMARS.find_syntax_by_extension(name.rsplit_once('.')?.1))
        .or_else(|| GRAMMARS.find_syntax_by_first_line(&first_line?.text))
}

struct Side {
    parser: ParseState,
    scopes: ScopeStack,
}

impl Side {
    fn new(grammar: &SyntaxReference) -> Self {
        Self { parser: ParseState::new(grammar), scopes: ScopeStack::new() }
    }

    fn read(&mut self, line: &str) -> Option<Colours> {
        let mut colours = vec![(0, self.class())];
        for (at, step) in self.parser.parse_line(&format!("{line}\n"), &GRAMMARS).ok()? {
            self.scopes.apply(&step).ok()?;
            colours.push((at, self.class()));
        }
        Some(colours)
    }

    fn class(&self) -> &'static str {
        let class_of = |scope: &Scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        self.scopes.as_slice().iter().rev().find_map(class_of).map_or("", |(_, class)| class)
    }
}

fn words(line: &str, colours: &Colours, changed: Range<usize>) -> Words {
    let text = line.strip_suffix('\r').unwrap_or(line);
    let mut cuts: Vec<_> =
        colours.iter().map(|(at, _)| *at).chain([0, changed.start, changed.end, text.len()]).collect();
    cuts.retain(|at| text.is_char_boundary(*at));
    cuts.sort_unstable();
    cuts.dedup();
    let mut words = Words::default();
    for (&start, &end) in cuts.iter().zip(&cuts[1..]) {
        let colour =
            colours[..colours.partition_point(|(at, _)| *at <= start)].last().map_or("", |(_, class)| class);
        let stress = if changed.contains(&start) { " changed" } else { "" };
        words.push(format!("{colour}{stress}").trim_start(), &text[start..end]);
    }
    if text.len() < line.len() {
        words.push("return", "\\r");
    }
    words
}
