//! Nothing outlives its sandbox, and a sandbox outlives nothing but its host.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use threadwright_sandbox::{Backend, Command, Ended, Error, Spec};

use crate::support::*;

pub fn all() -> Vec<libtest_mimic::Trial> {
    let both = trials![both:
        stop_returns_when_every_process_is_gone,
        dropping_a_sandbox_ends_it,
        everything_dies_with_a_killed_host,
        sandboxes_start_after_the_program_is_replaced,
        a_sandbox_outlives_the_thread_that_started_it,
    ];
    both.into_iter().chain(trials![a_host_killed_early_leaves_nothing, a_dead_helper_is_reported]).collect()
}

/// Three sleepers, which hide as well as they can.
fn daemons(sleeper: &Sleeper) -> String {
    format!("{0} & (setsid {0} &); (trap '' TERM HUP; nohup {0} &) >/dev/null 2>&1", sleeper.command())
}

/// `--host BACKEND STATE SCRIPT`: says "up", waits for its input to end, runs the script in a sandbox, and waits.
pub fn play_host_if_asked() {
    let args: Vec<String> = std::env::args().collect();
    let [_, role, backend, state, script] = &args[..] else { return };
    if role != "--host" {
        return;
    }
    let backend = if backend == "None" { Backend::None } else { Backend::Bubblewrap };
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        println!("up");
        std::io::stdin().lines().count();
        let sandbox = sandboxes(backend, "").start(Spec::new(state)).await.unwrap();
        sh(&sandbox, script).await;
        tokio::time::sleep(PATIENCE).await;
    });
    std::process::exit(1);
}

fn host(program: impl AsRef<Path>, backend: Backend, folder: &Folder, script: &str) -> Child {
    let mut command = std::process::Command::new(program.as_ref());
    command.args(["--host", &format!("{backend:?}")]).arg(folder.path("state")).arg(script);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

fn kill(mut host: Child) {
    host.kill().unwrap();
    host.wait().unwrap();
}

async fn stop_returns_when_every_process_is_gone(backend: Backend) {
    let ((_folder, sandbox), sleeper) = (plain(backend).await, Sleeper::new());
    sh(&sandbox, &daemons(&sleeper)).await;
    let stop = async {
        until("all four run", || sleeper.count() == 4).await;
        sandbox.stop().await;
        assert_eq!(sleeper.count(), 0);
    };
    let (running, ()) = tokio::join!(sandbox.run(Command::bash(sleeper.command())), stop);
    assert!(matches!(running, Err(Error::Ended(Ended::Stopped))));
    assert!(matches!(sandbox.read_file("x", 1).await, Err(Error::Ended(Ended::Stopped))));
    sandbox.stop().await;
    assert_eq!(sandbox.ended().await, Ended::Stopped);
}

async fn dropping_a_sandbox_ends_it(backend: Backend) {
    let ((_folder, sandbox), sleeper) = (plain(backend).await, Sleeper::new());
    sh(&sandbox, &daemons(&sleeper)).await;
    until("all three run", || sleeper.count() == 3).await;
    drop(sandbox);
    until("they are gone", || sleeper.count() == 0).await;
}

async fn everything_dies_with_a_killed_host(backend: Backend) {
    let (folder, sleeper) = (Folder::new(), Sleeper::new());
    let mut host = host("/proc/self/exe", backend, &folder, &daemons(&sleeper));
    drop(host.stdin.take());
    until("all three run", || sleeper.count() == 3).await;
    kill(host);
    until("they are gone", || sleeper.count() == 0).await;
}

async fn a_host_killed_early_leaves_nothing() {
    let folder = Folder::new();
    for delay in 0..30 {
        let mut host = host("/proc/self/exe", Backend::Bubblewrap, &folder, "true");
        drop(host.stdin.take());
        std::thread::sleep(Duration::from_millis(delay));
        kill(host);
    }
    // Bubblewrap's arguments name the state folder, and it waits for the helper.
    let state = folder.path("state").display().to_string();
    let names_state = |process: fs::DirEntry| {
        fs::read_to_string(process.path().join("cmdline")).is_ok_and(|line| line.contains(&state))
    };
    until("no bubblewrap is left", || !fs::read_dir("/proc").unwrap().flatten().any(names_state)).await;
}

async fn sandboxes_start_after_the_program_is_replaced(backend: Backend) {
    let (folder, sleeper) = (Folder::new(), Sleeper::new());
    let program = folder.path("program");
    // Copied by another process, so that no child of this one inherits a descriptor that writes to it.
    succeed(std::process::Command::new("cp").arg(format!("/proc/{}/exe", std::process::id())).arg(&program));
    let mut host = host(&program, backend, &folder, &sleeper.command());
    fs::rename(plant(folder.path("new"), "#!/bin/false", 0o755), &program).unwrap();
    drop(host.stdin.take());
    until("the command runs", || sleeper.count() == 1).await;
    kill(host);
}

async fn a_sandbox_outlives_the_thread_that_started_it(backend: Backend) {
    let runtime = tokio::runtime::Handle::current();
    let thread = std::thread::spawn(move || runtime.block_on(plain(backend)));
    until("the thread has ended", || thread.is_finished()).await;
    let (_folder, sandbox) = thread.join().unwrap();
    assert_eq!(sh(&sandbox, "sleep 0.1; echo alive").await, "alive");
}

async fn a_dead_helper_is_reported() {
    let (_folder, sandbox) = plain(Backend::None).await;
    let error = sandbox.run(Command::bash("kill -KILL $PPID")).await.unwrap_err();
    assert!(matches!(error, Error::Ended(Ended::HelperDied(_))), "{error}");
    assert_eq!(sandbox.ended().await.to_string(), "The sandbox ended unexpectedly: its helper exited");
}
