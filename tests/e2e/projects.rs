//! For an ordinary user, real projects install from the machine's real registries and pass their tests in the sandbox.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

const NOBODY: u32 = 65534;

struct Project {
    files: &'static [(&'static str, &'static str)],
    config: &'static str,
}

const RUST: Project = Project {
    files: &[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\nitoa = '=1.0.11'\n"),
        ("src/lib.rs", "#[test]\nfn formats() { assert_eq!(itoa::Buffer::new().format(42), \"42\"); }\n"),
    ],
    config: "setup = 'cargo fetch'\nchecks = ['cargo test 2>&1 | grep \"1 passed\"']",
};

const PYTHON: Project = Project {
    files: &[
        (".gitignore", "__pycache__\n"),
        ("requirements.txt", "pytest==8.3.3\nhumanize==4.9.0\n"),
        (
            "test_app.py",
            "import humanize\ndef test_commas():\n    assert humanize.intcomma(1000) == '1,000'\n",
        ),
    ],
    config: "setup = 'python3 -m venv .venv && .venv/bin/pip install -r requirements.txt'\n\
        checks = ['.venv/bin/pytest']",
};

const PNPM_AND_POSTGRES: Project = Project {
    files: &[
        ("package.json", r#"{"scripts": {"test": "node test.mjs"}, "dependencies": {"pg": "8.13.1"}}"#),
        (
            "test.mjs",
            "import pg from 'pg'; const db = new pg.Client(process.env.DATABASE_URL); await db.connect();
             process.exit((await db.query('select 6 * 7 as n')).rows[0].n === 42 ? 0 : 1);",
        ),
    ],
    config: r#"
        setup = "npm install -g --prefix ~/.local pnpm@9 && pnpm install"
        checks = ["pnpm test"]
        env = { DATABASE_URL = "postgres://postgres@localhost/postgres" }
        [[coding.repos."acme/app".services]]
        run = """
        PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH
        rm -rf /tmp/pg && initdb -N -D /tmp/pg -U postgres -A trust && postgres -D /tmp/pg -k /tmp"""
        ready = "pg_isready -h localhost""#,
};

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// The bot as an ordinary user, with copies of the programs that such a user cannot reach in root's home.
fn as_nobody(world: &World) -> Command {
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let sysroot = PathBuf::from(String::from_utf8(sysroot).unwrap().trim());
    let tools = world.path("tools");
    std::fs::create_dir(&tools).unwrap();
    succeed(Command::new("chown").args(["-R", "65534:65534"]).arg(world.path("")));
    let copy = r#"cp -al "$@" "$0" 2>/dev/null || cp -af "$@" "$0""#;
    let originals = [sysroot.join("bin"), sysroot.join("lib"), env!("CARGO_BIN_EXE_threadwright").into()];
    succeed(Command::new("sh").args(["-c", copy]).arg(&tools).args(originals));
    let command = |program: &str, args: &[&str]| {
        let mut command = world.command_of(&tools.join(program), args);
        command
            .uid(NOBODY)
            .gid(NOBODY)
            .env("PATH", format!("{}/bin:/usr/local/bin:/usr/bin:/bin", tools.display()));
        command.env_remove("CARGO_HOME").env_remove("RUSTUP_HOME");
        command
    };
    if world.app.clone.join("Cargo.toml").exists() {
        // An operator who builds Rust has used cargo, and that is how its registry is known.
        succeed(command("bin/cargo", &["generate-lockfile"]).current_dir(&world.app.clone));
    }
    command("threadwright", &["chat", "--json"])
}

async fn installs_and_passes(project: Project) {
    let world = World::new(&format!("[coding.repos.\"acme/app\"]\n{}", project.config)).await;
    world.app.push("Add the project", project.files);
    // The tests of environments run such projects as whoever runs the tests.
    let is_root = rustix::process::geteuid().is_root();
    let mut chat = if is_root { Chat::start(as_nobody(&world)).await } else { world.chat().await };
    chat.ok("repo_add", json!({ "source": APP })).await;
    chat.start_command("touch NEWS").await;
    let next = chat.wait("card|message", |_| true).await;
    assert!(next.text().contains("Checks passed\n✓"), "{}", next.0);
    next.assert_has("1 commit, 1 file");
}

#[tokio::test]
async fn rust() {
    installs_and_passes(RUST).await;
}

#[tokio::test]
async fn python() {
    installs_and_passes(PYTHON).await;
}

#[tokio::test]
async fn pnpm_with_postgres() {
    installs_and_passes(PNPM_AND_POSTGRES).await;
}
