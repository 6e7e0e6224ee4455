//! Reads version numbers, and chooses among them.

use threadwright_environment::Requirement;

use crate::catalog::{Recipe, Source};

/// `None` for anything but a release: `3.14.0rc1` has no numbers.
fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}

/// The first version in what a program printed.
pub fn find_in(text: &str) -> Option<String> {
    let words = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let version = words.map(|word| word.trim_matches('.')).find(|word| numbers(word).is_some())?;
    Some(version.to_owned())
}

/// The newest release that fits, from among the usual ones if any of those does. A pre-release must be named.
pub fn choose<'a>(offered: &'a [String], wanted: &Requirement, usual: &str) -> Option<&'a str> {
    // It becomes part of a folder's name and of a command line.
    let is_plain = |version: &&String| version.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if let Some(named) = offered.iter().filter(is_plain).find(|version| wanted.pinned() == Some(version)) {
        return Some(named);
    }
    let usual = usual.parse().unwrap_or_else(|_| Requirement::any());
    let releases = offered.iter().filter(is_plain).filter(|version| numbers(version).is_some());
    let fitting = releases.filter(|version| wanted.fits(version));
    fitting.max_by_key(|version| (usual.fits(version), numbers(version))).map(String::as_str)
}

/// The series of a runtime's pinned version, such as `22` for Node.js 22.14.0.
pub fn series(recipe: &Recipe, wanted: &Requirement) -> Option<Requirement> {
    let Source::Runtime { line, .. } = recipe.source else { return None };
    let pinned = wanted.pinned().map_or_else(|| wanted.to_string(), str::to_owned);
    let numbers = numbers(&pinned).filter(|numbers| numbers.len() > line)?;
    numbers[..line].iter().map(u32::to_string).collect::<Vec<_>>().join(".").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::RECIPES;

    #[test]
    fn versions_are_found_as_programs_print_them() {
        let cases = [
            ("v20.20.2\n/usr/bin/npm", Some("20.20.2")),
            ("go version go1.24.13 linux/amd64", Some("1.24.13")),
            ("Poetry (version 2.1.3)", Some("2.1.3")),
            ("Redis server v=7.0.15 sha=0", Some("7.0.15")),
            ("javac 21", Some("21")),
            ("ruby 3.1.2p20 (2022-04-12)", Some("3.1.2")),
            ("Please wait...", None),
        ];
        for (text, expected) in cases {
            assert_eq!(find_in(text).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn the_newest_usual_release_is_chosen() {
        let offered = "3.9.23 3.12.9 3.12.15 3.13.2 3.14.8 3.15.0rc2 3.15.1 +4.0.0 ../5";
        let offered: Vec<_> = offered.split(' ').map(String::from).collect();
        let cases = [
            ("*", Some("3.13.2")),
            ("3.12", Some("3.12.15")),
            ("3.12.9", Some("3.12.9")),
            (">=3.14", Some("3.15.1")),
            ("3.15.0rc2", Some("3.15.0rc2")),
            ("3.15.0", None),
            (">=4", None),
        ];
        for (wanted, expected) in cases {
            assert_eq!(choose(&offered, &wanted.parse().unwrap(), "<=3.13"), expected, "{wanted}");
        }
    }

    #[test]
    fn only_a_runtimes_pin_has_a_series() {
        let cases = [
            ("node", "v22.14.0", Some("22")),
            ("node", "22.14", Some("22")),
            ("python", "3.12.1", Some("3.12")),
            ("python", "3.12", None),
            ("python", ">=3.12.1", None),
            ("pnpm", "9.1.0", None),
        ];
        for (name, wanted, expected) in cases {
            let recipe = RECIPES.iter().find(|recipe| recipe.name == name).unwrap();
            let found = series(recipe, &wanted.parse().unwrap()).map(|series| series.to_string());
            assert_eq!(found.as_deref(), expected, "{name} {wanted}");
        }
        assert!(RECIPES.iter().all(|recipe| recipe.usual.parse::<Requirement>().is_ok()));
    }
}
