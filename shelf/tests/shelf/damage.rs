//! A damaged mirror is noticed, and mended with its jobs kept.

use std::fs;
use std::path::{Path, PathBuf};

use threadwright_shelf::{Error, PushOutcome};

use crate::support::{World, assert_matches, names_in};

fn pack_file(mirror: &Path, ending: &str) -> PathBuf {
    let folder = mirror.join("objects/pack");
    folder.join(names_in(&folder).into_iter().find(|name| name.ends_with(ending)).unwrap())
}

/// Git's files are read-only.
fn change(path: &Path, how: fn(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    how(&mut bytes);
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

#[tokio::test]
async fn each_kind_of_damage_is_found_and_the_next_fetch_mends_it() {
    type Damage = fn(&Path);
    // And whether a fetch comes upon it by itself.
    let cases: [(&str, Damage, bool); 7] = [
        ("no pack", |mirror| fs::remove_file(pack_file(mirror, ".pack")).unwrap(), true),
        ("no objects", |mirror| fs::remove_dir_all(mirror.join("objects")).unwrap(), true),
        ("a cut pack", |mirror| change(&pack_file(mirror, ".pack"), |bytes| bytes.truncate(40)), true),
        ("an empty index", |mirror| change(&pack_file(mirror, ".idx"), Vec::clear), true),
        ("a garbled ref", |mirror| fs::write(mirror.join("refs/heads/main"), "\0\0\0").unwrap(), true),
        ("a garbled config", |mirror| fs::write(mirror.join("config"), "[[[").unwrap(), true),
        (
            "a flipped bit",
            |mirror| {
                change(&pack_file(mirror, ".pack"), |bytes| *bytes.iter_mut().nth_back(30).unwrap() ^= 1)
            },
            false,
        ),
    ];
    for (name, damage, is_obvious) in cases {
        let world = World::new();
        let (_remote, repo, job) = world.started().await;
        let request = job.change().await;
        if is_obvious {
            damage(repo.path());
            assert_eq!(repo.fetch().await.unwrap().tip, job.base, "{name}");
            repo.verify().await.unwrap();
        }
        damage(repo.path());
        assert!(matches!(world.shelf().await.verify().await[..], [Error::Damaged { .. }]), "{name}");
        assert_eq!(repo.fetch().await.unwrap().tip, job.base, "{name}");
        repo.verify().await.unwrap();
        job.work.git("fsck");
        assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::Pushed, "{name}");
    }
}

#[tokio::test]
async fn a_mirror_whose_record_is_lost_is_mended_by_adding_it_again() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    fs::write(repo.path().join("threadwright.json"), "").unwrap();
    let shelf = world.shelf().await;
    assert_matches!(&shelf.verify().await[..], [Error::DamagedRecord(_)]);
    let repo = world.add(&shelf, "acme/app").await.unwrap();
    assert!(shelf.verify().await.is_empty());

    remote.author.git("commit --amend -m Anew");
    remote.author.git("push --force origin main");
    repo.fetch().await.unwrap();
    job.work.git("fsck --connectivity-only");
}
