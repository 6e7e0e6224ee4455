//! What a repository's sandboxes are given: the network, variables, files, services, ports and limits.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

const FETCH: &str = "curl -sS http://files.example.test/";

/// Answers every request with `served`. As an upstream proxy it keeps the tests on loopback.
pub async fn server() -> (u16, Arc<AtomicUsize>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, requests) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
    let count = Arc::clone(&requests);
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") && stream.read_buf(&mut head).await.unwrap() > 0 {}
            count.fetch_add(1, Ordering::SeqCst);
            stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nserved\n").await.unwrap();
        }
    });
    (port, requests)
}

async fn behind_a_proxy(more: &str) -> (World, Chat, Arc<AtomicUsize>) {
    let (port, requests) = server().await;
    let config =
        format!("[sandbox.network]\nregistries = false\nproxy = \"http://127.0.0.1:{port}\"\n{more}");
    let (world, chat) = World::with_app(&config).await;
    (world, chat, requests)
}

#[tokio::test]
async fn a_new_host_raises_one_card_and_a_decline_reaches_the_worker() {
    let (world, mut chat, requests) = behind_a_proxy("").await;
    let script = world
        .model
        .script("Fetch")
        .bash(&format!("for n in 1 2 3; do {FETCH} & done; wait"))
        .bash(FETCH)
        .say("No.");
    chat.start_task("Fetch").await;
    let card = chat.card("network").await;
    assert_snapshot!(card, @"
    Job 1: Allow this host?
    The sandbox wants to connect to `files.example.test`. Read only lets it download. With uploads, it could send anything in the workspace.
    Its last step:
        $ for n in 1 2 3; do curl -sS http://files.example.test/ & done; wait
    Card 1, open until <date>
    [Read only] [Read only, always for this repository] [With uploads, for this job] [With uploads, always for this repository] [With uploads, always everywhere] [Decline]
    ");
    chat.answer_with(&card, "decline", Some("Not that one")).await;
    chat.ended(1).await.assert_has("connect to files.example.test (declined by local)");
    assert_snapshot!(script.user_texts()[1], @"From the host: connections to files.example.test are blocked. A person declined it. Their reason: Not that one. Do not retry or work around it.");
    assert_eq!((chat.seen("card").len(), requests.load(Ordering::SeqCst)), (1, 0));
}

#[tokio::test]
async fn a_host_is_allowed_for_a_job_a_repository_or_everywhere() {
    let (world, mut chat, _) = behind_a_proxy("").await;
    world.remote("acme/other", "main").push("Begin", &[]);
    world.remote("acme/third", "main").push("Begin", &[]);
    chat.ok("repo_add", json!({ "source": "acme/other" })).await;
    chat.ok("repo_add", json!({ "source": "acme/third" })).await;
    let steps = [
        (APP, Some("approve")),
        (APP, Some("allow_repo")),
        (APP, None),
        ("acme/other", Some("allow_everywhere")),
        ("acme/third", None),
    ];
    for (repo, answer) in steps {
        let job =
            chat.ok("repo_run", json!({ "repo": repo, "command": format!("{FETCH}; {FETCH}") })).await.job();
        if let Some(choice) = answer {
            let card = chat.card("network").await;
            chat.answer(&card, choice).await;
        }
        chat.ended(job).await.assert_has("served\n    served");
    }
    assert_snapshot!(chat.run("network_list", json!({})).await, @"
    `files.example.test` everywhere, with uploads
    `files.example.test` for acme/app, with uploads
    ");
    chat.ok("network_forget", json!({ "host": "files.example.test" })).await;
    chat.start_command(FETCH).await;
    chat.card("network").await;
}

#[tokio::test]
async fn read_only_lets_downloads_in_and_nothing_out() {
    let (_world, mut chat, requests) = behind_a_proxy("[policy.risks]\nexternal = \"allow\"").await;
    let upload = format!("{FETCH} -X PUT");
    for (job, answer) in [(1, Some("read")), (2, Some("read_repo")), (3, None)] {
        chat.start_command(&format!("{FETCH}; {upload}; {FETCH}")).await;
        if let Some(choice) = answer {
            let card = chat.card("network").await;
            chat.answer(&card, choice).await;
        }
        chat.ended(job)
            .await
            .assert_has("served\n    This sandbox may only download from files.example.test.")
            .assert_has("upload to files.example.test (it is read only)");
    }
    assert_eq!(requests.load(Ordering::SeqCst), 6);
    assert_snapshot!(chat.run("network_list", json!({})).await, @"`files.example.test` for acme/app, read only");

    chat.ok("network_forget", json!({ "host": "files.example.test" })).await;
    chat.start_command(&upload).await;
    let card = chat.card("network").await;
    assert_snapshot!(card, @"
    Job 4: Allow this host?
    The sandbox wants to connect to `files.example.test`, and not just to download. A yes lets it upload anything in the workspace.
    Its last step:
        $ curl -sS http://files.example.test/ -X PUT
    Card 3, open until <date>
    [This job] [Always for this repository] [Always everywhere] [Decline]
    ");
    chat.answer(&card, "approve").await;
    chat.ended(4).await.assert_has("served");
}

#[tokio::test]
async fn no_answer_opens_the_hosts_own_ports() {
    let (port, requests) = server().await;
    let (_world, mut chat) = World::with_app("[sandbox.network]\nregistries = false\nproxy = \"\"").await;
    let url = format!("http://localhost:{port}/");
    chat.start_command(&format!("curl -sf {url} || curl -sf --noproxy '' {url}")).await;
    let next = chat.wait("card|message", |_| true).await;
    if next["event"] == "card" {
        chat.answer(&next, "approve").await;
    }
    let ended = if next["event"] == "card" { chat.ended(1).await } else { next };
    ended.assert_state("failed").assert_has("a private address");
    assert_eq!(requests.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn setup_worker_and_checks_all_get_what_config_gives_without_a_card() {
    let (port, _) = server().await;
    let has_all = "test $MODE = ci && grep -q TOKEN .env && test -e /tmp/up && curl -sf localhost:5000";
    let config = format!(
        r#"[coding.repos."acme/app"]
        setup = "{has_all}"
        checks = ["{has_all}"]
        env = {{ MODE = "ci" }}
        files = {{ ".env" = "private/app.env" }}
        services = [{{ run = "touch /tmp/up; sleep 600", ready = "test -e /tmp/up" }}]
        forward = {{ api = {{ to = "127.0.0.1:{port}", port = 5000 }} }}"#
    );
    let world = World::new(&config).await;
    world.write("private/app.env", "API_TOKEN=private-0badc0ffee\n");
    let mut chat = world.chat_with_app().await;
    let ended = chat
        .command(&format!("{has_all} && cat .env && touch one && git add -f .env one && git commit -qm All"))
        .await;
    ended
        .assert_has("Checks passed")
        .assert_has("API_TOKEN=[redacted]")
        .assert_has("A configured private file was committed");
    chat.progress(1, "Given to the worker: .env, MODE, the port api.").await;
    let report = chat.report(1).await;
    chat.ship(&report).await;
    assert_eq!(world.app.git(&["log", "--format=", "--name-only", "-1"]), "one");
    assert_eq!((world.app.subjects().len(), chat.seen("card").len()), (2, 0));
}

#[tokio::test]
async fn a_failing_setup_or_service_is_named_with_its_output() {
    for (config, words) in [
        ("setup = \"echo no such package; exit 1\"", "`setup` failed"),
        (
            "services = [{ run = \"echo no such package; exit 1\", ready = \"false\" }]",
            "ended before it was ready",
        ),
    ] {
        let (_world, mut chat) = World::with_app(&format!("[coding.repos.\"acme/app\"]\n{config}")).await;
        chat.command("true")
            .await
            .assert_state("failed")
            .assert_has(words)
            .assert_has("\n    no such package");
    }
}

#[tokio::test]
async fn a_job_that_passes_a_limit_is_stopped_by_name_and_others_go_on() {
    let limits = "[sandbox.limits]\nmemory = \"200MiB\"\nprocesses = 50\ndisk = \"30MiB\"\noutput = \"5MiB\"";
    let (_world, mut chat) = World::with_app(limits).await;
    let cases = [
        ("perl -e '$x = q(x) x 400e6; sleep 600'", "limits.memory"),
        ("for n in $(seq 80); do sleep 600 & done; wait", "limits.processes"),
        ("for n in $(seq 8); do head -c 10M /dev/urandom > /tmp/$n; done; sleep 600", "limits.disk"),
        ("yes", "limits.output"),
    ];
    for (command, key) in cases {
        chat.command(&format!("touch kept; {command}"))
            .await
            .assert_state("failed")
            .assert_has(key)
            .assert_has("1 commit");
    }
    chat.command("true").await.assert_state("done");
}

/// This matters when the bot is root, whose sandboxes are another user's.
#[tokio::test]
async fn under_a_strict_umask_a_job_reads_the_mirror_and_other_users_do_not() {
    let world = World::new("").await;
    std::fs::create_dir(world.path("data")).unwrap();
    let strictly = ["-c", "umask 077; exec \"$0\" chat --json", env!("CARGO_BIN_EXE_threadwright")];
    let mut chat = Chat::start(world.command_of("/bin/sh".as_ref(), &strictly)).await;
    chat.ok("repo_add", json!({ "source": APP })).await;
    world.app.push("Move on", &[("new.txt", "fetched later")]);
    let report = chat.reported("cp new.txt greeting.txt").await;
    chat.ship(&report).await;
    assert_eq!(world.app.file("greeting.txt"), "fetched later");
    let is_closed = |name: &&str| world.path(name).metadata().unwrap().mode() & 0o077 == 0;
    assert!(["data", "data/shelf"].iter().any(is_closed));
}

/// The stand-in proxy plays the far end, so nothing is sent to the address.
#[tokio::test]
async fn a_yes_to_a_private_address_is_acted_on() {
    let (_world, mut chat, _) = behind_a_proxy("").await;
    chat.start_command("curl -sS http://198.51.100.7/").await;
    let card = chat.card("network").await;
    card.assert_has("in a private network, so an owner must decide");
    chat.answer(&card, "approve").await;
    chat.ended(1).await.assert_has("served");
    assert_eq!(chat.seen("card").len(), 1);
}
