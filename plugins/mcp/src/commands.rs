//! A tool as a command, and so as a tool of the chat agent.

use std::sync::Arc;

use serde_json::{Value, json};
use threadwright_host::words::clip;
use threadwright_host::{Call, Command, Error, Message, Reply, Result, Text, Via};

use crate::schema::{Form, one_line};
use crate::server::{Offer, Server};

const MEANT_PIN: &str = "mcp.call";
/// What fits in one chat message. People get the rest as a file.
const LONGEST_SHOWN: usize = 1_500;

struct ToolCommand {
    server: Arc<Server>,
    offer: Offer,
    form: Form,
}

pub(crate) fn for_tool(server: &Arc<Server>, offer: &Offer) -> Command {
    let tool = &offer.tool;
    let form = Form::of(&offer.tool.schema);
    let runner = Arc::new(ToolCommand { server: Arc::clone(server), offer: offer.clone(), form });
    let checker = Arc::clone(&runner);
    let description = one_line(&tool.description, &tool.name);
    let command =
        Command::new(&offer.name, &description, offer.grant.tier, move |call| Arc::clone(&runner).run(call));
    let mut command = checker.form.args().fold(command, Command::arg).lookup();
    if tool.description.trim().len() > description.len() {
        command = command.details(tool.description.trim());
    }
    if offer.grant.is_held {
        command = command.hold(&hold_reason(server));
    }
    command.prepare(move |call| std::future::ready(checker.prepare(call)))
}

pub(crate) fn hold_reason(server: &Server) -> String {
    format!("It runs on the MCP server `{}`, outside any sandbox.", server.name)
}

impl ToolCommand {
    fn meant_by(&self, call: &Call) -> Value {
        json!({ "server": self.server.name, "tool": self.offer.tool.name, "arguments": self.form.fill(call.args()) })
    }

    /// Nobody is asked about a call that cannot work, and what they approve is pinned.
    fn prepare(&self, call: Call) -> Result<Call> {
        let meant = self.meant_by(&call);
        if let Ok(validator) = jsonschema::validator_for(&self.offer.tool.schema)
            && let Err(problem) = validator.validate(&meant["arguments"])
        {
            let place = problem.instance_path().to_string();
            let place = if place.is_empty() { "the arguments" } else { place.trim_start_matches('/') };
            let name = call.command();
            let problem = self.server.host.redactor().redact(&problem.to_string());
            return Err(Error::user(format!(
                "Check `{place}`: {}. `help {name}` says more.",
                clip(&problem, 300)
            )));
        }
        Ok(call.pin(MEANT_PIN, meant))
    }

    async fn run(self: Arc<Self>, call: Call) -> Result<Reply> {
        let server = &self.server;
        let tool = &self.offer.tool;
        let mut meant = self.meant_by(&call);
        if call.pinned(MEANT_PIN) != Some(&meant) {
            return Err(Error::user(
                "The tool has changed since this was asked for, so nothing was run. Ask again.",
            ));
        }
        let outcome = server.call(tool, meant["arguments"].take()).await?;
        let is_for_a_model = matches!(call.caller().via, Via::Agent | Via::Result);
        let message = match outcome.text.len() <= LONGEST_SHOWN || is_for_a_model {
            true => Message::new(Text::new().block("", &outcome.text)),
            false => Message::new(Text::new().block("", format!("{}…", clip(&outcome.text, LONGEST_SHOWN))))
                .file("result.txt", outcome.text.clone()),
        };
        let data = json!({
            "server": server.name, "tool": tool.name, "text": outcome.text, "structured": outcome.structured,
        });
        let message =
            outcome.files.into_iter().fold(message, |message, (name, bytes)| message.file(name, bytes));
        let message = message.title(call.command()).data(data);
        Ok(if outcome.is_error { Reply::failure(message) } else { Reply::new(message) })
    }
}
