//! Makes a server's names fit for commands and arguments: short, plain, and no two alike.

const LONGEST: usize = 32;
const MARK_DIGITS: usize = 4;

/// It has no `_`, so that no two servers' commands can start alike.
pub(crate) fn prefix(server: &str) -> String {
    server.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase()
}

pub(crate) fn is_valid(name: &str) -> bool {
    (1..=LONGEST).contains(&name.len()) && name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

fn snake(name: &str) -> String {
    let mut words = String::new();
    let mut before = ' ';
    for c in name.chars() {
        if c.is_ascii_uppercase() && (before.is_ascii_lowercase() || before.is_ascii_digit()) {
            words.push(' ');
        }
        words.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        before = c;
    }
    words.split_whitespace().collect::<Vec<_>>().join("_")
}

/// A name for each of the originals, which must differ. Where plain names would be too long or alike, they get a
/// mark made from the original, so that a name does not pass to another tool when the list is reordered.
pub(crate) fn assign(lead: &str, originals: &[&str], is_taken: impl Fn(&str) -> bool) -> Vec<String> {
    let plain: Vec<String> = originals.iter().map(|original| format!("{lead}{}", snake(original))).collect();
    let mut names: Vec<String> = Vec::new();
    for (original, wanted) in originals.iter().zip(&plain) {
        let is_exact = wanted.strip_prefix(lead) == Some(original);
        let has_claim = is_exact || plain.iter().filter(|other| *other == wanted).count() == 1;
        let mut name = wanted.clone();
        let mut salt = 0;
        while !is_valid(&name)
            || is_taken(&name)
            || names.contains(&name)
            || (plain.contains(&name) && !(has_claim && name == *wanted))
        {
            let mark = original
                .bytes()
                .fold(salt, |hash: u16, byte| hash.wrapping_mul(251).wrapping_add(byte.into()));
            let stem = wanted[..wanted.len().min(LONGEST - MARK_DIGITS - 1)].trim_end_matches('_');
            name = format!("{stem}_{mark:0MARK_DIGITS$x}");
            salt = salt.wrapping_add(1);
        }
        names.push(name);
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_readable_where_they_can() {
        let originals =
            ["get-sum", "getHTTPPage", "a.b", "a_b", "push", "日本語", "add_pull_request_review_comment"];
        let names = assign("repo_", &originals, |name| name == "repo_push");
        insta::assert_snapshot!(names.join(" "), @"repo_get_sum repo_get_httppage repo_a_b_6cf5 repo_a_b repo_push_83e6 repo_ repo_add_pull_request_revie_3744");
    }

    #[test]
    fn any_originals_get_valid_names_that_differ_and_keep_them_in_another_order() {
        let pieces = ["a", "B", "_", "-", "é", "", "0061", "a_very_long_stretch_of_words_indeed"];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let originals: std::collections::BTreeSet<String> =
                (0..12).map(|_| (0..3).map(|_| pieces[random.usize(..pieces.len())]).collect()).collect();
            let mut originals: Vec<&str> = originals.iter().map(String::as_str).collect();
            let lead = ["", "s_"][random.usize(..2)];
            let mut names = assign(lead, &originals, |name| name == "s_a");
            let is_fine =
                |(n, name): (usize, &String)| is_valid(name) && name != "s_a" && !names[..n].contains(name);
            assert!(names.iter().enumerate().all(is_fine), "{originals:?}: {names:?}");
            originals.reverse();
            names.reverse();
            assert_eq!(assign(lead, &originals, |name| name == "s_a"), names, "{originals:?}");
        }
    }
}
