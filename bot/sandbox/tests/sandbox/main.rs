//! Real sandboxes, driven through the public API. This program also plays a host, so it has its own `main`.
//!
//! Tests look only for what they planted, and connect only to loopback servers that they started.

#![allow(clippy::unwrap_used, clippy::expect_used)]

/// Trials for async functions: with one argument, one for each backend.
macro_rules! trials {
    (both: $($test:ident),* $(,)?) => {
        [$(trials!(@one $test("bubblewrap", Backend::Bubblewrap)), trials!(@one $test("none", Backend::None))),*]
    };
    (@one $test:ident($name:literal, $backend:expr)) => {
        crate::support::trial(format!("{}::{}", stringify!($test), $name), || $test($backend))
    };
    ($($test:ident),* $(,)?) => { [$(crate::support::trial(stringify!($test).to_owned(), $test)),*] };
}

mod clients;
mod commands;
mod downloads;
mod files;
mod isolation;
mod lifetime;
mod limits;
mod network;
mod registries;
mod snapshots;
mod stand_in;
mod support;
mod toolchains;

use std::os::unix::process::CommandExt;

use libtest_mimic::{Arguments, Trial};

fn main() {
    lifetime::play_host_if_asked();
    let mut arguments = Arguments::from_args();
    // Most of a test is waiting.
    arguments.test_threads.get_or_insert(4);
    let modules = [
        clients::all,
        commands::all,
        downloads::all,
        files::all,
        isolation::all,
        lifetime::all,
        limits::all,
        network::all,
        registries::all,
        snapshots::all,
        toolchains::all,
    ];
    let mut trials: Vec<Trial> = modules.iter().flat_map(|all| all()).collect();
    if rustix::process::geteuid().is_root() {
        trials
            .insert(0, support::trial("all_again_as_an_ordinary_user".into(), all_again_as_an_ordinary_user));
    }
    libtest_mimic::run(&arguments, trials).exit();
}

/// Root and other users get their sandboxes in different ways.
async fn all_again_as_an_ordinary_user() {
    let folder = support::Folder::new();
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", toolchains::rust_for_everyone(&folder).display());
    let mut again = std::process::Command::new("/proc/self/exe");
    again.uid(65534).gid(65534).current_dir("/").env_clear().env("PATH", path);
    // The package managers are installed in this user's folders, and the proxy's rules are the same for all users.
    let skipped = ["clients::", "a_registry_gives", "a_token_stays"];
    support::succeed(again.args(skipped.iter().flat_map(|name| ["--skip", name])));
}
