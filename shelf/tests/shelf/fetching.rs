//! Following an upstream that changes, and reading from the mirror.

use std::fs;

use threadwright_shelf::{Error, PushOutcome};
use tokio::task::JoinSet;

use crate::support::{NO_LIMIT, World, assert_matches, names_in};

#[tokio::test]
async fn an_empty_repository_takes_its_first_commit() {
    let world = World::new();
    let remote = world.empty_remote("acme/app", "develop");
    let repo = world.mirror("acme/app").await;
    let head = repo.fetch().await.unwrap();
    assert_eq!((head.branch.as_str(), head.tip), ("develop", None));
    assert_eq!(repo.summary().await.unwrap().last_commit, None);

    let job = world.job(&repo, "1").await;
    let request = job.change().await;
    let changes = job.host.changes(None, request.sha, NO_LIMIT).await.unwrap();
    assert_eq!((changes.commits.len(), changes.files.len(), changes.descends_from_base), (1, 1, true));
    assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::Pushed);
    assert_eq!(remote.bare.sha("develop"), request.sha);
    assert_eq!(world.on_shelf(), ["acme+app.git"]);
}

#[tokio::test]
async fn a_renamed_default_branch_is_followed_and_remembered() {
    let world = World::new();
    let remote = world.empty_remote("acme/app", "master");
    let tip = remote.publish("a", "1");
    let repo = world.mirror("acme/app").await;
    assert_eq!(repo.default_branch(), "master");

    // The new name needs a folder where the old one was a file.
    remote.bare.git("branch -m master master/2");
    let head = repo.fetch().await.unwrap();
    assert_eq!((head.branch.as_str(), head.tip), ("master/2", Some(tip)));
    assert_eq!(repo.branch_tip("master").await.unwrap(), None);
    drop(repo);
    assert_eq!(world.shelf().await.get("acme/app").unwrap().default_branch(), "master/2");
}

#[tokio::test]
async fn a_head_that_names_no_branch_falls_back_to_one_that_exists() {
    let world = World::new();
    let remote = world.remote("acme/app");
    remote.bare.git("branch aside main");
    remote.bare.git("symbolic-ref HEAD refs/heads/master");
    let repo = world.mirror("acme/app").await;
    assert_eq!(repo.default_branch(), "main");

    let job = world.job(&repo, "1").await;
    assert_eq!(job.host.push(&job.change().await).await.unwrap(), PushOutcome::Pushed);
}

#[tokio::test]
async fn twenty_fetches_at_once_all_see_the_new_tip() {
    let world = World::new();
    let (remote, repo, _) = world.started().await;
    let tip = remote.publish("a", "1");
    let log = world.log_git();

    let mut callers = JoinSet::new();
    for _ in 0..20 {
        let repo = repo.clone();
        callers.spawn(async move { repo.fetch().await.unwrap().tip.unwrap() });
    }
    assert_eq!(callers.join_all().await, [tip; 20]);
    let count = |action: &str| log().iter().filter(|line| line.contains(action)).count();
    assert_eq!(count(" fetch "), 1);
    assert!(count(" ls-remote ") <= 2, "callers that wait together share a fetch: {:?}", log());
}

#[tokio::test]
async fn a_held_ref_lock_fails_one_fetch_and_not_the_next() {
    let world = World::new();
    let (remote, repo, _) = world.started().await;
    let tip = remote.publish("a", "1");
    // What a second fetch at the same moment, or a killed one, would hold.
    world.folder("shelf/acme+app.git").write("refs/heads/main.lock", "");
    assert_matches!(repo.fetch().await, Err(Error::Git { detail, .. }) if detail.contains("cannot lock ref"));
    assert_eq!(repo.fetch().await.unwrap().tip, Some(tip));
}

#[tokio::test]
async fn compacting_merges_the_packs_of_many_fetches() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    for (key, value) in [("auto", "1"), ("autoPackLimit", "1"), ("autoDetach", "false")] {
        world.configure(&format!("gc.{key}"), value);
    }
    let mut tips = Vec::new();
    for round in 0..50 {
        remote.publish("round", round.to_string());
        tips.extend(repo.fetch().await.unwrap().tip);
    }
    let packs = || names_in(&repo.objects_dir().join("pack")).iter().filter(|n| n.ends_with(".pack")).count();
    assert_eq!(packs(), 51);
    repo.compact().await.unwrap();
    assert_eq!(packs(), 1);
    for sha in tips {
        assert_eq!(repo.resolve(&sha.to_string()).await.unwrap(), sha);
    }
    job.work.git("fsck --connectivity-only");
}

#[tokio::test]
async fn revisions_and_files_are_found_as_people_name_them() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let first = remote.bare.sha("main");
    remote.bare.git("tag -a v1 -m Release main");
    remote.bare.git("tag main main");
    std::os::unix::fs::symlink("README.md", remote.author.path.join("link")).unwrap();
    let tip = remote.author.commit("src/a.txt", "0123456789");
    remote.author.git("push origin HEAD:refs/heads/main");
    let repo = world.mirror("acme/app").await;

    for (revision, expected) in
        [("main", tip), ("HEAD", tip), (" origin/main ", tip), ("refs/tags/main", first), ("v1", first)]
    {
        assert_eq!(repo.resolve(revision).await.unwrap(), expected, "{revision}");
    }
    assert_eq!(repo.resolve(&first.short().to_uppercase()).await.unwrap(), first);
    let blob = remote.bare.sha(&format!("{tip}:README.md")).to_string();
    for unknown in ["", "nope", "--all", "main~1", "../../config", "a\0b", "abcdef12", &blob] {
        assert_matches!(repo.resolve(unknown).await, Err(Error::UnknownRevision(_)));
    }

    let file = repo.read_file(tip, "src/a.txt", 4).await.unwrap().unwrap();
    assert_eq!((file.bytes.as_slice(), file.size, file.is_cut()), (&b"0123"[..], 10, true));
    for absent in ["link", "src", "nope", "../config", "/README.md", "README.md/x"] {
        assert_eq!(repo.read_file(tip, absent, 100).await.unwrap(), None, "{absent}");
    }
}

#[tokio::test]
async fn a_remote_that_is_gone_leaves_the_mirror_as_it_was() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    fs::remove_dir_all(&remote.bare.path).unwrap();
    assert_matches!(repo.fetch().await, Err(Error::NotFound(_)));
    assert_eq!(repo.branch_tip("main").await.unwrap(), job.base);
}
