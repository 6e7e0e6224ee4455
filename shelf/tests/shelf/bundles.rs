//! What may cross the wall of a sandbox.

use std::fs;
use std::process::Command;

use insta::assert_snapshot;
use threadwright_shelf::{BUNDLE_REF, Error, Sha};

use crate::support::{Folder, NO_LIMIT, World, assert_matches, names_in, refusal, succeeded};

/// Writes a tree that git would not check.
fn tree(folder: &Folder, entries: &[(&str, &str, String)]) -> String {
    let entry = |(mode, name, id): &(&str, &str, String)| {
        [format!("{mode} {name}\0").into_bytes(), hex::decode(id).unwrap()].concat()
    };
    folder.feed(
        "hash-object -t tree -w --literally --stdin",
        entries.iter().flat_map(entry).collect::<Vec<_>>(),
    )
}

fn commit_tree(folder: &Folder, tree: &str) -> String {
    folder.git(&format!("commit-tree -p HEAD -m Crafted {tree}"))
}

fn commit_with_bad_author(folder: &Folder) -> Sha {
    let (tree, parent) = (folder.sha("HEAD^{tree}"), folder.sha("HEAD"));
    let text =
        format!("tree {tree}\nparent {parent}\nauthor A <a> 1 +051800\ncommitter A <a> 1 +0000\n\nOld\n");
    folder.feed("hash-object -t commit -w --literally --stdin", text).parse().unwrap()
}

#[tokio::test]
async fn the_mirror_never_holds_a_jobs_commits() {
    let world = World::new();
    let (_remote, repo, job) = world.started().await;
    let other = world.job(&repo, "2").await;
    let visible = || other.work.git("cat-file --batch-all-objects --batch-check");
    let before = visible();

    let request = job.change().await;
    job.host.changes(job.base, request.sha, NO_LIMIT).await.unwrap();
    job.host.export_bundle(job.base, request.sha, &world.root.join("out.bundle")).await.unwrap();
    job.host.push(&request).await.unwrap();
    assert!(job.host.landed("main", request.sha).await.unwrap());
    assert_eq!(visible(), before);
    assert_matches!(other.host.read_file(request.sha, "notes.txt", 99).await, Err(Error::UnknownCommit(_)));

    // Control: whatever is in the mirror, every workspace can list.
    repo.fetch().await.unwrap();
    assert!(visible().contains(&request.sha.to_string()));
}

#[tokio::test]
async fn malformed_objects_are_refused_and_leave_nothing() {
    let world = World::new();
    let (remote, _repo, job) = world.started().await;
    world.configure("fsck.hasDotgit", "ignore");
    world.configure("transfer.fsckObjects", "false");
    let work = &job.work;
    let blob = work.feed("hash-object -w --stdin", "text");
    let modules = work.feed("hash-object -w --stdin", "[submodule \"a\"]\npath = a\nurl = --access denied\n");
    let inner = tree(work, &[("100644", "config", blob.clone())]);
    let with = |entries: &[(&str, &str, String)]| commit_tree(work, &tree(work, entries));
    let files = world.folder("jobs/1").fingerprint();

    for (commit, complaint) in [
        (with(&[("40000", ".git", inner.clone())]), "hasDotgit"),
        (with(&[("40000", ".GIT", inner.clone())]), "hasDotgit"),
        (with(&[("40000", "..", inner)]), "hasDotdot"),
        (with(&[("100644", "a", blob.clone()), ("100644", "a", blob.clone())]), "duplicateEntries"),
        (with(&[("120000", ".gitmodules", blob)]), "gitmodulesSymlink"),
        (with(&[("100644", ".gitmodules", modules)]), "gitmodulesUrl"),
        (commit_with_bad_author(work).to_string(), "badTimezone"),
    ] {
        let bundle = job.bundle(&commit);
        let reason = refusal(job.host.import_bundle(&bundle).await);
        assert!(reason.contains(complaint), "{reason}");
        // Control: a plain fetch takes it.
        remote.author.run(&["fetch", bundle.to_str().unwrap(), BUNDLE_REF]);
    }
    assert!(world.folder("jobs/1").fingerprint() == files);
}

#[tokio::test]
async fn upstream_history_is_not_checked() {
    let world = World::new();
    let remote = world.remote("acme/app");
    remote.author.git(&format!("reset --hard {}", commit_with_bad_author(&remote.author)));
    remote.publish("a", "1");
    world.configure("fetch.fsckObjects", "true");
    assert!(!world.folder("strict").succeeds("clone --no-local ../forge/acme/app.git ."));

    let job = world.job(&world.mirror("acme/app").await, "1").await;
    let request = job.change().await;
    job.host.push(&request).await.unwrap();
    assert_eq!(remote.bare.sha("main"), request.sha);
}

#[tokio::test]
async fn damaged_and_incomplete_bundles_are_refused() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    let first = job.work.commit("a", "1");
    let tip = job.work.commit("b", "2");
    let good = fs::read(job.bundle("HEAD")).unwrap();
    let pack = good.windows(4).position(|bytes| bytes == b"PACK").unwrap();
    let with_header =
        |refs: String| [format!("# v2 git bundle\n{refs}\n\n").as_bytes(), &good[pack..]].concat();
    let mut flipped = good.clone();
    flipped[pack + 40] ^= 0xff;
    job.work.git(&format!("bundle create .git/gap.bundle {BUNDLE_REF} ^{first}"));

    for (what, bytes) in [
        ("empty", Vec::new()),
        ("text", b"hello\n".to_vec()),
        ("no pack", good[..pack].to_vec()),
        ("cut", good[..good.len() - 30].to_vec()),
        ("flipped", flipped),
        ("gap in history", fs::read(job.work.path.join(".git/gap.bundle")).unwrap()),
        ("other ref", with_header(format!("{tip} refs/heads/main"))),
        ("extra ref", with_header(format!("{tip} {BUNDLE_REF}\n{tip} refs/replace/{first}"))),
        ("filtered", with_header(format!("@filter=blob:none\n{tip} {BUNDLE_REF}"))),
        ("absent tip", with_header(format!("{} {BUNDLE_REF}", "1".repeat(40)))),
        ("tree as tip", with_header(format!("{} {BUNDLE_REF}", job.work.sha("HEAD^{tree}")))),
    ] {
        let result = job.host.import_bundle(&world.folder("in").write(what, bytes)).await;
        assert!(matches!(result, Err(Error::BadBundle(_))), "{what}: {result:?}");
    }
    assert_eq!(job.host.tip().await.unwrap(), None);
    assert_eq!(names_in(&world.root.join("jobs/1/objects/pack")), [""; 0]);
    assert_eq!(job.import().await, tip);
}

#[tokio::test]
async fn a_bundle_must_be_a_regular_file() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    job.work.commit("a", "1");
    let (link, pipe) = (world.root.join("link"), world.root.join("pipe"));
    std::os::unix::fs::symlink(job.bundle("HEAD"), &link).unwrap();
    succeeded(Command::new("mkfifo").arg(&pipe).output().unwrap());
    for path in [link, pipe, world.root.clone()] {
        assert_matches!(job.host.import_bundle(&path).await, Err(Error::Io { .. }));
    }
}

#[tokio::test]
async fn trees_too_wide_or_deep_are_refused() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    let work = &job.work;
    let leaf = tree(work, &[("100644", "f", work.sha("HEAD:README.md").to_string())]);
    let folders = |ids: Vec<String>| {
        let names: Vec<String> = (0..ids.len()).map(|n| n.to_string()).collect();
        tree(work, &names.iter().zip(ids).map(|(name, id)| ("40000", name.as_str(), id)).collect::<Vec<_>>())
    };
    let widen = |levels, times| (0..levels).fold(leaf.clone(), |id, _| folders(vec![id; times]));
    let deepen = |id: String| (0..150).fold(id, |id, _| folders(vec![id]));
    let (large, deep) = (widen(6, 9), deepen(leaf.clone()));

    for allowed in [&large, &deep] {
        job.host.import_bundle(&job.bundle(&commit_tree(work, allowed))).await.unwrap();
    }
    // The last two go over only by listing again a tree that is fine alone.
    for refused in [widen(12, 10), folders(vec![large; 2]), folders(vec![deep.clone(), deepen(deep)])] {
        let reason = refusal(job.host.import_bundle(&job.bundle(&commit_tree(work, &refused))).await);
        assert_eq!(reason, "a commit has over 2000000 paths, or folders over 256 deep.");
    }
}

#[tokio::test]
async fn no_new_commits_means_no_bundle() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    let (base, file) = (job.base.unwrap(), world.root.join("out.bundle"));
    // Control: git takes this for an error.
    assert!(!job.work.succeeds(&format!("bundle create .git/empty.bundle HEAD ^{base}")));

    assert!(!job.host.export_bundle(Some(base), base, &file).await.unwrap());
    assert!(!file.exists());
    fs::write(&file, "").unwrap();
    assert_snapshot!(job.host.import_bundle(&file).await.unwrap_err(), @"The job's commits were refused: the file is not a complete git bundle.");
}

#[tokio::test]
async fn commits_come_back_to_a_fresh_workspace_after_the_old_one_lost_its_git_folder() {
    let world = World::new();
    let (_remote, repo, job) = world.started().await;
    job.work.commit("README.md", "# App\n\nKeeps notes in plain files.\nAnd more.\n");
    let tip = job.change().await.sha;
    fs::remove_dir_all(job.work.path.join(".git")).unwrap();

    let (fresh, bare) = (world.job(&repo, "2").await.work, world.folder("nothing"));
    bare.git("init");
    for (base, folder) in [(job.base, fresh), (None, bare)] {
        assert!(job.host.export_bundle(base, tip, &folder.path.join("in.bundle")).await.unwrap());
        folder.git(&format!("fetch in.bundle {BUNDLE_REF}"));
        assert_eq!(folder.sha("FETCH_HEAD"), tip);
        folder.git("rev-list --objects FETCH_HEAD");
    }
}

#[tokio::test]
async fn an_earlier_import_stays_readable() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    let first = job.change().await.sha;
    assert_eq!(job.import().await, first);
    job.work.git("checkout --detach");
    job.work.git("commit --amend -m Reworded");
    let second = job.import().await;
    world.folder("jobs/1").git("gc --prune=now");

    assert_eq!(job.host.tip().await.unwrap(), Some(second));
    assert!(!job.host.is_ancestor(first, second).await.unwrap());
    assert_eq!(job.host.read_file(first, "notes.txt", 99).await.unwrap().unwrap().bytes, b"from the job\n");
}
