//! Tools for workers, where config says so. The calls are made by the host, so credentials stay outside.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use threadwright_host::{Error, Result};
use threadwright_jobs::{Extension, Jobs, Kit, Task};
use threadwright_worker::HostTool;
use threadwright_worker::agent::{Image, ToolDefinition, ToolResult};
use threadwright_worker::sandbox::Sandbox;

use crate::Servers;
use crate::commands::hold_reason;
use crate::outcome::Outcome;
use crate::server::{Offer, Server};

pub(crate) struct Equipment(pub Servers);

#[async_trait]
impl Extension for Equipment {
    async fn equip(&self, task: &Task, kit: &mut Kit) -> Result<()> {
        for server in
            self.0.iter().filter(|server| !task.is_untrusted && server.config.serves_workers_in(&task.repo))
        {
            if server.catalogue().offers.is_empty() {
                server.settled().await;
            }
            let mut offers = server.catalogue().offers;
            let tier = server.host.tier_of(&task.asker);
            offers
                .retain(|offer| offer.grant.is_for_workers_in(&task.repo) && tier >= Some(offer.grant.tier));
            if !offers.is_empty() {
                kit.disclosures.push(format!("Tools of the MCP server `{}`: {}.", server.name, offers.len()));
            }
            for offer in offers {
                kit.tools.push(Arc::new(WorkerTool { server: Arc::clone(server), offer, job: task.job }));
            }
        }
        Ok(())
    }
}

struct WorkerTool {
    server: Arc<Server>,
    offer: Offer,
    job: i64,
}

impl WorkerTool {
    /// Anyone who may start the job can steer it at any time, so their tiers are looked at for each call.
    async fn call(&self, arguments: &Value) -> Result<Outcome> {
        let host = &self.server.host;
        let needed = self.offer.grant.tier;
        let jobs =
            host.service::<Jobs>().ok_or_else(|| Error::fault("a worker runs with no coding plugin"))?;
        if jobs.requesters(self.job).await?.iter().any(|person| host.tier_of(person) < Some(needed)) {
            return Err(Error::user(format!(
                "Nothing was run: this tool is for {needed}s, and someone below that tier has had a say in this job."
            )));
        }
        self.server.call(&self.offer.tool, arguments.clone()).await
    }
}

#[async_trait]
impl HostTool for WorkerTool {
    fn definition(&self) -> ToolDefinition {
        ToolDefinition::new(&self.offer.name, &self.offer.tool.description, self.offer.tool.schema.clone())
    }

    fn hold(&self) -> Option<String> {
        self.offer.grant.is_held.then(|| hold_reason(&self.server))
    }

    async fn run(&self, arguments: &Value, _sandbox: &Sandbox) -> ToolResult {
        match self.call(arguments).await {
            Ok(outcome) if outcome.is_error => ToolResult::error(outcome.text),
            Ok(outcome) => {
                let images = outcome.files.iter().filter_map(|(_, bytes)| Image::from_bytes(bytes));
                ToolResult::ok(outcome.text).images(images.collect())
            }
            Err(error) => ToolResult::error(error.to_string()),
        }
    }
}
