//! Overlays on a snapshot act as copies of it do.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use threadwright_sandbox::{
    Backend, Command, OwnFiles, Sandboxes, Snapshots, Spec, keep_workspace_only, measure_state, pack_state,
    remove_state,
};

use crate::support::*;

const SETUP: &str = "mkdir -p src/deep/er src/shut lib gone again ~/.tool /tmp/own; head -c 2M /dev/urandom >big
    for file in src/a src/deep/er/b src/shut/c lib/d gone/e again/f ~/.tool/g /tmp/own/h; do echo $file >$file; done
    ln -s a src/link; chmod 555 src/shut; find . ~ /tmp/own -mindepth 1 -exec touch -h -d 2020-02-02 {} +";
/// Each kind of change that an overlay stores in its own way. Unlike `mv`, perl does not fall back to copying.
const CHANGES: &str =
    "set -e; echo more >>src/a; rm -r gone again /tmp/own/h; mkdir again; echo new >again/new
    perl -e 'rename(q{src/}, q{moved}) and rename(qq{$ENV{HOME}/.tool}, qq{$ENV{HOME}/tool}) or die $!'
    perl -e 'rename(q{lib}, q{moved}) and die'; chmod +x lib/d";
const LOOK: &str = "find . ~ /tmp/own -mindepth 1 -printf '%p %M %l\\n' | sort; cat moved/a moved/deep/er/b
    date -r moved/deep/er +%F; date -r moved/shut/c +%F; md5sum <big | wc -c";

pub fn all() -> Vec<Trial> {
    trials![
        an_overlay_takes_changes_as_a_copy_does_and_leaves_the_snapshot_alone,
        an_overlay_is_whole_in_a_backup_in_a_copied_folder_and_once_overlays_are_off,
        any_change_to_an_overlays_workspace_shows_in_its_own_files,
        a_folder_that_was_being_renamed_when_the_sandbox_ended_is_put_back,
        a_snapshot_stays_while_anything_leads_to_it,
        an_overlay_can_start_with_an_empty_home_and_follows_no_link_to_a_mount,
    ]
    .into()
}

async fn run(sandboxes: &Sandboxes, state: &Path, script: &str) -> String {
    let sandbox = sandboxes.start(Spec::new(state)).await.unwrap();
    let output = sh(&sandbox, script).await;
    sandbox.stop().await;
    output
}

/// Leaves `data/link`, and `data/first` as the sandbox that ran `setup`.
async fn with_snapshot(folder: &Folder, setup: &str) -> (Sandboxes, Snapshots) {
    let sandboxes = sandboxes(Backend::Bubblewrap, "");
    let snapshots = sandboxes.snapshots(folder.path("data/snapshots"));
    assert_eq!(snapshots.why_no_overlays().await, None);
    run(&sandboxes, &folder.path("data/first"), setup).await;
    snapshots.keep(&folder.path("data/first"), &folder.path("data/link")).await.unwrap();
    (sandboxes, snapshots)
}

async fn an_overlay_takes_changes_as_a_copy_does_and_leaves_the_snapshot_alone() {
    let folder = Folder::new();
    let (sandboxes, snapshots) = with_snapshot(&folder, SETUP).await;
    let [link, first, overlay, copy] =
        ["link", "first", "overlay", "copy"].map(|it| folder.path("data").join(it));
    let untouched = "find . ~ /tmp/own -mindepth 1 -printf '%p %M %s %T@\\n' | sort";
    let before = run(&sandboxes, &first, untouched).await;
    snapshots.overlay(&link, &overlay).await.unwrap();
    snapshots.copy(&link, &copy).await.unwrap();
    for state in [&overlay, &copy] {
        run(&sandboxes, state, CHANGES).await;
    }
    let seen = run(&sandboxes, &overlay, LOOK).await;
    assert!(
        seen.contains("./moved/shut dr-xr-xr-x") && seen.ends_with("2020-02-02\n2020-02-02\n36"),
        "{seen}"
    );
    assert_eq!(seen, run(&sandboxes, &copy, LOOK).await);
    assert_eq!(run(&sandboxes, &first, untouched).await, before);
    assert!(measure_state(&overlay).await.unwrap() < 1 << 20);
    remove_state(folder.path("data")).await.unwrap();
}

async fn an_overlay_is_whole_in_a_backup_in_a_copied_folder_and_once_overlays_are_off() {
    let folder = Folder::new();
    let (with_overlays, _) = with_snapshot(&folder, SETUP).await;
    run(&with_overlays, &folder.path("data/first"), CHANGES).await;
    let seen = run(&with_overlays, &folder.path("data/first"), LOOK).await;
    pack_state(&folder.path("data/first"), &folder.path("backup")).unwrap();

    // Deleted files must not come back in a copy that lacks their marks.
    // Nor must untouched files look deleted in one that lacks links.
    let careless = "mkdir careless; tar -c -C data . | tar -x -C careless; cp -a data moved
        cp -a data linkless; find linkless -maxdepth 2 -type l -delete";
    succeed(std::process::Command::new("bash").args(["-ec", careless]).current_dir(folder.path("")));
    for copy in ["careless/first", "linkless/first"] {
        let error = with_overlays.start(Spec::new(folder.path(copy))).await.unwrap_err().to_string();
        assert!(error.contains("again with `cp -a`"), "{error}");
    }
    for name in ["data", "careless", "linkless"] {
        remove_state(folder.path(name)).await.unwrap();
    }
    let state = folder.path("moved/first");
    fs::remove_file(folder.path("moved/link")).unwrap();
    let snapshots = with_overlays.snapshots(folder.path("moved/snapshots"));
    snapshots.remove_unused().await.unwrap();
    assert_eq!(run(&with_overlays, &state, LOOK).await, seen);

    assert_eq!(run(&sandboxes(Backend::Bubblewrap, "overlays = false"), &state, LOOK).await, seen);
    snapshots.remove_unused().await.unwrap();
    assert_eq!(fs::read_dir(folder.path("moved/snapshots")).unwrap().count(), 0);
    for state in [state, folder.path("backup")] {
        assert_eq!(run(&with_overlays, &state, LOOK).await, seen);
        remove_state(state).await.unwrap();
    }
}

async fn a_snapshot_stays_while_anything_leads_to_it() {
    let folder = Folder::new();
    let (sandboxes, snapshots) = with_snapshot(&folder, "echo kept >file").await;
    let [link, first, second] = ["link", "first", "second"].map(|it| folder.path("data").join(it));
    snapshots.overlay(&link, &second).await.unwrap();
    assert!(snapshots.keep(&second, &folder.path("data/other")).await.is_err());
    fs::create_dir(folder.path("data/snapshots/half-made")).unwrap();
    let count = async || {
        snapshots.remove_unused().await.unwrap();
        fs::read_dir(folder.path("data/snapshots")).unwrap().count()
    };
    remove_state(&first).await.unwrap();
    fs::remove_file(&link).unwrap();
    assert_eq!((count().await, run(&sandboxes, &second, "cat file").await.as_str()), (1, "kept"));

    // With its other files gone, a workspace must not look as if they had been deleted.
    fs::rename(folder.path("data/snapshots"), folder.path("elsewhere")).unwrap();
    let error = sandboxes.start(Spec::new(&second)).await.unwrap_err().to_string();
    assert!(error.contains("Put the data folder's `snapshots` back"), "{error}");
    fs::rename(folder.path("elsewhere"), folder.path("data/snapshots")).unwrap();
    remove_state(&second).await.unwrap();
    assert_eq!(count().await, 0);
}

async fn an_overlay_can_start_with_an_empty_home_and_follows_no_link_to_a_mount() {
    let folder = Folder::new();
    let (sandboxes, _) = with_snapshot(&folder, "touch kept ~/.old; ln -s /workspace /tmp/given").await;
    let state = folder.path("data/first");
    let given = plant(folder.path("given/file"), "given", 0o644);
    let sandbox = sandboxes.start(Spec::new(&state).mount(given, "/tmp/given/file")).await.unwrap();
    assert_eq!(sh(&sandbox, "ls; cat /tmp/given/file").await, "kept\ngiven");
    sandbox.stop().await;
    keep_workspace_only(&state).await.unwrap();
    assert_eq!(run(&sandboxes, &state, "find . ~ -mindepth 1; ! test -e /tmp/given").await, "./kept");
}

async fn any_change_to_an_overlays_workspace_shows_in_its_own_files() {
    let folder = Folder::new();
    let (sandboxes, snapshots) = with_snapshot(&folder, SETUP).await;
    let cases = [
        ("cat src/a; ls -R; touch ~/new", true),
        ("echo 2 >lib/own", false),
        ("chmod +x lib/own", false),
        ("rm lib/own", false),
        ("rm -r lib; mkdir lib; echo 1 >lib/own", false),
        ("rm src/a", false),
        ("echo >>src/a", false),
        ("ln -s a src/new", false),
        ("mkfifo pipe", false),
    ];
    for (number, (script, is_same)) in cases.into_iter().enumerate() {
        let state = folder.path(&format!("data/{number}"));
        snapshots.overlay(&folder.path("data/link"), &state).await.unwrap();
        run(&sandboxes, &state, "echo 1 >lib/own").await;
        let before = OwnFiles::of(&state).await.unwrap();
        run(&sandboxes, &state, script).await;
        assert_eq!(OwnFiles::of(&state).await == Some(before), is_same, "{script}");
    }
    remove_state(folder.path("data")).await.unwrap();
}

async fn a_folder_that_was_being_renamed_when_the_sandbox_ended_is_put_back() {
    let folder = Folder::new();
    let (sandboxes, snapshots) = with_snapshot(&folder, "mkdir src; cd src; seq 3000 | xargs touch").await;
    // On a busy machine, the move may be over before the stop.
    for attempt in 0..20 {
        let state = folder.path(&format!("data/{attempt}"));
        snapshots.overlay(&folder.path("data/link"), &state).await.unwrap();
        let sandbox = sandboxes.start(Spec::new(&state)).await.unwrap();
        let _moving = sandbox.spawn(Command::bash("mv src lib")).await.unwrap();
        let has = |name: &str| state.join("workspace").join(name).exists();
        until("the move has begun", || has(".threadwright-aside") || has("lib")).await;
        sandbox.stop().await;
        if has(".threadwright-aside") {
            let left = run(&sandboxes, &state, "ls -A /tmp | grep moving; ls -A; ls src | wc -l").await;
            return assert_eq!(left, "src\n3000");
        }
    }
    panic!("no stop came in the middle of a move");
}
