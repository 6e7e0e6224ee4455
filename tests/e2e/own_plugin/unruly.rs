//! The `main` of a bot that has two of the manual's plugins beside one that panics and hangs.

mod notes;
mod proposals;

use threadwright::host::{Command, Plugin, Registry, Result, Tier};

struct Unruly;

impl Plugin for Unruly {
    fn name(&self) -> &str {
        "unruly"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.command(Command::new("explode", "Panic", Tier::Member, async |_| panic!("on purpose")));
        let freeze = async |_| {
            std::fs::write("frozen", "")?;
            loop {
                std::thread::park();
            }
        };
        registry.command(Command::new("freeze", "Block a thread", Tier::Member, freeze));
        Ok(())
    }
}

fn main() -> std::process::ExitCode {
    threadwright::main(&[&Unruly, &notes::Notes, &proposals::Proposals])
}
