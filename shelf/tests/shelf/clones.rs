//! The operator's own clones: as sources, as destinations, and adopted.

use threadwright_shelf::{Error, PushError, PushOutcome, SourceError};

use crate::support::{Folder, NO_LIMIT, World, assert_matches, on_new_branch};

fn leave_untidy(clone: &Folder) {
    clone.write("stashed.txt", "stashed");
    clone.git("stash -u");
    clone.write("staged.txt", "staged");
    clone.git("add staged.txt");
    clone.write("README.md", "edited, not committed");
}

#[tokio::test]
async fn a_clone_ships_to_its_own_upstream() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let clone = world.clone_of(&remote, "my app");
    clone.git("remote rename origin company");
    clone.commit("src/unpushed.txt", "1");
    let before = clone.fingerprint();

    let repo = world.mirror("./my app/src").await;
    assert_eq!(
        (repo.name().as_str(), repo.url(), repo.is_work_tree()),
        ("local/my-app", remote.bare.text(), false)
    );
    let job = world.job(&repo, "1").await;
    assert_eq!(job.base, Some(remote.bare.sha("main")));
    let request = job.change().await;
    job.host.push(&request).await.unwrap();
    assert_eq!(remote.bare.sha("main"), request.sha);
    assert!(clone.fingerprint() == before);
}

#[tokio::test]
async fn a_clones_push_url_is_kept_and_its_addresses_are_checked() {
    let world = World::new();
    let (remote, fork) = (world.remote("acme/app"), world.remote("fork/app"));
    let (clone, shelf) = (world.clone_of(&remote, "app"), world.shelf().await);
    clone.git("remote set-url origin https://bot:s3cret@forge.test/acme/app");
    let error = world.add(&shelf, "./app").await.unwrap_err();
    assert!(!error.to_string().contains("s3cret"));
    assert_matches!(error, Error::BadUpstream { reason: SourceError::Credentials, .. });

    clone.git("remote set-url origin ../forge/acme/app.git");
    clone.git("remote set-url --push origin ../forge/fork/app.git");
    let repo = world.add(&shelf, "./app").await.unwrap();
    assert_eq!((repo.url(), &*repo.destination().await.unwrap()), (remote.bare.text(), fork.bare.text()));

    clone.git("remote set-url --push --add origin ../forge/acme/app.git");
    assert_matches!(world.add(&shelf, "./app").await, Err(Error::SeveralDestinations));
}

#[tokio::test]
async fn a_clone_without_an_upstream_gets_a_branch_and_keeps_its_work_tree() {
    let world = World::new();
    let clone = world.folder("app");
    clone.git("init -b main");
    clone.git("config receive.denyCurrentBranch updateInstead");
    let base = clone.commit("README.md", "1");
    let repo = world.mirror("./app").await;
    assert!(repo.is_work_tree());
    let job = world.job(&repo, "1").await;
    let request = job.change().await;
    assert_matches!(job.host.push(&request).await, Err(PushError::CheckedOut { .. }));

    clone.git("switch -c elsewhere");
    leave_untidy(&clone);
    let status = clone.git("status --porcelain --branch");
    assert_eq!(job.host.push(&on_new_branch(request.clone(), "bot/1")).await.unwrap(), PushOutcome::Pushed);
    assert_eq!((clone.sha("bot/1"), clone.sha("main")), (request.sha, base));
    assert_eq!(clone.git("status --porcelain --branch"), status);

    // Control: a plain push rewrites the files.
    clone.git("switch --discard-changes main");
    job.work.run(&["push", clone.text(), "HEAD:main"]);
    assert!(clone.path.join("notes.txt").exists());
}

#[tokio::test]
async fn adoption_finds_unpushed_commits_and_never_alters_its_source() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let (clone, base) = (world.clone_of(&remote, "app"), remote.bare.sha("main"));
    clone.git("switch -c feature --track origin/main");
    clone.commit("a", "1");
    let tip = clone.commit("b", "2");
    leave_untidy(&clone);
    let hook = clone.script(".git/monitor", "touch ran");
    clone.run(&["config", "core.fsmonitor", hook.to_str().unwrap()]);
    remote.publish("later.txt", "1");
    let before = clone.fingerprint();

    let repo = world.mirror("./app").await;
    let job = repo.job(world.root.join("jobs/1")).await.unwrap();
    let adopted = job.import_from_clone(&clone.path).await.unwrap().unwrap();
    assert_eq!((adopted.tip, adopted.base, job.tip().await.unwrap()), (tip, Some(base), Some(tip)));
    assert_eq!((adopted.branch.as_deref(), &*adopted.upstream_branch), (Some("feature"), "main"));
    assert_matches!(repo.resolve(&tip.to_string()).await, Err(Error::UnknownRevision(_)));
    assert!(clone.fingerprint() == before);

    std::fs::remove_dir_all(&clone.path).unwrap();
    let changes = job.changes(adopted.base, tip, NO_LIMIT).await.unwrap();
    assert_eq!(changes.files.iter().map(|file| &*file.path).collect::<Vec<_>>(), ["a", "b"]);
}

#[tokio::test]
async fn adoption_copes_with_clean_empty_detached_and_shallow_clones() {
    let world = World::new();
    let remote = world.remote("acme/app");
    let behind = world.clone_of(&remote, "behind");
    let base = remote.publish("second.txt", "2");
    let (empty, shallow) = (world.folder("empty"), world.folder("shallow"));
    empty.git("init");
    shallow.run(&["clone", "--depth=1", &format!("file://{}", remote.bare.text()), "."]);
    let job = world.mirror("./shallow").await.job(world.root.join("jobs/1")).await.unwrap();

    for clone in [&behind, &empty, &shallow] {
        assert_eq!(job.import_from_clone(&clone.path).await.unwrap(), None);
    }
    assert_eq!(job.tip().await.unwrap(), None);

    shallow.git("switch --detach");
    let tip = shallow.commit("a", "1");
    let adopted = job.import_from_clone(&shallow.path).await.unwrap().unwrap();
    assert_eq!((adopted.tip, adopted.base, adopted.branch), (tip, Some(base), None));
    assert_matches!(job.import_from_clone(&world.folder("plain").path).await, Err(Error::NotARepository(_)));
}
