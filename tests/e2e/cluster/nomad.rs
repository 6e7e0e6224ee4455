//! A real Nomad cluster on loopback, with ACLs: one server and two clients, which probe nothing around them.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::*;

pub const NODES: [&str; 2] = ["node-a", "node-b"];
const MANAGER: &str = "2b778dd9-f5f1-4f29-b4b4-9a5fa948757a";
/// Root's agents would manage this machine's cgroups, so they run as `nobody`.
const NOBODY: u32 = 65534;

pub struct Nomad {
    folder: TempDir,
    agents: Vec<(&'static str, Child)>,
    client: reqwest::Client,
    pub address: String,
    /// It has the policy in `deploy/`, and no more.
    pub token: String,
}

/// Ports that are free, from below those that the system hands out, which other tests would take meanwhile.
pub fn free_port() -> u16 {
    static NEXT: std::sync::LazyLock<std::sync::atomic::AtomicU16> =
        std::sync::LazyLock::new(|| fastrand::u16(20_000..31_000).into());
    let next = || NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Where any user can run it.
fn place(program: &Path, to: &Path) {
    let program = program.canonicalize().unwrap();
    fs::hard_link(&program, to).or_else(|_| fs::copy(&program, to).map(drop)).unwrap();
}

impl Nomad {
    pub async fn start() -> Self {
        let folder = TempDir::with_prefix("threadwright-nomad-").unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect::<Vec<_>>();
        let folders = [project().join("target/tools/nomad/bin")].into_iter().chain(on_path);
        let nomad = folders.map(|folder| folder.join("nomad")).find(|program| program.exists());
        place(&nomad.expect("Nomad is missing; tests/run installs it"), &folder.path().join("nomad"));
        place(env!("CARGO_BIN_EXE_threadwright").as_ref(), &folder.path().join("threadwright"));

        let client = threadwright_http::client().no_proxy().tls_certs_only([]).build().unwrap();
        let (http, rpc) = (free_port(), free_port());
        let address = format!("http://127.0.0.1:{http}");
        let mut this = Self { folder, agents: Vec::new(), client, address, token: String::new() };
        this.run_agent(
            "server",
            http,
            rpc,
            "server {\nenabled = true\nbootstrap_expect = 1\nnum_schedulers = 1\n}",
        );
        this.until("v1/status/leader", |leader| leader.as_str().is_some_and(|it| !it.is_empty())).await;
        for node in NODES {
            let client = format!(
                r#"client {{
                  enabled = true
                  servers = ["127.0.0.1:{rpc}"]
                  network_interface = "lo"
                  cpu_total_compute = 4000
                  memory_total_mb = 4096
                  gc_disk_usage_threshold = 100
                  gc_inode_usage_threshold = 100
                  options = {{
                    "driver.allowlist" = "raw_exec"
                    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
                    "fingerprint.allowlist" = "arch,cpu,host,memory,network,nomad,signal,storage"
                  }}
                }}
                plugin "raw_exec" {{
                  config {{ enabled = true }}
                }}"#
            );
            this.run_agent(node, free_port(), free_port(), &client);
        }
        this.post("v1/acl/bootstrap", json!({ "BootstrapSecret": MANAGER })).await;
        this.post("v1/namespace/threadwright", json!({ "Name": "threadwright" })).await;
        let rules = fs::read_to_string(project().join("deploy/nomad/policy.hcl")).unwrap();
        this.post("v1/acl/policy/threadwright", json!({ "Name": "threadwright", "Rules": rules })).await;
        let token =
            this.post("v1/acl/token", json!({ "Type": "client", "Policies": ["threadwright"] })).await;
        this.token = token["SecretID"].as_str().unwrap().to_owned();
        let is_ready =
            |node: &&Value| node["Status"] == "ready" && node["Drivers"]["raw_exec"]["Healthy"] == true;
        this.until("v1/nodes", |nodes| {
            nodes.as_array().is_some_and(|it| it.iter().filter(is_ready).count() == 2)
        })
        .await;
        this
    }

    fn run_agent(&mut self, name: &'static str, http: u16, rpc: u16, role: &str) {
        let (serf, data) = (free_port(), self.path(name));
        // An agent asks Consul about itself whatever the settings say, so it is sent where nothing listens.
        let nowhere = self.path("no-consul").display().to_string();
        let config = format!(
            r#"name = "{name}"
            data_dir = {data:?}
            bind_addr = "127.0.0.1"
            disable_update_check = true
            ports {{
              http = {http}
              rpc = {rpc}
              serf = {serf}
            }}
            advertise {{
              http = "127.0.0.1"
              rpc = "127.0.0.1"
              serf = "127.0.0.1"
            }}
            consul {{
              address = "unix://{nowhere}"
              auto_advertise = false
              server_auto_join = false
              client_auto_join = false
            }}
            acl {{ enabled = true }}
            {role}"#
        );
        let (file, log) =
            (self.path(&format!("{name}.hcl")), File::create(self.path(&format!("{name}.log"))).unwrap());
        fs::write(&file, config).unwrap();
        let mut agent = Command::new(self.path("nomad"));
        agent.args(["agent", "-config"]).arg(file).current_dir(self.path("")).env_clear();
        agent
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", self.path("home"))
            .env("TMPDIR", self.path(""));
        if rustix::process::geteuid().is_root() {
            agent.uid(NOBODY).gid(NOBODY);
        }
        agent.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        self.agents.push((name, agent.spawn().unwrap()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    async fn ask(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value, String> {
        let request = self.client.request(method, format!("{}/{path}", self.address));
        let request = if self.token.is_empty() && path.contains("status") {
            request
        } else {
            request.bearer_auth(MANAGER)
        };
        let response = body.iter().fold(request, |request, body| request.json(body)).send().await;
        let response = response.map_err(|error| error.to_string())?;
        let (is_ok, text) = (response.status().is_success(), response.text().await.unwrap_or_default());
        if is_ok { Ok(serde_json::from_str(&text).unwrap_or_default()) } else { Err(text) }
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        self.ask(Method::POST, path, Some(body)).await.unwrap()
    }

    pub async fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            match self.ask(Method::GET, path, None).await {
                Ok(answer) if holds(&answer) => return answer,
                answer => assert!(start.elapsed() < PATIENCE, "{path} stays {answer:?}"),
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// The node below whose agent a process has this in its command line.
    pub fn node_running(&self, needle: &str) -> Option<&'static str> {
        self.agents.iter().find(|(_, agent)| runs_below(agent.id(), needle)).map(|(name, _)| *name)
    }

    /// Kills only the runner of that process, as the kernel does on a node that is out of memory.
    pub fn kill_runner_of(&self, needle: &str) {
        let mut all = self.agents.iter().flat_map(|(_, agent)| family(agent.id()));
        let runner = all.find(|pid| runs(*pid, "threadwright\0runner\0") && runs_below(*pid, needle));
        kill_process(Pid::from_raw(runner.unwrap() as i32).unwrap(), Signal::KILL).unwrap();
    }

    /// Signals an agent and all that runs below it.
    pub fn signal(&self, name: &str, signal: Signal) {
        let (_, agent) = self.agents.iter().find(|(agent, _)| *agent == name).unwrap();
        for pid in family(agent.id()) {
            let _has_exited = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
        }
    }

    /// Waits until the cluster has no job, and these nodes have no task's folder.
    pub async fn until_clean(&self, nodes: &[&str]) {
        self.until("v1/jobs?namespace=*", |jobs| jobs.as_array().is_some_and(Vec::is_empty)).await;
        for node in nodes {
            let tasks = self.path(node).join("alloc");
            until("no task's folder is left", || fs::read_dir(&tasks).unwrap().next().is_none()).await;
        }
    }
}

fn runs(pid: u32, needle: &str) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| String::from_utf8_lossy(&line).contains(needle))
}

fn runs_below(pid: u32, needle: &str) -> bool {
    family(pid).into_iter().any(|pid| runs(pid, needle))
}

/// A process, and then all below it.
fn family(pid: u32) -> Vec<u32> {
    let with_parent = |entry: fs::DirEntry| {
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        let parent = stat.rsplit_once(") ")?.1.split(' ').nth(1)?;
        Some((entry.file_name().to_str()?.parse().ok()?, parent.parse().ok()?))
    };
    let all: Vec<(u32, u32)> = fs::read_dir("/proc").unwrap().flatten().filter_map(with_parent).collect();
    let (mut family, mut next) = (vec![pid], 0);
    while let Some(&member) = family.get(next) {
        family.extend(all.iter().filter(|(_, parent)| *parent == member).map(|(child, _)| child));
        next += 1;
    }
    family
}

impl Drop for Nomad {
    fn drop(&mut self) {
        // No agent has been waited for yet, so each id is still its own.
        self.agents.iter().rev().for_each(|(name, _)| self.signal(name, Signal::KILL));
        for (name, mut agent) in std::mem::take(&mut self.agents) {
            agent.wait().unwrap();
            if std::thread::panicking() {
                let log = fs::read_to_string(self.path(&format!("{name}.log"))).unwrap_or_default();
                let lines: Vec<_> = log.lines().collect();
                eprintln!("{name}:\n{}", lines[lines.len().saturating_sub(8)..].join("\n"));
            }
        }
    }
}
