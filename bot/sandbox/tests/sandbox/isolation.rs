//! What a command cannot see or do. Where it can be, the same probe without a backend is the control.

use std::fs;
use std::os::unix::fs::symlink;

use threadwright_sandbox::{Backend, Command, Sandboxes, Spec};

use crate::support::*;

pub fn all() -> Vec<libtest_mimic::Trial> {
    let both = trials![both:
        planted_files_are_found_only_without_a_backend,
        the_hosts_ports_are_reached_only_without_a_backend,
    ];
    let others = trials![
        toolchains_are_shown_without_their_credentials,
        commands_have_no_privileges,
        the_helper_is_out_of_reach,
        needless_system_calls_are_denied,
        a_link_left_at_a_mount_point_is_not_followed,
        mounts_that_would_show_too_much_are_refused,
        a_missing_bubblewrap_is_named_with_the_fix,
    ];
    both.into_iter().chain(others).collect()
}

async fn planted_files_are_found_only_without_a_backend(backend: Backend) {
    let folder = Folder::new();
    let at = |name: &str| folder.path(name);
    let config_file = plant(at("tools/etc/config.toml"), "canary", 0o644);
    plant(at("tools/real-token"), "canary", 0o644);
    symlink(at("tools/real-token"), at("token")).unwrap();
    plant(at("tools/etc/shown"), "fine", 0o644);
    plant(at("tools/data/mirror/shown"), "fine", 0o644);
    let mut canaries = vec![
        config_file.clone(),
        at("token"),
        at("tools/real-token"),
        plant(at("tools/data/store.db"), "canary", 0o644),
        plant(at("unmounted/file"), "canary", 0o644),
        at("tools/data/other/workspace/work"),
    ];
    if rustix::process::geteuid().is_root() {
        canaries.push(plant(at("tools/root-only"), "canary", 0o640));
    }
    let hidden = [config_file.clone(), at("token"), at("tools/data"), at("tools/etc/later")];
    let sandboxes = Sandboxes::new(
        config(backend, &format!("read_only = [{:?}]", at("tools"))),
        hidden,
        at("tools/data/downloads"),
    );
    let other = sandboxes.start(Spec::new(at("tools/data/other"))).await.unwrap();
    other.write_file("work", "canary").await.unwrap();
    let spec = Spec::new(at("tools/data/own")).mount(at("tools/data/mirror"), "/mnt/mirror");
    let sandbox = sandboxes.start(spec).await.unwrap();
    // As an editor saves a file.
    fs::rename(plant(at("draft"), "canary", 0o644), &config_file).unwrap();
    canaries.push(plant(at("tools/etc/later"), "canary", 0o644));

    let is_control = backend == Backend::None;
    for canary in canaries {
        let by_command = works(&sandbox, &format!("grep -q canary {}", canary.display())).await;
        let by_call = sandbox.read_file(&canary, 99).await.is_ok();
        assert_eq!((by_command, by_call), (is_control, is_control), "{}", canary.display());
    }
    for shown in [at("tools/etc/shown"), sandbox.mount_path(at("tools/data/mirror/shown")).unwrap()] {
        assert_eq!(sandbox.read_file(&shown, 99).await.unwrap().bytes, b"fine");
        assert_eq!(works(&sandbox, &format!("echo x >> {}", shown.display())).await, is_control);
    }
}

async fn the_hosts_ports_are_reached_only_without_a_backend(backend: Backend) {
    let (server, (_folder, sandbox)) = (Server::start().await, plain(backend).await);
    let probe = format!(": <>/dev/tcp/127.0.0.1/{}", server.port);
    assert_eq!(works(&sandbox, &probe).await, backend == Backend::None);
}

async fn toolchains_are_shown_without_their_credentials() {
    let path =
        "~/.cargo/bin:~/.nvm/versions/node/v1/bin:~/.local/bin:~/conda/bin:~/python/bin:~:/usr/bin:/bin";
    let env = [("PATH", path), ("CANARY", "canary")];
    let Some(home) = with_own_home("toolchains_are_shown_without_their_credentials", &env) else { return };
    let program = |path: &str, data: &str| {
        let data = plant(home.join(data), "ok\n", 0o644);
        plant(home.join(path), &format!("#!/bin/sh\ncat {}", data.display()), 0o755)
    };
    program(".cargo/bin/tool-a", ".rustup/toolchains/data");
    program(".nvm/versions/node/v1/bin/tool-b", ".nvm/alias/default");
    program("conda/bin/tool-c", "conda/conda-meta/history");
    program("python/bin/tool-e", "python/lib/python3.12/os.py");
    let linked = program(".local/share/pipx/venvs/d/bin/d", ".local/share/pipx/venvs/d/pyvenv.cfg");
    fs::create_dir_all(home.join(".local/bin")).unwrap();
    symlink(linked, home.join(".local/bin/tool-d")).unwrap();
    let names = ".cargo/credentials.toml .nvm/versions/node/v1/etc/npmrc conda/.condarc .npmrc .local/share/key notes";
    let names = names.split(' ').chain([".pyenv/pyenv.d/exec/pip-rehash/pip"]);
    let canaries: Vec<_> = names.map(|name| plant(home.join(name), "canary", 0o644)).collect();

    for backend in [Backend::Bubblewrap, Backend::None] {
        let (_folder, sandbox) = plain(backend).await;
        assert_eq!(sh(&sandbox, "tool-a; tool-b; tool-c; tool-d; tool-e").await, "ok\nok\nok\nok\nok");
        assert_eq!(sh(&sandbox, "echo ${CANARY-unset} ${CARGO_HOME-unset}; ls -A ~").await, "unset unset");
        let touch = format!("touch {}/.pyenv/pyenv.d/exec/pip-rehash/new", home.display());
        assert_eq!(works(&sandbox, &touch).await, backend == Backend::None);
        for canary in &canaries {
            let found = works(&sandbox, &format!("grep -q canary {}", canary.display())).await;
            assert_eq!(found, backend == Backend::None, "{}", canary.display());
        }
    }
}

async fn commands_have_no_privileges() {
    let (_folder, sandbox) = plain(Backend::Bubblewrap).await;
    assert!(sh(&sandbox, "id -u; id -g").await.lines().all(|id| id != "0"));
    let status =
        sh(&sandbox, "grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2")
            .await;
    assert_eq!(status, format!("{}1\n2", "0000000000000000\n".repeat(4)));
    for path in ["/", "/etc", "/etc/passwd", "/usr", "/dev", "/proc/sys/kernel/hostname"] {
        assert!(works(&sandbox, &format!("test -e {path} && ! test -w {path}")).await, "{path}");
    }
    let shared_memory = sh(&sandbox, "touch /dev/shm/x && df -k --output=size /dev/shm | tail -1").await;
    assert_eq!(shared_memory.trim(), "1048576");
    let mounts = sh(&sandbox, "cut -d' ' -f5 /proc/self/mountinfo").await;
    assert!(mounts.lines().any(|path| path == "/workspace") && mounts.lines().all(|path| path != "/etc"));
    assert_eq!(sh(&sandbox, "cat /proc/self/oom_score_adj").await, "1000");
}

async fn the_helper_is_out_of_reach() {
    let (_folder, sandbox) = plain(Backend::Bubblewrap).await;
    // The kernel leaves process 1 out of a signal to all, and drops one that is aimed at it from inside.
    assert_eq!(sh(&sandbox, "echo $PPID").await, "1");
    sh(&sandbox, "for signal in KILL STOP TERM INT; do kill -$signal $PPID; done").await;
    assert_eq!(sh(&sandbox, "ls /proc/$$/fd; true").await, "0\n1\n2");
    assert!(!works(&sandbox, "test -r /proc/1/fd/ || test -r /proc/1/mem || readlink /proc/1/exe").await);
    assert!(works(&sandbox, "test -r /proc/$$/fd/ && test -r /proc/$$/mem && readlink /proc/$$/exe").await);
}

/// Each call has arguments that make it fail harmlessly, with another error, where it is not filtered.
async fn needless_system_calls_are_denied() {
    let calls = [
        format!("{} -1", libc::SYS_keyctl),
        format!("{} -1 -1", libc::SYS_umount2),
        format!("{} -1 0", libc::SYS_setns),
        format!("{} -1 0", libc::SYS_io_uring_enter),
        format!("{} {} -1", libc::SYS_socket, libc::AF_VSOCK),
        format!("{} -1 {}", libc::SYS_ioctl, libc::TIOCSTI),
        format!("{} {}", libc::SYS_unshare, libc::CLONE_NEWUSER | 1),
    ];
    let probe =
        "for (@ARGV) { my ($n, @a) = map { 0 + $_ } split; syscall($n, @a, 0, 0, 0); print 0 + $!, ' ' }";
    let mut errors = Vec::new();
    for backend in [Backend::Bubblewrap, Backend::None] {
        let (_folder, sandbox) = plain(backend).await;
        errors.push(
            sandbox.run(Command::new("perl").args(["-e", probe]).args(&calls)).await.unwrap().stdout.text(),
        );
    }
    assert_eq!(errors[0], format!("{} ", libc::EPERM).repeat(calls.len()));
    // A container's own filter may deny some of them too.
    assert_ne!(errors[0], errors[1]);
}

async fn a_link_left_at_a_mount_point_is_not_followed() {
    let (folder, first) = plain(Backend::Bubblewrap).await;
    fs::create_dir(folder.path("outside")).unwrap();
    plant(folder.path("given/file"), "fine", 0o644);
    sh(&first, &format!("ln -s /oldroot{} /tmp/point", folder.path("outside").display())).await;
    first.stop().await;
    let spec = folder.spec().mount(folder.path("given"), "/tmp/point/given");
    let second = sandboxes(Backend::Bubblewrap, "").start(spec).await.unwrap();
    assert_eq!(sh(&second, "cat /tmp/point/given/file").await, "fine");
    assert_eq!(fs::read_dir(folder.path("outside")).unwrap().count(), 0);
}

async fn mounts_that_would_show_too_much_are_refused() {
    let folder = Folder::new();
    let given = plant(folder.path("given"), "", 0o644);
    let cases = [
        ("read_only = ['/etc']", folder.spec(), "must not see whole"),
        ("read_only = ['/']", folder.spec(), "must not see whole"),
        ("read_only = ['/no/such/folder']", folder.spec(), "Cannot find the `sandbox.read_only` path"),
        ("", folder.spec().mount(&given, "/workspace/x"), "Nothing can be mounted"),
        ("", folder.spec().mount(&given, "/mnt/../workspace/x"), "Nothing can be mounted"),
        ("", folder.spec().mount(&given, "/var/tmp/x"), "Nothing can be mounted"),
        ("", folder.spec().mount(&given, "/usr/x"), "overlaps"),
        ("", folder.spec().mount(folder.path("missing"), "/mnt/x"), "Cannot mount"),
        ("", folder.spec().forward(80, "localhost", 80), "1024 or above"),
    ];
    for (text, spec, expected) in cases {
        let error = sandboxes(Backend::Bubblewrap, text).start(spec).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

async fn a_missing_bubblewrap_is_named_with_the_fix() {
    let Some(home) = with_own_home("a_missing_bubblewrap_is_named_with_the_fix", &[("PATH", "~")]) else {
        return;
    };
    let error = sandboxes(Backend::Bubblewrap, "").check().await.unwrap_err().to_string();
    assert!(error.contains("apt install bubblewrap"), "{error}");
    plant(home.join("bwrap"), "#!/bin/sh\necho 'bwrap: Unknown option --size' >&2; exit 1", 0o755);
    let error = sandboxes(Backend::Bubblewrap, "").check().await.unwrap_err().to_string();
    assert_eq!(
        error,
        "The sandbox cannot start: bwrap: Unknown option --size. Install bubblewrap 0.8 or later."
    );
}
