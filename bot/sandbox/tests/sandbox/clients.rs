//! Real package managers install from a private registry, behind an upstream proxy and an own authority.

use std::path::{Path, PathBuf};

use threadwright_sandbox::{Backend, RegistryCredential};

use crate::stand_in::{BASIC, BEARER, HOST, Registry, TOKEN};
use crate::support::*;
use crate::toolchains::{host_says, rust_root};

struct Client {
    name: &'static str,
    /// For publish.sh, and the folder of the index.
    kind: &'static str,
    /// What the registry wants in `Authorization`.
    login: &'static str,
    /// Installs `left` and prints what is in it, with any lock file.
    script: &'static str,
    /// The end of the package's path.
    package: &'static str,
}

const fn of_npm(name: &'static str, script: &'static str) -> Client {
    Client { name, kind: "npm", login: BEARER, script, package: ".tgz" }
}

const CLIENTS: [Client; 9] = [
    of_npm(
        "npm",
        r#"echo '{"name": "app", "version": "1.0.0"}' > package.json; npm install left; node -r left -e 0
           grep -q https://pkg.example.test/private/npm/left/-/left-1.0.0.tgz package-lock.json"#,
    ),
    of_npm("pnpm", "echo {} > package.json; pnpm add left; node -r left -e 0"),
    of_npm("yarn_1", "echo {} > package.json; yarn add left; node -r left -e 0; grep -q pkg.example.test yarn.lock"),
    of_npm("yarn_4", "echo {} > package.json; export YARN_ENABLE_TELEMETRY=0; yarn add left; yarn node -r left -e 0"),
    Client {
        name: "pip",
        kind: "pypi",
        login: BASIC,
        script: "python3 -m pip install --target . left; python3 -m left",
        package: ".whl",
    },
    Client {
        name: "uv",
        kind: "pypi",
        login: BASIC,
        script: "uv pip install --default-index https://pkg.example.test/private/pypi --target . left; python3 -m left",
        package: ".whl",
    },
    Client {
        name: "cargo",
        kind: "cargo",
        login: TOKEN,
        script: "cargo init --name app; echo 'left = \"1\"' >> Cargo.toml; cargo fetch
                 cat ~/.cargo/registry/src/*/left-1.0.0/src/lib.rs",
        package: "/download",
    },
    Client {
        name: "go",
        kind: "go",
        login: BASIC,
        script: "go mod init app; GOSUMDB=off go get example.test/left@v1.0.0; cat ~/go/pkg/mod/example.test/*/left.go",
        package: ".zip",
    },
    Client {
        name: "maven",
        kind: "maven",
        login: BASIC,
        script: "echo '<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId>
                   <parent><groupId>acme</groupId><artifactId>left</artifactId><version>1.0.0</version></parent>
                   <repositories><repository><id>central</id><url>https://pkg.example.test/private/maven</url>
                   </repository></repositories></project>' > pom.xml
                 JDK_JAVA_OPTIONS=-XX:TieredStopAtLevel=1 mvn --batch-mode --quiet --strict-checksums validate
                 grep -o '42 ' ~/.m2/repository/acme/left/1.0.0/left-1.0.0.pom",
        package: ".pom",
    },
];

pub fn all() -> Vec<libtest_mimic::Trial> {
    let test = |client: Client| {
        let name = format!("clients::{}", client.name);
        trial(name.clone(), move || installs_with_no_token_and_then_from_the_cache(name, client))
    };
    CLIENTS.map(test).into()
}

/// The real programs, since a version manager's shims find nothing from another home.
fn search_path(client: &Client) -> String {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/clients");
    let tools = tools.canonicalize().expect("tests/needs/clients.sh installs the package managers");
    let folders = [
        tools.join(if client.name == "yarn_4" { "yarn-4/bin" } else { "bin" }),
        rust_root().join("bin"),
        PathBuf::from(host_says("python3", &["-c", "import sys; print(sys.prefix)"]).unwrap()).join("bin"),
        host_says("node", &["-p", "path.dirname(process.execPath)"]).unwrap().into(),
    ];
    format!("{}:/usr/bin:/bin", std::env::join_paths(folders).unwrap().display())
}

/// As an operator has them, each tool with its own way to name the authority.
fn write_settings(home: &Path, kind: &str, index: &str) {
    let ca = home.join("ca.pem");
    let ca = ca.display();
    let (file, text) = match kind {
        "npm" => (".npmrc", format!("registry={index}\ncafile={ca}")),
        "cargo" => (
            ".cargo/config.toml",
            format!(
                "source.crates-io.replace-with = 'corp'\nregistries.corp.index = 'sparse+{index}'\nhttp.cainfo = '{ca}'"
            ),
        ),
        "pypi" => (".config/pip/pip.conf", format!("[global]\nindex-url = {index}\ncert = {ca}")),
        _ => (".config/go/env", format!("GOPROXY={index}")),
    };
    plant(home.join(file), &text, 0o600);
}

async fn installs_with_no_token_and_then_from_the_cache(test: String, client: Client) {
    let path = if std::env::var_os("TEST_HOME").is_some() { String::new() } else { search_path(&client) };
    let ca = if matches!(client.kind, "go" | "maven") { "~/ca.pem" } else { "" };
    let Some(home) = with_own_home(&test, &[("PATH", &path), ("SSL_CERT_FILE", ca)]) else { return };
    let registry = Registry::start(&home, client.login).await;
    let private = format!("https://{HOST}/private");
    let served = home.join("served/private");
    std::fs::create_dir_all(&served).unwrap();
    let publish = ["-c", include_str!("publish.sh"), "publish.sh", client.kind, &private];
    succeed(std::process::Command::new("bash").args(publish).current_dir(served));
    let index = format!("{private}/{}/", client.kind);
    write_settings(&home, client.kind, &index);

    let mut credential = RegistryCredential::new(&index, TOKEN).unwrap();
    if client.login == BASIC {
        credential = credential.username("__token__").unwrap();
    }
    let sandboxes = sandboxes(Backend::Bubblewrap, &registry.as_proxy());
    for downloads in [1, 0] {
        let folder = Folder::new();
        let keeper = Keeper::denying();
        let spec = folder.spec().network(keeper.clone()).registry_credential(credential.clone());
        let sandbox = sandboxes.start(spec).await.unwrap();
        let said = sh(&sandbox, &format!("set -e; {}", client.script)).await;
        assert!(said.ends_with("42"), "{said}");
        assert!(!works(&sandbox, &format!("env | grep -r -e {TOKEN} -e {} - ~ . /tmp", &BASIC[6..])).await);
        let requests = registry.take();
        let fetches =
            requests.iter().filter(|it| it.method == "GET" && it.uri.path().ends_with(client.package));
        assert_eq!(fetches.count(), downloads, "{requests:#?}");
        assert_eq!(*keeper.heard.lock(), [""; 0]);

        if client.name == "npm" && downloads == 0 {
            let said = sh(&sandbox, "! npm publish").await;
            assert!(said.contains("may only download from"), "{said}");
            assert!(registry.take().iter().all(|request| request.method == "GET"));
        }
    }
}
