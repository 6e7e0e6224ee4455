//! `threadwright demo`, for a person who has a config and git settings that it must leave alone.

use std::fs;
use std::process::Stdio;

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;

const TASK: &str = "repo_task demo/shop Fix the price\n";

async fn person() -> World {
    let mut world = World::new("").await;
    world.write("threadwright.toml", "This would not load.");
    let hook = world.write("hooks/pre-receive", "#!/bin/sh\nexit 1\n");
    world.write("home/.gitconfig", &format!("[core]\nhooksPath = {:?}\n", hook.parent().unwrap()));
    fs::create_dir(world.path("tmp")).unwrap();
    for (name, path) in [("TMPDIR", world.path("tmp")), ("GIT_DIR", world.app.bare.clone())] {
        world.env.push((name.into(), path.display().to_string()));
    }
    world
}

fn assert_nothing_is_left(world: &World) {
    let names =
        |folder| Vec::from_iter(fs::read_dir(world.path(folder)).unwrap().map(|it| it.unwrap().file_name()));
    assert_eq!(names("tmp"), [""; 0]);
    assert_eq!(names("home"), [".gitconfig"]);
    assert!(!world.path("data").exists());
    assert_eq!(world.app.subjects(), ["Begin"]);
}

/// Without the job's progress, of which the terminal may skip any version.
fn conversation(world: &World, typed: &str) -> String {
    let said = world.printed(&["demo"], typed);
    let progress = Regex::new(r"(?m)^(· #job-1 .*\n(  .*\n)*|! #job-1 waiting\n)").unwrap();
    let folder = Regex::new(r"threadwright-demo-\w+").unwrap();
    folder.replace_all(&progress.replace_all(&said, ""), "<demo>").into_owned()
}

#[tokio::test]
async fn it_leads_from_a_task_to_a_push_and_leaves_nothing_behind() {
    let world = person().await;
    assert_snapshot!(conversation(&world, &format!("{TASK}y\nb3\nexit\n")), @"
    Threadwright demo
    The worker here replays a recording: no model is called. The sandbox, the cards, the checks and the push are real.
    It all happens in a temporary folder, which is removed when you leave with `exit`.

    Step 1 of 4: the task
    `demo/shop` has a bug: it prints 1205 cents as $12.5. To send a worker to fix it, type:

      `repo_task demo/shop Fix the price`
    > repo_task demo/shop Fix the price
    • Job 1 on demo/shop is under way: #job-1
    ! #job-1 Job 1: Run this?
      │ git clean -fdx
      `git clean` deletes untracked files.
      Card 1, open until <date>
      [y1] Approve   [n1] Decline   [b2] Allow for the rest of the job
      Type a key, then any reason or written answer, then Enter.
    • Step 2 of 4: a card
      A worker asks before anything risky, on a card like the one above. Nothing runs until you answer.
      Type `y` to approve, or `n` to decline. Here it only deletes a test's output, so either is fine.
    > y
    ✓ #job-1 Job 1: Run this?
      Approved by @local.
    ✓ #job-1 Checks passed, nothing flagged · job 1 · demo/shop
      Fix the price
      Push lands it on `main`.

      Checks passed
      ✓ `sh test.sh` exit code 0, <time>
      3 pass.
      ✓ New; failed before, passes now: `cents below ten`
      1 commit, 2 files, +2 -1
      │ <short> Print cents with two digits
      │ M price.sh +1 -1
      │ M test.sh +1 -0
      The worker's own summary
      > Cents below ten lost their leading zero. `price.sh` now prints two digits, and a new test covers that.
      Commit `<sha>` on `<short>`
      To `main` at `<world>/tmp/<demo>/shop.git`
      Used: <tokens>
      [a1] job-1.diff (a1 shows it, a1 PATH saves it)
      [b3] Push   [b4] Diff   [b5] Request changes   [b6] Discard
    • Step 3 of 4: the report
      The bot did not take the worker's word. It ran the tests itself on a clean checkout, and then ran the new test
      on the old code, where it failed. Nothing is pushed yet. (The tokens are what a model would have used.)
      Type the diff's key, such as `a1`, to read it. Then type the key before Push, such as `b3`.
    > b3
    • #job-1 Checks passed, nothing flagged · job 1 · demo/shop
      It has landed.
    ✓ #job-1 Pushed: job 1 · demo/shop
      `main` is now at `<sha>` (1 commit, 2 files, +2 -1).
      Approved by @local.
    • Step 4 of 4: the push
      Exactly the reported commit has landed. This is `git log` on the remote:
      │ <short> Print cents with two digits
      │ <short> Print prices
      Type `exit` to leave.
    > exit
    The demo's folder is removed. For a repository of your own, run `threadwright chat`.
    ");
    assert_nothing_is_left(&world);
}

#[tokio::test]
async fn a_person_may_decline_and_stray_and_the_input_may_end() {
    let world = person().await;
    let said = conversation(&world, &format!("repo_add acme/app\n{TASK}n\nwho are you\n"));
    for words in [
        "✗ The demo has a recording of one task only",
        "Declined by @local",
        "failed before, passes now",
        "The demo has no model",
        "The demo's folder is removed",
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
    assert!(!said.contains("Step 4"), "{said}");
    assert_nothing_is_left(&world);
}

#[tokio::test]
async fn an_interrupt_while_a_job_waits_in_its_sandbox_leaves_nothing_behind() {
    let world = person().await;
    let mut command = tokio::process::Command::from(world.command(&["demo"]));
    let mut demo = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut keyboard = demo.stdin.take().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines();
    let interrupt = async {
        keyboard.write_all(TASK.as_bytes()).await.unwrap();
        while !lines.next_line().await.unwrap().unwrap().contains("Step 2") {}
        assert_ne!(fs::read_dir(world.path("tmp")).unwrap().count(), 0);
        kill_process(Pid::from_raw(demo.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
        demo.wait().await.unwrap()
    };
    assert!(tokio::time::timeout(patience(), interrupt).await.unwrap().success());
    assert_nothing_is_left(&world);
    assert_eq!(processes_with(world.path("tmp").to_str().unwrap()), 0);
}
