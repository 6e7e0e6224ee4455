//! The script library: workers propose, an owner saves, and every job can run.

mod commands;
mod library;
mod proposal;

use serde::{Deserialize, Serialize};
use threadwright_host::{Error, Registry, Result, Share, reveal_hidden};

pub(crate) use library::{mount, seen_at};
pub(crate) use proposal::{ask_again, present, propose_file, waiting};

use crate::core::{Core, one_line};

const LARGEST: usize = 32 << 10;
const HEADER_LINES: usize = 20;
/// Each extension, and what the `#!` line of its language has in it.
const LANGUAGES: [(&str, &[&str]); 11] = [
    ("sh", &["sh"]),
    ("bash", &["bash"]),
    ("py", &["python", "uv"]),
    ("js", &["node", "deno", "bun"]),
    ("mjs", &["node", "deno", "bun"]),
    ("ts", &["node", "deno", "bun", "tsx"]),
    ("rb", &["ruby"]),
    ("pl", &["perl"]),
    ("php", &["php"]),
    ("lua", &["lua"]),
    ("exs", &["elixir"]),
];

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    commands::all(core).into_iter().for_each(|command| registry.command(command));
    registry.card_handler(proposal::HANDLER, core.with(proposal::on_settled));
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Script {
    name: String,
    text: String,
}

impl Script {
    /// A script is kept exactly as it is shown, so what cannot be shown is refused rather than changed.
    fn checked(core: &Core, name: &str, text: &str) -> Result<Self> {
        let script =
            Self { name: name.to_owned(), text: format!("{}\n", text.replace("\r\n", "\n").trim_end()) };
        let has_secret = [name, text].iter().any(|text| core.host.redactor().redact(text) != *text);
        let secret = has_secret.then(|| "it holds a secret. Read that from the environment".to_owned());
        match secret.or_else(|| script.fault()) {
            Some(why) => Err(Error::user(format!("The script was not taken: {why}."))),
            None => Ok(script),
        }
    }

    fn fault(&self) -> Option<String> {
        let (stem, extension) = self.name.rsplit_once('.').unwrap_or_default();
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
        };
        if stem.len() > 60
            || !stem.starts_with(|c: char| c.is_ascii_lowercase())
            || !stem.split('_').all(is_word)
        {
            return Some(
                "its name must be snake_case with its language's extension, such as `seed_data.py`".into(),
            );
        }
        let Some((_, programs)) = LANGUAGES.iter().find(|(known, _)| *known == extension) else {
            return Some(format!(
                "its extension must be one of {}",
                LANGUAGES.map(|(known, _)| known).join(", ")
            ));
        };
        let first = self.text.lines().next().unwrap_or_default();
        if !first.starts_with("#!") || !programs.iter().any(|program| first.contains(program)) {
            let example = if extension == "py" { "python3" } else { programs[0] };
            return Some(format!(
                "a `.{extension}` script starts with a line such as `#!/usr/bin/env {example}`"
            ));
        }
        if let Some(missing) = ["Purpose", "Usage"].into_iter().find(|name| self.field(name).is_none()) {
            return Some(format!("it needs a comment `{missing}: …` in its first {HEADER_LINES} lines"));
        }
        if self.text.len() > LARGEST {
            return Some("it is over 32 KiB, which is more than an owner can read through".into());
        }
        let hides = reveal_hidden(&self.text) != self.text;
        hides.then(|| "it has invisible or control characters. Write them as escapes".into())
    }

    /// What follows `name:` in the header, on that line or else on the next.
    fn field(&self, name: &str) -> Option<String> {
        let marks = |c: char| "#/*-\"'".contains(c) || c.is_whitespace();
        let mut lines = self.text.lines().take(HEADER_LINES).map(|line| line.trim_start_matches(marks));
        let value =
            lines.find_map(|line| line.split_once(':').filter(|(key, _)| key.eq_ignore_ascii_case(name)))?.1;
        let value = if value.trim().is_empty() { lines.next()? } else { value };
        Some(one_line(value, 200)).filter(|value| !value.is_empty())
    }

    /// How prompts and lists name it.
    fn line(&self) -> String {
        let field = |name| self.field(name).unwrap_or_default();
        format!("{}: {}\nUsage: {}", self.name, field("Purpose"), field("Usage"))
    }

    fn language(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_has_a_plain_name_its_languages_first_line_and_a_header() {
        let good = "#!/bin/sh\n# Purpose: Seeds\n# Usage: seed.sh\n";
        let cases = [
            ("seed_2_rows.sh", good, None),
            ("a.py", "#!/usr/bin/env python3\n\"\"\"purpose: Seeds\nUsage:\n  a.py N\n\"\"\"", None),
            ("../seed.sh", good, Some("snake_case")),
            ("Seed.sh", good, Some("snake_case")),
            ("seed-data.sh", good, Some("snake_case")),
            ("seed__data.sh", good, Some("snake_case")),
            ("seed", good, Some("snake_case")),
            ("seed.sh/x", good, Some("extension must be")),
            ("seed.py", good, Some("env python3")),
            ("seed.sh", "# Purpose: a\n# Usage: b", Some("starts with")),
            ("seed.sh", "#!/bin/sh\n# Purpose: Seeds\n# Usage:", Some("`Usage")),
            ("seed.sh", &format!("{good}# \u{202e}"), Some("invisible")),
            ("seed.sh", &format!("{good}{}", "x".repeat(LARGEST)), Some("32 KiB")),
        ];
        for (name, text, wanted) in cases {
            let fault = Script { name: name.into(), text: text.into() }.fault();
            assert_eq!(fault.is_some(), wanted.is_some(), "{name}: {fault:?}");
            assert!(
                fault.clone().unwrap_or_default().contains(wanted.unwrap_or_default()),
                "{name}: {fault:?}"
            );
        }
    }
}
