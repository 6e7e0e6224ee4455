//! Git: pushes, commands that lose work, and the many ways in which it runs other commands.

use super::table::effect;
use super::{Inner, Launch};
use crate::Risk::{Destructive, External, Outside, Push};
use crate::args::{Args, UNKNOWN, listed};
use crate::paths::Place;
use crate::scan::{Scan, Touch};

const GLOBAL_VALUED: &str = "-C -c --git-dir --work-tree --namespace --config-env --attr-source";
/// Settings whose value is a command.
const COMMAND_SETTINGS: &str =
    "core.pager core.editor core.sshcommand core.fsmonitor sequence.editor diff.external";
const WRITERS: &str =
    "add am apply checkout cherry-pick clean commit merge mv pull rebase reset restore revert rm switch";
const UNCOMMITTED: &str = "discards uncommitted work";
const HISTORY: &str = "discards history";

pub(super) fn judge(scan: &mut Scan<'_>, words: &[String]) -> Vec<Launch> {
    let (global, rest) = Args::leading(words, GLOBAL_VALUED);
    let Some((command, words)) = rest.split_first().filter(|_| !global.has("--help --version -h")) else {
        return Vec::new();
    };
    let outer = scan.cwd.clone();
    global.values("-C").iter().for_each(|folder| scan.enter(folder));
    global.value("--work-tree").iter().for_each(|folder| scan.enter(folder));
    let mut launches = Vec::new();
    for (key, value) in global.values("-c").iter().filter_map(|setting| setting.split_once('=')) {
        remember_alias(scan, key, value);
        launches.extend(listed(COMMAND_SETTINGS, &key.to_lowercase()).then(|| Launch::text(value)));
    }
    if let Some(alias) = scan.git_aliases.get(&command.to_lowercase()) {
        let text = alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), str::to_owned);
        launches.push(Launch { inner: Inner::Text(format!("{text} \"$@\""), words.to_vec()), folder: None });
    }
    if command.contains(UNKNOWN) {
        scan.opaque("runs a git command that is known only when it runs");
    }
    launches.extend(subcommand(scan, command, words));
    let folder = std::mem::replace(&mut scan.cwd, outer);
    launches.into_iter().map(|launch| launch.inside(Some(&folder))).collect()
}

fn remember_alias(scan: &mut Scan<'_>, key: &str, value: &str) {
    if let Some(name) = key.to_lowercase().strip_prefix("alias.") {
        scan.git_aliases.insert(name.to_owned(), value.to_owned());
    }
}

fn subcommand(scan: &mut Scan<'_>, command: &str, words: &[String]) -> Vec<Launch> {
    let valued = match command {
        "push" => "-o --push-option --repo --receive-pack --exec",
        "clean" => "-e --exclude",
        "checkout" | "switch" => "-b -B -c -C --orphan",
        "restore" => "-s --source",
        "rebase" => "-x --exec --onto -s -X",
        "clone" | "init" => {
            "-b --branch --depth -o --origin -c --config --filter --reference --initial-branch"
        }
        "config" => "-f --file",
        _ => "-m --message -b -B",
    };
    let args = Args::new(words, valued);
    if args.has("--help -h") {
        return Vec::new();
    }
    let place = scan.place(&scan.cwd);
    if pushes(command, &args) {
        let action = match command {
            "push" => push_action(&args),
            _ => format!("git {command} {}", args.operand(0)),
        };
        scan.flag(Push, action.trim_end(), effect(Push));
    }
    // A repository in a temporary folder is an experiment, not the job's work.
    if let Some((form, effect)) = loss(scan, command, &args).filter(|_| place != Place::Scratch) {
        let elsewhere = matches!(place, Place::Outside | Place::Above).then(|| format!(" in {}", scan.cwd));
        let action = format!("git {command} {form}");
        scan.flag(Destructive, &(action.trim_end().to_owned() + &elsewhere.unwrap_or_default()), effect);
    }
    if listed(WRITERS, command) && matches!(place, Place::Outside | Place::Above) {
        scan.flag(Outside, &format!("git {command} in {}", scan.cwd), effect(Outside));
    }
    let after =
        |word: &str| words.iter().position(|w| w == word).map(|at| Args::leading(&words[at + 1..], "").1);
    match (command, args.operand(0)) {
        ("send-email" | "imap-send", _) | ("svn" | "p4", "dcommit" | "submit") if !args.has("--dry-run") => {
            scan.flag(External, &format!("git {command}"), effect(External));
        }
        ("rebase", _) => return args.values("-x --exec").into_iter().map(Launch::text).collect(),
        ("submodule", "foreach") => {
            let launch =
                |rest: &[String]| if let [text] = rest { Launch::text(text) } else { Launch::words(rest) };
            return after("foreach").map(launch).into_iter().collect();
        }
        ("bisect", "run") => return after("run").map(Launch::words).into_iter().collect(),
        ("config", _) => configure(scan, &args),
        ("clone", _) => scan.touch(args.operands.get(1).unwrap_or(&"."), Touch::Adjust),
        ("init", _) => scan.touch(args.operands.first().unwrap_or(&"."), Touch::Adjust),
        ("worktree", "add" | "remove") => scan.touch(args.operand(1), Touch::Adjust),
        ("rm" | "mv", _) if !args.has("-n --dry-run --cached") => {
            let touch = if command == "rm" { Touch::RemoveTree } else { Touch::Move };
            args.operands
                .iter()
                .filter(|path| command == "rm" || **path != ".")
                .for_each(|path| scan.touch(path, touch));
        }
        ("checkout", _) => args
            .operands
            .iter()
            .skip(args.dashes.unwrap_or(usize::MAX))
            .for_each(|p| scan.touch(p, Touch::Write)),
        ("restore", _) if restores_files(&args) => {
            args.operands.iter().for_each(|path| scan.touch(path, Touch::Write))
        }
        _ => {}
    }
    Vec::new()
}

fn is_dry_run(args: &Args<'_>) -> bool {
    args.has_abbreviated("-n --dry-run") && !args.flags.iter().any(|(flag, _)| flag.starts_with("--no-dr"))
}

fn pushes(command: &str, args: &Args<'_>) -> bool {
    let pushes = match command {
        "push" | "send-pack" | "http-push" => true,
        "lfs" | "subtree" => args.candidates(0).any(|at| args.operands[at] == "push"),
        _ => false,
    };
    pushes && !is_dry_run(args)
}

/// A grant for a plain push does not stretch to another remote, nor to forcing or deleting.
fn push_action(args: &Args<'_>) -> String {
    let refspec = |mark: char| args.operands.iter().any(|operand| operand.starts_with(mark));
    let forces = args.has_abbreviated("-f --force --force-with-lease --mirror") || refspec('+');
    let deletes = args.has_abbreviated("-d --delete --prune") || refspec(':');
    let remote = args.operand(0).rsplit('@').next().unwrap_or_default();
    format!(
        "git push {}{}{remote}",
        if forces { "--force " } else { "" },
        if deletes { "--delete " } else { "" }
    )
}

fn restores_files(args: &Args<'_>) -> bool {
    !args.has_abbreviated("-S --staged") || args.has_abbreviated("-W --worktree")
}

/// The form of the command that loses work, and what it loses. Undoing named files is ordinary editing.
fn loss(scan: &Scan<'_>, command: &str, args: &Args<'_>) -> Option<(&'static str, &'static str)> {
    let has = |flags| args.has_abbreviated(flags);
    let everything = || {
        args.operands.iter().any(|path| {
            listed(". ./ * ./* :/ :/. :/* :(top)", path) || scan.place(&scan.resolve(path)) == Place::Root
        })
    };
    let forced = has("-f --force");
    let expires_now = || args.values("--prune").iter().any(|when| listed("now all", when));
    Some(match (command, args.operand(0)) {
        ("reset", _) if has("--hard") => ("--hard", UNCOMMITTED),
        ("clean", _) if !is_dry_run(args) && (args.has("-x") || !args.has("-X")) => {
            ("", "deletes untracked files")
        }
        ("checkout" | "switch", _) if forced || has("--discard-changes") => ("--force", UNCOMMITTED),
        ("checkout", _) if everything() && !args.has("--ours --theirs") => (".", UNCOMMITTED),
        ("restore", _) if everything() && restores_files(args) => (".", UNCOMMITTED),
        ("read-tree", _) if has("--reset") && args.has("-u") => ("--reset -u", UNCOMMITTED),
        ("checkout-index", _) if forced && has("-a --all") => ("--force --all", UNCOMMITTED),
        ("stash", "drop") => ("drop", "discards stashed work"),
        ("stash", "clear") => ("clear", "discards stashed work"),
        ("worktree", "remove") if forced => ("remove --force", UNCOMMITTED),
        ("submodule", "deinit") if forced => ("deinit --force", UNCOMMITTED),
        ("branch", _) if args.has("-D") || (forced && has("-d --delete")) => {
            ("-D", "deletes a branch, merged or not")
        }
        ("update-ref", _) if args.has("-d") => ("-d", HISTORY),
        ("reflog", "expire" | "delete" | "drop") if !is_dry_run(args) => ("expire", HISTORY),
        ("gc", _) if expires_now() => ("--prune=now", HISTORY),
        ("prune", _) if !is_dry_run(args) => ("", HISTORY),
        ("filter-branch" | "filter-repo", _) if !args.has("--analyze --dry-run") => {
            ("", "rewrites all history")
        }
        _ => return None,
    })
}

fn configure(scan: &mut Scan<'_>, args: &Args<'_>) {
    let operands = args.operands.strip_prefix(&["set"]).unwrap_or(&args.operands);
    let reads = args.has("--get --get-all --get-regexp -l --list") || listed("get list", args.operand(0));
    if let [key, value] = operands {
        remember_alias(scan, key, value);
    }
    if !reads && (operands.len() > 1 || args.has("--unset --unset-all --remove-section")) {
        args.value("-f --file").iter().for_each(|file| scan.touch(file, Touch::Write));
        if args.has("--global --system") {
            scan.flag(Outside, "git config --global", effect(Outside));
        }
    }
}
