//! Cuts text into the tokens of the shell's grammar, in one pass and to a bounded depth.

use std::ops::Range;
use std::rc::Rc;

use brush_parser::{SourceSpan, Token};

use super::word::{Piece, Word};

/// How deep compound commands and expansions may nest.
pub(super) const MAX_DEPTH: usize = 20;
/// The grammar parses the last arm of a `case` twice, so the cost doubles with each level.
const MAX_CASE_DEPTH: usize = 4;
const OPERATORS: [&str; 23] = [
    ";;&", "<<<", "<<-", "&>>", "&&", "||", ";;", ";&", "|&", "<<", ">>", "<&", ">&", "<>", ">|", "&>", "|",
    "&", ";", "<", ">", "(", ")",
];

/// A list of commands. A word token is a keyword, or `w` and an index into `words`.
#[derive(Default)]
pub(super) struct Script {
    pub source: Rc<str>,
    pub tokens: Vec<Token>,
    pub words: Vec<Word>,
}

impl Script {
    pub fn word(&self, token: &str) -> Option<&Word> {
        self.words.get(token.strip_prefix('w')?.parse::<usize>().ok()?)
    }

    fn operator(&mut self, text: &str) {
        self.tokens.push(Token::Operator(text.to_owned(), SourceSpan::default()));
    }

    fn keyword(&mut self, text: &str) {
        self.tokens.push(Token::Word(text.to_owned(), SourceSpan::default()));
    }

    fn push(&mut self, word: Word) {
        // A bare number before `>` would be taken for a file descriptor.
        self.keyword(&format!("w{}", self.words.len()));
        self.words.push(word);
    }

    /// Adds a command that does nothing but expand `pieces`, in place of `[[ ]]` or `(( ))`.
    fn push_inert(&mut self, pieces: Vec<Piece>, span: Range<usize>) {
        self.push(Word { pieces: vec![Piece::Quoted(":".into())], span: span.clone() });
        self.push(Word { pieces, span });
    }
}

/// What the next word means to the grammar.
#[derive(Clone, Copy, PartialEq, Default)]
enum Expect {
    #[default]
    Command,
    Argument,
    FunctionName,
    LoopName,
    LoopIn,
    CaseValue,
    CaseIn,
    Pattern,
}

struct Heredoc {
    word: usize,
    end: String,
    expands: bool,
    strips_tabs: bool,
}

#[derive(Default)]
struct Level {
    script: Script,
    expect: Expect,
    /// The closing words of the compound commands that are open.
    open: Vec<&'static str>,
    heredocs: Vec<Heredoc>,
}

pub(super) struct Lexer {
    pub source: Rc<str>,
    pub at: usize,
    pub end: usize,
    pub depth: usize,
    /// A quote or bracket was left open.
    pub broken: bool,
    pub too_deep: bool,
}

impl Lexer {
    pub fn new(text: &str, depth: usize) -> Self {
        Self { source: text.into(), at: 0, end: text.len(), depth, broken: false, too_deep: false }
    }

    pub fn rest(&self) -> &str {
        if self.too_deep { "" } else { self.source.get(self.at..self.end).unwrap_or_default() }
    }

    pub fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn next(&mut self) -> Option<char> {
        self.peek().inspect(|c| self.at += c.len_utf8())
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// Reads commands to the end of the text or, when `nested`, to the closing parenthesis.
    pub fn script(&mut self, nested: bool) -> Script {
        let mut level = Level::default();
        level.script.source = self.source.clone();
        loop {
            self.skip_blanks();
            self.too_deep |= self.depth + level.open.len() > MAX_DEPTH
                || level.open.iter().filter(|closer| **closer == "esac").count() > MAX_CASE_DEPTH;
            match self.peek() {
                None => break self.broken |= nested,
                Some('#') => self.at += self.rest().find('\n').unwrap_or(self.rest().len()),
                Some('\n') => self.newline(&mut level),
                Some(')') if nested && level.open.is_empty() => break self.at += 1,
                Some('!') if level.expect == Expect::Command && self.rest().starts_with("!(") => self.at += 1,
                Some(_) if self.arithmetic_command(&mut level) => {}
                Some(_) => match self.operator() {
                    Some(operator) => self.add_operator(operator, &mut level),
                    None => self.add_word(&mut level),
                },
            }
        }
        level.script
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    fn operator(&mut self) -> Option<&'static str> {
        let rest = self.rest();
        if !rest.starts_with([';', '<', '>', '&', '|', '(', ')'])
            || rest.starts_with("<(")
            || rest.starts_with(">(")
        {
            return None;
        }
        OPERATORS.into_iter().find(|operator| self.eat(operator))
    }

    fn newline(&mut self, level: &mut Level) {
        self.at += 1;
        level.script.operator("\n");
        if level.expect == Expect::Argument {
            level.expect = Expect::Command;
        }
        for heredoc in std::mem::take(&mut level.heredocs) {
            level.script.words[heredoc.word].pieces = self.heredoc_body(&heredoc);
        }
    }

    fn heredoc_body(&mut self, heredoc: &Heredoc) -> Vec<Piece> {
        let start = self.at;
        let source = self.source.clone();
        let mut stop = self.end;
        for line in source[start..self.end].split_inclusive('\n') {
            let text = if heredoc.strips_tabs { line.trim_start_matches('\t') } else { line };
            let after = text.strip_prefix(heredoc.end.as_str());
            // Inside `$( )` bash also takes `END)` for the end.
            if after
                .is_some_and(|after| matches!(after, "" | "\n") || (self.depth > 0 && after.starts_with(')')))
            {
                stop = self.at;
                self.at += line.len() - after.unwrap_or_default().trim_start_matches('\n').len();
                break;
            }
            self.at += line.len();
        }
        if heredoc.expands {
            self.expansions_in(start..stop)
        } else {
            vec![Piece::Quoted(source[start..stop].into())]
        }
    }

    fn arithmetic_command(&mut self, level: &mut Level) -> bool {
        let start = self.at;
        if !matches!(level.expect, Expect::Command | Expect::LoopName) {
            return false;
        }
        let Some(pieces) = self.arithmetic() else { return false };
        if level.expect == Expect::LoopName {
            level.script.keyword("counter");
            level.script.keyword("in");
            level.script.push(Word { pieces: vec![Piece::Unknown(pieces)], span: start..self.at });
            self.skip_blanks();
            self.eat(";");
            level.script.operator(";");
        } else {
            level.script.push_inert(pieces, start..self.at);
        }
        level.expect = Expect::Command;
        true
    }

    fn add_operator(&mut self, operator: &str, level: &mut Level) {
        if operator.contains(['<', '>']) {
            return self.add_redirect(operator, level);
        }
        let in_pattern = level.expect == Expect::Pattern;
        level.script.operator(operator);
        level.expect = match operator {
            "(" | "|" if in_pattern => Expect::Pattern,
            ";;" | ";&" | ";;&" => Expect::Pattern,
            _ => Expect::Command,
        };
        if operator == "(" && !in_pattern {
            level.open.push(")");
            self.skip_blanks();
            // The grammar would take `( (` for arithmetic.
            if self.peek() == Some('(') {
                level.script.operator("\n");
            }
        } else if operator == ")" && !in_pattern {
            level.open.pop_if(|closer| *closer == ")");
        }
    }

    fn add_redirect(&mut self, operator: &str, level: &mut Level) {
        self.skip_blanks();
        let mut word = self.word();
        let is_heredoc = matches!(operator, "<<" | "<<-");
        if is_heredoc {
            let written = &self.source[word.span.clone()];
            level.heredocs.push(Heredoc {
                word: level.script.words.len(),
                end: written.replace(['\'', '"', '\\'], ""),
                expands: !written.contains(['\'', '"', '\\']),
                strips_tabs: operator == "<<-",
            });
            word.pieces.clear();
        }
        self.broken |= word.span.is_empty();
        level.script.operator(if is_heredoc { "<<<" } else { operator });
        level.script.push(word);
    }

    fn add_word(&mut self, level: &mut Level) {
        self.depth += level.open.len();
        let word = self.word();
        self.depth -= level.open.len();
        let plain = if let [Piece::Bare(text)] = word.pieces.as_slice() { text.as_str() } else { "" };
        let is_descriptor = !plain.is_empty() && plain.bytes().all(|byte| byte.is_ascii_digit());
        if is_descriptor && self.rest().starts_with(['<', '>']) {
            return;
        }
        let (keyword, expect) = match (level.expect, plain) {
            (Expect::Command, "[[") => return self.add_test(word.span.start, level),
            (Expect::Command, "!" | "coproc") => return,
            (Expect::Command, "time") => {
                self.skip_blanks();
                self.eat("-p ");
                self.eat("-- ");
                if !self.rest().starts_with('-') {
                    return;
                }
                (None, Expect::Argument)
            }
            (Expect::Command, "if" | "while" | "until" | "{" | "for" | "select" | "case") => {
                let (keyword, closer, expect) = match plain {
                    "if" => (plain, "fi", Expect::Command),
                    "{" => (plain, "}", Expect::Command),
                    "case" => (plain, "esac", Expect::CaseValue),
                    "for" | "select" => ("for", "done", Expect::LoopName),
                    _ => (plain, "done", Expect::Command),
                };
                level.open.push(closer);
                (Some(keyword), expect)
            }
            (Expect::Command, "fi" | "done" | "}" | "esac") | (Expect::Pattern, "esac") => {
                level.open.pop_if(|closer| *closer == plain);
                (Some(plain), Expect::Command)
            }
            (Expect::Command, "then" | "elif" | "else" | "do") | (Expect::LoopIn, "do") => {
                (Some(plain), Expect::Command)
            }
            (Expect::Command, "function") => (Some(plain), Expect::FunctionName),
            (Expect::LoopIn, "in") => (Some(plain), Expect::Argument),
            (Expect::CaseIn, "in") => (Some(plain), Expect::Pattern),
            (Expect::FunctionName, _) => (None, Expect::Command),
            (Expect::LoopName, _) => (None, Expect::LoopIn),
            (Expect::CaseValue, _) => (None, Expect::CaseIn),
            (Expect::Pattern, _) => (None, Expect::Pattern),
            _ => (None, Expect::Argument),
        };
        level.expect = expect;
        match keyword {
            Some(keyword) => level.script.keyword(keyword),
            None => level.script.push(word),
        }
    }

    /// Reads to `]]`. Inside, operators only compare.
    fn add_test(&mut self, start: usize, level: &mut Level) {
        let mut pieces = Vec::new();
        loop {
            self.skip_blanks();
            let word = self.word();
            if &self.source[word.span.clone()] == "]]" {
                break;
            }
            if word.span.is_empty() && matches!(self.next(), None | Some(';')) {
                self.broken = true;
                break;
            }
            pieces.extend(word.pieces);
        }
        level.script.push_inert(vec![Piece::Unknown(pieces)], start..self.at);
    }
}
