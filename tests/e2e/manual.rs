//! The manual against the code: its commands, its config keys and its links.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::*;

fn pages() -> BTreeMap<PathBuf, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    let pages = files.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// What stands in backticks in the first column of the tables whose heading passes the test.
fn first_columns(is_wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let (mut found, code) = (BTreeSet::new(), Regex::new("`([^`]+)`").unwrap());
    for table in pages().values().flat_map(|page| page.split("\n\n")).filter(|part| part.starts_with('|')) {
        let mut cells = table.lines().filter_map(|row| row.split(" | ").next()?.strip_prefix("| "));
        if cells.next().is_some_and(&is_wanted) {
            found.extend(cells.flat_map(|cell| code.captures_iter(cell).map(|it| it[1].to_owned())));
        }
    }
    found
}

#[tokio::test]
async fn the_command_tables_have_every_command_with_its_arguments_and_no_other() {
    let world = World::new("[web]\nlisten = \"127.0.0.1:0\"\n[mcp.some]\ncommand = [\"true\"]\n[coding.repos.\"acme/app\"]\nmay_request = { everyone = true }").await;
    let help = world.chat().await.ok("help", json!({})).await;
    let usage = Regex::new(r"(?m)^`?([a-z_]+(?: <\w+>| \[\w+\])*)`? [A-Z]").unwrap();
    let real: BTreeSet<_> =
        usage.captures_iter(help.text()).map(|it| it[1].replace(['<', '>'], "")).collect();
    assert_eq!(real.len(), help.data("commands").as_array().unwrap().len());
    let mut written = first_columns(|heading| heading == "Command");
    written.remove("help [command]");
    let (unwritten, unreal): (Vec<_>, Vec<_>) =
        (real.difference(&written).collect(), written.difference(&real).collect());
    assert!(
        unwritten.is_empty() && unreal.is_empty(),
        "not in the manual: {unwritten:#?}\nnot in the bot: {unreal:#?}"
    );
}

#[tokio::test]
async fn the_command_line_table_has_every_action_and_flag() {
    let world = World::new("").await;
    let written = first_columns(|heading| heading == "`threadwright …`");
    let (action, flag) =
        (Regex::new(r"(?m)^  ([a-z]+) ").unwrap(), Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+)").unwrap());
    let mut unread = vec![String::new()];
    let mut real = BTreeSet::new();
    while let Some(words) = unread.pop() {
        let help = world.printed(&words.split_whitespace().chain(["--help"]).collect::<Vec<_>>(), "");
        let below: Vec<_> = action
            .captures_iter(&help)
            .filter(|it| &it[1] != "help")
            .map(|it| format!("{words}{} ", &it[1]))
            .collect();
        if below.is_empty() {
            let row = written.iter().find(|row| format!("{row} ").starts_with(&words));
            let row = row.unwrap_or_else(|| panic!("`{words}` is not in the manual"));
            let flags = flag
                .captures_iter(&help)
                .map(|it| it[1].to_owned())
                .filter(|it| it != "--help" && it != "--config");
            let listed = row.split(['[', ']', ' ']).filter(|word| word.starts_with("--")).map(String::from);
            assert_eq!(listed.collect::<BTreeSet<_>>(), flags.collect(), "{words}");
            real.insert(row.clone());
        }
        unread.extend(below);
    }
    assert_eq!(real, written);
}

/// Asks the config's reader which keys it takes at `path`, by giving it one that it does not.
fn keys_at(path: &[String]) -> Option<Vec<String>> {
    let ask = |header: String| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("threadwright.toml"), format!("{header}\nzzzz = 0")).unwrap();
        let mut check = std::process::Command::new(env!("CARGO_BIN_EXE_threadwright"));
        let said = check.args(["config", "check"]).env_clear().current_dir(&folder).output().unwrap().stderr;
        String::from_utf8(said).unwrap()
    };
    let table = path.iter().map(|key| format!("{key:?}")).collect::<Vec<_>>().join(".");
    let mut said = ask(if path.is_empty() { table.clone() } else { format!("[{table}]") });
    if said.contains("expected a sequence") {
        said = ask(format!("[[{table}]]"));
    }
    match said.split_once("unknown key `zzzz`. The keys here are ") {
        Some((_, keys)) => Some(keys.split('`').skip(1).step_by(2).map(String::from).collect()),
        // Its keys are names that people choose.
        None if said.contains("`0`, expected a table") => Some(vec!["repo_task".into()]),
        None if said.contains("owner/name") => Some(vec![APP.into()]),
        None => None,
    }
}

#[test]
fn the_manual_names_every_config_key_and_its_tables_have_no_other() {
    let (mut real, mut unread) = (BTreeSet::new(), vec![Vec::new()]);
    while let Some(path) = unread.pop() {
        for key in keys_at(&path).unwrap_or_default() {
            unread.push([path.clone(), vec![key]].concat());
        }
        real.insert(path);
    }
    assert!(real.contains(["coding", "repos", APP, "registries", "npm_scope"].map(String::from).as_slice()));

    let (manual, code) = (
        pages().into_values().collect::<String>(),
        Regex::new(r"(?s)```toml.*?```|```.*?```|`[^`\n]+`").unwrap(),
    );
    let spans = code
        .find_iter(&manual)
        .map(|it| it.as_str())
        .filter(|it| !it.starts_with("```") || it.starts_with("```toml"));
    let words: BTreeSet<_> =
        spans.flat_map(|span| span.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')).collect();
    let is_unwritten =
        |path: &&Vec<String>| path.last().is_some_and(|key| key != APP && !words.contains(key.as_str()));
    let unwritten: Vec<_> = real.iter().filter(is_unwritten).map(|path| path.join(".")).collect();

    let keys: BTreeSet<_> = real.iter().flatten().map(String::as_str).collect();
    let is_real = |part: &str| {
        part.is_empty() || part.chars().all(|c| c.is_ascii_uppercase() || c == '"') || keys.contains(part)
    };
    let mut unreal = first_columns(|heading| {
        heading.starts_with("Key") || heading.ends_with(" key") || heading.starts_with("`[")
    });
    unreal.retain(|key| !key.split('.').all(is_real));
    assert!(
        unwritten.is_empty() && unreal.is_empty(),
        "not in the manual: {unwritten:#?}\nnot in the bot: {unreal:#?}"
    );
}

#[test]
fn every_link_within_the_project_leads_somewhere() {
    let (pages, link) = (pages(), Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap());
    let anchor_of = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .chars()
            .filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for (path, text) in &pages {
        for found in link.captures_iter(text) {
            let target = if found[1].is_empty() { path.clone() } else { path.with_file_name(&found[1]) };
            let has_anchor = found.get(2).is_none_or(|anchor| {
                let text = fs::read_to_string(&target).unwrap_or_default();
                text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor.as_str())
            });
            if !target.exists() || !has_anchor {
                broken.push(format!("{}: {}", path.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
