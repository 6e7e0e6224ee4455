//! Every example in `docs/guides/plugins.md` is a file of `examples/my_bot`, which is built outside the workspace and run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// Also compiled here, so that they are formatted and linted, and so that the example's own test runs.
#[path = "../../../examples/my_bot/src/main.rs"]
#[expect(dead_code, reason = "its `main` runs in the crate that is built outside")]
mod my_bot;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn example(file: &str) -> PathBuf {
    Path::new(ROOT).join("examples/my_bot").join(file)
}

fn sources() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(example("src")).unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn the_manual_shows_exactly_the_examples_files() {
    let manual = include_str!("../../../docs/guides/plugins.md");
    let mut shown: Vec<_> =
        manual.split("```rust\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    let mut files: Vec<_> = sources().map(|path| fs::read_to_string(path).unwrap()).collect();
    shown.sort_unstable();
    files.sort_unstable();
    assert_eq!(shown, files, "copy the files of examples/my_bot/src into docs/guides/plugins.md");
    assert!(manual.contains(&fs::read_to_string(example("Cargo.toml")).unwrap()));
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The builds of a crate in the workspace's output, newest first.
fn builds(deps: &Path, name: &str) -> Vec<PathBuf> {
    let is_build = |path: &PathBuf| {
        let file = path.file_name().unwrap().to_string_lossy();
        file.starts_with(&format!("lib{name}-")) && (file.ends_with(".rlib") || file.ends_with(".so"))
    };
    let mut found: Vec<_> =
        fs::read_dir(deps).unwrap().map(|entry| entry.unwrap().path()).filter(is_build).collect();
    found.sort_by_key(|path| std::cmp::Reverse(path.metadata().unwrap().modified().unwrap()));
    found
}

/// Cargo resolves the crate's manifest under the workspace's lock file. It would then compile every dependency
/// again, so rustc is handed the workspace's builds of just those that the manifest names. `main` replaces
/// the example's own.
pub fn build_in(folder: &Path, main: Option<&str>) -> PathBuf {
    fs::create_dir_all(folder.join("src")).unwrap();
    for source in sources() {
        fs::copy(&source, folder.join("src").join(source.file_name().unwrap())).unwrap();
    }
    if let Some(main) = main {
        fs::write(folder.join("src/main.rs"), main).unwrap();
    }
    let manifest = fs::read_to_string(example("Cargo.toml")).unwrap().replace("../..", ROOT);
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(Path::new(ROOT).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let tree = ["tree", "--offline", "--edges=normal", "--depth=1", "--prefix=none"];
    let direct = output(Command::new(env!("CARGO")).args(tree).current_dir(folder));

    let deps = Path::new(env!("CARGO_BIN_EXE_threadwright")).with_file_name("deps");
    // A library's metadata names the builds that it was compiled against.
    let metadata = fs::read(builds(&deps, "threadwright")[0].with_extension("rmeta")).unwrap();
    let is_used = |build: &PathBuf| {
        let hash = build.file_stem().unwrap().to_str().unwrap().rsplit('-').next().unwrap();
        metadata.windows(hash.len()).any(|bytes| bytes == hash.as_bytes())
    };
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc.args(["--edition=2024", "-Dwarnings", "src/main.rs", "-o", "my-bot"]).current_dir(folder);
    rustc.arg(format!("-Ldependency={}", deps.display()));
    for name in direct.lines().skip(1).map(|line| line.split(' ').next().unwrap().replace('-', "_")) {
        let build = builds(&deps, &name).into_iter().find(|build| name == "threadwright" || is_used(build));
        rustc.arg(format!(
            "--extern={name}={}",
            build.unwrap_or_else(|| panic!("{name} is not built")).display()
        ));
    }
    output(&mut rustc);
    folder.join("my-bot")
}

#[tokio::test]
async fn a_crate_outside_the_workspace_builds_a_bot_with_the_stock_plugins_and_its_own() {
    let world = World::new("[commands.repo_run]\nhold = true").await;
    let program = build_in(&world.path("my_bot"), None);
    let start = async || Chat::start(world.command_of(&program, &["chat", "--json"])).await;
    let mut chat = start().await;
    chat.ok("greet", json!({ "name": "Ada" })).await.assert_has("Hello, Ada.");
    chat.ok("note_add", json!({ "text": "milk" })).await.assert_has("Noted");
    chat.ok("propose", json!({ "idea": "Tea at four" })).await;
    chat.stop().await;

    let mut chat = start().await;
    chat.wait("progress", |status| status.text() == "Open proposals: 1").await;
    let card = chat.card("proposal").await;
    assert_eq!(card["place"], "proposal-3");
    chat.answer(&card, "approve").await;
    until("the handler has run", || world.store_holds("proposal.approved")).await;

    chat.ok("repo_add", json!({ "source": APP })).await;
    chat.as_user("300")
        .run("release", json!({ "repo": APP, "version": 2 }))
        .await
        .assert_has("is for owners");
    let release = chat.as_user("200").begin("release", json!({ "repo": APP, "version": 2 })).await;
    let card = chat.card("hold").await;
    chat.answer(&card, "approve").await;
    let job = chat.result(release).await.job();
    chat.ended(job).await;
    let report = chat.report(job).await;
    chat.ship(&report).await;
    assert_eq!(world.app.file("VERSION"), "2");
    chat.wait("message", |news| news["place"] == "news").await.assert_has("Shipped to `acme/app`");

    let reading = world.model.script("Proofread").call("style_guide", json!({})).say("No typos.");
    let findings = chat.ok("proofread", json!({ "repo": APP })).await;
    findings.assert_has("> No typos.").assert_has("Used: ").assert_has("tokens");
    assert_eq!(reading.tool_results()[0].text, "Use short words.");
    assert!(reading.system_prompt().contains("Call `style_guide`"));
}
