//! An agent's own tool calls, as it tells of them, turned into the calls of our transcript.

use std::path::Path;

use serde_json::{Value, json};

use super::mcp;
use crate::tools::{Replacement, Tool};

/// What agents call the argument that names a file or folder.
const PATH_ARGUMENTS: [&str; 5] = ["file_path", "filePath", "filepath", "notebook_path", "path"];

/// News of a call. What is left out stays as it was.
#[derive(Default)]
pub(super) struct Update {
    pub id: String,
    pub kind: Option<String>,
    pub title: Option<String>,
    pub input: Option<Value>,
    pub paths: Vec<String>,
    /// Each a path, its old text and its new.
    pub edits: Vec<(String, String, String)>,
    pub output: String,
    pub raw_output: Option<Value>,
    /// Set once it has ended.
    pub has_failed: Option<bool>,
}

impl Update {
    pub fn add(&mut self, newer: Self) {
        self.kind = newer.kind.or(self.kind.take());
        self.title = newer.title.or(self.title.take());
        self.raw_output = newer.raw_output.or(self.raw_output.take());
        self.has_failed = newer.has_failed;
        // Some agents ask with fewer arguments than they announced.
        match (&mut self.input, newer.input) {
            (Some(Value::Object(known)), Some(Value::Object(more))) => known.extend(more),
            (known, more) => *known = more.or(known.take()),
        }
        if !newer.paths.is_empty() {
            self.paths = newer.paths;
        }
        if !newer.edits.is_empty() {
            self.edits = newer.edits;
        }
        if !newer.output.is_empty() {
            self.output = newer.output;
        }
    }

    fn argument(&self, name: &str) -> Option<&Value> {
        self.input.as_ref()?.get(name)
    }

    fn command(&self) -> Option<String> {
        match self.argument("command").or(self.argument("cmd"))? {
            Value::String(command) => Some(command.clone()),
            Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
            _ => None,
        }
    }

    /// Whether it calls one of these tools of the host's, which are held and recorded where they run.
    pub fn is_one_of<'a>(&self, mut tools: impl Iterator<Item = &'a str>) -> bool {
        let title = self.title.as_deref().unwrap_or_default();
        let is_ours = |tool: &str| {
            let server = mcp::NAME;
            let names =
                [format!("mcp__{server}__{tool}"), format!("{server}: {tool}"), format!("{server}_{tool}")];
            // Gemini CLI names no server, and gives the arguments in the title alone.
            let is_bare = self.kind.as_deref().is_none_or(|kind| kind == "other") && self.input.is_none();
            names.iter().any(|name| name == title) || (is_bare && title.starts_with(&format!("{tool}(")))
        };
        tools.any(is_ours)
    }

    /// Its name and arguments. `bash`, `read` and `edit` are those that the rules can judge.
    pub fn describe(&self, workspace: &Path, title_is_command: bool) -> (&'static str, Value) {
        let kind = self.kind.as_deref().unwrap_or("other");
        let title = self.title.clone().unwrap_or_default();
        let named = PATH_ARGUMENTS.iter().filter_map(|name| self.argument(name)?.as_str());
        let all = self.edits.iter().map(|edit| edit.0.as_str()).chain(self.paths.iter().map(String::as_str));
        let short = |path: &str| {
            Path::new(path)
                .strip_prefix(workspace)
                .ok()
                .and_then(Path::to_str)
                .filter(|it| !it.is_empty())
                .unwrap_or(path)
                .to_owned()
        };
        let mut paths: Vec<_> = all.chain(named).map(short).collect();
        paths.sort();
        paths.dedup();
        let with_paths = |mut arguments: Value| {
            arguments["path"] = json!(paths.first());
            if paths.len() > 1 {
                arguments["more_paths"] = json!(paths[1..]);
            }
            arguments
        };
        let command = self.command().or((title_is_command && kind == "execute").then(|| title.clone()));
        match (kind, command) {
            ("execute" | "other", Some(command)) => {
                let folder = ["cwd", "workdir"].iter().find_map(|name| self.argument(name)?.as_str());
                let folder = folder.filter(|folder| Path::new(folder) != workspace);
                let change =
                    folder.and_then(|folder| shlex::try_quote(folder).ok()).map(|it| format!("cd {it} && "));
                ("bash", json!({ "command": change.unwrap_or_default() + &command }))
            }
            ("edit" | "delete" | "move", _) if !paths.is_empty() => {
                let edit = |(path, old, new): &(String, String, String)| {
                    Tool::Edit {
                        path: short(path),
                        edits: vec![Replacement { old: old.clone(), new: new.clone() }],
                    }
                    .whole()
                };
                let change = match self.edits.as_slice() {
                    [] => {
                        format!("{kind} {}\n{}", paths.join(" "), self.input.clone().unwrap_or(json!(title)))
                    }
                    edits => edits.iter().map(edit).collect::<Vec<_>>().join("\n"),
                };
                ("edit", with_paths(json!({ "change": change })))
            }
            ("read" | "search", _) if !paths.is_empty() => ("read", with_paths(json!({}))),
            // These change nothing, and the proxy decides what may be fetched.
            ("read" | "search" | "think" | "fetch", _) => {
                ("look", json!({ "name": title, "input": self.input }))
            }
            _ => ("tool", json!({ "name": title, "input": self.input })),
        }
    }

    /// What it printed, wherever the agent put that.
    pub fn result(&self) -> String {
        let raw = self.raw_output.as_ref().map(|raw| {
            let printed = ["formatted_output", "output", "error"].iter().find_map(|name| raw[name].as_str());
            printed.or(raw.as_str()).map_or_else(|| raw.to_string(), Into::into)
        });
        Some(self.output.clone()).filter(|output| !output.is_empty()).or(raw).unwrap_or_default()
    }
}

/// A described call in words, for the progress message.
pub(super) fn summary(name: &str, arguments: &Value) -> String {
    let text = |name: &str| arguments[name].as_str().unwrap_or_default().trim();
    match name {
        "bash" => format!("$ {}", text("command")),
        "read" | "edit" => format!("{name} {}", text("path")),
        "look" | "tool" => text("name").to_owned(),
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_described_in_the_terms_of_the_rules() {
        let cases = [
            ("execute", json!({ "command": "ls", "cwd": "/workspace" }), "bash", json!({ "command": "ls" })),
            (
                "execute",
                json!({ "command": "rm -r x", "workdir": "/a b" }),
                "bash",
                json!({ "command": "cd '/a b' && rm -r x" }),
            ),
            (
                "execute",
                json!({ "command": ["sh", "-c", "a; b"] }),
                "bash",
                json!({ "command": "sh -c 'a; b'" }),
            ),
            (
                "execute",
                json!({ "script": "rm" }),
                "tool",
                json!({ "name": "Title", "input": { "script": "rm" } }),
            ),
            ("read", json!({ "filePath": "/workspace/.env" }), "read", json!({ "path": ".env" })),
            ("delete", json!({}), "tool", json!({ "name": "Title", "input": {} })),
            ("fetch", json!({}), "look", json!({ "name": "Title", "input": {} })),
        ];
        for (kind, input, name, arguments) in cases {
            let kind = Some(kind.into());
            let title = Some("Title".into());
            let update = Update { kind, title, input: Some(input), ..Update::default() };
            assert_eq!(update.describe(Path::new("/workspace"), false), (name, arguments));
        }
    }
}
