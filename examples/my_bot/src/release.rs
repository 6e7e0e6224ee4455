use serde_json::json;
use threadwright::host::{
    Arg, Call, Command, Error, Invocation, Invoked, Plugin, Registry, Reply, Result, Tier,
};

pub struct Release;

impl Plugin for Release {
    fn name(&self) -> &str {
        "release"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let command = Command::new("release", "Start a job that sets the version", Tier::Admin, release);
        let command =
            command.arg(Arg::text("repo", "The repository")).arg(Arg::integer("version", "Its number"));
        registry.command(command.repeatable());
        Ok(())
    }
}

async fn release(call: Call) -> Result<Reply> {
    let script = format!("echo {} >VERSION", call.args().integer("version").unwrap_or_default());
    let args = json!({ "repo": call.required("repo")?, "command": script });
    let key = format!("release:{}", call.id());
    loop {
        match call.host().invoke(Invocation::new(&key, call.caller(), "repo_run", args.clone())).await? {
            Invoked::Finished(reply) => {
                return call.commit(move |tx| tx.take_result(&key).map(|_| reply)).await;
            }
            Invoked::Held(card) => call.host().settled(card).await?,
            _ => return Err(Error::fault("the call is in an unknown state")),
        };
    }
}
