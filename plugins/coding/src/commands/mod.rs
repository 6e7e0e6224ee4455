//! The plugin's commands, all for owners unless config says otherwise. `repo_push` is in [`crate::push`].

mod ask;
mod control;
mod diff;
mod jobs;
mod pulls;
mod repos;
mod request;
mod review;
mod settings;
mod start;

use threadwright_host::{Command, Registry};

pub(crate) use start::{admit, store_new};

use crate::access::Right;
use crate::core::Core;

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    let groups = [
        repos::commands,
        start::commands,
        ask::commands,
        request::commands,
        jobs::commands,
        control::commands,
        review::commands,
        diff::commands,
        settings::commands,
    ];
    groups.into_iter().flat_map(|commands| commands(core)).for_each(|command| registry.command(command));
    pulls::register(core, registry);
    registry.hold_rule(request::RULE, core.with(request::hold));
    registry.hold_rule(repos::REMOVAL_RULE, core.with(repos::hold_removal));
    registry.hold_rule(control::DISCARD_RULE, core.with(control::hold_discard));
}

/// Lets a repository's config say who may use a command.
fn guarded(core: &Core, right: Right, command: Command) -> Command {
    command.access(core.with(move |core, call| right.decide(core, call)))
}
