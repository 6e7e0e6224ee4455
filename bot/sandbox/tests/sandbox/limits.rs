//! Small limits against bounded loads.

use threadwright_sandbox::{Backend, Command, Ended, Error, Limit, Limits, Spec};
use threadwright_support::disk_space;

use crate::support::*;

pub fn all() -> Vec<libtest_mimic::Trial> {
    let both =
        trials![both: passing_a_limit_stops_that_sandbox_alone, a_full_sandbox_can_start_with_other_limits];
    both.into_iter()
        .chain(trials![what_is_mounted_does_not_count_as_disk_use, the_last_of_the_disk_is_left_to_the_bot])
        .collect()
}

async fn passing_a_limit_stops_that_sandbox_alone(backend: Backend) {
    let hold = |megabytes: u32| format!("perl -e 'vec($x, {megabytes} << 20, 8) = 1; sleep shift'");
    let (little, much) = (hold(5), hold(80));
    let cases = [
        ("memory = '48MiB'", &*format!("{little} 1"), &*format!("{much} 200"), "memory limit of 48.0 MiB"),
        (
            "processes = 20",
            "sleep 1 & sleep 1",
            "for n in {1..30}; do sleep 200 & done",
            "limit of 20 processes",
        ),
        (
            "disk = '3MiB'",
            "head -c 2M /dev/urandom >a; sleep 1",
            "head -c 2M /dev/urandom >~/b",
            "disk limit of 3.0",
        ),
        ("output = '1MiB'", "head -c 700K /dev/zero", "head -c 700K /dev/zero &", "output limit of 1.0 MiB"),
    ];
    let (_folder, bystander) = plain(backend).await;
    let checks = cases.map(|(limit, within, beyond, expected)| async move {
        let folder = Folder::new();
        let sandbox = sandboxes(backend, &format!("limits.{limit}")).start(folder.spec()).await.unwrap();
        assert!(works(&sandbox, within).await, "{limit}");
        let error = sandbox.run(Command::bash(format!("{beyond}\nsleep 200"))).await.unwrap_err();
        let (text, key) = (error.to_string(), limit.split(' ').next().unwrap());
        assert!(text.contains(expected) && text.contains(&format!("`sandbox.limits.{key}`")), "{text}");
        assert!(matches!(error, Error::Ended(reason) if reason == sandbox.ended().await));
    });
    futures::future::join_all(checks).await;
    assert!(works(&bystander, "true").await);
}

async fn what_is_mounted_does_not_count_as_disk_use() {
    let folder = Folder::new();
    plant(folder.path("given/large"), &"x".repeat(3 << 20), 0o644);
    let spec = folder.spec().mount(folder.path("given"), "/tmp/given");
    let sandbox = sandboxes(Backend::Bubblewrap, "limits.disk = '1MiB'").start(spec).await.unwrap();
    // The first measurement comes after half a second.
    sh(&sandbox, "sleep 2").await;
    let _ = sandbox.run(Command::bash("cp /tmp/given/large .")).await;
    assert!(sandbox.ended().await.to_string().contains("disk limit"));
}

async fn a_full_sandbox_can_start_with_other_limits(backend: Backend) {
    let (folder, sandboxes) = (Folder::new(), sandboxes(backend, "limits.disk = '1MiB'"));
    let full = sandboxes.start(folder.spec()).await.unwrap();
    let _ = full.run(Command::bash("echo work > kept; head -c 9M /dev/urandom > large")).await;
    assert!(full.ended().await.to_string().contains("disk limit"));
    let mut limits = Limits::default();
    limits.disk.0 = 0;
    let again = sandboxes.start(folder.spec().limits(limits)).await.unwrap();
    assert_eq!(sh(&again, "sleep 1; cat kept; stat -c %s large").await, "work\n2097152");
}

async fn the_last_of_the_disk_is_left_to_the_bot() {
    const MIB: u64 = 1 << 20;
    let Some(disk) = std::env::var_os("TEST_DISK").map(std::path::PathBuf::from) else {
        // Again, in a mount namespace with a small disk.
        let folder = Folder::new();
        let script = r#"mount -t tmpfs -o size=200m tmpfs "$TEST_DISK" && exec /proc/self/fd/0 --exact "$0""#;
        let mut again = std::process::Command::new("unshare");
        again.args(["--map-root-user"].into_iter().filter(|_| !rustix::process::geteuid().is_root()));
        again.args(["--mount", "sh", "-c", script, "the_last_of_the_disk_is_left_to_the_bot"]);
        again.stdin(std::fs::File::open("/proc/self/exe").unwrap());
        return succeed(again.env("TEST_DISK", folder.path("")));
    };
    let writers = [
        "head -c 400M /dev/zero >big",
        "for n in {1..8}; do head -c 100M /dev/zero >big$n & done; wait",
        "fallocate -l $(df -B1 --output=avail . | tail -1) big",
    ];
    let sandboxes = sandboxes(Backend::Bubblewrap, "");
    for writer in writers {
        let spec = Spec::new(disk.join("state"));
        let sandbox = sandboxes.start(spec.clone()).await.unwrap();
        let error = sandbox.run(Command::bash(format!("echo work >kept; {writer}"))).await.unwrap_err();
        assert!(matches!(error, Error::Ended(Ended::Limit(Limit::Reserve(_)))), "{writer}: {error}");
        let free = disk_space(&disk).unwrap().free;
        assert!(free >= 15 * MIB, "{writer} left {free} bytes");
        let again = sandboxes.start(spec).await.unwrap();
        assert_eq!(sh(&again, "head -c 1M /dev/zero >saved; cat kept; rm big*").await, "work");
        again.stop().await;
    }
}
