//! Running commands.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use threadwright_sandbox::{Backend, Command, Ended, Error, Exit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

pub fn all() -> Vec<libtest_mimic::Trial> {
    let both = trials![both:
        a_command_gets_its_input_and_gives_its_output,
        long_output_keeps_its_start_and_end,
        a_command_that_cannot_start_says_why,
        a_timeout_or_a_drop_kills_the_command_and_its_children,
        background_processes_live_on_and_may_write,
        a_spawned_process_streams_and_stalls_no_other,
    ];
    let others = trials![
        the_config_reads_as_documented,
        a_script_does_not_find_its_own_shell,
        the_checkout_has_a_name_and_old_paths_lead_there,
        debians_chromium_starts,
    ];
    both.into_iter().chain(others).collect()
}

async fn a_command_gets_its_input_and_gives_its_output(backend: Backend) {
    sandboxes(backend, "").check().await.unwrap();
    let folder = Folder::new();
    let sandbox =
        sandboxes(backend, "").start(folder.spec().env("A", "spec").env("B", "spec")).await.unwrap();
    sh(&sandbox, "mkdir sub").await;
    let script = Command::bash(r#"echo "$A $B $1 $PWD"; wc -c; echo oops >/dev/stderr; exit 3"#);
    let output =
        sandbox.run(script.arg("x; y").env("B", "own").cwd("sub").stdin(vec![0; 1 << 20])).await.unwrap();
    let workspace = sandbox.workspace_path().display();
    assert_eq!(output.stdout.text(), format!("spec own x; y {workspace}/sub\n1048576\n"));
    assert_eq!((output.stderr.text().as_str(), output.exit), ("oops\n", Exit::Code(3)));

    assert_eq!(sh(&sandbox, "echo 1; echo 2 >&2; echo 3; cat").await, "1\n2\n3");
    assert_eq!(sandbox.run(Command::bash("kill -TERM $$")).await.unwrap().exit, Exit::Signal(15));
    assert!(sandbox.run(Command::new("true").stdin(vec![0; 4 << 20])).await.unwrap().success());
    let together = (0..40).map(|n| sandbox.run(Command::new("echo").arg(n.to_string())));
    for (n, output) in futures::future::join_all(together).await.into_iter().enumerate() {
        assert_eq!(output.unwrap().stdout.text(), format!("{n}\n"));
    }
}

async fn long_output_keeps_its_start_and_end(backend: Backend) {
    let (_folder, sandbox) = plain(backend).await;
    let live = Arc::new(Mutex::new(0));
    let seen = live.clone();
    let command =
        Command::bash("seq 300000").output_limit(14).on_output(move |bytes| *seen.lock() += bytes.len());
    let output = sandbox.run(command).await.unwrap();
    assert_eq!(output.stdout.text(), "1\n2\n3\n4\n[... 1988881 bytes omitted ...]\n300000\n");
    assert_eq!(*live.lock(), 1_988_895);
}

async fn a_command_that_cannot_start_says_why(backend: Backend) {
    let (_folder, sandbox) = plain(backend).await;
    let cases = [
        (Command::new("no-such-program"), "Cannot run `no-such-program`"),
        (Command::new("true").cwd("missing"), "Cannot start in the folder"),
        (Command::bash("#".repeat(3 << 20)), "too long"),
        (Command::bash("#".repeat(5 << 20)), "too long"),
        (Command::bash("a\0b"), "NUL"),
        (Command::new("true").env("A=B", ""), "cannot be set"),
    ];
    for (command, expected) in cases {
        let error = sandbox.run(command).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(sh(&sandbox, "echo still here").await, "still here");
}

async fn a_timeout_or_a_drop_kills_the_command_and_its_children(backend: Backend) {
    let (_folder, sandbox) = plain(backend).await;
    let sleeper = Sleeper::new();
    let script = format!("trap '' TERM; {0} & timeout 400 {0} & {0}; true", sleeper.command());
    let output = sandbox.run(Command::bash(&script).timeout(Duration::from_millis(300))).await.unwrap();
    assert_eq!(output.exit, Exit::TimedOut);
    until("the timed-out command's children are gone", || sleeper.count() == 0).await;

    tokio::select! {
        result = sandbox.run(Command::bash(&script)) => panic!("{result:?}"),
        () = until("the children run", || sleeper.count() == 3) => {}
    }
    until("the dropped command's children are gone", || sleeper.count() == 0).await;
}

async fn background_processes_live_on_and_may_write(backend: Backend) {
    let (_folder, sandbox) = plain(backend).await;
    let background = "(until [ -e go ]; do sleep 0.02; done; seq 100000 && seq 100000 >&2 && touch wrote) &";
    let output = sandbox.run(Command::bash(format!("{background} echo started"))).await.unwrap();
    assert_eq!(output.stdout.text(), "started\n");
    let wait = Command::bash("touch go; until [ -e wrote ]; do sleep 0.02; done").timeout(PATIENCE);
    assert!(sandbox.run(wait).await.unwrap().success());
}

async fn a_spawned_process_streams_and_stalls_no_other(backend: Backend) {
    let (_folder, sandbox) = plain(backend).await;
    let unread = sandbox.spawn(Command::bash("head -c 50000000 /dev/zero; touch finished")).await.unwrap();
    let mut cat = sandbox.spawn(Command::bash("echo hello >&2; cat")).await.unwrap();
    let (mut stdin, mut stdout) = (cat.take_stdin().unwrap(), cat.take_stdout().unwrap());
    stdin.write_all(b"!").await.unwrap();
    assert_eq!(stdout.read_u8().await.unwrap(), b'!');
    let sent: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    let mut back = Vec::new();
    let write = async {
        stdin.write_all(&sent).await?;
        stdin.shutdown().await
    };
    tokio::try_join!(write, stdout.read_to_end(&mut back)).unwrap();
    assert!(back == sent);
    assert_eq!((cat.wait().await.unwrap(), cat.stderr().text().as_str()), (Exit::Code(0), "hello\n"));

    assert!(!works(&sandbox, "test -e finished").await, "unread output must hold its writer back");
    unread.kill();
    assert_eq!(unread.wait().await.unwrap(), Exit::Signal(9));

    let waiting = sandbox.spawn(Command::new("cat")).await.unwrap();
    sandbox.stop().await;
    assert!(matches!(waiting.wait().await, Err(Error::Ended(Ended::Stopped))));
}

async fn the_config_reads_as_documented() {
    let text = r#"
        read_only = ["tools", "~/sdk", "/opt/x"]
        limits = { memory = "4GiB", processes = 9 }
        network = { allow = ["*.example.test:443"], client_timeout = "90m" }"#;
    let mut config = config(Backend::Bubblewrap, text);
    config.resolve_paths("/srv/bot".as_ref());
    let home = std::env::home_dir().unwrap();
    assert_eq!(config.read_only, ["/srv/bot/tools".into(), home.join("sdk"), "/opt/x".into()]);
    assert_eq!((config.limits.memory.0, config.network.client_timeout.as_secs()), (4 << 30, 5400));
    for (text, expected) in [
        ("backend = 'docker'", "`bubblewrap`, `none`, `nomad`"),
        ("limits.ram = 1", "unknown field `ram`"),
        ("network.allow = ['https://example.test']", "no scheme or path"),
    ] {
        let error = toml::from_str::<threadwright_sandbox::SandboxConfig>(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

async fn a_script_does_not_find_its_own_shell() {
    let (_folder, sandbox) = plain(Backend::Bubblewrap).await;
    assert_eq!(
        sh(&sandbox, "pgrep -f dev-server; pkill -f dev-server; env | grep -c dev-server; true").await,
        "0"
    );
    let script = "(exec -a dev-server sleep 100) & until pgrep -f dev-server >/dev/null; do :; done; \
        pgrep -fc dev-server";
    assert_eq!(sh(&sandbox, script).await, "1");
}

async fn the_checkout_has_a_name_and_old_paths_lead_there() {
    let (folder, unnamed) = plain(Backend::Bubblewrap).await;
    sh(&unnamed, "echo work >kept; ln -s $PWD/kept link").await;
    unnamed.stop().await;
    let sandboxes = sandboxes(Backend::Bubblewrap, "");
    let named = sandboxes.start(folder.spec().checkout_name("my.app")).await.unwrap();
    let seen = sh(&named, "pwd; cat link; cd /workspace; pwd -P").await;
    assert_eq!(seen, "/checkout/my.app\nwork\n/checkout/my.app");
    named.stop().await;
    for name in ["", "..", "a/b", "/etc"] {
        let error = sandboxes.start(folder.spec().checkout_name(name)).await.unwrap_err();
        assert!(error.to_string().contains("name of a folder"), "{error}");
    }
}

async fn debians_chromium_starts() {
    let (_folder, sandbox) = plain(Backend::Bubblewrap).await;
    assert!(sh(&sandbox, "chromium --version").await.contains("Chromium 1"));
}
