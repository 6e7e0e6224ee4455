//! Commands as a model's tools.

use serde_json::Value;
use threadwright_host::{Caller, Command, Host};
use threadwright_worker::agent::ToolDefinition;

use crate::commands;

/// Private only to keep channels tidy: a report attaches the same diff for all to see.
const SHOWN_ON_REQUEST: &str = "job_diff";

/// A private result must not pass through a model that answers in public, and a turn must not end itself.
pub(super) fn is_tool(command: &Command) -> bool {
    (!command.is_private() || command.name() == SHOWN_ON_REQUEST)
        && !commands::NAMES.contains(&command.name())
}

pub(super) async fn offered(host: &Host, caller: &Caller) -> Vec<ToolDefinition> {
    let mut tools = Vec::new();
    for command in host.commands().filter(|command| is_tool(command)) {
        if host.permits(caller, command.name(), &Value::Null).await {
            tools.push(ToolDefinition::new(command.name(), command.description(), command.schema(caller)));
        }
    }
    tools
}
