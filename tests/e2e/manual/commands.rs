//! The generated part of `docs/reference/commands.md`.

use std::collections::BTreeMap;

use threadwright::host::{Arg, ArgKind, Command};
use threadwright::reference::{command_line, unstarted_host};
use threadwright_discord::EVERYDAY_COMMANDS;

use super::fields::row;

/// Config without which some commands do not exist, and what the page calls it.
const OPTIONAL_PARTS: [(&str, &str); 2] =
    [("[web]", "[web]\n"), ("[mcp.NAME]", "[mcp.some]\ncommand = ['true']\n")];
/// An argument that so many commands share is explained once.
const SHARED_FROM: usize = 4;

pub fn page() -> String {
    let whole_config: String = OPTIONAL_PARTS.map(|(_, config)| config).concat();
    let host = unstarted_host(&whole_config, &[]).unwrap();
    let hosts_without = OPTIONAL_PARTS
        .map(|(name, config)| (name, unstarted_host(&whole_config.replace(config, ""), &[]).unwrap()));
    let mut topics = BTreeMap::<&str, Vec<&Command>>::new();
    let mut uses = BTreeMap::<String, usize>::new();
    for command in host.commands() {
        topics.entry(command.topic()).or_default().push(command);
        command.args().iter().for_each(|arg| *uses.entry(explain(arg)).or_default() += 1);
    }
    uses.retain(|_, count| *count >= SHARED_FROM);

    let mut page = "\n## Common arguments\n\n".to_owned();
    page.extend(uses.keys().map(|arg| format!("- {arg}\n")));
    for (topic, commands) in topics {
        let heading = topic[..1].to_uppercase() + &topic[1..];
        page += &format!("\n## {heading}\n\n| Command | Tier | Does |\n|---|---|---|\n");
        for command in commands {
            let slash = if EVERYDAY_COMMANDS.contains(&command.name()) { "/" } else { "" };
            let mut does = command.description().to_owned();
            for (part, _) in hosts_without.iter().filter(|(_, host)| host.command(command.name()).is_none()) {
                does += &format!(" (needs `{part}` in the config)");
            }
            let own_args = command.args().iter().map(explain).filter(|arg| !uses.contains_key(arg));
            does.extend(own_args.map(|arg| format!("<br>{arg}")));
            page += &row(&[&format!("`{slash}{}`", command.usage()), &command.tier().to_string(), &does]);
        }
    }
    page + &command_line_section()
}

fn explain(arg: &Arg) -> String {
    let kind = match arg.kind() {
        ArgKind::LongText => " (long text)",
        ArgKind::Integer => " (number)",
        ArgKind::Flag => " (yes or no)",
        ArgKind::Json => " (JSON)",
        _ => "",
    };
    format!("`{}`{kind}: {}", arg.name(), arg.description())
}

fn command_line_section() -> String {
    let program = command_line();
    let mut section = "\n## The command line\n\nEach of these takes:\n\n".to_owned();
    section.extend(program.get_arguments().map(|option| format!("- {}\n", explain_option(option))));
    section + "\n| `threadwright …` | Does |\n|---|---|\n" + &subcommand_rows("", &program)
}

fn subcommand_rows(prefix: &str, parent: &clap::Command) -> String {
    let mut rows = String::new();
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let words = format!("{prefix}{}", command.get_name());
        if command.has_subcommands() {
            rows += &subcommand_rows(&format!("{words} "), command);
            continue;
        }
        let mut does = command.get_about().unwrap().to_string();
        let options = command.get_arguments().filter(|option| !option.is_hide_set());
        does.extend(options.map(|option| format!("<br>{}", explain_option(option))));
        rows += &row(&[&format!("`{words}`"), &does]);
    }
    rows
}

fn explain_option(option: &clap::Arg) -> String {
    let mut words: Vec<_> = option.get_long().map(|name| format!("--{name}")).into_iter().collect();
    let mut help = option.get_help().unwrap().to_string();
    if option.get_action().takes_values() {
        words.extend(option.get_value_names().into_iter().flatten().map(ToString::to_string));
        let values: Vec<_> =
            option.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        if !values.is_empty() {
            help += &format!(" ({})", values.join(", "));
        }
    }
    format!("`{}`: {help}", words.join(" "))
}
