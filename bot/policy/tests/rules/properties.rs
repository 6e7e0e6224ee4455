//! Seeded properties of the rules.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use threadwright_policy::{Risk, Verdict};

use crate::{check, labelled};

const WRAPPINGS: usize = 10;
const FRAGMENTS: &[&str] = &[
    " ",
    " ",
    " ",
    "\n",
    ";",
    ";;",
    "&&",
    "|",
    "&",
    "(",
    ")",
    "((",
    "))",
    "{",
    "}",
    ",",
    "..",
    "[[",
    "]]",
    "[",
    "]",
    "$(",
    "${",
    "$",
    "$'",
    "`",
    "'",
    "\"",
    "\\",
    "<<",
    "<<-",
    "<",
    ">",
    ">&",
    "<(",
    "#",
    "=",
    "~",
    "/",
    "*",
    "-",
    "--",
    "-c",
    "-I",
    "é",
    "\u{1}",
    "\0",
    "E",
    "a",
    "1",
    "%",
    ":",
    "@",
    "if ",
    "then ",
    "fi",
    "case ",
    " in ",
    "esac",
    "for ",
    "do ",
    "done",
    "function ",
    "time ",
    "git ",
    "rm ",
    "find ",
    "-exec ",
    "xargs ",
    "sh ",
    "eval ",
    "env ",
    "printf ",
    "cp ",
    "npx ",
    "uv run ",
    "curl ",
    "tar ",
    "gh api ",
    "parallel ",
    "cd ",
];

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn wrapped(command: &str, (level, kind): (usize, usize)) -> String {
    match kind {
        0 => format!("bash -c {}", quoted(command)),
        1 => format!("eval {}", quoted(command)),
        2 => format!("(\n{command}\n)"),
        3 => format!("if true; then\n{command}\nfi"),
        4 => format!(": \"$(\n{command}\n)\""),
        5 => format!("wrap{level}() {{\n{command}\n}}; wrap{level}"),
        6 => format!("env A=1 timeout 5 sh -ec {}", quoted(command)),
        7 => format!("bash <<'END{level}'\n{command}\nEND{level}"),
        8 => format!("for turn in 1; do\n{command}\ndone"),
        _ => format!("ls && {{\n{command}\n}} | cat"),
    }
}

/// The labelled commands that parse and can be seen through.
fn plain_commands() -> Vec<String> {
    let all = labelled::risky().into_iter().chain(labelled::harmless()).map(|(command, _)| command);
    // A lone comment would leave a wrapping empty, which is a syntax error.
    all.filter(|command| !command.starts_with('#') && !check(command).risks().contains(&Risk::Opaque))
        .collect()
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn wrapping_keeps_the_risks(command in select(plain_commands()), kinds in prop::collection::vec(0..WRAPPINGS, 1..4)) {
        let outer = kinds.into_iter().enumerate().fold(command.clone(), |inner, kind| wrapped(&inner, kind));
        let (before, after) = (check(&command), check(&outer));
        prop_assert_eq!(before.risks(), after.risks(), "{}", outer);
    }

    #[test]
    fn quoting_as_data_removes_the_risks((command, _) in select(labelled::risky()), kind in 0..4) {
        let data = match kind {
            0 => format!("echo {}", quoted(&command)),
            1 => format!("git commit -m \"$(cat <<'DATA'\n{command}\nDATA\n)\""),
            2 => format!("cat > notes.md <<'DATA'\n{command}\nDATA"),
            _ => format!("ls # {}", command.replace('\n', " ")),
        };
        prop_assert!(check(&data).risks().is_empty(), "{}", data);
    }

    #[test]
    fn no_text_panics_or_hides_an_earlier_line(parts in prop::collection::vec(select(FRAGMENTS), 0..40), any in ".{0,20}") {
        let found = check(&format!("git push\n{}{any}", parts.concat()));
        prop_assert_eq!(found.verdict(), Verdict::Deny);
        for finding in found.findings() {
            prop_assert_eq!(finding.grant().is_some(), finding.verdict() == Verdict::Ask);
            prop_assert!(!finding.reason().contains(char::is_control));
        }
    }
}
