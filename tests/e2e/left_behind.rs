//! Whatever a job makes is in its commits, or is named and kept. Build output and caches are neither.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::support::*;

const ANYTHING_GOES: &str = "[policy.risks]\ndestructive = \"allow\"";

fn named(ended: &Event) -> Vec<&str> {
    let paths = ended.data("left_behind")["paths"].as_array().unwrap();
    paths.iter().map(|left| left["path"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn what_git_does_not_see_lands_as_files_or_is_named() {
    let scaffold = "mkdir web; cd web; echo hi > index.js; git init -q";
    let commit = "git add -A; git commit -qm Work";
    let cmake = "mkdir CMakeFiles; touch CMakeCache.txt cmake_install.cmake CMakeFiles/id.c; \
                 echo '# CMAKE generated file' | dd status=none of=Makefile";
    let cases: [(String, &str, &[&str]); 16] = [
        (scaffold.into(), "web/index.js", &[]),
        (format!("{scaffold}; {commit}; cd ..; {commit}"), "web/index.js", &[]),
        (format!("{scaffold}; {commit}; cd ..; git submodule add -q ./web"), ".gitmodules web/index.js", &[]),
        (format!("{scaffold}; {commit}; echo more >> index.js; git stash -q"), "web/index.js", &["web/"]),
        ("git worktree add -q tree; touch tree/new kept".into(), "kept", &["tree/new"]),
        (
            "git update-index --assume-unchanged README.md; git update-index --skip-worktree greeting.txt; \
             echo more | tee -a README.md >> greeting.txt"
                .into(),
            "README.md greeting.txt",
            &[],
        ),
        ("git sparse-checkout set --no-cone /README.md; touch outside".into(), "outside", &[]),
        ("git config core.fileMode false; chmod +x README.md".into(), "README.md", &[]),
        (
            "echo one.py >> .git/info/exclude; echo two.py > ~/ignore; git config --global core.excludesFile ~/ignore; \
             touch one.py two.py kept"
                .into(),
            "kept",
            &["one.py", "two.py"],
        ),
        (
            "mkdir -p shut fixture/.git; touch shut/a fixture/.git/HEAD kept; chmod 0 shut".into(),
            "kept",
            &["fixture/.git", "shut/"],
        ),
        (
            format!("touch app.py; python3 -c 'import app'; {commit}; python3 -m venv --without-pip env"),
            "app.py",
            &[],
        ),
        // Newer Pythons have git ignore all of a virtual environment.
        ("python3 -m venv --without-pip svc; rm -f svc/.gitignore; touch svc/app.py".into(), "svc/app.py", &[]),
        (
            "mkdir one two; touch one/{f.c,CMakeLists.txt,build.ninja} two/{f.c,build.ninja,.ninja_log}".into(),
            "one/CMakeLists.txt one/build.ninja one/f.c two/build.ninja two/f.c",
            &[],
        ),
        (format!("mkdir new; cd new; touch f.c CMakeLists.txt; {cmake}"), "new/CMakeLists.txt new/f.c", &[]),
        (format!("touch kept; mkdir -p new/src; cd new; touch src/f.c; {cmake}"), "kept", &["new/src/f.c"]),
        (
            format!(
                "mkdir -p build rust/debug tools/bin; (cd build; touch version.c; {cmake}); \
                 touch kept rust/{{CACHEDIR.TAG,.rustc_info.json,debug/made.rs}} \
                 tools/{{pyvenv.cfg,CACHEDIR.TAG,.lock,bin/activate_this.py}}; echo '*' | dd of=tools/.gitignore"
            ),
            "kept",
            &[],
        ),
    ];
    let (world, mut chat) = World::with_app(ANYTHING_GOES).await;
    for (command, landed, left) in cases {
        let before = world.app.tip();
        let ended = chat.command(&command).await;
        assert_eq!(named(ended.assert_state("done")), left, "{command}");
        let report = chat.report(ended.job()).await;
        chat.ship(&report).await;
        // Every commit counts, since a link that leads nowhere breaks each one that has it.
        let history = world.app.git(&["log", "--format=", "--name-only", &format!("{before}..HEAD")]);
        assert_eq!(history.split_whitespace().collect::<Vec<_>>().join(" "), landed, "{command}");
        world.app.git(&["update-ref", "HEAD", &before]);
    }
}

#[tokio::test]
async fn an_ignored_source_is_named_and_kept_until_a_person_lets_it_go() {
    let setup = "mkdir gen; echo made | tee .env > gen/client.js";
    let (world, mut chat) = World::with_app(&format!("[coding.repos.\"acme/app\"]\nsetup = {setup:?}")).await;
    let ignored = "lib/\nbuild/\ndist/\nnode_modules/\ngen/\n.env\n*.log\n*.out\n*.db\n";
    world.app.push("Ignore", &[(".gitignore", ignored), ("package.json", "{}"), ("src/index.ts", "")]);
    let build = "mkdir -p lib dist node_modules/a; touch lib/index.js dist/app.js node_modules/a/index.js test.log; \
                 echo made > gen/client.js; git log > build.log; git log 2>&1 | tee dist/run.out; \
                 cp test.log test.log.bak; \
                 rm *.bak; sort -o dist/sorted.js README.md; cat dist/app.js; touch dev.db";
    assert_snapshot!(chat.command(build).await.text().lines().nth(1).unwrap(), @"Nothing changed, so there is nothing to ship.");
    assert!(!chat.transcript().contains("Not in the commits"));

    world
        .model
        .script("Add an API")
        .bash(&format!(
            "{build}; mkdir -p web/lib; touch web/lib/api.js; echo \"import './lib/api.js'\" > web/main.js"
        ))
        .write("/workspace/build/webpack.js", "by hand")
        .bash("cd build && cat > rollup.js <<END\nby hand\nEND")
        .say("Done.");
    let report = chat.task("Add an API").await;
    let warning = "⚠ Not in the commits: `build/rollup.js` (git ignores it), `build/webpack.js` (git ignores it), \
                   `web/lib/api.js` (git ignores it). The workspace stays until `job_discard`.";
    report.assert_has(warning);

    world.app.push("Move on", &[]);
    chat.ok("job_update", json!({ "job": 2 })).await;
    let report = chat.ended(2).await;
    chat.ship(report.assert_has(warning)).await;
    let file = world.path("data/jobs/2/sandbox-0/workspace/web/lib/api.js");
    let discard = chat.begin("job_discard", json!({ "job": 2 })).await;
    let card = chat.card("hold").await;
    assert!(file.exists());
    chat.answer(&card, "approve").await;
    assert_eq!(chat.result(discard).await["ok"], true);
    until("the workspace is gone", || !file.exists()).await;

    let by_shell = "mkdir -p build test/golden; echo a > build/a.js; echo b | tee build/b.js; cp README.md dist; \
                    mkdir /tmp/made; touch /tmp/made/c.js; mv /tmp/made build/moved; echo d > sample.log; \
                    touch test/golden/a.out test/seed.db";
    assert_snapshot!(named(&chat.command(&format!("{build}; {by_shell}")).await).join(" "), @"build/a.js build/b.js build/moved/c.js dist/README.md sample.log test/golden/a.out test/seed.db");
}

#[tokio::test]
async fn what_a_checkout_would_write_over_is_copied_and_stays_named() {
    let (world, mut chat) = World::with_app(ANYTHING_GOES).await;
    world.app.push("Ignore", &[(".gitignore", "lib/\n"), (".gitattributes", "*.bat text eol=crlf\n")]);
    let upstream_adds = |files: &[(&str, &str)]| {
        world.app.push("Stop ignoring", &[(".gitignore", "")]);
        world.app.push("Add files", files);
        world.app.push("Ignore again", &[(".gitignore", "lib/\n")]);
    };
    world
        .model
        .script("Add an API")
        .bash(
            "mkdir -p {x,y}/lib; echo mine | tee x/lib/{api,file,later,same,undone} y/lib/api; \
             git add -f x/lib/undone; git commit -qm Add; git rm -q --cached x/lib/undone; git commit -qm Undo; \
             printf 'a\\r\\nb\\n' > mixed.bat",
        )
        .say("Done.")
        .say("Nothing more.");
    chat.task("Add an API").await;
    upstream_adds(&[("x/lib/api", "theirs"), ("x/lib/file/a", ""), ("x/lib/same", "mine\n"), ("y", "")]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    let report = chat.ended(1).await;
    report
        .assert_has("`.threadwright-kept/1/x/lib/api` (a copy, made before a checkout wrote over the file)");
    chat.ship(&report).await;

    upstream_adds(&[("x/lib/later", "theirs")]);
    chat.ok("job_amend", json!({ "job": 1, "note": "Look again" })).await;
    let ended = chat.ended(1).await;
    let workspace = world.path("data/jobs/1/sandbox-0/workspace");
    let read = |path: &&str| format!("{path} {:?}", fs::read_to_string(workspace.join(path)).unwrap());
    assert_snapshot!(named(&ended).iter().map(read).collect::<Vec<_>>().join("\n"), @r#"
    .threadwright-kept/1/mixed.bat "a\r\nb\n"
    .threadwright-kept/1/x/lib/api "mine\n"
    .threadwright-kept/1/x/lib/file "mine\n"
    .threadwright-kept/1/x/lib/later "mine\n"
    .threadwright-kept/1/x/lib/undone "mine\n"
    .threadwright-kept/1/y/lib/api "mine\n"
    "#);
    assert!(!world.app.git(&["log", "--format=", "--name-only"]).contains(".threadwright-kept"));
}

#[tokio::test]
async fn an_update_keeps_all_that_was_left_behind_however_much_it_is() {
    let (world, mut chat) = World::with_app("").await;
    world.app.push("Ignore", &[(".gitignore", "data/\n"), (".gitattributes", "*.bat text eol=crlf\n")]);
    chat.command("mkdir data; touch data/{1..1100}.csv load.py").await;
    world.app.push("Stop ignoring", &[(".gitignore", "")]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    chat.ended(1).await;
    assert_eq!(fs::read_dir(world.path("data/jobs/1/sandbox-0/workspace/data")).unwrap().count(), 1100);
}

/// A command that writes a random tree, and what it writes where.
fn random_tree(seed: u64) -> (String, BTreeMap<Vec<u8>, Vec<u8>>) {
    const FOLDERS: [&[u8]; 7] = [b"", b"a/", b"a/lib/", b"a/b c/", b"caf\xe9/", b"-x[1]/", b"-x[1]/build/"];
    const NAMES: [&[u8]; 7] = [b"f.js", b"f.txt", b"f.bat", b"f.u16", b"two\nlines.py", b"\xff*.c", b"f.id"];
    const PIECES: [&[u8]; 7] =
        [b"a\n", b"b\r\n", b"\xe7\xe3o", b"\xef\xbb\xbf", b"\xff\xfea\0", b"$Id: 1 $", b"\r"];
    const ATTRIBUTES: [&str; 5] =
        ["* text=auto", "*.txt text", "*.bat eol=crlf", "*.u16 working-tree-encoding=UTF-16", "*.id ident"];
    const IGNORED: [&str; 4] = ["lib/", "*.js", "build/", "*.py"];
    const HIDING: [&str; 5] = [
        "git init -q",
        "git init -q; git add -A; git commit -qm Inner",
        "git add -A; git commit -qm Outer",
        "git config core.autocrlf true",
        "echo '*.c' >> \"$(git rev-parse --git-path info/exclude)\"",
    ];
    let quoted = |bytes: &[u8]| format!("$'{}'", bytes.escape_ascii());
    let mut random = fastrand::Rng::with_seed(seed);
    let mut files = BTreeMap::new();
    let mut lines = vec!["touch anchor".to_owned()];
    for _ in 0..20 {
        let folder = random.choice(FOLDERS).unwrap();
        let (name, content): (&[u8], Vec<u8>) = match random.u8(..10) {
            0 => (b".gitattributes", random.choice(ATTRIBUTES).unwrap().into()),
            1 => (b".gitignore", random.choice(IGNORED).unwrap().into()),
            _ => {
                let content =
                    (0..random.u8(..4)).flat_map(|_| random.choice(PIECES).unwrap()).copied().collect();
                (random.choice(NAMES).unwrap(), content)
            }
        };
        let path = [folder, name].concat();
        let escaped: String = content.iter().map(|byte| format!("\\x{byte:02x}")).collect();
        lines.push(format!("mkdir -p ./{}; printf '{escaped}' > ./{}", quoted(folder), quoted(&path)));
        if random.u8(..4) == 0 {
            lines.push(format!("(cd ./{}; {}) || true", quoted(folder), random.choice(HIDING).unwrap()));
        }
        files.insert(path, content);
    }
    (lines.join("\n"), files)
}

/// `TREE_SEEDS=200` tries more.
#[tokio::test]
async fn each_file_of_a_random_tree_lands_byte_for_byte_or_is_named_and_kept() {
    let seeds = std::env::var("TREE_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    let (world, mut chat) = World::with_app(ANYTHING_GOES).await;
    let start = world.app.tip();
    let mut landed = 0;
    let mut kept = 0;
    for seed in 0..seeds {
        let (command, files) = random_tree(seed);
        // From a file, since the shell rules would hold so odd a command.
        world.app.git(&["update-ref", "HEAD", &start]);
        git(&world.app.clone, &["reset", "-q", "--hard", &start]);
        world.app.push("Add a script", &[("write-tree", &command)]);
        let ended = chat.command("bash write-tree").await;
        let report = chat.report(ended.assert_state("done").job()).await;
        chat.ship(&report).await;
        let clone = world.path(&format!("clones/{seed}"));
        git(&world.path(""), &["clone", "-q", world.app.bare.to_str().unwrap(), clone.to_str().unwrap()]);
        let workspace = world.path(&format!("data/jobs/{}/sandbox-0/workspace", ended.job()));
        for (path, content) in files {
            let shown = path.escape_ascii().to_string();
            let path = OsStr::from_bytes(&path);
            let mut stored = OsStr::new("HEAD:").to_owned();
            stored.push(path);
            let mut read = std::process::Command::new("git");
            let stored = read.arg("--git-dir").arg(&world.app.bare).args(["cat-file", "blob"]).arg(stored);
            let stored = stored.output().unwrap();
            // A repository's attributes may store a file one way and check it out another.
            let is_stored = stored.status.success() && stored.stdout == content;
            if is_stored || fs::read(clone.join(path)).is_ok_and(|bytes| bytes == content) {
                landed += 1;
                continue;
            }
            let is_named = |name: &&str| shown == *name || (name.ends_with('/') && shown.starts_with(name));
            assert!(named(&report).iter().any(is_named), "seed {seed}, {shown}:\n{command}\n{report}");
            assert_eq!(fs::read(workspace.join(path)).unwrap(), content, "seed {seed}, {shown}");
            kept += 1;
        }
        assert!(!world.app.git(&["log", "--raw", "--format="]).contains(" 160000 "), "seed {seed}");
    }
    assert!(landed > kept && kept > 0, "{landed} landed and {kept} were kept");
}
