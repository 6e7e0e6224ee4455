//! A time that is typed without quotes gives `when` its first word, and `command` all the rest.

/// A phrase has at most this many words after its first.
const MOST_WORDS: usize = 12;

#[derive(Debug, PartialEq)]
pub(crate) struct Regrouped<'a> {
    pub when: String,
    pub zone: Option<&'a str>,
    pub line: &'a str,
}

/// Gives `when` all that stands before the first command's name. With no such name, both stay as they are.
pub(crate) fn regroup<'a>(when: &str, line: &'a str, is_command: impl Fn(&str) -> bool) -> Regrouped<'a> {
    let as_given = || Regrouped { when: when.to_owned(), zone: None, line };
    // It was quoted, so it is whole.
    if when.contains(' ') {
        return as_given();
    }
    let mut found = as_given();
    for word in line.split_whitespace().take(MOST_WORDS) {
        if is_command(word) {
            return found;
        }
        match word.trim_start_matches("--").strip_prefix("zone=") {
            Some(zone) => found.zone = Some(zone.trim_matches(['"', '\''])),
            None => found.when += &format!(" {word}"),
        }
        found.line = found.line.trim_start()[word.len()..].trim_start();
    }
    as_given()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_ends_where_a_command_begins() {
        let cases = [
            ("every", "monday  9am run a  run", ("every monday 9am", None, "run a  run")),
            ("0", "9 * * 1-5 run", ("0 9 * * 1-5", None, "run")),
            ("daily", "zone=Berlin run", ("daily", Some("Berlin"), "run")),
            ("hourly", "run a", ("hourly", None, "run a")),
            ("every", "monday rnu a", ("every", None, "monday rnu a")),
            ("in 2h", "rnu run", ("in 2h", None, "rnu run")),
        ];
        for (when, line, expected) in cases {
            let found = regroup(when, line, |word| word == "run");
            assert_eq!((found.when.as_str(), found.zone, found.line), expected);
        }
    }
}
