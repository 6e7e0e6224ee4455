//! Remotes over HTTP and ssh: those that work, want a login, fail or hang.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use threadwright_shelf::{Error, PushError, PushOutcome, Shelf, Source};

use crate::server::{Forge, Silent};
use crate::support::{World, assert_matches, eventually, succeeded};

/// Short, for commands that can only hang.
const STALL: Duration = Duration::from_millis(500);

#[tokio::test]
async fn the_operators_credential_helper_is_used() {
    let world = World::new();
    let (remote, forge) = (world.empty_remote("acme/app", "trunk"), Forge::start(&world).await);
    forge.require_login(&world);

    let repo = world.mirror(&forge.app()).await;
    for id in ["first", "second"] {
        let job = world.job(&repo, id).await;
        job.work.commit(id, "1");
        let request = job.request().await;
        assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::Pushed);
        assert_eq!((remote.bare.sha("trunk"), request.destination), (request.sha, forge.app()));
    }
}

#[tokio::test]
async fn credentials_in_a_rewrite_work_and_are_never_shown() {
    let world = World::new();
    let (_remote, forge) = (world.remote("acme/app"), Forge::start(&world).await);
    forge.state().needs_login = true;
    world.configure(&format!("url.{}.insteadOf", forge.url_with_login()), &forge.url);

    let job = world.job(&world.mirror(&forge.app()).await, "1").await;
    let request = job.change().await;
    assert_eq!(request.destination, forge.app());
    forge.state().status = Some(403);
    assert_matches!(job.host.push(&request).await, Err(PushError::Failed(Error::Auth(words))) if !words.contains("s3cret"));
    forge.state().status = None;
    assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::Pushed);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn git_never_asks_for_a_password() {
    let world = World::new();
    let (_remote, forge) = (world.remote("acme/app"), Forge::start(&world).await);
    forge.state().needs_login = true;
    let asked = world.root.join("asked");
    let askpass = world.folder("bin").script("askpass", &format!("touch '{}'; echo wrong", asked.display()));
    world.configure("core.askPass", &askpass);
    let options = world.options().env("GIT_ASKPASS", &askpass).env("SSH_ASKPASS", &askpass);
    let shelf = world.shelf_with(options.env("GIT_TERMINAL_PROMPT", "1")).await;

    let result = world.add(&shelf, &forge.app()).await;
    assert_matches!(result, Err(Error::Auth(words)) if words.contains("terminal prompts disabled"));
    assert!(!asked.exists() && world.on_shelf().is_empty());

    assert!(!world.folder("home").succeeds(&format!("ls-remote {}", forge.app())));
    assert!(asked.exists(), "plain git asks");
}

#[tokio::test]
async fn missing_failing_and_unreachable_remotes_are_told_apart() {
    let world = World::new();
    let (shelf, forge) = (world.shelf().await, Forge::start(&world).await);
    assert_matches!(world.add(&shelf, &forge.app()).await, Err(Error::NotFound(_)));
    forge.state().status = Some(503);
    assert_matches!(world.add(&shelf, &forge.app()).await, Err(Error::Unreachable(_)));

    // Bound but not listening, so the port is the test's own and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = format!("http://{}/acme/app", socket.local_addr().unwrap());
    assert_matches!(world.add(&shelf, &closed).await, Err(Error::Unreachable(_)));
    assert_eq!(world.on_shelf(), [""; 0]);
}

#[tokio::test]
async fn a_hanging_remote_is_given_up_on() {
    let world = World::new();
    let silent = Silent::start().await;
    let shelf = world.shelf_with(world.options().stall_timeout(STALL)).await;
    assert_matches!(world.add(&shelf, &silent.url).await, Err(Error::TimedOut { action: "ls-remote", .. }));
    eventually("git has hung up", || silent.waiting() == 0).await;
    assert_eq!(world.on_shelf(), [""; 0]);
}

#[tokio::test]
async fn a_remote_that_chatters_for_ever_meets_the_overall_limit() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let limit = Duration::from_secs(10);
    let shelf = world.shelf_with(world.options().overall_timeout(limit)).await;
    let repo = world.add(&shelf, remote.bare.text()).await.unwrap();
    world.before_git("trap '' TERM; while echo busy >&2; do sleep 0.1; done");
    assert_matches!(repo.fetch().await, Err(Error::TimedOut { after, .. }) if after >= limit);
}

#[tokio::test]
async fn a_dropped_add_ends_git_and_leaves_nothing() {
    let world = World::new();
    let (shelf, silent) = (world.shelf().await, Silent::start().await);
    tokio::select! {
        result = world.add(&shelf, &silent.url) => panic!("the add ended: {result:?}"),
        () = eventually("git has connected", || silent.waiting() == 1) => {}
    }
    eventually("git has hung up", || silent.waiting() == 0).await;
    assert_eq!(world.on_shelf(), [""; 0]);
}

#[tokio::test]
async fn git_does_not_outlive_a_killed_host() {
    if let Some(root) = World::parent() {
        let source = Source::parse(&fs::read_to_string(root.join("url")).unwrap(), "", &root).unwrap();
        let result = Shelf::open(root.join("shelf")).await.unwrap().add(&source, None, |_| {}).await;
        panic!("the add ended: {result:?}");
    }
    let (world, silent) = (World::new(), Silent::start().await);
    fs::write(world.root.join("url"), &silent.url).unwrap();
    let mut host =
        tokio::process::Command::from(world.own_process("network::git_does_not_outlive_a_killed_host"));
    let mut host = host.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    eventually("git has connected", || silent.waiting() == 1).await;
    host.kill().await.unwrap();
    eventually("git has hung up", || silent.waiting() == 0).await;

    assert_eq!(world.on_shelf().len(), 1);
    assert!(world.shelf().await.list().is_empty());
    assert_eq!(world.on_shelf(), [""; 0]);
}

#[tokio::test]
async fn a_lost_reply_is_an_unknown_outcome_that_can_be_settled() {
    let world = World::new();
    let (_remote, forge) = (world.remote("acme/app"), Forge::start(&world).await);
    let job = world.job(&world.mirror(&forge.app()).await, "1").await;
    let request = job.change().await;
    forge.state().loses_push_reply = true;
    assert_matches!(job.host.push(&request).await, Err(PushError::UnknownOutcome(_)));
    assert!(job.host.landed("main", request.sha).await.unwrap());
    assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::AlreadyThere);
    assert_eq!(forge.state().events, ["push"]);
}

/// In a process of its own, which has no ssh command in its environment. A script stands in for ssh.
#[tokio::test]
async fn ssh_runs_in_batch_mode_unless_the_operator_has_a_command() {
    let world = World::new();
    if World::parent().is_none() {
        let mut child =
            world.own_process("network::ssh_runs_in_batch_mode_unless_the_operator_has_a_command");
        return assert!(succeeded(child.output().unwrap()).contains("1 passed"));
    }
    let (remote, bin) = (world.remote("acme/app"), world.folder("bin"));
    let (log, forge) = (world.root.join("ssh.log"), world.root.join("forge"));
    let (log_name, forge) = (log.display(), forge.display());
    bin.script(
        "ssh",
        &format!("echo \"$*\" >>'{log_name}'; for last; do :; done; cd '{forge}'; exec sh -c \"$last\""),
    );

    let repo = world.mirror("git@forge.test:acme/app.git").await;
    let job = world.job(&repo, "1").await;
    let request = job.change().await;
    job.host.push(&request).await.unwrap();
    assert_eq!(
        (remote.bare.sha("main"), &*request.destination),
        (request.sha, "git@forge.test:acme/app.git")
    );
    let calls = fs::read_to_string(&log).unwrap();
    assert!(calls.lines().all(|call| call.starts_with("-o BatchMode=yes ")), "{calls}");

    world.configure("core.sshCommand", bin.path.join("own-ssh"));
    let repo = world.shelf().await.get("acme/app").unwrap();
    bin.script("own-ssh", "echo 'Host key verification failed.' >&2; exit 255");
    assert_matches!(repo.fetch().await, Err(Error::HostKey(_)));
    bin.script("own-ssh", "echo 'git@forge.test: Permission denied (publickey).' >&2; exit 255");
    assert_matches!(repo.fetch().await, Err(Error::Auth(_)));
}

#[tokio::test]
async fn callers_that_wait_together_share_an_outage_and_a_later_one_tries_again() {
    let world = World::new();
    let (remote, forge) = (world.remote("acme/app"), Forge::start(&world).await);
    let repo = world.mirror(&forge.app()).await;
    let log = world.log_git();
    forge.state().status = Some(503);
    let results = tokio::join!(repo.fetch(), repo.fetch(), repo.fetch(), repo.fetch());
    for result in <[_; 4]>::from(results) {
        assert_matches!(result, Err(Error::Unreachable(_)));
    }
    assert_eq!(log().len(), 2, "one attempt for the first caller, and one for all who came during it");

    forge.state().status = None;
    assert_eq!(repo.fetch().await.unwrap().tip, Some(remote.bare.sha("main")));
}
