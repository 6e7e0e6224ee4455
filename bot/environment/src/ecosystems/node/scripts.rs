//! A package's scripts, and which of them call which.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;
use serde_json::Value;

use crate::shell::{self, Command};
use crate::text::{entries, is_among};

pub(super) const MANAGERS: &str = "npm pnpm yarn bun";

/// Programs that run the scripts that they are given, by name or by a pattern such as `lint:*`.
const SCRIPT_RUNNERS: &str = "run-s run-p npm-run-all npm-run-all2";

pub(crate) struct Scripts<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Scripts<'a> {
    pub fn of(package: &'a Value) -> Self {
        let all =
            entries(&package["scripts"]).filter_map(|(name, text)| Some((name.as_str(), text.as_str()?)));
        Self(all.filter(|(_, text)| !text.trim().is_empty() && !is_placeholder(text)).collect())
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).copied()
    }

    /// The scripts that a command such as `npm run lint`, `run-s lint test:*` or `pnpm run /^test:/` runs.
    pub fn called_by(&self, command: &Command) -> Vec<&'a str> {
        let program = &command.words[0];
        let mut operands = command.words[1..].iter().filter(|word| *word != "run" && !word.starts_with('-'));
        if is_among(program, SCRIPT_RUNNERS) {
            return operands.flat_map(|glob| self.matching(&glob_as_regex(glob))).collect();
        }
        let Some(name) = operands.next().filter(|_| is_among(program, MANAGERS)) else { return Vec::new() };
        match name.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
            Some(regex) => self.matching(regex),
            None => self.0.keys().copied().filter(|own| own == name).collect(),
        }
    }

    fn matching(&self, regex: &str) -> Vec<&'a str> {
        let Ok(regex) = Regex::new(regex) else { return Vec::new() };
        self.0.keys().copied().filter(|name| regex.is_match(name)).collect()
    }

    /// A script between its `pre` and `post` hooks, as far as the package has them.
    pub fn with_hooks(&self, name: &str) -> Vec<&'a str> {
        let names = ["pre", "", "post"].map(|when| format!("{when}{name}"));
        names.iter().filter_map(|name| self.0.get_key_value(name.as_str())).map(|(name, _)| *name).collect()
    }

    /// A script, its hooks, and all that they call in turn.
    pub fn reached_from(&self, name: &'a str) -> BTreeSet<&'a str> {
        let mut reached = BTreeSet::new();
        let mut waiting = vec![name];
        while let Some(name) = waiting.pop() {
            if reached.insert(name) {
                waiting.extend(self.with_hooks(name));
                waiting.extend(self.commands(name).iter().flat_map(|command| self.called_by(command)));
            }
        }
        reached
    }

    fn commands(&self, name: &str) -> Vec<Command> {
        shell::commands(self.text(name).unwrap_or(""), "")
    }

    /// Whether a script, or any that it reaches, has one of these words.
    pub fn uses(&self, name: &'a str, words: &str) -> bool {
        let commands = self.reached_from(name).into_iter().flat_map(|name| self.commands(name));
        commands.flat_map(|command| command.words).any(|word| is_among(&word, words))
    }
}

/// In a script's name, `*` stands for one part between colons and `**` for any number.
fn glob_as_regex(glob: &str) -> String {
    format!("^{}$", regex::escape(glob).replace(r"\*\*", ".+").replace(r"\*", "[^:]+"))
}

fn is_placeholder(script: &str) -> bool {
    let commands = shell::commands(script, "");
    !commands.is_empty() && commands.iter().all(|command| is_among(&command.words[0], "echo exit true"))
}
