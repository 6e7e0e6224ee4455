use threadwright::host::{Arg, Call, Command, Message, Plugin, Registry, Reply, Result, Tier};

pub struct Greeter;

impl Plugin for Greeter {
    fn name(&self) -> &str {
        "greeter"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let command = Command::new("greet", "Say hello", Tier::Member, greet);
        registry.command(command.arg(Arg::text("name", "Whom to greet")));
        Ok(())
    }
}

async fn greet(call: Call) -> Result<Reply> {
    Ok(Reply::new(Message::new(format!("Hello, {}.", call.required("name")?))))
}
