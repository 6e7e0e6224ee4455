//! Follows the grammar through every branch, keeping track of variables, functions and the folder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use brush_parser::ast::{
    self, AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound,
    IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
};
use brush_parser::{ParserOptions, Token};

use super::PARSE_BYTES;
use super::lexer::{Lexer, Script};
use super::run::{Redirect, Simple};
use crate::args::{UNKNOWN_WORD, listed};
use crate::scan::Scan;

/// How deep scripts, compound commands and wrappers may nest, all counted together.
const MAX_NESTING: usize = 48;
/// The work allowed for one pass over a text, roughly in bytes handled.
const FUEL: usize = 6 * 1024 * 1024;
const MAX_TOKENS: usize = 20_000;
const MAX_VARIABLES: usize = 256;

/// What a command reads: `None` unless piped or redirected, else text that may have unknown parts.
pub(super) type Input<'a> = Option<&'a str>;

pub(super) struct Function {
    script: Rc<Script>,
    body: Command,
}

/// Its methods return what the command prints, as far as that is known.
pub(super) struct Walker<'s, 'p> {
    pub scan: &'s mut Scan<'p>,
    pub variables: Rc<HashMap<String, Rc<str>>>,
    pub functions: HashMap<String, Rc<Function>>,
    pub aliases: HashMap<String, String>,
    /// Files whose content the text itself has given.
    pub files: HashMap<String, String>,
    pub folders: Vec<String>,
    uncalled: BTreeMap<String, Rc<Function>>,
    nesting: usize,
    fuel: usize,
    /// Something was skipped for being too deep.
    cut_short: bool,
}

impl<'s, 'p> Walker<'s, 'p> {
    /// Judges the text. Returns false if part of it could not even be skimmed.
    pub fn read(text: &str, scan: &'s mut Scan<'p>) -> bool {
        let mut walker = Self::new(scan);
        walker.scan.piece = text.into();
        walker.source(text, None);
        while let Some((_, function)) = walker.uncalled.pop_first() {
            walker.subshell(|walker| walker.command(&function.script, &function.body, None));
        }
        if !walker.cut_short && walker.fuel > 0 {
            return true;
        }
        let mut walker = Self::new(walker.scan);
        walker.scan.piece = text.into();
        walker.scan.opaque("is too deep or too long to follow");
        walker.skim(text);
        walker.fuel > 0
    }

    fn new(scan: &'s mut Scan<'p>) -> Self {
        scan.cwd = scan.workspace.clone();
        let (variables, functions, aliases, files, folders, uncalled) = Default::default();
        let nesting = 0;
        let fuel = FUEL;
        let cut_short = false;
        Self { scan, variables, functions, aliases, files, folders, uncalled, nesting, fuel, cut_short }
    }

    /// The last resort: drops all quoting, and tries every tail of every line as a command.
    fn skim(&mut self, text: &str) {
        let text = text.replace(['\'', '"', '\\'], "");
        let mut seen = HashSet::new();
        for line in text.split([';', '&', '|', '(', ')', '`', '\n']).filter(|line| seen.insert(*line)) {
            let mut words: Vec<String> = line.split_whitespace().map(str::to_owned).collect();
            words.dedup();
            self.scan.piece = line.trim().into();
            for start in 0..words.len() {
                if !self.spend(64) {
                    return;
                }
                if !listed("eval env sh bash", &words[start]) {
                    self.subshell(|walker| walker.run(&words[start..words.len().min(start + 12)], None));
                }
            }
        }
    }

    pub fn spend(&mut self, amount: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(amount);
        self.fuel > 0
    }

    pub fn nested(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        self.cut_short |= self.nesting >= MAX_NESTING;
        if self.nesting >= MAX_NESTING || !self.spend(32) {
            return UNKNOWN_WORD.to_owned();
        }
        self.nesting += 1;
        let output = walk(self);
        self.nesting -= 1;
        output
    }

    pub fn subshell(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        let outer = (self.scan.cwd.clone(), self.variables.clone(), self.scan.piece.clone());
        let output = walk(self);
        (self.scan.cwd, self.variables, self.scan.piece) = outer;
        output
    }

    pub fn set(&mut self, name: &str, value: &str) {
        if Rc::strong_count(&self.variables) > 1 {
            self.spend(self.variables.len() * 8);
        }
        if self.variables.len() < MAX_VARIABLES || self.variables.contains_key(name) {
            Rc::make_mut(&mut self.variables).insert(name.to_owned(), value.into());
        }
    }

    /// Judges text that a shell is about to read.
    pub fn source(&mut self, text: &str, input: Input<'_>) -> String {
        if !self.spend(text.len()) {
            return UNKNOWN_WORD.to_owned();
        }
        let mut lexer = Lexer::new(text, 0);
        let script = Rc::new(lexer.script(false));
        self.cut_short |= lexer.too_deep;
        if lexer.broken && !lexer.too_deep {
            self.scan.opaque("cannot be parsed");
        }
        self.script(&script, input)
    }

    pub fn script(&mut self, script: &Rc<Script>, input: Input<'_>) -> String {
        self.nested(|walker| {
            let fits = script.tokens.len() <= MAX_TOKENS && script.source.len() <= PARSE_BYTES;
            if !walker.spend(script.tokens.len() * 16) {
                return UNKNOWN_WORD.to_owned();
            }
            match fits.then(|| brush_parser::parse_tokens(&script.tokens, &ParserOptions::default())) {
                Some(Ok(program)) => {
                    program.complete_commands.iter().map(|list| walker.list(script, list, input)).collect()
                }
                _ => {
                    walker.scan.opaque(if fits { "cannot be parsed" } else { "is too long to parse" });
                    walker.without_grammar(script);
                    UNKNOWN_WORD.to_owned()
                }
            }
        })
    }

    /// Bash runs the lines before a syntax error, so the simple commands still count.
    fn without_grammar(&mut self, script: &Script) {
        let mut simple = Simple::default();
        let mut redirect = None;
        for token in &script.tokens {
            match (token, script.word(token.to_str())) {
                (Token::Word(..), Some(word)) => match redirect.take() {
                    Some(kind) => simple.redirects.push((kind, word)),
                    None => simple.words.push(word),
                },
                (Token::Operator(text, _), _) if text.contains(['<', '>']) => {
                    redirect = Some(match text.as_str() {
                        "<<<" => Redirect::Text,
                        "<" | "<&" => Redirect::Read,
                        ">&" => Redirect::Duplicate,
                        _ => Redirect::Write,
                    });
                }
                _ => drop(self.simple(script, &std::mem::take(&mut simple), None)),
            }
        }
        self.simple(script, &simple, None);
    }

    fn list(&mut self, script: &Rc<Script>, list: &ast::CompoundList, input: Input<'_>) -> String {
        let mut output = String::new();
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let mut walk = |walker: &mut Self| {
                output += &walker.pipeline(script, &chain.first, input);
                for link in &chain.additional {
                    match link {
                        AndOr::And(next) => output += &walker.pipeline(script, next, input),
                        // A fallback seldom runs, so what it prints is left out.
                        AndOr::Or(next) => drop(walker.pipeline(script, next, input)),
                    }
                }
                String::new()
            };
            match separator {
                ast::SeparatorOperator::Async => self.subshell(walk),
                ast::SeparatorOperator::Sequence => walk(self),
            };
        }
        output
    }

    fn pipeline(&mut self, script: &Rc<Script>, pipeline: &ast::Pipeline, input: Input<'_>) -> String {
        if let [only] = pipeline.seq.as_slice() {
            return self.command(script, only, input);
        }
        let mut piped: Option<String> = None;
        for command in &pipeline.seq {
            piped = Some(self.subshell(|walker| walker.command(script, command, piped.as_deref().or(input))));
        }
        piped.unwrap_or_default()
    }

    pub fn call(&mut self, name: &str, function: &Function, input: Input<'_>) -> String {
        self.uncalled.remove(name);
        self.command(&function.script, &function.body, input)
    }

    fn command(&mut self, script: &Rc<Script>, command: &Command, input: Input<'_>) -> String {
        let mut simple = Simple::default();
        match command {
            Command::Simple(parts) => {
                simple.words.extend(parts.word_or_name.iter().filter_map(|word| script.word(&word.value)));
                let prefix = parts.prefix.iter().flat_map(|prefix| &prefix.0);
                for item in prefix.chain(parts.suffix.iter().flat_map(|suffix| &suffix.0)) {
                    match item {
                        Item::Word(word) => simple.words.extend(script.word(&word.value)),
                        Item::IoRedirect(redirect) => add_redirect(&mut simple, script, redirect),
                        // The lexer keeps these inside words.
                        Item::AssignmentWord(..) | Item::ProcessSubstitution(..) => {}
                    }
                }
                self.simple(script, &simple, input)
            }
            Command::Compound(compound, redirects) => {
                redirects.iter().flat_map(|list| &list.0).for_each(|r| add_redirect(&mut simple, script, r));
                self.name_piece(script, &simple);
                let streams = self.redirect(&simple);
                let output = self.nested(|walker| walker.compound(script, compound, streams.input(input)));
                self.deliver(&streams, output)
            }
            Command::Function(definition) => {
                let name =
                    script.word(&definition.fname.value).map(|word| self.text(word)).unwrap_or_default();
                self.spend(script.tokens.len() * 4);
                let body = Command::Compound(definition.body.0.clone(), definition.body.1.clone());
                let function = Rc::new(Function { script: script.clone(), body });
                self.functions.insert(name.clone(), function.clone());
                if let Some(earlier) = self.uncalled.insert(name, function) {
                    self.subshell(|walker| walker.command(&earlier.script, &earlier.body, None));
                }
                String::new()
            }
            Command::ExtendedTest(..) => String::new(),
        }
    }

    fn compound(&mut self, script: &Rc<Script>, compound: &Compound, input: Input<'_>) -> String {
        let lists = |walker: &mut Self, lists: Vec<&ast::CompoundList>| {
            lists.into_iter().map(|list| walker.list(script, list, input)).collect::<String>()
        };
        match compound {
            Compound::BraceGroup(group) => self.list(script, &group.list, input),
            Compound::Subshell(group) => self.subshell(|walker| walker.list(script, &group.list, input)),
            Compound::IfClause(clause) => {
                let others = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|other| other.condition.iter().chain([&other.body]));
                lists(self, [&clause.condition, &clause.then].into_iter().chain(others).collect())
            }
            Compound::CaseClause(clause) => {
                let words = clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]);
                words.filter_map(|word| script.word(&word.value)).for_each(|word| drop(self.text(word)));
                lists(self, clause.cases.iter().filter_map(|case| case.cmd.as_ref()).collect())
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                // One turn for each known line, since the condition is usually `read`.
                let mut turns: Vec<Input<'_>> =
                    input.iter().flat_map(|text| text.lines()).map(Some).collect();
                turns.extend(turns.is_empty().then_some(input));
                let turn = |walker: &mut Self, line| {
                    walker.list(script, &clause.0, line) + &walker.list(script, &clause.1.list, line)
                };
                turns.into_iter().map(|line| self.nested(|walker| turn(walker, line))).collect()
            }
            Compound::ForClause(clause) => {
                let name = script.word(&clause.variable_name).map(|word| self.text(word)).unwrap_or_default();
                let mut values: Vec<String> = match &clause.values {
                    Some(words) => words
                        .iter()
                        .filter_map(|word| script.word(&word.value))
                        .flat_map(|w| self.fields(w))
                        .collect(),
                    None => self
                        .variable("@")
                        .iter()
                        .flat_map(|all| all.split(super::expand::SPLIT))
                        .map(str::to_owned)
                        .collect(),
                };
                values.extend(values.is_empty().then(|| UNKNOWN_WORD.to_owned()));
                let turn = |walker: &mut Self, value: &str| {
                    walker.set(&name, value);
                    walker.list(script, &clause.body.list, input)
                };
                values.iter().map(|value| self.nested(|walker| turn(walker, value))).collect()
            }
            // The lexer turns these into simple commands and plain loops.
            Compound::Arithmetic(_) | Compound::ArithmeticForClause(_) | Compound::Coprocess(_) => {
                self.cut_short = true;
                UNKNOWN_WORD.to_owned()
            }
        }
    }
}

fn add_redirect<'a>(simple: &mut Simple<'a>, script: &'a Script, redirect: &IoRedirect) {
    let (kind, word) = match redirect {
        IoRedirect::File(_, kind, Target::Filename(word) | Target::Duplicate(word)) => match kind {
            Kind::Read | Kind::DuplicateInput => (Redirect::Read, word),
            Kind::DuplicateOutput => (Redirect::Duplicate, word),
            Kind::Append => (Redirect::Append, word),
            Kind::Write | Kind::ReadAndWrite | Kind::Clobber => (Redirect::Write, word),
        },
        IoRedirect::OutputAndError(word, _) => (Redirect::Write, word),
        IoRedirect::HereString(_, word) => (Redirect::Text, word),
        IoRedirect::File(..) | IoRedirect::HereDocument(..) => return,
    };
    simple.redirects.extend(script.word(&word.value).map(|word| (kind, word)));
}
