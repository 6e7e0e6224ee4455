//! What passes to a host that may only be read, where a token goes, and what the cache keeps.

use std::path::PathBuf;
use std::sync::Arc;

use threadwright_sandbox::{Backend, Decision, RegistryCredential, Sandbox, Sandboxes};

use crate::stand_in::{BASIC, BEARER, HOST, Registry, TOKEN};
use crate::support::*;

pub fn all() -> Vec<libtest_mimic::Trial> {
    trials![
        a_registry_gives_and_takes_nothing,
        a_token_stays_outside_and_serves_only_reads,
        a_package_is_fetched_once_and_a_private_one_is_kept_apart,
    ]
    .into()
}

const ENV: &[(&str, &str)] =
    &[("SSL_CERT_FILE", "~/ca.pem"), ("npm_config_registry", "https://pkg.example.test/")];

async fn registry(test: &str) -> Option<(PathBuf, Registry)> {
    let home = with_own_home(test, ENV)?;
    for file in ["index", "left-1.0.0.tgz", "private/index", "private/left-1.0.0.tgz"] {
        plant(home.join("served").join(file), file, 0o644);
    }
    let registry = Registry::start(&home, BEARER).await;
    Some((home, registry))
}

async fn start(
    sandboxes: &Sandboxes,
    keeper: &Arc<Keeper>,
    token: Option<(&str, &str)>,
) -> (Folder, Sandbox) {
    let folder = Folder::new();
    let mut spec = folder.spec().network(keeper.clone());
    if let Some((prefix, token)) = token {
        spec = spec.registry_credential(RegistryCredential::new(prefix, token).unwrap());
    }
    let sandbox = sandboxes.start(spec).await.unwrap();
    (folder, sandbox)
}

/// The status and the body. `$R` is the registry.
async fn curl(sandbox: &Sandbox, arguments: &str) -> String {
    let script = format!(
        "R=https://{HOST}; : >~/body; curl -sS -o ~/body -w '%{{http_code}} ' {arguments}; cat ~/body"
    );
    sh(sandbox, &script).await
}

async fn a_registry_gives_and_takes_nothing() {
    let Some((home, registry)) = registry("a_registry_gives_and_takes_nothing").await else { return };
    let keeper = Keeper::new(Decision::ReadOnly, 1);
    let (_folder, sandbox) =
        start(&sandboxes(Backend::Bubblewrap, &registry.as_proxy()), &keeper, None).await;
    let asked_about = format!("http://{HOST}");
    let ways = ["--http2 $R", "--http1.1 $R", &asked_about, &format!("--proxytunnel {asked_about}")];
    for way in ways {
        assert_eq!(
            curl(&sandbox, &format!("-H 'X-HTTP-Method-Override: PUT' {way}/index")).await,
            "200 index"
        );
        let passed = registry.take();
        assert!(passed.len() == 1 && !passed[0].headers.contains_key("x-http-method-override"), "{passed:?}");
        for upload in ["-d code", "-T /bin/bash", "-X DELETE", "-X GET -d code", "-X TRACE", "-X get"] {
            let said = curl(&sandbox, &format!("{upload} {way}/index")).await;
            assert!(
                said.starts_with("403 This sandbox may only") || said.starts_with("405"),
                "{upload} {way}: {said}"
            );
        }
        for path in ["git-upload-pack", "git-receive-pack"] {
            assert!(curl(&sandbox, &format!("-d 0008code {way}/app.git/{path}")).await.starts_with("403"));
        }
        let said = curl(&sandbox, &format!("-H 'Host: other.example.test' {way}/index")).await;
        assert!(said.starts_with("421 This connection is to pkg.example.test"), "{way}: {said}");
        assert_eq!(registry.take_lines(), [""; 0]);
    }
    assert!(keeper.heard.lock().contains(&format!("refused an upload to {HOST}:443")));
    assert!(!keeper.heard.lock().contains(&format!("asked {HOST}:443")));

    // The server's certificate is not for this name, and a client that does not care changes nothing.
    let said = curl(&sandbox, "--insecure https://other.example.test/index").await;
    assert!(
        said.starts_with("502 Cannot reach other.example.test") && said.contains("certificate"),
        "{said}"
    );
    assert_eq!(registry.take_lines(), [""; 0]);

    let make =
        "git init -q app && git -C app -c user.name=a -c user.email=a@a commit -qm Fetched --allow-empty
                git clone -q --bare app served/app.git";
    succeed(std::process::Command::new("bash").args(["-c", make]).current_dir(home));
    for version in [0, 2] {
        let clone =
            format!("git -c protocol.version={version} clone -q --depth 1 https://{HOST}/app.git {version}");
        assert_eq!(sh(&sandbox, &format!("{clone} && git -C {version} log --format=%s")).await, "Fetched");
    }

    let allowed = format!("{}network.allow = ['{HOST}']", registry.as_proxy());
    let (_folder, sandbox) = start(&sandboxes(Backend::Bubblewrap, &allowed), &keeper, None).await;
    assert_eq!(curl(&sandbox, "-d code $R/index").await, "201 took code");
}

async fn a_token_stays_outside_and_serves_only_reads() {
    let Some((_, registry)) = registry("a_token_stays_outside_and_serves_only_reads").await else { return };
    let keeper = Keeper::denying();
    let local = format!("localhost:{}", registry.port);
    let origins = [format!("https://{HOST}"), format!("https://{local}"), format!("http://{local}")];
    for (origin, allow) in
        origins.iter().map(|origin| (origin, "")).chain([(&origins[0], "'*.example.test'")])
    {
        let sandboxes =
            sandboxes(Backend::Bubblewrap, &format!("{}network.allow = [{allow}]", registry.as_proxy()));
        let (_folder, sandbox) =
            start(&sandboxes, &keeper, Some((&format!("{origin}/private"), TOKEN))).await;
        assert_eq!(curl(&sandbox, &format!("{origin}/private/index")).await, "200 private/index");
        assert_eq!(curl(&sandbox, &format!("--netrc {origin}/private/index")).await, "401");
        assert_eq!(curl(&sandbox, &format!("--netrc {origin}/index")).await, "200 index");
        assert_eq!(curl(&sandbox, &format!("--path-as-is {origin}/private/../index")).await, "200 index");
        let with = |login| format!("GET /private/index {login}");
        assert_eq!(registry.take_lines(), [&with(BEARER), &with(BASIC), "GET /index", "GET /index"]);

        let upload = curl(&sandbox, &format!("--netrc -d code {origin}/private/index")).await;
        let (status, passed) =
            if allow.is_empty() { ("403", vec![]) } else { ("401", vec!["POST /private/index"]) };
        assert!(upload.starts_with(status), "{upload}");
        assert_eq!(registry.take_lines(), passed);

        for path in ["echo", "echo-1.0.0.tgz"] {
            let said =
                curl(&sandbox, &format!("--include --compressed --range 0-9 {origin}/private/{path}")).await;
            assert!(said.ends_with("Bearer *****************") && !said.contains("canary"), "{said}");
        }
        for request in registry.take() {
            assert!(!request.headers.contains_key("range"));
            assert_eq!(request.headers["accept-encoding"], "identity");
        }
        assert!(!works(&sandbox, "env | grep -r canary - ~ /etc/threadwright").await);
    }
}

async fn a_package_is_fetched_once_and_a_private_one_is_kept_apart() {
    let test = "a_package_is_fetched_once_and_a_private_one_is_kept_apart";
    let Some((_, registry)) = registry(test).await else { return };
    let keeper = Keeper::denying();
    // With one request at a time, the next would wait for ever on one that had not ended.
    let sandboxes =
        sandboxes(Backend::Bubblewrap, &format!("{}network.max_connections = 1", registry.as_proxy()));
    let prefix = format!("https://{HOST}/private");
    let (_folder, public) = start(&sandboxes, &keeper, None).await;
    let (_folder, private) = start(&sandboxes, &keeper, Some((&prefix, TOKEN))).await;
    let (_folder, other) = start(&sandboxes, &keeper, Some((&prefix, "another-token"))).await;
    let own_login = format!("-H 'Authorization: {BEARER}' $R/private/left-1.0.0.tgz");
    let steps = [
        (&public, "$R/index", "200 index", 1),
        (&public, "$R/index", "200 index", 1),
        (&public, "$R/left-1.0.0.tgz", "200 left-1.0.0.tgz", 1),
        (&public, "$R/left-1.0.0.tgz", "200 left-1.0.0.tgz", 0),
        (&public, "$R/missing-1.0.0.tgz", "404", 1),
        (&public, "$R/missing-1.0.0.tgz", "404", 1),
        (&private, "$R/private/left-1.0.0.tgz", "200 private/left-1.0.0.tgz", 1),
        (&private, "$R/private/left-1.0.0.tgz", "200 private/left-1.0.0.tgz", 0),
        (&public, &own_login, "200 private/left-1.0.0.tgz", 1),
        (&public, "$R/private/left-1.0.0.tgz", "401", 1),
        (&other, "$R/private/left-1.0.0.tgz", "401", 1),
    ];
    for (step, (sandbox, arguments, expected, requests)) in steps.into_iter().enumerate() {
        assert_eq!(
            (curl(sandbox, arguments).await.as_str(), registry.take().len()),
            (expected, requests),
            "{step}"
        );
    }
}
