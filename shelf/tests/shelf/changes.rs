//! Change sets: what a report is made from.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use insta::assert_snapshot;
use threadwright_shelf::{ChangeSet, FileKind};

use crate::support::{Job, NO_LIMIT, World};

async fn changes(job: &Job, limit: usize) -> ChangeSet {
    job.host.changes(job.base, job.import().await, limit).await.unwrap()
}

fn stat(changes: &ChangeSet) -> String {
    let line = |f: &threadwright_shelf::FileChange| {
        format!("{:?} {:?} {} +{} -{}\n", f.status, f.kind, f.path, f.added, f.removed)
    };
    changes.files.iter().map(line).collect()
}

#[tokio::test]
async fn every_kind_of_change_is_described() {
    let world = World::new();
    let remote = world.remote("acme/app");
    for name in ["gone", "old-name", "run", "becomes-link"] {
        remote.author.write(name, format!("{name}\n"));
    }
    remote.publish("edited", "one\ntwo\n");
    let job = world.job(&world.mirror("acme/app").await, "1").await;
    job.work.git("rm gone becomes-link");
    job.work.git("mv old-name new-name");
    symlink("edited", job.work.path.join("becomes-link")).unwrap();
    fs::set_permissions(job.work.path.join("run"), fs::Permissions::from_mode(0o755)).unwrap();
    job.work.write("empty", "");
    job.work.commit("image.png", b"\x89PNG\0\x01");
    job.work.commit("edited", "one\n2");

    let changes = changes(&job, NO_LIMIT).await;
    let subjects: Vec<&str> = changes.commits.iter().map(|commit| commit.subject.as_str()).collect();
    assert_eq!(subjects, ["Write image.png", "Write edited"]);
    assert_snapshot!(stat(&changes), @r"
    Modified Text becomes-link +1 -1
    Modified Text edited +1 -1
    Added Text empty +0 -0
    Deleted Text gone +0 -1
    Added Binary image.png +0 -0
    Renamed Text new-name +0 -0
    Modified Text run +0 -0
    ");
    assert_snapshot!(changes.patch, @r"
    diff --git a/becomes-link b/becomes-link
    old mode 100644
    new mode 120000
    --- a/becomes-link
    +++ b/becomes-link
    @@ -1 +1 @@
    -becomes-link
    +edited
    \ No newline at end of file
    diff --git a/edited b/edited
    --- a/edited
    +++ b/edited
    @@ -1,2 +1,2 @@
     one
    -two
    +2
    \ No newline at end of file
    diff --git a/empty b/empty
    new file mode 100644
    diff --git a/gone b/gone
    deleted file mode 100644
    --- a/gone
    +++ /dev/null
    @@ -1 +0,0 @@
    -gone
    diff --git a/image.png b/image.png
    new file mode 100644
    Binary files /dev/null and b/image.png differ
    diff --git a/old-name b/new-name
    rename from old-name
    rename to new-name
    diff --git a/run b/run
    old mode 100644
    new mode 100755
    ");
    let pieces: String = changes.files.iter().map(|file| &changes.patch[file.patch_range.clone()]).collect();
    assert_eq!((&pieces, changes.added, changes.removed), (&changes.patch, 2, 3));
    assert_eq!(
        serde_json::from_value::<ChangeSet>(serde_json::to_value(&changes).unwrap()).unwrap(),
        changes
    );
}

#[tokio::test]
async fn applying_a_patch_to_its_base_gives_its_tip() {
    let world = World::new();
    let (_remote, _repo, mut job) = world.started().await;
    let mut random = fastrand::Rng::with_seed(11);
    for round in 0..15 {
        for name in ["a", "dir/b", "dir/with space", "é"] {
            let lines = ["one\n", "two\r\n", "\n", "-- x\n", "++ y\n", "@@ z\n", "no end"];
            let text: String = (0..random.usize(1..30)).map(|_| *random.choice(&lines).unwrap()).collect();
            let path = job.work.write(name, text);
            if name != "a" && random.u8(..4) == 0 {
                fs::remove_file(path).unwrap();
            }
        }
        let tip = job.work.commit_all("Change");
        let patch = changes(&job, NO_LIMIT).await.patch;
        job.work.git("read-tree HEAD~");
        job.work.feed("apply --cached --whitespace=nowarn", &patch);
        assert_eq!(
            job.work.git("write-tree"),
            job.work.git("rev-parse HEAD^{tree}"),
            "round {round}:\n{patch}"
        );
        job.base = Some(tip);
    }
}

#[tokio::test]
async fn attributes_cannot_hide_a_change() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    job.work.write(".gitattributes", "* -diff\n");
    job.work.commit("run.sh", "the hidden line\n");
    assert!(!job.work.git("show").contains("the hidden line"));
    assert!(changes(&job, NO_LIMIT).await.patch.contains("+the hidden line\n"));
}

#[tokio::test]
async fn a_huge_diff_is_cut_but_fully_counted() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    job.work.write("a-long", (0..100_000).map(|n| format!("línea {n}\n")).collect::<String>());
    job.work.commit("z-last", "1\n");
    let cut = changes(&job, 1000).await;
    assert!(cut.patch_is_cut && cut.patch.ends_with('\n') && (900..=1000).contains(&cut.patch.len()));
    assert_eq!(stat(&cut), "Added Text a-long +100000 -0\nAdded Text z-last +1 -0\n");
    assert!(cut.files[1].patch_range.is_empty());
    assert!(!changes(&job, NO_LIMIT).await.patch_is_cut);

    job.work.commit("giant", vec![b'x'; (16 << 20) + 1]);
    let giant = changes(&job, NO_LIMIT).await;
    assert_eq!((giant.files[1].kind, giant.files[1].size), (FileKind::TooLarge, (16 << 20) + 1));
    assert!(giant.patch_is_cut);
}

#[tokio::test]
async fn bytes_outside_utf8_are_spelled_out_and_ship_unchanged() {
    let world = World::new();
    let (remote, _repo, job) = world.started().await;
    job.work.write(OsStr::from_bytes(b"caf\xe9.txt"), b"na\xefve\n");
    job.work.write("two\nlines\u{202e}", "1\n");
    job.work.git("add -A");
    job.work.feed("-c i18n.commitEncoding=latin1 commit -F -", b"Caf\xe9 \x1b[31mred\n\nBody");

    let changes = changes(&job, NO_LIMIT).await;
    assert_eq!(changes.commits[0].subject, r"Caf\xe9 \u{1b}[31mred");
    assert_snapshot!(stat(&changes), @r"
    Added Text caf\xe9.txt +1 -0
    Added Text two\nlines\u{202e} +1 -0
    ");
    assert!(changes.patch.contains("+na\\xefve\n"));
    job.host.push(&job.request().await).await.unwrap();
    assert_eq!(remote.bare.sha("main"), changes.tip);
}

#[tokio::test]
async fn new_gitlinks_are_flagged_even_if_removed_again() {
    let world = World::new();
    let (remote, _repo, job) = world.started().await;
    let nowhere = "1".repeat(40);
    for path in ["passing", "vendor/lib"] {
        job.work.git(&format!("update-index --add --cacheinfo 160000,{nowhere},{path}"));
    }
    job.work.git("commit -m Link");
    job.work.git("update-index --force-remove passing");
    job.work.git("commit -m Unlink");

    let changes = changes(&job, NO_LIMIT).await;
    let links: Vec<_> = changes.gitlinks.iter().map(|link| (&*link.path, link.commit.to_string())).collect();
    assert_eq!(links, [("passing", nowhere.clone()), ("vendor/lib", nowhere.clone())]);
    assert!(changes.patch.ends_with(&format!("+Subproject commit {nowhere}\n")));

    // Control: git itself ships it without a word.
    job.work.run(&["push", remote.bare.text(), "HEAD:main"]);
}

#[tokio::test]
async fn a_rewritten_base_or_unrelated_history_shows() {
    let world = World::new();
    let (_remote, _repo, job) = world.started().await;
    job.work.git("rm README.md");
    job.work.git("commit --amend --allow-empty -m Rewritten");
    let changes = changes(&job, NO_LIMIT).await;
    assert!(!changes.descends_from_base);
    assert_eq!(stat(&changes), "Deleted Text README.md +0 -3\n");
    assert_eq!(job.host.merge_base(job.base.unwrap(), changes.tip).await.unwrap(), None);
}
