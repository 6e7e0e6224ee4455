//! What the tests share.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use libtest_mimic::Trial;
use parking_lot::Mutex;
use tempfile::TempDir;
use threadwright_sandbox::{
    Backend, Command, Decision, Gatekeeper, Need, Sandbox, SandboxConfig, Sandboxes, Spec,
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

pub const PATIENCE: Duration = Duration::from_secs(60);
const TEST_DEADLINE: Duration = Duration::from_secs(600);

pub fn trial<F: Future<Output = ()>>(name: String, test: impl FnOnce() -> F + Send + 'static) -> Trial {
    Trial::test(name, || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(runtime.block_on(async { tokio::time::timeout(TEST_DEADLINE, test()).await })?)
    })
}

pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub fn succeed(command: &mut std::process::Command) {
    let output = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && !stdout.contains(" 0 passed"), "{stdout}{stderr}");
    eprint!("{stderr}");
    for skipped in stdout.lines().filter(|line| line.ends_with("... ignored")) {
        eprintln!("{skipped}");
    }
}

/// For a test of what the host takes from its environment: runs the test again in a process whose home is a new
/// folder and whose variables are `env`, with `~` for that folder. Returns the folder in that process only.
pub fn with_own_home(test: &str, env: &[(&str, &str)]) -> Option<PathBuf> {
    if let Some(home) = std::env::var_os("TEST_HOME") {
        return Some(home.into());
    }
    let folder = Folder::new();
    let home = folder.path("operator");
    fs::create_dir(&home).unwrap();
    let mut again = std::process::Command::new("/proc/self/exe");
    again.args(["--exact", test]).env_clear().env("PATH", "/usr/bin:/bin");
    again.env("HOME", &home).env("TEST_HOME", &home);
    succeed(again.envs(env.iter().map(|(name, value)| (name, value.replace('~', home.to_str().unwrap())))));
    None
}

pub fn plant(path: impl AsRef<Path>, text: &str, mode: u32) -> PathBuf {
    let path = path.as_ref();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    path.to_owned()
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn spec(&self) -> Spec {
        Spec::new(self.path("state"))
    }
}

pub fn config(backend: Backend, text: &str) -> SandboxConfig {
    let mut config: SandboxConfig = toml::from_str(text).unwrap();
    config.backend = backend;
    config
}

pub fn sandboxes(backend: Backend, text: &str) -> Sandboxes {
    Sandboxes::new(config(backend, text), None::<PathBuf>, tempfile::tempdir().unwrap())
}

pub async fn plain(backend: Backend) -> (Folder, Sandbox) {
    let folder = Folder::new();
    let sandbox = sandboxes(backend, "").start(folder.spec()).await.unwrap();
    (folder, sandbox)
}

/// The output of a script that must succeed.
pub async fn sh(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.run(Command::bash(script).merge_output()).await.unwrap();
    assert!(output.success(), "{script}: {output:?}");
    output.stdout.text().trim_end().to_owned()
}

pub async fn works(sandbox: &Sandbox, script: &str) -> bool {
    sandbox.run(Command::bash(script)).await.unwrap().success()
}

/// A `sleep` that can be told from every other, so that the host can see whether it still runs.
pub struct Sleeper(String);

impl Sleeper {
    pub fn new() -> Self {
        static COUNT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
        let count = COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        Self(format!("300.{:07}{count:04}", std::process::id()))
    }

    pub fn command(&self) -> String {
        format!("sleep {}", self.0)
    }

    pub fn count(&self) -> usize {
        let own = format!("sleep\0{}\0", self.0).into_bytes();
        let processes = fs::read_dir("/proc").unwrap().flatten();
        processes
            .filter(|process| fs::read(process.path().join("cmdline")).is_ok_and(|line| line == own))
            .count()
    }
}

/// Gives one answer, once `open` has a permit, and notes what it hears.
pub struct Keeper {
    pub answer: Decision,
    pub open: tokio::sync::Semaphore,
    pub heard: Mutex<Vec<String>>,
}

impl Keeper {
    pub fn new(answer: Decision, permits: usize) -> Arc<Self> {
        Arc::new(Self { answer, open: tokio::sync::Semaphore::new(permits), heard: Mutex::default() })
    }

    pub fn denying() -> Arc<Self> {
        Self::new(Decision::Deny("An owner said no.".into()), 1)
    }
}

#[async_trait::async_trait]
impl Gatekeeper for Keeper {
    async fn allow(&self, host: &str, port: u16, _: Need) -> Decision {
        struct Done<'a>(&'a Keeper);
        impl Drop for Done<'_> {
            fn drop(&mut self) {
                self.0.heard.lock().push("done".into());
            }
        }
        self.heard.lock().push(format!("asked {host}:{port}"));
        let _done = Done(self);
        drop(self.open.acquire().await);
        self.answer.clone()
    }

    async fn allow_private(&self, _: &str, _: u16, address: std::net::IpAddr, _: Need) -> Decision {
        self.heard.lock().push(format!("asked privately {address}"));
        self.answer.clone()
    }

    fn refused(&self, host: &str, port: u16, _: &str) {
        self.heard.lock().push(format!("refused {host}:{port}"));
    }

    fn refused_upload(&self, host: &str, port: u16) {
        self.heard.lock().push(format!("refused an upload to {host}:{port}"));
    }
}

/// A loopback HTTP server that answers "served" and keeps every byte that it is sent. As a proxy, it agrees to a
/// tunnel and then plays the far end too.
pub struct Server {
    pub port: u16,
    received: Arc<Mutex<String>>,
}

impl Server {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), received: Arc::default() };
        let received = server.received.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (mut stream, received) = (BufReader::new(stream), received.clone());
                tokio::spawn(async move {
                    loop {
                        let mut head = String::new();
                        while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
                        *received.lock() += &head;
                        if !head.starts_with("CONNECT") {
                            break;
                        }
                        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                    }
                    stream
                        .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\nConnection: close\r\n\r\nserved")
                        .await?;
                    stream.shutdown().await?;
                    let mut rest = String::new();
                    stream.read_to_string(&mut rest).await?;
                    *received.lock() += &format!("{rest}<closed>");
                    std::io::Result::Ok(())
                });
            }
        });
        server
    }

    pub fn received(&self) -> String {
        self.received.lock().clone()
    }
}

/// Sends `request` to the proxy from inside, and returns all that comes back.
pub async fn via_proxy(sandbox: &Sandbox, request: &str) -> String {
    let script = r#"exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:} && cat >&3 && cat <&3"#;
    sandbox.run(Command::bash(script).stdin(request).merge_output()).await.unwrap().stdout.text()
}

pub fn tunnel_to(target: &str) -> String {
    format!("CONNECT {target} HTTP/1.1\r\n\r\nGET /inner HTTP/1.1\r\n\r\n")
}
