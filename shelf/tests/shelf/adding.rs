//! Adding, finding and removing repositories, and opening the shelf again.

use std::fs;

use insta::assert_snapshot;
use threadwright_shelf::{Error, PushOutcome, Shelf, Source};

use crate::support::{NO_LIMIT, World, assert_matches};

#[tokio::test]
async fn from_an_added_repository_to_a_landed_commit() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let repo = world.mirror("acme/app").await;
    let base = remote.publish("later.txt", "published after the add\n");

    let job = world.job(&repo, "1").await;
    assert_eq!(job.base, Some(base));
    assert_eq!(job.work.git("count-objects"), "0 objects, 0 kilobytes", "the workspace only borrows");

    let request = job.change().await;
    assert_eq!((request.sha, job.host.tip().await.unwrap()), (job.work.sha("HEAD"), Some(request.sha)));
    assert_eq!(request.destination, remote.bare.text());
    assert_snapshot!(job.host.changes(job.base, request.sha, NO_LIMIT).await.unwrap().patch, @r"
    diff --git a/notes.txt b/notes.txt
    new file mode 100644
    --- /dev/null
    +++ b/notes.txt
    @@ -0,0 +1 @@
    +from the job
    ");

    assert!(!job.host.landed("main", request.sha).await.unwrap());
    assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::Pushed);
    assert_eq!(remote.bare.sha("main"), request.sha);
    remote.bare.git("fsck --strict");
    assert!(job.host.landed("main", request.sha).await.unwrap());
    assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::AlreadyThere);
    assert_eq!(repo.fetch().await.unwrap().tip, Some(request.sha));
}

#[tokio::test]
async fn an_add_shows_progress_and_the_repository_has_a_summary() {
    let world = World::new();
    let remote = world.remote("acme/app");
    remote.publish(".github/workflows/release.yml", "on:\n  push:\n    tags: ['v*']\n");
    let tip = remote.publish(".github/workflows/test.yml", "on: [push]\n");

    let source = Source::parse(remote.bare.text(), "", &world.root).unwrap();
    let (shelf, mut seen) = (world.shelf().await, Vec::new());
    let name = Some("my/notes".parse().unwrap());
    let repo = shelf.add(&source, name, |step| seen.push((step.stage, step.percent))).await.unwrap();
    assert!(seen.contains(&("Receiving objects".to_owned(), 100)), "{seen:?}");

    let summary = repo.summary().await.unwrap();
    assert_eq!((repo.name().as_str(), summary.default_branch.as_str()), ("my/notes", "main"));
    assert_eq!(summary.description.as_deref(), Some("Keeps notes in plain files."));
    assert_eq!(summary.ci_files, [".github/workflows/test.yml"]);
    assert_eq!(summary.last_commit.unwrap().sha, tip);
}

#[tokio::test]
async fn names_match_in_any_letter_case() {
    let world = World::new();
    let other = world.remote("other/app");
    world.remote("Acme/App");
    let shelf = world.shelf().await;
    world.add(&shelf, "Acme/App").await.unwrap();

    assert_eq!(shelf.get(" aCME/aPP ").unwrap().name().as_str(), "Acme/App");
    let source = Source::parse(other.bare.text(), "", &world.root).unwrap();
    let twin = shelf.add(&source, Some("ACME/app".parse().unwrap()), |_| {}).await;
    assert_snapshot!(twin.unwrap_err(), @"Acme/App is already on the shelf. Choose another name, or remove it first with `repo_remove`.");
    assert_snapshot!(shelf.get("acme/apq").unwrap_err(), @"acme/apq is not on the shelf. Did you mean Acme/App?");
    assert_snapshot!(shelf.get("../../etc").unwrap_err(), @"../../etc is not on the shelf. Add it first.");

    let repo = shelf.get("acme/app").unwrap();
    shelf.remove("ACME/APP").await.unwrap();
    assert!(shelf.list().is_empty() && world.on_shelf().is_empty());
    assert_matches!(repo.fetch().await, Err(Error::UnknownRepo { .. }));
}

#[tokio::test]
async fn of_two_adds_at_once_one_wins() {
    let world = World::new();
    world.remote("acme/app");
    let shelf = world.shelf().await;
    let results = tokio::join!(world.add(&shelf, "acme/app"), world.add(&shelf, "acme/app"));
    assert_matches!(results, (Ok(_), Err(Error::Duplicate(_))) | (Err(Error::Duplicate(_)), Ok(_)));
    assert_eq!(world.on_shelf(), ["acme+app.git"]);
}

#[tokio::test]
async fn a_failed_add_leaves_nothing_behind() {
    let world = World::new();
    let shelf = world.shelf().await;
    assert_matches!(world.add(&shelf, world.folder("plain").text()).await, Err(Error::NotARepository(_)));

    let damaged = world.remote("acme/damaged");
    let blob = damaged.bare.sha("main:README.md").to_string();
    fs::remove_file(damaged.bare.path.join("objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    assert_matches!(world.add(&shelf, "acme/damaged").await, Err(Error::Git { action: "fetch", .. }));

    let modern = world.folder("modern");
    modern.git("init --object-format=sha256");
    assert_matches!(world.add(&shelf, modern.text()).await, Err(Error::Sha256));
    modern.git("commit --allow-empty -m Start");
    assert_matches!(world.add(&shelf, modern.text()).await, Err(Error::Sha256));

    assert!(shelf.list().is_empty());
    assert_eq!(world.on_shelf(), [""; 0]);
}

#[tokio::test]
async fn a_shallow_source_is_refused() {
    let world = World::new();
    let remote = world.remote("acme/app");
    remote.publish("second.txt", "2");
    let shallow = world.folder("shallow.git");
    shallow.run(&["clone", "--bare", "--depth=1", &format!("file://{}", remote.bare.text()), "."]);

    // Control: plain git reports success, and has fetched nothing.
    let plain = world.folder("plain.git");
    plain.git("init --bare");
    plain.run(&["fetch", shallow.text(), "+refs/heads/*:refs/heads/*"]);
    assert_eq!(plain.refs(), "");

    assert_matches!(world.add(&world.shelf().await, shallow.text()).await, Err(Error::Shallow));
    assert_eq!(world.on_shelf(), [""; 0]);
}

#[tokio::test]
async fn reopening_keeps_mirrors_and_clears_what_a_crash_left() {
    let world = World::new();
    let remote = world.empty_remote("Acme/App", "trunk");
    remote.publish("a", "1");
    world.remote("tmp_owner/app");
    let shelf = world.shelf().await;
    world.add(&shelf, "Acme/App").await.unwrap();
    world.add(&shelf, "tmp_owner/app").await.unwrap();
    world.folder("shelf").write("tmp_abc123/config", "half a mirror");
    world.folder("shelf").write("acme+app.git/refs/heads/trunk.lock", "");

    drop(world.shelf().await);
    assert_eq!(world.on_shelf().len(), 3, "a second opening must leave work in progress alone");

    drop(shelf);
    let shelf = world.shelf().await;
    assert_eq!(world.on_shelf(), ["acme+app.git", "tmp_owner+app.git"]);
    let repo = shelf.get("acme/app").unwrap();
    assert_eq!((repo.name().as_str(), repo.default_branch().as_str()), ("Acme/App", "trunk"));
    let tip = remote.publish("a", "2");
    assert_eq!(repo.fetch().await.unwrap().tip, Some(tip));
}

#[tokio::test]
async fn the_data_folder_may_move_and_have_an_awkward_name() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    let request = job.change().await;
    drop((repo, job));

    let moved = world.folder("it's a:\"b\"=é").path;
    for name in ["shelf", "jobs"] {
        fs::rename(world.root.join(name), moved.join(name)).unwrap();
    }
    let shelf = Shelf::open_with(moved.join("shelf"), world.options()).await.unwrap();
    let job = shelf.get("acme/app").unwrap().job(moved.join("jobs/1")).await.unwrap();
    job.import_bundle(&world.root.join("work/1/.git/out.bundle")).await.unwrap();
    job.push(&request).await.unwrap();
    assert_eq!(remote.bare.sha("main"), request.sha);
}

#[tokio::test]
async fn a_missing_git_is_named() {
    let world = World::new();
    let options = world.options().env("PATH", world.root.join("bin"));
    assert_matches!(Shelf::open_with(world.root.join("shelf"), options).await, Err(Error::GitMissing(_)));
}
