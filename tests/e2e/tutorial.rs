//! Runs docs/tutorial.md from top to bottom.
//!
//! An `sh` block is run by the shell. The `console` blocks after it belong to its last command: a line that starts with
//! `> ` is typed in, and every line must be printed, in order. In those, `…` stands for anything.

use regex::Regex;
use scripted_model::Api;

use crate::support::*;

const PAGE: &str = include_str!("../../docs/tutorial.md");

/// The page as a shell script, and the lines that it shows.
fn read_page() -> (String, Vec<&'static str>) {
    let mut sessions: Vec<(&str, String)> = Vec::new();
    let mut shown = Vec::new();
    for block in PAGE.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => sessions.push((commands.trim_end(), String::new())),
            ("console", lines) => {
                let typed = lines.lines().filter_map(|line| line.strip_prefix("> "));
                sessions.last_mut().unwrap().1.extend(typed.map(|line| format!("{line}\n")));
                shown.extend(lines.lines());
            }
            (other, _) => panic!("a `{other}` block would not be run"),
        }
    }
    let script = sessions.iter().map(|(commands, typed)| format!("{commands} <<'TYPED'\n{typed}TYPED\n"));
    (script.collect(), shown)
}

#[tokio::test(flavor = "multi_thread")]
async fn its_commands_run_and_print_what_it_shows() {
    let world = World::new("").await;
    let test = "#!/bin/sh\n[ -n \"$(sh greet.sh)\" ] && echo 1 passed\n";
    world.app.push("Greet", &[("greet.sh", "echo Helo\n"), ("test.sh", test)]);
    git(&world.path("home"), &["clone", "-q", world.app.bare.to_str().unwrap(), "code/app"]);
    // The reader has no config. This one only puts the scripted model in the place of a hosted one.
    world.write("threadwright.toml", &format!("[models.default]\n{}", world.model.config(Api::OpenAi)));
    world.model.script("test of the connection").call("look_up", json!({ "name": "status" })).say("ready");
    world
        .model
        .script("Fix the typo")
        .edit("greet.sh", "Helo", "Hello")
        .bash("git commit -qam Hello")
        .say("Done.");

    let (script, shown) = read_page();
    let script = format!("exec 2>&1\nthreadwright() {{ {:?} \"$@\"; }}\n{script}", crate::program());
    let output =
        tokio::task::block_in_place(|| world.command_of("sh".as_ref(), &["-ec", &script]).output().unwrap());
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}");

    let mut unread = printed.lines();
    for line in shown {
        let pattern = Regex::new(&format!("^{}$", regex::escape(line).replace('…', ".*"))).unwrap();
        assert!(
            unread.any(|printed| pattern.is_match(printed)),
            "{line}\nis not in its place in:\n{printed}"
        );
    }
    assert_eq!(world.app.subjects(), ["Hello", "Greet", "Begin"]);
    assert_eq!(world.app.file("greet.sh"), "echo Hello");
}
