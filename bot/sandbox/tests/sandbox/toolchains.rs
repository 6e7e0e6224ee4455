//! The operator's real cargo, npm and Python, inside.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use threadwright_sandbox::Backend;

use crate::support::*;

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

/// A test of a program that this user does not have is reported as ignored.
pub fn all() -> Vec<libtest_mimic::Trial> {
    let mut all = Vec::from(trials![toolchains_work]);
    for (program, script) in WORKING {
        let test = trial(format!("toolchains_work::{program}"), move || prints_42(script));
        all.push(test.with_ignored_flag(!is_installed(program)));
    }
    all
}

pub fn host_says(program: &str, args: &[&str]) -> Option<String> {
    let output = std::process::Command::new(program).args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

pub fn rust_root() -> PathBuf {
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
