//! The parts of a worker's last message, read leniently: models dress a heading in many ways, or leave it out.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::model::Note;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Part {
    Completed,
    Verification,
    Notes,
    Blockers,
    Pushback,
    Proposals,
}

/// What stands between the worker's summary and each of its later remarks.
pub(crate) const ADDED_LATER: &str = "\n\n## Added later\n";

/// What keeps a job from counting as a success.
const OBJECTIONS: [(Part, Note); 2] = [(Part::Blockers, Note::Blocked), (Part::Pushback, Note::Pushback)];

/// The parts that say something. What stands before any heading counts as completed.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub(crate) struct Parts(BTreeMap<Part, String>);

/// `## Blockers`, `**Blockers:** …`, `- Blockers: …`, `4. BLOCKED: …` and the like.
static HEADING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"^ {0,3}(?<hashes>#{1,6} *)?(?:[-*+] +|\d[.)] +)?[^\w\n]{0,6}(?<name>[A-Za-z][A-Za-z /&-]{2,30}?)(?: \([^)]{1,20}\))?[*_ ]*(?:$|[:：]| [-–—] )[*_]*(?<rest>.*)").ok()
});

static NOTHING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let nothing = r"none|nothing|n/?a|nil|no|(?:there (?:are|were|is) |i have )?no (?:known )?(?:blockers?|push-?back|concerns|objections|issues|proposals|notes)";
    let tail = r"(?: (?:at all|at this time|here|so far|found|known|identified|encountered|to (?:report|note|add)|(?:on|with) the task))?";
    Regex::new(&format!(r"(?i)^[\W_]*(?:(?:{nothing}){tail}(?:[\W_]*$|[*_)]*(?:[.;]| [-–—(]).*$)|$)")).ok()
});

const LONGEST_NONE: usize = 200;

fn says_nothing(text: &str) -> bool {
    NOTHING.as_ref().is_some_and(|pattern| pattern.is_match(text.trim()))
}

/// A heading for two parts, such as "Notes / Blockers", names the weightier if one is an objection.
fn part_headed(heading: &str) -> Option<Part> {
    let heading = heading.to_lowercase().replace('-', " ").replace(" and ", "/");
    let named = heading.split(['/', '&']).map(|name| part_named(name.trim()));
    let named: Vec<_> = named.collect::<Option<_>>()?;
    OBJECTIONS.into_iter().map(|(part, ..)| part).find(|part| named.contains(part)).or(named.first().copied())
}

fn part_named(name: &str) -> Option<Part> {
    Some(match name {
        "completed" | "work completed" => Part::Completed,
        "verification" | "verified" => Part::Verification,
        "notes" => Part::Notes,
        "blockers" | "blocker" | "blocked" | "blocked by" | "blocked on" => Part::Blockers,
        "remaining blockers" | "open blockers" | "blockers encountered" => Part::Blockers,
        "pushback" | "push back" | "pushback on the task" | "task pushback" => Part::Pushback,
        "proposals" | "proposal" => Part::Proposals,
        _ => return None,
    })
}

impl Parts {
    /// A later remark adds to each part. An objection stands until a later remark speaks of that part again.
    pub fn read(account: &str) -> Self {
        let mut parts = BTreeMap::<Part, String>::new();
        for (part, text) in account.split(ADDED_LATER).flat_map(|message| Self::headed(message).0) {
            if OBJECTIONS.iter().any(|(objection, _)| *objection == part) {
                parts.remove(&part);
            }
            if !says_nothing(&text) {
                parts.entry(part).and_modify(|earlier| *earlier += &format!("\n\n{text}")).or_insert(text);
            }
        }
        Self(parts)
    }

    /// Also those that say "none".
    fn headed(account: &str) -> Self {
        let (mut parts, mut current, mut in_code) =
            (BTreeMap::<Part, String>::new(), Some(Part::Completed), false);
        for mut line in account.lines() {
            in_code ^= line.trim_start().starts_with("```");
            if let Some(heading) =
                HEADING.as_ref().and_then(|pattern| pattern.captures(line)).filter(|_| !in_code)
            {
                match part_headed(&heading["name"]) {
                    Some(part) => {
                        (current, line) = (Some(part), heading.name("rest").map_or("", |rest| rest.as_str()))
                    }
                    // Another section begins, unless this is the first thing in one.
                    None if heading.name("hashes").is_some()
                        && current
                            .and_then(|part| parts.get(&part))
                            .is_some_and(|text| !text.trim().is_empty()) =>
                    {
                        current = None;
                    }
                    None if heading["name"].eq_ignore_ascii_case("worker discoveries") => current = None,
                    None => {}
                }
            }
            if let Some(part) = current {
                let text = parts.entry(part).or_default();
                *text += &format!("{line}\n");
                // A paragraph after a plain "None." is a closing remark.
                let is_short = text.len() < LONGEST_NONE && text.contains(char::is_alphabetic);
                if line.trim().is_empty() && part != Part::Completed && is_short && says_nothing(text) {
                    current = None;
                }
            }
        }
        parts.values_mut().for_each(|text| *text = text.trim().to_owned());
        Self(parts)
    }

    pub fn get(&self, part: Part) -> Option<&str> {
        self.0.get(&part).map(String::as_str)
    }

    /// What keeps the job from counting as a success.
    pub fn objections(&self) -> impl Iterator<Item = Note> {
        OBJECTIONS.into_iter().filter(|(part, ..)| self.0.contains_key(part)).map(|(_, note)| note)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blocker_is_found_however_it_is_headed() {
        let cases = [
            ("## Blockers\nNo database.", Some("No database.")),
            ("**Blockers:** no API key", Some("no API key")),
            ("**Blockers**: no API key", Some("no API key")),
            ("Did a part.\r\n\r\n- Blockers: the spec\r\n- Notes: x", Some("the spec")),
            ("4. BLOCKED: CI is down", Some("CI is down")),
            ("### 🚧 Blockers\n- one\n- two\n## Worker Discoveries\n- x", Some("- one\n- two")),
            ("## Blockers\n### The database\nIt is down.", Some("### The database\nIt is down.")),
            ("Blockers — None of the tests build", Some("None of the tests build")),
            ("Blockers: none.\nBlockers: one after all", Some("none.\n one after all")),
            ("**Notes / Blockers:** no API key", Some("no API key")),
            ("## Blockers and pushback\nNo database.", Some("No database.")),
            ("Blockers (2):\n\n- one\n\n- two", Some("- one\n\n- two")),
            ("Remaining blockers: CI is down", Some("CI is down")),
            ("Blockers: None.\n\nTell me if you want more.", None),
            ("## Blockers\nNone.", None),
            ("## Blockers\n- *None*\n## Pushback\nN/A", None),
            ("Blockers: (none)", None),
            ("**Blockers:** No blockers encountered.", None),
            ("Blockers: None. All went well.", None),
            ("## Blockers\n\n## Notes\nx", None),
            ("## Blockers\n\n## Worker Discoveries\n- x", None),
            ("## Blockers\nNone\n## Next steps\nShip it.", None),
            ("I removed the blockers: all three.", None),
            ("Blockers: no key\n\n## Added later\nUnderstood.", Some("no key")),
            ("Blockers: no key\n\n## Added later\nBlockers: none", None),
            ("Blockers: none\n\n## Added later\nBlockers: no key", Some("no key")),
            ("```\nBlocked: by the rules\n```", None),
        ];
        for (account, blocker) in cases {
            assert_eq!(Parts::read(account).get(Part::Blockers), blocker, "{account:?}");
        }
    }

    #[test]
    fn words_with_no_heading_are_what_was_completed() {
        let parts =
            Parts::read("Fixed it.\n\nVerification: `npm test`\nPushback on the task: It hides a bug.");
        let expected = serde_json::json!({
            "completed": "Fixed it.", "verification": "`npm test`", "pushback": "It hides a bug.",
        });
        assert_eq!(serde_json::json!(parts), expected);
        assert_eq!(parts.objections().collect::<Vec<_>>(), [Note::Pushback]);
    }
}
