//! The engine behind the tables of programs whose risk follows from subcommands and flags.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{cloud, data, forge, packages, system};
use crate::Risk;
use crate::args::{Args, listed};
use crate::scan::Scan;

/// Programs that share their subcommands.
pub(super) struct Tool {
    pub names: &'static str,
    /// Flags that make any call harmless, such as a dry run.
    pub harmless: &'static str,
    /// The first form that fits decides. Its words, each with `|` between alternatives, are:
    /// - `word`, `prefix*` or `*`: the next operand;
    /// - `~word`: an operand anywhere later;
    /// - `-f`: a flag that must be there;
    /// - `!word` or `!-f`: an operand or flag that must not.
    pub forms: &'static [(Risk, &'static str)],
}

pub(super) const fn tool(
    names: &'static str,
    harmless: &'static str,
    forms: &'static [(Risk, &'static str)],
) -> Tool {
    Tool { names, harmless, forms }
}

static BY_NAME: LazyLock<HashMap<&str, Vec<&Tool>>> = LazyLock::new(|| {
    let mut index: HashMap<&str, Vec<&Tool>> = HashMap::new();
    for tool in
        [cloud::TOOLS, data::TOOLS, forge::TOOLS, packages::TOOLS, system::TOOLS].into_iter().flatten()
    {
        tool.names.split(' ').for_each(|name| index.entry(name).or_default().push(tool));
    }
    index
});

pub(super) fn effect(risk: Risk) -> &'static str {
    match risk {
        Risk::Push => "pushes to a git remote",
        Risk::Privileged => "changes the system or acts as another user",
        Risk::Destructive => "discards data that may not come back",
        Risk::External => "changes another system",
        Risk::Outside => "changes files outside the workspace",
        Risk::Opaque => "runs text that cannot be seen",
    }
}

pub(super) fn judge(scan: &mut Scan<'_>, name: &str, words: &[String]) {
    let Some(tools) = BY_NAME.get(name) else { return };
    // `+nightly` picks a toolchain.
    let words = if words.first().is_some_and(|word| word.starts_with('+')) { &words[1..] } else { words };
    let args = Args::new(words, "");
    if args.has("--help") || args.operand(0) == "help" {
        return;
    }
    for tool in tools.iter().filter(|tool| !args.has(tool.harmless)) {
        for (risk, form) in tool.forms {
            if let Some(matched) = fit(&form.split_whitespace().collect::<Vec<_>>(), &args, 0) {
                scan.flag(*risk, &format!("{name}{matched}"), effect(*risk));
                break;
            }
        }
    }
}

/// The words that fit the form, each after a space; they make the grant key.
fn fit(form: &[&str], args: &Args<'_>, from: usize) -> Option<String> {
    let Some((word, rest)) = form.split_first() else { return Some(String::new()) };
    if let Some(banned) = word.strip_prefix('!') {
        let present = args.has(banned) || args.operands.iter().any(|operand| accepts(banned, operand));
        return if present { None } else { fit(rest, args, from) };
    }
    if word.starts_with('-') {
        let flag = word.split('|').find(|_| args.has(word))?;
        return Some(format!(" {flag}{}", fit(rest, args, from)?));
    }
    let continued = |at: usize| Some(format!(" {}{}", args.operands[at], fit(rest, args, at + 1)?));
    match word.strip_prefix('~') {
        Some(word) => {
            let at = (from..args.operands.len()).find(|at| accepts(word, args.operands[*at]))?;
            let passed = (from..at).take(4).filter(|at| args.after_flag[*at].is_none());
            Some(passed.map(|at| format!(" {}", args.operands[at])).collect::<String>() + &continued(at)?)
        }
        None => args.candidates(from).filter(|at| accepts(word, args.operands[*at])).find_map(continued),
    }
}

fn accepts(choices: &str, operand: &str) -> bool {
    let by_prefix = |choice: &str| choice.strip_suffix('*').is_some_and(|prefix| operand.starts_with(prefix));
    listed(choices, operand) || choices.split('|').any(by_prefix)
}
