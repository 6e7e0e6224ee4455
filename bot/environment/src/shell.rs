//! Just enough shell to see which programs a script runs, and to write a command back.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{is_among, pattern};
use crate::tree::{join, name_of};

/// What a workflow fills in before the shell sees it.
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{\{.*?\}\}"));

/// What may stand before a script's path, besides options.
const SHELL_WORDS: &str = "env bash sh dash zsh pipefail";

/// One simple command.
#[derive(Clone, Debug)]
pub(crate) struct Command {
    /// Where it runs, relative to the root.
    pub folder: String,
    /// Never empty. Leading assignments and trailing redirections are left out.
    pub words: Vec<String>,
}

impl Command {
    /// The program or script that it runs, past a shell and that shell's options.
    pub fn program(&self) -> Option<&str> {
        let starts_script = |word: &str| word.starts_with('-') || is_among(name_of(word), SHELL_WORDS);
        self.words.iter().map(String::as_str).find(|word| !starts_script(word))
    }

    pub fn starts_with(&self, start: &str) -> bool {
        start.split(' ').enumerate().all(|(place, word)| self.words.get(place).is_some_and(|own| own == word))
    }

    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }

    /// The values of an option, whether written `--name value` or `--name=value`.
    pub fn values(&self, option: &str) -> Vec<&str> {
        let apart = self.words.windows(2).filter(|pair| pair[0] == option).map(|pair| pair[1].as_str());
        let joined = self.words.iter().filter_map(|word| word.strip_prefix(option)?.strip_prefix('='));
        apart.chain(joined).filter(|value| is_literal(value)).collect()
    }

    /// The command as text, unless it depends on a variable.
    pub fn line(&self) -> Option<String> {
        // A glob is left for the shell, as it most likely was in the script.
        let write =
            |word: &String| if is_plain(&word.replace('*', "x")) { word.clone() } else { quote(word) };
        let is_whole = self.words.iter().all(|word| is_literal(word));
        is_whole.then(|| self.words.iter().map(write).collect::<Vec<_>>().join(" "))
    }
}

/// Whether a word is free of the shell's, make's and tox's substitutions.
pub(crate) fn is_literal(word: &str) -> bool {
    !word.contains(['$', '`', '{'])
}

fn is_plain(word: &str) -> bool {
    !word.is_empty()
        && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+,-./:=@_".contains(letter))
}

/// One word for the shell.
pub(crate) fn quote(word: &str) -> String {
    if is_plain(word) { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// The simple commands of a script that starts in `folder`. Conditions are ignored, and `cd` is followed.
pub(crate) fn commands(script: &str, folder: &str) -> Vec<Command> {
    let script = script.replace("\\\n", " ");
    let script = EXPRESSION.replace_all(&script, "$$EXPRESSION");
    let mut folder = folder.to_owned();
    let mut found = Vec::new();
    for line in script.lines() {
        let words = shlex::split(&line.replace("; ", " ; ")).unwrap_or_default();
        for words in words.split(|word| is_among(word, "&& || | ;")) {
            let is_prelude =
                |word: &&String| word.contains('=') || is_among(word, "then else do time env exec");
            let is_redirection =
                |word: &&String| word.trim_start_matches(['1', '2', '&']).starts_with(['>', '<']);
            let words: Vec<_> = words
                .iter()
                .skip_while(is_prelude)
                .take_while(|word| !is_redirection(word))
                .cloned()
                .collect();
            match words.as_slice() {
                [] => {}
                [program, target] if program == "cd" => folder = join(&folder, target),
                _ => found.push(Command { folder: folder.clone(), words }),
            }
        }
    }
    found
}
