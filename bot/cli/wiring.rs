//! Puts the parts together. Nothing on disk is changed here.

use std::sync::Arc;

use threadwright_chat::Chat;
use threadwright_coding::Coding;
use threadwright_discord::DiscordConfig;
use threadwright_forge::Forge;
use threadwright_host::{Config, Error, Host, Plugin, Registry, Result};
use threadwright_knowledge::Knowledge;
use threadwright_mcp::Mcp;
use threadwright_operations::{Operations, Terminals};
use threadwright_schedule::Schedules;
use threadwright_skills::Skills;
use threadwright_usage::Usage;
use threadwright_web::Web;
use threadwright_workflows::Workflows;

use threadwright_worker::Crew;

use crate::workers::Workers;

pub(crate) struct Bot {
    pub host: Host,
    /// As it is at the start.
    pub crew: Arc<Crew>,
    pub discord: DiscordConfig,
}

impl Bot {
    pub fn wire(config: Config, others: &[&dyn Plugin]) -> Result<Self> {
        let discord = config.section("discord")?;
        let stock: [&dyn Plugin; 13] = [
            &Workers,
            &Forge::default(),
            &Coding::default(),
            &Usage::default(),
            &Web::default(),
            &Skills::default(),
            &Knowledge::default(),
            &Workflows::default(),
            &Mcp::default(),
            &Schedules::default(),
            &Chat::default(),
            &Operations::default(),
            &AttachedTerminals,
        ];
        let host = Host::new(config, &[&stock[..], others].concat())?;
        let crew = host.service::<Crew>().ok_or_else(|| Error::fault("no plugin provides the workers"))?;
        // The crew was made before the other plugins had named theirs.
        crew.sandboxes().hide(&host.secret_files()?);
        Ok(Self { host, crew, discord })
    }
}

/// Joins the control socket to the terminal surface.
struct AttachedTerminals;

impl Plugin for AttachedTerminals {
    fn name(&self) -> &str {
        "terminals"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let serve = |host, stream| drop(tokio::spawn(threadwright_terminal::serve_attached(host, stream)));
        registry.provide(Arc::new(Terminals(serve)));
        Ok(())
    }
}
