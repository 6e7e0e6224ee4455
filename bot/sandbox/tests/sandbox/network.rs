//! The egress proxy and forwarded ports.

use std::sync::Arc;

use threadwright_sandbox::{Backend, Command, Decision, Sandbox};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

pub fn all() -> Vec<libtest_mimic::Trial> {
    let both = trials![both: a_listed_host_is_reached_without_asking];
    let others = trials![
        a_connection_waits_for_the_answer_as_long_as_its_client,
        connections_to_one_host_share_a_question,
        no_answer_opens_a_local_address,
        a_private_address_is_asked_about_as_one,
        a_plain_connection_carries_one_request,
        bad_requests_get_a_reason,
        connections_beyond_the_limit_wait_their_turn,
        a_forwarded_port_needs_no_proxy,
    ];
    both.into_iter().chain(others).collect()
}

async fn online(backend: Backend, settings: &str, keeper: &Arc<Keeper>) -> (Folder, Sandbox) {
    let (folder, text) = (Folder::new(), format!("[network]\nregistries = false\nproxy = ''\n{settings}"));
    let sandbox = sandboxes(backend, &text).start(folder.spec().network(keeper.clone())).await.unwrap();
    (folder, sandbox)
}

async fn a_listed_host_is_reached_without_asking(backend: Backend) {
    let listed = Server::start().await;
    let keeper = Keeper::denying();
    let (_folder, sandbox) =
        online(backend, &format!("allow = ['localhost:{}']", listed.port), &keeper).await;
    let answer = via_proxy(&sandbox, &tunnel_to(&format!("localhost:{}", listed.port))).await;
    assert!(
        answer.starts_with("HTTP/1.1 200 Connection established") && answer.ends_with("served"),
        "{answer}"
    );
    assert!(keeper.heard.lock().is_empty());

    let answer = via_proxy(&sandbox, &tunnel_to("Files.Example.Test.:443")).await;
    assert!(
        answer.starts_with("HTTP/1.1 403 An owner said no.\r\n") && answer.ends_with("said no.\n"),
        "{answer}"
    );
    assert_eq!(*keeper.heard.lock(), ["asked files.example.test:443", "done"]);
    assert_eq!(sh(&sandbox, "echo $no_proxy $CARGO_HTTP_TIMEOUT").await, "localhost,127.0.0.1,::1 86400");
}

async fn a_connection_waits_for_the_answer_as_long_as_its_client() {
    let keeper = Keeper::new(Decision::Deny("No.\r\nX-Extra: 1".into()), 0);
    let (_folder, sandbox) = online(Backend::Bubblewrap, "", &keeper).await;
    let request = String::from("CONNECT files.example.test:443 HTTP/1.1\r\n\r\n");
    tokio::select! {
        answer = via_proxy(&sandbox, &request) => panic!("{answer}"),
        () = until("the gatekeeper is asked", || keeper.heard.lock().len() == 1) => {}
    }
    until("the question is withdrawn", || keeper.heard.lock().len() == 2).await;

    let answer_late = async {
        until("the gatekeeper is asked again", || keeper.heard.lock().len() == 3).await;
        keeper.open.add_permits(1);
    };
    let (answer, ()) = tokio::join!(via_proxy(&sandbox, &request), answer_late);
    assert!(answer.starts_with("HTTP/1.1 403 No.  X-Extra: 1\r\nContent-Type"), "{answer}");
}

async fn connections_to_one_host_share_a_question() {
    let keeper = Keeper::new(Decision::Deny("No.".into()), 0);
    let listed = Server::start().await;
    let allow = format!("allow = ['localhost:{}']", listed.port);
    let (_folder, sandbox) = online(Backend::Bubblewrap, &allow, &keeper).await;
    let script = r#"for n in {1..20}; do
          exec {fd}<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}; fds+=($fd)
          printf 'CONNECT files.example.test:443 HTTP/1.1\r\n\r\n' >&$fd
        done
        echo; read; first=${fds[0]}; exec {first}>&-; echo
        for fd in ${fds[@]:1}; do head -1 <&$fd; done"#;
    let mut clients = sandbox.spawn(Command::bash(script)).await.unwrap();
    let (mut stdin, mut stdout) = (clients.take_stdin().unwrap(), clients.take_stdout().unwrap());
    // Connections are taken in order, so one that has been served shows that those before it have arrived.
    let request = tunnel_to(&format!("localhost:{}", listed.port));
    stdout.read_u8().await.unwrap();
    assert!(via_proxy(&sandbox, &request).await.ends_with("served"));
    // The client that raised the question leaves, and the question stays for the others.
    stdin.write_all(b"\n").await.unwrap();
    stdout.read_u8().await.unwrap();
    assert!(via_proxy(&sandbox, &request).await.ends_with("served"));
    keeper.open.add_permits(1);
    let mut answers = String::new();
    stdout.read_to_string(&mut answers).await.unwrap();
    assert_eq!(answers, "HTTP/1.1 403 No.\r\n".repeat(19));
    assert_eq!(*keeper.heard.lock(), ["asked files.example.test:443", "done"]);
}

async fn no_answer_opens_a_local_address() {
    let (server, keeper) = (Server::start().await, Keeper::new(Decision::Allow, 1));
    let (_folder, sandbox) = online(Backend::Bubblewrap, "", &keeper).await;
    for host in ["localhost", "127.0.0.1", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let target = format!("{host}:{}", server.port);
        for request in [tunnel_to(&target), format!("GET http://{target}/ HTTP/1.1\r\n\r\n")] {
            let answer = via_proxy(&sandbox, &request).await;
            assert!(
                answer.starts_with("HTTP/1.1 403") && answer.contains("`sandbox.network.allow`"),
                "{answer}"
            );
        }
    }
    assert_eq!(server.received(), "");
    let count = |start: &str| keeper.heard.lock().iter().filter(|line| line.starts_with(start)).count();
    assert_eq!((count("asked"), count("refused")), (0, 8));
}

/// The upstream proxy is a stand-in that plays the far end too, so nothing is sent to the address.
async fn a_private_address_is_asked_about_as_one() {
    for (answer, expected) in [(Decision::Allow, "served"), (Decision::Deny("No.".into()), "No.\n")] {
        let upstream = Server::start().await;
        let keeper = Keeper::new(answer, 1);
        let folder = Folder::new();
        let settings = format!("[network]\nregistries = false\nproxy = 'http://127.0.0.1:{}'", upstream.port);
        let sandboxes = sandboxes(Backend::Bubblewrap, &settings);
        let sandbox = sandboxes.start(folder.spec().network(keeper.clone())).await.unwrap();
        let said = via_proxy(&sandbox, &tunnel_to("198.51.100.7:443")).await;
        assert!(said.ends_with(expected), "{said}");
        assert_eq!(upstream.received().is_empty(), expected != "served");
        let heard = keeper.heard.lock();
        assert!(
            !heard.is_empty() && heard.iter().all(|line| line == "asked privately 198.51.100.7"),
            "{heard:?}"
        );
    }
}

async fn a_plain_connection_carries_one_request() {
    for (framing, body) in
        [("Content-Length: 4", "body"), ("Transfer-Encoding: chunked", "4\r\nbody\r\n0\r\n\r\n")]
    {
        let server = Server::start().await;
        let host = format!("127.0.0.1:{}", server.port);
        let (_folder, sandbox) =
            online(Backend::Bubblewrap, &format!("allow = ['{host}']"), &Keeper::denying()).await;
        let request = format!(
            "POST http://{host}/a?b HTTP/1.1\r\nHost: other.test\r\nProxy-Connection: keep-alive\r\n{framing}\r\n\r\n\
             {body}GET http://{host}/second HTTP/1.1\r\n\r\n"
        );
        assert!(via_proxy(&sandbox, &request).await.ends_with("served"));
        until("the server has it all", || server.received().ends_with("<closed>")).await;
        let expected =
            format!("POST /a?b HTTP/1.1\r\nHost: {host}\r\n{framing}\r\nConnection: close\r\n\r\n{body}");
        assert_eq!(server.received(), format!("{expected}<closed>"));
    }
}

async fn bad_requests_get_a_reason() {
    let keeper = Keeper::denying();
    let (_folder, sandbox) = online(Backend::Bubblewrap, "", &keeper).await;
    let cases = [
        ("\u{1}\u{2} nonsense\r\n\r\n", "not an HTTP request"),
        ("GET / HTTP/1.1\r\n\r\n", "This is a proxy"),
        ("CONNECT example.test HTTP/1.1\r\n\r\n", "takes host:port"),
        ("PUT http://example.test/ HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "unclear"),
        (&"x".repeat(100_000), "too long"),
    ];
    for (request, expected) in cases {
        let answer = via_proxy(&sandbox, request).await;
        assert!(answer.starts_with("HTTP/1.1 400") && answer.contains(expected), "{answer}");
    }
    assert!(keeper.heard.lock().is_empty());
}

async fn connections_beyond_the_limit_wait_their_turn() {
    let keeper = Keeper::new(Decision::Deny("No.".into()), 0);
    let (_folder, sandbox) = online(Backend::Bubblewrap, "max_connections = 2", &keeper).await;
    let requests: Vec<_> = (0..12).map(|number| tunnel_to(&format!("{number}.example.test:443"))).collect();
    let release = async {
        until("two are waiting", || keeper.heard.lock().len() >= 2).await;
        sh(&sandbox, "sleep 0.3").await;
        assert_eq!(keeper.heard.lock().len(), 2);
        keeper.open.add_permits(1);
    };
    let all = futures::future::join_all(requests.iter().map(|request| via_proxy(&sandbox, request)));
    let (answers, ()) = tokio::join!(all, release);
    assert!(answers.iter().all(|answer| answer.starts_with("HTTP/1.1 403")), "{answers:?}");
}

async fn a_forwarded_port_needs_no_proxy() {
    let (folder, listener) = (Folder::new(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let spec = folder.spec().forward(5432, "127.0.0.1", listener.local_addr().unwrap().port());
    let sandbox = sandboxes(Backend::Bubblewrap, "").start(spec).await.unwrap();
    let serve = async { listener.accept().await.unwrap().0.write_all(&vec![7; 3_000_000]).await.unwrap() };
    let fetch = sandbox.run(Command::bash("wc -c </dev/tcp/localhost/5432; echo ${HTTPS_PROXY-unset}"));
    assert_eq!(tokio::join!(fetch, serve).0.unwrap().stdout.text(), "3000000\nunset\n");
}
