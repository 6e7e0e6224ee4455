//! A repository's template for pull requests. The task and the report go under the headings that ask for them, and
//! all else stays for people: no box is ticked.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use threadwright_shelf::Repo;
use threadwright_support::text::decode;

/// Where the three forges look, each name in both of its usual cases.
const FOLDERS: [&str; 5] = [".github/", ".gitea/", ".forgejo/", "", "docs/"];
const NAMES: [&str; 4] = [
    "pull_request_template.md",
    "PULL_REQUEST_TEMPLATE.md",
    "pull_request_template.txt",
    "PULL_REQUEST_TEMPLATE",
];
const GITLABS: [&str; 2] =
    [".gitlab/merge_request_templates/Default.md", ".gitlab/merge_request_templates/default.md"];
const LONGEST: usize = 20_000;

const FOR_THE_TASK: [&str; 8] =
    ["summary", "description", "what", "why", "motivation", "overview", "purpose", "changes"];
const FOR_THE_REPORT: [&str; 5] = ["test", "verif", "validat", "evidence", "qa"];
const CLOSING_WORDS: [&str; 3] = ["closes", "fixes", "resolves"];

/// The template on a branch, as of the last fetch.
pub(super) async fn read(repo: &Repo, branch: &str) -> threadwright_shelf::Result<Option<String>> {
    let Some(tip) = repo.branch_tip(branch).await? else { return Ok(None) };
    let usual = FOLDERS.iter().flat_map(|folder| NAMES.map(|name| format!("{folder}{name}")));
    for path in usual.chain(GITLABS.map(str::to_owned)).collect::<Vec<_>>() {
        if let Some(file) = repo.read_file(tip, &path, LONGEST).await?.filter(|file| !file.is_cut()) {
            return Ok(decode(&file.bytes));
        }
    }
    Ok(None)
}

/// The body of a new pull request.
pub(super) fn fill(template: &str, task: &str, report: &str, issue: Option<u64>) -> String {
    let template = tidy(template);
    let mut body = if is_balanced(&template) { template } else { String::new() };
    if let Some(issue) = issue {
        let closes = format!("Closes #{issue}");
        match blank_reference(&body) {
            Some(line) => body.replace_range(line, &closes),
            None => body.insert_str(0, &format!("{closes}\n\n")),
        }
    }
    let sections = sections(&body);
    let end_of = |words: &[&str], besides: Option<usize>| {
        let asks = |heading: &str| heading.split(' ').any(|word| words.iter().any(|it| word.starts_with(it)));
        sections.iter().find(|(heading, end)| asks(heading) && Some(*end) != besides).map(|(_, end)| *end)
    };
    let report_at = end_of(&FOR_THE_REPORT, None);
    let task_at = end_of(&FOR_THE_TASK, report_at).unwrap_or(0);
    let mut insertions = [(task_at, task), (report_at.unwrap_or(body.len()), report)];
    insertions.sort_by_key(|(at, _)| *at);
    let [(first_at, first), (second_at, second)] = insertions;
    let parts = [&body[..first_at], first, &body[first_at..second_at], second, &body[second_at..]];
    parts
        .map(|part| part.trim_matches('\n'))
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// Without what editors add, and without the settings that Gitea allows at the top.
fn tidy(template: &str) -> String {
    let text = template.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let body = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    body.map_or(text.as_str(), |(_, body)| body).trim().to_owned()
}

/// A fence or a comment that is left open would swallow the fence that keeps other people's words harmless.
fn is_balanced(template: &str) -> bool {
    let probed = format!("{template}\n\n# end");
    matches!(Parser::new(&probed).last(), Some(Event::End(TagEnd::Heading(_))))
}

/// A line such as `Fixes # (issue)`, which waits for a number.
fn blank_reference(template: &str) -> Option<Range<usize>> {
    let is_blank = |text: &str| {
        let (verb, rest) = text.split_once('#').unwrap_or_default();
        let verb = verb.trim_end_matches([' ', ':']).to_lowercase();
        CLOSING_WORDS.contains(&verb.as_str()) && !rest.starts_with(|c: char| c.is_ascii_digit())
    };
    let mut paragraphs = Parser::new(template).into_offset_iter();
    paragraphs.find_map(|(event, range)| {
        let line = template[range.clone()].lines().next()?;
        (event == Event::Start(Tag::Paragraph) && is_blank(line))
            .then(|| range.start..range.start + line.len())
    })
}

/// Each heading's words in lower case, and where the next heading starts. A paragraph in bold counts as one.
fn sections(template: &str) -> Vec<(String, usize)> {
    let is_heading = |(event, range): &(Event<'_>, Range<usize>)| {
        let text = template[range.clone()].trim_end().trim_end_matches(':');
        let starts_line = range.start == 0 || template[..range.start].ends_with('\n');
        match event {
            Event::Start(Tag::Heading { .. }) => starts_line,
            Event::Start(Tag::Paragraph) => starts_line && text.starts_with("**") && text.ends_with("**"),
            _ => false,
        }
    };
    let headings: Vec<_> =
        Parser::new(template).into_offset_iter().filter(is_heading).map(|(_, at)| at).collect();
    let ends = headings.iter().skip(1).map(|next| next.start).chain([template.len()]);
    let words =
        |at: &Range<usize>| template[at.clone()].to_lowercase().replace(|c: char| !c.is_alphabetic(), " ");
    headings.iter().map(words).zip(ends).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_task_and_the_report_go_where_the_template_asks() {
        for (template, issue, expected) in [
            ("", None, "TASK|REPORT"),
            ("", Some(7), "TASK|Closes #7|REPORT"),
            ("- [ ] I read the guide", None, "TASK|- [ ] I read the guide|REPORT"),
            (
                "\u{feff}## Description\r\n<!--\r\n# Tests\r\n-->\r\n\r\nFixes # (issue)\r\n\r\n\
                 ## How was it tested?\r\n## Checklist",
                Some(7),
                "## Description\n<!--\n# Tests\n-->|Closes #7|TASK|## How was it tested?|REPORT|## Checklist",
            ),
            ("**What tests ran?**\n\n**Why**:", None, "**What tests ran?**|REPORT|**Why**:|TASK"),
            (
                "---\nname: PR\n---\n# Latest changes\nFixes #1",
                Some(7),
                "Closes #7|# Latest changes\nFixes #1|TASK|REPORT",
            ),
            ("# Summary\n```\nleft open", None, "TASK|REPORT"),
            ("# Summary\n<!-- left open", None, "TASK|REPORT"),
        ] {
            assert_eq!(super::fill(template, "TASK\n\n", "REPORT", issue).replace("\n\n", "|"), expected);
        }
    }
}
