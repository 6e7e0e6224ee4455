//! What upstream drops leaves the mirror, and stays with the jobs that began before.

use std::fs;

use threadwright_shelf::{Error, PushOutcome};

use crate::lfs::upstream;
use crate::support::{Job, Remote, World, assert_matches, names_in};

const SECRET: &str = "the-leaked-password";

fn reads(job: &Job, text: &str) -> bool {
    job.work.git("cat-file --batch-all-objects --batch").contains(text)
}

#[tokio::test]
async fn however_upstream_drops_a_secret_only_earlier_jobs_can_read_it() {
    type Act = fn(&Remote);
    let on_main: Act = |remote| _ = remote.publish("secret", SECRET);
    let on_a_branch: Act = |remote| {
        remote.author.commit("secret", SECRET);
        remote.author.git("push origin HEAD:side");
        remote.author.git("reset --hard HEAD~");
    };
    let in_a_tag: Act = |remote| _ = remote.bare.git(&format!("tag -a v1 -m {SECRET} main"));
    let cases: [(Act, Act); 4] = [
        (on_main, |remote| remote.rewind(remote.bare.sha("main~"))),
        (on_a_branch, |remote| _ = remote.bare.git("branch -D side")),
        (on_a_branch, |remote| _ = remote.bare.git("branch -f side main")),
        (in_a_tag, |remote| _ = remote.bare.git("tag -f v1 main")),
    ];
    let world = World::new();
    let (remote, repo, _) = world.started().await;
    for (round, (leak, purge)) in cases.into_iter().enumerate() {
        leak(&remote);
        let earlier = world.job(&repo, &format!("earlier-{round}")).await;
        let tip = earlier.work.commit("notes.txt", "1");
        purge(&remote);
        remote.publish("after", round.to_string());
        let later = world.job(&repo, &format!("later-{round}")).await;

        assert!(!reads(&later, SECRET), "round {round}");
        assert!(reads(&earlier, SECRET), "round {round}");
        earlier.work.git("fsck --connectivity-only");
        assert_eq!(earlier.import().await, tip);
        assert!(repo.read_file(earlier.base.unwrap(), "README.md", 9).await.unwrap().is_some());
        repo.verify().await.unwrap();
        assert_eq!(later.host.push(&later.change().await).await.unwrap(), PushOutcome::Pushed);
        remote.author.git("pull origin main");
    }
}

#[tokio::test]
async fn what_was_dropped_can_come_back_and_is_gone_with_its_last_job() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let first = remote.bare.sha("main");
    let dropped = remote.publish("secret", SECRET);
    let repo = world.mirror("acme/app").await;
    world.job(&repo, "1").await;
    remote.rewind(first);
    repo.fetch().await.unwrap();
    remote.rewind(dropped);
    assert!(reads(&world.job(&repo, "2").await, SECRET));

    fs::remove_dir_all(world.root.join("jobs")).unwrap();
    remote.rewind(first);
    let job = world.job(&repo, "3").await;
    assert_matches!(job.host.pin(dropped).await, Err(Error::UnknownCommit(_)));
    assert_matches!(repo.read_file(dropped, "secret", 9).await, Err(Error::UnknownCommit(_)));
}

#[tokio::test]
async fn lfs_content_is_purged_with_its_commit() {
    let world = World::new();
    let (remote, forge) = upstream(&world).await;
    let repo = world.mirror(&forge.app()).await;
    let base = repo.fetch().await.unwrap().tip.unwrap();
    let job = repo.job(world.root.join("jobs/1")).await.unwrap();
    job.pin(base).await.unwrap();
    assert!(repo.fetch_lfs(base).await.unwrap());
    let files = |folder| world.folder(folder).fingerprint().len();
    assert_eq!(files(repo.lfs_objects_dir()), 1);

    let emptied = remote.bare.git(&format!("commit-tree -m Purged {}", remote.bare.feed("mktree", "")));
    remote.bare.git(&format!("update-ref refs/heads/main {emptied}"));
    repo.fetch().await.unwrap();
    assert_eq!((files(repo.lfs_objects_dir()), files(job.lfs_objects_dir())), (0, 1));
}

#[tokio::test]
async fn a_mirror_that_pinned_by_refs_is_purged_and_its_jobs_keep_their_bases() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let first = remote.bare.sha("main");
    let base = remote.publish("secret", SECRET);
    let earlier = world.job(&world.mirror("acme/app").await, "1").await;
    remote.rewind(first);
    let mirror = world.folder("shelf/acme+app.git");
    mirror.git(&format!("update-ref refs/threadwright/pins/job-1/{base} {base}"));
    mirror.git(&format!("update-ref refs/heads/main {first}"));
    fs::remove_file(mirror.path.join("purged")).unwrap();
    for folder in ["holders", "modules", "origin.git"] {
        fs::remove_dir_all(mirror.path.join(folder)).unwrap();
    }

    let shelf = world.shelf().await;
    shelf.migrate_pins(&[world.root.join("jobs/1")]).unwrap();
    let repo = shelf.get("acme/app").unwrap();
    assert!(names_in(&repo.submodules_dir()).is_empty());
    assert_eq!(world.folder(repo.view_dir()).sha("HEAD"), first);
    assert!(!reads(&world.job(&repo, "2").await, SECRET));
    earlier.work.git("fsck --connectivity-only");
}
