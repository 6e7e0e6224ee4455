//! The operator's registries, mirrors, certificates and upstream proxy.

use std::fs;

use threadwright_sandbox::{Backend, Command, RegistryCredential, Spec};

use crate::support::*;

pub fn all() -> Vec<libtest_mimic::Trial> {
    trials![
        default_registries_are_learnt_once_and_only_when_needed,
        mirrors_are_passed_in_without_their_credentials,
        maven_finds_the_proxy_and_its_registry,
        the_upstream_proxys_credentials_stay_outside,
        each_tool_gets_a_placeholder_for_a_token,
    ]
    .into()
}

async fn default_registries_are_learnt_once_and_only_when_needed() {
    let name = "default_registries_are_learnt_once_and_only_when_needed";
    let Some(home) = with_own_home(name, &[("PATH", "~/bin:/usr/bin:/bin")]) else { return };
    let mut servers = Vec::new();
    for tool in ["npm", "python3", "go", "cargo"] {
        let server = Server::start().await;
        let url = format!("http://localhost:{}/", server.port);
        plant(home.join("bin").join(tool), &format!("#!/bin/sh\npwd >> ~/asked; echo {url}"), 0o755);
        plant(
            home.join(".cargo/registry/index/index.example.test-1a/config.json"),
            &format!(r#"{{"dl":"{url}"}}"#),
            0o644,
        );
        servers.push(server);
    }
    for (setting, is_on) in [("network.registries = false", false), ("", true)] {
        let (sandboxes, keeper) = (sandboxes(Backend::Bubblewrap, setting), Keeper::denying());
        let folder = Folder::new();
        let sandbox = sandboxes.start(folder.spec().network(keeper.clone())).await.unwrap();
        assert!(works(&sandbox, "true").await && !home.join("asked").exists());
        for server in &servers {
            let answer =
                via_proxy(&sandbox, &format!("GET http://localhost:{}/ HTTP/1.1\r\n\r\n", server.port)).await;
            assert_eq!(answer.ends_with("served"), is_on, "{answer}");
        }
        assert_eq!(keeper.heard.lock().is_empty(), is_on);
    }
    assert_eq!(fs::read_to_string(home.join("asked")).unwrap(), "/\n/\n/\n");
}

/// The upstream proxy is a stand-in, which shows where Maven wanted to go.
async fn maven_finds_the_proxy_and_its_registry() {
    let upstream = Server::start().await;
    let keeper = Keeper::denying();
    let folder = Folder::new();
    let sandboxes =
        sandboxes(Backend::Bubblewrap, &format!("network.proxy = 'http://127.0.0.1:{}'", upstream.port));
    let sandbox = sandboxes.start(folder.spec().network(keeper.clone())).await.unwrap();
    // The stand-in speaks no TLS.
    let maven = sandbox.spawn(Command::bash("mvn --batch-mode no:such:1:goal >&2")).await.unwrap();
    // Two Java machines start first, which on a busy machine takes longer than `until` waits.
    let connected = async {
        while !upstream.received().starts_with("CONNECT") {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        biased;
        () = connected => {}
        _ = maven.wait() => assert!(upstream.received().starts_with("CONNECT"), "{}", maven.stderr().text()),
    }
    assert_eq!(*keeper.heard.lock(), [""; 0]);
}

async fn mirrors_are_passed_in_without_their_credentials() {
    let env = [("SSL_CERT_FILE", "~/ca.pem"), ("GOPROXY", "https://u:canary@go.example.test,direct")];
    let Some(home) = with_own_home("mirrors_are_passed_in_without_their_credentials", &env) else { return };
    let local = Server::start().await;
    let npmrc = format!(
        "registry=http://localhost:{}/\n@acme:registry=https://u:canary@npm.example.test/\n\
         //npm.example.test/:_authToken=canary\n",
        local.port
    );
    plant(home.join(".npmrc"), &npmrc, 0o600);
    let pip = "[global]\nindex-url = https://u:canary@pip.example.test/simple\n\
        extra-index-url =\n  https://a.test/s?t=canary\n";
    plant(home.join(".config/pip/pip.conf"), pip, 0o600);
    let cargo = "source.crates-io.replace-with = 'corp'\n\
                 registries.corp = { index = 'sparse+https://u:canary@cargo.example.test/i/', token = 'canary' }\n\
                 build.rustc-wrapper = 'canary'";
    plant(home.join(".cargo/config.toml"), cargo, 0o600);
    let block = |kind, text| format!("-----BEGIN {kind}-----\n{text}\n-----END {kind}-----\n");
    plant(
        home.join("ca.pem"),
        &(block("CERTIFICATE", "operatorsOwn") + &block("PRIVATE KEY", "canary")),
        0o644,
    );

    let folder = Folder::new();
    let sandbox =
        sandboxes(Backend::Bubblewrap, "").start(folder.spec().network(Keeper::denying())).await.unwrap();
    let seen = sh(
        &sandbox,
        "cd; env; cat .npmrc .config/pip/pip.conf .cargo/config.toml; \
         grep -e operators -e canary $SSL_CERT_FILE",
    )
    .await;
    for expected in [
        "GOPROXY=https://go.example.test/,direct\n",
        "@acme:registry=https://npm.example.test/\n",
        "index-url = https://pip.example.test/simple\nextra-index-url = https://a.test/s\n",
        "[registries.corp]\nindex = \"sparse+https://cargo.example.test/i/\"\n",
        "[source.crates-io]\nreplace-with = \"corp\"\n",
        "operatorsOwn",
    ] {
        assert!(seen.contains(expected), "{expected} is not in {seen}");
    }
    assert!(!seen.contains("canary"), "{seen}");
    let direct = format!(
        "exec 3<>/dev/tcp/localhost/{}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3",
        local.port
    );
    assert!(sh(&sandbox, &direct).await.ends_with("served"));
}

async fn the_upstream_proxys_credentials_stay_outside() {
    let (folder, upstream) = (Folder::new(), Server::start().await);
    let text = format!(
        "network = {{ registries = false, allow = ['pkg.example.test'], proxy = 'http://u:can%61ry@127.0.0.1:{}' }}",
        upstream.port
    );
    let spec = Spec::new(folder.path("state")).network(Keeper::denying());
    let sandbox = sandboxes(Backend::Bubblewrap, &text).start(spec).await.unwrap();
    for request in [&tunnel_to("pkg.example.test:443"), "GET http://pkg.example.test/x HTTP/1.1\r\n\r\n"] {
        assert!(via_proxy(&sandbox, request).await.ends_with("served"));
    }
    assert!(via_proxy(&sandbox, &tunnel_to("other.example.test:443")).await.starts_with("HTTP/1.1 403"));
    assert!(
        via_proxy(&sandbox, "TRACE http://pkg.example.test/ HTTP/1.1\r\n\r\n")
            .await
            .starts_with("HTTP/1.1 405")
    );
    let login = "Proxy-Authorization: Basic dTpjYW5hcnk=\r\n";
    let expected = format!(
        "CONNECT pkg.example.test:443 HTTP/1.1\r\nHost: pkg.example.test:443\r\n{login}\r\nGET /inner HTTP/1.1\r\n\r\n\
         GET http://pkg.example.test/x HTTP/1.1\r\nHost: pkg.example.test\r\n{login}Connection: close\r\n\r\n"
    );
    assert_eq!(upstream.received().replace("<closed>", ""), expected);
    assert!(!sh(&sandbox, "env").await.contains("u:can"));
}

async fn each_tool_gets_a_placeholder_for_a_token() {
    let env = [("PIP_INDEX_URL", "https://pkg.example.test/acme/simple")];
    let Some(home) = with_own_home("each_tool_gets_a_placeholder_for_a_token", &env) else { return };
    let cargo = "registries.ours.index = 'sparse+https://pkg.example.test/acme/cargo/'\n\
                 registries.theirs.index = 'sparse+https://pkg.example.test/acme-two/cargo/'";
    plant(home.join(".cargo/config.toml"), cargo, 0o600);
    let credential = RegistryCredential::new("https://pkg.example.test/acme", "s3/cret\n").unwrap();
    assert!(!format!("{credential:?}").contains("s3"));
    let folder = Folder::new();
    let spec =
        folder.spec().network(Keeper::denying()).registry_credential(credential.npm_scope("@acme").unwrap());
    let sandbox = sandboxes(Backend::Bubblewrap, "").start(spec).await.unwrap();
    for (file, expected) in [
        (
            ".npmrc",
            "//pkg.example.test/acme/:_authToken=\"added-by-the-host\"\n@acme:registry=https://pkg.example.test/acme",
        ),
        (".netrc", "machine pkg.example.test login __token__ password added-by-the-host"),
        (
            ".config/pip/pip.conf",
            "index-url = https://%5F%5Ftoken%5F%5F:added%2Dby%2Dthe%2Dhost@pkg.example.test/acme/simple",
        ),
        (".cargo/credentials.toml", "[registries.ours]\ntoken = \"added-by-the-host\""),
    ] {
        let text = sh(&sandbox, &format!("stat -c %a ~/{file}; cat ~/{file}")).await;
        assert!(text.starts_with("600\n") && text.contains(expected) && !text.contains("theirs"), "{text}");
    }
    assert!(RegistryCredential::new("https://pkg.example.test", "a\nregistry=b").is_err());
    assert!(RegistryCredential::new("pkg.example.test", "a").is_err());
}
