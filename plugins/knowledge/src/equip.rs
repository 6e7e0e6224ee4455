//! What a worker is given: accepted entries and scripts going in, and tools with which to propose more.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use threadwright_host::{Error, Result};
use threadwright_jobs::{Extension, Kit, Task};
use threadwright_worker::HostTool;
use threadwright_worker::agent::{ToolDefinition, ToolResult};
use threadwright_worker::sandbox::Sandbox;

use crate::core::Core;
use crate::discovery::{self, Category, Source};
use crate::entries::{Kind, Scope, select};
use crate::{recall, scripts};

const MOST_FOUND: usize = 8;

#[async_trait]
impl Extension for Core {
    async fn equip(&self, task: &Task, kit: &mut Kit) -> Result<()> {
        if let Some(source) = Source::of(self, task)? {
            kit.tools.push(Arc::new(Tool(self.clone(), Does::Record(source.clone()))));
            kit.tools.push(Arc::new(Tool(self.clone(), Does::Propose(source))));
        }
        if task.is_untrusted {
            return Ok(());
        }
        kit.mounts.extend(scripts::mount(self).await?);
        if !task.has_worker {
            return Ok(());
        }
        let scopes = vec![Scope::Repo(self.repo(&task.repo)?), Scope::Global, Scope::Scripts];
        if let Some(section) = recall::for_job(self, task, scopes.clone(), &scripts::seen_at(self)?).await? {
            kit.prompt.push(section);
            kit.tools.push(Arc::new(Tool(self.clone(), Does::Search(scopes))));
        }
        Ok(())
    }

    fn private_paths(&self) -> Vec<String> {
        vec![discovery::FOLDER.to_owned()]
    }

    async fn collect(&self, task: &Task, sandbox: &Sandbox) -> Result<()> {
        discovery::collect(self, task, sandbox).await
    }
}

enum Does {
    Record(Source),
    Propose(Source),
    Search(Vec<Scope>),
}

struct Tool(Core, Does);

#[async_trait]
impl HostTool for Tool {
    fn definition(&self) -> ToolDefinition {
        let text = json!({ "type": "string" });
        let (name, description, properties, required) = match self.1 {
            Does::Record(_) => (
                "record_discovery",
                "Propose a lasting fact for later jobs, or a problem outside your task.",
                json!({ "category": { "type": "string", "enum": Category::NAMES }, "summary": text, "detail": text }),
                json!(["category", "summary"]),
            ),
            Does::Propose(_) => (
                "propose_script",
                "Propose a script for a recurring chore: /tmp/snake_case.ext, headed by #!, Purpose: and Usage: lines.",
                json!({ "path": text }),
                json!(["path"]),
            ),
            Does::Search(_) => (
                recall::SEARCH_TOOL,
                "Search the team's notes by keyword.",
                json!({ "words": text }),
                json!(["words"]),
            ),
        };
        ToolDefinition::new(
            name,
            description,
            json!({ "type": "object", "properties": properties, "required": required }),
        )
    }

    async fn run(&self, arguments: &Value, sandbox: &Sandbox) -> ToolResult {
        let text = |name: &str| {
            arguments[name].as_str().ok_or_else(|| Error::user(format!("Give `{name}`, as text.")))
        };
        let outcome = async {
            match &self.1 {
                Does::Record(source) => discovery::record(&self.0, source, arguments).await,
                Does::Propose(source) => scripts::propose_file(&self.0, source, sandbox, text("path")?).await,
                Does::Search(scopes) => search(&self.0, scopes.clone(), text("words")?.to_owned()).await,
            }
        };
        outcome.await.map_or_else(|error| ToolResult::error(error.to_string()), ToolResult::ok)
    }
}

async fn search(core: &Core, scopes: Vec<Scope>, words: String) -> Result<String> {
    let found = core.host.read(move |sql| select::search(sql, &scopes, &words, MOST_FOUND)).await?;
    let library = scripts::seen_at(core)?;
    let items = found.iter().take(MOST_FOUND).map(|entry| match entry.kind {
        Kind::Script => recall::bullet(&format!("script: {library}/{}", entry.text)),
        kind => recall::bullet(&format!("{}: {}", kind.name(), entry.text)),
    });
    Ok(match found.is_empty() {
        true => "No note has any of those words.".to_owned(),
        false => core.host.redactor().redact(&items.collect::<Vec<_>>().join("\n")),
    })
}
