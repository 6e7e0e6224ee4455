//! What was approved is what lands, or nothing does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use threadwright_shelf::{Error, PushError, PushOutcome, Sha, Shelf};

use crate::support::{Job, Remote, World, assert_matches, on_new_branch};

/// A job on a remote with two commits, and the first of them.
async fn on_second_commit(world: &World) -> (Remote, Job, Sha) {
    let remote = world.remote("acme/app");
    let first = remote.bare.sha("main");
    remote.publish("leak.txt", "a commit that its author will take back");
    (remote, world.job(&world.mirror("acme/app").await, "1").await, first)
}

#[tokio::test]
async fn a_rewound_remote_is_refused() {
    let world = World::new();
    let (remote, job, first) = on_second_commit(&world).await;
    let request = job.change().await;
    remote.rewind(first);
    assert_snapshot!(job.host.push(&request).await.unwrap_err(), @"The remote's main changed from bcebdc2f79 to d62bff1adb. Nothing was pushed. `job_update` brings the job up to date and makes a new report.");
    assert_eq!(remote.bare.sha("main"), first);

    // Control: a plain push is a fast-forward, and puts the dropped commit back.
    job.work.run(&["push", remote.bare.text(), "HEAD:main"]);
    assert!(remote.bare.succeeds("cat-file -e main:leak.txt"));
}

#[tokio::test]
async fn the_guard_catches_a_rewind_at_the_last_moment() {
    for sabotage in ["none", "run bit", "content", "operator's hooks"] {
        let world = World::new();
        let (remote, job, first) = on_second_commit(&world).await;
        let request = job.change().await;
        let hook = world.root.join("shelf/hooks/pre-push");
        match sabotage {
            "run bit" => fs::set_permissions(hook, fs::Permissions::from_mode(0o644)).unwrap(),
            "content" => fs::write(hook, "#!/bin/sh\n").unwrap(),
            "operator's hooks" => world.configure("core.hooksPath", world.folder("hooks").path),
            _ => {}
        }
        world.before_push(&format!("$git -C '{}' update-ref refs/heads/main {first}", remote.bare.text()));
        assert_matches!(job.host.push(&request).await, Err(PushError::TipChanged { found, .. }) if found == Some(first));
        assert_eq!(remote.bare.sha("main"), first, "{sabotage}");
    }
}

/// The control for the test above.
#[tokio::test]
async fn without_the_guard_that_race_is_lost() {
    let world = World::new();
    let (remote, job, first) = on_second_commit(&world).await;
    let request = job.change().await;
    let (bare, root) = (remote.bare.text(), world.root.display());
    world.before_push(&format!(
        "$git -C '{bare}' update-ref refs/heads/main {first}; chmod -x '{root}/shelf/hooks/pre-push'"
    ));
    job.host.push(&request).await.unwrap();
    assert!(remote.bare.succeeds("cat-file -e main:leak.txt"));
}

#[tokio::test]
async fn a_shelf_whose_guard_does_not_run_does_not_open() {
    let world = World::new();
    world.before_push(&format!("chmod -x '{}/shelf/hooks/pre-push'", world.root.display()));
    let opened = Shelf::open_with(world.root.join("shelf"), world.options()).await;
    assert_matches!(opened, Err(Error::GuardInactive { .. }));
}

#[tokio::test]
async fn each_change_of_the_remote_is_named_whether_early_or_late() {
    for (change, complaint) in [
        ("$git -C $remote update-ref refs/heads/main aside", "The remote's main changed from"),
        (
            "$git -C $remote symbolic-ref HEAD refs/heads/aside",
            "The default branch changed from main to aside.",
        ),
        ("$git config --global url.$fork.pushInsteadOf $remote", "The destination changed from"),
    ] {
        for is_late in [false, true] {
            let world = World::new();
            let (remote, _repo, job) = world.started().await;
            let fork = world.remote("fork/app");
            remote.author.commit("aside.txt", "1");
            remote.author.git("push origin HEAD:aside");
            let request = job.change().await;
            let script = change.replace("$remote", remote.bare.text()).replace("$fork", fork.bare.text());
            if is_late {
                world.before_push(&script);
            } else {
                world.folder("home").git(script.trim_start_matches("$git "));
            }
            let error = job.host.push(&request).await.unwrap_err().to_string();
            assert!(error.starts_with(complaint), "{change}, late: {is_late}: {error}");
            for bare in [remote.bare, fork.bare] {
                assert!(!bare.succeeds(&format!("cat-file -e {}", request.sha)));
            }
        }
    }
}

#[tokio::test]
async fn a_new_branch_must_be_new_and_an_old_one_must_exist() {
    let world = World::new();
    let (remote, _repo, job) = world.started().await;
    let request = job.change().await;
    world.before_push(&format!("$git -C '{}' branch taken main", remote.bare.text()));
    for _late_then_early in 0..2 {
        let taken = job.host.push(&on_new_branch(request.clone(), "taken")).await;
        assert_matches!(taken, Err(PushError::TipChanged { expected: None, found: Some(_), .. }));
    }
    let mut deleted = request.clone();
    deleted.branch = "deleted".to_owned();
    assert_matches!(job.host.push(&deleted).await, Err(PushError::TipChanged { found: None, .. }));

    assert_eq!(job.host.push(&on_new_branch(request.clone(), "bot/1")).await.unwrap(), PushOutcome::Pushed);
    assert_eq!(remote.bare.refs(), "refs/heads/bot/1\nrefs/heads/main\nrefs/heads/taken");
    assert_eq!((remote.bare.sha("bot/1"), Some(remote.bare.sha("main"))), (request.sha, job.base));
}

#[tokio::test]
async fn no_push_is_ever_forced() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    let log = world.log_git();
    let published = on_new_branch(job.change().await, "bot/1");
    job.host.push(&published).await.unwrap();
    remote.publish("later.txt", "1");
    let upstream = repo.fetch().await.unwrap().tip.unwrap();
    let mut update = published.clone();
    update.expected_tip = Some(published.sha);

    job.work.git(&format!("rebase {upstream}"));
    update.sha = job.import().await;
    assert_matches!(job.host.push(&update).await, Err(PushError::NotFastForward { .. }));
    assert_eq!(remote.bare.sha("bot/1"), published.sha);

    job.work.git(&format!("reset --hard {}", published.sha));
    job.work.git(&format!("merge --no-edit {upstream}"));
    update.sha = job.import().await;
    assert_eq!(job.host.push(&update).await.unwrap(), PushOutcome::Pushed);

    let pushes: Vec<String> =
        log().into_iter().filter(|line| line.contains("--git-dir") && line.contains(" push ")).collect();
    assert_eq!(pushes.len(), 2);
    for word in pushes.iter().flat_map(|line| line.split(' ')) {
        let is_forcing =
            ["+", ":", "-f", "--force", "--mirror", "--delete"].iter().any(|s| word.starts_with(s));
        assert!(!is_forcing, "{pushes:?}");
    }
}

#[tokio::test]
async fn a_branch_name_cannot_smuggle_anything_in() {
    let world = World::new();
    let (remote, _repo, job) = world.started().await;
    let request = job.change().await;
    for branch in ["", "--force", "a:b", "*", "a b", "a\nb", "HEAD", "../tags/v1", "a.lock"] {
        let result = job.host.push(&on_new_branch(request.clone(), branch)).await;
        assert_matches!(result, Err(PushError::Failed(Error::BadRefName(_))));
    }
    let mut unknown = on_new_branch(request, "new");
    unknown.sha = "1".repeat(40).parse().unwrap();
    assert_matches!(job.host.push(&unknown).await, Err(PushError::Failed(Error::UnknownCommit(_))));
    assert_eq!(remote.bare.refs(), "refs/heads/main");
}

#[tokio::test]
async fn a_tag_named_after_the_approved_commit_does_not_stand_in_for_it() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    let request = job.change().await;
    remote.author.commit("other.txt", "never approved");
    remote.author.git(&format!("push origin HEAD:refs/tags/{}", request.sha));
    repo.fetch().await.unwrap();
    assert_eq!(job.host.push(&request).await.unwrap(), PushOutcome::Pushed);
    assert_eq!(remote.bare.sha("main"), request.sha);
}

#[tokio::test]
async fn a_rejection_shows_the_servers_words_scrubbed() {
    let world = World::new();
    let (remote, _repo, job) = world.started().await;
    let words = [
        r"\033[31mmain is protected\033[0m",
        "Coverage: 42%% (80%% is required)",
        "See https://bot:s3cret@forge.test/rules?token=s3cret",
        "Token ghp_s3crets3cret lacks a scope",
        "threadwright-guard: head other",
    ];
    remote.bare.script("hooks/pre-receive", &format!("printf '{}\\n'; exit 1", words.join("\\n")));
    assert_snapshot!(job.host.push(&job.change().await).await.unwrap_err(), @r"
    The remote rejected the push: remote: main is protected
    remote: Coverage: 42% (80% is required)
    remote: See https://forge.test/rules
    remote: Token [hidden] lacks a scope
    remote: threadwright-guard: head other
    [remote rejected] (pre-receive hook declined)
    ");
    assert_eq!(Some(remote.bare.sha("main")), job.base);
}

#[tokio::test]
async fn a_commit_has_landed_if_the_branch_moved_on_from_it() {
    let world = World::new();
    let (remote, repo, job) = world.started().await;
    let request = job.change().await;
    job.host.push(&request).await.unwrap();
    remote.author.git("pull origin main");
    remote.publish("later.txt", "1");
    let mirror = world.folder(repo.objects_dir()).fingerprint();
    assert!(job.host.landed("main", request.sha).await.unwrap());
    assert!(!job.host.landed("absent", request.sha).await.unwrap());

    remote.rewind(job.base.unwrap());
    remote.publish("instead.txt", "1");
    assert!(!job.host.landed("main", request.sha).await.unwrap());
    assert!(world.folder(repo.objects_dir()).fingerprint() == mirror);
}
