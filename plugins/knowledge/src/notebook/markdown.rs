//! Entries as Markdown: a heading for each kind, and a list item for each entry.

use std::collections::BTreeSet;

use super::provenance;
use crate::entries::{Entry, Kind};
use crate::recall::bullet;

#[derive(Debug, PartialEq)]
pub(super) struct Item {
    pub kind: Kind,
    pub text: String,
}

pub(super) fn write(title: &str, entries: &[Entry]) -> String {
    let mut page = format!("# {title}\n");
    for kind in entries.iter().map(|entry| entry.kind).collect::<BTreeSet<_>>() {
        page += &format!("\n## {}\n\n", kind.heading());
        for entry in entries.iter().filter(|entry| entry.kind == kind) {
            let origin = provenance(&entry.provenance).to_string().replace(['\n', '>'], " ");
            let day = entry.provenance.accepted_at.format("%F");
            page += &format!("{}\n  <!-- {origin}, {day} -->\n", bullet(&entry.text));
        }
    }
    page
}

/// The text after a list item's marker.
pub(crate) fn after_marker(line: &str) -> Option<&str> {
    let (marker, rest) = line.split_once(' ')?;
    let number = marker.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    (number || ["-", "*", "+"].contains(&marker)).then_some(rest)
}

/// Each outer list item or paragraph is an entry, with the code that follows it. It is knowledge, unless a heading
/// above it names another kind.
pub(super) fn read(page: &str) -> Vec<Item> {
    let mut items = Vec::<Item>::new();
    let mut headings = Vec::<(usize, Option<Kind>)>::new();
    let mut is_open = false;
    let mut after_blank = false;
    let mut in_fence = false;
    for line in page.lines() {
        let is_fence = line.starts_with("```") || line.starts_with("~~~");
        let is_code = in_fence || is_fence;
        in_fence ^= is_fence;
        let depth = line.bytes().take_while(|byte| *byte == b'#').count();
        if !is_code && depth > 0 && line[depth..].starts_with(' ') {
            headings.retain(|(above, _)| *above < depth);
            headings.push((depth, Kind::named(line[depth..].trim())));
            is_open = false;
            continue;
        }
        let marked = after_marker(line).filter(|_| !is_code);
        let goes_on = is_code || line.is_empty() || line.starts_with([' ', '\t']) || !after_blank;
        match items.last_mut() {
            Some(item) if is_open && goes_on && marked.is_none() => {
                item.text.push('\n');
                item.text += line.strip_prefix("  ").filter(|_| !is_code).unwrap_or(line);
            }
            _ if line.trim().is_empty() => {}
            _ => {
                let kind = headings.iter().rev().find_map(|(_, kind)| *kind).unwrap_or(Kind::Knowledge);
                items.push(Item { kind, text: marked.unwrap_or(line).to_owned() });
                is_open = true;
            }
        }
        after_blank = line.trim().is_empty();
    }
    for item in &mut items {
        let text = item.text.trim();
        let (body, last) = text.rsplit_once('\n').unwrap_or(("", text));
        let is_comment = last.starts_with("<!--") && last.ends_with("-->");
        item.text = if is_comment { body.trim_end() } else { text }.to_owned();
    }
    items.retain(|item| item.text.contains(char::is_alphanumeric));
    items
}

#[cfg(test)]
mod tests {
    use threadwright_host::Person;

    use super::*;
    use crate::entries::{Provenance, Scope};

    #[test]
    fn any_entries_come_back_as_they_were_written() {
        let lines =
            ["word", "", "## Standards", "- item", "  indented", "```", "<!-- note -->", "1. first", "\ttab"];
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let mut entries: Vec<_> = (0..random.i64(1..5))
                .map(|id| {
                    let mut text: Vec<_> =
                        (0..random.u8(0..5)).map(|_| lines[random.usize(..lines.len())]).collect();
                    text.insert(random.usize(..=text.len()), "fact");
                    let provenance = Provenance::new(Some(1), &Person::new("1", "a -->\n- b", Vec::new()));
                    let kind = Kind::SHARED[random.usize(..3)];
                    let text = text.join("\n").trim().to_owned();
                    Entry { id, scope: Scope::Global, kind, text, provenance }
                })
                .collect();
            let page = write("Notes", &entries);
            entries.sort_by_key(|entry| entry.kind);
            let wanted: Vec<_> =
                entries.into_iter().map(|it| Item { kind: it.kind, text: it.text }).collect();
            assert_eq!(read(&page), wanted, "{page}");
        }
    }

    #[test]
    fn a_page_that_a_person_wrote_is_read_leniently() {
        let page = "# Team notes\nA paragraph\nthat wraps.\n\n---\n\n## standards\n### Style\n* Tabs\n  * always\n\
                    2) Run this:\n\n```sh\n# no heading\n- no item\n```\n## Other\n+ Last";
        let read: Vec<_> = read(page).into_iter().map(|item| (item.kind, item.text)).collect();
        let wanted = [
            (Kind::Knowledge, "A paragraph\nthat wraps."),
            (Kind::Standard, "Tabs\n* always"),
            (Kind::Standard, "Run this:\n\n```sh\n# no heading\n- no item\n```"),
            (Kind::Knowledge, "Last"),
        ];
        assert_eq!(read, wanted.map(|(kind, text)| (kind, text.to_owned())));
    }
}
