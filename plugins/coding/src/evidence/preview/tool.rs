//! The worker's `show_pages` tool.

use async_trait::async_trait;
use serde_json::{Value, json};
use threadwright_host::Host;
use threadwright_worker::HostTool;
use threadwright_worker::agent::{ToolDefinition, ToolResult};
use threadwright_worker::sandbox::Sandbox;

use crate::config::check_page_paths;
use crate::store::pictures;

pub(crate) struct ShowPages {
    pub host: Host,
    pub job: i64,
}

impl ShowPages {
    async fn note(&self, arguments: &Value) -> Result<(), String> {
        let paths = serde_json::from_value::<Vec<String>>(arguments["paths"].clone());
        let paths = paths.map_err(|_| r#"Give `paths` as a list, such as ["/settings"]."#)?;
        check_page_paths(&paths)?;
        let job = self.job;
        self.host
            .write(move |tx| pictures::set_pages(tx, job, &paths))
            .await
            .map_err(|error| error.to_string())
    }
}

#[async_trait]
impl HostTool for ShowPages {
    fn definition(&self) -> ToolDefinition {
        let paths = json!({ "type": "array", "items": { "type": "string" } });
        let schema = json!({ "type": "object", "properties": { "paths": paths }, "required": ["paths"] });
        let about = "Name the pages of the web app that your change affects, by their URL paths. When you are done, \
                     the host shows the person each one before and after. A later call replaces the list.";
        ToolDefinition::new("show_pages", about, schema)
    }

    async fn run(&self, arguments: &Value, _: &Sandbox) -> ToolResult {
        self.note(arguments).await.map_or_else(ToolResult::error, |()| ToolResult::ok("Noted."))
    }
}
