//! Works out a repository's environment, proves it in a sandbox, and offers it to an owner on one card.
//!
//! A [`Preparation`] is one attempt at that. Its stage is stored, so it goes on after a restart.

mod apps;
mod candidate;
mod card;
mod command;
mod decision;
mod driver;
mod planting;
mod preparation;
mod repair;
mod status;
mod trial;
mod upstream;
mod workbench;

use std::sync::Arc;
use threadwright_host::Share;

use threadwright_host::Registry;

pub(crate) use candidate::proposed_for;
pub(crate) use card::show;
pub(crate) use command::on_adding;
pub(crate) use decision::{catch_up, forget, give_way};
pub(crate) use preparation::Preparation;

use crate::context::Core;
use crate::workspace::toolchains;

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    core.extensions.add(Arc::new(repair::GivesTool(core.clone())));
    registry.provide::<threadwright_jobs::Apps>(Arc::new(apps::Apps::new(core)));
    registry.on_start(core.alone(apps::clear_all));
    registry.command(command::command(core));
    registry.card_handler(decision::HANDLER, core.with(decision::on_settled));
    registry.task("coding.environments", core.alone(driver::drive));
    registry.task("coding.upstream_environments", core.alone(upstream::watch));
    registry.task("coding.toolchains", core.alone(toolchains::collect_hourly));
    registry.busy_while(core.alone(driver::is_busy));
}
