//! The stock bot with a plugin that sets a team's own rules: who needs no push card, what cards say, and which
//! shell commands are held.

use std::process::ExitCode;
use std::sync::Arc;

use threadwright::coding::{Moment, OwnerPolicy, Push, Wording};
use threadwright::host::{Error, Message, Plugin, Registry, Result, Text};
use threadwright::worker::Crew;
use threadwright::worker::policy::{Rule, Verdict};

struct HouseRules;

impl Plugin for HouseRules {
    fn name(&self) -> &str {
        "house-rules"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.provide::<dyn OwnerPolicy>(Arc::new(Self));
        registry.provide::<dyn Wording>(Arc::new(Self));
        let crew = registry.require::<Crew>();
        registry.on_start(move || {
            let rule = Rule::new("make release", Verdict::Ask, "Releases are announced first.");
            std::future::ready(crew.get().and_then(|crew| crew.add_rule(rule).map_err(Error::fault)))
        });
        Ok(())
    }
}

impl OwnerPolicy for HouseRules {
    fn grants(&self, push: &Push<'_>) -> bool {
        push.branch == "drafts"
    }
}

impl Wording for HouseRules {
    fn message(&self, moment: Moment, usual: &Message) -> Option<(String, Text)> {
        (moment == Moment::PushCard).then(|| ("Is it worth shipping today?".to_owned(), usual.text.clone()))
    }
}

fn main() -> ExitCode {
    threadwright::main(&[&HouseRules])
}
