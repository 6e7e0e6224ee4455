use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use threadwright::coding::service::{Errand, ErrandEnd, Errands, Extension, Jobs, Kit, Task};
use threadwright::host::{Arg, Call, Command, Error, Message, Plugin, Registry, Reply, Result, Text, Tier};
use threadwright::usage::{Ledger, Work};
use threadwright::worker::HostTool;
use threadwright::worker::agent::{ToolDefinition, ToolResult};
use threadwright::worker::sandbox::Sandbox;

pub struct Reviewer;

impl Plugin for Reviewer {
    fn name(&self) -> &str {
        "reviewer"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let jobs = registry.require::<Jobs>();
        registry
            .on_start(move || std::future::ready(jobs.get().map(|jobs| jobs.extend(Arc::new(StyleGuide)))));

        let (errands, ledger) = (registry.require::<Errands>(), registry.require::<Ledger>());
        let run = move |call| {
            let (errands, ledger) = (errands.get(), ledger.get());
            async move { proofread(call, errands?, ledger?).await }
        };
        let command = Command::new("proofread", "Have a worker read the docs", Tier::Owner, run);
        registry.command(command.arg(Arg::text("repo", "The repository")).repeatable());
        Ok(())
    }
}

struct StyleGuide;

#[async_trait]
impl Extension for StyleGuide {
    async fn equip(&self, task: &Task, kit: &mut Kit) -> Result<()> {
        if !task.is_untrusted {
            kit.prompt.push("Call `style_guide` before you judge or write prose.".to_owned());
            kit.tools.push(Arc::new(Self));
        }
        Ok(())
    }
}

#[async_trait]
impl HostTool for StyleGuide {
    fn definition(&self) -> ToolDefinition {
        ToolDefinition::new(
            "style_guide",
            "Read our style guide.",
            json!({ "type": "object", "properties": {} }),
        )
    }

    async fn run(&self, _arguments: &Value, _sandbox: &Sandbox) -> ToolResult {
        ToolResult::ok("Use short words.")
    }
}

async fn proofread(call: Call, errands: Arc<Errands>, ledger: Arc<Ledger>) -> Result<Reply> {
    let errand = Errand::new(call.required("repo")?, "Proofread the README.", "Proofreading");
    let id = errands.start(&format!("reviewer:{}", call.id()), call.caller(), errand).await?;
    let ErrandEnd::Done(Value::String(findings)) = errands.end_of(id).await? else {
        return Err(Error::user("The proofreader did not finish."));
    };
    let used = call.host().read(move |sql| ledger.total(sql, &Work::Job(id))).await?;
    Ok(Reply::new(Message::new(Text::new().quote(findings).plain(format!("Used: {used}")))))
}
