//! The operator's real cargo, npm and Python, inside.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use threadwright_sandbox::{Backend, Command, RegistryCredential};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::support::*;

const MIRROR: &str = "mirror.example.test";

/// Programs, each with a script that prints 42 if it works.
const WORKING: [(&str, &str); 4] = [
    ("python3", "python3 -c 'import multiprocessing as m, ssl; m.Lock(); print(6 * 7)'"),
    // After anything called `install`, pyenv tries to write to its shims.
    ("pip3", "pip3 install --help >/dev/null && echo 42"),
    ("npm", r#"echo '{"scripts": {"test": "node -p 6*7"}}' > package.json && npm --offline -s test"#),
    (
        "rustup",
        r#"echo "toolchain.channel = '1.1.0'" > rust-toolchain.toml
           said=$(cargo --version 2>&1) || [[ $said != *1.1.0*"is not installed"* ]] || echo 42"#,
    ),
];

/// A package manager, a script that makes it fetch, and the request that must reach the mirror.
struct Fetch {
    program: &'static str,
    script: &'static str,
    path: &'static str,
    login: &'static str,
}

const FETCHES: [Fetch; 3] = [
    Fetch {
        program: "cargo",
        script: "cargo new -q app; cd app; echo 'thing = \"1\"' >> Cargo.toml; cargo fetch",
        path: "/cargo/",
        login: "s3cret",
    },
    Fetch { program: "npm", script: "npm install thing", path: "/npm/thing", login: "Bearer s3cret" },
    Fetch {
        program: "pip3",
        script: "pip3 download thing",
        path: "/pip/thing/",
        login: "Basic X190b2tlbl9fOnMzY3JldA==",
    },
];

/// A test of a program that this user does not have is reported as ignored.
pub fn all() -> Vec<libtest_mimic::Trial> {
    let mut all = Vec::from(trials![toolchains_work]);
    for (program, script) in WORKING {
        let test = trial(format!("toolchains_work::{program}"), move || prints_42(script));
        all.push(test.with_ignored_flag(!is_installed(program)));
    }
    for fetch in FETCHES {
        let is_missing = !is_installed(fetch.program);
        let name = format!("package_managers_log_in_to_a_private_mirror_behind_a_proxy::{}", fetch.program);
        all.push(trial(name.clone(), move || logs_in(name, fetch)).with_ignored_flag(is_missing));
    }
    all
}

fn host_says(program: &str, args: &[&str]) -> Option<String> {
    let output = std::process::Command::new(program).args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

fn rust_root() -> PathBuf {
    host_says("rustc", &["--print", "sysroot"]).unwrap().into()
}

/// The folder of Rust's programs, where any user can reach it, which in root's home they cannot.
pub fn rust_for_everyone(folder: &Folder) -> PathBuf {
    let (root, copy) = (rust_root(), folder.path(""));
    if root.starts_with("/usr") {
        return root.join("bin");
    }
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o755)).unwrap();
    let script = r#"cp -al bin lib "$0" 2>/dev/null || cp -af bin lib "$0""#;
    succeed(std::process::Command::new("sh").args(["-c", script]).arg(&copy).current_dir(root));
    copy.join("bin")
}

async fn toolchains_work() {
    let (_folder, sandbox) = plain(Backend::Bubblewrap).await;
    let rust = "cargo new -q app && cd app && cargo fmt --check && cargo run -q";
    assert_eq!(sh(&sandbox, rust).await, "Hello, world!");
    // Renaming a folder is what fails in an overlay.
    sh(&sandbox, "cd app && git add . && git commit -qm one && git mv src moved").await;
    assert_eq!(sh(&sandbox, "echo a b | awk '{print $2}'; whoami").await, "b\nworker");
}

async fn prints_42(script: &str) {
    let (_folder, sandbox) = plain(Backend::Bubblewrap).await;
    assert_eq!(sh(&sandbox, script).await, "42");
}

async fn logs_in(test: String, Fetch { script, path: asked_for, login, .. }: Fetch) {
    // The real programs, since a version manager's shims find nothing from another home.
    let python = host_says("python3", &["-c", "import sys; print(sys.prefix)"]).unwrap_or_default();
    let node = host_says("node", &["-p", "path.dirname(process.execPath)"]).unwrap_or_default();
    let path = format!("{}/bin:{python}/bin:{node}:/usr/bin:/bin", rust_root().display());
    let Some(home) = with_own_home(&test, &[("PATH", &path)]) else { return };

    let ca = home.join("ca.pem");
    let (port, requests) = mirror_behind_a_proxy(&ca).await;
    let ca = ca.display();
    plant(home.join(".npmrc"), &format!("registry=https://{MIRROR}/npm/\ncafile={ca}"), 0o600);
    let pip = format!("[global]\nindex-url = https://{MIRROR}/pip/\ncert = {ca}");
    plant(home.join(".config/pip/pip.conf"), &pip, 0o600);
    let cargo = format!(
        "source.crates-io.replace-with = 'corp'\nregistries.corp.index = 'sparse+https://{MIRROR}/cargo/'\n\
         http.cainfo = '{ca}'"
    );
    plant(home.join(".cargo/config.toml"), &cargo, 0o600);

    let (folder, keeper) = (Folder::new(), Keeper::denying());
    let credential = RegistryCredential::new(&format!("https://{MIRROR}"), "s3cret").unwrap();
    let spec = folder.spec().network(keeper.clone()).registry_credential(credential);
    let settings = format!("network.proxy = 'http://127.0.0.1:{port}'");
    let sandbox = sandboxes(Backend::Bubblewrap, &settings).start(spec).await.unwrap();
    let output = sandbox.run(Command::bash(script).merge_output()).await.unwrap();
    let requests = requests.lock();
    let logged_in = |head: &String| head.starts_with(&format!("GET {asked_for}")) && head.contains(login);
    assert!(requests.iter().any(logged_in), "{script}: {output:?} after {requests:#?}");
    assert_eq!(*keeper.heard.lock(), [""; 0]);
}

/// Plays an upstream proxy and, at the far end of each tunnel, an empty registry that wants a login. Writes the
/// certificate of its own authority to `ca`, and returns its port and the requests that came through.
async fn mirror_behind_a_proxy(ca: &Path) -> (u16, Arc<Mutex<Vec<String>>>) {
    let tls = tls_for_mirror(ca);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, requests) = (listener.local_addr().unwrap().port(), Arc::<Mutex<Vec<String>>>::default());
    let heard = requests.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut stream, tls, heard) = (BufReader::new(stream), tls.clone(), heard.clone());
            tokio::spawn(async move {
                read_head(&mut stream).await?;
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                let mut stream = BufReader::new(tls.accept(stream).await?);
                let head = read_head(&mut stream).await?;
                let status = if head.to_lowercase().contains("\nauthorization:") { 404 } else { 401 };
                heard.lock().push(head);
                let answer =
                    format!("HTTP/1.1 {status} No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
                stream.write_all(answer.as_bytes()).await?;
                stream.shutdown().await
            });
        }
    });
    (port, requests)
}

async fn read_head(mut stream: impl AsyncBufRead + Unpin) -> std::io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
    Ok(head)
}

fn tls_for_mirror(ca: &Path) -> tokio_rustls::TlsAcceptor {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![rcgen::KeyUsagePurpose::KeyCertSign];
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    plant(ca, &authority.pem(), 0o644);
    let (mut mirror, key) =
        (CertificateParams::new([MIRROR.to_owned()]).unwrap(), KeyPair::generate().unwrap());
    mirror.use_authority_key_identifier_extension = true;
    let chain = vec![mirror.signed_by(&key, &authority).unwrap().der().clone()];
    #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    Arc::new(config.unwrap()).into()
}
