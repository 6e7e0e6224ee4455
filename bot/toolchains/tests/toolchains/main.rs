//! Real installs from conda-forge, the npm registry and PyPI, used in real sandboxes. This program is their helper,
//! so it has its own `main`. Started by root, it becomes an ordinary user.

#![allow(clippy::unwrap_used, clippy::expect_used)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use libtest_mimic::{Arguments, Trial};
use parking_lot::Mutex;
use tempfile::TempDir;
use threadwright_sandbox::{Command, Decision, Gatekeeper, Need, Sandbox, SandboxConfig, Sandboxes, Spec};
use threadwright_toolchains::{Needs, Origin, Provided, Toolchains};

/// Small, and older than any that a machine has of its own.
const NINJA: &str = "ninja 1.7.2";
/// Gigabytes in all, so they run only with `--ignored`. Each script must succeed.
const LARGE: [(&str, &str, &str); 8] = [
    // Later versions of npm do not run on it.
    ("old_node", "node 14, npm *", "node -v | grep v14; npm -v | grep ^6"),
    (
        "javascript",
        "node 22.12.0, npm 10.9.0, pnpm 12, yarn 4.5.0, bun 1.2.2",
        "[[ $(node -v) == v22.12.0 && $(npm -v) == 10.9.0 && $(bun -v) == 1.2.2 && $(yarn -v) == 4.5.0 ]]
        [[ $(pnpm -v) == 12.* ]]
        for tool in npm pnpm yarn bun; do (mkdir $tool; cd $tool; echo {} >package.json; $tool add is-number); done",
    ),
    (
        "python",
        "python 3.13.2, uv 0.8.0, poetry 2.1.3",
        "uv init --quiet app; cd app; uv add six; uv run python -V | grep 3.13.2
        cd ..; poetry new other; cd other; poetry add six; poetry run python -V | grep 3.13.2",
    ),
    ("python_others", "pdm 2, hatch 1", "pdm --version; hatch --version"),
    (
        "go",
        "go 1.24.13",
        "go mod init app; echo 'package main; import \"C\"; func main() {}' >main.go; go build; ./app",
    ),
    (
        "java",
        "java 21.0.9, maven 3.9.9, gradle 8.11.1",
        "mvn -v | grep 'Java version: 21.0.9'; gradle --version | grep 'Gradle 8.11.1'
        keytool -list -cacerts -storepass changeit | grep -c ^machine-",
    ),
    ("rust", "rust 1.85.1", "cargo init --quiet --name app; cargo run; cargo clippy -V; rustc -V | grep 1.85.1"),
    (
        "others",
        "cmake 3.31.8, meson 1.9.1, postgresql 17.6, redis 7.2.5, ruby 3.3.6",
        "cmake --version | grep 3.31.8; meson -v | grep 1.9.1; redis-server -v | grep 7.2.5; bundle -v
        ruby -v | grep 3.3.6; initdb -D ~/pg; pg_ctl -D ~/pg -l log -w start; psql postgres -c 'select 1'",
    ),
];
const STORE_TO_FILL: &str = "TEST_STORE_TO_FILL";

fn main() {
    if rustix::process::geteuid().is_root() {
        again_as_an_ordinary_user();
    }
    if let Some(folder) = std::env::var_os(STORE_TO_FILL) {
        block_on(Toolchains::new(folder, sandboxes("")).provide(&needs(NINJA), &|_| {}));
        return;
    }
    macro_rules! trials {
        ($($test:ident),*) => { vec![$(Trial::test(stringify!($test), || { block_on($test()); Ok(()) })),*] };
    }
    let mut trials = trials![
        a_toolchain_is_installed_once_used_read_only_and_collected,
        an_install_that_is_killed_halfway_is_done_again,
        package_managers_come_at_their_pinned_versions,
        what_cannot_be_had_is_said
    ];
    for (name, list, script) in LARGE {
        let test = move || {
            block_on(a_large_one_works(list, script));
            Ok(())
        };
        trials.push(Trial::test(format!("large::{name}"), test).with_ignored_flag(true));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn again_as_an_ordinary_user() -> ! {
    const NOBODY: u32 = 65534;
    let home = TempDir::new().unwrap();
    std::os::unix::fs::chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
    let mut again = std::process::Command::new("/proc/self/exe");
    again.args(std::env::args_os().skip(1)).uid(NOBODY).gid(NOBODY).current_dir("/");
    let status = again.env("HOME", home.path()).env("PATH", "/usr/local/bin:/usr/bin:/bin").status().unwrap();
    drop(home);
    std::process::exit(status.code().unwrap_or(1))
}

fn block_on<T>(test: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test)
}

/// With a `proxy`, all that goes out goes there.
fn sandboxes(proxy: &str) -> Sandboxes {
    let mut config = SandboxConfig::default();
    config.network.proxy = Some(proxy.to_owned()).filter(|proxy| !proxy.is_empty());
    Sandboxes::new(config, None::<PathBuf>, tempfile::tempdir().unwrap())
}

fn needs(list: &str) -> Needs {
    let pairs = list.split(", ").map(|need| need.split_once(' ').unwrap());
    pairs.map(|(name, version)| (name.to_owned(), version.parse().unwrap())).collect()
}

struct Machine {
    folder: TempDir,
    sandboxes: Sandboxes,
    toolchains: Toolchains,
    heard: Mutex<Vec<String>>,
}

struct NoOtherHost;

#[async_trait::async_trait]
impl Gatekeeper for NoOtherHost {
    async fn allow(&self, host: &str, _: u16, _: Need) -> Decision {
        Decision::Deny(format!("{host} was asked about."))
    }
}

impl Machine {
    fn new() -> Self {
        let folder = TempDir::with_prefix("a data folder ").unwrap();
        let sandboxes = sandboxes("");
        sandboxes.hide(&[folder.path().to_owned()]);
        let toolchains = Toolchains::new(folder.path().join("toolchains"), sandboxes.clone());
        Self { folder, sandboxes, toolchains, heard: Mutex::default() }
    }

    fn store(&self) -> PathBuf {
        self.folder.path().join("toolchains")
    }

    async fn provide(&self, list: &str) -> Provided {
        self.toolchains.provide(&needs(list), &|line| self.heard.lock().push(line.to_owned())).await
    }

    fn installs(&self) -> usize {
        self.heard.lock().iter().filter(|line| line.starts_with("Installing")).count()
    }

    async fn start(&self, provided: &Provided) -> Sandbox {
        assert_eq!(provided.problems, [""; 0]);
        let spec = Spec::new(self.folder.path().join("state")).network(Arc::new(NoOtherHost));
        self.sandboxes.start(provided.add_to(spec)).await.unwrap()
    }
}

async fn sh(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.run(Command::bash(script).merge_output()).await.unwrap();
    assert!(output.success(), "{script}: {}", output.stdout.text());
    output.stdout.text().trim_end().to_owned()
}

async fn a_toolchain_is_installed_once_used_read_only_and_collected() {
    let machine = Machine::new();
    let before = machine.toolchains.look(&needs(NINJA)).await;
    assert_eq!(before[0].text, "ninja 1.7.2 is not installed. The next job asks conda-forge for it.");
    assert!(!machine.store().exists());

    let (first, second) = tokio::join!(machine.provide(NINJA), machine.provide("ninja <1.8, make *"));
    assert_eq!(machine.installs(), 1, "{:?} {:?}", first.problems, second.problems);
    let origins: Vec<_> = second.tools.iter().map(|tool| (tool.name, tool.origin)).collect();
    assert_eq!(origins, [("ninja", Origin::Store), ("make", Origin::Machine)]);
    let sandbox = machine.start(&first).await;
    let seen = sh(&sandbox, "ninja --version; ls /toolchains; touch /toolchains/ninja-1.7.2/x; true").await;
    assert!(seen.starts_with("1.7.2\nninja-1.7.2\n") && seen.ends_with("Read-only file system"), "{seen}");

    // After a restart, and with nothing to be reached.
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let offline = Toolchains::new(machine.store(), sandboxes(&format!("http://{closed}")));
    let again = offline.provide(&needs(NINJA), &|line| panic!("{line}")).await;
    assert_eq!(again.fingerprint(), first.fingerprint());
    assert_eq!(offline.look(&needs(NINJA)).await[0].text, "ninja 1.7.2 is installed.");

    drop((first, second, again));
    assert_eq!(machine.toolchains.collect(Duration::ZERO).await.unwrap(), [""; 0]);
    assert_eq!(sh(&sandbox, "ninja --version").await, "1.7.2");
    sandbox.stop().await;
    drop(sandbox);
    assert_eq!(machine.toolchains.collect(Duration::from_hours(1)).await.unwrap(), [""; 0]);
    // A child that another test is just starting may share the lock for a moment.
    until(async || machine.toolchains.collect(Duration::ZERO).await.unwrap() == ["ninja-1.7.2"]).await;
    assert!(!machine.store().join("ninja-1.7.2").exists());
}

async fn until(condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(5), wait).await.unwrap();
}

/// The real micromamba does its work. Then this one spoils the program, and lives on until it is told to end.
const HALTING_MICROMAMBA: &str = r#"#!/bin/bash
PATH=${PATH#*:} micromamba "$@" || exit
[[ $1 == create ]] || exit 0
cd "$(dirname "$0")"
echo half >../toolchains/ninja-1.7.2/bin/ninja
touch halfway
while [[ -e halfway ]]; do sleep 0.05; done
echo late >../toolchains/ninja-1.7.2/bin/ninja
"#;

async fn an_install_that_is_killed_halfway_is_done_again() {
    let machine = Machine::new();
    let bin = machine.folder.path().join("bin");
    fs::create_dir(&bin).unwrap();
    fs::write(bin.join("micromamba"), HALTING_MICROMAMBA).unwrap();
    fs::set_permissions(bin.join("micromamba"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut host = std::process::Command::new("/proc/self/exe");
    host.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    let mut host = host.env(STORE_TO_FILL, machine.store()).spawn().unwrap();
    until(async || bin.join("halfway").exists()).await;
    host.kill().unwrap();
    host.wait().unwrap();
    assert!(machine.toolchains.look(&needs(NINJA)).await[0].text.contains("not installed"));

    // The installer has outlived its host, and the next must not start beside it.
    let end_the_orphan = async {
        until(async || machine.heard.lock().iter().any(|line| line.starts_with("Waiting"))).await;
        fs::remove_file(bin.join("halfway")).unwrap();
    };
    let (provided, ()) = tokio::join!(machine.provide(NINJA), end_the_orphan);
    assert_eq!(sh(&machine.start(&provided).await, "ninja --version").await, "1.7.2");
    assert!(!machine.store().join("scratch").exists());
}

async fn package_managers_come_at_their_pinned_versions() {
    let machine = Machine::new();
    // The data folder lies in a project, whose settings lead nowhere.
    write(machine.folder.path(), ".npmrc", "registry=http://registry.example.test/");
    write(machine.folder.path(), "package.json", "{}");
    let provided = machine.provide("yarn 1.22.21, python 3.12.8, tox 4.23.2").await;
    let sandbox = machine.start(&provided).await;
    // Yarn's registry, which is not npm's, needs no question either.
    let script =
        "yarn --version; tox -qq --version | tail -1 | cut -d' ' -f1; python3 -V; pip --version >/dev/null
        yarn --silent add is-number@7.0.0 2>log && node -p 'require(`is-number`)(7)'";
    assert_eq!(sh(&sandbox, script).await, "1.22.21\n4.23.2\nPython 3.12.8\ntrue");
}

async fn a_large_one_works(list: &str, script: &str) {
    let machine = Machine::new();
    let provided = machine.provide(list).await;
    sh(&machine.start(&provided).await, &format!("set -ex -o pipefail; {script}")).await;
}

fn write(folder: &Path, name: &str, text: &str) {
    fs::write(folder.join(name), text).unwrap();
}

async fn what_cannot_be_had_is_said() {
    let machine = Machine::new();
    let provided = machine.provide("pnpm 9.99.0, cobol 85").await;
    assert!(provided.problems[0].starts_with("No toolchain is called \"cobol\". There are: bun, cmake,"));
    let problem = &provided.problems[1];
    assert!(
        problem.starts_with("pnpm 9.99.0 cannot be installed: the npm registry has no such version."),
        "{problem}"
    );
    assert_eq!(machine.installs(), 0);

    // No release of the machine's own series of Node.js has this number.
    let node = &provided.tools[0];
    let pin = format!("{}.999.0", node.version.split('.').next().unwrap());
    let provided = machine.provide(&format!("node {pin}")).await;
    let expected =
        format!("node {pin} cannot be installed: conda-forge has no such version. {node} is used instead.");
    assert_eq!(provided.problems, [expected]);
}
