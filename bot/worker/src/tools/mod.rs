//! The built-in worker's tools: what the model is told of them, and reading its calls.

mod bash;
mod edit;
mod files;
mod hidden;
mod layout;

use serde::Deserialize;
use serde_json::{Value, json};
use threadwright_agent::{ToolCall, ToolDefinition, ToolResult};
use threadwright_policy::Assessment;

use crate::{Assignment, Secret};
pub(crate) use edit::Replacement;

const MOST_OPTIONS: usize = 20;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tool {
    Bash {
        command: String,
        timeout: Option<f64>,
    },
    Read {
        path: String,
        offset: Option<usize>,
        limit: Option<usize>,
    },
    Write {
        path: String,
        content: String,
    },
    Edit {
        path: String,
        edits: Vec<Replacement>,
    },
    Ask {
        question: String,
        #[serde(default)]
        options: Vec<String>,
    },
    Secret {
        name: String,
        reason: String,
    },
}

pub(crate) fn definitions(secrets: &[Secret]) -> Vec<ToolDefinition> {
    let text = json!({ "type": "string" });
    let number = json!({ "type": "integer" });
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        ToolDefinition::new(name, description, schema)
    };
    let replacement =
        json!({ "type": "object", "properties": { "old": text, "new": text }, "required": ["old", "new"] });
    let mut tools = vec![
        tool(
            "bash",
            "Run a command in a new shell at the workspace root. Background processes live on. \
             timeout is in seconds (600).",
            json!({ "command": text, "timeout": number }),
            &["command"],
        ),
        tool(
            "read",
            "Read a text file: limit lines (2000) from line offset (1). Or see a picture (PNG, JPEG, GIF, WebP).",
            json!({ "path": text, "offset": number, "limit": number }),
            &["path"],
        ),
        tool(
            "write",
            "Create or replace a file.",
            json!({ "path": text, "content": text }),
            &["path", "content"],
        ),
        tool(
            "edit",
            "Replace old, which must occur exactly once in the file, with new. For several changes to one file, give \
             edits instead: they are made in order, all or none.",
            json!({ "path": text, "old": text, "new": text, "edits": { "type": "array", "items": replacement } }),
            &["path"],
        ),
        tool(
            "ask",
            "Ask the person a question that you cannot settle yourself, with up to 20 short options.",
            json!({ "question": text, "options": { "type": "array", "items": text } }),
            &["question"],
        ),
    ];
    if !secrets.is_empty() {
        let listed: Vec<_> = secrets.iter().map(|it| format!("{} ({})", it.name, it.description)).collect();
        let about = format!("Ask for a secret, as a variable for your commands: {}.", listed.join(", "));
        tools.push(tool("secret", &about, json!({ "name": text, "reason": text }), &["name", "reason"]));
    }
    tools
}

impl Tool {
    pub const NAMES: [&str; 6] = ["bash", "read", "write", "edit", "ask", "secret"];

    /// Models write `null` for what they leave out, and sometimes quote numbers.
    pub fn read(call: &ToolCall) -> Result<Self, String> {
        let mut arguments = call.arguments.as_object().cloned().unwrap_or_default();
        arguments.retain(|_, value| !value.is_null());
        for name in ["timeout", "offset", "limit"] {
            if let Some(number) = arguments.get(name).and_then(|value| value.as_str()?.parse::<u64>().ok()) {
                arguments.insert(name.to_owned(), number.into());
            }
        }
        if call.name == "edit" {
            edit::gather(&mut arguments);
        }
        let wrong =
            |why: &dyn std::fmt::Display| format!("Nothing was run: {why}. Call `{}` again.", call.name);
        match serde_json::from_value(json!({ call.name.as_str(): arguments }))
            .map_err(|error| wrong(&error))?
        {
            Self::Ask { options, .. } if options.len() > MOST_OPTIONS => {
                Err(wrong(&"give at most 20 options"))
            }
            Self::Ask { question: text, .. }
            | Self::Bash { command: text, .. }
            | Self::Read { path: text, .. }
            | Self::Write { path: text, .. }
            | Self::Edit { path: text, .. }
                if text.trim().is_empty() || text.contains('\0') =>
            {
                Err(wrong(&"the first argument is empty or has a NUL character"))
            }
            tool => Ok(tool),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Bash { .. } => "bash",
            Self::Read { .. } => "read",
            Self::Write { .. } => "write",
            Self::Edit { .. } => "edit",
            Self::Ask { .. } => "ask",
            Self::Secret { .. } => "secret",
        }
    }

    /// The call in one line of at most 100 characters.
    pub fn summary(&self, at: &Assignment<'_>) -> String {
        let line = match self {
            Self::Bash { command, .. } => format!("$ {}", command.trim()),
            Self::Read { path: what, .. }
            | Self::Write { path: what, .. }
            | Self::Edit { path: what, .. }
            | Self::Ask { question: what, .. }
            | Self::Secret { name: what, .. } => format!("{} {what}", self.name()),
        };
        short_line(&at.supervisor.redact(&line))
    }

    /// All that a person would be approving.
    pub fn whole(&self) -> String {
        let marked =
            |mark: char, text: &str| text.lines().map(|line| format!("\n{mark}{line}")).collect::<String>();
        match self {
            Self::Bash { command, .. } => command.clone(),
            Self::Write { path, content } => format!("write {path}{}", marked('+', content)),
            Self::Edit { path, edits } => {
                let changes = edits.iter().map(|edit| marked('-', &edit.old) + &marked('+', &edit.new));
                format!("edit {path}{}", changes.collect::<Vec<_>>().join("\n…"))
            }
            Self::Read { path, .. } => format!("read {path}"),
            Self::Ask { question: text, .. } | Self::Secret { reason: text, .. } => text.clone(),
        }
    }

    /// Where it works. Any word of a command may be a path.
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Self::Bash { command, .. } => {
                command.split(|c: char| c.is_whitespace() || "\"';&|()<>=".contains(c)).collect()
            }
            Self::Read { path, .. } | Self::Write { path, .. } | Self::Edit { path, .. } => vec![path],
            Self::Ask { .. } | Self::Secret { .. } => Vec::new(),
        }
    }

    /// What the rules make of it. A path is judged as written and with its links followed.
    pub async fn assess(&self, at: &Assignment<'_>) -> Result<Option<Assessment>, String> {
        let policy = at.crew.policy();
        let workspace = at.sandbox.workspace_path().to_owned();
        let (path, writes) = match self {
            Self::Bash { command, .. } => {
                let command = command.clone();
                let check = tokio::task::spawn_blocking(move || policy.check_command(&command, &workspace));
                return check
                    .await
                    .map(Some)
                    .map_err(|_| "The rules could not read this command.".to_owned());
            }
            Self::Read { path, .. } => (path, false),
            Self::Write { path, .. } | Self::Edit { path, .. } => (path, true),
            Self::Ask { .. } | Self::Secret { .. } => return Ok(None),
        };
        let real = at.sandbox.resolve_path(path).await.ok();
        let judged = [Some(path.into()), real].into_iter().flatten().map(|path| match writes {
            true => policy.check_write(path, &workspace),
            false => policy.check_read(path, &workspace),
        });
        Ok(judged.max_by_key(Assessment::verdict))
    }

    pub async fn run(self, at: &Assignment<'_>, key: u64) -> Result<ToolResult, String> {
        match self {
            Self::Bash { command, timeout } => bash::run(at, key, command, timeout).await.map(ToolResult::ok),
            Self::Read { path, offset, limit } => files::read(at, &path, offset, limit).await,
            Self::Write { path, content } => files::write(at, &path, &content).await.map(ToolResult::ok),
            Self::Edit { path, edits } => files::edit(at, &path, &edits).await.map(ToolResult::ok),
            Self::Ask { .. } | Self::Secret { .. } => Err("This call has nothing to run.".to_owned()),
        }
    }
}

/// The first line, in at most 100 characters. Redact first, or half a secret would be left.
pub(crate) fn short_line(text: &str) -> String {
    threadwright_support::text::first_line(text, 99)
}
