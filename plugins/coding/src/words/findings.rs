//! Reads the findings out of a reviewer's answer, in whichever way it has listed them.

use std::sync::LazyLock;

use regex::Regex;

/// How a finding may begin, best first. The first group is a marker, which its number replaces.
static STARTS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns =
        [r"^(?:#+ )?(?:\*\*)?([0-9]{1,2}[.)](?:\*\*)? +)", r"^([-*•] +)", r"^()[`*]*[^ :]+[`*]*:[0-9]"];
    patterns.into_iter().filter_map(|pattern| Regex::new(pattern).ok()).collect()
});

/// The answer with its findings numbered from 1, and each finding. One goes on to a blank line, or while indented.
pub(crate) fn read(answer: &str) -> (String, Vec<String>) {
    let Some(start) = STARTS.iter().find(|start| answer.lines().any(|line| start.is_match(line))) else {
        return (answer.to_owned(), Vec::new());
    };
    let mut shown = Vec::new();
    let mut findings: Vec<String> = Vec::new();
    let mut is_within = false;
    for line in answer.lines() {
        if let Some(marker) = start.captures(line).and_then(|found| found.get(1)) {
            let opens_bold = line[..marker.start()].ends_with("**") && !marker.as_str().contains("**");
            let finding = format!("{}{}", if opens_bold { "**" } else { "" }, &line[marker.end()..]);
            shown.push(format!("{}. {finding}", findings.len() + 1));
            findings.push(finding);
            is_within = true;
            continue;
        }
        is_within = !line.trim().is_empty() && (is_within || line.starts_with([' ', '\t']));
        if let Some(finding) = findings.last_mut().filter(|_| is_within) {
            *finding += &format!("\n{}", line.trim());
        }
        shown.push(line.to_owned());
    }
    (shown.join("\n"), findings)
}

#[cfg(test)]
mod tests {
    #[test]
    fn findings_are_found_however_they_are_listed() {
        let cases: [(&str, &str, &[&str]); 6] = [
            ("No findings.", "No findings.", &[]),
            ("Two:\n1) a\n   - why\n3) b\n\nBye", "Two:\n1. a\n   - why\n2. b\n\nBye", &["a\n- why", "b"]),
            ("- a\n- b", "1. a\n2. b", &["a", "b"]),
            ("**1. a** x\n\n  more\n**2.** b", "1. **a** x\n\n  more\n2. b", &["**a** x\nmore", "b"]),
            ("`a.rs:3` x\nb.rs:4: y", "1. `a.rs:3` x\n2. b.rs:4: y", &["`a.rs:3` x", "b.rs:4: y"]),
            ("1.5 is fine at 10:30.", "1.5 is fine at 10:30.", &[]),
        ];
        for (answer, shown, findings) in cases {
            let read = super::read(answer);
            assert_eq!(
                (read.0.as_str(), read.1),
                (shown, findings.iter().map(|it| it.to_string()).collect())
            );
        }
    }
}
