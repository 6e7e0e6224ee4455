//! What a worker says that it found, read leniently from a tool call, a line of JSON or its last message.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::core::{one_line, shorten};
use crate::entries::terms::likeness;

const LONGEST_SUMMARY: usize = 240;
const LONGEST_DETAIL: usize = 2_000;
/// The parts of a worker's account that may follow the block.
const OTHER_PARTS: [&str; 6] = ["completed", "verification", "notes", "blockers", "pushback", "proposals"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Category {
    Bug,
    Convention,
    Dependency,
    Quirk,
    Performance,
    Security,
    Pattern,
}

impl Category {
    pub const NAMES: [&str; 7] =
        ["bug", "convention", "dependency", "quirk", "performance", "security", "pattern"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    fn named(word: &str) -> Option<Self> {
        Self::deserialize(json!(word.trim().to_lowercase())).ok()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub category: Category,
    pub summary: String,
    pub detail: String,
    pub severity: Option<String>,
    pub source: Option<String>,
    pub issue: Option<String>,
}

/// Makes a worker's text safe to store. It comes before any cut, since half a secret would not be recognised.
pub(super) type Clean<'a> = &'a (dyn Fn(&str) -> String + Sync);

impl Finding {
    /// The error ends a sentence about the line or the call.
    pub(super) fn read(fields: &Value, clean: Clean<'_>) -> Result<Self, String> {
        let text = |name: &str| match &fields[name] {
            Value::Null => String::new(),
            Value::String(text) => clean(text),
            other => clean(&other.to_string()),
        };
        let word = |name: &str, most| Some(one_line(&text(name), most)).filter(|word| !word.is_empty());
        if !fields["summary"].is_string() || text("summary").is_empty() {
            return Err("it has no `summary`".to_owned());
        }
        let category = Category::named(&text("category"))
            .ok_or_else(|| format!("its `category` is not one of {}", Category::NAMES.join(", ")))?;
        let whole = one_line(&text("summary"), usize::MAX);
        let summary = one_line(&text("summary"), LONGEST_SUMMARY);
        let detail = if whole == summary { text("detail") } else { format!("{whole}\n{}", text("detail")) };
        Ok(Self {
            category,
            summary,
            detail: shorten(detail.trim(), LONGEST_DETAIL),
            severity: word("severity", 20).map(|word| word.to_lowercase()),
            source: word("source", 200),
            issue: word("issue", 100),
        })
    }

    pub(super) fn from_line(line: &str, clean: Clean<'_>) -> Result<Self, String> {
        match serde_json::from_str(line.trim_start_matches('\u{feff}')) {
            Ok(fields @ Value::Object(_)) => Self::read(&fields, clean),
            _ => Err("it is not a JSON object".to_owned()),
        }
    }

    /// All but the summary.
    pub fn particulars(&self) -> String {
        let named = [("Source", &self.source), ("Issue", &self.issue)];
        let lines = named.iter().filter_map(|(name, value)| Some(format!("\n{name}: {}", value.as_ref()?)));
        format!("{}{}", self.detail, lines.collect::<String>()).trim().to_owned()
    }

    pub fn text(&self) -> String {
        format!("{}\n{}", self.summary, self.particulars()).trim().to_owned()
    }

    /// Whether it is about security, whatever the worker called it.
    pub fn is_sensitive(&self) -> bool {
        static SIGNS: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let signs = "vulnerab|exploit|insecure|security|attacker|cve-[0-9]|(sql|command|shell|code) injection|xss|\
                         ssrf|rce |path traversal|privilege escalation|auth[a-z]* bypass|unauthenticated|\
                         (hard-?coded|leak[a-z]*|expose[a-z]*)( [a-z]+){0,2} (password|secret|token|key|credential)";
            Regex::new(&format!("(^|[^a-z])({signs})")).ok()
        });
        let text = self.text().to_lowercase();
        self.category == Category::Security || SIGNS.as_ref().is_none_or(|signs| signs.is_match(&text))
    }

    /// Whether it says what `other` does, so that little is lost by keeping only the fuller one.
    pub fn is_like(&self, other: &Self) -> bool {
        let details = [&self.detail, &other.detail];
        self.is_sensitive() == other.is_sensitive()
            && likeness(&self.summary, &other.summary) >= 0.75
            && (details.iter().any(|detail| detail.is_empty()) || likeness(details[0], details[1]) >= 0.5)
    }
}

/// The items under `## Worker Discoveries`: lines of JSON, or list items such as `- [bug] Summary`.
pub(super) fn in_account(account: &str, clean: Clean<'_>) -> Vec<Result<Finding, String>> {
    let bare = |line: &str| line.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let mut lines = account.lines().skip_while(|line| bare(line) != "worker discoveries");
    let depth = |line: &str| line.bytes().take_while(|byte| *byte == b'#').count();
    // Under a title that is only bold, any heading ends the block.
    let own_depth = lines.next().map(|line| depth(line.trim())).filter(|own| *own > 0).unwrap_or(usize::MAX);
    let starts_part = |line: &str| {
        line.starts_with(|c: char| c.is_alphabetic() || c == '*')
            && crate::notebook::after_marker(line).is_none()
            && OTHER_PARTS.contains(&bare(line.split(':').next().unwrap_or_default()).as_str())
    };
    let mut after_blank = false;
    let mut items = Vec::<String>::new();
    let mut in_fence = false;
    let mut is_titled = false;
    for line in lines {
        if line.trim_start().starts_with("```") {
            in_fence = !in_fence;
            continue;
        }
        let is_heading = !in_fence && depth(line) > 0 && line[depth(line)..].starts_with(' ');
        let is_other_part = after_blank && !in_fence && !is_titled && starts_part(line);
        if is_other_part || (is_heading && depth(line) <= own_depth) {
            break;
        }
        after_blank = line.trim().is_empty();
        is_titled |= is_heading;
        let marked = crate::notebook::after_marker(line).filter(|_| !in_fence && !is_titled);
        let start = if is_heading { Some(&line[depth(line)..]) } else { marked };
        match (start.or(line.starts_with('{').then_some(line)), items.last_mut()) {
            (None, Some(item)) => *item += &format!("\n{}", line.strip_prefix("  ").unwrap_or(line)),
            (None, None) if line.trim().is_empty() || line.trim_end().ends_with(':') => {}
            (start, _) => items.push(start.unwrap_or(line).trim().to_owned()),
        }
    }
    let read = |item: &String| match item.starts_with('{') {
        true => Finding::from_line(item.trim(), clean),
        false => Finding::read(&fields_of(item), clean),
    };
    items.iter().filter(|item| !is_nothing(item)).map(read).collect()
}

/// Whether an item only says that there is none, as "No new discoveries." does and "None of it builds" does not.
fn is_nothing(item: &str) -> bool {
    static NOTHING: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let none = "n/a|nothing|none|no( [a-z]+){0,2} (discoveries|findings)";
        let filler =
            "new|notable|of note|found|noted|made|were|here|this time|so far|to (report|note|add|record)";
        let end = r"[.*_)!]* *(\n|$)|[*_]*([.;] | [-–—(])";
        Regex::new(&format!(r"(?i)^[\W_]*($|({none})( ({filler}))*({end}))")).ok()
    });
    NOTHING.as_ref().is_some_and(|nothing| nothing.is_match(item))
}

/// An item's first line is its summary, perhaps after a category and a severity. With no category it is a quirk.
fn fields_of(item: &str) -> Value {
    static LABEL: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r"^[*`\[]*([A-Za-z]+)[*`]*(?: ?[(,/] ?([A-Za-z]+)\)?)?[*`]*(?:\]|:| [-–—] )[*`:\]]*\s*(\S.*)",
        )
        .ok()
    });
    let (first, detail) = item.split_once('\n').unwrap_or((item, ""));
    let labelled = LABEL.as_ref().and_then(|label| label.captures(first));
    match labelled.filter(|parts| Category::named(&parts[1]).is_some()) {
        Some(parts) => {
            let severity = parts.get(2).map(|word| word.as_str());
            json!({ "category": &parts[1], "severity": severity, "summary": &parts[3], "detail": detail })
        }
        None => json!({ "category": "quirk", "summary": first, "detail": detail }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(account: &str) -> Vec<String> {
        let show = |it: Finding| {
            format!("{}|{}|{}", it.category.name(), it.severity.clone().unwrap_or_default(), it.text())
        };
        in_account(account, &|text| text.trim().to_owned())
            .into_iter()
            .map(|it| it.map_or_else(|why| why, show))
            .collect()
    }

    #[test]
    fn a_block_is_read_in_the_shapes_that_models_write() {
        let cases: [(&str, &[&str]); 16] = [
            ("- [bug] A\n- **Convention**: B", &["bug||A", "convention||B"]),
            ("1. **[security]** A\n2. pattern - B", &["security||A", "pattern||B"]),
            ("* **bug (high):** A\n  more\n  - nested\n\n## Notes\n- no", &["bug|high|A\nmore\n- nested"]),
            ("I found these:\n\n- Note: A", &["quirk||Note: A"]),
            ("- Bug reports go to Ada", &["quirk||Bug reports go to Ada"]),
            ("Plain words.", &["quirk||Plain words."]),
            ("### bug: A\n- why\n### B", &["bug||A\n- why", "quirk||B"]),
            ("- A\n```sh\n# one\n- two\n```", &["quirk||A\n# one\n- two"]),
            (
                "```json\n{\"category\":\"bug\",\"summary\":\"A\"}\n{oops\n```",
                &["bug||A", "it is not a JSON object"],
            ),
            ("None.", &[]),
            ("No new discoveries.", &[]),
            ("None this time.\n\nSay if you would like anything else changed.", &[]),
            ("- None of the tests run", &["quirk||None of the tests run"]),
            ("- A\n\n**Blockers:** none\n- no", &["quirk||A"]),
            ("- _None found_\n", &[]),
            ("", &[]),
        ];
        for (block, wanted) in cases {
            assert_eq!(
                read(&format!("## Completed\n- Work\n## Worker Discoveries\n{block}")),
                wanted,
                "{block}"
            );
        }
        assert!(read("## Completed\n- [bug] Fixed").is_empty());
        for title in ["**Worker Discoveries**", "Worker discoveries:", "### 🔎 Worker Discoveries"] {
            assert_eq!(read(&format!("{title}\n- [bug] A\n### Notes\n- no")), ["bug||A"], "{title}");
        }
    }

    #[test]
    fn likeness_and_sensitivity_err_on_the_safe_side() {
        let bug = |summary: &str| {
            Finding::read(&json!({ "category": "bug", "summary": summary }), &str::to_owned).unwrap()
        };
        for (one, other, is_like) in [
            ("The tests need TZ=UTC", "tests need tz=utc.", true),
            (
                "The slow cart tests need a running Redis",
                "The slow cart tests don't need a running Redis",
                false,
            ),
            (
                "The slow cart tests need Postgres 16 and Redis",
                "The slow cart tests need Postgres 17 and Redis",
                false,
            ),
            ("Login is slow", "Search is slow", false),
        ] {
            assert_eq!(bug(one).is_like(&bug(other)), is_like, "{other}");
        }
        for (summary, is_sensitive) in [
            ("SQL injection in search", true),
            ("The log leaks the API token", true),
            ("Dependency injection leaks memory in the source tree", false),
        ] {
            assert_eq!(bug(summary).is_sensitive(), is_sensitive, "{summary}");
        }
    }
}
