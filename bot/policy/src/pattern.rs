//! Operators' patterns: a program, then words in order and flags in any order.

use globset::{Glob, GlobMatcher};

use crate::args::{Args, base_name};

/// A pattern such as `git commit --no-verify|-n`.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// The pattern with its spacing evened out.
    pub text: String,
    program: Choice,
    words: Vec<Choice>,
    flags: Vec<Choice>,
}

/// One word of a pattern: globs separated by `|`.
#[derive(Clone, Debug)]
struct Choice(Vec<GlobMatcher>);

impl Choice {
    fn new<'a>(globs: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let compile = |glob: &str| match Glob::new(glob) {
            _ if glob.is_empty() => Err("write alternatives as `a|b`, with no spaces".to_owned()),
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(error) => Err(format!("`{glob}` is not a valid glob ({})", error.kind())),
        };
        globs.map(compile).collect::<Result<_, _>>().map(Self)
    }

    fn accepts(&self, word: &str) -> bool {
        self.0.iter().any(|glob| glob.is_match(word))
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|glob| glob.glob().glob())
    }
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, String> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let Some((program, rest)) = words.split_first().filter(|(first, _)| !first.starts_with('-')) else {
            return Err("the pattern must start with a program, as in `make deploy`".into());
        };
        if text.contains([';', '&', '<', '>', '\'', '"', '`']) {
            return Err("a pattern is the plain words of one command, without quotes, `;`, `&` or `>`".into());
        }
        let choices = |flags: bool| {
            let picked = rest.iter().filter(|word| word.starts_with('-') == flags);
            picked.map(|word| Choice::new(word.split('|'))).collect::<Result<Vec<_>, _>>()
        };
        Ok(Self {
            text: words.join(" "),
            program: Choice::new(program.split('|').map(base_name))?,
            words: choices(false)?,
            flags: choices(true)?,
        })
    }

    pub fn matches(&self, program: &str, words: &[String]) -> bool {
        if !self.program.accepts(program) {
            return false;
        }
        let args = Args::new(words, "");
        self.flags.iter().all(|flag| has_flag(flag, &args, words)) && self.has_words(&args)
    }

    /// A plain first word is a subcommand and must come first, so `git push` is not `git stash push`.
    fn has_words(&self, args: &Args<'_>) -> bool {
        let Some((first, later)) = self.words.split_first() else { return true };
        let anywhere = first.texts().any(|text| text.contains(['*', '?', '/', '.']));
        let accepted = |at: &usize| first.accepts(args.operands[*at]);
        let start = if anywhere {
            (0..args.operands.len()).find(accepted)
        } else {
            args.candidates(0).find(accepted)
        };
        start.is_some_and(|start| {
            let mut operands = args.operands[start + 1..].iter();
            later.iter().all(|word| operands.any(|operand| word.accepts(operand)))
        })
    }
}

fn has_flag(flag: &Choice, args: &Args<'_>, words: &[String]) -> bool {
    let words = || words.iter().take_while(|word| *word != "--");
    let spelled =
        words().any(|word| flag.accepts(word) || flag.accepts(word.split('=').next().unwrap_or("")));
    let with_value =
        || words().zip(words().skip(1)).any(|(name, value)| flag.accepts(&format!("{name}={value}")));
    let cluster = |text: &str| {
        let letters =
            text.strip_prefix('-').filter(|letters| !letters.is_empty() && !letters.starts_with('-'));
        letters.is_some_and(|letters| letters.chars().all(|letter| args.has(&format!("-{letter}"))))
    };
    spelled || flag.texts().any(cluster) || with_value()
}
