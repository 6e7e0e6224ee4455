//! What people type: commands, all for owners unless config says otherwise, and plain messages.

mod ask;
mod control;
mod diff;
mod jobs;
mod listen;
mod pulls;
mod repos;
mod request;
mod review;
mod settings;
mod start;

use threadwright_host::Registry;
use threadwright_host::Share;

use crate::context::Core;
use crate::context::access::guarded;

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
    registry.listener(core.with(listen::listen));
    registry.plain_messages(core.with(listen::takes_plain_message));
    registry.hold_rule(request::RULE, core.with(request::hold));
    registry.hold_rule(repos::REMOVAL_RULE, core.with(repos::hold_removal));
    registry.hold_rule(control::DISCARD_RULE, core.with(control::hold_discard));
}
