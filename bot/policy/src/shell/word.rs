//! Reads one word: its quotes, escapes and expansions.

use std::ops::Range;
use std::rc::Rc;

use super::lexer::{Lexer, MAX_DEPTH, Script};

/// How far to look for the `))` that tells arithmetic from nested subshells.
const ARITHMETIC_BYTES: usize = 512;

pub(super) struct Word {
    pub pieces: Vec<Piece>,
    pub span: Range<usize>,
}

pub(super) enum Piece {
    Bare(String),
    Quoted(String),
    DoubleQuoted(Vec<Piece>),
    /// `$name`, or `${name...}` with whatever follows the name.
    Variable(String, Vec<Piece>),
    Command(Rc<Script>),
    /// `<( )` or `>( )`.
    Process(Rc<Script>),
    /// The `( )` of an array assignment.
    Array(Vec<Word>),
    /// Has a value that is not worked out, such as arithmetic, but may hold substitutions.
    Unknown(Vec<Piece>),
}

/// Replaces the characters that are reserved as markers.
pub(super) fn harmless(c: char) -> char {
    if c <= '\u{8}' { char::REPLACEMENT_CHARACTER } else { c }
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn push_char(pieces: &mut Vec<Piece>, c: char, quoted: bool) {
    match (pieces.last_mut(), quoted) {
        (Some(Piece::Bare(text)), false) | (Some(Piece::Quoted(text)), true) => text.push(c),
        (_, false) => pieces.push(Piece::Bare(c.into())),
        (_, true) => pieces.push(Piece::Quoted(c.into())),
    }
}

impl Lexer {
    fn deeper<T: Default>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        self.too_deep |= self.depth >= MAX_DEPTH;
        if self.too_deep {
            return T::default();
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    /// Reads up to the next blank or operator. The word is empty if one comes first.
    pub(super) fn word(&mut self) -> Word {
        let start = self.at;
        let mut pieces = Vec::new();
        while let Some(c) = self.peek() {
            if matches!(c, '<' | '>') && (self.eat("<(") || self.eat(">(")) {
                pieces.push(Piece::Process(Rc::new(self.deeper(|lexer| lexer.script(true)))));
            } else if c == '(' && self.source[start..self.at].ends_with(['=', '@', '!', '?', '+', '*']) {
                let is_array = self.source[..self.at].ends_with('=');
                self.at += 1;
                let words = self.deeper(Self::bracketed_words);
                pieces.push(if is_array {
                    Piece::Array(words)
                } else {
                    Piece::Unknown(vec![Piece::Array(words)])
                });
            } else if matches!(c, ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')') {
                break;
            } else {
                self.unquoted(&mut pieces);
            }
        }
        Word { pieces, span: start..self.at }
    }

    fn bracketed_words(&mut self) -> Vec<Word> {
        let mut words = Vec::new();
        while !self.eat(")") {
            if self.peek() == Some('#') {
                self.at += self.rest().find('\n').unwrap_or(self.rest().len());
            }
            let word = self.word();
            if !word.span.is_empty() {
                words.push(word);
            } else if self.next().is_none() {
                self.broken = true;
                break;
            }
        }
        words
    }

    fn unquoted(&mut self, pieces: &mut Vec<Piece>) {
        let Some(c) = self.next() else { return };
        match c {
            '\\' => match self.next() {
                Some('\n') => {}
                escaped => push_char(pieces, escaped.unwrap_or('\\'), true),
            },
            '\'' => pieces.push(Piece::Quoted(self.until('\'', false))),
            '"' => pieces.push(Piece::DoubleQuoted(self.quoted(true))),
            '$' if self.eat("'") => pieces.push(Piece::Quoted(unescape(&self.until('\'', true)))),
            '$' if self.peek() == Some('"') => {}
            '$' | '`' => self.expansion(c, pieces),
            _ => push_char(pieces, c, false),
        }
    }

    /// The raw text up to `closer`, which a backslash hides if `escapes`.
    fn until(&mut self, closer: char, escapes: bool) -> String {
        let mut text = String::new();
        loop {
            match self.next() {
                None => break self.broken = true,
                Some(c) if c == closer => break,
                Some('\\') if escapes => text.extend(std::iter::once('\\').chain(self.next())),
                Some(c) => text.push(c),
            }
        }
        text
    }

    /// The inside of double quotes or, when not `closed`, of a heredoc.
    fn quoted(&mut self, closed: bool) -> Vec<Piece> {
        let mut pieces = Vec::new();
        loop {
            match self.next() {
                None => break self.broken |= closed,
                Some('"') if closed => break,
                Some('\\') if self.eat("\n") => {}
                Some('\\')
                    if self.rest().starts_with(['$', '`', '\\']) || (closed && self.peek() == Some('"')) =>
                {
                    push_char(&mut pieces, self.next().unwrap_or('\\'), true);
                }
                Some(c @ ('$' | '`')) => self.expansion(c, &mut pieces),
                Some(c) => push_char(&mut pieces, c, true),
            }
        }
        pieces
    }

    pub(super) fn expansions_in(&mut self, range: Range<usize>) -> Vec<Piece> {
        let outer = (self.at, self.end);
        self.at = range.start;
        self.end = range.end;
        let pieces = self.deeper(|lexer| lexer.quoted(false));
        (self.at, self.end) = outer;
        vec![Piece::DoubleQuoted(pieces)]
    }

    /// Reads `(( ))` if that comes next.
    pub(super) fn arithmetic(&mut self) -> Option<Vec<Piece>> {
        let inner = self.rest().strip_prefix("((")?;
        let mut open = 1;
        let length = inner.bytes().take(ARITHMETIC_BYTES).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        })?;
        inner[length..].strip_prefix("))")?;
        let start = self.at + 2;
        self.at = start + length + 2;
        Some(self.expansions_in(start..start + length))
    }

    /// Reads what follows a `$` or a backquote.
    fn expansion(&mut self, opener: char, pieces: &mut Vec<Piece>) {
        if opener == '`' {
            let parts: Vec<String> = (self.until('`', true).split("\\\\"))
                .map(|part| part.replace("\\`", "`").replace("\\$", "$"))
                .collect();
            let mut inner = Self::new(&parts.join("\\"), self.depth);
            pieces.push(Piece::Command(Rc::new(inner.deeper(|lexer| lexer.script(false)))));
            self.broken |= inner.broken;
            self.too_deep |= inner.too_deep;
        } else if let Some(inner) = self.arithmetic() {
            pieces.push(Piece::Unknown(inner));
        } else if self.eat("(") {
            pieces.push(Piece::Command(Rc::new(self.deeper(|lexer| lexer.script(true)))));
        } else if self.eat("{") {
            pieces.push(Piece::Variable(self.name(true), self.deeper(Self::rest_of_braces)));
        } else {
            match self.name(false) {
                name if name.is_empty() => push_char(pieces, '$', true),
                name => pieces.push(Piece::Variable(name, Vec::new())),
            }
        }
    }

    fn name(&mut self, braced: bool) -> String {
        let rest = self.rest();
        let length = match self.peek() {
            Some('@' | '*' | '#' | '?' | '$' | '!' | '-') => 1,
            Some('0'..='9') if !braced => 1,
            _ => rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count(),
        };
        let name = rest[..length].to_owned();
        self.at += length;
        name
    }

    fn rest_of_braces(&mut self) -> Vec<Piece> {
        let mut pieces = Vec::new();
        while !self.eat("}") {
            if self.peek().is_none() {
                self.broken = true;
                break;
            }
            self.unquoted(&mut pieces);
        }
        pieces
    }
}

/// Decodes the backslash escapes of `$'..'` and `printf`.
pub(super) fn unescape(text: &str) -> String {
    let mut out = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        out.push_str(before);
        let Some(kind) = after.chars().next() else { return out };
        rest = &after[kind.len_utf8()..];
        let (digits, radix, most) = match kind {
            'x' => (rest, 16, 2),
            'u' => (rest, 16, 4),
            'U' => (rest, 16, 8),
            '0'..='7' => (after, 8, 3),
            _ => ("", 10, 0),
        };
        let length = digits.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        match u32::from_str_radix(&digits[..length], radix).ok().and_then(char::from_u32) {
            Some(decoded) => {
                out.push(if decoded == '\0' { '\n' } else { harmless(decoded) });
                rest = &digits[length..];
            }
            None => match kind {
                'n' => out.push('\n'),
                't' => out.push('\t'),
                '\\' | '\'' | '"' => out.push(kind),
                _ => out.extend(['\\', kind]),
            },
        }
    }
    out + rest
}
