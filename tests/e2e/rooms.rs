//! The arrows between crates, as docs/architecture.md draws them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use regex::Regex;
use toml::Table;

/// What a room may depend on, besides `bot/support`. A plugin may also use the plugins whose services it needs.
fn allowed(room: &str) -> &'static [&'static str] {
    match room {
        "bot/support" | "bot/http" | "bot/host" | "bot/policy" | "shelf" | "quality" => &[],
        "bot/environment" | "bot/helper" => &[],
        "bot/agent" | "bot/downloads" => &["bot/http"],
        "bot/sandbox" => &["bot/downloads", "bot/helper"],
        "bot/cluster" => &["bot/http", "bot/sandbox"],
        "bot/discord" | "bot/terminal" | "bot/testkit" => &["bot/host"],
        "bot/toolchains" => &["bot/downloads", "bot/environment", "bot/http", "bot/sandbox"],
        "bot/worker" => &["bot/agent", "bot/http", "bot/policy", "bot/sandbox"],
        "plugins/coding" => &[
            "bot/environment",
            "bot/host",
            "bot/toolchains",
            "bot/worker",
            "shelf",
            "plugins/forge",
            "plugins/jobs",
            "plugins/usage",
        ],
        "plugins/forge" => &["bot/host", "bot/http"],
        "plugins/operations" => &["bot/host"],
        "plugins/jobs" => &["bot/host", "bot/worker", "shelf", "plugins/usage"],
        _ if room.starts_with("plugins/") => &[
            "bot/host",
            "bot/http",
            "bot/worker",
            "plugins/chat",
            "plugins/forge",
            "plugins/jobs",
            "plugins/skills",
            "plugins/usage",
        ],
        _ if room.starts_with("tests/") || room == "bench" => &["tests/"],
        _ => panic!("{room} is a new room. Give it its arrows here and in docs/architecture.md."),
    }
}

/// Libraries that one room alone may name.
const KEPT_IN: [(&str, &str); 3] =
    [("serenity", "bot/discord"), ("git2", "shelf"), ("rquickjs", "plugins/workflows")];

fn manifest(room: &str) -> Table {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(room).join("Cargo.toml"))
        .unwrap()
        .parse()
        .unwrap()
}

/// The names in `manifest`'s dependencies that `room` must not have.
fn trespasses(room: &str, manifest: &Table, workspace: &Table) -> Vec<String> {
    let is_wrong = |name: &str, entry: &toml::Value| {
        let shared = workspace["dependencies"].get(name).and_then(|entry| entry.get("path"));
        match shared
            .or(entry.get("path"))
            .and_then(toml::Value::as_str)
            .map(|path| path.trim_start_matches("../"))
        {
            Some("bot/support") => false,
            Some(path) => !allowed(room).iter().any(|start| path.starts_with(start)),
            None => KEPT_IN.iter().any(|(library, home)| *library == name && *home != room),
        }
    };
    let dependencies = manifest["dependencies"].as_table().unwrap();
    dependencies
        .iter()
        .filter(|(name, entry)| is_wrong(name, entry))
        .map(|(name, _)| format!("{room} → {name}"))
        .collect()
}

#[test]
fn arrows_point_one_way() {
    let root = manifest("");
    let workspace = root["workspace"].as_table().unwrap();
    let rooms: BTreeSet<_> =
        workspace["members"].as_array().unwrap().iter().map(|room| room.as_str().unwrap()).collect();
    let wrong: Vec<_> = rooms.iter().flat_map(|room| trespasses(room, &manifest(room), workspace)).collect();
    assert_eq!(wrong, [""; 0]);
    assert!(KEPT_IN.iter().all(|(library, _)| root["dependencies"].get(library).is_none()));

    let control = "[dependencies]\nthreadwright-shelf.workspace = true\nserenity.workspace = true\n\
        serde.workspace = true";
    let found: BTreeSet<_> =
        trespasses("bot/host", &control.parse().unwrap(), workspace).into_iter().collect();
    assert_eq!(found, ["bot/host → serenity", "bot/host → threadwright-shelf"].map(String::from).into());
}

/// The rooms of `plugins/coding`. Each may use only those before it, so they form no cycle.
const CODING_ROOMS: [&str; 17] = [
    "model",
    "hooks",
    "config",
    "words",
    "extension",
    "live",
    "store",
    "context",
    "workspace",
    "assignment",
    "evidence",
    "ship",
    "turn",
    "service",
    "environment",
    "upkeep",
    "chat",
];

/// What a source file names directly under `crate::`.
fn rooms_used(source: &str) -> BTreeSet<String> {
    let path = Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let code: Vec<_> = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut rooms = BTreeSet::new();
    for found in path.captures_iter(&code.join("\n")) {
        let items = found[1].trim_matches(['{', '}']).split(',');
        rooms.extend(items.filter_map(|item| item.trim().split("::").next()).map(str::to_owned));
    }
    rooms.remove("");
    rooms
}

fn sources_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources_under(&entry.unwrap().path())).collect(),
        Err(_) => path.extension().filter(|it| *it == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

#[test]
fn arrows_inside_the_coding_plugin_point_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("plugins/coding/src");
    let mut wrong = Vec::new();
    for file in sources_under(&root).iter().filter(|file| !file.ends_with("src/lib.rs")) {
        let inside = file.strip_prefix(&root).unwrap();
        let room = inside.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let place = CODING_ROOMS.iter().position(|known| *known == room);
        let allowed =
            &CODING_ROOMS[..=place.unwrap_or_else(|| panic!("{room} is a new room. Give it a place."))];
        let used = rooms_used(&std::fs::read_to_string(file).unwrap());
        let upward = used.iter().filter(|other| !allowed.contains(&other.as_str()));
        wrong.extend(upward.map(|other| format!("{} → {other}", inside.display())));
    }
    assert_eq!(wrong, [""; 0]);

    let control = "use crate::{chat, ship::pull};\n// crate::turn\nfn f() { crate::upkeep::sweep() }";
    assert_eq!(rooms_used(control), ["chat", "ship", "upkeep"].map(String::from).into());
}
