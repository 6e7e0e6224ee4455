//! What people type: commands, all for owners unless config says otherwise, and plain messages.

mod ask;
mod board;
mod control;
mod diff;
mod findings;
mod import;
mod issues;
mod jobs;
mod listen;
mod order;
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
        board::commands,
        control::commands,
        review::commands,
        findings::commands,
        import::commands,
        order::commands,
        diff::commands,
        settings::commands,
    ];
    for command in groups.into_iter().flat_map(|commands| commands(core)) {
        let is_about_repos =
            ["repo_add", "repo_list", "repo_remove", "repo_checks"].contains(&command.name());
        let topic = match command.name().starts_with("job_") {
            true => "jobs",
            false if is_about_repos => "repositories",
            false => "tasks",
        };
        registry.command(command.under(topic));
    }
    registry.task("coding.boards", core.alone(board::keep_up));
    pulls::register(core, registry);
    issues::register(core, registry);
    registry.listener(core.with(listen::listen));
    registry.plain_messages(core.with(listen::takes_plain_message));
    registry.hold_rule(request::RULE, core.with(request::hold));
    registry.hold_rule(repos::REMOVAL_RULE, core.with(repos::hold_removal));
    registry.hold_rule(control::DISCARD_RULE, core.with(control::hold_discard));
}
